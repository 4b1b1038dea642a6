"""Findings that need the images of points: decentring, lateral colour, distortion and vignetting."""

from collections.abc import Iterator

from mtflab.aberrations.projection import shrinking_stops
from mtflab.core.channels import leading_channel
from mtflab.core.figure_kinds import AXIAL_COMA_KEY
from mtflab.diagnosis.findings import (
    FieldVector,
    Finding,
    difference,
    is_clear,
    pooled,
    scaled,
    undetermined,
    with_margin,
)
from mtflab.results.aberrations import Aberrations, Quantity
from mtflab.results.result import Measurement, Result

# Diffraction and a fast lens's flare put up to about this much between the holes.
MOST_CLEAN_GLARE = 0.03
_NEEDS_POINTS = "It takes 30 pinholes or stars, measured by the default method, or 30 edges of a grey chart."
_NEEDS_PANEL = "It takes 30 pinholes of a panel, measured by the default method, or a regular chart."
_NEEDS_FLAT = "It takes 30 pinholes of a panel, measured by the default method, or a flat frame with a chart."


def decentring(result: Result, measurement: Measurement) -> Finding:
    """Coma on the axis is its sure sign, since tilt only defocuses."""
    name, aberrations = "decentring", measurement.traits
    if not aberrations:
        return undetermined(name, measurement.f_number, _NEEDS_POINTS)
    if not aberrations.coma_px:
        return undetermined(name, measurement.f_number, "Too few points near the centre are sharp.")
    coma = FieldVector(*aberrations.coma_px).times(result.sensor.geometry.pitch_um)
    text = (
        f"Axial coma gives a central point a tail towards the {coma.towards}: its light is centred "
        f"{with_margin(coma.size, 'µm')} from its core. A decentred element does that, and tilt does not."
        if coma.is_clear
        else f"None shown: there is no coma at the centre ({with_margin(coma.size, 'µm')})."
    )
    if coma.is_clear and coma.towards in ("top", "bottom"):
        text += " Shutter shock can also smear points this way."
    figures = {AXIAL_COMA_KEY: coma.size, "direction_deg": coma.direction_deg}
    return Finding(name, measurement.f_number, coma.is_clear, text, figures)


def lateral_colour(result: Result, measurement: Measurement) -> Finding:
    """From every focus setting of the aperture: a centre of gravity does not move with focus."""
    name, f_number = "lateral colour", measurement.f_number
    if len(result.sensor.channels) == 1:
        return undetermined(name, f_number, "The sensor has no colours.")
    if not ((aberrations := measurement.traits) and aberrations.lateral_colour_px):
        return undetermined(name, f_number, _NEEDS_POINTS)
    alike = [
        one.traits
        for one in result.measurements
        if one.f_number == f_number
        and one.traits
        and one.traits.height == aberrations.height
        and one.traits.lateral_colour_px.keys() == aberrations.lateral_colour_px.keys()
    ]
    shifts = {
        channel: pooled([one.lateral_colour_px[channel] for one in alike])
        for channel in aberrations.lateral_colour_px
    }
    parts = [
        f"{channel} lies {with_margin(shift, 'px')} {'outside' if shift.value > 0 else 'inside'} green"
        if is_clear(shift)
        else f"{channel} coincides with green ({with_margin(shift, 'px', signed=True)})"
        for channel, shift in shifts.items()
    ]
    figures = {f"{channel}_outside_green_px": shift for channel, shift in shifts.items()}
    figures |= {
        f"{key[:-2]}um": scaled(shift, result.sensor.geometry.pitch_um) for key, shift in figures.items()
    }
    text = f"{_where(result, aberrations)}, {', and '.join(parts)}."
    return Finding(
        name, f_number, any(map(is_clear, shifts.values())), text, figures | _height(result, aberrations)
    )


def distortion(result: Result, measurement: Measurement) -> Finding:
    name, aberrations = "distortion", measurement.traits
    if not (aberrations and (percent := aberrations.distortion_percent)):
        return undetermined(name, measurement.f_number, _NEEDS_PANEL)
    where = _where(result, aberrations)
    kind, way = ("Pincushion", "out") if percent.value > 0 else ("Barrel", "in")
    text = (
        f"{kind}. {where}, a point lies {with_margin(percent, '%')} too far {way}."
        if is_clear(percent)
        else f"None shown. {where} it is {with_margin(percent, '%', signed=True)}."
    )
    figures = {"percent": percent} | _height(result, aberrations)
    if (fit := aberrations.projection) and fit.field_angle_deg and fit.focal_length_mm:
        unsure = f", though {' or '.join(fit.alternatives)} is not ruled out" * bool(fit.alternatives)
        text = (
            f"The nearest projection is {fit.name}{unsure}. With a focal length of "
            f"{with_margin(fit.focal_length_mm, 'mm')} it places the points within "
            f"{fit.departure_percent:.1f}% of the greatest height. {where}, "
            f"{with_margin(fit.field_angle_deg, '°')} from the axis, a point lies "
            f"{with_margin(percent, '%')} farther in than a rectilinear lens would put it."
        )
        figures |= {"field_angle_deg": fit.field_angle_deg, "focal_length_mm": fit.focal_length_mm}
    return Finding(name, measurement.f_number, is_clear(percent), text, figures)


def vignetting(result: Result, measurement: Measurement) -> Finding:
    name, aberrations = "vignetting", measurement.traits
    if not (aberrations and (stops := aberrations.light_lost_stops)):
        return undetermined(name, measurement.f_number, _NEEDS_FLAT)
    what, source = (
        ("the flat", "its")
        if aberrations.curves and aberrations.curves.of_flat
        else ("a pinhole", "the panel's")
    )
    text = (
        f"{_where(result, aberrations)}, {what} is {with_margin(stops, 'stops')} "
        f"{'darker' if stops.value > 0 else 'brighter'} than at the centre. "
        f"Any falloff of {source} own light is in that."
    )
    figures = {"stops": stops} | _height(result, aberrations)
    if aberrations.curves and aberrations.projection and aberrations.projection.name != "rectilinear":
        figures["even_subject_stops"] = even = difference(stops, shrinking_stops(aberrations.curves))
        text += (
            " The projection also shrinks each hole's image: an even subject loses "
            f"{with_margin(even, 'stops', signed=True)} there."
        )
    return Finding(name, measurement.f_number, is_clear(stops), text, figures)


def veiling_glare(measurement: Measurement) -> Iterator[Finding]:
    """Nothing without opaque patches: a doubt then says so."""
    if not (stray := measurement.stray_light):
        return
    glare, leakage = stray.veiling_glare[leading_channel(stray.veiling_glare)], stray.film_leakage
    is_hazy = glare.value - 2 * glare.sd > MOST_CLEAN_GLARE
    film = (
        f"The film passes {leakage.value:.1e} of the lamp's light"
        if is_clear(leakage)
        else "No leakage of the film shows"
    )
    text = (
        f"{'The lens is hazy: it' if is_hazy else 'The lens'} spreads {with_margin(scaled(glare, 100), '%')} "
        f"of a point's light between the holes, counted to {stray.reach_px:.0f} px, and the MTF includes "
        f"that. {film}, and the room adds {stray.room_light:.1e}; neither is counted. This is from "
        f"{stray.patch_count} opaque {'patch' if stray.patch_count == 1 else 'patches'}."
    )
    figures = {"percent": scaled(glare, 100), "film_leakage": leakage}
    yield Finding("veiling glare", measurement.f_number, is_hazy, text, figures)


def _where(result: Result, aberrations: Aberrations) -> str:
    height_mm = aberrations.height * result.sensor.geometry.corner_mm
    return "At the corner" if aberrations.height == 1 else f"Where the points end, {height_mm:.1f} mm out"


def _height(result: Result, aberrations: Aberrations) -> dict[str, Quantity]:
    return {"at_height_mm": Quantity(aberrations.height * result.sensor.geometry.corner_mm, 0.0)}
