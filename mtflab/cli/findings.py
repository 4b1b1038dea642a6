"""Prints the outcome of checking a bench."""

from collections.abc import Sequence

from mtflab.cli.terminal import console
from mtflab.devices.findings import DeviceFinding

_MARKS = {"ok": ("ok   ", "green"), "warning": ("check", "yellow"), "problem": ("FIX  ", "bold red")}


def print_findings(findings: Sequence[DeviceFinding]) -> None:
    printer = console()
    width = max(len(finding.topic) for finding in findings)
    for finding in findings:
        mark, style = _MARKS[finding.status]
        printer.print(mark, style=style, end="  ")
        printer.print(f"{finding.topic:{width}}  {finding.text}")
        if finding.fix:
            printer.print(f"{'':{width + 9}}{finding.fix}")
