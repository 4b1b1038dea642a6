"""From a sharp scene and a blur to the CNN's input, through a random camera."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from mtflab.config.simulated import Faults
from mtflab.core.arrays import Array, log_uniform
from mtflab.estimation.edge_strips import VIEW_STEP_PX
from mtflab.estimation.patches import PatchFormat, SitePattern, halved
from mtflab.optics.sensor import SensorModel
from mtflab.optics.transfer import FrequencyGrid
from mtflab.simulation.processing import processed
from mtflab.training import blurs
from mtflab.training.scenes import COARSE_STEP_PX, Scene

_MARGIN_PX = 15  # keeps the seam of the periodic blur out of the patch
_SURROUND = 28  # coarse samples on each side of a tile, from which a halo brings light
# By sampling: a Bayer order that begins with such a pixel, and the distance between pixels of one colour.
_LAYOUTS = {
    SitePattern.EVERY_PIXEL: ("mono", 1),
    SitePattern.QUINCUNX: ("GRBG", 2),
    SitePattern.QUARTER: ("BGGR", 2),
}
_ANGLE_STEP_DEG = 15  # a sensor's blur is nearly round, so it is tabulated this coarsely


class Light(NamedTuple):
    iso: float
    gain: float  # what a scene's white gives, of full scale
    haze: float = 0.0  # the share of the light that is spread evenly
    haze_level: float = 0.0

    @classmethod
    def random(cls, iso: float, rng: np.random.Generator) -> "Light":
        haze = rng.uniform(0, 0.6) * rng.random() if rng.random() < 0.2 else 0.0
        return cls(iso, min(log_uniform(rng, 0.1, 1.6), rng.uniform(0.6, 1)), haze, rng.uniform(0.1, 0.5))


def random_iso(rng: np.random.Generator) -> float:
    return log_uniform(rng, 100, 200 if rng.random() < 0.5 else 1600)


@dataclass(frozen=True)
class RandomCamera:
    sensor: SensorModel
    sampling: SitePattern
    diffusion_px: float = 0.0  # standard deviation of the charge's spread between pixels
    # Some cameras denoise or resample their RAW files, which blurs the noise with the scene: along x, y.
    smoothing: tuple[float, float] = (0.0, 0.0)
    faults: Faults | None = None
    _blurs: dict[int, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def random(cls, rng: np.random.Generator) -> "RandomCamera":
        sampling = SitePattern(rng.choice(len(SitePattern), p=[0.22, 0.63, 0.15]))
        white = int(rng.choice([255, 1023, 4095, 16383], p=[0.03, 0.1, 0.27, 0.6]))
        sensor = SensorModel(
            pattern=_LAYOUTS[sampling][0],
            aperture_fraction=1.0 if rng.random() < 0.6 else rng.uniform(0.7, 1),
            low_pass_px=0.0 if rng.random() < 0.7 else rng.uniform(0.5, 1),
            black=0 if rng.random() < 0.15 else white // 16,
            white=white,
            full_well_e=log_uniform(rng, 6_000, 120_000),
            read_noise_e=log_uniform(rng, 1.5, 10),
            read_noise_dn=rng.uniform(0.3, 0.5 + white / 5000),
        )
        smoothing = rng.uniform(0.1, 0.5) * np.array([(1, 1), (1, 0), (0, 1)][rng.choice([0, 0, 1, 2])])
        faults = Faults(
            lossy=("truncated", "rounded")[rng.integers(2)]
            if white == 16383 and rng.random() < 0.5
            else None,
            phase_detection_rows=int(rng.choice([12, 18, 24])) if rng.random() < 0.3 else None,
            row_banding_dn=sensor.read_noise_dn * rng.random() ** 2,
        )
        return cls(
            sensor,
            sampling,
            0.0 if rng.random() < 0.65 else rng.uniform(0.1, 0.55),
            tuple(smoothing.tolist()) if rng.random() < 0.04 else (0.0, 0.0),
            faults if rng.random() < 0.15 else None,
        )

    def blur(self, radial_deg: float) -> Array:
        """The table of what the sensor adds before it samples."""
        step = round(radial_deg % 90 / _ANGLE_STEP_DEG)
        if step not in self._blurs:
            diffusion = blurs.gaussian(self.diffusion_px, self.diffusion_px)
            self._blurs[step] = blurs.sensor_blur(self.sensor, step * _ANGLE_STEP_DEG) * diffusion
        return self._blurs[step]

    def mtf(self, table: Array, radial_deg: float, cycles_per_px: Array) -> Array:
        """The label of patches that `table` blurred: the smoothing counts as part of the sensor."""
        if any(self.smoothing):
            table = table * blurs.smoothing(self.smoothing, _LAYOUTS[self.sampling][1], radial_deg)
        return blurs.table_mtf(table, cycles_per_px)

    def read_out(self, window: Array, light: Light, rng: np.random.Generator) -> Array:
        """Linear values from 0 to 1, as a frame gives them."""
        sensor, span = self.sensor, self.sensor.white - self.sensor.black
        signal = _lit(window, light)
        if self.faults:
            signal += rng.standard_normal((len(signal), 1)) * np.float32(self.faults.row_banding_dn / span)
        raw = sensor.read_out(signal, light.iso, rng)
        if rng.random() < 0.05:
            raw.flat[rng.integers(raw.size, size=2)] = rng.uniform(0.3, 1) * sensor.white
        if self.faults:
            raw = processed(raw, sensor, self.faults, 0)
        linear: Array = (raw - np.float32(sensor.black)) * np.float32(1 / span)
        if not any(self.smoothing):
            return linear
        gap = [0] * (_LAYOUTS[self.sampling][1] - 1)
        along_x, along_y = (np.array([one / 2, *gap, 1 - one, *gap, one / 2]) for one in self.smoothing)
        return cv2.sepFilter2D(linear, -1, along_x, along_y)

    def view(self, blurred: Array, light: Light, rng: np.random.Generator) -> Array:
        """The coarse view's samples each average many pixels, so they have that much less shot noise."""
        signal = _lit(blurred, light)
        variance = np.maximum(signal, 0) * np.float32(light.iso / 100 / self.sensor.full_well_e)
        return signal + np.sqrt(variance) * rng.standard_normal(signal.shape, np.float32) * np.float32(
            1 / VIEW_STEP_PX
        )


def _lit(window: Array, light: Light) -> Array:
    return window * np.float32(light.gain * (1 - light.haze)) + np.float32(
        light.gain * light.haze * light.haze_level
    )


class Tiles:
    """Cuts tiles from scenes and blurs them."""

    def __init__(self, patch_format: PatchFormat) -> None:
        self.format = patch_format
        self.tile_px = 32 * -(-(patch_format.window_px + 2 * _MARGIN_PX) // 32)

    def blurred(
        self, scene: Scene, blur: blurs.Turned, rng: np.random.Generator, mirrored: bool = True
    ) -> tuple[Array, Array | None]:
        """(window, coarse view) of a random part of `scene`."""
        tile, surroundings = self._cut(scene, rng, mirrored)
        window = self.blur_tile(Scene(tile, scene.drawn), blur)
        # The tile's blur is periodic, so it brings a halo's light from the wrong side. The coarse copy knows
        # what truly lies around, and the difference of its two blurs is the correction.
        inside = slice(_SURROUND, -_SURROUND)
        whole, periodic = (
            fft.irfft2(fft.rfft2(one) * blur.on_grid(COARSE_STEP_PX * len(one), len(one)))
            for one in (surroundings, surroundings[inside, inside])
        )
        missing = cv2.resize(whole[inside, inside] - periodic, (self.tile_px,) * 2)
        window += missing[_MARGIN_PX:, _MARGIN_PX:][: len(window), : len(window)]
        if not self.format.view_px:
            return window, None
        rim = (len(whole) - self.format.view_px // COARSE_STEP_PX) // 2
        return window, halved(whole[rim:-rim, rim:-rim])

    def blur_tile(self, scene: Scene, blur: blurs.Turned) -> Array:
        """The middle of a scene of `tile_px` a side, at one sample per pixel."""
        fine, tile = scene.oversampling, scene.plane
        spectrum = fft.rfft2(tile)
        spectrum *= blur.on_grid(self.tile_px, len(tile))
        if scene.drawn:
            spectrum *= _unblur_samples(len(tile))
        inside = slice(_MARGIN_PX * fine, (_MARGIN_PX + self.format.window_px) * fine, fine)
        return fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[inside], axis=1)[:, inside].copy()

    def _cut(self, scene: Scene, rng: np.random.Generator, mirrored: bool) -> tuple[Array, Array]:
        """A tile and its coarse surroundings, mirrored alike. Blank ones are mostly redrawn, as unusable."""
        side, step = self.tile_px * scene.oversampling, COARSE_STEP_PX * scene.oversampling
        plane, coarse = scene.padded(side, _SURROUND)
        for _ in range(4):
            top, left = (int(rng.integers((length - side) // step + 1)) for length in plane.shape)
            tile = plane[top * step :, left * step :][:side, :side]
            sparse = tile[:: side // 20, :: side // 20]
            if cv2.norm(sparse[1:], sparse[:-1], cv2.NORM_L1) > 0.08 * sparse.sum():
                break
        reach = side // step + 2 * _SURROUND
        down, right, is_transposed = (mirrored * rng.integers(2, size=3)).tolist()
        tile, around = (
            one[:: 1 - 2 * down, :: 1 - 2 * right] for one in (tile, coarse[top:, left:][:reach, :reach])
        )
        return (tile.T, around.T) if is_transposed else (tile, around)


@cache
def _unblur_samples(side: int) -> Array:
    """Undoes a drawn scene's averaging over each sample, which leaves it exactly sharp."""
    fx, fy = FrequencyGrid(side, side).frequencies_per_um
    return 1 / (np.sinc(fx) * np.sinc(fy))
