"""The named terms always add up to a field's sd."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mtflab.diagnosis.zone_table import zone_row
from mtflab.report.pages import result_page
from mtflab.results.budget import assembled, limiting_term, widened, zone_budget
from mtflab.results.figures import zone_nodes
from mtflab.results.storage import read_result, write_result
from mtflab.results.summary import summary_json
from mtflab.results.terms import Term
from support import made_up

FREQUENCIES = np.array([0.0, 10, 20, 30, 40])
IN_CORNERS = zone_nodes(made_up.GEOMETRY, "corners")[..., None, None]


@pytest.fixture
def field():
    value = np.full((IN_CORNERS.size, 2, len(FREQUENCIES)), 0.5)
    sds = {Term.NOISE: 0.003, Term.BACKGROUND: 0.004 * IN_CORNERS.reshape(-1, 1, 1), Term.PINHOLE: 0}
    return assembled(made_up.GEOMETRY, FREQUENCIES, value, sds)


def test_terms_make_the_two_parts_of_the_sd(field):
    assert zone_budget(field, "centre") == pytest.approx({Term.NOISE: 0.003})
    assert zone_budget(field, "top left") == pytest.approx({Term.BACKGROUND: 0.004, Term.NOISE: 0.003})
    assert field.on_grid(20).sd[0, 0, 0, 0] == pytest.approx(0.005)
    assert not field.on_grid(0).sd.any()


def test_a_term_is_added_from_outside(field):
    wider = widened(widened(field, Term.MOVEMENT, 0.012), Term.BACKGROUND, 0.003)
    expected = {Term.MOVEMENT: 0.012, Term.BACKGROUND: 0.005, Term.NOISE: 0.003}
    assert zone_budget(wider, "corners") == pytest.approx(expected, rel=1e-3)
    assert limiting_term(wider, "centre") == Term.MOVEMENT
    assert np.array_equal(wider.sd_random, field.sd_random)


def test_what_becomes_too_unsure_is_left_blank(field):
    wider = widened(field, Term.MOVEMENT, 0.2 * IN_CORNERS)
    assert np.array_equal(np.isnan(wider.value[..., :1, :1]), IN_CORNERS)
    assert zone_budget(wider, "corners") == {}
    assert zone_budget(wider, "centre") == pytest.approx({Term.NOISE: 0.003})


def test_the_budget_is_stored_and_shown(field, tmp_path):
    result = made_up.make_result()
    result = replace(result, measurements=(replace(result.measurements[0], fields={"green": field}),))
    write_result(result, tmp_path / "result.nc")
    result = read_result(tmp_path / "result.nc")
    corners = json.loads(summary_json(result, (), zone_row))["measurements"][0]["mtf"]["green"]["corners"]
    assert corners["budget"] == {"background": 0.004, "noise": 0.003}
    assert (corners["limited_by"], corners["what_would_help"]) == ("background", Term.BACKGROUND.cure)
    assert "limited by the level under each point. Add a longer exposure" in result_page(result)


def test_the_manual_lists_every_term():
    page = (Path(__file__).parents[2] / "docs/methods/uncertainty.md").read_text(encoding="utf-8")
    assert [term for term in Term if f"| `{term}` |" not in page] == []
