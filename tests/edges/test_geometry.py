"""Skew, distortion and lateral colour from charts whose geometry is known in closed form."""

from dataclasses import replace

import numpy as np
import pytest

import mtflab
from mtflab.aberrations.focus_scale import magnification
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.skew import skew_deg, skew_tilt_um
from mtflab.optics.sensor import SensorModel
from support.formats import exposed_frames
from support.viewed_charts import ViewedChart

SENSOR = SensorModel(1020, 720, pitch_um=6.0)
ASKEW = ViewedChart(SENSOR, keystone=0.012 - 0.007j, distortion=-0.03, red_px=0.8, falloff_stops=0.7)


@pytest.mark.parametrize(
    "layout",
    [{}, {"checkered": True, "period_px": 85, "roll_deg": 6}, {"oblong": 1.25, "period_px": 100}],
    ids=["squares", "checkerboard", "oblong"],
)
def test_a_regular_chart_gives_its_skew_and_the_lens_s_distortion_and_colour(tmp_path, layout):
    (result,) = mtflab.edges(replace(ASKEW, **layout).write(tmp_path / "chart.dng"))
    found = result.measurement().traits
    assert [one.value for one in found.keystone] == pytest.approx([0.012, -0.007], abs=3e-4)
    assert found.distortion_percent.value == pytest.approx(-3, abs=0.1)
    assert found.lateral_colour_px["red"].value == pytest.approx(0.8, abs=0.1)
    assert found.lateral_colour_px["blue"].value == pytest.approx(-0.4, abs=0.1)
    assert "Barrel" in diagnose(result).named("distortion").text
    # An oblong lattice has two periods, so one cannot give its scale.
    assert (result.measurement().lattice is None) == ("oblong" in layout)


def test_shapes_out_of_line_give_no_skew_and_no_distortion(tmp_path):
    (result,) = mtflab.edges(replace(ASKEW, jitter=0.02).write(tmp_path / "chart.dng"))
    found = result.measurement().traits
    assert found.keystone is found.distortion_percent is result.measurement().lattice is None
    assert found.lateral_colour_px["red"].value == pytest.approx(0.8, abs=0.1)
    assert any("no regular grid" in note for note in result.notes)


def test_the_period_or_the_distance_turns_skew_into_the_tilt_that_it_makes(tmp_path):
    # Pinholes 25 mm apart would be 80 px apart, and the squares are 100 px.
    pose = {"yaw_deg": 2, "pitch_deg": -1, "spacing_px": 80}
    sensor = {"width_px": 800, "height_px": 540, "pattern": "mono"}
    (frame,) = exposed_frames(tmp_path, scene={"squares_px": 100}, pose=pose, sensor=sensor)
    (result,) = mtflab.edges(frame, period=31.25)
    ratio = 80 * 4.14e-3 / 25
    assert magnification(result) == pytest.approx(ratio, rel=0.01)
    assert [one.value for one in skew_deg(result, result.measurements)] == pytest.approx([2, -1], abs=0.1)
    true_um = 1000 * frame.sensor.geometry.corner_mm * ratio * np.tan(np.radians([-2, -1]))
    (by_tape,) = mtflab.edges(frame, distance=f"{result.provenance.distance_mm / 1000}m")
    for one in (result, by_tape):
        assert [part.value for part in skew_tilt_um(one, one.measurements)] == pytest.approx(true_um, rel=0.1)
    with pytest.raises(mtflab.InputError, match="Check its unit"):
        mtflab.edges(frame, distance=1.5)


def test_a_flat_in_the_chart_s_folder_gives_the_vignetting_and_bad_ones_are_named(tmp_path):
    chart, uneven = (
        replace(ASKEW, model=replace(SENSOR, pattern="mono")),
        np.linspace(0.8, 1, SENSOR.width_px),
    )
    (tmp_path / "frames").mkdir()
    frame = chart.write(tmp_path / "frames" / "chart.dng")
    flats = {
        "": chart.write_flat(tmp_path / "frames" / "flat.dng", uneven),
        "clipped": chart.write_flat(tmp_path / "bright.dng", 1.5),
        "too dark": chart.write_flat(tmp_path / "dark.dng", 0.01),
        "one side": chart.write_flat(tmp_path / "lopsided.dng", uneven**6),
        "shows detail": chart.write(tmp_path / "other.dng", seed=1),
    }
    (result,) = mtflab.edges(frame.parent, flat=flats.values())
    curves = result.measurement().traits.curves
    stops = [one.value for one in curves.light_lost_stops]
    assert stops == pytest.approx(0.7 * np.square(curves.heights), abs=0.015)
    assert "the flat is 0.7" in diagnose(result).named("vignetting").text
    assert [one.name for one in result.measurement().frames] == ["chart.dng"]
    for cause, path in list(flats.items())[1:]:
        assert any(cause in note and path.name in note for note in result.notes)
    with pytest.raises(mtflab.InputError, match=r"f/8\."):
        mtflab.edges(frame, flat=chart.write_flat(tmp_path / "stopped-down.dng", f_number=8))
