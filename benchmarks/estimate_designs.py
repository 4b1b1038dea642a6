"""The estimator on lenses and photographs that it was not tuned on, all simulated. About 5 CPU minutes.

A photograph is a cross-faded collage of test pictures on 3000 x 2000 pixels, at ISO 100.
`--held-out` takes the designs that choices may be made on, and the training pictures, which read lower.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.field_errors import post_errors
from benchmarks.scoreboard import Scoreboard
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from support import lenses
from support.photographs import (
    TEST_DESIGNS,
    VALIDATION_DESIGNS,
    Camera,
    Score,
    collage,
    design_imager,
    estimate,
    estimator_parser,
    picture_plane,
    pictures,
    score,
)

SENSOR = SensorModel(width_px=3000, height_px=2000)
SINGLES = 3  # photographs estimated alone, for each lens
ONE_TARGET = 0.03


def cases(held_out):
    """(name, imager, the target for eight photographs, whether single ones have a target)."""
    designs = VALIDATION_DESIGNS if held_out else TEST_DESIGNS
    for name in designs:
        yield name, design_imager(name, SENSOR), 0.015, True
    yield f"{designs[0]} at f/2.8", design_imager(designs[0], SENSOR, 2.8), 0.015, True
    halos = lenses.LENSES["halo-f1.4"] if held_out else lenses.WIDE_HALOS
    yield "a model f/1.4 with wide halos", Imager(halos, SENSOR, 1.4).focused(lenses.FOCUS_LP_MM), 0.025, True
    for name, changes, target in (
        ("8.4 µm pixels", {"pitch_um": 8.4}, 0.025),
        ("a mono sensor", {"pattern": "mono"}, 0.025),
        ("2.4 µm pixels", {"pitch_um": 2.4}, None),
        ("1.5 µm pixels", {"pitch_um": 1.5}, None),
    ):
        yield f"{designs[1]} on {name}", design_imager(designs[1], replace(SENSOR, **changes)), target, False


def photographs(camera, planes, folder, rng):
    paths = [folder / f"{index}.dng" for index in range(8)]
    for path in [] if paths[-1].exists() else paths:
        camera.write(path, camera.image(collage(planes, rng, camera.imager.sensor)), rng)
    return paths


def main():
    method = (
        "Collages of unseen pictures are photographed through unseen lenses, and the estimate is compared "
        "with the forward model's MTF."
    )
    parser = estimator_parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="keeps the photographs, 1 GB, for the next run")
    board = Scoreboard(
        __file__, "MTF from photographs, through traced designs", method, parser, ignore=["folder"]
    )
    options, eights, ones, doubted = board.arguments, [], [], []
    planes = [picture_plane(*picture) for picture in pictures(options.held_out)]
    for seed, (name, imager, target, has_singles) in enumerate(cases(options.held_out)):
        channel = "mono" if imager.sensor.pattern == "mono" else "green"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(options.folder or scratch, f"{'held-out' if options.held_out else 'test'}-{seed}")
            paths = photographs(Camera(imager, channel), planes, folder, np.random.default_rng(seed))
            results = [
                estimate(some, model=options.model) for some in (paths, *paths[: SINGLES * has_singles])
            ]
        eight, *singles = (score(result, imager, channel) for result in results)
        doubted += [result.measurements[0].fields[channel].one_sided for result in results]
        post_errors(board, f"{name}, eight photographs", eight, mean=target, filled=0.95)
        eights.append(eight)
        if singles:
            post_errors(board, f"{name}, one photograph", Score.joined(singles), mean=ONE_TARGET, filled=0.95)
            ones += singles
    post_errors(board, "all lenses, one photograph", Score.joined(ones), covered=0.9)
    post_errors(board, "all lenses, eight photographs", joined := Score.joined(eights), covered=0.9, sd=0.02)
    post_sd_against_error(board, joined)
    board.lower("share of the estimates that are given as lower bounds", np.mean(doubted))
    board.finish()


def post_sd_against_error(board, found):
    known = np.isfinite(found.errors)
    sd, errors = found.sd[known], np.abs(found.errors[known])
    board.higher("eight photographs: rank correlation of sd and error", stats.spearmanr(sd, errors).statistic)
    for name, third in zip(("least", "middle", "greatest"), np.array_split(np.argsort(sd), 3), strict=True):
        board.record(f"the third with the {name} sd: median sd", np.median(sd[third]), "MTF")
        board.record(f"the third with the {name} sd: mean error", errors[third].mean(), "MTF")


if __name__ == "__main__":
    main()
