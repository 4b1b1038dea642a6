"""`mtflab defocus calibrate`, timed beside the first release.

`python -m benchmarks.defocus_speed RELEASED`, where RELEASED is a checkout of commit bd772c5. The release
works on one core, so the ratio of times needs two or more idle ones. The ratio of CPU times does not.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard


def calibration_cost(checkout):
    with tempfile.TemporaryDirectory() as out:
        command = (sys.executable, "-m", "mtflab", "defocus", "calibrate", "50mm-f2.8", "--out", out)
        return timed(*command, cwd=checkout, PYTHONPATH=str(checkout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path)
    method = "The described 50 mm f/2.8 is calibrated by this version and by 0.1.0, each as a whole process."
    board = Scoreboard(__file__, "Speed of defocus calibrate", method, parser, ignore=["released"])
    now, then = map(calibration_cost, (Path(__file__).parents[1], board.arguments.released.resolve()))
    print(f"      Now: {now}\n      0.1.0: {then}")
    board.higher("times faster than 0.1.0", then.seconds / now.seconds, target=3, slack=TIMED)
    board.higher("times less CPU time than 0.1.0", then.cpu_seconds / now.cpu_seconds, slack=TIMED)
    for name, cost in (("this version", now), ("0.1.0", then)):
        board.record(f"{name}: CPU time", cost.cpu_seconds, "s")
        board.record(f"{name}: cores that it got", cost.cpu_seconds / cost.seconds)
    board.finish()


if __name__ == "__main__":
    main()
