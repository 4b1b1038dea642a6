"""How long `mtflab list` takes over a shop's folder, the first time and once it has seen the results.

The results are made up, in three channels and without PSFs, and each copy has made two visits.

python -m benchmarks.listing [--count 2000]
"""

import argparse
import dataclasses
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard
from mtflab.results.folder import RESULT_FILE
from mtflab.results.storage import write_result
from support.made_up import make_measurement, make_result


def write_visit(shop, number, measurement):
    result = make_result(measurement, lens_id=f"L{number // 2}")
    taken_at = f"2026-{1 + number % 2 * 6:02}-{1 + number % 28:02}T10:{number % 60:02}:00"
    result = dataclasses.replace(
        result,
        provenance=dataclasses.replace(result.provenance, taken_at=taken_at),
        identity=dataclasses.replace(result.identity, lens_serial=str(1000 + number // 2)),
    )
    write_result(result, shop / f"{number // 20}/{number}" / RESULT_FILE)
    for name in ("report.html", "summary.json", "mtf.csv"):
        (shop / f"{number // 20}/{number}" / name).touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    method = "A folder of 2,000 results is listed against limits, by the command line and with its page."
    board = Scoreboard(__file__, "Listing a shop's results", method, parser)
    measurement = dataclasses.replace(make_measurement(channels=("red", "green", "blue")), psfs=None)
    with tempfile.TemporaryDirectory() as scratch:
        shop = Path(scratch, "shop")
        for number in range(board.arguments.count):
            write_visit(shop, number, measurement)

        def seconds(*options):
            command = (sys.executable, "-m", "mtflab", "list", shop, "--limits", "starter", *options)
            return timed(*command, XDG_CACHE_HOME=scratch).seconds

        first = seconds("--out", shop)
        board.record("the first time", first, "s")
        again = min(seconds("--out", shop) for _ in range(3))
        board.record("again, with the page", again, "s", target=2)
        board.record("one copy's history", min(seconds("--lens", "L7") for _ in range(3)), "s", target=2)
        write_visit(shop, board.arguments.count, measurement)
        board.record("after one more result, with the page", seconds("--out", shop), "s", target=2)
        board.lower("again, over the first time", again / first, slack=TIMED)
    board.finish()


if __name__ == "__main__":
    main()
