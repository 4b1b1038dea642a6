"""Sort the frames of one setting into pointings and exposures, and stream each pointing into its merger."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.doubts import FramesDisagreeError
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.points.detection import Points, find_points
from mtflab.points.phases import MOST_ALIKE_SHARE, alike_share
from mtflab.psf.pointing import Pointing, choose_reference
from mtflab.psf.registration import Probes, Registration
from mtflab.psf.stack import Stack
from mtflab.results.terms import Term
from mtflab.stats.frame_sets import FrameSets
from mtflab.stats.neighbours import nearest_with_distances

NO_POINTS = "It shows no point sources."
_SAME_EXPOSURE_RATIO = 1.3
_MOST_DECODERS = 3  # each holds a frame in memory
_LANDMARKS = 60


class Merger(Protocol):
    def add(self, stack: Stack, is_last: bool) -> None: ...


MergerType = TypeVar("MergerType", bound=Merger)


@dataclass
class Averager(Generic[MergerType]):
    read: Callable[[FrameInfo], Frame]
    new_merger: Callable[[Pointing], MergerType]
    advance: Callable[[float], None]
    darks: Sequence[FrameInfo] = ()
    plain: bool = False  # average as the frames come, mending and dropping nothing
    left_out: dict[Path, str] = field(default_factory=dict)
    locate: Callable[[Frame, Points], Pointing | None] | None = None  # by default, as a panel's or stars
    known: dict[Path, Pointing] = field(default_factory=dict)  # of single frames; each is taken out once used
    _references: dict[tuple[Path, ...], Pointing | None] = field(default_factory=dict)
    _landmarks: dict[Path, Array] = field(default_factory=dict)
    _counted: set[Path] = field(default_factory=set)

    def pointings(self, frames: Sequence[FrameInfo]) -> Iterator[tuple[MergerType, list[Path]]]:
        """One filled merger for each pointing of the camera, and the frames in it."""
        pending = list(frames)
        while pending:
            pointing = self.first_pointing(pending)
            used: list[FrameInfo] = []
            if pointing:
                merger, used = self._merge(
                    Probes(pointing), [info for info in pending if self._may_show(info, pointing)]
                )
                if used:
                    yield merger, [info.path for info in used]
                del merger  # before the next one is filled
            if not used:
                for info in _ladder(pending):
                    self._leave_out(info, NO_POINTS)
            done = {info.path for info in used} | self.left_out.keys()
            pending = [info for info in pending if info.path not in done]

    def first_pointing(self, frames: Sequence[FrameInfo]) -> Pointing | None:
        ladder = _ladder(frames)
        if (key := tuple(info.path for info in ladder)) not in self._references:
            known = self.known.pop(key[0], None) if len(key) == 1 else None
            self._references = {key: known or choose_reference(ladder, self.read_or_leave_out, self.locate)}
        return self._references[key]

    def _merge(self, probes: Probes, frames: list[FrameInfo]) -> tuple[MergerType, list[FrameInfo]]:
        """Shaken frames are taken out as each exposure ends. It is redone if all frames say otherwise."""
        exposures = self._exposures(probes, frames)
        frames = sorted(frames, key=lambda info: -exposures[info.path])
        seen: dict[Path, Registration] = {}

        @cache
        def sets_of(paths: tuple[Path, ...]) -> FrameSets:
            return probes.sort([seen[path] for path in paths])

        def soft_among(paths: tuple[Path, ...]) -> dict[Path, str]:
            return {} if self.plain else {paths[index]: why for index, why in sets_of(paths).left_out.items()}

        merger, merged = self._stream(probes, frames, exposures, seen, soft_among)
        if not seen:
            return merger, []
        _require_agreement(sets_of(tuple(seen)), list(seen), probes.pointing)
        self.left_out |= (soft := soft_among(tuple(seen)))
        used = [info for info in frames if info.path in seen and info.path not in soft]
        if merged != [info.path for info in used]:
            merger = self._stream(probes, used, exposures, {}, lambda _: {})[0]
        return merger, used

    def _stream(
        self,
        probes: Probes,
        frames: list[FrameInfo],
        exposures: dict[Path, float],
        seen: dict[Path, Registration],
        soft_among: Callable[[tuple[Path, ...]], dict[Path, str]],
    ) -> tuple[MergerType, list[Path] | None]:
        """The merger, and the frames in it: None if the shortest exposure was left out whole."""
        merger, merged = self.new_merger(probes.pointing), []
        stack: Stack | None = None
        members: list[FrameInfo] = []

        def finish(stack: Stack, is_last: bool) -> None:
            soft = soft_among(
                tuple(seen) if is_last or len(members) == 1 else tuple(info.path for info in members)
            )
            for info in members:
                if info.path in soft:
                    stack.remove(self.read(info), seen[info.path])
                else:
                    merged.append(info.path)
            if stack.registrations:
                merger.add(stack, is_last)

        for info, frame, registration in self._registered(probes, frames):
            if stack and exposures[info.path] != exposures[members[0].path]:
                finish(stack, is_last=False)
                stack, members = None, []
            stack = stack or Stack(frame, self._darks_for(info), self.plain)
            stack.add(frame, registration)
            members.append(info)
            seen[info.path] = registration
            self._count(info)
        if stack:
            finish(stack, is_last=True)
        return merger, merged if stack and stack.registrations else None

    def _registered(
        self, probes: Probes, frames: list[FrameInfo]
    ) -> Iterator[tuple[FrameInfo, Frame, Registration]]:
        def load(info: FrameInfo) -> tuple[FrameInfo, Frame, Registration] | None:
            frame = self.read_or_leave_out(info)
            if frame is None:
                return None
            if registration := probes.register(frame):
                return info, frame, registration
            if info.path not in self._landmarks:
                points = find_points(frame)
                self._landmarks[info.path] = points.xy_px[np.argsort(-points.flux)[:_LANDMARKS]]
                if not len(points):
                    self._leave_out(info, NO_POINTS)
            return None

        return filter(None, map_ahead(load, frames, _MOST_DECODERS))

    def _exposures(self, probes: Probes, frames: list[FrameInfo]) -> dict[Path, float]:
        """A number that orders exposures and is equal within one. Without EXIF it is measured."""
        if len(frames) == 1 or all(info.shot.exposure_s for info in frames):
            return {info.path: _nominal(info) for info in frames}
        levels = {info.path: registration.level for info, _, registration in self._registered(probes, frames)}
        exposures, brightest = dict.fromkeys((info.path for info in frames), 0.0), math.inf
        for path in sorted(levels, key=lambda path: -levels[path]):
            brightest = brightest if levels[path] * _SAME_EXPOSURE_RATIO > brightest else levels[path]
            exposures[path] = brightest
        return exposures

    def _may_show(self, info: FrameInfo, pointing: Pointing) -> bool:
        """Spares decoding every frame once for every pointing."""
        if info.path in self.left_out or info.path not in self._landmarks:
            return info.path not in self.left_out
        distance_px = nearest_with_distances(pointing.centres_px, 1, self._landmarks[info.path])[0]
        return bool(np.mean(distance_px < 2 * pointing.sigma_px + 2) > 0.3)

    def _darks_for(self, info: FrameInfo) -> Iterator[Frame]:
        matching = (dark for dark in self.darks if _nominal(dark) == _nominal(info) and not self.plain)
        return filter(None, map(self.read_or_leave_out, matching))

    def read_or_leave_out(self, info: FrameInfo) -> Frame | None:
        try:
            return self.read(info)
        except InputError as error:
            self._leave_out(info, str(error))
            return None

    def _leave_out(self, info: FrameInfo, reason: str) -> None:
        self.left_out.setdefault(info.path, reason)
        self._count(info)

    def _count(self, info: FrameInfo) -> None:
        if info.path not in self._counted:
            self._counted.add(info.path)
            self.advance(1)


def _require_agreement(sets: FrameSets, files: Sequence[Path], pointing: Pointing) -> None:
    try:
        sets.require_agreement(files)
    except FramesDisagreeError as error:
        if alike_share(pointing.centres_px, pointing.sensor) <= MOST_ALIKE_SHARE:
            raise
        raise FramesDisagreeError(
            f"{error} The points also fall alike on the pixels, which can by itself make frames differ. "
            f"{Term.ALIASING.cure}"
        ) from None


def _nominal(info: FrameInfo) -> float:
    return (info.shot.exposure_s or 1) * (info.shot.iso or 100)


def _ladder(frames: Sequence[FrameInfo]) -> list[FrameInfo]:
    """The first frame of each exposure, longest first."""
    return sorted({_nominal(info): info for info in reversed(frames)}.values(), key=_nominal, reverse=True)
