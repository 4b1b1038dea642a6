"""Slanted edges and the blind estimate side by side, on real frames of a ColorChecker.

python -m benchmarks.edges_colorchecker [--model NAME]

Two of the frames are out of focus, and a fifth is refused. They shaped both methods, so they are no
independent check.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.agreement import green_match
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.core.lens import Lens
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support import SHARED
from support.edge_pictures import imaged_chart, write_frame
from support.photographs import score
from support.raw_files import OUT_OF_FOCUS

# One at a time: each was focused anew.
# The values are targets for the methods' mean difference. The fourth frame has a blur circle of 7 px radius.
FRAMES = {"g2_0304": 0.05, "g2_0305": 0.05, "s40_0101": 0.05, "s40_0104": None, "s40_0105": 0.05}
PITCH_UM = 3.2
CONTROL_RADII_PX = (4.0, 6.8)  # where the curves of s40_0101 and s40_0104 first fall to 0


def compare(board, path, out, model, target):
    shared = {"channels": ["green"], "pixel_pitch": PITCH_UM}
    try:
        (edges,) = jobs.edges(path, out / "edges", **shared)
        (blind,) = jobs.estimate(path, out / "estimate", model=model, scene="flat", **shared)
    except InputError as error:
        print(f"      {path.name} is refused: {error}")
        board.check(f"{path.name}: compared, or refused as it may be", path.name == OUT_OF_FOCUS)
        return
    board.check(f"{path.name}: compared, or refused as it may be", True)
    match = green_match(blind, edges)
    for name, field in (("edges", match.truth), ("estimate", match.estimate)):
        values = field.on_grid(DEFAULT_FREQUENCIES_LP_MM)
        pairs = "".join(
            f"  {s:.3f}/{m:.3f}"
            for s, m in np.ma.masked_invalid(values.value).mean(axis=(0, 1)).filled(np.nan).T
        )
        print(f"      {path.name:19} {name:9}{pairs}  median sd {np.nanmedian(values.sd):.3f}")
    name, errors = path.name, match.errors
    board.lower(f"{name}: mean difference", errors.mean_absolute, "MTF", target=target)
    board.record(f"{name}: bias", errors.mean, "MTF")
    board.higher(f"{name}: share within twice the combined sd", errors.share_within_two_sd)
    board.higher(f"{name}: share of the field in both", np.isfinite(match.error.value).mean())


def control(board, radius_px, folder, model):
    """The S40's frames are out of focus. On a simulated chart as far out, which method is right?"""
    sensor = SensorModel(1536, 1152, PITCH_UM)
    imager = Imager(Lens(), sensor, 2.8, focus_um=2 * 2.8 * radius_px * PITCH_UM)
    frame = write_frame(folder / "chart.dng", imaged_chart(imager, 192), sensor, f_number=2.8)
    truth = imager.mtf(0, 0, DEFAULT_FREQUENCIES_LP_MM)[0].round(3)
    print(f"      A blur circle of radius {radius_px} px has an MTF of {truth}")
    edges = score(jobs.edges(frame, folder / "edges", channels=["green"])[0], imager)
    name = f"a blur circle of radius {radius_px} px: mean error of edges"
    board.lower(name, edges.mean_absolute, "MTF", target=0.005, real=False)
    try:
        blind = score(jobs.estimate(frame, folder / "estimate", model=model, scene="flat")[0], imager)
        print(
            f"          estimate: {blind}; by frequency {np.nanmean(blind.errors, axis=(0, 1, 2)).round(3)}"
        )
    except InputError as error:
        print(f"          estimate refuses: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    method = (
        "Slanted edges and the blind estimate each measure five frames of a ColorChecker, and are compared "
        "wherever both have a value."
    )
    board = Scoreboard(__file__, "Edges and estimate on real frames", method, parser, real=True)
    print(f"Green, sagittal/meridional at {DEFAULT_FREQUENCIES_LP_MM} lp/mm, where both methods have figures")
    for name, target in FRAMES.items():
        with tempfile.TemporaryDirectory() as out:
            path = SHARED / "data" / "raw" / "bayer" / f"canon_{name}.crw"
            compare(board, path, Path(out), board.arguments.model, target)
    for radius_px in CONTROL_RADII_PX:
        with tempfile.TemporaryDirectory() as out:
            control(board, radius_px, Path(out), board.arguments.model)
    board.finish()


if __name__ == "__main__":
    main()
