"""One picture of the frame, which shows where it is soft. Its scale is the same for every lens."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from markupsafe import Markup

from mtflab.core.arrays import Array
from mtflab.core.matching import same_stop
from mtflab.diagnosis.concerns import is_of
from mtflab.diagnosis.readings import FieldReader, headline_frequency, measured_apertures
from mtflab.report.maps import colour_scale, png_address
from mtflab.results import wording
from mtflab.results.answer import Answer
from mtflab.results.figures import CORNERS, SIDES
from mtflab.results.result import Measurement, Result

KEY = "The colour is that of the softer direction. Figures are sagittal / meridional."
_LONG_SIDE, _KEY_HEIGHT = 420, 26
_PIXELS_PER_NODE = 10
_BAND = 0.05  # of MTF, in one colour: steps show a shape that a smooth ramp hides
_PILL = (76, 20)
_PLACES = {"centre": (0, 0), **SIDES, **CORNERS}
_MARK = "#d92d20"


@dataclass(frozen=True)
class FramePicture:
    caption: str
    plot: Markup  # it needs no style sheet
    size: tuple[int, int]
    measurement: Measurement
    marked: Sequence[str]  # the zones that are at fault


def telling_result(results: Sequence[Result], answer: Answer) -> Result | None:
    """Of a zoom's, the one with the chief concern."""
    concerned = (one for each in answer.concerns for one in results if is_of(each.figure, one))
    return next(concerned, results[0] if results else None)


def answer_picture(result: Result, answer: Answer) -> FramePicture | None:
    """At the aperture and frequency of the first concern that has a place, or else wide open."""
    if not (measurements := measured_apertures(result)):
        return None
    placed = [
        (concern, one)
        for concern in answer.chief_concerns
        for one in measurements
        if concern.place and _is_at(concern.figure.f_number, one) and is_of(concern.figure, result)
    ]
    if not placed:
        return frame_picture(result, measurements[0])
    first, measurement = placed[0]
    frequency = first.figure.frequency_lp_mm or headline_frequency(result)
    marked = [
        zone for concern, one in placed if one is measurement for zone in str(concern.place).split(" and ")
    ]
    return frame_picture(result, measurement, frequency, marked)


def frame_picture(
    result: Result, measurement: Measurement, frequency_lp_mm: float | None = None, marked: Sequence[str] = ()
) -> FramePicture:
    frequency = frequency_lp_mm or headline_frequency(result)
    reader = FieldReader(result, measurement, frequency)
    geometry = reader.geometry
    scale = _LONG_SIDE / max(geometry.width_px, geometry.height_px)
    width, height = round(scale * geometry.width_px), round(scale * geometry.height_px)
    image = png_address(_banded(np.fmin.reduce(reader.values.value, axis=-1)), cv2.COLORMAP_VIRIDIS)
    hatch = "".join(f"M{x} 0L{x - height} {height}" for x in range(0, width + height, 7))
    parts = [
        f'<svg width="{width}" height="{height}" style="width: {width}px">'
        f'<path d="{hatch}" stroke="#cfd5db"/></svg>',
        f'<image href="{image}" width="{width}" height="{height}" preserveAspectRatio="none"/>',
        f'<rect width="{width}" height="{height}" style="fill: none; stroke: #5a6673"/>',
        *(_pill(reader, zone, (width, height), zone in marked) for zone in _PLACES),
        _key(width, height),
    ]
    caption = f"MTF at {frequency:.4g} lp/mm, {wording.aperture_name(measurement.f_number)}"
    size = (width + 2, height + _KEY_HEIGHT)
    opening = Markup('<svg class="field" role="img" aria-label="{}" viewBox="-1 -1 {} {}">')
    plot = opening.format(caption, *size) + Markup("".join(parts) + "</svg>")
    return FramePicture(caption, plot, size, measurement, marked)


def _is_at(f_number: float | None, measurement: Measurement) -> bool:
    return f_number == measurement.f_number or same_stop(f_number, measurement.f_number)


def _banded(values: Array) -> Array:
    """Smooth between the nodes that have a figure, and no farther than their own cells."""
    known = np.isfinite(values).astype(np.float32)

    def enlarged(plane: Array, how: int = cv2.INTER_LINEAR) -> Array:
        return cv2.resize(plane, None, fx=_PIXELS_PER_NODE, fy=_PIXELS_PER_NODE, interpolation=how)

    smooth = enlarged(np.nan_to_num(values).astype(np.float32)) / np.maximum(enlarged(known), 1e-6)
    return np.where(enlarged(known, cv2.INTER_NEAREST) > 0, (smooth // _BAND + 0.5) * _BAND, np.nan)


def _pill(reader: FieldReader, zone: str, frame: tuple[int, int], is_marked: bool) -> str:
    """The zone's figures, as the tables give them."""
    readings = [reader.zone(zone, direction) for direction in (0, 1)]
    if not any(readings):
        return ""
    x, y = (
        side / 2 + sign * (side / 2 - pill / 2 - 6)
        for side, sign, pill in zip(frame, _PLACES[zone], _PILL, strict=True)
    )
    text = " / ".join(f"{one.value:.2f}" if one else "–" for one in readings)
    look = f"fill: {_MARK}; stroke: white; stroke-width: 1.5" if is_marked else "fill: white; opacity: 0.88"
    ink = "fill: white; font-weight: 700" if is_marked else "fill: #1c2733"
    return (
        f'<rect x="{x - _PILL[0] / 2:g}" y="{y - _PILL[1] / 2:g}" width="{_PILL[0]}" height="{_PILL[1]}" '
        f'rx="4" style="{look}"/>'
        f'<text x="{x:g}" y="{y + 4:g}" text-anchor="middle" style="{ink}; font-size: 11.5px">{text}</text>'
    )


def _key(width: int, height: int) -> str:
    style = 'style="fill: #5a6673; font-size: 11px"'
    return (
        f'<image href="{colour_scale()}" x="44" y="{height + 9}" width="{width - 98}" height="8" '
        f'preserveAspectRatio="none"/><text y="{height + 17}" {style}>0, soft</text>'
        f'<text x="{width}" y="{height + 17}" text-anchor="end" {style}>1, sharp</text>'
    )
