"""Places and directions on the sensor. See docs/reference/conventions.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array

# The order of every direction axis.
DIRECTIONS = ("sagittal", "meridional")
GRID_LONG_SIDE, GRID_SHORT_SIDE = 37, 25


@dataclass(frozen=True)
class Geometry:
    """The visible sensor area as it lies: x right, y down, (0, 0) the centre of the first pixel."""

    width_px: int
    height_px: int
    pitch_um: float

    @property
    def centre_px(self) -> tuple[float, float]:
        return (self.width_px - 1) / 2, (self.height_px - 1) / 2

    @property
    def pitch_mm(self) -> float:
        return self.pitch_um / 1000

    @property
    def corner_px(self) -> float:
        """Half the diagonal."""
        return float(np.hypot(self.width_px, self.height_px)) / 2

    @property
    def corner_mm(self) -> float:
        return self.corner_px * self.pitch_mm

    @property
    def nyquist_lp_mm(self) -> float:
        return 0.5 / self.pitch_mm

    def polar(self, x_px: ArrayLike, y_px: ArrayLike) -> tuple[Array, Array]:
        """(r_mm, phi_deg), with phi anticlockwise as displayed, and 0 at the very centre."""
        centre_x, centre_y = self.centre_px
        right, up = np.asarray(x_px, float) - centre_x, centre_y - np.asarray(y_px, float)
        return np.hypot(right, up) * self.pitch_mm, np.degrees(np.arctan2(up, right))

    def cartesian(self, r_mm: ArrayLike, phi_deg: ArrayLike) -> tuple[Array, Array]:
        """(x_px, y_px): the inverse of `polar`."""
        centre_x, centre_y = self.centre_px
        r_px, phi = np.asarray(r_mm, float) / self.pitch_mm, np.radians(np.asarray(phi_deg, float))
        return centre_x + r_px * np.cos(phi), centre_y - r_px * np.sin(phi)

    def contrast_axes(self, x_px: ArrayLike, y_px: ArrayLike) -> Array:
        """Unit (x, y) vectors along which each direction's contrast is measured: (..., direction, 2).

        Sagittal lines run along the radius, so their contrast is measured across it.
        """
        phi = np.radians(self.polar(x_px, y_px)[1])
        along = np.stack([np.cos(phi), -np.sin(phi)], axis=-1)
        across = np.stack([np.sin(phi), np.cos(phi)], axis=-1)
        return np.stack([across, along], axis=-2)

    def grid_axes(self) -> tuple[Array, Array]:
        """x_px of the columns and y_px of the rows on which fields are stored: centres of equal cells."""
        counts = (GRID_LONG_SIDE, GRID_SHORT_SIDE)
        columns, rows = counts if self.width_px >= self.height_px else counts[::-1]
        centre_x, centre_y = self.centre_px
        return (
            centre_x + (np.arange(columns) - columns // 2) * (self.width_px / columns),
            centre_y + (np.arange(rows) - rows // 2) * (self.height_px / rows),
        )

    def grid(self) -> tuple[Array, Array]:
        """(x_px, y_px) of every node, each (rows, columns)."""
        x_px, y_px = np.meshgrid(*self.grid_axes())
        return x_px, y_px
