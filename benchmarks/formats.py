"""Every format that mtflab reads, against the DNG of the same frames: its figures, and its cost.

python -m benchmarks.formats [figures] [stars] [speed] [x-trans]
About 2 CPU minutes, and 4 more for X-Trans.

Where the time misses its target, the library only copies memory, and mtflab must also convert it.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import accuracy, edges
from benchmarks.scoreboard import TIMED, Scoreboard, Slack
from mtflab import jobs
from mtflab.frames.clipping import clip_level
from mtflab.frames.decode import read_frame
from mtflab.frames.frame import X_TRANS, Frame, Sensor
from mtflab.frames.read_options import parse_read_options
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support import SHARED
from support.formats import FORMATS, exposed_frames
from support.lenses import LENSES
from support.stars import SEP_MTF, mean_mtf_of_fits

PARTS = ["figures", "stars", "speed", "x-trans"]
SENSOR = {"width_px": 1500, "height_px": 1000}
LENS = {"spherical_um": -80, "coma_um": 12, "field_curvature_um": -20, "astigmatism_um": 15}
LARGE_PX = (5792, 8688)


def figures(board, folder):
    for job, scene in ((jobs.extract, {}), (jobs.edges, {"squares_px": 150})):
        place = folder / job.__name__
        pose = {"spacing_px": 64.3, "roll_deg": 0.0 if scene else 0.4}
        frames = exposed_frames(place, 3, seed=41, sensor=SENSOR, lens=LENS, scene=scene, pose=pose)
        of_dng = measured(job, [frame.path for frame in frames], place / "dng", {})
        for number, (name, kind) in enumerate(FORMATS.items()):
            saved = [kind.save(frame, place / f"{number}-{frame.path.stem}") for frame in frames]
            found = measured(job, [path for path, _ in saved], place / str(number), saved[0][1])
            differences, name = np.abs(found.value - of_dng.value), f"{job.__name__}, {name}"
            target = None if kind.is_coarse else 0.0005
            board.lower(
                f"{name}: mean difference",
                np.nanmean(differences),
                "MTF",
                target=target,
                slack=Slack(amount=0.0003),
            )
            if kind.is_coarse:
                covered = (differences <= 2 * found.sd)[np.isfinite(differences)]
                board.higher(f"{name}: share within two sd", covered.mean(), target=0.9)


def measured(job, paths, out, options):
    (result,) = job(paths, out, channels=["green"], **options)
    return result.measurements[0].fields["green"].on_grid(DEFAULT_FREQUENCIES_LP_MM)


def stars(board):
    for (frequency, theirs), ours in zip(SEP_MTF.items(), mean_mtf_of_fits(SHARED), strict=True):
        board.near(
            f"focus-3.fits at {frequency} lp/mm, beside SEP",
            ours,
            "MTF",
            ideal=theirs,
            target=0.04,
            real=True,
        )


def x_trans(board, folder):
    """The benchmarks `accuracy` and `edges`, with their targets, on another colour filter."""
    for lens in LENSES:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            sensor = {"width_px": 4344, "height_px": 2896, "pattern": "x-trans"}
            accuracy.measure(board, lens, Path(scratch), seed=7, title="X-Trans, ", sensor=sensor)
    for layout, lenses in (("radial", LENSES), ("upright", edges.UPRIGHT_LENSES)):
        for lens in lenses:
            edges.chart(board, folder, lens, layout, replace(edges.SENSOR, pattern=X_TRANS), "X-Trans, ")


def speed(board, folder):
    """Every frame, a DNG or an array too, pays for finding its white level. The rest is the format's."""
    (small,) = exposed_frames(folder / "speed", 1, sensor=SENSOR, lens=LENS, pose={"spacing_px": 64.3})
    pixels = np.ascontiguousarray(np.tile(small.pixels, (6, 6))[: LARGE_PX[0], : LARGE_PX[1]])
    frame = Frame(
        small.path, Sensor(*LARGE_PX[::-1], "RGGB", 4.14), small.shot, pixels, small.black, small.white
    )
    for name, kind in FORMATS.items():
        path, said = kind.save(frame, folder / "large")
        options = parse_read_options(*map(said.get, ("bayer", "black", "white", "gamma")))
        ours_s, library_s, shared_s = least_cpu_s(
            lambda path=path, options=options: read_frame(path, 4.14, options),
            lambda path=path, kind=kind: kind.read(path),
            lambda: clip_level(pixels, 2048, 16383),
        )
        ratio = (ours_s - shared_s) / library_s
        board.lower(
            f"{name}: CPU time added at 50 MP, over the library's read", ratio, target=1.5, slack=TIMED
        )
        board.record(f"{name}: CPU time of read_frame", ours_s, "s")
        path.unlink()


def least_cpu_s(*functions, turns=5):
    times = np.empty((turns, len(functions)))
    for turn, index in np.ndindex(times.shape):
        start = time.process_time()
        functions[index]()
        times[turn, index] = time.process_time() - start
    return times.min(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    method = (
        "Simulated frames of a panel and a chart are saved in each format and compared with their DNGs, real "
        "stars in FITS with SEP's figures, and X-Trans frames with the forward model. Reading is timed "
        "beside each format's library."
    )
    board = Scoreboard(__file__, "Formats of frames", method, parser)
    with tempfile.TemporaryDirectory() as scratch:
        if "figures" in board.arguments.parts:
            figures(board, Path(scratch))
        if "stars" in board.arguments.parts:
            stars(board)
        if "speed" in board.arguments.parts:
            speed(board, Path(scratch))
        if "x-trans" in board.arguments.parts:
            x_trans(board, Path(scratch))
    board.finish()


if __name__ == "__main__":
    main()
