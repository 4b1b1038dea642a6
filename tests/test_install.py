"""An installed mtflab works outside the checkout, without gphoto2, xarray or PyTorch."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
PROTOCOL = "apertures: open\nframes: 1\nphotos: 1\nrepeat_first: false\nanalysis: {channels: green}\n"


def run(*command, **options):
    return subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)


def pip(*arguments):
    done = run("-m", "pip", *arguments, "--quiet", "--no-deps", "--no-build-isolation", "--no-index")
    assert done.returncode == 0, done.stderr


@pytest.fixture(params=["wheel", "git"])
def mtflab(request, tmp_path):
    site = tmp_path / "site"
    if request.param == "wheel":
        pip("wheel", "--wheel-dir", tmp_path, CHECKOUT)
        pip("install", "--target", site, *tmp_path.glob("*.whl"))
    elif (CHECKOUT / ".git").exists():
        pip("install", "--target", site, f"git+{CHECKOUT.as_uri()}")
    else:
        pytest.skip("needs a git checkout")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "mtflab"}
    assert all(
        (site / "mtflab" / name).exists() for name in ("py.typed", "__init__.pyi", "jobs/__init__.pyi")
    )
    (metadata,) = site.glob("*.dist-info/METADATA")
    assert all("extra ==" in line for line in re.findall(r"Requires-Dist: gphoto2.*", metadata.read_text()))
    for absent in ("gphoto2", "torch", "xarray"):
        (site / f"{absent}.py").write_text(f"raise ModuleNotFoundError('absent', name='{absent}')")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "stdin": subprocess.DEVNULL}
    assert run("-c", "import mtflab; print(mtflab.__file__)", **outside).stdout.startswith(str(site))
    return lambda *arguments: run(site / "bin/mtflab", *arguments, **outside)


def test_everything_but_tethering_works(mtflab, tmp_path):
    (tmp_path / "protocol.yaml").write_text(PROTOCOL)
    for command in ("acquire protocol.yaml --bench simulated-good --out run", "estimate run --out estimate"):
        done = mtflab(*command.split())
        assert done.returncode == 0, done.stderr
        assert (tmp_path / command.split()[-1] / "report.html").stat().st_size > 10_000
    tethered = mtflab("acquire", "quick", "--bench", "tethered", "--out", "other")
    assert tethered.returncode == 1
    assert "pip install --upgrade gphoto2" in tethered.stderr
    assert "Traceback" not in tethered.stderr


@pytest.mark.parametrize("has_wheel", [True, False])
def test_the_install_script_adds_tethering_and_does_without_it(tmp_path, has_wheel):
    shutil.copytree(CHECKOUT / "scripts", tmp_path / "scripts")
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\necho "$*"\ncase "$*" in *tether*) exit {int(not has_wheel)};; esac\n')
    python.chmod(0o755)
    done = subprocess.run(
        ["bash", tmp_path / "scripts/install", "dev", "train"], capture_output=True, text=True
    )
    installed = [line.split()[-1] for line in done.stdout.splitlines() if " pip " in line]
    assert installed == [".[dev,train]", ".[tether]"]
    assert (done.returncode, "cannot tether" in done.stderr) == (0, not has_wheel)
