"""The reference of the commands, from what typer knows of them."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer

from manual.markdown import anchor, table
from mtflab.cli.app import build_app

_SHARED_FROM = 3  # commands that have the very same option
_HEAD = ("Option", "Default", "Meaning")
_DEFAULT_IN_HELP = re.compile(r"\s*\[default: (.*)\]$")


def leaf_commands(group: Any = None, name: str = "mtflab") -> Iterator[tuple[str, Any]]:
    group = group or typer.main.get_command(build_app())
    for word, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from leaf_commands(command, f"{name} {word}")
        elif not command.hidden:
            yield f"{name} {word}", command


def reference() -> str:
    commands = dict(leaf_commands())
    uses = Counter(_row(one) for command in commands.values() for one in _shown(command) if _is_option(one))
    shared = sorted(row for row, count in uses.items() if count >= _SHARED_FROM and row[1] != "required")
    contents = [
        (f"[`{name}`](#{anchor(name)})", command.help.split("\n\n")[0]) for name, command in commands.items()
    ]
    sections = [_section(name, command, shared) for name, command in commands.items()]
    return "\n\n".join(
        [table(("Command", "Does"), contents), *sections, "## Shared options", table(_HEAD, shared)]
    )


def _section(name: str, command: Any, shared: list[tuple[str, str, str]]) -> str:
    parameters = sorted(_shown(command), key=_is_option)
    needed = [_typed(one) for one in parameters if one.required or not _is_option(one)]
    rows = [_row(one) for one in parameters]
    parts = [f"## {name}", f"`{' '.join([name, *needed, '[OPTIONS]'])}`", *command.help.split("\n\n")[1:]]
    if own := [row for row in rows if row not in shared]:
        parts.append(table(_HEAD, own))
    if common := [f"`{one.opts[0]}`" for one in parameters if _row(one) in shared]:
        parts.append(
            textwrap.fill(
                f"[Shared options](#shared-options): {', '.join(common)}.", 120, break_on_hyphens=False
            )
        )
    return "\n\n".join(parts)


def _shown(command: Any) -> list[Any]:
    return [one for one in command.params if not one.hidden]


def _is_option(parameter: Any) -> bool:
    return parameter.param_type_name == "option"


def _typed(parameter: Any) -> str:
    if not _is_option(parameter):
        return parameter.metavar or parameter.name.upper()
    if parameter.is_flag:
        return " / ".join(parameter.opts + parameter.secondary_opts)
    return f"{parameter.opts[0]} {parameter.metavar or 'TEXT'}"


def _row(parameter: Any) -> tuple[str, str, str]:
    meaning = parameter.help or ""
    if stated := _DEFAULT_IN_HELP.search(meaning):
        default = stated[1]
    elif parameter.required:
        default = "required"
    elif parameter.default is True:
        default = f"`{parameter.opts[0]}`"
    else:
        default = "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"
    return f"`{_typed(parameter)}`", default, _DEFAULT_IN_HELP.sub("", meaning)
