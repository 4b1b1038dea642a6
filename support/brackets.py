"""Focus brackets as a hand on the ring gives them, through traced designs with tilt and decentring added."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from mtflab.config.panel import Panel
from mtflab.config.simulated import Simulation
from mtflab.core.design import traced_lens
from mtflab.optics.imager import Imager
from mtflab.results.figures import CORNERS
from mtflab.simulation.faults import disturbance
from mtflab.simulation.rig import Rig
from mtflab.simulation.squares import squares_per_s
from support.designs import DESIGNS
from support.lenses import as_on_the_dial

POSITIONS, UNEVENNESS, SKEW_DEG = 9, 0.3, 2.0
_FULL_FRAME_CORNER_MM = 21.63
_PITCH_MM = 4.14e-3
# By method: the sensor's width, the target's period in px, and its magnification.
_SETUPS = {"extract": (1500, 84.3, 1 / 55), "edges": (1260, 140.0, 1 / 30)}


class _PlainImager(Imager):
    """It draws far flare with rays, as for the panel. Waves take ten times as long on a fast lens."""

    def otf(self, x_px, y_px, size_px, channel="green", oversampling=1, ray_density=1.0):
        return super().otf(x_px, y_px, size_px, channel, oversampling)


@dataclass(frozen=True)
class HandBracket:
    """Wide open, from near to far. The small sensor holds the design's whole field.

    The target is skewed so far that it tilts the image as 2° does on a full frame. Every second lens does not
    breathe. `cache` keeps what is slow to make; empty it after a change to the simulator.
    """

    design: str
    method: str  # "extract" photographs the panel, and "edges" the chart
    cache: Path
    pattern: str = "mono"

    @property
    def seed(self):
        return sum(self.design.encode())

    @property
    def marked_f_number(self):
        return traced_lens(DESIGNS / f"{self.design}.npz").open_f_number

    @cached_property
    def panel(self):
        _, period_px, ratio = _SETUPS[self.method]
        return Panel(hole_diameter_um=150, spacing_mm=period_px * _PITCH_MM / ratio, columns=40, rows=30)

    @cached_property
    def rig(self):
        rng, (width_px, period_px, ratio) = np.random.default_rng([self.seed, 15]), _SETUPS[self.method]
        tilt, shift, skew = np.exp(2j * np.pi * rng.random(3))
        tilt, shift = tilt * rng.uniform(10, 40), shift * rng.uniform(0.02, 0.06)
        corner_mm = np.hypot(1, 2 / 3) * width_px / 2 * _PITCH_MM
        skew *= np.degrees(np.arctan(np.tan(np.radians(SKEW_DEG)) * _FULL_FRAME_CORNER_MM / corner_mm))
        settings = {
            "seed": self.seed,
            "lens": {
                "design": DESIGNS / f"{self.design}.npz",
                "open_f_number": self.marked_f_number * (1 + ratio),
                "tilt_um": (tilt.real, tilt.imag),
                "decentring": (shift.real, shift.imag),
            },
            "sensor": {"width_px": width_px, "height_px": width_px * 2 // 3, "pattern": self.pattern},
            "pose": {"spacing_px": period_px, "yaw_deg": skew.real, "pitch_deg": skew.imag, "roll_deg": 0.9},
            "drive": {"breathing_percent": 0.2 * (self.seed % 2)},
            "faults": {"jitter_px": 1.0, "hot_pixel_share": 1e-4},
        }
        return Rig(Simulation.model_validate(settings), self.panel)

    @cached_property
    def places_um(self):
        """Of the sensor, behind the least RMS radius. They span the field's foci, with a margin."""
        f_number, rng = self.rig.lens.open_f_number, np.random.default_rng([self.seed, 16])
        foci_um = self.true_foci_um(10.0, skewed=True) - self.rig.best_focus_um
        low_um, high_um = np.quantile(foci_um, [0.05, 0.95])
        low_um, high_um = min(low_um, foci_um[0, 0]), max(high_um, foci_um[0, 0])
        span_um = max(17 * f_number * (POSITIONS - 1), high_um - low_um + 70 * f_number)
        shares = np.cumsum([0, *np.maximum(1 + UNEVENNESS * rng.normal(size=POSITIONS - 1), 0.3)])
        return (low_um + high_um) / 2 + span_um * (0.5 - shares / shares[-1])

    def image_per_s(self, position):
        """The noiseless mosaic."""
        rig = self.rig
        imager = rig.imager(defocus_um=float(self.places_um[position]))

        def draw():
            if self.method == "extract":
                return rig.image(imager, disturbance(rig.settings.faults, self.seed, position, 1.0))
            growth = rig.settings.drive.breathing_percent / 100 * self.places_um[position] / 100
            return squares_per_s(
                _PlainImager(**vars(imager)), _SETUPS["edges"][1] * (1 + growth), view=rig.view
            )

        return self._kept(f"image-{position}", draw)

    def write(self, folder, exposures=(1,), order=range(POSITIONS), first_frame=0):
        """At each position, a frame for each multiple of the exposure that brings it to 70% of white."""
        folder.mkdir(parents=True, exist_ok=True)
        frame = first_frame
        for position in order:
            image = self.image_per_s(position)
            for longer in exposures:
                exposure_s = as_on_the_dial(2 ** (np.floor(3 * np.log2(0.7 / image.max())) / 3) * longer)
                pixels = self.rig.read_out(image * np.float32(exposure_s), exposure_s, frame=frame)
                dng = self.rig.as_dng(pixels, self.marked_f_number, exposure_s, frame=frame)
                (folder / f"frame-{frame:03}.dng").write_bytes(dng)
                frame += 1
        return folder

    def true_foci_um(self, frequency_lp_mm, skewed=False, channel=None, height=1.0):
        """(place, direction): where the MTF peaks, at the centre, the corners and eight places between."""
        rig, channel = self.rig, channel or ("mono" if self.pattern == "mono" else "green")
        imager = rig.imager() if skewed else replace(rig.imager(), lens=rig.lens)
        trials_um = imager.focus_um + imager.f_number * np.arange(-180, 181, 12)
        finer_um = np.linspace(trials_um[0], trials_um[-1], 12001)

        def search():
            x_px, y_px = (rig.sensor.geometry.centre_px + height * self._places[0] * imager.corner_px).T
            curves = [
                replace(imager, focus_um=float(at_um)).mtf(x_px, y_px, frequency_lp_mm, channel)[..., 0]
                for at_um in trials_um
            ]
            return finer_um[np.argmax(CubicSpline(trials_um, np.square(curves))(finer_um), axis=0)]

        name = f"foci-{frequency_lp_mm:g}-{channel}{'-skewed' * skewed}"
        return self._kept(name if height == 1 else f"{name}-at-{height:.0%}", search)

    def true_tilt_um(self, frequency_lp_mm, skewed=False):
        """(right, down), of the plane that best fits the whole frame."""
        places, weights = self._places
        foci_um = self.true_foci_um(frequency_lp_mm, skewed).mean(axis=1)
        return (weights * foci_um) @ places / (weights @ places**2)

    def true_curvature_um(self, frequency_lp_mm, height):
        """(direction,), at a height in corner distances."""
        foci_um = self.true_foci_um(frequency_lp_mm, height=height)
        return foci_um[1:5].mean(axis=0) - foci_um[0].mean()

    @cached_property
    def _places(self):
        """In corner distances, with the Gauss-Legendre weights that give the plane."""
        (xs, x_weights), (ys, y_weights) = (np.polynomial.legendre.leggauss(count) for count in (4, 2))
        places = np.array([(0, 0), *CORNERS.values(), *((x, y) for x in xs for y in ys)])
        return places * [3, 2] / 13**0.5, np.r_[np.zeros(5), np.outer(x_weights, y_weights).ravel()]

    def _kept(self, name, make):
        path = self.cache / f"{self.design}-{self.method}-{self.pattern}" / f"{name}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(unfinished := path.with_name(f"{name}.part.npy"), make())
            unfinished.rename(path)
        return np.load(path)
