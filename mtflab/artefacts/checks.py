"""Every test that a finished measurement of points or edges goes through."""

from dataclasses import replace

from mtflab.artefacts.inspection import Inspector
from mtflab.artefacts.physical_limits import checked_possible
from mtflab.artefacts.steady_shake import checked_for_shake
from mtflab.core.doubts import Code, Doubt
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Measurement


def checked(
    measurement: Measurement,
    inspector: Inspector,
    reach_px: float,
    coma_px: tuple[Quantity, Quantity] | None,
    is_defocused: bool = False,
) -> Measurement:
    """With wider sd and more doubts. Raises `InputError` if no lens could have given it.

    `reach_px` is how far from a point or an edge its light was counted, and `coma_px` is the coma on the
    axis. Out of focus, a decentred lens draws streaks too, so what `is_defocused` on purpose is not tested
    for shake.
    """
    if not inspector.is_jpeg:  # a camera's JPEG is measured for its sharpening
        measurement = checked_possible(measurement)
    measurement = inspector.accounted(
        measurement if is_defocused else checked_for_shake(measurement, coma_px)
    )
    if measurement.stray_light:
        return measurement
    # Rounded, so that the apertures of one lens agree.
    facts = {
        "reach_px": 5 * max(round(reach_px / 5), 1),
        "source": "point" if inspector.of_points else "edge",
    }
    return replace(measurement, doubts=(*measurement.doubts, Doubt(Code.HAZE_UNCHECKED, facts)))
