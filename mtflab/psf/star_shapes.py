"""FWHM, half-flux radius and eccentricity of single stars. See docs/methods/stars.md."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.points.cutouts import Cutouts, offsets_px, side_for, tile_sites
from mtflab.results.psfs import PsfSet
from mtflab.results.stars import StarShapes

_MOST_STARS, _MOST_SAMPLES = 2000, 2_000_000  # of the brightest; more would add time and no certainty
_BETAS = (1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 1000.0)  # Moffat's exponent; the last is a Gaussian
_STARS_FOR_BETA = 40
_FITTED_RADII = 4  # half-flux radii
_STEPS, _HALVINGS = 12, 14
_MOST_STEP, _SETTLED_STEP, _DAMPING = 0.3, 0.02, 1e-3
_PIXEL_VARIANCE_PX2 = 1 / 12


def star_shapes(psfs: PsfSet, balance: Array) -> StarShapes:
    """Of one pointing's usable PSFs. `balance` evens out a mosaic's colours, so that every pixel counts."""
    side, usable = psfs.patches.shape[1], np.flatnonzero(psfs.flags == 0)
    count = min(_MOST_STARS, max(_MOST_SAMPLES // side**2, _STARS_FOR_BETA))
    stars = usable[np.argsort(-psfs.flux[usable])[:count]]
    values = psfs.patches[stars] * tile_sites(balance.astype(np.float32), side)
    origins_px, centres_px = (
        np.column_stack(pair)[stars] for pair in ((psfs.left_px, psfs.top_px), (psfs.x_px, psfs.y_px))
    )
    dx, dy = offsets_px(Cutouts(values, origins_px), centres_px)
    radius_px = _half_flux_radii_px(values, dx, dy)

    margin = max(side - side_for(_FITTED_RADII * float(np.quantile(radius_px, 0.9)), 1), 0) // 2
    core = slice(margin, side - margin)
    samples = values[:, core, core], dx[:, core], dy[:, core], radius_px
    misfits = np.array([_fit_moffat(beta, *(one[:_STARS_FOR_BETA] for one in samples))[1] for beta in _BETAS])
    # Each star has one vote, so that a galaxy or a double does not choose for all.
    beta = _BETAS[np.sort(np.argmin(misfits, axis=0))[misfits.shape[1] // 2]]
    widths_px2, misfit = _fit_moffat(beta, *samples)

    # Frames that moved were averaged as they lay. As for a Gaussian, that adds to the squared half width.
    moved_px2 = 2 * np.log(2) * psfs.shift_covariance_px2[stars]
    squares_px2, axes = np.linalg.eigh(widths_px2 - moved_px2)
    radius_px2 = radius_px**2 - np.trace(moved_px2, axis1=1, axis2=2) / 2
    fits = np.isfinite(misfit) & (squares_px2[:, 0] > 0) & (radius_px2 > 0)
    (short_px2, long_px2), (right, down) = squares_px2[fits].T, axes[fits, :, 1].T
    fwhm_px = 2 * (short_px2 * long_px2) ** 0.25
    return StarShapes(
        psfs.x_px[stars[fits]],
        psfs.y_px[stars[fits]],
        fwhm_px,
        np.sqrt(radius_px2[fits]),
        np.sqrt(1 - short_px2 / long_px2),
        (np.degrees(np.arctan2(-down, right)) + 90) % 180 - 90,
        2 * np.linalg.det(widths_px2[fits]) ** 0.25 - fwhm_px,
    )


def joined_shapes(parts: Sequence[StarShapes]) -> StarShapes | None:
    if not sum(len(part.x_px) for part in parts):
        return None
    return StarShapes(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


def _half_flux_radii_px(values: Array, dx: Array, dy: Array) -> Array:
    """A pixel counts by the share of it that the circle covers."""
    # A pixel's width across the radius puts its light a little farther out than its middle.
    distances_px = np.sqrt(dx[:, None, :] ** 2 + dy[:, :, None] ** 2 + np.float32(_PIXEL_VARIANCE_PX2))
    half, step_px = values.sum(axis=(1, 2)) / 2, values.shape[1] / 4
    radii_px = np.full(len(values), step_px, np.float32)
    for _ in range(_HALVINGS):
        covered = np.clip(radii_px[:, None, None] + 0.5 - distances_px, 0, 1)
        step_px /= 2
        radii_px += step_px * np.sign(half - np.einsum("sij,sij->s", values, covered))
    return radii_px.astype(float)


def _fit_moffat(beta: float, values: Array, dx: Array, dy: Array, radius_px: Array) -> tuple[Array, Array]:
    """Gauss-Newton for all stars at once. Gives each one's matrix of squared half widths, (star, 2, 2) with
    x before y, and its misfit, which is infinite if the fit did not settle."""
    count, spread = len(values), 2 ** (1 / beta) - 1
    # In half-flux radii and peaks, every term is near 0 or 1.
    x, y = (
        (offsets / radius_px[:, None, None]).reshape(count, -1)
        for offsets in np.broadcast_arrays(dx[:, None, :], dy[:, :, None])
    )
    seen = values.reshape(count, -1) / values.max(axis=(1, 2))[:, None]
    terms = np.zeros((6, count, 1))
    for _ in range(_STEPS):
        log_peak, centre_x, centre_y, log_across, log_down, shear = terms
        across, down, from_x, from_y = np.exp(log_across), np.exp(log_down), x - centre_x, y - centre_y
        u, v = across * from_x + shear * from_y, down * from_y  # u² + v² is 1 at half the peak
        base = 1 + spread * (u**2 + v**2)
        profile = np.exp(log_peak - beta * np.log(base))
        per_u, per_v = (-2 * beta * spread * profile / base * part for part in (u, v))
        by_centre = -per_u * across, -per_u * shear - per_v * down
        slopes = np.stack([profile, *by_centre, per_u * across * from_x, per_v * v, per_u * from_y], axis=1)
        normal = slopes @ slopes.swapaxes(1, 2) + _DAMPING * np.eye(6)
        steps = np.linalg.solve(normal, slopes @ (seen - profile)[..., None])
        longest = np.abs(steps).max(axis=1)
        terms = terms + steps.swapaxes(0, 1) * _MOST_STEP / np.maximum(longest, _MOST_STEP)
    to_unit = np.hstack([across, shear, 0 * down, down]).reshape(count, 2, 2) / radius_px[:, None, None]
    misfit = np.where(longest[:, 0] < _SETTLED_STEP, np.sum((seen - profile) ** 2, axis=1), np.inf)
    return np.linalg.inv(to_unit.swapaxes(1, 2) @ to_unit), misfit
