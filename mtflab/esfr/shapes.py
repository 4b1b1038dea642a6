"""Joins edges into the four-sided shapes of a chart, and finds the middle of each."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.finding import EdgeSegments
from mtflab.stats.bases import field_places, polynomials
from mtflab.stats.robust import robust_fit

FEWEST_SHAPES = 20
_MOST_GAP = 0.45  # of an edge's length, to the next: blur rounds the corners off
_MOST_TURN_DEG, _MOST_BEND_DEG = 30.0, 8.0  # from a right angle at a corner, and from straight along a side
_NEAREST = 4
_SIZE_RANGE = (0.5, 1.6)  # of the usual size: beyond it a shape is a label or a mark, and not of the grid
_LEAST_SCATTER_PX = 0.05
_MOST_SIZE_SD = 0.01  # of the size, where that stands in for a missing side


@dataclass(frozen=True)
class ChartShapes:
    """Each has four sides in turn, of which the frame's border may hide one of either pair."""

    middle_px: Array  # (shape, xy)
    variance_px2: Array  # (shape,)
    outward: Array  # (shape, side, xy): unit vectors, and 0 for a missing side
    reach_px: Array  # (shape, side): from the middle; NaN for a missing side

    def __len__(self) -> int:
        return len(self.middle_px)


def find_shapes(
    found: EdgeSegments, on_edge_px: Array, normal: Array, geometry: Geometry
) -> ChartShapes | None:
    """Dark ones and bright ones, so every cell of a checkerboard. None if too few are whole.

    `found` are the edges from end to end. `on_edge_px` is an exact place on each, or NaN.
    """
    parts = [_sides(found, on_edge_px, normal, sign) for sign in (1, -1)]
    rough_px, outward, offset_px = map(np.concatenate, zip(*parts, strict=True))
    shown = np.isfinite(offset_px)
    if (whole := shown.all(axis=1)).sum() < FEWEST_SHAPES // 2:
        return None
    reach_px = offset_px - _along(outward, _balanced(outward, offset_px, whole)[:, None])
    sizes = reach_px / np.median(reach_px[whole])
    whole &= ((sizes > _SIZE_RANGE[0]) & (sizes < _SIZE_RANGE[1])).all(axis=1)
    if whole.sum() < FEWEST_SHAPES // 2:
        return None

    # The shapes that the border cuts reach farthest into the corners. Their size is that of the others.
    lone = shown & ~np.roll(shown, 2, axis=1)
    usual_px, usual_variance = _usual_reach(geometry, rough_px, outward, reach_px, whole)
    variance = np.sum(usual_variance * lone, axis=1)
    cut = lone.any(axis=1) & (shown[:, :2] | shown[:, 2:]).all(axis=1)
    cut &= variance < (_MOST_SIZE_SD * np.median(reach_px[whole])) ** 2
    shift_px = _balanced(outward, offset_px - usual_px * lone, whole | cut)
    reach_px = offset_px - _along(outward, shift_px[:, None])
    cut &= ~(np.abs(reach_px - usual_px) > 0.1 * usual_px).any(axis=1)
    kept = whole | cut
    shapes = ChartShapes((rough_px + shift_px)[kept], variance[kept], outward[kept], reach_px[kept])
    return shapes if len(shapes) >= FEWEST_SHAPES else None


def _sides(found: EdgeSegments, on_edge_px: Array, normal: Array, sign: int) -> tuple[Array, Array, Array]:
    """Of the dark shapes, or with a `sign` of −1 the bright ones: a rough middle, and for each side its
    outward unit vector and its distance from that middle."""
    shape = _chains(found, sign)
    exact = np.isfinite(on_edge_px[:, 0]) & (np.bincount(shape)[shape] > 1)
    _, first, shape = np.unique(shape[exact], return_index=True, return_inverse=True)
    places, outwards = on_edge_px[exact] @ [1, 1j], sign * normal[exact] @ [1, 1j]
    side = np.rint(np.angle(outwards / outwards[first][shape]) / (np.pi / 2)).astype(int) % 4

    def sums(values: Array) -> Array:
        totals = np.zeros((len(first), 4), values.dtype)
        np.add.at(totals, (shape, side), values)
        return totals

    counts = sums(np.ones(len(shape)))
    middles = sums(places - outwards * found.length_px[exact] / 2).sum(axis=1) / counts.sum(axis=1)
    distances = sums(((places - middles[shape]) / outwards).real)
    outward = sums(outwards) / np.maximum(counts, 1)
    return _pairs(middles), _pairs(outward), distances / np.where(counts, counts, np.nan)


def _chains(found: EdgeSegments, sign: int) -> Array:
    """Numbers the edges that follow each other round a shape: straight on, or about a corner."""
    count, outwards = len(found.length_px), sign * found.normal @ [1, 1j]
    half = 1j * outwards * found.length_px / 2
    starts, ends = (_pairs(found.centre_px @ [1, 1j] + way * half) for way in (-1, 1))
    gap_px, following = KDTree(starts).query(ends, range(1, min(_NEAREST, count) + 1))
    turn_deg = np.degrees(np.angle(outwards[following] / outwards[:, None]))
    fits = (np.abs(turn_deg - 90) < _MOST_TURN_DEG) | (np.abs(turn_deg) < _MOST_BEND_DEG)
    fits &= gap_px < _MOST_GAP * np.maximum(found.length_px[following], found.length_px[:, None])
    # The next square's side may lie straight on, but farther away than this one's own corner.
    edges = np.flatnonzero(fits.any(axis=1))
    links = np.ones(len(edges), bool), (edges, following[edges, fits[edges].argmax(axis=1)])
    return connected_components(coo_matrix(links, (count, count)), directed=False)[1]


def _balanced(outward: Array, offset_px: Array, chosen: Array) -> Array:
    """(shape, xy): the shift after which opposite sides are equally far, and a lone side is at 0."""
    shift_px, offsets = np.zeros((len(outward), 2)), np.nan_to_num(offset_px[chosen])
    across = outward[chosen, :2] - outward[chosen, 2:]
    shift_px[chosen] = (np.linalg.pinv(across) @ (offsets[:, :2] - offsets[:, 2:])[..., None])[..., 0]
    return shift_px


def _usual_reach(
    geometry: Geometry, middle_px: Array, outward: Array, reach_px: Array, whole: Array
) -> tuple[Array, Array]:
    """Each (shape, side), with its variance. Skew and distortion stretch a shape, most along the radius."""
    places = np.repeat(field_places(geometry, *middle_px.T)[0], 4, axis=0)
    normals = outward.reshape(-1, 2)
    square, radial = np.sum(places**2, axis=1, keepdims=True), _along(normals, places)[:, None]
    turned = np.column_stack([normals[:, 0] ** 2, normals[:, 0] * normals[:, 1]])
    blocks = [
        np.hstack([polynomials(places, 1), turned, radial * normals, square, radial**2]),
        *(np.hstack([square, radial**2]) * square**power for power in (1, 2)),
    ]
    known = (whole[:, None] & (np.arange(4) < 2)).ravel()  # opposite sides are alike
    reaches = reach_px.reshape(-1, 1)[known]
    mean = reaches.mean()
    fit = robust_fit(
        [block[known] for block in blocks], reaches - mean, np.full(len(reaches), _LEAST_SCATTER_PX**2)
    )
    features = np.hstack(blocks)
    variance = fit.fit.relative_variance(features) * fit.fit.noise_variance + fit.flaws
    return mean + fit.fit.predict(features).reshape(-1, 4), variance.reshape(-1, 4)


def _along(directions: Array, vectors: Array) -> Array:
    return np.sum(directions * vectors, axis=-1)


def _pairs(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1)
