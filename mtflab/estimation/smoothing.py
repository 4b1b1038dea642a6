"""The field: a Gaussian process over pooled readings, by direction."""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.pooling import Pools, blocks_of, cells_of, pool, sharpness, sharpness_band
from mtflab.estimation.scene_gaps import SceneGaps
from mtflab.estimation.survey import LEAST_PATCHES, FieldFit, Survey
from mtflab.stats.bases import field_places
from mtflab.stats.gaussian_process import GaussianProcess

_SOFT_POOL_SDS = 2.5
_SOFT_RING_RATIO, _RING_WIDTH, _RING_QUANTILE = 0.45, 0.15, 0.85
_REJECTION_ROUNDS = 4
_DEPTH_LOSS = 0.7  # how far simulated scenes with depth read below best focus, over their depth scatter


def smooth_field(survey: Survey, chosen: Array, has_depth: bool) -> FieldFit | None:
    """None if the `chosen` (patch, direction) are too few.

    With depth, a soft part of the field may be the scene's doing. Without, it is the lens's.
    """
    planes = np.full((4, len(survey.nodes), *survey.singles[0].shape[1:]), np.nan)
    used, smoother = np.zeros_like(chosen), _Smoother(survey)
    for direction in range(2):
        if found := smoother.fit(direction, chosen[:, direction], has_depth):
            planes[:, :, direction], used[:, direction] = found
    return FieldFit(planes[0], planes[1], planes[2], planes[3], used) if used.any() else None


class _Smoother:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._model, self._nodes = survey, survey.model, survey.nodes

    def fit(self, direction: int, chosen: Array, has_depth: bool) -> tuple[Array, Array] | None:
        """The planes of a `FieldFit`, and the patches that were used."""
        survey, model = self._survey, self._model
        if chosen.sum() < LEAST_PATCHES:
            return None
        cells = cells_of(survey.readings, chosen, survey.slots, survey.geometry, model)
        pools = self._pool(cells, chosen, direction)
        if has_depth:
            chosen = chosen & np.isin(cells, pools.keys[self._in_focus(pools)])
        pooled = np.interp(cells, pools.keys, sharpness(pools.mtf, model))
        chosen = chosen & ~survey.far_softer(pooled[:, None])[:, direction]
        if chosen.sum() < LEAST_PATCHES:
            return None
        pools = self._pool(cells, chosen, direction)
        return self._regress(pools, cells, chosen, direction), chosen

    def _pool(self, keys: Array, chosen: Array, direction: int) -> Pools:
        survey = self._survey
        weights = (survey.single[:, direction] / survey.single_sd[:, direction]) ** 2
        return pool(survey.readings, keys, chosen, direction, weights, survey.geometry, self._model)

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

    def _regress(self, pools: Pools, cells: Array, chosen: Array, direction: int) -> Array:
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
        scene_sd = calibration.of_one_scene(pool_sd)
        gaps = self._scene_gaps(process, pools, chosen, direction)
        band = sharpness_band(self._model)
        scatter = gaps.scatter(band, np.median(scene_sd, 0)[band].mean())
        # The bias was measured on finished pictures. Drawn scenes have none, and others have more.
        shared = np.hypot(calibration.shared_sd, np.divide(calibration.bias, calibration.sd_scale) / 2)
        of_scenes = np.sqrt(scatter * (shares**2).sum(1, keepdims=True)) * scene_sd
        depth = np.broadcast_to(gaps.depth_scatter(), value.shape)
        sd_shared = np.sqrt((shared * pool_sd) ** 2 + of_scenes**2 + (_DEPTH_LOSS * depth) ** 2)
        return np.array([value, sd_random, sd_shared, depth])

    def _scene_gaps(self, process: GaussianProcess, cells: Pools, chosen: Array, direction: int) -> SceneGaps:
        survey = self._survey
        blocks = blocks_of(survey.readings, survey.slots)
        keys = survey.scenes * (blocks.max() + 1) + blocks
        own = self._pool(keys, chosen, direction)
        field = process.predict(self._summary(own)[0])[0] @ cells.mtf
        return SceneGaps(own.keys // (blocks.max() + 1), own.mtf - field, own.sd)

    def _summary(self, pools: Pools) -> tuple[Array, Array, Array]:
        values, sd = (sharpness(plane, self._model) for plane in (pools.mtf, pools.sd))
        return field_places(self._survey.geometry, pools.x_px, pools.y_px)[0], values, sd
