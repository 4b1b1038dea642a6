"""Runs a page's commands as its reader would, and gathers what they print and draw.

A block of `sh` or `python` is run in the order of the page. `<!-- output -->` after it takes what it printed, and
`<!-- output N -->` the first N lines of that. A command that ends in `# exits N` must exit so, and any other with 0.
A picture's title names the file that it is made from, as in `![A report](report.png "out/report.html")`.
"""

import contextlib
import io
import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

from manual import CHECKOUT
from mtflab.cli.app import main

_STEP = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>(?:(?!```).*\n)*)```\n"
    r"(?:\n(?P<mark><!-- output ?(?P<lines>\d*) -->)\n(?s:.*?)^<!-- end -->\n)?",
    re.M,
)
OUTPUT = re.compile(r"^<!-- output ?\d* -->\n((?s:.*?))^<!-- end -->$", re.M)
_PICTURE = re.compile(r'!\[[^]]*\]\((\S+) "(\S+)"\)')


def tutorials() -> list[Path]:
    return [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/tutorials/*.md"))]


def followed(page: str, folder: Path) -> str:
    """The page with the output that its commands give in `folder`, which stands for the clone."""

    def run(step: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if step["language"] == "python":
                exec(step["code"], {})
            else:
                for line in step["code"].replace("\\\n", " ").splitlines():
                    _run_command(line)
        if not step["mark"]:
            return step[0]
        lines = [line.rstrip() for line in printed.getvalue().strip("\n").splitlines()]
        if step["lines"] and lines[(count := int(step["lines"])) :]:
            lines[count:] = ["..."]
        output = "\n".join(["```text", *lines, "```"])
        return f"{step[0].partition(step['mark'])[0]}{step['mark']}\n\n{output}\n\n<!-- end -->\n"

    (folder / "examples").symlink_to(CHECKOUT / "examples")
    with contextlib.chdir(folder):
        return _STEP.sub(run, page)


def pictures(page: str) -> dict[str, str]:
    """The file that each is made from, by its path from the page."""
    return dict(_PICTURE.findall(page))


def _run_command(line: str) -> None:
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        with mock.patch.object(sys, "argv", arguments):
            runpy.run_path(arguments[0], run_name="__main__")
    elif program == "mtflab":
        expected = int(stated[1]) if (stated := re.search(r"# exits (\d)", line)) else 0
        with contextlib.redirect_stderr(io.StringIO()) as progress:
            try:
                main(arguments)
            except SystemExit as stopped:
                if (stopped.code or 0) != expected:
                    raise RuntimeError(f"`{line}` exits {stopped.code}:\n{progress.getvalue()}") from None
    elif program not in ("bash", "source"):  # these install mtflab
        raise ValueError(f"A tutorial cannot run `{line}`.")
