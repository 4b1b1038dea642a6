"""Strips across a patch's clearest edges, each centred, turned and scaled alike.

A network that reads these need not learn where an edge lies, how it is turned or how strong it is. Places
and directions are complex numbers, x + iy. The gains and offsets only bring each feature near ±1.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mtflab.core.arrays import Array

VIEW_STEP_PX = 8
SECTOR_COUNT = 5  # between the radius and its perpendicular. A strip ends with its normal's share in each
_BEARINGS, _EDGES_PER_BEARING = 3, 8  # so that a lens's softer direction has its share of the edges
EDGES_PER_PATCH = _BEARINGS * _EDGES_PER_BEARING
STRIP_SIZE = 132
OUTWARDS_AT = STRIP_SIZE - SECTOR_COUNT - 2  # the cosine between a strip's normal and the radius
_INSET_PX = 14  # the reach of the widest grid that is read from the patch itself
_PEAK_WINDOW = np.ones((7, 7), np.uint8)
_LEAST_POWER = 1e-8
_SECTOR_SPILL = 0.01  # a sector without an edge of its own reads as the mean of the others


def _grid(across: Array, along: Array) -> Array:
    """Offsets towards an edge's bright side, and along the edge."""
    return (across + 1j * along[:, None]).astype(np.complex64)


_STRIP = _grid(np.arange(8) - 3.5, 1.5 * np.arange(-2, 3))  # in steps of each scale
_SURROUND_PX = _grid(6 * np.arange(-2, 3), 8 * np.arange(-1, 2))
_ALONG_PX = _grid(np.zeros(1), 1.5 * np.arange(-2, 3))
_ACROSS_PX = _grid(np.arange(-1, 2), 1.5 * np.arange(-1, 2))


@dataclass(frozen=True)
class _Edges:
    """One entry for each."""

    patch: Array
    slot: Array  # among its patch's strips
    centre: Array
    normal: Array  # towards the bright side
    clearness: Array  # its slope's power over that of its surroundings

    def sample(
        self, planes: Array, offsets: Array, step_px: int = 1, origin_px: float = 0, cubic: bool = False
    ) -> Array:
        """(edge, along, across), from (patch, row, column) whose first sample lies at `origin_px`."""
        centre = self.centre - np.complex64(origin_px * (1 + 1j))
        places = (centre[:, None] + self.normal[:, None] * offsets.ravel()) * np.float32(1 / step_px)
        side, rim = planes.shape[1], 2 * cubic
        x, y = (np.clip(axis, rim, side - 1 - rim) for axis in (places.real, places.imag))
        y += (self.patch[:, None] * side).astype(np.float32)
        taps = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        return cv2.remap(planes.reshape(-1, side), x, y, taps).reshape(-1, *offsets.shape)


def edge_strips(patches: Array, views: Array, radial_deg: Array, sampling: Array) -> Array:
    """(patch, edge, feature), all zero where an edge is lacking. OpenCV takes 255 patches at most.

    Each view is centred on its patch, and has its scale of values. `sampling` joins every strip.
    """
    radius = np.exp(1j * np.radians(radial_deg)).astype(np.complex64)
    smooth = np.stack([cv2.GaussianBlur(patch, (5, 5), 0) for patch in patches])
    slopes = [np.stack([cv2.Sobel(one, -1, x, 1 - x, ksize=1) for one in smooth]) for x in (1, 0)]
    power = slopes[0] * slopes[0] + slopes[1] * slopes[1]
    energy = np.stack([cv2.pyrDown(cv2.pyrDown(one)) for one in power])
    strips = np.zeros((len(patches), EDGES_PER_PATCH, STRIP_SIZE), np.float16)
    if len((edges := _clearest(slopes, power, energy, radius)).patch):
        edges = _refined(edges, slopes, power)
        profile, height = _profile(edges, patches, smooth, views)
        roughness = np.sqrt(edges.sample(energy, _SURROUND_PX, 4)) / height[:, None, None]
        parts = [
            *profile,
            np.log(np.stack([roughness[:, 1], roughness[:, ::2].mean(1)], 1) + 0.005) + 2,
            np.log(height) * 0.7 + 0.7,
            np.log(edges.clearness) - 1,
            np.tile(sampling, (len(height), 1)),
            *_bearing(edges, radius),
        ]
        strips[edges.patch, edges.slot] = np.hstack([part.reshape(len(height), -1) for part in parts])
    return strips


def _clearest(slopes: list[Array], power: Array, energy: Array, radius: Array) -> _Edges:
    """The peaks of slope that stand out most from their surroundings."""
    inside = np.s_[:, _INSET_PX:-_INSET_PX, _INSET_PX:-_INSET_PX]
    highest = cv2.dilate(power.reshape(-1, power.shape[2]), _PEAK_WINDOW).reshape(power.shape)
    is_peak = power[inside] >= np.maximum(highest[inside], np.float32(_LEAST_POWER))
    patch, row, column = np.unravel_index(np.flatnonzero(is_peak), is_peak.shape)
    at = patch, row + _INSET_PX, column + _INSET_PX
    normal = (slopes[0][at] + 1j * slopes[1][at]) / np.sqrt(power[at])
    around = np.stack([cv2.GaussianBlur(one, (0, 0), 2) for one in energy])
    # The floor keeps the noise of a blank part from standing out.
    around += 0.1 * around.mean((1, 2), keepdims=True)
    clearness = power[at] / around[patch, (at[1] + 2) // 4, (at[2] + 2) // 4]
    bearing = np.minimum(_off_radius(normal / radius[patch]) * _BEARINGS, _BEARINGS - 1).astype(int)
    rivals = patch * _BEARINGS + bearing
    order = np.lexsort((-clearness, rivals))
    rank = np.arange(len(order)) - np.searchsorted(rivals[order], rivals[order])
    chosen, rank = order[rank < _EDGES_PER_BEARING], rank[rank < _EDGES_PER_BEARING]
    centre = (at[2] + 1j * at[1]).astype(np.complex64)
    slot = bearing[chosen] * _EDGES_PER_BEARING + rank
    return _Edges(patch[chosen], slot, centre[chosen], normal[chosen], clearness[chosen])


def _refined(edges: _Edges, slopes: list[Array], power: Array) -> _Edges:
    """Turned by the slope along a few pixels of the edge, and moved to the top of a parabola across it."""
    along_x, along_y = (edges.sample(slope, _ALONG_PX).sum((1, 2)) for slope in slopes)
    summed = along_x + 1j * along_y + 1e-9 * edges.normal
    edges = replace(edges, normal=summed / np.abs(summed))
    before, peak, after = np.sqrt(edges.sample(power, _ACROSS_PX).sum(1)).T
    shift_px = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9)
    return replace(edges, centre=edges.centre + edges.normal * np.clip(shift_px, -1, 1))


def _profile(edges: _Edges, patches: Array, smooth: Array, views: Array) -> tuple[list[Array], Array]:
    """Features from grids in steps of 1 to 16 px, and the edge's height, which they are shares of.

    The wider a grid, the less of it is kept. Its detail would let a network know a picture again.
    """
    half = np.stack([cv2.GaussianBlur(cv2.pyrDown(one), (3, 3), 0) for one in smooth])
    wide = np.stack([cv2.GaussianBlur(view, (3, 3), 0) for view in views])
    view_origin_px = (patches.shape[1] - VIEW_STEP_PX * (views.shape[1] - 1)) / 2
    scales = [
        edges.sample(patches, _STRIP, cubic=True),
        edges.sample(smooth, 2 * _STRIP),
        edges.sample(half, 4 * _STRIP, 2),
        edges.sample(views, 8 * _STRIP, VIEW_STEP_PX, view_origin_px),
        edges.sample(wide, 16 * _STRIP, VIEW_STEP_PX, view_origin_px),
    ]
    height = np.abs(np.diff(scales[1][:, 1:4].mean(1))).sum(1) + 1e-5
    grids = np.stack(scales, 1) / height[:, None, None, None]  # (edge, scale, along, across)
    rises = np.diff(grids[:, :3])
    middle, one_end, other_end = rises[:, :, 2:3], rises[:, :, 1::-1], rises[:, :, 3:]
    dark, bright = (grids[:, :, 1:4, side].reshape(-1, len(scales), 6) for side in (np.s_[:2], np.s_[-2:]))
    features = [
        # A halo's rises are a hundredth of the core's, and matter as much.
        np.arcsinh(16 * np.concatenate([middle, (one_end + other_end) / 2], 2)) * 0.6,
        np.log(np.abs(one_end - other_end)[:, :2] + 0.01) * 0.7 + 2,
        np.log(np.maximum(np.stack([dark.min(2), dark.mean(2), bright.mean(2)], 1), 0) + 0.01) * 0.7,
    ]
    return features, height


def _bearing(edges: _Edges, radius: Array) -> list[Array]:
    """How each edge lies on the grid of pixels, which blurs its samples, and against the radius."""
    normal, turn = edges.normal, edges.normal / radius[edges.patch]
    phase = np.where(np.abs(normal.imag) > np.abs(normal.real), edges.centre.imag, edges.centre.real)
    apart = np.abs(_off_radius(turn)[:, None] * (SECTOR_COUNT - 1) - np.arange(SECTOR_COUNT))
    on_grid = [(normal**4).real, (normal**8).real, np.cos(2 * np.pi * phase), np.cos(np.pi * phase)]
    return [*on_grid, turn.real, (turn**2).real, np.maximum(1 - apart, 0) + _SECTOR_SPILL]


def _off_radius(turn: Array) -> Array:
    """From 0 along the radius to 1 across it."""
    return np.arctan2(np.abs(turn.imag), np.abs(turn.real)) * np.float32(2 / np.pi)
