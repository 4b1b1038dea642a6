"""Accuracy of slanted edges: single edges in noise, a real edge against sfrmat3, and simulated charts.

python -m benchmarks.edges [single] [real] [charts] [--edges N] [--frames FOLDER]
About 3 CPU minutes. A folder keeps the charts for next time.

The single edges are 100 px long, and their targets are MTF Mapper's figures. The real edge is Peter D.
Burns's, fitted as a straight line. The window was chosen with it in view, so it is no independent check.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.field_errors import csv_score, post_errors
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.esfr.single import CYCLES_PX
from mtflab.optics.sensor import SensorModel
from support import SHARED, lenses
from support.edge_pictures import (
    BRIGHT,
    DARK,
    Gaussians,
    edge_distances,
    imaged_chart,
    radial_turn_deg,
    write_frame,
)

# MTF Mapper's 95th-percentile error in percent, by MTF50 in cycles per pixel.
MTF_MAPPER = {0.10: 0.63, 0.25: 0.70, 0.40: 0.95, 0.50: 1.55}
EDGE_PX, NOISE = 100, 0.01  # the noise is of the step, and the same on both sides
SENSOR, PITCH_PX = SensorModel(2688, 1792), 192
# The turn of the squares, and the least share of the field that they must fill.
LAYOUTS = {"radial": (radial_turn_deg, 0.9), "upright": (lambda right_px, down_px: 5.0, 0.2)}
UPRIGHT_LENSES = ("halo-f1.4", "astigmatic-f4")


def single_edges(board, folder, count):
    rng, path = np.random.default_rng(0), folder / "edge.png"
    for mtf50, target in MTF_MAPPER.items():
        psf, found = Gaussians.with_mtf50(mtf50), []
        for _ in range(count):
            distances = edge_distances((EDGE_PX, EDGE_PX), rng.uniform(4, 10), rng.uniform(-1, 1))
            edge = psf.profile(distances) + rng.normal(0, NOISE, distances.shape)
            cv2.imwrite(str(path), np.rint(65535 * (DARK + (BRIGHT - DARK) * edge)).astype(np.uint16))
            sfr = jobs.edge_sfr(path).curves["mono"]
            found.append((sfr.mtf50_cycles_px - mtf50, sfr.mtf50_sd))
        errors, sd = np.transpose(found)
        # Cramér and Rao's bound, for one who knows that the edge is a Gaussian's.
        least = 196 * NOISE / np.sqrt(EDGE_PX * psf.parts[0][1] / (4 * np.sqrt(np.pi)))
        name, error = f"single edges of MTF50 {mtf50}", np.quantile(np.abs(errors), 0.95) / mtf50 * 100
        board.lower(f"{name}: 95th percentile", error, "%", target=target)
        board.record(f"{name}: the Cramér-Rao bound of that", least, "%")
        board.higher(f"{name}: share within two sd", np.mean(np.abs(errors) <= 2 * sd), target=0.9)


def real_edge(board):
    folder = SHARED / "data" / "edges"
    table = np.loadtxt(folder / "h_edge_sfrmat3.txt", comments="%")
    cycles_px, *columns = table[table[:, 0] <= 0.5].T
    curves = jobs.edge_sfr(folder / "h_edge.tif", edge_degree=1).curves  # sfrmat3 fits a straight line
    for (channel, sfr), theirs in zip(curves.items(), columns, strict=True):
        differences = np.interp(cycles_px, CYCLES_PX, sfr.standard.value) - theirs
        name, largest = f"h_edge.tif, {channel}", np.abs(differences).max()
        board.lower(f"{name}: largest difference from sfrmat3", largest, "MTF", target=0.01, real=True)
        board.record(f"{name}: MTF50", sfr.mtf50_cycles_px, "cycles/px", real=True)


def chart(board, folder, lens, layout, sensor=SENSOR, title=""):
    turn_deg, least_filled = LAYOUTS[layout]
    imager, frame = lenses.imager(lens, sensor), folder / f"{lens}-{layout}.dng"
    if not frame.exists():
        y_px, x_px = np.indices((sensor.height_px, sensor.width_px), np.float32)
        light = imager.illumination(x_px, y_px)
        write_frame(frame, imaged_chart(imager, PITCH_PX, turn_deg), sensor, light, imager.f_number)
    with tempfile.TemporaryDirectory() as out:
        jobs.edges(frame, out)
        for channel in ("green", "red", "blue"):
            name, score = f"{title}{lens}, {layout}, {channel}", csv_score(Path(out), imager.mtf, channel)
            post_errors(board, name, score, mean=0.005, covered=0.9, filled=least_filled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["single", "real", "charts"])
    parser.add_argument("--edges", type=int, default=300, help="single edges for each MTF50")
    parser.add_argument("--frames", type=Path)
    method = (
        "Single Gaussian edges in 1% noise are compared with their closed form, a real edge with sfrmat3's "
        "table, and charts seen through six lenses with the forward model's MTF."
    )
    board = Scoreboard(__file__, "MTF from slanted edges", method, parser, ignore=["frames"])
    arguments = board.arguments
    with tempfile.TemporaryDirectory() as scratch:
        if "single" in arguments.parts:
            single_edges(board, Path(scratch), arguments.edges)
        if "real" in arguments.parts:
            real_edge(board)
        if "charts" in arguments.parts:
            folder = arguments.frames or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            for layout, names in (("radial", lenses.LENSES), ("upright", UPRIGHT_LENSES)):
                for lens in names:
                    chart(board, folder, lens, layout)
    board.finish()


if __name__ == "__main__":
    main()
