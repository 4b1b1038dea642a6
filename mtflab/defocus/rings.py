"""The spectrum of one sensor class's samples, and its averages over rings.

Away from the centre, astigmatism and vignetting blur each direction differently. A ring can therefore be
averaged several times, with weights that follow the angle from the field's radius. These are its sectors.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy import fft, sparse

from mtflab.core.arrays import Array

# Each row holds a sector's weights as cosines of 0, 2, 4 and 6 times the angle. None is ever quite 0.
WHOLE_RING = np.ones((1, 1))
TWO_SECTORS = np.array([[3.1, 4, 1], [3.1, -4, 1]]) / 8  # cos⁴, sin⁴
THREE_SECTORS = np.array([[10.3, 15, 6, 1], [10.3, -15, 6, -1], [8.3, 0, -8, 0]]) / 32  # and the diagonals

_RING_REACH = 1.25  # of the Nyquist frequency of a square grid with as many samples
_MOST_HARMONICS = 7
_RIM_SHARE = 0.08  # of the side, over which a whitened patch's window falls to zero
_LOCAL_SHARE = 0.1  # of the side: the Gaussian within which brightness is local
_DARKEST_SHARE = 0.05  # of the patch's mean


def sector_mixes(sectors: Array, phi_deg: Array | None) -> Array:
    """(patch, sector, harmonic), for patches at `phi_deg` in the field. With None, rings stay whole."""
    if phi_deg is None:
        return WHOLE_RING[None].astype(np.float32)
    cosines = np.repeat(sectors, 2, axis=1)[:, 1:]
    return (_harmonics(np.radians(phi_deg))[:, None, : cosines.shape[1]] * cosines).astype(np.float32)


class ClassGrid:
    """Where one sensor class samples a patch. Rings are one cycle per patch wide, from 1 outwards.

    A blurred scene's coarse detail is so much stronger than the rest that it leaks past any window, and
    fills the dips that show the blur. Where `whitened`, a Laplacian levels the spectrum first. The window
    can then be almost flat, and so keeps twice as much of the patch.
    """

    def __init__(
        self, name: str, period_px: int, sites: Sequence[tuple[int, int]], patch_px: int, whitened: bool
    ) -> None:
        self.name, self.first_site = name, sites[0]
        # A square grid is cut out. Any other keeps the patch's size, with no weight between its sites.
        is_square = len(sites) == 1
        self._rows, self._columns = (
            slice(first, None, period_px) if is_square else slice(None) for first in sites[0]
        )
        self._laplacian_step = (1 if is_square else period_px) if whitened else 0
        cell = np.zeros((period_px, period_px), np.float32)
        cell[tuple(zip(*sites, strict=True))] = 1
        self._mask = self.cut(np.tile(cell, (patch_px // period_px,) * 2))
        places_px = np.arange(patch_px, dtype=np.float32) + 0.5
        if whitened:
            from_rim_px = np.minimum(places_px, places_px[::-1]) - period_px
            taper = np.sin(np.pi / 2 * np.clip(from_rim_px / (_RIM_SHARE * patch_px), 0, 1)) ** 2
        else:
            taper = np.sin(np.pi * places_px / patch_px)
        self._window = self.cut(np.outer(taper, taper)) * self._mask

    def from_spectra(self, spectra: Array, margin_px: int) -> Array:
        """The `cut` of images that are given by their `rfft2`, less a margin. The spectra are overwritten."""
        inside = slice(margin_px, -margin_px)
        rows = fft.ifft(spectra, axis=1, overwrite_x=True)[:, inside][:, self._rows]
        return fft.irfft(rows)[..., inside][..., self._columns]

    def cut(self, patches: Array) -> Array:
        return patches[..., self._rows, self._columns]

    @property
    def ring_count(self) -> int:
        return self._ring_weights.shape[2]

    @cached_property
    def cycles(self) -> tuple[Array, Array]:
        """Of a spectrum's rows and of its columns, per patch."""
        side = len(self._mask)
        return np.rint(fft.fftfreq(side) * side).astype(int), np.arange(side // 2 + 1)

    def spectrum(self, samples: Array) -> Array:
        """Complex (patch, row, column), of the contrast. Only `ring_means` undoes the whitening."""
        total = self._window.sum()
        means = np.einsum("nyx,yx->n", samples, self._window) / total
        windowed = (self._whitened(samples, means) if self._laplacian_step else samples) * self._window
        windowed -= windowed.sum(axis=(1, 2), keepdims=True) / total * self._window
        scale = np.maximum(means, 1e-3) * np.sqrt(self._mask.sum() * np.square(self._window).sum())
        windowed *= 1 / scale[:, None, None]
        return fft.rfft2(windowed)

    def ring_means(self, products: Array, mixes: Array) -> Array:
        """(patch, sector, ring), of real products of spectra. A grating of contrast c has c²/2 in all."""
        count = mixes.shape[2]
        sums = self._ring_sums @ products.reshape(len(products), -1).T
        sums = sums.T.reshape(len(products), -1, self.ring_count)[:, :count]
        return (mixes @ sums) / (mixes @ self._ring_gains[:count])

    def ring_power(self, spectrum: Array, mixes: Array) -> Array:
        return np.maximum(self.ring_means(spectrum.real**2 + spectrum.imag**2, mixes), 0)

    def _whitened(self, samples: Array, means: Array) -> Array:
        """Dark parts are raised until their shot noise matches that of bright ones."""
        local = self._smoothing @ (samples * self._mask) @ self._smoothing.T
        local *= (1 / (np.maximum(means, 1e-3) * self._mask.mean()))[:, None, None]
        shares = np.maximum(local, 0, out=local)
        shares += _DARKEST_SHARE
        return _laplacian(samples, self._laplacian_step) / np.sqrt(shares, out=shares)

    @cached_property
    def _smoothing(self) -> Array:
        places = np.arange(len(self._mask), dtype=np.float32) / len(self._mask)
        weights = np.exp(-np.minimum(((places[:, None] - places) / _LOCAL_SHARE) ** 2 / 2, 20))
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def _ring_sums(self) -> sparse.csr_array:
        """`_ring_weights` as (harmonic and ring, bin). Each bin lies in one ring."""
        return sparse.csr_array(self._ring_weights.mT.reshape(-1, self._ring_weights.shape[1]))

    @cached_property
    def _ring_gains(self) -> Array:
        """(harmonic, ring): the sums that a flat spectrum would give."""
        if not self._laplacian_step:
            return self._ring_weights.sum(axis=1)
        down, right = (2 * np.pi * self._laplacian_step / len(self._mask) * one for one in self.cycles)
        gains = (4 - 2 * np.cos(down)[:, None] - 2 * np.cos(right)) ** 2
        return gains.ravel().astype(np.float32) @ self._ring_weights

    @cached_property
    def _ring_weights(self) -> Array:
        """(harmonic, bin, ring). Bins nearer to an alias of zero than to zero are copies, and left out."""
        side, (down, right) = len(self._mask), self.cycles
        bins = (right + 1j * down[:, None]).ravel()
        copies = np.abs(fft.fft2(self._mask)) > 0.99 * self._mask.sum()
        aliases = (down + 1j * down[:, None])[copies]
        aliases = (aliases[:, None] + side * np.array([0, 1, 1j, 1 + 1j])).ravel()
        own = np.abs(bins) <= np.abs(bins[:, None] - aliases).min(axis=1) + 1e-6
        count = int(_RING_REACH * np.sqrt(self._mask.sum()) / 2)
        members = (np.rint(np.abs(bins))[:, None] == np.arange(1, count + 1)) & own[:, None]
        # Only in the first column does the half plane hold both a frequency and its negative.
        weights = _harmonics(-np.angle(bins)) * np.where(bins.real == 0, 0.5, 1)[:, None]
        return (weights.T[:, :, None] * members[:, members.any(axis=0)]).astype(np.float32)


def _laplacian(samples: Array, step: int) -> Array:
    """The patches are filtered as one tall image. They mix only at their rims, where the window is zero."""
    kernel = np.zeros((2 * step + 1,) * 2, np.float32)
    kernel[step, ::step], kernel[::step, step], kernel[step, step] = -1, -1, 4
    return cv2.filter2D(samples.reshape(-1, samples.shape[-1]), -1, kernel).reshape(samples.shape)


def _harmonics(angles: Array) -> Array:
    waves = (wave(n * angles) for n in range(2, _MOST_HARMONICS, 2) for wave in (np.cos, np.sin))
    return np.column_stack([np.ones_like(angles), *waves])
