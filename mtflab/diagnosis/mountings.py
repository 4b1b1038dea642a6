"""Repeated mountings of one lens: how far they scatter and drift, and what a sound lens says of the bench."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import scipy

from mtflab.core.figure_kinds import BY_ZONE
from mtflab.core.identity import Aspect
from mtflab.core.matching import SAME_ZOOM_POSITION, same_name, same_stop
from mtflab.core.units import stops_between
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.readings import Reading, measured_apertures
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import CORNERS, SIDES
from mtflab.results.result import Result
from mtflab.results.verdict import Figure

FEWEST_MOUNTINGS = 3
# Assumed: how alike two copies of one model answer to the same tilt of the mount.
_COPY_TO_COPY = 0.2
_OPPOSITES = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


@dataclass(frozen=True)
class Steadiness:
    count: int
    repeatability: float  # the sd of one mounting
    drift: Quantity  # the latest mountings less the earliest

    @property
    def has_drifted(self) -> bool:
        return abs(self.drift.value) > 2 * self.drift.sd


def steadiness(values: Sequence[float]) -> Steadiness | None:
    """`values` are in order of time. Scatter is taken from one to the next, which leaves drift out."""
    if len(values) < FEWEST_MOUNTINGS:
        return None
    repeatability = math.sqrt(np.mean(np.diff(values) ** 2) / 2)
    some = min(len(values) // 2, FEWEST_MOUNTINGS)
    drift = fmean(values[-some:]) - fmean(values[:some])
    return Steadiness(
        len(values), repeatability, Quantity(drift, widened(repeatability, len(values)) * math.sqrt(2 / some))
    )


def widened(sd: float, count: int) -> float:
    """So that two of it still hold 95%, although few values gave it."""
    return float(sd * scipy.special.stdtrit(count - 1, scipy.special.ndtr(2)) / 2)


class ReferenceLens:
    """A lens that is taken to be sound, so that whatever is lopsided in its results is the bench's doing."""

    def __init__(self, mountings: Sequence[FigureReader], judged: Result) -> None:
        self._mountings = sorted(mountings, key=lambda one: one.result.provenance.moment)
        self._earlier = sum(one.result.provenance.moment <= judged.provenance.moment for one in mountings)
        ours, theirs = judged.identity, mountings[0].result.identity
        self.only_widened = False  # whether a bias was met that could not be taken out
        self._same_model = same_name(ours.lens_model, theirs.lens_model) and not ours.differences(
            theirs, [Aspect.FOCAL_LENGTH], SAME_ZOOM_POSITION
        )

    def allow_for_bench(self, figure: Figure, reading: Reading) -> Reading | None:
        """The reading, less the bench's bias and with its scatter. None if the reference lacks the figure."""
        nearest = replace(figure, f_number=self._nearest_aperture(figure.f_number))
        series = self._series(nearest)
        if not (steady := steadiness(list(series.values()))):
            return None
        scatter = widened(steady.repeatability, steady.count)
        bias, doubts = self._now(series), [scatter]
        if figure.definition.is_least:
            # A fall of level may be the reference's own, so it is not taken out.
            doubts.append(steady.drift.value if steady.has_drifted else 0)
            peers = [self._series(replace(nearest, place=place)) for place in _peers(figure.place)]
            bias = bias - fmean(map(self._now, peers)) if peers and all(peers) else 0.0
        if figure.kind == "tilt":
            doubts.append(scatter / math.sqrt(FEWEST_MOUNTINGS))
        elif figure.kind not in BY_ZONE:
            # A sound lens has distortion and the like of its own. Only its lopsidedness is the bench's.
            doubts, bias = [scatter, bias * (figure.kind == "centre of sharpness")], 0.0
        elif self._same_model and same_stop(figure.f_number, nearest.f_number):
            doubts += [scatter / math.sqrt(FEWEST_MOUNTINGS), _COPY_TO_COPY * bias] if bias else []
        else:
            # Another design turns the same tilt of the mount into another loss, and a wider aperture feels
            # it more.
            wider = max((nearest.f_number or 0) / (figure.f_number or math.inf), 1)
            doubts, bias = [wider * doubt for doubt in (*doubts, bias)], 0.0
            self.only_widened = True
        bench_sd = math.hypot(*doubts)
        sd = math.hypot(reading.sd, bench_sd)
        return replace(reading, value=reading.value - bias, sd=sd, bench_sd=bench_sd, bench_bias=bias)

    def _nearest_aperture(self, f_number: float | None) -> float | None:
        latest = measured_apertures(self._mountings[-1].result)
        known = [one.f_number for one in latest if one.f_number]
        return (
            min(known, key=lambda other: stops_between(other, f_number), default=None) if f_number else None
        )

    def _series(self, figure: Figure) -> dict[int, float]:
        readings = (mounting.read(figure) for mounting in self._mountings)
        return {index: reading.value for index, reading in enumerate(readings) if reading}

    def _now(self, series: dict[int, float]) -> float:
        """The mean of the last mountings before the judged lens's, or else of the first after it."""
        nearest = sorted(series, key=lambda index: (index >= self._earlier, abs(index - self._earlier)))
        return fmean(series[index] for index in nearest[:FEWEST_MOUNTINGS])


def _peers(place: str | None) -> Sequence[str]:
    """The places in which a sound lens is equally sharp."""
    if place in SIDES:
        return place, _OPPOSITES[place]
    return list(CORNERS) if place in CORNERS else []
