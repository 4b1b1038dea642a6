"""Limits on MTF50, on diagnosed figures and on change, and a folder of them."""

import math
from dataclasses import replace

import pytest

from mtflab import jobs
from mtflab.config.limits import Limits, load_limits
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.figure_kinds import FIGURE_KINDS
from mtflab.diagnosis.change_judge import History
from mtflab.diagnosis.judging import judge, judge_lens
from mtflab.report.pages import verdict_page
from mtflab.results.aberrations import Aberrations, Quantity
from mtflab.results.figures import zone_figures
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS, TOO_CLOSE
from tests.diagnosis.copies import copy, measurement, saved

LOSS = {"figure": "mtf", "zone": "centre", "frequency": 30, "at_most": 0.05}


def codes(verdict):
    return {doubt.code for doubt in verdict.doubts}


def aberrated(height=1.0, distortion=-2.0, **more):
    traits = Aberrations(
        height,
        distortion_percent=Quantity(distortion, 0.02),
        light_lost_stops=Quantity(1.5, 0.02),
        lateral_colour_px={"red": Quantity(0.2, 0.01), "blue": Quantity(-0.6, 0.01)},
        coma_px=(Quantity(0.3, 0.01), Quantity(0.4, 0.01)),
    )
    return copy("L1", replace(measurement(), traits=traits), **more)


def since(result, *earlier, is_whole=True, rule=LOSS):
    limits = Limits(change=rule, mtf={"zone": "centre", "frequency": 30, "at_least": 0.1})
    return judge_lens([(result, [])], limits, history=History(earlier, is_whole))


def later(result, hours):
    return replace(
        result,
        provenance=replace(
            result.provenance, taken_at=result.provenance.taken_at.replace("T08", f"T{8 + hours:02}")
        ),
    )


@pytest.mark.parametrize(("limit", "outcome"), [(28, PASS), (29.9, TOO_CLOSE), (32, FAIL)])
def test_mtf50_is_the_summarys_and_must_clear_its_limit(limit, outcome):
    result = copy(level=0.5)
    verdict = judge(result, Limits(mtf50={"zone": "centre", "at_least": limit}))
    assert verdict.outcome == outcome
    given = zone_figures(result.measurements[0].fields["green"], "centre", [30]).mtf50_lp_mm
    assert [one.value for one in verdict.judgements] == pytest.approx(given)
    assert given == pytest.approx(29.8, abs=0.05)  # the zone's mean is 0.498 at 30 lp/mm
    assert Code.SHARPNESS_UNCHECKED not in codes(verdict)


@pytest.mark.parametrize(("limit", "outcome"), [(60, PASS), (100, NOT_JUDGED)])
def test_a_curve_that_stays_above_a_half_meets_only_a_limit_that_it_reaches(limit, outcome):
    assert judge(copy(level=0.9), Limits(mtf50={"zone": "centre", "at_least": limit})).outcome == outcome


@pytest.mark.parametrize(
    ("figure", "size", "unit"),
    [
        ("Distortion", 2, "%"),
        ("vignetting", 1.5, " stop"),
        ("lateral color", 0.6, ""),
        ("lateral_colour", 3.6, " um"),
        ("decentering", 3, "µm"),
    ],
)
def test_a_diagnosed_figure_is_judged_by_its_size_in_the_unit_typed(figure, size, unit):
    for share, outcome in ((1.2, PASS), (1, TOO_CLOSE), (0.8, FAIL)):
        limits = Limits(diagnosis={"figure": figure, "at_most": f"{size * share:.3f}{unit}"})
        assert Limits.model_validate(limits.model_dump(mode="json")) == limits  # as a run stores them
        assert judge(aberrated(), limits).outcome == outcome


def test_astigmatism_is_judged_in_each_part():
    verdict = judge(copy(sd=0.001), Limits(diagnosis={"figure": "astigmatism", "at_most": 0.025}))
    assert [(one.figure.place, one.outcome) for one in verdict.judgements] == [
        ("mid-field", PASS),
        ("corners", FAIL),
    ]


@pytest.mark.parametrize(
    ("height", "limit", "outcome"), [(0.85, 2.5, TOO_CLOSE), (0.85, 4, PASS), (0.6, 20, NOT_JUDGED)]
)
def test_a_figure_short_of_the_corner_allows_for_what_lies_beyond(height, limit, outcome):
    limits = Limits(diagnosis={"figure": "distortion", "at_most": limit})
    assert judge(aberrated(height), limits).outcome == outcome


@pytest.mark.parametrize("method", ["psf", "estimate"])
@pytest.mark.parametrize("name", [name for name, kind in FIGURE_KINDS.items() if kind.finding])
def test_a_figure_that_was_not_measured_never_passes(name, method):
    result = copy(method=method, blank=lambda right, up: right > -0.3)
    (checked,) = jobs.check(
        result, Limits(diagnosis={"figure": name, "at_most": 0.99 if name == "eccentricity" else 1000})
    )
    assert checked.verdict.outcome == NOT_JUDGED
    assert name in verdict_page([checked], []).lower()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("diagnosis: {figure: distortion, at_most: 2 px}", "like 2%"),
        ("diagnosis: {figure: distortion, at_most: -2}", "above 0"),
        ("diagnosis: {figure: distortion, at_most: 2, part: red}", "no parts"),
        ("diagnosis: {figure: distorsion, at_most: 2}", "distortion"),
        ("diagnosis: {figure: [a], at_most: 2}", "figure"),
        ("diagnosis: {figure: left-right asymmetry, at_most: 0.1}", "under `asymmetry`"),
        ("diagnosis:\n  figure: tilt\n  at_most:\n", "missing"),
        ("change: {figure: mtf, zone: centre, at_most: 0.1}", "needs a frequency"),
        ("change: {figure: tilt, zone: centre, at_most: 10}", "takes no zone"),
        ("mtf50: {zone: centre, at_least: 0.3 cy/px}", "lp/mm"),
    ],
)
def test_a_mistaken_rule_is_explained(tmp_path, text, words):
    (tmp_path / "shop.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_limits(tmp_path / "shop.yaml")


@pytest.mark.parametrize(("level", "outcome"), [(0.9, PASS), (0.69, PASS), (0.65, TOO_CLOSE), (0.6, FAIL)])
def test_only_a_change_for_the_worse_fails(level, outcome):
    verdict = since(
        copy(day=9, level=level), copy(day=5, level=0.7001), copy(day=2, level=0.3), copy("L2", day=7)
    )
    assert verdict.outcome == outcome
    change = next(one for one in verdict.judgements if one.figure.is_change)
    assert change.value == pytest.approx(0.7 - level, abs=0.001)
    assert change.sd == pytest.approx(math.sqrt(2) * verdict.judgements[0].sd, rel=0.01)
    assert "since 2027-01-05" in change.text


def test_a_diagnosed_figure_may_not_grow():
    rule = {"figure": "distortion", "at_most": "0.5%"}
    assert since(aberrated(distortion=-3, day=9), aberrated(), rule=rule).outcome == FAIL
    assert since(aberrated(distortion=-1, day=9), aberrated(), rule=rule).outcome == PASS


def test_measuring_a_failed_lens_again_does_not_make_it_pass():
    failed = copy(day=9, level=0.55)
    assert since(later(copy(day=9, level=0.551), 1), failed, copy(day=2)).outcome == FAIL
    assert (
        since(later(copy(day=9, level=0.551), 1), failed, copy(day=2, distance_mm=900)).outcome == NOT_JUDGED
    )


@pytest.mark.parametrize(
    "earlier",
    [
        copy(distance_mm=1000),
        copy(method="edges"),
        copy(f_number=8),
        copy(doubts=(Doubt(Code.PANEL_LOST),)),
        copy(blank=lambda right, up: abs(right) < 0.5),
    ],
)
def test_a_last_visit_that_cannot_be_compared_is_no_first_visit(earlier):
    verdict = since(copy(day=9, level=0.71), earlier)
    assert verdict.outcome == NOT_JUDGED
    assert Code.HISTORY_UNUSABLE in codes(verdict)


def test_a_first_visit_passes_only_against_a_named_history_and_says_so():
    assert "Not judged: symmetry, tilt, change." in since(copy()).headline
    assert since(copy()).outcome == PASS
    assert Code.NO_HISTORY in codes(since(copy(), is_whole=False))
    assert since(copy(None)).outcome == NOT_JUDGED


def test_check_finds_the_last_visit_in_the_history(tmp_path, cli):
    saved(tmp_path / "old/a", copy("l 1"))
    saved(tmp_path / "old/b", copy("L2", level=0.55))
    saved(tmp_path / "new", copy("L 1", day=9, level=0.55))
    (tmp_path / "shop.yaml").write_text(f"history: old\nchange: {LOSS}")
    ran = cli("check", tmp_path / "new", "--limits", tmp_path / "shop.yaml")
    assert ran.status == 3
    assert "Loss of centre MTF since 2027-01-01 is 0.150" in ran.text
    (tmp_path / "old/a/result.nc").write_bytes(b"torn")
    (checked,) = jobs.check(tmp_path / "new", tmp_path / "shop.yaml")
    assert checked.verdict.outcome == NOT_JUDGED


def limits_folder(folder, **heads):
    folder.mkdir(exist_ok=True)
    for name, head in heads.items():
        (folder / f"{name}.yaml").write_text(f"{head}\nmtf: {{zone: centre, frequency: 30, at_least: 0.5}}")
    return folder


def test_each_lens_takes_the_limits_of_its_model(tmp_path):
    folder = limits_folder(
        tmp_path,
        prime="lens_model: prime 50 mm F2.8",
        on_body="lens_model: Prime 50mm f/2.8\ncamera_model: Body 45",
        tele="lens_model: Tele 200mm\ncamera_model: Body 45",
    )
    kinds = [
        {},
        {"camera_model": "Body 45"},
        *({"lens_model": one} for one in ("Prime 50mm f/1.8", "Tele 200mm", None)),
    ]

    def taken():
        checked = jobs.check([copy(f"L{n}", identity=one) for n, one in enumerate(kinds)], folder)
        return [one.verdict.limits_name if one.passed else None for one in checked], checked[2].verdict

    names, unknown = taken()
    assert names == ["prime", "on_body", None, None, None]
    assert "nearest name" in unknown.repeat[0]
    limits_folder(folder, default="")
    names, unknown = taken()
    assert names == ["prime", "on_body", "default", None, None]
    assert "nearest name" in unknown.notes[-1]


@pytest.mark.parametrize(
    ("heads", "words"),
    [
        ({}, "holds 0"),
        ({"wide": ""}, "which lens"),
        ({"a": "lens_model: X 1", "b": "lens_model: x1"}, "same lens"),
        ({"default": "", "b": "lens_modl: X"}, "lens_model"),
    ],
)
def test_a_folder_that_leaves_doubt_is_refused(tmp_path, heads, words):
    with pytest.raises(InputError, match=words):
        jobs.check(copy(), limits_folder(tmp_path, **heads))
