"""Stray light: a surface through the dark bins of every cell, as smooth as they allow.

Thousands of pixels multiply any error in it. One cell's bins would be too noisy on their own, and their
mean would miss the bend of uneven light.
"""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.psf.cells import Cells
from mtflab.psf.pointing import Pointing
from mtflab.stats.bases import cosine_bands, field_places, polynomials
from mtflab.stats.ridge import Ridge
from mtflab.stats.shrinkage import real_variance, trust

_MOST_WAVES = 300
_STENCIL = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1]])


@dataclass(frozen=True)
class Floor:
    """About each point, a quadratic in pixels: 1, x, y, x², xy and y²."""

    coefficients: Array  # (point, term, site)
    sd: Array  # (point,): of one site's level

    def mean_within(self, radius_px: Array) -> Array:
        return (
            self.coefficients[:, 0] + (self.coefficients[:, 3] + self.coefficients[:, 5]) * radius_px**2 / 4
        )

    @property
    def slopes(self) -> Array:
        """(point, site, along x and y)."""
        return self.coefficients[:, 1:3].swapaxes(1, 2)


class Background:
    def __init__(self, pointing: Pointing, cells: Cells) -> None:
        centres_px, step_px = pointing.centres_px, float(np.median(cells.side_px)) / 3
        count = min(_MOST_WAVES, len(centres_px) // 2 + 1)

        def blocks(places_px: Array) -> list[Array]:
            places, half_sides = field_places(pointing.sensor.geometry, *places_px.T)
            return [polynomials(places, 2), *cosine_bands(places, half_sides, count)]

        self._ends = np.cumsum([block.shape[1] for block in blocks(centres_px[:1])])[:-1]
        around = np.stack(
            [np.hstack(blocks(centres_px + step_px * step), dtype=np.float32) for step in _STENCIL]
        )
        to_terms = np.linalg.pinv(polynomials(step_px * _STENCIL, 2)).astype(np.float32)
        self._terms = np.tensordot(to_terms, around, 1)  # (term, point, feature)
        x, y = cells.offsets_px.real, cells.offsets_px.imag
        self._powers = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)

    def use(self, dark: Array) -> None:
        """Fit to these bins (point, bin) from now on."""
        self._counts = dark.sum(axis=1)
        self._shares = (dark / np.maximum(self._counts, 1)[:, None]).astype(np.float32)[:, None]
        features = np.einsum("pt,tpf->pf", (self._shares @ self._powers)[:, 0], self._terms).astype(float)
        self._ridge = Ridge(np.hsplit(features, self._ends), self._counts / self._counts.mean())

    def fit(self, means: Array, bin_sd: float) -> Floor:
        """`means` are (point, bin, site), and `bin_sd` is the noise of one of them."""
        levels, seen = (self._shares @ means)[:, 0].astype(float), self._counts > 0
        usual = np.median(levels[seen], axis=0)
        fit = self._ridge.fit(levels - usual)
        coefficients = (self._terms @ fit.coefficients.astype(np.float32)).swapaxes(0, 1).astype(float)
        # What the surface cannot follow is taken from the cell itself, as far as it exceeds the noise.
        misses = (levels - usual - fit.predict(self._ridge.features)) * seen[:, None]
        noise_variance = bin_sd**2 / np.maximum(self._counts, 1)[:, None]
        own = trust(real_variance(misses[seen], noise_variance[seen]), noise_variance)
        coefficients[:, 0] += usual + own * misses
        return Floor(coefficients, np.sqrt(fit.relative_variance(self._terms[0]) * fit.noise_variance.mean()))

    def in_bins(self, floor: Floor) -> Array:
        """(point, bin, site)."""
        return self._powers @ floor.coefficients.astype(np.float32)
