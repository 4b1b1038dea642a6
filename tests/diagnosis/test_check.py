import json
from dataclasses import replace

import numpy as np
import pytest

from mtflab.config.limits import Limits, load_limits
from mtflab.config.protocol import load_protocol
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.judging import judge
from mtflab.results.aberrations import Aberrations, Quantity
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS, TOO_CLOSE
from support.made_up import make_result
from tests.diagnosis.copies import copy, measurement, mountings, rim, saved

STARTER = load_limits("starter")


def least(at_least, zone="centre", **more):
    return Limits(mtf={"zone": zone, "frequency": 30, "at_least": at_least, **more})


def soft_all_over(left, right):
    """A Gaussian blur, with these MTFs at 30 lp/mm at the frame's two ends."""
    field = measurement().fields["green"]
    at_30 = np.geomspace(left, right, field.value.shape[1])[:, None, None]
    value = np.broadcast_to(at_30 ** (field.frequencies_lp_mm / 30) ** 2, field.value.shape)
    return replace(measurement(), fields={"green": replace(field, value=value)})


def on_bench(result, limits, reference):
    return judge(result, limits, [FigureReader(one) for one in reference])


@pytest.mark.parametrize(
    ("limit", "outcome"), [(0.68, PASS), (0.693, TOO_CLOSE), (0.703, TOO_CLOSE), (0.71, FAIL)]
)
def test_a_figure_must_clear_its_limit_by_two_sd(limit, outcome):
    verdict = judge(copy(), least(limit))
    assert verdict.outcome == outcome
    assert any("repeat the measurement at f/2.8" in step for step in verdict.repeat) == (outcome == TOO_CLOSE)


def test_each_corner_and_direction_is_judged_and_the_failing_ones_are_named():
    verdict = judge(copy(soft_right=0.05, soft_top=0.05), least(0.45, "corners"))
    assert [(one.figure.place, one.figure.direction) for one in verdict.with_outcome(FAIL)] == [
        ("top right", "meridional")
    ]


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"soft_right": 0.1}, "Right is softer than left"), ({"soft_top": -0.1}, "Bottom is softer than top")],
)
def test_starter_limits_fail_a_lopsided_lens_and_say_what_they_are(fault, words):
    assert judge(copy(), STARTER).outcome == PASS
    verdict = judge(copy(**fault), STARTER)
    assert verdict.with_outcome(FAIL)[0].text.startswith(words)
    assert "starter limits" in verdict.notes[0]


@pytest.mark.parametrize(
    ("result", "limits", "advice"),
    [
        (copy(blank=lambda right, up: (right > 0.5) & (up > 0.3)), least(0.1, "corners"), "every corner"),
        (copy(blank=lambda right, up: (right > 0.9) & (up > 0.3)), least(0.1, "corners"), "every corner"),
        (copy(blank=lambda right, up: right > 0.4), STARTER, "every corner"),
        (copy("L", soft_all_over(0.05, 0.05)), STARTER, "too soft to show"),
        (copy(), least(0.1, aperture=5.6), "at f/5.6"),
        (copy(f_number=8), least(0.1, aperture="open"), "at f/2.8"),
        (copy(), least(0.1, frequency=200), "resolves only 83"),
        (copy(), least(0.1, focal_length_mm=24), "no result for 24 mm"),
        (copy(identity={"focal_length_mm": None}), least(0.1, focal_length_mm=24), "--focal-length"),
        (copy(), Limits(tilt_at_most_um=100), "Sweep"),
        (copy(), STARTER.model_copy(update={"lens_model": "Another"}), "its own limits"),
        (replace(copy(), divided_by="the pixel"), least(0.1), "divided out"),
        (copy(method="psf-paper"), least(0.9), "reads low"),
        (replace(copy(), measurements=()), STARTER, "Measure the lens"),
    ],
)
def test_what_was_not_measured_never_passes(result, limits, advice):
    verdict = judge(result, limits)
    assert verdict.outcome == NOT_JUDGED
    assert advice in " ".join(verdict.repeat)


@pytest.mark.parametrize("limits", [STARTER, least(0.1, "corners"), Limits(tilt_at_most_um=100)])
def test_a_blind_estimate_never_clears_a_lens_of_tilt(limits):
    verdict = judge(copy(method="estimate"), limits)
    assert verdict.outcome == NOT_JUDGED and "never clear" in verdict.repeat[0]


def test_a_target_that_stops_just_short_of_the_rim_gets_a_verdict():
    assert judge(copy(blank=rim), STARTER).outcome == PASS
    failed = judge(copy(blank=rim, soft_right=0.07, soft_top=0.07), STARTER).with_outcome(FAIL)
    assert any(one.text.startswith("Top right is softer than bottom left") for one in failed)
    assert judge(copy(blank=rim), least(0.4, "corners")).outcome == PASS


def test_the_missing_rim_does_not_flatter_a_corner_into_passing():
    whole, part = (
        judge(copy(sd=1e-4, blank=blank), least(0.4, "corners")).judgements[0] for blank in (None, rim)
    )
    assert part.value > whole.value + 0.005
    assert part.value - part.sd == pytest.approx(whole.value, abs=0.002)


def test_starter_limits_fail_a_tilt_that_leaves_no_contrast_on_either_side():
    failed = judge(copy("L", soft_all_over(0.08, 1e-5)), STARTER).with_outcome(FAIL)
    assert {one.text.split(" by ")[0] for one in failed} == {"Right is softer than left"}


def test_a_failure_on_a_chart_points_to_the_charts_skew():
    for method in ("edges", "psf"):
        notes = judge(copy(method=method, soft_right=0.1), STARTER).notes
        assert any("not square to the camera" in note for note in notes) == (method == "edges")


def estimate(agreeing_scenes, **more):
    return copy("L1", replace(measurement(**more), agreeing_scenes=agreeing_scenes), method="estimate")


def test_a_blind_estimate_can_pass_at_the_centre_on_any_number_of_scenes():
    assert judge(estimate({}), least(0.5)).outcome == PASS


@pytest.mark.parametrize(
    ("scenes", "outcome"),
    [({}, NOT_JUDGED), ({"centre": 2, "corners": 8}, NOT_JUDGED), ({"centre": 3}, FAIL)],
)
def test_an_estimate_fails_only_where_three_scenes_agree(scenes, outcome):
    verdict = judge(estimate(scenes), least(0.9))
    assert verdict.outcome == outcome
    assert any("3 different scenes agree" in step for step in verdict.repeat) == (outcome == NOT_JUDGED)


@pytest.mark.parametrize(("left", "outcome"), [(1, NOT_JUDGED), (3, FAIL)])
def test_an_estimates_asymmetry_needs_scenes_on_both_sides(left, outcome):
    limits = Limits(asymmetry={"between": "left-right", "frequency": 30, "at_most": 0.03})
    assert judge(estimate({"left": left, "right": 8}, soft_right=0.2), limits).outcome == outcome


@pytest.mark.parametrize("limit", [0.5, 0.9])
def test_a_run_with_creep_neither_passes_nor_fails(limit):
    verdict = judge(copy(doubts=(Doubt(Code.FOCUS_CREPT, {"mtf": -0.05}),)), least(limit))
    assert verdict.outcome == NOT_JUDGED and "repeat the whole run" in verdict.repeat[0]


def test_a_skewed_panel_does_not_fail_the_lens():
    lopsided = replace(measurement(soft_right=0.09), lattice=make_result().measurements[0].lattice)
    square = copy("L", lopsided)
    square = replace(square, provenance=replace(square.provenance, settings={"panel": {"spacing_mm": 120}}))
    askew = replace(lopsided, traits=Aberrations(1, (Quantity(0.02, 1e-4), Quantity(0, 1e-4))))
    assert judge(square, STARTER).outcome == FAIL
    verdict = judge(replace(square, measurements=(askew,)), STARTER)
    assert verdict.outcome == TOO_CLOSE and "mtflab align" in " ".join(verdict.repeat)


def test_a_bad_mount_does_not_fail_every_lens_nor_hide_a_bad_one():
    reference, sound = mountings(soft_right=0.09), copy(day=9, soft_right=0.09)
    assert judge(sound, STARTER).outcome == FAIL
    assert on_bench(sound, STARTER, reference).outcome == PASS
    assert judge(sound, least(0.455, "corners")).outcome == FAIL
    assert on_bench(sound, least(0.455, "corners"), reference).outcome == PASS
    # This one's own fault cancels the mount's.
    assert on_bench(copy(day=9, soft_right=-0.03), STARTER, reference).outcome == FAIL


@pytest.mark.parametrize("other", [{"identity": {"lens_model": "Macro"}}, {"f_number": 4}])
def test_a_reference_of_another_model_or_aperture_only_widens_the_margin(other):
    reference = mountings(soft_right=0.09, **other)
    verdict = on_bench(copy(day=9, soft_right=0.09), STARTER, reference)
    assert verdict.outcome == TOO_CLOSE and "bench's" in verdict.repeat[0]


def test_the_bench_is_taken_as_it_was_when_the_lens_was_measured():
    later = [copy("REF", day=10 + day, level=0.7 + day / 1e3, soft_right=0.09) for day in range(4)]
    judged = [on_bench(copy(day=day), STARTER, mountings() + later).judgements[0].value for day in (5, 20)]
    assert judged == pytest.approx([0, -0.135], abs=0.01)


def test_scatter_and_drift_of_the_reference_widen_the_margin():
    drifting = [copy("REF", day=day, level=0.7 - 0.004 * day) for day in range(1, 10)]
    assert on_bench(copy(day=20), least(0.67), mountings()).outcome == PASS
    assert on_bench(copy(day=20), least(0.67), mountings(scatter=0.02)).outcome == TOO_CLOSE
    assert on_bench(copy(day=20), least(0.67), drifting).outcome == TOO_CLOSE


def test_the_command_exits_3_unless_every_lens_passes(cli, tmp_path):
    saved(tmp_path / "all/good", copy("good"))
    saved(tmp_path / "all/bad", copy("<b>bad", soft_right=0.1))
    good = cli("check", tmp_path / "all/good", "--limits", "starter")
    assert good.status == 0 and "PASS: good" in good.text
    both = cli("check", tmp_path / "all", "--limits", "starter", "--out", tmp_path / "out")
    assert both.status == 3 and "FAIL: <b>bad" in both.text and "Right is softer than left" in both.text
    stored = json.loads((tmp_path / "out/verdict.json").read_text())["results"]
    assert [one["outcome"] for one in stored] == [FAIL, PASS]
    assert "<b>bad" not in (tmp_path / "out/verdict.html").read_text()
    assert cli("check", tmp_path / "all/good").status == 2
    (tmp_path / "out/verdict.html").write_text("mine")
    assert cli("check", tmp_path / "all", "--limits", "starter", "--out", tmp_path / "out").status == 2
    assert (tmp_path / "out/verdict.html").read_text() == "mine"


def test_a_damaged_result_does_not_stop_the_others_and_does_not_pass(cli, tmp_path):
    for name, level in (("first", 0.7), ("second", 0.71), ("damaged", 0.72)):
        saved(tmp_path / "all" / name, copy(name, level=level))
    (tmp_path / "all/damaged/result.nc").write_bytes(b"half a file")
    checked = cli("check", tmp_path / "all", "--limits", "starter", "--out", tmp_path / "out")
    assert checked.status == 3 and "PASS: second" in checked.text and "Left out" in checked.text
    assert "damaged" in json.loads((tmp_path / "out/verdict.json").read_text())["left_out"][0]
    assert "Left out" in (tmp_path / "out/verdict.html").read_text()
    compared = cli("compare", tmp_path / "all")
    assert compared.status == 0 and "Left out" in compared.text
    assert cli("compare", tmp_path / "all/damaged", tmp_path / "all/first").status == 2


def test_a_limits_file_names_its_reference_and_a_poor_reference_is_refused(cli, tmp_path):
    reference = mountings(soft_right=0.09, count=3)
    for name, result in zip("abc", [*reference[:2], reference[0]], strict=True):
        saved(tmp_path / "ref" / name, result)
    lens = saved(tmp_path / "lens", copy(day=9, soft_right=0.09))
    limits = tmp_path / "limits.yaml"
    limits.write_text("reference: ref\nasymmetry: {between: left-right, frequency: 30, at_most: 0.1}\n")
    assert "holds 2" in cli("check", lens, "--limits", limits).text
    saved(tmp_path / "ref/c", reference[2])
    assert cli("check", lens, "--limits", limits).status == 0
    elsewhere = saved(tmp_path / "other", copy(identity={"camera_serial": "0002"}))
    assert "camera body" in cli("check", elsewhere, "--limits", limits).text
    saved(tmp_path / "ref/d", copy("stray"))
    assert "must hold one lens" in cli("check", lens, "--limits", limits).text


def test_limits_may_be_written_as_people_write_them(tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(
        "mtf:\n- zone: Center, Top-Left, mid field\n  frequency: 30 lp/mm\n  aperture: F2,8\n"
        "  direction: Tangential\n  at_least: 45 %\ntilt_at_most_um: 25 µm\n",
        encoding="utf-8",
    )
    limits = load_limits(path)
    expected = least(0.45, ["centre", "top left", "mid-field"], aperture=2.8, direction="meridional")
    assert (limits.name, limits.mtf, limits.tilt_at_most_um) == ("shop", expected.mtf, 25)
    assert Limits.model_validate(limits.model_dump(mode="json")) == limits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mtf:\n- {zone: centre, frequency: 30, at_least: 45}", "line 2.*0.45 or 45%"),
        ("mtf:\n- {zone: cornes, frequency: 30, at_least: 0.4}", "Did you mean 'corners'"),
        ("mtf:\n- {zone: centre, frequency: 30, at_most: 0.4}", "at_most: Unknown key"),
        ("name: nothing", "no limits here"),
        ("mtf: {zone: centre, frequency: 30, at_least: 0.4}\ntilt_at_most_um:", "line 2.*value is missing"),
    ],
)
def test_a_mistake_in_limits_is_named(tmp_path, text, message):
    (path := tmp_path / "limits.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_limits(path)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ("{tilt_at_most_um: 20}", "needs a sweep"),
        ("{mtf: {zone: centre, frequency: 30, at_least: 0.4, aperture: 8}}", "not measured"),
    ],
)
def test_a_protocol_refuses_limits_that_its_run_could_never_meet(tmp_path, limits, message):
    (path := tmp_path / "protocol.yaml").write_text(f"apertures: [open, 5.6]\nlimits: {limits}\n")
    with pytest.raises(InputError, match=message):
        load_protocol(path)
