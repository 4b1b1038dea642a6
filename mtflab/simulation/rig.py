"""The simulated bench's physics: from settings and a focus to a raw frame, and the truth behind it."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mtflab.config.panel import Panel
from mtflab.config.simulated import Simulation
from mtflab.core.arrays import Array
from mtflab.core.identity import SIMULATED_MARK
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import X_TRANS, Sensor, Shot
from mtflab.optics.imager import Imager
from mtflab.optics.random_lens import random_lens
from mtflab.optics.sensor import SensorModel
from mtflab.simulation.faults import Disturbance, add_banding, add_hot_pixels, disturbance
from mtflab.simulation.processing import processed
from mtflab.simulation.rendering import Renderer
from mtflab.simulation.reticle import view_of
from mtflab.simulation.scenes import scene_per_s
from mtflab.simulation.sources import Sources, lamp_per_s, patch_corners_px, pinholes, stars
from mtflab.simulation.squares import squares_per_s
from mtflab.simulation.stray_light import coloured, halos, reach_px, stray_otf, untaped, veiled, with_ghost

MAKE = f"mtflab ({SIMULATED_MARK})"
CAMERA_SERIAL = "SIM-0001"
_CLOCK_START = datetime(2020, 1, 1, 12)
_FRAME_INTERVAL = timedelta(seconds=3)
_scene_per_s = lru_cache(maxsize=1)(scene_per_s)  # metering takes one scene several times
_squares_per_s = lru_cache(maxsize=1)(squares_per_s)


class Rig:
    def __init__(self, settings: Simulation, panel: Panel) -> None:
        self.settings, self.panel = settings, panel
        self.lens = settings.lens or random_lens(settings.seed)
        described = settings.sensor.model_dump()
        described["pattern"] = X_TRANS if described["pattern"] == "x-trans" else described["pattern"]
        sensor = SensorModel(**described, nonlinearity=settings.faults.nonlinearity)
        clipped = replace(sensor, black=0, white=sensor.white - sensor.black)
        self.sensor = clipped if settings.faults.clipped_black else sensor
        self.view = view_of(settings.pose, panel, self.lens.focal_length_mm, sensor.pitch_um)
        self._renderer: Renderer | None = None

    def zoomed(self, focal_length_mm: float) -> "Rig":
        """The same aberrations at another focal length, from where the panel looks the same size."""
        spacing_px = self.view.magnification * self.panel.spacing_mm / self.sensor.geometry.pitch_mm
        changes = {
            "lens": replace(self.lens, focal_length_mm=focal_length_mm),
            "lens_name": self.lens_name,
            "pose": self.settings.pose.model_copy(update={"spacing_px": spacing_px, "distance_mm": None}),
        }
        return Rig(self.settings.model_copy(update=changes), self.panel)

    def turned(self, turn_deg: tuple[float, float]) -> "Rig":
        """On its head, which leaves the best focus as it is."""
        pose = self.settings.pose.model_copy(update={"turn_deg": turn_deg})
        rig = Rig(self.settings.model_copy(update={"pose": pose}), self.panel)
        rig.best_focus_um = self.best_focus_um
        return rig

    @property
    def camera_model(self) -> str:
        return f"Simulated {self.sensor.width_px}x{self.sensor.height_px}"

    @property
    def lens_name(self) -> str:
        lens = self.lens
        return self.settings.lens_name or f"Simulated {lens.focal_length_mm:g}mm f/{lens.open_f_number:g}"

    @cached_property
    def best_focus_um(self) -> float:
        """Of the least RMS radius in the centre, at open aperture."""
        return self._imager(self.lens.open_f_number, 0.0).focused().focus_um

    def imager(self, f_number: float | None = None, defocus_um: float = 0.0) -> Imager:
        """The truth, with the panel's skew. `defocus_um` is from the best focus, away from the lens."""
        imager = self._imager(f_number or self.lens.open_f_number, self.best_focus_um + defocus_um)
        return imager if self.settings.scene.stars else self.view.tilted(imager)

    def true_mtf(
        self,
        imager: Imager,
        x_px: ArrayLike,
        y_px: ArrayLike,
        frequencies_lp_mm: ArrayLike,
        channel: str = "green",
    ) -> Array:
        """`Imager.mtf`, less what haze and scatter take."""
        cycles_px = np.multiply(frequencies_lp_mm, self.sensor.geometry.pitch_mm)
        return imager.mtf(x_px, y_px, frequencies_lp_mm, channel) * stray_otf(self.settings.faults, cycles_px)

    def sources(self, imager: Imager, margin_px: float = 0.0) -> Sources:
        scene, seed = self.settings.scene, self.settings.seed
        return (
            stars(imager, scene, seed)
            if scene.stars
            else pinholes(imager, self.view, self.panel, scene, seed, self._growth(imager), margin_px)
        )

    def renderer(self, imager: Imager) -> Renderer:
        if self._renderer is None or self._renderer.imager != imager:
            self._renderer = Renderer(imager, self.sources(imager), self.settings.detail)
        return self._renderer

    def expose(
        self,
        imager: Imager,
        exposure_s: float,
        iso: int = 100,
        frame: int = 0,
        lit: bool = True,
        scene: int | None = None,
    ) -> Array:
        """Raw uint16 pixels. The same frame number always gives the same noise and faults."""
        upset = disturbance(self.settings.faults, self.settings.seed, frame, exposure_s)
        if scene is not None:
            signal = _scene_per_s(imager, self.settings.seed, scene) * np.float32(upset.exposure_s)
            signal = with_ghost(veiled(signal, self.settings.faults), self.settings.faults)
        elif lit:
            signal = self.with_stray_light(self.image(imager, upset), imager, upset)
        else:
            signal = self._panel_glow(imager, upset.exposure_s, lamp=0.0)
        return self.read_out(signal, exposure_s, iso, frame)

    def image(self, imager: Imager, upset: Disturbance) -> Array:
        """The noiseless mosaic of the panel, the stars or the chart, on which 1 is full scale at ISO 100."""
        if period_px := self.settings.scene.squares_px:
            light = upset.exposure_s * upset.lamp * self.settings.scene.brightness
            period_px, turn_deg = (
                period_px * np.exp(self._growth(imager)),
                self.settings.scene.squares_turn_deg,
            )
            is_draft = self.settings.detail == "draft"
            chart = _squares_per_s(imager, period_px, upset.streak_px, self.view, turn_deg, is_draft)
            return chart * np.float32(light)
        renderer = self.renderer(imager)
        sources = renderer.sources
        flux = sources.flux_per_s * upset.light(sources.y_px / self.sensor.height_px)
        signal = renderer.render(flux, upset.shift_px, upset.streak_px)
        self._add_background(signal, sources.nominal_flux_per_s * upset.exposure_s * upset.lamp)
        return signal

    def with_stray_light(self, signal: Array, imager: Imager, upset: Disturbance) -> Array:
        """An `image` with the lens's haze, scatter and ghost, and the light of the film and the room."""
        faults, scene = self.settings.faults, self.settings.scene
        if scene.squares_px:
            return with_ghost(veiled(signal, faults), faults)
        if margin_px := reach_px(faults):
            spread = halos(self.sources(imager, margin_px), faults, self._layout)
            signal = (1 - faults.haze - faults.scatter) * signal + upset.exposure_s * upset.lamp * spread
        if scene.leakage or scene.room_light:
            signal = signal + self._panel_glow(imager, upset.exposure_s, upset.lamp)
        return with_ghost(signal, faults).astype(np.float32, copy=False)

    def read_out(self, signal: Array, exposure_s: float, iso: int = 100, frame: int = 0) -> Array:
        """Raw uint16 pixels of a noiseless mosaic, which is altered."""
        faults, seed = self.settings.faults, self.settings.seed
        add_hot_pixels(signal, faults, seed, disturbance(faults, seed, frame, exposure_s).exposure_s)
        add_banding(signal, faults, seed, frame, 100 / iso / (self.sensor.white - self.sensor.black))
        rng = np.random.Generator(np.random.SFC64([seed, 7, frame]))
        return processed(
            self.sensor.read_out(signal, iso, rng, gain=iso / 100), self.sensor, faults, exposure_s
        )

    def dng(
        self,
        imager: Imager,
        exposure_s: float,
        iso: int = 100,
        frame: int = 0,
        lit: bool = True,
        scene: int | None = None,
    ) -> bytes:
        pixels = self.expose(imager, exposure_s, iso, frame, lit, scene)
        return self.as_dng(pixels, imager.f_number, exposure_s, iso, frame)

    def as_dng(
        self, pixels: Array, f_number: float, exposure_s: float, iso: int = 100, frame: int = 0
    ) -> bytes:
        model = self.sensor
        shot = Shot(
            make=MAKE,
            model=self.camera_model,
            camera_serial=CAMERA_SERIAL,
            lens_model=self.lens_name,
            focal_length_mm=self.lens.focal_length_mm,
            f_number=f_number,
            exposure_s=exposure_s,
            iso=iso,
            taken_at=(_CLOCK_START + frame * _FRAME_INTERVAL).isoformat(),
        )
        return dng_bytes(pixels, self._layout, shot, model.black, model.white)

    @property
    def _layout(self) -> Sensor:
        return Sensor(self.sensor.width_px, self.sensor.height_px, self.sensor.pattern, self.sensor.pitch_um)

    def _imager(self, f_number: float, focus_um: float) -> Imager:
        magnification = (
            0.0 if self.settings.scene.stars or self.panel.collimator_mm else self.view.magnification
        )
        return Imager(self.lens, self.sensor, f_number, focus_um, magnification)

    def _growth(self, imager: Imager) -> float:
        return self.settings.drive.breathing_percent / 100 * (imager.focus_um - self.best_focus_um) / 100

    def _panel_glow(self, imager: Imager, exposure_s: float, lamp: float) -> Array:
        """What the film lets through and what it reflects of the room. It fills the frame."""
        scene, shape = self.settings.scene, (self.sensor.height_px, self.sensor.width_px)
        if not (scene.leakage or scene.room_light):
            return np.zeros(shape, np.float32)
        corners_px = patch_corners_px(imager, self.view, self.panel, self._growth(imager))
        film = untaped(corners_px if scene.patches else corners_px[:0], self._layout)
        light = (
            scene.brightness
            * lamp_per_s(imager)
            * exposure_s
            * (scene.leakage * lamp * film + scene.room_light)
        )
        falloff = imager.illumination(*np.meshgrid(*(np.linspace(0, side - 1, 257) for side in shape[::-1])))
        light *= cv2.resize(falloff, shape[::-1], interpolation=cv2.INTER_LINEAR)
        return veiled(coloured(light, self._layout).astype(np.float32), self.settings.faults)

    def _add_background(self, signal: Array, pinhole_flux: float) -> None:
        """Stray light: a slope across the frame, and a broad patch of glow."""
        level = self.settings.scene.background * pinhole_flux
        rng = np.random.default_rng([self.settings.seed, 8])
        down, right = (np.linspace(-1, 1, length, dtype=np.float32) for length in signal.shape)
        glow_x, glow_y, slope = rng.uniform(-0.7, 0.7, 3).tolist()
        signal += np.float32(level / 2) * (1 + slope * right)
        signal += np.outer(
            np.float32(level) * np.exp(-3 * (down - glow_y) ** 2), np.exp(-5 * (right - glow_x) ** 2)
        )
