"""Grids whose edges run two ways only, through a blur that is known in closed form."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mtflab
from mtflab.core.frequency_units import FrequencyUnit, parse_frequencies
from mtflab.optics.sensor import SensorModel
from mtflab.results.horizontal_vertical import turned_axes
from support.viewed_charts import ViewedChart

SENSOR = SensorModel(1020, 720, pitch_um=6.0, pattern="mono")
GEOMETRY, CYCLES_PX = SENSOR.geometry, 0.15


def blur_px(place, normal):
    """Astigmatic about a point beside the centre, and softer to the right."""
    return np.sqrt(0.6 + 0.15 * place.real + 0.9 * ((place - 0.1 + 0.05j) / normal).real ** 2)


def true_mtf(normals):
    """`normals` are (..., xy) and broadcast with the nodes."""
    x_px, y_px = GEOMETRY.grid()
    place = (x_px + 1j * y_px - complex(*GEOMETRY.centre_px)) / GEOMETRY.corner_px
    return np.exp(-2 * (np.pi * CYCLES_PX * blur_px(place, normals @ [1, 1j])) ** 2)


def assert_near(value, sd, truth, filled):
    errors = np.abs(value[..., 0] - truth)
    known = np.isfinite(errors)
    assert known.mean() > filled
    assert errors[known].mean() < 0.004
    assert np.mean(errors[known] <= 2 * sd[..., 0][known]) > 0.9


CHECKERBOARD = ViewedChart(SENSOR, period_px=80, checkered=True, roll_deg=-6, blur_px=blur_px)


def test_a_checkerboard_gives_its_own_two_directions_everywhere(cli, tmp_path):
    frame, out = CHECKERBOARD.write(tmp_path / "a.dng"), tmp_path / "out"
    ran = cli("edges", frame, "--out", out, "--frequencies", "0.15 cy/px")
    assert "horizontal/vertical edges, turned 6° anticlockwise" in ran.text
    result = mtflab.load(out)
    assert result.frequencies_lp_mm == pytest.approx([25])
    along, (across_level, across_upright) = result.measurement().horizontal_vertical, turned_axes(-6)
    found = along.on_grid(25)
    assert_near(found.horizontal, found.horizontal_sd, true_mtf(across_level), filled=0.8)
    assert_near(found.vertical, found.vertical_sd, true_mtf(across_upright), filled=0.8)
    # On the right, vertical edges are meridional, and this lens blurs along the radius.
    right = along.at(950, 360, 25)
    assert [*right.horizontal, *right.vertical] == pytest.approx([0.727, 0.631], abs=0.006)
    radial, axes = result.field().on_grid(25), GEOMETRY.contrast_axes(*GEOMETRY.grid())
    assert_near(radial.meridional, radial.meridional_sd, true_mtf(axes[..., 1, :]), filled=0.2)
    assert np.isnan(result.field().at(850, 620, 25).value).all()

    assert "Horizontal and vertical edges" in (out / "report.html").read_text()
    centre = json.loads((out / "summary.json").read_text())["measurements"][0]["horizontal_vertical"]
    centre = centre["mtf"]["mono"]["centre"]
    assert centre["vertical_mtf50_cycles_px"] == pytest.approx(
        centre["vertical_mtf50_lp_mm"] * 0.006, abs=2e-4
    )
    assert centre["vertical_mtf50_lw_ph"] == pytest.approx(
        centre["vertical_mtf50_cycles_px"] * 2 * 720, abs=0.5
    )
    assert f"/{centre['vertical_mtf50_lw_ph']:.0f}" in ran.text
    assert cli("export", out, "--out", tmp_path / "lens.csv").status == 0
    with (tmp_path / "lens-horizontal-vertical.csv").open() as file:
        exported = [float(row["vertical"] or "nan") for row in csv.DictReader(file)]
    np.testing.assert_allclose(exported, found.vertical.ravel(), atol=1e-5)


def test_two_frames_of_a_turned_chart_give_sagittal_and_meridional_everywhere(tmp_path):
    frames = [
        replace(CHECKERBOARD, roll_deg=roll_deg).write(tmp_path / f"{seed}.dng", seed=seed)
        for seed, roll_deg in enumerate((-6, 37))
    ]
    (result,) = mtflab.edges(frames)
    found, axes = result.field().on_grid(25), GEOMETRY.contrast_axes(*GEOMETRY.grid())
    assert_near(found.sagittal, found.sagittal_sd, true_mtf(axes[..., 0, :]), filled=0.8)
    assert_near(found.meridional, found.meridional_sd, true_mtf(axes[..., 1, :]), filled=0.8)
    assert result.measurement().horizontal_vertical is None


@given(
    st.lists(st.integers(1, 999), min_size=1, max_size=5),
    st.sampled_from([",", ", ", " "]),
    st.sampled_from(
        [
            ("", "LP_MM"),
            (" lp/mm", "LP_MM"),
            ("c/p", "CYCLES_PX"),
            (" Cycles/pixel", "CYCLES_PX"),
            ("LW/PH", "LW_PH"),
        ]
    ),
    st.booleans(),
)
def test_frequencies_take_their_unit_once_or_each_time(numbers, separator, unit, each_time):
    text = separator.join(f"{number}{unit[0] * each_time}" for number in numbers) + unit[0] * (not each_time)
    assert parse_frequencies(text) == (tuple(sorted(set(numbers))), FrequencyUnit[unit[1]])


@pytest.mark.parametrize(
    ("text", "cause"), [("0.1cy/px,900lw/ph", "one unit"), ("900lw/ph", "Nyquist limit of 720")]
)
def test_frequencies_that_cannot_be_charted_are_refused(tmp_path, text, cause):
    with pytest.raises(mtflab.InputError, match=cause):
        mtflab.edges(CHECKERBOARD.write_flat(tmp_path / "a.dng"), frequencies=text)
