"""From spectra to defocus: filter responses, Bayes' rule over Gaussian models, and credible intervals."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri

from mtflab.core.arrays import Array
from mtflab.defocus.ama import gaussian_coefficients, quadratic_terms

COVERAGES = (0.68, 0.9)
_SUBDIVISIONS = 6
_INTERPOLATION_VARIANCE = 0.12  # of a bend's square, midway between two levels
_CONSTANT = 2.4  # about twice a log spectrum's RMS distance from the mean


class Estimates(NamedTuple):
    """Of each patch. Lengths are in µm, and are sizes alone where the decoder is not `signed`."""

    mean_um: Array
    sd_um: Array
    intervals_um: Array  # (patch, coverage, low/high)
    beyond: Array  # the probability that defocus exceeds the decoder's reach
    misfit: Array  # squared Mahalanobis distance from the likeliest level's responses


def unit_stimuli(spectra: Array, mean_spectrum: Array) -> Array:
    """With a constant as their last element, so that unit length does not hide how steep a spectrum is."""
    constant = np.full_like(spectra[..., :1], _CONSTANT * np.sqrt(spectra.shape[-1]))
    stimuli = np.concatenate([spectra - mean_spectrum, constant], axis=-1)
    return stimuli / np.linalg.norm(stimuli, axis=-1, keepdims=True)


@dataclass(frozen=True)
class Decoder:
    """For one part of the field. Levels lie alike on both sides of focus; those past `reach_um` only warn."""

    mean_spectrum: Array = field(repr=False)  # (feature,)
    filters: Array = field(repr=False)  # (filter, feature + 1), in rank order, times r_max
    levels_um: Array = field(repr=False)
    means: Array = field(repr=False)  # (level, filter)
    covariances: Array = field(repr=False)  # (level, filter, filter)
    priors: Array = field(repr=False)  # (level,), in proportion to each one's probability
    reach_um: float
    # Responses vary far more in some scenes than in others. A mixture of Gaussians that differ only in width
    # is Student's t, with these degrees of freedom.
    freedom: float = np.inf
    # The rest is set on scenes and levels that the filters and the Gaussians have not seen.
    signed: bool = True
    temperature: float = 1.0  # divides the log likelihoods
    masses: tuple[float, ...] = COVERAGES  # of the posterior, in the intervals that cover `COVERAGES`
    most_misfit: float = np.inf
    model_sd_um: float = 0.0  # widens the intervals by what a real lens may differ from its model

    def responses(self, spectra: Array) -> Array:
        return unit_stimuli(spectra, self.mean_spectrum) @ self.filters.T

    @cached_property
    def _fine(self) -> tuple[Array, Array, Array, Array]:
        """Levels between the trained ones, with their models' coefficients, log determinants and priors."""
        known = np.arange(len(self.levels_um))
        wanted = np.linspace(0, known[-1], known[-1] * _SUBDIVISIONS + 1)
        # A straight line between covariances stays positive definite.
        covariances = make_interp_spline(known, self.covariances, k=1)(wanted)
        levels_um = np.interp(wanted, known, self.levels_um)
        means = CubicSpline(self.levels_um, self.means)(levels_um)
        variances = make_interp_spline(known, self._curvature_covariances(), k=1)(wanted)
        covariances += _INTERPOLATION_VARIANCE * np.sin(np.pi * wanted)[:, None, None] ** 2 * variances
        priors = np.interp(wanted, known, self.priors)
        return levels_um, gaussian_coefficients(means, covariances), np.linalg.slogdet(covariances)[1], priors

    def _curvature_covariances(self) -> Array:
        """How the means bend around each level, as a covariance. Between levels they are as doubtful."""
        gaps_um = np.diff(self.levels_um)[:, None]
        turns = np.diff(np.diff(self.means, axis=0) / gaps_um, axis=0)
        bends = np.pad(turns / (1 / gaps_um[:-1] + 1 / gaps_um[1:]), [(1, 1), (0, 0)], "edge")
        return gaussian_filter1d(bends[:, :, None] * bends[:, None, :], 1, axis=0)

    def posterior(self, spectra: Array) -> "Posterior":
        levels_um, coefficients, log_determinants, priors = self._fine
        logs = quadratic_terms(self.responses(spectra).astype(float)) @ coefficients.T
        misfits = np.maximum(-2 * logs - log_determinants, 0)
        if np.isfinite(self.freedom):
            tails = (self.freedom + len(self.filters)) * np.log1p(misfits / self.freedom)
            logs = -(log_determinants + tails) / 2
        best, misfit = logs.max(axis=1), misfits[np.arange(len(logs)), logs.argmax(axis=1)]
        # The floor keeps a patch that lies wholly beyond reach from dividing by zero.
        shares = priors * np.exp(np.maximum((logs - best[:, None]) / self.temperature, -60))
        within = np.abs(levels_um) <= self.reach_um * (1 + 1e-6)
        beyond = shares[:, ~within].sum(axis=1) / shares.sum(axis=1)
        levels_um, shares = levels_um[within], shares[:, within]
        if not self.signed:
            middle = len(levels_um) // 2
            levels_um, shares = levels_um[middle:], shares[:, middle:] + shares[:, middle::-1]
            shares[:, 0] /= 2
        return Posterior(levels_um, shares / shares.sum(axis=1, keepdims=True), beyond, misfit)

    def estimate(self, spectra: Array) -> Estimates:
        posterior = self.posterior(spectra)
        mean_um = posterior.shares @ posterior.levels_um
        sd_um = np.sqrt(np.maximum(posterior.shares @ posterior.levels_um**2 - mean_um**2, 0))
        ends = [[posterior.quantile_um((1 + side * mass) / 2) for side in (-1, 1)] for mass in self.masses]
        intervals_um: Array = np.transpose(ends, (2, 0, 1))
        middles_um = intervals_um.mean(axis=2, keepdims=True)
        added_um = self.model_sd_um * ndtri((1 + np.array(COVERAGES)[:, None]) / 2)
        intervals_um = middles_um + np.hypot(intervals_um - middles_um, added_um) * [-1, 1]
        intervals_um = intervals_um if self.signed else np.maximum(intervals_um, 0)
        return Estimates(mean_um, sd_um, intervals_um, posterior.beyond, posterior.misfit)


@dataclass(frozen=True)
class Posterior:
    """Each level's share is spread evenly over the cell around it."""

    levels_um: Array
    shares: Array  # (patch, level)
    beyond: Array
    misfit: Array

    @cached_property
    def _edges_um(self) -> Array:
        return np.concatenate(
            [self.levels_um[:1], (self.levels_um[1:] + self.levels_um[:-1]) / 2, self.levels_um[-1:]]
        )

    @cached_property
    def _below(self) -> Array:
        return np.cumsum(self.shares, axis=1) - self.shares

    def quantile_um(self, share: float) -> Array:
        patches, cells = np.arange(len(self.shares)), (self._below <= share).sum(axis=1) - 1
        part = np.clip((share - self._below[patches, cells]) / self.shares[patches, cells], 0, 1)
        return self._edges_um[cells] + part * np.diff(self._edges_um)[cells]

    def at(self, defocus_um: Array) -> tuple[Array, Array]:
        """For one value per patch: its cell's share, and the share of all that lies below it."""
        position = np.interp(defocus_um, self._edges_um, np.arange(len(self._edges_um)))
        patches, cells = (
            np.arange(len(self.shares)),
            np.minimum(position.astype(int), len(self.levels_um) - 1),
        )
        share = self.shares[patches, cells]
        return share, self._below[patches, cells] + (position - cells) * share
