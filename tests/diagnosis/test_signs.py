"""Every direction, from a fault put into a traced room. Each is tried both ways round."""

from dataclasses import replace

import numpy as np
import pytest

from mtflab.config.limits import Limits
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.judging import judge
from mtflab.diagnosis.skew import skew_tilt_um
from mtflab.report.rendering import render
from tests.diagnosis.traced import CORNER, IMAGE_DISTANCE, SENSOR, Room, result_of

WIDTH_UM, HEIGHT_UM = SENSOR.width_px * SENSOR.pitch_um, SENSOR.height_px * SENSOR.pitch_um
SWEEP = range(-30, 31, 10)


def faulty_room(sign):
    return Room(
        sensor_lean=(sign * 0.015, sign * 0.008),
        panel_lean=(sign * -0.12, sign * 0.2),
        rim_sooner=sign * 0.04,
        corner_sooner=sign * 0.02,
        corner_radial_fan_sooner=sign * 0.025,
        sooner=(sign * -0.015, 0, sign * 0.02),
        magnified=(sign * 0.001, 0, sign * -0.0015),
        corner_stretch=sign * -0.02,
        corner_light=0.5,
    )


@pytest.fixture(scope="module", params=[1, -1])
def swept(request, tmp_path_factory):
    sign, folder = request.param, tmp_path_factory.mktemp("room")
    room = faulty_room(sign)
    measurements = [room.measure(folder, steps, SENSOR.channels) for steps in SWEEP]
    measurements += [replace(room, f_number=5.6).measure(folder, steps) for steps in (-30, -15, 0, 15, 30)]
    result = result_of(measurements)
    return sign, result, diagnose(result)


def assert_figure(finding, key, expected, within):
    figure = finding.figures[key]
    assert figure.value == pytest.approx(expected, abs=within)
    assert abs(figure.value - expected) < 3 * figure.sd


def test_a_sensor_whose_right_edge_leans_to_the_lens_makes_the_photographs_left_focus_behind(swept):
    """That edge holds the photograph's left. It is too near the lens, so the image forms behind it."""
    sign, _, diagnosis = swept
    tilt = diagnosis.named("tilt")
    assert_figure(tilt, "right_behind_left_um", -sign * 0.015 * WIDTH_UM, 2)
    assert_figure(tilt, "bottom_behind_top_um", sign * 0.008 * HEIGHT_UM, 2)
    assert_figure(tilt, "at_corner_um", 1000 * CORNER * np.hypot(0.015, 0.008), 1.5)
    assert_figure(tilt, "direction_deg", -152 if sign > 0 else 28, 3)
    behind, ahead = ("left", "right")[::sign]
    lower, upper = ("bottom", "top")[::sign]
    assert tilt.text.startswith(f"The {behind} side focuses 4")
    assert f"behind the {ahead}, and the {lower} side focuses 1" in tilt.text
    assert f"behind the {upper}." in tilt.text and f"towards the {lower} {behind}" in tilt.text
    assert "cannot tell a tilted lens from a tilted mount or sensor" in tilt.text


def test_the_panels_skew_is_measured_and_is_not_the_lenss_tilt(swept):
    """Scheimpflug: the image leans by the object's lean times the magnification."""
    expected_um = 1000 * CORNER * np.hypot(0.12, 0.2) * IMAGE_DISTANCE / 2050
    assert_figure(swept[2].named("tilt"), "panel_skew_taken_out_um", expected_um, 0.7)


def test_without_a_focal_length_the_skew_stays_in_and_tilt_is_not_judged(swept):
    sign, result, _ = swept
    unknown = replace(result, identity=replace(result.identity, focal_length_mm=None))
    tilt = diagnose(unknown).named("tilt")
    assert "still in this" in tilt.text
    # Where the panel is nearer, its image forms farther back.
    assert_figure(tilt, "right_behind_left_um", sign * (-0.015 + 0.12 * 0.025) * WIDTH_UM, 2)
    assert judge(unknown, Limits(tilt_at_most_um=500)).outcome == "not judged"


def test_without_an_f_number_lengths_are_in_steps(swept):
    sign, result, _ = swept
    sweep = tuple(replace(one, f_number=None) for one in result.measurements[: len(SWEEP)])
    tilt = diagnose(replace(result, measurements=sweep)).named("tilt")
    assert_figure(tilt, "right_behind_left_steps", sign * (-0.015 + 0.12 * 0.025) * WIDTH_UM / 5, 0.5)
    assert "µm behind" not in tilt.text


def test_corners_whose_rays_meet_sooner_focus_in_front(swept):
    """The fan of rays along the radius is the one that draws lines across it: the meridional ones."""
    sign, _, diagnosis = swept
    curvature = diagnosis.named("field curvature")
    assert_figure(curvature, "sagittal_outermost_um", -sign * 20, 3)
    assert_figure(curvature, "meridional_outermost_um", -sign * 45, 4)
    assert curvature.text.count("in front of the centre" if sign > 0 else "behind the centre") == 2
    assert_figure(diagnosis.named("astigmatic difference"), "meridional_behind_sagittal_um", -sign * 25, 4)


def test_the_colour_that_is_bent_more_focuses_in_front(swept):
    sign, _, diagnosis = swept
    colour = diagnosis.named("longitudinal colour")
    assert_figure(colour, "red_behind_green_um", sign * 15, 2)
    assert_figure(colour, "blue_behind_green_um", -sign * 20, 2)
    assert ("behind green, and blue" if sign > 0 else "in front of green, and blue") in colour.text


def test_stopping_down_cuts_off_the_rim_and_moves_the_focus_away_from_where_it_meets(swept):
    """The least blur lies 2/3 of the way to the rim's focus, and f/5.6 keeps a quarter of that."""
    sign, _, diagnosis = swept
    shift = diagnosis.named("focus shift")
    assert_figure(shift, "f5.6_behind_f2.8_um", sign * 40 * 2 / 3 * 3 / 4, 2.5)
    assert ("behind those" if sign > 0 else "in front of those") in shift.text
    assert_figure(diagnosis.named("focus setting"), "centre_behind_sensor_um", -sign * 40 * 2 / 3, 2.5)


def test_apertures_that_were_focused_apart_give_no_focus_shift(swept):
    result = swept[1]
    settings = {**result.provenance.settings, "protocol": {"focus": {"each_aperture": True}}}
    refocused = replace(result, provenance=replace(result.provenance, settings=settings))
    assert diagnose(refocused).named("focus shift").found is None


def test_lateral_colour_distortion_and_vignetting(swept):
    sign, _, diagnosis = swept
    colour = diagnosis.named("lateral colour")
    corner_px = 1000 * CORNER / SENSOR.pitch_um / (1 - sign * 0.02)  # before distortion
    assert_figure(colour, "red_outside_green_px", sign * 0.001 * corner_px, 0.04)
    assert_figure(colour, "blue_outside_green_px", -sign * 0.0015 * corner_px, 0.04)
    assert ("outside green, and blue" if sign > 0 else "inside green, and blue") in colour.text
    distortion = diagnosis.named("distortion")
    # Barrel draws in what lay beyond the corner.
    assert_figure(distortion, "percent", -2.09 if sign > 0 else 1.93, 0.1)
    assert distortion.text.startswith("Barrel" if sign > 0 else "Pincushion")
    assert_figure(diagnosis.named("vignetting"), "stops", 1 + sign * 0.04, 0.08)


def test_tilt_is_not_taken_for_decentring_and_stopping_down_is_best(swept):
    diagnosis = swept[2]
    assert diagnosis.named("decentring").found is False
    assert diagnosis.named("best aperture").figures["corners_f_number"].value == 5.6


@pytest.mark.parametrize(("limit_um", "outcome"), [(20, "fail"), (29.5, "too close to call"), (40, "pass")])
def test_a_limit_on_tilt(swept, limit_um, outcome):
    assert judge(swept[1], Limits(tilt_at_most_um=limit_um)).outcome == outcome


def test_the_report_draws_each_sweep_and_gives_its_findings(swept):
    _, result, diagnosis = swept
    page = render("sections/focus.html", result=result, diagnosis=diagnosis, shown=[])
    assert page.count('aria-label="MTF against field and focus"') == 8
    findings = render("sections/diagnosis.html", diagnosis=diagnosis, answer=result.answer)
    assert diagnosis.named("field curvature").text in findings


@pytest.mark.parametrize(
    ("lean", "name", "softer"),
    [
        ((0.02, 0), "left-right", "right"),
        ((-0.02, 0), "left-right", "left"),
        ((0, 0.03), "top-bottom", "top"),
        ((0, -0.03), "top-bottom", "bottom"),
    ],
)
def test_the_side_that_focuses_behind_is_the_sharper_on_a_more_distant_panel(tmp_path, lean, name, softer):
    diagnosis = diagnose(result_of([Room(sensor_lean=lean, panel_moved_away=60).measure(tmp_path)]))
    assert diagnosis.named(f"{name} asymmetry").text.startswith(f"The {softer} side is softer")
    assert (
        diagnosis.named("top-bottom asymmetry" if name == "left-right" else "left-right asymmetry").found
        is False
    )
    assert diagnosis.named("tilt").found is None


@pytest.mark.parametrize(("pushed", "towards"), [((0.02, 0), "left"), ((-0.014, -0.014), "top right")])
def test_coma_on_the_sensor_points_the_other_way_in_the_photograph(tmp_path, pushed, towards):
    decentring = diagnose(result_of([Room(rim_pushed=pushed).measure(tmp_path)])).named("decentring")
    assert decentring.found and f"a tail towards the {towards}:" in decentring.text


def test_the_sharpest_place_of_a_curved_field_moves_to_where_tilt_makes_up_for_it(tmp_path):
    """Focus is −c·x² − t·x in the photograph, which is level at x = −t / 2c."""
    room = Room(sensor_lean=(0.012, 0), corner_sooner=0.05, panel_moved_away=15)
    centre = diagnose(result_of([room.measure(tmp_path)])).named("centre of sharpness")
    assert "towards the left" in centre.text
    assert_figure(centre, "offset_mm", 0.012 * CORNER**2 / (2 * 0.05), 0.03)


@pytest.mark.parametrize(("corner_sooner", "softer"), [(0, "across the radius"), (-0.06, "along the radius")])
def test_the_fan_that_is_out_of_focus_blurs_the_lines_that_cross_it(tmp_path, corner_sooner, softer):
    room = Room(corner_sooner=corner_sooner, corner_radial_fan_sooner=0.06)
    assert (
        diagnose(result_of([room.measure(tmp_path)])).named("astigmatism").text.startswith(f"Lines {softer}")
    )


def test_stray_light_that_slopes_under_the_points_is_no_lateral_colour(tmp_path):
    curves = Room(red_glow=0.1).measure(tmp_path, steps=35).traits.curves
    for height, red in zip(curves.heights, curves.lateral_colour_px["red"], strict=True):
        assert red.value == pytest.approx(0, abs=0.02 if height <= 0.85 else red.sd)  # the points end there


def test_a_colour_that_outgrows_its_window_widens_the_margin(tmp_path):
    blurred = Room(corner_coma=0.05, sooner=(0, 0, 0.08)).measure(tmp_path, steps=-35)
    blue = blurred.traits.lateral_colour_px["blue"]
    assert abs(blue.value) < 3 * blue.sd


def test_the_coma_of_a_decentred_lens_is_not_taken_for_the_panels_skew(tmp_path):
    measured = Room(corner_coma=0.025, rim_pushed=(0.015, 0), corner_sooner=0.06).measure(tmp_path, -12)
    right, down = skew_tilt_um(result_of([measured]), [measured])
    assert np.hypot(right.value, down.value) < 0.5


@pytest.mark.parametrize(
    ("figure", "sizes_um"),
    [
        ("field curvature", [20, 45]),
        ("mid-field curvature", [5, 11.25]),
        ("astigmatic difference", [25]),
        ("longitudinal colour", [15, 20]),
        ("focus setting", [26.7]),
        ("focus shift", [20]),
    ],
)
def test_a_limit_reads_each_figure_of_a_sweep(swept, figure, sizes_um):
    aperture = 5.6 if figure == "focus shift" else 2.8
    verdict = judge(swept[1], Limits(diagnosis={"figure": figure, "at_most": 99, "aperture": aperture}))
    assert [abs(one.value) for one in verdict.judgements] == pytest.approx(sizes_um, abs=4)
