"""How far one step of the focus drive moves the image. Drives do not say, so it is measured.

Whatever its aberrations, a spot's mean square radius grows with defocus z by z² / (8 N²), where N is the
working f-number. A rail that carries the camera moves the image by its travel times magnification squared.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mtflab.aberrations.sweep_places import even_steps, fit_growth
from mtflab.core.arrays import Array
from mtflab.core.thin_lens import defocus_um_per_blur_um, magnification_at
from mtflab.results.bracket import FocusBracket
from mtflab.results.result import Measurement, Result

# A marked f-number is rounded, and may be 5% off within the standards.
_F_NUMBER_SD = 0.03
_MAGNIFICATION_SD = 0.005


@dataclass(frozen=True)
class FocusScale:
    """Steps count from nominal focus, positive towards infinity, which brings the lens nearer the sensor."""

    um_per_step: float  # at nominal focus; positive
    sd_um_per_step: float  # systematic: it scales every length alike
    stretch_per_step: float  # the share by which the step grows with each step
    sharpest_steps: float  # where the central spots have their least RMS radius
    f_number: float | None  # of the sweep that told it
    source: str  # in words
    is_from_rail: bool = False  # else it rests on the marked f-number
    errors_steps: Mapping[int, float] = field(default_factory=dict)  # by count, where the drive lost it
    place_sd_um: float = 0.0  # of each place by itself, in a bracket

    @property
    def relative_sd(self) -> float:
        return self.sd_um_per_step / self.um_per_step

    def length_sd_um(self, length_um: float) -> float:
        """Of the distance between two foci. Those that lie close together share their places' errors."""
        apart = min(abs(length_um) / self.um_per_step, 1)
        return math.hypot(length_um * self.relative_sd, 2**0.5 * apart * self.place_sd_um)

    def sensor_um(self, steps: ArrayLike) -> Array:
        """How far the sensor lies behind its place at nominal focus, as seen from the lens.

        At the steps where some part of the field is sharpest, this is where that part's image forms.
        """
        counts = np.asarray(steps, float)
        errors = sum((error * (counts == count) for count, error in self.errors_steps.items()), 0 * counts)
        return -self.um_per_step * even_steps(counts + errors, self.stretch_per_step)


def focus_scale(result: Result, sweep: Sequence[Measurement] | None = None) -> FocusScale | None:
    """From the best of the result's sweeps, or from the one given. None where it cannot be told."""
    scales = [_scale(result, one) for one in ([sweep] if sweep else sweeps(result).values())]
    return min(filter(None, scales), key=lambda scale: scale.relative_sd, default=None)


def sweeps(result: Result) -> dict[float | None, list[Measurement]]:
    """By f-number, the measurements of each aperture that was measured at several focus settings."""
    by_aperture: dict[float | None, list[Measurement]] = {}
    for measurement in sorted(result.measurements, key=lambda one: one.focus_steps):
        by_aperture.setdefault(measurement.f_number, []).append(measurement)
    return {key: some for key, some in by_aperture.items() if some[0].focus_steps != some[-1].focus_steps}


def refocused(result: Result) -> bool:
    """Whether each aperture had a focus, and so a sweep, of its own."""
    protocol = result.provenance.settings.get("protocol") or {}
    return bool((protocol.get("focus") or {}).get("each_aperture") if protocol else result.brackets)


def magnification(result: Result) -> float | None:
    """Of the panel or the chart, nearest to nominal focus. None for stars, and a chart of unknown size."""
    if result.provenance.collimator_mm:
        return 0.0
    nearest_first = sorted(result.measurements, key=lambda one: abs(one.focus_steps))
    lattice = next((one.lattice for one in nearest_first if one.lattice), None)
    provenance, focal_length_mm = result.provenance, result.identity.focal_length_mm
    panel, chart = (provenance.settings.get(target) or {} for target in ("panel", "chart"))
    if lattice and (spacing_mm := chart.get("period_mm") or panel.get("spacing_mm")):
        return lattice.spacing_px * result.sensor.geometry.pitch_mm / spacing_mm
    if provenance.method == "edges" and provenance.distance_mm and focal_length_mm:
        return magnification_at(provenance.distance_mm / focal_length_mm)
    return None


def blur_scale_sd(f_number: float, ratio: float) -> float:
    """Relative, of µm that come from the marked f-number at this magnification.

    Unknown besides are the pupil's magnification, and how far the rim's rays are from paraxial.
    """
    return math.hypot(_F_NUMBER_SD, 0.3 * ratio, 1 / (12 * (f_number * (1 + ratio)) ** 2))


def _of_bracket(bracket: FocusBracket) -> FocusScale:
    """Its step is the mean gap between positions."""
    places_um = bracket.places_um
    um_per_step = float(np.ptp(list(places_um.values())) / np.ptp(list(places_um)))
    return FocusScale(
        um_per_step,
        bracket.relative_sd * um_per_step,
        0.0,
        -bracket.least_blur_um / um_per_step,
        bracket.f_number,
        bracket.source,
        errors_steps={steps: -place_um / um_per_step - steps for steps, place_um in places_um.items()},
        place_sd_um=bracket.place_sd_um,
    )


def _scale(result: Result, sweep: Sequence[Measurement]) -> FocusScale | None:
    if result.brackets:
        return next((_of_bracket(one) for one in result.brackets if one.f_number == sweep[0].f_number), None)
    growth = fit_growth(sweep, result.sensor)
    if growth is None:
        return None
    f_number, ratio = sweep[0].f_number, magnification(result)
    shape = (growth.sharpest_steps, f_number)
    blur_um, from_blur = growth.px_per_step * result.sensor.geometry.pitch_um, None
    if f_number:
        working = f_number * (1 + (ratio or 0))
        um_per_step = defocus_um_per_blur_um(working) * blur_um
        share = math.hypot(growth.relative_sd, blur_scale_sd(f_number, ratio or 0))
        source = f"the growth of blur at f/{f_number:g}"
        from_blur = FocusScale(
            um_per_step,
            share * um_per_step,
            growth.stretch_per_step,
            *shape,
            source,
            errors_steps=growth.errors_steps,
        )
    rail_mm = result.provenance.focuser and result.provenance.focuser.step_mm
    if not (rail_mm and ratio) or (from_blur and growth.errors_steps):
        return from_blur
    # The same motor may turn a focus ring, whose travel says nothing. The blur tells the two apart.
    um_per_step = 1000 * rail_mm * ratio**2
    if from_blur:
        is_rail = abs(um_per_step - from_blur.um_per_step) < 3 * from_blur.sd_um_per_step
    else:
        is_rail = 0.9 < um_per_step / (defocus_um_per_blur_um(1) * blur_um) < 22
    if not is_rail:
        return from_blur
    sd = 2 * _MAGNIFICATION_SD * um_per_step
    return FocusScale(
        um_per_step, sd, 0.0, *shape, "the rail's travel and the magnification", is_from_rail=True
    )
