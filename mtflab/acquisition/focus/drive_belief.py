"""What the frames say of the focus drive: the size of its steps, and how far they can be trusted.

For each history and each habit that a drive may have, a Kalman filter holds the lens's place and four gains,
all in pixels of blur: a step, and what is added to it towards infinity, in long moves and along the travel.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array

_RAMP_STEPS = 30  # a lens that is focused by wire gathers speed over about this many


class _Habit(NamedTuple):
    """The sizes are guesses, spread so that any drive lies near one."""

    chance: float
    step_error: float  # sd, as a share of each step
    move_error: float  # and of each move
    unevenness: float = 0.1  # sd of the gains for direction and for length, as a share of the step
    least_steps: int = 1  # shorter moves are ignored
    backlash: float = 0.0  # in run-ups. Less than one run-up has no effect, since every move ends forwards
    hand_chance: float = 0.0  # in place of `chance`, where the operator turns the ring


_HABITS = np.array(
    [
        _Habit(0.4, 0.015, 0.003, 0.003),
        _Habit(0.06, 0.015, 0.003, 0.25),
        _Habit(0.04, 0.05, 0.01, 0.7),
        _Habit(0.06, 0.12, 0.01, 0.03),
        _Habit(0.1, 0.3, 0.01, 0.02),
        _Habit(0.04, 0.3, 0.03, 0.25),
        _Habit(0.02, 0.6, 0.03),
        _Habit(0.04, 0.05, 0.04),
        _Habit(0.08, 0.1, 0.12),
        _Habit(0.12, 0.15, 0.3),
        *(_Habit(0.02, 0.015, 0.003, 0.003, least) for least in (3, 5, 10)),
        *(_Habit(0.01, 0.3, 0.03, 0.1, least) for least in (3, 8)),
        *(_Habit(0.006, 0.1, 0.02, 0.02, 1, backlash) for backlash in (1.2, 1.5, 2, 2.5, 3.2)),
        *(_Habit(0.0, 0.1, error, 0.4, hand_chance=0.5) for error in (0.25, 0.5)),
    ],
    dtype=[(name, float) for name in _Habit._fields],
).view(np.recarray)
# Such a drive reaches only whole steps from where it is. Any other reaches every place, given tries.
KEEPS_COUNT = (_HABITS.step_error < 0.1) & (_HABITS.move_error < 0.02) & (_HABITS.unevenness < 0.1)


class MoveEffect(NamedTuple):
    """What some moves do under each habit, in steps."""

    terms: Array  # (habit, 3): their sum, and the sums that the gains for direction and length multiply
    variance: Array  # (habit,)
    slack: Array  # (habit,): backlash that is left to take up


def effect(legs: tuple[int, ...], slack: Array, run_up_steps: int) -> MoveEffect:
    terms, variance = np.zeros((len(slack), 3)), np.zeros(len(slack))
    before, rough_steps = slack, 0.15 * _HABITS.backlash * run_up_steps
    for steps in legs:
        turned = steps * (abs(steps) >= _HABITS.least_steps)
        left = np.clip(slack - turned, 0, _HABITS.backlash * run_up_steps)
        length_share = -np.expm1((1 - abs(steps)) / _RAMP_STEPS)
        terms += np.column_stack([turned - slack + left, np.abs(turned) / 2, turned * length_share])
        variance += _HABITS.step_error**2 * np.abs(turned) + (_HABITS.move_error * turned) ** 2
        slack = left
    # The backlash is only roughly one of the habits', which shows in a move that takes up the last of it.
    variance += ((slack != before) | (len(legs) > 1)) * (slack < rough_steps) * rough_steps**2
    return MoveEffect(terms, variance, slack)


def habit_chances(steady_odds: Array, by_hand: bool) -> Array:
    """(history, habit), before any move. `steady_odds` raise the chance of a drive that is exact."""
    chances = np.tile(_HABITS.hand_chance if by_hand else _HABITS.chance, (len(steady_odds), 1))
    chances[:, 0] *= steady_odds
    return chances / chances.sum(axis=1, keepdims=True)


def quirks(habits: Array) -> tuple[Array, Array]:
    """The least move that is made, in steps, and the backlash, in run-ups."""
    return _HABITS.least_steps[habits], _HABITS.backlash[habits]


def first_slack(run_up_steps: int) -> Array:
    return np.maximum(_HABITS.backlash - 1, 0) * run_up_steps / 2


@dataclass(frozen=True)
class DriveBelief:
    means: Array  # (history, habit, 5)
    covariances: Array  # (history, habit, 5, 5)
    chances: Array  # (history, habit)

    @classmethod
    def at(
        cls,
        places_px: Array,
        variances_px2: Array,
        gains_px: Array,
        gain_sds: Array,
        stretch_sd_per_px: float,
        chances: Array,
    ) -> "DriveBelief":
        """`gain_sds` are shares of `gains_px`."""
        means = np.zeros((len(places_px), len(_HABITS.chance), 5))
        means[..., 0], means[..., 1] = places_px[:, None], gains_px[:, None]
        shares = (gain_sds[:, None], _HABITS.unevenness, _HABITS.unevenness, stretch_sd_per_px)
        variances = np.broadcast_arrays(
            variances_px2[:, None], *((gains_px[:, None] * one) ** 2 for one in shares)
        )
        return cls(means, np.stack(variances, axis=-1)[..., None] * np.eye(5), chances)

    def __getitem__(self, chosen: Array) -> "DriveBelief":
        return DriveBelief(self.means[chosen], self.covariances[chosen], self.chances[chosen])

    def moved(self, moves: MoveEffect) -> "DriveBelief":
        rows = _rows(self.means, moves.terms)
        means, covariances = self.means.copy(), self.covariances.copy()
        means[..., 0], shared, variance = _landing(self.means, self.covariances, rows, moves.variance)
        covariances[..., 0, :] = covariances[..., :, 0] = shared
        covariances[..., 0, 0] = variance
        return DriveBelief(means, covariances, self.chances)

    def landing(self, habits: Array, moves: MoveEffect) -> tuple[Array, Array]:
        """Mean and variance of where the moves end, under one habit for each history."""
        at = np.arange(len(habits)), habits
        rows = _rows(self.means[at], moves.terms[habits])
        return _landing(self.means[at], self.covariances[at], rows, moves.variance[habits])[::2]

    def seen_at(
        self, places_px: Array, variances_px2: Array, extra_px2: Array, weights: Array
    ) -> "DriveBelief":
        """`extra_px2` (history, habit) is what a slip or an end stop adds to the move's variance."""
        covariances = self.covariances.copy()
        covariances[..., 0, 0] += extra_px2
        gains = covariances[..., 0] / (covariances[..., 0, :1] + variances_px2[:, None, None])
        means = self.means + gains * (places_px[:, None, None] - self.means[..., :1])
        covariances -= gains[..., None] * covariances[..., None, 0, :]
        chances = self.chances * (weights + 1e-30)
        return DriveBelief(means, covariances, chances / chances.sum(axis=1, keepdims=True))


def _rows(means: Array, terms: Array) -> Array:
    """The new place as a sum over the state."""
    steps = terms[..., 0]
    midway_px = means[..., 0] + steps * means[..., 1] / 2
    return np.stack(np.broadcast_arrays(1.0, steps, terms[..., 1], terms[..., 2], steps * midway_px), axis=-1)


def _landing(
    means: Array, covariances: Array, rows: Array, variance_steps2: Array
) -> tuple[Array, Array, Array]:
    shared = np.einsum("...ij,...j->...i", covariances, rows)
    variance = (shared * rows).sum(axis=-1) + variance_steps2 * (means[..., 1] ** 2 + covariances[..., 1, 1])
    return (means * rows).sum(axis=-1), shared, variance
