"""Sharp material to blur: photographs, dead leaves, flat panes, edgeless texture and the Joshi pattern."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.errors import InputError
from mtflab.estimation.edge_strips import VIEW_STEP_PX
from mtflab.estimation.patches import halved
from mtflab.frames.levels import undo_srgb
from mtflab.frames.pictures import decode_picture
from mtflab.optics.dead_leaves import leaf_labels
from mtflab.optics.joshi import joshi_image
from mtflab.optics.transfer import FrequencyGrid

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
SMALLEST_PHOTO_PX = 320
COARSE_STEP_PX = VIEW_STEP_PX // 2
_LARGEST_SCENE_PX = 544
_DRAWN_SCENE_PX = 384
_MOST_CRISPNESS_SD = 0.14  # of the contrast of a picture's fine detail


@dataclass(frozen=True)
class Scene:
    """Linear light, 0 to 1. A `drawn` scene has two samples per pixel, each the mean over its square."""

    plane: Array
    drawn: bool = False
    _padded: dict[int, tuple[Array, Array]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def oversampling(self) -> int:
        return 2 if self.drawn else 1

    def padded(self, least_side: int, rim: int) -> tuple[Array, Array]:
        """The plane, mirrored out to `least_side`, and a copy at `COARSE_STEP_PX` with a `rim` around it."""
        if least_side not in self._padded:
            step, plane = COARSE_STEP_PX * self.oversampling, self.plane
            if min(plane.shape) < least_side:
                plane = np.pad(plane, [(0, max(least_side - side, 0)) for side in plane.shape], "symmetric")
            plane = plane[: len(plane) // step * step, : plane.shape[1] // step * step]
            coarse = halved(downscale(plane, step // 2, lanczos=False))
            self._padded[least_side] = plane, np.pad(coarse, rim, "symmetric")
        return self._padded[least_side]


@dataclass(frozen=True)
class Photo:
    """A finished sRGB picture."""

    name: str
    pixels: Array  # uint8 (row, column, blue/green/red)
    least_downscale: int  # hides the file's compression


def find_photos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of photographs.")
    paths = sorted(
        path for path in folder.rglob("*") if path.suffix.lower() in PHOTO_SUFFIXES and path.name[0] != "."
    )
    if not paths:
        raise InputError(f"{folder} holds no photographs ({', '.join(PHOTO_SUFFIXES)}).")
    return paths


def read_photo(path: Path) -> Photo:
    pixels = decode_picture(path, path.read_bytes(), cv2.IMREAD_COLOR)
    downscale = 2 if path.suffix.lower() in (".jpg", ".jpeg") else 1
    if min(pixels.shape[:2]) < SMALLEST_PHOTO_PX * downscale:
        raise InputError(
            f"{path} is too small: its sides must be {SMALLEST_PHOTO_PX * downscale} px or more."
        )
    return Photo(path.name, pixels, downscale)


def linear_from_srgb(pixels: Array) -> Array:
    return cv2.LUT(pixels, undo_srgb(np.arange(256, dtype=np.float32) / 255))


def downscale(plane: Array, factor: float, lanczos: bool) -> Array:
    """By the mean over each new pixel, or by a Lanczos filter, which leaves low frequencies whole."""
    if factor == 1:
        return plane
    size = (int(plane.shape[1] / factor), int(plane.shape[0] / factor))
    if not lanczos:
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    offsets = np.arange(-int(3 * factor), int(3 * factor) + 1) / factor
    kernel = np.sinc(offsets) * np.sinc(offsets / 3)
    kernel /= kernel.sum()
    smooth = cv2.sepFilter2D(plane, -1, kernel, kernel)
    return np.maximum(cv2.resize(smooth, size, interpolation=cv2.INTER_CUBIC), 0)


def photo_scene(photo: Photo, rng: np.random.Generator, extra_downscale: float | None = None) -> Scene:
    """A random part, colour, scale, angle and tone. Downscaling shrinks the picture's own blur."""
    height, width = photo.pixels.shape[:2]
    # Halved by the sensor's own sampling, a picture has true aliasing, as a real scene does.
    is_varied = extra_downscale is None
    is_fine = is_varied and rng.random() < 0.1
    lanczos = not is_varied or rng.random() < 0.15
    if extra_downscale is None:
        extra_downscale = 1.0 if is_fine or rng.random() < 0.5 else log_uniform(rng, 1.1, 2.2)
    factor = min(photo.least_downscale * extra_downscale, min(height, width) / 200)
    reach = int((2 * _DRAWN_SCENE_PX if is_fine else _LARGEST_SCENE_PX) * factor)
    rows, columns = min(height, reach), min(width, reach)
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    linear = linear_from_srgb(photo.pixels[top : top + rows, left : left + columns])
    plane: Array = cv2.transform(linear, rng.dirichlet([0.25, 0.9, 0.25]).astype(np.float32)[None])
    if factor > 1.4 and rng.random() < 0.5:
        turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(0, 90), 1)
        plane = cv2.warpAffine(plane, turn, (columns, rows), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    plane = downscale(plane, factor, lanczos)
    plane = np.maximum(_with_random_crispness(plane, rng) if is_varied else plane, 0)
    # Finished pictures have had their shadows and highlights shaped, by an unknown curve.
    if rng.random() < 0.35:
        plane = plane ** np.float32(rng.uniform(0.8, 1.35))
    if rng.random() < 0.15:
        plane = plane / (1 - np.float32(rng.uniform(0, 0.6)) * np.minimum(plane, 1))
    return Scene(plane / np.float32(max(plane.max(), 1)), is_fine)


def _with_random_crispness(plane: Array, rng: np.random.Generator) -> Array:
    """An unsharp mask of either sign. Long tails teach a pool not to follow its one oversharpened picture."""
    amount = math.expm1(rng.laplace(0, _MOST_CRISPNESS_SD * rng.random() ** 2 / math.sqrt(2)))
    return plane + amount * (plane - cv2.GaussianBlur(plane, (0, 0), log_uniform(rng, 0.8, 3)))


def pattern_scene(rng: np.random.Generator) -> Scene:
    side = 2 * _DRAWN_SCENE_PX
    angle_deg = rng.normal(0, 2) if rng.random() < 0.3 else rng.uniform(0, 90)
    pattern = joshi_image(side, side, 2 * log_uniform(rng, 24, 400), angle_deg)
    dark = log_uniform(rng, 0.02, 0.4)
    return Scene(dark + (1 - dark) * pattern, drawn=True)


def dead_leaves_scene(rng: np.random.Generator) -> Scene:
    """Overlapping shapes of every size, from a dense litter to a few panels with lettering."""
    side = 4 * _DRAWN_SCENE_PX
    labels = leaf_labels(
        (side, side),
        (log_uniform(rng, 6, 330), 500),
        2.5,
        rng,
        shares=rng.dirichlet([0.8, 0.8, 0.2]).tolist(),
        most_stretch=log_uniform(rng, 1, 6) if rng.random() < 0.6 else 1,
        angles_deg=(rng.choice([0, 0, 20]), rng.choice([1, 100, 100])),
        most_leaves=12_000,
    )
    greys = rng.uniform(0.1, 1, 256).astype(np.float32) ** np.float32(log_uniform(rng, 0.6, 2.6))
    return _shaded(downscale(cv2.LUT(labels, greys), 2, lanczos=False), rng)


def panes_scene(rng: np.random.Generator) -> Scene:
    """Flat panes in a frame, as in windows, tiles and colour charts. A patch may hold one straight edge."""
    side, pitch = 2 * _DRAWN_SCENE_PX, 2 * log_uniform(rng, 50, 300)
    angle = np.radians(rng.normal(0, 2.5) if rng.random() < 0.7 else rng.uniform(0, 90))
    y, x = (axis + rng.uniform(0, pitch) for axis in np.ogrid[:side, :side])
    places = np.array([x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)], "f4")
    panes = np.rint(places / pitch)
    inset = rng.uniform(0.3, 0.47) * pitch - np.abs(places - panes * pitch)
    greys = rng.uniform(0.2, 1, (16, 16)) ** 2
    frame = log_uniform(rng, 0.02, 0.15) if rng.random() < 0.7 else rng.uniform(0.3, 1)
    plane = frame + (greys[tuple(panes.astype(int) % 16)] - frame) * np.clip(inset + 0.5, 0, 1).prod(0)
    return _shaded(plane.astype(np.float32), rng, strength=0.4)


def _shaded(plane: Array, rng: np.random.Generator, strength: float = 1.0) -> Scene:
    """With shading and grain, so that a slope beside an edge is not always a halo."""
    for cells, most_sd in ((5, 0.25), (int(log_uniform(rng, 20, 300)), 0.06)):
        relief = rng.normal(0, strength * most_sd * rng.random() ** 2, (cells, cells)).astype(np.float32)
        plane *= np.exp(cv2.resize(relief, plane.shape, interpolation=cv2.INTER_CUBIC))
    if rng.random() < 0.2:  # as printed matter is
        plane = cv2.GaussianBlur(plane, (0, 0), rng.uniform(0.4, 1.3))
    return Scene(plane / plane.max(), drawn=True)


def texture_scene(rng: np.random.Generator) -> Scene:
    """Noise whose spectrum falls by a power law, as of plaster or sand. With no edge, it says little."""
    side = 2 * _DRAWN_SCENE_PX
    cycles = np.hypot(*FrequencyGrid(side, side).frequencies_per_um) + np.float32(
        log_uniform(rng, 0.002, 0.03)
    )
    noise = rng.standard_normal((side, side + 2), np.float32).view(np.complex64)
    relief = fft.irfft2(noise * cycles ** np.float32(-rng.uniform(0.7, 1.6)))
    plane = np.exp(relief * np.float32(log_uniform(rng, 0.1, 0.7) / relief.std()))
    return Scene(plane / plane.max(), drawn=True)
