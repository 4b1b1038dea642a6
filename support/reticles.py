"""Frames of a reticle at many pointings, through any simulated lens, with their truth."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mtflab.config.panel import Panel
from mtflab.config.simulated import SimulatedSensor, Simulation
from mtflab.core.design import read_design
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.simulation.faults import disturbance
from mtflab.simulation.rig import Rig
from support.designs import DESIGNS
from support.lenses import as_on_the_dial

HOLE_PX = 0.65
FAULTS = {"tilt_um": (18, -10), "decentring": (0.05, -0.03), "axial_coma_um": (3, 2)}
NODES = np.s_[::2, ::2]  # of the grid of results, corners included: the truth is slow to trace


def faulty_design(name, size_px=(3000, 2000)):
    """Tilted and decentred, with the focal length at which the small sensor spans the design's own field."""
    path = DESIGNS / f"{name}.npz"
    design, corner_mm = read_design(path), np.hypot(*size_px) / 2 * SimulatedSensor().pitch_um / 1000
    focal_length_mm = round(float(design.focal_mm * corner_mm / design.heights_mm[-1]), 1)
    return {"design": path, "focal_length_mm": focal_length_mm} | FAULTS


@dataclass(frozen=True)
class ReticleCase:
    """A 3 x 3 reticle, in a collimator unless `distance_mm` is given. `cache` keeps what is slow to make."""

    lens: dict
    f_number: float | None = None  # None is open
    size_px: tuple[int, int] = (3000, 2000)
    spacing_px: float = 108.6
    pointings: tuple[int, int] = (7, 5)
    distance_mm: float | None = None
    focus_um: float = 0.0
    seed: int = 0
    detail: str = "normal"
    cache: Path | None = field(default=None, repr=False)

    @cached_property
    def settings(self):
        sensor = dict(zip(("width_px", "height_px"), self.size_px, strict=True))
        pose = {"roll_deg": 0.7, "distance_mm": self.distance_mm}
        scene = {"blocked_share": 0, "position_scatter_um": 1, "background": 2e-5}
        given = {"lens": self.lens, "sensor": sensor, "pose": pose, "scene": scene}
        return Simulation.model_validate(given | {"seed": self.seed, "detail": self.detail})

    @cached_property
    def panel(self):
        collimator_mm = None if self.distance_mm else 10 * self.settings.lens.focal_length_mm
        some = Panel(hole_diameter_um=10, spacing_mm=1, columns=3, rows=3, collimator_mm=collimator_mm)
        um_per_px = self.settings.sensor.pitch_um / Rig(self.settings, some).view.magnification
        sizes = {"hole_diameter_um": HOLE_PX * um_per_px, "spacing_mm": self.spacing_px * um_per_px / 1000}
        return some.model_copy(update=sizes)

    @cached_property
    def rig(self):
        return Rig(self.settings, self.panel)

    def imager(self, rig=None):
        """Straight ahead, this is the truth."""
        return (rig or self.rig).imager(self.f_number, self.focus_um - self.rig.best_focus_um)

    @cached_property
    def turns_deg(self):
        """Even over the frame, with the outer holes about half a spacing from its edges."""
        geometry, rng = self.rig.sensor.geometry, np.random.default_rng([self.seed, 40])
        stretch = 1 + (geometry.corner_mm / self.rig.view.image_distance_mm) ** 2
        reach_px = np.divide(self.size_px, 2) - (stretch + 0.6) * self.spacing_px
        axes = (np.linspace(-one, one, count) for one, count in zip(reach_px, self.pointings, strict=True))
        wanted_px = np.reshape(np.meshgrid(*axes), (2, -1))
        wanted_px += (
            rng.uniform(-0.1, 0.1, wanted_px.shape) * self.spacing_px + np.c_[list(geometry.centre_px)]
        )
        ideal_px = wanted_px.copy()
        for _ in range(4):
            ideal_px += wanted_px - self.imager().distort(*ideal_px)
        x, y = (
            (ideal_px - np.c_[list(geometry.centre_px)]) * geometry.pitch_mm / self.rig.view.image_distance_mm
        )
        roll = np.exp(1j * np.radians(self.settings.pose.roll_deg))
        level = (x + 1j * y) * roll
        tilts = np.arctan(level.imag)
        return np.degrees([np.arctan(-level.real * np.cos(tilts)), tilts]).T.tolist()

    def image_per_s(self, number, streak_px=(0.0, 0.0)):
        """The noiseless mosaic of one pointing."""
        rig = self.rig.turned(tuple(self.turns_deg[number]))
        upset = replace(disturbance(self.settings.faults, self.seed, 0, 1.0), streak_px=streak_px)
        return rig.image(self.imager(rig), upset)

    def write(self, folder, stops=(0, 3)):
        """The frames of all pointings, unless they are there, and `reticle.yaml` beside their folder."""
        frames = folder / "frames"
        if not (folder / "reticle.yaml").exists():
            frames.mkdir(parents=True, exist_ok=True)
            for number in range(len(self.turns_deg)):
                self.expose(self.image_per_s(number), frames, number, stops)
            (folder / "reticle.yaml").write_text(self.panel.model_dump_json(exclude_none=True))
        return frames

    def expose(self, image_per_s, frames, number, stops=(0, 3)):
        """One frame for each of `stops` above the exposure that takes the peak to between 30% and 60%."""
        for index, more in enumerate(stops):
            exposure_s = as_on_the_dial(2 ** (np.floor(np.log2(0.6 / float(image_per_s.max()))) + more))
            frame = len(stops) * number + index
            pixels = self.rig.read_out(image_per_s * np.float32(exposure_s), exposure_s, frame=frame)
            dng = self.rig.as_dng(pixels, self.imager().f_number, exposure_s, frame=frame)
            (frames / f"frame-{frame:03}.dng").write_bytes(dng)

    @property
    def folder(self):
        """Its own, in the cache."""
        return self.cache / hashlib.sha1(repr(self).replace(str(DESIGNS), "").encode()).hexdigest()[:10]

    def true_mtf(self, channel="green"):
        """(row, column, direction, frequency), at `NODES` and the usual frequencies."""
        places = [axis[NODES] for axis in self.rig.sensor.geometry.grid()]
        return self._kept(channel, lambda: self.imager().mtf(*places, DEFAULT_FREQUENCIES_LP_MM, channel))

    def errors(self, result, channel="green"):
        """The errors and the sd, shaped as the truth."""
        values = result.field(channel=channel).on_grid(DEFAULT_FREQUENCIES_LP_MM)
        return values.value[NODES] - self.true_mtf(channel), values.sd[NODES]

    def _kept(self, name, make):
        if self.cache is None:
            return make()
        path = self.folder / f"{name}.npy"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            np.save(path, make())
        return np.load(path)
