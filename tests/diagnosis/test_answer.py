"""Whether a lens is sound, what matters, and what to do next: the same wherever it is shown."""

import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from mtflab import jobs
from mtflab.core.doubts import Code
from mtflab.report.pages import index_page, result_page
from mtflab.results.wording import flagless
from tests.diagnosis import copies

SOUND = copies.copy("good", soft_right=0.02, soft_top=0.015)  # lopsided beyond doubt, but harmlessly
LOPSIDED = copies.copy("bad", soft_right=0.1, soft_top=-0.08)
SHARP_CENTRE = "name: Centre\nmtf: [{zone: centre, frequency: 30, at_least: 0.5}]"


def words_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", page)).split())


def said(ran):
    return " ".join(ran.text.split())


@pytest.fixture
def pair(tmp_path):
    for one in (SOUND, LOPSIDED):
        jobs.save(one, tmp_path / "lenses" / one.identity.lens_id)
    (tmp_path / "centre.yaml").write_text(SHARP_CENTRE)
    return tmp_path / "lenses"


def test_a_sound_copy_has_findings_but_no_mark():
    page = result_page(SOUND)
    assert SOUND.answer.condition == "sound" and not SOUND.answer.concerns
    assert "The right side is softer" in words_of(page)
    assert 'class="fault"' not in page and "#d92d20" not in page


def test_sharpness_is_claimed_only_by_limits_on_it(pair):
    (starter,), (own,) = (jobs.check(SOUND, one) for one in ("starter", pair.parent / "centre.yaml"))
    for answer in (SOUND.answer, starter.answer):
        assert "sharpness was not judged" in answer.headline and "sharpness" in answer.not_judged
    assert "sharpness" not in own.answer.headline + own.answer.scope
    for one in (starter, own):
        assert set(one.verdict.left_aside) <= set(one.answer.not_judged)


def test_a_list_with_limits_says_that_its_reports_lack_them(pair):
    for limits in (None, "starter"):
        jobs.list_lenses(pair, limits=limits, out=pair)
        assert ("made without those" in words_of((pair / "index.html").read_text())) == bool(limits)


def test_a_mean_of_both_directions_is_named(tmp_path):
    (limits := tmp_path / "limits.yaml").write_text(SHARP_CENTRE.replace("}", ", direction: mean}"))
    (judgement,) = jobs.check(SOUND, limits)[0].verdict.judgements
    assert "30 lp/mm, mean of both directions)" in judgement.text


@pytest.mark.parametrize(
    ("softness", "trend"),
    [
        ((0, 0, 0.1), "has got worse since 2027-01-02"),
        ((0, 0.1, 0.1), "has got worse since 2027-01-01"),
        ((0.1, 0.1, 0), "has not got worse since 2027-01-01"),
    ],
)
def test_a_history_opens_with_whether_the_copy_got_worse(cli, tmp_path, softness, trend):
    for day, soft in enumerate(softness, 1):
        copies.saved(tmp_path / str(day), copies.copy(day=day, soft_right=soft, level=0.7 + day / 1000))
    assert said(cli("compare", tmp_path)).startswith(f"L1 {trend}")


@pytest.mark.parametrize("scene", ["deep", "flat"])
def test_what_is_said_of_an_estimate_follows_its_scene(scene):
    result = copies.copy(method="estimate", soft_right=0.1)
    result = replace(result, provenance=replace(result.provenance, settings={"scene": scene}))
    notes = " ".join(jobs.compare([SOUND, result]).groups[0].notes)
    assert ("hides tilt" in notes) == ("scene's depth" in words_of(result_page(result))) == (scene == "deep")


def test_an_estimate_is_set_against_its_reference_in_plain_words():
    estimate = copies.copy(method="estimate")
    alike, unlike = (replace(estimate, reference=copies.copy(level=level)) for level in (0.7, 0.6))
    assert "reference agree within" in words_of(result_page(alike))
    assert "reference do not agree" in words_of(result_page(unlike))
    assert "report of the reference" in alike.answer.steps[0].text
    assert "pinhole panel" in replace(estimate, reference=copies.copy("another")).answer.steps[0].text


def test_a_lopsided_copy_has_one_fault_which_is_marked_where_it_is():
    answer, page = LOPSIDED.answer, result_page(LOPSIDED)
    assert (answer.condition, answer.headline) == ("faulty", "The bottom right corner is soft.")
    assert [step.action for step in answer.steps] == ["remount", "sweep"]
    assert page.count('class="fault"') == 1 and page.index(answer.headline) < page.index("<table")
    ((x, y),) = re.findall(r'<rect x="([\d.]+)" y="([\d.]+)"[^>]*#d92d20', page)
    assert float(x) > 300 and float(y) > 200  # of 420 by 280


@pytest.mark.parametrize(("left", "title"), [(0.2, "The left and right are both soft"), (0, "is soft")])
def test_one_soft_side_is_not_held_against_the_other(left, title):
    result = copies.copy(sd=0.001)
    field = result.field()
    right = 2 * field.geometry.grid()[0] / field.geometry.width_px - 1
    field.value[..., 1:] *= 1 - 2 * (np.where(right > 0, 0.2, left) * np.abs(right))[..., None, None]
    (concern,) = result.answer.concerns
    assert title in concern.title


def test_findings_are_ranked_by_their_effect_and_not_by_their_certainty():
    slight = copies.measurement(2.8, soft_right=0.02, sd=0.0003)
    great = copies.measurement(5.6, soft_top=0.12, sd=0.02)
    words = words_of(result_page(copies.copy("L", slight, great)))
    assert words.index("The top side is softer") < words.index("The right side is softer")


@pytest.mark.parametrize(
    ("result", "condition"),
    [
        (copies.copy(blank=lambda right, up: right > 0.3), "undecided"),
        (copies.copy(sd=0.2), "undecided"),
        (copies.copy(method="estimate"), "undecided"),
        (copies.copy(method="edges", soft_right=0.15), "suspect"),  # the chart's skew is unknown
        (copies.copy(level=0.22), "suspect"),  # mtflab did not focus it
    ],
    ids=["half measured", "wide margins", "photographs", "lopsided chart", "soft all over"],
)
def test_what_the_evidence_cannot_settle_is_neither_sound_nor_faulty(result, condition):
    assert result.answer.condition == condition and result.answer.steps


def test_check_opens_with_the_fault_and_puts_the_greatest_first(cli, pair):
    ran = cli("check", pair, "--limits", "starter", "--out", pair.parent / "verdicts")
    assert "FAIL: bad. The bottom right corner is soft." in said(ran) and "Next: Clean the mount" in said(ran)
    gaps = [float(gap) for gap in re.findall(r"fails [\w ]+ by (0\.\d+)", said(ran))]
    assert len(set(gaps)) > 2 and gaps == sorted(gaps, reverse=True)
    entries = json.loads((pair.parent / "verdicts/verdict.json").read_text())["results"]
    assert {one["name"]: one["answer"]["condition"] for one in entries} == {"good": "sound", "bad": "faulty"}


def test_a_fault_that_the_limits_leave_out_is_shown_but_does_not_fail_the_lens(cli, pair):
    limits = pair.parent / "centre.yaml"
    ran = cli("check", pair / "bad", "--limits", limits)
    assert ran.status == 0 and re.search("PASS: bad.* also The bottom right corner is soft", said(ran))
    assert re.search(
        r"bad +pass .* The bottom right corner is soft", cli("list", pair, "--limits", limits).text
    )


def test_a_fail_is_headed_by_what_failed(tmp_path):
    (limits := tmp_path / "limits.yaml").write_text(SHARP_CENTRE.replace("0.5", "0.75"))
    answer = jobs.check(LOPSIDED, limits)[0].answer
    assert answer.headline == "It fails its limits (Centre). The lens is soft even at the centre."
    assert [one.topic for one in answer.concerns] == ["symmetry", "sharpness"]


def test_list_names_the_fault_without_limits(cli, pair):
    lines = cli("list", pair).text.splitlines()
    assert any(re.search(r"bad +faulty .* The bottom right corner is soft\.$", line) for line in lines)
    assert any(re.search(r"good +sound .* good$", line) for line in lines)


def test_compare_opens_with_the_answers_and_the_greatest_difference(cli, pair):
    ran = cli("compare", pair / "good", pair / "bad", "--out", pair.parent / "compared")
    assert re.match(r"SOUND: good\. .* FAULTY: bad\. The bottom right corner is soft\.", said(ran))
    page = (pair.parent / "compared/comparison.html").read_text()
    for text in (said(ran), words_of(page)):
        assert re.search(
            r"Against good, bad is sharper .*, and softer by up to 0\.\d+ ± 0\.\d+ \(bottom right", text
        )
    assert page.count('<svg class="field"') == 2


def test_of_a_fleet_only_the_faulty_are_named(cli, tmp_path):
    for at, soft in enumerate([*np.linspace(0, 0.02, 8), 0.15]):
        copies.saved(tmp_path / str(at), copies.copy(f"L{at}", soft_right=soft))
    assert re.match(r"Of 9 results: 8 sound, 1 faulty\. FAULTY: L8\.", said(cli("compare", tmp_path)))


def test_a_zooms_overview_opens_with_the_answer_for_the_whole_lens():
    zoom = [
        copies.copy("Z", soft_right=soft, identity={"lens_model": "Zoom", "focal_length_mm": length_mm})
        for length_mm, soft in ((24.0, 0), (70.0, 0.15))
    ]
    opening = words_of(index_page(zoom, ["a.html", "b.html"]).partition("<table")[0])
    assert "Faulty The bottom right corner is soft. At 70 mm" in opening


def test_no_report_names_a_flag(cli, pair):
    advice = " ".join(f"{code.finding} {code.cure}" for code in Code)
    assert "--" in advice and not re.search("--[a-z]", flagless(advice))
    out = pair.parent / "pages"
    cli("check", pair, "--limits", "starter", "--out", out)
    cli("compare", pair, "--out", out)
    cli("list", pair, "--out", out / "list.html")
    pages = [words_of(page.read_text()) for page in pair.parent.rglob("*.html")]
    assert len(pages) == 5 and not any(re.search("--[a-z]", page) for page in pages)
