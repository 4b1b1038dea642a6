"""Single figures of one field: the MTF of a zone, or the difference between two zones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.diagnosis.grid import node_heights, node_places, sum_sd
from mtflab.diagnosis.skew import skew_tilt_um
from mtflab.results.figures import CORNERS, SIDES, WELL_COVERED, main_channel, zone_coverage, zone_nodes
from mtflab.results.mtf import MtfValues
from mtflab.results.result import Measurement, Result

_HEADLINE_LP_MM = 30.0
_LEAST_COVERAGE = 0.2
_INNER_RING = 0.75  # of the largest circle that the frame holds
# Systematic errors are mostly alike over the whole frame, and so largely cancel in a difference.
_SYSTEMATIC_LENGTH = 1.5
# The MTF of a blur disc falls by at most this, per µm of defocus, times frequency over f-number.
_STEEPEST_FALL = 1.13


@dataclass(frozen=True)
class Reading:
    value: float
    sd: float
    coverage: float = 1.0  # the share of the zone, less the frame's rim, that there is evidence for
    skew_sd: float = 0.0  # the part of `sd` that a square panel would remove
    bench_sd: float = 0.0  # the part that a reference lens added
    bench_bias: float = 0.0  # what a reference lens showed, and was taken out of `value`


def headline_frequency(result: Result) -> float:
    """30 lp/mm, unless the pixels are too large for it."""
    return min(_HEADLINE_LP_MM, 5.0 * max(math.floor(result.sensor.geometry.nyquist_lp_mm / 10), 1))


def shared_frequency(results: Iterable[Result]) -> float:
    """The headline frequency that all of them resolve."""
    return min(map(headline_frequency, results))


def is_blind(result: Result) -> bool:
    return result.provenance.method == "estimate"


def declared_scene(result: Result) -> str | None:
    """`flat` or `distant`, where the photographs of an estimate were declared to have no depth."""
    scene = result.provenance.settings.get("scene")
    return scene if is_blind(result) and scene in ("flat", "distant") else None


def measured_apertures(result: Result) -> list[Measurement]:
    """Those at nominal focus that have a field, widest first."""
    return sorted(
        (one for one in result.at_nominal_focus if one.fields), key=lambda one: one.f_number or math.inf
    )


def skew_sd_shares(result: Result, measurement: Measurement) -> Array:
    """(row, column): the sd that the target's skew adds, as a share of the MTF for each lp/mm."""
    right, down = node_places(result.sensor.geometry)
    if not (measurement.f_number and (skew := skew_tilt_um(result, [measurement]))):
        return np.zeros(right.shape)
    # Which way the defocus moves the MTF is unknown, so its greatest effect counts as two sd.
    per_um = _STEEPEST_FALL / 1000 / measurement.f_number / 2
    return per_um * (skew[0].value * right + skew[1].value * down)


def unseen_fall(geometry: Geometry, zone: str, values: Array) -> Array:
    """What a zone's mean would lose if the trend of (its nodes, ...) went on where they have no figure.

    The part that has figures is usually the inner and sharper one.
    """
    heights = node_heights(geometry)[zone_nodes(geometry, zone)].reshape(-1, *[1] * (values.ndim - 1))
    known = np.isfinite(values)
    seen_height = (heights * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    offsets = (heights - seen_height) * known
    slope = (offsets * np.nan_to_num(values)).sum(axis=0) / ((offsets**2).sum(axis=0) + 1e-9)
    return np.abs(slope * (heights.mean() - seen_height))


class FieldReader:
    """One measurement's main channel at one frequency. A direction of None is the mean of both."""

    def __init__(self, result: Result, measurement: Measurement, frequency_lp_mm: float) -> None:
        field = measurement.fields[main_channel(measurement) or ""]
        self.geometry = field.geometry
        self.values = MtfValues(*(plane[..., 0] for plane in field.on_grid(frequency_lp_mm)))
        self._skew_sd = frequency_lp_mm * skew_sd_shares(result, measurement)

    def zone(
        self, zone: str, direction: int | None = None, beside: "FieldReader | None" = None
    ) -> Reading | None:
        """With `beside`, only over the places that it has too."""
        known = np.isfinite(self._planes(direction).value)
        if beside and beside.values.value.shape == self.values.value.shape:
            known &= np.isfinite(beside._planes(direction).value)
        return self._sum(zone, direction, known, None)

    def whole_zone(self, zone: str, direction: int | None) -> Reading | None:
        """With the fall that its unmeasured part may hide in the sd."""
        if not (reading := self.zone(zone, direction)):
            return None
        values = self._planes(direction).value[zone_nodes(self.geometry, zone)]
        return replace(reading, sd=math.hypot(reading.sd, float(unseen_fall(self.geometry, zone, values))))

    def difference(self, one: str, other: str, direction: int | None = None) -> Reading | None:
        """One side or corner less another, over the places that both have."""
        signs = [{**SIDES, **CORNERS}[zone] for zone in (one, other)]
        flips = tuple(axis for axis, part in ((1, 0), (0, 1)) if signs[0][part] != signs[1][part])
        known = np.isfinite(self._planes(direction).value)
        return self._sum(one, direction, known & np.flip(known, flips), flips)

    def gap(self, zone: str) -> Reading | None:
        """Sagittal less meridional."""
        known = np.isfinite(self.values.value.sum(axis=-1))
        sagittal, meridional = (self._sum(zone, direction, known, None) for direction in (0, 1))
        if not (sagittal and meridional):
            return None
        return Reading(
            sagittal.value - meridional.value, math.hypot(sagittal.sd, meridional.sd), sagittal.coverage
        )

    def across_less_upright(self) -> Reading | None:
        """Left and right less top and bottom, on one circle. A tilt can soften two opposite sides alike."""
        right, down = node_places(self.geometry)
        heights, values = node_heights(self.geometry), self._planes(None).value
        radius = min(right.max(), down.max())
        ring = (heights > _INNER_RING * radius) & (heights <= radius)
        if (coverage := float(np.isfinite(values[ring]).mean())) < WELL_COVERED:
            return None
        used = ring & np.isfinite(values)
        waves = ((right**2 - down**2)[used] / heights[used] ** 2)[:, None]
        terms = np.hstack([waves, np.vander(heights[used], 3)])
        weights = np.zeros(values.shape)
        weights[used] = 2 * np.linalg.pinv(terms)[0]
        return Reading(float(weights[used] @ values[used]), self.weighted_sd(weights, None), coverage)

    def weighted_sd(self, weights: Array, direction: int | None) -> float:
        _, random, systematic = self._planes(direction)
        return math.hypot(
            sum_sd(weights * random, self.geometry),
            sum_sd(weights * systematic, self.geometry, _SYSTEMATIC_LENGTH),
        )

    def skew_sd(self, weights: Array, direction: int | None) -> float:
        return abs(float(np.nansum(weights * self._skew_sd * self._planes(direction).value)))

    def _planes(self, direction: int | None) -> MtfValues:
        return MtfValues(
            *(plane.mean(axis=-1) if direction is None else plane[..., direction] for plane in self.values)
        )

    def _sum(
        self, zone: str, direction: int | None, known: Array, less_flipped: tuple[int, ...] | None
    ) -> Reading | None:
        inside = zone_nodes(self.geometry, zone)
        coverage = zone_coverage(self.geometry, zone, known[inside])
        if coverage < _LEAST_COVERAGE:
            return None
        weights = (inside & known) / np.sum(inside & known)
        if less_flipped:
            weights = weights - np.flip(weights, less_flipped)
        value, _, systematic = (np.nan_to_num(plane) for plane in self._planes(direction))
        sd = self.weighted_sd(weights, direction)
        if not less_flipped:
            shared = sum_sd(weights * systematic, self.geometry, _SYSTEMATIC_LENGTH)
            sd = math.sqrt(sd**2 - shared**2 + np.sum(weights * systematic) ** 2)
        skew_sd = self.skew_sd(weights, direction)
        return Reading(float(np.sum(weights * value)), math.hypot(sd, skew_sd), coverage, skew_sd)
