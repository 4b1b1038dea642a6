"""Does a whole `acquire` through each plain driver, killed and resumed, give the simulated bench's result?

The sensor is tiny, so most of each difference is the noise of the analysis. A second unbroken run shows how
large that is.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import EXACT, Scoreboard, Slack
from mtflab.devices.bench import Bench
from mtflab.simulation.bench import SimulatedBench
from support import fake_genicam
from support.any_camera import DRIVERS, killed_and_resumed
from support.interruptions import PLAIN, acquire, misfit
from support.simulated import bench_settings

RECIPE = PLAIN | {"dark_frames": 1}
NOISY = Slack(share=0.25)  # the moment of a kill decides which frames are taken, and so their noise


def seeded(seed):
    simulated = bench_settings().simulated.model_dump(exclude_unset=True)
    return Bench.model_validate({"simulated": simulated | {"seed": seed}})


def with_other_noise(seed, folder):
    """A frame's noise follows the shutter count."""
    bench = seeded(seed)
    simulator = SimulatedBench(bench.simulated, bench.panel)
    simulator.state.frames = 100
    return acquire(RECIPE, bench, folder / f"again-{seed}", simulator)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=700)
    method = (
        "One simulated bench stands behind each camera driver, with a `command` focuser and lamp. A run of "
        "two apertures is killed twice and resumed, and set beside an unbroken run on the simulated bench."
    )
    board = Scoreboard(__file__, "Any camera", method, parser)
    seeds = range(board.arguments.first_seed, board.arguments.first_seed + board.arguments.runs)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        references = {seed: acquire(RECIPE, seeded(seed), folder / f"simulated-{seed}") for seed in seeds}
        floor = max(misfit(with_other_noise(seed, folder), references[seed])[0] for seed in seeds)
        board.record("a second unbroken simulated run: RMS difference, worst run", floor, "sd")
        for driver in DRIVERS:
            if driver == "genicam" and not fake_genicam.is_installed():
                print("genicam is not measured, since Aravis is not installed.")
                continue
            scores = []
            for seed in seeds:
                kills = np.random.default_rng(seed).integers(1, 3, 2).tolist()
                result, faults = killed_and_resumed(
                    driver, RECIPE, seeded(seed), folder / f"{driver}-{seed}", kills
                )
                scores.append((*misfit(result, references[seed]), faults))
            in_sds, differences, faults = np.transpose(scores)
            board.lower(f"{driver}: RMS difference, worst run", in_sds.max(), "sd", target=1, slack=NOISY)
            board.lower(f"{driver}: mean difference in MTF", differences.mean(), slack=NOISY)
            board.lower(
                f"{driver}: lost frames, wrong exits and lamps left on", faults.sum(), target=0, slack=EXACT
            )
    board.finish()


if __name__ == "__main__":
    main()
