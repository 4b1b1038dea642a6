"""The chart's own blur on the bright side of its edges, told from the lens's by its lopsidedness.

Ink swallows light that diffuses in the paper or paint beside it, and a raised frame casts a shadow. Both
dim the bright side next to the edge. A lens does not know which side is bright: its coma leans one way
in the field, whichever way an edge faces. So a tail that is always on the bright side is the chart's. Being
one-sided, its phase gives its loss of contrast too.
"""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.esfr.lighting import across_edges
from mtflab.esfr.response import Responses
from mtflab.stats.ridge import Ridge
from mtflab.stats.robust import student_weights

_TAILS_PX = (2.0, 2.8, 4.0, 5.6, 8.0)
_MOST_CYCLES_PX, _LEAST_SFR = 0.2, 0.2
_FEWEST_EDGES = 12
_LEAST_SHARE, _LEAST_SHADOW, _CLEAR_SDS = 0.015, 0.15, 3.0
_USUAL_COMA = 0.05  # as a tail's share. It counts as doubt where no edges face the other way
_COMA_LEFT = 0.07  # of strong coma, in what seems common to all edges


class Shading(NamedTuple):
    share: float  # of the step, that lies in the tail which all edges have
    mtf: Array  # (frequency,): of that tail
    shadowed: Array  # bool (edge,): it has far more, as a chart's rim does


def chart_shading(found: Responses, places: Array, normals: Array, cycles_px: Array) -> Shading:
    """No shading at all, unless the frame's edges show it beyond doubt."""
    shadowed = np.zeros(len(places), bool)
    readable = (cycles_px > 0) & (cycles_px <= _MOST_CYCLES_PX) & (found.sfr > _LEAST_SFR)
    readable = np.logical_and.accumulate(readable | (cycles_px == 0), axis=1) & readable
    good = (found.flags == 0) & (readable.sum(axis=1) >= 4)
    if good.sum() < _FEWEST_EDGES:
        return Shading(0.0, np.ones(len(cycles_px)), shadowed)
    weights = np.where(readable, found.sfr / (found.sd + 1e-4), 0)[good] ** 2
    fits = [_fit_tails(found.phase[good], weights, cycles_px, tail_px) for tail_px in _TAILS_PX]
    tail_px, best = min(zip(_TAILS_PX, fits, strict=True), key=lambda pair: pair[1].misfit)
    share, shadowed[good] = _of_the_chart(best, places[good], normals[good])
    return Shading(share, np.exp(share * _log_transfer(cycles_px, tail_px).real), shadowed)


def _log_transfer(cycles_px: Array, tail_px: float) -> Array:
    """Per share of the step, in an exponential tail on the bright side."""
    lag = 2j * np.pi * cycles_px * tail_px
    return -lag / (1 + lag)


class _Tails(NamedTuple):
    share: Array  # (edge,): coma's included
    variance: Array
    misfit: float  # of the edges' median phase, in which coma cancels


def _fit_tails(phase: Array, weights: Array, cycles_px: Array, tail_px: float) -> _Tails:
    def less_shift(values: Array) -> Array:
        slope = (weights * values) @ cycles_px / (weights @ cycles_px**2)
        return values - np.outer(slope, cycles_px)

    shape, phase = less_shift(_log_transfer(cycles_px, tail_px).imag), less_shift(phase)
    variance = 1 / np.sum(weights * shape**2, axis=1)
    share = np.sum(weights * shape * phase, axis=1) * variance
    residuals = (phase - share[:, None] * shape) * np.sqrt(weights)
    return _Tails(share, variance, float(np.sum(np.median(residuals, axis=0) ** 2)))


def _of_the_chart(tails: _Tails, places: Array, normals: Array) -> tuple[float, Array]:
    """The share that is common to all edges, and which of them stand far above it."""
    coma = across_edges(places, normals)[:2]
    blocks, residuals = [np.ones((len(places), 1)), *coma], tails.share - np.median(tails.share)
    one, lopsided = np.ones((1, 1)), np.zeros(len(places))
    for _ in range(4):
        # Strong coma is no small tail, and fits the model only roughly.
        variance = tails.variance + robust_sd(residuals) ** 2 + lopsided**2
        ridge = Ridge(blocks, student_weights(residuals**2, variance))
        fit = ridge.fit(tails.share[:, None], np.array([1, _USUAL_COMA, 0]))
        common, fitted = fit.predict(one).item(), fit.predict(ridge.features)[:, 0]
        residuals, lopsided = tails.share - fitted, fitted - common
    common_variance = fit.relative_variance(one) * fit.noise_variance + _COMA_LEFT**2 * np.mean(lopsided**2)
    shadowed = residuals > np.maximum(_CLEAR_SDS * np.sqrt(variance), _LEAST_SHADOW)
    return common if common > max(_LEAST_SHARE, _CLEAR_SDS * common_variance.item() ** 0.5) else 0.0, shadowed
