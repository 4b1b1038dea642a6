"""How the pointings of a reticle made up one measurement."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReticleUse:
    pointing_count: int
    columns: int  # the most that one pointing shows
    rows: int
    spacing_px: float  # as it would be on the axis
    # Of the camera. It is taken to be so, unless the images show that the reticle was moved along a wall.
    is_turned: bool = True
    # How much farther from the lens the turning put the image at the corner. None in a collimator.
    turning_um: float | None = None
    is_corrected: bool = False  # a sweep through focus took that out of the MTF
