"""Sharp scenes to learn from, as float32 (scene, red/green/blue, row, column) in linear light, 0 to 1.

They are a margin wider than a patch, since blur brings light in from outside it.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.errors import InputError
from mtflab.core.fourier import disc_otf, phasors
from mtflab.optics.dead_leaves import BOX, DISC, Leaves, covering, dropped, leaf_radii

MARGIN_PX = 16
LEAST_CONTRAST = 0.05
_LEAST_LEVEL = 0.01
_FEWEST_PHOTOS = 10
_TRIES_PER_CROP = 8
_MOST_LEAVES = 400
# Log colour varies mostly along blue to yellow, and less along green to magenta.
_HUE_AXES = np.array([[0.7, 0, -1], [0.4, -0.3, 0.2]])
_TINT_SD, _DAYLIGHT_LOG_TINT = 0.65, (-0.4, 0, -0.4)


def drawn_scenes(count: int, patch_px: int, rng: np.random.Generator) -> Array:
    """Overlapping coloured leaves under a texture, as varied in contrast and softness as real patches."""
    return np.array([_leaves(patch_px + 2 * MARGIN_PX, rng) for _ in range(count)], np.float32)


def photo_scenes(photos: Iterable[Array], per_photo: int, patch_px: int, rng: np.random.Generator) -> Array:
    """Crops with visible contrast from linear (row, column, red/green/blue) pictures, in their order."""
    side, crops, useful = patch_px + 2 * MARGIN_PX, [], 0
    for photo in photos:
        corners = rng.integers(np.array(photo.shape[:2]) - side + 1, size=(_TRIES_PER_CROP * per_photo, 2))
        tries = (photo[top : top + side, left : left + side] for top, left in corners)
        found = [crop for crop in tries if has_contrast(crop[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX, 1])]
        crops += [
            np.rot90(crop, int(rng.integers(4))).transpose(2, 0, 1).copy() for crop in found[:per_photo]
        ]
        useful += len(found) >= per_photo / 2
    if useful < _FEWEST_PHOTOS:
        raise InputError(
            f"Only {useful} of the photographs show enough detail, and {_FEWEST_PHOTOS} are needed. "
            "Add some, or leave --photos out to learn from drawn scenes."
        )
    return np.array(crops, np.float32)


def raw_tints(count: int, rng: np.random.Generator) -> Array:
    """(scene, red/green/blue, 1, 1), at most 1: lamps and surfaces, before any white balance."""
    strengths = _TINT_SD * rng.exponential(1, (count, 1)) ** 0.7
    tints = np.exp(strengths * rng.standard_normal((count, 2)) @ _HUE_AXES + _DAYLIGHT_LOG_TINT)
    return (tints / tints.max(axis=1, keepdims=True)).astype(np.float32)[..., None, None]


def has_contrast(patch: Array) -> bool:
    mean = patch.mean()
    return bool(mean > _LEAST_LEVEL and patch.std() > LEAST_CONTRAST * mean)


def pinhole_scenes(count: int, patch_px: int, rng: np.random.Generator) -> Array:
    """One pinhole near the middle, of any likely size and colour, in a camera that may tremble."""
    side = patch_px + 2 * MARGIN_PX
    fx, fy = fft.rfftfreq(side), fft.fftfreq(side)[:, None]
    radii, scenes = np.hypot(fx, fy), []
    for _ in range(count):
        x_px, y_px = side / 2 + rng.normal(0, 1, 2)
        spectrum = disc_otf(log_uniform(rng, 0.3, 2.5), radii) * phasors(fx * x_px + fy * y_px)
        point = fft.irfft2(spectrum * _gaussian_otf(radii, rng.uniform(0, 0.5)), (side, side))
        scenes.append((point + log_uniform(rng, 1e-6, 3e-4)) * rng.uniform(0.3, 1, (3, 1, 1)))
    return np.array(scenes, np.float32)


def _leaves(side: int, rng: np.random.Generator) -> Array:
    labels = _leaf_labels(2 * side, rng)
    contrast, colourfulness = log_uniform(rng, 0.2, 1.8), log_uniform(rng, 0.03, 0.7)

    def log_colours(count: int) -> Array:
        shades = rng.standard_normal((count, 1)) * rng.normal(1, 0.15, 3)
        return (contrast * (shades + colourfulness * rng.standard_normal((count, 2)) @ _HUE_AXES)).astype(
            np.float32
        )

    palette = np.exp(log_colours(_MOST_LEAVES + 1))
    scene = cv2.resize(palette.take(labels, axis=0), (side, side), interpolation=cv2.INTER_AREA).transpose(
        2, 0, 1
    )
    radii = np.hypot(fft.rfftfreq(side), fft.fftfreq(side)[:, None]).astype(np.float32)
    slope = np.maximum(radii, 1 / side) ** -rng.uniform(0.2, 1.8)
    texture = fft.irfft2(rng.standard_normal((3, side, side + 2), np.float32).view(np.complex64) * slope)
    texture *= log_uniform(rng, 0.03, 0.6) / texture.std()
    scene = scene * np.exp(np.tensordot(log_colours(3).T, texture, 1))
    scene /= 1 + scene / np.quantile(scene[1, ::4, ::4], 0.98)  # a few glints must not leave the rest black
    # A surface's detail is never quite as sharp in one colour as in another.
    softness_px = log_uniform(rng, 0.04, 1.6) * np.exp(rng.normal(0, 0.08, (3, 1, 1))).astype(np.float32)
    scene = fft.irfft2(fft.rfft2(scene) * _gaussian_otf(radii, softness_px))
    scene = np.maximum(scene, 0) * np.exp(rng.normal(0, 0.3, (3, 1, 1))).astype(np.float32)
    return scene * min(log_uniform(rng, 0.03, 0.6) / scene.mean(), 1 / scene.max())


def _leaf_labels(side: int, rng: np.random.Generator) -> Array:
    """Discs and boxes. Each lies on the larger ones, which leaves even so small a scene many edges."""
    radii = covering(
        leaf_radii(log_uniform(rng, 2, 60), 250, _MOST_LEAVES, rng), rng.uniform(0.3, 3) * side**2
    )
    count = len(radii)
    leaves = Leaves(
        radii[::-1],
        log_uniform(rng, 1, 8) ** rng.random(count),
        rng.uniform(0, side, (count, 2)),
        rng.normal(rng.uniform(0, 180), rng.choice([5, 100]), count),
        np.where(rng.random(count) < 0.4, BOX, DISC),
        np.arange(1, count + 1, dtype=np.uint16),
    )
    return dropped(leaves, (side, side), rng, corner_bits=0)


def _gaussian_otf(cycles_px: Array, sd_px: Array | float) -> Array:
    return np.exp(-2 * (np.pi * sd_px * cycles_px) ** 2)
