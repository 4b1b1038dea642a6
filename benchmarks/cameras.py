"""Does each of 20 cameras' listings give a correct plan, or the right instruction?

Nineteen listings are of real bodies, and one is built from libgphoto2's source. After `doctor` has judged a
listing, a stand-in operator does as told before the session.
"""

import tempfile
from pathlib import Path

from benchmarks.scoreboard import Scoreboard
from support.listings import EXPECTED, faults


def main():
    method = (
        "The driver runs a short session on a stand-in that plays each of 20 cameras' listings, and is "
        "held to what reading the listing leads one to expect."
    )
    board = Scoreboard(__file__, "Camera listings", method, real=True)
    for name in EXPECTED:
        with tempfile.TemporaryDirectory() as folder:
            found = faults(name, Path(folder))
        board.lower(f"{name}: faults", len(found), target=0)
        for fault in found:
            print(f"        {fault}")
    board.finish()


if __name__ == "__main__":
    main()
