"""Holds a benchmark's figures to its stored baseline. The exit status is 1 if any is worse than before.

    board = Scoreboard(__file__, "Title", "One sentence of method.", parser, ignore=["cache"])
    board.lower("mean error", error(board.arguments.seed), "µm", target=5)
    board.finish()

A figure's name is its key in the baseline, so it must hold no measured value. docs/validation.md quotes the
method and the benchmark's docstring, and makes a table of names of the form `CASE: MEASURE`.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.baseline import BASELINES, Baseline, Figure, Slack, read_baseline, write_baseline

# A seeded figure repeats but for rounding, which differs between machines and can tip a point over a cut.
SEEDED = Slack(share=0.01)
# For ratios of times from one run, and for peak memory.
TIMED = Slack(share=0.25)
EXACT = Slack()


class Scoreboard:
    """Parses the command line into `arguments`, with `--store-baseline` added to the benchmark's `parser`.

    `ignore` names the arguments that change no figure, such as a folder that keeps rendered frames.
    `real` says that the inputs are real files; each figure can say otherwise.
    """

    def __init__(
        self,
        file: str,
        title: str,
        method: str,
        parser: argparse.ArgumentParser | None = None,
        *,
        ignore: Iterable[str] = (),
        real: bool = False,
    ):
        parser = parser or argparse.ArgumentParser(description=method)
        parser.add_argument("--store-baseline", action="store_true", help="hold later runs to these figures")
        self.arguments = parser.parse_args()
        chosen = {
            name: value
            for name, value in vars(self.arguments).items()
            if name not in {"store_baseline", *ignore} and value != parser.get_default(name)
        }
        self._chosen = json.loads(json.dumps(chosen, default=str))
        self._title, self._method, self._real = title, method, real
        self._path = BASELINES / f"{Path(file).stem}.json"
        self._before = self._stored_values()
        self._figures: dict[str, Figure] = {}

    def lower(self, name, value, unit="", *, target=None, slack=SEEDED, real=None) -> None:
        """A figure that is better lower. The target is the most that it should be."""
        self._add(name, value, unit, "lower", None, target, slack, real)

    def higher(self, name, value, unit="", *, target=None, slack=SEEDED, real=None) -> None:
        """A figure that is better higher. The target is the least that it should be."""
        self._add(name, value, unit, "higher", None, target, slack, real)

    def near(self, name, value, unit="", *, ideal, target=None, slack=SEEDED, real=None) -> None:
        """A figure that is better nearer to `ideal`. The target is half the width of the band about it."""
        self._add(name, value, unit, "nearer", ideal, target, slack, real)

    def check(self, name, holds, *, real=None) -> None:
        """A statement that should hold, stored as 1 or 0."""
        self.higher(name, bool(holds), target=1, slack=EXACT, real=real)

    def record(self, name, value, unit="", *, target=None, real=None) -> None:
        """Seconds, or context for other figures: never judged. Above a target, it is listed as open."""
        self._add(name, value, unit, None if target is None else "lower", None, target, None, real)

    def finish(self) -> None:
        """Lists the open targets and what is worse, stores the baseline if asked to, and exits."""
        figures = tuple(self._figures.values())
        worse = [self._line(one) for one in figures if self._is_worse(one)]
        worse += [f"{name}: no longer measured" for name in self._before if name not in self._figures]
        still_open = [str(one) for one in figures if one.is_open and not self._is_worse(one)]
        for heading, lines in (("Open targets", still_open), ("Worse than before", worse)):
            print(f"{heading}: {len(lines) or 'none'}", *lines, sep="\n  ")
        if self.arguments.store_baseline:
            write_baseline(Baseline(self._title, self._method, self._chosen, figures), self._path)
            print(f"Stored {len(figures)} figures in {self._path}. Now run: python -m manual")
            # What is stored is accepted, but no later run could equal a figure that is not a number.
            worse = [one for one in figures if one.is_worse_than(one.value)]
        sys.exit(1 if worse else 0)

    def _stored_values(self) -> dict[str, float]:
        if not self._path.exists():
            print("There is no baseline, so the targets decide.")
            return {}
        stored = read_baseline(self._path)
        if stored.arguments != self._chosen:
            print(f"The baseline has other arguments ({stored.arguments or 'none'}), so the targets decide.")
            return {}
        return {one.name: one.value for one in stored.figures}

    def _add(self, name, value, unit, better, ideal, target, slack, real) -> None:
        if name in self._figures:
            raise ValueError(f"Two figures are named {name!r}.")
        ideal, target = (None if one is None else float(one) for one in (ideal, target))
        real = self._real if real is None else real
        self._figures[name] = figure = Figure(name, float(value), unit, better, ideal, target, slack, real)
        state = "WORSE" if self._is_worse(figure) else "open" if figure.is_open else "ok" if slack else ""
        print(f"{state:6}{self._line(figure)}", flush=True)

    def _is_worse(self, figure: Figure) -> bool:
        # A new figure that is being stored is its own baseline.
        new = figure.value if self.arguments.store_baseline else math.nan
        return figure.is_worse_than(self._before.get(figure.name, new))

    def _line(self, figure: Figure) -> str:
        before = f"{self._before.get(figure.name, figure.value):.4g}"
        return str(figure) if before == f"{figure.value:.4g}" else f"{figure}, was {before}"
