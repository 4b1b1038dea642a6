"""Reads a group's photographs one after another, with the model that suits their subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtflab.artefacts.noise_spectrum import Filtering, find_correlated_noise
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.parallel import map_ahead
from mtflab.core.progress import Progress
from mtflab.defocus.focus_plane import FocusPlane
from mtflab.estimation.model import DEFAULT_MODEL, PATTERN_MODEL, Model, load_model
from mtflab.estimation.own_edges import OwnEdges, find_edges, window_count
from mtflab.estimation.pattern_area import PatternArea, find_pattern
from mtflab.estimation.readings import PatchReadings, Slots, read_patches
from mtflab.estimation.repeats import fingerprint, scenes_of
from mtflab.frames.decode import FrameError
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.results.mtf import Flag
from mtflab.results.result import FrameUse

_NOISE_TESTED_PHOTOS = 4


@dataclass(frozen=True)
class Photographs:
    model: Model
    readings: dict[str, PatchReadings]  # by channel
    read: list[FrameInfo]
    scenes: Array  # for each that was read, a number that repeats of one view share
    unread: list[FrameUse]
    edges: list[OwnEdges]  # in the leading channel
    filterings: list[Filtering | None]  # what the noise shows, in a few photographs spread over the group


@dataclass(frozen=True)
class PhotoReader:
    channels: Sequence[str]
    slots: Slots
    plane: FocusPlane | None
    progress: Progress

    def read(self, frames: Sequence[FrameInfo], model: Model, may_switch: bool = True) -> Photographs:
        """The default model gives way to the pattern's if most photographs show the pattern."""
        parts: dict[str, list[PatchReadings]] = {channel: [] for channel in self.channels}
        read: list[FrameInfo] = []
        fingerprints: list[Array] = []
        errors: list[tuple[FrameUse, FrameError]] = []
        edges: list[OwnEdges] = []
        filterings: list[Filtering | None] = []
        chosen, plain_count, main = model, 0, leading_channel(self.channels)
        may_switch = may_switch and model.name == DEFAULT_MODEL
        with self.progress.task("Reading the photographs", len(frames)) as advance:
            for info, frame in zip(frames, map_ahead(_decode, frames, most_workers=1), strict=True):
                advance(1)
                if isinstance(frame, FrameError):
                    use = FrameUse(info.path.name, info.shot.exposure_s, f"It {frame.reason}.")
                    errors.append((use, frame))
                    self.progress.note(f"Left out: {frame}")
                    continue
                is_open = may_switch and 2 * plain_count < len(frames)
                area = find_pattern(frame) if is_open or chosen.description.pattern_only else None
                plain_count += area is None
                # The first photograph is the best guess at the rest.
                if may_switch and area and not read:
                    chosen = load_model(PATTERN_MODEL)
                for channel in self.channels:
                    parts[channel].append(self._patches(frame, len(read), channel, chosen, area))
                count = 0 if chosen.description.pattern_only else window_count(len(read), len(frames))
                edges += filter(None, [find_edges(frame, main, parts[main][-1], count, chosen)])
                if len(read) % -(-len(frames) // _NOISE_TESTED_PHOTOS) == 0:
                    filterings.append(find_correlated_noise(frame))
                read.append(info)
                fingerprints.append(fingerprint(frame))
        if not read:
            raise errors[0][1]
        if may_switch and (mostly_pattern := 2 * plain_count < len(read)) == (chosen is model):
            return self.read(frames, load_model(PATTERN_MODEL) if mostly_pattern else model, may_switch=False)
        readings = {channel: PatchReadings.joined(parts.pop(channel)) for channel in self.channels}
        unread = [use for use, _ in errors]
        return Photographs(chosen, readings, read, scenes_of(fingerprints), unread, edges, filterings)

    def _patches(
        self, frame: Frame, photo: int, channel: str, model: Model, area: PatternArea | None
    ) -> PatchReadings:
        found, window_px = (
            read_patches(frame, photo, channel, self.slots, model),
            model.patch_format.window_px,
        )
        if model.description.pattern_only:
            off = ~area.holds(found.x_px, found.y_px, window_px) if area else True
            found = _without(found, off, Flag.OFF_PATTERN)
        if self.plane:
            found = _without(
                found, self.plane.is_off(frame, found.x_px, found.y_px, window_px), Flag.DEFOCUSED
            )
        return found


def _decode(info: FrameInfo) -> Frame | FrameError:
    try:
        return info.read()
    except FrameError as error:
        return error


def _without(readings: PatchReadings, rejected: Array | bool, flag: Flag) -> PatchReadings:
    flags = np.where(rejected & (readings.flags == 0), flag, readings.flags).astype(np.uint16)
    return replace(readings, flags=flags, directions=readings.directions & (flags == 0)[:, None])
