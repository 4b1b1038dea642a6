"""What the panel file and the focal length add to the result of a reticle: its distance, or infinity."""

import math
from dataclasses import replace

from mtflab.config.panel import Panel
from mtflab.core.doubts import Code, Doubt
from mtflab.core.matching import MARKED_FOCAL_LENGTH, aperture_stands_for
from mtflab.results.result import Measurement, Result


def with_reticle_placed(result: Result, panel: Panel) -> Result:
    """`result` has the distance that the panel's scale gives."""
    if panel.collimator_mm:
        return _collimated(result, panel, panel.collimator_mm)
    if not (uses := [one.reticle for one in result.measurements if one.reticle]):
        return result
    if not panel.is_reticle:
        seen = f"{max(one.columns for one in uses)} x {max(one.rows for one in uses)}"
        doubt = Doubt(Code.RETICLE_UNDESCRIBED, {"seen": seen, "stated": f"{panel.columns} x {panel.rows}"})
        unplaced = replace(result.provenance, distance_mm=None, distance_source=None)
        return replace(result, provenance=unplaced, measurements=_doubted(result, doubt))
    return result


def _collimated(result: Result, panel: Panel, collimator_mm: float) -> Result:
    lattice = next((one.lattice for one in result.at_nominal_focus if one.lattice), None)
    if lattice is None:
        return result
    seen_mm = collimator_mm * lattice.spacing_px * result.sensor.geometry.pitch_mm / panel.spacing_mm
    stated_mm, measurements = result.identity.focal_length_mm, result.measurements
    if stated_mm and not math.isclose(seen_mm, stated_mm, rel_tol=MARKED_FOCAL_LENGTH):
        doubt = Doubt(Code.COLLIMATOR_MISMATCH, {"seen_mm": seen_mm, "stated_mm": stated_mm})
        measurements = _doubted(result, doubt)
    if beam_mm := panel.collimator_aperture_mm:
        measurements = tuple(_with_beam_checked(one, seen_mm / beam_mm) for one in measurements)
    provenance = replace(
        result.provenance, collimator_mm=collimator_mm, distance_mm=None, distance_source=None
    )
    return replace(result, provenance=provenance, measurements=measurements)


def _with_beam_checked(measurement: Measurement, beam_f_number: float) -> Measurement:
    f_number = measurement.f_number
    if not f_number or f_number > beam_f_number or aperture_stands_for(beam_f_number, f_number):
        return measurement
    return replace(
        measurement, doubts=(*measurement.doubts, Doubt(Code.BEAM_NARROW, {"beam": beam_f_number}))
    )


def _doubted(result: Result, doubt: Doubt) -> tuple[Measurement, ...]:
    return tuple(replace(one, doubts=(*one.doubts, doubt)) for one in result.measurements)
