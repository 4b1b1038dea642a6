"""How far `mtf.csv` lies from the truth, on simulated brackets with every fault switched on.

python -m benchmarks.accuracy [LENS...] [--seed N] [--clean]

The pixels are 4.14 µm wide. The faults are lamp drift and flicker, wrong shutter times, hot pixels, 0.3 px of
jitter, 1 px of drift, clipped black, nonlinearity and one shaken frame.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.field_errors import csv_score, post_errors
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from support.lenses import LENSES, write_bracket


def measure(board, lens, folder, title="", **settings):
    """By the default method. `settings` are those of `write_bracket`."""
    bracket, lens = write_bracket(lens, folder / "frames", **settings), title + lens
    (result,) = jobs.extract(folder / "frames", folder / "default")
    left_out = {frame.name for frame in result.measurements[0].frames if frame.left_out_because}
    shaken = {path.name for path in bracket.shaken}
    board.lower(f"{lens}: shaken frames kept", len(shaken - left_out), target=0)
    board.lower(f"{lens}: sound frames left out", len(left_out - shaken), target=0)
    for channel, allowance in (("green", 1), ("red", 2), ("blue", 2)):
        score = csv_score(folder / "default", bracket.truth.mtf, channel)
        errors = {"mean": 0.005 * allowance, "percentile": 0.015 * allowance}
        post_errors(board, f"{lens}, {channel}", score, **errors, covered=0.9, sd=0.01, filled=0.85)
    return bracket


def measure_as_the_paper(board, lens, folder, bracket):
    jobs.extract(folder / "frames", folder / "paper", method="paper", channels=["green"])
    score = csv_score(folder / "paper", bracket.truth.mtf, "green")
    board.lower(f"{lens}, green, by the paper's method: mean error", score.mean_absolute, "MTF")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lenses", nargs="*", default=list(LENSES))
    parser.add_argument("--seed", type=int, default=7, help="the default is for reporting: tune on others")
    parser.add_argument("--clean", action="store_true", help="switch the faults off")
    method = (
        "Six lenses each image about 1,000 pinholes in 4 exposures of 4 frames, with every everyday fault, "
        "and mtf.csv is compared with the forward model's MTF."
    )
    board = Scoreboard(__file__, "MTF from pinholes", method, parser)
    for lens in board.arguments.lenses:
        with tempfile.TemporaryDirectory() as scratch:
            faults, seed = not board.arguments.clean, board.arguments.seed
            bracket = measure(board, lens, Path(scratch), faults=faults, seed=seed)
            measure_as_the_paper(board, lens, Path(scratch), bracket)
    board.finish()


if __name__ == "__main__":
    main()
