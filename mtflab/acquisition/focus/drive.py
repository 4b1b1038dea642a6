"""Moves the focuser so that its gears always bear on the same side, and never without limit."""

import math

from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.acquisition.focus.outcomes import Move
from mtflab.acquisition.focus.particles import Particles
from mtflab.acquisition.shutter import retrying
from mtflab.config.protocol import FocusSettings
from mtflab.core.progress import Progress
from mtflab.devices.errors import TravelLimitError
from mtflab.devices.interfaces import Devices, Focuser
from mtflab.devices.manual import TURNS_STEPS, ManualFocuser

# In first moves. A Canon takes 0.3 s for a step, so that the default's longest move lasts five minutes.
_LONGEST_MOVE = 128
_MOST_TRAVEL = 1024
_MOST_RUN_UPS = 100


def legs_of(steps: int, run_up_steps: int) -> tuple[int, ...]:
    """A move that ends towards infinity. The run-up lies on the near side, where a lens has most travel."""
    if not run_up_steps:
        return (steps,) if steps else ()
    return (min(steps, 0) - run_up_steps, max(steps, 0) + run_up_steps)


class Drive:
    """A motor."""

    by_hand = False

    def __init__(self, focuser: Focuser, settings: FocusSettings, progress: Progress) -> None:
        self._focuser, self._progress = focuser, progress
        self.run_up_steps, self.first_move_steps = settings.backlash_steps, settings.first_move_steps
        self.longest_move_steps = _LONGEST_MOVE * self.first_move_steps
        self._most_travel_steps = _MOST_TRAVEL * self.first_move_steps + _MOST_RUN_UPS * self.run_up_steps
        self.place = 0  # the sum of all moves, which is only a hint of where the lens is
        self.travel_steps = self.longest_so_far_steps = self.last_steps = 0
        self.has_met_limit = False

    def does_move(self) -> bool:
        """For when the frames show nothing. A stepper does, and so does a drive that meets its end stop."""
        facts = self._focuser.facts
        if facts.step_mm is None and facts.reports_end_stops and not self.has_met_limit:
            self.has_met_limit = not all(self._move(-self.longest_move_steps) for _ in range(2))
        return facts.step_mm is not None or self.has_met_limit

    def legs(self, steps: int, particles: Particles) -> tuple[int, ...]:
        return legs_of(steps, particles.needed_run_up_steps(steps))

    def move(self, legs: tuple[int, ...]) -> Move:
        if self.travel_steps + sum(map(abs, legs)) > self._most_travel_steps:
            raise FocusError(Failure.TRAVEL_SPENT, travel_steps=self.travel_steps)
        made = [self._move_as_far_as_possible(steps) for steps in legs]
        self.has_met_limit |= not all(made)
        self.place, self.last_steps = self.place + sum(legs), sum(legs)
        self.longest_so_far_steps = max(self.longest_so_far_steps, abs(sum(legs)))
        self.travel_steps += sum(map(abs, legs))
        return Move(legs, met_limit=not all(made))

    def _move_as_far_as_possible(self, steps: int) -> bool:
        """A rail refuses a move that would pass its limit, so a refused one is tried in halves."""
        if self._move(steps):
            return True
        while steps := int(steps / 2):
            self._move(steps)
        return False

    def _move(self, steps: int) -> bool:
        try:
            retrying(lambda: self._focuser.move(steps), self._progress)
        except TravelLimitError:
            return False
        return True


class Ring(Drive):
    """The operator's hand, whose turns have a direction and only a rough size."""

    by_hand = True

    def __init__(self, devices: Devices, settings: FocusSettings, progress: Progress) -> None:
        super().__init__(ManualFocuser(devices.operator), settings, progress)
        self._automation = devices.automation
        self.run_up_steps, self.first_move_steps, self.longest_move_steps = 0, TURNS_STEPS[1], TURNS_STEPS[-1]

    def legs(self, steps: int, particles: Particles) -> tuple[int, ...]:
        size = min(TURNS_STEPS, key=lambda turn: abs(math.log(turn / abs(steps))))
        return (size if steps > 0 else -size,)

    def _move(self, steps: int) -> bool:
        self._focuser.move(steps)
        if self._automation:
            self._automation.turn_ring(steps)
        return True
