"""The outcome of checking one thing on a bench."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "problem"]  # only a problem stops a run


@dataclass(frozen=True)
class DeviceFinding:
    topic: str
    status: Status
    text: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.topic}: {self.text} {self.fix}".rstrip()


def problems(findings: Iterable[DeviceFinding]) -> list[DeviceFinding]:
    return [finding for finding in findings if finding.status == "problem"]


def by_hand(topic: str, fix: str = "") -> DeviceFinding:
    return DeviceFinding(topic, "warning", "mtflab cannot set it, so you will be asked to.", fix)
