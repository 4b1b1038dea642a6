"""The places to which the reticle is brought, and which of them it has been to."""

from collections.abc import Iterable

import numpy as np

from mtflab.acquisition.reticle.sighting import Sighting
from mtflab.core.arrays import Array
from mtflab.core.errors import InputError

_EDGE_SPACINGS = 0.6  # from the outermost holes to the frame's edge, so that their windows fit
_NEAR_STEPS = 0.3  # of the step between places, along each axis. A hand can do that


class Coverage:
    """An even grid, whose outer places put the reticle's outer holes near the frame's edge."""

    def __init__(self, central: Sighting, counts: tuple[int, int]) -> None:
        half_frame, focal_length_px = central.half_frame_px, central.focal_length_px
        # Turned away, the reticle's image grows by the square of the field angle's secant.
        stretch = 1 + (abs(half_frame) / focal_length_px) ** 2 if focal_length_px else 1
        reach = half_frame - stretch * central.half_size_px - _EDGE_SPACINGS * central.spacing_px * (1 + 1j)
        if min(reach.real, reach.imag) < central.spacing_px:
            raise InputError(
                "The reticle fills most of the frame, so there is nowhere to turn it to. Move the camera "
                "back, use a finer reticle or a longer collimator, or measure with `target: panel`."
            )
        if half_frame.imag > half_frame.real:
            counts = counts[::-1]
        across, down = (np.linspace(-1, 1, count) for count in counts)
        self.places_px: Array = across * reach.real + 1j * down[:, None] * reach.imag
        self._step_px = complex(self.places_px[1, 1] - self.places_px[0, 0])

    def near(self, place_px: complex) -> Array:
        """bool (row, column): the places that a pointing covers."""
        offsets = self.places_px - place_px
        steps = np.maximum(abs(offsets.real) / self._step_px.real, abs(offsets.imag) / self._step_px.imag)
        return steps <= _NEAR_STEPS

    def covered(self, places_px: Iterable[complex]) -> Array:
        return np.any([self.near(place) for place in places_px], axis=0)

    def next_place(self, left: Array, from_px: complex) -> tuple[int, int]:
        """Ring by ring from the centre, so that a head is steered only a little beyond what it has shown."""
        rows, columns = (np.abs(axis - axis.mean()) for axis in np.indices(left.shape))
        rings = np.maximum(rows - rows.max(), columns - columns.max())
        cost = np.abs(self.places_px - from_px) + 4 * np.abs(self.places_px).max() * rings
        row, column = np.unravel_index(np.where(left, cost, np.inf).argmin(), left.shape)
        return int(row), int(column)


def coverage_map(covered: Array, wanted: tuple[int, int] | None = None) -> str:
    """As the frame lies: `#` is done, `.` is still to do, and `X` is next."""
    marks = np.where(covered, "#", ".")
    if wanted:
        marks[wanted] = "X"
    return "\n".join("    " + " ".join(row) for row in marks)
