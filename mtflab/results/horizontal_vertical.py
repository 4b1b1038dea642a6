"""What an upright grid or a checkerboard measures over the whole frame: the MTF of its two sets of edges."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.results.mtf import MtfField, MtfValues

# Like sagittal and meridional, they name how the lines run. Contrast is measured across them.
EDGE_DIRECTIONS = ("horizontal", "vertical")


class HorizontalVerticalValues(NamedTuple):
    """Each (..., frequency). NaN is unmeasured."""

    horizontal: Array
    vertical: Array
    horizontal_sd: Array
    vertical_sd: Array

    @classmethod
    def of(cls, values: MtfValues) -> "HorizontalVerticalValues":
        return cls(*np.moveaxis(values.value, -2, 0), *np.moveaxis(values.sd, -2, 0))


@dataclass(frozen=True)
class HorizontalVertical:
    """The MTF of a grid's horizontal edges and of its vertical ones, as the sensor lies.

    Attributes
    ----------
    turn_deg : float
        By how much the edges are turned clockwise from the sensor's rows and columns.
    fields : dict of str to MtfField
        By channel. Their direction axis is horizontal and then vertical: read them with `at` or `on_grid`.
    """

    turn_deg: float
    fields: dict[str, MtfField] = field(repr=False)

    @property
    def described(self) -> str:
        way = "clockwise" if self.turn_deg > 0 else "anticlockwise"
        return f"horizontal/vertical edges, turned {abs(self.turn_deg):.0f}° {way}"

    def at(
        self, x_px: ArrayLike, y_px: ArrayLike, frequencies_lp_mm: ArrayLike, channel: str | None = None
    ) -> HorizontalVerticalValues:
        """As `MtfField.at`. The channel is green by default, or else the first."""
        own = self.fields[channel or leading_channel(self.fields)]
        return HorizontalVerticalValues.of(own.at(x_px, y_px, frequencies_lp_mm))

    def on_grid(self, frequencies_lp_mm: ArrayLike, channel: str | None = None) -> HorizontalVerticalValues:
        """As `MtfField.on_grid`."""
        own = self.fields[channel or leading_channel(self.fields)]
        return HorizontalVerticalValues.of(own.on_grid(frequencies_lp_mm))


def turned_axes(turn_deg: float) -> Array:
    """(direction, xy): the unit vectors along which contrast is measured."""
    cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    return np.array([[-sine, cosine], [cosine, sine]])
