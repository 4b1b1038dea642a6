"""Accuracy Maximization Analysis with Gaussian response models (AMA-Gauss).

Stimuli are (level, patch, feature) with unit norm, and filters are (filter, feature) with unit norm.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import OptimizeResult, minimize

from mtflab.config.vision import Response
from mtflab.core.arrays import Array

_STARTS = 3
_TRIAL_ITERATIONS, _ITERATIONS = 6, 20
_SEARCHED_PER_FILTER, _FEWEST_SEARCHED = 1.125, 12
_MOST_LEVELS, _MOST_PATCHES = 25, 480  # more make the search slower, and no better
_RIDGE = 0.3  # of the mean variance, with as many features as examples
_LEAST_ERROR = 1e-5  # of the levels' variance; a perfect score would have no logarithm


def moments(responses: Array, response: Response, weights: Array | None = None) -> tuple[Array, Array]:
    """Of (level, patch, filter): the means, and the covariances with the mean noise on their diagonals.

    `weights` are (level, patch, 1), with a mean of 1 in each level.
    """
    means = (responses if weights is None else weights * responses).mean(axis=1)
    spread = responses - means[:, None]
    squares = spread.mT @ (spread if weights is None else weights * spread)
    noise = response.fano * np.abs(responses).mean(axis=1) + response.var0
    return means, squares / responses.shape[1] + noise[..., None] * np.eye(means.shape[1])


def quadratic_terms(responses: Array) -> Array:
    """Every product of two of (1, r), in which a Gaussian's logarithm is linear."""
    padded = np.concatenate([np.ones_like(responses[:, :1]), responses], axis=1)
    return (padded[:, :, None] * padded[:, None, :]).reshape(len(padded), -1)


def gaussian_coefficients(means: Array, covariances: Array) -> Array:
    """(gaussian, term): with `quadratic_terms`, each log density, less a constant that all share."""
    count, size = means.shape
    from_mean = np.concatenate(
        [-means[:, :, None], np.broadcast_to(np.eye(size), (count, size, size))], axis=2
    )
    forms = from_mean.mT @ np.linalg.solve(covariances, from_mean)
    forms[:, 0, 0] += np.linalg.slogdet(covariances)[1]
    return -forms.reshape(count, -1) / 2


def squared_error(filters: Array, stimuli: Array, levels: Array, response: Response) -> tuple[float, Array]:
    """The mean squared error of the posterior mean, and its gradient by the filters."""
    level_count, patch_count, _ = stimuli.shape
    size, flat = len(filters), stimuli.reshape(level_count * patch_count, -1)
    responses = (flat @ (response.r_max * filters.T).astype(flat.dtype)).reshape(
        level_count, patch_count, size
    )
    means, covariances = moments(responses, response)
    centre = means.mean(axis=0)  # keeps the terms small enough for single precision
    centred, means = responses.reshape(-1, size) - centre, means - centre
    terms = quadratic_terms(centred)
    coefficients = gaussian_coefficients(means, covariances).astype(flat.dtype)
    posterior = coefficients @ terms.T
    posterior -= posterior.max(axis=0)
    np.exp(np.maximum(posterior, -30, out=posterior), out=posterior)
    posterior /= posterior.sum(axis=0)
    levels = levels.astype(flat.dtype)
    estimates = levels @ posterior
    errors = estimates - np.repeat(levels, patch_count)

    # Backwards: by each log density, then by the responses, both directly and through their moments.
    by_log = posterior * (levels[:, None] - estimates) * (errors * (2 / len(errors)))
    by_terms = (by_log.T @ coefficients[:, size + 1 :]).reshape(-1, size, size + 1)
    by_response = 2 * np.einsum("nij,nj->ni", by_terms, terms[:, : size + 1])
    sums = (by_log @ terms).reshape(level_count, size + 1, size + 1)
    total, precisions = sums[:, :1, :1], np.linalg.inv(covariances)
    first = sums[:, 1:, :1] - total * means[:, :, None]
    second = sums[:, 1:, 1:] - means[:, :, None] * sums[:, :1, 1:] - first * means[:, None, :]
    by_covariance = (precisions @ second @ precisions - total * precisions) / 2
    by_moments = (
        (precisions @ first).mT
        + 2 * (centred.reshape(responses.shape) - means[:, None]) @ by_covariance.astype(flat.dtype)
        + response.fano * np.sign(responses) * np.diagonal(by_covariance, axis1=1, axis2=2)[:, None]
    )
    by_response += by_moments.reshape(-1, size) / patch_count
    return float(np.mean(errors**2)), response.r_max * (by_response.T @ flat).astype(float)


def learn_filters(
    stimuli: Array, levels: Array, count: int, response: Response, rng: np.random.Generator
) -> Array:
    """In rank order: each pair is the best to add to those before it, from several starts.

    They come in pairs since one filter alone cannot tell both the size of a defocus and its sign.
    """
    basis = _discriminants(stimuli, max(round(_SEARCHED_PER_FILTER * count), _FEWEST_SEARCHED))
    stride = -(-len(levels) // _MOST_LEVELS)
    # During the search, a stimulus is its responses to the basis, and a filter is its mixture of the basis.
    stimuli, levels = stimuli[::stride, :_MOST_PATCHES] @ basis.T.astype(stimuli.dtype), levels[::stride]
    filters, overlaps = np.empty((0, len(basis))), basis @ basis.T

    def as_filters(unknowns: Array) -> tuple[Array, Array]:
        raw = unknowns.reshape(-1, len(basis))
        lengths = np.sqrt((raw @ overlaps * raw).sum(axis=1, keepdims=True))
        return raw / lengths, lengths

    def cost(unknowns: Array) -> tuple[float, Array]:
        added, lengths = as_filters(unknowns)
        error, gradient = squared_error(np.vstack([filters, added]), stimuli, levels, response)
        gradient = gradient[len(filters) :]
        along_sphere = (gradient - added @ overlaps * (gradient * added).sum(axis=1, keepdims=True)) / lengths
        error += _LEAST_ERROR * np.var(levels)
        return np.log(error), along_sphere.ravel() / error

    def descend(start: Array, iterations: int) -> OptimizeResult:
        return minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations})

    while len(filters) < count:
        size = min(2, count - len(filters)) * len(basis)
        starts = rng.standard_normal((_STARTS, size)) / np.sqrt(len(basis))
        best = min((descend(start, _TRIAL_ITERATIONS) for start in starts), key=lambda trial: trial.fun)
        pair = as_filters(descend(best.x, _ITERATIONS).x)[0]
        alone = [squared_error(np.vstack([filters, one]), stimuli, levels, response)[0] for one in pair]
        filters = np.vstack([filters, pair[np.argsort(alone)]])
    return filters @ basis


def _discriminants(stimuli: Array, count: int) -> Array:
    """The directions along which the levels' means differ most, against the spread within a level.

    Filters are sought among their mixtures. In the whole space the search would fit the examples' noise.
    """
    means = stimuli.mean(axis=1)
    spreads = (level - mean for level, mean in zip(stimuli, means, strict=True))
    within = np.sum([spread.T @ spread for spread in spreads], axis=0, dtype=float) / stimuli[..., 0].size
    within += _RIDGE * np.trace(within) / stimuli[..., 0].size * np.eye(len(within))
    return eigh(np.cov(means.T), within)[1].T[::-1][:count]
