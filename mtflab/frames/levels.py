"""Brings the values of any plain picture to what the analyses take: linear, in 16-bit whole numbers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.frames.buffers import recycled
from mtflab.frames.read_options import SRGB, ReadOptions
from mtflab.frames.stored import UnusableFileError

_FULL = 65535
# Room for the noise below zero. It is the same in every frame, since frames are summed.
_PEDESTAL = 2048
# The brightest value of a frame that states no white stays below the linear limit.
_HIGHEST_SIGNAL = 54_000
# A few values this far above the brightest rows are defects, and are clipped: the rest need the bits.
_BRIGHT_ROWS, _DEFECT_RATIO = 16, 64
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 48, 500
_BAND_VALUES = 100_000  # a band stays in the cache


class Levelled(NamedTuple):
    values: Array  # uint16
    black: float
    white: float
    highest: int | None = None  # of values that were scaled: it is the white level, if several share it


def levelled(values: Array, options: ReadOptions, stated_white: float | None) -> Levelled:
    black, white = options.black or 0.0, options.white or stated_white
    if values.dtype.kind == "u" and values.itemsize <= 2:
        full = 2 ** (8 * values.itemsize) - 1
        found = Levelled(values, black, min(white or full, full))
    else:
        found = _scaled(values, black, white, is_encoded=options.gamma not in (None, 1))
    if not 0 <= found.black < found.white:
        raise UnusableFileError(f"holds no values above the black level {black:g}; check --black")
    if options.gamma not in (None, 1):
        return _linearised(found, options.gamma)
    if found.values.dtype == np.uint16:
        return found
    return found._replace(values=_converted(values, np.copyto))


def undo_srgb(shares: Array) -> Array:
    return np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)


def _linearised(encoded: Levelled, gamma: float | str | None) -> Levelled:
    """The curve runs from black to white, and is mirrored below black, where there is only noise."""
    shares = (np.arange(_FULL + 1) - encoded.black) / (encoded.white - encoded.black)
    linear = undo_srgb(np.abs(shares)) if gamma == SRGB else np.abs(shares) ** float(gamma or 1)
    pedestal = _PEDESTAL if encoded.black else 0
    table = np.rint(pedestal + np.sign(shares) * linear * (_FULL - pedestal)).clip(0, _FULL).astype(np.uint16)
    highest = encoded.highest and int(table[encoded.highest])
    values = _converted(encoded.values, lambda into, band: table.take(band, out=into, mode="wrap"))
    return Levelled(values, pedestal, _FULL, highest)


def _converted(values: Array, convert: Callable[[Array, Array], object]) -> Array:
    """uint16, as `convert(into, band)` fills it."""
    rows = values.reshape(len(values), -1)
    converted = recycled(rows.shape, np.uint16)
    for band in _bands(rows):
        convert(converted[band], rows[band])
    return converted.reshape(values.shape)


def _bands(rows: Array) -> Iterator[slice]:
    height = max(_BAND_VALUES // rows.shape[1], 1)
    return (slice(start, start + height) for start in range(0, len(rows), height))


@np.errstate(invalid="ignore")  # a signalling NaN is one more value that is no number
def _scaled(values: Array, black: float, white: float | None, is_encoded: bool) -> Levelled:
    """By a power of two, so that whole numbers stay evenly spaced. What is no number counts as clipped."""
    rows = values.reshape(len(values), -1)
    sample = rows[:: -(-len(rows) // _SAMPLED_ROWS), :: -(-rows.shape[1] // _SAMPLED_COLUMNS) | 1].astype(
        float
    )
    sample = sample[np.isfinite(sample)]
    native = rows.dtype.newbyteorder("=")
    maxima = np.concatenate(
        [rows[band].astype(native, copy=False).max(axis=1) for band in _bands(rows)], dtype=float
    )
    has_gaps = ~np.isfinite(maxima)
    for row in np.flatnonzero(has_gaps):
        maxima[row] = rows[row].max(where=np.isfinite(rows[row]), initial=-np.inf)
    if not (len(sample) and maxima.max() > black):
        raise UnusableFileError("holds no light: none of its values is a number above its black level")
    if is_encoded and white is None:  # a curve needs its end
        if maxima.max() > 2:
            raise UnusableFileError("has values above 1, so --gamma needs --white for the end of its curve")
        white = 1.0

    bright = np.sort(maxima)[-min(_BRIGHT_ROWS, len(maxima))]
    top = white or (maxima.max() if bright <= black else min(maxima.max(), _DEFECT_RATIO * bright))
    is_whole, low = bool(np.all(sample == np.rint(sample))), float(np.quantile(sample, 0.001))
    if is_whole and min(sample.min(), black) >= 0 and top <= _FULL:
        gain, offset = 1.0, 0.0
    else:
        room = _FULL - _PEDESTAL if white else _HIGHEST_SIGNAL
        most = min(room / (top - black), _PEDESTAL / 2 / (black - low) if low < black else math.inf)
        gain = min(2.0 ** math.floor(math.log2(most)), 1 if is_whole else math.inf)
        offset = _PEDESTAL - gain * black

    # OpenCV's rounding overflows at 2^31, and makes 0 of what is no number.
    is_tame = not has_gaps.any() and maxima.max() <= top

    def scale(into: Array, band: Array) -> None:
        band = band.astype(native if native in (np.float32, np.float64) else np.float32, copy=False)
        if not is_tame:
            band = np.fmin(band, (_FULL - offset) / gain)
        cv2.addWeighted(band, gain, band, 0, offset, into, cv2.CV_16U)

    is_unchanged = is_tame and native.kind == "u" and (gain, offset) == (1, 0)
    scaled = _converted(rows, partial(np.copyto, casting="unsafe") if is_unchanged else scale)
    level = [min(round(offset + gain * value), _FULL) for value in (white or 0, maxima.max())]
    return Levelled(
        scaled.reshape(values.shape), offset + gain * black, level[0] if white else _FULL, level[1]
    )
