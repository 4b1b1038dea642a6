"""The loop of autofocus: look, weigh and move, until a frame confirms the focus or failure is clear."""

from dataclasses import replace

import numpy as np

from mtflab.acquisition.exposure import PanelNotSeenError
from mtflab.acquisition.focus.blur import USUAL_F_NUMBER, criterion_cycles_per_px, pitch_um
from mtflab.acquisition.focus.drive import Drive, legs_of
from mtflab.acquisition.focus.estimator import FocusEstimator, Observation
from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.acquisition.focus.goals import Goal
from mtflab.acquisition.focus.hints import Hints
from mtflab.acquisition.focus.meter import FocusFrame, FocusMeter, FramesSpentError
from mtflab.acquisition.focus.outcomes import Move
from mtflab.acquisition.focus.peak_hold import PeakHold
from mtflab.acquisition.focus.steering import PlannedMove, blind_course, course_of, next_move
from mtflab.core.arrays import Array
from mtflab.core.errors import MtflabError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.thin_lens import defocus_um_per_blur_um

_CONFIDENCE = 0.985
_SLOPPY_CONFIDENCE = 0.995  # many frames come near to passing, so each must be held to more
_RETURN_CONFIDENCE = 0.9
_SURE_OF_CAUSE = 0.95
_USUAL_FIRST_MOVE_UM = 32.0
# At f/8 the discs of the usual panel stay apart to 1.9 mm from focus, and at f/1.4 to 0.3 mm.
_FIRST_F_NUMBER = 8.0
_WORTH_STOPPING_DOWN = 1.4
_CORE_PX2 = 1.6
_MOST_BLIND_FRAMES = 20  # simulated hunts at f/2, with steps of 1 to 10 µm, took up to 17
_LONG_HUNT_FRAMES = 5
_TELLING_FRAMES = 14  # fewer say too little of the drive to blame it
_MOST_OPEN_GLOWS = 5
_NOISY_MTF = 0.015
_MOST_IDLE_TURNS = 5


class FocusSearch:
    """It outlasts a confirmed focus, so that a sweep and the way back use what it has learned."""

    def __init__(
        self, meter: FocusMeter, drive: Drive, criterion: str, hints: Hints, progress: Progress = SILENT
    ) -> None:
        self.meter, self.drive, self.criterion = meter, drive, criterion
        self._hints, self._progress = hints, progress
        self._rng = np.random.default_rng(0)
        self._peak_hold, self._idle_steps = PeakHold(criterion), 0
        self._has_left_stop = self._has_doubted_a_step = False
        self.sights: list[Observation] = []
        self.estimator: FocusEstimator
        self.goal: Goal

    @property
    def frequency_lp_mm(self) -> float:
        """The criterion's, as far as the pixels allow."""
        assert self.meter.last
        return 1000 * self.estimator.cycles_per_px / pitch_um(self.meter.last.frame)

    def focus(self) -> None:
        """Leaves the lens at a best focus that its last frame confirms, or raises."""
        try:
            self._begin_anywhere()
            while not self._is_confirmed(_CONFIDENCE if self._keeps_count else _SLOPPY_CONFIDENCE):
                self._give_up_if_hopeless()
                self.follow(self._next_course())
        except FramesSpentError:
            raise self._cause_of_delay() from None
        except FocusError as error:
            if error.failure is Failure.TRAVEL_SPENT and not self._is_blind(3) and self._works.mean() < 0.5:
                raise self._idle() from None
            raise

    def begin_here(self) -> None:
        """In place of `focus`, for a lens that is near focus and must stay where it is."""
        self._begin(self.meter.look())

    def return_to(self, anchor: int | None) -> None:
        """To where that frame was taken, or else to the best focus, as nearly as the frames can tell."""
        self.goal = replace(self.goal, anchor=anchor)
        while not self._is_confirmed(_RETURN_CONFIDENCE):
            self.follow(self._next_course())

    def renew(self, frames: int, steps: int = 0) -> None:
        """Each stage after the search has limits of its own."""
        self.meter.most_frames = self.meter.frame_count + frames
        self.drive.travel_steps = -steps

    def follow(self, course: PlannedMove) -> FocusFrame:
        return self.look_after(self.drive.move(course.legs))

    def look_after(self, move: Move) -> FocusFrame:
        """Takes a frame that is as open as its discs allow."""
        particles = self.goal.particles
        course = course_of(move.legs, particles)
        ends_px = course.places_px + course.sds_px * self._rng.normal(size=len(course.sds_px))
        f_number = self._aperture_for(np.abs(ends_px))
        # Inside a halo there is a sharp core, which comes to its own focus.
        sizes_px = self.meter.opening(f_number) * np.minimum(
            np.abs(ends_px), np.abs(ends_px - particles.peaks_px)
        )
        least_px2 = np.quantile(sizes_px**2 + np.minimum(particles.lenses.floors_px2, _CORE_PX2), 0.1)
        look = self.meter.look(self.drive.place, float(least_px2), f_number)
        if look.blur and len(self.sights) >= _LONG_HUNT_FRAMES and self._is_blind(len(self.sights)):
            # So many glows have thinned the histories to a few, which would pin a wrong habit on the drive.
            self.sights.clear()
            self._begin(look)
        else:
            self._observe(move, look, self.goal.anchor)
        return look

    def _observe(self, move: Move, look: FocusFrame, anchor: int | None = None) -> None:
        self.sights.append(self._hints.sight(look, self.estimator))
        self.estimator.observe(move, self.sights[-1])
        self.goal = Goal(
            self.estimator.particles(),
            self.criterion,
            self.estimator.cycles_per_px,
            anchor,
            self._is_top_noisy,
        )
        if self.drive.by_hand and look.blur and look.opening == 1:
            self._progress.note(self._peak_hold.line(look.blur, was_turned=bool(move.legs)))
            self._idle_steps = (self._idle_steps + abs(sum(move.legs))) * bool(self._peak_hold.idle_turns)

    def _begin_anywhere(self) -> None:
        meter, drive = self.meter, self.drive
        drive.move(legs_of(0, drive.run_up_steps))
        # A lens that is focused by hand starts roughly in focus, and the operator wants to see a meter.
        is_fast = meter.f_number and meter.f_number * _WORTH_STOPPING_DOWN <= _FIRST_F_NUMBER
        f_number = self._offered_from(_FIRST_F_NUMBER) if is_fast and not drive.by_hand else None
        self._begin(meter.look(0, None, f_number))

    def _begin(self, look: FocusFrame) -> None:
        meter, drive, pitch = self.meter, self.drive, pitch_um(look.frame)
        self.estimator = FocusEstimator(
            pitch * defocus_um_per_blur_um(meter.f_number or look.frame.shot.f_number or USUAL_F_NUMBER),
            criterion_cycles_per_px(meter.frequency_lp_mm, pitch),
            drive.run_up_steps,
            _USUAL_FIRST_MOVE_UM / drive.first_move_steps,
        )
        self._hints.prepare(self.estimator, look.frame)
        self._observe(Move(), look)

    def _is_confirmed(self, confidence: float) -> bool:
        """Only by a frame of the panel at the working aperture, after the drive has been seen to work."""
        last, particles = self.sights[-1], self.goal.particles
        if last.blur is None or last.opening != 1 or self.estimator.exceeded_belief:
            return False
        has_moved = np.ptp(particles.histories_px, axis=1) > self.goal.depth_px
        if np.mean(has_moved & self.goal.is_met(particles.places_px)) < confidence:
            return False
        # Only once, since two steps that do straddle the peak will always look alike.
        if self._may_have_missed_a_step and not self._has_doubted_a_step:
            self._has_doubted_a_step = True
            return False
        return True

    def _next_course(self) -> PlannedMove:
        last, particles = self.sights[-1], self.goal.particles
        if last.blur:
            return next_move(self.goal, self.drive, self._rng)
        opening = self.meter.opening(self._aperture_for(np.abs(particles.places_px)))
        if opening < last.opening / _WORTH_STOPPING_DOWN:
            return course_of((), particles)
        return blind_course(particles, self.estimator.room_px / opening, self.drive)

    def _aperture_for(self, sizes_px: Array) -> float | None:
        """None for the working aperture, which alone shows where MTF peaks."""
        size_px = np.quantile(sizes_px, 0.7 if self.sights[-1].blur else 0.97)
        excess = float(size_px) / self.estimator.room_px
        return (
            self._offered_from(self.meter.f_number * excess) if excess > 1.2 and self.meter.f_number else None
        )

    def _offered_from(self, f_number: float) -> float | None:
        offered = self.meter.smaller_apertures
        return next((one for one in offered if one >= f_number), offered[-1] if offered else None)

    def _give_up_if_hopeless(self) -> None:
        goal, particles, drive = self.goal, self.goal.particles, self.drive
        if len(self.sights) >= _MOST_BLIND_FRAMES and self._is_blind(_MOST_BLIND_FRAMES):
            raise PanelNotSeenError(self.meter.target)
        when_open = [sight.blur for sight in self.sights if sight.opening == 1]
        if len(when_open) >= _MOST_OPEN_GLOWS and not any(when_open) and not self._is_blind(len(self.sights)):
            raise FocusError(Failure.TOO_WIDE)
        if self._peak_hold.idle_turns >= _MOST_IDLE_TURNS and self._idle_steps >= drive.longest_move_steps:
            raise FocusError(Failure.RING_IDLE, frames=self._peak_hold.idle_turns)
        if not all(sight.blur for sight in self.sights[-2:]):  # a glow looks the same wherever it is taken
            return
        sizes_px, slope_offset_px = np.abs(particles.places_px), goal.slope_offset_px
        reaches_px = np.minimum(
            np.abs(particles.gains_px) * drive.longest_move_steps, np.ptp(particles.stops_px, axis=1)
        )
        if (
            not drive.by_hand
            and np.mean(reaches_px < np.maximum(slope_offset_px, 0.1 * sizes_px)) > _SURE_OF_CAUSE
        ):
            raise self._idle()
        # Only a drive that has been seen to work can be blamed for an end stop.
        beyond_px = (goal.places_px[:, None] - particles.stops_px) * [-1, 1]
        shares = np.mean(self._works[:, None] & (beyond_px > goal.depth_px), axis=0)
        if shares.max() <= _SURE_OF_CAUSE:
            return
        if self._has_left_stop:
            raise FocusError((Failure.NEAR_STOP, Failure.FAR_STOP)[shares.argmax()])
        # Very long steps go from stop to stop, past focus. A short move shows that.
        self._has_left_stop = True
        self.follow(
            course_of(drive.legs((1, -1)[shares.argmax()] * drive.first_move_steps, particles), particles)
        )
        self._give_up_if_hopeless()

    @property
    def _may_have_missed_a_step(self) -> bool:
        """Two frames alike would straddle the peak, but on a slope a dropped step gives them too."""
        if self.drive.by_hand or self.goal.anchor is not None or abs(self.drive.last_steps) != 1:
            return False
        blurs = [sight.blur for sight in self.sights[-2:] if sight.blur]
        return len(blurs) == 2 and blurs[1].is_like(blurs[0])

    @property
    def _is_top_noisy(self) -> bool:
        blurs = [sight.blur for sight in self.sights if sight.blur and sight.opening == 1]
        sharpest = sorted(blurs, key=lambda blur: -blur.mtf[-1])[:3]
        return bool(sharpest and np.median([blur.mtf_sd[-1] for blur in sharpest]) > _NOISY_MTF)

    @property
    def _keeps_count(self) -> bool:
        return bool(self.goal.particles.keeps_count.mean() > 0.3)

    @property
    def _works(self) -> Array:
        particles = self.goal.particles
        least_px = np.maximum(self.goal.slope_offset_px, 0.15 * np.abs(particles.places_px))
        return np.ptp(particles.histories_px, axis=1) > least_px

    def _is_blind(self, frames: int) -> bool:
        return not any(sight.blur for sight in self.sights[-frames:])

    def _idle(self) -> FocusError:
        return FocusError(Failure.NO_EFFECT if self.drive.does_move() else Failure.NO_RESPONSE)

    def _cause_of_delay(self) -> MtflabError:
        frames = self.meter.frame_count
        if self._is_blind(3):
            return (
                PanelNotSeenError(self.meter.target)
                if len(self.sights) >= 3
                else FocusError(Failure.FRAMES_SPENT, frames=frames)
            )
        particles, failure = self.goal.particles, Failure.FRAMES_SPENT
        if len(self.sights) >= _TELLING_FRAMES:
            if self._is_top_noisy:
                failure = Failure.NOISY
            elif self.drive.by_hand:
                failure = Failure.HEAVY_HAND
            elif self._works.mean() < 0.5:
                return self._idle()
            elif particles.needed_run_up_steps(-1) > self.drive.run_up_steps:
                failure = Failure.BACKLASH
            elif not self._keeps_count:
                failure = Failure.ERRATIC
        return FocusError(failure, frames=frames)
