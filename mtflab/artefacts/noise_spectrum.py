"""Recognises resampling, noise reduction and sharpening. They colour a sensor's white noise.

`find_filtering` is for targets, which have flat ground. `find_correlated_noise` is for any photograph.
"""

import enum
import itertools

import numpy as np
from scipy import fft

from mtflab.artefacts.sampling import sample_blocks
from mtflab.core.arrays import Array, robust_sd
from mtflab.core.fourier import phasors
from mtflab.frames.frame import BAYER_PATTERNS, MONO, Frame

_TILE = 8  # pixels of one colour
_FLATTEST_SHARE = 0.3
_FEWEST_TILES = 60
_LEAST_VARIANCE = 0.4  # below this, rounding shapes the noise
# Unfiltered files from eight cameras gave 0.90 to 1.05 on flat ground.
_WHITE_RATIOS, _RATIO_SDS = (0.7, 1.1), 4
_MOST_LOW_POWER = 1.6  # against the coarse band. Beyond it the ground is not flat
# Smoothing alone gives up to 1.7. A chart can be allowed that, since all colours would share its grain.
_MOST_LOW_POWER_OF_CHARTS = 2.2
_MOST_SHARED = 0.1
_U, _V = np.indices((_TILE, _TILE))
# Row 0 and column 0 are left out, since they hold the banding.
_LOW = (_U + _V > 0) & (_U + _V < 4)
_MIDDLE = (np.minimum(_U, _V) > 0) & (_U + _V >= 4) & (np.maximum(_U, _V) <= 3)
_HIGH = (np.minimum(_U, _V) > 0) & (np.maximum(_U, _V) >= 6)
# In tiles twice as large.
_WIDE_AXES = np.pad((np.minimum(_U, _V) == 0) & _LOW, (0, _TILE))
_COARSEST, _FINE = slice(1, 3), slice(_TILE // 2, None)

# For photographs, in tiles twice as large: rings without the axes, by their edges in half cycles per tile.
_ROWS, _COLUMNS = np.indices((2 * _TILE, 2 * _TILE))
_RADII = np.where(np.minimum(_ROWS, _COLUMNS) > 0, np.hypot(_ROWS, _COLUMNS), 0)
_COARSE_RING, _MIDDLE_RING, _FINE_RING = (1.5, 3.2), (6, 11), (13, 22)
_HALF_OCTAVES = (1.5, 3.2, 4.6, 6.5, 9)
_FLATTEST_SHARE_OF_SCENES, _FEWEST_SCENE_TILES = 0.1, 16
# Unfiltered files from nine cameras fell by up to 1.4. A Gaussian of 0.5 px gives 2 to 3.
_LEAST_FALL, _FALL_SDS = 1.5, 3
_MOST_HALF_OCTAVE_FALL = 1.7  # a scene's power, 1 / f², falls by 2
# Of log power, between tiles of one brightness. Real noise gave 0.16 to 0.27, and foliage 0.9.
_MOST_NOISE_SCATTER = 0.35
_MOST_NOISE_SHARE = 0.03  # of the highlights. What is stronger is a random texture


class Filtering(enum.Enum):
    SMOOTHED = enum.auto()
    SHARPENED = enum.auto()


def find_filtering(blocks: Array, is_mono: bool, may_have_grain: bool) -> Filtering | None:
    """From fine over coarse noise power in the flattest tiles of `sample_blocks`.

    A chart's paper `may_have_grain`, which looks like smoothed noise except that all colours share it.
    """
    step = 1 if is_mono else 2
    blocks = _in_counts(blocks)
    if _is_widely_sharpened(blocks, step):
        return Filtering.SHARPENED
    spectra = _flattest_spectra(blocks, step, _LOW)
    if len(spectra) < _FEWEST_TILES:
        return None
    low, middle, high = (np.square(spectra[..., band]).mean(axis=(1, 2)) for band in (_LOW, _MIDDLE, _HIGH))
    if np.median(middle) < _LEAST_VARIANCE:
        return None
    both = middle * _MIDDLE.sum() + high * _HIGH.sum()
    usual = both < 5 * np.median(both)  # no hot pixel
    ratio, sd = _ratio(high[usual], middle[usual])
    if ratio > max(_WHITE_RATIOS[1], 1 + _RATIO_SDS * sd):
        return Filtering.SHARPENED
    most_low = _MOST_LOW_POWER_OF_CHARTS if may_have_grain else _MOST_LOW_POWER
    if ratio > min(_WHITE_RATIOS[0], 1 - _RATIO_SDS * sd) or np.median(low / (middle + 1e-6)) > most_low:
        return None
    # A filter treats every colour, while one colour's wide, speckled halo can fill the gaps.
    fine, coarse = (np.square(spectra[usual][..., band]).mean(axis=(0, 2)) for band in (_HIGH, _MIDDLE))
    if np.max(fine / (coarse + 1e-9)) > _WHITE_RATIOS[0]:
        return None
    coarse = spectra[usual][..., _MIDDLE].transpose(1, 0, 2).reshape(step * step, -1)
    if may_have_grain and (is_mono or np.corrcoef(coarse)[np.triu_indices(4, 1)].max() > _MOST_SHARED):
        return None
    return Filtering.SMOOTHED


def find_correlated_noise(frame: Frame) -> Filtering | None:
    """Return how a photograph was filtered after the sensor, or None if its noise is white or hidden.

    Fine detail also has less power at higher frequencies, so the scene must first be ruled out. In a Bayer
    frame it cancels between the two greens. In a mono frame, the flattest tiles must behave as noise does.
    Demosaiced and X-Trans frames are not tested.
    """
    is_mono = frame.sensor.pattern == MONO
    if not is_mono and frame.sensor.pattern not in BAYER_PATTERNS:
        return None
    blocks = sample_blocks(frame.pixels)
    if min(blocks.shape[1:]) < 4 * _TILE:
        return None
    if find_filtering(blocks, is_mono, may_have_grain=True) is Filtering.SHARPENED:
        return Filtering.SHARPENED
    blocks = _in_counts(blocks)
    if is_mono:
        spectra = _flattest_spectra(blocks, 1, _WIDE_AXES, _FLATTEST_SHARE_OF_SCENES)
        is_smoothed = _falls_from(_MIDDLE_RING, spectra) and _is_noise(spectra, np.quantile(blocks, 0.99))
    else:
        difference = _green_difference(blocks, frame.sensor.sites("green"))
        is_smoothed = _falls_from(_COARSE_RING, _flattest_spectra(difference, 1, _WIDE_AXES))
    return Filtering.SMOOTHED if is_smoothed else None


def _in_counts(blocks: Array) -> Array:
    """In the converter's own counts, which a file may have scaled up. White need not lie on one."""
    some = blocks[:, ::7, ::7].astype(int)
    return blocks / np.float32(max(np.gcd.reduce(some[some < some.max()] - some.min()), 1))


def _green_difference(blocks: Array, sites: list[tuple[int, int]]) -> Array:
    """One green less the other, moved onto it. What aliasing leaves of the scene rises with frequency."""
    first, second = (blocks[:, row::2, column::2] for row, column in sites)
    (height, width), (down, right) = first.shape[1:], np.subtract(sites[1], sites[0]) / 2
    shift = phasors(down * fft.fftfreq(height)[:, None] + right * fft.rfftfreq(width))
    return first - fft.irfft2(fft.rfft2(second) * shift, (height, width))


def _ring_power(spectra: Array, edges: tuple[float, float]) -> Array:
    return np.square(spectra[..., (edges[0] < _RADII) & (edges[1] >= _RADII)]).mean(axis=(1, 2)) + 1e-6


def _falls_from(ring: tuple[float, float], spectra: Array) -> bool:
    """Whether the finest ring has clearly less power than this one."""
    coarse, fine = _ring_power(spectra, ring), _ring_power(spectra, _FINE_RING)
    if len(spectra) < _FEWEST_SCENE_TILES or np.median(coarse) < _LEAST_VARIANCE:
        return False
    usual = coarse + fine < 5 * np.median(coarse + fine)  # no hot pixel
    ratio, sd = _ratio(coarse[usual], fine[usual])
    return ratio - _FALL_SDS * sd > _LEAST_FALL


def _is_noise(spectra: Array, highlights: float) -> bool:
    """Unlike a scene, noise is faint, the same wherever the brightness is, and level at some scale."""
    by_brightness = _ring_power(spectra[np.argsort(spectra[:, 0, 0, 0])], _MIDDLE_RING)
    powers = np.array([np.median(_ring_power(spectra, ring)) for ring in itertools.pairwise(_HALF_OCTAVES)])
    return bool(
        np.sqrt(powers[1]) < _MOST_NOISE_SHARE * highlights
        and robust_sd(np.diff(np.log(by_brightness))) / np.sqrt(2) < _MOST_NOISE_SCATTER
        and np.min(powers[:-1] / powers[1:]) < _MOST_HALF_OCTAVE_FALL
    )


def _is_widely_sharpened(blocks: Array, step: int) -> bool:
    """A wide unsharp mask raises all but the coarsest noise. The picture itself could only add to that."""
    spectra = _flattest_spectra(blocks, step, _WIDE_AXES)
    if len(spectra) < _FEWEST_TILES:
        return False
    coarse, fine = (np.square(spectra[..., at, at]).mean(axis=(1, 2, 3)) for at in (_COARSEST, _FINE))
    usual = (fine < 5 * np.median(fine)) & (coarse < 5 * fine)  # no hot pixel, and no halo of an edge
    if usual.sum() < _FEWEST_TILES or np.median(fine) < _LEAST_VARIANCE:
        return False
    # This way round, the few coarse terms are in the numerator, and chance has no long tail.
    ratio, sd = _ratio(coarse[usual], fine[usual])
    return ratio < min(1 / _WHITE_RATIOS[1], 1 - _RATIO_SDS * sd / ratio)


def _flattest_spectra(blocks: Array, step: int, low: Array, share: float = _FLATTEST_SHARE) -> Array:
    """(tile, site, row, column), of the tiles with the least in the `low` band, which gives their size.

    White noise in one band says nothing of another, so that choice favours none.
    """
    size = len(low)
    rows, columns = (length // (size * step) for length in blocks.shape[1:])
    tiles = blocks[:, : rows * size * step, : columns * size * step]
    tiles = tiles.reshape(len(blocks), rows, size, step, columns, size, step).transpose(0, 1, 4, 3, 6, 2, 5)
    spectra = fft.dctn(
        tiles.reshape(-1, step * step, size, size).astype(np.float32), axes=(2, 3), norm="ortho"
    )
    flatness = np.square(spectra[..., low]).sum(axis=(1, 2))
    flatness[flatness < 1e-3] = np.inf  # clipped
    return spectra[np.argsort(flatness)[: int(share * np.isfinite(flatness).sum())]]


def _ratio(powers: Array, others: Array) -> tuple[float, float]:
    """Of their means, and its sd."""
    ratio = float(powers.mean() / others.mean())
    return ratio, float(np.std(powers - ratio * others) / others.mean() / len(powers) ** 0.5)
