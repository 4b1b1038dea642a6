"""The path from sensor samples to a network's input. Photographs and training pairs both take it."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array

CONDITION_COUNT = 5
VIEW_STEP_PX = 8
_BINOMIAL = np.array([1, 2, 1], np.float32) / 4
_DARKEST = 1e-4


class SitePattern(enum.IntEnum):
    """Which pixels sample a channel, in a window whose first pixel is one of them."""

    EVERY_PIXEL = 0  # mono
    QUINCUNX = 1  # green
    QUARTER = 2  # red, blue


_BILINEAR = {
    SitePattern.QUINCUNX: np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4,
    SitePattern.QUARTER: np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]], np.float32) / 4,
}


class Inputs(NamedTuple):
    """What the CNN reads of each patch."""

    patches: Array  # (patch, 1, row, column)
    conditions: Array  # (patch, condition)
    views: Array  # (patch, 1, row, column): coarse views of the surroundings. Empty if the format has none

    @classmethod
    def joined(cls, parts: Sequence["Inputs"]) -> "Inputs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class PatchFormat:
    """How a network wants its patches.

    `rotated` patches are resampled until the radius lies along x. The others keep the sensor's samples: they
    are only mirrored, which brings the radius within 45° of x; the network is told the remaining angle.
    A coarse view covers `view_px` around the patch, with one sample for every `VIEW_STEP_PX`.
    """

    size_px: int
    rotated: bool
    view_px: int = 0

    @property
    def window_px(self) -> int:
        """The side of the square to cut from the sensor. It is odd, so mirroring keeps the sampled sites."""
        return (int(np.ceil(self.size_px * np.sqrt(2))) if self.rotated else self.size_px) | 1

    def prepare(
        self, window: Array, sampling: SitePattern, radial_deg: float, view: Array | None = None
    ) -> Inputs:
        """One patch, from linear values of 0 to 1. `radial_deg` runs from +x towards +y."""
        plane, angle_deg = mirror_into_octant(fill_gaps(window, sampling), radial_deg)
        size = self.size_px
        if self.rotated:
            middle = (self.window_px - 1) / 2
            turn = cv2.getRotationMatrix2D((middle, middle), angle_deg, 1.0)
            turn = turn - np.array([0, 0, middle - (size - 1) / 2])
            patch: Array = cv2.warpAffine(plane, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
            patch = patch - patch.mean()
        else:
            patch = plane[:size, :size] * _gain_to_unit_mean(plane)
        if view is None:
            view = np.empty((0, 0), np.float32)
        else:
            view = mirror_into_octant(view, radial_deg)[0] * _gain_to_unit_mean(view)
        conditions = np.zeros(CONDITION_COUNT, np.float32)
        conditions[sampling] = 1
        conditions[3:] = 2 * np.sin(np.radians(2 * angle_deg - 45)), -np.sin(np.radians(4 * angle_deg)) + 0.6
        return Inputs(patch[None, None], conditions[None], view[None, None])


def halved(plane: Array) -> Array:
    """At half the size, with little aliasing. Mirroring before or after gives the same."""
    smooth = cv2.sepFilter2D(plane, -1, _BINOMIAL, _BINOMIAL)
    return cv2.resize(smooth, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def fill_gaps(window: Array, sampling: SitePattern) -> Array:
    """Interpolate the pixels of other colours. The channel's own samples stay as they are."""
    if sampling is SitePattern.EVERY_PIXEL:
        return window
    samples = window * _site_mask(len(window), sampling)
    if sampling is SitePattern.QUINCUNX:
        # A sensor's two greens differ a little in gain, which would read as detail at the Nyquist frequency.
        first, second = samples[::2, ::2], samples[1::2, 1::2]
        between_second = (first[1:-1, 1:-1].mean() + first.mean()) / 2
        second *= np.clip(between_second / max(second.mean(), 1e-6), 0.9, 1.1)
    return cv2.filter2D(samples, -1, _BILINEAR[sampling])


def mirror_into_octant(plane: Array, radial_deg: float) -> tuple[Array, float]:
    """Mirror and transpose until the outward radius lies 0 to 45° from +x, and say where it lies."""
    x, y = np.cos(np.radians(radial_deg)), np.sin(np.radians(radial_deg))
    plane = plane[:: 1 if y >= 0 else -1, :: 1 if x >= 0 else -1]
    shorter, longer = sorted((abs(x), abs(y)))
    return np.ascontiguousarray(plane.T if abs(y) > abs(x) else plane), np.degrees(
        np.arctan2(shorter, longer)
    )


def _gain_to_unit_mean(plane: Array) -> np.float32:
    return np.float32(1 / max(cv2.mean(plane)[0], _DARKEST))


@cache
def _site_mask(size: int, sampling: SitePattern) -> Array:
    mask = np.zeros((size, size), np.float32)
    mask[::2, ::2] = 1
    mask[1::2, 1::2] = sampling is SitePattern.QUINCUNX
    return mask
