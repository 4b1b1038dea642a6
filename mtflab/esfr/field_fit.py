"""Fits each direction's field to the edges that face that way, and leaves it empty where none does."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.readings import MOST_OBLIQUE_DEG, EdgeReadings, nearest_directions
from mtflab.esfr.spill import narrowness_sd, spilled_light
from mtflab.results.budget import assembled
from mtflab.results.mtf import MtfField
from mtflab.results.terms import Term
from mtflab.stats.bases import field_places, polynomials
from mtflab.stats.evidence import near_samples
from mtflab.stats.field_model import FieldModel, per_blur, response_sd
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge

FEWEST_EDGES = 5  # in a direction
_REWEIGHINGS = 4
_LEAST_MISFIT = 0.003  # of a printed or cut edge
_NEIGHBOURS = 16
SHADING_SD = 0.4  # of the share corrected for: a real tail is not exponential, nor wholly on one side
# What is left, per squared sine, of the difference that an edge's angle makes. Halos leave the most.
OBLIQUE_SD = 0.1
# Assumed, in half-diagonals: beyond this distance from any edge, the MTF may change unseen at this rate.
_BRIDGED, _UNSEEN_SLOPE = 0.06, 0.4


@dataclass(frozen=True)
class EdgeFieldFit:
    field: MtfField
    values: Array  # (edge, direction, frequency): NaN in the direction that an edge does not measure
    outliers: Array  # bool (edge,)


class _Direction:
    """The field of one direction. Terms in the edges' angle and polarity are fitted and thrown away."""

    def __init__(self, geometry: Geometry, edges: EdgeReadings, off: Array, cycles_px: Array) -> None:
        self.geometry, self.edges = geometry, edges
        self.obliquity = np.sin(off)[:, None] ** 2
        self.places = field_places(geometry, *edges.xy_px.T)[0]
        self._site_count = len(_distinct_places(edges.xy_px, 0.02 * geometry.corner_px))
        trend = np.hstack([polynomials(self.places, 1), np.sum(self.places**2, axis=1, keepdims=True)])
        # A square's inner and outer edges may differ, as under coma with a response that is not quite linear.
        outwards = np.sum(edges.normal * self.places, axis=1, keepdims=True)
        turned = [self.obliquity * trend, np.sin(2 * off)[:, None] * trend, outwards * trend]
        self._model = FieldModel(
            geometry,
            edges.xy_px,
            cycles_px,
            turned,
            lambda _: [OBLIQUE_SD],
            site_count=self._site_count,
            of_points=False,
        )
        self.weights, self._sd_scale = np.ones(len(off)), 1.0

    def reweigh(self, values: Array) -> None:
        """Weighs each edge by how well its neighbourhood fits, and drops those that fit far worse."""
        judged, rim_rise = self._model.judged, self.edges.rim_rise
        # Something besides noise, such as a neighbour's glare, shows in a profile that has not settled.
        unsettled = (rim_rise - np.median(rim_rise[self._model.neighbours], axis=1)) ** 2
        variance = np.mean(self.edges.sd[:, judged] ** 2, axis=1) + unsettled
        variance += narrowness_sd(self.edges, self.geometry) ** 2
        robust = self._model.weighed(values[:, judged], variance + _LEAST_MISFIT**2, _REWEIGHINGS)
        self.weights = robust.weights
        # More frames average the noise away, but show the same flaws again.
        repeats = len(values) / self._site_count
        self._sd_scale = np.sqrt(
            1 + (repeats - 1) * robust.flaws / (robust.flaws + np.median(variance) + 1e-12)
        )

    def fitted(self, values: Array, xy_px: Array) -> tuple[Array, Array]:
        """The field and its random sd: each (place, frequency)."""
        fitted = self._model.fitted(Ridge(self._model.blocks, self.weights), values, xy_px)
        fitted.value[:, 0] = 1
        return fitted.value.clip(0, 1), np.sqrt(fitted.variance) * self._sd_scale

    def systematic_sds(self, value: Array, xy_px: Array, spill_sd: Array) -> dict[Term, Array]:
        places = field_places(self.geometry, *xy_px.T)[0]
        near = nearest(self.places, 6, places)
        gap = np.linalg.norm(places - self.places[near[:, 0]], axis=1, keepdims=True)
        gap_sd = _UNSEEN_SLOPE * np.maximum(gap - _BRIDGED, 0) * per_blur(value)
        # A modulus cannot fall below 0, so a curve that is lost in an edge's noise reads high.
        noise = np.median(self.edges.sd[near], axis=1) + 1e-9
        return {
            Term.RESPONSE: response_sd(value),
            Term.FAR_LIGHT: spill_sd[near].mean(axis=1)[:, None] * value,
            Term.SHADING: SHADING_SD * self.edges.shading[near].mean(axis=1)[:, None] * value,
            Term.SPARSE: np.hypot(gap_sd, self._model.unseen_sd(value, xy_px, self.weights > 0)),
            Term.OBLIQUITY: OBLIQUE_SD * self.obliquity[near].mean(axis=1) * per_blur(value),
            Term.NOISE_FLOOR: 0.6 * noise * np.exp(-((value / noise) ** 2) / 4),
        }

    def has_evidence(self, xy_px: Array, axes: Array) -> Array:
        """Among edges, one of the nearest of which runs as this direction's lines do at the place itself."""
        kept = self.edges.take(self.weights > 0)
        sites_px = _distinct_places(kept.xy_px, 0.02 * self.geometry.corner_px)
        if len(sites_px) < FEWEST_EDGES:
            return np.zeros(len(xy_px), bool)
        count = min(round(_NEIGHBOURS * len(kept.xy_px) / len(sites_px)), len(kept.xy_px))
        near = nearest(kept.xy_px, count, xy_px)
        alignment = np.abs(np.einsum("ijk,ik->ij", kept.normal[near], axes)).max(axis=1)
        aligned = alignment >= np.cos(np.radians(MOST_OBLIQUE_DEG))
        return aligned & near_samples(sites_px, xy_px[:, 0], xy_px[:, 1], regular=True)


def fit_field(
    edges: EdgeReadings, channel: str, geometry: Geometry, frequencies_lp_mm: Array, f_number: float | None
) -> EdgeFieldFit:
    """`edges` have no flags."""
    cycles_px = frequencies_lp_mm * geometry.pitch_mm
    direction, off = nearest_directions(geometry, edges.xy_px, edges.normal)
    models = {
        index: _Direction(geometry, edges.take(own), off[own], cycles_px)
        for index in range(2)
        if (own := direction == index).sum() >= FEWEST_EDGES
    }
    spill, spill_sd = spilled_light(edges, direction, geometry, channel, f_number)
    # Light from beyond the window is even at all but the slowest frequencies.
    beyond = 1 - np.exp(-((2 * np.pi * np.outer(edges.reach_px, cycles_px)) ** 2))
    values = edges.sfr / (1 + spill[:, None] * beyond)
    outliers = np.zeros(len(values), bool)
    for index, model in models.items():
        model.reweigh(values[direction == index])
        outliers[direction == index] = model.weights == 0
    if len(models) == 2:
        rough = np.stack(
            [model.fitted(values[direction == i], edges.xy_px)[0] for i, model in models.items()]
        )
        own, other = rough[direction, np.arange(len(values))], rough[1 - direction, np.arange(len(values))]
        # Exact for an elliptical Gaussian, and near it for astigmatism at large.
        values = values * ((own + 0.03) / (other + 0.03)) ** (np.sin(off)[:, None] ** 2)

    nodes_px = np.column_stack([axis.ravel() for axis in geometry.grid()])
    axes = geometry.contrast_axes(*nodes_px.T)
    shape = (len(nodes_px), 2, len(cycles_px))
    at_nodes, sds = np.full(shape, np.nan), defaultdict[Term, Array](lambda: np.zeros(shape))
    for index, model in models.items():
        value, sds[Term.NOISE][:, index] = model.fitted(values[direction == index], nodes_px)
        for term, sd in model.systematic_sds(value, nodes_px, spill_sd[direction == index]).items():
            sds[term][:, index] = sd
        at_nodes[:, index] = np.where(model.has_evidence(nodes_px, axes[:, index])[:, None], value, np.nan)
    field = assembled(geometry, frequencies_lp_mm, at_nodes, {Term.NOISE: 0} | sds)
    by_direction = np.where((direction[:, None] == np.arange(2))[..., None], values[:, None], np.nan)
    return EdgeFieldFit(field, by_direction, outliers)


def _distinct_places(xy_px: Array, apart_px: float) -> Array:
    """Several frames of one chart show the same places again."""
    kept = np.ones(len(xy_px), bool)
    for index, near in enumerate(KDTree(xy_px).query_ball_point(xy_px, apart_px / 2)):
        if kept[index]:
            kept[near] = False
            kept[index] = True
    return xy_px[kept]
