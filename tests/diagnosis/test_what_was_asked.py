"""A verdict follows the plan, the limits and the doubts, and not only the figures that happen to be there."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab import jobs
from mtflab.config.limits import Limits, load_limits
from mtflab.config.protocol import load_protocol
from mtflab.core import matching
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.identity import Aspect, Identity
from mtflab.diagnosis.judging import judge
from mtflab.diagnosis.visits import visits
from mtflab.results.planned import Planned
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS
from tests.diagnosis.copies import copy, measurement, saved

STARTER = load_limits("starter")


def least(at_least, zone="centre", **more):
    return Limits(mtf={"zone": zone, "frequency": 30, "at_least": at_least, **more})


def zoomed(focal_length_mm, lens_id="Z", planned=(), **more):
    result = copy(lens_id, identity={"focal_length_mm": focal_length_mm}, **more)
    return replace(result, planned=Planned(focal_lengths_mm=planned, visit="run" if planned else None))


@pytest.mark.parametrize("limits", [STARTER, least(0.1), least(0.1, aperture="open")])
def test_a_planned_aperture_without_a_chart_is_not_judged(limits):
    stopped_down = copy(f_number=5.6, identity={"lens_model": "Unknown"})
    assert judge(stopped_down, limits).outcome == PASS
    verdict = judge(replace(stopped_down, planned=Planned((2.8, 5.6))), limits)
    assert {one.figure.f_number for one in verdict.with_outcome(NOT_JUDGED)} == {2.8}
    assert verdict.outcome == NOT_JUDGED


def test_open_is_what_the_camera_offered_and_needs_a_known_aperture():
    result, limits = copy(f_number=4, identity={"lens_model": "Unknown"}), least(0.1, aperture="open")
    assert "open aperture" in judge(result, limits).headline
    assert judge(replace(result, planned=Planned((4,), 2.8)), limits).outcome == NOT_JUDGED
    assert judge(copy(f_number=None), limits).doubts[0].code is Code.APERTURE_UNKNOWN


def test_a_limit_in_half_stops_is_met_in_thirds_by_the_nearest():
    result = copy("L", measurement(f_number=3.5, level=0.9), measurement(f_number=3.2))
    assert {one.figure.f_number for one in judge(result, least(0.1, aperture=3.3)).judgements} == {3.2}
    assert judge(copy(f_number=2.8), least(0.1, aperture=3.3)).outcome == NOT_JUDGED


def test_a_headline_says_what_the_limits_leave_out():
    assert judge(copy(), STARTER).headline.endswith("Not judged: sharpness, tilt.")
    unchecked = copy(doubts=(Doubt(Code.CREEP_UNCHECKED),))
    assert judge(unchecked, least(0.1)).left_aside == ["symmetry", "tilt", "creep"]


@pytest.mark.parametrize(
    ("code", "outcomes"),
    [
        (Code.STEPS_LOST, [PASS, FAIL, PASS, FAIL]),
        (Code.ONE_WAY_BLUR, [PASS, NOT_JUDGED, NOT_JUDGED, FAIL]),
        (Code.UNFINISHED, [NOT_JUDGED, FAIL, NOT_JUDGED, FAIL]),
        (Code.PANEL_LOST, [NOT_JUDGED] * 4),
    ],
)
def test_a_doubt_bars_the_outcomes_of_its_effect(code, outcomes):
    doubts = (Doubt(code, {"mtf": 0.1}),)
    cases = [({}, least(0.5)), ({}, least(0.9)), ({}, STARTER), ({"soft_right": 0.1}, STARTER)]
    assert [judge(copy(doubts=doubts, **fault), limits).outcome for fault, limits in cases] == outcomes


@pytest.mark.parametrize(
    ("scope", "barred"),
    [
        ({"f_number": 4}, {(4, "centre"), (4, "top left"), (4, "top right")}),
        ({"zones": ("left",)}, {(2.8, "top left"), (4, "top left")}),
        ({"f_number": 4, "of_sweep": True}, set()),
    ],
)
def test_a_doubt_bars_only_the_figures_in_its_scope(scope, barred):
    result = copy("L", measurement(), measurement(f_number=4), doubts=(Doubt(Code.PANEL_LOST, **scope),))
    verdict = judge(result, least(0.1, ["centre", "top left", "top right"]))
    assert {(one.figure.f_number, one.figure.place) for one in verdict.with_outcome(NOT_JUDGED)} == barred


def test_a_zoom_gets_one_verdict_and_every_rule_counts(cli, tmp_path):
    rules = [{"zone": "centre", "frequency": 30, "at_least": 0.5, "focal_length_mm": mm} for mm in (24, 70)]
    limits = Limits(mtf=rules)
    wide = saved(tmp_path / "all/wide", zoomed(24))
    (alone,) = jobs.check(wide, limits)
    assert alone.verdict.outcome == NOT_JUDGED and "no result for 70 mm" in alone.verdict.repeat[0]
    saved(tmp_path / "all/long", zoomed(68))
    (both,) = jobs.check(tmp_path / "all", limits, out=tmp_path / "out")
    assert (both.name, both.passed, len(both.verdict.judgements)) == ("Z", True, 4)
    assert json.loads((tmp_path / "out/verdict.json").read_text())["results"][0]["focal_lengths_mm"] == [
        24,
        68,
    ]


def test_some_of_a_zooms_results_pass_only_when_they_are_picked(tmp_path):
    wide = saved(tmp_path / "run/wide", zoomed(24, planned=(24, 70)))
    assert [one.verdict.outcome for one in jobs.check(tmp_path / "run", STARTER)] == [NOT_JUDGED]
    (picked,) = jobs.check(wide, STARTER)
    assert picked.passed and "70 mm" in picked.verdict.left_aside


def test_no_result_stands_in_for_another_copy_or_a_later_visit():
    first = [zoomed(24, day=1), zoomed(70, day=1)]
    others = [zoomed(24, day=9, planned=(24, 70)), zoomed(70, "Y"), zoomed(24, None), zoomed(70, None)]
    assert [len(visit) for visit in visits(first + others)] == [2, 1, 1, 1, 1]


def test_a_lens_deep_in_a_folder_or_inside_another_result_is_judged(tmp_path):
    saved(tmp_path, copy("top"))
    saved(tmp_path / "again", copy("top", soft_right=0.1))
    saved(tmp_path / "2027/01/02/shift/bad", copy("bad", soft_right=0.1))
    assert [(one.name, one.passed) for one in jobs.check(tmp_path, STARTER)] == [
        ("top", True),
        ("bad", False),
    ]


def test_history_follows_the_journal_and_not_the_cameras_clock(tmp_path):
    times = {"after": "2027-03-01T01:00:00+00:00", "before": "2027-03-01T02:00:00+02:00"}
    for day, (name, time) in enumerate(times.items(), 1):
        result = copy(day=day, level=0.7 - day / 100)
        saved(tmp_path / name, replace(result, provenance=replace(result.provenance, recorded_at=time)))
    (history,) = jobs.compare(tmp_path).groups[0].histories
    assert [visit.name for visit in history.visits] == ["before", "after"]


def test_a_protocol_takes_a_stand_in_aperture_and_refuses_an_unlisted_focal_length(tmp_path):
    rule = "limits: {mtf: {zone: centre, frequency: 30, at_least: 0.4, aperture: 3.3, focal_length_mm: 70}}"
    (path := tmp_path / "protocol.yaml").write_text(f"apertures: [3.2]\nfocal_lengths_mm: [24, 70]\n{rule}")
    assert load_protocol(path).limits
    path.write_text(f"apertures: [3.2]\nfocal_lengths_mm: [24, 50]\n{rule}")
    with pytest.raises(InputError, match="70 mm has a limit"):
        load_protocol(path)


@given(st.floats(0.7, 64))
def test_every_aperture_has_a_stand_in_among_thirds_and_only_its_own_stop_is_the_same(f_number):
    thirds = [2 ** (step / 6) for step in range(-4, 38)]
    assert matching.nearest_aperture(f_number, thirds)
    assert sum(matching.same_stop(f_number, one) for one in thirds) <= 1


def test_identities_differ_only_in_what_both_know():
    ours = Identity("A", "EF50mm  f/1.4", "0000", 50, camera_serial="1")
    theirs = Identity(None, "ef50mm F/1.4", "17", 51, camera_model="R5", camera_serial="2")
    assert ours.differences(theirs) == [(Aspect.CAMERA_SERIAL, "1", "2")]


def test_the_manual_lists_every_code_with_its_effect():
    page = (Path(__file__).parents[2] / "docs/reference/doubts.md").read_text()
    listed = re.findall(r"^\| `([\w-]+)` \| (\w[\w ]*) \|", page.partition("## Codes")[2], re.M)
    assert {code: effect.lower() for code, effect in listed} == {
        code.value: code.effect.value for code in Code
    }
