"""Where a frame shows the reticle. Places are right + i·down from the centre, as the operator sees them."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.frames.frame import Frame
from mtflab.points.detection import find_points
from mtflab.points.pose import upright_turn
from mtflab.points.reticle import bright_points, fit_reticle


@dataclass(frozen=True)
class Sighting:
    holes_px: Array  # complex
    spacing_px: float
    half_frame_px: complex
    focal_length_px: float | None

    @property
    def place_px(self) -> complex:
        return complex(self.holes_px.mean())

    @property
    def half_size_px(self) -> complex:
        return complex(np.ptp(self.holes_px.real), np.ptp(self.holes_px.imag)) / 2


def sight_reticle(frame: Frame, focal_length_mm: float | None = None) -> Sighting | None:
    """None unless the frame shows a small grid of holes. `focal_length_mm` stands in where it has none."""
    points, geometry = bright_points(find_points(frame)), frame.sensor.geometry
    if (grid := fit_reticle(points.xy_px, frame.sensor)) is None:
        return None
    upright, focal_length_mm = upright_turn(frame), frame.shot.focal_length_mm or focal_length_mm
    half_frame_px = complex(geometry.width_px, geometry.height_px) / 2 * upright
    return Sighting(
        (points.xy_px[grid.on_lattice] - geometry.centre_px) @ [1, 1j] * upright,
        grid.spacing_px,
        complex(abs(half_frame_px.real), abs(half_frame_px.imag)),
        focal_length_mm / geometry.pitch_mm if focal_length_mm else None,
    )
