"""The even light that haze, flare or a TIFF's unstated black level adds to a whole photograph.

The network takes shadows that are not dark for a lens's halo. An even level carries no blur, so taking it
away leaves the MTF as it is.
"""

import numpy as np

from mtflab.core.arrays import Array

_DARKEST_SHARE = 0.005  # more than a sensor's dead pixels
# Of the mean. Clear scenes are this dark somewhere, and a halo may have lifted them to it.
_CLEAR_FLOOR = 0.1


def haze_level(samples: Array) -> float:
    """What to subtract from `samples`, spread over the frame, to leave the darkest as in a clear scene."""
    floor, mean = np.quantile(samples, _DARKEST_SHARE), samples.mean()
    return max(float(floor - _CLEAR_FLOOR * mean) / (1 - _CLEAR_FLOOR), 0.0)
