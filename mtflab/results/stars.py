"""The sizes and shapes of stars, one by one and over the frame. See docs/methods/stars.md."""

import math
from dataclasses import dataclass, field

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.core.coordinates import Geometry
from mtflab.core.margins import MARGIN_SDS
from mtflab.results.aberrations import Quantity

# Thirds of the frame each way, as the sensor lies.
CELLS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
WHOLE_FRAME = "frame"
_MEDIAN_SD = math.sqrt(math.pi / 2)  # over that of a mean, for Gaussian scatter
_FEWEST_FOR_SCATTER = 10
# What no number of stars removes, as found on drawn ones: a share of the size, and a share of what was
# taken off for movement. Half as much is left in the ellipticity.
_LEAST_SD, _MOVEMENT_SD = 0.01, 0.5


@dataclass(frozen=True)
class StarShapes:
    """Stars as the pixels record them: seeing, tracking and the pixel's own width are included.

    Attributes
    ----------
    x_px, y_px : ndarray
    fwhm_px : ndarray
        Of the fitted profile: the geometric mean of its two axes.
    half_flux_radius_px : ndarray
        Of the circle that holds half of the light.
    eccentricity : ndarray
        √(1 − b²/a²), of the fitted axes a and b.
    angle_deg : ndarray
        Of the long axis, anticlockwise from the right as displayed, within ±90.
    movement_px : ndarray
        What was taken off the FWHM for movement between the averaged frames.
    """

    x_px: Array = field(repr=False)
    y_px: Array = field(repr=False)
    fwhm_px: Array = field(repr=False)
    half_flux_radius_px: Array = field(repr=False)
    eccentricity: Array = field(repr=False)
    angle_deg: Array = field(repr=False)
    movement_px: Array = field(repr=False)

    def by_cell(self, geometry: Geometry) -> dict[str, "StarFigures"]:
        """For `frame`, and for those of its nine cells that hold a star: `top left`, `top` and so on."""
        row, column = (
            np.clip(3 * (places + 0.5) // length, 0, 2)
            for places, length in ((self.y_px, geometry.height_px), (self.x_px, geometry.width_px))
        )
        cells = {CELLS[down][across]: (row == down) & (column == across) for down, across in np.ndindex(3, 3)}
        cells = {name: chosen for name, chosen in cells.items() if chosen.any()}
        # (a² − b²) / (a² + b²), turned by twice the angle: noise averages out of this, and not of its size.
        squares = self.eccentricity**2
        ellipticity = squares / (2 - squares) * np.exp(2j * np.radians(self.angle_deg))
        values = np.column_stack(
            [np.log(self.fwhm_px), np.log(self.half_flux_radius_px), ellipticity.real, ellipticity.imag]
        )
        usual_sds = robust_sd(values, axis=0)
        moved = _MOVEMENT_SD * float(np.median(self.movement_px / self.fwhm_px))
        least_sds = math.hypot(_LEAST_SD, moved) * np.array([1, 1, 0.5, 0.5])
        medians = {name: _medians(values[chosen], usual_sds, least_sds) for name, chosen in cells.items()}
        counts = {name: int(chosen.sum()) for name, chosen in cells.items()}
        lengths = {name: _length(*parts[2:]) for name, parts in medians.items()}
        figures = {
            name: StarFigures(
                counts[name],
                _size(parts[0]),
                _size(parts[1]),
                _eccentricity(lengths[name]),
                math.degrees(math.atan2(parts[3].value, parts[2].value)) / 2,
            )
            for name, parts in medians.items()
        }
        # Elongation that follows the radius would cancel over the frame, so the cells' lengths are averaged.
        mean = np.average([(one.value, one.sd) for one in lengths.values()], 0, list(counts.values()))
        fwhm_px, radius_px = map(_size, _medians(values, usual_sds, least_sds)[:2])
        whole = StarFigures(len(values), fwhm_px, radius_px, _eccentricity(Quantity(*mean.tolist())), None)
        return {WHOLE_FRAME: whole, **figures}


@dataclass(frozen=True)
class StarFigures:
    """The median star of a part of the frame. Its eccentricity is what the stars there share."""

    count: int
    fwhm_px: Quantity
    half_flux_radius_px: Quantity
    eccentricity: Quantity
    angle_deg: float | None


def arcseconds_per_px(geometry: Geometry, focal_length_mm: float) -> float:
    """At the centre of the frame."""
    return 3600 * math.degrees(geometry.pitch_mm / focal_length_mm)


def _medians(values: Array, usual_sds: Array, least_sds: Array) -> list[Quantity]:
    """Of each column. A few stars say little of their own scatter, so they take the frame's at least."""
    scatter = np.maximum(robust_sd(values, axis=0), usual_sds * (len(values) < _FEWEST_FOR_SCATTER))
    sds = np.hypot(_MEDIAN_SD * scatter / math.sqrt(len(values)), least_sds)
    return list(map(Quantity, np.median(values, axis=0).tolist(), sds.tolist()))


def _size(logarithm: Quantity) -> Quantity:
    size = math.exp(logarithm.value)
    return Quantity(size, size * logarithm.sd)


def _length(real: Quantity, imaginary: Quantity) -> Quantity:
    """Less what noise adds to it."""
    variance = (real.sd**2 + imaginary.sd**2) / 2
    length = math.sqrt(max(real.value**2 + imaginary.value**2 - variance, 0))
    return Quantity(length, math.sqrt(variance))


def _eccentricity(ellipticity: Quantity) -> Quantity:
    """It rises steeply from 0, so the sd is taken from the farther end of the margin."""
    ends = np.clip(ellipticity.value + MARGIN_SDS * ellipticity.sd * np.array([-1, 0, 1]), 0, 1)
    low, value, high = np.sqrt(2 * ends / (1 + ends)).tolist()
    return Quantity(value, max(high - value, value - low) / MARGIN_SDS)
