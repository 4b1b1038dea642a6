"""MTF from a 3 x 3 reticle at 35 pointings, in a collimator.

`python -m benchmarks.reticle [--tuning] [--cache DIR]`

Each design is wide open, with 21 µm of tilt, its centre moved by 6% of the half-diagonal and 4 µm of coma on
the axis. Each pointing has two exposures, three stops apart. The collimator is flawless.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import mtflab
from benchmarks.field_errors import post_fields
from benchmarks.scoreboard import Scoreboard
from support.designs import HELD_OUT, TUNING
from support.reticles import ReticleCase, faulty_design


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the designs that the method was developed on")
    parser.add_argument("--cache", type=Path, help="keeps the frames and their truth")
    method = "Seven traced designs image a reticle at 7 x 5 pointings on 3000 x 2000 Bayer pixels."
    board = Scoreboard(__file__, "A reticle at many pointings", method, parser, ignore=["cache"])
    errors = []
    for seed, design in enumerate(TUNING if board.arguments.tuning else HELD_OUT):
        with tempfile.TemporaryDirectory() as scratch:
            case = ReticleCase(faulty_design(design), seed=seed, cache=board.arguments.cache or Path(scratch))
            frames = case.write(case.folder)
            (result,) = mtflab.extract(frames, panel=case.folder / "reticle.yaml", channels="green")
            errors.append(case.errors(result))
        error = errors[-1][0]
        print(
            f"      {design}: {np.nanmean(np.abs(error)):.4f}, {np.isfinite(error).mean():.0%} filled",
            flush=True,
        )
    post_fields(board, "35 pointings", errors, filled=1, mean_error=0.005)
    board.finish()


if __name__ == "__main__":
    main()
