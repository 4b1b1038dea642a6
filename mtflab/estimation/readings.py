"""Cuts patches from a photograph, screens them and passes them through the CNN's trunk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.estimation.haze import ShadowLight, shadow_light
from mtflab.estimation.model import Model
from mtflab.estimation.patches import Cutout, PatchFormat, SitePattern, halved
from mtflab.estimation.screening import Screening, screen
from mtflab.frames.frame import FULL_COLOUR, Frame

_BORDER_PX = 12  # some cameras leave dead rows and columns inside the visible area
_LEAST_STRIDE = 0.6  # of a patch
_SLOTS_AT_ONCE = 48
_SAMPLES_ON_SHORT_SIDE = 150
_SAMPLINGS = {1: SitePattern.QUARTER, 2: SitePattern.QUINCUNX, 4: SitePattern.EVERY_PIXEL}


@dataclass(frozen=True)
class Slots:
    """An even grid of places for patches, the same in every photograph."""

    x_px: Array  # (column,)
    y_px: Array  # (row,)

    @classmethod
    def over(cls, geometry: Geometry, window_px: int, most: int) -> "Slots":
        sides = geometry.width_px, geometry.height_px
        inset = _BORDER_PX + window_px // 2
        if min(sides) < 2 * inset + window_px:
            raise InputError(
                f"Frames of {sides[0]}x{sides[1]} px are too small to estimate from: "
                f"each side must be {2 * inset + window_px} px or more."
            )
        stride = max(_LEAST_STRIDE * window_px, np.sqrt(sides[0] * sides[1] / most))
        return cls(
            *(np.linspace(inset, side - 1 - inset, round((side - 2 * inset) / stride) + 1) for side in sides)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y_px), len(self.x_px)

    @property
    def stride_px(self) -> float:
        return float(self.x_px[1] - self.x_px[0])


@dataclass(frozen=True)
class PatchReadings:
    """One row per patch, rejected ones included."""

    photo: Array  # index of the photograph
    slot: Array  # flat index into the slots
    x_px: Array
    y_px: Array
    flags: Array
    directions: Array  # (patch, direction): whether it has detail to judge that direction by
    evidence: Array  # (patch, feature); zero if screened out
    possible_halo: Array  # of its photograph's `ShadowLight`

    @classmethod
    def joined(cls, parts: Sequence["PatchReadings"]) -> "PatchReadings":
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))


def read_patches(frame: Frame, photo: int, channel: str, slots: Slots, model: Model) -> PatchReadings:
    cutter, count = _Cutter(frame, channel, model.patch_format), math.prod(slots.shape)
    # The pattern's model has learnt that print is never black.
    haze, halo = (
        ShadowLight()
        if model.description.pattern_only
        else shadow_light(*cutter.sparse_samples(), frame.shot.f_number)
    )

    def read_some(start: int) -> PatchReadings:
        indices = np.arange(start, min(start + _SLOTS_AT_ONCE, count))
        cuts = [cutter.best_near(slots, index) for index in indices.tolist()]
        usable = [
            Cutout(cut.window - haze, cut.radial_deg, cutter.view(cut, haze))
            for cut in cuts
            if not cut.screening.flag
        ]
        flags = np.array([cut.screening.flag for cut in cuts], np.uint16)
        evidence = np.zeros((len(cuts), model.evidence_size), np.float32)
        if usable:
            evidence[flags == 0] = model.evidence(*model.patch_format.prepare(usable, cutter.sampling))
        x_px, y_px = np.array([(cut.x_px, cut.y_px) for cut in cuts], float).T
        directions = np.array([cut.screening.directions for cut in cuts])
        photos, halos = np.full(len(cuts), photo), np.full(len(cuts), halo)
        return PatchReadings(photos, indices, x_px, y_px, flags, directions, evidence, halos)

    return PatchReadings.joined(list(map_ahead(read_some, range(0, count, _SLOTS_AT_ONCE))))


@dataclass(frozen=True)
class _Cut:
    x_px: int
    y_px: int
    radial_deg: float
    window: Array
    screening: Screening


class _Cutter:
    def __init__(self, frame: Frame, channel: str, patch_format: PatchFormat) -> None:
        sites, window_px = frame.sensor.sites(channel), patch_format.window_px
        self._sites, self._view_px = sites, patch_format.view_px
        self.sampling, self._window_px = _SAMPLINGS[len(sites)], window_px
        self._first_row, self._first_column = sites[0]
        self._centre_px = frame.sensor.geometry.centre_px
        if frame.sensor.pattern == FULL_COLOUR:
            plane = frame.sensor.channels.index(channel)
            self._pixels, black = frame.pixels[..., plane], np.full((2, 2), frame.black[plane])
        else:
            self._pixels, black = frame.pixels, frame.black
        rows, columns = (np.arange(first, first + window_px) % 2 for first in sites[0])
        self._black = black[np.ix_(rows, columns)].astype(np.float32)
        self._gain = 1 / (np.float32(frame.white) - self._black)

    def sparse_samples(self) -> tuple[Array, int]:
        """A grid of the channel's samples over the frame, on the scale of the windows, and its step."""
        step = 2 * max(min(self._pixels.shape) // (2 * _SAMPLES_ON_SHORT_SIDE), 1)
        rows, columns = (
            slice(_BORDER_PX + first, -_BORDER_PX, step) for first in (self._first_row, self._first_column)
        )
        return (self._pixels[rows, columns] - self._black[0, 0]) * self._gain[0, 0], step

    def view(self, cut: _Cut, haze: float) -> Array | None:
        """The patch's surroundings, mirrored where they pass the frame's border."""
        if not self._view_px:
            return None
        spans, lacking = [], []
        for middle, side in zip((cut.y_px, cut.x_px), self._pixels.shape, strict=True):
            first, last = middle - self._view_px // 2, middle + self._view_px // 2
            before, after = (max(beyond + _BORDER_PX + 1, 0) // 2 for beyond in (-first, last - side))
            spans.append(slice(first + 2 * before, last - 2 * after))
            lacking += [before, after]
        part, total = self._pixels[tuple(spans)], np.float32(0)
        for row, column in self._sites:
            at = (row - self._first_row) % 2, (column - self._first_column) % 2
            total = total + (part[at[0] :: 2, at[1] :: 2] - self._black[at]) * self._gain[at]
        top, bottom, left, right = lacking
        whole = cv2.copyMakeBorder(np.asarray(total), top, bottom, left, right, cv2.BORDER_REFLECT)
        return halved(halved(whole)) / len(self._sites) - haze

    def best_near(self, slots: Slots, index: int) -> _Cut:
        """The slot's own patch or, where slots are roomy and that one says nothing, another from the slot."""
        row, column = divmod(index, slots.shape[1])
        x_px, y_px = slots.x_px[column], slots.y_px[row]
        first = self._cut(x_px, y_px)
        room = (slots.stride_px - self._window_px) / 2
        if first.screening.flag and room > self._window_px / 4:
            for shift in (-room, room):
                other = self._cut(
                    np.clip(x_px + shift, *slots.x_px[[0, -1]]), np.clip(y_px + shift, *slots.y_px[[0, -1]])
                )
                if not other.screening.flag:
                    return other
        return first

    def _cut(self, x_px: float, y_px: float) -> _Cut:
        size, half = self._window_px, self._window_px // 2
        left = int(x_px - half) // 2 * 2 + self._first_column
        top = int(y_px - half) // 2 * 2 + self._first_row
        window = (self._pixels[top : top + size, left : left + size] - self._black) * self._gain
        radial_deg = math.degrees(
            math.atan2(top + half - self._centre_px[1], left + half - self._centre_px[0])
        )
        return _Cut(left + half, top + half, radial_deg, window, screen(window, self.sampling, radial_deg))
