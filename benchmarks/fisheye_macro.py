"""MTF of 180° fisheyes, over as much of the field as the panel reaches, and of lenses at 1:1.

`python -m benchmarks.fisheye_macro [--cache DIR]`

No real fisheye or macro design is at hand. Held-out traced designs keep their blur, with tilt and decentring
added, and are given a fisheye's projection or a magnification of 1.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import mtflab
from benchmarks.field_errors import post_fields
from benchmarks.scoreboard import Scoreboard
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support.wide import fisheye, macro

FISHEYES = (
    ("wide-29-f1.4", "equisolid", 2.8),
    ("wide-35-f1.8", "equidistant", 2.8),
    ("normal-41-f1.4", "stereographic", 4.0),
    ("normal-54-f1.8", "orthographic", 2.8),
)
MACROS = (("tele-124-f2.9", 4.0), ("normal-54-f1.8", 4.0), ("gauss-52-f1.4", 5.6))


def measured(case):
    frames, panel = case.frames(), case.cache / "panel.yaml"
    panel.write_text(case.rig.panel.model_dump_json(exclude_none=True))
    (result,) = mtflab.extract(frames, panel=panel, channels="green")
    values = result.field(channel="green").on_grid(DEFAULT_FREQUENCIES_LP_MM)
    error = values.value - case.true_mtf("green")
    print(
        f"      {case}: {np.nanmean(np.abs(error)):.4f}, {np.isfinite(error).mean():.0%} filled", flush=True
    )
    return result.measurement(), (error, values.sd)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keeps the rendered images and their truth")
    method = "Four fisheyes, one of each projection, and three lenses at 1:1, on 2400 x 1600 Bayer pixels."
    board = Scoreboard(__file__, "Fisheyes and close-ups", method, parser, ignore=["cache"])
    with tempfile.TemporaryDirectory() as scratch:
        cache = board.arguments.cache or Path(scratch)
        found, errors = zip(*(measured(fisheye(*one, cache)) for one in FISHEYES), strict=True)
        post_fields(board, "180° fisheye", errors, filled=None, mean_error=0.006)
        names = [one.traits.projection and one.traits.projection.name for one in found]
        board.check("180° fisheye: each projection is named", names == [one[1] for one in FISHEYES])
        found, errors = zip(*(measured(macro(*one, cache)) for one in MACROS), strict=True)
        post_fields(board, "1:1 macro", errors, filled=0.9, mean_error=0.006)
    board.finish()


if __name__ == "__main__":
    main()
