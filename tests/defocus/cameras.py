"""A lens with plain colour error, and photographs through it that are blurred without the forward model."""

import cv2
import numpy as np

from mtflab.config.vision import VisionSystem
from mtflab.defocus.fitting import TrainingSize
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot

PITCH_UM, F_NUMBER, BLACK, WHITE = 4.14, 2.8, 512, 16383
LENS = {
    "focal_length_mm": 50,
    "open_f_number": F_NUMBER,
    "longitudinal_colour_um": [40],
    "gaussian_blur_um": 1.5,
    "wave_optics": False,
}
# At 40 µm per 100 nm, where each channel's mean wavelength focuses, behind green's.
FOCUS_UM = {"red": 28.5, "green": 0, "blue": -29}
SYSTEM = {
    "lens_name": "Test 50mm",
    "lens": LENS,
    "sensor": {"width_px": 600, "height_px": 400, "pitch_um": PITCH_UM},
    "filters": 6,
}
TINY = TrainingSize(
    scenes=150, patches_per_level=64, validation_levels=12, validation_patches=32, most_zones=2
)


def system(**changes):
    return VisionSystem.model_validate(SYSTEM | changes)


def _scene(rng):
    canvas = np.full((400, 600), 0.3, np.float32)
    for radius in np.sort(2 / np.sqrt(rng.uniform(0.002, 1, 6000)))[::-1]:
        cv2.circle(canvas, rng.integers(0, 600, 2).tolist(), round(radius), rng.uniform(0.05, 0.7), -1)
    return canvas


def _disc(defocus_um):
    """Geometric: the cone of light is defocus / N wide. A Gaussian stands for everything else."""
    y, x = np.ogrid[-40:41, -40:41]
    disc = np.clip(abs(defocus_um) / (2 * F_NUMBER * PITCH_UM) + 0.5 - np.hypot(x, y), 0, 1)
    return cv2.GaussianBlur(disc / disc.sum(), (0, 0), 0.6)


def photograph(path, left_um, right_um=None, pattern="RGGB", spoil=None, pitch_um=PITCH_UM, **shot):
    """The two halves have their own defocus. `spoil` changes the light in place."""
    rng, sensor = np.random.default_rng(1), Sensor(600, 400, pattern, pitch_um)
    scene, light = _scene(rng), np.empty((400, 600), np.float32)
    for channel in sensor.channels:
        left, right = (
            cv2.filter2D(scene, -1, _disc(defocus_um - FOCUS_UM.get(channel, 0)))
            for defocus_um in (left_um, left_um if right_um is None else right_um)
        )
        for row, column in sensor.sites(channel):
            light[row::2, column::2] = np.hstack([left[:, :300], right[:, 300:]])[row::2, column::2]
    if spoil:
        spoil(light)
    counts = light * (WHITE - BLACK)
    pixels = np.clip(rng.normal(counts + BLACK, np.sqrt(counts / 2 + 9)), 0, WHITE).astype(np.uint16)
    usual = {"make": "Drawn", "model": "Test", "lens_model": "Test 50mm", "focal_length_mm": 50}
    path.write_bytes(dng_bytes(pixels, sensor, Shot(**usual | {"f_number": F_NUMBER} | shot), BLACK, WHITE))
    return path
