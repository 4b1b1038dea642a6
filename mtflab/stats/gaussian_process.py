"""Gaussian-process regression over the image field, for noisy readings at scattered places.

Places are (x, y) from the centre, in corner distances. A lens is mostly a function of the radius, plus a
smooth lopsided part from tilt and decentring. Errors are partly each reading's own and partly shared by
neighbours, as when they look at the same soft object.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from mtflab.core.arrays import Array


class Scales(NamedTuple):
    """Amplitudes are in units of the values, noises in stated sd, and lengths in corner distances."""

    radial_amplitude: float = 0.1
    radial_length: float = 0.78
    lopsided_amplitude: float = 0.025
    lopsided_length: float = 1.17
    own_noise: float = 0.55
    shared_noise: float = 0.35


# Log-normal priors about the default scales keep a few readings from explaining their noise as the lens.
_PRIOR_WIDTHS = np.array([0.8, 0.35, 0.9, 0.35, 0.5, 0.6])
_SHARED_NOISE_LENGTH = 0.16
_MEAN_AMPLITUDE = 1.0
_SEARCH_STEPS = (1.0, 1.0, 0.5, 0.25)  # in prior widths


class GaussianProcess:
    """The posterior is linear in the values, so one fit smooths every frequency alike."""

    def __init__(self, places: Array, sd: Array, scales: Scales) -> None:
        self.places, self.scales = places, scales
        squares = _squared_distances(places, places)
        correlation = np.exp(-squares / (2 * _SHARED_NOISE_LENGTH**2))
        self._noise = np.outer(sd, sd) * (
            scales.own_noise**2 * np.eye(len(sd)) + scales.shared_noise**2 * correlation
        )
        self._factor = linalg.cho_factor(self.covariance(places) + self._noise, check_finite=False)

    @classmethod
    def fit(cls, places: Array, values: Array, sd: Array) -> "GaussianProcess":
        """With the most probable scales, found by a search along each in turn."""

        def trial(offsets: Array) -> tuple[float, GaussianProcess]:
            process = cls(places, sd, Scales(*(np.exp(offsets * _PRIOR_WIDTHS) * Scales()).tolist()))
            return process.negative_log_likelihood(values) + float(offsets @ offsets) / 2, process

        offsets = np.zeros(len(_PRIOR_WIDTHS))
        least, best = trial(offsets)
        for step in _SEARCH_STEPS:
            for direction in step * np.eye(len(offsets)):
                for change in (direction, -direction):
                    cost, process = trial(offsets + change)
                    if cost < least:
                        least, best, offsets = cost, process, offsets + change
                        break
        return best

    def covariance(self, others: Array) -> Array:
        """Of the lens, between `others` and the readings' places."""
        scales = self.scales
        radii, other_radii = (np.hypot(*places.T) for places in (self.places, others))
        radial = _matern(np.abs(_flattened(other_radii)[:, None] - _flattened(radii)) / scales.radial_length)
        lopsided = _matern(np.sqrt(_squared_distances(others, self.places)) / scales.lopsided_length)
        return (
            _MEAN_AMPLITUDE**2 + scales.radial_amplitude**2 * radial + scales.lopsided_amplitude**2 * lopsided
        )

    def negative_log_likelihood(self, values: Array) -> float:
        """The negative log marginal likelihood, but for a constant."""
        return float(values @ self._solve(values) / 2 + np.log(np.diag(self._factor[0])).sum())

    def predict(self, places: Array) -> tuple[Array, Array]:
        """(weights, sd): `weights @ values` is the posterior mean at `places`."""
        covariance = self.covariance(places)
        weights = self._solve(covariance.T).T
        prior = _MEAN_AMPLITUDE**2 + self.scales.radial_amplitude**2 + self.scales.lopsided_amplitude**2
        return weights, np.sqrt(np.maximum(prior - (weights * covariance).sum(1), 0))

    def left_out(self, values: Array) -> tuple[Array, Array]:
        """Each reading minus what the others predict of it, and the sd of that difference."""
        precision = self._solve(np.eye(len(values)))
        return precision @ values / np.diag(precision), np.diag(precision) ** -0.5

    def _solve(self, right: Array) -> Array:
        return linalg.cho_solve(self._factor, right, check_finite=False)


def _matern(lengths: Array) -> Array:
    """Of order 5/2. A Gaussian correlation is too smooth for the corners of a fast lens."""
    scaled = np.sqrt(5) * lengths
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _flattened(radii: Array) -> Array:
    """A lens is level at its centre, and changes fastest towards its corners."""
    return radii**1.25


def _squared_distances(places: Array, others: Array) -> Array:
    return (places[:, 0, None] - others[:, 0]) ** 2 + (places[:, 1, None] - others[:, 1]) ** 2
