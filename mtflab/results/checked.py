"""A lens's verdict, with the results that it rests on."""

import functools
from dataclasses import dataclass
from pathlib import Path

from mtflab.core.text import one_line
from mtflab.results.answer import Answer
from mtflab.results.result import Result
from mtflab.results.verdict import PASS, Judgement, Verdict


@dataclass(frozen=True)
class Checked:
    """One lens. A zoom has a result for each focal length, and a lens that was not measured has none."""

    name: str
    folder: Path | None  # None for results in memory
    results: tuple[Result, ...]
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<Checked {one_line(self.name)}: {self.verdict.outcome}. {self.verdict.headline}>"

    @property
    def passed(self) -> bool:
        return self.verdict.outcome == PASS

    @functools.cached_property
    def answer(self) -> Answer:
        """For the whole lens, in the light of this verdict."""
        from mtflab.diagnosis.answering import answer_of

        return answer_of(self.results, self.verdict)

    def ranked(self, outcome: str) -> list[Judgement]:
        """The figures with this outcome, the greatest effect on the image first."""
        from mtflab.diagnosis.answering import by_effect

        return by_effect(self.verdict.with_outcome(outcome), self.results)

    @property
    def warnings(self) -> list[str]:
        """Those that the verdict's own advice does not already give."""
        texts = dict.fromkeys(text for result in self.results for text in result.warnings)
        return [text for text in texts if text not in self.verdict.repeat]
