"""The `simulated` section of a bench file: the lens, camera, panel and faults that are simulated."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from mtflab.config.model import Millimetres, Section, file_folder, key_error
from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.lens import Lens, TracedLens

_LARGEST_TERM = 5000  # µm: far past any lens that forms an image
_BAYER_FAULTS = (
    "haze",
    "scatter",
    "ghost",
    "phase_detection_rows",
    "hot_pixel_filter",
    "resampling",
    "sharpening",
)
_LENS_LIMITS = {
    "focal_length_mm": (1, 5000),
    "open_f_number": (0.7, 22),
    "decentring": (-1, 1),
    "distortion_percent": (-25, 25),
    "distortion4_percent": (-10, 10),
    "distortion_centre": (-0.5, 0.5),
    "pupil_vignetting": (0, 0.8),
    "falloff_stops": (0, 6),
    "gaussian_blur_um": (0, 50),
    "scale": (0.05, 10),
    "field_share": (0.05, 1),
}


def _keys_are_known(kind: type[Lens], given: object) -> object:
    for key in given if isinstance(given, dict) else ():
        if key not in kind.__dataclass_fields__:
            raise key_error(key, f"Unknown key.{suggestion(str(key), kind.__dataclass_fields__)}")
    return given


def _lens_is_possible(lens: Lens) -> Lens:
    for key, value in vars(lens).items():
        low, high = _LENS_LIMITS.get(key, (-_LARGEST_TERM, _LARGEST_TERM))
        terms = () if isinstance(value, Path | str) else value if isinstance(value, tuple) else [value]
        if not all(low <= term <= high for term in terms):
            raise key_error(key, f"Must lie between {low:g} and {high:g}.")
    return lens


def _with_its_design(given: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Lens:
    """The design's file gives the aperture and the focal length, unless the bench file does."""
    from mtflab.core.design import traced_lens  # it loads NumPy, which no other bench file needs

    lens: Any = _lens_is_possible(validate(_keys_are_known(TracedLens, given)))
    keys = given if isinstance(given, dict) else vars(lens)
    terms = {key: getattr(lens, key) for key in keys if key != "design"}
    path = (file_folder(info) / lens.design.expanduser()).absolute()
    try:
        widest, lens = traced_lens(path).open_f_number, traced_lens(path, **terms)
    except InputError as error:
        raise key_error("design", str(error)) from None
    if lens.open_f_number < widest:
        raise key_error("open_f_number", f"This design opens to f/{widest:g} and no further.")
    if lens.pupil_vignetting:
        raise key_error("pupil_vignetting", "A design has its own vignetting. Remove this key.")
    return _lens_is_possible(lens)


def _kind_of_lens(given: object) -> str:
    is_traced = "design" in given if isinstance(given, dict) else isinstance(given, TracedLens)
    return "traced" if is_traced else "model"


ModelLens = Annotated[
    Lens, BeforeValidator(lambda given: _keys_are_known(Lens, given)), AfterValidator(_lens_is_possible)
]
AnyLens = Annotated[
    Annotated[TracedLens, WrapValidator(_with_its_design), Tag("traced")]
    | Annotated[ModelLens, Tag("model")],
    Discriminator(_kind_of_lens),
]


class SimulatedSensor(Section):
    width_px: int = Field(default=1536, ge=64, le=12_000, multiple_of=2)
    height_px: int = Field(default=1024, ge=64, le=12_000, multiple_of=2)
    pitch_um: float = Field(default=4.14, ge=1, le=25)
    pattern: Literal["RGGB", "BGGR", "GRBG", "GBRG", "x-trans", "mono"] = "RGGB"
    aperture_fraction: float = Field(default=1.0, gt=0, le=1)
    low_pass_px: float = Field(default=0.0, ge=0, le=2)


_TurnDeg = Annotated[float, Field(ge=-85, le=85)]


class CameraPose(Section):
    """The camera's error from square-on to the panel's centre, as seen from behind the camera."""

    yaw_deg: float = Field(default=0.0, ge=-20, le=20)  # turned to the right
    pitch_deg: float = Field(default=0.0, ge=-20, le=20)  # aimed up
    roll_deg: float = Field(default=0.4, ge=-180, le=180)  # clockwise, so that the rows turn anticlockwise
    aim_mm: tuple[float, float] = (0.0, 0.0)  # where the lens's axis meets the panel: right, up
    turn_deg: tuple[_TurnDeg, _TurnDeg] = (0.0, 0.0)  # of the head from there, about the lens: right, up
    # The camera stands where the pinholes appear `spacing_px` apart, unless `distance_mm` is given.
    spacing_px: float = Field(default=64.3, ge=16, le=2000)
    distance_mm: Millimetres | None = None  # from the sensor to the panel


class SimulatedScene(Section):
    brightness: float = Field(default=1.0, ge=0, le=1e4)  # of the lamp
    background: float = Field(default=2e-4, ge=0, le=0.1)  # uneven stray light, as a share of one pinhole's
    blocked_share: float = Field(default=0.01, ge=0, le=1)
    brightness_scatter: float = Field(default=0.05, ge=0, le=0.3)  # from hole to hole
    position_scatter_um: float = Field(default=10.0, ge=0, le=1000)  # on the panel
    patches: bool = False  # of opaque tape, where `mtflab target` draws them
    # As shares of the lamp's light behind a hole. Film of density 4 passes 0.0001. Tape stops only the first.
    leakage: float = Field(default=0.0, ge=0, le=0.01)
    room_light: float = Field(default=0.0, ge=0, le=0.01)
    stars: int = Field(default=0, ge=0, le=20_000)  # that many scattered points take the panel's place
    squares_px: float | None = Field(default=None, ge=60, le=1000)  # or the chart of squares, at this period
    squares_turn_deg: float | None = Field(default=None, ge=-45, le=45)  # all alike; else facing the centre


_ShakePx = Annotated[float, Field(ge=-20, le=20)]
_GhostPx = Annotated[float, Field(ge=-2000, le=2000)]


class Faults(Section):
    """All off by default."""

    lamp_drift: float = Field(default=0.0, ge=0, le=0.5)  # share of the light, over 16 frames
    lamp_flicker: float = Field(
        default=0.0, ge=0, le=0.3
    )  # from frame to frame, and in bands down each frame
    shutter_error: float = Field(default=0.0, ge=0, le=0.2)  # scatter of the true times, about powers of two
    hot_pixel_share: float = Field(default=0.0, ge=0, le=0.01)
    jitter_px: float = Field(default=0.0, ge=0, le=10)  # standard deviation along each axis
    drift_px: float = Field(default=0.0, ge=0, le=20)  # over 16 frames, and then back
    clipped_black: bool = False  # the camera subtracts its black level and clips at zero
    nonlinearity: float = Field(default=0.0, ge=0, le=0.07)  # share of the signal lost at full scale
    shaken_frames: tuple[int, ...] = ()  # counted from 0 at the camera's first frame
    shake_px: float = Field(default=4.0, ge=0, le=20)  # length of the streak in those
    shutter_shock_px: float = Field(default=0.0, ge=0, le=20)  # a vertical streak, longest near 1/30 s
    focus_creep_um: float = Field(default=0.0, ge=-100, le=100)  # for each frame
    steady_shake_px: tuple[_ShakePx, _ShakePx] = (0.0, 0.0)  # a streak in every frame: right, down

    # The lens's stray light, each as a share of all the light.
    haze: float = Field(default=0.0, ge=0, le=0.6)
    haze_px: float = Field(default=80.0, ge=10, le=500)  # the standard deviation of its halo
    scatter: float = Field(default=0.0, ge=0, le=0.3)
    scatter_px: float = Field(default=10.0, ge=5, le=100)  # beyond this its wing falls as the radius cubed
    ghost: float = Field(default=0.0, ge=0, le=0.1)  # an image mirrored through the centre
    ghost_shift_px: tuple[_GhostPx, _GhostPx] = (0.0, 0.0)

    # The sensor, and what the camera does to its values.
    row_banding_dn: float = Field(default=0.0, ge=0, le=50)  # standard deviation; new in each frame
    band_rows: int = Field(default=1, ge=1, le=200)  # that share one offset
    column_banding_dn: float = Field(default=0.0, ge=0, le=50)  # the same in every frame
    phase_detection_rows: int | None = Field(default=None, ge=6, le=64, multiple_of=2)  # their period
    phase_detection_skips: float = Field(default=0.0, ge=0, le=0.9)  # the share of those rows that are sound
    hot_pixel_filter: Literal[1, 2] | None = None  # its version
    hot_pixel_filter_from_s: float = Field(default=0.0, ge=0)
    hot_pixel_filter_ratio: float = Field(default=1.0, ge=1)  # by which a pixel must exceed its neighbours
    lossy: Literal["truncated", "rounded"] | None = None  # Sony's compressed RAW
    resampling: float = Field(default=1.0, ge=0.25, le=2)  # to this size and back
    sharpening: float = Field(default=0.0, ge=0, le=5)  # the amount of an unsharp mask


class SimulatedDrive(Section):
    """Steps count from the least RMS radius in green, at the centre and at open aperture."""

    step_um: float = Field(default=3.0, gt=0, le=100)
    nonlinearity: float = Field(
        default=0.1, ge=-0.5, le=0.5
    )  # change in the step size at the farther end stop
    backlash_steps: int = Field(default=4, ge=0, le=1000)
    start_steps: int = 0
    near_stop_steps: int = -600
    far_stop_steps: int = 400
    reports_end_stops: bool = True
    by_hand: bool = False  # the lens has no motor
    step_error: float = Field(default=0.0, ge=0, le=1)  # sd of each step, as a share of it
    move_error: float = Field(default=0.0, ge=0, le=1)  # sd of each whole move, as a share of it
    dropped_share: float = Field(default=0.0, ge=0, le=1)  # of the steps, which the motor misses
    far_gain: float = Field(default=1.0, ge=0.25, le=4)  # a step towards infinity, over one away from it
    long_move_gain: float = Field(
        default=1.0, ge=0.25, le=10
    )  # focus by wire: a long move's step, over one's
    least_move_steps: int = Field(default=1, ge=1, le=1000)  # shorter moves are ignored without a word
    breathing_percent: float = Field(default=0.0, ge=-2, le=2)  # the image grows so for each 100 µm of focus

    @model_validator(mode="after")
    def _starts_between_the_stops(self) -> "SimulatedDrive":
        if not self.near_stop_steps <= self.start_steps <= self.far_stop_steps:
            raise key_error("start_steps", "The drive must start between its two end stops.")
        if self.near_stop_steps == self.far_stop_steps:
            raise key_error("far_stop_steps", "The two end stops must lie apart.")
        return self


class SimulatedHead(Section):
    """It turns the camera away from a reticle."""

    by_hand: bool = False  # it has no motors
    reach_deg: float = Field(default=80.0, gt=0, le=85)  # each way, on both axes
    backlash_deg: float = Field(default=0.0, ge=0, le=5)


class Hand(Section):
    """It makes the turns and moves that the operator is asked for, once the prompt is answered."""

    error: float = Field(default=0.2, ge=0, le=1)  # sd of each, as a share of it
    idle: bool = False  # it does nothing


class Simulation(Section):
    seed: int = Field(default=0, ge=0)
    lens: AnyLens | None = None  # None draws one from the seed
    lens_name: str | None = None
    sensor: SimulatedSensor = Field(default_factory=SimulatedSensor)
    pose: CameraPose = Field(default_factory=CameraPose)
    scene: SimulatedScene = Field(default_factory=SimulatedScene)
    drive: SimulatedDrive = Field(default_factory=SimulatedDrive)
    head: SimulatedHead = Field(default_factory=SimulatedHead)
    hand: Hand = Field(default_factory=Hand)
    faults: Faults = Field(default_factory=Faults)
    detail: Literal["draft", "normal", "exact"] = "normal"  # how closely frames follow the lens's field
    state_file: Path | None = None  # keeps the focus and the frame count from one process to the next

    @model_validator(mode="after")
    def _suits_the_colour_filter(self) -> "Simulation":
        unfit = [name for name in _BAYER_FAULTS if getattr(self.faults, name) != getattr(Faults(), name)]
        if unfit and self.sensor.pattern == "x-trans":
            raise key_error("faults", f"'{unfit[0]}' is not simulated on an X-Trans sensor.")
        return self

    @field_validator("state_file")
    @classmethod
    def _beside_the_bench_file(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and file_folder(info) / path.expanduser()
