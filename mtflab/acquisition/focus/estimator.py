"""One estimate of where focus lies and how surely, from every frame and every move so far.

It is a marginalised particle filter. A particle is a history: the place of each frame, and any end stop that
was met. Given a history, the lens and the drive are independent, and each is summed over exactly.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mtflab.acquisition.focus.blur import CentreBlur
from mtflab.acquisition.focus.colour_belief import ColourBelief
from mtflab.acquisition.focus.drive_belief import DriveBelief, effect, first_slack, habit_chances
from mtflab.acquisition.focus.lens_belief import LensBelief
from mtflab.acquisition.focus.outcomes import STOPPED, Move, Outcomes, TravelEnds
from mtflab.acquisition.focus.particles import Particles
from mtflab.acquisition.focus.places import PLACES_PX, WIDTHS_PX, drawn, student, thinned
from mtflab.core.arrays import Array

_HISTORIES = 500
_FEWEST_PARENTS = 12
_SURPRISING_MTF = 0.008
_DRAWS = 1000

# What is believed before any frame. These only order the guesses: frames overrule each of them.
_USUAL_START_UM, _FARTHEST_START_UM = 500.0, 4000.0
_FAR_SIDE_ODDS = 2.0  # a lens parks at infinity
_STEP_SIZES = 1.8 ** np.arange(-13, 7)  # as shares of the usual one
_STEP_SIZE_SD, _STEP_SIZES_LOG_SD = 0.3, 1.0
_ODD_STEP_CHANCE = 0.004  # of each size, which covers a motor that does nothing
_KNOWN_STEPS = (
    (0.03, 14),
    (0.15, 5),
)  # sd and odds: the calibration's own lens, and another copy or distance
_KNOWN_STEADY_ODDS = 10  # a calibration gives a step only if the drive kept count through its sweep
_STRETCH_SD_PER_UM = 0.06 / 1000  # of a step's size, along the travel
_WRONG_SIDE_SHARE = 0.05  # of the next, for a stop that would lie before focus
_PARKED_CHANCES = np.array([0.05, 0.2])  # that the lens starts at its near stop, and at its far one

# For a frame that was stopped down to keep its discs apart.
_STOPPED_SCALE_SD = 0.025
_FOCUS_SHIFT_SD_UM, _KNOWN_SHIFT_SD_UM = 25.0, 8.0
_PIXEL_PX2, _WINGS_PX2_PER_UM, _STOPPED_FLOOR_SD = 0.5, 0.022, 0.4
_USUAL_ROOM_PX = 20.0
_MISSED_CHANCE = 0.01  # that a frame shows nothing although its discs stand apart
_OVERLAP_SOFTNESS = 0.12  # in the logarithm of the radius
_GLOW_STRIDE = 3  # wider cells will do for so vague a frame


class _Cells(NamedTuple):
    """Where a frame can have been taken."""

    numbers: Array
    likelihood: Array  # the part that needs no lens
    stride: int = 1

    @property
    def places_px(self) -> Array:
        return PLACES_PX[self.numbers]

    @property
    def widths_px(self) -> Array:
        return self.stride * WIDTHS_PX[self.numbers]

    @property
    def variances_px2(self) -> Array:
        """More than a cell's own, so that a move is as likely to end on its edge as in its middle."""
        return self.widths_px**2 / 5


class KnownStep(NamedTuple):
    um: float
    relative_sd: float
    change_per_um: float  # along the travel, as a share of the step


class Observation(NamedTuple):
    """What one frame showed."""

    blur: CentreBlur | None  # None if the discs ran into each other
    opening: float = 1.0  # the working f-number over the frame's
    cue: Array | None = None  # a likelihood on PLACES_PX from elsewhere, such as a defocus calibration
    shift_um: float | None = None  # of the least radius at this opening, where a calibration knows it


class FocusEstimator:
    """`run_up_steps` is 0 where the operator turns the ring."""

    def __init__(
        self,
        um_per_px: float,
        cycles_per_px: float,
        run_up_steps: int,
        usual_step_um: float,
    ) -> None:
        self.um_per_px, self.cycles_per_px, self.run_up_steps = um_per_px, cycles_per_px, run_up_steps
        self._usual_step_um = usual_step_um
        self.known_step: KnownStep | None = None  # from a calibration, before the first frame
        self._rng = np.random.default_rng(0)  # the same frames always give the same moves
        self.lens = LensBelief(cycles_per_px, self._rng)
        self.colour = ColourBelief(um_per_px)
        self.room_px = _USUAL_ROOM_PX
        self._seen: list[tuple[Move, _Cells]] = []
        self._highest_mtf = np.inf  # that the lens was thought able to give
        self.exceeded_belief = False  # by the last frame

    def observe(self, move: Move, sight: Observation) -> None:
        self._seen.append((move, self._cells(sight)))
        parents = self._filter(len(self._seen) - 1)
        self.exceeded_belief = bool(
            sight.blur and sight.opening == 1 and sight.blur.mtf[-1] > self._highest_mtf
        )
        if self.exceeded_belief or parents < _FEWEST_PARENTS:
            # The right history may have been dropped as unlikely. Now the lens is better known.
            for number in range(len(self._seen)):
                self._filter(number)

    def _filter(self, number: int) -> float:
        """Takes in one frame. Gives the effective number of histories that survive it."""
        move, cells = self._seen[number]
        histories = self._histories if number else np.empty((1, 0), int)
        by_lens = self.lens.likelihood(histories, cells.numbers) * self.colour.likelihood(
            histories, cells.numbers
        )
        by_lens /= by_lens.max()
        if number:
            return self._advance(move, cells, by_lens)
        self._begin(cells, by_lens[0])
        return np.inf

    def particles(self) -> Particles:
        chosen = self._rng.choice(len(self._weights), _DRAWS, p=self._weights)
        drive = self._drive[chosen]
        lenses = self.lens.draw(self._histories[chosen])
        self._highest_mtf = float(np.quantile(lenses.mtf.max(axis=1), 0.95)) + _SURPRISING_MTF
        return Particles(
            PLACES_PX[self._histories[chosen]],
            drive,
            drawn(drive.chances, self._rng),
            lenses,
            np.where(self._ends.stop_chances[chosen] > 0.5, self._ends.places_px[chosen], [-np.inf, np.inf]),
            self._slack,
            self.run_up_steps,
        )

    def _cells(self, sight: Observation) -> _Cells:
        likelihood = np.ones(len(PLACES_PX)) if sight.cue is None else sight.cue
        sizes_px = np.abs(PLACES_PX + (sight.shift_um or 0) / self.um_per_px)
        if sight.blur is None:
            overlap = np.log(sizes_px * sight.opening / self.room_px + 1e-9)
            likelihood = likelihood * np.maximum(expit(overlap / _OVERLAP_SOFTNESS), _MISSED_CHANCE)
            numbers = np.arange(1, len(PLACES_PX), _GLOW_STRIDE)
            return _Cells(numbers, likelihood[numbers], _GLOW_STRIDE)
        self.room_px = sight.blur.room_px
        self.colour.add(len(self._seen), sight.blur, sight.opening)
        if sight.opening == 1:
            numbers = self.lens.add(len(self._seen), sight.blur)
        else:
            size_px, sd_px = self._size_when_open(sight.blur, sight)
            likelihood = likelihood * student(((sizes_px - size_px) / sd_px) ** 2)
            numbers = np.flatnonzero(likelihood > 1e-4 * likelihood.max())
        return _Cells(numbers, likelihood[numbers])

    def _size_when_open(self, blur: CentreBlur, sight: Observation) -> tuple[float, float]:
        """With its sd. At a small aperture, little is left in focus but diffraction's wings and the pixel."""
        floor_px2 = _PIXEL_PX2 + _WINGS_PX2_PER_UM * self.um_per_px / sight.opening
        excess_px2 = max(blur.mean_square_px2 - floor_px2, 0)
        excess_sd_px2 = np.hypot(_STOPPED_FLOOR_SD * floor_px2, blur.mean_square_sd_px2)
        size_px, larger_px = np.sqrt([excess_px2, excess_px2 + excess_sd_px2]) / sight.opening
        shift_sd_um = _FOCUS_SHIFT_SD_UM if sight.shift_um is None else _KNOWN_SHIFT_SD_UM
        shift_sd_px = shift_sd_um / self.um_per_px * (1 - sight.opening**2)
        return size_px, math.hypot(larger_px - size_px, _STOPPED_SCALE_SD * size_px, shift_sd_px)

    def _begin(self, cells: _Cells, by_lens: Array) -> None:
        starts_um = cells.places_px * self.um_per_px
        prior = cells.widths_px * np.where(starts_um > 0, _FAR_SIDE_ODDS, 1)
        prior /= (1 + (starts_um / _USUAL_START_UM) ** 2) * (1 + (starts_um / _FARTHEST_START_UM) ** 6)
        sizes_um, sds, chances = self._step_sizes()
        weights = np.outer(prior * cells.likelihood * by_lens, chances).ravel()
        kept, weights = thinned(weights, 2 * _HISTORIES, self._rng.random(weights.size))
        at, size = np.unravel_index(kept, (len(prior), len(chances)))
        self._histories, self._slack = cells.numbers[at, None], first_slack(self.run_up_steps)
        stretch_sd_per_um = max(_STRETCH_SD_PER_UM, self.known_step.change_per_um if self.known_step else 0)
        self._drive = DriveBelief.at(
            cells.places_px[at],
            cells.variances_px2[at],
            sizes_um[size] / self.um_per_px,
            sds[size],
            stretch_sd_per_um * self.um_per_px,
            habit_chances(np.where(size >= len(_STEP_SIZES), _KNOWN_STEADY_ODDS, 1), not self.run_up_steps),
        )
        ends_px = np.tile(cells.places_px[at, None], 2)
        self._ends = TravelEnds(
            ends_px, np.where(ends_px * [-1, 1] > 0, 1, _WRONG_SIDE_SHARE) * _PARKED_CHANCES
        )
        self._weigh(weights, by_lens[at])

    def _step_sizes(self) -> tuple[Array, Array, Array]:
        """Sizes in µm, their relative sds and their chances."""
        chances = np.exp(-0.5 * (np.log(_STEP_SIZES) / _STEP_SIZES_LOG_SD) ** 2)
        chances = chances / chances.sum() + _ODD_STEP_CHANCE
        sizes = np.column_stack(
            np.broadcast_arrays(self._usual_step_um * _STEP_SIZES, _STEP_SIZE_SD, chances)
        )
        if known := self.known_step:
            known_sizes = [[known.um, np.hypot(known.relative_sd, sd), odds] for sd, odds in _KNOWN_STEPS]
            sizes = np.vstack([sizes, *known_sizes])
        return sizes[:, 0], sizes[:, 1], sizes[:, 2]

    def _advance(self, move: Move, cells: _Cells, by_lens: Array) -> float:
        moves = effect(move.legs, self._slack, self.run_up_steps)
        drive, self._slack = self._drive.moved(moves), moves.slack
        outcomes = Outcomes(self._drive, drive, self._ends, move, self.um_per_px)
        weights = outcomes.densities(cells.places_px, cells.variances_px2)
        weights *= self._bases[:, None] * by_lens * cells.likelihood * cells.widths_px
        kept, kept_weights = thinned(weights.ravel(), _HISTORIES, self._rng.random(weights.size))
        kinds, parents, at = np.unravel_index(kept, weights.shape)
        seen = cells.places_px[at], cells.variances_px2[at]
        self._histories = np.column_stack([self._histories[parents], cells.numbers[at]])
        self._drive = drive[parents].seen_at(*seen, *outcomes.by_habit(kinds, parents, *seen))
        self._ends = self._ends.reaching(parents, seen[0], kinds == STOPPED, move.side)
        self._weigh(kept_weights, by_lens[parents, at])
        return float(1 / (np.bincount(parents, self._weights) ** 2).sum())

    def _weigh(self, weights: Array, by_lens: Array) -> None:
        self._weights = weights / weights.sum()
        # The lens's part is summed anew at every frame, over lenses that suit that frame too.
        self._bases = self._weights / by_lens
        self._bases /= self._bases.max()
