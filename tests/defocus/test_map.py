import csv
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.defocus.calibration import Zone
from mtflab.defocus.focus_plane import FocusPlane
from mtflab.defocus.learning import learn_calibration
from mtflab.defocus.optics_sources import described_optics
from mtflab.defocus.screening import Blank
from mtflab.defocus.storage import read_calibration, write_calibration
from mtflab.frames.decode import read_frame
from mtflab.frames.dng import dng_bytes
from mtflab.results.mtf import Flag
from tests.defocus.cameras import BLACK, LENS, SYSTEM, TINY, WHITE, photograph, system


def halves(found, values):
    return values[:, found.x_px < 250], values[:, found.x_px > 350]


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG"])
def test_size_and_sign_of_geometric_discs(calibration_file, tmp_path, pattern):
    found = jobs.defocus_map(
        photograph(tmp_path / "a.dng", -150, 90, pattern), calibration_file, tmp_path
    ).map
    for half, true_um in zip(halves(found, found.defocus_um), (-150, 90), strict=True):
        assert np.isfinite(half).mean() > 0.7
        assert np.nanmedian(np.abs(half - true_um)) < 12


@pytest.mark.parametrize("spoil", ["tungsten", "lateral colour", "dark"])
def test_other_light_and_lateral_colour_turn_no_sign(calibration_file, tmp_path, spoil):
    def change(light):
        if spoil == "tungsten":
            light[1::2, 1::2] *= 0.15
        elif spoil == "dark":
            light *= 0.05
        else:  # red is 2 px larger at the side of the frame
            wider = np.array([[1.0067, 0, -1], [0, 1.0067, -0.67]])
            light[::2, ::2] = cv2.warpAffine(light[::2, ::2], wider, (300, 200), flags=cv2.INTER_LANCZOS4)

    photo = photograph(tmp_path / "a.dng", -150, 90, spoil=change)
    found = jobs.defocus_map(photo, calibration_file, tmp_path).map
    for half, true_um in zip(halves(found, found.defocus_um), (-150, 90), strict=True):
        assert np.isfinite(half).mean() > 0.5
        assert np.nanmax(np.abs(half - true_um)) < 50


def test_outer_rings_read_their_sectors(tmp_path):
    varying = system(lens=LENS | {"field_curvature_um": 30}, filters=4)
    write_calibration(learn_calibration(described_optics(varying), size=TINY), tmp_path / "rings.npz")
    found = jobs.defocus_map(photograph(tmp_path / "a.dng", -130, 130), tmp_path / "rings.npz", tmp_path).map
    assert np.nanmedian(found.defocus_um[:, :4]) == pytest.approx(-130, abs=25)
    assert np.nanmedian(found.defocus_um[:, -4:]) == pytest.approx(130, abs=25)


def test_what_cannot_be_read_is_blank_with_its_reason(calibration_file, tmp_path):
    def spoil(light):
        light[:200, 300:] = 0.4
        light[200:, 300:] *= 4

    found = jobs.defocus_map(
        photograph(tmp_path / "a.dng", 520, 60, spoil=spoil), calibration_file, tmp_path
    ).map
    left, right = halves(found, found.blanks)
    assert np.mean(left == Blank.READ) < 0.1
    assert np.all(right[found.y_px < 160] == Blank.FEATURELESS)
    assert np.all(right[found.y_px > 240] == Blank.CLIPPED)
    assert np.array_equal(np.isnan(found.defocus_um), found.blanks != Blank.READ)


def test_command_writes_both_units_and_overwrites_nothing(cli, calibration_file, tmp_path):
    photo = photograph(tmp_path / "<b>&.dng", 120)
    command = ("defocus", "map", photo, "--calibration", calibration_file.parent, "--out", tmp_path / "out")
    done = cli(*command)
    assert done.status == 0
    assert "100 µm is 0.04 dioptres" in done.text
    table = tmp_path / "out" / "b-defocus.csv"
    rows = [row for row in csv.DictReader(table.read_text().splitlines()) if not row["blank_because"]]
    assert np.median([float(row["defocus_dioptres"]) for row in rows]) == pytest.approx(
        120e-6 / 0.05**2, rel=0.1
    )
    for row in rows:
        ends = [float(row[f"{name}_um"]) for name in ("low90", "low68", "high68", "high90")]
        assert ends == sorted(ends)
    assert "<b>" not in table.with_suffix(".html").read_text(encoding="utf-8")
    cli(*command)
    assert len(list(table.parent.iterdir())) == 2
    table.write_text("mine")
    cli(*command)
    assert table.read_text() == "mine"
    assert table.with_name("b-defocus-2.csv").exists()


def test_a_size_is_never_passed_off_as_signed(calibration_file, tmp_path):
    calibration = read_calibration(calibration_file)
    zone = calibration.zones[0]
    unsigned = replace(calibration, zones=(Zone(1, replace(zone.decoder, signed=False), zone.score),))
    mapped = jobs.defocus_map(photograph(tmp_path / "a.dng", -150), unsigned, tmp_path)
    assert np.nanmedian(mapped.map.defocus_um) == pytest.approx(150, abs=12)
    assert "defocus_size_um" in mapped.table.read_text()
    assert "too little colour error" in mapped.page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lens_model": "Other 50mm"}, "for the lens 'Test 50mm', not 'Other 50mm'"),
        ({"f_number": 3.2}, "for f/2.8, not f/3.2"),
        ({"focal_length_mm": 55}, "for 50 mm, not 55 mm"),
        ({"pitch_um": 6.0}, "pixels of 4.14 µm"),
        ({"pattern": "mono"}, "for a colour sensor"),
        ({"f_number": None}, "--f-number"),
    ],
)
def test_another_lens_aperture_or_camera_is_refused(cli, calibration_file, tmp_path, change, cause):
    photo = photograph(tmp_path / "a.dng", 0, **change)
    refused = cli("defocus", "map", photo, "--calibration", calibration_file, "--out", tmp_path / "out")
    assert refused.status == 2
    assert cause in refused.text
    assert not (tmp_path / "out").exists()


def test_a_denoised_photograph_is_refused(cli, calibration_file, tmp_path):
    frame = read_frame(photograph(tmp_path / "a.dng", 100))
    pixels = cv2.sepFilter2D(frame.pixels, -1, np.ones(1), np.array([1, 0, 2, 0, 1]) / 4)
    (tmp_path / "b.dng").write_bytes(dng_bytes(pixels, frame.sensor, frame.shot, BLACK, WHITE))
    refused = cli("defocus", "map", tmp_path / "b.dng", "--calibration", calibration_file, "--out", tmp_path)
    assert refused.status == 2
    assert "noise of b.dng is smoothed" in refused.text


def test_a_manual_lens_is_mapped_with_a_caveat(calibration_file, tmp_path):
    photo = photograph(tmp_path / "a.dng", 100, f_number=None, lens_model=None)
    mapped = jobs.defocus_map(photo, calibration_file, tmp_path, f_number="f/2.8")
    assert "photograph names no lens" in mapped.notes[0]


def test_a_flat_target_is_expected_where_the_field_tilts_it(calibration_file, tmp_path):
    """The right of this lens focuses 100 µm behind the centre, so a flat target lies in front of it there."""
    calibration = read_calibration(calibration_file)
    tilted = system(lens=LENS | {"tilt_um": [200, 0]})
    plane = FocusPlane(replace(calibration, optics=replace(calibration.optics, system=tilted)))
    frame = read_frame(photograph(tmp_path / "a.dng", -100))
    assert plane.is_off(frame, np.array([120, 300, 480]), np.full(3, 200), 96).tolist() == [True, True, False]


def test_estimate_leaves_out_the_defocused_half(calibration_file, tmp_path):
    photo = photograph(tmp_path / "a.dng", 0, 90)
    found = (
        jobs.estimate(photo, tmp_path / "out", scene="flat", calibration=calibration_file)
        .pop()
        .measurements[0]
    )
    samples = found.samples["green"]
    assert np.all(samples.flags[samples.x_px > 370] == Flag.DEFOCUSED)
    assert np.mean(samples.flags[samples.x_px < 230] == 0) > 0.7
    other = photograph(tmp_path / "b.dng", 0, f_number=8)
    with pytest.raises(InputError, match=r"fits none of the photographs: it is for f/2\.8, not f/8"):
        jobs.estimate(other, tmp_path / "other", calibration=calibration_file)


def rewritten(source, target, header=None, **arrays):
    with np.load(source) as stored:
        content = dict(stored) | arrays
    np.savez(
        target, **content | {"header": json.dumps(json.loads(content["header"].item()) | (header or {}))}
    )
    return target


def test_a_version_1_file_maps_as_it_did_and_can_be_saved_again(tmp_path):
    stored, photo = Path(__file__).with_name("version-1.npz"), photograph(tmp_path / "a.dng", -130, 130)
    assert read_calibration(stored).pinholes.signed
    write_calibration(read_calibration(stored), tmp_path / "again.npz")
    for path in (stored, tmp_path / "again.npz"):
        found = jobs.defocus_map(photo, path, tmp_path).map
        assert found.defocus_um[5, [0, 1, 6, 9, 11]] == pytest.approx(
            [-124, -126.4, -134.4, 134.5, 140.2], abs=1.5
        )


def test_a_newer_version_is_refused_by_name(calibration_file, tmp_path):
    with pytest.raises(InputError, match="format version 4"):
        read_calibration(rewritten(calibration_file, tmp_path / "new.npz", {"version": 4}))


@pytest.mark.parametrize(
    "change",
    [
        {"zone0_means": np.array([{}], object)},
        {"zone0_means": np.zeros((3, 3))},
        {"zone0_covariances": np.zeros((59, 6, 6))},
        {"zone0_priors": np.zeros(59)},
        {"unused": np.zeros(3 * 2**20)},
        {"header": {"zones": []}},
        {"header": {"subject": 3}},
    ],
)
def test_pickles_and_misshapen_files_are_refused(calibration_file, tmp_path, change):
    with pytest.raises(InputError, match="damaged, or is no defocus calibration"):
        read_calibration(rewritten(calibration_file, tmp_path / "bad.npz", **change))


@given(st.floats(0, 0.999))
def test_a_cut_file_is_refused(calibration_file, share):
    content, cut = calibration_file.read_bytes(), calibration_file.with_name("cut.npz")
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError):
        read_calibration(cut)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lens": LENS | {"spherical": 3}}, "Did you mean 'spherical_um'"),
        ({"sensor": {"width_px": 600, "height_px": 400}}, "pitch_um"),
        ({"f_number": 2}, "no wider than f/2.8"),
        ({"noise": None}, "threshold"),
        ({"levels": {"reach_dioptres": 2, "steps_each_side": 8}}, "wider than a patch"),
        ({"classes": {"S": {"sensitivity": {440: 1}, "period_px": 2, "sites": [[0, 2]]}}}, "from 0 to 1"),
        ({"lens_name": "Another"}, "calibration of another lens"),
    ],
)
def test_calibrate_refuses_bad_descriptions_and_keeps_what_is_there(
    cli, calibration_file, tmp_path, change, cause
):
    YAML().dump(SYSTEM | change, tmp_path / "lens.yaml")
    before = calibration_file.read_bytes()
    refused = cli("defocus", "calibrate", tmp_path / "lens.yaml", "--out", calibration_file)
    assert refused.status == 2
    assert cause in refused.text
    assert calibration_file.read_bytes() == before
