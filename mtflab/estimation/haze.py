"""The even light that haze, flare or a TIFF's unstated black level adds to a whole photograph.

The network takes shadows that are not dark for a lens's halo. An even level carries no blur, so taking it
away leaves the MTF as it is. But a halo lifts the shadows of an even texture just as haze does, so only the
light that no halo could have brought is taken away.
"""

import cv2
import numpy as np

from mtflab.core.arrays import Array

_DARKEST_SHARE = 0.005  # more than a sensor's dead pixels
_CLEAR_FLOOR = 0.1  # of the mean. Clear scenes are this dark somewhere
# A fast lens spreads up to this share of the light, over about this width. It comes from the outer part of
# the pupil, so from this f-number on it falls with the pupil's area.
_HALO_SHARE, _HALO_PX, _HALO_F_NUMBER = 0.55, 96, 2.0
_LEAST_SAMPLES = 4  # along a side of that width, for a mean


def haze_level(samples: Array, step_px: int, f_number: float | None) -> float:
    """What to subtract from `samples`, a grid over the frame, to leave the darkest as a lens might."""
    around = cv2.blur(samples, (max(_HALO_PX // step_px, _LEAST_SAMPLES),) * 2)
    floor, darkest_area = (np.quantile(one, _DARKEST_SHARE) for one in (samples, around))
    halo_share = _HALO_SHARE * (_HALO_F_NUMBER / max(f_number or 0, _HALO_F_NUMBER)) ** 2
    bounds = ((_CLEAR_FLOOR, samples.mean()), (halo_share, darkest_area))
    return max(min(float(floor - share * level) / (1 - share) for share, level in bounds), 0.0)
