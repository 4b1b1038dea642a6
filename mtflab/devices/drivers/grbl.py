"""`grbl`: a focus rail or focus-ring motor under GRBL 1.1."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field, model_validator

from mtflab.config.model import Millimetres, key_error
from mtflab.core.errors import DeviceError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.devices.driver import Context, FocuserDriver, Travel
from mtflab.devices.errors import TravelLimitError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial.driver import SerialDriver
from mtflab.devices.serial.grbl_controller import GrblController, Machine, open_controller
from mtflab.devices.serial.grbl_replies import GrblStatus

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

    @property
    def machine(self) -> Machine:
        return Machine(self.port, self.baud, self.axis, self.feed_mm_per_min, self.home)

    @contextmanager
    def open(self, context: Context) -> Iterator["GrblFocuser"]:
        with open_controller(self.machine) as controller:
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
        with open_controller(self.machine) as controller:
            _greet(self, controller)
            state = ", to be homed when a run starts"
            if not self.home:
                state = f" at {_position_within_limits_mm(self, controller):g} mm"
            return [DeviceFinding("Focuser", "ok", f"GRBL{state}, on {self.port}."), *controller.cautions()]


def _greet(config: GrblDriver, controller: GrblController) -> GrblStatus:
    status = controller.greet()
    if config.step_mm < controller.motor_step * 0.999:
        raise DeviceError(
            f"step_mm is finer than the motor's step of {controller.motor_step:.4g} mm. Raise it."
        )
    return status


def _position_within_limits_mm(config: GrblDriver, controller: GrblController) -> float:
    (at_mm,) = controller.position()
    if not config.min_mm <= at_mm <= config.max_mm:
        raise DeviceError(
            f"The motor stands at {at_mm:g} mm, outside min_mm {config.min_mm:g} and max_mm "
            f"{config.max_mm:g}. The limits are machine coordinates: 0 is where an unhomed motor "
            "stands at power-up, and after homing they are normally negative."
        )
    return at_mm


class GrblFocuser:
    def __init__(self, config: GrblDriver, controller: GrblController) -> None:
        self._config, self._controller = config, controller
        self.facts = FocuserFacts(config.step_mm, reports_end_stops=True)
        self._mm_per_step = -config.step_mm if config.reverse else config.step_mm
        self._low_mm, self._high_mm = config.min_mm, config.max_mm
        self._steps = 0
        found_mm = self._start()
        self._at_mm = self._heading_mm = _position_within_limits_mm(config, controller)
        # Homing must not undo the focus that the last job left. A board that has just started shows 0.
        if config.home and found_mm and config.min_mm <= found_mm <= config.max_mm:
            self._go(found_mm)
        self._origin_mm = self._at_mm

    def _start(self) -> float | None:
        """Gives the position before any homing, unless the board has lost it."""
        status = _greet(self._config, self._controller)
        found_mm = None if status.is_locked else self._controller.position()[0]
        if self._config.home:
            self._controller.home()
        return found_mm

    def _reconnect(self) -> None:
        self._controller.port.reopen()
        try:
            self._start()
        except DeviceError:
            self._controller.port.close()
            raise
        (now_mm,) = self._controller.position()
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
        self._controller.go_to([target_mm], abs(target_mm - self._at_mm))
        self._at_mm = target_mm
