"""The light that one point of a panel loses against one at the centre."""

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.aberrations.radial import by_height, fit_radial
from mtflab.core.arrays import Array
from mtflab.results.aberrations import Quantity
from mtflab.stats.bases import polynomials

_PANEL_EVENNESS_STOPS = 0.05  # assumed, at the corner: the lamp's falloff cannot be told from the lens's
_HOLE_SCATTER_STOPS = 0.05
_CENTRE_STOPS = 0.02  # a fast lens may peak at the very centre, between the points
_STOPS_PER_ALIASING_PX = 2.0  # a sum and a centre of gravity alias together


def light_lost_stops(points: Centroids, heights: Array) -> tuple[Quantity, ...]:
    stops = -np.log2(np.maximum(points.light / points.light.mean(), 1e-3))
    variance = np.full(len(stops), _HOLE_SCATTER_STOPS**2)
    curve = fit_radial(
        points.radii, stops, variance, heights, (2, 4), polynomials(points.places, 1), [points.alias_waves]
    )
    aliasing = _STOPS_PER_ALIASING_PX * by_height(points.radii, points.aliasing_px, heights)
    return curve.quantities(
        _PANEL_EVENNESS_STOPS * heights, np.hypot(aliasing, _CENTRE_STOPS) * (heights > 0)
    )
