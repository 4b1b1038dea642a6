"""Measured PSFs, and the lattice that they lie on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mtflab.core.arrays import Array
from mtflab.core.text import counted


@dataclass(frozen=True)
class PsfSet:
    """The PSFs of one setting, at one sample per pixel, upright as the sensor lies, pinhole included.

    With a Bayer `pattern`, patches are raw mosaic samples and every patch begins on the pattern's first
    site. With `mono` they are plain images. With `RGB` they have a last axis of three colours.
    """

    x_px: Array  # (psf,): where the point source's image is centred on the sensor
    y_px: Array
    left_px: Array  # (psf,): the sensor column and row of each patch's first sample
    top_px: Array
    patches: Array = field(repr=False)  # float32 (psf, row, column): background removed, sum 1
    pattern: str
    flags: Array = field(repr=False)  # (psf,) of `Flag` bits
    flux: Array = field(repr=False)  # (psf,): the sum before normalising, relative within the set
    # (psf, 2, 2), x before y: the blur that movement between the averaged frames added to each patch.
    shift_covariance_px2: Array = field(repr=False)
    pinhole_px: float  # the pinhole's geometric image diameter; 0 for stars
    processing: str  # one sentence on what was done to the samples

    def __repr__(self) -> str:
        return f"<PsfSet: {counted(len(self.x_px), 'PSF')}, {self.pattern}>"

    def verify_on_use(self, verify: Callable[[], None]) -> None:
        """Hold `patches` back until it is first asked for, and then until `verify` has raised nothing."""
        vars(self)["_unverified"] = vars(self).pop("patches"), verify

    if not TYPE_CHECKING:  # or any misspelt attribute would pass

        def __getattr__(self, name: str) -> Array:
            if name != "patches" or "_unverified" not in vars(self):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            patches, verify = vars(self)["_unverified"]
            verify()
            vars(self)["patches"] = patches
            return patches


@dataclass(frozen=True)
class Lattice:
    """The panel as one framing shows it."""

    spacing_px: float  # at the centre of the sensor
    roll_deg: float  # of the panel's rows, anticlockwise as displayed, within ±45
    # Radial, at the sensor's corner; negative is barrel. None for a fisheye, whose corner no panel reaches.
    distortion_percent: float | None
    residual_px: float  # RMS distance of the points from the fitted lattice
    point_count: int
    missing_count: int  # sites inside the pattern that show no point: blocked pinholes
