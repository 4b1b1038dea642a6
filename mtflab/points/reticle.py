"""Number the few holes of a reticle, whose grid a lens stretches and shears away from its axis."""

from itertools import product

import numpy as np

from mtflab.config.panel import MOST_RETICLE_HOLES
from mtflab.core.arrays import Array
from mtflab.frames.frame import Sensor
from mtflab.points.detection import Points
from mtflab.points.lattice import LatticeFit
from mtflab.stats.bases import polynomials

FEWEST_HOLES = 4  # what the frame's corner leaves of a 3 x 3
_MOST_AREA_SHARE = 1 / 8  # of the frame, between the outermost holes. A wider grid is a panel
_LEAST_FLUX_SHARE = 0.1  # of a usual hole's; anything fainter is a ghost or a scrap of flare
# Of a step. Four points fit a grid with only two numbers to spare, so they must fit it closely.
_SITE_TOLERANCE, _SITE_TOLERANCE_OF_FEW = 0.12, 0.03
_LEAST_SHARE_ON_SITES, _LEAST_SHARE_FILLED = 0.75, 0.6
_MOST_STRETCH = 2.5  # radial over tangential scale, which is 1 / cos of the field angle: up to 66°
_FEWEST_FOR_BENDING = 16


def bright_points(points: Points) -> Points:
    if not len(points):
        return points
    return points[points.flux > _LEAST_FLUX_SHARE * np.sort(points.flux)[-FEWEST_HOLES:][0]]


def may_be_reticle(xy_px: Array, sensor: Sensor) -> bool:
    """Whether these points are few and close together."""
    area_px2 = np.ptp(xy_px, axis=0).prod()
    return (
        len(xy_px) <= MOST_RETICLE_HOLES and area_px2 <= _MOST_AREA_SHARE * sensor.width_px * sensor.height_px
    )


def fit_reticle(xy_px: Array, sensor: Sensor) -> LatticeFit | None:
    """None unless the points fill a small grid. Columns and rows count from the top left hole seen."""
    if not FEWEST_HOLES <= len(xy_px) <= MOST_RETICLE_HOLES:
        return None
    seen = xy_px @ [1, 1j]
    # A stray point would make a false origin, so a few are tried.
    for origin in np.argsort(np.abs(seen - np.median(xy_px, axis=0) @ [1, 1j]))[:3]:
        if numbered := _numbered(seen, seen[origin]):
            return reticle_lattice(xy_px, *numbered, sensor)
    return None


def reticle_lattice(xy_px: Array, indices: Array, on_grid: Array, sensor: Sensor) -> LatticeFit:
    seen, corner_px = xy_px @ [1, 1j], float(np.hypot(sensor.width_px, sensor.height_px)) / 2
    degree = 2 if on_grid.sum() >= _FEWEST_FOR_BENDING and np.ptp(indices[on_grid], axis=0).min() > 1 else 1
    terms = np.linalg.lstsq(polynomials(indices[on_grid], degree), seen[on_grid])[0]
    fitted, right, left, below, above = (
        polynomials(indices + np.array(half), degree) @ terms
        for half in ((0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))
    )
    return LatticeFit(
        indices,
        on_grid,
        np.column_stack([fitted.real, fitted.imag]),
        np.column_stack([right - left, below - above]),
        (seen - complex(sensor.width_px - 1, sensor.height_px - 1) / 2) / corner_px,
        corner_px,
        float(np.sqrt(np.mean(np.abs(fitted - seen)[on_grid] ** 2))),
    )


def _numbered(seen: Array, origin: complex) -> tuple[Array, Array] | None:
    """Each point's column and row, and whether it lies on that site."""
    offsets = seen - origin
    nearest_first = offsets[np.argsort(np.abs(offsets))[1:]]
    aside = nearest_first[np.abs(np.sin(np.angle(nearest_first * nearest_first[0].conj()))) > 0.5]
    if not len(aside):
        return None
    steps, start = np.array([nearest_first[0], aside[0]]), origin
    for tolerance in (2 * _SITE_TOLERANCE, _SITE_TOLERANCE if len(seen) > 6 else _SITE_TOLERANCE_OF_FEW):
        in_steps = np.linalg.solve([steps.real, steps.imag], [(seen - start).real, (seen - start).imag]).T
        indices = np.round(in_steps).astype(int)
        on_grid = np.hypot(*(in_steps - indices).T) < tolerance
        count, sites = on_grid.sum(), np.unique(indices[on_grid], axis=0)
        is_flat = np.linalg.matrix_rank(polynomials(sites, 1)) < 3 if count else True
        if is_flat or len(sites) < max(count, FEWEST_HOLES, _LEAST_SHARE_ON_SITES * len(seen)):
            return None
        start, *fitted = np.linalg.lstsq(polynomials(indices[on_grid], 1), seen[on_grid])[0]
        steps = np.array(fitted)
    indices, steps = _along_rows(indices, on_grid, steps)
    longest, shortest = np.linalg.svd([steps.real, steps.imag], compute_uv=False)
    is_filled = count >= _LEAST_SHARE_FILLED * _site_count(indices[on_grid])
    return (indices, on_grid) if is_filled and longest <= _MOST_STRETCH * shortest else None


def _along_rows(indices: Array, on_grid: Array, steps: Array) -> tuple[Array, Array]:
    """Stretched, a diagonal can be the shortest step. Rows and columns are those that span fewest sites."""
    choices = []
    for change in np.reshape(list(product((-1, 0, 1), repeat=4)), (-1, 2, 2)):
        if abs(round(np.linalg.det(change))) == 1:
            across, down = np.linalg.solve(change, steps)
            if (across.conjugate() * down).imag > 0:
                rank = _site_count(indices[on_grid] @ change), round(abs(across) + abs(down)), -across.real
                choices.append((rank, indices @ change, np.array([across, down])))
    _, indices, steps = min(choices, key=lambda choice: choice[0])
    return indices - indices[on_grid].min(axis=0), steps


def _site_count(indices: Array) -> int:
    return int(np.prod(np.ptp(indices, axis=0) + 1))
