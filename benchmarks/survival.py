"""Runs that are killed, or meet a fault at each kind of step, lose nothing and end in the same result.

`python -m benchmarks.survival [KILLS]`; with a number, only that many kills and no faults.

The baseline was stored with an earlier focus search and field model.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import Scoreboard, Slack
from support.interruptions import (
    EVERY_STEP,
    acquire,
    faulty_run,
    killed_runs,
    misfit,
)
from support.simulated import bench_settings

KILLS = 200
# Kills follow the CPU clock, so each time other frames are taken anew, with other noise.
REDRAWN = Slack(share=0.3)
WORST_REDRAWN = Slack(amount=0.6)  # the worst of the killed runs has been seen at 0.66 and at 1.13 sd
STEP_KINDS = ("focus", "move", "probe", "dark", "panel", "check", "sweep", "photo")
FAULTS = ("busy", "dropout", "cable", "battery", "refusal", "ctrl-c", "full disk", "torn journal")


def post(board, name, outcomes):
    broken = sum(count for count, _ in outcomes)
    board.lower(f"{name}: frames lost or altered, or wrong endings", broken, target=0)
    sds, differences = np.array([one for _, one in outcomes]).T
    name = f"{name}, against the uninterrupted run"
    board.lower(f"{name}: worst run's RMS difference", sds.max(), "sd", target=1.5, slack=WORST_REDRAWN)
    board.lower(f"{name}: mean difference", differences.mean(), "MTF", slack=REDRAWN)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", nargs="?", type=int)
    method = (
        "Runs are killed 200 times, or meet each of 8 faults at each of 8 kinds of step, and are then "
        "resumed and compared with an uninterrupted run."
    )
    board = Scoreboard(__file__, "Survival of a run", method, parser)
    kill_count = board.arguments.kills
    with tempfile.TemporaryDirectory() as scratch:
        runs = list(killed_runs(kill_count or KILLS, Path(scratch)))
        board.record("kills: runs", len(runs))
        post(board, "kills", [run[1:] for run in runs])
        if not kill_count:
            reference, outcomes = acquire(EVERY_STEP, bench_settings(), Path(scratch) / "faultless"), []
            for fault, kind in itertools.product(FAULTS, STEP_KINDS):
                result, broken = faulty_run(fault, kind, Path(scratch) / f"{fault} at {kind}")
                outcomes.append((broken, misfit(result, reference)))
                print(f"{fault} at {kind}: {broken} broken, {outcomes[-1][1][0]:.2f} sd", flush=True)
            post(board, "faults", outcomes)
    board.finish()


if __name__ == "__main__":
    main()
