"""Jumps to focus on the signed defocus of single frames, and confirms it by the RMS radius.

The first frame says how far focus is, and on which side. The second is taken on the parabola's other flank,
and shows what a step is worth here. The third is at focus, where the three radii must have their minimum.
Where they leave in doubt which step that is, a frame on the first flank decides.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mtflab.acquisition.exposure import PanelNotSeenError, first_guess_s
from mtflab.acquisition.focus_meter import FocusMeter
from mtflab.acquisition.focus_parabola import SHARPEST_PX2, Parabola, Sample, fit_parabola, rise_px2
from mtflab.acquisition.focus_search import radius_curve
from mtflab.acquisition.focus_sweep import FocusSweep
from mtflab.acquisition.spots import central_points
from mtflab.core.errors import InputError
from mtflab.defocus.mapping import pinhole_defocus_um
from mtflab.defocus.spectra import Sampling
from mtflab.defocus.storage import read_calibration
from mtflab.defocus.viewing import system_imager
from mtflab.results.result import FocusCurve

_MOST_FRAMES = 6
# In flanks from focus. Nearer than the first, aliasing hides the defocus of a pinhole.
_NEAREST_BEARING, _FARTHEST_BEARING = 0.8, 3.2
_AIMED_BEARINGS = (1.4, 2.1)
_AIMED_SHARE = 0.45  # of the way come, since a long jump may fall short
_LEAST_APART = 0.7
_BLURRED_EXPOSURE = 2.5  # times the one for focus, since the first frame is seldom in focus
_RADIUS_TOLERANCE = 0.01
_LEAST_STEPS = 0.55  # no move can come nearer than half a step
_SURE_SHARE = 1 / 3  # of the distance allowed from the vertex: an sd below this needs no margin
_MARGIN_SDS = 0.4
_MOST_DISAGREEMENT = 0.25  # of the flank, between the calibration and the RMS radius


class JumpError(Exception):
    """The message says why, after "since". The lens is wherever it was left."""


class _Look(NamedTuple):
    sample: Sample
    defocus_um: float  # positive where focus lies towards infinity


class FocusJump:
    """Its frames go through `sweep`, which can therefore carry on from them."""

    def __init__(self, meter: FocusMeter, sweep: FocusSweep, path: Path, f_number: float | None) -> None:
        try:
            calibration = read_calibration(path)
        except InputError as error:
            raise JumpError(f"the bench's calibration cannot be used. {str(error).rstrip('.')}") from None
        self._meter, self._sweep, self._calibration, self._f_number = meter, sweep, calibration, f_number
        system = calibration.subject.system
        imager = system_imager(system).focused()
        radius_px = imager.rms_radius_px(*imager.sensor.geometry.centre_px)
        self._um_per_px = math.sqrt(2) * system.um_per_blur_px  # of RMS radius
        self._floor_px2 = radius_px**2 + SHARPEST_PX2
        self._flank_um = self._um_per_px * math.sqrt(rise_px2(self._floor_px2))
        self._tolerance_um = self._um_per_px * radius_px * math.sqrt(2 * _RADIUS_TOLERANCE)
        self._looks: list[_Look] = []

    def focus(self, first_move_steps: int) -> FocusCurve:
        """Raises `JumpError` unless its last frame is confirmed as the best focus."""
        self._sweep.drive.lengthen_run_up()  # three frames have none to spare for noticing lost steps
        if known_s := self._calibration.subject.panel_exposure_s:
            # The meter's guess allows for the ISO. Only the calibration's run has seen this bench's lamp.
            self._meter.exposure_s *= (
                _BLURRED_EXPOSURE * known_s / first_guess_s(self._calibration.subject.f_number, 100)
            )
        self._look(0, None)
        bearing, um_per_step = self._take_bearings(first_move_steps)
        promised = place = bearing.sample.place + bearing.defocus_um / um_per_step
        tolerance = self._tolerance_um / um_per_step
        allowed = max(tolerance, _LEAST_STEPS)
        side, is_rechecked = math.copysign(1, promised - bearing.sample.place), False
        while True:
            self._look(place, 0)
            parabola = self._parabola(promised, um_per_step)
            sd = self._vertex_sd(parabola, um_per_step)
            is_sure = is_rechecked or sd <= _SURE_SHARE * allowed
            offset, promised_offset = (one - self._sweep.drive.place for one in (parabola.vertex, promised))
            # The calibration errs independently, so it can settle a doubt. It never overrules the radii.
            doubt = min(abs(offset), abs(offset + promised_offset) / 2) + _MARGIN_SDS * sd
            is_likely = abs(offset) < max(tolerance, 0.5) and doubt <= allowed
            if abs(offset) <= allowed if is_sure else is_likely:
                return radius_curve(parabola, self._sweep.taken, self._f_number)
            if not is_sure:
                self._look(parabola.vertex + side * self._flank_um / um_per_step, -side * self._flank_um)
                parabola, is_rechecked = self._parabola(promised, um_per_step), True
            place = parabola.vertex

    def _parabola(self, promised: float, um_per_step: float) -> Parabola:
        parabola = fit_parabola(self._sweep.samples)
        if not (parabola and parabola.is_consistent):
            raise JumpError("the spots' radii fit no parabola")
        if abs(parabola.vertex - promised) * um_per_step > _MOST_DISAGREEMENT * self._flank_um:
            raise JumpError("the spots' radii contradict the calibration")
        return parabola

    def _vertex_sd(self, parabola: Parabola, um_per_step: float) -> float:
        """In steps. A frame far from focus fixes the curvature poorly, and the steps out there may differ."""
        offsets = [sample.place - parabola.vertex for sample in parabola.samples]
        change_per_step = self._calibration.subject.step_change_per_um * um_per_step
        unevenness = change_per_step * min(offsets) * max(offsets) / 2
        return math.hypot(math.sqrt(parabola.covariance[1, 1]) / (2 * parabola.curvature), unevenness)

    def _take_bearings(self, first_move_steps: int) -> tuple[_Look, float]:
        """A look from the flank, and the step's size between that and another that is clear of focus."""
        while True:
            last, flank_um = self._looks[-1], self._flank_um
            clear = [look for look in self._looks if abs(look.defocus_um) >= _NEAREST_BEARING * flank_um]
            measured = _um_per_step(clear, _LEAST_APART * flank_um)
            if measured is not None and measured <= 0:
                raise JumpError("the defocus did not follow the drive")
            nearest = min(clear, key=lambda look: abs(look.defocus_um), default=last)
            if measured and abs(nearest.defocus_um) <= _FARTHEST_BEARING * flank_um:
                return nearest, measured
            um_per_step = (
                measured or self._calibration.subject.um_per_step or _um_per_step(self._looks, flank_um / 3)
            )
            if um_per_step is None or um_per_step <= 0:
                steps = math.copysign(
                    first_move_steps * 3 ** (len(self._looks) - 1), self._looks[0].defocus_um
                )
                self._look(last.sample.place + steps, last.defocus_um / 2)
                continue
            # Frames on both sides fix the vertex even where the steps are uneven.
            least_um, most_um = (flanks * flank_um for flanks in _AIMED_BEARINGS)
            size_um = min(max(_AIMED_SHARE * abs(last.defocus_um), least_um), most_um)
            aim_um = math.copysign(size_um, -clear[0].defocus_um if clear else 1)
            self._look(last.sample.place + (last.defocus_um - aim_um) / um_per_step, aim_um)

    def _look(self, place: float, expected_um: float | None) -> None:
        if len(self._looks) == _MOST_FRAMES:
            raise JumpError(f"{_MOST_FRAMES} frames of jumping confirmed no focus")
        expected_px2 = None if expected_um is None else self._floor_px2 + (expected_um / self._um_per_px) ** 2
        try:
            sample = self._sweep.sample(place, expected_px2)
        except PanelNotSeenError:
            if not self._looks:
                raise
            self._sweep.sample(self._looks[-1].sample.place, self._looks[-1].sample.reading.radius_px ** 2)
            raise JumpError("the jump led away from focus") from None
        frame, decoder = self._meter.last_frame, self._calibration.pinholes
        assert frame
        frame = replace(frame, shot=replace(frame.shot, f_number=self._f_number or frame.shot.f_number))
        # The radius confirms the focus, so another copy of the lens can do no harm.
        if reasons := self._calibration.objections(frame, trusting=True):
            raise JumpError(f"the calibration does not fit: {'; '.join(reasons)}")
        if not (decoder and decoder.signed):
            raise JumpError("this lens has too little colour error to show which way focus lies")
        if not self._sweep.is_repeatable:
            raise JumpError("the drive met an end stop")
        if (found := central_points(frame)) is None:
            raise JumpError("a frame showed no pinholes")
        sampling = Sampling(self._calibration.subject.system, frame.sensor.pattern, whitened=False)
        defocus_um = pinhole_defocus_um(frame, found[0].xy_px, sampling, decoder)
        # Aliasing makes a sharp pinhole's spectrum pass for a blurred one's. Its radius does not.
        by_radius_um = self._um_per_px * math.sqrt(max(sample.reading.radius_px**2 - self._floor_px2, 0))
        if by_radius_um < _NEAREST_BEARING * self._flank_um / 2:
            defocus_um = math.copysign(by_radius_um, defocus_um)
        self._looks.append(_Look(sample, defocus_um))


def _um_per_step(looks: Sequence[_Look], least_um: float) -> float | None:
    """Between the last look and the latest other that is at least `least_um` from it."""
    for look in looks[-2::-1]:
        change_um, steps = look.defocus_um - looks[-1].defocus_um, looks[-1].sample.place - look.sample.place
        if steps and abs(change_um) >= least_um:
            return change_um / steps
    return None
