"""Lays a chart out on one page, or on sheets to be trimmed and joined."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtflab.core.errors import InputError
from mtflab.core.units import parse_length
from mtflab.targets.charts import PrintedChart
from mtflab.targets.drawing import Box, Label, Page


class Size(NamedTuple):
    width_mm: float
    height_mm: float


_PAPERS = {
    "a0": Size(1189, 841),
    "a1": Size(841, 594),
    "a2": Size(594, 420),
    "a3": Size(420, 297),
    "a4": Size(297, 210),
    "letter": Size(279.4, 215.9),
    "tabloid": Size(431.8, 279.4),
}
_SIDE_RANGE_MM = (200, 5080)  # room for the scale bars and text; the largest page that PDF allows
MOST_SHEETS = 200
# Printers cannot reach the outer 5 mm or so. The foot holds the scale bar and the text.
_MARGIN_MM, _FOOT_MM = 14.0, 26.0
_BLEED_MM, _MARK_MM, _LINE_MM = 2.0, 4.0, 0.15
_SCALE_MM = 100


def parse_size(text: str) -> Size:
    """`A3`, which is landscape, or a width and height such as `900x600` or `90 x 60 cm`."""
    plain = "".join(text.lower().split())
    match = re.fullmatch(r"([\d.,]+)(mm|cm|m)?[x×]([\d.,]+)(mm|cm|m)?", plain)
    if not match:
        if plain in _PAPERS:
            return _PAPERS[plain]
        names = ", ".join(name.capitalize() for name in _PAPERS)
        raise InputError(f"'{text[:40]}' is not a paper size. Give one of {names}, or mm such as 900x600.")
    unit = match[4] or match[2] or "mm"
    size = Size(parse_length(match[1] + (match[2] or unit), "mm"), parse_length(match[3] + unit, "mm"))
    if min(size) < _SIDE_RANGE_MM[0] or max(size) > _SIDE_RANGE_MM[1]:
        raise InputError(f"Each side of the paper must be {_SIDE_RANGE_MM[0]} to {_SIDE_RANGE_MM[1]} mm.")
    return size


def chart_size(paper: Size, sheet: Size | None) -> Size:
    """The chart that fits `paper`. Tiled, it takes as many sheets as make up that paper: A1 is four A3."""
    whole = _printable(paper)
    if sheet is None:
        return whole
    # An A size is up to 1 mm more than twice the next.
    sheet, columns, rows = _fewest_sheets(Size(paper.width_mm - 4, paper.height_mm - 4), sheet, margins=False)
    window = _printable(sheet)
    return Size(min(whole.width_mm, columns * window.width_mm), min(whole.height_mm, rows * window.height_mm))


def lay_out(chart: PrintedChart, sheet: Size | None) -> list[Page]:
    """The pages, row by row."""
    size = Size(chart.width_mm, chart.height_mm)
    if sheet is None:
        sides = (size.width_mm + 2 * _MARGIN_MM, size.height_mm + _MARGIN_MM + _FOOT_MM)
        sheet = Size(*(max(side, _SIDE_RANGE_MM[0]) for side in sides))
        if max(sheet) > _SIDE_RANGE_MM[1]:
            raise InputError(
                f"A page can be at most {_SIDE_RANGE_MM[1]} mm long. Tile the chart with --sheet."
            )
    sheet, columns, rows = _fewest_sheets(size, sheet, margins=True)
    if columns * rows > MOST_SHEETS:
        raise InputError(f"That would take {columns * rows} sheets; the limit is {MOST_SHEETS}.")
    width, height = size.width_mm / columns, size.height_mm / rows
    return [
        _page(
            chart,
            sheet,
            Box(column * width, row * height, width, height),
            f"Row {row + 1} of {rows}, column {column + 1} of {columns}: trim at the marks. "
            * (rows * columns > 1),
        )
        for row in range(rows)
        for column in range(columns)
    ]


def _printable(paper: Size) -> Size:
    return Size(paper.width_mm - 2 * _MARGIN_MM, paper.height_mm - _MARGIN_MM - _FOOT_MM)


def _fewest_sheets(area: Size, sheet: Size, margins: bool) -> tuple[Size, int, int]:
    """The sheet, turned whichever way needs fewer, and the columns and rows of it that cover `area`."""
    layouts = []
    for turned in (sheet, Size(*sheet[::-1])):
        step = _printable(turned) if margins else turned
        columns, rows = (math.ceil(side / length - 1e-9) for side, length in zip(area, step, strict=True))
        layouts.append((turned, columns, rows))
    return min(layouts, key=lambda layout: layout[1] * layout[2])


def _page(chart: PrintedChart, sheet: Size, part: Box, position: str) -> Page:
    """A tile's drawing runs on a little past its marks, so that a stray cut leaves no white line."""
    trim, bleed = Box(_MARGIN_MM, _MARGIN_MM, part.width, part.height), _BLEED_MM * bool(position)
    window = Box(trim.left - bleed, trim.top - bleed, trim.width + 2 * bleed, trim.height + 2 * bleed)
    places = chart.stamps.places + np.array([trim.left - part.left, trim.top - part.top])
    reach = np.linalg.norm(chart.stamps.outline, axis=-1).max()
    corner = np.array(window[:2])
    seen = ((places > corner - reach) & (places < corner + window[2:] + reach)).all(axis=1)

    foot = sheet.height_mm - _FOOT_MM
    left = _MARGIN_MM + 2
    labels = [
        Label(left + _SCALE_MM + 2, foot + 10, f"Print at 100%: both bars must measure {_SCALE_MM} mm."),
        Label(left, foot + 15, f"{position}{chart.title}."),
        Label(left, foot + 19, chart.least_distance),
    ]
    marks = [*_scale_bar(left, foot + 8), *(_transposed(box) for box in _scale_bar(_MARGIN_MM + 5, 7))]
    marks += _trim_marks(trim) if position else []
    return Page(*sheet, replace(chart.stamps, places=places).take(seen), window, marks, labels)


def _scale_bar(left: float, top: float) -> list[Box]:
    """A line with a block on every other centimetre."""
    blocks = [Box(left + start, top, 10, 2) for start in range(0, _SCALE_MM, 20)]
    return [Box(left, top, _SCALE_MM, 0.3), Box(left + _SCALE_MM - 0.3, top, 0.3, 2), *blocks]


def _trim_marks(trim: Box) -> list[Box]:
    def upright(box: Box) -> list[Box]:
        gap = _BLEED_MM + 0.5
        return [
            Box(x - _LINE_MM / 2, y, _LINE_MM, _MARK_MM)
            for x in (box.left, box.left + box.width)
            for y in (box.top - gap - _MARK_MM, box.top + box.height + gap)
        ]

    return [*upright(trim), *map(_transposed, upright(_transposed(trim)))]


def _transposed(box: Box) -> Box:
    return Box(box.top, box.left, box.height, box.width)
