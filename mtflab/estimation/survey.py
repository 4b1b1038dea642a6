"""The patches that a field is fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.estimation.model import Model
from mtflab.estimation.pooling import read_singly, sharpness
from mtflab.estimation.readings import PatchReadings, Slots
from mtflab.stats.bases import field_places

LEAST_PATCHES = 6
_REACH = 0.13  # how far from a used patch the field has a value, in corner distances
_SOFT_PATCH_RATIO, _SOFT_PATCH_SDS = 0.6, 2.0
# An allowance, not a measurement: calibration sees a perfect pattern, and no print of it.
_LEAST_PATTERN_SD = 0.01


@dataclass(frozen=True)
class FieldFit:
    """Values are (node, direction, model frequency), on the nodes of `geometry.grid()`."""

    value: Array
    sd_random: Array
    sd_shared: Array
    depth_scatter: Array  # as `SceneGaps` gives it
    used: Array  # (patch, direction)


class Survey:
    """The patches of one channel in a group of photographs. Places are (x, y) in corner distances."""

    def __init__(
        self, readings: PatchReadings, scenes: Array, slots: Slots, geometry: Geometry, model: Model
    ) -> None:
        """`scenes` numbers each photograph's view. Repeats of one view share that view's error."""
        self.readings, self.slots, self.geometry, self.model = readings, slots, geometry, model
        self.scenes = scenes[readings.photo]
        self.places = field_places(geometry, readings.x_px, readings.y_px)[0]
        self.nodes = field_places(geometry, *(axis.ravel() for axis in geometry.grid()))[0]
        self.singles = read_singly(readings, model)
        self.single, self.single_sd = (sharpness(plane, model) for plane in self.singles)

    def nearest_nodes(self) -> Array:
        """The index of each patch's."""
        columns_px, rows_px = self.geometry.grid_axes()
        row, column = (
            np.rint(np.interp(at, axis, np.arange(len(axis)))).astype(int)
            for at, axis in ((self.readings.y_px, rows_px), (self.readings.x_px, columns_px))
        )
        return row * len(columns_px) + column

    def far_softer(self, expected: Array) -> Array:
        """Which patches are, in each direction, than the (patch, direction) sharpness that is `expected`."""
        by_far = self.single < expected - _SOFT_PATCH_SDS * self.single_sd
        return by_far & (self.single < _SOFT_PATCH_RATIO * expected)

    def near(self, used: Array) -> Array:
        """(node, direction): whether one of the (patch, direction) that are `used` lies within reach."""
        reach = max(_REACH, self.model.patch_format.window_px / self.geometry.corner_px)
        found = np.zeros((len(self.nodes), 2), bool)
        for direction, chosen in enumerate(used.T):
            if chosen.sum() >= LEAST_PATCHES:
                firsts = np.unique(self.readings.slot[chosen], return_index=True)[1]
                found[:, direction] = cdist(self.nodes, self.places[chosen][firsts]).min(1) <= reach
        return found

    def subject_sd(self, value: Array) -> Array:
        """The doubt about how crisp the subjects of training were, beside the user's."""
        # Training lies midway between the two scales that `own_blur` compares, and a real scene at either.
        own_blur = value * (np.array(self.model.description.calibration.own_blur) - 1) / 2
        return np.hypot(own_blur, _LEAST_PATTERN_SD if self.model.description.pattern_only else 0)
