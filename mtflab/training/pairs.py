"""Fresh training examples: groups of patches that share a blur, and that blur's MTF. Needs no PyTorch."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.parallel import core_count, map_ahead
from mtflab.estimation.patches import Cutout, Inputs, PatchFormat
from mtflab.optics.noise import QuickNoise
from mtflab.training import blurs
from mtflab.training.exposures import Light, RandomCamera, Tiles, random_iso
from mtflab.training.scenes import Scene
from mtflab.training.stock import EDGELESS, Stock

_PATCHES_PER_STEP = 64  # by which the stock slides on
_STREAM, _ECHO_STREAM = 100, 101  # apart from those of the stock
_ANGLES_PER_GROUP = 4  # turning a blur costs a fifth of a patch
_LOSS_CYCLES_PX = np.array([0.06, 0.1, 0.15, 0.2])  # where lenses differ most


@dataclass(frozen=True)
class PatchGroup:
    inputs: Inputs
    in_focus: Array  # (patch,): False where the patch alone is defocused or shaken
    mtf: Array  # (direction, frequency)
    losses: Array  # (2,): the MTF that missed focus, and shake, took from every patch alike

    def shuffled(self, folds: int, rng: np.random.Generator) -> "PatchGroup":
        """So that its pools are new. Each place keeps its fold."""
        order = rng.permuted(np.arange(len(self.in_focus)).reshape(-1, folds), axis=0).ravel()
        inputs = Inputs(*(part[order] for part in self.inputs))
        return replace(self, inputs=inputs, in_focus=self.in_focus[order])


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

    def batches(
        self, steps: range, shape: Callable[[int], tuple[int, int]], echo_lags: Sequence[int]
    ) -> Iterator[list[PatchGroup]]:
        """Each step's fresh groups, of that (count, size), and again those of so many steps earlier.

        Drawing a group costs far more than learning from its strips, and an echo teaches nearly as much.
        """
        stock, reach = self._stock, max(echo_lags, default=0)
        drawn = range(max(steps.start - reach, 0) if steps else steps.stop, steps.stop)
        fresh = map_ahead(lambda step: self.groups(step, *shape(step)), drawn, max(core_count() - 1, 1))
        recent: deque[list[PatchGroup]] = deque(maxlen=reach + 1)
        for step, groups in zip(drawn, fresh, strict=True):
            recent.appendleft(groups)
            if step in steps:
                rng = np.random.default_rng([stock.seed, _ECHO_STREAM, step])
                echoes = (group for lag in echo_lags for group in recent[lag % len(recent)])
                yield [*groups, *(group.shuffled(stock.folds, rng) for group in echoes)]

    def groups(self, step: int, count: int, size: int, scene_count: int | None = None) -> list[PatchGroup]:
        """With a `scene_count`, groups show that many photographs of each fold or, with none, patterns."""
        rng, stock = QuickNoise(np.random.PCG64([self._stock.seed, _STREAM, step])), self._stock
        groups = []
        for _ in range(count):
            mixture = (1,) if scene_count and stock.material.photos else stock.mixture(rng)
            per_fold = scene_count or rng.choice([1, 3, size], p=[0.06, 0.04, 0.9])
            # Many textures would average to the typical slope of a spectrum, which one wall does not have.
            distinct = 1 if mixture == EDGELESS else min(per_fold * stock.folds, size)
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
        place = rng.random() ** 0.65, rng.uniform(0, 360) if lens.has_sensor else 0
        table = steady = lens.at(*place) * sensor_blur
        if rng.random() < 0.07:
            table = steady * random_shake(rng)
        losses = [
            sharpness_of(better) - sharpness_of(worse)
            for better, worse in ((lens.well_focused, lens.at(0, 0)), (steady, table))
        ]
        spoiled_share = rng.choice([0, 0.15, 0.35, 0.6, 0.8], p=[0.55, 0.18, 0.15, 0.08, 0.04])
        angles_deg = 45 - abs(45 - abs(radial_deg + rng.uniform(-1, 1, _ANGLES_PER_GROUP) * spread_deg))
        turned = [blurs.Turned(table, angle_deg) for angle_deg in angles_deg.tolist()]
        cutouts, in_focus = [], rng.random(len(chosen)) >= spoiled_share
        for scene, is_in_focus in zip(chosen, in_focus, strict=True):
            blur = turned[rng.integers(len(turned))]
            if not is_in_focus:
                fault = (random_defocus if rng.random() < 0.9 else random_shake)(rng)
                blur = blurs.Turned(table * fault, blur.radial_deg)
            window, view = self._tiles.blurred(scene, blur, rng)
            light = Light.random(iso, rng)
            view = None if view is None else camera.view(view, light, rng)
            cutouts.append(Cutout(camera.read_out(window, light, rng), blur.radial_deg, view))
        mtf = camera.mtf(table, radial_deg, self._cycles_per_px)
        inputs = self._tiles.format.prepare(cutouts, camera.sampling)
        return PatchGroup(inputs, in_focus, mtf, np.array(losses, np.float32))
