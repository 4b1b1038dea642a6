"""A defocus calibration as further observations: of the lens, the drive's step and each frame's defocus."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mtflab.acquisition.exposure import first_guess_s
from mtflab.acquisition.focus.blur import COLOURS, FREQUENCY_SHARES, pitch_um
from mtflab.acquisition.focus.estimator import FocusEstimator, KnownStep, Observation
from mtflab.acquisition.focus.meter import FocusFrame, FocusMeter
from mtflab.acquisition.focus.pinholes import central_points
from mtflab.acquisition.focus.places import PLACES_PX, student
from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.progress import Progress
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.field_model import system_imager
from mtflab.defocus.mapping import pinhole_defocus_um
from mtflab.defocus.spectra import SpectralFeatures
from mtflab.defocus.storage import read_calibration
from mtflab.frames.frame import Frame

_MISLEADING_CHANCE = 0.03
_LEAST_TELLING_PX = 2.5  # nearer in, aliasing hides a pinhole's spectrum
_EXPECTED_PLACES_PX = (-4.0, -2.5, -1.5, -0.7, 0.0, 0.7, 1.5, 2.5, 4.0)
_DECODER_SD_SHARE, _DECODER_SD_PX = 0.1, 0.5


class Hints:
    def __init__(self, meter: FocusMeter, calibration_path: Path | None, progress: Progress) -> None:
        self._meter, self._progress = meter, progress
        self._calibration: Calibration | None = None
        try:
            self._calibration = read_calibration(calibration_path) if calibration_path else None
        except InputError as error:
            progress.note(f"Focusing without the bench's calibration, which cannot be used. {error}")
        known_s = self._calibration and self._calibration.optics.panel_exposure_s
        if self._calibration and known_s and meter.target == "panel":
            # The meter's guess allows for the ISO. Only the calibration's run has seen this bench's lamp.
            meter.exposure_s *= known_s / first_guess_s(self._calibration.optics.f_number, 100)

    def prepare(self, estimator: FocusEstimator, frame: Frame) -> None:
        """Before the estimator sees its first frame, which says whether the calibration is this lens's."""
        if not (self._calibration and self._fits(self._calibration, frame)):
            self._calibration = None
            return
        optics = self._calibration.optics
        imager = system_imager(optics.system).focused()
        centre = imager.sensor.geometry.centre_px
        frequencies_lp_mm = 1000 * estimator.cycles_per_px / pitch_um(frame) * FREQUENCY_SHARES
        channel = "green" if "green" in imager.sensor.spectra else "mono"
        defocused = [
            replace(imager, focus_um=imager.focus_um - px * estimator.um_per_px) for px in _EXPECTED_PLACES_PX
        ]
        mtfs = [
            one.otf_at(*centre, frequencies_lp_mm / 2**0.5, frequencies_lp_mm / 2**0.5, channel).real
            for one in defocused
        ]
        estimator.lens.expect(_EXPECTED_PLACES_PX, np.array(mtfs))
        if optics.um_per_step:
            estimator.known_step = KnownStep(optics.um_per_step, optics.scale_sd, optics.step_change_per_um)
        if channel == "green":
            foci_um = np.array([imager.focused(channel=one).focus_um for one in COLOURS])
            estimator.colour.expect(foci_um - imager.focus_um)

    def sight(self, look: FocusFrame, estimator: FocusEstimator) -> Observation:
        if self._calibration is None:
            return Observation(look.blur, look.opening)
        imager = system_imager(self._calibration.optics.system).focused()
        shift_um = (
            replace(imager, f_number=imager.f_number / look.opening).focused().focus_um - imager.focus_um
        )
        return Observation(look.blur, look.opening, self._cue(look, estimator), shift_um)

    def _cue(self, look: FocusFrame, estimator: FocusEstimator) -> Array | None:
        """The signed defocus that the calibration reads in a frame, as a likelihood on PLACES_PX."""
        if self._meter.target == "chart" or look.blur is None or look.blur.radius_px < _LEAST_TELLING_PX:
            return None
        calibration, frame = self._calibration, look.frame
        if not (calibration and calibration.pinholes and calibration.pinholes.signed and look.opening == 1):
            return None
        found = central_points(frame)
        if found is None or look.blur.radius_px * estimator.um_per_px > 0.8 * calibration.pinholes.reach_um:
            return None
        features = SpectralFeatures(calibration.optics.system, frame.sensor.pattern, whitened=False)
        place_px = (
            -pinhole_defocus_um(frame, found[0].xy_px, features, calibration.pinholes) / estimator.um_per_px
        )
        return _MISLEADING_CHANCE + student(
            ((PLACES_PX - place_px) / np.hypot(_DECODER_SD_SHARE * place_px, _DECODER_SD_PX)) ** 2
        )

    def _fits(self, calibration: Calibration, frame: Frame) -> bool:
        frame = replace(frame, shot=replace(frame.shot, f_number=self._meter.f_number or frame.shot.f_number))
        # Frames confirm the focus, so another copy of the lens can do no harm.
        if reasons := calibration.objections(frame, lenient=True):
            self._progress.note(f"Focusing without the bench's calibration: {'; '.join(reasons)}.")
        return not reasons
