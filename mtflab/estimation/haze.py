"""The even light that haze, flare or a TIFF's unstated black level adds to a whole photograph.

The network takes shadows that are not dark for a lens's halo. An even level carries no blur, so taking it
away leaves the MTF as it is. But a halo lifts the shadows of an even texture just as haze does, so only the
light that no halo could have brought is taken away.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array

_DARKEST_SHARE = 0.005  # more than a sensor's dead pixels
_CLEAR_FLOOR = 0.1  # of the mean. Clear scenes are this dark somewhere
# A fast lens spreads up to this share of the light, over about this width. It comes from the outer part of
# the pupil, so from this f-number on it falls with the pupil's area.
_HALO_SHARE, _HALO_PX, _HALO_F_NUMBER = 0.55, 96, 2.0
_LEAST_MEAN = 1e-4  # of full scale
_LEAST_SAMPLES = 4  # along a side of that width, for a mean


class ShadowLight(NamedTuple):
    haze: float = 0.0  # to subtract, which leaves the darkest parts as a lens might
    possible_halo: float = 0.0  # the share of the remaining light that lifts them: a halo's, or the subject's


def shadow_light(samples: Array, step_px: int, f_number: float | None) -> ShadowLight:
    """`samples` is a grid over the frame."""
    around = cv2.blur(samples, (max(_HALO_PX // step_px, _LEAST_SAMPLES),) * 2)
    floor, darkest_area = (np.quantile(one, _DARKEST_SHARE) for one in (samples, around))
    halo_share = _HALO_SHARE * (_HALO_F_NUMBER / max(f_number or 0, _HALO_F_NUMBER)) ** 2
    mean = float(samples.mean())
    bounds = ((_CLEAR_FLOOR, mean), (halo_share, darkest_area))
    haze = max(min(float(floor - share * level) / (1 - share) for share, level in bounds), 0.0)
    lifted = float(floor - haze) / max(mean - haze, _LEAST_MEAN)
    return ShadowLight(haze, max(lifted - _CLEAR_FLOOR, 0.0))


def hidden_halo_sd(mtf: Array, possible_halo: float) -> Array:
    """The RMS loss, if any part of that light is a halo that the CNN did not see.

    A wide halo comes with a close one, which it does see. So no more is taken to be hidden than was found.
    """
    return np.minimum(possible_halo * mtf, 1 - mtf) / np.sqrt(3)
