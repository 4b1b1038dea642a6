"""Verdicts in the terminal, and the exit status that goes with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from typer import Exit

from mtflab.cli.answers import step_lines
from mtflab.cli.wrapping import wrap
from mtflab.core.doubts import Code
from mtflab.core.text import first_few
from mtflab.results import wording
from mtflab.results.checked import Checked
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, NOT_JUDGED, OUTCOMES, PASS, TOO_CLOSE

NOT_PASSED_STATUS = 3
_MOST_LINES = 12


def end_with_verdicts(
    lenses: Sequence[Checked], page: Path | None = None, left_out: Sequence[str] = ()
) -> None:
    """Exits unless all pass, and none was left out."""
    lines = [line for lens in lenses for line in ("", *_lines(lens))]
    notes = [wording.SIMULATED] * any(one.identity.simulated for lens in lenses for one in lens.results)
    notes += _notes(lenses)
    notes += dict.fromkeys(
        one.finding for lens in lenses for one in lens.verdict.doubts if one.code == Code.HAZE_UNCHECKED
    )
    lines += ["", *(line for note in notes for line in wrap(note))] if notes else []
    lines += [line for note in left_out for line in ("", *wrap(note))]
    outcomes = Counter(lens.verdict.outcome for lens in lenses) + Counter({NOT_JUDGED: len(left_out)})
    if page:
        lines.append(f"Report: {page}")
    if outcomes.total() > 1:
        lines += ["", "; ".join(f"{outcome}: {outcomes[outcome]}" for outcome in OUTCOMES).capitalize()]
    print(wording.printable("\n".join(lines)))
    if set(outcomes) != {PASS}:
        raise Exit(NOT_PASSED_STATUS)


def _notes(lenses: Sequence[Checked]) -> Iterator[str]:
    """Each once, after the names of its lenses unless it is of them all."""
    measured = [lens for lens in lenses if lens.results]
    for note in dict.fromkeys(note for lens in lenses for note in lens.verdict.notes):
        names = [lens.name for lens in lenses if note in lens.verdict.notes]
        yield f"{first_few(names)}: {note}" if len(names) < len(measured) else note


def end_with_verdict_of_run(results: Sequence[Result], out: Path) -> None:
    if verdict := results[0].verdict:
        identity = results[0].identity
        end_with_verdicts(
            [Checked(identity.lens_id or identity.lens_model or "lens", out, tuple(results), verdict)]
        )


def _lines(lens: Checked) -> Iterator[str]:
    verdict, answer = lens.verdict, lens.answer
    opening = f"{verdict.outcome.upper()}: {lens.name}."
    if verdict.outcome == FAIL and answer.concerns:
        yield from (*wrap(f"{opening} {answer.chief_claim}"), *wrap(f"  {verdict.headline}"))
    else:
        yield from wrap(f"{opening} {verdict.headline}")
    if lens.results and (lens_id := lens.results[0].identity.lens_id) not in (None, lens.name):
        yield from wrap(
            f"  This is the lens {lens_id}, named by its folder because it has several verdicts.", 4
        )
    for outcome, mark in ((FAIL, "fails"), (TOO_CLOSE, "close")):
        some = lens.ranked(outcome)
        for judgement in some[:_MOST_LINES]:
            yield from wrap(f"  {mark}  {judgement.text}", indent=9)
        if len(some) > _MOST_LINES:
            yield f"  {mark}  and {len(some) - _MOST_LINES} more, which the report lists"
    for concern in (one for one in answer.chief_concerns if not one.is_limited):
        yield from wrap(f"  also   {concern.claim}. {concern.text}", indent=9)
    for line in (
        *(f"Warning: {text}" for text in lens.warnings),
        *(f"To do: {step}" for step in verdict.repeat),
    ):
        yield from wrap(f"  {line}", indent=4)
    if answer.concerns:
        yield from step_lines(answer, [one for one in answer.chief_steps if one.text not in verdict.repeat])
