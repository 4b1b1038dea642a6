"""`grbl`: a focus rail or focus-ring motor under GRBL 1.1."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal

from pydantic import Field, model_validator

from mtflab.config.model import Millimetres, key_error
from mtflab.core.errors import DeviceError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.devices.driver import Context, FocuserDriver, Travel
from mtflab.devices.errors import ConnectionLostError, TravelLimitError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial import grbl_replies as replies
from mtflab.devices.serial.driver import SerialDriver
from mtflab.devices.serial.grbl_replies import GrblStatus
from mtflab.devices.serial.port import Port

BANNER_S = 3.0
REPLY_S = 3.0
_HOMING_S = 180.0
_BOOT_S = 20.0  # FluidNC first looks for its network, and says so
_HOLDS_ALWAYS = 255
_SOFT_RESET, _FEED_HOLD = b"\x18", b"!"
_IDLE_DELAY, _INCHES, _HOMING, _STEPS_PER_MM, _TOP_SPEED, _ACCELERATION = 1, 13, 22, 100, 110, 120
_ARDUINO_VENDORS = (0x2341, 0x2A03)


class GrblDriver(SerialDriver, FocuserDriver):
    driver: Literal["grbl"] = "grbl"
    baud: int = Field(115200, ge=300, le=2_000_000)
    axis: Literal["X", "Y", "Z"] = "X"
    min_mm: float = Field(ge=-10_000, le=10_000)  # machine coordinates
    max_mm: float = Field(ge=-10_000, le=10_000)
    step_mm: Millimetres = 0.02
    feed_mm_per_min: float = Field(120, ge=1, le=20_000)
    reverse: bool = False
    home: bool = False
    settle_s: float = Field(0.5, ge=0, le=60)
    summary = "a GRBL 1.1 motor that moves the lens or turns its ring"
    example = """\
port: {port}
min_mm: # the ends of its free travel; 0 is where it stands at power-up, unless it is homed
max_mm:
step_mm: 0.02
home: false"""

    @model_validator(mode="after")
    def _has_room(self) -> "GrblDriver":
        if self.max_mm - self.min_mm < self.step_mm:
            raise key_error("max_mm", "This must exceed min_mm by at least one step_mm.")
        return self

    @classmethod
    def guess(cls, vendor_id: int, product_id: int) -> str | None:
        return "an Arduino, which may run GRBL" if vendor_id in _ARDUINO_VENDORS else None

    @property
    def travel(self) -> Travel:
        length_mm = self.max_mm - self.min_mm
        return Travel(int(length_mm / self.step_mm + 1e-6), length_mm)

    @contextmanager
    def open(self, context: Context) -> Iterator["GrblFocuser"]:
        with open_controller(self) as controller:
            focuser = GrblFocuser(self, controller)
            if not self.home:
                context.progress.note(
                    "The focus motor is not homed, so its limits hold only if it stood at its zero "
                    "at power-up."
                )
            for caution in controller.cautions():
                context.progress.note(str(caution))
            yield focuser

    def check(self, context: Context) -> list[DeviceFinding]:
        with open_controller(self) as controller:
            controller.greet()
            state = ", to be homed when a run starts"
            if not self.home:
                state = f" at {controller.position_within_limits_mm():g} mm"
            return [DeviceFinding("Focuser", "ok", f"GRBL{state}, on {self.port}."), *controller.cautions()]


class Controller:
    """The conversation with the firmware. Nothing here moves the motor unless `command` is told to."""

    def __init__(self, config: GrblDriver) -> None:
        self._config = config
        self.port = Port(config.port, config.baud)
        self.axis = "XYZ".index(config.axis)
        self._offset_mm: tuple[float, ...] | None = None
        self.settings: dict[int, float] = {}
        self._may_be_unhomed = True  # until the first move

    def greet(self) -> GrblStatus:
        """Wait for the firmware and check that its settings suit the bench file."""
        config = self._config
        self.port.keep_lines_up()  # so that the travel limits mean the same places in the next job
        if not self._await_banner(BANNER_S):  # the first opening restarts most boards
            self.port.write(_SOFT_RESET)
            if not self._await_banner(REPLY_S):
                raise DeviceError(
                    f"No GRBL controller answers on {config.port} at {config.baud} baud. "
                    "Check the port, the baud rate and the board's power."
                )
        self._offset_mm, self._may_be_unhomed = None, True
        status = self.status()  # also consumes what follows the banner
        self.settings = dict(filter(None, map(replies.parse_setting, self.command("$$"))))
        if not all(
            self.settings.get(first + self.axis, 0) > 0
            for first in (_STEPS_PER_MM, _TOP_SPEED, _ACCELERATION)
        ):
            raise DeviceError(
                f"GRBL has no steps per mm, top speed or acceleration for {config.axis}. See `$$`."
            )
        if self.settings.get(_INCHES):
            raise DeviceError("GRBL reports in inches. Send it $13=0 once, from any serial terminal.")
        if config.step_mm < self.motor_step_mm * 0.999:
            raise DeviceError(
                f"step_mm is finer than the motor's step of {self.motor_step_mm:.4g} mm. Raise it."
            )
        if (
            config.home and not int(self.settings.get(_HOMING, 0)) & 1
        ):  # grblHAL keeps options in the other bits
            raise DeviceError(f"GRBL cannot home: {replies.explain_error(5)}.")
        if status.is_locked and not config.home:
            raise DeviceError(
                "GRBL is locked until it is homed. Set `home: true` in the bench file or, on a rail "
                "without switches, send it $22=0 once and switch it off and on."
            )
        return status

    @property
    def motor_step_mm(self) -> float:
        return 1 / self.settings[_STEPS_PER_MM + self.axis]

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

    def position_mm(self) -> float:
        position = self.status().machine_mm
        assert position
        return position[self.axis]

    def position_within_limits_mm(self) -> float:
        config, at_mm = self._config, self.position_mm()
        if not config.min_mm <= at_mm <= config.max_mm:
            raise DeviceError(
                f"The motor stands at {at_mm:g} mm, outside min_mm {config.min_mm:g} and max_mm "
                f"{config.max_mm:g}. The limits are machine coordinates: 0 is where an unhomed motor "
                "stands at power-up, and after homing they are normally negative."
            )
        return at_mm

    def go_to(self, target_mm: float, distance_mm: float) -> None:
        config = self._config
        speed_mm_per_s = min(config.feed_mm_per_min, self.settings[_TOP_SPEED + self.axis]) / 60
        ramps_s = speed_mm_per_s / self.settings[_ACCELERATION + self.axis]
        self._may_be_unhomed = False
        # G53: machine coordinates, whatever work offset another program left behind.
        self.command(f"G21 G90 G94 G53 G1 {config.axis}{target_mm:.4f} F{config.feed_mm_per_min:.1f}")
        # The `ok` above only means "queued". This one comes when the motor is still.
        self.command("G4 P0", 1.5 * (distance_mm / speed_mm_per_s + ramps_s))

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


class GrblFocuser:
    def __init__(self, config: GrblDriver, controller: Controller) -> None:
        self._config, self._controller = config, controller
        self.facts = FocuserFacts(config.step_mm, reports_end_stops=True)
        self._mm_per_step = -config.step_mm if config.reverse else config.step_mm
        self._low_mm, self._high_mm = config.min_mm, config.max_mm
        self._steps = 0
        found_mm = self._start()
        self._at_mm = self._heading_mm = controller.position_within_limits_mm()
        # Homing must not undo the focus that the last job left. A board that has just started shows 0.
        if config.home and found_mm and config.min_mm <= found_mm <= config.max_mm:
            self._go(found_mm)
        self._origin_mm = self._at_mm

    def _start(self) -> float | None:
        """Gives the position before any homing, unless the board has lost it."""
        status = self._controller.greet()
        found_mm = None if status.is_locked else self._controller.position_mm()
        if self._config.home:
            with self._halting():
                self._controller.command("$H", _HOMING_S)
        return found_mm

    @contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self._controller.halt()
            self._controller.port.close()
            raise

    def _reconnect(self) -> None:
        self._controller.port.reopen()
        try:
            self._start()
        except DeviceError:
            self._controller.port.close()
            raise
        now_mm = self._controller.position_mm()
        if self._config.home:
            target_mm, self._at_mm = self._at_mm, now_mm
            self._go(target_mm)
            return
        # The board may count from zero again, and the motor stopped anywhere along the last move.
        # Keep the limits that hold wherever that was.
        self._low_mm += now_mm - min(self._at_mm, self._heading_mm)
        self._high_mm += now_mm - max(self._at_mm, self._heading_mm)
        self._origin_mm += now_mm - self._at_mm
        self._at_mm = self._heading_mm = now_mm

    def move(self, steps: int) -> None:
        if not self._controller.port.is_open:
            self._reconnect()
        target_mm = self._origin_mm + (self._steps + steps) * self._mm_per_step
        if not self._low_mm - 1e-9 <= target_mm <= self._high_mm + 1e-9:
            raise TravelLimitError(
                f"A move to {target_mm:.3f} mm would leave the travel of "
                f"{self._low_mm:g} to {self._high_mm:g} mm."
            )
        if steps:
            self._go(target_mm)
            self._steps += steps
            time.sleep(self._config.settle_s)

    def _go(self, target_mm: float) -> None:
        self._heading_mm = target_mm
        with self._halting():
            self._controller.go_to(target_mm, abs(target_mm - self._at_mm))
        reached_mm = self._controller.position_mm()
        if abs(reached_mm - target_mm) > self._controller.motor_step_mm + 0.001:
            self._controller.port.close()
            raise DeviceError(f"GRBL stopped at {reached_mm:g} mm on its way to {target_mm:.3f} mm.")
        self._at_mm = target_mm


@contextmanager
def open_controller(config: GrblDriver) -> Iterator[Controller]:
    controller = Controller(config)
    controller.port.open()
    with closing(controller.port):
        yield controller
