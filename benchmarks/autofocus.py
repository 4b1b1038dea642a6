"""Autofocus on seeded lenses, drives and starts, against the best true MTF at 40 lp/mm in reach.

`python -m benchmarks.autofocus [--cache FOLDER]`, where FOLDER keeps the defocus calibrations.

The cost counts from the best focus that the drive can reach, and every shutter release counts as a frame. The
search confirms on a probability, so a focus that costs more than 0.02 is rare but not impossible.

The seeds are not wholly held out: they guided the rule on a dropped step, and that on a drive that seems
stuck. The traced designs set the range of the model lenses.
"""

import argparse
import itertools
import statistics
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.scoreboard import Scoreboard, Slack
from mtflab import jobs
from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.config.protocol import Protocol
from mtflab.config.simulated import Faults
from mtflab.core.design import traced_lens
from mtflab.core.errors import MtflabError
from mtflab.core.progress import SILENT
from mtflab.devices.bench import Bench
from mtflab.devices.unattended import Unattended
from mtflab.jobs.bench.opening import open_bench
from mtflab.jobs.bench.running import Request, run_protocol
from mtflab.optics.random_lens import random_lens
from support.designs import DESIGNS
from support.focusing import (
    DRIVES,
    FIELD_SHARE,
    PITCH_UM,
    centre_of,
    focus_once,
    seeded_bench,
    without_apertures,
)

# The drives whose frames are counted get the most runs.
RUNS = dict.fromkeys(DRIVES, 10) | {"exact": 40, "30% step errors": 40}
CALIBRATED = ((1.4, 2.0), (2.8, 4.0), (5.6, 8.0), (2.0, 6.0))  # f-number and µm per step
RUNS_PER_CALIBRATION = 5
# Benches on which focus cannot be found, by the cause that must be named.
HOPELESS = {
    Failure.NO_RESPONSE: {"dropped_share": 1, "reports_end_stops": False},
    Failure.NEAR_STOP: {"step_um": 4, "near_stop_steps": 75, "start_steps": 200, "far_stop_steps": 375},
    Failure.FAR_STOP: {"step_um": 4, "near_stop_steps": -375, "start_steps": -200, "far_stop_steps": -75},
    Failure.NO_EFFECT: {
        "step_um": 0.0065,
        "near_stop_steps": -900,
        "start_steps": 0,
        "far_stop_steps": 900,
        "reports_end_stops": True,
    },
}
HOPELESS_RUNS = 4
FIXED_APERTURE_RUNS = 12
# A search is chaotic: rounding on another machine can change a move, and so all that follows.
COSTS, FRAMES, SHARES = Slack(amount=0.005), Slack(amount=1), Slack(amount=0.03)


class Run(NamedTuple):
    frames: int
    start_stop: str | None  # the end stop at which it began
    cost: float | None = None  # None unless it was confirmed
    error_sds: float | None = None  # how far the stated defocus is from the true one
    failure: Failure | None = None
    is_well_advised: bool = True


def run(name, bench, calibration=None):
    drive, rig = bench.rig.settings.drive, bench.rig
    start_um = drive.start_steps * drive.step_um
    stop = {drive.near_stop_steps: "near", drive.far_stop_steps: "far"}.get(drive.start_steps)
    title = f"{name}, seed {rig.settings.seed}, f/{rig.lens.open_f_number:g}, {start_um:+.0f} µm:"
    try:
        outcome = focus_once(bench, calibration)
    except MtflabError as error:
        print(title, bench.state.frames, "frames.", error, flush=True)
        failure = error.failure if isinstance(error, FocusError) else None
        is_erratic = drive.step_error > 0.1 or drive.move_error > 0
        return Run(bench.state.frames, stop, None, None, failure, failure == Failure.ERRATIC and is_erratic)
    imager, curve = bench.imager(), outcome.curve
    true_um = imager.focus_um - imager.focused(40).focus_um
    print(
        title,
        f"{outcome.frames} frames, cost {outcome.cost:.3f}, {true_um:+.1f} µm off.",
        curve.remaining,
        flush=True,
    )
    return Run(outcome.frames, stop, outcome.cost, abs(curve.defocus_um - true_um) / curve.defocus_sd_um)


def calibrated(folder, lens, step_um):
    """By the user's way: a sweep of the panel, and `defocus calibrate`."""
    path = folder / "defocus.npz"
    if not path.exists():
        simulated = seeded_bench(0, lens, step_um=step_um, start_steps=10)
        bench = Bench(simulated=simulated.rig.settings.model_copy(update={"faults": Faults()}))
        reach_um = 22 * PITCH_UM * lens.open_f_number
        protocol = Protocol(apertures=["open"], frames=2, sweep={"offsets": f"{reach_um:.0f}um", "frames": 1})
        request = Request(protocol, bench, resume=True)
        run_protocol(request, folder / "run", lambda: open_bench(bench, Unattended()), SILENT)
        jobs.defocus_calibrate(folder / "run", out=path, quick=True)
    return path


def calibrated_runs(cache, first_seed):
    with nullcontext(cache) if cache else tempfile.TemporaryDirectory() as folder:
        for number, (f_number, step_um) in enumerate(CALIBRATED):
            seed = first_seed + RUNS_PER_CALIBRATION * number
            lens = centre_of(random_lens(seed, f_number))
            path = calibrated(Path(folder) / str(seed), lens, step_um)
            for own_seed in range(seed, seed + RUNS_PER_CALIBRATION):
                yield run("calibrated", seeded_bench(own_seed, lens, step_um=step_um), path)


def post(board, name, runs, *, frames=None):
    costs = [one.cost for one in runs if one.cost is not None]
    board.lower(f"{name}: worst cost of a confirmed focus", max(costs), target=0.02, slack=COSTS)
    board.lower(
        f"{name}: median frames", statistics.median(one.frames for one in runs), target=frames, slack=FRAMES
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=7000, help="those below 7000 were developed on")
    parser.add_argument("--cache", type=Path)
    method = (
        "Seeded lenses from f/1.4 to f/5.6 are focused with the default settings, on twelve kinds of drive "
        "and from up to 1.5 mm away. The cost is of the centre's true MTF at 40 lp/mm."
    )
    board = Scoreboard(__file__, "Autofocus", method, parser, ignore=["cache"])
    seeds = itertools.count(board.arguments.first_seed)
    by_drive = {
        name: [run(name, seeded_bench(next(seeds), **DRIVES[name])) for _ in range(count)]
        for name, count in RUNS.items()
    }
    own_seeds = list(itertools.islice(seeds, len(CALIBRATED) * RUNS_PER_CALIBRATION))
    by_drive["with a calibration"] = list(calibrated_runs(board.arguments.cache, own_seeds[0]))
    hopeless = [
        run("hopeless", seeded_bench(next(seeds), **drive)).failure == failure
        for failure, drive in HOPELESS.items()
        for _ in range(HOPELESS_RUNS)
    ]
    fixed = [
        run("fixed aperture", without_apertures(seeded_bench(seed)))
        for seed in itertools.islice(seeds, FIXED_APERTURE_RUNS)
    ]
    traced = [
        run(path.stem, seeded_bench(next(seeds), traced_lens(path, field_share=FIELD_SHARE), **DRIVES[name]))
        for path, name in zip(sorted(DESIGNS.glob("*.npz")), itertools.cycle(["exact", "30% step errors"]))
    ]
    runs = [one for some in by_drive.values() for one in some]
    confirmed = [one for one in runs if one.cost is not None]
    board.record("runs", len(runs))
    for stop in ("near", "far"):
        board.record(f"runs from the {stop} stop", sum(one.start_stop == stop for one in runs))
    post(board, "all", runs)
    board.higher("confirmed", len(confirmed) / len(runs), target=0.95, slack=SHARES)
    board.check("the others fail with the right advice", all(one.is_well_advised for one in runs))
    board.check("hopeless benches fail with the right advice", all(hopeless))
    board.higher(
        "stated defocus within two sd",
        np.mean([one.error_sds < 2 for one in confirmed]),
        target=0.9,
        slack=SHARES,
    )
    for name, frames in (("exact", 6), ("30% step errors", 12), ("with a calibration", 3)):
        post(board, name, by_drive.pop(name), frames=frames)
    for name, some in by_drive.items():
        board.record(f"{name}: median frames", statistics.median(one.frames for one in some))
    for name, some in (("fixed aperture", fixed), ("traced designs", traced)):
        if some:
            post(board, name, some)
            share = np.mean([one.cost is not None for one in some])
            board.higher(f"{name}: confirmed", share, slack=Slack(amount=0.09))
    board.finish()


if __name__ == "__main__":
    main()
