"""Time and memory of `mtflab estimate` on simulated 50 MP photographs, and speed against the paper's network.

python -m benchmarks.estimate_speed
About 4 CPU minutes, and 400 MB of temporary files. The comparison needs the `train` extra.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard
from mtflab.estimation.edge_strips import VIEW_STEP_PX
from mtflab.estimation.model import load_model
from mtflab.estimation.patches import Cutout, SitePattern
from mtflab.optics.sensor import SensorModel
from support import lenses
from support.photographs import SENSOR, Camera, collage, picture_plane, pictures

FURTHER = 3
PATCH_COUNT = 64
WRITE = """
import pathlib, sys
from benchmarks.estimate_speed import write_photographs
write_photographs(pathlib.Path(sys.argv[1]))
"""
# Copies would be skipped as such, and 200 distinct files take 20 GB: so the job is handed one file 200 times.
TWO_HUNDRED = """
import sys
from mtflab.frames.discovery import Discovery, discover
from mtflab.jobs import estimating
from mtflab.jobs.analysis import inputs
inputs.discover = lambda *arguments: Discovery(discover(*arguments).frames * 200, ())
estimating.estimate(sys.argv[1], sys.argv[2])
"""


def write_photographs(folder):
    """A small blurred frame, repeated: the work does not depend on what is blurred how."""
    rng, large = np.random.default_rng(0), SensorModel()
    planes = [picture_plane(*picture) for picture in pictures()[:20]]
    small = Camera(lenses.imager("plain-f2.8", SENSOR)).image(collage(planes, rng))
    image = np.pad(
        small, [(0, large.height_px - len(small)), (0, large.width_px - small.shape[1])], "symmetric"
    )
    camera = Camera(lenses.imager("plain-f2.8", large))
    return [camera.write(folder / f"{index}.dng", image, rng) for index in range(1 + FURTHER)]


def cpu_s_per_patch(model, plane):
    """From sensor samples to MTF in both directions, on one thread."""
    window = plane[: model.patch_format.window_px, : model.patch_format.window_px]
    side = model.patch_format.view_px // VIEW_STEP_PX
    view, times = plane[:side, :side] if side else None, []
    for _ in range(3):
        started = time.process_time()
        cutouts = [Cutout(window, angle, view) for angle in range(PATCH_COUNT)]
        model.read(model.evidence(*model.patch_format.prepare(cutouts, SitePattern.QUINCUNX)))
        times.append((time.process_time() - started) / PATCH_COUNT)
    return min(times)


def compare_architectures(board):
    from mtflab.training.exporting import export_model
    from mtflab.training.paper_network import PaperNetwork

    cv2.setNumThreads(1)
    plane = picture_plane(*pictures()[0])
    ours, papers = (
        cpu_s_per_patch(model, plane) for model in (load_model(), export_model(PaperNetwork(), "paper"))
    )
    board.record("CPU time for a patch", ours * 1e3, "ms")
    board.record("CPU time for a patch in the paper's architecture", papers * 1e3, "ms")
    board.higher("times faster than the paper's architecture", papers / ours, target=10, slack=TIMED)


def main():
    method = (
        "The command is timed on 1, 4 and 200 photographs of 50 MP, and its network is timed beside the "
        "paper's."
    )
    board = Scoreboard(__file__, "Speed of estimate", method)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process must stay small.
        timed(sys.executable, "-c", WRITE, folder)
        paths = sorted(folder.glob("*.dng"))
        command = (sys.executable, "-m", "mtflab", "estimate", "--out")
        one, more = timed(*command, folder / "one", paths[0]), timed(*command, folder / "more", *paths)
        many = timed(sys.executable, "-c", TWO_HUNDRED, paths[0], folder / "many")
    print(f"      1 photograph: {one}\n      {len(paths)} photographs: {more}\n      200 photographs: {many}")
    board.record("from one photograph to its report", one.seconds, "s", target=5)
    board.record("each further photograph", (more.seconds - one.seconds) / FURTHER, "s", target=2)
    board.record("200 photographs", many.seconds, "s")
    peak_gb = max(one.peak_gb, more.peak_gb, many.peak_gb)
    board.lower("peak memory for 1 to 200 photographs", peak_gb, "GB", target=1.5, slack=TIMED)
    compare_architectures(board)
    board.finish()


if __name__ == "__main__":
    main()
