"""Finds straight stretches of edge in a reduced copy of the picture, whatever shapes they belong to."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from mtflab.core.arrays import Array
from mtflab.esfr.planes import Plane

SHORTEST_PX = 28
_LARGE_FRAME_PX = 16_000_000
_SMOOTHING_CELLS = 1.0
_LEAST_NOISE_SDS = 6.0
_LEAST_GRADIENT = 0.003  # of the bright level, per cell: the floor where there is no noise
_LEAST_LOCAL_GRADIENT = 0.015  # of the level at the place, per cell: less is shading
_CANNY_UNITS = 8000  # per bright level
_MOST_TURN_DEG = 12.0
# Long edges are cut up, to follow the field, but not so short that their slant crosses too few pixels.
_PIECE_RANGE_PX, _CROSSING_PX = (140, 640), 5.0
_NEIGHBOURS = [(down, right) for down in range(3) for right in range(-2, 3) if (down, right) > (0, 0)]


@dataclass(frozen=True)
class Gradients:
    """Of the picture averaged over square cells and smoothed, in bright levels per cell."""

    level: Array  # in bright levels
    right: Array
    down: Array
    cell_px: int
    noise_sd: float

    @property
    def least(self) -> float:
        """What a gradient must reach to be more than noise or shading."""
        return max(_LEAST_NOISE_SDS * self.noise_sd, _LEAST_GRADIENT)

    @property
    def blur_px(self) -> float:
        """The standard deviation that cells, smoothing, differencing and interpolation add to an edge."""
        return self.cell_px * float(np.sqrt(1 / 12 + _SMOOTHING_CELLS**2 + 1 / 3 + 1 / 6))


class EdgeSegments(NamedTuple):
    centre_px: Array  # (edge, xy)
    normal: Array  # (edge, xy): a unit vector towards the bright side
    length_px: Array

    def take(self, chosen: Array | slice) -> "EdgeSegments":
        return EdgeSegments(*(values[chosen] for values in self))

    @property
    def tangent(self) -> Array:
        return self.normal[:, ::-1] * [-1, 1]


_NONE = EdgeSegments(np.empty((0, 2)), np.empty((0, 2)), np.empty(0))


def gradients_of(plane: Plane) -> Gradients:
    cell_px = 4 if plane.pixels.size > _LARGE_FRAME_PX else 2
    rows, columns = (side // cell_px for side in plane.pixels.shape)
    whole_cells = plane.pixels[: rows * cell_px, : columns * cell_px]
    cells = cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    sparse = (slice(None, None, max(rows // 200, 1)),) * 2
    cells -= plane.black.mean()
    cells /= max(float(np.quantile(cells[sparse], 0.98)), 1.0)
    level = cv2.GaussianBlur(cells, (7, 7), _SMOOTHING_CELLS)
    right, down = (cv2.Sobel(level, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    # The lower quartile of Rayleigh's distribution: edges may cover much of a chart.
    noise_sd = float(np.quantile(np.hypot(right[sparse], down[sparse]), 0.25)) / 0.76
    return Gradients(level, right, down, cell_px, noise_sd)


def find_segments(gradients: Gradients) -> EdgeSegments:
    right, down = (
        (part * _CANNY_UNITS).clip(-32767, 32767).astype(np.int16)
        for part in (gradients.right, gradients.down)
    )
    least = gradients.least * _CANNY_UNITS
    ridges = cv2.Canny(right, down, least / 2, least, L2gradient=True)
    rows, columns = np.divmod(np.flatnonzero(ridges), ridges.shape[1])
    # Places and directions are complex numbers here: x + iy.
    rises = gradients.right[rows, columns] + 1j * gradients.down[rows, columns].astype(float)
    steep = np.abs(rises) >= _LEAST_LOCAL_GRADIENT * gradients.level[rows, columns]
    rows, columns, rises = rows[steep], columns[steep], rises[steep]
    if not len(rows):
        return _NONE
    places = (columns + 1j * rows + 0.5 + 0.5j) * gradients.cell_px - 0.5 - 0.5j
    runs = _runs(rows, columns, np.angle(rises), ridges.shape)
    fewest_cells = SHORTEST_PX / gradients.cell_px / np.sqrt(2)
    kept = (runs >= 0) & (np.bincount(runs + 1)[runs + 1] >= fewest_cells)
    if not kept.any():
        return _NONE
    segments = _straight_pieces(_renumbered(runs[kept]), places[kept], rises[kept])
    return segments.take(segments.length_px >= SHORTEST_PX)


def _runs(rows: Array, columns: Array, angles: Array, shape: tuple[int, int]) -> Array:
    """Numbers the chains of ridge cells that face one way. Other cells get −1.

    Directions are cut into eighths twice, half a sector apart, and each cell joins its longer chain, so
    that no edge falls apart on the border of a sector (Burns, Hanson and Riseman's grouping).
    """
    count = len(rows)
    numbers = np.full((shape[0] + 2, shape[1] + 4), -1, np.int32)
    numbers[rows, columns + 2] = np.arange(count)
    others = np.stack([numbers[rows + down, columns + 2 + right] for down, right in _NEIGHBOURS], axis=1)
    first, second = np.nonzero(others >= 0)[0], others[others >= 0]
    chains = np.empty((2, count), int)
    for cut in range(2):
        sectors = np.floor(angles * (4 / np.pi) + cut / 2) % 8
        alike = sectors[first] == sectors[second]
        links = coo_matrix((np.ones(alike.sum(), bool), (first[alike], second[alike])), (count, count))
        chains[cut] = 2 * connected_components(links, directed=False)[1] + cut
    sizes = np.bincount(chains.ravel())
    chosen = np.where(sizes[chains[0]] >= sizes[chains[1]], *chains)
    return np.where(2 * np.bincount(chosen)[chosen] > sizes[chosen], chosen, -1)


def _straight_pieces(runs: Array, places: Array, rises: Array) -> EdgeSegments:
    """Drops the rounded corners of each run, and cuts long ones up."""
    straight = np.abs(np.angle(rises / _sums(runs, rises)[runs])) <= np.radians(_MOST_TURN_DEG)
    runs, places, rises = _renumbered(runs[straight]), places[straight], rises[straight]
    if not len(runs):
        return _NONE
    normals = np.exp(1j * np.angle(_sums(runs, rises)))
    along = (places / normals[runs]).imag
    start, stop = _extents(runs, along)
    # A bent edge crosses pixels even if it is level on the whole. Ridge cells stray by a cell or so.
    crossed_px = np.min([np.ptp(_extents(runs, axis), axis=0) for axis in (places.real, places.imag)], axis=0)
    slant = np.minimum(np.abs(normals.real), np.abs(normals.imag))
    slant = np.maximum(slant, (crossed_px - _CROSSING_PX) / (stop - start + 1))
    piece_px = np.clip(_CROSSING_PX / np.maximum(slant, 1e-6), *_PIECE_RANGE_PX)
    piece_counts = np.maximum(np.round((stop - start) / piece_px), 1).astype(int)
    share = (along - start[runs]) / (stop - start + 1e-6)[runs]
    pieces = (np.cumsum(piece_counts) - piece_counts)[runs] + (share * piece_counts[runs]).astype(int)
    return _lines(_renumbered(pieces), places, rises)


def _lines(pieces: Array, places: Array, rises: Array) -> EdgeSegments:
    centres = _sums(pieces, places) / np.bincount(pieces)
    offsets = places - centres[pieces]
    # Squared offsets add up along twice the angle of the principal axis.
    normals = 1j * np.exp(0.5j * np.angle(_sums(pieces, offsets**2)))
    normals *= np.where((_sums(pieces, rises) / normals).real < 0, -1, 1)
    start, stop = _extents(pieces, (offsets / normals[pieces]).imag)
    centres += 1j * normals * (start + stop) / 2
    return EdgeSegments(centres.view(float).reshape(-1, 2), normals.view(float).reshape(-1, 2), stop - start)


def _renumbered(groups: Array) -> Array:
    return np.unique(groups, return_inverse=True)[1]


def _sums(groups: Array, values: Array) -> Array:
    return np.bincount(groups, values.real) + 1j * np.bincount(groups, values.imag)


def _extents(groups: Array, values: Array) -> tuple[Array, Array]:
    least, most = np.full((2, groups.max(initial=-1) + 1), [[np.inf], [-np.inf]])
    np.minimum.at(least, groups, values)
    np.maximum.at(most, groups, values)
    return least, most
