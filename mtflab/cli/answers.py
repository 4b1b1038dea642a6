"""The answer about a lens, in the terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mtflab.cli.wrapping import wrap
from mtflab.core.text import printable
from mtflab.results.answer import Answer, Condition, NextStep

if TYPE_CHECKING:
    from rich.text import Text

_STYLES = {
    Condition.SOUND: "bold green",
    Condition.UNDECIDED: "bold",
    Condition.SUSPECT: "bold yellow",
    Condition.FAULTY: "bold red",
}


def headline_lines(answer: Answer) -> list[str]:
    return wrap(f"{answer.condition.upper()}. {answer.headline}")


def answer_lines(answer: Answer) -> Iterator[str]:
    yield from headline_lines(answer)
    for number, concern in enumerate(answer.chief_concerns, 1):
        claim = f"{concern.claim}. " if answer.concerns[1:] else ""  # a lone one is the headline
        yield from wrap(f"  {number}. {claim}{concern.text}", indent=5)
    yield from step_lines(answer, answer.chief_steps)
    yield from wrap(f"  {answer.scope}")


def step_lines(answer: Answer, steps: Sequence[NextStep]) -> Iterator[str]:
    for number, step in enumerate(steps):
        yield from wrap(f"  {'Then' if number and answer.concerns else 'Next'}: {step.text}", indent=8)


def coloured(lines: Sequence[str]) -> "Text":
    """With the word that begins each answer in its colour."""
    from rich.text import Text  # check and compare start sooner without it

    text = Text(printable("\n".join(lines)))
    for condition, style in _STYLES.items():
        text.highlight_regex(rf"(?m)^{condition.upper()}\.", style)
    return text
