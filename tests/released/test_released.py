"""What users stored with a released version opens with the figures that that version read from it."""

import json
import shutil

import numpy as np
import pytest

from mtflab import jobs
from mtflab.config.camera_profile import load_profile
from mtflab.config.limits import load_limits
from mtflab.config.panel import load_panel
from mtflab.config.protocol import load_protocol
from mtflab.config.vision import load_system
from mtflab.core.doubts import Code
from mtflab.devices.bench import load_bench
from mtflab.devices.libgphoto2.originals import Originals
from mtflab.estimation.model import load_model
from mtflab.runs.reading import read_run
from support.released import figures, reading, unpack
from support.storage_faults import visible

RESULTS = ["passed", "crept", "extracted", "referenced", "zoom/5mm", "zoom/7mm"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


def expected(stored, name):
    return json.loads((stored / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("file", [*(f"{name}/result.nc" for name in RESULTS), "export.nc"])
def test_a_result_has_the_same_figures_and_keeps_them_when_stored_again(stored, tmp_path, file):
    [again] = jobs.export(stored / file, tmp_path / "again.nc")
    for path in (stored / file, again):
        assert figures(jobs.load(path)) == expected(stored, "results")[file]


def test_a_reference_comes_with_its_result(stored):
    reference = jobs.load(stored / "referenced").reference
    centre = reference.measurements[0].fields["green"].at(120, 80, [10, 30]).value
    assert centre == pytest.approx(
        np.array(expected(stored, "results")["passed/result.nc"]["centre"]), abs=1e-6
    )


def test_old_warnings_still_withhold_a_pass(stored):
    for name, code in (("crept", Code.FOCUS_CREPT), ("extracted", Code.UNFINISHED)):
        assert code in {doubt.code for doubt in jobs.load(stored / name).all_doubts}
        assert not jobs.check(stored / name)[0].passed
    assert [lens.passed for lens in jobs.check([stored / "passed", stored / "zoom"])] == [True, True]


@pytest.mark.parametrize("name", ["passed", "unfinished", "crept", "zoom"])
def test_a_journal_lists_the_same_frames(stored, name):
    run = read_run(stored / name)
    frames = [[frame.file, frame.role, frame.sha256] for frame in run.frames]
    assert {"frames": frames, "completed": run.completed} == expected(stored, f"run-{name}")


def test_a_run_is_analysed_again_to_much_the_same_figures(stored, tmp_path):
    [result] = jobs.extract(stored / "passed", tmp_path)
    centre = result.measurements[0].fields["green"].at(120, 80, [10, 30]).value
    assert centre == pytest.approx(
        np.array(expected(stored, "results")["passed/result.nc"]["centre"]), abs=0.02
    )


def test_an_unfinished_run_is_resumed_and_loses_nothing(stored, tmp_path):
    out = shutil.copytree(stored / "unfinished", tmp_path / "run")
    before, recipes = visible(out), stored / "recipes"
    [result] = jobs.acquire(recipes / "unfinished.yaml", recipes / "unfinished-bench.yaml", out, resume=True)
    assert read_run(out).completed
    assert all(visible(out)[name].startswith(content) for name, content in before.items())
    assert (result.identity.lens_id, result.verdict.outcome) == ("unfinished", "pass")


@pytest.mark.parametrize("version", [1, 2])
def test_a_defocus_calibration_gives_the_same_map(stored, tmp_path, version):
    found = jobs.defocus_map(
        stored / "defocus/photo.dng", stored / f"defocus/version-{version}.npz", tmp_path
    )
    then = np.array(expected(stored, f"calibration-version-{version}"))
    assert np.isfinite(then).sum() >= 3
    np.testing.assert_allclose(found.map.defocus_um, then, atol=0.5)


def test_a_model_gives_the_same_readings(stored):
    np.testing.assert_allclose(reading(load_model(stored / "trained")), expected(stored, "model"), atol=1e-4)


def test_a_checkpoint_is_resumed(stored):
    pytest.importorskip("torch")
    from mtflab.training.recipes import RECIPES
    from mtflab.training.trainer import Trainer, TrainingHistory, read_checkpoint

    recipe, checkpoint = RECIPES["compact"], stored / "trained/checkpoint.npz"
    trainer = Trainer(recipe, recipe.network_class(), TrainingHistory({"architecture": "compact"}))
    trainer.resume(read_checkpoint(checkpoint))
    assert len(trainer.history.losses) == 1
    with np.load(checkpoint) as arrays:
        for name, weights in trainer.network.state_dict().items():
            np.testing.assert_equal(weights.cpu().numpy(), arrays[f"network/{name}"])


def test_a_run_goes_on_in_its_own_architecture_and_its_model_can_be_fine_tuned(stored, tmp_path):
    pytest.importorskip("torch")
    run = shutil.copytree(stored / "trained", tmp_path / "run")
    resumed = jobs.train(None, run, steps=2, resume=True)
    assert len(json.loads((run / "training.json").read_text())["losses"]) == 2
    tuned = jobs.train(None, tmp_path / "tuned", start_from=stored / "trained", steps=1)
    assert [load_model(one).description.architecture for one in (resumed, tuned)] == ["compact"] * 2


def test_saved_camera_settings_are_taken_over(stored, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(stored / "state"))
    originals = Originals("Fixture body")
    assert originals.take_over({"iso": "100"}.get)
    assert originals.values == {"iso": "Auto"}


@pytest.mark.parametrize(
    ("folder", "load"),
    [
        ("protocols", load_protocol),
        ("protocols/limits", load_limits),
        ("instruments", load_bench),
        ("instruments/cameras", load_profile),
        ("calibration/panels", load_panel),
        ("calibration/systems", load_system),
    ],
)
def test_copies_of_the_built_in_yaml_files_load(stored, folder, load):
    assert [load(file) for file in (stored / "yaml" / folder).glob("*.yaml")]
