"""What the positions of one focus bracket share, so that each costs less than a measurement of its own."""

from pathlib import Path

import numpy as np

from mtflab.core.arrays import Array
from mtflab.psf.pointing import Pointing
from mtflab.stats.bases import field_places
from mtflab.stats.neighbours import nearest

# A focal surface has a few dozen terms. With so many points, its sd is that of the scale and the positions.
_MOST_POINTS = 700
# In corner distances. The centre places the positions, and a field turns most sharply at its rim.
_ALL_WITHIN, _ALL_BEYOND = 0.12, 0.9


class SweepMemory:
    def __init__(self) -> None:
        self.pointings: dict[Path, Pointing] = {}  # that were found while the frames were sorted
        self._places_px: Array | None = None

    @property
    def has_thinned(self) -> bool:
        return self._places_px is not None

    def chosen(self, pointing: Pointing) -> Array | None:
        """bool (point,): of a large panel, the same few holes at every position. None is all."""
        centres_px = pointing.centres_px
        if not (pointing.panel and pointing.is_even) or len(centres_px) < 2 * _MOST_POINTS:
            return None
        if self._places_px is None:
            heights = np.hypot(*field_places(pointing.sensor.geometry, *centres_px.T)[0].T)
            # At random, since every second or third hole might fall alike on the pixels.
            ranks = np.random.default_rng(0).random(len(heights))
            ranks[(heights < _ALL_WITHIN) | (heights > _ALL_BEYOND)] = 0
            self._places_px = centres_px[np.argsort(ranks)[:_MOST_POINTS]]
        return np.isin(np.arange(len(centres_px)), nearest(centres_px, 1, self._places_px))
