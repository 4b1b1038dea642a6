"""Coma on the axis, from the phase of edges. In the MTF alone it looks like shake, which is not one-sided."""

import math

import numpy as np

from mtflab.core.arrays import Array
from mtflab.results.aberrations import Quantity
from mtflab.stats.bases import polynomials, products
from mtflab.stats.robust import robust_fit

_GRAVITY_CYCLES_PX, _CORE_CYCLES_PX, _LEAST_CORE_SFR = 0.04, 0.3, 0.2
_REACH, _FEWEST_EDGES = 0.7, 24
_FLOOR_PX = 0.007  # simulated charts through centred lenses read up to half of this


def edge_coma_px(sfr: Array, phase: Array, cycles_px: Array) -> Array:
    """(edge,): a low frequency's phase says where the centre of gravity is, and a higher one's the core."""
    is_clear = (np.quantile(sfr, 0.75, axis=0) > _LEAST_CORE_SFR) & (cycles_px <= _CORE_CYCLES_PX)
    high = max(int(np.argmin(is_clear)) - 1, 1)
    low = int(np.clip(np.searchsorted(cycles_px, _GRAVITY_CYCLES_PX), 1, max(high // 2, 1)))
    phase = np.unwrap(phase[:, : high + 1], axis=1)
    return (phase[:, high] / cycles_px[high] - phase[:, low] / cycles_px[low]) / (2 * np.pi)


def fit_axial_coma_px(places: Array, normal: Array, coma_px: Array) -> tuple[Quantity, Quantity] | None:
    """Right and down. `places` are in corner distances. None if too few edges lie near the centre."""
    central = np.hypot(*places.T) < _REACH
    if central.sum() < _FEWEST_EDGES:
        return None
    places, normal, count = places[central], normal[central], central.sum()
    # The lens's own coma grows from the centre, and a chart's shading lies on one side of every edge.
    terms = np.column_stack([products(polynomials(places, 1), normal), np.ones(count)])
    fit = robust_fit([terms], coma_px[central, None], np.full(count, _FLOOR_PX**2), 1.0, rounds=2).fit
    variances = fit.relative_variance(np.eye(2)) * fit.noise_variance
    right, down = (
        Quantity(float(fit.coefficients[i, 0]), math.hypot(variances[i] ** 0.5, _FLOOR_PX)) for i in (0, 1)
    )
    return right, down
