"""Transfer functions summed straight from raw samples, at the exact frequency and direction.

Nothing is demosaiced, rotated or resampled, since each of those blurs.
"""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors


def fourier_sums(values: Array, dx_px: Array, dy_px: Array, axes: Array, cycles_px: Array) -> Array:
    """(point, 2, 2, direction, frequency): each patch's spectrum, kept apart by colour filter site.

    `values` is (point, side, side), the offsets (point, side), and `axes` (point or 1, direction, 2).
    """
    count = len(values)
    frequencies = (axes[:, :, None, :] * cycles_px[:, None]).reshape(len(axes), 1, -1, 2).astype(np.float32)
    sums = np.empty((count, 2, 2, frequencies.shape[2]), np.complex64)
    down = phasors(dy_px[..., None] * frequencies[..., 1])
    for column in range(2):
        across = phasors(dx_px[:, column::2, None] * frequencies[..., 0])
        rows = (np.ascontiguousarray(values[:, :, column::2]) @ across.view(np.float32)).view(np.complex64)
        rows *= down
        sums[:, :, column] = rows.reshape(count, -1, 2, frequencies.shape[2]).sum(axis=1)
    return sums.reshape(count, 2, 2, axes.shape[1], len(cycles_px))
