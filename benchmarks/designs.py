"""`extract` and `edges` on ray-traced lens designs, open and at f/5.6.

python -m benchmarks.designs [DESIGN... | tuning | held-out] [--methods extract edges] [--apertures open 5.6]
                             [--cache FOLDER]
Rendering takes about 40 CPU minutes and the analysis 3. The cache keeps frames and truths, in 6 GB.

Shares within two sd are pooled over the designs, and a single design can fall short of them, most of all wide
open in the last tenth of the field. A share above 0.99 misses because the sd is then wider than it need be.

For `extract` the held-out half is an independent check. For `edges` it is not wholly so: normal-54-f1.8 and
gauss-58-f1.2 guided the method, and the pooled share of all fourteen set its least sd.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.frames.frame import COLOURS
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support.designs import HELD_OUT, TUNING, Case

GROUPS = {"tuning": TUNING, "held-out": HELD_OUT}
OUTER_FIELD = 0.9
CURVES = {"lateral colour": ("px", 0.1), "distortion": ("%", None), "vignetting": ("stops", None)}


@dataclass(frozen=True)
class Errors:
    """Of one channel, each (place, direction, frequency). NaN is an empty cell."""

    error: np.ndarray
    sd: np.ndarray
    height: np.ndarray  # (place,), in corner distances

    @classmethod
    def of(cls, measurement, channel, truth):
        field = measurement.fields[channel]
        values, geometry = field.on_grid(DEFAULT_FREQUENCIES_LP_MM), field.geometry
        heights = geometry.polar(*geometry.grid())[0].ravel() / geometry.corner_mm
        return cls(
            *(plane.reshape(len(heights), 2, -1) for plane in (values.value - truth, values.sd)), heights
        )

    @classmethod
    def joined(cls, parts):
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )

    @property
    def outer(self):
        return Errors(*(array[self.height > OUTER_FIELD] for array in vars(self).values()))

    @property
    def filled(self):
        return np.isfinite(self.error).mean()

    @property
    def mean(self):
        return np.nanmean(np.abs(self.error)) if self.filled else np.nan

    @property
    def covered(self):
        return np.mean(np.abs(self.error) <= 2 * self.sd) / self.filled if self.filled else np.nan

    def __str__(self):
        sd = np.nanmedian(self.sd) if self.filled else np.nan
        shares = f"{self.covered:4.0%} within two sd, {self.filled:4.0%} filled"
        return f"error {self.mean:.4f}, sd {sd:.4f}, {shares}"


def analyse(method, frames, **options):
    with tempfile.TemporaryDirectory() as out:
        (result,) = getattr(jobs, method)(frames, out, **options)
    return result


def curve_errors(case, measurement):
    """For each kind of curve, (curve, error and sd, height) from the first step on."""
    if not (curves := measurement.traits and measurement.traits.curves):
        return {}
    heights = np.array(curves.heights[1:])

    def errors(curve, truth):
        value, sd = np.array([(one.value, one.sd) for one in curve[1:]]).T
        return [value - truth, sd]

    return {
        "lateral colour": [
            errors(curve, case.true_colour_px(channel, heights))
            for channel, curve in curves.lateral_colour_px.items()
        ],
        "distortion": [errors(curves.distortion_percent, case.true_distortion_percent(heights))],
        "vignetting": [errors(curves.light_lost_stops, case.true_light_lost_stops(heights))],
    }


def measure(case):
    (measurement,) = analyse(case.method, case.frames()).measurements
    errors = {channel: Errors.of(measurement, channel, case.true_mtf(channel)) for channel in COLOURS}
    curves = curve_errors(case, measurement)
    print(
        f"      {case.method} {case!s:21} green: {errors['green']}; outer: {errors['green'].outer}",
        flush=True,
    )
    return errors, curves


def score(board, name, measured):
    greens = [errors["green"] for errors, _ in measured]
    board.lower(f"{name}, green, mean error of the worst", max(one.mean for one in greens), target=0.004)
    board.higher(f"{name}, green, share filled of the worst", min(one.filled for one in greens), target=0.9)
    for channel in COLOURS:
        pooled = Errors.joined([errors[channel] for errors, _ in measured])
        board.near(f"{name}, {channel}, within two sd", pooled.covered, ideal=0.945, target=0.045)
        board.higher(
            f"{name}, {channel}, within two sd beyond 0.9 of the field", pooled.outer.covered, target=0.9
        )
    board.record(f"{name}, green, share filled beyond 0.9 of the field", Errors.joined(greens).outer.filled)
    for kind, (unit, target) in CURVES.items():
        if not (curves := [curve for _, found in measured for curve in found.get(kind, ())]):
            continue
        for where, part in (("", slice(None)), (" at the corner", slice(-1, None))):
            error, sd = np.abs(np.hstack([np.array(curve)[:, part] for curve in curves]))
            board.lower(f"{name}, {kind}{where}, median error", np.median(error), unit, target=target)
            board.higher(f"{name}, {kind}{where}, within two sd", np.mean(error <= 2 * sd), target=0.9)


def design_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("designs", nargs="*", default=list(GROUPS))
    parser.add_argument("--methods", nargs="+", default=["extract", "edges"], choices=["extract", "edges"])
    parser.add_argument("--cache", type=Path)
    return parser


def chosen_groups(names):
    """The designs asked for, by the half that they belong to."""
    wanted = {design for name in names for design in GROUPS.get(name, [name])}
    if unknown := wanted - {*TUNING, *HELD_OUT}:
        raise SystemExit(f"Unknown designs: {', '.join(unknown)}")
    groups = {group: [design for design in designs if design in wanted] for group, designs in GROUPS.items()}
    return {group: designs for group, designs in groups.items() if designs}


def main():
    parser = design_parser(__doc__)
    parser.add_argument("--apertures", nargs="+", default=["open", "5.6"])
    board = Scoreboard(
        __file__,
        "Traced lens designs",
        "Fourteen ray-traced designs, open and at f/5.6, each with its whole field on 3000 x 2000 pixels: 12 "
        "frames of pinholes 109 px apart, or one of squares 192 px apart. Half were used for tuning.",
        parser,
        ignore=["cache"],
    )
    arguments = board.arguments
    f_numbers = [None if name == "open" else float(name) for name in arguments.apertures]
    with tempfile.TemporaryDirectory() as scratch:
        for method in arguments.methods:
            measured = {}
            for group, designs in chosen_groups(arguments.designs).items():
                cases = [
                    Case(design, f_number, method, arguments.cache or Path(scratch))
                    for design in designs
                    for f_number in f_numbers
                ]
                measured[group] = [measure(case) for case in cases]
                score(board, f"{method}, {group}", measured[group])
            if len(measured) > 1:
                score(board, f"{method}, all", [one for some in measured.values() for one in some])
    board.finish()


if __name__ == "__main__":
    main()
