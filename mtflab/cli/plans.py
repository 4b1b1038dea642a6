"""A dry run, as text."""

import math
from collections.abc import Iterator

from mtflab.acquisition.framing import Framing
from mtflab.acquisition.plan import Plan
from mtflab.core.units import format_duration


def plan_lines(plan: Plan) -> Iterator[str]:
    width = max([65, *(len(step.description) for step in plan.steps)])
    yield f"{'Steps of ' + plan.name:<{width + 5}}{'frames':>8}"
    for number, step in enumerate(plan.steps, 1):
        yield f"{number:>3}. {step.description:<{width}}{step.frames or '':>8}".rstrip()
    gigabytes = plan.disk_bytes / 1e9
    yield ""
    yield f"Shutter count: about {plan.shutter_count} frames"
    yield f"Time:          about {format_duration(plan.duration_s)}"
    yield f"Disk space:    about {f'{gigabytes:.1f} GB' if gigabytes >= 1 else f'{1000 * gigabytes:.0f} MB'}"
    for framing in plan.framings:
        yield ""
        yield from _framing_lines(framing)
    yield ""
    yield from plan.notes


def _framing_lines(framing: Framing) -> Iterator[str]:
    yield f"At {framing.focal_length_mm:g} mm"
    if math.isinf(framing.distance_mm):
        yield "  Working distance: infinity, in the collimator"
    else:
        yield f"  Working distance: {framing.distance_mm / 1000:.2f} m from sensor to {framing.target}"
    marks = "squares" if framing.pinhole_px is None else "pinholes"
    share = "pointing by pointing" if framing.target == "reticle" else f"{framing.coverage:.0%}"
    yield f"  Field coverage:   {share}, with {framing.columns} x {framing.rows} {marks}"
    if framing.pinhole_px is None:
        yield f"  Square size:      {framing.spacing_px / 2:.0f} px"
    else:
        yield f"  Pinhole size:     {framing.pinhole_px:.2f} px, {framing.spacing_px:.0f} px apart"
