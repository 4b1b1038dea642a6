"""The panel's skew and the lens's distortion, from where a lattice's points lie."""

import math
from typing import NamedTuple

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.aberrations.radial import by_height, fit_radial
from mtflab.core.arrays import Array
from mtflab.points.perspective import GridProjection, smooth_error_px
from mtflab.results.aberrations import Quantity

_MOST_GRID_POINTS = 1200
# At a wide aperture the pupil is cut on one side, and a core lies aside of its chief ray: by about this over
# the f-number squared, on seven traced designs. Within the central field, that passes for another scale.
_CORE_ASIDE_UM, _CENTRAL_FIELD, _FAST_F_NUMBER = 6.0, 0.2, 2.0
_OUTER_FIELD = 0.75
_LEAST_SCATTER_PX = 0.03  # of real holes


class Perspective(NamedTuple):
    keystone: tuple[Quantity, Quantity]
    distortion_percent: tuple[Quantity, ...]


def perspective(
    points: Centroids, sites: Array, spacing_px: float, size_px: float, heights: Array, f_number: float | None
) -> Perspective:
    """`sites` are complex: column + i row.

    From centres of gravity: coma moves a core by an amount that changes with focus, like keystone.
    """
    corner_px, gravity_px = points.geometry.corner_px, points.gravity_px[points.main]
    places = (points.places + gravity_px / corner_px) @ [1, 1j]
    some = np.random.default_rng(0).permutation(len(sites))[:_MOST_GRID_POINTS]
    grid = GridProjection.fit(sites[some], places[some], spacing_px / corner_px)
    spill_px = float(points.spill_px[points.radii > _OUTER_FIELD * np.sort(points.radii)[-4]].mean())
    smooth_px = math.hypot(smooth_error_px(size_px), spill_px)
    (right, down), (right_sd, down_sd) = grid.keystone(smooth_px / corner_px)

    # Distortion is the chief ray's, which lies nearer a point's core than its centre of gravity. That, and
    # whatever else the grid's few terms do not follow, is fitted as a curve, less any change of scale.
    misses = (points.places @ [1, 1j] - grid.project(sites)) * corner_px + points.core_px @ [1, 1j]
    misses_px = points.along_radius(np.column_stack([misses.real, misses.imag]))
    others, variance = (
        np.column_stack([points.radii, points.outward]),
        points.variance_px2 + _LEAST_SCATTER_PX**2,
    )
    rest = fit_radial(points.radii, misses_px, variance, heights, (3, 5), others, [points.radial_aliases()])
    aside_px = _CORE_ASIDE_UM / (f_number or _FAST_F_NUMBER) ** 2 / points.geometry.pitch_um
    scale_sd_px = aside_px / _CENTRAL_FIELD * heights * np.minimum(heights / _CENTRAL_FIELD, 1)
    aliasing_px = by_height(points.radii, points.aliasing_px, heights)
    sd_px = np.sqrt(
        rest.sd**2 + aliasing_px**2 + (2 * smooth_error_px(size_px) * heights) ** 2 + scale_sd_px**2
    )
    curve = [Quantity(0.0, 0.0)]
    for height, more_px, sd in zip(
        heights[1:].tolist(), rest.value[1:].tolist(), sd_px[1:].tolist(), strict=True
    ):
        stretch, stretch_sd, per_height = grid.distortion(height)
        per_px = per_height / corner_px
        curve.append(Quantity(100 * (stretch + more_px * per_px), 100 * math.hypot(stretch_sd, sd * per_px)))
    return Perspective((Quantity(right, right_sd), Quantity(down, down_sd)), tuple(curve))
