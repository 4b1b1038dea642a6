import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from mtflab.core.builtin import data_folder
from mtflab.core.errors import InputError
from mtflab.estimation.model import load_model
from mtflab.estimation.patches import VIEW_STEP_PX

SHIPPED = data_folder("calibration/models") / "default.zip"


def rewritten(path, change):
    with zipfile.ZipFile(SHIPPED) as source, zipfile.ZipFile(path, "w") as copy:
        parts = {name: source.read(name) for name in source.namelist()}
        for name, content in change(parts).items():
            copy.writestr(name, content)
    return path


def described(**changes):
    return lambda parts: parts | {"model.json": json.dumps(json.loads(parts["model.json"]) | changes)}


def test_the_shipped_model_is_small_and_runs_without_pytorch():
    assert SHIPPED.stat().st_size < 10e6
    script = (
        "import sys; sys.modules['torch'] = sys.modules['onnx'] = None\n"
        "import mtflab.jobs.estimating as job; job.load_model()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_patch_reads_the_same_in_any_batch():
    model, rng = load_model(), np.random.default_rng(0)
    patches, conditions = rng.random((19, 1, 128, 128), np.float32), rng.random((19, 5), np.float32)
    views = rng.random((19, 1, *[model.description.view_px // VIEW_STEP_PX] * 2), np.float32)
    together = model.evidence(patches, conditions, views)
    alone = model.evidence(patches[5:6], conditions[5:6], views[5:6])
    np.testing.assert_allclose(together[5], alone[0], rtol=1e-3, atol=1e-4 * np.abs(alone).max())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (described(format_version=3, patch_px="new"), "model format 3"),
        (described(nyquist_fractions=[0.5]), "damaged"),
        (lambda parts: parts | {"trunk.onnx": parts["trunk.onnx"][:999]}, "damaged"),
        (lambda parts: {"model.json": parts["model.json"]}, "not a model"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_model(rewritten(tmp_path / "model.zip", change))


def test_an_unknown_model_names_the_built_in_one():
    with pytest.raises(InputError, match="Did you mean 'default'"):
        load_model("defualt")
