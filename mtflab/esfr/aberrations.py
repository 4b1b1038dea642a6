"""Skew, distortion and lateral colour from a chart, by the fits that serve the panel."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.aberrations.distortion import Perspective, perspective
from mtflab.aberrations.lateral_colour import lateral_colour_px
from mtflab.aberrations.radial import curve_heights, last
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.esfr.chart_grid import ChartGrid, chart_grid
from mtflab.esfr.finding import EdgeSegments
from mtflab.esfr.readings import EdgeReadings
from mtflab.esfr.shapes import find_shapes
from mtflab.results.aberrations import Aberrations, Curves, Quantity
from mtflab.results.mtf import Flag
from mtflab.results.psfs import Lattice
from mtflab.stats.bases import field_places, polynomials, products

# An edge that meets the pixels at few phases, or faces neither direction, still has a place.
_HARMLESS = Flag.UNSLANTED | Flag.OBLIQUE
_FEWEST_EDGES, _MOST_EDGES = 30, 1500
_LEAST_OUTWARD = 0.5  # the cosine of an edge's normal from the radius, for it to show a radial shift
_MOST_TINT = 0.15  # by which an edge's modulation differs between colours, if it is of a grey chart
_LEAST_SCATTER_PX = 0.02
_MOST_GRID_FRAMES = 5
# Flare that outgrows a window no longer pulls on the centre of gravity. Colours differ by this share.
_SPILL_SHARE = 1 / 3


class _Framing(NamedTuple):
    """One frame of a regular chart."""

    grid: ChartGrid
    points: Centroids
    blur_px: float


def chart_aberrations(
    frames: Sequence[dict[str, EdgeReadings]],
    geometry: Geometry,
    f_number: float | None,
    coma_px: tuple[Quantity, Quantity] | None,
) -> tuple[Aberrations | None, Lattice | None]:
    """Only a regular chart gives skew and distortion. Any grey one gives lateral colour."""
    main = leading_channel(frames[0])
    spread = np.unique(np.linspace(0, len(frames) - 1, _MOST_GRID_FRAMES).round().astype(int))
    framings = [one for index in spread.tolist() if (one := _framing(frames[index], main, geometry))]
    edges = {channel: EdgeReadings.joined([frame[channel] for frame in frames]) for channel in frames[0]}
    coloured = _edges_as_points(edges, main, geometry)
    if not (framings or coloured):
        return (Aberrations(1.0, coma_px=coma_px) if coma_px else None), None

    placed = edges[main].xy_px[_is_placed(edges[main])]
    radii = np.hypot(*field_places(geometry, *placed.T)[0].T)
    heights = curve_heights(np.concatenate([one.points.radii for one in framings]) if framings else radii)
    seen = [_perspective(one, heights, f_number) for one in framings]
    curves = Curves(
        tuple(heights.tolist()),
        _agreed([one.distortion_percent for one in seen]),
        lateral_colour_px={
            name: lateral_colour_px(coloured, name, heights) for name in edges if coloured and name != main
        },
    )
    keystone = _agreed([one.keystone for one in seen])
    aberrations = Aberrations(
        curves.heights[-1],
        (keystone[0], keystone[1]) if keystone else None,
        last(curves.distortion_percent),
        None,
        {name: curve[-1] for name, curve in curves.lateral_colour_px.items()},
        coma_px,
        curves,
    )
    return aberrations, next((one.grid.lattice.summary for one in framings if one.grid.is_square), None)


def _is_placed(edges: EdgeReadings) -> Array:
    return (edges.flags & ~int(_HARMLESS) == 0) & np.isfinite(edges.on_edge_px[:, 0])


def _framing(frame: dict[str, EdgeReadings], main: str, geometry: Geometry) -> _Framing | None:
    edges = frame[main]
    found = EdgeSegments(edges.found_px, edges.normal, edges.found_length_px)
    grid = chart_grid(find_shapes(found, edges.on_edge_px, edges.normal, geometry), geometry)
    if grid is None:
        return None
    on_sites = grid.lattice.on_lattice
    middle_px, placed = grid.shapes.middle_px[on_sites], edges.take(_is_placed(edges))
    places = field_places(geometry, *middle_px.T)[0]
    gravity_px = _smooth_shifts(placed, geometry, places)
    variance = grid.shapes.variance_px2[on_sites]
    points = _centroids(geometry, places, {main: gravity_px}, {main: 0 * places}, variance, variance)
    return _Framing(grid, points, float(np.nanmedian(edges.blur_px)))


def _smooth_shifts(edges: EdgeReadings, geometry: Geometry, places: Array) -> Array:
    """(place, xy): from the core of the blur to its centre of gravity. An edge shows the part across it."""
    if len(edges.flags) < _FEWEST_EDGES:
        return np.zeros_like(places)
    terms = products(edges.normal, polynomials(field_places(geometry, *edges.xy_px.T)[0], 3))
    shifts_px = edges.gravity_px + edges.far_gravity_px
    fitted = np.linalg.lstsq(np.column_stack([terms, np.ones(len(terms))]), shifts_px, rcond=1e-3)[0]
    return polynomials(places, 3) @ fitted[:-1].reshape(2, -1).T


def _perspective(framing: _Framing, heights: Array, f_number: float | None) -> Perspective:
    grid = framing.grid
    return perspective(
        framing.points, grid.sites, grid.lattice.spacing_px, framing.blur_px, heights, f_number
    )


def _edges_as_points(edges: dict[str, EdgeReadings], main: str, geometry: Geometry) -> Centroids | None:
    """Each edge that faces the centre or the rim, with the radial shift that would move it as it is moved."""
    green = edges[main]
    places = field_places(geometry, *green.xy_px.T)[0]
    outward = places / np.maximum(np.hypot(*places.T), 1e-9)[:, None]
    cosines = np.sum(green.normal * outward, axis=1)
    usable = np.abs(cosines) > _LEAST_OUTWARD
    for own in edges.values():
        usable &= _is_placed(own) & (np.abs(own.modulation - green.modulation) < _MOST_TINT)
    if len(edges) == 1 or usable.sum() < _FEWEST_EDGES:
        return None
    some = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:_MOST_EDGES]
    per_px, places = outward[some] / cosines[some, None], places[some]
    variance = max((own.gravity_sd_px[some] ** 2 for own in edges.values()), key=np.median)
    variance = (variance + _LEAST_SCATTER_PX**2) / cosines[some] ** 2
    # Light that spreads in the paper, or a response that is not linear, moves each towards one of its sides.
    spreading = polynomials(places, 2) / cosines[some, None]
    # A shift of a whole colour, as from a decentred element or a printer's register.
    register = green.normal[some] / cosines[some, None]
    points = _centroids(
        geometry,
        places,
        {name: per_px * own.gravity_px[some, None] for name, own in edges.items()},
        {name: per_px * own.far_gravity_px[some, None] for name, own in edges.items()},
        variance,
        variance,
        np.hstack([spreading, register]),
    )
    return replace(points, spill_px=_SPILL_SHARE * (green.rim_rise * green.reach_px)[some])


def _centroids(
    geometry: Geometry,
    places: Array,
    gravity_px: dict[str, Array],
    far_gravity_px: dict[str, Array],
    variance_px2: Array,
    far_variance_px2: Array,
    nuisance: Array | None = None,
) -> Centroids:
    """A slanted edge meets the pixels at every phase, so nothing aliases."""
    none = np.zeros(len(places))
    nuisance = none[:, None] if nuisance is None else nuisance
    return Centroids(
        geometry,
        places,
        core_px=np.zeros_like(places),
        gravity_px=gravity_px,
        far_gravity_px=far_gravity_px,
        far_variance_px2=far_variance_px2,
        light=none + 1,
        variance_px2=variance_px2,
        spill_px=none,
        aliasing_px=none,
        alias_waves=none[:, None],
        colour_waves=dict.fromkeys(gravity_px, nuisance),
        round_aliases={name: [] for name in gravity_px},
    )


def _agreed(readings: Sequence[Sequence[Quantity]]) -> tuple[Quantity, ...]:
    """The mean of several frames. Their errors are alike, and the chart may have been moved between them."""
    agreed = []
    for same in zip(*readings, strict=True):
        values, sds = np.array([(one.value, one.sd) for one in same]).T
        agreed.append(Quantity(float(values.mean()), math.hypot(sds.mean(), values.std())))
    return tuple(agreed)
