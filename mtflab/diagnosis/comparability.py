"""Why two results may differ with neither lens at fault."""

import math

import numpy as np

from mtflab.core.identity import BODY, Aspect
from mtflab.core.matching import same_size
from mtflab.results import wording
from mtflab.results.figures import main_channel
from mtflab.results.result import Result

_SAME_DISTANCE = 0.1


def obstacles(one: Result, other: Result) -> list[str]:
    """What makes `one`'s figures not comparable with `other`'s, as phrases about `one`."""
    found = []
    ours, theirs = one.sensor.geometry, other.sensor.geometry
    if not same_size(ours.pitch_um, theirs.pitch_um):
        found.append(
            f"another sensor, which is part of the MTF ({ours.pitch_um:.2f} µm pixels against "
            f"{theirs.pitch_um:.2f})"
        )
    elif _differ(one, other, Aspect.CAMERA_MODEL):
        found.append(
            f"another sensor, which is part of the MTF ({one.identity.camera_model} against "
            f"{other.identity.camera_model})"
        )
    if not same_size(ours.corner_mm, theirs.corner_mm):
        found.append(
            f"its corners at another image height ({ours.corner_mm:.1f} mm against {theirs.corner_mm:.1f})"
        )
    near, far = one.provenance.distance_mm, other.provenance.distance_mm
    if near and far and not math.isclose(near, far, rel_tol=_SAME_DISTANCE):
        found.append(f"another distance ({near / 1000:.2f} m against {far / 1000:.2f})")
    if (near or far) and (one.provenance.collimator_mm or other.provenance.collimator_mm):
        found.append(
            f"another distance ({wording.distance_name(one)} against {wording.distance_name(other)})"
        )
    if one.divided_by != other.divided_by:
        found.append(f"the MTF of {wording.quantity_name(one)}, against {wording.quantity_name(other)}")
    if one.identity.simulated != other.identity.simulated:
        found.append("simulated frames" if one.identity.simulated else "real frames, against simulated ones")
    return found


def other_differences(one: Result, other: Result) -> list[str]:
    """What a comparison may well be about, but a fleet or a history must not mix."""
    found = []
    if _differ(one, other, Aspect.LENS_MODEL):
        found.append(f"another model of lens ({one.identity.lens_model})")
    if not same_focal_length(one, other):
        found.append(f"another focal length ({one.identity.focal_length_mm:.4g} mm)")
    if one.provenance.method != other.provenance.method:
        found.append(f"another method ({wording.method_name(one).lower()})")
    return found


def same_focal_length(one: Result, other: Result) -> bool:
    return not _differ(one, other, Aspect.FOCAL_LENGTH)


def same_body(one: Result, other: Result) -> bool:
    corners_mm = (result.sensor.geometry.corner_mm for result in (one, other))
    return not _differ(one, other, *BODY) and same_size(*corners_mm)


def same_figures(one: Result, other: Result) -> bool:
    """Whether one is a copy of the other, or the same frames analysed again."""
    if len(one.measurements) != len(other.measurements) or not one.measurements:
        return False
    ours, theirs = (result.measurements[0] for result in (one, other))
    channel = main_channel(ours)
    if channel not in theirs.fields:
        return False
    return np.array_equal(ours.fields[channel].value, theirs.fields[channel].value, equal_nan=True)


def same_frames(one: Result, other: Result) -> bool:
    """Cameras reuse file names and some have no clock, so fingerprints decide where there are any."""
    if one.planned.fingerprints and other.planned.fingerprints:
        return not set(one.planned.fingerprints).isdisjoint(other.planned.fingerprints)
    ours, theirs = one.provenance, other.provenance
    if ours.recorded_at and theirs.recorded_at:
        return ours.recorded_at == theirs.recorded_at
    return ours.taken_at == theirs.taken_at if ours.taken_at else same_figures(one, other)


def _differ(one: Result, other: Result, *aspects: Aspect) -> bool:
    return bool(one.identity.differences(other.identity, aspects))
