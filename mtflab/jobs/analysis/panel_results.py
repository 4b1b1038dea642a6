"""Gather the measurements of one lens, from a run or a folder, into a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mtflab.aberrations.projection import named_projection
from mtflab.artefacts.hole_size import checked_holes
from mtflab.core import thin_lens
from mtflab.core.units import format_f_number
from mtflab.frames.frame import Sensor, Shot
from mtflab.jobs.analysis.labels import Labels, identity_of, provenance_now
from mtflab.jobs.analysis.reticle_results import with_reticle_placed
from mtflab.psf.options import METHODS, PsfOptions
from mtflab.results.result import Measurement, Result


def panel_result(
    sensor: Sensor,
    shot: Shot,
    measurements: Sequence[Measurement],
    options: PsfOptions,
    labels: Labels,
    settings: dict[str, Any] | None = None,
) -> Result:
    measurements = checked_holes(measurements, sensor, options.panel.hole_diameter_um)
    magnification = _magnification(sensor, measurements, options)
    distance_mm = None
    if magnification and not options.panel.collimator_mm:
        measurements = [
            _at_working_aperture(_with_projection(one, sensor, shot, magnification), magnification)
            for one in measurements
        ]
        if shot.focal_length_mm:
            distance_mm = round(shot.focal_length_mm * thin_lens.distance_for(magnification), -1)
    recipe = {**(settings or {}), "panel": options.panel.model_dump(mode="json")}
    provenance = replace(
        provenance_now(METHODS[options.method], shot, labels, recipe),
        distance_mm=distance_mm,
        distance_source="the panel's scale and the focal length" if distance_mm else None,
    )
    identity = identity_of(shot, labels)
    result = Result(provenance, identity, sensor, tuple(measurements), options.frequencies_lp_mm)
    return with_reticle_placed(result, options.panel)


def _magnification(sensor: Sensor, measurements: Sequence[Measurement], options: PsfOptions) -> float | None:
    lattice = next((one.lattice for one in measurements if one.lattice), None)
    return lattice.spacing_px * sensor.geometry.pitch_mm / options.panel.spacing_mm if lattice else None


def _with_projection(one: Measurement, sensor: Sensor, shot: Shot, magnification: float) -> Measurement:
    if not (one.traits and (curves := one.traits.curves)):
        return one
    projection = named_projection(curves, sensor.geometry.corner_mm, shot.focal_length_mm, magnification)
    return replace(one, traits=replace(one.traits, projection=projection))


def _at_working_aperture(one: Measurement, magnification: float) -> Measurement:
    if not one.f_number or magnification < thin_lens.CLOSE_UP:
        return one
    working = thin_lens.working_f_number(one.f_number, magnification)
    note = (
        f"At a magnification of {magnification:.2f} the lens works at {format_f_number(working)}, and its "
        "diffraction and depth of focus are those of that f-number."
    )
    return replace(one, working_f_number=working, notes=(*one.notes, note))
