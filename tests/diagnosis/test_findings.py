import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.findings import with_margin
from mtflab.diagnosis.peaks import find_peaks
from mtflab.jobs.output.publishing import publish
from mtflab.results.traits import Quantity
from tests.diagnosis.copies import LEFT_LESS_RIGHT_PER_SOFT_RIGHT, copy, measurement

FOCUS = np.linspace(-200, 200, 9)


@given(st.floats(-120, 120), st.floats(45, 150), st.floats(0.2, 1))
def test_a_peak_is_found_between_the_settings(at, width, height):
    curve = height / (1 + ((FOCUS - at) / width / 1.5) ** 2) ** 2
    found, sd = find_peaks(FOCUS, curve[:, None], np.full((9, 1), 0.002))
    assert abs(found[0] - at) < min(0.08 * (FOCUS[1] - FOCUS[0]), 3 * sd[0])


def test_the_sd_of_a_peak_matches_its_scatter():
    curves = 0.8 * np.exp(-(((FOCUS - 17) / 110) ** 2))[:, None] + np.random.default_rng(0).normal(
        0, 0.01, (9, 400)
    )
    found, sd = find_peaks(FOCUS, curves, np.full(curves.shape, 0.01))
    assert np.std(found) == pytest.approx(np.mean(sd), rel=0.2)


@pytest.mark.parametrize(
    "curve",
    [
        np.linspace(0.1, 0.8, 9),
        np.full(9, 0.5),
        np.full(9, np.nan),
        np.r_[np.linspace(0.1, 0.8, 6), [np.nan] * 3],
    ],
)
def test_a_curve_that_is_not_seen_to_fall_again_has_no_peak(curve):
    assert np.isnan(find_peaks(FOCUS, curve[:, None], np.full((9, 1), 0.002))).all()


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
