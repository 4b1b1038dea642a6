"""Lateral colour, distortion and vignetting against image height."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from mtflab.core.margins import MARGIN_SDS
from mtflab.report.charts import SIZES, round_up
from mtflab.report.svg import Axis, Line, chart
from mtflab.results.aberrations import Curves, Quantity

_COLOURS = {"red": "#c8401e", "blue": "#0072b2"}
_PLAIN = "#222222"
_KINDS = ("lateral-colour", "distortion", "vignetting")


def aberration_charts(curves: Curves, corner_mm: float) -> list[tuple[str, str, Markup]]:
    """Names, captions and pictures, of the curves that could be told."""
    kinds: list[tuple[str, str, float, Mapping[str, Sequence[Quantity]]]] = [
        ("Red and blue, outwards from green", "Shift (px)", 0.2, curves.lateral_colour_px),
        ("Distortion: negative is barrel", "Distortion (%)", 0.2, {"": curves.distortion_percent}),
        (
            f"Vignetting, the {'flat' if curves.of_flat else 'panel'} included",
            "Light lost (stops)",
            0.5,
            {"": curves.light_lost_stops},
        ),
    ]
    heights_mm = corner_mm * np.array(curves.heights)
    charts = []
    for kind, (caption, label, least_range, named) in zip(_KINDS, kinds, strict=True):
        arrays = {
            name: np.array([(one.value, one.sd) for one in curve]).T for name, curve in named.items() if curve
        }
        if not arrays:
            continue
        lines = [
            Line(heights_mm, value, _COLOURS.get(name, _PLAIN), sd) for name, (value, sd) in arrays.items()
        ]
        ends = np.concatenate(
            [value + side * MARGIN_SDS * sd for value, sd in arrays.values() for side in (-1, 1)]
        )
        low, high = (
            round_up(max(side * end, least_range / 2)) for side, end in ((-1, ends.min()), (1, ends.max()))
        )
        across = Axis("Distance from centre (mm)", 0, corner_mm)
        charts.append((kind, caption, chart(caption, across, Axis(label, -low, high), lines, SIZES["third"])))
    return charts
