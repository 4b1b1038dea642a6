"""Smooth models of the edges' MTF, with their errors and the places for which they have evidence."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.spatial import KDTree

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.far_light import narrowness_sd
from mtflab.esfr.readings import MOST_OBLIQUE_DEG, EdgeReadings
from mtflab.results.terms import Term
from mtflab.stats.angular_model import AngularModel
from mtflab.stats.bases import field_places, polynomials
from mtflab.stats.evidence import near_samples
from mtflab.stats.field_model import BandedRidgeModel, per_blur, response_sd
from mtflab.stats.frame_sets import compared_columns
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge

FEWEST_EDGES = 5  # in a direction
_REWEIGHINGS = 4
_LEAST_MISFIT = 0.003  # of a printed or cut edge
_NEIGHBOURS, _ALIKE_NEIGHBOURS = 16, 6
SHADING_SD = 0.4  # of the share corrected for: a real tail is not exponential, nor wholly on one side
# What is left, per squared sine, of the difference that an edge's angle makes. Halos leave the most.
OBLIQUE_SD = 0.1
# Assumed, in half-diagonals: beyond this distance from any edge, the MTF may change unseen at this rate.
_BRIDGED, _UNSEEN_SLOPE = 0.06, 0.4
_SAME_SITE = 0.01  # in half-diagonals
# Edges 45° apart give the series in the angle up to its second term. The rest is for a hand's error.
MOST_ANGULAR_GAP_DEG = 55.0
_APART_AT_RIGHT_ANGLES = 0.6  # in half-diagonals: edges that far apart are as unlike as crossed ones


class EdgeModel(ABC):
    """A query is a place, and the unit vector along which contrast is wanted there."""

    _SHARED_MISFIT = 0.0  # the share of the nearest edges' misfit, beyond their noise, that is the model's

    def __init__(self, geometry: Geometry, edges: EdgeReadings, cycles_px: Array) -> None:
        self.geometry, self.edges = geometry, edges
        self.places = field_places(geometry, *edges.xy_px.T)[0]
        self._sites = _site_numbers(self.places)
        self._site_count = len(np.unique(self._sites))
        trend = np.hstack([polynomials(self.places, 1), np.sum(self.places**2, axis=1, keepdims=True)])
        # A square's inner and outer edges may differ, as under coma with a response that is not quite linear.
        outwards = np.sum(edges.normal * self.places, axis=1, keepdims=True)
        self._model = self._field_model(cycles_px, trend, outwards * trend)
        self.weights, self._sd_scale = np.ones(len(trend)), 1.0

    def reweigh(self, values: Array) -> None:
        """Weighs each edge by how well its neighbourhood fits, and drops those that fit far worse."""
        judged, rim_rise = self._model.judged, self.edges.rim_rise
        # Something besides noise, such as a neighbour's glare, shows in a profile that has not settled.
        unsettled = (rim_rise - np.median(rim_rise[self._model.neighbours], axis=1)) ** 2
        variance = np.mean(self.edges.sd[:, judged] ** 2, axis=1) + unsettled
        variance += narrowness_sd(self.edges, self._model.neighbours) ** 2
        robust = self._model.weighed(values[:, judged], variance + _LEAST_MISFIT**2, _REWEIGHINGS)
        self.weights, self._ridge = robust.weights, Ridge(self._model.blocks, robust.weights)
        self._misfit = np.maximum(np.mean(robust.residuals**2, axis=1) - variance, 0) * (self.weights > 0)
        # More frames average the noise away, but show the same flaws again.
        repeats = len(values) / self._site_count
        self._sd_scale = np.sqrt(
            1 + (repeats - 1) * robust.flaws / (robust.flaws + np.median(variance) + 1e-12)
        )

    def fitted(self, values: Array, xy_px: Array, axes: Array) -> tuple[Array, Array]:
        """The field and its random sd: each (place, frequency)."""
        fitted = self._model.fitted(self._ridge, values, self._query(xy_px, axes))
        fitted.value[:, 0] = 1
        return fitted.value.clip(0, 1), np.sqrt(fitted.variance) * self._sd_scale

    def systematic_sds(
        self, value: Array, xy_px: Array, axes: Array, far_light_sd: Array
    ) -> dict[Term, Array]:
        places = field_places(self.geometry, *xy_px.T)[0]
        near, obliquity = self._alike(places, axes)
        gap = np.linalg.norm(places[:, None] - self.places[near], axis=-1).min(axis=1, keepdims=True)
        gap_sd = _UNSEEN_SLOPE * np.maximum(gap - _BRIDGED, 0)
        misfit_sd = self._SHARED_MISFIT * np.sqrt(self._misfit[near].mean(axis=1, keepdims=True))
        gap_sd = np.hypot(gap_sd, misfit_sd) * per_blur(value)
        # A modulus cannot fall below 0, so a curve that is lost in an edge's noise reads high.
        noise = np.median(self.edges.sd[near], axis=1) + 1e-9
        return {
            Term.RESPONSE: response_sd(value),
            Term.FAR_LIGHT: far_light_sd[near].mean(axis=1)[:, None] * value,
            Term.SHADING: SHADING_SD * self.edges.shading[near].mean(axis=1)[:, None] * value,
            Term.SPARSE: np.hypot(gap_sd, self._model.unseen_sd(value, xy_px, self.weights > 0)),
            Term.OBLIQUITY: OBLIQUE_SD * obliquity[:, None] * per_blur(value),
            Term.NOISE_FLOOR: 0.6 * noise * np.exp(-((value / noise) ** 2) / 4),
        }

    def has_evidence(self, xy_px: Array, axes: Array) -> Array:
        """Among edges, of which one of the nearest faces that way, or two lie close on either side of it."""
        kept = self.edges.take(self.weights > 0)
        sites_px = kept.xy_px[np.unique(self._sites[self.weights > 0], return_index=True)[1]]
        if len(sites_px) < FEWEST_EDGES:
            return np.zeros(len(xy_px), bool)
        near = nearest(kept.xy_px, round(_NEIGHBOURS * len(kept.xy_px) / len(sites_px)), xy_px)
        ahead_deg = np.degrees(_angles(kept.normal)[near] - _angles(axes)[:, None]) % 180
        either_side_deg = np.array([ahead_deg.min(axis=1), 180 - ahead_deg.max(axis=1)])
        faced = either_side_deg.min(axis=0) <= MOST_OBLIQUE_DEG
        faced |= either_side_deg.sum(axis=0) <= MOST_ANGULAR_GAP_DEG
        return faced & near_samples(sites_px, xy_px[:, 0], xy_px[:, 1], regular=True)

    @abstractmethod
    def _query(self, xy_px: Array, axes: Array) -> Array: ...

    @abstractmethod
    def _field_model(self, cycles_px: Array, trend: Array, polarity: Array) -> BandedRidgeModel: ...

    @abstractmethod
    def _alike(self, places: Array, axes: Array) -> tuple[Array, Array]:
        """The edges on which each query rests, and the mean squared sine of their angles from it."""


class OneDirection(EdgeModel):
    """Of edges that are all sagittal, or all meridional. What their angle `off` that adds is thrown away."""

    def __init__(self, geometry: Geometry, edges: EdgeReadings, cycles_px: Array, off: Array) -> None:
        self._off = off
        super().__init__(geometry, edges, cycles_px)

    def _query(self, xy_px: Array, axes: Array) -> Array:
        return xy_px

    def _field_model(self, cycles_px: Array, trend: Array, polarity: Array) -> BandedRidgeModel:
        off = self._off[:, None]
        nuisance = [np.sin(off) ** 2 * trend, np.sin(2 * off) * trend, polarity]
        samples = self.geometry, self.edges.xy_px, cycles_px
        return BandedRidgeModel(
            *samples, nuisance, lambda _: [OBLIQUE_SD], site_count=self._site_count, of_points=False
        )

    def _alike(self, places: Array, axes: Array) -> tuple[Array, Array]:
        near = nearest(self.places, _ALIKE_NEIGHBOURS, places)
        return near, np.mean(np.sin(self._off[near]) ** 2, axis=1)


class AnyDirection(EdgeModel):
    """Of edges that face any way, such as those of an upright grid or of a chart turned between frames."""

    _SHARED_MISFIT = 1.0  # it leans on the lens's symmetry, so what it misses is not taken for scatter

    def _query(self, xy_px: Array, axes: Array) -> Array:
        return np.column_stack([xy_px, _angles(axes)])

    def _field_model(self, cycles_px: Array, trend: Array, polarity: Array) -> BandedRidgeModel:
        edges = self.edges
        samples = self.geometry, self._query(edges.xy_px, edges.normal), cycles_px
        telling = edges.sfr[:, compared_columns(cycles_px)]
        return AngularModel(*samples, [polarity], telling, edges.coma_px, self._site_count)

    def _alike(self, places: Array, axes: Array) -> tuple[Array, Array]:
        own, wanted = _angles(self.edges.normal), _angles(axes)
        samples, queries = (
            np.column_stack(
                [at, np.column_stack([np.cos(2 * one), np.sin(2 * one)]) * _APART_AT_RIGHT_ANGLES / 2]
            )
            for at, one in ((self.places, own), (places, wanted))
        )
        near = nearest(samples, _ALIKE_NEIGHBOURS, queries)
        return near, np.mean(np.sin(own[near] - wanted[:, None]) ** 2, axis=1)


def _angles(vectors: Array) -> Array:
    return np.arctan2(vectors[:, 1], vectors[:, 0])


def _site_numbers(places: Array) -> Array:
    """Several frames of one chart show the same places again. Each gets the number of its first edge."""
    sites = np.arange(len(places))
    for first, second in sorted(KDTree(places).query_pairs(_SAME_SITE)):
        if sites[first] == first and sites[second] == second:
            sites[second] = first
    return sites
