import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.findings import pooled, with_margin
from mtflab.jobs.output.publishing import publish
from mtflab.results.aberrations import Quantity
from tests.diagnosis.copies import LEFT_LESS_RIGHT_PER_SOFT_RIGHT, copy, measurement


@given(st.floats(-1e3, 1e3), st.floats(1e-4, 100))
def test_a_margin_is_never_rounded_down(value, sd):
    shown, margin = map(float, with_margin(Quantity(value, sd), signed=True).replace("−", "-").split(" ± "))
    assert 2 * sd * 0.9999 <= margin <= 3.01 * sd + (sd > 1)
    assert abs(shown - value) <= margin / 4


def test_findings_are_in_the_summary_and_the_report(tmp_path):
    publish(copy(soft_right=0.06), tmp_path)
    findings = {one["name"]: one for one in json.loads((tmp_path / "summary.json").read_text())["diagnosis"]}
    lopsided = findings["left-right asymmetry"]
    assert lopsided["figures"]["sagittal_left_minus_right"]["value"] == pytest.approx(
        0.06 * LEFT_LESS_RIGHT_PER_SOFT_RIGHT, abs=0.003
    )
    assert lopsided["found"] and lopsided["text"] in (tmp_path / "report.html").read_text()
    assert findings["top-bottom asymmetry"]["found"] is False
    assert findings["tilt"]["found"] is findings["lateral colour"]["found"] is None


def test_a_missing_part_of_one_side_makes_no_asymmetry():
    diagnosis = diagnose(copy(blank=lambda right, up: (right > 0.6) & (up > -0.2)))
    assert diagnosis.named("left-right asymmetry").figures[
        "sagittal_left_minus_right"
    ].value == pytest.approx(0, abs=1e-3)
    assert diagnosis.named("centre of sharpness").found is False


def test_an_empty_field_tells_nothing():
    assert {one.found for one in diagnose(copy(blank=lambda right, up: right < 2)).findings} == {None}


def test_an_estimate_says_that_it_cannot_clear_tilt():
    assert "never clear a lens of tilt" in diagnose(copy(method="estimate")).named("tilt").text


def test_apertures_within_their_uncertainty_share_the_best_place():
    levels = {2.8: 0.6, 4: 0.75, 5.6: 0.752, 8: 0.7}
    best = diagnose(copy("L", *(measurement(f, level) for f, level in levels.items()))).named("best aperture")
    assert "centre is sharpest at f/5.6" in best.text and "but no different at f/4." in best.text


def test_a_stray_reading_hardly_moves_a_pool():
    found = pooled([Quantity(value, 0.5) for value in (0.1, -0.1, 9.0, 0.0, 0.2)])
    assert abs(found.value) < 0.2 and 0.5 <= found.sd < 1
