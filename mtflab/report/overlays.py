"""Charts of several results in one frame."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from mtflab.diagnosis.comparing import MOST_OVERLAID, CopyHistory, OverlayGroup
from mtflab.diagnosis.entries import Entry
from mtflab.report.charts import COLOURS, SIZES, Legend, height_axis, line_pair, mtf_axis
from mtflab.report.svg import Axis, Line, chart
from mtflab.results import figures

_CROWD = "#b9c2cb"
_MOST_DRAWN = 120
_HISTORY_PANELS = {
    "MTF": ("centre", "mid-field", "weakest corner"),
    "Asymmetry": ("left minus right", "top minus bottom"),
}


def legend(group: OverlayGroup) -> Legend:
    coloured = [(entry.name, colour) for entry, colour in _colours(group) if colour != _CROWD]
    return coloured + [("the others", _CROWD)] * (len(coloured) < len(group.entries))


def pictured(group: OverlayGroup) -> list[Entry]:
    """Those that have a colour in the charts."""
    return [entry for entry, colour in _colours(group) if colour != _CROWD]


def overlay(group: OverlayGroup, frequency: float, corner: str | None) -> Markup:
    """MTF against image height, towards one corner or else averaged round the centre."""
    lines = []
    for entry, colour in _colours(group):
        field = entry.field
        values = (
            figures.diagonal_profile(field, corner, [frequency])
            if corner
            else figures.ring_profile(field, [frequency])
        )
        sd = values.sd[..., 0].T * (np.nan if colour == _CROWD else 1)
        lines += line_pair(figures.profile_radii_mm(field.geometry), values.value[..., 0].T, sd, colour)
    largest = max((entry.field for entry in group.entries), key=lambda field: field.geometry.corner_mm)
    axis = height_axis(largest, backwards=corner is not None and figures.CORNERS[corner][0] < 0)
    return chart(
        f"MTF against image height, {corner or 'averaged'}",
        axis,
        mtf_axis(lines),
        lines,
        SIZES["low" if corner else "large"],
    )


def history_panels(history: CopyHistory) -> list[tuple[str, Legend, Markup]]:
    numbers = np.arange(1.0, len(history.visits) + 1)
    ticks = [(number, f"{number:g}") for number in numbers[:: 1 + len(numbers) // 12]]
    panels = []
    for title, columns in _HISTORY_PANELS.items():
        lines = []
        for column, colour in zip(columns, COLOURS, strict=False):
            found = (visit.figures.get(column) for visit in history.visits)
            value, sd = np.array([(one.value, one.sd) if one else (np.nan, np.nan) for one in found]).T
            lines.append(Line(numbers, value, colour, sd, dot_size=6))
        axis = Axis("Measurement, in order of time", 0.7, numbers[-1] + 0.3, ticks)
        picture = chart(title, axis, _close_axis(title, lines), lines, SIZES["low"])
        panels.append((title, list(zip(columns, COLOURS, strict=False)), picture))
    return panels


def _close_axis(label: str, lines: Sequence[Line]) -> Axis:
    values = np.concatenate([line.y for line in lines])
    known = values[np.isfinite(values)]
    return (
        Axis(label, float(known.min()) - 0.05, float(known.max()) + 0.05) if known.size else Axis(label, 0, 1)
    )


def _colours(group: OverlayGroup) -> list[tuple[Entry, str]]:
    """In drawing order. Of many, only the best, the middle and the worst copy stand out."""
    if len(group.entries) <= MOST_OVERLAID and not (group.fleet and len(group.entries) > MOST_OVERLAID // 2):
        return list(zip(group.entries, COLOURS, strict=False))
    names = [copy.name for copy in group.fleet.copies if copy.rank] if group.fleet else []
    names = names or [entry.name for entry in group.entries]
    chosen = dict(
        zip((names[0], names[len(names) // 2], names[-1]), (COLOURS[0], COLOURS[1], COLOURS[3]), strict=True)
    )
    by_name = {entry.name: entry for entry in group.entries}
    crowd = [(entry, _CROWD) for entry in group.entries if entry.name not in chosen]
    return crowd[:: 1 + len(crowd) // _MOST_DRAWN] + [
        (by_name[name], colour) for name, colour in chosen.items()
    ]
