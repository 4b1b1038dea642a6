"""Figures read off a field: means over zones and rings, profiles along the diagonals, and MTF50."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.results.mtf import MtfField, MtfValues
from mtflab.results.result import Measurement

# Least and greatest image height, as shares of the half-diagonal.
ZONES: dict[str, tuple[float, float]] = {
    "centre": (0.0, 0.15),
    "mid-field": (0.4, 0.6),
    "corners": (0.8, 1.0),
}
# Signs of x (right) and y (down), as the sensor lies.
CORNERS: dict[str, tuple[int, int]] = {
    "top left": (-1, -1),
    "top right": (1, -1),
    "bottom left": (-1, 1),
    "bottom right": (1, 1),
}
# Likewise. A side is the outer quarter of the frame.
SIDES = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
# Below this coverage, a zone's mean is marked as that of a part.
WELL_COVERED = 0.9

# Fields are smooth fits, so their random errors are alike over this share of the half-diagonal.
CORRELATION_LENGTH = 0.5
_PROFILE_POINTS = 37
_RING_POINTS = 72


@dataclass(frozen=True)
class ZoneFigures:
    mtf: MtfValues  # (direction, frequency)
    mtf50_lp_mm: Array  # (direction,)
    mtf50_sd_lp_mm: Array
    coverage: float  # see `zone_coverage`


def main_channel(measurement: Measurement) -> str | None:
    """The channel that headline figures are quoted in."""
    return leading_channel(measurement.fields) if measurement.fields else None


def mean_over_places(values: MtfValues, x_px: Array, y_px: Array, geometry: Geometry) -> MtfValues:
    """The mean over the first axis, of the places with evidence. Only the random sd shrinks."""
    known = np.isfinite(values.value)
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    value, random, systematic = (np.where(known, plane, 0) / count for plane in values)
    length_px = CORRELATION_LENGTH * geometry.corner_px
    apart = np.hypot(x_px[:, None] - x_px, y_px[:, None] - y_px) / length_px
    variance = np.sum(random * np.tensordot(np.exp(-0.5 * apart**2), random, 1), axis=0)
    return MtfValues(value.sum(axis=0), np.sqrt(variance), systematic.sum(axis=0))


@functools.lru_cache
def zone_nodes(geometry: Geometry, zone: str) -> Array:
    """A mask over the grid, for a name in `ZONES`, `CORNERS` or `SIDES`."""
    x_px, y_px = geometry.grid()
    if zone in SIDES:
        (right, down), (centre_x, centre_y) = SIDES[zone], geometry.centre_px
        outward = right * (x_px - centre_x) + down * (y_px - centre_y)
        return outward / outward.max() > 0.5
    height = geometry.polar(x_px, y_px)[0] / geometry.corner_mm
    least, greatest = ZONES["corners" if zone in CORNERS else zone]
    inside = (height >= least) & (height <= greatest)
    if zone in CORNERS:
        (right, down), (centre_x, centre_y) = CORNERS[zone], geometry.centre_px
        inside &= (right * (x_px - centre_x) > 0) & (down * (y_px - centre_y) > 0)
    return inside


def zone_mean(field: MtfField, zone: str, frequencies_lp_mm: ArrayLike) -> MtfValues:
    return mean_over_places(*_zone_values(field, zone, frequencies_lp_mm), field.geometry)


def zone_figures(
    field: MtfField,
    zone: str,
    frequencies_lp_mm: ArrayLike,
    more_sd: Callable[[MtfValues, Array], Array] | None = None,
) -> ZoneFigures:
    """`more_sd` gives a systematic error that the field lacks, from the zone's nodes and frequencies."""
    wanted = np.atleast_1d(np.asarray(frequencies_lp_mm, float))
    frequencies = np.concatenate([wanted, field.frequencies_lp_mm])
    nodes, x_px, y_px = _zone_values(field, zone, frequencies)
    mean = mean_over_places(nodes, x_px, y_px, field.geometry)
    if more_sd:
        mean = mean._replace(sd_systematic=np.hypot(mean.sd_systematic, more_sd(nodes, frequencies)))
    asked, curve = (
        MtfValues(*(plane[:, part] for plane in mean)) for part in np.s_[: len(wanted), len(wanted) :]
    )
    known = np.isfinite(nodes.value[..., : len(wanted)])
    measured = known[..., known.any(axis=(0, 1))]
    coverage = zone_coverage(field.geometry, zone, measured) if measured.size else 0.0
    return ZoneFigures(asked, *mtf50(field.frequencies_lp_mm, curve.value, curve.sd), coverage)


def zone_coverage(geometry: Geometry, zone: str, known: Array) -> float:
    """The share of a zone that has figures, from (its nodes, ...).

    The frame's outermost nodes do not count: they are over half of a corner, and few targets reach them.
    """
    inside = zone_nodes(geometry, zone)
    within_rim = np.zeros(inside.shape, bool)
    within_rim[1:-1, 1:-1] = True
    return float(known[within_rim[inside]].mean())


def _zone_values(field: MtfField, zone: str, frequencies_lp_mm: ArrayLike) -> tuple[MtfValues, Array, Array]:
    inside = zone_nodes(field.geometry, zone)
    x_px, y_px = field.geometry.grid()
    planes = (plane[inside] for plane in (field.value, field.sd_random, field.sd_systematic))
    values = MtfField(field.geometry, field.frequencies_lp_mm, *planes).on_grid(frequencies_lp_mm)
    return values, x_px[inside], y_px[inside]


def mtf50(frequencies_lp_mm: Array, value: Array, sd: Array) -> tuple[Array, Array]:
    """Where each curve, along the last axis, first falls to 0.5, and its sd. NaN if that was not seen."""
    after = np.argmax(value <= 0.5, axis=-1)[..., None]
    before = np.maximum(after - 1, 0)
    high, low, high_sd, low_sd = (
        np.take_along_axis(plane, index, -1)[..., 0] for plane in (value, sd) for index in (before, after)
    )
    start, stop = frequencies_lp_mm[before[..., 0]], frequencies_lp_mm[after[..., 0]]
    fall = np.where(high > low, high - low, np.nan)
    share = (high - 0.5) / fall
    return start + share * (stop - start), (high_sd + share * (low_sd - high_sd)) * (stop - start) / fall


def profile_radii_mm(geometry: Geometry) -> Array:
    """From the centre to the outermost node."""
    return np.linspace(0, geometry.polar(*geometry.grid())[0].max(), _PROFILE_POINTS)


def diagonal_profile(field: MtfField, corner: str, frequencies_lp_mm: ArrayLike) -> MtfValues:
    """(radius, direction, frequency), from the centre to one of `CORNERS`."""
    (right, down), (centre_x, centre_y) = CORNERS[corner], field.geometry.centre_px
    columns_px, rows_px = field.geometry.grid_axes()
    x_px = np.linspace(centre_x, columns_px[-1 if right > 0 else 0], _PROFILE_POINTS)
    y_px = np.linspace(centre_y, rows_px[-1 if down > 0 else 0], _PROFILE_POINTS)
    return _facing(field, corner).at(x_px, y_px, frequencies_lp_mm)


def ring_profile(field: MtfField, frequencies_lp_mm: ArrayLike) -> MtfValues:
    """(radius, direction, frequency), averaged round each circle as far as it has evidence."""
    x_px, y_px = _ring_places(field.geometry)
    values = _facing(field, None).at(x_px, y_px, frequencies_lp_mm)
    rings = [
        mean_over_places(MtfValues(*planes), ring_x, ring_y, field.geometry)
        for ring_x, ring_y, *planes in zip(x_px, y_px, *values, strict=True)
    ]
    return MtfValues(*(np.stack(plane) for plane in zip(*rings, strict=True)))


def ring_coverage(field: MtfField, frequencies_lp_mm: ArrayLike) -> Array:
    """(radius,): the share of each circle that has any figure."""
    values = field.at(*_ring_places(field.geometry), frequencies_lp_mm)
    return np.isfinite(values.value).any(axis=(2, 3)).mean(axis=1)


def _ring_places(geometry: Geometry) -> tuple[Array, Array]:
    """(x_px, y_px), each (radius, angle)."""
    columns_px, rows_px = geometry.grid_axes()
    half_width, half_height = np.ptp(columns_px) / 2, np.ptp(rows_px) / 2
    r_px = profile_radii_mm(geometry)[:, None] / geometry.pitch_mm
    # Equal steps along the arc that lies on the grid, so that the mean does not jump as a circle leaves it.
    first = np.arccos(half_width / np.maximum(r_px, half_width))
    last = np.arcsin(half_height / np.maximum(r_px, half_height))
    steps = _RING_POINTS // len(CORNERS)
    angle = first + (last - first) * (np.arange(steps) + 0.5) / steps
    centre_x, centre_y = geometry.centre_px
    x_px = np.hstack([centre_x + right * r_px * np.cos(angle) for right, _ in CORNERS.values()])
    y_px = np.hstack([centre_y + down * r_px * np.sin(angle) for _, down in CORNERS.values()])
    return np.clip(x_px, columns_px[0], columns_px[-1]), np.clip(y_px, rows_px[0], rows_px[-1])


def _facing(field: MtfField, corner: str | None) -> MtfField:
    """With the centre node's directions those of a diagonal, or else averaged over every direction.

    That node is stored as if its radius ran to the right, which would kink the profiles of an oval PSF.
    """
    row, column = (count // 2 for count in field.value.shape[:2])
    value = field.value.copy()
    value[row, column] = field.value[row, column].mean(axis=0)
    if corner:
        right, down = CORNERS[corner]
        # The gap between directions goes as cos 2φ and sin 2φ. The centre gives the first part, and the
        # difference between its diagonal neighbours the second.
        middle = field.value[row - 1 : row + 2, column - 1 : column + 2]
        gap = middle[:, :, 0] - middle[:, :, 1]
        phi = np.radians(field.geometry.polar(*field.geometry.grid())[1])
        sine_part = (gap[0, 2] + gap[2, 0] - gap[0, 0] - gap[2, 2]) / (
            4 * np.sin(2 * phi[row - 1, column + 1])
        )
        towards = 2 * phi[-1 if down > 0 else 0, -1 if right > 0 else 0]
        half_gap = (gap[1, 1] * np.cos(towards) + np.nan_to_num(sine_part) * np.sin(towards)) / 2
        value[row, column] += [half_gap, -half_gap]
    return dataclasses.replace(field, value=value)
