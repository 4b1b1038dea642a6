"""Where a frame was taken, by its colours.

A colour that focuses farther from the lens than green has the larger spots on one side of focus, and the
smaller on the other. Whatever the lens, the difference of their mean square radii is a straight line in
defocus. So it tells the side, and shows how far a move went even at the peak, where MTF is flat.
"""

from typing import NamedTuple

import numpy as np

from mtflab.acquisition.focus.blur import CentreBlur
from mtflab.acquisition.focus.places import PLACES_PX, student
from mtflab.core.arrays import Array

# How far behind green red and blue focus. In an achromat, green is usually the nearest to the lens.
_USUAL_UM, _USUAL_SD_UM, _CALIBRATED_SD_UM = np.array([14.0, 10.0]), 17.0, 5.0
_AT_FOCUS_PX2, _AT_FOCUS_SD_PX2 = 0.3, 1.0
_ALIASING_PX2, _WINDOW_SHARE, _READING_SHARE = 0.13, 0.02, 0.05
_STOPPED_SD_PX2, _STOPPED_SD_UM = 0.8, 4.0  # a smaller aperture has other wings, and other colour error


class _Reading(NamedTuple):
    values_px2: Array  # (colour,)
    variances_px4: Array
    opening: float


class ColourBelief:
    """For each history and colour, a Kalman filter over the line's height at focus and its slope."""

    def __init__(self, um_per_px: float) -> None:
        self._um_per_px = um_per_px
        self._offsets_um, self._sd_um = _USUAL_UM, _USUAL_SD_UM
        self._readings: dict[int, _Reading] = {}  # by the frame's number

    def expect(self, offsets_um: Array) -> None:
        """From a calibration."""
        self._offsets_um, self._sd_um = offsets_um, _CALIBRATED_SD_UM

    def add(self, number: int, blur: CentreBlur, opening: float) -> None:
        if blur.colour_px2 is None:
            return
        errors_px2 = [_ALIASING_PX2, 1.5 * blur.mean_square_sd_px2, _WINDOW_SHARE * blur.mean_square_px2]
        if opening != 1:
            errors_px2 += [_STOPPED_SD_PX2, 2 * opening * blur.radius_px * _STOPPED_SD_UM / self._um_per_px]
        variances_px4 = np.sum(np.square(errors_px2)) + (_READING_SHARE * blur.colour_px2) ** 2
        self._readings[number] = _Reading(blur.colour_px2, variances_px4, opening)

    def likelihood(self, histories: Array, cells: Array) -> Array:
        """(history, cell), as for `LensBelief`."""
        offsets_px, sd_px = self._offsets_um / self._um_per_px, self._sd_um / self._um_per_px
        # Axes: history, cell, colour, and then height or slope.
        means = np.column_stack([_AT_FOCUS_PX2 + offsets_px**2, 2 * offsets_px])[None, None]
        covariances = np.diag([_AT_FOCUS_SD_PX2**2 + 4 * sd_px**4, 4 * sd_px**2])
        likelihood = np.ones((len(histories), len(cells)))
        for number, (values_px2, variances_px4, opening) in self._readings.items():
            if number > histories.shape[1]:
                break
            is_newest = number == histories.shape[1]
            places_px = PLACES_PX[cells[None] if is_newest else histories[:, number, None]][..., None]
            height, slope = opening**2, opening**2 * places_px
            misses_px2 = values_px2 - height * means[..., 0] - slope * means[..., 1]
            shared = [height * covariances[..., one, 0] + slope * covariances[..., one, 1] for one in (0, 1)]
            totals_px4 = height * shared[0] + slope * shared[1] + variances_px4
            likelihood *= student((misses_px2**2 / totals_px4).sum(axis=2), 2) / np.sqrt(
                totals_px4.prod(axis=2)
            )
            if not is_newest:
                gains = (
                    np.stack(np.broadcast_arrays(*shared, totals_px4)[:2], axis=-1) / totals_px4[..., None]
                )
                means = means + gains * misses_px2[..., None]
                covariances = (
                    covariances - gains[..., None] * gains[..., None, :] * totals_px4[..., None, None]
                )
        return likelihood
