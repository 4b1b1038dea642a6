"""What GRBL 1.1 says, and what its codes mean."""

import re
from dataclasses import dataclass

_NUMBERS = r"-?\d{1,9}\.\d{1,9}(?:,-?\d{1,9}\.\d{1,9}){2,5}"
_ERRORS = {
    5: "homing is disabled; enable it with $22=1, or set `home: false` in the bench file",
    8: "it is not idle",
    9: "it is locked by an alarm",
    15: "the move is out of its range",
    20: "it does not know the command",
    22: "it has no feed rate",
}
_ALARMS = {
    1: "a limit switch was hit",
    2: "the move would pass its soft limit; narrow min_mm and max_mm, or a head's pan_deg and tilt_deg",
    3: "it was reset while moving",
    10: "its emergency stop is pressed",
    12: "a limit switch is pressed; move the motor off it by hand",
}
UNHOMED_ALARMS = (11, 14)  # grblHAL's and FluidNC's, which follow their banners at power-up
_HOMING_FAILED = (
    "homing failed; check the switches (stock firmware homes Z first, so a lone X axis needs its own build)"
)


@dataclass(frozen=True)
class GrblStatus:
    state: str  # Idle, Run, Hold:0, Alarm...
    machine_mm: tuple[float, ...] | None  # None while only a work position without its offset is known
    offset_mm: tuple[float, ...] | None

    @property
    def is_locked(self) -> bool:
        return self.state.startswith("Alarm")  # grblHAL may add the alarm's number


def parse_status(line: str, offset_mm: tuple[float, ...] | None = None) -> GrblStatus | None:
    """`offset_mm` is the last work offset seen: GRBL sends it only now and then."""
    match = re.search(rf"<([A-Za-z]+(?::\d+)?)\|([MW])Pos:({_NUMBERS})(\|[^<>]*)?>", line)
    if not match:
        return None
    if stated := re.search(rf"WCO:({_NUMBERS})", match[4] or ""):
        offset_mm = _floats(stated[1])
    position: tuple[float, ...] | None = _floats(match[3])
    if position and match[2] == "W":
        position = tuple(map(sum, zip(position, offset_mm, strict=False))) if offset_mm else None
    return GrblStatus(match[1], position, offset_mm)


def _floats(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def parse_setting(line: str) -> tuple[int, float] | None:
    match = re.search(r"\$(\d{1,3})=(-?\d{1,9}(?:\.\d{1,9})?)$", line)
    return (int(match[1]), float(match[2])) if match else None


def parse_code(line: str, kind: str) -> int | None:
    """The number of an `error` or an `ALARM`. A start-up line's result (`>...`) answers nothing."""
    match = re.search(rf"{kind}:(\d{{1,3}})$", line)
    return int(match[1]) if match and not line.startswith(">") else None


def is_ok(line: str) -> bool:
    return re.fullmatch(r"[^\w>]*ok", line) is not None


def is_banner(line: str) -> bool:
    return re.search(r"Grbl(HAL)? \d", line) is not None


def explain_error(code: int) -> str:
    return f"{_ERRORS.get(code, 'see the list of GRBL error codes')} (error {code})"


def explain_alarm(code: int) -> str:
    return f"{_ALARMS.get(code, _HOMING_FAILED if 6 <= code <= 9 else 'it raised an alarm')} (alarm {code})"
