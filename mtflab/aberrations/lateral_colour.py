"""How far a colour lies outside green. Centres of gravity, unlike cores, stay put when it is out of focus."""

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.aberrations.radial import RadialFit, by_height, fit_radial
from mtflab.core.arrays import Array
from mtflab.results.aberrations import Quantity
from mtflab.stats.shrinkage import trust

# As found on simulated benches and traced designs.
_FLOOR_PX, _RELATIVE_SD, _FAR_RELATIVE_SD = 0.015, 0.03, 0.15
_LEAST_UNSEEN_PX = 0.13
_FAR_ERROR_PX = 0.03  # from the background's slope, which a wide window magnifies


def lateral_colour_px(points: Centroids, channel: str, heights: Array) -> tuple[Quantity, ...]:
    def fitted(gravity_px: dict[str, Array], variance_px2: Array, is_likely: bool) -> RadialFit:
        outwards_px = points.along_radius(gravity_px[channel] - gravity_px[points.main])
        detail = [*points.round_aliases[channel], *points.round_aliases[points.main]]
        nuisance = points.outward, [points.colour_waves[channel], *(detail if is_likely else ())]
        return fit_radial(
            points.radii,
            outwards_px,
            variance_px2,
            heights,
            (1, 3),
            *nuisance,
            is_likely,
            _LEAST_UNSEEN_PX * is_likely,
        )

    # A colour's faint halo may be lopsided. It is fitted apart, so that where there is none it adds no noise.
    near = fitted(points.gravity_px, points.variance_px2, is_likely=True)
    far = fitted(points.far_gravity_px, points.far_variance_px2, is_likely=False)
    curve = RadialFit(
        near.value + far.value * trust(far.value**2, _FAR_ERROR_PX**2), np.hypot(near.sd, far.sd)
    )
    shared_px = (by_height(points.radii, one, heights) for one in (points.spill_px, points.aliasing_px))
    # Its errors are of the size of the curve around a height, even where it passes through 0.
    relative_px = np.maximum.accumulate(
        _RELATIVE_SD * np.abs(near.value) + _FAR_RELATIVE_SD * np.abs(far.value)
    )
    floor_px = np.linalg.norm([np.full(len(heights), _FLOOR_PX), *shared_px], axis=0)
    return curve.quantities(floor_px * (heights > 0), relative_px)
