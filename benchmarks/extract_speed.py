"""`mtflab extract` on simulated 50 MP frames, against merely decoding them and against peers; and start-up.

python -m benchmarks.extract_speed [PART...] [--inputs FOLDER] [--small]
The parts are startup, bracket, compressed, many and psfex. The folder is that of `benchmarks.speed`.

A bracket is 40 frames in three channels, report included. The tenfold one is those ten times over, and the
compressed one is 4 frames ten times over. dcraw is timed on 4 frames.
dcraw, source-extractor and psfex are Debian packages; a peer that is absent fails the run.
"""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import psfex
from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard
from benchmarks.speed_store import COMMAND, COUNT_COPIES, open_store
from mtflab import jobs

UNPACK = "import sys, rawpy\nfor path in sys.argv[1:]:\n    with rawpy.imread(path) as raw: raw.raw_image"
DEVELOPED_FRAMES = 4
MOST_GB = 1.5


def extract(frames, out, prelude=""):
    return timed(sys.executable, "-c", prelude + COMMAND, "extract", frames, "--out", out)


def installed(board, *programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        board.check(f"installed: {', '.join(missing)}", False)
    return not missing


def median_cost(*words, status=0):
    return sorted(timed(sys.executable, *words, status=status) for _ in range(5))[2]


def startup(board, store, scale, scratch):
    (scratch / "wrong.yaml").write_text("apertures: [open, 2.8]\nframs: 10\n")
    numpy_s = median_cost("-c", "import numpy").seconds
    for name, words, status in (
        ("--help", ["--help"], 0),
        ("--dry-run", ["acquire", "bauer2018", "--bench", "tethered", "--dry-run"], 0),
        ("a protocol error", ["acquire", scratch / "wrong.yaml", "--bench", "tethered", "--out", scratch], 2),
    ):
        seconds = median_cost("-m", "mtflab", *words, status=status).seconds
        board.record(f"{name}: median time", seconds, "s", target=0.4)
        board.lower(f"{name}: time over that of importing NumPy", seconds / numpy_s, slack=TIMED)


def against_decoders(board, name, frames, scratch, most_ratio, prelude=""):
    paths = sorted(frames.rglob("*.dng"))
    for path in paths:  # or whichever program came first would wait for the disk
        with path.open("rb") as file:
            while file.read(2**20):
                pass
    unpack = timed(sys.executable, "-c", UNPACK, *paths, OMP_NUM_THREADS="1")
    ours = extract(frames, scratch, prelude)
    print(f"      {len(paths)} {name} frames: unpack {unpack}; extract {ours}")
    board.record(f"{name}: time", ours.seconds, "s")
    ratio = ours.seconds / unpack.seconds
    board.lower(f"{name}: extract over a one-thread rawpy unpack", ratio, target=most_ratio, slack=TIMED)
    board.lower(f"{name}: peak memory", ours.peak_gb, "GB", target=MOST_GB, slack=TIMED)
    if installed(board, "dcraw"):
        dcraw = timed("dcraw", "-c", "-T", "-4", "-q", "0", "-o", "0", *paths[:DEVELOPED_FRAMES])
        whole_s = dcraw.seconds * len(paths) / DEVELOPED_FRAMES
        board.higher(f"{name}: dcraw over extract", whole_s / ours.seconds, slack=TIMED)


def bracket(board, store, scale, scratch):
    against_decoders(board, "uncompressed", store.input("bracket", scale), scratch, 1.3)


def compressed(board, store, scale, scratch):
    against_decoders(
        board, "lossless JPEG", store.repeated("compressed", scale, 10), scratch, 0.6, COUNT_COPIES
    )


def many(board, store, scale, scratch):
    frames = store.repeated("bracket", scale, 10)
    count, cost = len(list(frames.rglob("*.dng"))), extract(frames, scratch, COUNT_COPIES)
    used = sum(one.left_out_because is None for one in jobs.load(scratch).measurements[0].frames)
    board.record("tenfold: time", cost.seconds, "s")
    board.higher("tenfold: share of frames used", used / count, target=0.9)
    board.lower("tenfold: peak memory", cost.peak_gb, "GB", target=MOST_GB, slack=TIMED)


def against_psfex(board, store, scale, scratch):
    if not installed(board, *psfex.PROGRAMS):
        return
    folder = store.input("mono", scale)
    theirs, model = psfex.fit_model(folder / "frame.fits", scratch)
    ours = extract(folder / "frame-000.dng", scratch / "out")
    print(f"      one monochrome frame: Source Extractor and PSFEx {theirs}; extract {ours}")
    board.record("one mono frame: time", ours.seconds, "s")
    ratio = theirs.seconds / ours.seconds
    board.higher("one mono frame: Source Extractor and PSFEx over extract", ratio, target=5, slack=TIMED)

    result, truth = jobs.load(scratch / "out"), np.load(folder / "truth.npz")
    field, where = result.measurements[0].fields["mono"], (truth["x_px"], truth["y_px"])
    our_errors = np.abs(field.at(*where, result.frequencies_lp_mm).value - truth["mtf"])
    their_mtf = psfex.model_mtf(model, field.geometry, *where, result.frequencies_lp_mm, truth["pinhole_px"])
    filled = np.isfinite(our_errors)
    their_error = np.abs(their_mtf - truth["mtf"])[filled].mean()
    board.higher("one mono frame: share of the field filled", filled.mean(), target=0.95)
    board.record("one mono frame: PSFEx's mean error", their_error, "MTF")
    board.lower("one mono frame: mean error", our_errors[filled].mean(), "MTF", target=round(their_error, 4))


PARTS = {
    "startup": startup,
    "bracket": bracket,
    "compressed": compressed,
    "many": many,
    "psfex": against_psfex,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--inputs", type=Path)
    parser.add_argument("--small", action="store_true", help="try it out on 1.6 MP, where no target holds")
    method = (
        "Whole processes are timed on 50 MP frames in the page cache, beside a one-thread rawpy unpack, "
        "dcraw, and Source Extractor with PSFEx."
    )
    board = Scoreboard(__file__, "Speed of extract", method, parser, ignore=["inputs"])
    chosen = board.arguments
    if not set(chosen.parts) <= set(PARTS):
        parser.error(f"choose among {', '.join(PARTS)}")
    with open_store(chosen.inputs) as store:
        for part in chosen.parts:
            with TemporaryDirectory() as scratch:
                PARTS[part](board, store, "small" if chosen.small else "usual", Path(scratch))
    board.finish()


if __name__ == "__main__":
    main()
