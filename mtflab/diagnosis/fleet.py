"""Many copies of one lens: their spread, their order, and limits that would suit them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import numpy as np

from mtflab.core.arrays import robust_sd
from mtflab.core.coordinates import DIRECTIONS
from mtflab.diagnosis.asked_figures import PAIRS
from mtflab.diagnosis.entries import Entry
from mtflab.diagnosis.figure_judge import GUARD_SDS
from mtflab.diagnosis.mountings import widened
from mtflab.diagnosis.readings import Reading
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import CORNERS, WELL_COVERED
from mtflab.results.verdict import Figure

FEWEST_COPIES, FEWEST_FOR_LIMITS = 3, 5
LEVELS = ("centre", "mid-field", "weakest corner")  # the columns that copies are ranked by
_OUTLIER_SDS = 3.0


@dataclass(frozen=True)
class Copy:
    name: str
    figures: dict[str, Quantity]  # by column; one that was not measured is missing
    weakest_corner: str | None
    score: Quantity | None
    rank: int | None  # None with a part of the field unmeasured
    could_rank: tuple[int, int] | None  # the best and worst that the uncertainty allows
    stands_out: tuple[str, ...]  # the columns in which it is worse than the rest by far


@dataclass(frozen=True)
class Spread:
    least: float
    median: float
    greatest: float
    sd: float  # of the bulk, unmoved by a bad copy


@dataclass(frozen=True)
class Fleet:
    copies: tuple[Copy, ...]  # best first
    spreads: dict[str, Spread]
    notes: tuple[str, ...]


def headline_figures(entry: Entry, frequency: float) -> tuple[dict[str, Quantity], str | None]:
    """The columns of a fleet's or a history's table, and which corner is the weakest."""
    columns = {
        zone: _covered(entry.read(Figure("mtf", zone, frequency_lp_mm=frequency))) for zone in LEVELS[:2]
    }
    weakest, columns[LEVELS[2]] = _weakest_corner(entry, frequency, None)
    for one, other in (*PAIRS["left-right"], *PAIRS["top-bottom"]):
        columns[f"{one} minus {other}"] = entry.read(
            Figure("asymmetry", one, other, frequency_lp_mm=frequency)
        )
    columns["tilt (µm)"] = entry.read(Figure("tilt"))
    return {name: Quantity(found.value, found.sd) for name, found in columns.items() if found}, weakest


def survey(entries: Sequence[Entry], frequency: float) -> Fleet:
    """`entries` are comparable, and one for each copy."""
    rows = [headline_figures(entry, frequency) for entry in entries]
    by_column: dict[str, list[float]] = {}
    for figures, _ in rows:
        for column, figure in figures.items():
            by_column.setdefault(column, []).append(figure.value)
    spreads = {
        name: Spread(min(values), median(values), max(values), float(robust_sd(np.array(values))))
        for name, values in by_column.items()
    }
    scores = [_score(figures) for figures, _ in rows]
    copies = [
        Copy(
            entry.name,
            figures,
            weakest,
            score,
            *_rank(score, list(filter(None, scores))),
            tuple(
                name
                for name, figure in figures.items()
                if _stands_out(name, figure, spreads[name], len(by_column[name]))
            ),
        )
        for entry, (figures, weakest), score in zip(entries, rows, scores, strict=True)
    ]
    notes = list(_shared_leans(rows, spreads))
    if unranked := scores.count(None):
        notes.append(
            f"Not ranked: {unranked} of {len(copies)}, for lack of figures in a zone. Repeat with the target "
            "reaching into every corner."
        )
    return Fleet(tuple(sorted(copies, key=lambda copy: copy.rank or math.inf)), spreads, tuple(notes))


def proposed_rules(entries: Sequence[Entry], frequency: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """(section, rule) for a limits file: three sd beyond the median copy, plus a verdict's margin."""
    for zone in ("centre", "mid-field", "corners"):
        for direction in DIRECTIONS:
            readings = [
                _weakest_corner(entry, frequency, direction)[1]
                if zone == "corners"
                else _covered(entry.read(Figure("mtf", zone, None, None, direction, frequency)))
                for entry in entries
            ]
            if len(found := list(filter(None, readings))) >= FEWEST_FOR_LIMITS:
                values = np.array([reading.value for reading in found])
                least = math.floor(100 * (np.median(values) - _allowance(found, robust_sd(values)))) / 100
                if least > 0:
                    yield (
                        "mtf",
                        {"zone": zone, "direction": direction, "frequency": frequency, "at_least": least},
                    )
    for name, pairs in PAIRS.items():
        figures = [
            Figure("asymmetry", *pair, None, direction, frequency)
            for pair in pairs
            for direction in DIRECTIONS
        ]
        if (most := _greatest_size(entries, figures)) and most < 0.99:
            yield (
                "asymmetry",
                {"between": name, "frequency": frequency, "at_most": math.ceil(100 * most) / 100},
            )


def proposed_tilt_um(entries: Sequence[Entry]) -> int | None:
    most = _greatest_size(entries, [Figure("tilt", place) for place in ("right", "bottom")])
    # Two components make a size that is larger than either.
    return math.ceil(1.15 * most) if most else None


def _greatest_size(entries: Sequence[Entry], figures: Sequence[Figure]) -> float | None:
    """For figures that are zero in a perfect copy."""
    allowances = []
    for figure in figures:
        if len(found := list(filter(None, (entry.read(figure) for entry in entries)))) >= FEWEST_FOR_LIMITS:
            about_zero = np.outer([1, -1], [one.value for one in found])
            allowances.append(_allowance(found, robust_sd(about_zero)))
    return max(allowances, default=None)


def _allowance(readings: Sequence[Reading], spread: float) -> float:
    sd = median(reading.sd for reading in readings)
    return _OUTLIER_SDS * widened(max(spread, sd), len(readings)) + GUARD_SDS * sd


def _covered(reading: Reading | None) -> Reading | None:
    return reading if reading and reading.coverage >= WELL_COVERED else None


def _weakest_corner(
    entry: Entry, frequency: float, direction: str | None
) -> tuple[str | None, Reading | None]:
    read = {
        corner: found
        for corner in CORNERS
        if (found := _covered(entry.read(Figure("mtf", corner, None, None, direction, frequency))))
    }
    if len(read) < len(CORNERS):
        return None, None
    return min(read.items(), key=lambda item: item[1].value)


def _score(figures: dict[str, Quantity]) -> Quantity | None:
    if not all(name in figures for name in LEVELS):
        return None
    return Quantity(fmean(figures[name].value for name in LEVELS), fmean(figures[name].sd for name in LEVELS))


def _rank(score: Quantity | None, scores: Sequence[Quantity]) -> tuple[int | None, tuple[int, int] | None]:
    if not score:
        return None, None
    leads = np.array([(other.value - score.value) / math.hypot(other.sd, score.sd, 1e-9) for other in scores])
    return 1 + int(np.sum(leads > 0)), (1 + int(np.sum(leads > 2)), int(np.sum(leads >= -2)))


def _stands_out(column: str, figure: Quantity, spread: Spread, count: int) -> bool:
    if count < FEWEST_FOR_LIMITS:
        return False
    worse = spread.median - figure.value if column in LEVELS else abs(figure.value) - abs(spread.median)
    return worse > _OUTLIER_SDS * widened(max(spread.sd, figure.sd), count)


def _shared_leans(
    rows: Sequence[tuple[dict[str, Quantity], str | None]], spreads: dict[str, Spread]
) -> Iterator[str]:
    for name, spread in spreads.items():
        figures = [figures[name] for figures, _ in rows if name in figures]
        if " minus " in name and len(figures) >= FEWEST_FOR_LIMITS:
            median_sd = math.hypot(
                widened(spread.sd, len(figures)) * 1.25 / math.sqrt(len(figures)),
                median(one.sd for one in figures),
            )
            if abs(spread.median) > _OUTLIER_SDS * median_sd:
                softer = name.split(" minus ")[spread.median > 0]
                yield (
                    f"The copies share a softer {softer} side (median {abs(spread.median):.2f}). "
                    "Suspect the camera's mount or the bench before the lenses."
                )
