"""Where the positions of a focus bracket lie, from their MTF alone. It serves points and edges alike.

The centre's MTF is that of a round pupil with defocus and spherical aberration, which gives the µm. That says
little near its own best focus. There the rest of the field helps, which comes to focus elsewhere: whatever
the aberrations, every place's mean square blur is a parabola in defocus.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.optimize import least_squares

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.fourier import disc_otf
from mtflab.core.lens import REFERENCE_WAVELENGTH_NM
from mtflab.results.mtf import MtfField
from mtflab.results.result import Measurement
from mtflab.stats.bases import field_places

_CENTRE_REACH = 0.1  # in corner distances
_HIGHEST_CYCLES_PX = 0.17
_LEAST_MTF = 0.2  # above the false contrast of a blur disc, and its noise
_CENTRE_SD = 0.004  # of MTF
_FIELD_CYCLES_PX = (0.02, 0.04)
_FIELD_SD, _FIELD_SHARE_SD = 0.002, 0.01  # of MTF, and of the square of what blur takes from it
_COMMON_SD = 0.01  # of MTF. A field's sd up to this, or up to its median, is alike at every position
_NODE_STRIDE = 4
_FIELD_COLUMNS = 50  # how many independent curves the smooth field is worth
# A real spot is no disc. That adds third and fourth powers, by this share of the mean square squared.
_BEND_SD = 0.2
_ABERRATION_SD_UM, _SPREAD_SD_UM = 400.0, 60.0  # wide enough for any lens that forms an image
_MOST_NODES = 16, 8  # along the frequency, and across it
_DISC = np.linspace(1.2, 0, 200)  # diameters in cycles, from the first zero


class Blur(NamedTuple):
    """Each (position, column). A sd is infinite where nothing is known."""

    values: Array
    sds: Array


@dataclass(frozen=True)
class Places:
    """`um` rises from near to far, and counts from nowhere in particular."""

    um: Array
    covariance_um2: Array
    cost: float  # chi squared
    centre_misfit: float  # RMS, in MTF
    field_misfits: Array  # (position,): the same
    lopsided_sds: Array  # (position,): the part of that which goes from one side of the frame to the other


class BracketFit:
    def __init__(self, positions: Sequence[Measurement], working_f_number: float) -> None:
        fields = [one.fields[leading_channel(one.fields)] for one in positions]
        geometry, frequencies = fields[0].geometry, fields[0].frequencies_lp_mm
        cycles_px, self._aperture = frequencies * geometry.pitch_mm, 1 / (2 * working_f_number)
        value = np.stack([one.value for one in fields])

        band = (frequencies > 0) & (cycles_px <= _HIGHEST_CYCLES_PX)
        band &= self._shears(frequencies) < self._aperture / 2
        self.frequencies_lp_mm = frequencies[band]
        self.centre_mtf = np.array([central_mtf(one)[band] for one in fields])
        self._in_lobe = np.logical_and.accumulate(self.centre_mtf > _LEAST_MTF, axis=1)

        low = sorted({int(np.argmin(np.abs(cycles_px[1:] - one))) + 1 for one in _FIELD_CYCLES_PX})
        nodes = np.s_[:, _NODE_STRIDE // 2 :: _NODE_STRIDE, _NODE_STRIDE // 2 :: _NODE_STRIDE]
        field_mtf = value[nodes][..., low].reshape(len(fields), -1)
        own_sd = np.stack([one.sd for one in fields])[nodes][..., low].reshape(len(fields), -1)
        common_sd = np.median(np.nan_to_num(own_sd), axis=0).clip(_COMMON_SD)
        own_sd = np.sqrt(np.fmax(own_sd**2 - common_sd**2, 0))
        field_mtf = np.where(field_mtf > _LEAST_MTF, field_mtf, np.nan)
        self._field_weight = math.sqrt(_FIELD_COLUMNS / field_mtf.shape[1])
        telling = np.isfinite(field_mtf).sum(axis=0) > 3
        places = field_places(geometry, *(axis[nodes[1:]].ravel() for axis in geometry.grid()))[0]
        self._field_places = np.repeat(places, 2 * len(low), axis=0)[telling]
        self._field_mtf = field_mtf[:, telling]
        self._field = _squares(self._field_mtf, own_sd[:, telling])
        self._bend_sds = _BEND_SD * np.nanmean(self._field.values, axis=0) ** 2 + 1e-6
        self._pupil = self._overlaps()

    @property
    def central_squares_um2(self) -> Array:
        """(position,): roughly the square of the centre's defocus, plus a constant. NaN is unseen."""
        column = int(np.clip(self._in_lobe.sum(axis=1)[self._in_lobe[:, 0]].min(initial=2) - 1, 0, 1))
        per_um = 2 * self._aperture * self.frequencies_lp_mm[column] / 1000
        return _squares(np.maximum(self.centre_mtf[:, column], _LEAST_MTF)).values / per_um**2

    def fit(self, counts: Array, sloppiness: float) -> Places:
        """The gaps are in proportion to those of `counts`, give or take the share `sloppiness`."""
        gaps, count = np.diff(counts), len(counts)
        priors = np.array([_ABERRATION_SD_UM, _ABERRATION_SD_UM, _SPREAD_SD_UM**2])

        def residuals(unknowns: Array) -> Array:
            um, lens = unknowns[:count], unknowns[count:]
            shares = np.diff(um) / np.ptp(um) * np.ptp(counts)
            return np.concatenate(
                [
                    self._centre_misses(um, lens).ravel() / _CENTRE_SD,
                    self._field_misses(um).ravel() * self._field_weight,
                    (shares - gaps) / (sloppiness * np.maximum(gaps, np.median(gaps))),
                    lens / priors,
                ]
            )

        scales = np.r_[np.full(count, 10.0), priors / 10]
        fits = [
            least_squares(residuals, start, x_scale=scales, loss="soft_l1", f_scale=2, ftol=1e-4, max_nfev=40)
            for start in self._starts(counts)
        ]
        best = min(fits, key=lambda fit: fit.cost)
        um, lens = best.x[:count], best.x[count:]
        centre_misfit = math.sqrt(np.sum(self._centre_misses(um, lens) ** 2) / self._in_lobe.sum())
        inflation = max(1.0, (centre_misfit / _CENTRE_SD) ** 2)
        covariance = np.linalg.pinv(best.jac.T @ best.jac, hermitian=True)[:count, :count]
        # Another start may fit nearly as well, with the sharpest position on the other side of focus.
        odds = np.exp([(best.cost - fit.cost) / inflation for fit in fits])
        others = np.array([fit.x[:count] - um for fit in fits])
        others -= others.mean(axis=1, keepdims=True)
        known = np.isfinite(self._field_mtf)
        misses, places = self._field_misses(um)[:count], self._field_places
        slopes = misses @ places / np.sqrt(np.maximum(known @ places**2 * known.sum(axis=1)[:, None], 1))
        in_mtf = misses * np.where(known, _mtf_sd(self._field_mtf), 0)
        return Places(
            um,
            covariance * inflation + (others.T * odds) @ others / odds.sum(),
            2 * best.cost,
            centre_misfit,
            np.sqrt(np.sum(in_mtf**2, axis=1) / np.maximum(known.sum(axis=1), 1)),
            np.hypot(*slopes.T),
        )

    def _starts(self, counts: Array) -> list[Array]:
        """The sharpest position may lie on either side of focus, and a halo in front of it or behind."""
        squares = self.central_squares_um2
        seen, sharpest = np.isfinite(squares), int(np.nanargmin(squares))
        sides = np.sign(np.arange(len(counts)) - sharpest)
        um = sides * np.sqrt(squares - squares[sharpest])
        rate = np.ptp(um[seen]) / np.ptp(counts[seen])
        um = np.where(self._in_lobe[:, 0], um, rate * (counts - counts[sharpest]))
        halo_um = math.sqrt(squares[sharpest])
        nudge_um = (sides == 0) * rate * np.median(np.diff(counts)) / 4
        # The least blur lies two thirds of the way to where the rim's rays meet.
        return [
            np.r_[um + side * nudge_um - 2 / 3 * rim_um, rim_um, 0, _SPREAD_SD_UM]
            for side in (-1, 1)
            for rim_um in (-2 * halo_um, 2 * halo_um)
        ]

    def _centre_misses(self, um: Array, lens: Array) -> Array:
        """(position, frequency). What blurs every position alike is a free factor at each frequency."""
        phases, weights = self._pupil
        third_um, fifth_um, spread_um2 = lens
        # Colour and the size of the central zone spread the focus.
        weights = weights * np.exp(-0.5 * abs(spread_um2) * phases[0] ** 2)
        waves = np.cos(um[:, None, None] * phases[0] + third_um * phases[1] + fifth_um * phases[2])
        model = np.abs(np.sum(waves * weights, axis=-1)) * self._in_lobe
        seen = np.where(self._in_lobe, self.centre_mtf, 0)
        return model * np.sum(model * seen, axis=0) / np.maximum(np.sum(model**2, axis=0), 1e-12) - seen

    def _field_misses(self, um: Array) -> Array:
        """(position, column), in sd: from each column's own curve. Two more rows are its bends' priors."""
        values, sds = self._field
        rows = np.vander(2 * (um - um.mean()) / np.ptp(um), 5) / sds.T[..., None]
        rows = np.concatenate([rows, np.eye(2, 5) / self._bend_sds[:, None, None]], axis=1)
        targets = np.pad(np.nan_to_num(values / sds).T, ((0, 0), (0, 2)))[..., None]
        terms = np.linalg.solve(rows.mT @ rows + 1e-9 * np.eye(5), rows.mT @ targets)
        return (rows @ terms - targets)[..., 0].T

    @staticmethod
    def _shears(frequencies_lp_mm: Array) -> Array:
        """How far each of the two pupils that make a frequency is moved, in direction cosines."""
        return REFERENCE_WAVELENGTH_NM * 1e-6 * frequencies_lp_mm / 2

    def _overlaps(self) -> tuple[Array, Array]:
        """Phases and weights at Gauss nodes in a quarter of each frequency's overlap of two pupils.

        The phases are those of 1 µm of defocus, and of third- and fifth-order spherical aberration.
        """
        (along, along_weights), (across, across_weights) = (
            ((nodes + 1) / 2, weights) for nodes, weights in map(leggauss, _MOST_NODES)
        )
        shears = self._shears(self.frequencies_lp_mm)[:, None, None] / self._aperture
        u = (1 - shears) * along[:, None]
        half_widths = np.sqrt(1 - (u + shears) ** 2)
        ahead, behind = ((u + way * shears) ** 2 + (half_widths * across) ** 2 for way in (1, -1))
        per_um = 2 * np.pi * self._aperture**2 / (REFERENCE_WAVELENGTH_NM / 1000)
        phases = np.array([per_um * (ahead**power - behind**power) / (2 * power) for power in (1, 2, 3)])
        weights = half_widths * np.outer(along_weights, across_weights)
        return phases.reshape(3, len(shears), -1), weights.reshape(len(shears), -1)


def central_mtf(field: MtfField) -> Array:
    """(frequency,): the mean of both directions round the centre."""
    geometry = field.geometry
    values = field.value[geometry.polar(*geometry.grid())[0] <= _CENTRE_REACH * geometry.corner_mm]
    counts = np.isfinite(values).sum(axis=(0, 1))
    return np.nansum(values, axis=(0, 1)) / np.where(counts, counts, np.nan)


def _mtf_sd(mtf: Array) -> Array:
    return np.hypot(_FIELD_SD, _FIELD_SHARE_SD * (1 - mtf) ** 2)


def _squares(mtf: Array, own_sd: Array | float = 0.0) -> Blur:
    """The squared diameter, in cycles, of the disc that has this MTF."""
    table = disc_otf(1.0, _DISC)
    slopes = np.interp(mtf, table, np.gradient(_DISC**2, table))
    sds = np.abs(slopes) * np.hypot(_mtf_sd(mtf), own_sd)
    return Blur(np.interp(mtf, table, _DISC**2), np.nan_to_num(sds, nan=np.inf))
