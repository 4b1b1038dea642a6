"""What the photographs' disagreement with a fitted field says about its error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from mtflab.core.arrays import Array

_USUAL_SCENES = 3  # what the calibration counts for, since a few scenes may agree by chance
_MOST_SDS = 3  # a scene that lies farther out has little weight in the pools either


@dataclass(frozen=True)
class SceneGaps:
    """One row for each block of each scene."""

    scene: Array
    gaps: Array  # (block, frequency): its own reading less the field there
    sd: Array

    def scatter(self, band: Array, usual_sd: float) -> float:
        """The variance between these scenes in a `band` of frequencies, over that of the calibration's."""
        means, precision, _ = self._by_scene(self.gaps[:, band].mean(1), self.sd[:, band].mean(1))
        variances = usual_sd**2 + 1 / precision
        squares = (means - np.average(means, weights=1 / variances)) ** 2 / variances
        return (_USUAL_SCENES + np.minimum(squares, _MOST_SDS**2).sum()) / (_USUAL_SCENES + len(means) - 1)

    def depth_scatter(self) -> Array:
        """For each frequency, the sd between blocks of one scene, beyond what their own sd explains.

        The field holds what the lens does from place to place, so what is left is the scene's depth.
        """
        means, _, scenes = self._by_scene(self.gaps, self.sd)
        low, high = np.quantile(self.gaps - means[scenes], ndtr([-1, 1]), axis=0)
        return np.sqrt(np.maximum(((high - low) / 2) ** 2 - np.median(self.sd, 0) ** 2, 0))

    def _by_scene(self, gaps: Array, sd: Array) -> tuple[Array, Array, Array]:
        """Each scene's weighted mean and its precision, and each block's index among them."""
        scenes, weights = np.unique(self.scene, return_inverse=True)[1], sd**-2
        sums = np.zeros((scenes.max() + 1, 2, *gaps.shape[1:]))
        np.add.at(sums, scenes, np.stack([gaps * weights, weights], 1))
        return sums[:, 0] / sums[:, 1], sums[:, 1], scenes
