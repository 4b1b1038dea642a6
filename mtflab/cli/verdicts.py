"""Verdicts in the terminal, and the exit status that goes with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from typer import Exit

from mtflab.cli.summary import wrap
from mtflab.cli.terminal import console
from mtflab.results import wording
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, PASS, TOO_CLOSE, Verdict

NOT_PASSED_STATUS = 3
_MOST_LINES = 12


def end_with_verdicts(
    verdicts: Sequence[tuple[str, Result, Verdict]], page: Path | None = None, left_out: Sequence[str] = ()
) -> None:
    """Each (name, result, verdict). Exits unless all pass, and none was left out."""
    lines = [line for name, result, verdict in verdicts for line in ("", *_lines(name, result, verdict))]
    notes = [wording.SIMULATED] * any(result.identity.simulated for _, result, _ in verdicts)
    notes += dict.fromkeys(note for _, _, verdict in verdicts for note in verdict.notes)
    lines += ["", *(line for note in notes for line in wrap(note))] if notes else []
    lines += [line for note in left_out for line in ("", *wrap(note))]
    outcomes = Counter(verdict.outcome for _, _, verdict in verdicts)
    if page:
        lines.append(f"Report: {page}")
    if len(verdicts) > 1:
        lines += [
            "",
            "; ".join(f"{outcome}: {outcomes[outcome]}" for outcome in (PASS, TOO_CLOSE, FAIL)).capitalize(),
        ]
    console().print(wording.printable("\n".join(lines)))
    if set(outcomes) != {PASS} or left_out:
        raise Exit(NOT_PASSED_STATUS)


def end_with_verdicts_of_runs(results: Sequence[Result]) -> None:
    names = wording.distinct_names(results)
    if judged := [(name, one, one.verdict) for name, one in zip(names, results, strict=True) if one.verdict]:
        end_with_verdicts(judged)


def _lines(name: str, result: Result, verdict: Verdict) -> Iterator[str]:
    yield from wrap(f"{verdict.outcome.upper()}: {name}. {verdict.headline}")
    for outcome, mark in ((FAIL, "fails"), (TOO_CLOSE, "open ")):
        some = verdict.with_outcome(outcome)
        for judgement in some[:_MOST_LINES]:
            yield from wrap(f"  {mark}  {judgement.text}", indent=9)
        if len(some) > _MOST_LINES:
            yield f"  {mark}  and {len(some) - _MOST_LINES} more, which the report lists"
    for line in (
        *(f"Warning: {warning}" for warning in result.warnings),
        *(f"To do: {step}" for step in verdict.repeat),
    ):
        yield from wrap(f"  {line}", indent=4)
