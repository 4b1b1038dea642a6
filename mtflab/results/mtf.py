"""MTF at scattered places, and MTF fitted over the field. Every method yields both."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.results.terms import Term

DEFAULT_FREQUENCIES_LP_MM = (10.0, 20.0, 30.0, 40.0)
_MOST_SHOWN = 16  # values in a repr


class Flag(enum.IntFlag):
    """Why a sample was left out of the field. The values are stored in files: never renumber them."""

    SATURATED = 1
    FAINT = 2
    CROWDED = 4
    CUT = 8
    OUTLIER = 16
    FEATURELESS = 32
    NOISY = 64
    ONE_DIRECTIONAL = 128
    DEFOCUSED = 256
    SHAKEN = 512
    UNSLANTED = 1024
    OBLIQUE = 2048
    RAGGED = 4096
    OFF_PATTERN = 8192
    POINT_LIKE = 16384


@dataclass(frozen=True)
class MtfSamples:
    """One channel's readings at single PSFs, patches or edges. NaN is unmeasured."""

    x_px: Array  # (sample,)
    y_px: Array
    frequencies_lp_mm: Array
    value: Array = field(repr=False)  # (sample, direction, frequency)
    sd: Array = field(repr=False)
    flags: Array = field(repr=False)  # (sample,) of `Flag` bits; 0 went into the field

    def __repr__(self) -> str:
        return f"<MtfSamples: {len(self.flags)}, of which {np.count_nonzero(self.flags == 0)} were used>"

    @property
    def sagittal(self) -> Array:
        """(sample, frequency)"""
        return self.value[:, 0]

    @property
    def meridional(self) -> Array:
        """(sample, frequency)"""
        return self.value[:, 1]


class MtfValues(NamedTuple):
    """MTF and its standard deviation. NaN is unmeasured.

    Attributes
    ----------
    value, sd, sd_random, sd_systematic : ndarray
        Each (..., direction, frequency), with sagittal before meridional. `sd` holds both its parts.
    sagittal, meridional, sagittal_sd, meridional_sd : ndarray
        Each (..., frequency).
    """

    value: Array
    sd_random: Array
    sd_systematic: Array

    @property
    def sd(self) -> Array:
        return np.hypot(self.sd_random, self.sd_systematic)

    @property
    def sagittal(self) -> Array:
        return self.value[..., 0, :]

    @property
    def meridional(self) -> Array:
        return self.value[..., 1, :]

    @property
    def sagittal_sd(self) -> Array:
        return self.sd[..., 0, :]

    @property
    def meridional_sd(self) -> Array:
        return self.sd[..., 1, :]

    def __repr__(self) -> str:
        if self.value.size > _MOST_SHOWN or self.value.shape[-2:-1] != (2,):
            return f"<MtfValues of shape {self.value.shape}>"
        planes = (self.sagittal, self.sagittal_sd, self.meridional, self.meridional_sd)
        return "<MtfValues sagittal {} (sd {}), meridional {} (sd {})>".format(
            *(plane.astype(float).round(4).tolist() for plane in planes)
        )


@dataclass(frozen=True)
class MtfField:
    """Lens times sensor MTF on the nodes of `geometry.grid()`. NaN where there is no evidence.

    Attributes
    ----------
    geometry : Geometry
        The sensor's size and pitch. `cartesian` and `polar` convert between pixels and (r_mm, phi_deg).
    frequencies_lp_mm : ndarray
        (frequency,), from 0 to Nyquist.
    value, sd_random, sd_systematic : ndarray
        Each (row, column, direction, frequency).
    one_sided : bool
        Whether the values are lower bounds.
    """

    geometry: Geometry
    frequencies_lp_mm: Array  # ascending, from 0
    value: Array = field(repr=False)  # (row, column, direction, frequency)
    sd_random: Array = field(repr=False)
    sd_systematic: Array = field(repr=False)  # does not shrink when places are averaged
    # By zone, each term's share of the variance. See `budget.py`.
    budget: dict[str, dict[Term, float]] = field(default_factory=dict, repr=False, kw_only=True)
    # The values may be too low by any amount, so their interval runs from two sd below them upwards.
    one_sided: bool = field(default=False, kw_only=True)

    @property
    def sd(self) -> Array:
        return np.hypot(self.sd_random, self.sd_systematic)

    def __repr__(self) -> str:
        rows, columns = self.value.shape[:2]
        known = np.isfinite(self.value).any(axis=(-2, -1)).mean() if self.value.size else 0
        top = self.frequencies_lp_mm[-1]
        return f"<MtfField: {columns}x{rows} nodes, {known:.0%} with figures, up to {top:.0f} lp/mm>"

    def on_grid(self, frequencies_lp_mm: ArrayLike) -> MtfValues:
        """Read every node.

        Parameters
        ----------
        frequencies_lp_mm : array_like
            One frequency, or a list.

        Returns
        -------
        MtfValues
            Each (row, column, direction, frequency). NaN above Nyquist.
        """
        wanted = np.atleast_1d(np.asarray(frequencies_lp_mm, float))
        taps = _linear_taps(self.frequencies_lp_mm, wanted)
        planes = (self.value, self.sd_random, self.sd_systematic)
        return MtfValues(*(np.add(*(plane[..., at] * weight for at, weight in taps)) for plane in planes))

    def at(self, x_px: ArrayLike, y_px: ArrayLike, frequencies_lp_mm: ArrayLike) -> MtfValues:
        """Interpolate between nodes. Beyond the outermost, and above Nyquist, values are NaN.

        Parameters
        ----------
        x_px, y_px : array_like
            Places on the sensor, x rightwards and y downwards. They are broadcast together.
        frequencies_lp_mm : array_like
            One frequency, or a list.

        Returns
        -------
        MtfValues
            Each (places..., direction, frequency).
        """
        x, y = np.broadcast_arrays(np.asarray(x_px, float), np.asarray(y_px, float))
        columns_px, rows_px = self.geometry.grid_axes()
        corners = [
            (row, column, (row_weight * column_weight)[..., None, None])
            for row, row_weight in _linear_taps(rows_px, y)
            for column, column_weight in _linear_taps(columns_px, x)
        ]
        return MtfValues(
            *(
                np.sum([plane[row, column] * weight for row, column, weight in corners], axis=0)
                for plane in self.on_grid(frequencies_lp_mm)
            )
        )


def field_frequencies(geometry: Geometry, wanted_lp_mm: ArrayLike = DEFAULT_FREQUENCIES_LP_MM) -> Array:
    """Round frequencies from 0 to Nyquist, with the wanted ones, so that those need no interpolation."""
    nyquist = geometry.nyquist_lp_mm
    step = next((step for step in (1, 2, 2.5, 5, 10, 20) if nyquist / step <= 28), 50)
    # Halos drop the curve within the first step, so that one is halved.
    ladder = np.concatenate([np.arange(0, nyquist - step / 4, step), [step / 2, nyquist]])
    frequencies = np.union1d(ladder, np.asarray(wanted_lp_mm, float))
    return frequencies[frequencies <= nyquist]


def _linear_taps(knots: Array, places: Array) -> list[tuple[Array, Array]]:
    """The (index, weight) of the knot on either side. On a knot both are that knot, so NaN cannot spread."""
    position = np.round(np.interp(places, knots, np.arange(len(knots)), left=np.nan, right=np.nan), 6)
    known = np.nan_to_num(position)
    below, above = np.floor(known).astype(int), np.ceil(known).astype(int)
    return [(below, 1 - (position - below)), (above, position - below)]
