"""Transfer functions summed straight from raw samples, at the exact frequency and direction.

Nothing is demosaiced, rotated or resampled, since each of those blurs.
"""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasor_ramps


def fourier_sums(
    values: Array, dx_px: Array, dy_px: Array, axes: Array, cycles_px: Array, period_px: int = 2
) -> Array:
    """(point, row, column, direction, frequency): each patch's spectrum, kept apart by colour filter site.

    `values` is (point, side, side), the offsets (point, side) rise by 1, and `axes` are
    (point or 1, direction, 2).
    """
    count, side = values.shape[:2]
    frequencies = (axes[:, :, None, :] * cycles_px[:, None]).reshape(len(axes), -1, 2).astype(np.float32)
    sums = np.empty((count, period_px, period_px, frequencies.shape[1]), np.complex64)
    down = phasor_ramps(dy_px[:, 0], side, frequencies[..., 1])
    for column in range(period_px):
        across = phasor_ramps(dx_px[:, column], side // period_px, frequencies[..., 0], period_px)
        rows = (np.ascontiguousarray(values[:, :, column::period_px]) @ across.view(np.float32)).view(
            np.complex64
        )
        rows *= down
        sums[:, :, column] = rows.reshape(count, -1, period_px, frequencies.shape[1]).sum(axis=1)
    return sums.reshape(count, period_px, period_px, axes.shape[1], len(cycles_px))
