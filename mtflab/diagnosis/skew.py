"""The tilt that a panel standing askew gives its image, which is no fault of the lens."""

import math
from collections.abc import Sequence

from mtflab.aberrations.focus_scale import magnification
from mtflab.diagnosis.findings import pooled
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Measurement, Result

# The marked focal length, and pupils that are not where a thin lens has them.
_RELATIVE_SD = 0.05


def skew_tilt_um(result: Result, measurements: Sequence[Measurement]) -> tuple[Quantity, Quantity] | None:
    """How much farther from the lens the image forms one corner distance to the right, and down.

    With 1/v = 1/f − 1/u, an object nearer by the share s moves its image back by v·m·s.
    """
    seen = [one.traits.keystone for one in measurements if one.traits and one.traits.keystone]
    keystone = [pooled(shares) for shares in zip(*seen, strict=True)]
    ratio, focal_length_mm = magnification(result), result.identity.focal_length_mm
    if not (keystone and ratio and focal_length_mm):
        return None
    um_per_share = 1000 * focal_length_mm * (1 + ratio) * ratio
    right, down = (
        Quantity(um_per_share * share.value, um_per_share * math.hypot(share.sd, _RELATIVE_SD * share.value))
        for share in keystone
    )
    return right, down
