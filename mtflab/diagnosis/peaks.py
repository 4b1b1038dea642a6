"""Where MTF peaks between the settings of a focus sweep."""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.results.mtf import MtfValues

_LEAST_PEAK = 0.1
_LEAST_FALL = 0.02
_LEAST_END_MTF = 0.25  # the false contrast of a blur disc stays below this
_RIVAL = 0.6  # of the peak
# Of the peak: the curve is fitted down to the first, and down to the second where that leaves few settings.
_TOP, _SKIRT = 0.55, 0.12
_SEARCH_POINTS = 41
_CURVE_SD = 0.005  # what the polynomial misses at a curve's top; settings with more error count for less
# What a polynomial of each degree misses of a real curve, in spacings of the sweep.
_SHAPE_ERRORS = {2: 0.05, 4: 0.008}


class Peaks(NamedTuple):
    """Each has the shape of one setting's values."""

    focus: Array  # NaN unless the curve is seen to fall on both sides, and has no second peak
    sd_random: Array
    sd_systematic: Array
    contrast: Array  # the curve's highest value, if it is seen to fall on both sides
    beyond: Array  # −1 or 1 where the curve has not yet fallen at the first or last setting, else 0

    @property
    def sd(self) -> Array:
        return np.hypot(self.sd_random, self.sd_systematic)


def find_peaks(focus: Array, curves: MtfValues) -> Peaks:
    """`focus` ascends, and the curves are (focus, ...)."""
    shape = curves.value.shape[1:]
    value, random, systematic = (plane.reshape(len(focus), -1).T for plane in curves)
    value = np.where(np.isfinite(random + systematic), value, np.nan)
    best = np.argmax(np.nan_to_num(value), axis=1)
    peak = np.take_along_axis(value, best[:, None], 1)
    fitted = _main_lobe(value, best, peak)
    falls: Array = np.any(fitted, axis=1)
    fitted &= ~_has_rival(value, random, best, peak)[:, None]
    # A cubic through four lopsided settings would take a wide foot for a skewed top.
    degrees = np.select([fitted.sum(axis=1) > 4, fitted.any(axis=1)], [4, 2])
    found = np.full((3, len(value)), np.nan)
    for degree in _SHAPE_ERRORS:
        if (these := degrees == degree).any():
            some = MtfValues(value[these], random[these], systematic[these])
            found[:, these] = _fit(focus, some, fitted[these], best[these], degree)
    high_ends = (value[:, [0, -1]] > np.maximum(peak - _LEAST_FALL, _LEAST_END_MTF)) & ~falls[:, None]
    planes = (*found, np.where(falls, peak[:, 0], np.nan), high_ends @ [-1, 1])
    return Peaks(*(plane.reshape(shape) for plane in planes))


def _has_rival(value: Array, sd: Array, best: Array, peak: Array) -> Array:
    """Whether a curve climbs again to near its peak. Chance then decides which of the two is higher."""
    from_best = np.arange(value.shape[1]) - best[:, None]
    after = np.fmin.accumulate(np.where(from_best > 0, value, peak), axis=1)
    before = np.fmin.accumulate(np.where(from_best < 0, value, peak)[:, ::-1], axis=1)[:, ::-1]
    climbed = value - np.minimum(before, after) > _LEAST_FALL + 2 * sd
    return np.any(climbed & (value > _RIVAL * peak), axis=1)


def _main_lobe(value: Array, best: Array, peak: Array) -> Array:
    """The settings around each best one that show its peak; none if it has no peak."""
    from_best = np.arange(value.shape[1]) - best[:, None]
    wanted = value > peak * np.select([np.abs(from_best) <= 1, np.abs(from_best) == 2], [0, _SKIRT], _TOP)
    after = np.logical_and.accumulate(wanted | (from_best < 0), axis=1) & (from_best > 0)
    before = np.logical_and.accumulate((wanted | (from_best > 0))[:, ::-1], axis=1)[:, ::-1] & (from_best < 0)
    falls = [np.any(side & (value < peak - _LEAST_FALL), axis=1, keepdims=True) for side in (before, after)]
    return (before | after | (from_best == 0)) & falls[0] & falls[1] & (peak > _LEAST_PEAK)


def _fit(focus: Array, curves: MtfValues, fitted: Array, best: Array, degree: int) -> list[Array]:
    value, sd = curves.value, curves.sd
    spacing = (focus[best + 1] - focus[best - 1]) / 2
    low, high = (
        pick(np.broadcast_to(focus, value.shape), axis=1, where=fitted, initial=start)
        for pick, start in ((np.min, np.inf), (np.max, -np.inf))
    )
    unit = (high - low) / 2
    x = (focus - focus[best, None]) / unit[:, None]
    value, sd = np.where(fitted, value, 1), np.where(fitted, sd, 0)
    # Near its top a peak is close to a Gaussian, whose logarithm is a parabola.
    weights, powers = np.where(fitted, value**2 / np.hypot(_CURVE_SD, sd * value), 0), np.arange(degree + 1)
    shares = np.linalg.pinv(x[..., None] ** powers * weights[..., None]) * weights[:, None]
    terms = np.einsum("cpf,cf->cp", shares, np.log(value))

    rows = np.arange(len(x))
    first, last = (x[rows, index] for index in (best - 1, best + 1))
    reach = np.maximum(0.3, np.maximum(-first, last))
    trials = np.linspace(
        np.maximum(-reach, (low - focus[best]) / unit),
        np.minimum(reach, (high - focus[best]) / unit),
        _SEARCH_POINTS,
        axis=1,
    )
    top = trials[rows, np.argmax(np.einsum("ctp,cp->ct", trials[..., None] ** powers, terms), axis=1)]
    slopes = powers * top[:, None] ** np.maximum(powers - 1, 0)
    bend = np.sum(terms * powers * (powers - 1) * top[:, None] ** np.maximum(powers - 2, 0), axis=1)
    bend = np.where(bend < -1e-3, bend, np.nan)
    step = np.sum(terms * slopes, axis=1) / bend
    top = np.where(np.abs(step) < 2 * reach / _SEARCH_POINTS, top - step, np.nan)
    pulls = np.einsum("cp,cpf->cf", slopes, shares) / value * (unit / bend)[:, None]
    random, systematic = (np.linalg.norm(pulls * np.where(fitted, sds, 0), axis=1) for sds in curves[1:])
    return [focus[best] + top * unit, random, np.hypot(systematic, _SHAPE_ERRORS[degree] * spacing)]
