"""The answer about a lens, in the terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from mtflab.cli.wrapping import wrap
from mtflab.core.text import printable
from mtflab.results.answer import Answer, Condition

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
    for number, step in enumerate(answer.chief_steps):
        yield from wrap(f"  {'Then' if number and answer.concerns else 'Next'}: {step.text}", indent=8)
    yield from wrap(f"  {answer.scope}")


def coloured(lines: Sequence[str]) -> Text:
    """With the word that begins each answer in its colour."""
    text = Text(printable("\n".join(lines)))
    for condition, style in _STYLES.items():
        text.highlight_regex(rf"(?m)^{condition.upper()}\.", style)
    return text
