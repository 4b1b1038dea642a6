"""Simulated photographs for the estimator's benchmarks: scenes, a camera that blurs them, and scoring.

Scenes and blur share no code with training beyond the forward model and the sRGB curve.
"""

import argparse
import csv
import itertools
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy import fft

from mtflab import jobs
from mtflab.core.design import traced_lens
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.training.scenes import linear_from_srgb
from support import SHARED

PHOTOS = SHARED / "data" / "photos"
SENSOR = SensorModel(width_px=2304, height_px=1536)
TILE_PX, FADE_PX = 448, 64
NODE_PX, PSF_PX = 192, 128
# No model was trained on the first, nor was any setting tuned on them. `train` held the others out.
TEST_DESIGNS = ("gauss-58-f1.2", "normal-54-f1.8", "wide-29-f1.4", "tele-124-f2.9")
VALIDATION_DESIGNS = ("gauss-52-f1.4", "normal-52-f1.8")


def design_imager(name, sensor=SENSOR, f_number=None):
    """A traced design's whole field on the sensor, at the focus that is best on axis wide open."""
    lens = traced_lens(SHARED / "designs" / f"{name}.npz")
    return Imager(lens, sensor, f_number or lens.open_f_number)


def estimator_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="default")
    parser.add_argument(
        "--held-out",
        action="store_true",
        help="use the designs that training held out, with the pictures that it saw",
    )
    return parser


def pictures(held_out=False):
    """(path, least downscale) of the test photographs. Choices are made on the training ones instead."""
    with (PHOTOS / "manifest.csv").open(encoding="utf-8") as file:
        rows = sorted((PHOTOS / row["file"], int(row["min_downscale"])) for row in csv.DictReader(file))
    return [row for row in rows if row[0].parent.name == ("train" if held_out else "test")]


@cache
def picture_plane(path, downscale, channel="green"):
    plane = linear_from_srgb(cv2.imread(str(path))[..., {"blue": 0, "red": 2}.get(channel, 1)].copy())
    return cv2.resize(plane, None, fx=1 / downscale, fy=1 / downscale, interpolation=cv2.INTER_AREA)


def collage(planes, rng, sensor=SENSOR, spoiled_share=0.0):
    """Tiles of `planes`, cross-faded so that no seam is an edge. Spoiled tiles are sky or out of focus."""
    step = TILE_PX - FADE_PX
    ramp = np.sin(np.clip((np.arange(TILE_PX) + 0.5) / FADE_PX, 0, 1) * np.pi / 2) ** 2
    window = np.outer(*[np.minimum(ramp, ramp[::-1])] * 2).astype(np.float32)
    rows, columns = (-(-side // step) + 2 for side in (sensor.height_px, sensor.width_px))
    canvas = np.zeros((rows * step + FADE_PX, columns * step + FADE_PX), np.float32)
    for row, column in itertools.product(range(rows), range(columns)):
        plane = planes[rng.integers(len(planes))]
        plane = np.pad(plane, [(0, max(TILE_PX - side, 0)) for side in plane.shape], mode="symmetric")
        top, left = (rng.integers(side - TILE_PX + 1) for side in plane.shape)
        tile = np.rot90(plane[top : top + TILE_PX, left : left + TILE_PX], rng.integers(4))
        if rng.random() < spoiled_share:
            tile = sky(tile.shape, rng) if rng.random() < 0.5 else defocused(tile, rng.uniform(2, 8))
        canvas[row * step :, column * step :][:TILE_PX, :TILE_PX] += window * tile
    top, left = FADE_PX + rng.integers(step, size=2)
    return canvas[top : top + sensor.height_px, left : left + sensor.width_px]


def sky(shape, rng):
    cloud = rng.normal(0.5, 0.04, (5, 5)).astype(np.float32)
    return cv2.resize(cloud, shape[::-1], interpolation=cv2.INTER_CUBIC)


def defocused(plane, radius_px):
    y, x = np.ogrid[-12:13, -12:13]
    disc = np.clip(radius_px + 0.5 - np.hypot(x, y), 0, 1)
    return cv2.filter2D(np.ascontiguousarray(plane), -1, disc / disc.sum())


class Camera:
    """Blurs a scene by the PSFs of a grid of nodes, blended linearly, and reads it out."""

    def __init__(self, imager, channel="green", oversampling=1):
        self.imager, self.channel, self.fine = imager, channel, oversampling
        self._otf = cache(self._node_otf)

    def image(self, scene, defocus_um=lambda x_px, y_px: 0.0):
        """`scene` has `oversampling` samples per pixel. `defocus_um` gives it depth."""
        node, margin, sensor = NODE_PX * self.fine, PSF_PX // 2 * self.fine, self.imager.sensor
        padded = np.pad(scene, (node + margin, 2 * node + margin), mode="symmetric")
        tent = 1 - np.abs(np.arange(-NODE_PX, NODE_PX, dtype=np.float32)) / NODE_PX
        image = np.zeros((sensor.height_px + 3 * NODE_PX, sensor.width_px + 3 * NODE_PX), np.float32)
        side, inside = 2 * (node + margin), slice(margin, -margin, self.fine)
        for y, x in itertools.product(
            *(range(0, one + NODE_PX, NODE_PX) for one in (sensor.height_px, sensor.width_px))
        ):
            spectrum = fft.rfft2(padded[y * self.fine :, x * self.fine :][:side, :side])
            blurred = fft.irfft2(spectrum * self._otf(x, y, defocus_um(x, y)))
            image[y:, x:][: 2 * NODE_PX, : 2 * NODE_PX] += blurred[inside, inside] * np.outer(tent, tent)
        return image[NODE_PX:, NODE_PX:][: sensor.height_px, : sensor.width_px]

    def write(self, path, image, rng, iso=100, **shot):
        """Every colour of the mosaic sees the one `image`."""
        sensor = self.imager.sensor
        pixels = sensor.read_out(image, iso, rng, gain=0.7)
        described = Sensor(sensor.width_px, sensor.height_px, sensor.pattern, sensor.pitch_um)
        exif = Shot("Simulated", "Benchmark", focal_length_mm=50, f_number=self.imager.f_number, iso=iso)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dng_bytes(pixels, described, replace(exif, **shot), sensor.black, sensor.white))
        return path

    def _node_otf(self, x_px, y_px, defocus_um):
        imager = replace(self.imager, focus_um=self.imager.focus_um + defocus_um)
        psf = fft.fftshift(fft.irfft2(imager.otf(x_px, y_px, PSF_PX, self.channel, self.fine)))
        return fft.rfft2(fft.ifftshift(np.pad(psf, NODE_PX * self.fine))).astype(np.complex64)


@dataclass(frozen=True)
class Score:
    errors: np.ndarray  # estimate minus truth, NaN where the estimate gives no number
    sd: np.ndarray

    @classmethod
    def joined(cls, scores):
        return cls(*(np.concatenate([getattr(one, name) for one in scores]) for name in ("errors", "sd")))

    @property
    def mean_absolute(self):
        return np.nanmean(np.abs(self.errors))

    @property
    def reported(self):
        return np.isfinite(self.errors).mean()

    @property
    def within_two_sd(self):
        return (np.abs(self.errors) <= 2 * self.sd).sum() / np.isfinite(self.errors).sum()

    def __str__(self):
        return (
            f"error {self.mean_absolute:.3f}, bias {np.nanmean(self.errors):+.3f}, median sd "
            f"{np.nanmedian(self.sd):.3f}, {self.within_two_sd:.0%} within two sd, "
            f"{self.reported:.0%} reported"
        )


@cache
def _truth(imager, channel):
    return imager.mtf(
        *(axis[::2, ::2] for axis in imager.sensor.geometry.grid()), DEFAULT_FREQUENCIES_LP_MM, channel
    )


def score(result, imager, channel="green"):
    """Over every other node of the field, corners included, in both directions at 10 to 40 lp/mm."""
    found = result.measurements[0].fields[channel].on_grid(DEFAULT_FREQUENCIES_LP_MM)
    return Score(found.value[::2, ::2] - _truth(imager, channel), found.sd[::2, ::2])


def estimate(paths, **options):
    with tempfile.TemporaryDirectory() as out:
        return jobs.estimate(paths, Path(out), **options)[0]
