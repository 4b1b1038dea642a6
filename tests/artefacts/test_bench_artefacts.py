"""Haze, ghosts, shake, and a target that is not as it is said to be."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from mtflab import jobs
from mtflab.artefacts.hole_size import checked_holes
from mtflab.artefacts.physical_limits import checked_possible
from mtflab.config.limits import Limits
from mtflab.core.errors import InputError
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.judging import judge
from mtflab.frames.decode import read_frame, read_info
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from support.sensor_effects import write_clean

GLARE_LIMIT = Limits.model_validate({"glare_at_most": "5%"})


def test_haze_is_told_from_leakage_and_room_light_counted_and_judged(shoot):
    scene = {"patches": True, "leakage": 5e-5, "room_light": 3e-5, "background": 0}
    frames = shoot(scene=scene, faults={"haze": 0.25, "haze_px": 28})
    result = frames.result()
    stray = result.measurements[0].stray_light
    assert stray.patch_count == 4
    assert stray.veiling_glare["green"].value == pytest.approx(0.25, abs=0.02)
    assert (stray.film_leakage.value, stray.room_light) == pytest.approx((5e-5, 3e-5), rel=0.2)
    error, covered = frames.errors()
    assert error < 0.02
    assert covered > 0.9
    assert not frames.codes
    assert diagnose(result).named("veiling glare").found
    assert judge(result, GLARE_LIMIT).outcome == "fail"
    assert (
        jobs.load(frames.folder.with_name(f"{frames.folder.name}-out")).measurements[0].stray_light == stray
    )


@pytest.mark.parametrize("spacing_px", [40.3, 41.7])
def test_leaking_film_is_no_haze(shoot, spacing_px):
    frames = shoot(
        pose={"spacing_px": spacing_px}, scene={"patches": True, "leakage": 1e-4, "room_light": 1e-4}
    )
    assert not diagnose(frames.result()).named("veiling glare").found
    assert judge(frames.result(), GLARE_LIMIT).outcome == "pass"
    assert frames.errors()[0] < 0.005


def test_without_patches_the_verdict_says_that_haze_was_not_judged(shoot):
    frames = shoot(faults={"haze": 0.3}, scene={"blocked_share": 0.03})
    assert frames.codes == {"haze-unchecked"}
    verdict = judge(
        frames.result(), Limits.model_validate({"mtf": {"zone": "centre", "frequency": 20, "at_least": 0.3}})
    )
    assert "haze" in verdict.left_aside
    assert any("about 20 px from each point" in text for text in verdict.unchecked)
    assert judge(frames.result(), GLARE_LIMIT).outcome == "not judged"


@pytest.mark.parametrize("aim_mm", [(3.1, -4.7), (6.0, 6.3)])
def test_a_ghost_is_not_decentring(shoot, aim_mm):
    frames = shoot(pose={"aim_mm": aim_mm, "spacing_px": 61.3}, faults={"ghost": 0.01})
    (doubt,) = (one for one in frames.result().all_doubts if one.code == "ghost")
    assert doubt.facts["share"] == pytest.approx(0.01, abs=0.003)
    assert diagnose(frames.result()).named("decentring").found is False
    assert frames.errors()[1] > 0.9


def test_decentring_is_neither_a_ghost_nor_shake(shoot):
    frames = shoot(lens={"axial_coma_um": (11, 9)})
    assert frames.codes == {"haze-unchecked"}
    assert diagnose(frames.result()).named("decentring").found


@pytest.mark.parametrize("scene", [{}, {"squares_px": 120}])
def test_steady_shake_is_not_the_lens(shoot, scene):
    frames = shoot(scene=scene, faults={"steady_shake_px": (1.0, 1.7)})
    (doubt,) = (one for one in frames.result().all_doubts if one.code == "steady-shake")
    assert doubt.facts["length_px"] == pytest.approx(2.0, abs=0.2)
    assert doubt.facts["angle_deg"] == pytest.approx(120, abs=5)
    assert frames.errors()[1] > 0.9


def test_large_holes_are_seen_and_covered(shoot):
    frames = shoot(hole_um=1700)
    (doubt,) = (one for one in frames.result().all_doubts if one.code == "large-holes")
    assert doubt.facts["seen_um"] == pytest.approx(1700, rel=0.05)
    assert frames.errors()[1] > 0.9


def test_what_one_aperture_shows_of_the_holes_holds_for_a_softer_one(shoot, tmp_path):
    sharp, soft = (
        measure_setting(
            [read_info(path) for path in frames.folder.iterdir()], PsfOptions(channels=("green",))
        )
        for frames in (shoot(hole_um=1700), shoot(hole_um=1700, lens={"gaussian_blur_um": 7}))
    )
    sensor = read_info(next(tmp_path.glob("*/0.dng"))).sensor
    assert checked_holes([soft], sensor, 150)[0] is soft
    assert [one.doubts[-1].code for one in checked_holes([soft, sharp], sensor, 150)] == ["large-holes"] * 2


def test_a_low_pass_filter_is_no_large_hole(shoot):
    assert shoot(sensor={"low_pass_px": 1.0}).codes == {"haze-unchecked"}


@pytest.mark.parametrize("blur_um", [1, 4.5])
def test_a_panel_file_with_larger_holes_is_refused(shoot, tmp_path, blur_um):
    (tmp_path / "wrong.yaml").write_text("{hole_diameter_um: 2400, spacing_mm: 25, columns: 80, rows: 60}")
    with pytest.raises(InputError, match=r"sharper than holes.*--panel"):
        shoot(lens={"gaussian_blur_um": blur_um}).result(panel=tmp_path / "wrong.yaml")


def test_an_mtf_above_diffraction_cannot_pass_and_one_far_above_is_refused(shoot):
    sharp = shoot().result().measurements[0]
    assert checked_possible(sharp) is sharp
    doubted = checked_possible(replace(sharp, f_number=10))
    assert doubted.doubts[-1].code == "above-diffraction"
    assert np.nanmax(doubted.fields["green"].sd_systematic - sharp.fields["green"].sd_systematic) > 0.02
    with pytest.raises(InputError, match=r"at f/22 reads 0\.\d+ .* diffraction and the pixel allow"):
        checked_possible(replace(sharp, f_number=22))


def test_a_sharpened_tiff_is_refused(shoot, tmp_path):
    frame = read_frame(shoot(lens={"gaussian_blur_um": 4}).folder / "0.dng")
    picture = cv2.cvtColor(frame.pixels, cv2.COLOR_BayerRGGB2RGB).astype(np.float32)
    picture += 0.8 * (picture - cv2.GaussianBlur(picture, (0, 0), 2.5))
    tifffile.imwrite(tmp_path / "sharp.tif", np.rint(picture).clip(0, 65535).astype(np.uint16))
    with pytest.raises(InputError, match="sharpened"):
        jobs.extract(tmp_path / "sharp.tif", tmp_path / "out", pixel_pitch=4.14, f_number=4)


def test_haze_is_measured_on_a_sensor_with_banding_and_hot_pixels(shoot):
    faults = {
        "haze": 0.2,
        "haze_px": 25,
        "row_banding_dn": 2,
        "column_banding_dn": 2,
        "hot_pixel_share": 1e-3,
    }
    stray = (
        shoot(scene={"patches": True, "leakage": 5e-5}, faults=faults).result().measurements[0].stray_light
    )
    assert stray.patch_count == 4
    assert stray.veiling_glare["green"].value == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("faults", [{"haze": 0.3, "haze_px": 80}, {"scatter": 0.25, "scatter_px": 28}])
def test_a_halo_that_reaches_far_past_the_patches_is_covered(shoot, faults):
    assert shoot(scene={"patches": True}, faults=faults).errors()[1] > 0.9


def test_the_terminal_states_the_glare_or_how_far_light_was_counted(shoot, cli, tmp_path):
    hazy, bare = (shoot(scene={"patches": one}, faults={"haze": 0.2, "haze_px": 25}) for one in (True, False))
    assert re.search(
        r"Veiling glare is (19|20)\.\d ± ", cli("extract", hazy.folder, "--out", tmp_path / "a").text
    )
    bare.result()
    assert "counted to about 20 px" in cli("check", f"{bare.folder}-out", "--limits", "starter").text


def test_decentring_is_no_shake_on_a_chart_either(shoot):
    assert shoot(scene={"squares_px": 120}, lens={"axial_coma_um": (11, 9)}).codes == {"haze-unchecked"}


def test_a_low_pass_filter_and_diffraction_together_are_no_large_hole(tmp_path):
    assert write_clean(1006, tmp_path / "a")[1].startswith("patches at f/11, mono")
    assert "large-holes" not in {one.code for one in jobs.extract(tmp_path / "a")[0].all_doubts}
