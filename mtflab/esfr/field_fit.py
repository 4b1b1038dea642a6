"""Fits the sagittal and the meridional field to the edges, and leaves each empty where none faces its way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.edge_models import FEWEST_EDGES, AnyDirection, EdgeModel, OneDirection
from mtflab.esfr.far_light import far_light_share
from mtflab.esfr.readings import MOST_OBLIQUE_DEG, EdgeReadings, nearest_directions
from mtflab.results.budget import assembled
from mtflab.results.horizontal_vertical import turned_axes
from mtflab.results.mtf import Flag, MtfField
from mtflab.results.terms import Term

_FEW_OBLIQUE = 0.15  # share of the edges: a chart that faces the centre has fewer, and an upright grid 0.7
_LEAST_IN_LINE = 0.8  # share of the edges that run along the rows or the columns of a grid
_FEWEST_FOR_ANGLES = 4 * FEWEST_EDGES
_LEAST_MTF = 0.03  # added to both sides of a ratio of two


@dataclass(frozen=True)
class EdgeFieldFit:
    field: MtfField
    horizontal_vertical: MtfField | None
    values: Array  # (edge, direction, frequency): NaN in a direction that the edge does not measure
    flags: Array  # (edge,)


class _Part(NamedTuple):
    """A model, and its edges' readings."""

    model: EdgeModel
    values: Array
    far_light_sd: Array


def grid_turn_deg(edges: EdgeReadings) -> float | None:
    """Clockwise, of a chart whose edges run two ways only, and so are mostly oblique. Else None."""
    if not _has_many_angles(edges):
        return None
    quadrupled = (edges.normal @ [1, 1j]) ** 4
    mean = quadrupled.mean()
    in_line = np.abs(np.angle(quadrupled * mean.conjugate())) / 4 <= np.radians(MOST_OBLIQUE_DEG)
    return round(float(np.angle(mean, deg=True)) / 4, 1) if in_line.mean() >= _LEAST_IN_LINE else None


def fit_field(
    edges: EdgeReadings,
    channel: str,
    geometry: Geometry,
    frequencies_lp_mm: Array,
    f_number: float | None,
    turn_deg: float | None = None,
) -> EdgeFieldFit:
    """`edges` have no flag but `OBLIQUE`. With `turn_deg`, the fields along that grid are fitted too."""
    cycles_px = frequencies_lp_mm * geometry.pitch_mm
    direction, off = nearest_directions(geometry, edges.xy_px, edges.normal)
    far_light, far_light_sd = far_light_share(edges, geometry, channel, f_number)
    # Light from beyond the window is even at all but the slowest frequencies.
    beyond = 1 - np.exp(-((2 * np.pi * np.outer(edges.reach_px, cycles_px)) ** 2))
    values, flags = edges.sfr / (1 + far_light[:, None] * beyond), edges.flags.copy()
    nodes_px = np.column_stack([axis.ravel() for axis in geometry.grid()])
    along_grid, parts = None, dict[int, _Part]()

    if _has_many_angles(edges):
        model: EdgeModel = AnyDirection(geometry, edges, cycles_px)
        model.reweigh(values)
        parts = dict.fromkeys(range(2), _Part(model, values, far_light_sd))
        flags = (model.weights == 0) * Flag.OUTLIER
        if turn_deg is not None:
            axes = np.broadcast_to(turned_axes(turn_deg), (len(nodes_px), 2, 2))
            along_grid = _field(parts, nodes_px, axes, geometry, frequencies_lp_mm)
        exact = geometry.contrast_axes(*edges.xy_px.T)[np.arange(len(off)), direction]
        both = model.fitted(values, np.vstack([edges.xy_px] * 2), np.vstack([exact, edges.normal]))[0]
        values = values * np.divide(*np.split(both + _LEAST_MTF, 2))
    else:
        sets = {index: (direction == index) & (edges.flags == 0) for index in range(2)}
        models = {
            index: OneDirection(geometry, edges.take(own), cycles_px, off[own])
            for index, own in sets.items()
            if own.sum() >= FEWEST_EDGES
        }
        for index, model in models.items():
            model.reweigh(values[sets[index]])
            flags[sets[index]] = (model.weights == 0) * Flag.OUTLIER
        if len(models) == 2:
            rough = [
                models[index].fitted(values[own], edges.xy_px, edges.normal)[0] for index, own in sets.items()
            ]
            values = values * _for_obliquity(rough, direction, off)
        parts = {
            index: _Part(one, values[sets[index]], far_light_sd[sets[index]]) for index, one in models.items()
        }

    field = _field(parts, nodes_px, geometry.contrast_axes(*nodes_px.T), geometry, frequencies_lp_mm)
    measures = (direction[:, None] == np.arange(2)) & (edges.flags == 0)[:, None]
    return EdgeFieldFit(field, along_grid, np.where(measures[..., None], values[:, None], np.nan), flags)


def _has_many_angles(edges: EdgeReadings) -> bool:
    return len(edges.flags) >= _FEWEST_FOR_ANGLES and np.mean(edges.flags == Flag.OBLIQUE) > _FEW_OBLIQUE


def _for_obliquity(by_direction: Sequence[Array], direction: Array, off: Array) -> Array:
    """The factor from an edge's MTF to its direction's.

    It is exact for an elliptical Gaussian, and near it for astigmatism at large.
    """
    ratio = (by_direction[0] + _LEAST_MTF) / (by_direction[1] + _LEAST_MTF)
    return ratio ** ((1 - 2 * direction) * np.sin(off) ** 2)[:, None]


def _field(
    parts: dict[int, _Part], nodes_px: Array, axes: Array, geometry: Geometry, frequencies_lp_mm: Array
) -> MtfField:
    """`axes` are (node, direction, xy), and `parts` are by direction."""
    shape = (len(nodes_px), 2, len(frequencies_lp_mm))
    at_nodes, sds = np.full(shape, np.nan), defaultdict[Term, Array](lambda: np.zeros(shape))
    for index, (model, values, far_light_sd) in parts.items():
        query = nodes_px, axes[:, index]
        value, sds[Term.NOISE][:, index] = model.fitted(values, *query)
        for term, sd in model.systematic_sds(value, *query, far_light_sd).items():
            sds[term][:, index] = sd
        at_nodes[:, index] = np.where(model.has_evidence(*query)[:, None], value, np.nan)
    return assembled(geometry, frequencies_lp_mm, at_nodes, {Term.NOISE: 0} | sds)
