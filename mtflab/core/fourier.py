"""Transforms that analysis and simulation share. Tests hold them to their definitions."""

import math

import numpy as np
import scipy

from mtflab.core.arrays import Array


def phasors(cycles: Array) -> Array:
    """exp(-2πi·cycles) as complex64; the real functions are several times faster than `np.exp`."""
    angles = np.float32(-2 * np.pi) * cycles.astype(np.float32, copy=False)
    waves = np.empty(angles.shape, np.complex64)
    waves.real, waves.imag = np.cos(angles), np.sin(angles)
    return waves


def phasor_ramps(first_px: Array, count: int, cycles_px: Array, step_px: int = 1) -> Array:
    """(point, count, frequency): the `phasors` of evenly spaced offsets, times (point, frequency) cycles.

    Products of a coarse and a fine ramp cost a fraction of a sine and a cosine for each.
    """
    fine_count = math.isqrt(count)
    fine_px, coarse_px = (
        step_px * np.arange(*span, dtype=np.float32) for span in ((fine_count,), (0, count, fine_count))
    )
    fine, coarse = (
        phasors(one[..., None] * cycles_px[:, None]) for one in (fine_px, first_px[:, None] + coarse_px)
    )
    ramps = coarse[:, :, None] * fine[:, None]
    return ramps.reshape(len(ramps), -1, ramps.shape[-1])[:, :count]


def disc_otf(diameter_px: float | Array, cycles_px: Array) -> Array:
    """Of a uniform disc, such as a pinhole's geometric image."""
    argument = np.maximum(np.pi * diameter_px * cycles_px, 1e-9)
    return 2 * scipy.special.j1(argument) / argument


def ellipse_otf(axes_px: Array, fx_per_px: Array, fy_per_px: Array) -> Array:
    """Of a disc that is stretched so that two square diameters become the complex `axes_px` (2, ...)."""
    return disc_otf(1.0, np.hypot(*(axis.real * fx_per_px + axis.imag * fy_per_px for axis in axes_px)))


def diffraction_limit(shares_of_cut_off: Array) -> Array:
    """The MTF of a round pupil without aberrations. Its cut-off is 1 / (wavelength · f-number)."""
    shear = np.minimum(shares_of_cut_off, 1)
    return (np.arccos(shear) - shear * np.sqrt(1 - shear * shear)) * (2 / np.pi)
