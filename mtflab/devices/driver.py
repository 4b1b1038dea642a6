"""What a driver is: the settings of one device in a bench file, which also open it and check it."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from mtflab.config.model import FNumber, OneOrMore, Section
from mtflab.core.errors import InputError
from mtflab.core.progress import Progress
from mtflab.devices.findings import DeviceFinding, by_hand
from mtflab.devices.interfaces import (
    UNNAMED_CAMERA,
    Camera,
    CameraInfo,
    Focuser,
    Head,
    Lamp,
    LiveView,
    Operator,
    Rangefinder,
)


@dataclass(frozen=True)
class LensMotorRequest:
    """A bench's wish that its camera drive the lens's own motor."""

    step_size: int = 1
    required: bool = False  # otherwise the operator's hand will do


@dataclass(frozen=True)
class Travel:
    """Of a motor, from one end to the other."""

    steps: int
    length_mm: float


@dataclass(frozen=True)
class OpenCamera:
    camera: Camera
    lens_motor: Focuser | None = None
    live_view: LiveView | None = None
    hand_over: Callable[[], None] | None = None  # unlocks the camera's own controls for the operator


@dataclass(frozen=True)
class Context:
    """What a driver may use of the rest of the bench."""

    operator: Operator
    progress: Progress
    lens_motor_request: LensMotorRequest | None = None
    lens_motor: Focuser | None = None  # once the camera is open


class Driver(Section):
    """A subclass narrows `driver` to the `Literal` name by which bench files ask for it."""

    driver: str
    example: ClassVar[str] = ""  # its keys after `driver`, as `mtflab init` offers them
    summary: ClassVar[str] = ""  # what kind of device, to follow "For"
    starts_programs: ClassVar[bool] = False

    @property
    def serial_port(self) -> str | None:
        return None

    @classmethod
    def guess(cls, vendor_id: int, product_id: int) -> str | None:
        """What a USB serial port of this identity probably is, if it may be this driver's device."""
        return None

    def check(self, context: Context) -> list[DeviceFinding]:
        """For `doctor`, which takes no frame, moves no motor and lights no lamp. May raise `DeviceError`."""
        return []


class CameraDriver(Driver):
    drives_lenses: ClassVar[bool] = False

    @property
    def offered(self) -> CameraInfo | None:
        """What the bench file alone tells of the camera, for a dry run."""
        return None

    @abstractmethod
    def open(self, context: Context) -> AbstractContextManager[OpenCamera]: ...

    def check_listing(self, path: Path, context: Context) -> list[DeviceFinding]:
        raise InputError(f"A listing is of a camera under libgphoto2, and this bench's is `{self.driver}`.")


class PlainCameraDriver(CameraDriver):
    """For a camera that knows nothing of its lens. A single aperture is taken to be a fixed one."""

    apertures: Annotated[
        tuple[FNumber, ...],
        Field(max_length=64),
        OneOrMore,
        AfterValidator(lambda some: tuple(sorted(set(some)))),
    ] = ()

    @property
    def offered(self) -> CameraInfo:
        return CameraInfo(UNNAMED_CAMERA, f_numbers=self.apertures, sets_aperture=False)

    def asked_of_the_operator(self, info: CameraInfo) -> list[DeviceFinding]:
        can_set = {
            "Aperture": info.sets_aperture or len(info.f_numbers) == 1,
            "Shutter": info.exposures_s,
            "ISO": info.isos,
        }
        return [by_hand(topic) for topic, can in can_set.items() if not can]


class FocuserDriver(Driver):
    by_hand: ClassVar[bool] = False

    @property
    def lens_motor_request(self) -> LensMotorRequest | None:
        return None

    @property
    def travel(self) -> Travel | None:
        """Where the bench file tells it."""
        return None

    @abstractmethod
    def open(self, context: Context) -> AbstractContextManager[Focuser | None]:
        """None leaves the focus to the operator's hand."""


class LampDriver(Driver):
    by_hand: ClassVar[bool] = False  # any other lamp is off while no job runs

    @property
    def warming_s(self) -> float:
        """How long `on` takes from cold."""
        return 0.0

    @abstractmethod
    def open(self, context: Context) -> AbstractContextManager[Lamp]: ...


class HeadDriver(Driver):
    @abstractmethod
    def open(self, context: Context) -> AbstractContextManager[Head]: ...


class RangefinderDriver(Driver):
    @abstractmethod
    def open(self, context: Context) -> AbstractContextManager[Rangefinder]: ...
