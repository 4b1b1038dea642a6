"""What acquisition needs of a device. Real, manual and simulated ones all fit these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mtflab.core.focuser_facts import FocuserFacts

UNNAMED_CAMERA = "Unnamed camera"  # where only its frames can tell


@dataclass(frozen=True)
class CameraInfo:
    """The camera as it stands. An empty list means that the operator has to set that by hand."""

    model: str
    serial: str | None = None
    lens: str | None = None
    f_numbers: tuple[float, ...] = ()  # ascending
    exposures_s: tuple[float, ...] = ()  # ascending, nominal
    isos: tuple[int, ...] = ()
    battery_percent: int | None = None
    hot_pixel_filter_from_s: float | None = None  # exposures this long may have their PSFs cut down
    # For drivers that cannot see the lens, whose apertures come from the bench file. None: if any are listed.
    sets_aperture: bool | None = None


@dataclass(frozen=True)
class Settings:
    """None leaves a setting as it is."""

    f_number: float | None = None
    exposure_s: float | None = None
    iso: int | None = None
    mirror_lock_up: bool = False


@dataclass(frozen=True)
class Capture:
    """The untouched files of one release."""

    raw: bytes = field(repr=False)
    suffix: str  # of `raw`, judged by content: ".dng", ".cr2"
    companions: dict[str, bytes] = field(default_factory=dict, repr=False)  # by suffix: a JPEG twin


class Camera(Protocol):
    def describe(self) -> CameraInfo: ...

    def configure(self, settings: Settings) -> Settings:
        """Apply and read back. Returns what is now set; raises if that is not what was asked for.

        A value is matched to the nearest one offered, within a sixth of a stop. Where `describe` lists
        none, the operator is asked, once for each change.
        """
        ...

    def capture(self) -> Capture:
        """Release once. Never returns anything but a raw frame whose EXIF agrees with the settings."""
        ...


class LiveView(Protocol):
    def preview(self) -> bytes:
        """A JPEG of what the sensor sees now, small and processed. It costs no release of the shutter."""
        ...


class Focuser(Protocol):
    @property
    def facts(self) -> FocuserFacts: ...

    def move(self, steps: int) -> None:
        """Move by a number of the drive's finest steps, positive towards infinity, and wait until still.

        Expect backlash. Raises `TravelLimitError` at an end stop, if `facts.reports_end_stops`.
        """
        ...


class Lamp(Protocol):
    def on(self) -> None:
        """Returns when the light is steady."""
        ...

    def off(self) -> None: ...


class Rangefinder(Protocol):
    def distance_mm(self) -> float:
        """From the sensor to the panel."""
        ...


class Head(Protocol):
    def point(self, pan_deg: float, tilt_deg: float) -> None:
        """Turn the camera to these angles from straight ahead, and wait until it is still.

        Only the frames tell which way is positive. Raises `TravelLimitError`, unmoved, past its reach.
        """
        ...


class Operator(Protocol):
    """The person at the bench. Each call waits for them, and raises `DeviceError` if nobody is there."""

    def instruct(self, instruction: str) -> None: ...

    def ask(self, question: str, choices: Sequence[str] = ()) -> str: ...


@dataclass(frozen=True)
class CameraMoves:
    """As seen from behind the camera."""

    pan_right_deg: float = 0.0
    tilt_up_deg: float = 0.0
    roll_clockwise_deg: float = 0.0
    right_mm: float = 0.0
    up_mm: float = 0.0
    closer_share: float = 0.0  # of the distance to the panel


class BenchAutomation(Protocol):
    """Does what the operator is otherwise asked to do."""

    def set_focal_length(self, focal_length_mm: float) -> None:
        """Zoom, and move the camera so that the panel fills the frame again."""
        ...

    def turn_ring(self, steps: int) -> None:
        """After the operator has been asked for this turn."""
        ...

    def move_camera(self, moves: CameraMoves) -> None:
        """After the operator has been asked for these."""
        ...

    def turn_head(self, right_deg: float, up_deg: float) -> None:
        """After the operator has been asked for this turn of the camera."""
        ...

    def show_scene(self, number: int | None) -> None:
        """An ordinary scene, counted from 1, in the panel's place. None brings the panel back."""
        ...


@dataclass(frozen=True)
class Devices:
    """An open bench."""

    camera: Camera
    focuser: Focuser
    lamp: Lamp
    operator: Operator
    rangefinder: Rangefinder | None = None
    focus_by_hand: bool = False  # each `focuser.move` is a prompt, and its size only a hint
    automation: BenchAutomation | None = None
    defocus_calibration: Path | None = None  # as the bench file names it
    live_view: LiveView | None = None
    head: Head | None = None  # without one, the operator turns the camera
