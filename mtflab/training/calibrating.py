"""Measures a model's errors on held-out photographs and fresh lenses, so that its `_sd` can be honest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.estimation.model import Model
from mtflab.training.pairs import Pairs, PatchGroup
from mtflab.training.scenes import photo_scene
from mtflab.training.stock import Material, Stock

_POOL, _POOLS_PER_GROUP = 16, 4  # about the patches in a cell, with eight photographs
_GROUP = _POOL * _POOLS_PER_GROUP
_COVERAGE = 0.95
_FAR_DOWNSCALE = 2.5  # beyond the least one: leaves little of a photograph's own blur
_SETTLED_STEP = 200  # by then the windows of scenes and lenses are full


class _Readings(NamedTuple):
    mtf: Array  # (group and member, pool, direction, frequency)
    sd: Array  # as predicted
    errors: Array


def calibrate(
    model: Model, members: Sequence[Model], held_out: Material, seed: int, count: int
) -> tuple[Model, dict[str, float]]:
    """The calibrated model, and its mean absolute errors. `count` lenses go into each figure.

    Each of its `members` reads its own fold of the photographs, which it was never shown.
    """
    stock = Stock(held_out, seed, len(members))
    pairs = Pairs(stock, model.patch_format, model.description.nyquist_fractions)

    def see(scene_count: int) -> _Readings:
        def draw(step: int) -> PatchGroup:
            return pairs.groups(step, 1, _GROUP * len(members), scene_count)[0]

        return _read(members, map_ahead(draw, range(_SETTLED_STEP, _SETTLED_STEP + count)))

    many, one = see(_GROUP), see(1)
    usual_sd = many.sd.mean((0, 1, 2))
    bias = many.errors.mean((0, 1, 2)) / usual_sd
    many, one = (
        some._replace(errors=some.errors - bias * np.minimum(some.sd, usual_sd)) for some in (many, one)
    )
    scale = _sd_of(many.errors / many.sd)
    # Averaging the members gets no credit: they learnt the same lenses, so they misread a new kind alike.
    shared, with_scene = (_shared_sd(some) / scale for some in (many, one))
    measured = {
        "bias": bias,
        "sd_scale": scale,
        "shared_sd": shared,
        "scene_sd": np.sqrt(np.maximum(with_scene**2 - shared**2, 0)),
        "usual_sd": usual_sd * scale,
        "own_blur": _own_blur(members, pairs, stock, count) if held_out.photos else np.ones(len(scale)),
    }
    rounded = {name: tuple(np.round(values.astype(float), 3).tolist()) for name, values in measured.items()}
    scores = {
        f"{_POOL}_patches_of_{name}": round(float(np.abs(some.errors).mean()), 4)
        for name, some in (("many_scenes", many), ("one_scene", one))
    }
    return model.described(calibration=model.description.calibration.model_copy(update=rounded)), scores


def _read(members: Sequence[Model], groups: Iterable[PatchGroup]) -> _Readings:
    planes = []
    for group in groups:
        for fold, member in enumerate(members):
            singles = member.evidence(*(part[fold :: len(members)] for part in group.inputs))
            mtf, sd = member.read_raw(singles.reshape(-1, _POOL, member.evidence_size).sum(1))
            planes.append([mtf, sd, mtf - group.mtf])
    return _Readings(*np.swapaxes(planes, 0, 1))


def _shared_sd(found: _Readings) -> Array:
    """What a group's pools have in common, which the Gaussian process cannot average away either."""
    ratios = found.errors / found.sd.mean(1, keepdims=True)
    first, second = (half.mean(1) for half in np.split(ratios, 2, axis=1))
    # Half their difference holds as much noise as their mean does.
    return np.sqrt(np.maximum(_sd_of((first + second) / 2) ** 2 - _sd_of((first - second) / 2) ** 2, 0))


def _sd_of(ratios: Array) -> Array:
    """For each frequency, the sd of which two cover 95% of the errors: their tails are not Gaussian."""
    sd = np.quantile(np.abs(ratios).reshape(-1, ratios.shape[-1]), _COVERAGE, axis=0) / 2
    # A quantile this high is noisy, and neighbouring frequencies err much alike.
    return np.convolve(np.pad(sd, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")


def _own_blur(members: Sequence[Model], pairs: Pairs, stock: Stock, count: int) -> Array:
    """The reading of photographs at their least downscale, over that of far smaller copies."""
    sums = []
    for extra_downscale in (1.0, _FAR_DOWNSCALE):
        rng, groups = np.random.default_rng(stock.seed), []
        folds = [
            [photo_scene(photo, rng, extra_downscale) for photo in stock.photos_of(fold)]
            for fold in range(stock.folds)
        ]
        for index in range(count // 2):
            rng = np.random.default_rng([stock.seed, index])
            chosen = [scenes[rng.integers(len(scenes))] for _ in range(_POOL) for scenes in folds]
            groups.append(pairs.group(chosen, _SETTLED_STEP, rng))
        sums.append(_read(members, groups).mtf.sum((0, 1, 2)))
    return sums[0] / sums[1]
