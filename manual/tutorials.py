"""Runs a page's commands as its reader would, and gathers what they print and draw.

Blocks of `sh` and `python` are run in the order of the page. `<!-- output -->` takes what the last
printed, and `<!-- output N -->` the first N lines. A command exits with 0, unless it ends in `# exits N`.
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

OUTPUT = re.compile(r"^<!-- output ?\d* -->\n((?s:.*?))^<!-- end -->$", re.M)
_STEP = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```$"
    r"|^(?P<mark><!-- output ?(?P<lines>\d*) -->).*?^<!-- end -->$",
    re.M | re.S,
)
_PICTURE = re.compile(r'!\[[^]]*\]\((\S+) "(\S+)"\)')


def tutorials() -> list[Path]:
    return [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/tutorials/*.md"))]


def followed(page: str, folder: Path) -> str:
    """The page with the output that its commands give in `folder`, which stands for the clone."""

    printed = io.StringIO()

    def run(step: re.Match[str]) -> str:
        nonlocal printed
        if step["mark"]:
            return f"{step['mark']}\n\n{_shown(printed.getvalue(), step['lines'])}\n\n<!-- end -->"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if step["language"] == "python":
                exec(step["code"], {})
            else:
                for line in step["code"].replace("\\\n", " ").splitlines():
                    _run_command(line)
        return step[0]

    (folder / "examples").symlink_to(CHECKOUT / "examples")
    with contextlib.chdir(folder):
        return _STEP.sub(run, page)


def pictures(page: str) -> dict[str, str]:
    """The file that each is made from, by its path from the page."""
    return dict(_PICTURE.findall(page))


def _shown(printed: str, most_lines: str) -> str:
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    if most_lines and lines[int(most_lines) :]:
        lines[int(most_lines) :] = ["..."]
    return "\n".join(["```text", *lines, "```"])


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
