"""A figure of the diagnosis, as a limit reads it."""

import math

from mtflab.core.matching import same_stop
from mtflab.diagnosis.diagnosing import Diagnosis
from mtflab.diagnosis.findings import Finding
from mtflab.diagnosis.readings import Reading
from mtflab.results.result import Result
from mtflab.results.verdict import Figure


def swept_apertures(result: Result) -> list[float | None]:
    """Widest first."""
    swept = {one.f_number for one in result.measurements if one.focus_steps}
    return sorted(swept, key=lambda one: one or math.inf)


def finding_of(diagnosis: Diagnosis, figure: Figure, name: str | None = None) -> Finding | None:
    """At the figure's aperture, unless it concerns several."""
    return next(
        (
            one
            for one in diagnosis.findings
            if one.name == (name or figure.definition.finding)
            and (one.f_number is None or same_stop(one.f_number, figure.f_number))
        ),
        None,
    )


def read_diagnosed(result: Result, diagnosis: Diagnosis, figure: Figure) -> Reading | None:
    """Its coverage is the image height at which it holds, in corner distances.

    A limit holds at the corner. These aberrations grow about as the square of the height, so what they
    could gain beyond the evidence is added to the sd.
    """
    kind, swept = figure.definition, swept_apertures(result) or [None]
    key = kind.key.format(
        part=figure.place,
        unit=figure.shown_unit.replace("µ", "u"),
        f_number=f"{next((one for one in swept if same_stop(one, figure.f_number)), None) or 0:g}",
        widest=f"{swept[0] or 0:g}",
    )
    if not ((finding := finding_of(diagnosis, figure)) and (quantity := finding.figures.get(key))):
        return None
    height = 1.0
    if kind.height_in and (placed := finding_of(diagnosis, figure, kind.height_in)):
        height_mm = next(one.value for name, one in placed.figures.items() if name.endswith("height_mm"))
        height = min(height_mm / result.sensor.geometry.corner_mm, 1)
    growth = height**-2
    return Reading(quantity.value, math.hypot(quantity.sd * growth, quantity.value * (growth - 1)), height)
