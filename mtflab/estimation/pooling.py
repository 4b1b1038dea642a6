"""Pools the evidence of nearby patches, from any number of photographs, and reads each pool."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.model import Model
from mtflab.estimation.readings import PatchReadings, Slots

# Sharpness is the mean MTF over these fractions of Nyquist, where lenses differ most.
_SHARPNESS_FRACTIONS = (0.12, 0.4)
# A lone patch is read with caution, towards the typical lens, and averaging such readings keeps the bias.
# The pattern needs less caution, and smaller cells follow the field more closely.
_PATCHES_PER_CELL, _PATTERN_PATCHES_PER_CELL = 10, 3
_CELLS_ON_LONG_SIDE = (6, 15)


@dataclass(frozen=True)
class Pools:
    """One direction's readings."""

    keys: Array  # (pool,): what the pool's patches have in common, ascending
    x_px: Array
    y_px: Array
    mtf: Array  # (pool, frequency)
    sd: Array


def sharpness(values: Array, model: Model) -> Array:
    """Averages the last axis, which runs over the model's frequencies."""
    fractions, (low, high) = np.array(model.description.nyquist_fractions), _SHARPNESS_FRACTIONS
    return values[..., (low <= fractions) & (fractions <= high)].mean(-1)


def read_singly(readings: PatchReadings, model: Model) -> tuple[Array, Array]:
    """(MTF, sd) of each patch alone, as (patch, direction, frequency). NaN where it has no detail."""
    planes = np.full(
        (2, len(readings.flags), 2, len(model.description.nyquist_fractions)), np.nan, np.float32
    )
    if (usable := readings.directions.any(1)).any():
        planes[:, usable] = model.read(readings.evidence[usable])
    planes[:, ~readings.directions] = np.nan
    return planes[0], planes[1]


def cells_of(readings: PatchReadings, slots: Slots, on_long_side: int) -> Array:
    """The index of each patch's cell, in a grid of near-square blocks of slots."""
    row, column = np.unravel_index(readings.slot, slots.shape)
    rows, columns = (
        min(max(round(on_long_side * count / max(slots.shape)), 1), count) for count in slots.shape
    )
    return ((row + 0.5) * rows / slots.shape[0]).astype(int) * columns + (
        (column + 0.5) * columns / slots.shape[1]
    ).astype(int)


def cells_on_long_side(used_count: int, slots: Slots, model: Model) -> int:
    """As many as leave each cell enough patches. Overlapping ones count by their area."""
    per_cell = _PATTERN_PATCHES_PER_CELL if model.description.pattern_only else _PATCHES_PER_CELL
    cell_count = used_count * min(slots.stride_px / model.patch_format.size_px, 1) ** 2 / per_cell
    return int(np.clip(np.sqrt(cell_count * max(slots.shape) / min(slots.shape)), *_CELLS_ON_LONG_SIDE))


def pool(
    readings: PatchReadings, keys: Array, chosen: Array, direction: int, weights: Array, model: Model
) -> Pools:
    """Sum the `chosen` patches by key. Each pool lies where its patches do, on average, under `weights`."""
    order = np.flatnonzero(chosen)[np.argsort(keys[chosen], kind="stable")]
    distinct, starts = np.unique(keys[order], return_index=True)
    mtf, sd = model.read(np.add.reduceat(readings.evidence[order], starts, dtype=float))
    x_px, y_px = (
        np.add.reduceat(axis[order] * weights[order], starts) / np.add.reduceat(weights[order], starts)
        for axis in (readings.x_px, readings.y_px)
    )
    return Pools(distinct, x_px, y_px, mtf[:, direction], sd[:, direction])
