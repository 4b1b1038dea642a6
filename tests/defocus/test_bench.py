"""Calibrating from a sweep of the panel, and jumping to focus."""

import re
from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML

from mtflab import jobs
from mtflab.aberrations.focus_scale import focus_scale
from mtflab.core.errors import InputError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.defocus.optics_sources import measured_optics
from mtflab.defocus.storage import read_calibration, write_calibration
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from support.focusing import focus_once
from support.notes import Notes
from support.simulated import small_bench, well_exposed_frame
from tests.defocus.cameras import LENS, photograph

BENCH = {"lens": LENS | {"spherical_um": 0}, "lens_name": "Test 50mm", "pose": {"spacing_px": 60.3}}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """4 µm a step at nominal focus, growing by 0.075% with each step."""
    drive = {"step_um": 4, "nonlinearity": 0.45}
    bench, folder = small_bench(**BENCH | {"drive": drive}), tmp_path_factory.mktemp("sweep")
    measurements = []
    for steps in (-45, -22, 0, 22, 45):
        bench.state.lens_steps = steps
        frame = well_exposed_frame(bench, folder)
        measurements.append(replace(measure_setting([frame], PsfOptions()), focus_steps=steps))
    return panel_result(frame.sensor, frame.shot, measurements, PsfOptions(), Labels())


def with_motor(result, step_mm):
    return replace(result, provenance=replace(result.provenance, focuser=FocuserFacts(step_mm)))


def test_scale_from_the_growth_of_blur(swept):
    scale = focus_scale(swept)
    assert scale.um_per_step == pytest.approx(4, rel=0.03)
    assert 0.03 < scale.relative_sd < 0.07
    assert scale.sharpest_steps == pytest.approx(0, abs=1.5)
    assert scale.sensor_um([-45, 45]) == pytest.approx([177, -183], abs=6)


def test_frames_are_placed_by_their_blur_where_the_count_is_wrong(swept):
    assert not focus_scale(swept).errors_steps
    counts = (-52, -35, 0, 12, 44)
    miscounted = tuple(
        replace(one, focus_steps=count) for one, count in zip(swept.measurements, counts, strict=True)
    )
    scale = focus_scale(replace(swept, measurements=miscounted))
    assert scale.sensor_um(counts) == pytest.approx([177, 87, 0, -89, -183], abs=9)


def test_a_rail_is_believed_and_a_ring_motor_is_not(swept):
    magnification = 60.3 * 4.14e-3 / 25
    rail = with_motor(swept, 4.1e-3 / magnification**2)
    assert focus_scale(rail).um_per_step == pytest.approx(4.1, rel=0.01)
    assert focus_scale(rail).relative_sd < 0.02
    assert "blur" in focus_scale(with_motor(swept, 0.02)).source
    unknown = tuple(replace(one, f_number=None) for one in swept.measurements)
    assert "rail" in focus_scale(replace(rail, measurements=unknown)).source
    assert focus_scale(replace(swept, measurements=unknown)) is None


def test_no_scale_without_enough_of_a_sweep(swept):
    assert focus_scale(replace(swept, measurements=swept.measurements[1:4])) is None
    stuck = tuple(replace(swept.measurements[2], focus_steps=steps) for steps in range(5))
    assert focus_scale(replace(swept, measurements=stuck)) is None


def test_the_fitted_lens_has_the_colour_error(swept):
    optics = measured_optics(swept)
    assert optics.system.lens.longitudinal_colour_um == pytest.approx((40, 0), abs=5)
    assert optics.system.lens.gaussian_blur_um == pytest.approx(1.5, abs=0.7)
    assert 0.2 < optics.step_change_per_um / (0.00075 / 4) < 1.2  # so short a sweep shows only part of it
    assert (optics.f_number, optics.identity.lens_model) == (2.8, "Test 50mm")


def test_runs_that_cannot_calibrate_say_why(swept):
    green = tuple(replace(one, fields={"green": one.fields["green"]}) for one in swept.measurements)
    for result, f_number, cause in (
        (replace(swept, measurements=swept.measurements[2:3]), None, "no through-focus run"),
        (replace(swept, measurements=swept.measurements[2:]), None, "no µm scale"),
        (replace(swept, measurements=green), None, "every channel"),
        (swept, 4, "no sweep at f/4, only at f/2.8"),
    ):
        with pytest.raises(InputError, match=cause):
            measured_optics(result, f_number)


def focus(path, drive, **changes):
    bench, notes = small_bench(**BENCH | {"drive": {"step_um": 4} | drive} | changes), Notes()
    outcome = focus_once(bench, path, notes)
    assert outcome.cost < 0.02
    return outcome.frames, " ".join(notes.texts)


def changed(source, folder, **changes):
    calibration = read_calibration(source)
    write_calibration(replace(calibration, optics=replace(calibration.optics, **changes)), folder / "c.npz")
    return folder / "c.npz"


@pytest.mark.parametrize(
    ("start_steps", "um_per_step", "most_frames"), [(-70, 4.1, 3), (2, 4.1, 3), (25, 4.1, 3), (-70, 4.6, 4)]
)
def test_jump_through_backlash(calibration_file, tmp_path, start_steps, um_per_step, most_frames):
    path = changed(calibration_file, tmp_path, um_per_step=um_per_step)
    drive = {"start_steps": start_steps, "backlash_steps": 12}
    # Rounding can cost one search a frame, so this is the median, as in the benchmark.
    frames, notes = zip(*(focus(path, drive, seed=seed) for seed in range(5)), strict=True)
    assert np.median(frames) <= most_frames
    assert not any(notes)


def test_a_long_jump_on_uneven_steps_ends_in_focus(calibration_file, tmp_path):
    path = changed(calibration_file, tmp_path, um_per_step=2, step_change_per_um=0.5 / 600 / 2)
    assert focus(path, {"start_steps": -200, "step_um": 2, "nonlinearity": 0.5})[0] <= 5


@pytest.mark.parametrize("lens", [{"longitudinal_colour_um": [-40]}, {"spherical_um": -250}])
def test_frames_overrule_a_calibration_of_another_lens(calibration_file, tmp_path, lens):
    path = changed(calibration_file, tmp_path, um_per_step=7)
    assert focus(path, {"start_steps": 25}, lens=BENCH["lens"] | lens)[0] <= 15


@pytest.mark.parametrize(("name", "cause"), [("defocus.npz", "not 'Other'"), ("gone.npz", "There is no")])
def test_an_unusable_calibration_is_left_out(calibration_file, name, cause):
    assert cause in focus(calibration_file.with_name(name), {"start_steps": 15}, lens_name="Other")[1]


def test_the_bench_file_names_a_calibration_beside_it(cli, calibration_file):
    settings = small_bench(**BENCH | {"drive": {"step_um": 4, "start_steps": -30}}).rig.settings
    path = calibration_file.with_name("bench.yaml")
    simulated = settings.model_dump(mode="json", exclude_unset=True)
    YAML().dump({"defocus_calibration": "defocus.npz", "simulated": simulated}, path)
    done = cli("focus", "--bench", path)
    assert done.status == 0
    assert "without the bench's calibration" not in done.text
    assert int(re.search(r"It took (\d+) frames", done.text)[1]) <= 5  # one learns the step's size


def test_calibrating_and_mapping_write_nothing_unasked(swept, calibration_file, tmp_path, monkeypatch):
    stored = read_calibration(calibration_file)
    monkeypatch.setattr(
        "mtflab.jobs.defocus_calibrating.learn_calibration",
        lambda optics, *_: replace(stored, optics=optics),
    )
    monkeypatch.chdir(tmp_path)
    calibration = jobs.defocus_calibrate([swept])
    assert calibration.optics.identity == swept.identity
    mapped = jobs.defocus_map(photograph(tmp_path / "a.dng", -100, 100), stored)
    assert (mapped.page, [file.name for file in tmp_path.iterdir()]) == (None, ["a.dng"])
    assert len(repr(calibration)) < 80 and "<DefocusMap: " in repr(mapped)
    (file,) = jobs.save(calibration, tmp_path)
    assert read_calibration(file).optics == calibration.optics
