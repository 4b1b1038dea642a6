"""`grbl`: a pan-and-tilt head on two axes of a GRBL 1.1 board, whose unit is set to one degree."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field, model_validator

from mtflab.config.model import key_error
from mtflab.core.errors import DeviceError
from mtflab.devices.driver import Context, HeadDriver
from mtflab.devices.errors import TravelLimitError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial.driver import SerialDriver
from mtflab.devices.serial.grbl_controller import GrblController, Machine, open_controller

_Degrees = Annotated[float, Field(ge=-360, le=360)]


class GrblHeadDriver(SerialDriver, HeadDriver):
    driver: Literal["grbl"] = "grbl"
    baud: int = Field(115200, ge=300, le=2_000_000)
    pan_axis: Literal["X", "Y", "Z"] = "X"
    tilt_axis: Literal["X", "Y", "Z"] = "Y"
    pan_deg: tuple[_Degrees, _Degrees]  # the ends of the free travel, in machine coordinates
    tilt_deg: tuple[_Degrees, _Degrees]
    ahead_deg: tuple[_Degrees, _Degrees] = (0.0, 0.0)  # pan and tilt at which the camera faces the reticle
    feed_deg_per_min: float = Field(300, ge=1, le=5000)
    home: bool = False
    settle_s: float = Field(2.0, ge=0, le=60)
    summary = "a GRBL 1.1 head that turns the camera away from a reticle"
    example = """\
port: {port}
pan_deg: # the ends of its free travel, such as [-30, 30]; 0 is where it stands at power-up
tilt_deg:"""

    @model_validator(mode="after")
    def _has_room(self) -> "GrblHeadDriver":
        if self.pan_axis == self.tilt_axis:
            raise key_error("tilt_axis", "Pan and tilt need an axis each.")
        for key, ahead_deg in zip(("pan_deg", "tilt_deg"), self.ahead_deg, strict=True):
            low_deg, high_deg = getattr(self, key)
            if not low_deg < ahead_deg < high_deg:
                raise key_error(
                    key, f"Give the lower end first. ahead_deg, {ahead_deg:g}, must lie between them."
                )
        return self

    @property
    def machine(self) -> Machine:
        return Machine(self.port, self.baud, self.pan_axis + self.tilt_axis, self.feed_deg_per_min, self.home)

    def reaches(self, place_deg: Sequence[float]) -> bool:
        ends_deg = self.pan_deg, self.tilt_deg
        return all(low <= one <= high for one, (low, high) in zip(place_deg, ends_deg, strict=True))

    @contextmanager
    def open(self, context: Context) -> Iterator["GrblHead"]:
        with open_controller(self.machine) as controller:
            head = GrblHead(self, controller)
            if not self.home:
                context.progress.note(
                    "The head is not homed, so its limits hold only if it stood at its zero at power-up."
                )
            for caution in controller.cautions():
                context.progress.note(str(caution))
            yield head

    def check(self, context: Context) -> list[DeviceFinding]:
        with open_controller(self.machine) as controller:
            at_deg = GrblHead(self, controller).at_deg
            state = f" at {_angles(at_deg)}" if at_deg else ", to be homed before its first turn"
            return [DeviceFinding("Head", "ok", f"GRBL{state}, on {self.port}."), *controller.cautions()]


class GrblHead:
    """It is homed only before its first turn, so that a job on a panel leaves the camera as it stands."""

    def __init__(self, config: GrblHeadDriver, controller: GrblController) -> None:
        self._config, self._controller = config, controller
        controller.greet()
        self.at_deg = None if config.home else controller.position()  # None while it is not known
        if self.at_deg and not config.reaches(self.at_deg):
            raise DeviceError(
                f"The head stands at {_angles(self.at_deg)}, outside pan_deg and tilt_deg. They are machine "
                "coordinates: 0 is where an unhomed head stands at power-up."
            )

    def point(self, pan_deg: float, tilt_deg: float) -> None:
        config, controller = self._config, self._controller
        target_deg = config.ahead_deg[0] + pan_deg, config.ahead_deg[1] + tilt_deg
        if not config.reaches(target_deg):
            raise TravelLimitError(f"A turn to {_angles(target_deg)} would leave pan_deg and tilt_deg.")
        if not controller.port.is_open:
            controller.port.reopen()
            controller.greet()
            if config.home or not (self.at_deg and controller.stands_at(self.at_deg)):
                self.at_deg = None
        from_deg, self.at_deg = self.at_deg or self._homed_deg(), None
        controller.go_to(target_deg, math.dist(from_deg, target_deg))
        self.at_deg = target_deg
        time.sleep(config.settle_s)

    def _homed_deg(self) -> tuple[float, ...]:
        if not self._config.home:
            raise DeviceError(
                "The head may have lost its zero, so its limits no longer hold. Unplug it, turn the camera "
                "to face the reticle, and plug it in again."
            )
        self._controller.home()
        return self._controller.position()


def _angles(place_deg: Sequence[float]) -> str:
    return f"pan {place_deg[0]:.3g}° and tilt {place_deg[1]:.3g}°"
