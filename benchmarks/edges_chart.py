"""The chart as a whole test: skew, distortion, lateral colour, vignetting, and upright and turned grids.

python -m benchmarks.edges_chart [upright] [turned] [colour] [--designs NAME...] [--cache FOLDER]
Rendering takes about 6 CPU minutes, and the analysis half a minute. The cache keeps frames and truths.

The designs were held out from development. Each has 25 µm of tilt, 5 µm of coma on the axis, and its
centre moved by 8% of the half-diagonal, and the chart is skewed by 2°. The double Gauss designs are at f/2.8,
and the others are open. The simulator decentres a lens by moving the centre of its aberrations, and the fit
for upright grids looks for such a centre, so real decentring may cost more than is shown here.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.field_errors import post_fields
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.diagnosis.skew import skew_deg
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support.designs import HELD_OUT
from support.faulty_designs import SCORED_NODES, ChartCase

TURNS_DEG = (5.0, -39.0)
IN_COLOUR = ("gauss-52-f1.4", "normal-54-f1.8", "wide-29-f1.4", "wide-35-f1.8", "tele-124-f2.9")
TURNED = ("normal-54-f1.8", "wide-35-f1.8")


def case_of(design, cache, **options):
    return ChartCase.of(design, 2.8 if design.startswith("gauss") else None, cache, **options)


def upright_case(design, cache):
    return case_of(design, cache, pattern="mono", turn_deg=TURNS_DEG[0])


def colour_case(design, cache):
    return case_of(design, cache, pattern="RGGB", size_px=(1920, 1280), period_px=160)


def field_errors(field, truth):
    values = field.on_grid(DEFAULT_FREQUENCIES_LP_MM)
    return values.value[SCORED_NODES] - truth, values.sd[SCORED_NODES]


def curve_errors(curve, truth):
    value, sd = np.array([(one.value, one.sd) for one in curve]).T
    return value - truth, sd


def post_figures(board, name, errors, unit, target):
    error, sd = np.abs(np.hstack(errors))
    print(f"      {name}, the largest of each: {[round(float(np.abs(one[0]).max()), 3) for one in errors]}")
    board.lower(f"{name}: mean error", error.mean(), unit, target=target)
    board.lower(f"{name}: largest error", error.max(), unit, target=target)
    board.higher(f"{name}: share within two sd", np.mean(error <= 2 * sd), target=0.9)


def upright(board, cases):
    radial, along_grid, skews, distortions, falloffs = [], [], [], [], []
    for case in cases:
        (result,) = jobs.edges(case.frames(), period=case.period_mm, flat=case.flat_frame())
        one, pose = result.measurement(), case.rig.settings.pose
        truth = case.true_mtfs("mono", TURNS_DEG[0])
        radial.append(field_errors(one.fields["mono"], truth[:, :, :2]))
        along_grid.append(field_errors(one.horizontal_vertical.fields["mono"], truth[:, :, 2:]))
        skews.append(curve_errors(skew_deg(result, [one]), [pose.yaw_deg, pose.pitch_deg]))
        curves = one.traits.curves
        heights = np.array(curves.heights[1:])
        distortions.append(curve_errors(curves.distortion_percent[1:], case.true_distortion_percent(heights)))
        falloffs.append(curve_errors(curves.light_lost_stops[1:], case.true_flat_stops(heights)))
        errors = [f"{np.nanmean(np.abs(found[-1][0])):.4f}" for found in (radial, along_grid)]
        print(f"      {case}: {' and '.join(errors)}", flush=True)
    post_fields(board, "upright grid, horizontal and vertical", along_grid, filled=0.9)
    post_fields(board, "upright grid, sagittal and meridional", radial, filled=0.25)
    post_figures(board, "skew", skews, "°", 0.2)
    post_figures(board, "distortion", distortions, "points", 0.1)
    post_figures(board, "vignetting", falloffs, "stops", None)


def turned(board, cases):
    errors = []
    for case in cases:
        (result,) = jobs.edges([case.turned(turn_deg).frames() for turn_deg in TURNS_DEG])
        errors.append(field_errors(result.field(), case.true_mtfs("mono", TURNS_DEG[0])[:, :, :2]))
    post_fields(board, "two frames of a turned grid", errors, filled=0.9)


def colour(board, cases):
    errors = []
    for case in cases:
        curves = jobs.edges(case.frames())[0].measurement().traits.curves
        heights = np.array(curves.heights[1:])
        for channel, curve in curves.lateral_colour_px.items():
            errors.append(curve_errors(curve[1:], case.true_round_colour_px(channel, heights)))
    post_figures(board, "lateral colour", errors, "px", 0.1)


PARTS = {
    "upright": (upright, upright_case, HELD_OUT),
    "turned": (turned, upright_case, TURNED),
    "colour": (colour, colour_case, IN_COLOUR),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--designs", nargs="+")
    parser.add_argument("--cache", type=Path)
    method = (
        "Seven traced designs image an upright grid of squares on 3000 x 2000 grey pixels, two of them also "
        "the grid turned by 44°, and five our own chart on 1920 x 1280 Bayer pixels. Curves are scored at "
        "every twentieth of the way to the corner."
    )
    board = Scoreboard(__file__, "The chart as a whole test", method, parser, ignore=["cache"])
    with tempfile.TemporaryDirectory() as scratch:
        for part in board.arguments.parts:
            measure, case, designs = PARTS[part]
            cache = board.arguments.cache or Path(scratch)
            measure(board, [case(design, cache) for design in board.arguments.designs or designs])
    board.finish()


if __name__ == "__main__":
    main()
