"""Gather the measurements of one lens on a chart into a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mtflab.aberrations.focus_scale import magnification, sweeps
from mtflab.core import thin_lens
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.units import parse_length
from mtflab.diagnosis.findings import with_margin
from mtflab.diagnosis.skew import skew_deg, skew_tilt_um
from mtflab.esfr.advice import CHART_NOTE
from mtflab.frames.frame import Sensor, Shot
from mtflab.jobs.analysis.labels import Labels, identity_of, provenance_now
from mtflab.results.result import Measurement, Result

_NEAREST = 4.0  # focal lengths from the sensor, at which a thin lens gives 1:1
_MOST_MAGNIFICATION = 10.0


@dataclass(frozen=True)
class ChartScale:
    """Either gives the magnification, by which a chart's skew tilts its image."""

    period_mm: float | None = None
    distance_mm: float | None = None  # from the sensor

    @classmethod
    def of(cls, period: float | str | None, distance: float | str | None) -> "ChartScale":
        return cls(*(None if one is None else parse_length(one, "mm") for one in (period, distance)))


def chart_result(
    sensor: Sensor,
    shot: Shot,
    measurements: Sequence[Measurement],
    frequencies_lp_mm: tuple[float, ...],
    labels: Labels,
    scale: ChartScale,
    settings: dict[str, Any] | None = None,
) -> Result:
    focal_length_mm, distance_mm = shot.focal_length_mm, scale.distance_mm
    if distance_mm and focal_length_mm and distance_mm < _NEAREST * focal_length_mm:
        raise InputError(
            f"A distance of {distance_mm:g} mm says nothing of the scale of a {focal_length_mm:g} mm lens. "
            "Check its unit, as in 1.5m, or give the chart's period instead."
        )
    stated = {"chart": {"period_mm": scale.period_mm}} if scale.period_mm else {}
    provenance = replace(
        provenance_now("edges", shot, labels, (settings or {}) | stated),
        distance_mm=distance_mm,
        distance_source="as stated" if distance_mm else None,
    )
    result = Result(provenance, identity_of(shot, labels), sensor, tuple(measurements), frequencies_lp_mm)
    ratio = magnification(result)
    if ratio and ratio > _MOST_MAGNIFICATION:
        raise InputError(
            f"A period of {scale.period_mm:g} mm would be magnified {ratio:.0f} times. Check it."
        )
    if ratio and focal_length_mm and not distance_mm:
        distance_mm = round(focal_length_mm * thin_lens.distance_for(ratio), -1)
        source = "the chart's period and the focal length"
        result = replace(
            result, provenance=replace(provenance, distance_mm=distance_mm, distance_source=source)
        )
    return replace(result, notes=(CHART_NOTE, *_skew_notes(result)), doubts=tuple(_skew_doubts(result)))


def _skew_notes(result: Result) -> Iterator[str]:
    if not any(one.traits and one.traits.keystone for one in result.measurements):
        yield "The chart shows no regular grid of squares, so its skew and the distortion are not measured."
    elif angles := skew_deg(result, result.measurements):
        yaw, pitch = (with_margin(angle, "degrees", signed=True) for angle in angles)
        yield f"The chart's skew: the camera is turned {yaw} to the right of square, and {pitch} upwards."


def _skew_doubts(result: Result) -> Iterator[Doubt]:
    if not all(skew_tilt_um(result, sweep) for sweep in sweeps(result).values()):
        yield Doubt(Code.SKEW_IN_TILT, of_sweep=True)
