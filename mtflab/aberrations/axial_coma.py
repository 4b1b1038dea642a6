"""Coma on the axis, which a decentred element makes: from a central point's core to its centre of gravity."""

import math

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.core.arrays import Array
from mtflab.points.pose import FEWEST_POINTS
from mtflab.results.aberrations import Quantity
from mtflab.stats.bases import polynomials, products
from mtflab.stats.robust import robust_fit

_REACH = 0.55
_LEAST_CORE_CYCLES_PX, _LEAST_CORE_MTF = 0.03, 0.15
_FLOOR_PX = 0.02  # as found on simulated benches
_LEAST_SDS = np.array([10.0, 0.02])


def axial_coma_px(
    points: Centroids, cores: Array, axes: Array, cycles_px: float
) -> tuple[Quantity, Quantity] | None:
    """`cores` (point, direction) are OTFs along `axes` at a frequency so high that their phase is the core's.

    None if too few points near the centre are sharp.
    """
    central = (points.radii < _REACH) & (cores.real.min(axis=1) > _LEAST_CORE_MTF)
    if (
        cycles_px < _LEAST_CORE_CYCLES_PX
        or central.sum() < FEWEST_POINTS
        or np.sort(points.radii[central])[3] > _REACH / 2
    ):
        return None
    gravity_px = np.einsum("pdi,pi->pd", axes, points.gravity_px[points.main])
    coma_px = (gravity_px + np.angle(cores) / (2 * np.pi * cycles_px))[central].reshape(-1, 1)
    places, waves, variance = (
        np.repeat(one[central], 2, axis=0) for one in (points.places, points.alias_waves, points.variance_px2)
    )
    # The lens's own coma grows from the centre, so the constant is what is left there.
    blocks = [products(one, axes[central].reshape(-1, 2)) for one in (polynomials(places / _REACH, 3), waves)]
    fit = robust_fit(blocks, coma_px, variance, _LEAST_SDS, rounds=2).fit
    variances = fit.relative_variance(np.eye(2)) * fit.noise_variance
    shared_px = math.hypot(_FLOOR_PX, float(points.aliasing_px[points.radii < _REACH / 2].mean()))
    right, down = (
        Quantity(float(fit.coefficients[i, 0]), math.hypot(variances[i] ** 0.5, shared_px)) for i in (0, 1)
    )
    return right, down
