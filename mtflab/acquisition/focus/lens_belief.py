"""What the frames say of the lens: its least blur, and its MTF through focus.

Spherical aberration puts the peak of MTF to one side of the least radius, and shows in the shape of a
defocused spot. So each frame is compared with a family of lenses, which differ in two orders of spherical
aberration, in how far colour and field spread their focus, and in a blur that focus does not change.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import j0, roots_legendre

from mtflab.acquisition.focus.blur import FREQUENCY_SHARES, USUAL_CYCLES_PER_PX, CentreBlur
from mtflab.acquisition.focus.places import PLACES_PX, WIDTHS_PX, drawn, student, thinned
from mtflab.core.arrays import Array

# Lengths hold at the usual frequency, and scale with its period. Of 14 patent designs, the worst on axis has
# 3.3 px of RMS aberration.
_THIRD_ORDERS_PX = 0.8 * np.sinh(0.17 * np.arange(-14, 15))
_FIFTH_ORDERS_PX = 0.8 * np.sinh(0.2 * np.arange(-8, 9))
_USUAL_ORDERS_PX = (0.6, 0.4)
_SPREADS_PX = (0.2, 0.8)
_CONTRASTS = np.concatenate(
    [np.arange(0.97, 0.5, -0.0125), np.geomspace(0.5, 0.05, 30), np.geomspace(0.04, 1e-5, 18)]
)
# Of the fixed blur, diffraction falls with frequency and takes up to this much. The rest is a Gaussian.
_DIFFRACTION_SHARE, _MOST_DIFFRACTED = 0.3, 0.88
_SHAPED_PX = 11.0  # beyond this radius, a spot's shape is not used
_MISFITS = np.array([0.012, 0.014, 0.014, 0.012, 0.004])  # of the family to a lens, at each frequency
_MISFIT_PER_PX, _MISFIT_OFF_PEAK = 0.25, 1.5  # its growth with the least radius, and down the curve's slopes
# What the family misses of the curve itself is a Gaussian process, which the frames then pin down.
_WAVINESS, _WAVINESS_PER_PX, _WAVE_PX = 0.004, 0.012, 1.4
_FLOORS_PX2 = np.concatenate([np.arange(0.1, 3, 0.05), np.geomspace(3, 200, 170)])
_SOFT_CHANCE = 2e-4  # for each contrast, so that a hopelessly soft lens is in the family too
_KEPT_LENSES = 2000
_READ_GAINS = (0.98, 0.99, 1.0)  # a quick reading of a sharp spot is a little low
_STRANGER_SHARE = 0.05  # the chance that a calibration was made with a different lens

_SHAPED = np.flatnonzero(np.abs(PLACES_PX) <= _SHAPED_PX + 1)
CURVE_PLACES_PX = PLACES_PX[_SHAPED]


class LensDraws(NamedTuple):
    """Drawn from the belief, one for each history."""

    mtf: Array  # (history, CURVE_PLACES_PX): at the criterion's frequency
    floors_px2: Array


class _Family(NamedTuple):
    otf: Array  # (shape, CURVE_PLACES_PX, frequency), without the fixed blur
    aberrations_px: Array  # (shape,): RMS
    waves: Array  # (place, place): the correlation of what the family misses
    wave_draws: Array  # (draw, place)
    prior: Array  # (shape, contrast)


class LensBelief:
    """A history is the cell of each frame so far. Given one, the lenses are summed over, and not sampled."""

    def __init__(self, cycles_per_px: float, rng: np.random.Generator) -> None:
        self._family, self._rng = _family(cycles_per_px), rng
        diffracted = np.maximum(_CONTRASTS**_DIFFRACTION_SHARE, _MOST_DIFFRACTED)[:, None]
        fixed = diffracted**FREQUENCY_SHARES * (_CONTRASTS[:, None] / diffracted) ** FREQUENCY_SHARES**2
        self._fixed = fixed.astype(np.float32)
        self._prior = self._family.prior
        self._fit = np.ones_like(self._prior)  # to the frames, wherever each was taken
        self._blurs: dict[int, CentreBlur] = {}  # by the frame's number
        self._sds: dict[int, Array] = {}  # of their MTFs, for those that show their shape
        self._fits: dict[int, Array] = {}
        self._lots = rng.random(self._prior.size)  # drawn once, so that the kept lenses change little
        self._keep_likely()

    def expect(self, places_px: Sequence[float], mtfs: Array) -> None:
        """Before any frame: the MTFs (place, frequency) that a calibration foresees."""
        shapes, contrasts = np.indices(self._prior.shape).reshape(2, -1)
        known = np.zeros(self._prior.size)
        cells = np.abs(PLACES_PX - np.array(places_px)[:, None]).argmin(axis=1)
        for gain in _READ_GAINS:
            read = mtfs * gain**FREQUENCY_SHARES**2
            fits = [
                self._shape_likelihood(mtf, 3 * _MISFITS, shapes, contrasts, cells[[at]])[0]
                for at, mtf in enumerate(read)
            ]
            weights = self._prior.ravel() * np.prod(fits, axis=0, dtype=float)
            known += weights / weights.sum()
        known = (known / known.sum()).reshape(self._prior.shape)
        self._prior = (1 - _STRANGER_SHARE) * known + _STRANGER_SHARE * self._prior
        self._keep_likely()

    def add(self, number: int, blur: CentreBlur) -> Array:
        """Takes in a frame at the working aperture. Gives the cells at which it can have been taken."""
        self._blurs[number] = blur
        self._sds = {number: self._misfit_sds(one) for number, one in self._blurs.items() if _is_shaped(one)}
        by_cell = _radius_likelihood(blur, np.arange(len(PLACES_PX))) @ _FLOOR_PRIOR
        cells = np.flatnonzero(by_cell > 1e-4 * by_cell.max())
        if _is_shaped(blur):
            cells = np.intersect1d(cells, _SHAPED)
            self._fits[number] = self._fit_anywhere(blur, cells[::2])
            self._fit = self._fit * self._fits[number]
            self._fit /= self._fit.max()
            self._keep_likely()
        return cells

    def likelihood(self, histories: Array, cells: Array) -> Array:
        """(history, cell): of all the frames, if the newest was taken at each of `cells`."""
        by_floor, by_lens = self._weights(histories)
        if (blur := self._blurs.get(histories.shape[1])) is None:
            return np.outer(by_floor.sum(axis=1) * by_lens.sum(axis=1), np.ones(len(cells)))
        shaped = (
            by_lens @ self._kept_likelihood(histories.shape[1], cells).T
            if _is_shaped(blur)
            else by_lens.sum(1)[:, None]
        )
        return by_floor @ _radius_likelihood(blur, cells).T * shaped

    def draw(self, histories: Array) -> LensDraws:
        distinct, which = np.unique(histories, axis=0, return_inverse=True)
        floors, lenses = (drawn(weights[which.ravel()], self._rng) for weights in self._weights(distinct))
        shapes = self._shapes[lenses]
        mtf = self._family.otf[shapes, :, -1] * self._fixed[self._contrasts[lenses], -1:]
        sds = _WAVINESS + _WAVINESS_PER_PX * np.maximum(self._family.aberrations_px[shapes] - 0.5, 0)
        return LensDraws(self._through_readings(mtf, sds.astype(np.float32), histories), _FLOORS_PX2[floors])

    def _through_readings(self, mtf: Array, sds: Array, histories: Array) -> Array:
        """Adds a draw of what the family misses, given what the frames read (Matheron's rule)."""
        family, rows = self._family, np.arange(len(mtf))[:, None]
        mtf = (
            mtf + sds[:, None] * family.wave_draws[self._rng.integers(len(family.wave_draws), size=len(mtf))]
        )
        shaped = {number: blur for number, blur in self._blurs.items() if _is_shaped(blur)}
        if not shaped:
            return mtf
        cells = histories[:, list(shaped)] - _SHAPED[0]
        read, noise = np.array(
            [(one.mtf[-1], np.hypot(one.mtf_sd[-1], _WAVINESS)) for one in shaped.values()]
        ).T
        misses = read + noise * self._rng.normal(size=cells.shape) - mtf[rows, cells]
        gram = family.waves[cells[:, :, None], cells[:, None]] + np.diag(noise**2) / sds[:, None, None] ** 2
        weights = np.linalg.solve(gram, misses[..., None]).astype(np.float32)
        spikes = np.zeros_like(mtf)
        np.add.at(spikes, (rows, cells), weights[..., 0])
        return mtf + spikes @ family.waves

    def _misfit_sds(self, blur: CentreBlur) -> Array:
        """The misfit is much the same from frame to frame, so the slopes must not fix the peak's height."""
        shaped = [one for one in self._blurs.values() if _is_shaped(one)]
        least_px, highest = min(one.radius_px for one in shaped), max(0.05, *(one.mtf[-1] for one in shaped))
        fall = min(1 - blur.mtf[-1] / highest, 1)
        scale = 1 + _MISFIT_PER_PX * np.clip(least_px - 1.2, 0, 3) + _MISFIT_OFF_PEAK * fall
        repeats = sum(map(blur.is_like, shaped))
        # At the criterion's own frequency, the family's free contrast takes up a misfit that repeats.
        return np.hypot(
            blur.mtf_sd,
            scale * np.where(FREQUENCY_SHARES < 1, repeats**0.5, 1 + 2 * min(fall, 0.3)) * _MISFITS,
        )

    def _weights(self, histories: Array) -> tuple[Array, Array]:
        """Of each floor and of each kept lens, for each history."""
        by_floor = np.tile(_FLOOR_PRIOR, (len(histories), 1))
        # Later frames are there only while the filter is run again, and then they steer it.
        later = [
            fit[self._shapes, self._contrasts]
            for number, fit in self._fits.items()
            if number > histories.shape[1]
        ]
        by_lens = np.tile(self._kept_prior * np.prod(later, axis=0, dtype=float), (len(histories), 1))
        for number, blur in self._blurs.items():
            if number < histories.shape[1]:
                cells, which = np.unique(histories[:, number], return_inverse=True)
                by_floor *= _radius_likelihood(blur, cells)[which]
                if _is_shaped(blur):
                    by_lens *= self._kept_likelihood(number, cells)[which]
        return by_floor, by_lens

    def _keep_likely(self) -> None:
        kept, weights = thinned((self._prior * self._fit).ravel(), _KEPT_LENSES, self._lots)
        self._shapes, self._contrasts = np.unravel_index(kept, self._prior.shape)
        self._kept_prior = weights / self._fit.ravel()[kept]

    def _kept_likelihood(self, number: int, cells: Array) -> Array:
        return self._shape_likelihood(
            self._blurs[number].mtf, self._sds[number], self._shapes, self._contrasts, cells
        )

    def _shape_likelihood(
        self, mtf: Array, sds: Array, shapes: Array, contrasts: Array, cells: Array
    ) -> Array:
        """(cell, lens)."""
        misses = self._family.otf[shapes, cells[:, None] - _SHAPED[0]] * self._fixed[contrasts]
        misses -= mtf.astype(np.float32)
        return student((misses * misses) @ sds.astype(np.float32) ** -2, len(sds))

    def _fit_anywhere(self, blur: CentreBlur, cells: Array) -> Array:
        """(shape, contrast). As a product of matrices, since the whole family is tried."""
        fit = np.zeros(self._fit.shape, np.float32)
        posterior = (self._prior * self._fit).sum(axis=1)
        shapes = np.flatnonzero(posterior > 1e-7 * posterior.max())
        sds = (1.5 * self._misfit_sds(blur)).astype(np.float32)
        otf, read = self._family.otf[shapes, cells[:, None] - _SHAPED[0]] / sds, (blur.mtf / sds).astype("f")
        terms = np.concatenate([otf * otf, -2 * otf * read], axis=2).reshape(-1, 2 * len(sds))
        chi_square = terms @ np.hstack([self._fixed**2, self._fixed]).T + read @ read
        chi_square = chi_square.reshape(len(cells), len(shapes), -1)
        fit[shapes] = student(chi_square, len(sds)).sum(axis=0)
        return fit


def _is_shaped(blur: CentreBlur) -> bool:
    return blur.radius_px < _SHAPED_PX


_FLOOR_PRIOR = np.gradient(_FLOORS_PX2) / (1 + _FLOORS_PX2) ** 2


def _radius_likelihood(blur: CentreBlur, cells: Array) -> Array:
    """(cell, floor). A wider spot's window takes in more of its wings, which bends the parabola."""
    value = blur.mean_square_px2
    sd = np.linalg.norm([blur.mean_square_sd_px2, 0.07 * blur.radius_px, 0.02 * value])
    return student(((PLACES_PX[cells, None] ** 2 + _FLOORS_PX2 - value) / sd) ** 2)


@functools.lru_cache(maxsize=2)
def _family(cycles_per_px: float) -> _Family:
    third, fifth = (one.ravel() for one in np.meshgrid(_THIRD_ORDERS_PX, _FIFTH_ORDERS_PX))
    areas = np.outer(np.gradient(_FIFTH_ORDERS_PX), np.gradient(_THIRD_ORDERS_PX)).ravel()
    prior = areas * (1 + (third / _USUAL_ORDERS_PX[0]) ** 2 + (fifth / _USUAL_ORDERS_PX[1]) ** 2) ** -1.5
    scale = USUAL_CYCLES_PER_PX / cycles_per_px
    otf = _ray_otf(scale * third, scale * fifth, cycles_per_px)
    spread = []
    for spread_px in _SPREADS_PX:
        kernel = np.exp(-0.5 * ((CURVE_PLACES_PX[:, None] - CURVE_PLACES_PX) / spread_px / scale) ** 2)
        kernel *= WIDTHS_PX[_SHAPED]
        spread.append((kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32) @ otf)
    prior = np.outer(np.tile(prior, len(spread)), np.abs(np.gradient(_CONTRASTS)) * _CONTRASTS + _SOFT_CHANCE)
    waves = np.exp(-0.5 * ((CURVE_PLACES_PX[:, None] - CURVE_PLACES_PX) / _WAVE_PX / scale) ** 2)
    root = np.linalg.cholesky(waves + 1e-6 * np.eye(len(waves)))
    wave_draws = np.random.default_rng(0).normal(size=(500, len(waves))) @ root.T
    return _Family(
        np.concatenate(spread),
        np.tile(np.hypot(third, fifth), len(spread)),
        waves.astype(np.float32),
        wave_draws.astype(np.float32),
        prior / prior.sum(),
    )


def _ray_otf(third_px: Array, fifth_px: Array, cycles_per_px: float) -> Array:
    """(shape, place, frequency). The two orders are orthogonal to defocus, so they leave the vertex at 0."""
    nodes, weights = roots_legendre(20)
    zone = (nodes + 1) / 2
    aberrations_px = np.outer(third_px, 2 * (3 * zone**3 - 2 * zone))
    aberrations_px += np.outer(fifth_px, 6**0.5 * (10 * zone**5 - 12 * zone**3 + 3 * zone))
    # Turning round both the aberration and the defocus changes nothing, so half of the places are enough.
    places_px = CURVE_PLACES_PX[len(CURVE_PLACES_PX) // 2 :]
    landings_px = np.abs(aberrations_px[:, None] + np.outer(2**0.5 * places_px, zone))
    step_px = 0.004
    table = j0(
        2 * np.pi * cycles_per_px * np.outer(FREQUENCY_SHARES, np.arange(0, landings_px.max() + 1, step_px))
    )
    rows, shares = np.rint(landings_px / step_px).astype(np.intp), (weights * zone).astype(np.float32)
    half = np.stack([one.take(rows) @ shares for one in table.astype(np.float32)], axis=-1)
    return np.concatenate([half[::-1, :0:-1], half], axis=1)
