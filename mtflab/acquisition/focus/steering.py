"""Chooses the next move: to focus if it is likely to arrive there, and else to where a frame teaches most."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mtflab.acquisition.focus.drive import Drive, legs_of
from mtflab.acquisition.focus.goals import Goal
from mtflab.acquisition.focus.particles import Particles
from mtflab.acquisition.focus.places import middle_and_spread
from mtflab.core.arrays import Array

_WITHIN_REACH = 2.5  # in slope offsets
# In depths of focus: see `Goal.depth_px`.
_SURE = 0.5
_SHORT, _NUDGE = (
    0.3,
    0.75,
)  # a nudge from just short of the peak stays on it, and shows that the rise has ended
_CREEP_SHARE = 0.8
_LIKELY_ARRIVAL, _WORTH_A_TRY = 0.8, 0.3
_KNOWN_PEAK_MTF = 0.02
_KNOWN_STEADY = 0.75  # the chance that a drive keeps count: 0.4 before any frame, and 0.8 with a calibration
_FIRST_SHARE = 0.7  # of the way, while the size of a step is unknown
_UNKNOWN_STEP = 0.4  # the spread of its logarithm
_MOST_GROWTH = 3  # of a move over the longest so far, while it is unknown
_MOST_STAYS, _MOST_NUDGES = 3, 4
_BLIND_COUNTS = 24
_QUANTILES = np.linspace(0.08, 0.92, 7)


class PlannedMove(NamedTuple):
    legs: tuple[int, ...]
    places_px: Array  # where it ends, for each particle
    sds_px: Array


def next_move(goal: Goal, drive: Drive, rng: np.random.Generator) -> PlannedMove:
    particles, depth_px = goal.particles, goal.depth_px
    slope_offset_px = goal.slope_offset_px * rng.uniform(0.8, 1.2)  # no two alike, so that each adds news

    def to(aims_px: Array, within_px: float) -> PlannedMove:
        return course_to(aims_px, within_px, particles, drive)

    def arrives(course: PlannedMove) -> float:
        return goal.is_met(course.places_px + course.sds_px * rng.normal(size=len(course.sds_px))).mean()

    if way := _way_off_a_barring_stop(goal, slope_offset_px):
        # Either focus lies beyond this stop, or the drive does nothing. A move away from it tells which.
        return to(
            particles.places_px + way * (3 * slope_offset_px + 0.3 * np.abs(particles.places_px)),
            slope_offset_px,
        )
    recent_px = particles.histories_px[:, -_MOST_STAYS:]
    if recent_px.shape[1] == _MOST_STAYS and np.median(np.ptp(recent_px, axis=1)) < depth_px / 2:
        # Backwards, so as to come again from the near side, unless that has just been tried in vain.
        way = 1 if drive.last_steps < -drive.first_move_steps else -1
        return to(particles.places_px + 2 * way * slope_offset_px, slope_offset_px)
    ahead_px, unsure_px = middle_and_spread(goal.ahead_px)
    is_there, stays = abs(ahead_px) < depth_px / 2, goal.is_met(particles.places_px).mean()
    if stays > _LIKELY_ARRIVAL and (rival_px := _rival_peak_px(goal)):
        return to(particles.places_px + rival_px, slope_offset_px / 2)
    # Where the peak's height is known, a frame that arrives says so, and one that does not is not wasted.
    knows_peak = middle_and_spread(particles.lenses.mtf.max(axis=1))[1] < _KNOWN_PEAK_MTF
    direct = to(goal.places_px - (0 if knows_peak else _SHORT * depth_px), depth_px)
    if arrives(direct) > (_WORTH_A_TRY if knows_peak else _LIKELY_ARRIVAL) and (not is_there or stays < 0.5):
        return direct
    if -depth_px < ahead_px < _WITHIN_REACH * goal.slope_offset_px:
        nudge = to(particles.places_px + max(_CREEP_SHARE * ahead_px, _NUDGE * depth_px), depth_px)
        loses_place = drive.by_hand or turning_error_px(particles, drive) > depth_px
        stays_on_top = arrives(nudge) > (_WORTH_A_TRY if loses_place else _LIKELY_ARRIVAL)
        if (stays_on_top and not goal.is_top_noisy) or (loses_place and ahead_px > depth_px / 2):
            return nudge
        if loses_place and stays > 0.6 and np.median(particles.gains_px) > 1.5 * depth_px:
            return course_of((), particles)
        if unsure_px < _SURE * depth_px and ahead_px > depth_px / 2:
            return direct
        has_room = np.mean(goal.places_px + slope_offset_px / 2 < particles.stops_px[:, 1]) > 0.5
        if has_room and not loses_place and (is_there or unsure_px > _SURE * depth_px):
            return to(goal.places_px + slope_offset_px, slope_offset_px / 2)
    # Short of focus by as much as the move may err, so that the next can go on without turning back.
    # A drive that is known to keep count loses nothing by turning back.
    error_px = middle_and_spread(direct.places_px - goal.places_px)[1] + np.median(direct.sds_px)
    error_px *= particles.keeps_count.mean() < _KNOWN_STEADY
    short_px = float(np.hypot(slope_offset_px, 0.8 * min(error_px, 5 * slope_offset_px)))
    return to(goal.places_px - short_px, max(short_px / 2, 0.3 * float(np.median(np.abs(goal.ahead_px)))))


def _rival_peak_px(goal: Goal) -> float:
    """On a broad top, nudges never rule out a higher peak farther off. The way to it, or 0."""
    recent_px = goal.particles.histories_px[:, -_MOST_NUDGES:]
    if recent_px.shape[1] < _MOST_NUDGES or np.median(np.ptp(recent_px, axis=1)) > goal.slope_offset_px:
        return 0.0
    doubts_px = goal.ahead_px[~goal.is_met(goal.particles.places_px)]
    rival_px = float(np.quantile(doubts_px, 0.5, method="nearest")) if len(doubts_px) else 0.0
    return rival_px if abs(rival_px) > goal.slope_offset_px / 2 else 0.0


def _way_off_a_barring_stop(goal: Goal, slope_offset_px: float) -> int:
    """1 or -1 if the lens stands at an end stop that seems to lie before focus, else 0."""
    particles = goal.particles
    for way, stops_px in zip((1, -1), particles.stops_px.T, strict=True):
        is_barred = way * (stops_px - goal.places_px) > goal.depth_px
        is_there = np.abs(particles.places_px - stops_px) < slope_offset_px + 0.05 * np.abs(
            particles.places_px
        )
        if np.mean(is_barred & is_there) > 0.5:
            return way
    return 0


def blind_course(particles: Particles, room_px: float, drive: Drive) -> PlannedMove:
    """Where the discs are likeliest to stand apart. Particles for which no move can find them have no say."""
    reaches_px = particles.gains_px * drive.longest_move_steps
    is_hopeful = (np.abs(particles.places_px) < reaches_px) & (particles.stops_px.prod(axis=1) < 0)
    farthest = drive.longest_move_steps
    counts = np.unique(np.geomspace(drive.first_move_steps, farthest, _BLIND_COUNTS).round().astype(int))
    courses = [course_of(drive.legs(int(steps), particles), particles) for steps in (*counts, *-counts)]

    def finds(course: PlannedMove) -> float:
        sds_px = np.hypot(course.sds_px, 0.1 * room_px)
        return float(
            is_hopeful
            @ (ndtr((room_px - course.places_px) / sds_px) - ndtr((-room_px - course.places_px) / sds_px))
        )

    return max(courses, key=finds)


def course_to(aims_px: Array, within_px: float, particles: Particles, drive: Drive) -> PlannedMove:
    """The move that ends near its aim for most particles. Where they disagree, the largest party wins."""
    least_steps, most_steps = 1, drive.longest_move_steps
    if middle_and_spread(np.log(np.abs(particles.gains_px)))[1] > _UNKNOWN_STEP:
        if particles.histories_px.shape[1] == 1:
            least_steps = drive.first_move_steps
            aims_px = particles.places_px + _FIRST_SHARE * (aims_px - particles.places_px)
        else:  # a move that changed nothing may have met an end stop, and need not have been too short
            most_steps = min(
                most_steps, _MOST_GROWTH * max(drive.longest_so_far_steps, 2 * drive.first_move_steps)
            )

    def merit(course: PlannedMove) -> float:
        variances = within_px**2 + course.sds_px**2
        near = np.exp(-0.5 * (course.places_px - aims_px) ** 2 / variances) / np.sqrt(variances)
        # A move into a known end stop shows nothing new.
        return float(
            np.mean(
                near * (np.abs(course.places_px - particles.places_px) > 0.1 * np.abs(particles.gains_px))
            )
        )

    best = course_of((), particles)
    for _ in range(2):  # the second time from the first's end, since steps are uneven
        wanted = np.quantile(
            sum(best.legs) + (aims_px - best.places_px) / particles.gains_px, _QUANTILES, method="nearest"
        )
        wanted = np.copysign(np.clip(np.abs(wanted), least_steps, most_steps), wanted)
        counts = sorted(set(np.round(wanted).astype(int).tolist()))
        tried = [course_of(drive.legs(one, particles), particles) for one in counts]
        best = max([*tried, best] if best.legs else tried, key=merit)
    return best


def turning_error_px(particles: Particles, drive: Drive) -> float:
    """The sd of a move back and forth by the run-up."""
    return float(np.median(course_of(legs_of(0, drive.run_up_steps), particles).sds_px))


def course_of(legs: tuple[int, ...], particles: Particles) -> PlannedMove:
    places_px, variances_px2 = particles.landing(legs)
    return PlannedMove(legs, places_px, np.sqrt(variances_px2))
