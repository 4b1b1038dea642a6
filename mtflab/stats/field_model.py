"""MTF over the field, from points or from edges: smooth terms, then terms that are fitted and thrown away."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.stats.bases import cosine_bands, field_places, harmonics, polynomials, products, rings, turns
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge, RidgeFit
from mtflab.stats.robust import RobustFit, robust_fit

# Frequencies within a band, in cycles per pixel, are smoothed alike.
_BAND_EDGES = (0.0, 0.06, 0.11, 0.18, 0.32, np.inf)
_JUDGED_CYCLES_PX = 0.2
_MOST_WAVES = 120
_FEWEST_FOR_FINE_RINGS = 100
_NEIGHBOURS = 20
# A field is never known to be flat just because few samples say so.
_LEAST_TREND_SD, _LEAST_RING_SD, _LEAST_WAVE_SD = 0.1, 0.01, 0.01
# Nor to run straight on at its rim: this is how sharply real designs turn there.
# See docs/methods/uncertainty.md.
_LEAST_TURN_SD = 0.01
# From just inside the outermost samples on, the MTF may change unseen by this much per half-diagonal.
_UNSEEN_SLOPE, _UNSEEN_FROM = 0.4, 0.03
_EDGE_REACH = 0.02  # beyond its middle
# Between the samples, a fit rounds the turn off by this much.
_UNSEEN_BETWEEN, _TURNING_HEIGHTS = 0.003, (0.75, 0.9)
# Errors of response and of position, as found on simulated benches and charts.
# Each is (least sd, share of the MTF). A core takes the sensor nearer to clipping than an edge does.
_POINT_RESPONSE_SDS, _EDGE_RESPONSE_SDS = (0.0012, 0.0025), (0.0009, 0.001)


@dataclass(frozen=True)
class FittedValues:
    """Each (place, ..., frequency), as the values were."""

    value: Array
    variance: Array
    cleaned: Array  # the samples, less the terms that are thrown away
    sample_variance: Array


class BandedRidgeModel:
    def __init__(
        self,
        geometry: Geometry,
        xy_px: Array,
        cycles_px: Array,
        nuisance: Sequence[Array],
        least_nuisance_sds: Callable[[Array], Array | list[float]],
        *,
        site_count: int,
        of_points: bool,
    ) -> None:
        """`least_nuisance_sds` bounds the first blocks' priors, given a mask of frequencies. `site_count` is
        the number of distinct places. Points give a phase too, and finer rings than edges, which are long.
        """
        self._geometry, self._cycles_px, self._of_points = geometry, cycles_px, of_points
        self._has_fine_rings = site_count >= _FEWEST_FOR_FINE_RINGS
        self._wave_count = min(_MOST_WAVES, site_count // 2 + 10)
        self._least_nuisance_sds = least_nuisance_sds
        self.places = field_places(geometry, *xy_px[:, :2].T)[0]
        self.neighbours = nearest(self.places, _NEIGHBOURS)
        self.judged = (cycles_px > 0) & (cycles_px <= max(_JUDGED_CYCLES_PX, cycles_px[1]))
        smooth = self._smooth_blocks(xy_px)
        self.blocks, self._smooth_count = [*smooth, *nuisance], len(smooth)
        self.at_samples = np.hstack(smooth)

    def least_sds(self, band: Array) -> Array:
        least, nuisance = np.zeros(len(self.blocks)), self._least_nuisance_sds(band)
        felt = self._felt(band)
        least[:4] = _LEAST_TREND_SD, _LEAST_WAVE_SD, _LEAST_RING_SD * felt, _LEAST_TURN_SD * felt
        least[self._smooth_count :][: len(nuisance)] = nuisance
        return least

    def weighed(
        self, targets: Array, variance: Array, rounds: int, start: tuple[Ridge, RidgeFit] | None = None
    ) -> RobustFit:
        """Of (sample, column) values at the `judged` frequencies."""
        targets, least_sds = targets - np.median(targets, axis=0), self.least_sds(self.judged)
        return robust_fit(
            self.blocks, targets, variance, least_sds, rounds=rounds, neighbours=self.neighbours, start=start
        )

    def fitted(
        self, ridge: Ridge, values: Array, xy_px: Array, start: RidgeFit | None = None
    ) -> FittedValues:
        """`values` are (sample, ..., frequency). Those at frequency 0 are left at 0."""
        features, fit = np.hstack(self._smooth_blocks(xy_px)), start
        value, variance = np.zeros((2, len(xy_px), *values.shape[1:]))
        cleaned, sample_variance = np.zeros((2, *values.shape))
        nuisance = ridge.features[:, self.at_samples.shape[1] :]
        sample_scale = 1 / np.where(ridge.weights > 0, ridge.weights, np.nan)
        for low, high in pairwise(_BAND_EDGES):
            if not (band := (self._cycles_px > low) & (self._cycles_px <= high)).any():
                continue
            targets = values[..., band].reshape(len(values), -1)
            mean = np.average(targets, axis=0, weights=ridge.weights)
            fit = ridge.fit(targets - mean, self.least_sds(band), start=fit)
            for into, columns in (
                (value, mean + fit.predict(features)),
                (variance, np.outer(fit.relative_variance(features), fit.noise_variance)),
                (cleaned, targets - nuisance @ fit.coefficients[self.at_samples.shape[1] :]),
                (sample_variance, np.outer(sample_scale, fit.noise_variance)),
            ):
                into[..., band] = columns.reshape(*into.shape[:-1], -1)
        return FittedValues(value, variance, cleaned, sample_variance)

    def unseen_sd(self, value: Array, xy_px: Array, used: Array) -> Array:
        """Of `value` (place, ..., frequency), where the field may turn beyond the outermost samples."""
        heights, own = (
            np.hypot(*places.T) for places in (field_places(self._geometry, *xy_px.T)[0], self.places[used])
        )
        # One sample alone cannot show a turn.
        reach = np.sort(own)[-3:].mean() + (0 if self._of_points else _EDGE_REACH)
        sd = np.hypot(_UNSEEN_SLOPE * np.maximum(heights - reach + _UNSEEN_FROM, 0), _UNSEEN_BETWEEN)
        return (sd * np.interp(heights, _TURNING_HEIGHTS, [0, 1]) * per_blur(value).T).T

    def _felt(self, band: Array) -> float:
        """Blur changes the MTF least at the lowest frequencies."""
        return min(float(self._cycles_px[band].mean()) / 0.12, 1)

    def _smooth_blocks(self, xy_px: Array) -> list[Array]:
        """Rings, since a lens is nearly round, and turns at its rim; waves, for what is not round; and terms
        for the centre, where the two directions turn on the spot.

        There the real part of an OTF has only even harmonics of the angle, and the imaginary part odd ones.
        """
        places, half_sides = field_places(self._geometry, *xy_px.T)
        radius, angles = np.hypot(*places.T)[:, None], harmonics(places, 4)
        trend = np.hstack([polynomials(places, 2) * [1, 0.3, 0.3, 0.4, 0.3, 0.4], radius**2, radius**4])
        slowest, *waves = cosine_bands(places, half_sides, self._wave_count, bands=3)
        bumps = np.exp(-0.5 * (radius / np.array([0.15, 0.4])) ** 2) * [0.4, 1]
        even = np.hstack([products(angles[:, [1, 5]], bumps), angles[:, [3, 7]] * bumps[:, 1:] / 3])
        odd = [
            products(angles[:, [0, 4]], bumps),
            angles[:, [2, 6]] * bumps[:, 1:] / 3,
            radius,
            3 * bumps * radius,
        ]
        blocks = [trend, slowest, rings(radius, 2, 10), turns(radius), *waves, even]
        if self._has_fine_rings and not self._of_points:
            blocks.append(rings(radius, 10, 16))
        elif self._has_fine_rings:
            off_centre = products(angles[:, [0, 4]], rings(radius, 3, 14, falloff=1) * radius)
            blocks += [rings(radius, 10, 30) * (0.3 + radius), off_centre]
        return [*blocks, np.hstack(odd)] if self._of_points else blocks


def per_blur(value: Array) -> Array:
    """How much an MTF feels a change of blur: most at 0.5, where this is 1."""
    return 2 * np.sqrt(np.clip(value * (1 - value), 0, None))


def response_sd(value: Array, of_points: bool = False) -> Array:
    least, share = _POINT_RESPONSE_SDS if of_points else _EDGE_RESPONSE_SDS
    return np.hypot(least, share * value)
