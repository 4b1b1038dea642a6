"""Which patches cannot be read, and why."""

import enum

import numpy as np

from mtflab.core.arrays import Array
from mtflab.defocus.decoder import COVERAGES, Decoder, Estimates

_LEAST_DETAIL = 2.0
# The widest posterior that is still a reading: this much blur radius, and this share of the estimate.
_MOST_SD_PX, _MOST_SD_SHARE = 1.5, 0.3


class Blank(enum.IntEnum):
    READ = 0
    CLIPPED = 1
    FEATURELESS = 2
    BEYOND_RANGE = 3
    UNFAMILIAR = 4
    AMBIGUOUS = 5


def blanks(decoder: Decoder, estimates: Estimates, detail: Array, um_per_blur_px: float) -> Array:
    """A `Blank` for each patch, from its spectra alone."""
    reasons = {
        Blank.FEATURELESS: detail < _LEAST_DETAIL,
        # The intervals lie within reach, so the widest could not hold what it claims.
        Blank.BEYOND_RANGE: estimates.beyond > 1 - max(COVERAGES),
        Blank.UNFAMILIAR: estimates.misfit > decoder.most_misfit,
        Blank.AMBIGUOUS: estimates.sd_um
        > _MOST_SD_PX * um_per_blur_px + _MOST_SD_SHARE * np.abs(estimates.mean_um),
    }
    return np.select(list(reasons.values()), list(reasons), Blank.READ)
