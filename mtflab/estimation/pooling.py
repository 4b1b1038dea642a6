"""Pools the evidence of nearby patches, from any number of photographs, and reads each pool."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.estimation.model import Model
from mtflab.estimation.readings import PatchReadings, Slots
from mtflab.stats.bases import field_places

# Sharpness is the mean MTF over these fractions of Nyquist, where lenses differ most.
_SHARPNESS_FRACTIONS = (0.12, 0.4)
# A lone patch is read with caution, towards the typical lens, and averaging such readings keeps the bias.
# The pattern needs less caution. Smaller cells follow the field more closely, which matters more in corners.
_PATCHES_PER_CELL, _PATTERN_PATCHES_PER_CELL = 8, 3
_CELL_COUNTS = (2, 150)
# Rings narrow outwards, where a field turns sharply. Their count is this share of the root of the cells'.
_RING_POWER, _RING_SHARE = 1.5, 1.8
_BLOCKS_ON_LONG_SIDE = 6


@dataclass(frozen=True)
class Pools:
    """One direction's readings."""

    keys: Array  # (pool,): what the pool's patches have in common, ascending
    x_px: Array
    y_px: Array
    mtf: Array  # (pool, frequency)
    sd: Array


def sharpness_band(model: Model) -> Array:
    fractions, (low, high) = np.array(model.description.nyquist_fractions), _SHARPNESS_FRACTIONS
    return (low <= fractions) & (fractions <= high)


def sharpness(values: Array, model: Model) -> Array:
    """Averages the last axis, which runs over the model's frequencies."""
    return values[..., sharpness_band(model)].mean(-1)


def read_singly(readings: PatchReadings, model: Model) -> tuple[Array, Array]:
    """(MTF, sd) of each patch alone, as (patch, direction, frequency). NaN where it has no detail."""
    planes = np.full(
        (2, len(readings.flags), 2, len(model.description.nyquist_fractions)), np.nan, np.float32
    )
    if (usable := readings.directions.any(1)).any():
        planes[:, usable] = model.read(readings.evidence[usable])
    planes[:, ~readings.directions] = np.nan
    return planes[0], planes[1]


def blocks_of(readings: PatchReadings, slots: Slots) -> Array:
    """The index of each patch's, in a coarse grid of near-square blocks of slots."""
    row, column = np.unravel_index(readings.slot, slots.shape)
    rows, columns = (
        min(max(round(_BLOCKS_ON_LONG_SIDE * count / max(slots.shape)), 1), count) for count in slots.shape
    )
    return ((row + 0.5) * rows / slots.shape[0]).astype(int) * columns + (
        (column + 0.5) * columns / slots.shape[1]
    ).astype(int)


def cells_of(readings: PatchReadings, chosen: Array, slots: Slots, geometry: Geometry, model: Model) -> Array:
    """The index of each patch's cell: an arc of a ring, within one quadrant, sized by the `chosen` patches.

    A lens changes fastest along the radius, and a pool of unlike blurs reads as its sharpest.
    """
    # Overlapping patches count by their area.
    area = min(slots.stride_px / model.patch_format.size_px, 1) ** 2
    areas = area * np.bincount(readings.slot, chosen, np.prod(slots.shape))
    least = _PATTERN_PATCHES_PER_CELL if model.description.pattern_only else _PATCHES_PER_CELL
    count = np.clip(areas.sum() / least, *_CELL_COUNTS)
    places = field_places(geometry, *(axis.ravel() for axis in np.meshgrid(slots.x_px, slots.y_px)))[0]
    radii, turns = np.hypot(*places.T), np.arctan2(*places.T) / (2 * np.pi) % 1
    rings = (radii / radii.max() * 0.999) ** _RING_POWER * round(_RING_SHARE * np.sqrt(count))
    bands, cells = 4 * rings.astype(int) + (4 * turns).astype(int) % 4, np.zeros(len(places), int)
    for band in np.unique(bands):
        inside = np.flatnonzero(bands == band)
        inside = inside[np.argsort(turns[inside])]
        reached = np.cumsum(areas[inside])
        arcs = max(round(reached[-1] / areas.sum() * count), 1)
        shares = (reached - areas[inside] / 2) / (reached[-1] + 1e-9)
        cells[inside] = cells.max() + 1 + (shares * arcs).astype(int)
    return cells[readings.slot]


def pool(
    readings: PatchReadings,
    keys: Array,
    chosen: Array,
    direction: int,
    weights: Array,
    geometry: Geometry,
    model: Model,
) -> Pools:
    """Sum the `chosen` patches by key. A pool lies at their mean radius and bearing, under `weights`."""
    order = np.flatnonzero(chosen)[np.argsort(keys[chosen], kind="stable")]
    distinct, starts = np.unique(keys[order], return_index=True)
    mtf, sd = model.read(np.add.reduceat(readings.evidence[order], starts, dtype=float))
    centre = complex(*geometry.centre_px)
    offsets, weights = (readings.x_px + 1j * readings.y_px - centre)[order], weights[order]
    total, radius, middle = (np.add.reduceat(weights * one, starts) for one in (1, np.abs(offsets), offsets))
    places = centre + radius / total * np.exp(1j * np.angle(middle))
    return Pools(distinct, places.real, places.imag, mtf[:, direction], sd[:, direction])
