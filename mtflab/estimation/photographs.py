"""Reads a group's photographs one after another, with the model that suits their subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.core.progress import Progress
from mtflab.defocus.focus_plane import FocusPlane
from mtflab.estimation.model import DEFAULT_MODEL, PATTERN_MODEL, Model, load_model
from mtflab.estimation.pattern_area import find_pattern
from mtflab.estimation.readings import Readings, Slots, read_patches
from mtflab.frames.decode import FrameError, read_frame
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.results.mtf import Flag
from mtflab.results.result import FrameUse


@dataclass(frozen=True)
class Photographs:
    model: Model
    readings: dict[str, Readings]  # by channel
    read: list[FrameInfo]
    unread: list[FrameUse]


@dataclass(frozen=True)
class PhotoReader:
    channels: Sequence[str]
    slots: Slots
    plane: FocusPlane | None
    progress: Progress

    def read(self, frames: Sequence[FrameInfo], model: Model, may_switch: bool = True) -> Photographs:
        """The default model gives way to the pattern's if every photograph shows the pattern."""
        parts: dict[str, list[Readings]] = {channel: [] for channel in self.channels}
        read: list[FrameInfo] = []
        errors: list[tuple[FrameUse, FrameError]] = []
        chosen = model
        may_switch = may_switch and model.name == DEFAULT_MODEL
        with self.progress.task("Reading the photographs", len(frames)) as advance:
            for info, frame in zip(frames, map_ahead(_decode, frames, most_workers=1), strict=True):
                advance(1)
                if isinstance(frame, FrameError):
                    use = FrameUse(info.path.name, info.shot.exposure_s, f"It {frame.reason}.")
                    errors.append((use, frame))
                    self.progress.note(f"Left out: {frame}")
                    continue
                sought = chosen.description.pattern_only or (may_switch and not read)
                area = find_pattern(frame) if sought else None
                if may_switch and area and not read:
                    chosen = load_model(PATTERN_MODEL)
                if chosen is not model and not area:
                    break
                window_px = chosen.patch_format.window_px
                for channel in self.channels:
                    found = read_patches(frame, len(read), channel, self.slots, chosen)
                    if chosen.description.pattern_only:
                        off = ~area.holds(found.x_px, found.y_px, window_px) if area else True
                        found = _without(found, off, Flag.OFF_PATTERN)
                    if self.plane:
                        off = self.plane.is_off(frame, found.x_px, found.y_px, window_px)
                        found = _without(found, off, Flag.DEFOCUSED)
                    parts[channel].append(found)
                read.append(info)
        if len(read) + len(errors) < len(frames):
            return self.read(frames, model, may_switch=False)
        if not read:
            raise errors[0][1]
        readings = {channel: Readings.joined(parts.pop(channel)) for channel in self.channels}
        return Photographs(chosen, readings, read, [use for use, _ in errors])


def _decode(info: FrameInfo) -> Frame | FrameError:
    try:
        return read_frame(info.path, info.sensor.pitch_um)
    except FrameError as error:
        return error


def _without(readings: Readings, rejected: Array | bool, flag: Flag) -> Readings:
    flags = np.where(rejected & (readings.flags == 0), flag, readings.flags).astype(np.uint16)
    return replace(readings, flags=flags, directions=readings.directions & (flags == 0)[:, None])
