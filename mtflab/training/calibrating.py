"""Measures a model's errors on held-out photographs and fresh lenses, so that its `_sd` can be honest."""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.model import Model
from mtflab.training.pairs import Pairs
from mtflab.training.scenes import photo_scene
from mtflab.training.stock import Material, Stock

_POOL, _GROUP = 8, 48
_COVERAGE = 0.95
_FAR_DOWNSCALE = 2.5  # beyond the least one: leaves little of a photograph's own blur
_SETTLED_STEP = 200  # by then the windows of scenes and lenses are full


def calibrate(model: Model, held_out: Material, seed: int, count: int) -> tuple[Model, dict[str, float]]:
    """The calibrated model, and its mean absolute errors. `count` groups go into each figure."""
    pairs = Pairs(Stock(held_out, seed), model.patch_format, model.description.nyquist_fractions)
    varied, alike = (_see(model, pairs, scene_count, count) for scene_count in (_GROUP, 1))
    uncorrected = _errors(model, *varied)
    model = _calibrated(model, bias=uncorrected.of_whole.mean((0, 1)) / uncorrected.sd.mean((0, 1, 2)))
    many, one = _errors(model, *varied), _errors(model, *alike)
    scale = _sd_of(many.of_pools / many.sd)
    # What is still wrong after a whole group is pooled, the Gaussian process cannot average away either.
    shared, with_scene = (_sd_of(some.of_whole / (some.sd.mean(1) * scale)) for some in (many, one))
    scene_sd = np.sqrt(np.maximum(with_scene**2 - shared**2, 0))
    own_blur = _own_blur(model, pairs, held_out, seed, count) if held_out.photos else np.ones(len(scale))
    scores = {
        "eight_patches_of_eight_scenes": round(float(np.abs(many.of_pools).mean()), 4),
        "eight_patches_of_one_scene": round(float(np.abs(one.of_pools).mean()), 4),
    }
    model = _calibrated(model, sd_scale=scale, shared_sd=shared, scene_sd=scene_sd, own_blur=own_blur)
    return model, scores


def _calibrated(model: Model, **measured: Array) -> Model:
    rounded = {name: tuple(np.round(values.astype(float), 3).tolist()) for name, values in measured.items()}
    return model.described(calibration=model.description.calibration.model_copy(update=rounded))


def _see(model: Model, pairs: Pairs, scene_count: int, count: int) -> tuple[Array, Array]:
    """The evidence of each group's pools, (group, pool, feature), and its true MTF."""
    evidence, truth = [], []
    for step in range(_SETTLED_STEP, _SETTLED_STEP + count):
        (group,) = pairs.groups(step, 1, _GROUP, scene_count)
        singles = model.evidence(*group.inputs)
        evidence.append(singles.reshape(-1, _POOL, model.evidence_size).sum(1))
        truth.append(group.mtf)
    return np.stack(evidence), np.stack(truth)


class _Errors(NamedTuple):
    of_pools: Array  # (group, pool, direction, frequency)
    sd: Array  # as predicted for those pools
    of_whole: Array  # (group, direction, frequency)


def _errors(model: Model, evidence: Array, truth: Array) -> _Errors:
    pools = evidence.reshape(-1, model.evidence_size)
    mtf, sd = (plane.reshape(len(truth), -1, *truth.shape[1:]) for plane in model.read(pools))
    return _Errors(mtf - truth[:, None], sd, model.read(evidence.sum(1))[0] - truth)


def _sd_of(ratios: Array) -> Array:
    """For each frequency, the sd of which two cover 95% of the errors: their tails are not Gaussian."""
    sd = np.quantile(np.abs(ratios).reshape(-1, ratios.shape[-1]), _COVERAGE, axis=0) / 2
    # A quantile this high is noisy, and neighbouring frequencies err much alike.
    return np.convolve(np.pad(sd, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")


def _own_blur(model: Model, pairs: Pairs, held_out: Material, seed: int, count: int) -> Array:
    """The reading of photographs at their least downscale, over that of far smaller copies."""
    sums = []
    for extra_downscale in (1.0, _FAR_DOWNSCALE):
        rng = np.random.default_rng(seed)
        scenes = [photo_scene(photo, rng, extra_downscale) for photo in held_out.photos]
        pools = []
        for index in range(count):
            rng = np.random.default_rng([seed, index])
            chosen = [scenes[at] for at in rng.integers(len(scenes), size=_POOL)]
            group = pairs.group(chosen, _SETTLED_STEP, rng)
            pools.append(model.evidence(*group.inputs).sum(0))
        sums.append(model.read(np.stack(pools))[0].sum((0, 1)))
    return sums[0] / sums[1]
