"""What the user chooses about PSF extraction."""

from dataclasses import dataclass, field

import numpy as np

from mtflab.config.panel import Panel, load_panel
from mtflab.core import thin_lens
from mtflab.core.arrays import Array
from mtflab.core.channels import chosen_channels
from mtflab.core.errors import InputError
from mtflab.frames.frame import Sensor
from mtflab.psf.pointing import Pointing
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM

# The option's value, and the name under which a result records it.
METHODS = {"default": "psf", "paper": "psf-paper"}


@dataclass(frozen=True)
class PsfOptions:
    method: str = "default"
    panel: Panel = field(default_factory=load_panel)
    channels: tuple[str, ...] | None = None  # None: all that the sensor has
    frequencies_lp_mm: tuple[float, ...] = DEFAULT_FREQUENCIES_LP_MM

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"There is no method '{self.method}'. Choose {' or '.join(METHODS)}.")

    def channels_of(self, sensor: Sensor) -> tuple[str, ...]:
        return chosen_channels(self.channels or sensor.channels, sensor.channels)

    def pinhole_px(self, pointing: Pointing) -> float:
        """Points off a lattice give no scale, and are taken as true points."""
        return self.panel.hole_per_spacing * pointing.lattice.spacing_px if pointing.lattice else 0.0

    def holes_px(self, pointing: Pointing) -> Array:
        """Complex (point, 2): each hole's image, which is stretched as its cell is. See `ellipse_otf`."""
        if not pointing.lattice:
            return np.zeros((len(pointing.centres_px), 2), complex)
        return self.panel.hole_per_spacing * pointing.lattice.steps_px

    def working_f_number(self, f_number: float | None, pointing: Pointing) -> float | None:
        if self.panel.collimator_mm:
            return f_number
        image_um = self.pinhole_px(pointing) * pointing.sensor.geometry.pitch_um
        return f_number and thin_lens.working_f_number(f_number, image_um / self.panel.hole_diameter_um)
