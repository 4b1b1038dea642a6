"""However results were moved, named or replaced, each lens gets one verdict, and none that is stale."""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import cv2
import h5netcdf
import numpy as np
import pytest
import tifffile

from mtflab import jobs
from mtflab.core.doubts import Code
from mtflab.core.errors import InputError
from mtflab.core.identity import Identity
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.judging import judge
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot
from mtflab.jobs.output import publishing
from mtflab.report.pages import index_page
from mtflab.results import layout
from mtflab.results.left_out import unmeasured_frames
from mtflab.results.migrations import with_later_doubts
from mtflab.results.planned import Planned
from mtflab.results.result import FrameUse
from mtflab.results.unmeasured import Unmeasured, unmeasured_json
from mtflab.results.verdict import OUTCOMES
from tests.diagnosis.copies import copy, measurement, mountings, saved
from tests.diagnosis.test_what_was_asked import STARTER, least, zoomed
from tests.psf.drawn import Drawing

SIZE = (700, 500)


def outcomes(*paths):
    return [(one.name, one.verdict.outcome) for one in jobs.check(paths, STARTER)]


def test_a_renamed_result_counts_and_an_export_beside_its_original_does_not(tmp_path):
    saved(tmp_path / "good", copy("good"))
    jobs.export(tmp_path / "good", tmp_path / "good.nc")
    jobs.export(tmp_path / "good", tmp_path / "lens alone.nc", sensor_mtf="pixel")
    (saved(tmp_path / "gone", copy("bad", soft_right=0.1)) / "result.nc").rename(tmp_path / "bad.nc")
    with h5netcdf.File(tmp_path / "weather.nc", "w") as foreign:
        foreign.attrs["title"] = "Rainfall"
    assert sorted(outcomes(tmp_path)) == [("bad", "fail"), ("good", "pass")]


def test_a_users_folder_called_replaced_a_lost_link_and_a_killed_job_are_accounted_for(tmp_path):
    saved(tmp_path / "replaced/mounts", copy("bad", soft_right=0.1))
    saved(tmp_path / "replaced/1", copy("set aside"))
    (tmp_path / "shared").symlink_to(tmp_path / "unmounted")
    (tmp_path / "killed").mkdir()
    (tmp_path / "killed/.lock").touch()
    assert sorted(outcomes(tmp_path)) == [("bad", "fail"), ("killed", "not judged"), ("shared", "not judged")]
    with pytest.raises(InputError, match="at least one"):
        jobs.check([], STARTER)


@pytest.mark.parametrize(
    ("analysed", "failed_mm", "is_made_up_for"), [("11", 50, True), ("10", 50, False), ("11", 85, False)]
)
def test_only_a_later_analysis_makes_up_for_a_failure(tmp_path, analysed, failed_mm, is_made_up_for):
    result = copy("A")
    times = {"created_at": f"2020-01-01T{analysed}:00:00+00:00", "taken_at": "2035-01-01T00:00:00"}
    saved(tmp_path / "A", replace(result, provenance=replace(result.provenance, **times)))
    at = datetime(2020, 1, 1, 10, tzinfo=UTC)
    failure = Unmeasured("A", "Dark.", Identity("A", focal_length_mm=failed_mm), at)
    (tmp_path / "unmeasured.json").write_text(unmeasured_json([failure]))
    assert len(outcomes(tmp_path)) == (1 if is_made_up_for else 2)


def test_a_zoom_and_its_backup_both_pass(tmp_path):
    for day, length_mm in enumerate((24, 70), 1):
        saved(tmp_path / f"run/{length_mm}", zoomed(length_mm, planned=(24, 70), day=day))
    shutil.copytree(tmp_path / "run", tmp_path / "backup")
    assert outcomes(tmp_path) == [("backup", "pass"), ("run", "pass")]


def test_an_overview_does_not_take_a_repeat_for_a_zoom_and_every_outcome_has_a_colour():
    repeats = [copy("A", day=day) for day in (1, 2)]
    page = index_page([replace(one, verdict=judge(one, STARTER)) for one in repeats], ["a", "b"])
    assert "zoom range" not in page
    assert "zoom range" in index_page([zoomed(24), zoomed(70)], ["a", "b"])
    assert all(re.search(rf"\.{outcome.split()[0]}[\w,. ]*{{ *--outcome", page) for outcome in OUTCOMES)


def test_a_lens_measured_twice_keeps_its_id_on_the_terminal(cli, tmp_path):
    saved(tmp_path / "A", copy("A"))
    saved(tmp_path / "A-2", copy("A", day=2))
    assert cli("check", tmp_path, "--limits", "starter").text.count("This is the lens A,") == 1


@pytest.mark.parametrize(("lens_id", "serial"), [(" ref", None), (None, "7")])
def test_the_reference_lens_does_not_pass_against_itself_under_another_spelling(lens_id, serial):
    tilted = {"soft_right": 0.1, "identity": {"lens_serial": serial}}
    reference = [FigureReader(one) for one in mountings(**tilted)]
    assert judge(copy("another", day=9, **tilted), STARTER, reference).outcome == "pass"
    assert judge(copy(lens_id, day=9, **tilted), STARTER, reference).doubts[0].code is Code.OWN_REFERENCE


def test_a_headline_says_that_the_lens_was_not_judged_wide_open():
    assert "f/2.8" in judge(copy(f_number=8), STARTER).left_aside
    both = copy("L", measurement(), measurement(f_number=8))
    assert "f/2.8" in judge(both, least(0.1, aperture=8)).left_aside
    assert "f/2.8" not in judge(both, STARTER).left_aside


def test_a_soft_lens_that_somebody_else_focused_fails_with_a_word_on_focus():
    assert "Missed focus" in " ".join(judge(copy(), least(0.9)).notes)
    assert "Missed focus" not in " ".join(judge(copy(soft_right=0.1), STARTER).notes)


@pytest.mark.parametrize(
    ("lost_s", "serial", "is_doubted"),
    [
        ([1, 1], None, True),
        ([4, 4], None, True),
        ([0.8, 0.8], None, True),
        ([1], None, False),
        ([0.01] * 4, None, False),
        ([1, 1], "7", False),
    ],
)
def test_many_frames_left_out_may_be_another_copys(lost_s, serial, is_doubted):
    frames = [FrameUse("used", 1)] * 4 + [FrameUse("lost", time, "It is softer.") for time in lost_s]
    result = copy("L", replace(measurement(), frames=tuple(frames)), identity={"lens_serial": serial})
    assert bool(list(unmeasured_frames(result))) == is_doubted
    released = judge(with_later_doubts(result, 1), STARTER)
    assert (released.outcome == "not judged", "mixed copies" in released.headline) == (is_doubted, True)


def test_a_released_run_that_skipped_its_widest_aperture_is_not_judged():
    note = "Skipped f/2, which the lens lacks: it opens to f/2.8."
    tree = layout.to_tree(replace(copy(f_number=11), notes=(note,)))
    result = layout.from_tree(replace(tree, attributes=tree.attributes | {"format_version": 1}))
    assert result.planned == Planned((2.8,), 2.8)
    assert judge(result, STARTER).outcome == "not judged"


def test_a_verdict_goes_the_way_of_the_result_that_it_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "result_page", lambda *_: "page")
    for result in (copy("good"), copy("good"), copy("bad", soft_right=0.1)):
        publishing.publish(result, tmp_path)
        assert not list(tmp_path.glob("verdict.*"))
        jobs.check(tmp_path, STARTER, out=tmp_path)
    assert '"good"' in (tmp_path / "replaced/1/verdict.json").read_text()


def test_another_lens_with_the_same_file_names_and_no_clock_does_not_take_a_results_place(tmp_path):
    drawing, options = Drawing(SIZE, pattern="mono"), {"pixel_pitch": 4.14, "f_number": 2.8}
    for number, name in enumerate("AB", 1):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "frame.tif", drawing.pixels() * number)
    jobs.extract(tmp_path / "A", tmp_path / "out", lens_id="A", **options)
    with pytest.raises(InputError, match="other frames"):
        jobs.extract(tmp_path / "B", tmp_path / "out", lens_id="B", **options)


def test_every_apertures_cause_is_given_when_all_fail(tmp_path):
    Drawing(SIZE, shot={"f_number": 2}).frames(tmp_path / "in/clipped", (20,))
    Drawing(SIZE).frames(tmp_path / "in/dark", (1e-9,))
    with pytest.raises(InputError, match=r"f/2: .*clipped.*\nf/2.8: .*no point sources"):
        jobs.extract(tmp_path / "in", tmp_path / "out", channels=["green"])


@pytest.mark.parametrize(("is_same_camera", "count"), [(True, 2), (False, 1)])
def test_a_lens_that_was_shot_as_jpeg_is_missed_and_a_phones_snapshot_is_not(tmp_path, is_same_camera, count):
    Drawing(SIZE, shot={"model": "Body", "lens_model": "First"}).frames(tmp_path / "in")
    shot = Shot(model="Body" if is_same_camera else "Phone", lens_model="Second")
    pixels = np.ones((32, 32), np.uint8)
    exif = b"Exif\0\0" + dng_bytes(pixels.astype(np.uint16), Sensor(32, 32, "RGGB", 4), shot, 0, 255)
    segment = b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
    jpeg = cv2.imencode(".jpg", pixels)[1].tobytes()
    (tmp_path / "in/second.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    jobs.extract(tmp_path / "in", tmp_path / "out", channels=["green"])
    assert len(outcomes(tmp_path / "out")) == count
