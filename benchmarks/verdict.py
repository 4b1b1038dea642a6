"""Sound and faulty copies, crossed with a shop's mistakes, through the command line.

The cases go through `acquire`, `--batch`, `extract`, `edges` and `check`. Most add one of a shop's mistakes,
such as a swapped lens, a clipped aperture, a lost file or an interruption. A faulty lens that does not fail
is too close to call or is not judged, so it does not pass either. One case guided the rule on dark frames, so
the cases are not wholly held out.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scoreboard import EXACT, Scoreboard
from support.mistakes import CASES, played
from support.shop import Shop

_ROUNDS = {True: 2, False: 7}  # by whether it is a mistake; each round has a sound and a faulty copy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--only", default="", help="play the cases with this in their name")
    board = Scoreboard(
        __file__,
        "Verdicts",
        "Each case has a lens model of its own, and a copy that is truly 0.03 or more inside its limits, or "
        "just 0.03 outside through tilt, decentring or softness.",
        parser,
    )
    plays = [
        (name, is_sound)
        for name, case in CASES.items()
        for _ in range(_ROUNDS[case.is_mistake])
        for is_sound in (True, False)
    ]
    counts = Counter()
    for seed, (name, is_sound) in enumerate(plays, board.arguments.first_seed):
        if board.arguments.only not in name:
            continue
        with TemporaryDirectory() as folder:
            found = played(CASES[name], Shop(Path(folder), seed), is_sound)
        is_plain = not CASES[name].is_mistake
        failed = [outcome for _, outcome in found.answer.verdicts].count("fail")
        counts.update(cases=1, false_pass=found.false_pass, false_fail=found.false_fail)
        counts.update(
            {
                f"plain {is_sound}": is_plain,
                f"right {is_sound}": is_plain and (found.passed if is_sound else failed),
            }
        )
        if found.false_pass or found.false_fail or (is_plain and is_sound and not found.passed):
            print(
                f"Seed {seed}, {name}, {'sound' if is_sound else 'faulty'}:\n{found.answer.text}", flush=True
            )
    board.record("cases", counts["cases"])
    board.lower("false passes", counts["false_pass"], target=0, slack=EXACT)
    board.lower("false fails", counts["false_fail"], target=0, slack=EXACT)
    for is_sound, name, target in (
        (True, "sound lenses that pass", 95),
        (False, "faulty lenses that fail", None),
    ):
        if plain := counts[f"plain {is_sound}"]:
            board.higher(
                f"{name}, with no mistake", 100 * counts[f"right {is_sound}"] / plain, "%", target=target
            )
    board.finish()


if __name__ == "__main__":
    main()
