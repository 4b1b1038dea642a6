"""Real point sources: two disjoint halves of six night-sky frames must agree, and hot pixels must not count.

The frames are licensed under Apache-2.0, and are kept outside the project.
"""

import itertools
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import Scoreboard
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support import SHARED
from support.stars import agreement, measure, repeated_places


def main():
    method = (
        "Six night-sky frames (European Space Agency, tetra3) are halved in all ten ways, and the halves' "
        "fields are compared."
    )
    paths = sorted(Path(SHARED, "data/stars").glob("*.tiff"))
    board = Scoreboard(__file__, "MTF from stars", method, real=True)
    whole = measure(paths)
    sd = np.nanmedian(whole.fields["mono"].on_grid(DEFAULT_FREQUENCIES_LP_MM).sd)
    board.record("stars found", len(whole.psfs.flags))
    board.higher("stars used", np.sum(whole.psfs.flags == 0))
    board.lower("median sd", sd, "MTF")
    board.lower("points at the same pixel in two frames", repeated_places(whole), target=0)
    for partners in itertools.combinations(range(1, 6), 2):
        chosen = (0, *partners)
        halves = (
            [path for index, path in enumerate(paths) if (index in chosen) == side] for side in (True, False)
        )
        scores, shared = agreement(*map(measure, halves))
        name = f"frames {chosen} against the rest"
        board.higher(f"{name}: share within two sd", np.mean(np.abs(scores) <= 2), target=0.9)
        board.higher(f"{name}: share of the field in both", shared)
    board.finish()


if __name__ == "__main__":
    main()
