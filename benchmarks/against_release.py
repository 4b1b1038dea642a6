"""`edges`, `check`, `export` and `compare`, timed beside the first release.

`python -m benchmarks.against_release RELEASED [--frame FILE]`, with a checkout of commit bd772c5.
Each version reads results that it made itself, of two runs of `quick` on the simulated bench. The ratios of
times need two idle cores.
"""

import argparse
import compileall
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.edges_speed import write_chart
from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard
from benchmarks.speed_store import COMMAND, COUNT_COPIES

CHECKOUT = Path(__file__).parents[1]
CHARTS = 10
# By command: its words, and the most that it may take of the release's time.
QUICK_COMMANDS = {
    "check": ("a --limits starter", 0.5),
    "export": ("a --out a.json --overwrite", 0.5),
    "compare": ("a b", 0.5),
}


def cost(checkout, folder, words, prelude=""):
    command = (sys.executable, "-c", prelude + COMMAND, *words)
    return timed(*command, status=(0, 1, 3), cwd=folder, PYTHONPATH=str(checkout))


def prepared(checkout, folder):
    folder.mkdir()
    compileall.compile_dir(checkout / "mtflab", quiet=1)
    bench = (checkout / "instruments/simulated.yaml").read_text(encoding="utf-8")
    for seed, name in enumerate("ab", 1):
        (folder / "bench.yaml").write_text(bench.replace("seed: 1", f"seed: {seed}"), encoding="utf-8")
        cost(checkout, folder, f"acquire quick --bench bench.yaml --out {name} --lens-id {name}".split())
    return checkout, folder


def median_seconds(versions, words, count):
    """Of each version. They take turns, so that a busy moment falls on both."""
    rounds = [[cost(*version, words).seconds for version in versions] for _ in range(count)]
    return [sorted(times)[count // 2] for times in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path)
    parser.add_argument("--frame", type=Path, help="keeps the 50 MP chart for next time")
    method = "Whole processes of this version and of 0.1.0 take turns, and their median times are compared."
    board = Scoreboard(__file__, "Speed beside the release", method, parser, ignore=["released", "frame"])
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = {"now": CHECKOUT, "then": board.arguments.released.resolve()}
        versions = [prepared(checkout, Path(scratch, name)) for name, checkout in checkouts.items()]
        for name, (words, most) in QUICK_COMMANDS.items():
            now_s, then_s = median_seconds(versions, [name, *words.split()], 7)
            board.record(f"{name}: time", now_s, "s")
            board.lower(f"{name}: time over the release's", now_s / then_s, target=most, slack=TIMED)

        frame = write_chart((board.arguments.frame or Path(scratch, "chart.dng")).resolve())
        now_s, then_s = median_seconds(versions, ["edges", frame, "--out", "chart"], 3)
        board.record("edges, 50 MP: time", now_s, "s")
        board.lower("edges, 50 MP: time over the release's", now_s / then_s, target=1 / 1.5, slack=TIMED)
        (charts := Path(scratch, "charts")).mkdir()
        own = shutil.copy(frame, Path(scratch, "linked.dng"))
        for number in range(CHARTS):
            (charts / f"{number}.dng").hardlink_to(own)
        ten = cost(*versions[0], ["edges", charts, "--out", "charts"], COUNT_COPIES)
        board.record("edges, ten charts: time", ten.seconds, "s")
        board.higher("edges, ten charts: cores used", ten.cpu_seconds / ten.seconds, target=1.5, slack=TIMED)
    board.finish()


if __name__ == "__main__":
    main()
