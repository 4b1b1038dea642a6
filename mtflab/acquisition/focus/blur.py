"""What focusing needs to know of a frame, whatever the target in it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mtflab.core.arrays import Array
from mtflab.frames.frame import Frame

# The frequencies that are read, as shares of the criterion's. The lower ones show the spot's shape.
FREQUENCY_SHARES = np.array([0.15, 0.3, 0.5, 0.75, 1.0])
COLOURS = ("red", "blue")
USUAL_CYCLES_PER_PX = 0.166  # 40 lp/mm on 4.14 µm
USUAL_F_NUMBER = 2.8  # where nothing says what the ring is set to
_MOST_CYCLES_PER_PX = 0.25  # beyond it, aliasing swamps a quick reading
_USUAL_PITCH_UM = 4.5
_REPEAT_SD_MTF, _REPEAT_SD_SHARE = 0.002, 0.004  # what a frame's own sds leave out


@dataclass(frozen=True)
class CentreBlur:
    """Of the middle of one frame, in its leading channel."""

    mean_square_px2: float  # the mean square radius of a point's image
    mean_square_sd_px2: float
    mtf: Array  # at FREQUENCY_SHARES, as the mean of both axes
    mtf_sd: Array
    room_px: float  # the greatest RMS radius that this target lets one read
    peak_fraction: float  # 0 is black, 1 is clipped
    flux: float | None  # of one point, in full scales. None of a chart, whose peak is the same at any focus
    colour_px2: Array | None = None  # the mean square radii of COLOURS, less this one
    is_regular: bool = True  # the target has the panel's even spacing, as stars and hot pixels have not
    elongation_px2: complex = 0  # the mean of (x + iy)². A streak adds as much to it as to the mean square

    @property
    def radius_px(self) -> float:
        return self.mean_square_px2**0.5

    def is_like(self, other: "CentreBlur") -> bool:
        """Whether the two could be of one focus."""
        sds = np.hypot(self.mtf_sd, other.mtf_sd) + _REPEAT_SD_MTF
        sd_px2 = (
            np.hypot(self.mean_square_sd_px2, other.mean_square_sd_px2)
            + _REPEAT_SD_SHARE * self.mean_square_px2
        )
        is_as_wide = abs(self.mean_square_px2 - other.mean_square_px2) < 3 * sd_px2
        return bool(is_as_wide and np.all(np.abs(self.mtf - other.mtf) < 2.5 * sds))

    def has_elongation(self, elongation_px2: complex) -> bool:
        """As far as it can be told. It is read from the same pixels as the mean square, and errs alike."""
        sd_px2 = self.mean_square_sd_px2 + _REPEAT_SD_SHARE * self.mean_square_px2
        return abs(self.elongation_px2 - elongation_px2) < 3 * sd_px2

    def score(self, criterion: str) -> float:
        return self.radius_px if criterion == "rms" else abs(float(self.mtf[-1]))


class BlurReader(Protocol):
    def __call__(self, frame: Frame, cycles_per_px: float) -> CentreBlur | None:
        """None unless the frame shows the target."""
        ...


def pitch_um(frame: Frame) -> float:
    return frame.sensor.pitch_um or _USUAL_PITCH_UM


def criterion_cycles_per_px(frequency_lp_mm: float, pitch_um: float) -> float:
    return min(frequency_lp_mm * pitch_um / 1000, _MOST_CYCLES_PER_PX)
