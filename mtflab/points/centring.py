"""Stored PSFs moved onto the middle sample by Fourier interpolation, which does not blur them."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.fourier import disc_otf, phasors
from mtflab.core.parallel import map_ahead
from mtflab.frames.frame import COLOURS, FULL_COLOUR, Sensor
from mtflab.results.psfs import PsfSet

PSFS_PER_BLOCK = 32
LEAST_DIVISOR = 0.3  # dividing by less would mostly raise noise


def image_side(psfs: PsfSet) -> int:
    """Odd, so that there is a middle sample."""
    return max(psfs.patches.shape[1:3]) | 1


def centred_samples(psfs: PsfSet, channel: str, chosen: Array, remove_pinhole: bool = False) -> Array:
    """float32 (psf, row, column), with every frequency, any movement's blur, and the patches' scale."""
    side, (rows, columns) = image_side(psfs), psfs.patches.shape[1:3]
    mask = site_mask(psfs, channel)
    pinhole_px = psfs.pinhole_px if remove_pinhole else 0.0
    images = np.empty((len(chosen), side, side), np.float32)

    def fill(start: int) -> None:
        block = slice(start, start + PSFS_PER_BLOCK)
        x_px, y_px = centres_in_patch(psfs, chosen[block])
        down = _shift_matrices(y_px, rows, side, pinhole_px)
        across = _shift_matrices(x_px, columns, side, pinhole_px)
        np.matmul(down @ (planes(psfs, channel, chosen[block]) * mask), across.mT, out=images[block])

    with threadpool_limits(1, "blas"):
        list(map_ahead(fill, range(0, len(chosen), PSFS_PER_BLOCK)))
    return images


def site_mask(psfs: PsfSet, channel: str) -> Array:
    rows, columns = psfs.patches.shape[1:3]
    sensor = Sensor(columns, rows, psfs.pattern)
    if channel not in sensor.channels:
        raise InputError(f"These PSFs have no {channel} channel, only {', '.join(sensor.channels)}.")
    return sensor.site_mask(channel, (rows, columns))


def planes(psfs: PsfSet, channel: str, chosen: Array) -> Array:
    patches = psfs.patches[chosen]
    return patches[..., COLOURS.index(channel)] if psfs.pattern == FULL_COLOUR else patches


def centres_in_patch(psfs: PsfSet, chosen: Array) -> tuple[Array, Array]:
    return psfs.x_px[chosen] - psfs.left_px[chosen], psfs.y_px[chosen] - psfs.top_px[chosen]


def _shift_matrices(centres_px: Array, samples: int, side: int, pinhole_px: float) -> Array:
    """(psf, side, samples): moves each centre to the middle along one axis, by periodic interpolation.

    A disc's transform is all but a product of its two axes, so the pinhole is divided out here for free.
    """
    frequencies = scipy.fft.rfftfreq(side)
    pinhole_mtf = np.maximum(disc_otf(pinhole_px, frequencies), LEAST_DIVISOR)
    ramps = phasors(np.outer(centres_px - side // 2, frequencies))
    taps = scipy.fft.irfft(ramps / pinhole_mtf, side).astype(np.float32)
    windows = sliding_window_view(np.concatenate([taps, taps], axis=1), samples, axis=1)
    return np.ascontiguousarray(windows[:, side:0:-1])
