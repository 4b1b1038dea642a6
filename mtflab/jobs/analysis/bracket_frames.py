"""Sorts the frames of a focus bracket into its positions, from near to far, and measures each."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtflab.aberrations.bracket_places import central_mtf
from mtflab.aberrations.bracket_scale import FEWEST_POSITIONS
from mtflab.core.channels import leading_channel
from mtflab.core.doubts import FramesDisagreeError
from mtflab.core.errors import InputError
from mtflab.diagnosis.focal_surface import FOCUS_LP_MM
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.analysis.options import BracketOptions
from mtflab.results.result import FrameUse, Measurement

_UNLIKE = "It does not agree with the shortest exposure at its position."
_BLIND = "The middle of the frame is too blurred to measure, so the position cannot be placed."

Measure = Callable[[Sequence[FrameInfo]], Measurement]
Sort = Callable[[Sequence[FrameInfo]], list[list[FrameInfo]]]


@dataclass(frozen=True)
class Bracketing:
    """What the user says of a bracket."""

    reverse: bool
    positions: tuple[float, ...] | None
    step_um: float | None

    @classmethod
    def of(cls, options: BracketOptions) -> "Bracketing | None":
        """None without `through_focus`."""
        reverse, positions, step_um = options.get("reverse"), options.get("positions"), options.get("step_um")
        if not options.get("through_focus"):
            if reverse or positions is not None or step_um is not None:
                raise InputError(
                    "--reverse, --positions and --step-um describe a bracket. Add --through-focus."
                )
            return None
        if step_um is not None and not 0 < step_um < math.inf:
            raise InputError(f"--step-um must be above 0, not {step_um:g}. --reverse turns the direction.")
        return cls(bool(reverse), None if positions is None else _numbers(positions), step_um)


class Position(NamedTuple):
    frames: list[FrameInfo]
    stated: float | None  # its position, turned to rise from near to far
    measurement: Measurement | None = None
    cause: str = ""  # of there being none

    @property
    def name(self) -> str:
        return self.frames[0].path.name


def sorted_positions(
    frames: Sequence[FrameInfo], bracketing: Bracketing, sort: Sort
) -> tuple[list[Position], str]:
    """From near to far, and a sentence on how that direction was taken."""
    frames, way = _in_shooting_order(frames), -1 if bracketing.reverse else 1
    stated = [info.shot.focuser_position for info in frames]
    ways = ("from near to far", "from far to near")[::way]
    if bracketing.positions:
        each, rest = divmod(len(frames), len(bracketing.positions))
        if rest:
            raise InputError(
                f"--positions lists {len(bracketing.positions)} for {len(frames)} frames. Give one for each "
                "frame, or one for each position if all have as many frames."
            )
        counts = [way * one for one in bracketing.positions for _ in range(each)]
        direction = f"The given positions were taken to rise {ways[0]}."
    elif None not in stated and len(set(stated)) > 1:
        # A focuser counts up as it racks out, and a sensor farther from the lens is sharp on nearer things.
        counts = [-way * (one or 0) for one in stated]
        moves = "towards" if bracketing.reverse else "away from"
        direction = f"A higher focuser position was taken to move the sensor {moves} the lens."
    elif bracketing.step_um:
        raise InputError("--step-um needs positions, and the frames state none. List them with --positions.")
    else:
        direction = f"The frames were taken to be shot {ways[0]}, beginning with {frames[0].path.name}."
        return [Position(some, None) for some in sort(frames)][::way], direction
    by_count = itertools.groupby(sorted(zip(counts, frames, strict=True), key=_first), _first)
    return [Position([info for _, info in pairs], count) for count, pairs in by_count], direction


def measured(positions: Sequence[Position], measure: Measure) -> list[Position]:
    """Only the sharpest so far keeps its PSFs. The middle comes first, since sharp PSFs are small."""
    done = list(positions)
    for at in sorted(range(len(done)), key=lambda at: abs(2 * at + 1 - len(done))):
        try:
            done[at] = done[at]._replace(measurement=of_those_that_agree(done[at].frames, measure))
        except InputError as error:
            done[at] = done[at]._replace(cause=str(error))
        best = sharpest(done)
        done = [
            one._replace(measurement=replace(one.measurement, psfs=None))
            if one.measurement and index != best
            else one
            for index, one in enumerate(done)
        ]
    return done


def without_blind_ends(positions: Sequence[Position]) -> list[Position]:
    """Nothing places an end whose centre is not measured: the field only tells between known neighbours."""
    seen = [at for at, one in enumerate(positions) if one.measurement and _central_mtf(one.measurement) > 0]
    if len(seen) < FEWEST_POSITIONS:  # which is refused, with its own cause
        return list(positions)
    return [
        one._replace(measurement=None, cause=_BLIND)
        if one.measurement and one.stated is None and not seen[0] <= at <= seen[-1]
        else one
        for at, one in enumerate(positions)
    ]


def of_those_that_agree(frames: Sequence[FrameInfo], measure: Measure) -> Measurement:
    """Clipping may change a defocused disc's shape, and then the shortest exposure serves alone."""
    try:
        return measure(frames)
    except FramesDisagreeError:
        shortest_s = min(info.shot.exposure_s or 0 for info in frames)
        longer = [info for info in frames if (info.shot.exposure_s or 0) > shortest_s]
        if not longer:
            raise
    measurement = measure([info for info in frames if (info.shot.exposure_s or 0) == shortest_s])
    unused = (FrameUse(info.path.name, info.shot.exposure_s, _UNLIKE) for info in longer)
    return replace(measurement, frames=(*measurement.frames, *unused))


def sharpest(positions: Sequence[Position]) -> int:
    """Which has the highest MTF at the centre."""
    return int(np.argmax([_central_mtf(one.measurement) if one.measurement else -1 for one in positions]))


def _central_mtf(measurement: Measurement) -> float:
    field = measurement.fields[leading_channel(measurement.fields)]
    return float(np.interp(FOCUS_LP_MM, field.frequencies_lp_mm, np.nan_to_num(central_mtf(field))))


def _in_shooting_order(frames: Sequence[FrameInfo]) -> list[FrameInfo]:
    """By the camera's clock. Else as given, except that a folder or a shell lists 10 before 2."""
    ordered = list(frames)
    if (paths := [info.path for info in frames]) == sorted(paths):
        ordered.sort(key=lambda info: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(info.path)))
    if all(info.shot.taken_at for info in frames):
        ordered.sort(key=lambda info: info.shot.taken_at or "")
    return ordered


def _first(pair: tuple[float, FrameInfo]) -> float:
    return pair[0]


def _numbers(given: str | Sequence[float]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        numbers = ()
    if not (numbers and all(map(math.isfinite, numbers))):
        raise InputError(f"--positions takes numbers with commas, such as 0,10,20,30,40, not '{given}'.")
    return numbers
