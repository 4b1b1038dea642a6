"""Fresh training examples: groups of patches that share a blur, and that blur's MTF. Needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array, log_uniform
from mtflab.estimation.patches import PatchFormat, Sampling
from mtflab.optics.noise import QuickNoise
from mtflab.optics.sensor import SensorModel
from mtflab.optics.transfer import FrequencyGrid
from mtflab.training import blurs, scenes
from mtflab.training.scenes import Photo, Scene

_MARGIN_PX = 15  # keeps the seam of the periodic blur out of the patch
# Scenes and traced lenses cost more than a patch, so each step draws from a window of them that slides on:
# (how many the window holds, steps until the next one enters).
_WINDOWS = {"photo": (128, 4), "leaves": (24, 16), "pattern": (12, 32), "traced": (256, 3)}
_KINDS = list(_WINDOWS)


@dataclass(frozen=True)
class Group:
    patches: Array  # (patch, 1, row, column)
    conditions: Array  # (patch, condition)
    in_focus: Array  # (patch,): False where defocus or shake was added to the blur
    mtf: Array  # (direction, frequency)


class Pairs:
    """What a step draws depends on the seed and the step alone, so a resumed run repeats exactly."""

    def __init__(
        self,
        photos: Sequence[Photo],
        patch_format: PatchFormat,
        nyquist_fractions: Sequence[float],
        seed: int,
        recorded: Sequence[Array] = (),
        plain_steps: int = 0,
    ) -> None:
        """`recorded` holds blur tables of measured lenses, the sensor's part included. With no `photos`,
        the Joshi pattern takes their place.

        The first `plain_steps` show blurs as often as lenses have them. Later ones make rare cases common,
        astigmatism above all, which the network would otherwise learn to play down.
        """
        self.plain_steps = plain_steps
        self._photos, self._format, self._seed, self._recorded = photos, patch_format, seed, recorded
        self._cycles_per_px = np.asarray(nyquist_fractions) / 2
        self.tile_px = 32 * -(-(patch_format.window_px + 2 * _MARGIN_PX) // 32)
        self._scenes = lru_cache(256)(self._make_scene)
        self._traced = lru_cache(400)(lambda index: blurs.traced_blur(self._rng("traced", index)))

    def groups(self, step: int, count: int, size: int, scene_count: int | None = None) -> list[Group]:
        """With a `scene_count`, every group shows that many photographs and nothing else."""
        rng = QuickNoise(np.random.PCG64([self._seed, len(_KINDS), step]))
        return [
            self.group(self._choose_scenes(step, size, scene_count, rng), step, rng) for _ in range(count)
        ]

    def group(self, chosen: Sequence[Scene], step: int, rng: np.random.Generator) -> Group:
        """One patch of each scene, through one random lens and sensor."""
        sensor = _random_sensor(rng)
        sampling = Sampling(rng.choice(len(Sampling), p=[0.15, 0.7, 0.15]))
        radial_deg, spread_deg = rng.uniform(0, 45), rng.choice([3, 8, 30])
        table = self._choose_blur(step, sensor, radial_deg, rng)
        spoiled_share = rng.choice([0, 0.15, 0.35, 0.6], p=[0.45, 0.2, 0.25, 0.1])
        iso = log_uniform(rng, 100, 200 if rng.random() < 0.4 else 1600)
        # Some cameras denoise or compress their RAW files, which blurs the noise along with the scene.
        smoothing = rng.uniform(0.1, 0.6) if step >= self.plain_steps and rng.random() < 0.07 else 0.0
        prepared, in_focus = [], []
        for scene in chosen:
            blur, spoiling = table, rng.random() / (spoiled_share + 1e-9)
            if spoiling < 0.65:
                blur = table * blurs.defocus(log_uniform(rng, 1, 10))
            elif spoiling < 0.75:
                blur = table * blurs.shake(log_uniform(rng, 2, 12), rng.uniform(0, 180))
            elif spoiling < 1:
                scene = Scene(scenes.sky_plane(self.tile_px, rng))
            angle_deg = 45 - abs(45 - abs(radial_deg + rng.uniform(-1, 1) * spread_deg))
            prepared.append(self.expose(scene, blur, angle_deg, sensor, sampling, iso, rng, smoothing))
            in_focus.append(spoiling >= 0.75)
        if smoothing:
            table = table * blurs.smoothing(smoothing, radial_deg)
        patches, conditions = map(np.stack, zip(*prepared, strict=True))
        return Group(
            patches[:, None], conditions, np.array(in_focus), blurs.table_mtf(table, self._cycles_per_px)
        )

    def expose(
        self,
        scene: Scene,
        blur: Array,
        radial_deg: float,
        sensor: SensorModel,
        sampling: Sampling,
        iso: float,
        rng: np.random.Generator,
        smoothing: float = 0.0,
    ) -> tuple[Array, Array]:
        """(patch, conditions) of a random part of `scene`: blurred, hazed, read out and prepared."""
        window = self.blurred_window(scene, blur, radial_deg, rng)
        if rng.random() < 0.3:
            haze = rng.uniform(0, 0.75) * rng.random() ** 0.5
            window = window * (1 - haze) + haze * rng.uniform(0.15, 0.6)
        raw = sensor.read_out(window, iso, rng, gain=log_uniform(rng, 0.15, 1.0))
        if rng.random() < 0.05:
            raw.flat[rng.integers(raw.size, size=2)] = rng.uniform(0.3, 1) * sensor.white
        linear: Array = (raw.astype(np.float32) - sensor.black) / (sensor.white - sensor.black)
        if smoothing:
            taps = np.array([smoothing / 2, 0, 1 - smoothing, 0, smoothing / 2])
            linear = cv2.sepFilter2D(linear, -1, taps, taps)
        return self._format.prepare(linear, sampling, radial_deg)

    def blurred_window(self, scene: Scene, blur: Array, radial_deg: float, rng: np.random.Generator) -> Array:
        tile = _textured_tile(scene.plane, self.tile_px * scene.oversampling, rng)
        return self.blur_tile(Scene(tile, scene.drawn), blur, radial_deg)

    def blur_tile(self, scene: Scene, blur: Array, radial_deg: float) -> Array:
        """The middle of a scene of `tile_px` a side, at one sample per pixel."""
        fine, tile = scene.oversampling, scene.plane
        spectrum = fft.rfft2(tile)
        spectrum *= blurs.otf_on_grid(blur, self.tile_px, fine, radial_deg)
        if scene.drawn:
            spectrum *= _unblur_samples(len(tile))
        inside = slice(_MARGIN_PX * fine, (_MARGIN_PX + self._format.window_px) * fine, fine)
        return fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[inside], axis=1)[:, inside]

    def _choose_scenes(
        self, step: int, size: int, scene_count: int | None, rng: np.random.Generator
    ) -> list[Scene]:
        kinds = ["photo"] * (scene_count or 0)
        if scene_count is None:
            mix = [(1, 0, 0), (0.7, 0.3, 0), (0, 1, 0), (0, 0, 1)][rng.choice(4, p=[0.68, 0.07, 0.14, 0.11])]
            kinds = rng.choice(_KINDS[:3], rng.choice([1, 3, size], p=[0.2, 0.15, 0.65]), p=mix).tolist()
        chosen = [self._scenes(kind, _slide(kind, step, rng)) for kind in kinds]
        return [chosen[index % len(chosen)] for index in range(size)]

    def _choose_blur(
        self, step: int, sensor: SensorModel, radial_deg: float, rng: np.random.Generator
    ) -> Array:
        if self._recorded and rng.random() < 0.5:
            return self._recorded[int(rng.integers(len(self._recorded)))]
        plain = step < self.plain_steps
        if rng.random() < 0.7:
            traced = self._traced(_slide("traced", step, rng))
            table = blurs.magnified(traced, log_uniform(rng, *((1, 4) if plain else (0.45, 3.2))))
        else:
            table = blurs.two_gaussian_blur(rng)
        if rng.random() < (0.25 if plain else 0.38):
            table = blurs.with_halo(table, rng)
        if not plain and rng.random() < 0.12:
            # A curved field defocuses every patch of a place alike. Unlike a distractor's, that blur counts.
            sharp = blurs.magnified(table, 0.6)
            table = sharp * blurs.defocus(log_uniform(rng, 1, 8))
        if not plain and rng.random() < 0.7:
            table = blurs.stretched(table, np.exp(rng.normal(0, 0.26)))
        if rng.random() < 0.2:
            table = blurs.turned(table, rng)
        return blurs.with_sensor(table, sensor, radial_deg)

    def _make_scene(self, kind: str, index: int) -> Scene:
        rng = self._rng(kind, index)
        if kind == "photo" and self._photos:
            return scenes.photo_scene(self._photos[index % len(self._photos)], rng)
        if kind != "leaves":
            return scenes.pattern_scene(rng)
        return scenes.panes_scene(rng) if index % 3 == 2 else scenes.dead_leaves_scene(rng)

    def _rng(self, kind: str, index: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, _KINDS.index(kind), index])


def _slide(kind: str, step: int, rng: np.random.Generator) -> int:
    held, steps_per_new = _WINDOWS[kind]
    # The window fills gradually, so that a short run does not pay for all of it.
    return step // steps_per_new + int(rng.integers(min(held, 8 + 2 * step)))


def _random_sensor(rng: np.random.Generator) -> SensorModel:
    white = int(rng.choice([1023, 4095, 16383], p=[0.1, 0.3, 0.6]))
    return SensorModel(
        aperture_fraction=1.0 if rng.random() < 0.5 else rng.uniform(0.7, 1),
        low_pass_px=0.0 if rng.random() < 0.65 else rng.uniform(0.5, 1),
        black=0 if rng.random() < 0.15 else white // 16,
        white=white,
        full_well_e=log_uniform(rng, 8_000, 120_000),
        read_noise_e=log_uniform(rng, 1.5, 10),
        read_noise_dn=rng.uniform(0.3, 0.5 + white / 5000),
    )


def _textured_tile(plane: Array, side: int, rng: np.random.Generator) -> Array:
    """A random tile, mirrored at random. Blank ones are mostly redrawn, as the estimator skips them too."""
    if min(plane.shape) < side:
        plane = np.pad(plane, [(0, max(side - length, 0)) for length in plane.shape], mode="symmetric")
    for _ in range(4):
        top, left = (rng.integers(length - side + 1) for length in plane.shape)
        tile = plane[top : top + side, left : left + side]
        coarse = tile[:: side // 20, :: side // 20]
        if cv2.norm(coarse[1:], coarse[:-1], cv2.NORM_L1) > 0.08 * coarse.sum():
            break
    flips = rng.integers(2, size=3)
    tile = tile[:: 1 - 2 * flips[0], :: 1 - 2 * flips[1]]
    return tile.T if flips[2] else tile


@cache
def _unblur_samples(side: int) -> Array:
    """Undoes a drawn scene's averaging over each sample, which leaves it exactly sharp."""
    fx, fy = FrequencyGrid(side, side).frequencies_per_um
    return 1 / (np.sinc(fx) * np.sinc(fy))
