"""Gives each edge the widest window that holds no other detail."""

from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.esfr.finding import EdgeSegments, Gradients
from mtflab.esfr.spline import MOST_REACH_PX

LEAST_REACH_PX = 8.0
_LEAST_LENGTH_PX = 16.0
# Near a corner, part of a halo comes from the shape's next side.
_TRIM_SHARE, _MOST_TRIM_PX = 0.18, 36.0
_PROBES = 11
_MIDDLE = slice(_PROBES // 2 - 1, _PROBES // 2 + 2)
# Shares of an edge's steepest gradient: where its own slope ends, and what counts as other detail.
_FOOT, _BOLD, _FAINT = 0.08, 0.08, 0.025
_PEAK_CELLS = 6
_EDGES_AT_ONCE = 128


class Windows(NamedTuple):
    segments: EdgeSegments  # without their ends
    reach_px: Array  # to either side
    blur_px: Array  # roughly the standard deviation of the line spread
    crowded: Array  # bool: the window is too small for the blur


def choose_windows(gradients: Gradients, segments: EdgeSegments) -> Windows:
    batches = [
        _choose(gradients, segments.take(slice(start, start + _EDGES_AT_ONCE)))
        for start in range(0, len(segments.length_px), _EDGES_AT_ONCE)
    ]
    centre_px, length_px, *others = map(np.concatenate, zip(*batches, strict=True))
    return Windows(EdgeSegments(centre_px, segments.normal, length_px), *others)


def _choose(gradients: Gradients, segments: EdgeSegments) -> tuple[Array, ...]:
    cell_px = gradients.cell_px
    half_px = segments.length_px / 2 - np.minimum(_TRIM_SHARE * segments.length_px, _MOST_TRIM_PX)
    along_px = half_px[:, None] * np.linspace(-1, 1, _PROBES)
    right, down = _probe(gradients, segments, along_px)
    normal_x, normal_y = segments.normal.T[..., None, None]
    rise = (right[:, _MIDDLE].mean(axis=1) * normal_x + down[:, _MIDDLE].mean(axis=1) * normal_y).astype("f4")
    peak = np.maximum(rise[..., :2].max(axis=(1, 2)), 1e-9)[:, None, None]
    steps = np.arange(rise.shape[-1])
    foot = _first(rise < _FOOT * peak)  # (edge, side)
    own = steps < foot[..., None]
    spread_px = (np.sum(rise / peak * own, axis=(1, 2)) - 1) * cell_px / np.sqrt(2 * np.pi)
    blur_px = np.sqrt(np.maximum(spread_px**2 - gradients.blur_px**2, 0))

    # Anything bold on one probe is in the way, and so is a faint edge that runs beside this one.
    bold = _next_peak(np.sqrt(right**2 + down**2), foot, np.maximum(_BOLD * peak, gradients.least))
    faint = _next_peak(np.abs(rise[:, None]), foot, np.maximum(_FAINT * peak, gradients.least))
    room_px = np.minimum(np.minimum(bold, faint).min(axis=2) * cell_px / 2, MOST_REACH_PX)
    # A window is made shorter, sooner than narrower, to avoid a slanting side or a neighbour's corner.
    clear = room_px >= 0.75 * room_px[:, _MIDDLE].min(axis=1, keepdims=True)
    middle = _PROBES // 2
    for outwards in (clear[:, middle:], clear[:, middle::-1]):
        outwards[:] = np.logical_and.accumulate(outwards, axis=1)
    reach_px = room_px.min(axis=1, where=clear, initial=np.inf)
    foot_px = foot.max(axis=1) * cell_px
    inner_px = segments.length_px / 2 - foot_px / 2
    start = np.maximum(along_px.min(axis=1, where=clear, initial=0), -inner_px)
    stop = np.minimum(along_px.max(axis=1, where=clear, initial=0), inner_px)
    crowded = (reach_px < np.maximum(LEAST_REACH_PX, 1.2 * foot_px)) | (stop - start < _LEAST_LENGTH_PX)
    centre_px = segments.centre_px + segments.tangent * ((start + stop) / 2)[:, None]
    return centre_px, stop - start, reach_px, blur_px, crowded


def _probe(gradients: Gradients, segments: EdgeSegments, along_px: Array) -> list[Array]:
    """Both parts of the gradient on lines away from each edge, a cell apart: (edge, probe, side, step).

    Beyond the frame lies its mirror image, so that a window ends at the border.
    """
    cell_px = gradients.cell_px
    across = np.outer([-1, 1], np.arange(2 * MOST_REACH_PX / cell_px))
    starts = (segments.centre_px[:, None] + along_px[..., None] * segments.tangent[:, None] + 0.5) / cell_px
    maps = [
        (start[..., None].astype(np.float32) + np.outer(normal, across).astype(np.float32)[:, None])
        for start, normal in zip(np.moveaxis(starts - 0.5, -1, 0), segments.normal.T, strict=True)
    ]
    x, y = (values.reshape(-1, across.size) for values in maps)
    return [
        cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).reshape(
            *along_px.shape, *across.shape
        )
        for part in (gradients.right, gradients.down)
    ]


def _next_peak(strength: Array, foot: Array, least: Array) -> Array:
    """A halo only ever fades. Where the gradient grows again by `least`, something else begins."""
    beyond = np.arange(strength.shape[-1]) >= foot[:, None, :, None] - 1
    lowest = np.minimum.accumulate(np.where(beyond, strength, np.inf), axis=-1)
    rows = strength.reshape(-1, strength.shape[-1])
    ahead = cv2.dilate(rows, np.ones((1, _PEAK_CELLS), np.uint8), anchor=(0, 0)).reshape(strength.shape)
    return _first((strength > lowest + least[..., None].astype(np.float32)) & (strength >= ahead))


def _first(marks: Array) -> Array:
    """The index of the first mark along the last axis, or its length if there is none."""
    return np.where(marks.any(axis=-1), marks.argmax(axis=-1), marks.shape[-1])
