import cv2
import numpy as np
import pytest

from mtflab.estimation.pattern_area import find_pattern
from mtflab.frames.decode import read_frame
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot
from mtflab.optics.joshi import joshi_image

HEIGHT, WIDTH = 600, 900
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


@pytest.fixture
def frame_of(tmp_path):
    def write(image):
        light = cv2.GaussianBlur(0.05 + 0.7 * image.astype(np.float32), (0, 0), 1.5)
        pixels = np.random.default_rng(0).normal(512 + 15_000 * light, 60).astype(np.uint16)
        path = tmp_path / "frame.dng"
        path.write_bytes(dng_bytes(pixels, Sensor(WIDTH, HEIGHT, "RGGB", 4.0), Shot(), 512, 16383))
        return read_frame(path, 4.0)

    return write


@pytest.mark.parametrize("seed", range(8))
def test_finds_the_pattern_through_perspective_distortion_and_vignetting(frame_of, seed):
    rng = np.random.default_rng(seed)
    pattern = joshi_image(2 * HEIGHT, 2 * WIDTH, rng.uniform(30, 130), rng.uniform(0, 180))
    right, down = (X - WIDTH / 2) / 540, (Y - HEIGHT / 2) / 540
    squared = right**2 + down**2
    scale = 540 * (1 + rng.uniform(-0.05, 0.05) * squared) / (1 + rng.uniform(-0.08, 0.08) * right)
    seen = cv2.remap(pattern, WIDTH + right * scale, HEIGHT + down * scale, cv2.INTER_LINEAR)
    area = find_pattern(frame_of(seen * 2 ** (-2 * squared)))
    assert area.holds(X[70:-70:50, 70:-70:50], Y[70:-70:50, 70:-70:50], 129).all()


def test_a_window_that_leaves_the_pattern_is_not_held(frame_of):
    area = find_pattern(frame_of(np.where((X < 450) & (Y < 300), joshi_image(HEIGHT, WIDTH, 50, 2), 0.8)))
    assert area.holds(np.array([200, 420, 700]), np.array([150, 150, 450]), 129).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "image",
    [
        (X // 40 + Y // 40) % 2,
        np.hypot(X % 60 - 30, Y % 60 - 30) > 24,
        (X % 60 < 40) & (Y % 60 < 40),
        0.5 + 0.5 * np.sin(X / 12) * np.sin(Y / 12),
        X * 0,
    ],
    ids=["checkerboard", "dots", "squares", "waves", "blank"],
)
def test_other_regular_subjects_are_not_taken_for_it(frame_of, image):
    assert find_pattern(frame_of(image)) is None
