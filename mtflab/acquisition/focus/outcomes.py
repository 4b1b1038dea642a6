"""Where a move may have ended: as foreseen, after a slip, or against an end stop."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from mtflab.acquisition.focus.drive_belief import DriveBelief
from mtflab.core.arrays import Array

FREE, SLIPPED, STOPPED = range(3)

# These are guesses, and only order the explanations: frames overrule each of them.
_TRAVEL_UM = 4000.0  # the mean way to an end stop that has not been met
_SHORT_TRAVEL_CHANCE = 0.1  # a stop seldom lies before focus
_SLIP_CHANCE = 0.01  # that a move does something that no habit explains
_FALSE_LIMIT_CHANCE = 0.05  # a Nikon reports an end stop for a move that is only too small
_WRONG_STOP_CHANCE = 1e-4


class Move(NamedTuple):
    """What the drive was told between two frames."""

    legs: tuple[int, ...] = ()
    met_limit: bool = False  # as the drive reported

    @property
    def side(self) -> int:
        """Of the end stop that it may meet: 0 is the near one, and 1 the far."""
        return int(sum(self.legs) > 0)


class TravelEnds(NamedTuple):
    """Each is (history, side)."""

    places_px: Array  # the farthest so far
    stop_chances: Array  # that an end stop lies there

    @property
    def sds_px(self) -> Array:
        return np.hypot(0.02 * self.places_px, 0.1)

    def reaching(self, parents: Array, places_px: Array, is_stopped: Array, side: int) -> "TravelEnds":
        ends_px, chances = self.places_px[parents], self.stop_chances[parents]
        is_past = (places_px[:, None] - ends_px) * [-1, 1] > 2 * self.sds_px[parents]
        is_past[:, side] |= is_stopped
        chances[is_past] = 0
        chances[is_stopped, side] = 1
        return TravelEnds(np.where(is_past, places_px[:, None], ends_px), chances)


class Outcomes:
    def __init__(
        self, before: DriveBelief, after: DriveBelief, ends: TravelEnds, move: Move, um_per_px: float
    ) -> None:
        self._chances, self._ends, self._move = after.chances, ends, move
        self._sign, self._travel_px = 2 * move.side - 1, _TRAVEL_UM / um_per_px
        self._means_px, self._variances_px2 = after.means[..., 0], after.covariances[..., 0, 0]
        ways_px = self._means_px - before.means[..., 0]
        gains_px = np.abs((before.means[..., 1] * before.chances).sum(axis=1))
        # A slip is about half the way, two steps and a pixel, and twice what a move errs by anyway.
        self._slips_px2 = (ways_px / 2) ** 2 + (2 * gains_px[:, None]) ** 2 + 1 + 4 * self._variances_px2

    def densities(self, places_px: Array, variances_px2: Array) -> Array:
        """(kind, history, place), for each pixel of blur. `variances_px2` are of the places' cells."""
        shares = self._chances.astype(np.float32)[:, None]
        misses_px = (places_px - self._means_px[..., None]).astype(np.float32)
        totals_px2 = (self._variances_px2[..., None] + variances_px2).astype(np.float32)
        free = (shares @ _normal(misses_px, totals_px2))[:, 0]
        would_pass = (shares @ self._would_pass(misses_px, totals_px2))[:, 0]
        mean_px, slip_px2 = (
            (one * self._chances).sum(axis=1)[:, None] for one in (self._means_px, self._slips_px2)
        )
        slipped = _SLIP_CHANCE / np.pi / np.sqrt(slip_px2) / (1 + (places_px - mean_px) ** 2 / slip_px2)

        end_px, known, sd_px = (one[:, self._move.side, None] for one in (*self._ends, self._ends.sds_px))
        beyond_px = self._sign * (places_px - end_px)
        is_open = np.exp(-np.maximum(beyond_px, 0) / self._travel_px) * (
            1 - known * ndtr(beyond_px / sd_px - 2)
        )
        stop_here = (
            known * _normal(beyond_px, sd_px**2) + (1 - known) * (beyond_px > 0) * is_open / self._travel_px
        )
        stop_here *= np.where(self._sign * places_px < 0, known + (1 - known) * _SHORT_TRAVEL_CHANCE, 1)
        unstopped = (is_open + _WRONG_STOP_CHANCE) * (_FALSE_LIMIT_CHANCE if self._move.met_limit else 1)
        return np.stack([free * unstopped, slipped * unstopped, would_pass * stop_here])

    def by_habit(
        self, kinds: Array, parents: Array, places_px: Array, variances_px2: Array
    ) -> tuple[Array, Array]:
        """(history, habit): the variance that each outcome adds to the move's, and its likelihood."""
        misses_px = places_px[:, None] - self._means_px[parents]
        totals_px2 = self._variances_px2[parents] + variances_px2[:, None]
        # A move that ended at a stop says nothing of the size of a step.
        extras_px2 = [np.zeros(1), self._slips_px2[parents] + misses_px**2, 1e4 * (totals_px2 + misses_px**2)]
        likelihoods: list[Array] = [
            _normal(misses_px, totals_px2),
            np.ones(1),
            self._would_pass(misses_px, totals_px2),
        ]
        return np.choose(kinds[:, None], extras_px2), np.choose(kinds[:, None], likelihoods)

    def _would_pass(self, misses_px: Array, variances_px2: Array) -> Array:
        """The logistic function stands for the normal distribution's, which is slower."""
        return expit(-1.7 * self._sign * misses_px / np.sqrt(variances_px2))


def _normal(misses: Array, variances: Array) -> Array:
    return np.exp(np.maximum(-0.5 * misses * misses / variances, -60)) / np.sqrt(2 * np.pi * variances)
