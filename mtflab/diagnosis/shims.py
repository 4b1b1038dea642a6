"""The shims that set a sensor on the plane of best focus, at the screws that hold it or its mount."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.doubts import Code
from mtflab.core.errors import InputError
from mtflab.core.identity import BODY, COPY
from mtflab.core.matching import same_stop
from mtflab.diagnosis.findings import FieldVector, difference, is_clear, with_margin
from mtflab.diagnosis.focal_surface import FocalSurface, focal_surfaces
from mtflab.diagnosis.through_focus import tilt_of
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Result

# Where the field's bow is read. Flatteners are made for this zone, and points are still many there.
_BOW_HEIGHT = 0.8


@dataclass(frozen=True)
class Screw:
    """Its place is from the lens's axis, as seen from behind the camera.

    Attributes
    ----------
    right_mm, up_mm : float
    shim_um : Quantity
        What to add there between the lens and the sensor, for tilt alone. The least is 0.
    total_um : Quantity or None
        The same with the spacing, where that is known. Negative is to be taken out.
    """

    right_mm: float
    up_mm: float
    shim_um: Quantity
    total_um: Quantity | None


@dataclass(frozen=True)
class Shims:
    """Each Quantity has a `value` and one `sd`.

    Attributes
    ----------
    screws : tuple of Screw
    is_tilted : bool
        Whether the tilt exceeds its uncertainty. If not, the shims are noise.
    bow_um : Quantity or None
        How far the outer field focuses behind the centre. A flattener's back focus changes that.
    spacing_um : Quantity or None
        What to add at every screw to flatten the field. It takes a second sweep.
    notes : tuple of str
    """

    screws: tuple[Screw, ...]
    is_tilted: bool
    bow_um: Quantity | None
    spacing_um: Quantity | None
    notes: tuple[str, ...]


def shims_of(
    result: Result, screws_mm: Sequence[tuple[float, float]], earlier: tuple[Result, float] | None = None
) -> Shims:
    """`earlier` is another sweep, and the mm that were added to the spacing after it."""
    surface = _surface(result)
    tilt, bow_um = _tilt(result, surface), _bow_um(surface)
    # The lens turns the image round: the photograph's right is the sensor's left, and its bottom the top.
    levers = np.array(screws_mm) * [-1, 1] / surface.geometry.corner_mm
    levers -= levers[np.argmin(levers @ [tilt.right.value, tilt.down.value])]
    spacing_um = _spacing_um(result, surface, *earlier) if earlier else None
    screws = []
    for place_mm, lever in zip(screws_mm, levers, strict=True):
        shim_um = _along(tilt, lever)
        # With the spacing, the sensor turns about its middle.
        from_axis = _along(tilt, np.multiply(place_mm, [-1, 1]) / surface.geometry.corner_mm)
        total_um = spacing_um and Quantity(
            spacing_um.value + from_axis.value, math.hypot(spacing_um.sd, from_axis.sd)
        )
        screws.append(Screw(*place_mm, shim_um, total_um))
    notes = [bracket.direction for bracket in result.brackets[:1] if bracket.direction]
    of_the_chart = {doubt.text for doubt in result.all_doubts if doubt.code is Code.BETWEEN_POSITIONS}
    notes += [warning for warning in result.warnings if warning not in of_the_chart]
    if not surface.skew_um:
        notes.append("The points lie on no lattice, so they are taken as stars, which have no skew.")
    return Shims(tuple(screws), tilt.is_clear, bow_um, spacing_um, tuple(notes))


def _along(tilt: FieldVector, lever: Array) -> Quantity:
    right, down = map(float, lever)
    return Quantity(
        right * tilt.right.value + down * tilt.down.value,
        math.hypot(right * tilt.right.sd, down * tilt.down.sd),
    )


def _surface(result: Result) -> FocalSurface:
    if not (surfaces := focal_surfaces(result)):
        raise InputError(
            "Shims need a sweep through focus, and this result has none. Use the protocol through-focus, or "
            "`mtflab extract --through-focus`."
        )
    if doubt := next((one for one in result.doubts if one.code is Code.SWEEP_UNPLACED), None):
        raise InputError(doubt.text)
    if not surfaces[0].scale:
        raise InputError(
            "The sweep gives no µm scale. It needs the f-number, and blur on both sides of focus."
        )
    return surfaces[0]


def _tilt(result: Result, surface: FocalSurface) -> FieldVector:
    is_of_stars = result.provenance.method != "edges" and not any(one.lattice for one in surface.sweep)
    if not (surface.skew_um or is_of_stars):
        raise InputError(
            "The target's skew is still in this tilt, so shims would tilt a sound lens. Sweep on stars, or "
            "give the focal length, and for a regular chart its period."
        )
    if not (tilt := tilt_of(surface)):
        raise InputError("Too little of the field passes through best focus to give a tilt. Sweep farther.")
    return tilt


def _bow_um(surface: FocalSurface) -> Quantity | None:
    if surface.reach() < _BOW_HEIGHT:
        return None
    sagittal, meridional = (surface.curvature(direction, [_BOW_HEIGHT])[0] for direction in range(2))
    # They share the centre and the scale, so their errors do not average out.
    return Quantity((sagittal.value + meridional.value) / 2, (sagittal.sd + meridional.sd) / 2)


def _spacing_um(result: Result, surface: FocalSurface, earlier: Result, added_mm: float) -> Quantity:
    """The bow is linear in the spacing, at a rate that is the flattener's own."""
    before = _surface(earlier)
    if result.identity.differences(earlier.identity, (*COPY, *BODY)) or not (
        before.geometry == surface.geometry and same_stop(before.f_number, surface.f_number)
    ):
        raise InputError("The earlier sweep is of another lens, camera or aperture.")
    now, then = _bow_um(surface), _bow_um(before)
    if not (now and then):
        raise InputError(
            f"Both sweeps must show best focus out to {_BOW_HEIGHT:.0%} of the way to the corner."
        )
    if not is_clear(change := difference(now, then)):
        raise InputError(
            f"The spacer changed the field's bow by only {with_margin(change, 'µm', signed=True)}, which "
            "gives no spacing. Try a thicker one. Only a flattener or a reducer responds to spacing."
        )
    sd = math.hypot(then.value * now.sd, now.value * then.sd) / change.value**2
    return Quantity(-1000 * added_mm * now.value / change.value, 1000 * abs(added_mm) * sd)
