import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from mtflab.core.builtin import data_folder
from mtflab.core.errors import InputError
from mtflab.estimation.model import load_model
from mtflab.estimation.patches import Cutout, SitePattern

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


@pytest.mark.parametrize("name", ["default", "pattern"])
def test_a_patch_reads_the_same_in_any_batch(name):
    model, rng = load_model(name), np.random.default_rng(0)
    cutouts = [Cutout(rng.random((129, 129), "f4"), 20 * at, rng.random((32, 32), "f4")) for at in range(19)]
    together, alone = (
        model.evidence(*model.patch_format.prepare(some, SitePattern.QUINCUNX))
        for some in (cutouts, cutouts[5:6])
    )
    np.testing.assert_allclose(together[5], alone[0], rtol=1e-3, atol=1e-4 * np.abs(alone).max())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (described(format_version=4, patch_px="new"), "model format 4"),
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
