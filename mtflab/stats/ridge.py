"""Bayesian ridge regression in which each block of features learns how much it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from mtflab.core.arrays import Array

_STRENGTH_RANGE = (1e-3, 1e9)
_UPDATES, _UPDATES_FROM_A_START = 7, 2


@dataclass(frozen=True)
class RidgeFit:
    """Columns are fitted separately, but share the blocks' strengths."""

    coefficients: Array  # (feature, column)
    noise_variance: Array  # (column,): of a sample of weight 1
    strengths: Array  # (block,): a coefficient's prior variance over the noise variance
    whitener: Array  # its Gram matrix is the posterior covariance, for unit noise

    def predict(self, features: Array) -> Array:
        """Features may stop short of the later blocks, which then count as nuisance terms."""
        return features @ self.coefficients[: features.shape[1]]

    def relative_variance(self, features: Array) -> Array:
        """(n,): the variance of `predict` over the noise variance."""
        spread = features.astype(np.float32) @ self.whitener[:, : features.shape[1]].T.astype(np.float32)
        return np.einsum("ij,ij->i", spread, spread).astype(float)


class Ridge:
    """Weighted samples of known features, ready for any number of fits."""

    def __init__(self, blocks: Sequence[Array], weights: Array) -> None:
        self.features = np.hstack(blocks)
        self.weights = weights
        self._block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        scaled = self.features * np.sqrt(weights)[:, None]
        self._gram = scaled.T @ scaled

    def fit(self, targets: Array, least_sds: Array | float = 0.0, start: RidgeFit | None = None) -> RidgeFit:
        """Maximise the evidence by MacKay's updates.

        `least_sds` (block,) bound the priors from below, in the targets' units: data cannot show that a
        term is absent where it cannot be told from another, and the variance must then say so.
        """
        weighted = targets * self.weights[:, None]
        projections = (weighted.T @ self.features).T
        energy = np.einsum("ij,ij->j", weighted, targets)
        count = int(np.count_nonzero(self.weights))
        strengths = start.strengths if start else np.full(self._block_of[-1] + 1, 100 / self.weights.mean())
        for _ in range(_UPDATES_FROM_A_START if start else _UPDATES):
            fit = self._solve(strengths, projections, energy, count)
            variances = np.einsum("ij,ij->j", fit.whitener, fit.whitener)
            determined = np.bincount(self._block_of, 1 - variances / strengths[self._block_of])
            power = np.bincount(self._block_of, np.mean(fit.coefficients**2 / fit.noise_variance, axis=1))
            step = power / np.maximum(determined, 1e-9) / strengths
            # A block that is not needed shrinks ever more slowly, so short steps down are stretched.
            step = np.where(step < 1, np.maximum(step**3, step / 3), step)
            lowest, highest = np.array(_STRENGTH_RANGE) / self.weights.sum()
            strengths = np.clip(
                np.maximum(strengths * step, least_sds**2 / fit.noise_variance.mean()), lowest, highest
            )
        return self._solve(strengths, projections, energy, count)

    def _solve(self, strengths: Array, projections: Array, energy: Array, count: int) -> RidgeFit:
        precision = self._gram.copy().T  # in Fortran's order, so that LAPACK works in place
        precision[np.diag_indices_from(precision)] += 1 / strengths[self._block_of]
        root = scipy.linalg.cholesky(precision, lower=True, overwrite_a=True, check_finite=False)
        whitener = scipy.linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        whitened = whitener @ projections
        unexplained = np.maximum(energy - np.einsum("ij,ij->j", whitened, whitened), 1e-12 * energy + 1e-30)
        return RidgeFit(whitener.T @ whitened, unexplained / count, strengths, whitener)
