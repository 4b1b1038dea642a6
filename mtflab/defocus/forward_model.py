"""What a vision system sees of sharp scenes at a given defocus: equation 1 of Burge and Geisler."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.fourier import phasors
from mtflab.defocus.field_model import FieldModel, Place
from mtflab.defocus.scenes import MARGIN_PX
from mtflab.defocus.spectra import SpectralFeatures
from mtflab.frames.frame import COLOURS
from mtflab.optics.imager import Imager

# A scene's radiance is interpolated between its blue, green and red, placed at these wavelengths.
_PRIMARIES_NM = (460, 540, 610)
_BATCH = 32  # stays in the cache
# An OTF's window reaches this far past the last ray. Beyond 30 λN lie 0.7% of the light, which wrap round.
_LEAST_WING_PX, _WING_AIRY_UNITS, _WAVELENGTH_UM = 10, 30, 0.55
_PEAK_LEVELS = (0.004, 0.85)
_LATERAL_COLOUR_SD_PX = 1.0  # in the corner


def patch_otf(imager: Imager, place: Place, channel: str, side_px: int) -> Array:
    """Return `Imager.otf` for a window of `side_px`, computed on the least window that holds the PSF.

    The cost of wave optics grows with the window's area, and most PSFs fill little of a patch.
    """
    wing_px = _WING_AIRY_UNITS * _WAVELENGTH_UM * imager.f_number / imager.sensor.pitch_um
    reach_px = np.abs(imager.spot_px(*place, channel)).max() + max(wing_px, _LEAST_WING_PX)
    window_px = min(2 * fft.next_fast_len(int(reach_px), real=True), side_px)
    if window_px == side_px:
        return imager.otf(*place, side_px, channel).astype(np.complex64)
    # At two samples a pixel the OTF has faded at the grid's edge, so the PSF does not ring into the padding.
    psf, near = np.zeros((2 * side_px, 2 * side_px), np.float32), np.r_[:window_px, -window_px:0]
    psf[np.ix_(near, near)] = fft.irfft2(imager.otf(*place, window_px, channel, oversampling=2))
    return imager.grid(side_px).crop(fft.rfft2(psf))


class PatchSimulator:
    """Blurs, samples and reads out sharp scenes, at the centre of the field unless it is moved with `at`.

    With `of_pinholes`, each patch is exposed for its own peak, as on the bench. Defocus counts from each
    place's least RMS radius or, in a camera's scenes, from its focus of most contrast.
    """

    def __init__(self, model: FieldModel, scenes: Array, of_pinholes: bool = False) -> None:
        self.model, self.system, self.of_pinholes = model, model.system, of_pinholes
        self.from_most_contrast = not (of_pinholes or self.system.classes)
        self.features = SpectralFeatures(self.system, whitened=not of_pinholes)
        weights = np.array([self._colour_weights(grid.name) for grid in self.features.grids], np.float32)
        self._spectra = [fft.rfft2(np.einsum("c,ncyx->nyx", one, scenes)) for one in weights]
        self.scene_count = len(scenes)
        self._aim([model.sensor.geometry.centre_px], zone=0)

    def at(self, places: Sequence[Place], zone: int) -> "PatchSimulator":
        """Return a simulator for other places in the field, which shares these scenes."""
        moved = copy.copy(self)
        moved._aim(places, zone)
        return moved

    def _aim(self, places: Sequence[Place], zone: int) -> None:
        model, self._focused = self.model, []
        for place in places:
            focus_um = model.focus_um(place, self.from_most_contrast)
            imagers = [
                replace(model.imager(place, grid.name), focus_um=focus_um) for grid in self.features.grids
            ]
            self._focused.append((place, imagers))
        self._in_sectors = self.features.has_sectors(zone)

    def spectra(
        self, defocus_um: float, chosen: Array, rng: np.random.Generator, turn: int | None = None
    ) -> Array:
        """Return the (patch, feature) of the `chosen` scenes at one defocus.

        The scenes are shared among the places, or all lie at the one whose `turn` it is. Every level has the
        same even spread of ISO and lateral colour. Drawn by chance, they would differ between levels, and be
        learnt as signs of defocus.
        """
        side, grids = self._spectra[0].shape[1], self.features.grids
        places = self._focused if turn is None else [self._focused[turn % len(self._focused)]]
        otfs = []
        for place, focused in places:
            imagers = [replace(one, focus_um=one.focus_um + defocus_um) for one in focused]
            seen = zip(imagers, grids, strict=True)
            otfs.append((place, [patch_otf(imager, place, grid.name, side) for imager, grid in seen]))
        count = min(len(places) * max(round(len(chosen) / _BATCH / len(places)), 2), len(chosen))
        batches = zip(np.array_split(chosen, count), itertools.cycle(otfs), _latin_hypercube(count))
        return np.vstack([self._batch(scenes, *seen, shares, rng) for scenes, seen, shares in batches])

    def _batch(
        self, chosen: Array, place: Place, otfs: Sequence[Array], shares: Array, rng: np.random.Generator
    ) -> Array:
        """`shares` are the quantiles of the ISO, and of red's and blue's lateral colour."""
        if self.features.compares_colours:
            otfs = [otfs[0], *(otfs[one] * self._lateral_colour(place, shares[one]) for one in (1, 2))]
        samples = []
        for grid, spectra, otf in zip(self.features.grids, self._spectra, otfs, strict=True):
            blurred = spectra[chosen]
            blurred *= otf
            samples.append(grid.from_spectra(blurred, MARGIN_PX))
        if self.of_pinholes:
            peaks = np.max([one.max(axis=(1, 2)) for one in samples], axis=0)
            levels = np.array([log_uniform(rng, *_PEAK_LEVELS) for _ in chosen], np.float32) / peaks
            samples = [one * levels[:, None, None] for one in samples]
        if noise := self.system.noise:
            sensor, iso = self.model.sensor, noise.iso[0] * (noise.iso[1] / noise.iso[0]) ** shares[0]
            samples = [sensor.read_out(one, iso, rng) - np.float32(sensor.black) for one in samples]
        phi_deg = np.full(len(chosen), self.model.sensor.geometry.polar(*place)[1])
        return self.features.log_spectra(samples, phi_deg if self._in_sectors else None)

    def _lateral_colour(self, place: Place, quantile: float) -> Array:
        """Phases for some amount of it, since a sweep's MTF does not show how much there is."""
        side, geometry = self._spectra[0].shape[1], self.model.sensor.geometry
        right, down = np.subtract(place, geometry.centre_px) / geometry.corner_px
        shift_px = _LATERAL_COLOUR_SD_PX * ndtri(quantile)
        return (
            phasors(shift_px * right * fft.rfftfreq(side))
            * phasors(shift_px * down * fft.fftfreq(side))[:, None]
        )

    def _colour_weights(self, name: str) -> Array:
        """Of a scene's red, green and blue. A camera's channels each see one: the harder case."""
        if not self.system.classes and name in COLOURS:
            return np.eye(3)[COLOURS.index(name)]
        wavelengths_nm, weights = np.array(self.model.sensor.spectra[name]).T
        shares = [np.interp(wavelengths_nm, _PRIMARIES_NM, primary) for primary in np.eye(3)[::-1]]
        return np.array(shares) @ weights / weights.sum()


@cache
def _latin_hypercube(count: int) -> Array:
    """(point, 3), between 0 and 1."""
    rng = np.random.default_rng(0)
    return (np.column_stack([np.arange(count), rng.permutation(count), rng.permutation(count)]) + 0.5) / count
