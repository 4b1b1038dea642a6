import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.diagnosis.zone_table import zone_row
from mtflab.results import tables, wording
from mtflab.results.result import FrameUse, Identity, Measurement
from mtflab.results.summary import summary_json
from support.made_up import make_measurement, make_result, true_mtf


def read(result):
    return list(csv.DictReader(io.StringIO("".join(tables.mtf_table(result)), newline="")))


def stems_of(identities):
    return wording.distinct_stems([make_result(Measurement(2, {}, {}), identity=one) for one in identities])


def test_columns_and_values():
    rows = read(make_result(make_measurement(), make_measurement(softness=2, focus_steps=5)))
    assert ",".join(rows[0]).startswith(
        "f_number,channel,x_px,y_px,r_mm,phi_deg,frequency_lp_mm,sagittal,meridional,sagittal_sd,meridional_sd,"
    )
    assert len(rows) == 37 * 25 * 4
    top_right = rows[36 * 4 + 3]
    assert float(top_right["phi_deg"]) == pytest.approx(33.5, abs=0.3)
    assert float(top_right["r_mm"]) == pytest.approx(21, abs=0.1)
    truth = true_mtf(np.array([float(top_right["x_px"])]), np.array([float(top_right["y_px"])]), 40)[0]
    assert [float(top_right[name]) for name in ("sagittal", "meridional")] == pytest.approx(truth, abs=1e-5)
    expected = {"f_number": "2.8", "frequency_lp_mm": "40", "sagittal_sd": "0.00500", "simulated": "true"}
    assert top_right.items() >= {**expected, "lens_id": "L-17", "operator": "R. Ö."}.items()


def test_unknowns_are_empty_cells():
    rows = read(make_result(make_measurement(None), lens_id=None, note="banana", frequencies_lp_mm=(10, 90)))
    assert {(row["f_number"], row["lens_id"], row["note"]) for row in rows} == {("", "", "banana")}
    empty = [row for row in rows if row["sagittal"] == row["meridional_sd"] == ""]
    assert len(empty) == 6 + 37 * 25  # one corner, and everything past Nyquist


@given(st.text(st.sampled_from('=+-@ \t\r\n,;"aé\0'), min_size=1))
def test_text_stays_one_cell_and_never_a_formula(text):
    [(number, cell, last)] = csv.reader(io.StringIO(tables.row([-1.5, text, "end"]), newline=""))
    assert (number, last) == ("-1.5", "end")
    assert cell.removeprefix("'") == wording.printable(text)
    assert not cell.lstrip().startswith(tuple("=+-@"))


def test_summary_is_strict_json():
    result = make_result(
        make_measurement(softness=0.1), reference=make_result(make_measurement(softness=0.1))
    )
    summary = json.loads(summary_json(result, (), zone_row), parse_constant=pytest.fail)
    [measurement] = summary["measurements"]
    assert (summary["format_version"], summary["simulated"]) == (1, True)
    assert summary["provenance"]["note"] == "after service"
    assert measurement["samples"]["green"]["rejected"] == {"saturated": 2, "faint": 1, "cut": 1}
    assert measurement["mtf"]["green"]["centre"]["sagittal"][3] == pytest.approx(0.995, abs=0.001)
    assert measurement["mtf"]["green"]["centre"]["sagittal_mtf50_lp_mm"] is None
    assert summary["reference"]["errors"][0]["mean_absolute"] == 0


@given(st.lists(st.text() | st.sampled_from(["..", "../a", "A", "a", "a-2", "NUL", "é" * 300]), min_size=1))
def test_lens_ids_make_distinct_harmless_file_names(ids):
    stems = stems_of([Identity(lens_id) for lens_id in ids])
    assert len({stem.casefold() for stem in stems}) == len(ids)
    for stem in stems:
        assert 0 < len(stem.encode()) < 110
        assert not set(stem) & set('/\\:*?"<>|\0 ')
        assert stem[0] != "."
        assert stem.upper() != "NUL"


def test_names_say_only_what_differs():
    zoom = [Identity("L-1", "24-70mm", focal_length_mm=length) for length in (24, 70)]
    assert stems_of(zoom) == ["24mm", "70mm"]
    assert stems_of([*zoom, Identity("L-2")]) == ["L-1-24mm", "L-1-70mm", "L-2"]
    assert wording.lens_name(zoom[1]) == "24-70mm at 70 mm"
    assert wording.lens_name(Identity(None, "EF50mm f/1.4", focal_length_mm=50)) == "EF50mm f/1.4"
    unlabelled = [make_result(Measurement(2, {}, {}, frames=(FrameUse(f"{n}.tif"),))) for n in "ab"]
    assert wording.distinct_stems(unlabelled) == ["a", "b"]
