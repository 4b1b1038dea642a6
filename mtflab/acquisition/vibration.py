"""A lens does not care about the shutter time, so MTF that does is vibration."""

import itertools
from collections.abc import Sequence

import numpy as np

from mtflab.acquisition.comparison import ZoneSpots, mtf_effect
from mtflab.acquisition.targets import bench_target
from mtflab.core.doubts import Code, Doubt
from mtflab.frames.decode import FrameError, read_frame
from mtflab.runs.reading import Run
from mtflab.runs.records import FrameRecord
from mtflab.stats.frame_effects import WHOLE

_LEAST_MTF_LOSS = 0.02
_FEWEST_SPOTS, _LEAST_SHARE = 24, 0.25
_AXES = ("horizontal", "vertical")


def vibration_doubt(run: Run, setting: Sequence[FrameRecord]) -> Doubt | None:
    """Compares spots between exposures. One shaken frame is not vibration, so two rounds must agree."""
    exposures_s = sorted({frame.exposure_s for frame in setting})
    takes = [[frame for frame in setting if frame.exposure_s == time] for time in exposures_s]
    rounds = list(zip(*takes, strict=False))
    if len(exposures_s) < 2 or len(rounds) < 2 or not (earlier := _changes(run, rounds[0])):
        return None
    later = _changes(run, rounds[1])
    suspects = {
        key: (change + earlier[key]) / 2 for key, change in later.items() if change * earlier.get(key, 0) > 0
    }
    if not suspects:
        return None
    (first, second, axis), change = max(suspects.items(), key=lambda item: abs(item[1]))
    worse_s, better_s = (exposures_s[one] for one in ((first, second)[:: 1 if change > 0 else -1]))
    return Doubt(
        Code.VIBRATION,
        {"axis": _AXES[axis], "loss": abs(change), "worse_s": worse_s, "better_s": better_s},
        setting[0].f_number,
        of_sweep=bool(setting[0].focus_steps),
    )


def _changes(run: Run, frames: Sequence[FrameRecord]) -> dict[tuple[int, int, int], float]:
    """The clear changes, by the indices of the two frames and of the axis."""
    surveys: dict[int, ZoneSpots] = {}
    target = bench_target(run.header.protocol.target, run.header.panel, run.header.chart)
    for index, record in enumerate(frames):
        try:
            frame = read_frame(run.path(record), run.header.pitch_um)
        except FrameError:  # the analysis reports it
            continue
        if found := target.survey(frame, next(iter(surveys.values()), None), all_channels=True):
            surveys[index] = found
    changes = {}
    for first, second in itertools.combinations(surveys, 2):
        effect = mtf_effect(surveys[first], surveys[second], _LEAST_MTF_LOSS)
        # Where a channel is clipped nearly everywhere, what is left are the spots that missed its pixels.
        known = np.isfinite(effect.differences[:, 0])
        readable = known.sum(axis=0) >= max(_FEWEST_SPOTS, _LEAST_SHARE * len(known))
        for axis, by_channel in enumerate(effect.clear_change[WHOLE]):
            if change := float(max(by_channel[readable], key=abs, default=0)):
                changes[first, second, axis] = change
    return changes
