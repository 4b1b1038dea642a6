"""Sorts the raw samples in an edge's window by their distance from it. Nothing is interpolated."""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.esfr import spline
from mtflab.esfr.planes import Plane
from mtflab.esfr.tracing import TERMS, Traces

_OUTSIDE_PX = 1000.0
_CORE = slice(spline.BINS // 2 - 6 * spline.BINS_PER_SPAN, spline.BINS // 2 + 6 * spline.BINS_PER_SPAN)
# Every half pixel of distance must hold this share of its due. ISO 12233's bins are a quarter of a pixel,
# but Nyquist is safe from aliasing with half as many.
_GAP_PX, _LEAST_SHARE = 0.5, 0.2
_GAP_ENDS = np.searchsorted(spline.BIN_CENTRES_PX[_CORE], spline.BIN_CENTRES_PX[_CORE] + _GAP_PX)
_GAP_ENDS = _GAP_ENDS[: np.searchsorted(_GAP_ENDS, len(_GAP_ENDS))]


class _Samples(NamedTuple):
    """The rectangle of pixels around one window."""

    distance_px: Array  # positive on the bright side; huge beyond the ends of the edge
    values: Array  # above black, as if the light were even along the edge
    first_bin: Array  # of the sample's channel


class Profiles(NamedTuple):
    """Each (profile, bin)."""

    counts: Array
    sums: Array

    @property
    def density(self) -> Array:
        """Samples per pixel of distance, at the edge."""
        return np.maximum(self.counts[:, _CORE].sum(axis=1), 1) / np.ptp(spline.BIN_CENTRES_PX[_CORE])

    @property
    def poorly_phased(self) -> Array:
        """The slant leaves gaps: the edge is too near level, upright, 45° or another simple slope."""
        running = self.counts[:, _CORE].cumsum(axis=1)
        fewest = np.min(running[:, _GAP_ENDS] - running[:, : len(_GAP_ENDS)], axis=1)
        return fewest < _LEAST_SHARE * _GAP_PX * self.density


class Projector:
    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        # A Bayer cell's second green is binned apart, after the three channels.
        sets = plane.channel_at.copy()
        if plane.is_bayer:
            sets[1, sets[1] == plane.channels.index("green")] = len(plane.channels)
        self._set_count = int(sets.max()) + 1
        self._period = len(sets)
        self._tiles = np.stack([np.tile(plane.black, (self._period // 2,) * 2), sets * spline.BINS]).astype(
            np.float32
        )

    def profiles(self, traces: Traces, reach_px: Array) -> Profiles:
        """Channel by channel, and within a channel edge by edge."""
        binned = np.empty((2, self._set_count, len(reach_px), spline.BINS))
        for edge, reach in enumerate(reach_px.tolist()):
            samples = self._samples(traces, edge, reach)
            places = spline.bin_places(samples.distance_px)
            places += samples.first_bin
            bins = places.ravel().astype(np.intp)
            for into, weights in zip(binned, (None, samples.values.ravel()), strict=True):
                into[:, edge] = np.bincount(bins, weights, self._set_count * spline.BINS).reshape(
                    len(into), -1
                )
        spans = binned.reshape(*binned.shape[:3], spline.SPANS, -1)
        spans[:, :, reach_px[:, None] < spline.SPAN_ENDS_PX] = 0
        if self.plane.is_bayer:
            _merge_greens(spans[:, self.plane.channels.index("green")], spans[:, -1], reach_px)
        return Profiles(*(sets[: len(self.plane.channels)].reshape(-1, spline.BINS) for sets in binned))

    def mean_distances_px(self, traces: Traces, reach_px: float) -> Array:
        """(channel, bin): where the first edge's samples lie. Over many edges this is the bins' middle."""
        samples = self._samples(traces, 0, reach_px)
        sets = samples.first_bin.ravel().astype(int) // spline.BINS
        if self.plane.is_bayer:
            sets[sets == len(self.plane.channels)] = self.plane.channels.index("green")
        bins = sets * spline.BINS + spline.bin_places(samples.distance_px).ravel().astype(int)
        size = len(self.plane.channels) * spline.BINS
        sums, counts = (np.bincount(bins, weights, size) for weights in (samples.distance_px.ravel(), None))
        return (sums / np.maximum(counts, 1)).reshape(-1, spline.BINS)

    def _samples(self, traces: Traces, edge: int, reach_px: float) -> _Samples:
        transposed, polarity = bool(traces.transposed[edge]), float(traces.polarity[edge])
        middle_row, half_rows = float(traces.middle_row[edge]), float(traces.half_rows[edge])
        coefficients = traces.coefficients[edge]
        middle_column, slope = float(coefficients[0]), float(coefficients[1::2].sum()) / half_rows
        secant = (1 + slope**2) ** 0.5
        row_count, column_count = self.plane.pixels.shape[:: -1 if transposed else 1]
        rows = _within(middle_row, half_rows + reach_px * abs(slope) / secant, row_count)
        columns = _within(middle_column, reach_px / secant + half_rows * abs(slope) + 1, column_count)

        row_offsets = np.arange(rows.start, rows.stop) - middle_row
        # Past its ends the edge runs straight on.
        on_edge = np.minimum(np.maximum(row_offsets, -half_rows), half_rows)
        powers = np.vander(on_edge / half_rows, TERMS, increasing=True)
        slopes = powers[:, :-1] @ (coefficients[1:] * np.arange(1, TERMS)) / half_rows
        edge_columns = powers @ coefficients + slopes * (row_offsets - on_edge) - middle_column
        along_scale = 1 / (half_rows * secant**2)
        by_row = np.array([edge_columns, polarity / np.hypot(1, slopes), row_offsets * along_scale], "f4")
        by_column = (np.arange(columns.start, columns.stop) - middle_column).astype(np.float32)
        if transposed:
            (y, x), by_column = (columns, rows), by_column[:, None]
        else:
            (y, x), by_row = (rows, columns), by_row[..., None]

        distance_px = (by_column - by_row[0]) * by_row[1]
        along = by_row[2] + by_column * (slope * along_scale)
        np.copyto(distance_px, _OUTSIDE_PX, where=np.abs(along) > 1)
        if self.plane.filled:
            distance_px[self.plane.filled.at(*np.ogrid[y, x])] = _OUTSIDE_PX
        black, first_bin = self._tiled(y, x)
        values = self.plane.pixels[y, x] - black
        values /= 1 + along * float(traces.light_slope[edge])
        return _Samples(distance_px, values, first_bin)

    def _tiled(self, y: slice, x: slice) -> Array:
        height, width = y.stop - y.start, x.stop - x.start
        period, tiles = self._period, self._tiles  # another thread may replace them
        if max(height, width) + period > tiles.shape[1]:
            self._tiles = tiles = np.tile(
                tiles[:, :period, :period], (max(height, width) // period + 16,) * 2
            )
        return tiles[:, y.start % period :, x.start % period :][:, :height, :width]


def _merge_greens(first: Array, second: Array, reach_px: Array) -> None:
    """Adds `second` to `first`, each (counts and sums, edge, span, bin), levelled on each side of the edge.

    Real sensors' two greens differ by a percent or so, which a slight slant would read as detail at Nyquist.
    """
    outer = reach_px[:, None] / 2 < spline.SPAN_ENDS_PX
    levels = []
    for green in (first, second):
        totals = (green @ np.ones(green.shape[-1]) * outer).reshape(2, len(outer), 2, -1).sum(-1)
        levels.append(totals[1] / np.maximum(totals[0], 1))
    excess = np.repeat((levels[1] - levels[0]) / 2, spline.SPANS // 2, axis=1)[..., None]
    first[1] += second[1] + excess * (first[0] - second[0])
    first[0] += second[0]


def _within(middle: float, half: float, count: int) -> slice:
    start = min(max(int(middle - half), 0), count)
    return slice(start, min(max(int(middle + half) + 2, start), count))
