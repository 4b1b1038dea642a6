"""Findings from a sweep through focus.

"Behind" holds on both sides of the lens. A part of the frame whose image of the panel forms farther from the
lens is, at a fixed focus, sharp on things that are farther from the camera.
"""

import math
from collections.abc import Sequence

from mtflab.aberrations.focus_scale import refocused
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.units import format_f_number
from mtflab.diagnosis.findings import (
    FieldVector,
    Finding,
    difference,
    is_clear,
    scaled,
    undetermined,
    with_margin,
)
from mtflab.diagnosis.focal_surface import FOCUS_LP_MM, FocalSurface
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Result

_TOO_SHORT = (
    "Too little of the field is seen to pass through best focus. "
    "Sweep farther or in smaller steps, with points all over the frame."
)
_FARTHER = {1: "towards close focus (negative offsets)", -1: "towards infinity (positive offsets)"}
# Assumed: a panel that bows by 3 mm, at 1:55.
_FLATNESS_SD_UM = 1.0
_DRIVE_RETURN_SD_STEPS = 0.5


def tilt_of(surface: FocalSurface) -> FieldVector | None:
    """Towards the side that focuses behind, with the error of the scale."""
    plane = surface.tilt()
    return FieldVector(*(surface.length(part.value, part.sd) for part in plane)) if plane else None


def tilt(surface: FocalSurface) -> Finding:
    name, unit, vector = "tilt", surface.unit, tilt_of(surface)
    if vector is None:
        return undetermined(name, surface.f_number, _TOO_SHORT + _sweep_advice(surface))
    geometry = surface.geometry
    diagonal_px = math.hypot(geometry.width_px, geometry.height_px)
    across = {
        ("right", "left"): scaled(vector.right, 2 * geometry.width_px / diagonal_px),
        ("bottom", "top"): scaled(vector.down, 2 * geometry.height_px / diagonal_px),
    }
    figures = {_key("at_corner", unit): vector.size, "direction_deg": vector.direction_deg}
    figures |= {_key(f"{one}_behind_{other}", unit): span for (one, other), span in across.items()}
    if vector.is_clear:
        parts = [
            f"the {sides[span.value < 0]} side focuses {with_margin(span, unit)} behind the "
            f"{sides[span.value > 0]}"
            for sides, span in across.items()
            if abs(span.value) > 2 * span.sd
        ]
        text = (
            f"T{', and '.join(parts)[1:]}. The plane of focus lies farthest back "
            f"towards the {vector.towards} ({with_margin(vector.direction_deg, signed=True)}°), "
            f"by {with_margin(vector.size, unit)} at the corner's distance."
        )
    else:
        text = f"None shown: {with_margin(vector.size, unit)} at the corner's distance."
    if surface.skew_um and surface.sweep[0].reticle:
        text += " A reticle has no skew."
    elif surface.skew_um:
        skew = FieldVector(*surface.skew_um).size
        figures["panel_skew_taken_out_um"] = skew
        text += f" The target's skew made another {with_margin(skew, 'µm')}, which is taken out."
    else:
        text += (
            " Any skew of a chart or a panel is still in this: taking it out needs a panel or a regular "
            "chart's period, the focal length, and µm per step. Stars have no skew."
        )
    text += " One mounting cannot tell a tilted lens from a tilted mount or sensor."
    return Finding(name, surface.f_number, vector.is_clear, text, figures)


def curvature(surface: FocalSurface) -> list[Finding]:
    """Field curvature, and the astigmatism that is the gap between its two directions."""
    name, unit, reach = "field curvature", surface.unit, surface.reach()
    if not reach:
        return [undetermined(name, surface.f_number, _TOO_SHORT + _sweep_advice(surface))]
    heights = {"mid_field": 0.5, "outermost": reach} if reach > 0.5 else {"outermost": reach}
    flatness = _FLATNESS_SD_UM if surface.scale else 0.0
    figures = {"outermost_height_mm": Quantity(reach * surface.geometry.corner_mm, 0.0)}
    outermost, parts = [], []
    for direction, label in enumerate(DIRECTIONS):
        found = surface.curvature(direction, list(heights.values()))
        outermost.append(found[-1])
        for (place, height), focus in zip(heights.items(), found, strict=True):
            figures[_key(f"{label}_{place}", unit)] = Quantity(
                focus.value, math.hypot(focus.sd, flatness * height**2)
            )
        parts.append(
            f"{label} lines {_against(figures[_key(f'{label}_outermost', unit)], unit, 'the centre')}"
        )
    where = (
        "At the corner"
        if reach == 1
        else f"{reach * surface.geometry.corner_mm:.1f} mm out, where the evidence ends"
    )
    text = f"{where}, {', and '.join(parts)}."
    if "mid_field" in heights:
        halfway = (
            with_margin(figures[_key(f"{label}_mid_field", unit)], unit, signed=True) for label in DIRECTIONS
        )
        text += f" Halfway out they are at {' and '.join(halfway)}, where + is behind."
    if surface.frequency_lp_mm < FOCUS_LP_MM:
        text += (
            f" Best focus is read at {surface.frequency_lp_mm:g} lp/mm, since parts of the field have no "
            f"clear peak at {FOCUS_LP_MM:g}."
        )
    if advice := _sweep_advice(surface):
        text += advice
    elif reach < 1:
        text += " To reach the corner, points or edges must lie in it, far enough apart for their blur."
    curved = any(is_clear(focus) for focus in figures.values() if focus.sd)
    figures["frequency_lp_mm"] = Quantity(surface.frequency_lp_mm, 0.0)
    gap = difference(outermost[1], outermost[0])
    gap_text = f"{where}, meridional lines {_against(gap, unit, 'sagittal ones')}."
    return [
        Finding(name, surface.f_number, curved, text, figures),
        Finding(
            "astigmatic difference",
            surface.f_number,
            is_clear(gap),
            gap_text,
            {_key("meridional_behind_sagittal", unit): gap},
        ),
    ]


def focus_error(surface: FocalSurface) -> Finding:
    name = "focus setting"
    if not (centre := surface.centre()):
        return undetermined(name, surface.f_number, _TOO_SHORT)
    centre = surface.length(centre.value, centre.sd)
    text = f"At nominal focus, the centre would {_against(centre, surface.unit, 'the sensor')}."
    return Finding(
        name, surface.f_number, is_clear(centre), text, {_key("centre_behind_sensor", surface.unit): centre}
    )


def longitudinal_colour(surfaces: Sequence[FocalSurface]) -> Finding:
    """`surfaces` are the channels of one aperture."""
    name, first = "longitudinal colour", surfaces[0]
    centres = {surface.channel: centre for surface in surfaces if (centre := surface.centre())}
    green = centres.pop("green", None)
    if not (green and centres):
        return undetermined(
            name, first.f_number, "It takes green and another colour, each seen to pass through best focus."
        )
    gaps = {channel: difference(centre, green) for channel, centre in centres.items()}
    gaps = {channel: first.length(gap.value, gap.sd) for channel, gap in gaps.items()}
    parts = [f"{channel} points {_against(gap, first.unit, 'green')}" for channel, gap in gaps.items()]
    figures = {_key(f"{channel}_behind_green", first.unit): gap for channel, gap in gaps.items()}
    return Finding(
        name,
        first.f_number,
        any(map(is_clear, gaps.values())),
        f"At the centre, {', and '.join(parts)}.",
        figures,
    )


def focus_shift(result: Result, surfaces: Sequence[FocalSurface]) -> Finding:
    """`surfaces` are the main channel of each aperture, widest first."""
    name = "focus shift"
    centres = {one.f_number: centre for one in surfaces if one.f_number and (centre := one.centre())}
    if len(centres) < 2:
        return undetermined(name, None, "It takes sweeps at two apertures or more.")
    if refocused(result):
        return undetermined(
            name, None, "Each aperture was focused on its own, so their sweeps share no origin."
        )
    first = surfaces[0]
    return_sd = _DRIVE_RETURN_SD_STEPS * (first.scale.um_per_step if first.scale else 1)
    (widest, origin), *others = centres.items()
    gaps = {f_number: difference(centre, origin) for f_number, centre in others}
    shifts = {
        f_number: first.length(gap.value, math.hypot(gap.sd, return_sd)) for f_number, gap in gaps.items()
    }
    text = " ".join(
        f"At {format_f_number(f_number)}, "
        f"central points {_against(shift, first.unit, f'those at {format_f_number(widest)}')}."
        for f_number, shift in shifts.items()
    )
    figures = {
        _key(f"f{f_number:g}_behind_f{widest:g}", first.unit): shift for f_number, shift in shifts.items()
    }
    return Finding(name, None, any(map(is_clear, shifts.values())), text, figures)


def _sweep_advice(surface: FocalSurface) -> str:
    ways = " and ".join(_FARTHER[end] for end in surface.short_ends())
    return ways and f" Part of the field is sharpest beyond the sweep: extend it {ways}."


def _against(focus: Quantity, unit: str, other: str) -> str:
    if not is_clear(focus):
        return f"focus level with {other} ({with_margin(focus, unit, signed=True)})"
    return f"focus {with_margin(focus, unit)} {'behind' if focus.value > 0 else 'in front of'} {other}"


def _key(name: str, unit: str) -> str:
    return f"{name}_{unit.replace('µ', 'u')}"
