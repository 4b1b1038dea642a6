"""Finds where a photograph shows the Joshi pattern, so that the model tuned to it reads nothing else.

The pattern's two slowest waves run along its diagonals. Their local phases say which point of the pattern
each pixel would show, through any mild perspective or distortion; the pattern is there if the pixels agree.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.frames.frame import FULL_COLOUR, Frame
from mtflab.optics.joshi import distance_into_light

_LONG_SIDE = 900  # of the copy that is searched
_FEWEST_WAVES, _LEAST_WAVELENGTH = 5, 3.5  # across that copy's short side; in its samples
_LEAST_WAVE_SHARE = 0.02  # of the power near each wave. Less is no pattern, and ends the search early
_BANDWIDTH = 0.22  # of the waves' frequency
_LEAST_CORRELATION = 0.8  # which checkerboards and grids of dots or squares do not reach
_LEAST_FRAME_SHARE = 0.1


@dataclass(frozen=True)
class PatternArea:
    mask: Array  # bool (row, column)
    cell_px: int

    def holds(self, x_px: Array, y_px: Array, window_px: int) -> Array:
        """Whether the pattern fills the window about each place."""
        side = round(window_px / self.cell_px) | 1
        inside = cv2.erode(self.mask.astype(np.uint8), np.ones((side, side), np.uint8))
        row, column = (
            np.minimum(axis // self.cell_px, count - 1).astype(int)
            for axis, count in zip((y_px, x_px), inside.shape, strict=True)
        )
        return inside[row, column] > 0


def find_pattern(frame: Frame) -> PatternArea | None:
    """None unless it covers a tenth of the frame or more."""
    cell_px = 2 * -(-max(frame.pixels.shape[:2]) // (2 * _LONG_SIDE))
    light = _reduced(frame, cell_px)
    wave = _diagonal_wave(light)
    if wave is None:
        return None
    tile = 1 / (np.sqrt(2) * abs(wave))
    # The pattern's mean is even, so this takes out vignetting and uneven light.
    contrast = light * _local_mean(np.ones_like(light), tile) / _local_mean(light, tile) - 1
    first, second = (_phase_in_tiles(contrast, one) for one in (wave, wave * 1j))
    x, y = (first + second) / 2, (first - second) / 2
    # The waves cannot tell along which axis the dark tiles bulge.
    masks = [_correlation(contrast, tile, *axes) > _LEAST_CORRELATION for axes in ((x, y), (y, x))]
    mask = max(masks, key=np.count_nonzero)
    return PatternArea(mask, cell_px) if mask.mean() >= _LEAST_FRAME_SHARE else None


def _reduced(frame: Frame, cell_px: int) -> Array:
    """The mean of all colours over each cell, above black and above zero."""
    rows, columns = (side // cell_px for side in frame.pixels.shape[:2])
    whole_cells = frame.pixels[: rows * cell_px, : columns * cell_px]
    light = cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    light = light.mean(2) if frame.sensor.pattern == FULL_COLOUR else light
    return np.maximum(light - np.float32(np.mean(frame.black)), np.float32(frame.white / 1000))


def _frequencies(shape: tuple[int, ...]) -> Array:
    """In cycles per sample, as fx + i·fy."""
    return (fft.fftfreq(shape[1]) + 1j * fft.fftfreq(shape[0])[:, None]).astype(np.complex64)


def _diagonal_wave(light: Array) -> complex | None:
    """One of two strong waves at right angles, if there are such."""
    rows, columns = light.shape
    padded = fft.next_fast_len(rows), fft.next_fast_len(columns)
    logarithm, frequencies = np.log(light), _frequencies(padded)
    radii = np.abs(frequencies)
    # Other scenes have equal power in each octave. The periodic part of an image stands out from that.
    sought = (radii > _FEWEST_WAVES / min(rows, columns)) & (radii < 1 / _LEAST_WAVELENGTH)
    power = np.abs(fft.fft2(logarithm - logarithm.mean(), padded)) ** 2 * sought
    strongest = complex(frequencies.flat[np.argmax(cv2.blur(power, (3, 3)) * radii)])
    # The arcs make waves along the pattern's axes too, nearly as strong and √2 times as fine.
    for wave in (strongest * (1 + 1j) / 2, strongest):
        bands = [np.abs(frequencies - one) < _BANDWIDTH * abs(wave) for one in (wave, wave * 1j, strongest)]
        own, partner, most = (power[band].sum() for band in bands)
        if min(own, partner) > max(_LEAST_WAVE_SHARE * power.sum(), most / 4):
            # Distortion spreads a wave over many frequencies. Their middle suits the whole frame best.
            return complex(np.average(frequencies[bands[0]], weights=power[bands[0]]))
    return None


def _phase_in_tiles(contrast: Array, wave: complex) -> Array:
    """Zero in the middle of a dark tile."""
    row, column = np.ogrid[: contrast.shape[0], : contrast.shape[1]]
    phase = (2 * np.pi * (wave.real * column + wave.imag * row)).astype(np.float32)
    sd = 1 / (2 * np.pi * _BANDWIDTH * abs(wave))
    # Near the border the mean is one-sided, and lags behind a stretched wave. A second pass catches up.
    for _ in range(2):
        cosine, sine = (_local_mean(-contrast * part(phase), sd) for part in (np.cos, np.sin))
        phase -= np.arctan2(sine, cosine)
    return phase / np.pi


def _correlation(contrast: Array, tile: float, x: Array, y: Array) -> Array:
    expected = np.clip(distance_into_light(x, y) * np.float32(tile), -1, 1)
    product, ours, theirs = (
        _local_mean(values, 0.6 * tile) for values in (contrast * expected, contrast**2, expected**2)
    )
    return product / np.sqrt(np.maximum(ours * theirs, 1e-12))


def _local_mean(values: Array, sd: float) -> Array:
    """With zeros beyond the frame. Three box filters are nearly Gaussian, and cost the same for any `sd`."""
    side = round(2 * sd) | 1
    for _ in range(3):
        values = cv2.blur(values, (side, side), borderType=cv2.BORDER_CONSTANT)
    return values
