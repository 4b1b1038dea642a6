"""Where each frame of a sweep was really taken, by its blur. The drive's count is only a hint.

Whatever its aberrations, a spot's mean square radius is a parabola in defocus. That places the frames on the
slopes. Near the vertex it is flat, and there three straight lines help: the panel's size, which breathes with
focus, and the mean square radii of red and of blue, less that of green.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.frames.frame import Sensor
from mtflab.points.centring import centred_samples
from mtflab.results.psfs import PsfSet
from mtflab.results.result import Measurement

_CENTRAL_COUNT = 36
_FEWEST_POINTS = 4
_FEWEST_LEVELS = 4  # three would fit any parabola, and check nothing
_WINDOW_LIGHT, _WINDOW_GROWTH, _WINDOW_MARGIN_PX = 0.95, 1.3, 4
_MOMENT_SD = 0.01
_MOMENT_FLOOR_PX2 = 0.1
_STRETCH_SD = 0.1  # of the step's size, from the middle of a sweep to its end
_LATTICE_ERRORS = 3  # the fitted distortion makes the central spacing so much less sure than a plain mean
_BREATHING_BEND = 0.005  # of its range: a lens does not breathe quite evenly
# How far each place may be from its count, in spacings of the sweep, and how likely that is beforehand.
_SLOPPINESS = {0.0: 0.9, 0.04: 0.025, 0.1: 0.025, 0.25: 0.025, 0.6: 0.025}
_PEAK_PX = 2.5  # the blur within which the places decide where MTF peaks
_MOST_RELATIVE_SD = 0.25


@dataclass(frozen=True)
class Growth:
    px_per_step: float  # of RMS radius, far from focus
    relative_sd: float  # of the distances between the places near focus
    stretch_per_step: float
    sharpest_steps: float
    errors_steps: Mapping[int, float]  # to add to each count. Empty where the count holds


class _Line(NamedTuple):
    """Of something that is linear in defocus. It is NaN at the levels that do not show it."""

    values: Array
    sds: Array


class _Fit(NamedTuple):
    growth: Growth
    log_evidence: float


def even_steps(steps: Array, stretch_per_step: float) -> Array:
    """Counted in steps of the size that they have at nominal focus."""
    return steps * (1 + stretch_per_step * steps / 2)


def fit_growth(sweep: Sequence[Measurement], sensor: Sensor) -> Growth | None:
    main = leading_channel(sensor.channels)
    seen = [
        (one, spots)
        for one in sweep
        if one.psfs is not None and (spots := _central(one.psfs, sensor.geometry)).size
    ]
    if len({one.focus_steps for one, _ in seen}) < _FEWEST_LEVELS:
        return None
    images = {
        channel: [centred_samples(one.psfs, channel, spots) for one, spots in seen if one.psfs]
        for channel in sensor.channels
    }
    # One window for all, so that the wings of diffraction add the same to each.
    window_px = max(map(_reach_px, images[main]))
    read = {
        channel: np.array([_mean_square_px2(one, window_px) for one in some]).T
        for channel, some in images.items()
    }
    movement_px2 = [
        np.trace(one.psfs.shift_covariance_px2[spots].mean(axis=0)) for one, spots in seen if one.psfs
    ]
    squares_px2, errors_px2 = read.pop(main)
    sds_px2 = np.sqrt(errors_px2**2 + (_MOMENT_SD * squares_px2) ** 2 + _MOMENT_FLOOR_PX2**2)
    lines = [_Line(values - squares_px2, np.hypot(errors, sds_px2)) for values, errors in read.values()]
    lines += _breathing([one for one, _ in seen], sensor.geometry)
    steps = np.array([one.focus_steps for one, _ in seen], float)
    if np.polyfit(steps, squares_px2, 2, w=1 / sds_px2)[0] <= 0:
        return None
    fits = [_fit(steps, _Line(squares_px2 - movement_px2, sds_px2), lines, one) for one in _SLOPPINESS]
    logs = np.array([fit.log_evidence for fit in fits]) + np.log(list(_SLOPPINESS.values()))
    chances, best = np.exp(logs - logs.max()), fits[logs.argmax()].growth
    relative_sd = math.sqrt(np.average([fit.growth.relative_sd**2 for fit in fits], weights=chances))
    if relative_sd > _MOST_RELATIVE_SD or not steps.min() <= best.sharpest_steps <= steps.max():
        return None
    return Growth(
        best.px_per_step, relative_sd, best.stretch_per_step, best.sharpest_steps, best.errors_steps
    )


def _fit(steps: Array, squares: _Line, lines: Sequence[_Line], sloppiness: float) -> _Fit:
    """Besides its own error, each place shares that of the turn back with which the sweep began."""
    spacing = float(np.median(np.diff(np.unique(steps))))
    stretch_sd, is_swept = _STRETCH_SD / float(np.abs(steps).max()), steps != 0
    own = np.eye(len(steps))[:, is_swept]
    errors = spacing * np.column_stack([sloppiness * own, min(5 * sloppiness, 1.5) * is_swept])

    def places_px(unknowns: Array) -> Array:
        _, rate, sharpest, stretch = unknowns[:4]
        moved = even_steps(np.append(steps + errors @ unknowns[4:], sharpest), stretch * stretch_sd)
        return rate * (moved[:-1] - moved[-1])

    def residuals(unknowns: Array) -> Array:
        at_px = places_px(unknowns)
        misses = (unknowns[0] + at_px**2 - squares.values) / squares.sds
        return np.concatenate([misses, *(_off_the_line(one, at_px) for one in lines), unknowns[3:]])

    curvature, slope, _ = np.polyfit(steps, squares.values, 2, w=1 / squares.sds)
    start = np.array(
        [squares.values.min(), curvature**0.5, -slope / (2 * curvature), *np.zeros(1 + errors.shape[1])]
    )
    fit = scipy.optimize.least_squares(residuals, start, x_scale="jac")
    precision = fit.jac.T @ fit.jac
    freedom = len(steps) - 3 + sum(np.isfinite(one.values).sum() - 2 for one in lines)
    misfit = max(1.0, 2 * fit.cost / freedom)

    # What matters to a tilt is the slope of place against count, near focus.
    at_px = places_px(fit.x)
    weights = np.exp(
        -0.5
        * (
            (at_px - np.interp(0, np.sort(steps), at_px[np.argsort(steps)]))
            / max(_PEAK_PX, fit.x[1] * spacing)
        )
        ** 2
    )
    contrast = weights * (at_px - np.average(at_px, weights=weights))
    gradient = scipy.optimize.approx_fprime(fit.x, lambda unknowns: contrast @ places_px(unknowns), 1e-6) / (
        contrast @ at_px
    )
    relative_sd = math.sqrt(misfit * gradient @ np.linalg.pinv(precision) @ gradient)

    _, rate, sharpest, stretch = fit.x[:4].tolist()
    found = (
        dict(zip(steps.astype(int).tolist(), (errors @ fit.x[4:]).tolist(), strict=True))
        if sloppiness
        else {}
    )
    # Laplace's approximation, with errors that may be larger than stated: then it is not the drive's fault.
    log_evidence = -freedom / 2 * math.log(misfit) - fit.cost / misfit - np.linalg.slogdet(precision)[1] / 2
    return _Fit(Growth(abs(rate), relative_sd, stretch * stretch_sd, sharpest, found), float(log_evidence))


def _off_the_line(line: _Line, places_px: Array) -> Array:
    known = np.isfinite(line.values)
    design = np.vander(places_px[known], 2) / line.sds[known, None]
    values = line.values[known] / line.sds[known]
    return design @ np.linalg.lstsq(design, values)[0] - values


def _breathing(sweep: Sequence[Measurement], geometry: Geometry) -> list[_Line]:
    lattices = [one.lattice for one in sweep]
    spacings_px = np.array([one.spacing_px if one else np.nan for one in lattices])
    if np.isfinite(spacings_px).sum() < _FEWEST_LEVELS:
        return []
    shifts_px = np.array([one.residual_px / one.point_count**0.5 if one else np.nan for one in lattices])
    sds_px = _LATTICE_ERRORS * spacings_px * shifts_px / (geometry.corner_px / 2)
    bend_px = _BREATHING_BEND * (np.nanmax(spacings_px) - np.nanmin(spacings_px))
    return [_Line(spacings_px - np.nanmean(spacings_px), np.hypot(sds_px, bend_px) + 1e-6)]


def _central(psfs: PsfSet, geometry: Geometry) -> Array:
    """Where the barrel clips no pupil. Empty if too few of them are sound."""
    r_mm = geometry.polar(psfs.x_px, psfs.y_px)[0]
    central = np.argsort(r_mm)[:_CENTRAL_COUNT]
    central = central[r_mm[central] <= max(geometry.corner_mm / 4, r_mm[central[:9]].max(initial=0))]
    chosen = central[psfs.flags[central] == 0]
    return chosen if len(chosen) >= max(_FEWEST_POINTS, len(central) / 2) else chosen[:0]


def _squares_px2(images: Array) -> Array:
    offsets = np.arange(images.shape[1]) - images.shape[1] // 2
    return offsets**2 + offsets[:, None] ** 2


def _reach_px(images: Array) -> float:
    """No farther than the light goes, since an error in the background counts as the radius to the fourth."""
    rings = np.sqrt(_squares_px2(images)).astype(int)
    enclosed = np.cumsum(np.bincount(rings.ravel(), images.sum(axis=0).ravel())[: images.shape[1] // 2])
    return _WINDOW_GROWTH * float(np.argmax(enclosed > _WINDOW_LIGHT * enclosed.max())) + _WINDOW_MARGIN_PX


def _mean_square_px2(images: Array, window_px: float) -> tuple[float, float]:
    """With its standard error."""
    squares = _squares_px2(images)
    inside = squares <= window_px**2
    flux, moment = ((images * weight).sum(axis=(1, 2)) for weight in (inside, inside * squares))
    value = moment.sum() / flux.sum()
    return float(value), float(np.std(moment - value * flux, ddof=1) / flux.mean() / math.sqrt(len(images)))
