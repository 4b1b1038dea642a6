"""Telling filtered noise from a photograph's own detail."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import fft, ndimage

from mtflab.artefacts.noise_spectrum import Filtering, find_correlated_noise
from mtflab.frames.decode import read_frame
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot
from support import SHARED

SIDE = 680
FILTERS = {
    "Gaussian": lambda plane: ndimage.gaussian_filter(plane, 0.7),
    "rows interpolated": lambda plane: cv2.resize(plane[::2], plane.shape[::-1]),
    "columns averaged": lambda plane: ndimage.uniform_filter1d(plane, 2, axis=1),
    "median": lambda plane: cv2.medianBlur(plane, 3),
    "enlarged": lambda plane: cv2.resize(plane, None, fx=1.4, fy=1.4)[: len(plane), : len(plane)],
}


def texture(slope, blur_px, contrast):
    """It fills the frame, and its amplitude falls as frequency to the power of `slope`."""
    white = np.random.default_rng(0).normal(size=(SIDE, SIDE))
    radii = np.maximum(np.hypot(fft.rfftfreq(SIDE), fft.fftfreq(SIDE)[:, None]), 1 / SIDE)
    scene = ndimage.gaussian_filter(fft.irfft2(fft.rfft2(white) * radii**-slope), blur_px)
    return 3000 * np.exp(contrast * scene / scene.std())


def found_in(folder: Path, light, pattern, change=lambda plane: plane):
    counts = np.random.default_rng(1).normal(light, np.sqrt(light / 2)).astype(np.float32)
    step = 1 if pattern == "mono" else 2
    for row, column in np.ndindex(step, step):
        counts[row::step, column::step] = change(counts[row::step, column::step].copy())
    pixels = np.rint(counts).clip(0, 16383).astype(np.uint16)
    (folder / "a.dng").write_bytes(dng_bytes(pixels, Sensor(SIDE, SIDE, pattern, 4.0), Shot(), 0, 16383))
    return find_correlated_noise(read_frame(folder / "a.dng"))


@pytest.mark.parametrize("pattern", ["mono", "RGGB", "GRBG"])
@pytest.mark.parametrize("name", FILTERS)
def test_smoothing_is_found_under_a_blurred_scene(tmp_path, pattern, name):
    assert found_in(tmp_path, texture(1.5, 8, 0.4), pattern, FILTERS[name]) is Filtering.SMOOTHED


@pytest.mark.parametrize("pattern", ["mono", "RGGB"])
def test_sharpening_is_found(tmp_path, pattern):
    def sharpened(plane):
        return 2 * plane - ndimage.gaussian_filter(plane, 1)

    assert found_in(tmp_path, texture(1.5, 8, 0.4), pattern, sharpened) is Filtering.SHARPENED


@pytest.mark.parametrize("pattern", ["mono", "RGGB", "GRBG"])
@pytest.mark.parametrize(("slope", "blur_px"), [(0, 0.7), (0, 2), (1, 0.6), (1, 1.5), (1.5, 8)])
def test_texture_all_over_is_not_taken_for_smoothed_noise(tmp_path, pattern, slope, blur_px):
    assert found_in(tmp_path, texture(slope, blur_px, 0.3), pattern) is None


@pytest.mark.skipif(not (SHARED / "data/real").exists(), reason="needs the real frames")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("real/pixel4/005-unbinned.tif", Filtering.SMOOTHED),
        ("real/van-hateren/img071.tif", None),
        ("real/delbracio/wall_far_unclipped.dng", None),
        ("raw/bayer/canon_s40_0117.crw", None),
    ],
)
def test_real_frames(name, expected):
    assert find_correlated_noise(read_frame(SHARED / "data" / name, 4.0)) is expected
