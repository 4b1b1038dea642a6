"""Finds a shutter time at which a frame can be read."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mtflab.config.protocol import Target
from mtflab.core.errors import MtflabError
from mtflab.frames.frame import LINEAR_SHARE, Frame

CLIPPED_FRACTION = LINEAR_SHARE
LEAST_PAPER_LEVEL = 0.15  # at which a chart is read well
# For a camera whose shutter is set by hand.
_DIAL_EXPOSURES_S = (*(1 / n for n in (2000, 1000, 500, 250, 125, 60, 30, 15, 8, 4, 2)), 1, 2, 4, 8, 15, 30)
_BLIND_FACTOR = 16
_CLIPPED_FACTOR = 8
_MOST_TRIES = 8

Seen = TypeVar("Seen")


class PanelNotSeenError(MtflabError):
    def __init__(self, target: Target = "panel") -> None:
        super().__init__(
            "No sharp squares were found in the frame. Check that the chart is lit and in view and the lens "
            "cap is off, and focus roughly by hand."
            if target == "chart"
            else f"No pinholes were found in the frame. Check that the {target} is lit and in view and the "
            "lens cap is off, and focus roughly by hand, so that the points do not run into each other."
        )


class Trial(NamedTuple, Generic[Seen]):
    exposure_s: float
    level: float  # of what matters in the frame: 0 is black, 1 is clipped
    seen: Seen | None  # None if what is looked for is not in the frame


def offered_exposures_s(listed: Sequence[float], longest_s: float) -> list[float]:
    """The camera's times up to `longest_s`, and at least its shortest."""
    times = sorted(listed or _DIAL_EXPOSURES_S)
    return [time for time in times if time <= longest_s * 1.01] or times[:1]


def first_guess_s(f_number: float, iso: int) -> float:
    """For the paper's holes on a light box of a few thousand cd/m², or a chart at 1,000 lux."""
    return f_number**2 / 500 * 100 / iso


def longest_within(offered_s: Sequence[float], limit_s: float) -> float:
    return max((time for time in offered_s if time <= limit_s * 1.001), default=min(offered_s))


def frame_level(frame: Frame, quantile: float) -> float:
    # An odd stride meets every colour.
    stride = max(int(np.sqrt(frame.pixels.size / 100_000)), 1) | 1
    black = float(np.mean(frame.black))
    return float(np.quantile(frame.pixels[::stride, ::stride], quantile) - black) / (frame.white - black)


def paper_level(frame: Frame) -> float:
    """Of a chart's brightest part. A lamp or a glint beside it may clip."""
    return frame_level(frame, 0.98)


def seek_exposure(
    attempt: Callable[[float], Trial[Seen]],
    offered_s: Sequence[float],
    first_s: float,
    least_level: float,
    aim_level: float,
) -> Trial[Seen]:
    """Tries shutter times until one is unclipped and reaches `least_level`, or none is left to try."""
    trials = [attempt(longest_within(offered_s, first_s))]
    while len(trials) < _MOST_TRIES:
        exposure_s, level, seen = trials[-1]
        if level >= CLIPPED_FRACTION:
            wanted_s = exposure_s / _CLIPPED_FACTOR
        elif seen is None:
            # A bright background with no points on it only gets worse with more light.
            wanted_s = exposure_s * (_BLIND_FACTOR if level < 0.05 else 1 / _BLIND_FACTOR)
        elif level < least_level:
            wanted_s = exposure_s * aim_level / max(level, 1e-4)
        else:
            break
        next_s = longest_within(offered_s, wanted_s)
        if any(trial.exposure_s == next_s for trial in trials):
            break
        trials.append(attempt(next_s))
    readable = [trial for trial in trials if trial.seen is not None]
    unclipped = [trial for trial in readable if trial.level < CLIPPED_FRACTION]
    if unclipped:
        return max(unclipped, key=lambda trial: trial.level)
    return min(readable or trials, key=lambda trial: trial.exposure_s)
