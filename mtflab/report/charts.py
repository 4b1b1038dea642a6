"""The report's line charts. Sagittal is always solid and meridional dashed."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from mtflab.core.arrays import Array
from mtflab.core.margins import MARGIN_SDS
from mtflab.report.svg import Axis, Line, chart, round_step
from mtflab.results import figures
from mtflab.results.focus import FocusCurve
from mtflab.results.mtf import MtfField, MtfValues

# After Okabe and Ito: told apart with any kind of colour vision.
COLOURS = ("#0072b2", "#009e73", "#e69f00", "#c8401e", "#a8559b", "#56b4e9", "#7a6a3a", "#222222")
_ZONE_COLOURS = dict(zip(figures.ZONES, ("#222222", "#56a0d3", "#a8559b"), strict=True))
_CORNER_COLOURS = dict(zip(figures.CORNERS, COLOURS, strict=False))
SIZES = {
    "large": (1020, 420),
    "half": (500, 300),
    "low": (500, 240),
    "third": (340, 270),
    "alone": (640, 320),
    "sheet": (400, 270),
}
_HEIGHT_LABEL = "Distance from centre (mm)"
_FOCUS_SCORES = {"rms": "RMS radius of the central peaks (px)", "mtf": "MTF of the central peaks"}
_LEAST_ERROR_RANGE = 0.05

Legend = list[tuple[str, str]]


def frequency_legend(frequencies: Sequence[float]) -> Legend:
    return [(f"{f:.4g} lp/mm", colour) for f, colour in zip(frequencies, itertools.cycle(COLOURS))]


def zone_legend() -> Legend:
    return list(_ZONE_COLOURS.items())


def corner_legend() -> Legend:
    return list(_CORNER_COLOURS.items())


def data_sheet(
    field: MtfField, frequencies: Sequence[float], corner: str | None, size: str, mirror: bool = False
) -> Markup:
    """MTF against image height, towards one corner or else averaged round the centre."""
    lines = _profile_lines(field, frequencies, corner)
    axis = height_axis(field, backwards=mirror and corner is not None and figures.CORNERS[corner][0] < 0)
    shading = [] if corner else [_partly_covered(field, frequencies)]
    title = f"MTF against image height, {corner or 'averaged'}"
    return chart(title, axis, mtf_axis(lines), [*shading, *lines], SIZES[size])


def error_sheet(error: MtfField, frequencies: Sequence[float], corner: str | None) -> Markup:
    lines = _profile_lines(error, frequencies, corner)
    reach = round_up(max(_LEAST_ERROR_RANGE, _furthest(lines)))
    title = f"Error against image height, {corner or 'averaged'}"
    return chart(title, height_axis(error), Axis("MTF difference", -reach, reach), lines, SIZES["third"])


def against_frequency(field: MtfField) -> Markup:
    frequencies, lines = field.frequencies_lp_mm, []
    for zone, colour in _ZONE_COLOURS.items():
        values = figures.zone_mean(field, zone, frequencies)
        lines += _opened(line_pair(frequencies, values.value, values.sd, colour), field)
    nyquist = field.geometry.nyquist_lp_mm
    axis = Axis(f"Frequency (lp/mm), up to the sensor's Nyquist limit of {nyquist:.0f}", 0, nyquist)
    return chart("MTF against frequency", axis, mtf_axis(lines), lines, SIZES["half"])


def mtf50_against_height(field: MtfField) -> Markup:
    radii, lines = figures.profile_radii_mm(field.geometry), []
    for corner, colour in _CORNER_COLOURS.items():
        values = figures.diagonal_profile(field, corner, field.frequencies_lp_mm)
        crossing, sd = figures.mtf50(field.frequencies_lp_mm, values.value, values.sd)
        lines += _opened(line_pair(radii, crossing.T, sd.T, colour), field)
    axis = Axis("MTF50 (lp/mm)", 0, round_up(max(10, 1.05 * _furthest(lines))))
    return chart("MTF50 against image height", height_axis(field), axis, lines, SIZES["half"])


def against_setting(
    label: str, settings: Sequence[tuple[float, str, MtfField]], zone: str, frequencies: Sequence[float]
) -> Markup:
    """One zone's MTF over apertures, focus positions or focal lengths: each (axis place, name, field)."""
    ordered = sorted(settings, key=lambda setting: setting[0])
    places = np.array([place for place, _, _ in ordered], float)
    means = [figures.zone_mean(field, zone, frequencies) for _, _, field in ordered]
    lines = _frequency_lines(places, MtfValues(*map(np.stack, zip(*means, strict=True))), dot_size=5)
    lines = _opened(lines, *(field for _, _, field in ordered))
    margin = 0.06 * np.ptp(places) or 1
    named = [(place, name) for place, name, _ in ordered][:: 1 + len(ordered) // 8]
    axis = Axis(label, places[0] - margin, places[-1] + margin, named)
    return chart(f"MTF by {label}, {zone}", axis, mtf_axis(lines), lines, SIZES["third"])


def focus_search(curve: FocusCurve) -> Markup:
    """Frames are numbered in the order taken. The last, which confirms the focus, stands out."""
    steps, scores = np.array(curve.steps, float), np.array(curve.scores, float)
    numbers = [str(number) for number in range(1, len(steps))]
    lines = [
        Line(np.array(curve.fit_steps, float), np.array(curve.fit_scores, float), "#9aa5b1"),
        Line(steps[:-1], scores[:-1], COLOURS[0], joined=False, dot_size=8, dot_labels=numbers),
        Line(
            steps[-1:], scores[-1:], COLOURS[3], joined=False, dot_size=11, dot_labels=["last"][: len(steps)]
        ),
    ]
    places = [*curve.steps, *curve.fit_steps] or [0]
    margin = 0.05 * (max(places) - min(places)) or 1
    x = Axis("Focus drive (steps from the start)", min(places) - margin, max(places) + margin)
    top = round_up(1.12 * greatest(line.y for line in lines) or 1)
    y = Axis(_FOCUS_SCORES.get(curve.criterion, curve.criterion), 0, top)
    return chart("Focus search", x, y, lines, SIZES["half"])


def _profile_lines(field: MtfField, frequencies: Sequence[float], corner: str | None) -> list[Line]:
    values = (
        figures.diagonal_profile(field, corner, frequencies)
        if corner
        else figures.ring_profile(field, frequencies)
    )
    return _opened(_frequency_lines(figures.profile_radii_mm(field.geometry), values), field)


def _opened(lines: list[Line], *fields: MtfField) -> list[Line]:
    return [replace(line, one_sided=any(field.one_sided for field in fields)) for line in lines]


def _partly_covered(field: MtfField, frequencies: Sequence[float]) -> Line:
    """Grey over the radii whose mean leaves part of the circle out, and so may miss a weak corner."""
    coverage = figures.ring_coverage(field, frequencies)
    partial = (coverage > 0) & (coverage < figures.WELL_COVERED)
    partial[:-1] |= partial[1:].copy()
    radii = figures.profile_radii_mm(field.geometry)
    return Line(radii, np.where(partial, 0.5, np.nan), "#8a96a3", np.ones(len(radii)), joined=False)


def _frequency_lines(x: Array, values: MtfValues, dot_size: float = 0) -> list[Line]:
    """`values` is (x, direction, frequency)."""
    return [
        line
        for value, sd, colour in zip(values.value.T, values.sd.T, itertools.cycle(COLOURS))
        for line in line_pair(x, value, sd, colour, dot_size)
    ]


def line_pair(x: Array, value: Array, sd: Array, colour: str, dot_size: float = 0) -> list[Line]:
    """`value` and `sd` are (direction, x)."""
    return [
        Line(x, value[index], colour, sd[index], dashed=index == 1, dot_size=dot_size) for index in (0, 1)
    ]


def height_axis(field: MtfField, backwards: bool = False) -> Axis:
    corner_mm = field.geometry.corner_mm
    return Axis(_HEIGHT_LABEL, corner_mm, 0) if backwards else Axis(_HEIGHT_LABEL, 0, corner_mm)


def mtf_axis(lines: Sequence[Line]) -> Axis:
    """From 0 to 1, as on a data sheet, unless a value lies outside."""
    return Axis("MTF", -greatest(-line.y for line in lines), max(1, greatest(line.y for line in lines)))


def _furthest(lines: Sequence[Line]) -> float:
    """From zero, bands included. A flat curve's MTF50 has a vast band, which may run off the chart."""
    reach = greatest(np.abs(line.y) + MARGIN_SDS * line.sd for line in lines if line.sd is not None)
    return min(reach, 2 * greatest(np.abs(line.y) for line in lines) + _LEAST_ERROR_RANGE)


def greatest(arrays: Iterable[Array]) -> float:
    """Of zero and the finite values."""
    return max((float(np.max(values, initial=0, where=np.isfinite(values))) for values in arrays), default=0)


def round_up(value: float) -> float:
    step = round_step(value / 8)
    return float(np.ceil(value / step) * step)
