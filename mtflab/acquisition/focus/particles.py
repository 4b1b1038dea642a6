"""Draws from the estimate, on which every decision of a search is made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtflab.acquisition.focus.drive_belief import KEEPS_COUNT, DriveBelief, effect, quirks
from mtflab.acquisition.focus.lens_belief import CURVE_PLACES_PX, LensDraws
from mtflab.core.arrays import Array


@dataclass(frozen=True)
class Particles:
    """Equally likely draws of the whole bench. Every array's first axis counts them."""

    histories_px: Array  # (particle, frame)
    drive: DriveBelief
    habits: Array
    lenses: LensDraws
    stops_px: Array  # (particle, 2): near and far, and infinite until met
    slack: Array
    run_up_steps: int

    @cached_property
    def places_px(self) -> Array:
        return self.drive.means[np.arange(len(self.habits)), self.habits, 0]

    @cached_property
    def gains_px(self) -> Array:
        return self.drive.means[np.arange(len(self.habits)), self.habits, 1]

    @property
    def keeps_count(self) -> Array:
        return KEEPS_COUNT[self.habits]

    def needed_run_up_steps(self, steps: int) -> int:
        """What a move needs for most particles: none to go on forwards, unless so short a move is ignored."""
        least_steps, run_ups = quirks(self.habits)
        if steps >= np.quantile(least_steps, 0.7):
            return 0
        return int(self.run_up_steps * np.ceil(max(np.quantile(run_ups, 0.7), 1)))

    @cached_property
    def peaks_px(self) -> Array:
        return CURVE_PLACES_PX[self.lenses.mtf.argmax(axis=1)]

    def mtf_at(self, places_px: Array) -> Array:
        cells = np.interp(places_px, CURVE_PLACES_PX, np.arange(len(CURVE_PLACES_PX)))
        below = np.minimum(cells.astype(int), len(CURVE_PLACES_PX) - 2)
        lower, upper = (self.lenses.mtf[np.arange(len(cells)), below + one] for one in (0, 1))
        return lower + (cells - below) * (upper - lower)

    def landing(self, legs: tuple[int, ...]) -> tuple[Array, Array]:
        """Mean and variance of the place after these moves."""
        places_px, variances_px2 = self.drive.landing(
            self.habits, effect(legs, self.slack, self.run_up_steps)
        )
        return np.clip(places_px, *self.stops_px.T), variances_px2
