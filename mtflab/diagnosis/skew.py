"""The tilt that a panel or a chart standing askew gives its image, which is no fault of the lens."""

import math
from collections.abc import Sequence

from mtflab.aberrations.focus_scale import magnification
from mtflab.diagnosis.findings import pooled
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Measurement, Result

# The marked focal length, and pupils that are not where a thin lens has them.
_RELATIVE_SD, _FOCAL_LENGTH_SD = 0.05, 0.03
_USUAL_MAGNIFICATION = 0.035  # of a chart from A0 to A3 that fills a full frame
_OFF_THE_AXIS_SD_MM = 70  # a pan-and-tilt head carries the lens about this far above its tilting axis


def skew_tilt_um(result: Result, measurements: Sequence[Measurement]) -> tuple[Quantity, Quantity] | None:
    """How much farther from the lens the image forms one corner distance to the right, and down.

    With 1/v = 1/f − 1/u, an object nearer by the share s moves its image back by v·m·s.
    """
    keystone = _keystone(measurements)
    ratio, focal_length_mm = magnification(result), result.identity.focal_length_mm
    if any(one.reticle and one.reticle.is_turned for one in measurements):
        return _of_a_head_um(result, ratio)
    if not (keystone and ratio and focal_length_mm):
        return None
    um_per_share = 1000 * focal_length_mm * (1 + ratio) * ratio
    right, down = (
        Quantity(um_per_share * share.value, um_per_share * math.hypot(share.sd, _RELATIVE_SD * share.value))
        for share in keystone
    )
    return right, down


def _of_a_head_um(result: Result, ratio: float | None) -> tuple[Quantity, Quantity] | None:
    """A reticle has no skew. But a lens that lies beside the head's axis comes nearer on one side."""
    focal_length_mm = result.identity.focal_length_mm
    if ratio is None or (ratio and not focal_length_mm):
        return None
    angle = math.atan2(result.sensor.geometry.corner_mm, focal_length_mm or math.inf)
    unknown = Quantity(0.0, 1000 * _OFF_THE_AXIS_SD_MM * math.sin(angle) * ratio**2)
    return unknown, unknown


def skew_deg(result: Result, measurements: Sequence[Measurement]) -> tuple[Quantity, Quantity] | None:
    """How far the camera is turned from square to the target: to the sensor's right, and to its top."""
    keystone, focal_length_mm = _keystone(measurements), result.identity.focal_length_mm
    if not (keystone and focal_length_mm):
        return None
    ratio = magnification(result)
    per_share = focal_length_mm * (1 + (ratio or _USUAL_MAGNIFICATION)) / result.sensor.geometry.corner_mm
    relative_sd = math.hypot(_FOCAL_LENGTH_SD, 0 if ratio else _USUAL_MAGNIFICATION)
    yaw, pitch = (
        Quantity(
            sign * math.degrees(math.atan(per_share * share.value)),
            math.degrees(per_share * math.hypot(share.sd, relative_sd * share.value)),
        )
        for sign, share in zip((-1, 1), keystone, strict=True)
    )
    return yaw, pitch


def _keystone(measurements: Sequence[Measurement]) -> list[Quantity]:
    seen = [one.traits.keystone for one in measurements if one.traits and one.traits.keystone]
    return [pooled(shares) for shares in zip(*seen, strict=True)]
