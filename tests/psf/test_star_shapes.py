import csv
import json

import numpy as np
import pytest

import mtflab
from mtflab.config.limits import Limits
from mtflab.diagnosis.diagnosing import diagnose
from support.skies import MoffatSky
from tests.psf.drawn import Drawing, measure

LOPSIDED = MoffatSky(2.4, 0.5, 30, growth=0.4)


def cells_of(result):
    return result.measurement().stars.by_cell(result.sensor.geometry)


@pytest.fixture(scope="module")
def lopsided():
    return LOPSIDED.measured()


@pytest.mark.parametrize(
    "sky",
    [MoffatSky(1.5, beta=50), MoffatSky(3, 0.6, -60, beta=2.5), MoffatSky(2.5, 0.5, 30, pattern="RGGB")],
    ids=["sharp", "winged", "mosaic"],
)
def test_drawn_stars_give_their_sizes_and_shapes(sky):
    cells = cells_of(sky.measured())
    assert cells["frame"].fwhm_px.value == pytest.approx(sky.fwhm_px, rel=0.02)
    assert cells["frame"].half_flux_radius_px.value == pytest.approx(sky.half_flux_radius_px, rel=0.02)
    assert (
        abs(cells["frame"].eccentricity.value - sky.eccentricity) < 2 * cells["frame"].eccentricity.sd < 0.2
    )
    if sky.eccentricity:
        assert cells["centre"].angle_deg == pytest.approx(sky.angle_deg, abs=4)


def test_drift_between_frames_is_not_taken_for_the_stars_shape():
    whole = cells_of(MoffatSky(2).measured([0j, 0.9 + 0.1j, -0.7, 0.4 - 0.2j]))["frame"]
    assert abs(whole.fwhm_px.value - 2) < min(2 * whole.fwhm_px.sd, 0.15)
    assert whole.eccentricity.value < min(2 * whole.eccentricity.sd, 0.25)


def test_the_wide_side_is_found_where_it_lies(lopsided):
    cells, finding = cells_of(lopsided), diagnose(lopsided).named("star shapes")
    assert [cells[name].fwhm_px.value for name in ("left", "top", "right")] == pytest.approx(
        [2.4, 2.4, 1.4 * 2.4], rel=0.03
    )
    assert finding.found and " right, stars are" in finding.text


def test_a_wide_corner_fails_a_limit_unless_every_star_is_trailed(lopsided):
    def outcomes(result):
        (checked,) = mtflab.check(result, Limits(diagnosis={"figure": "fwhm", "at_most": "3 px"}))
        return {one.figure.place: one.outcome for one in checked.verdict.judgements}

    assert outcomes(MoffatSky(2.4, growth=0.4).measured()) == {"centre": "pass", "corners": "fail"}
    assert set(outcomes(lopsided).values()) == {"not judged"}


def test_the_figures_reach_the_summary_the_report_and_the_exports(lopsided, tmp_path):
    folder, stars = lopsided.save(tmp_path / "out"), lopsided.measurement().stars
    summary = json.loads((folder / "summary.json").read_text())["measurements"][0]["stars"]
    assert summary["top left"]["fwhm_px"]["value"] == cells_of(lopsided)["top left"].fwhm_px.value
    assert (folder / "report.html").read_text(encoding="utf-8").count("<ellipse") >= len(stars.x_px)
    np.testing.assert_array_equal(mtflab.load(folder).measurement().stars.angle_deg, stars.angle_deg)
    mtflab.export(folder, tmp_path / "sky.csv", psfs=False)
    with (tmp_path / "sky-measurement_1-stars.csv").open(encoding="utf-8") as file:
        assert [float(row["fwhm_px"]) for row in csv.DictReader(file)] == pytest.approx(stars.fwhm_px)


def test_the_terminal_lays_the_cells_out_as_the_frame(cli, tmp_path):
    np.save(tmp_path / "sky.npy", LOPSIDED.pixels())
    options = "--pixel-pitch", 3.76, "--focal-length", 400, "--out", tmp_path / "out"
    text = cli("extract", tmp_path / "sky.npy", *options).text
    row = next(line for line in text.splitlines() if "FWHM (px)" in line)
    assert [round(float(word), 1) for word in row.split()[3::2]] == [2.4, 2.4, 3.4]
    assert "arcsec" in text


def test_a_panels_holes_are_given_no_star_figures(tmp_path):
    assert measure(Drawing(size=(500, 400)).frames(tmp_path)).stars is None
