"""Curves that are far from linear in height, on frames drawn in closed form."""

import json

import numpy as np
import pytest

from mtflab import jobs
from mtflab.results.folder import RESULT_FILE
from mtflab.results.storage import read_result
from tests.psf.drawn import Drawing, lattice, measure

SIZE = (900, 700)
CENTRE, CORNER_PX = (np.array(SIZE) - 1) / 2, np.hypot(*SIZE) / 2


def colour_px(height):
    """It changes sign, as real designs' does."""
    return -1.5 * height + 3.5 * height**5


def distortion(height):
    return -0.03 * height**2 + 0.02 * height**4


def stops(height):
    return 1.5 * height**2 + 0.5 * height**6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curves")
    ideal = lattice(SIZE, 36.3, distortion=0) - CENTRE
    points = ideal * (1 + distortion(np.hypot(*ideal.T) / CORNER_PX))[:, None]
    heights = np.hypot(*points.T) / CORNER_PX
    drawing = Drawing(SIZE, parts=((1, 0.9, 0.9),), points=points + CENTRE, brightness=2 ** -stops(heights))
    pixels = drawing.pixels()
    blue = drawing.pixels(shift=points * (colour_px(heights) / heights / CORNER_PX)[:, None])
    pixels[1::2, 1::2] = blue[1::2, 1::2]
    jobs.extract(drawing.write(folder / "a.dng", pixels), folder / "out", channels=["green"])
    return folder / "out"


def test_each_curve_follows_its_truth_within_its_sd(folder):
    traits = read_result(folder / RESULT_FILE).measurements[0].traits
    curves, heights = traits.curves, np.array(traits.curves.heights)
    ideal = np.linspace(0, 1.1, 200)
    cases = [
        (curves.lateral_colour_px["blue"], colour_px(heights), 0.04),
        (curves.lateral_colour_px["red"], 0 * heights, 0.02),
        (
            curves.distortion_percent,
            np.interp(heights, ideal * (1 + distortion(ideal)), 100 * distortion(ideal)),
            0.03,
        ),
        (curves.light_lost_stops, stops(heights), 0.03),
    ]
    for curve, truth, most in cases:
        value, sd = np.array([(one.value, one.sd) for one in curve]).T
        assert np.abs(value - truth).mean() < most
        assert np.mean(np.abs(value - truth) <= 2 * sd + 1e-9) > 0.9
    assert (heights[0], heights[-1]) == (0, 1)
    assert traits.lateral_colour_px["blue"] == curves.lateral_colour_px["blue"][-1]


def test_the_curves_are_in_the_report_and_the_summary(folder):
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert all(label in report for label in ("Shift (px)", "Distortion (%)", "Light lost (stops)"))
    (measurement,) = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["measurements"]
    assert (
        measurement["traits"]["curves"]["distortion_percent"][-1]["value"]
        == measurement["lattice"]["distortion_percent"]
    )


@pytest.mark.parametrize("shift", [(0.3, 0.2), (0.1, 0.6)])
def test_a_lattice_on_the_pixel_grid_shows_no_coma_and_no_colour(tmp_path, shift):
    points = lattice(SIZE, 40, roll_deg=0, distortion=-0.001) + shift
    traits = measure(
        Drawing(SIZE, parts=((1, 0.5, 0.5),), points=points).frames(tmp_path), channels=("green",)
    ).traits
    for one in (*(traits.coma_px or ()), *traits.lateral_colour_px.values()):
        assert abs(one.value) < 2 * one.sd
