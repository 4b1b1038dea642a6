"""Every finding that a result's evidence bears, and what it cannot tell. See docs/methods/diagnosis.md."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from mtflab.diagnosis import points, sharpness, stars, through_focus
from mtflab.diagnosis.findings import Finding, undetermined
from mtflab.diagnosis.focal_surface import FocalSurface, focal_surfaces
from mtflab.diagnosis.losses import effect_of
from mtflab.diagnosis.readings import declared_scene, is_blind, measured_apertures
from mtflab.results.result import Result

_NEED_A_SWEEP = ("tilt", "field curvature", "longitudinal colour", "focus shift")


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    surfaces: tuple[FocalSurface, ...]  # the main channel of each swept aperture

    @property
    def ranked(self) -> list[Finding]:
        """Those that were found, the greatest effect on the image first."""
        found = (one for one in self.findings if one.found)
        return sorted(found, key=lambda one: (one.effect is None, -(one.effect or 0)))

    def named(self, name: str) -> Finding:
        """At the widest aperture that has it."""
        return next(finding for finding in self.findings if finding.name == name)


# A result's answer, verdict, summary and report all ask for it.
_DIAGNOSES: WeakKeyDictionary[Result, Diagnosis] = WeakKeyDictionary()


def diagnose(result: Result) -> Diagnosis:
    if result not in _DIAGNOSES:
        _DIAGNOSES[result] = _diagnosis(result)
    return _DIAGNOSES[result]


def _diagnosis(result: Result) -> Diagnosis:
    by_aperture = [
        list(some) for _, some in itertools.groupby(focal_surfaces(result), lambda one: one.f_number)
    ]
    findings = (*_at_one_focus(result), *_through_focus(result, by_aperture))
    weighed = tuple(replace(one, effect=effect_of(one, result)) for one in findings)
    return Diagnosis(weighed, tuple(channels[0] for channels in by_aperture))


def _at_one_focus(result: Result) -> Iterator[Finding]:
    measurements = measured_apertures(result)
    for measurement in measurements:
        yield sharpness.asymmetry(result, measurement, "left", "right")
        yield sharpness.asymmetry(result, measurement, "top", "bottom")
        for find in (
            sharpness.centre_of_sharpness,
            points.decentring,
            sharpness.astigmatism,
            points.lateral_colour,
            points.distortion,
            points.vignetting,
        ):
            yield find(result, measurement)
        yield from points.veiling_glare(measurement)
        yield from stars.star_shapes(result, measurement)
    yield sharpness.best_aperture(result, measurements)


def _through_focus(result: Result, by_aperture: list[list[FocalSurface]]) -> Iterator[Finding]:
    if not by_aperture:
        why = (
            "Photographs at one focus cannot tell this from other softness. Run the through-focus protocol."
            if declared_scene(result)
            else "Photographs show each place at the best focus seen, so they never clear a lens of tilt."
            if is_blind(result)
            else "It takes a sweep through focus, as in the through-focus protocol. At one focus, a tilt can "
            "soften both sides alike."
        )
        yield from (undetermined(name, None, why) for name in _NEED_A_SWEEP)
        return
    for channels in by_aperture:
        yield through_focus.tilt(channels[0])
        yield from through_focus.curvature(channels[0])
        yield through_focus.longitudinal_colour(channels)
        yield through_focus.focus_error(channels[0])
    yield through_focus.focus_shift(result, [channels[0] for channels in by_aperture])
