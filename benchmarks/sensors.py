"""What real sensors and benches do to `extract` and `edges`, and how often clean frames are blamed.

python -m benchmarks.sensors [DESIGN... | tuning | held-out] [--effects NAME... clean]
                             [--methods extract edges] [--apertures open 5.6] [--cache FOLDER]
It shares its cache with `benchmarks.designs`. With that filled, it takes about 30 CPU minutes.

The whole field lies on 3000 x 2000 pixels, with holes 109 px apart. Some effects are simulated at f/5.6
alone. Each must be covered by the sd, or refused. `haze-30-150` is 30% of the light in a halo whose sd is 150
px. Haze is measured from four opaque patches, under uneven stray light that is several times as bright as the
glare, and the widest halo is hard to tell from that light's own shape.

Four of the 200 clean sets guided development, so they are no independent check. The real frames meet only the
tests of their pixels.
"""

import shutil
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.designs import Errors, chosen_groups, design_parser
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.artefacts.inspection import Inspector
from mtflab.core.errors import InputError
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.frames.decode import read_frame
from mtflab.frames.frame import COLOURS
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.simulation.stray_light import stray_otf
from support import SHARED
from support.designs import Case
from support.sensor_effects import EFFECTS, FAULTS, HAZES, write_clean

REAL_FILES = (
    "raw/bayer/canon*",
    "raw/bayer/nikon*",
    "real/*.*[wfg]",
    "real/[dfv]*/*",
    "real/pixel4/*.tif",
    "real/pixel4/defocused/*",
    "stars/*",
)
MUST_BE_MEASURED = ("banding", "phase-detection")


def measure(case, name, effect, scratch):
    """The measurement and its errors by channel, or None if it is refused."""
    shutil.rmtree(folder := scratch / "frames", ignore_errors=True)
    try:
        (measurement,) = getattr(jobs, case.method)(effect.write(case, folder))[0].measurements
    except InputError as error:
        print(f"      {name}, {case.method} {case}: refused. {str(error)[:110]}", flush=True)
        return None
    rig = effect.on(case).rig
    veil = stray_otf(
        rig.settings.faults, np.multiply(DEFAULT_FREQUENCIES_LP_MM, rig.sensor.geometry.pitch_mm)
    )
    errors = {channel: Errors.of(measurement, channel, case.true_mtf(channel) * veil) for channel in COLOURS}
    figures = "  ".join(
        f"{channel[0]} {one.mean:.4f} {one.covered:4.0%} {one.filled:4.0%}" for channel, one in errors.items()
    )
    codes = " ".join(doubt.code for doubt in measurement.doubts)
    print(
        f"      {name}, {case.method} {case!s:21} error, within two sd, filled: {figures}  {codes}",
        flush=True,
    )
    return measurement, errors


def score_effect(board, name, outcomes, must_be_measured):
    measured = [errors for _, errors in filter(None, outcomes)]
    if must_be_measured:
        board.higher(f"{name}, share measured", len(measured) / len(outcomes), target=1)
    else:
        board.record(f"{name}, share refused", 1 - len(measured) / len(outcomes))
    for channel in COLOURS if measured else ():
        pooled = Errors.joined([errors[channel] for errors in measured])
        board.higher(f"{name}, {channel}, within two sd", pooled.covered, target=0.9)
        board.record(f"{name}, {channel}, mean error", pooled.mean)


def score_haze(board, name, outcomes, haze):
    score_effect(board, name, outcomes, must_be_measured=True)
    measured = list(filter(None, outcomes))
    worst = max(errors["green"].mean for _, errors in measured)
    board.lower(f"{name}, green, mean error of the worst", worst, target=0.02)
    glare = [
        one.stray_light.veiling_glare["green"].value if one.stray_light else np.nan for one, _ in measured
    ]
    board.lower(f"{name}, mean error of the stated glare", np.mean(np.abs(np.subtract(glare, haze))))


def blame(method, frames):
    """What sound frames are wrongly accused of, or None."""
    try:
        (result,) = getattr(jobs, method)(frames)
    except InputError as error:
        return str(error)
    faults = [doubt.text for doubt in result.all_doubts if doubt.code in FAULTS]
    faults += [
        finding.text
        for finding in diagnose(result).findings
        if finding.name == "veiling glare" and finding.found
    ]
    left_out = [frame.left_out_because for one in result.measurements for frame in one.frames]
    return " ".join(filter(None, faults + left_out)) or None


def score_clean(board, seeds, scratch):
    blamed = 0
    for seed in seeds:
        shutil.rmtree(folder := scratch / "frames", ignore_errors=True)
        method, description = write_clean(seed, folder)
        if cause := blame(method, folder):
            print(f"      seed {seed}, {description}: {cause[:200]}", flush=True)
            blamed += 1
    board.lower("clean frames, share refused or found faulty", blamed / len(seeds), target=0.01)


def score_real(board):
    """Every real RAW or linear frame that either method could be given. None is known to be processed."""
    paths = [path for pattern in REAL_FILES for path in sorted((SHARED / "data").glob(pattern))]
    blamed = 0
    for path in paths:
        frame, inspector = (
            read_frame(path),
            Inspector(of_points=path.parent.name in ("stars", "fits") or "spots" in path.name),
        )
        try:
            inspector.see(frame)
            cause = "filled pixels" if inspector.filled else inspector.lossy if not frame.lossy else None
        except InputError as error:
            cause = str(error)
        if cause:
            print(f"      {path.name}: {cause}", flush=True)
            blamed += 1
    board.record("real frames", len(paths), real=True)
    board.lower("real frames, refused or found faulty", blamed, target=0, real=True)


def main():
    parser = design_parser(__doc__)
    parser.add_argument("--apertures", nargs="+", default=["open", "5.6"])
    parser.add_argument(
        "--effects", nargs="+", default=[*EFFECTS, *HAZES, "clean"], choices=[*EFFECTS, *HAZES, "clean"]
    )
    parser.add_argument(
        "--seeds", nargs=2, type=int, default=[1000, 1200], help="the range, for clean frames"
    )
    board = Scoreboard(
        __file__,
        "Real sensors and benches",
        "Each effect is simulated on the frames of the traced designs, open and at f/5.6. Half of the "
        "designs were not used in development. The clean frames are of random model lenses, on every kind "
        "of sensor.",
        parser,
        ignore=["cache"],
    )
    arguments = board.arguments
    f_numbers = [None if name == "open" else float(name) for name in arguments.apertures]
    groups = chosen_groups(arguments.designs)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, method, (group, designs) in product(arguments.effects, arguments.methods, groups.items()):
            if not (effect := (EFFECTS | HAZES).get(name)) or method not in effect.methods:
                continue
            cases = [
                Case(design, f_number, method, arguments.cache or scratch)
                for design, f_number in product(designs, f_numbers)
                if f_number or effect.wide_open
            ]
            outcomes = [measure(case, name, effect, scratch) for case in cases]
            if name in HAZES:
                score_haze(board, f"{name}, {group}", outcomes, effect.faults.get("haze", 0))
            elif cases:
                score_effect(board, f"{name}, {method}, {group}", outcomes, name.startswith(MUST_BE_MEASURED))
        if "clean" in arguments.effects:
            score_clean(board, range(*arguments.seeds), scratch)
            score_real(board)
    board.finish()


if __name__ == "__main__":
    main()
