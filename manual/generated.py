"""Fills the blocks of a page that stand between `<!-- KIND ARGUMENT -->` and `<!-- end -->`."""

import re
from collections.abc import Callable

from manual import CHECKOUT, commands, keys, validation
from manual.markdown import rows_of

BLOCK = re.compile(r"^<!-- (?!end|output)(\w+) ?(.*?) -->\n((?s:.*?))^<!-- end -->$", re.M)


def regenerated(page: str) -> str:
    with_a_table = [keys.schema_named(name) for kind, name, _ in BLOCK.findall(page) if kind == "keys"]
    writers: dict[str, Callable[[str, str], str]] = {
        "commands": lambda _, old: commands.reference(),
        "keys": lambda name, old: keys.key_table(keys.schema_named(name), old, with_a_table),
        "file": lambda path, old: f"```yaml\n{(CHECKOUT / path).read_text(encoding='utf-8')}```",
        "doubts": lambda _, old: keys.doubt_table(old),
        "benchmarks": lambda _, old: validation.benchmarks(),
        "headlines": lambda _, old: validation.headlines(),
    }

    def filled(block: re.Match[str]) -> str:
        kind, argument, old = block.groups()
        return f"{block[0].splitlines()[0]}\n\n{writers[kind](argument, old)}\n\n<!-- end -->"

    return BLOCK.sub(filled, page)


def unexplained(page: str) -> list[str]:
    """The keys and doubts whose last column nobody has written yet."""
    tables = [table for kind, _, table in BLOCK.findall(page) if kind in ("keys", "doubts")]
    return [row[0] for table in tables for row in rows_of(table) if not row[-1]]
