"""A vision system's optics at each place in the field, and where each place is in focus."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from mtflab.config.simulated import ModelLens
from mtflab.config.vision import VisionSystem
from mtflab.core.arrays import Array
from mtflab.frames.frame import MONO
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel

Place = tuple[float, float]

_HEIGHTS = np.linspace(0, 1, 21)
CONTRAST_CYCLES_PX = np.array([0.04, 0.08, 0.125])
_SEARCHED_BLUR_PX = np.arange(-40, 40.1, 0.5)
_PEAK_POWER = 4  # high enough for side lobes to count for nothing


@dataclass(frozen=True)
class LocalFit:
    """The model lenses that follow a sweep at one height in the field, by channel."""

    height: Annotated[float, Field(ge=0, le=1)]  # in corner distances
    lenses: dict[str, ModelLens]
    misfit: Annotated[float, Field(ge=0, le=1)]  # RMS, of the MTF


def system_imager(system: VisionSystem) -> Imager:
    """Build the forward model of a system, with its receptor classes in place of a colour filter."""
    sensor = SensorModel(**system.sensor.model_dump())
    if system.classes:
        spectra = {name: tuple(one.sensitivity.items()) for name, one in system.classes.items()}
        sensor = replace(sensor, spectra=spectra)
    if system.noise:
        sensor = replace(sensor, full_well_e=system.noise.full_well_e, read_noise_e=system.noise.read_noise_e)
    return Imager(system.lens, sensor, system.working_f_number)


class FieldModel:
    """The system's own lens, or else the `local_fits`, whose terms are interpolated by height."""

    def __init__(self, system: VisionSystem, local_fits: tuple[LocalFit, ...] = ()) -> None:
        self.system, self._fits, self._imager = system, local_fits, system_imager(system)
        self.sensor = self._imager.sensor
        self._reference = next(iter(system.classes or [MONO if self.sensor.pattern == MONO else "green"]))

    def imager(self, place: Place, channel: str) -> Imager:
        """Return the forward model that holds at `place`. All of them share the origin of `focus_um`."""
        if not self._fits:
            return self._imager
        heights = [fit.height for fit in self._fits]
        index = float(np.interp(self.height(place), heights, np.arange(len(heights))))
        inner, outer = (self._fits[int(at)].lenses[channel] for at in (np.floor(index), np.ceil(index)))
        terms = {
            name: np.add(own, index % 1 * np.subtract(other, own)).tolist()
            for name, own in vars(inner).items()
            if own != (other := getattr(outer, name))
        }
        return replace(self._imager, lens=replace(inner, **terms))

    def height(self, place: Place) -> float:
        geometry = self.sensor.geometry
        return float(geometry.polar(*place)[0]) / geometry.corner_mm

    def focus_um(self, place: Place, most_contrast: bool) -> float:
        """Return where a place has its least RMS radius in the reference channel, or its most contrast.

        A few rays of flare rule the RMS, and the MTF hardly shows them. On a fast lens the two lie 100 µm
        apart or more, and a sweep tells only the second.
        """
        least_rms_um = self.imager(place, self._reference).focused(None, self._reference, place).focus_um
        if not most_contrast:
            return least_rms_um
        return least_rms_um + float(np.interp(self.height(place), _HEIGHTS, self._peaks_um))

    def misfit(self, height: float) -> float:
        """Return by how much the model misses the measured MTF: 0 for a lens that was described."""
        known = [(fit.height, fit.misfit) for fit in self._fits] or [(0, 0)]
        return float(np.interp(height, *np.transpose(known)))

    @cached_property
    def _peaks_um(self) -> Array:
        """At each height, the focus of most contrast less that of least RMS radius."""
        geometry, offsets_um = self.sensor.geometry, _SEARCHED_BLUR_PX * self.system.um_per_blur_px
        frequencies, found_um = CONTRAST_CYCLES_PX / geometry.pitch_mm, []
        for height in _HEIGHTS.tolist():
            x_px, y_px = (centre * (1 + height) for centre in geometry.centre_px)
            imager = self.imager((x_px, y_px), self._reference).focused(None, self._reference, (x_px, y_px))
            mtf = imager.mtf_through_focus(x_px, y_px, frequencies, offsets_um, self._reference)
            found_um.append(peak_middle_um(offsets_um, mtf))
        return np.array(found_um)


def peak_middle_um(offsets_um: Array, mtf: Array) -> float:
    """From (offset, direction, frequency). Unlike its top, the middle of a flat or split peak is steady."""
    return float(np.average(offsets_um, weights=mtf.mean(axis=(1, 2)) ** _PEAK_POWER))
