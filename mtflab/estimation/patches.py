"""The path from sensor samples to a network's input. Photographs and training pairs both take it."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.edge_strips import VIEW_STEP_PX, edge_strips

CONDITION_COUNT = 5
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


class Cutout(NamedTuple):
    """One patch as the sensor gave it, in linear values of 0 to 1."""

    window: Array
    radial_deg: float  # from +x towards +y
    view: Array | None = None  # the surroundings, with one sample for every `VIEW_STEP_PX`


class Inputs(NamedTuple):
    """What the network reads of each patch."""

    patches: Array  # (patch, 1, row, column), or strips as (patch, edge, feature)
    conditions: Array  # (patch, condition)


@dataclass(frozen=True)
class PatchFormat:
    """How a network wants its patches.

    `rotated` patches are resampled until the radius lies along x. The others keep the sensor's samples: they
    are only mirrored, which brings the radius within 45° of x; the network is told the remaining angle.
    One that `reads_edges` is given strips across the patch's edges, which reach into its view.
    """

    size_px: int
    rotated: bool
    reads_edges: bool = False

    @property
    def window_px(self) -> int:
        """The side of the square to cut from the sensor. It is odd, so mirroring keeps the sampled sites."""
        return (int(np.ceil(self.size_px * np.sqrt(2))) if self.rotated else self.size_px) | 1

    @property
    def view_px(self) -> int:
        return 2 * self.size_px * self.reads_edges

    def prepare(self, cutouts: Sequence[Cutout], sampling: SitePattern) -> Inputs:
        patches, views, angles_deg = [], [], np.empty(len(cutouts))
        for index, (window, radial_deg, view) in enumerate(cutouts):
            plane, angles_deg[index] = mirror_into_octant(fill_gaps(window, sampling), radial_deg)
            gain = np.float32(1 / max(cv2.mean(plane)[0], _DARKEST))
            inside = plane[: self.size_px, : self.size_px]
            patches.append(self._turned(plane, angles_deg[index]) if self.rotated else inside * gain)
            if view is not None:
                views.append(mirror_into_octant(view, radial_deg)[0] * gain)
        conditions, angles = np.zeros((len(cutouts), CONDITION_COUNT), np.float32), np.radians(angles_deg)
        conditions[:, sampling] = 1
        conditions[:, 3], conditions[:, 4] = 2 * np.sin(2 * angles - np.pi / 4), 0.6 - np.sin(4 * angles)
        if self.reads_edges:
            sites = conditions[0, : len(SitePattern)]
            return Inputs(edge_strips(np.stack(patches), np.stack(views), angles_deg, sites), conditions)
        return Inputs(np.stack(patches)[:, None], conditions)

    def blank(self) -> Inputs:
        """One patch of even grey."""
        window, view = (
            np.ones((side, side), np.float32) for side in (self.window_px, self.view_px // VIEW_STEP_PX)
        )
        return self.prepare([Cutout(window, 0, view if view.size else None)], SitePattern.EVERY_PIXEL)

    def _turned(self, plane: Array, angle_deg: float) -> Array:
        size, middle = self.size_px, (self.window_px - 1) / 2
        turn = cv2.getRotationMatrix2D((middle, middle), angle_deg, 1.0)
        turn = turn - np.array([0, 0, middle - (size - 1) / 2])
        patch: Array = cv2.warpAffine(plane, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
        return patch - patch.mean()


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


@cache
def _site_mask(size: int, sampling: SitePattern) -> Array:
    mask = np.zeros((size, size), np.float32)
    mask[::2, ::2] = 1
    mask[1::2, 1::2] = sampling is SitePattern.QUINCUNX
    return mask
