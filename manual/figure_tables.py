"""A baseline's figures as tables that can be read.

A figure's name is `CASE: MEASURE` or `CASE, MEASURE`. Cases that have the same measures make one table, with
a column for each. To keep those short, cases are folded into one row that gives their range: always those
that differ only in a lens or a file, and in a long table those that differ in a colour or a half of the
designs. A figure that misses its target is never left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks.baseline import Figure, Slack
from manual.markdown import table

_LONG = 12  # rows
_MOST_COLUMNS = 8
_ALWAYS_FOLDED = (
    (r"\b[a-z][\w-]*-f\d[\d.]*[a-z]?\b", "each lens"),
    (r"\b[\w-]+\.(?:dng|crw|cr[23]|nef|kdc|raf|rw2|raw|gpr|arw|orf|pef|tif|fits|png)\b", "each file"),
    (r"\bframes \([\d, ]+\)", "each half of the frames"),
)
_FOLDED_WHEN_LONG = (
    (r"(?<=, )(?:red|green|blue)\b", "each colour"),
    (r"(?<=, )(?:tuning|held-out)\b", "each half"),
)

Cells = dict[str, list[Figure]]  # by measure


def figure_tables(figures: Sequence[Figure], mark_real: bool = False) -> str:
    """`mark_real` is for a benchmark that has figures of both kinds."""
    cases = _cases(figures, _ALWAYS_FOLDED, mark_real)
    for count in range(len(_FOLDED_WHEN_LONG)):
        if max(map(len, _alike(cases))) > _LONG:
            cases = _cases(figures, _ALWAYS_FOLDED + _FOLDED_WHEN_LONG[: count + 1], mark_real)
    tables, listed = [], []
    for alike in _alike(cases):
        measures = list(dict.fromkeys(measure for cells in alike.values() for measure in cells))
        if len(alike) > 1 and 1 < len(measures) <= _MOST_COLUMNS:
            tables.append(_by_case(alike, measures))
        else:
            listed += _listed(alike)
    if listed:
        rows = [(name, shown(some), _targets(some)) for name, some in listed]
        tables.append(table(("Figure", "Result", "Target"), rows))
    return "\n\n".join(tables)


def shown(figures: Sequence[Figure]) -> str:
    """Their range, in bold if any misses its target."""
    values = sorted(one.value for one in figures)
    if all(map(_is_a_statement, figures)):
        text = "yes" if min(values) else "no"
    else:
        text = _with_unit(" to ".join(dict.fromkeys(map(_number, (values[0], values[-1])))), figures[0].unit)
    misses = sum(one.is_open for one in figures)
    if not misses:
        return text
    return f"**{text}**" + (f" ({misses} of {len(figures)} miss)" if len(figures) > 1 else "")


def _cases(figures: Sequence[Figure], folds: Sequence[tuple[str, str]], mark_real: bool) -> dict[str, Cells]:
    names = [one.name for one in figures]
    for pattern, word in folds:
        folded = [re.sub(pattern, word, name) for name in names]
        stands_for = Counter(short for short, _ in set(zip(folded, names, strict=True)))
        names = [short if stands_for[short] > 1 else name for short, name in zip(folded, names, strict=True)]
    cases: dict[str, Cells] = defaultdict(lambda: defaultdict(list))
    for name, figure in zip(names, figures, strict=True):
        case, _, measure = name.rpartition(": " if ": " in name else ", ")
        cases[f"*real:* {case}".strip() if figure.real and mark_real else case][measure].append(figure)
    return cases


def _listed(cases: dict[str, Cells]) -> list[tuple[str, list[Figure]]]:
    """A row for each figure, except that many cases with the very same figure share one."""
    rows = [(case, measure, some) for case, cells in cases.items() for measure, some in cells.items()]
    keys = [(measure, shown(some), _targets(some)) for _, measure, some in rows]
    commonest, count = Counter(keys).most_common(1)[0]
    same = [row for row, key in zip(rows, keys, strict=True) if key == commonest and count > _LONG // 2]
    listed = [
        (_joined(case, some, measure), some)
        for case, measure, some in rows
        if (case, measure, some) not in same
    ]
    if same:
        label = f"each of {count} {'other ' * bool(listed)}cases: {commonest[0]}"
        listed.append((label, [figure for *_, some in same for figure in some]))
    return listed


def _alike(cases: dict[str, Cells]) -> list[dict[str, Cells]]:
    """Groups of cases. A case joins the first group with which it shares most of the measures of either."""
    groups: list[dict[str, Cells]] = []
    for case, cells in cases.items():
        for group in groups:
            first_case, first = next(iter(group.items()))
            if case and first_case and 2 * len(cells.keys() & first.keys()) > max(len(cells), len(first)):
                group[case] = cells
                break
        else:
            groups.append({case: cells})
    return groups


def _by_case(cases: dict[str, Cells], measures: list[str]) -> str:
    targets = {measure: _targets(_column(cases, measure)) for measure in measures}
    if len(cases) > _LONG:  # keep what has a target, and the errors themselves
        measures = [one for one in measures if one == measures[0] or targets[one] or one.startswith("mean")]
    uniform = {
        measure: all(
            _targets(cells[measure]) == targets[measure] for cells in cases.values() if measure in cells
        )
        for measure in measures
    }

    def cell(some: list[Figure], measure: str) -> str:
        target = "" if uniform[measure] else _targets(some)
        return f"{shown(some)} ({target})" if target else shown(some)

    rows = [
        [case, *(cell(cells[one], one) if one in cells else "" for one in measures)]
        for case, cells in cases.items()
    ]
    if any(last := [targets[one] if uniform[one] else "" for one in measures]):
        rows.append(["*Target*", *last])
    return table(["", *measures], rows)


def _column(cases: dict[str, Cells], measure: str) -> list[Figure]:
    return [figure for cells in cases.values() for figure in cells.get(measure, ())]


def _joined(case: str, figures: list[Figure], measure: str) -> str:
    if case in ("", "*real:*"):
        return f"{case} {measure}".strip()
    return f"{case}{': ' if ': ' in figures[0].name else ', '}{measure}"


def _targets(figures: Sequence[Figure]) -> str:
    return " or ".join(dict.fromkeys(_target(one) for one in figures if one.target is not None))


def _target(figure: Figure) -> str:
    if _is_a_statement(figure):
        return "yes"
    if figure.ideal is not None:
        return f"{_number(figure.ideal - figure.target)} to {_number(figure.ideal + figure.target)}"
    if figure.better == "higher":
        return f"≥ {_with_unit(_number(figure.target), figure.unit)}"
    return f"≤ {_with_unit(_number(figure.target), figure.unit)}" if figure.target else "0"


def _is_a_statement(figure: Figure) -> bool:
    """As `Scoreboard.check` stores one."""
    stored_so = (figure.better, figure.target, figure.slack) == ("higher", 1, Slack())
    return stored_so and figure.value in (0, 1) and "share" not in figure.name


def _number(value: float) -> str:
    size = abs(value)
    if size >= 100:
        return f"{value:,.0f}"
    rounded = round(float(f"{value:.{3 if size >= 0.5 else 2}g}"), 6) + 0.0  # adding 0 mends a minus zero
    return f"{rounded:.6f}".rstrip("0").rstrip(".")


def _with_unit(text: str, unit: str) -> str:
    return text if unit in ("", "MTF") else f"{text}{unit}" if unit == "%" else f"{text} {unit}"
