"""The manual's commands run as they are written, on a small simulated bench and drawn inputs."""

import io
import json
import shlex
import shutil
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from manual.tutorials import tutorials
from mtflab.core.builtin import data_folder
from support.made_up import make_result
from support.simulated import bench_settings, well_exposed_frame
from tests.acquisition.benches import capture, tiny_bench
from tests.diagnosis import copies
from tests.edges.test_geometry import ASKEW
from tests.jobs.test_several_lenses import photograph
from tests.psf.drawn import Drawing
from tests.psf.test_published import cells
from tests.report.test_lensfun import with_curves
from tests.test_manual import CHECKOUT, PAGES, blocks, draw_example_inputs, shell_commands

# These look for real devices, or take minutes. Their own tests run them.
NOT_RUN = ("init", "doctor --listing", "train ", "defocus calibrate", "defocus map")
NOT_RUN += ("extract bracket/", "edges bracket/", "shims ", "acquire chart ", "acquire infinity ")
WIDE_VIEW = {"width_px": 1200, "height_px": 800}  # enough to confirm an alignment


def bench(path, **sensor):
    """Monochrome, for a third of the work."""
    settings = bench_settings().model_dump(mode="json", exclude_unset=True)
    settings["simulated"]["sensor"] |= {"pattern": "mono", **sensor}
    path.write_text(json.dumps(settings))


def panel_frame(path):
    well_exposed_frame(tiny_bench(sensor=WIDE_VIEW), path.parent).path.rename(path)


def chart_and_flat(folder):
    chart = replace(ASKEW, model=replace(ASKEW.model, pattern="mono"))
    folder.mkdir()
    chart.write(folder / "chart.dng")
    chart.write_flat(folder.parent / "flat.dng")


def stars(folder):
    points = np.random.default_rng(0).uniform(20, 480, (60, 2))
    folder.mkdir()
    tifffile.imwrite(folder / "sky.tif", Drawing((500, 500), pattern="mono", points=points).pixels())


def photographs(folder):
    folder.mkdir()
    photograph(folder)


def sharp_pictures(folder):
    folder.mkdir()
    tifffile.imwrite(
        folder / "a.tif", np.random.default_rng(0).integers(256, size=(400, 400), dtype=np.uint8)
    )


def model(folder):
    folder.mkdir(parents=True)
    shutil.copy(data_folder("calibration/models") / "default.zip", folder / "model.zip")


def result(folder):
    copies.saved(folder, make_result())


def several(results):
    return lambda folder: [copies.saved(folder / str(at), one) for at, one in enumerate(results())]


# What a reader is taken to have, by its name in the manual. A file called `simulated` hides the built-in.
GIVEN = {
    **dict.fromkeys(("simulated", "simulated-50mp", "my-bench.yaml", "bench.yaml"), bench),
    "protocol.yaml": lambda path: shutil.copy(data_folder("protocols") / "quick.yaml", path),
    "limits.yaml": lambda path: path.write_text(blocks(CHECKOUT / "docs/reference/limits.md", "yaml")[0]),
    **dict.fromkeys(
        ("shop.yaml", "examples/shop.yaml"),
        lambda path: shutil.copytree(CHECKOUT / "examples", path.parent, dirs_exist_ok=True),
    ),
    "IMG_0001.CR2": panel_frame,
    "frames/": lambda folder: Drawing((500, 400)).frames(folder),
    **dict.fromkeys(("sky/", "stars/"), stars),
    "runs/": lambda folder: [capture(tiny_bench(), folder / name, frames=1) for name in "ab"],
    "Canon_EF24mm_f_1.4L_USM_ap_1.4.mat": lambda path: savemat(path, {"C": cells(side=15)[::3]}),
    **dict.fromkeys(("chart.dng", "picture.tif"), lambda path: draw_example_inputs()),
    "chart/": chart_and_flat,
    "photos/": photographs,
    "sharp/": sharp_pictures,
    "models/mine": model,
    **dict.fromkeys(("out/lens", "out/first", "out/bench"), result),
    "out/panel": lambda folder: copies.saved(folder, with_curves()),
    "out/before": lambda folder: copies.saved(folder, copies.copy(soft_right=0.1)),
    "out/after": lambda folder: copies.saved(folder, copies.copy(day=2)),
    "runs": several(lambda: [make_result(lens_id=name) for name in "ab"]),
    "out/fleet": several(lambda: [copies.copy(f"L{at}", level=0.7 + at / 100) for at in range(5)]),
    "out/intake": several(
        lambda: [copies.copy(name, identity={"lens_model": "50mm f/1.8"}) for name in "ab"]
    ),
    "out/reference": several(copies.mountings),
}
FOR_A_COMMAND = {
    "list": {"out": several(lambda: [copies.copy("L17"), copies.copy("L18", soft_right=0.2)])},
    "check": {"out/lens": lambda folder: copies.saved(folder, copies.copy())},
    "align": dict.fromkeys(("my-bench.yaml", "bench.yaml"), partial(bench, **WIDE_VIEW))
    | {"chart.dng": lambda path: draw_example_inputs((2000, 1400), 125)},
}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in tutorials() and shell_commands(page)],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_commands_run(page, cli, tmp_path_factory, monkeypatch):
    for line in shell_commands(page):
        if line.startswith(NOT_RUN):
            continue
        words = shlex.split(line.replace("--training-patches 2000", "--training-patches 2"), comments=True)
        if "--resume" not in words:
            monkeypatch.chdir(tmp_path_factory.mktemp("reader"))
        given = GIVEN | FOR_A_COMMAND.get(words[0], {})
        for option, word in pairwise(words):
            if word in given and option not in ("--out", "--propose-limits"):
                given[word](Path(word))
        monkeypatch.setattr(sys, "stdin", io.StringIO("A17\n\n" * ("--batch" in words)))
        ran = cli(*words)
        assert ran.status in ((0, 3) if words[0] == "check" else (0,)), (line, ran.text)
