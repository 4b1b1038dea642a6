"""Focus brackets shot by hand. No frame here comes from the forward model.

They lack diffraction, which narrows the pupil at each frequency, so their µm read about 4% long.
"""

import json
from dataclasses import replace

import numpy as np
import pytest

import mtflab
from mtflab.aberrations.bracket_scale import placed, with_sweeps_placed
from mtflab.config.limits import Limits
from mtflab.core.doubts import Code
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.defocus.optics_sources import measured_optics
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.judging import judge
from mtflab.results.terms import Term
from tests.diagnosis.hand_shot import (
    MONO,
    PLACES_UM,
    ROOM,
    STEPS,
    chart_frames,
    panel_file,
    panel_frames,
    star_frames,
)
from tests.diagnosis.traced import SENSOR

WIDTH_UM, HEIGHT_UM = SENSOR.width_px * SENSOR.pitch_um, SENSOR.height_px * SENSOR.pitch_um
SCREWS = ["30@90", "30@210", "30@330"]
COUNTS = (5040, 4880, 4920, 5000, 4960, 5120, 5080)


def extracted(folder, channels="green", **options):
    panel = panel_file(folder.parent)
    return mtflab.extract(folder, panel=panel, channels=channels, through_focus=True, **options)[0]


def places_um(result):
    return np.array(list(result.brackets[0].places_um.values()))


def assert_figure(result, name, key, expected, within):
    figure = diagnose(result).named(name).figures[key]
    assert figure.value == pytest.approx(expected, abs=within)
    assert abs(figure.value - expected) < 3 * figure.sd


def codes(result):
    return {doubt.code for doubt in result.all_doubts}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bracket")
    return mtflab.load(extracted(panel_frames(folder / "frames"), None).save(folder / "out"))


@pytest.fixture(scope="module")
def skies(tmp_path_factory):
    """A flattener whose bow is 40 µm at first, and 10 µm with a spacer."""
    return [
        mtflab.extract(
            star_frames(
                tmp_path_factory.mktemp("sky"),
                lambda right, down, bow=bow: 20 * right - 10 * down + bow * (right**2 + down**2),
                COUNTS,
            ),
            through_focus=True,
            step_um=2,
        )[0]
        for bow in (40, 10)
    ]


def test_unknown_uneven_steps_give_tilt_curvature_and_colour(swept):
    assert [one.focus_steps for one in swept.measurements] == list(range(-4, 3))
    assert places_um(swept) == pytest.approx(PLACES_UM - PLACES_UM[4], rel=2 * swept.brackets[0].relative_sd)
    assert_figure(swept, "tilt", "right_behind_left_um", -0.015 * WIDTH_UM, 4)
    assert_figure(swept, "tilt", "bottom_behind_top_um", 0.008 * HEIGHT_UM, 2)
    assert_figure(swept, "field curvature", "sagittal_outermost_um", -20, 4)
    assert_figure(swept, "astigmatic difference", "meridional_behind_sagittal_um", -25, 4)
    assert_figure(swept, "longitudinal colour", "red_behind_green_um", 15, 2)
    assert_figure(swept, "longitudinal colour", "blue_behind_green_um", -20, 2)
    assert any(
        "from near to far, beginning with frame-5.dng" in one and "--reverse" in one for one in swept.notes
    )
    assert [one.focus_steps for one in swept.measurements if one.psfs] == [0]


def test_exposures_and_repeats_of_a_position_are_pooled_and_the_direction_can_be_reversed(tmp_path, cli):
    frames = panel_frames(tmp_path / "frames", STEPS[:0:-1], exposures=(6, 1, 1))
    options = "--through-focus", "--reverse", "--channels", "green", "--panel", panel_file(tmp_path)
    ran = cli("extract", frames, "--out", tmp_path / "out", *options)
    assert ran.status == 0 and "from far to near" in " ".join(ran.text.split())
    result = mtflab.load(tmp_path / "out")
    assert [len(one.frames) for one in result.measurements] == [3] * 6
    assert_figure(result, "tilt", "right_behind_left_um", -0.015 * WIDTH_UM, 4)
    findings = json.loads((tmp_path / "out/summary.json").read_text())["diagnosis"]
    assert next(one for one in findings if one["name"] == "tilt")["found"]


def test_given_positions_may_come_in_any_order(tmp_path):
    steps = [STEPS[index] for index in (3, 1, 5, 2, 6, 4)]
    result = extracted(panel_frames(tmp_path / "frames", steps), positions=steps)
    assert "stated places" in result.brackets[0].source
    assert places_um(result) == pytest.approx((PLACES_UM - PLACES_UM[4])[1:], rel=0.05)


def test_positions_that_the_blur_belies_are_not_believed(swept):
    bracket, (remark,) = placed(swept, np.arange(7.0), None)
    assert "does not follow the stated positions" in remark
    assert list(bracket.places_um.values()) == pytest.approx(places_um(swept), abs=1)
    with pytest.raises(mtflab.InputError, match=r"one step is [45]\.\d+ µm, and --step-um gives 10"):
        placed(swept, np.array(STEPS, float), 10.0)


def test_a_fits_focuser_gives_the_positions(skies):
    assert places_um(skies[0]) == pytest.approx(np.arange(240, -241, -80))
    across = 2 * MONO.width_px / np.hypot(MONO.width_px, MONO.height_px)
    assert_figure(skies[0], "tilt", "right_behind_left_um", 20 * across, 2)
    assert any("move the sensor away from the lens" in note for note in skies[0].notes)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ((0, 1, 3, 2, 4, 5, 6), "sharpest in frame-9.dng, and then grows sharp again in frame-8"),
        ((0, 1, 4, 3, 2, 5, 6), "turns back|do not show one lens"),
        ((0, 1, 2, 3, 4, 5, 6, 1, 2, 3), "grows sharp again"),
        ((0, 1, 2, 2, 3), "does not pass through focus.*towards infinity"),
        ((3, 4, 5, 5, 6), "does not pass through focus.*towards close focus"),
    ],
)
def test_frames_that_are_not_one_pass_through_focus_are_refused(swept, order, message):
    measurements = tuple(replace(swept.measurements[at], focus_steps=index) for index, at in enumerate(order))
    with pytest.raises(mtflab.InputError, match=message):
        placed(replace(swept, measurements=measurements), None, None)


def test_a_bracket_that_goes_on_with_another_lens_is_refused(tmp_path):
    frames = panel_frames(tmp_path / "frames", STEPS[:4])
    panel_frames(frames, STEPS[4:], replace(ROOM, sensor_lean=(-0.015, 0)))
    with pytest.raises(mtflab.InputError, match="of one lens and one view"):
        extracted(frames)


def test_too_few_positions_are_refused(tmp_path):
    with pytest.raises(mtflab.InputError, match=r"Found 2 focus positions in 6 frames\. A bracket needs 5"):
        extracted(panel_frames(tmp_path / "frames", STEPS[2:4], exposures=(1, 1, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--reverse"], "Add --through-focus"),
        (["--through-focus", "--positions", "1,a"], "numbers with commas"),
        (["--through-focus", "--positions", "1,2,3"], "lists 3 for 2 frames"),
        (["--through-focus", "--step-um", "2"], "needs positions"),
        (["--through-focus", "--step-um", "-2"], "above 0"),
        (["--through-focus", "--method", "paper"], "needs the default method"),
    ],
)
def test_options_that_cannot_apply_are_refused(tmp_path, cli, options, message):
    ran = cli("extract", panel_frames(tmp_path / "frames", STEPS[2:4]), "--out", tmp_path / "out", *options)
    assert ran.status and message in " ".join(ran.text.split())


def test_a_chart_between_positions_is_not_judged_and_its_tilt_is(swept):
    """Its sharpest position is some 20 µm from the centre's best focus."""
    limits = Limits.model_validate(
        {"mtf": [{"zone": "centre", "frequency": 20, "at_least": 0.1}], "tilt_at_most_um": 60}
    )
    assert Code.BETWEEN_POSITIONS in codes(swept)
    outcomes = {one.figure.kind: one.outcome for one in judge(swept, limits).judgements}
    assert outcomes == {"mtf": "not judged", "tilt": "pass"}


def test_a_position_at_best_focus_is_judged_with_the_rest_in_its_sd(skies):
    assert Code.BETWEEN_POSITIONS not in codes(skies[1])
    assert Term.FOCUS in skies[1].field().budget["corners"]


def test_a_bracket_describes_the_lens_for_defocus(swept):
    subject = measured_optics(swept)
    lens = subject.system.lens
    red_um, blue_um = np.polyval([*lens.longitudinal_colour_um[::-1], 0], [0.55, -0.85])
    assert red_um - blue_um == pytest.approx(35, abs=8)
    assert subject.um_per_step is None and 0.03 < subject.scale_sd < 0.05


def test_a_chart_gives_the_same_but_its_tilt_is_never_judged(tmp_path):
    twice_um = np.repeat(PLACES_UM, [1, 1, 1, 2, 1, 1, 1])
    frames = chart_frames(tmp_path / "frames", lambda x, y: 25 * x - 40 * (x * x + y * y), twice_um)
    (result,) = mtflab.edges(frames, through_focus=True, frequencies=[30])
    assert [len(one.frames) for one in result.measurements] == [1, 1, 1, 2, 1, 1, 1]
    assert places_um(result) == pytest.approx(PLACES_UM - PLACES_UM[3], rel=0.08, abs=8)
    assert_figure(result, "tilt", "at_corner_um", 25, 3)
    assert_figure(result, "field curvature", "meridional_mid_field_um", -10, 3)
    (tilt,) = judge(result, Limits(tilt_at_most_um=100)).judgements
    assert tilt.outcome == "not judged" and tilt.doubt.code is Code.SKEW_IN_TILT
    with pytest.raises(mtflab.InputError, match="skew is still in this tilt"):
        mtflab.shims(result, SCREWS)


def test_shims_undo_the_lean_of_the_sensor(swept, cli, tmp_path):
    """The room's sensor is too near the lens on the right and at the top, as seen from behind."""
    found = mtflab.shims(swept, SCREWS)
    wanted_um = 1000 * np.array([(one.right_mm, one.up_mm) for one in found.screws]) @ ROOM.sensor_lean
    for screw, true_um in zip(found.screws, wanted_um - wanted_um.min(), strict=True):
        assert screw.shim_um.value == pytest.approx(true_um, rel=0.12)
        assert abs(screw.shim_um.value - true_um) <= 2 * screw.shim_um.sd < 0.4 * true_um + 1e-9
    assert found.bow_um.value == pytest.approx(-32.5 * 0.8**2, abs=2)
    ran = cli(
        "shims", swept.save(tmp_path / "out"), "--screw", "0,30", "--screw", "-26,-15", "--screw", "26,-15"
    )
    assert ran.status == 0 and "-26.0   -15.0              none" in ran.text and "--reverse" in ran.text


def test_a_runs_sweep_by_hand_that_cannot_be_placed_gives_no_verdict_and_no_shims(swept):
    provenance = replace(swept.provenance, focuser=FocuserFacts(by_hand=True))
    one_sided = replace(swept, provenance=provenance, measurements=swept.measurements[:5], brackets=())
    result = with_sweeps_placed(one_sided)
    assert Code.SWEEP_UNPLACED in codes(result)
    assert judge(result, Limits(tilt_at_most_um=100)).judgements[0].outcome == "not judged"
    with pytest.raises(mtflab.InputError, match="does not pass through focus"):
        mtflab.shims(result, SCREWS)


def test_two_sweeps_give_the_spacing_behind_a_flattener(skies):
    """1.5 mm took 30 µm off the bow, so another 0.5 mm takes the rest."""
    found = mtflab.shims(skies[1], SCREWS, earlier=skies[0], added_mm=1.5)
    assert found.spacing_um.value == pytest.approx(500, abs=80)
    assert abs(found.spacing_um.value - 500) < 2 * found.spacing_um.sd
    top_um = 500 - 10 * 30 / MONO.geometry.corner_mm  # the sensor's top holds the photograph's bottom
    assert found.screws[0].total_um.value == pytest.approx(top_um, abs=80)
    with pytest.raises(mtflab.InputError, match="changed the field's bow by only"):
        mtflab.shims(skies[1], SCREWS, earlier=skies[1], added_mm=1.5)


@pytest.mark.parametrize(
    ("screws", "more", "message"),
    [
        (SCREWS[:2], {}, "three or more"),
        (["10,0", "20,0", "-20,0"], {}, "no one line"),
        (["10", *SCREWS], {}, "RADIUS@DEGREES"),
        (["0.03@0", *SCREWS], {}, "5 to 500 mm"),
        (SCREWS, {"added_mm": 1}, "go together"),
    ],
)
def test_screws_that_hold_no_plane_are_refused(swept, screws, more, message):
    with pytest.raises(mtflab.InputError, match=message):
        mtflab.shims(swept, screws, **more)
