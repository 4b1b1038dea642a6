"""A comparison in the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mtflab.cli.wrapping import wrap
from mtflab.core.coordinates import DIRECTIONS
from mtflab.diagnosis.comparing import MOST_OVERLAID, PLACES, Comparison, CopyHistory, OverlayGroup, summed_up
from mtflab.diagnosis.entries import Change
from mtflab.diagnosis.findings import with_margin
from mtflab.diagnosis.fleet import Fleet
from mtflab.results import wording
from mtflab.results.aberrations import Quantity
from mtflab.results.answer import Answer, Condition
from mtflab.results.verdict import MEAN_OF_DIRECTIONS

_SHORT = {
    "weakest corner": "weakest\ncorner",
    "left minus right": "L−R",
    "top minus bottom": "T−B",
    "tilt (µm)": "tilt µm",
}


def print_comparison(comparison: Comparison, page: Path | None, proposal: Path | None) -> None:
    lines = [line for trend in comparison.trends for line in ("", *wrap(trend))]
    lines += ["", *_answers(comparison.answers)]
    lines += [line for group in comparison.groups for line in _group(group, comparison)]
    simulated = any(entry.result.identity.simulated for group in comparison.groups for entry in group.entries)
    notes = [*[wording.SIMULATED] * simulated, *comparison.notes]
    lines += ["", *(line for note in notes for line in wrap(note))]
    lines += [f"Proposed limits: {proposal}"] if proposal else []
    lines.append(f"Report: {page}" if page else "--out DIR draws the curves overlaid.")
    print(wording.printable("\n".join(lines)))


def _answers(answers: Mapping[str, Answer]) -> Iterator[str]:
    """Of a fleet, only the worst are named."""
    names = list(answers)
    if len(names) > MOST_OVERLAID:
        counts = Counter(answer.condition for answer in answers.values())
        kinds = ", ".join(f"{counts[one]} {one}" for one in Condition if counts[one])
        yield f"Of {len(names)} results: {kinds}."
        names = sorted(
            (name for name in names if answers[name].concerns),
            key=lambda name: -(answers[name].concerns[0].effect or 0),
        )
    for name in names[:MOST_OVERLAID]:
        yield from wrap(f"{answers[name].condition.upper()}: {name}. {answers[name].headline}")
    if more := names[MOST_OVERLAID:]:
        yield f"The report names {len(more)} more with a fault."


def _group(group: OverlayGroup, comparison: Comparison) -> Iterator[str]:
    yield f"\n{group.title}"
    for remark in (*(f"Warning: {text}" for text in group.not_comparable), *group.notes):
        yield from wrap(remark)
    if group.fleet:
        yield from _fleet(group.fleet, comparison.frequency_lp_mm)
    elif not any(len(history.visits) > 2 for history in group.histories):
        for name, changes in group.changes.items():
            yield from ("", *wrap(summed_up(name, group.entries[0].name, changes)))
            yield from _changes(
                f"{name} minus {group.entries[0].name}", changes, comparison.frequencies_lp_mm
            )
    for history in group.histories:
        yield from _history(history, comparison.frequency_lp_mm)


def _changes(title: str, changes: Sequence[Change], frequencies: Sequence[float]) -> Iterator[str]:
    marked = sum(change.marked for change in changes)
    yield ""
    yield from wrap(
        f"{title}, sagittal/meridional: {marked or 'none'} of {len(changes)} differences exceed their "
        f"margin{' (*)' * bool(marked)}."
    )
    cells = {
        (
            one.figure.place,
            one.figure.frequency_lp_mm,
            one.figure.direction,
        ): f"{one.value:+z.3f}{'*' if one.marked else ' '}"
        for one in changes
    }
    rows = [
        [place, *("/".join(cells.get((place, f, d), "   -   ") for d in DIRECTIONS) for f in frequencies)]
        for place in PLACES
    ]
    yield from _table(["", *(f"{frequency:g} lp/mm" for frequency in frequencies)], rows, gap=1)
    for one in changes:
        if one.figure.kind == "tilt":
            yield (
                f"  {one.figure.where}: "
                f"{with_margin(Quantity(one.value, one.sd), 'µm', signed=True)}{' *' * one.marked}"
            )


def _fleet(fleet: Fleet, frequency: float) -> Iterator[str]:
    yield f"\n{len(fleet.copies)} copies, by MTF at {frequency:g} lp/mm, {MEAN_OF_DIRECTIONS}."
    yield "* is far worse than the rest."
    rows = [
        [
            copy.name,
            str(copy.rank or "-"),
            "{}-{}".format(*copy.could_rank) if copy.could_rank else "",
            *_cells(copy.figures, list(fleet.spreads), copy.stands_out),
        ]
        for copy in fleet.copies
    ]
    rows += [
        [
            name,
            "",
            "",
            *(_cell(column, getattr(spread, name)) + " " for column, spread in fleet.spreads.items()),
        ]
        for name in ("median", "sd")
    ]
    yield from _table(["", "rank", "could be", *(_SHORT.get(name, name) for name in fleet.spreads)], rows)
    for note in fleet.notes:
        yield from wrap(note)


def _history(history: CopyHistory, frequency: float) -> Iterator[str]:
    yield f"\nHistory of {history.lens}, MTF at {frequency:g} lp/mm, {MEAN_OF_DIRECTIONS}."
    yield "* changed since the line above."
    columns = list(dict.fromkeys(name for visit in history.visits for name in visit.figures))
    rows = [
        [visit.name, visit.taken_at[:10], *_cells(visit.figures, columns, visit.changed)]
        for visit in history.visits
    ]
    if steady := history.steadiness:
        drifted = [name for name, one in steady.items() if one.has_drifted]
        rows.append(
            [
                "repeatability",
                "(sd)",
                *_cells({name: Quantity(one.repeatability, 0) for name, one in steady.items()}, columns, ()),
            ]
        )
        rows.append(
            ["drift", "", *_cells({name: one.drift for name, one in steady.items()}, columns, drifted)]
        )
    yield from _table(["", "taken", *(_SHORT.get(name, name) for name in columns)], rows)


def _cells(figures: dict[str, Quantity], columns: Sequence[str], marked: Sequence[str]) -> list[str]:
    return [
        _cell(name, figures[name].value) + ("*" if name in marked else " ") if name in figures else "- "
        for name in columns
    ]


def _cell(column: str, value: float) -> str:
    return f"{value:z.1f}" if "µm" in column else f"{value:z.3f}"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], gap: int = 2) -> Iterator[str]:
    """A heading may have two lines, so that the table fits in 80 columns."""
    upper, _, lower = zip(*(name.rpartition("\n") for name in heading), strict=True)
    lines = [*[upper] * any(upper), lower, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *cells in lines:
        padded = (f"{cell:>{width + gap}}" for cell, width in zip(cells, widths[1:], strict=True))
        yield f"  {first:<{widths[0]}}{''.join(padded)}".rstrip()
