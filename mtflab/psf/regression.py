"""The PSF at any place, regressed from the measured ones. See docs/methods/kernel-regression.md."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.frames.frame import Sensor
from mtflab.points.centring import centred_samples
from mtflab.points.phases import alias_frequencies, alias_pairs
from mtflab.psf import images as psf_images
from mtflab.psf.findings import FEWEST_POINTS
from mtflab.results.psfs import PsfSet
from mtflab.stats.evidence import near_samples
from mtflab.stats.kernel_regression import Kernel, Polar, Regression, smooth_pixels
from mtflab.stats.neighbours import gaps

# Candidates for cross-validation: lengths in PSF spacings, with angles in degrees.
_SCALES = [(1.3, 0), (1.8, 0), (1.8, 3), (2.5, 0)]
_FEWEST_FOR_QUADRATIC = 40
_PAPER_SCALES = [(length, angle) for length in (0.5, 0.8, 1.3, 2) for angle in (0, 4, 10)]
_PAPER_PIXEL_SCALES_PX = (0.0, 0.3, 0.4, 0.6, 1.0)

_MOST_VARIANCE = 4.0  # of an estimate, against one PSF's: beyond it the fit is extrapolating wildly
_MOST_ALIAS_LEFT = 0.05
# Whole-pixel sampling aliases too, but only the faint end of the spectrum, so it is cancelled less firmly.
_PIXEL_ALIAS_STRENGTH, _PIXEL_ALIAS_TERMS = 0.2, 4


class RegressedPsfs(NamedTuple):
    images: Array  # float32 (place, row, column): a sample per pixel, centred on the middle one, sum 1
    known: Array  # (place,): False where no measured PSF is near; those images are NaN
    aliased: Array  # (place,): the neighbours lie alike on the colour filter, so the image is band-limited


@dataclass(frozen=True)
class PsfField:
    """One channel's PSFs over the field. Made by `regress_psfs`."""

    geometry: Geometry
    pattern: str
    channel: str
    follows_paper: bool  # then `images` are in the radial frame
    pinhole_removed: bool
    on_lattice: bool
    regression: Regression = field(repr=False)
    images: Array = field(repr=False)
    shift_covariance_px2: Array = field(repr=False)
    pixel_scale_px: float = 0.0  # the length of K_u and K_v

    @property
    def scales(self) -> Kernel:
        return self.regression.kernel

    @property
    def processing(self) -> str:
        kernel = self.scales
        lengths = f"length scales {kernel.r_mm:.3g} mm and {kernel.phi_deg:g}°, by cross-validation"
        if self.follows_paper:
            return (
                "Rotated bilinearly into the radial frame and averaged as in equation 4 of Bauer et al. "
                f"({lengths}; {self.pixel_scale_px:g} px within the PSF). The rotations blur them."
            )
        fit = "a local quadratic" if kernel.degree else "a local mean"
        return f"Centred by Fourier interpolation and regressed by {fit} that cancels aliases ({lengths})."

    def at(self, x_px: ArrayLike, y_px: ArrayLike, radial: bool = False) -> RegressedPsfs:
        """Upright as the sensor lies or, if `radial`, turned so that +x points away from the centre."""
        return self.at_polar(*self.geometry.polar(x_px, y_px), radial)

    def at_polar(self, r_mm: ArrayLike, phi_deg: ArrayLike, radial: bool = False) -> RegressedPsfs:
        places = Polar(*(np.ravel(axis).astype(float) for axis in np.broadcast_arrays(r_mm, phi_deg)))
        if not (np.all((places.r_mm >= 0) & (places.r_mm < 1e6)) and np.all(np.abs(places.phi_deg) < 1e6)):
            raise InputError("The place of a PSF must be finite, with a radius of at least 0.")
        images, variances, nuisance_left = self.regression.predict_with_weights(self.images, places)
        x_mm, y_mm = places.xy_mm.T
        known = near_samples(self.regression.places.xy_mm, x_mm, y_mm, self.on_lattice)
        known &= variances <= _MOST_VARIANCE

        if self.shift_covariance_px2.any():
            psf_images.remove_movement(images, self.regression.predict(self.shift_covariance_px2, places))
        aliased = known & (np.abs(nuisance_left[:, :-_PIXEL_ALIAS_TERMS]) > _MOST_ALIAS_LEFT).any(axis=1)
        images[aliased] = psf_images.band_limited(images[aliased], self.pattern, self.channel)
        images = smooth_pixels(images, self.pixel_scale_px)
        if self.follows_paper and not radial:
            images = psf_images.rotated_bilinearly(images, places.phi_deg)
        elif radial and not self.follows_paper:
            images = psf_images.rotated(images, -places.phi_deg)
        images[~known] = np.nan
        images = psf_images.normalised(images)
        return RegressedPsfs(images, np.isfinite(images[:, 0, 0]), aliased)


def regress_psfs(
    psfs: PsfSet, geometry: Geometry, channel: str, method: str = "psf", keep_pinhole: bool = False
) -> PsfField:
    """Prepare the unflagged PSFs for regression, and choose its length scales by cross-validation.

    `method` is the result's. `psf-paper` follows the paper, which always keeps the pinhole.
    """
    follows_paper = method == "psf-paper"
    remove_pinhole = not (follows_paper or keep_pinhole) and psfs.pinhole_px > 0
    chosen = np.flatnonzero(psfs.flags == 0)
    places = Polar(*geometry.polar(psfs.x_px[chosen], psfs.y_px[chosen]))
    if follows_paper:
        images = psf_images.bilinear_images(psfs, channel, chosen, places.phi_deg)
    else:
        images = centred_samples(psfs, channel, chosen, remove_pinhole)
    features = _low_frequencies(images)
    whole = np.flatnonzero(np.isfinite(features).all(axis=1))
    if len(whole) < len(chosen):
        chosen, places, images, features = chosen[whole], places.take(whole), images[whole], features[whole]
    if len(chosen) < FEWEST_POINTS:
        raise InputError(f"Only {len(chosen)} PSFs are usable, and regression needs {FEWEST_POINTS}.")

    spacing_mm = _spacing_mm(places, geometry)
    if follows_paper:
        kernels = _kernels(_PAPER_SCALES, spacing_mm, degree=0)
        regression = Regression(places, kernels[0])
    else:
        kernels = _kernels(_SCALES, spacing_mm, degree=2 if len(chosen) >= _FEWEST_FOR_QUADRATIC else 0)
        flux, phases = np.maximum(psfs.flux[chosen], 1e-30), _sampling_phases(psfs, channel, chosen)
        excess = _flux_by_phase(flux, phases, places.r_mm / geometry.corner_mm)[:, None]
        images *= excess[..., None]
        features *= excess
        # Faint stars are noisy; the floor keeps them from counting for nothing.
        regression = Regression(places, kernels[0], np.clip(flux / np.median(flux), 0.05, 1), phases)
    regression = regression.cross_validated(features, kernels)
    return PsfField(
        geometry=geometry,
        pattern=psfs.pattern,
        channel=channel,
        follows_paper=follows_paper,
        pinhole_removed=remove_pinhole,
        on_lattice=follows_paper or psfs.pinhole_px > 0,
        regression=regression,
        images=images,
        shift_covariance_px2=psfs.shift_covariance_px2[chosen] * (not follows_paper),
        pixel_scale_px=_best_pixel_scale_px(regression, images) if follows_paper else 0.0,
    )


def _kernels(scales: list[tuple[float, int]], spacing_mm: float, degree: int) -> list[Kernel]:
    return [Kernel(length * spacing_mm, angle, length * spacing_mm, degree) for length, angle in scales]


def _spacing_mm(places: Polar, geometry: Geometry) -> float:
    """The usual distance to the fourth neighbour: a square lattice's spacing, and its like among stars."""
    distances_mm = gaps(places.xy_mm, 4)
    # Several pointings crowd the points; lengths below a panel's spacing would add only noise.
    return max(float(np.median(distances_mm)), geometry.corner_mm / 60)


def _sampling_phases(psfs: PsfSet, channel: str, chosen: Array) -> Array:
    """Each alias enters a centred PSF with a phase set by where the point lies among the pixels."""
    centres_px = np.stack([psfs.x_px - psfs.left_px, psfs.y_px - psfs.top_px], axis=-1)[chosen]
    sensor = Sensor(2, 2, psfs.pattern)
    pairs = alias_pairs(len(sensor.sites(channel)))
    frequencies = np.vstack([alias_frequencies(sensor.period_px)[pair.columns] for pair in pairs])
    terms = np.exp(2j * np.pi * centres_px @ frequencies.T).view(float)
    terms[:, -_PIXEL_ALIAS_TERMS:] *= _PIXEL_ALIAS_STRENGTH
    return terms


def _flux_by_phase(flux: Array, phases: Array, radius: Array) -> Array:
    """The factor by which each point's place among the pixels raised its sum.

    Cutouts were divided by that sum. Left so, their aliases would not quite cancel.
    """
    trend = np.vander(radius**2, 3)
    aliases = (phases[:, :, None] * trend[:, None, :]).reshape(len(flux), -1)
    if len(flux) < 5 * aliases.shape[1]:
        return np.ones(len(flux), np.float32)
    beside_trend = np.column_stack([np.log(flux), aliases])
    beside_trend -= trend @ np.linalg.lstsq(trend, beside_trend)[0]
    log_flux, aliases = beside_trend[:, 0], beside_trend[:, 1:]
    fitted = aliases @ np.linalg.lstsq(aliases, log_flux, rcond=1e-3)[0]
    # Shrunk by twice what chance would explain, so that stars of any brightness are left alone.
    by_chance = aliases.shape[1] * np.var(log_flux - fitted)
    return np.exp(fitted * max(1 - 2 * by_chance / (fitted @ fitted + 1e-30), 0)).astype(np.float32)


def _low_frequencies(images: Array) -> Array:
    """Each image's transform at a few frequencies where MTF is read: what cross-validation should judge."""
    side = images.shape[-1]
    phases = 2 * np.pi * np.outer(np.arange(side) - side // 2, [0.05, 0.1, 0.17])
    waves = np.hstack([np.ones((side, 1)), np.cos(phases), np.sin(phases)]).astype(np.float32)
    return (waves.T @ images @ waves).reshape(len(images), waves.shape[1] ** 2)


def _best_pixel_scale_px(regression: Regression, images: Array) -> float:
    middle = slice(max(images.shape[-1] // 2 - 15, 0), images.shape[-1] // 2 + 16)
    cores = np.ascontiguousarray(images[:, middle, middle])
    held_out, estimates = regression.left_out(cores)
    return min(
        _PAPER_PIXEL_SCALES_PX,
        key=lambda length_px: float(np.square(smooth_pixels(estimates, length_px) - cores[held_out]).sum()),
    )
