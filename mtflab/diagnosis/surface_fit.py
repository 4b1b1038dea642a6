"""A smooth surface for each direction through the best focus of scattered points."""

import math

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.core.coordinates import Geometry
from mtflab.diagnosis.grid import nearest_nodes, node_heights, sum_sd
from mtflab.diagnosis.peaks import Peaks
from mtflab.results.aberrations import Quantity
from mtflab.stats.bases import field_places, polynomials, products

# Priors, in ranges of the best focus. The terms that a round, tilted field lacks are expected to be small.
_MAIN_SD, _LOPSIDED_SD = 30.0, 0.15
_REWEIGHTINGS = 3
_OUTLIER_SDS = 2.5
_KNOTS = np.arange(0.1, 1, 0.05)  # in corner distances
_LOPSIDED_RIPPLE = 0.3  # of the round one: decentring moves the ripple, which adds its slope on one side


class SurfaceFit:
    """A plane, powers of r² up to `order`, and the lopsided terms of a decentred lens.

    With `ripple`, a spline in r is added, whose bends may be about so many ranges of the best focus.
    """

    def __init__(
        self, places_px: Array, peaks: Peaks, geometry: Geometry, order: int, ripple: float = 0
    ) -> None:
        self._geometry, self._order, self._ripple = geometry, order, ripple
        known = np.isfinite(peaks.focus + peaks.sd)
        self._nodes = nearest_nodes(places_px[np.nonzero(known)[0]], geometry)
        rows = self.terms_at(field_places(geometry, *places_px.T)[0])[known]
        focus, random, systematic, sd = (plane[known] for plane in (*peaks[:3], peaks.sd))

        prior_sds = np.full((rows.shape[1] // 2, 2), _LOPSIDED_SD)
        prior_sds[: order + 2] = _MAIN_SD
        if ripple:
            prior_sds[-3 * len(_KNOTS) :] = ripple
        extent = np.ptp(np.quantile(focus, [0.02, 0.98])) + np.median(sd)
        prior = np.diag(np.append(0, (extent * prior_sds.ravel()) ** -2))
        variance = sd**2 + np.median(sd) ** 2 / 4
        weights = 1 / variance
        for _ in range(_REWEIGHTINGS):
            self._covariance = np.linalg.inv((rows.T * weights) @ rows + prior)
            self._shares = self._covariance @ rows.T * weights
            self._terms = self._shares @ focus
            misfit = focus - rows @ self._terms
            excess = max(robust_sd(misfit) ** 2 - np.median(variance), 0)
            weights = 1 / (variance + excess + (misfit / _OUTLIER_SDS) ** 2)
        variance = variance + excess
        freedom = _OUTLIER_SDS**2  # those weights are Student's
        self.log_evidence = -0.5 * float(
            np.sum(np.log(variance) + (freedom + 1) * np.log1p(misfit**2 / variance / freedom))
            + self._terms @ prior @ self._terms
            - np.linalg.slogdet(self._covariance)[1]
            - np.log(np.diag(prior)[1:]).sum()
        )
        # What neither the surface nor noise explains may be alike among neighbours.
        self._shared_sd = np.hypot(systematic, np.maximum(np.abs(misfit) - 2 * random, 0))

    def terms_at(self, places: Array) -> Array:
        """(place, direction, term). The two directions meet at the centre."""
        r2 = np.sum(places**2, axis=1, keepdims=True)
        cubic = polynomials(places, 3)
        plane, saddle = cubic[:, 1:3], np.column_stack([cubic[:, 3] - cubic[:, 5], 2 * cubic[:, 4]])
        lopsided = [saddle, saddle * r2, cubic[:, 6:], plane * r2**2]
        own = np.hstack([r2 ** np.arange(1, self._order + 1), plane, *lopsided])
        if self._ripple:
            # High orders and the barrel's edge bend the field most sharply far out.
            bends = _KNOTS**2 * np.maximum(np.sqrt(r2) - _KNOTS, 0) ** 2
            own = np.hstack([own, bends, _LOPSIDED_RIPPLE * products(bends, plane)])
        by_direction = [products(own, np.tile(which, (len(own), 1))) for which in np.eye(2)]
        return np.pad(np.stack(by_direction, axis=1), ((0, 0), (0, 0), (1, 0)), constant_values=1)

    def read(self, wanted: Array) -> Quantity:
        """Any sum of what `terms_at` gives."""
        shared = np.zeros_like(node_heights(self._geometry))
        np.add.at(shared, self._nodes, wanted @ self._shares * self._shared_sd)
        sd = math.hypot(math.sqrt(wanted @ self._covariance @ wanted), sum_sd(shared, self._geometry))
        return Quantity(float(wanted @ self._terms), sd)
