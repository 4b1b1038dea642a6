"""Takes focus frames, and keeps them readable while the spots shrink and grow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from mtflab.acquisition.exposure import (
    CLIPPED_FRACTION,
    LEAST_PAPER_LEVEL,
    PanelNotSeenError,
    Trial,
    first_guess_s,
    frame_level,
    offered_exposures_s,
    paper_level,
    seek_exposure,
)
from mtflab.acquisition.focus.blur import (
    USUAL_F_NUMBER,
    BlurReader,
    CentreBlur,
    criterion_cycles_per_px,
    pitch_um,
)
from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.acquisition.focus.pinholes import read_pinholes
from mtflab.acquisition.shutter import Shutter
from mtflab.acquisition.steps import Step
from mtflab.acquisition.targets import BenchTarget
from mtflab.config.protocol import Protocol, Target
from mtflab.core.units import format_exposure
from mtflab.devices.interfaces import CameraInfo
from mtflab.frames.frame import Frame

# Sixteen wide discs can be read at a dozen counts, and each reading carries its own uncertainty.
_LEAST_PEAK = 0.001
_AIM_PEAK = 0.4
_GLOW_LEVEL = 0.002  # a frame this bright all over would show its points, if they stood apart
_ROUGH_EXPOSURE = 6  # times the usual one for focus, in a first frame that is stopped down
_MOST_CLIPPED_PX = 4.0
# A spot's peak over its flux is about this over its mean square radius, up to what the sharpest reach.
_CONCENTRATION_PX2 = 1.0
_MOST_CONCENTRATION = 1.1
_LEAST_CONCENTRATION = 0.015  # wide discs are exposed no longer than this asks


class FocusFrame(NamedTuple):
    frame: Frame
    blur: CentreBlur | None  # None for a glow, in which the discs have run into each other
    opening: float  # the working f-number over the frame's
    exposure_s: float


class FramesSpentError(FocusError):
    def __init__(self, frames: int) -> None:
        super().__init__(Failure.FRAMES_SPENT, frames=frames)


@dataclass
class FocusMeter:
    take: Callable[[int, float | None, float, int], Frame]  # by its number, f-number, shutter time and place
    f_number: float | None  # the working aperture
    smaller_apertures: Sequence[float]  # that the camera can set, in ascending f-numbers
    offered_s: Sequence[float]
    exposure_s: float  # the last, as it would be at the working aperture
    frequency_lp_mm: float
    most_frames: int
    shutter_by_hand: bool = False
    reader: BlurReader = read_pinholes
    target: Target = "panel"
    frame_count: int = 0
    last: FocusFrame | None = None
    _lit: CentreBlur | None = None  # the last blur, if `exposure_s` is still its own
    _is_regular: bool = False
    _elongations_px2: list[complex] = field(default_factory=lambda: [0])  # that are the lens's own

    def opening(self, f_number: float | None) -> float:
        return self.f_number / f_number if self.f_number and f_number else 1.0

    def read(self, frame: Frame) -> CentreBlur | None:
        return self.reader(frame, criterion_cycles_per_px(self.frequency_lp_mm, pitch_um(frame)))

    def look(
        self, place: int = 0, least_px2: float | None = None, f_number: float | None = None
    ) -> FocusFrame:
        """`least_px2` is the least mean square radius that the caller foresees; None is no change.

        A shaken frame would pass for a slope of the curve, so spots that are drawn out in a new way are
        looked at again. Astigmatism repeats, and shake does not.
        """
        look = self._exposed_look(place, least_px2, f_number)
        if look.blur and look.opening == 1 and not any(map(look.blur.has_elongation, self._elongations_px2)):
            look = self._exposed_look(place, least_px2, f_number)
            self._elongations_px2 += [look.blur.elongation_px2] if look.blur else []
        return look

    def _exposed_look(self, place: int, least_px2: float | None, f_number: float | None) -> FocusFrame:
        opening = self.opening(f_number)
        attempt = partial(self._attempt, place, f_number or self.f_number, opening)
        first_s = self._foresee_s(least_px2) / opening**2
        levels = _LEAST_PEAK, _AIM_PEAK / 10
        if self.target == "chart":
            levels = LEAST_PAPER_LEVEL, _AIM_PEAK
        elif opening != 1 and not self.last:
            first_s *= _ROUGH_EXPOSURE
        exposure_s, level, look = seek_exposure(attempt, self.offered_s, first_s, *levels)
        if level >= CLIPPED_FRACTION:
            raise FocusError(Failure.SATURATED, at=format_exposure(exposure_s))
        if look is None:
            raise PanelNotSeenError(self.target)
        if level < _LEAST_PEAK / 2:
            raise FocusError(Failure.FAINT, at=format_exposure(exposure_s))
        if look.blur or not self._lit:
            self.exposure_s, self._lit = exposure_s * opening**2, look.blur
        self.last = look
        return look

    def _attempt(
        self, place: int, f_number: float | None, opening: float, exposure_s: float
    ) -> Trial[FocusFrame]:
        if self.frame_count >= self.most_frames:
            raise FramesSpentError(self.frame_count)
        self.frame_count += 1
        frame = self.take(self.frame_count, f_number, exposure_s, place)
        blur = self.read(frame)
        # Stars will do to focus on. But once the panel's grid has been seen, nothing else counts.
        if blur and (blur.is_regular or not self._is_regular):
            self._is_regular = blur.is_regular
            is_clipped = blur.peak_fraction >= CLIPPED_FRACTION
            if opening != 1 and is_clipped and blur.flux and blur.radius_px < _MOST_CLIPPED_PX:
                # Clipped or not, it says that focus is near, which is all that such a frame is asked.
                blur = replace(
                    blur, mean_square_sd_px2=blur.mean_square_px2 / 2, colour_px2=None, flux=2 * blur.flux
                )
                return Trial(exposure_s, _AIM_PEAK, FocusFrame(frame, blur, opening, exposure_s))
            return Trial(exposure_s, blur.peak_fraction, FocusFrame(frame, blur, opening, exposure_s))
        level, highest = frame_level(frame, 0.5), frame_level(frame, 0.995)  # more than hot pixels can be
        if self.target == "chart":
            level = highest = paper_level(frame)
        if highest >= CLIPPED_FRACTION:
            return Trial(exposure_s, highest, None)
        is_glow = level > _GLOW_LEVEL or (self._lit is not None and exposure_s == self.offered_s[-1])
        return Trial(
            exposure_s,
            max(level, _LEAST_PEAK * is_glow),
            FocusFrame(frame, None, opening, exposure_s) if is_glow else None,
        )

    def _foresee_s(self, least_px2: float | None) -> float:
        if (last := self._lit) is None:
            return self.exposure_s
        peak = last.peak_fraction
        if least_px2 is not None and last.flux is not None:
            concentration = _CONCENTRATION_PX2 / max(least_px2, 1e-3)
            peak = last.flux * min(max(concentration, _LEAST_CONCENTRATION), _MOST_CONCENTRATION)
        if self.shutter_by_hand and _AIM_PEAK / 8 < peak < 0.7:
            return self.exposure_s
        return self.exposure_s * _AIM_PEAK / peak


def focus_meter(
    shutter: Shutter,
    camera: CameraInfo,
    protocol: Protocol,
    target: BenchTarget,
    f_number: float | None,
    prefix: str = "",
    focal_length_mm: float | None = None,
) -> FocusMeter:
    def take(number: int, f_number: float | None, exposure_s: float, place: int) -> Frame:
        step_id = f"{prefix}focus/{number:03d}"
        return shutter.look(Step(step_id, "focus", f_number, exposure_s, focal_length_mm, place))

    by_hand = not camera.exposures_s
    return FocusMeter(
        take,
        f_number,
        # Where the operator sets the shutter, stopping down would cost two more prompts.
        [one for one in camera.f_numbers if f_number and one > f_number and not by_hand],
        offered_exposures_s(camera.exposures_s, protocol.longest_exposure),
        first_guess_s(f_number or USUAL_F_NUMBER, shutter.iso),
        protocol.focus.frequency,
        protocol.focus.most_frames,
        by_hand,
        target.blur,
        target.name,
    )
