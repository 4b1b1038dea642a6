"""What was learned of one lens, aperture and camera, and whether a frame was taken with them."""

from dataclasses import dataclass

import numpy as np

from mtflab.config.vision import VisionSystem
from mtflab.core.arrays import Array
from mtflab.core.identity import Aspect
from mtflab.core.matching import CALIBRATED_ZOOM_POSITION, aperture_stands_for, same_size
from mtflab.core.text import one_line
from mtflab.core.units import format_f_number
from mtflab.defocus.decoder import Decoder
from mtflab.defocus.field_model import FieldModel, LocalFit
from mtflab.defocus.fitting import ValidationScore
from mtflab.defocus.spectra import SpectralFeatures
from mtflab.frames.frame import FULL_COLOUR, MONO, FrameInfo
from mtflab.results.result import Identity

_CORNER_TOLERANCE = 0.05


@dataclass(frozen=True)
class CalibratedOptics:
    """What was calibrated, and how well its scale is known."""

    system: VisionSystem
    identity: Identity
    f_number: float  # as marked
    corner_mm: float
    source: str  # in words
    um_per_step: float | None = None  # of the drive that swept the focus
    scale_sd: float = 0.0  # relative, of every length
    notes: tuple[str, ...] = ()
    panel_exposure_s: float | None = None  # at ISO 100: the shortest that the bench chose at focus
    step_change_per_um: float = 0.0  # how much the drive's step changes along its travel, relative to itself
    local_fits: tuple[LocalFit, ...] = ()  # of a measured lens, from the centre outwards

    def field_model(self) -> FieldModel:
        return FieldModel(self.system, self.local_fits)


@dataclass(frozen=True)
class Zone:
    """A ring of the field, out to `outer` corner distances."""

    outer: float
    decoder: Decoder
    score: ValidationScore


@dataclass(frozen=True)
class Calibration:
    optics: CalibratedOptics
    zones: tuple[Zone, ...]  # from the centre outwards
    pinholes: Decoder | None  # for the panel's central pinholes; None for what is no camera
    scenes: str  # what it learned from, in words
    whitened: bool = True  # the zones' spectra
    from_most_contrast: bool = False  # where the zones' defocus counts from, if not the least RMS radius

    def __repr__(self) -> str:
        lens = one_line(self.optics.identity.lens_model or self.optics.source)
        return f"<Calibration of {lens} at f/{self.optics.f_number:.3g}: ±{self.reach_um:.0f} µm>"

    def features(self, pattern: str | None = None) -> SpectralFeatures:
        """For the zones, in frames with the Bayer order `pattern`."""
        return SpectralFeatures(self.optics.system, pattern, self.whitened)

    @property
    def signed(self) -> bool:
        return all(zone.decoder.signed for zone in self.zones)

    @property
    def reach_um(self) -> float:
        return self.zones[0].decoder.reach_um

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of its figures must know."""
        optics, notes = self.optics, list(self.optics.notes)
        if not self.signed:
            classes = optics.system.classes
            is_mono = len(classes) == 1 if classes else optics.system.sensor.pattern == MONO
            cause = (
                "A sensor of one colour cannot use colour error"
                if is_mono
                else "This lens has too little colour error"
            )
            notes.insert(
                0,
                f"{cause} to give the sign of defocus: in calibration it was right in "
                f"{self.zones[0].score.sign_share:.0%} of the patches. Only the size is given.",
            )
        if optics.scale_sd:
            notes.append(
                f"The µm scale has a standard deviation of {optics.scale_sd:.1%}. That stretches all the "
                "figures alike, and is not in the intervals."
            )
        return tuple(notes)

    def zone_of(self, r_mm: Array) -> Array:
        return np.searchsorted([zone.outer for zone in self.zones[:-1]], r_mm / self.optics.corner_mm)

    def objections(self, frame: FrameInfo, lenient: bool = False) -> list[str]:
        """Why it must not be used on a frame. `lenient` lets pass another copy, or an unknown aperture."""
        optics, shot, sensor = self.optics, frame.shot, frame.sensor
        ours, model = optics.identity, optics.system.sensor
        if optics.system.classes:
            return ["it describes receptors of its own, and no camera"]
        aspects = [Aspect.LENS_MODEL, Aspect.CAMERA_MODEL, Aspect.FOCAL_LENGTH]
        aspects += [] if lenient else [Aspect.LENS_SERIAL]
        found = [
            f"it is for {own}, not {other}"
            if aspect is Aspect.FOCAL_LENGTH
            else f"it is for the {aspect} '{own}', not '{other}'"
            for aspect, own, other in ours.differences(shot.identity, aspects, CALIBRATED_ZOOM_POSITION)
        ]
        if shot.f_number and not aperture_stands_for(shot.f_number, optics.f_number):
            found.append(
                f"it is for {format_f_number(optics.f_number)}, not {format_f_number(shot.f_number)}"
            )
        if shot.f_number is None and not lenient:
            only = format_f_number(optics.f_number)
            found.append(
                f"it holds only at {only}, and the file gives no aperture (state it with --f-number)"
            )
        if sensor.pattern == FULL_COLOUR:
            found.append("it needs raw samples, and this frame is already demosaiced")
        elif sensor.is_x_trans:
            found.append("defocus is read from Bayer and monochrome sensors, and this one is X-Trans")
        elif (sensor.pattern == MONO) != (model.pattern == MONO):
            found.append(f"it is for a {'monochrome' if model.pattern == MONO else 'colour'} sensor")
        if sensor.pitch_um and not same_size(model.pitch_um, sensor.pitch_um):
            found.append(f"it is for pixels of {model.pitch_um:.3g} µm, not {sensor.pitch_um:.3g} µm")
        elif sensor.pitch_um and sensor.geometry.corner_mm > (1 + _CORNER_TOLERANCE) * optics.corner_mm:
            found.append("it is for a smaller sensor")
        return found
