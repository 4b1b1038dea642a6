"""The field: a Gaussian process over pooled readings, by direction."""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.pooling import Pools, blocks_of, cells_of, pool, sharpness
from mtflab.estimation.survey import LEAST_PATCHES, FieldFit, Survey
from mtflab.stats.bases import field_places
from mtflab.stats.gaussian_process import GaussianProcess

_LEAST_POOLS = 3
_SOFT_POOL_SDS = 2.5
_SOFT_RING_RATIO, _RING_WIDTH, _RING_QUANTILE = 0.45, 0.15, 0.85
_REJECTION_ROUNDS = 4
_USUAL_SCENES = 3  # what the calibration counts for, since a few scenes may agree by chance


def smooth_field(survey: Survey, chosen: Array, has_depth: bool) -> FieldFit | None:
    """None if the `chosen` (patch, direction) are too few.

    With depth, a soft part of the field may be the scene's doing. Without, it is the lens's.
    """
    planes = np.full((3, len(survey.nodes), *survey.singles[0].shape[1:]), np.nan)
    used, smoother = np.zeros_like(chosen), _Smoother(survey)
    for direction in range(2):
        if found := smoother.fit(direction, chosen[:, direction], has_depth):
            planes[:, :, direction], used[:, direction] = found
    return FieldFit(planes[0], planes[1], planes[2], used) if used.any() else None


def _scatter(gaps: Array, noise_sd: Array, usual_sd: Array) -> float:
    """The variance between these scenes, over that between the pictures of the calibration."""
    variances = usual_sd**2 + noise_sd**2
    squares = (gaps - np.average(gaps, weights=1 / variances)) ** 2 / variances
    # A scene that is far out has little weight in the pools either.
    return (_USUAL_SCENES + np.minimum(squares, 9).sum()) / (_USUAL_SCENES + len(gaps) - 1)


class _Smoother:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._model, self._nodes = survey, survey.model, survey.nodes

    def fit(self, direction: int, chosen: Array, has_depth: bool) -> tuple[Array, Array] | None:
        """The value and its two sd, and the patches that were used."""
        survey, model = self._survey, self._model
        if chosen.sum() < LEAST_PATCHES:
            return None
        cells = cells_of(survey.readings, chosen, survey.slots, survey.geometry, model)
        weights = (survey.single[:, direction] / survey.single_sd[:, direction]) ** 2
        pools = pool(survey.readings, cells, chosen, direction, weights, survey.geometry, model)
        if has_depth:
            chosen = chosen & np.isin(cells, pools.keys[self._in_focus(pools)])
        pooled = np.interp(cells, pools.keys, sharpness(pools.mtf, model))
        chosen = chosen & ~survey.far_softer(pooled[:, None])[:, direction]
        if chosen.sum() < LEAST_PATCHES or len(np.unique(cells[chosen])) < _LEAST_POOLS:
            return None
        pools = pool(survey.readings, cells, chosen, direction, weights, survey.geometry, model)
        return self._regress(pools, cells, chosen, direction, weights), chosen

    def _in_focus(self, pools: Pools) -> Array:
        """Drops pools far softer than others at their radius, then those that dent a smooth field."""
        places, values, sd = self._summary(pools)
        radii = np.hypot(*places.T)
        rings = [values[np.abs(radii - radius) < _RING_WIDTH] for radius in radii]
        best = np.array([np.sort(ring)[round(_RING_QUANTILE * (len(ring) - 1))] for ring in rings])
        kept = values >= _SOFT_RING_RATIO * best
        scales = GaussianProcess.fit(places[kept], values[kept], sd[kept]).scales
        for _ in range(_REJECTION_ROUNDS):
            misses, miss_sd = GaussianProcess(places[kept], sd[kept], scales).left_out(values[kept])
            kept[kept] = misses > -_SOFT_POOL_SDS * miss_sd
        return kept

    def _regress(self, pools: Pools, cells: Array, chosen: Array, direction: int, weights: Array) -> Array:
        places, values, sd = self._summary(pools)
        process = GaussianProcess.fit(places, values, sd)
        smoothing, node_sd = process.predict(self._nodes)
        value = np.clip(smoothing @ pools.mtf, 0, 1)
        kernel = 1 / (np.square(self._nodes[:, None] - places).sum(2) + 0.2**2) ** 2
        kernel /= kernel.sum(1, keepdims=True)
        # The better pools carry the fit, and so do their errors.
        pool_sd = (kernel @ pools.sd**-2) ** -0.5
        sd_random = node_sd[:, None] * pool_sd / sharpness(pool_sd, self._model)[:, None]

        counts = np.zeros((len(places), self._survey.scenes.max() + 1))
        np.add.at(counts, (np.searchsorted(pools.keys, cells[chosen]), self._survey.scenes[chosen]), 1)
        shares = kernel @ (counts / counts.sum(1, keepdims=True))
        calibration = self._model.description.calibration
        usual_sd = sharpness(np.median(pool_sd, 0) * calibration.scene_sd, self._model)
        scatter = _scatter(*self._scene_gaps(process, values, chosen, direction, weights), usual_sd)
        shared = np.square(calibration.shared_sd) + scatter * np.outer(
            (shares**2).sum(1), np.square(calibration.scene_sd)
        )
        # The bias was measured on a few finished pictures. Drawn scenes have none, and others have more.
        shared += np.square(np.divide(calibration.bias, calibration.sd_scale) / 2)
        return np.array([value, sd_random, np.sqrt(shared) * pool_sd])

    def _scene_gaps(
        self, process: GaussianProcess, values: Array, chosen: Array, direction: int, weights: Array
    ) -> tuple[Array, Array]:
        """How much sharper than the field each scene reads, and the sd that its own noise gives that."""
        survey = self._survey
        cells = blocks_of(survey.readings, survey.slots)
        keys = survey.scenes * (cells.max() + 1) + cells
        pools = pool(survey.readings, keys, chosen, direction, weights, survey.geometry, self._model)
        places, own, sd = self._summary(pools)
        scenes = np.unique(pools.keys // (cells.max() + 1), return_inverse=True)[1]
        precision = np.bincount(scenes, sd**-2)
        gaps = own - process.predict(places)[0] @ values
        return np.bincount(scenes, gaps * sd**-2) / precision, precision**-0.5

    def _summary(self, pools: Pools) -> tuple[Array, Array, Array]:
        values, sd = (sharpness(plane, self._model) for plane in (pools.mtf, pools.sd))
        return field_places(self._survey.geometry, pools.x_px, pools.y_px)[0], values, sd
