"""The conversation with a GRBL 1.1 board, for the drivers of its motors."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from mtflab.core.errors import DeviceError
from mtflab.devices.errors import ConnectionLostError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial import grbl_replies as replies
from mtflab.devices.serial.grbl_replies import GrblStatus
from mtflab.devices.serial.port import Port

BANNER_S = 3.0
REPLY_S = 3.0
_HOMING_S = 180.0
_BOOT_S = 20.0  # FluidNC first looks for its network, and says so
_HOLDS_ALWAYS = 255
_SOFT_RESET, _FEED_HOLD = b"\x18", b"!"
_IDLE_DELAY, _INCHES, _HOMING, _STEPS_PER_MM, _TOP_SPEED, _ACCELERATION = 1, 13, 22, 100, 110, 120


@dataclass(frozen=True)
class Machine:
    """As a bench file describes it. GRBL calls its unit a millimetre, whatever an axis moves."""

    port: str
    baud: int
    axes: str  # the letters of those in use
    feed_per_min: float
    homes: bool


class GrblController:
    """Nothing here moves a motor but `home`, `go_to`, and a `command` that is told to."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.port = Port(machine.port, machine.baud)
        self._axes = ["XYZ".index(letter) for letter in machine.axes]
        self._offset_mm: tuple[float, ...] | None = None
        self.settings: dict[int, float] = {}
        self._may_be_unhomed = True  # until the first move

    def greet(self) -> GrblStatus:
        """Wait for the firmware and check that its settings suit the bench file."""
        machine = self._machine
        self.port.keep_lines_up()  # so that the travel limits mean the same places in the next job
        if not self._await_banner(BANNER_S):  # the first opening restarts most boards
            self.port.write(_SOFT_RESET)
            if not self._await_banner(REPLY_S):
                raise DeviceError(
                    f"No GRBL controller answers on {machine.port} at {machine.baud} baud. "
                    "Check the port, the baud rate and the board's power."
                )
        self._offset_mm, self._may_be_unhomed = None, True
        status = self.status()  # also consumes what follows the banner
        self.settings = dict(filter(None, map(replies.parse_setting, self.command("$$"))))
        for letter, axis in zip(machine.axes, self._axes, strict=True):
            if (
                min(
                    self.settings.get(first + axis, 0) for first in (_STEPS_PER_MM, _TOP_SPEED, _ACCELERATION)
                )
                <= 0
            ):
                raise DeviceError(
                    f"GRBL has no steps per mm, top speed or acceleration for {letter}. See `$$`."
                )
        if self.settings.get(_INCHES):
            raise DeviceError("GRBL reports in inches. Send it $13=0 once, from any serial terminal.")
        # grblHAL keeps options in the other bits.
        if machine.homes and not int(self.settings.get(_HOMING, 0)) & 1:
            raise DeviceError(f"GRBL cannot home: {replies.explain_error(5)}.")
        if status.is_locked and not machine.homes:
            raise DeviceError(
                "GRBL is locked until it is homed. Set `home: true` in the bench file or, on a machine "
                "without switches, send it $22=0 once and switch it off and on."
            )
        return status

    @property
    def motor_step(self) -> float:
        """Of the coarsest axis."""
        return 1 / self._least(_STEPS_PER_MM)

    def _least(self, first_setting: int) -> float:
        return min(self.settings[first_setting + axis] for axis in self._axes)

    def cautions(self) -> list[DeviceFinding]:
        if self.settings.get(_IDLE_DELAY, _HOLDS_ALWAYS) == _HOLDS_ALWAYS:
            return []
        text = "GRBL switches the motor off after each move, so it can slip uncounted."
        return [
            DeviceFinding("Holding torque", "warning", text, "Send it $1=255 once, from any serial terminal.")
        ]

    def _await_banner(self, wait_s: float) -> bool:
        began = time.monotonic()
        until = began + wait_s
        while (line := self.port.read_line(until)) is not None:
            if replies.is_banner(line):
                if "Grbl 0." in line:
                    raise DeviceError("The controller runs a GRBL older than 1.1. Update its firmware.")
                return True
            if line.startswith("[MSG:"):
                until = max(until, began + _BOOT_S)
        return False

    def _lines(self, wait_s: float) -> Iterator[str]:
        until = time.monotonic() + wait_s
        while (line := self.port.read_line(until)) is not None:
            if (alarm := replies.parse_code(line, "ALARM")) is not None:
                if self._may_be_unhomed and alarm in replies.UNHOMED_ALARMS:  # the status tells of the lock
                    continue
                self.port.close()  # it now ignores everything until the reset that comes with reconnecting
                raise DeviceError(f"GRBL stopped: {replies.explain_alarm(alarm)}.")
            if replies.is_banner(line):
                raise self._lost("GRBL restarted by itself. Check its power supply.")
            yield line

    def _lost(self, message: str) -> ConnectionLostError:
        self.halt()
        self.port.close()
        return ConnectionLostError(message)

    def command(self, text: str, wait_s: float = 0.0) -> list[str]:
        """Send one line, and return what came before its `ok`."""
        self.port.write(f"{text}\n".encode())  # \r\n would earn two replies
        heard: list[str] = []
        for line in self._lines(REPLY_S + wait_s):
            if replies.is_ok(line):
                return heard
            if (code := replies.parse_code(line, "error")) is not None:
                raise DeviceError(f"GRBL refused `{text}`: {replies.explain_error(code)}.")
            heard.append(line)
        raise self._lost(f"GRBL did not answer `{text}`. Check its cable and power.")

    def status(self) -> GrblStatus:
        for _ in range(3):
            self.port.write(b"?")
            for line in self._lines(REPLY_S / 3):
                if status := replies.parse_status(line, self._offset_mm):
                    self._offset_mm = status.offset_mm
                    if status.machine_mm:
                        return status
        raise self._lost("GRBL does not report its position. Check its cable, and send it $10=1 once.")

    def position(self) -> tuple[float, ...]:
        """Of the axes in use, in machine coordinates."""
        position = self.status().machine_mm
        assert position
        return tuple(position[axis] for axis in self._axes)

    def home(self) -> None:
        with self._halting():
            self.command("$H", _HOMING_S)

    def go_to(self, target: Sequence[float], distance: float) -> None:
        """Returns once the motors stand there. A move on two axes is as slow as the slower allows."""
        machine, self._may_be_unhomed = self._machine, False
        speed_per_s = min(machine.feed_per_min, self._least(_TOP_SPEED)) / 60
        ramps_s = speed_per_s / self._least(_ACCELERATION)
        words = " ".join(f"{letter}{one:.4f}" for letter, one in zip(machine.axes, target, strict=True))
        with self._halting():
            # G53: machine coordinates, whatever work offset another program left behind.
            self.command(f"G21 G90 G94 G53 G1 {words} F{machine.feed_per_min:.1f}")
            # The `ok` above only means "queued". That of a dwell comes when the motors are still.
            self.command("G4 P0.01", 1.5 * (distance / speed_per_s + ramps_s))
        if not self.stands_at(target):
            reached = ", ".join(f"{one:g}" for one in self.position())
            self.port.close()
            raise DeviceError(f"GRBL stopped at {reached} on its way to {words}.")

    def stands_at(self, place: Sequence[float]) -> bool:
        errors = (abs(one - other) for one, other in zip(self.position(), place, strict=True))
        return max(errors) <= self.motor_step + 0.001  # it reports three decimals

    @contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self.halt()
            self.port.close()
            raise

    def halt(self) -> None:
        """Brake, then drop the rest of the move. A reset at speed would lose the position."""
        with suppress(DeviceError):
            self.port.write(_FEED_HOLD)
            until = time.monotonic() + REPLY_S
            while time.monotonic() < until:
                self.port.write(b"?")
                status = replies.parse_status(self.port.read_line(time.monotonic() + 0.1) or "")
                if status and (status.is_locked or status.state in ("Hold:0", "Idle")):
                    break
            self.port.write(_SOFT_RESET)


@contextmanager
def open_controller(machine: Machine) -> Iterator[GrblController]:
    controller = GrblController(machine)
    controller.port.open()
    with closing(controller.port):
        yield controller
