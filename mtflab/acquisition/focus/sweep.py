"""Takes the lens through focus, by µm or by drive steps, and on until the whole field has passed."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from mtflab.acquisition.focus.drive import legs_of
from mtflab.acquisition.focus.outcomes import Move
from mtflab.acquisition.focus.search import FocusSearch
from mtflab.acquisition.focus.steering import course_to
from mtflab.core.errors import MtflabError

# In pixels of blur at the widest swept aperture. Five such places lie on a peak of MTF at 20 lp/mm.
_AUTO_SPACING_PX = 1.3
_AUTO_PLACES = (-3, -2, -1, 1, 2, 3)
_EXTENSIONS = (1.5, 2.0, 2.5, 3.0)  # each further stride, in spacings
_PAST_VERTEX_PX = 2.0  # the µm scale comes from the radius on both sides of its least
_WIDEST_SHARE = 0.8  # of the radius at which discs run into each other
_NEAR_ENOUGH = 0.4  # in spacings
_MOST_TRIES = 4  # for each place
_MOST_RECOUNT = 0.3  # in spacings

Take = Callable[[int], None]  # the frames at the present place, which is so many steps from nominal focus


def sweep_by_steps(search: FocusSearch, offsets: Sequence[int], take: Take) -> Move:
    """One pass from near to far and back, by the count alone. Gives all that the drive was told."""
    legs: tuple[int, ...] = ()
    drive, place = search.drive, 0
    search.renew(0, 4 * max(map(abs, offsets), default=0))
    for offset in (*sorted(offsets), 0):
        move = drive.move(legs_of(offset - place, 0 if legs and offset > place else 2 * drive.run_up_steps))
        legs, place = legs + move.legs, offset
        if offset:
            if move.met_limit:
                raise MtflabError(
                    f"The focus drive meets an end stop on its way to {offset:+} steps. "
                    "Start a new run with a shorter sweep, or with `sweep: auto`."
                )
            take(offset)
    return Move(legs)


class SweepByFrames:
    """A frame at each place shows where the lens really is. The search's last frame is at nominal focus."""

    def __init__(self, search: FocusSearch, offsets_um: Sequence[float], opening: float, take: Take) -> None:
        """Without `offsets_um` it chooses its own. `opening` is the search's f-number over the sweep's."""
        self._search, self._take = search, take
        self.anchor, self._origin_steps = len(search.sights) - 1, float(search.drive.place)
        self._offsets_px = sorted(
            offset_um / search.estimator.um_per_px for offset_um in offsets_um if offset_um
        )
        self._offsets_px = self._offsets_px or [_AUTO_SPACING_PX / opening * one for one in _AUTO_PLACES]
        self._spacing_px = float(np.median(np.diff(sorted([0, *self._offsets_px]))))
        self._opening = opening
        self.taken_px = {0: 0.0}  # by the steps that name each place
        self.barred: dict[
            int, float
        ] = {}  # by direction: the µm at which an end stop or the discs' size ended it

    def run(self, short_ends: Callable[[], Collection[int]]) -> None:
        """`short_ends` gives the directions in which some of the field has not yet passed through focus."""
        for offset_px in self._offsets_px:
            if offset_px < 0 or 1 not in self.barred:
                self._visit(offset_px)
        for way in (1, -1):  # the lens is at the far end, and so that comes first
            for stride in _EXTENSIONS:
                end_px = way * max(way * one for one in self.taken_px.values())
                nominal_px = float(np.median(self._search.goal.particles.histories_px[:, self.anchor]))
                is_short = way * (nominal_px + end_px) < _PAST_VERTEX_PX or way in short_ends()
                if way in self.barred or not is_short:
                    break
                self._visit(end_px + way * stride * max(self._spacing_px, self._step_px))

    @property
    def _step_px(self) -> float:
        return float(np.median(self._search.goal.particles.gains_px))

    @property
    def _here_px(self) -> float:
        particles = self._search.goal.particles
        return float(np.median(particles.places_px - particles.histories_px[:, self.anchor]))

    def _visit(self, offset_px: float) -> None:
        search, way = self._search, 1 if offset_px > 0 else -1
        if abs(offset_px) > (widest_px := _WIDEST_SHARE * search.estimator.room_px / self._opening):
            offset_px = way * widest_px
            self.barred[way] = offset_px * search.estimator.um_per_px
            if any(abs(offset_px - one) < self._spacing_px / 2 for one in self.taken_px.values()):
                return
        search.renew(3 * _MOST_TRIES)
        for _ in range(_MOST_TRIES):
            particles = search.goal.particles
            aims_px = particles.histories_px[:, self.anchor] + self._on_a_free_step(offset_px)
            search.follow(course_to(aims_px, self._spacing_px / 2, particles, search.drive))
            miss_px = self._here_px - self._on_a_free_step(offset_px)
            # Too far is let be, since to turn back would cost a sloppy drive more than it gains.
            if (
                self._is_new
                and -max(_NEAR_ENOUGH * self._spacing_px, self._step_px / 2) < miss_px < 2 * self._spacing_px
            ):
                break
        stops_px = search.goal.particles.stops_px[:, int(way > 0)]
        if np.mean(np.abs(stops_px - search.goal.particles.places_px) < self._spacing_px / 2) > 0.5:
            self.barred[way] = self._here_px * search.estimator.um_per_px
        if self._is_new:
            steps = self._name_in_steps()
            self.taken_px[steps] = self._here_px
            self._take(steps)

    def _on_a_free_step(self, offset_px: float) -> float:
        """Where one step is longer than the spacing, the places spread out to a step each."""
        return (
            offset_px * max(1, self._step_px / self._spacing_px)
            if offset_px in self._offsets_px
            else offset_px
        )

    @property
    def _is_new(self) -> bool:
        here_px = self._here_px
        return all(abs(here_px - one) > _NEAR_ENOUGH * self._spacing_px for one in self.taken_px.values())

    def _name_in_steps(self) -> int:
        """The count while it holds, since that is exact. Analysis places the frames by their blur anyway."""
        seen_steps, counted_steps = (
            self._here_px / self._step_px,
            self._search.drive.place - self._origin_steps,
        )
        if abs(seen_steps - counted_steps) * self._step_px > _MOST_RECOUNT * self._spacing_px + 0.05 * abs(
            self._here_px
        ):
            self._origin_steps += counted_steps - seen_steps
        steps = round(self._search.drive.place - self._origin_steps)
        way = 1 if self._here_px > 0 else -1
        while steps in self.taken_px:
            steps += way
        return steps
