"""Finds whole photographs that are out of focus or shaken, by comparing them place by place."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.estimation.model import Model
from mtflab.estimation.pooling import blocks_of, pool, sharpness
from mtflab.estimation.readings import PatchReadings, Slots
from mtflab.results.mtf import Flag
from mtflab.stats.frame_effects import Contrasts, streak

# Scenes alone make photographs differ by up to a fifth.
_LEAST_SHARPNESS_RATIO, _LEAST_DEFICIT = 0.72, 0.06
_GOOD_QUANTILE = 0.75
_PHOTOS_PER_REJECTED = 25  # in each round, so that a large set needs few rounds
SHAKEN_STREAK = 0.12


@dataclass(frozen=True)
class FrameReview:
    """Each entry is for one photograph."""

    flags: Array  # DEFOCUSED, SHAKEN or 0
    ratios: Array  # sharpness against the better photographs'; NaN if they share too little of the field
    streaks: Array  # how much sharper it is one way across the sensor than at right angles, everywhere


def review_frames(readings: PatchReadings, slots: Slots, geometry: Geometry, model: Model) -> FrameReview:
    photo_count, cells = readings.photo.max() + 1, blocks_of(readings, slots)
    cell_count = cells.max() + 1
    table, phi = np.full((photo_count * cell_count, 2), np.nan), np.zeros(photo_count * cell_count)
    for direction, chosen in enumerate(readings.directions.T):
        if chosen.any():
            keys = readings.photo * cell_count + cells
            pools = pool(readings, keys, chosen, direction, np.ones(len(keys)), geometry, model)
            table[pools.keys, direction] = sharpness(pools.mtf, model)
            phi[pools.keys] = np.radians(geometry.polar(pools.x_px, pools.y_px)[1])
    table, phi = table.reshape(photo_count, cell_count, 2), phi.reshape(photo_count, cell_count)

    vectors = np.array([streak(one, at) for one, at in zip(table, phi, strict=True)])
    return FrameReview(*_reject_worst(Contrasts.unshared(table[..., None]), vectors), np.abs(vectors))


def _reject_worst(table: Contrasts, streaks: Array) -> tuple[Array, Array]:
    """(flags, ratios). The worst goes first, so that a bad photograph changes no verdict on the others."""
    flags, all_ratios = np.zeros(len(streaks), int), np.full(len(streaks), np.nan)
    while True:
        kept = np.flatnonzero(flags == 0)
        ratios, deficits = table.against_the_sharper(kept, _GOOD_QUANTILE)
        all_ratios[kept] = ratios
        # A decentred lens streaks every photograph alike, and the sharpest photograph shows by how much.
        usual = streaks[kept[np.argmax(np.nan_to_num(ratios))]]
        shaken = np.minimum(np.abs(streaks[kept] - usual), np.abs(streaks[kept])) > SHAKEN_STREAK
        bad = np.flatnonzero((shaken | (ratios < _LEAST_SHARPNESS_RATIO)) & (deficits > _LEAST_DEFICIT))
        if not len(bad):
            return flags, all_ratios
        worst = bad[np.argsort(ratios[bad])[: 1 + len(kept) // _PHOTOS_PER_REJECTED]]
        flags[kept[worst]] = np.where(shaken[worst], Flag.SHAKEN, Flag.DEFOCUSED)
