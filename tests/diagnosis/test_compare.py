import json

import numpy as np
import pytest

from mtflab.config.limits import load_limits
from mtflab.diagnosis.comparing import compare_results
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.judging import judge
from mtflab.diagnosis.mountings import steadiness
from mtflab.frames.frame import Sensor
from tests.diagnosis.copies import copy, measurement, mountings, rim, saved


def compared(*results, reference=()):
    named = {f"r{number}": result for number, result in enumerate(results)}
    return compare_results(named, mountings=[FigureReader(one) for one in reference])


def fleet_of(count, seed=0):
    scatter = np.random.default_rng(seed).normal(0, 0.012, (count, 3))
    return [copy(f"L{n}", level=0.7 + a, soft_right=b, soft_top=c) for n, (a, b, c) in enumerate(scatter)]


def marked(group, name="r1"):
    return {change.figure.place for change in group.changes[name] if change.marked}


def test_differences_are_marked_only_beyond_their_uncertainty():
    assert marked(compared(copy(), copy("L2", level=0.703)).groups[0]) == set()
    (group,) = compared(copy(), copy("L2", soft_right=0.03, soft_top=0.03)).groups
    assert marked(group) == {"top right", "bottom left"}
    assert all(one.value < 0 for one in group.changes["r1"] if one.figure.place == "top right")


def test_a_partial_field_is_compared_only_where_both_have_figures():
    partial = copy(method="edges", blank=lambda right, up: np.abs(right) > 0.85)
    (group,) = compared(copy(), partial).groups
    assert max(abs(change.value) for change in group.changes["r1"]) < 1e-6
    assert "another method" in group.notes[0] and not group.not_comparable and not group.histories


def test_a_benchs_scatter_enters_the_differences():
    pair = copy(), copy("L2", level=0.73)
    assert "centre" in marked(compared(*pair).groups[0])
    assert "centre" not in marked(compared(*pair, reference=mountings(scatter=0.02)).groups[0])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"sensor": Sensor(9000, 6000, "RGGB", 4.0)}, "another sensor"),
        ({"sensor": Sensor(4000, 2660, "RGGB", 6.0)}, "another image height"),
        ({"identity": {"camera_model": "Body 25"}}, "another sensor"),
        ({"distance_mm": 5000}, "another distance"),
        ({"f_number": 4}, "share no aperture"),
    ],
)
def test_it_says_when_results_are_not_comparable(other, words):
    assert words in " ".join(compared(copy(), copy("L2", **other)).groups[0].not_comparable)


def test_like_apertures_go_together_and_one_result_compares_its_own():
    both = copy("L1", measurement(2.8), measurement(5.6, 0.8))
    comparison = compared(both, copy("L2", f_number=5.66, level=0.8))
    assert [group.title for group in comparison.groups] == ["50 mm, f/5.6"]
    assert "r0 alone has f/2.8" in comparison.notes[0] and marked(comparison.groups[0]) == set()
    (own,) = compared(both).groups
    assert "centre" in marked(own, "f/5.6") and not own.not_comparable


def test_a_fleet_is_ranked_without_its_strangers_and_with_each_copys_latest_visit():
    levels = {"a": 0.70, "b": 0.701, "c": 0.72, "d": 0.68, "e": 0.69, "dud": 0.45}
    results = [copy(name, level=level, day=2) for name, level in levels.items()]
    results += [copy("c", level=0.3), copy("far", level=0.9, distance_mm=9000)]
    results.append(copy("cut", level=0.75, blank=lambda right, up: right > 0.7))
    (group,) = compared(*results).groups
    ranked = {one.name: (one.rank, one.could_rank) for one in group.fleet.copies}
    assert list(ranked) == ["r2", "r1", "r0", "r4", "r3", "r5", "r8"]
    assert (ranked["r2"], ranked["r0"][1][0], ranked["r8"]) == ((1, (1, 1)), 2, (None, None))
    assert [one.name for one in group.fleet.copies if one.stands_out] == ["r5"]
    assert "r7 is not comparable" in group.not_comparable[0]
    assert [visit.name for visit in group.histories[0].visits] == ["r6", "r2"]


def test_a_fleet_is_ranked_without_the_frames_rim_and_says_why_a_copy_is_not():
    copies = [copy(f"L{n}", level=0.7 - n / 20, blank=rim) for n in range(3)]
    fleet = compared(*copies, copy("cut", blank=lambda right, up: right > 0.7)).groups[0].fleet
    assert [one.rank for one in fleet.copies] == [1, 2, 3, None]
    assert fleet.notes[0].startswith("Not ranked: 1 of 4")


def test_copies_that_all_lean_one_way_point_to_the_mount():
    leaning = [copy(f"L{n}", soft_right=0.05 + n / 1e3) for n in range(6)]
    assert "softer right side" in compared(*leaning).groups[0].fleet.notes[0]
    assert not compared(*fleet_of(8)).groups[0].fleet.notes


def test_a_history_is_in_order_of_time_and_marks_the_change():
    visits = [copy(day=9, soft_right=0.05), copy(day=1), copy(day=4, level=0.701)]
    (history,) = compared(*visits).groups[0].histories
    assert [(visit.name, visit.changed) for visit in history.visits] == [
        ("r1", ()),
        ("r2", ()),
        ("r0", ("weakest corner", "left minus right")),
    ]


def test_repeatability_and_drift_are_told_apart():
    noise = np.random.default_rng(3).normal(0, 0.01, 200)
    steady, drifting = steadiness(list(noise)), steadiness(list(noise + np.linspace(0, 0.2, 200)))
    assert (steady.repeatability, drifting.repeatability) == pytest.approx((0.01, 0.01), rel=0.15)
    assert not steady.has_drifted and drifting.drift.value == pytest.approx(0.2, abs=0.03)


def test_proposed_limits_pass_other_good_copies_and_fail_a_bad_one(cli, tmp_path):
    for result in [*fleet_of(8), copy("<i>dud", soft_right=0.15)]:
        saved(tmp_path / "fleet" / result.identity.lens_id[-2:], result)
    proposal, out = tmp_path / "limits.yaml", tmp_path / "out"
    done = cli("compare", tmp_path / "fleet", "--out", out, "--propose-limits", proposal)
    assert done.status == 0 and "9 copies" in done.text
    limits = load_limits(proposal)
    assert [judge(result, limits).outcome for result in fleet_of(10, seed=5)].count("pass") >= 9
    assert judge(copy(soft_right=0.15), limits).outcome == judge(copy(level=0.55), limits).outcome == "fail"
    stored = json.loads((out / "comparison.json").read_text())
    assert stored["groups"][0]["fleet"]["copies"][-1]["name"] == "<i>dud"
    assert "<i>dud" not in (out / "comparison.html").read_text()
    assert "may hold your own limits" in cli("compare", tmp_path / "fleet", "--propose-limits", proposal).text


def test_before_and_after_are_named_by_their_folders(cli, tmp_path):
    before, after = saved(tmp_path / "before", copy(soft_right=0.08)), saved(tmp_path / "after", copy(day=5))
    done = cli("compare", before, after, "--out", tmp_path / "out")
    assert "after minus before" in done.text and "History of L1" in done.text
    assert "<mark>" in (tmp_path / "out/comparison.html").read_text()
    assert "nothing to compare" in cli("compare", before).text
    assert "It takes 5" in cli("compare", before, after, "--propose-limits", tmp_path / "new.yaml").text
