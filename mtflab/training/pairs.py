"""Fresh training examples: groups of patches that share a blur, and that blur's MTF. Needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.estimation.patches import Inputs, PatchFormat
from mtflab.optics.noise import QuickNoise
from mtflab.training import blurs
from mtflab.training.exposures import Light, RandomCamera, Tiles, random_iso
from mtflab.training.scenes import Scene
from mtflab.training.stock import Stock

_PATCHES_PER_STEP = 64
_ECHO_STEPS = 24  # a whole number of the cycles of group sizes
_STREAM = 100  # apart from those of the stock
_LOSS_CYCLES_PX = np.array([0.06, 0.1, 0.15, 0.2])  # where lenses differ most


@dataclass(frozen=True)
class PatchGroup:
    inputs: Inputs
    in_focus: Array  # (patch,): False where the patch alone is defocused or shaken
    mtf: Array  # (direction, frequency)
    losses: Array  # (2,): the MTF that missed focus, and shake, took from every patch alike

    def turned(self) -> "PatchGroup":
        """By 180°, which keeps the MTF. The patches turn about a sampled pixel, so the mosaic stays put."""
        patches, conditions, views = self.inputs
        patches = np.pad(patches, [(0, 0), (0, 0), (0, 1), (0, 1)], "reflect")[..., :0:-1, :0:-1]
        return replace(self, inputs=Inputs(patches, conditions, views[..., ::-1, ::-1]))


def sharpness_of(table: Array) -> float:
    return float(blurs.table_mtf(table, _LOSS_CYCLES_PX).mean())


def random_shake(rng: np.random.Generator) -> Array:
    """The table of a path that is nearly straight or that wanders, at a speed that may change."""
    wander = rng.random() ** 2
    legs = np.exp(np.cumsum(wander * rng.normal(0, (0.6, 1.1), (3, 2)) @ (1, 1j)) + 2j * np.pi * rng.random())
    return blurs.shake(np.cumsum([0, *legs]) * log_uniform(rng, 2, 16) / np.abs(legs).sum())


def random_defocus(rng: np.random.Generator) -> Array:
    return blurs.defocus(log_uniform(rng, 1, 10))


class Pairs:
    def __init__(self, stock: Stock, patch_format: PatchFormat, nyquist_fractions: Sequence[float]) -> None:
        self._stock, self._tiles = stock, Tiles(patch_format)
        self._cycles_per_px = np.asarray(nyquist_fractions) / 2
        self._recent = lru_cache(2 * _ECHO_STEPS + 2)(self.groups)

    def with_echoes(self, step: int, count: int, size: int) -> list[PatchGroup]:
        """Fresh groups, and as many of an earlier step, turned. Those teach nearly as much, and are free."""
        earlier = self._recent(step - _ECHO_STEPS if step >= _ECHO_STEPS else step, count, size)
        return [*self._recent(step, count, size), *(group.turned() for group in earlier)]

    def groups(self, step: int, count: int, size: int, scene_count: int | None = None) -> list[PatchGroup]:
        """With a `scene_count`, every group shows that many photographs or, if there are none, patterns."""
        rng, stock = QuickNoise(np.random.PCG64([self._stock.seed, _STREAM, step])), self._stock
        groups = []
        for _ in range(count):
            mixture = (1,) if scene_count and stock.material.photos else stock.mixture(rng)
            distinct = scene_count or rng.choice([1, 3, size], p=[0.15, 0.1, 0.75])
            chosen = stock.scenes(distinct, mixture, step * _PATCHES_PER_STEP, rng)
            groups.append(self.group([chosen[index % distinct] for index in range(size)], step, rng))
        return groups

    def group(self, chosen: Sequence[Scene], step: int, rng: np.random.Generator) -> PatchGroup:
        """One patch of each scene, through one place of a random lens and a random camera."""
        lens, camera, iso = (
            self._stock.lens(step * _PATCHES_PER_STEP, rng),
            RandomCamera.random(rng),
            random_iso(rng),
        )
        radial_deg, spread_deg = rng.uniform(0, 45), rng.choice([3, 10, 45])
        sensor_blur = 1 if lens.has_sensor else camera.blur(radial_deg)
        place = rng.random() ** 0.75, rng.uniform(0, 360) if lens.has_sensor else 0
        table = steady = lens.at(*place) * sensor_blur
        if rng.random() < 0.07:
            table = steady * random_shake(rng)
        losses = [
            sharpness_of(better) - sharpness_of(worse)
            for better, worse in ((lens.well_focused, lens.at(0, 0)), (steady, table))
        ]
        spoiled_share = rng.choice([0, 0.15, 0.35, 0.6], p=[0.55, 0.2, 0.18, 0.07])
        inputs, in_focus = [], rng.random(len(chosen)) >= spoiled_share
        for scene, is_in_focus in zip(chosen, in_focus, strict=True):
            blur = (
                table
                if is_in_focus
                else table * (random_defocus if rng.random() < 0.9 else random_shake)(rng)
            )
            angle_deg = 45 - abs(45 - abs(radial_deg + rng.uniform(-1, 1) * spread_deg))
            window, view = self._tiles.blurred(scene, blur, angle_deg, rng)
            light = Light.random(iso, rng)
            view = None if view is None else camera.view(view, light, rng)
            window = camera.read_out(window, light, rng)
            inputs.append(self._tiles.format.prepare(window, camera.sampling, angle_deg, view))
        mtf = camera.mtf(table, radial_deg, self._cycles_per_px)
        return PatchGroup(Inputs.joined(inputs), in_focus, mtf, np.array(losses, np.float32))
