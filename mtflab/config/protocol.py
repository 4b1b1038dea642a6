"""A protocol says what to measure. See docs/reference/protocol.md."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationInfo, model_validator

from mtflab.config.apertures import OPEN, Aperture
from mtflab.config.chart import MOST_CHART_FRAMES
from mtflab.config.limits import LimitsChoice
from mtflab.config.loading import load_yaml
from mtflab.config.model import (
    ConfigFile,
    ExposureSeconds,
    Millimetres,
    OneOrMore,
    Section,
    key_error,
)
from mtflab.config.panel import PanelChoice
from mtflab.core.builtin import find_file, suggestion
from mtflab.core.errors import InputError
from mtflab.core.matching import focal_length_stands_for, nearest_aperture
from mtflab.core.units import parse_length

LONGEST_EXPOSURE_S = 8.0


def _without_repeats(values: tuple[Any, ...]) -> tuple[Any, ...]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value} is listed twice.")
    return values


def _none_if_auto(value: Any) -> Any:
    words = value if isinstance(value, list) else [value]
    if [str(word).strip().lower() for word in words] == ["auto"]:
        return None
    if isinstance(value, str) and suggestion(value, ["auto"]):
        raise ValueError(f"'{value}' is not a shutter time. Did you mean 'auto'?")
    return value


def _focus_mode(value: Any) -> str:
    word = str(value).lower()
    return "keep" if word in ("off", "none", "false") else word


def _offset_um(value: Any) -> float:
    text = str(value).strip().replace("−", "-")
    if not text.strip("+-0.uµm "):
        return 0.0
    try:
        return (-1 if text.startswith("-") else 1) * parse_length(text.lstrip("+-"), "um")
    except InputError as error:
        raise ValueError(str(error)) from None


_LISTED = (Field(min_length=1, max_length=32), OneOrMore, AfterValidator(_without_repeats))
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
# Stored with its unit, since a bare 60 is refused as ambiguous.
Exposure = Annotated[ExposureSeconds, PlainSerializer(lambda seconds: f"{seconds!r}s")]
Text = Annotated[str, Field(max_length=2000), BeforeValidator(lambda value: "" if value is None else value)]
LinePairsPerMm = Annotated[float, Field(gt=0, le=1000)]
OffsetMicrometres = Annotated[float, Field(ge=-5000, le=5000), BeforeValidator(_offset_um)]
PlaceCount = Annotated[int, Field(ge=3, le=25)]
Criterion = Literal["rms", "mtf"]
# panel: pinholes that fill the frame. chart: printed squares. reticle: a few pinholes, at many pointings.
Target = Literal["panel", "chart", "reticle"]


class FocusSettings(Section):
    # auto: search with the bench's focuser. manual: the operator focuses on a meter. keep: leave it as it is.
    mode: Annotated[Literal["auto", "manual", "keep"], BeforeValidator(_focus_mode)] = "auto"
    criterion: Annotated[Criterion, _ANY_CASE] = "mtf"
    frequency: float = Field(default=40.0, ge=10, le=100)  # in lp/mm, at which MTF is brought to its peak
    each_aperture: bool = False
    first_move_steps: int = Field(default=8, ge=1, le=10_000)
    backlash_steps: int = Field(default=20, ge=1, le=100_000)  # the most that the drive may have
    most_frames: int = Field(default=40, ge=5, le=200)


class PhotoSettings(Section):
    """Ordinary photographs, from which the MTF is estimated and set beside the bench's."""

    count: int = Field(default=0, ge=0, le=500)
    apertures: Annotated[tuple[Aperture, ...], *_LISTED] | None = None  # None: all of the protocol's


class SweepSettings(Section):
    """Measurements on either side of nominal focus."""

    # Both are positive towards infinity, and nominal focus is measured anyway. With neither, the run chooses.
    offsets: Annotated[tuple[Annotated[int, Field(ge=-10_000, le=10_000)], ...], *_LISTED] | None = (
        None  # steps
    )
    offsets_um: Annotated[tuple[OffsetMicrometres, ...], *_LISTED] | None = None
    apertures: Annotated[tuple[Aperture, ...], *_LISTED] | None = None  # None: all of the protocol's
    frames: int = Field(default=2, ge=1, le=999)  # per exposure
    optional: bool = False  # a bench with no motor leaves the sweep out, and asks for no turns

    @model_validator(mode="before")
    @classmethod
    def _offsets_as_typed(cls, given: Any) -> Any:
        """`offsets` also takes `auto`, lengths with their unit, and one length for the reach on each side."""
        if not isinstance(given, dict) or not isinstance(offsets := given.get("offsets"), str | list):
            return given
        words = [str(word).strip().lower() for word in (offsets if isinstance(offsets, list) else [offsets])]
        others = {key: value for key, value in given.items() if key != "offsets"}
        if words == ["auto"]:
            return others
        if isinstance(offsets, str) and suggestion(offsets, ["auto"]):
            raise key_error("offsets", f"'{offsets}' is no sweep. Did you mean 'auto'?")
        with_unit = [word.endswith("m") for word in words if word != "0"]
        if not any(with_unit):
            return given
        if not all(with_unit) or "offsets_um" in given:
            raise key_error("offsets", "Give every offset its unit, such as 40um, or none, for drive steps.")
        if isinstance(offsets, str):
            reach_um = _offset_um(offsets.lstrip("±"))
            offsets = [round(reach_um * third / 3, 1) for third in (-3, -2, -1, 1, 2, 3)]
        return others | {"offsets_um": offsets}

    @model_validator(mode="after")
    def _has_one_unit(self) -> "SweepSettings":
        if self.offsets and self.offsets_um:
            raise key_error("offsets_um", "Give the offsets in drive steps or in µm, not in both.")
        if self.offsets_um and not any(self.offsets_um):
            raise key_error("offsets_um", "A sweep needs an offset other than 0.")
        return self


class AnalysisSettings(Section):
    method: Annotated[Literal["default", "paper"], _ANY_CASE] = "default"
    # None: all that the sensor has.
    channels: (
        Annotated[tuple[Annotated[Literal["red", "green", "blue", "mono"], _ANY_CASE], ...], *_LISTED] | None
    ) = None
    frequencies: Annotated[tuple[LinePairsPerMm, ...], *_LISTED] = (10.0, 20.0, 30.0, 40.0)


class Protocol(ConfigFile):
    name: Text = ""
    description: Text = ""
    target: Annotated[Target, _ANY_CASE] = "panel"
    panel: PanelChoice | None = None  # None: the bench's
    # Of a reticle: along the frame's longer side, and its shorter.
    pointings: tuple[PlaceCount, PlaceCount] = (7, 5)
    focal_lengths_mm: Annotated[tuple[Millimetres, ...], *_LISTED] | None = None  # None: as the lens is set
    apertures: Annotated[tuple[Aperture, ...], *_LISTED]
    iso: int = Field(default=100, ge=6, le=409_600)
    # None: choose them from probe frames.
    exposures: Annotated[Annotated[tuple[Exposure, ...], *_LISTED] | None, BeforeValidator(_none_if_auto)] = (
        None
    )
    longest_exposure: Exposure = LONGEST_EXPOSURE_S  # that `auto` and the focus search may choose
    frames: int = Field(default=4, ge=1, le=999)  # per exposure; with `stop_at_sd`, the most
    stop_at_sd: float | None = Field(default=None, gt=0, le=0.2)
    dark_frames: int = Field(default=0, ge=0, le=100)  # per exposure
    mirror_lock_up: bool = False
    focus: Annotated[
        FocusSettings,
        BeforeValidator(lambda value: {"mode": value} if isinstance(value, str | bool) else value),
    ] = Field(default_factory=FocusSettings)
    sweep: Annotated[
        SweepSettings | None,
        BeforeValidator(lambda value: {"offsets": value} if isinstance(value, list | str) else value),
    ] = None
    check_alignment: bool = True
    repeat_first: bool = True
    photos: Annotated[
        PhotoSettings, BeforeValidator(lambda value: {"count": value} if isinstance(value, int) else value)
    ] = Field(default_factory=PhotoSettings)
    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)
    limits: LimitsChoice | None = None  # with them, a run ends with a verdict

    @model_validator(mode="after")
    def _limits_can_be_met(self, info: ValidationInfo) -> "Protocol":
        """Of a file only: what a run has stored must always open."""
        if self.limits is None or not info.context:
            return self
        if (swept := self.limits.figures_of_sweep) and not self.sweep:
            raise key_error("limits", f"A limit on {swept[0]} needs a sweep through focus. Add `sweep`.")
        numbers = [one for one in self.apertures if one != OPEN]
        for aperture in (one for rule in self.limits.rules for one in rule.aperture or ()):
            # Only the lens knows what number `open` is.
            could_be_open = OPEN in self.apertures and (
                aperture == OPEN or all(aperture < n for n in numbers)
            )
            if not could_be_open and (aperture == OPEN or not nearest_aperture(aperture, numbers)):
                raise key_error("limits", f"The aperture {aperture} has a limit, but is not measured.")
        for wanted_mm in filter(None, (rule.focal_length_mm for rule in self.limits.rules)):
            listed_mm = self.focal_lengths_mm or [wanted_mm]
            if not any(focal_length_stands_for(one, wanted_mm) for one in listed_mm):
                raise key_error(
                    "limits", f"The focal length {wanted_mm:g} mm has a limit, but is not measured."
                )
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> "Protocol":
        for key, part in (("photos", self.photos), ("sweep", self.sweep)):
            for aperture in (part and part.apertures) or ():
                if aperture not in self.apertures:
                    raise key_error(key, f"The aperture {aperture} is not among the protocol's apertures.")
        if self.focus.each_aperture and self.focus.mode == "keep":
            raise key_error("focus", "each_aperture refocuses, and mode keep forbids it. Remove one of them.")
        if objection := self._objection(self.target):
            raise key_error(*objection)
        if self.stop_at_sd is not None and self.analysis.method == "paper":
            raise key_error("stop_at_sd", "The stop rule needs the default method's uncertainty.")
        return self

    def on_target(self, target: Target) -> "Protocol":
        """A protocol that names no target is carried out on that of the bench."""
        if "target" in self.model_fields_set or target == self.target:
            return self
        if objection := self._objection(target):
            raise InputError(f"The protocol {self.name} does not suit this bench's {target}. {objection[1]}")
        return self.model_copy(update={"target": target})

    def _objection(self, target: Target) -> tuple[str, str] | None:
        """A key that does not suit the target, and why."""
        frames = max(self.frames, self.sweep.frames if self.sweep else 0) * len(self.exposures or [0])
        if target != "panel" and self.analysis.method == "paper":
            return "analysis", f"The paper's method is for a panel, and not for a {target}."
        if target == "chart" and self.dark_frames:
            return "dark_frames", "A chart needs no dark frames. Remove dark_frames."
        if target == "chart" and frames > MOST_CHART_FRAMES:
            return "frames", f"At most {MOST_CHART_FRAMES} frames of a chart are measured together."
        if target == "reticle" and self.stop_at_sd:
            return "stop_at_sd", "A reticle's sd is known only after its last pointing. Remove stop_at_sd."
        return None


def load_protocol(name_or_path: str | Path, without_limits: bool = False) -> Protocol:
    """`without_limits` is for resuming: the run has its own, and their file may have changed or gone."""
    path = find_file(name_or_path, "protocols", "protocol")
    protocol = load_yaml(path, Protocol, ignored=["limits"] * without_limits)
    return protocol if protocol.name else protocol.model_copy(update={"name": path.stem})
