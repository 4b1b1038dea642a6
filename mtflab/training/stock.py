"""The scenes and lenses that examples are drawn from.

Each costs far more than a patch, so examples draw on a window of them that slides on with every step. What
the window holds depends on the seed and the step alone, so a resumed run repeats exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mtflab.training import scenes
from mtflab.training.lenses import LensField, VariedLens, random_field
from mtflab.training.scenes import Photo, Scene

# How many the window holds, and the patches until the next one enters.
_WINDOWS = {
    "photo": (256, 320),
    "leaves": (32, 1500),
    "pattern": (12, 3000),
    "texture": (16, 1500),
    "lens": (384, 1000),
}
_KINDS = list(_WINDOWS)
EDGELESS = (0, 0, 0, 1)
# The scenes of one example: how often it has each mixture, and the shares of the first four kinds in that.
_MIXTURES = {
    0.68: (1, 0, 0, 0),
    0.09: (0.6, 0.25, 0, 0.15),
    0.12: (0, 1, 0, 0),
    0.07: (0, 0, 1, 0),
    0.04: EDGELESS,
}
_FIRST_HELD, _PATCHES_PER_HELD = 8, 32  # the windows fill gradually, so that a short run does not pay for all


@dataclass(frozen=True)
class Material:
    """With no `photos`, every scene is the Joshi pattern. Half of the lenses are `recorded`, if any are."""

    photos: Sequence[Photo] = ()
    designs: Sequence[Path] = ()
    recorded: Sequence[LensField] = ()


class Stock:
    """`made` counts the patches that earlier steps drew.

    Photographs are dealt into `folds`, and a list of scenes takes its photographs from each fold in turn.
    """

    def __init__(self, material: Material, seed: int, folds: int = 1) -> None:
        self.material, self.seed, self.folds = material, seed, folds
        self._scenes = lru_cache(2 * sum(held for held, _ in _WINDOWS.values()) // 3)(self._make_scene)
        self._fields = lru_cache(_WINDOWS["lens"][0] + 32)(self._make_field)

    def mixture(self, rng: np.random.Generator) -> Sequence[float]:
        if not self.material.photos:
            return (0, 0, 1, 0)
        return list(_MIXTURES.values())[rng.choice(len(_MIXTURES), p=list(_MIXTURES))]

    def scenes(
        self, count: int, mixture: Sequence[float], made: int, rng: np.random.Generator
    ) -> list[Scene]:
        kinds = (_KINDS[index] for index in rng.choice(len(mixture), count, p=mixture))
        scenes = []
        for at, kind in enumerate(kinds):
            index = _slide(kind, made, rng)
            index += (at - index) % self.folds if kind == "photo" else 0
            scenes.append(self._scenes(kind, index))
        return scenes

    def photos_of(self, fold: int) -> Sequence[Photo]:
        return self.material.photos[fold :: self.folds] or self.material.photos

    def lens(self, made: int, rng: np.random.Generator) -> VariedLens:
        field, other = (self._fields(_slide("lens", made, rng)) for _ in range(2))
        if self.material.recorded and rng.random() < 0.5:
            field = self.material.recorded[int(rng.integers(len(self.material.recorded)))]
        return VariedLens(field, other, rng)

    def _make_field(self, index: int) -> LensField:
        return random_field(self.material.designs, self._rng("lens", index))

    def _make_scene(self, kind: str, index: int) -> Scene:
        rng, photos = self._rng(kind, index), self.photos_of(index % self.folds)
        if kind == "photo":
            return scenes.photo_scene(photos[index // self.folds % len(photos)], rng)
        if kind == "leaves":
            return scenes.panes_scene(rng) if index % 3 == 2 else scenes.dead_leaves_scene(rng)
        return scenes.pattern_scene(rng) if kind == "pattern" else scenes.texture_scene(rng)

    def _rng(self, kind: str, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, _KINDS.index(kind), index])


def _slide(kind: str, made: int, rng: np.random.Generator) -> int:
    held, patches_per_new = _WINDOWS[kind]
    return made // patches_per_new + int(rng.integers(min(held, _FIRST_HELD + made // _PATCHES_PER_HELD)))
