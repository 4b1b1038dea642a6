"""Results side by side: differences, a fleet's spread, and each lens's history. See docs/how-to/check.md."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.errors import InputError
from mtflab.core.margins import plus_minus
from mtflab.core.matching import same_stop
from mtflab.core.text import counted, first_few, one_line
from mtflab.diagnosis.comparability import (
    obstacles,
    other_differences,
    same_body,
    same_focal_length,
)
from mtflab.diagnosis.entries import Change, Entry
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import difference
from mtflab.diagnosis.fleet import FEWEST_COPIES, LEVELS, Fleet, headline_figures, survey
from mtflab.diagnosis.mountings import ReferenceLens, Steadiness, steadiness
from mtflab.diagnosis.readings import declared_scene, headline_frequency, is_blind, measured_apertures
from mtflab.results import wording
from mtflab.results.aberrations import Quantity
from mtflab.results.answer import Answer
from mtflab.results.figures import CORNERS
from mtflab.results.result import Result
from mtflab.results.verdict import Figure

MOST_OVERLAID = 8
PLACES = ("centre", "mid-field", *CORNERS)


@dataclass(frozen=True)
class Visit:
    name: str
    taken_at: str
    note: str | None
    figures: dict[str, Quantity]
    changed: tuple[str, ...]  # the columns that differ from the visit before by more than two sd

    @property
    def when(self) -> str:
        return f"{self.taken_at[:10]} ({self.name})"


@dataclass(frozen=True)
class CopyHistory:
    lens: str
    visits: tuple[Visit, ...]
    steadiness: dict[str, Steadiness]  # by column, from three visits on

    @property
    def trend(self) -> str:
        """The latest visit against the one before, and against the first, which shows a slow decline."""
        first, latest = self.visits[0], self.visits[-1]
        for earlier in (self.visits[-2], first):
            if worse := list(_worse(latest.figures, earlier.figures)):
                return (
                    f"{self.lens} has got worse since {earlier.when}, in these figures: {', '.join(worse)}."
                )
        shared = first.figures.keys() & latest.figures.keys()
        if not shared:
            return f"Too little was measured to tell whether {self.lens} has got worse."
        where = "" if shared >= first.figures.keys() else " of the figures that both visits have"
        return f"{self.lens} has not got worse since {first.when}, within the margins{where}."


@dataclass(frozen=True)
class OverlayGroup:
    """Entries that are drawn together: one aperture of several results, or else whatever there is."""

    title: str
    entries: tuple[Entry, ...]
    not_comparable: tuple[str, ...]
    notes: tuple[str, ...]
    changes: dict[str, list[Change]]  # by name, from the first entry; empty where there are too many
    copies: tuple[Entry, ...]  # the latest of each lens that is like the most others
    fleet: Fleet | None
    histories: tuple[CopyHistory, ...]

    def __repr__(self) -> str:
        return f"<Group {one_line(self.title)}: {first_few([one_line(one.name) for one in self.entries])}>"


@dataclass(frozen=True)
class Comparison:
    frequency_lp_mm: float  # of the charts, the ranking and the histories
    frequencies_lp_mm: tuple[float, ...]  # of the differences
    groups: tuple[OverlayGroup, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        names = dict.fromkeys(one_line(one.name) for group in self.groups for one in group.entries)
        groups = counted(len(self.groups), "group")
        return f"<Comparison of {first_few(list(names))} at {self.frequency_lp_mm:g} lp/mm, in {groups}>"

    @property
    def answers(self) -> dict[str, Answer]:
        """Each result's own, by its name, as its report gives it."""
        return {one.name: one.result.answer for group in self.groups for one in group.entries}

    @property
    def trends(self) -> list[str]:
        """Whether each copy that has a history got worse. A fleet opens with its ranking instead."""
        return [
            f"{group.title}: " * bool(self.groups[1:]) + history.trend
            for group in self.groups
            if not group.fleet
            for history in group.histories
        ]


def summed_up(name: str, baseline: str, changes: Sequence[Change]) -> str:
    """How one result's MTF differs from another's: its greatest real loss, and its greatest real gain."""
    of_mtf = [one for one in changes if one.figure.kind == "mtf"]
    if not of_mtf:
        return f"{name} and {baseline} have no place with figures in common."
    greatest: dict[str, Change] = {}
    for one in sorted((one for one in of_mtf if one.marked), key=lambda one: -abs(one.value)):
        greatest.setdefault("softer" if one.value < 0 else "sharper", one)
    parts = [
        f"{word} by up to {plus_minus(one.value, one.sd)} ({one.figure.place}, {one.figure.setting})"
        for word, one in greatest.items()
    ]
    return f"Against {baseline}, {name} is {', and '.join(parts) or 'alike in MTF, within the margins'}."


def compare_results(
    results: Mapping[str, Result],
    frequency_lp_mm: float | None = None,
    mountings: Sequence[FigureReader] = (),
    remarks: Sequence[str] = (),
) -> Comparison:
    """`results` are by name, the baseline first. `mountings` are of a reference lens."""
    entries: list[Entry] = []
    notes = list(remarks)
    for name, result in results.items():
        on_bench = bool(mountings) and same_body(result, mountings[0].result)
        figure_reader, reference = (
            FigureReader(result),
            ReferenceLens(mountings, result) if on_bench else None,
        )
        entries += [
            Entry(name, figure_reader, measurement, reference) for measurement in measured_apertures(result)
        ]
        if mountings and not on_bench:
            notes.append(
                f"{name} was not measured on the reference lens's camera, "
                "so the bench is not allowed for in it."
            )
        if not measured_apertures(result):
            notes.append(f"{name} has no figures at nominal focus.")
    if len(entries) < 2:
        raise InputError("There is nothing to compare. Give two results, or one with several apertures.")
    frequency = frequency_lp_mm or min(map(headline_frequency, results.values()))
    frequencies = tuple(sorted({frequency, *entries[0].result.frequencies_lp_mm}))
    alike = _gathered(entries)
    together = [some for some in alike if len(some) > 1]
    notes += [
        f"{some[0].name} alone has {wording.aperture_name(some[0].measurement.f_number)}, "
        "so that is not compared."
        for some in alike
        if len(some) == 1 and together
    ]
    if not mountings and len(results) > 1:
        notes.append(
            "The margins leave out remounting and refocusing, so a small difference may come from those. "
            "To allow for them, measure a sound lens three times or more, and give those results as "
            "--reference."
        )
    groups = [_group(_title(some), some, frequency, frequencies) for some in together]
    return Comparison(
        frequency, frequencies, tuple(groups or [_mixed_group(entries, frequencies)]), tuple(notes)
    )


def _gathered(entries: Sequence[Entry]) -> list[list[Entry]]:
    """By aperture, and by focal length too where that leaves no result without a partner."""

    def same_aperture(one: Entry, other: Entry) -> bool:
        ours, theirs = one.measurement.f_number, other.measurement.f_number
        return one.name != other.name and (ours == theirs or same_stop(ours, theirs))

    finely = _classes(
        entries, lambda one, other: same_aperture(one, other) and same_focal_length(one.result, other.result)
    )
    partnered = {entry.name for some in finely if len(some) > 1 for entry in some}
    return (
        finely
        if 2 * len(partnered) > len({entry.name for entry in entries})
        else _classes(entries, same_aperture)
    )


def _classes(entries: Sequence[Entry], alike: Callable[[Entry, Entry], bool]) -> list[list[Entry]]:
    classes: list[list[Entry]] = []
    for entry in entries:
        if home := next((some for some in classes if alike(entry, some[0])), None):
            home.append(entry)
        else:
            classes.append([entry])
    return classes


def _title(entries: Sequence[Entry]) -> str:
    first = entries[0].result
    shared = first.identity.focal_length_mm and all(same_focal_length(first, one.result) for one in entries)
    aperture = wording.aperture_name(entries[0].measurement.f_number)
    return f"{first.identity.focal_length_mm:.4g} mm, {aperture}" if shared else aperture


def _group(
    title: str, entries: Sequence[Entry], frequency: float, frequencies: Sequence[float]
) -> OverlayGroup:
    kinds = _classes(
        entries,
        lambda one, other: (
            not (obstacles(one.result, other.result) or other_differences(one.result, other.result))
        ),
    )
    by_lens = [_by_lens(kind) for kind in kinds]
    copies = [visits[-1] for visits in max(by_lens, key=len)]
    is_fleet = len(copies) >= FEWEST_COPIES
    baseline = copies[0] if is_fleet else entries[0]
    not_comparable, notes = _caveats(entries, baseline, is_fleet)
    if entries[0].measurement.f_number is None:
        not_comparable.append("The apertures are unknown, and may differ.")
    return OverlayGroup(
        title,
        tuple(entries),
        tuple(not_comparable),
        tuple(notes),
        _changes(entries, frequencies),
        tuple(copies),
        survey(copies, frequency) if is_fleet else None,
        tuple(_history(visits, frequency) for visits in itertools.chain(*by_lens) if len(visits) > 1),
    )


def _mixed_group(entries: Sequence[Entry], frequencies: Sequence[float]) -> OverlayGroup:
    """One result's apertures, or results that share none."""
    alone = len({entry.name for entry in entries}) == 1
    named = [
        replace(
            entry,
            name=("" if alone else f"{entry.name}, ") + wording.aperture_name(entry.measurement.f_number),
        )
        for entry in entries
    ]
    not_comparable, notes = _caveats(named, named[0], is_fleet=False)
    if not alone:
        not_comparable.insert(
            0, "These results share no aperture, so their differences are also the aperture's."
        )
    title = f"Apertures of {entries[0].name}" if alone else "Different apertures"
    return OverlayGroup(
        title, tuple(named), tuple(not_comparable), tuple(notes), _changes(named, frequencies), (), None, ()
    )


def _caveats(entries: Sequence[Entry], baseline: Entry, is_fleet: bool) -> tuple[list[str], list[str]]:
    not_comparable, notes = [], []
    others = "the other copies" if is_fleet else baseline.name
    consequence = " It is left out of the ranking." * is_fleet
    for entry in entries:
        if found := obstacles(entry.result, baseline.result):
            not_comparable.append(
                f"{entry.name} is not comparable with {others}: it has {', and '.join(found)}.{consequence}"
            )
        elif found := other_differences(entry.result, baseline.result):
            notes.append(f"{entry.name} has {' and '.join(found)}.{consequence}")
    for entry in {id(entry.result): entry for entry in entries}.values():
        notes += [f"{entry.name}: {warning}" for warning in entry.result.warnings]
    scenes = dict.fromkeys(declared_scene(entry.result) for entry in entries if is_blind(entry.result))
    notes += [
        f"An estimate from scenes that were declared {scene} includes tilt and curvature."
        for scene in filter(None, scenes)
    ]
    if None in scenes:
        notes.append(
            "An estimate from photographs is the best focus seen at each place, "
            "so it hides tilt and curvature."
        )
    if not all(same_body(entry.result, baseline.result) for entry in entries) and not not_comparable:
        notes.append("Several camera bodies were used, and each mount has its own tilt.")
    return not_comparable, notes


def _changes(entries: Sequence[Entry], frequencies: Sequence[float]) -> dict[str, list[Change]]:
    if len(entries) > MOST_OVERLAID:
        return {}
    figures = [
        Figure("mtf", place, None, None, direction, frequency)
        for place in PLACES
        for frequency in frequencies
        for direction in DIRECTIONS
    ]
    figures += [Figure("tilt", "right"), Figure("tilt", "bottom")] * (
        entries[0].result is not entries[-1].result
    )
    return {
        entry.name: list(filter(None, (entry.change_from(entries[0], figure) for figure in figures)))
        for entry in entries[1:]
    }


def _by_lens(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Each lens's entries, oldest first."""
    lenses = _classes(
        entries,
        lambda one, other: (
            (name := one.result.identity.copy_name) is not None and name == other.result.identity.copy_name
        ),
    )
    return [sorted(visits, key=lambda entry: entry.result.provenance.moment) for visits in lenses]


def _history(entries: Sequence[Entry], frequency: float) -> CopyHistory:
    rows = [headline_figures(entry, frequency)[0] for entry in entries]
    columns = dict.fromkeys(name for row in rows for name in row)
    steady = {
        name: found
        for name in columns
        if (found := steadiness([row[name].value for row in rows if name in row]))
    }
    visits = [
        Visit(
            entry.name,
            entry.result.provenance.when,
            entry.result.provenance.note,
            row,
            tuple(_changed(row, before)),
        )
        for entry, row, before in zip(entries, rows, [{}, *rows], strict=False)
    ]
    return CopyHistory(entries[0].result.identity.copy_name or "", tuple(visits), steady)


def _worse(row: dict[str, Quantity], before: dict[str, Quantity]) -> Iterator[str]:
    """A level is worse if it fell. An asymmetry or a tilt is worse if it grew, whatever its sign."""
    for name in _changed(row, before):
        now, then = row[name], before[name]
        loss = then.value - now.value if name in LEVELS else abs(now.value) - abs(then.value)
        if loss > 2 * difference(now, then).sd:
            yield name


def _changed(row: dict[str, Quantity], before: dict[str, Quantity]) -> Iterator[str]:
    for name in row:
        if name in before and abs((change := difference(row[name], before[name])).value) > 2 * change.sd:
            yield name
