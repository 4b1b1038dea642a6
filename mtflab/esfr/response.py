"""From edge profiles to spatial frequency responses (SFR), their noise, and reasons to distrust them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.esfr import spline
from mtflab.esfr.lighting import Tilts, lone_slopes
from mtflab.esfr.projection import Profiles
from mtflab.frames.frame import CLIPPED_SHARE
from mtflab.results.mtf import Flag

_FLAT_SHARE = 0.6  # of the reach: the Tukey window is 1 so far out, and the levels are read beyond
_WING_SHARE, _WING_HALF_WIDTH = 0.42, 0.18  # of the reach
_NEAR_SHARE = 0.25  # of the reach: the near wings fade out from there to twice as far
_MOST_LIGHT_CHANGE = 0.2
_LEAST_SIGNAL_TO_NOISE = 60.0  # of the step, in the mean of the samples in one pixel of distance
_LEAST_CONTRAST = 0.08
_CLIPPING_SDS = 2.0
_MOST_RIM_RISE, _MOST_RETURN = 0.12, 0.35
_SPACING_PX = np.diff(spline.KNOTS_PX)


class Fits(NamedTuple):
    """Splines through profiles."""

    coefficients: Array  # (profile, knot)
    noise_sd: Array  # of one sample
    density: Array
    poorly_phased: Array

    @classmethod
    def of(cls, profiles: Profiles) -> "Fits":
        density = profiles.density
        coefficients, variance = spline.fit_splines(*profiles, density)
        return cls(coefficients, np.sqrt(variance), density, profiles.poorly_phased)


class Responses(NamedTuple):
    sfr: Array  # (profile, frequency)
    sd: Array
    phase: Array  # in radians, with the bright side positive
    # What the profile would gain over one more reach, at the slope that it still has at the window's rim.
    rim_rise: Array
    wing_rise: Array  # the same, at the slope that it has half as far out
    modulation: Array  # the step over the sum of its two levels
    # Towards the bright side: from the trace to the centre of gravity of the blur's core and near wings, what
    # the far wings add to that, and the noise of the first.
    gravity_px: Array
    far_gravity_px: Array
    gravity_sd_px: Array
    flags: Array


def responses(
    fits: Fits,
    reach_px: Array,
    full_scale: float,
    cycles_px: Array,
    lighting: Callable[[Tilts], tuple[Array, Array]] = lone_slopes,
) -> Responses:
    # The last coefficients within a window are loosely held by its samples.
    reach = reach_px[:, None] - np.interp(reach_px, spline.STEPS_PX, _SPACING_PX)[:, None] * 1.5
    taper = np.clip((np.abs(spline.STEPS_PX) / reach - _FLAT_SHARE) / (1 - _FLAT_SHARE), 0, 1)
    window = (1 + np.cos(np.pi * taper)) / 2
    plateaus = np.diff(window, prepend=0, append=0)
    dark, bright = (_plateau(fits.coefficients, np.maximum(sign * plateaus, 0) ** 0.5) for sign in (1, -1))
    step = _not_zero(bright.level - dark.level)
    noise = fits.noise_sd / np.abs(step) / np.sqrt(fits.density)

    # A slope in the light tilts each side by its level, and a halo tilts both alike.
    slope_variance = 36 * noise**2 / ((1 - _FLAT_SHARE) * reach[:, 0]) ** 3
    levels = (bright.level + dark.level) / step
    light_slope, light_variance = lighting(
        Tilts((bright.slope - dark.slope) / step, (bright.slope + dark.slope) / step, levels, slope_variance)
    )
    most_slope = _MOST_LIGHT_CHANGE / reach[:, 0]
    light_slope = np.clip(light_slope, -most_slope, most_slope)
    light = 1 + light_slope[:, None] * np.clip(spline.KNOTS_PX, -2 * reach, 2 * reach)
    rises = np.diff(fits.coefficients / light) * window
    rises /= _not_zero(rises.sum(axis=1))[:, None]
    rim_rise = (dark.slope + bright.slope - light_slope * (dark.level + bright.level)) / 2 / step * reach_px
    in_wings = np.maximum(1 - np.abs(np.abs(spline.STEPS_PX) / reach - _WING_SHARE) / _WING_HALF_WIDTH, 0)
    wing_rise = np.sum(rises * in_wings, axis=1) / np.maximum(in_wings @ _SPACING_PX, 1e-9) * reach_px

    steps = spline.transforms(spline.unit_steps(), cycles_px)
    real, imaginary = rises @ steps.real, rises @ steps.imag
    modulus = np.hypot(real, imaginary)
    resolved_px = _SPACING_PX[:, None] / (1 + (2 * np.outer(_SPACING_PX, cycles_px)) ** 8)
    variance = (noise[:, None] * 2 * np.pi * cycles_px) ** 2 * (window**2 @ resolved_px) / 2
    light_lever = 0.8 * reach[:, 0] * levels
    scale_variance = light_variance * light_lever**2 + 6 * noise**2 / reach[:, 0]
    # Noise across the transform's own phase only ever adds to its modulus.
    sfr = np.sqrt(np.maximum(modulus**2 - variance, 0))
    sd = np.sqrt(variance + scale_variance[:, None] * sfr**2 * (cycles_px > 0))

    near = rises * np.clip(2 - np.abs(spline.STEPS_PX) / (_NEAR_SHARE * reach), 0, 1)
    gravity_px = near @ spline.STEPS_PX / _not_zero(near.sum(axis=1))

    top = np.maximum(dark.level, bright.level)
    profile = rises.cumsum(axis=1)
    returns = np.max(np.maximum.accumulate(profile, axis=1) - profile, axis=1)
    unsettled = np.abs(rim_rise) > _MOST_RIM_RISE + 1.5 * np.sqrt(slope_variance) * reach_px
    reasons = {
        Flag.UNSLANTED: fits.poorly_phased,
        Flag.SATURATED: top + _CLIPPING_SDS * fits.noise_sd >= CLIPPED_SHARE * full_scale,
        Flag.FAINT: (noise * _LEAST_SIGNAL_TO_NOISE > 1) | (np.abs(step) < _LEAST_CONTRAST * top),
        Flag.CROWDED: unsettled | (returns > _MOST_RETURN),
    }
    flags = np.select(list(reasons.values()), list(map(int, reasons)))
    return Responses(
        sfr,
        sd,
        np.arctan2(imaginary, real),
        rim_rise,
        wing_rise,
        step / _not_zero(bright.level + dark.level),
        gravity_px,
        rises @ spline.STEPS_PX - gravity_px,
        noise * np.sqrt(6 * _NEAR_SHARE * reach[:, 0]),
        flags,
    )


class _Plateau(NamedTuple):
    level: Array
    slope: Array


def _plateau(coefficients: Array, weights: Array) -> _Plateau:
    weights = weights / weights.sum(axis=1, keepdims=True)
    offsets_px = spline.KNOTS_PX - (weights @ spline.KNOTS_PX)[:, None]
    slope = np.sum(weights * offsets_px * coefficients, axis=1) / np.sum(weights * offsets_px**2, axis=1)
    return _Plateau(np.sum(weights * coefficients, axis=1), slope)


def _not_zero(values: Array) -> Array:
    return np.where(np.abs(values) > 1e-9, values, 1e-9)
