"""Find a reticle in each frame, and keep only the pixels round it: the rest of the frame is dark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.frames.frame import Frame, FrameInfo, Sensor
from mtflab.points.detection import Points, find_points
from mtflab.points.reticle import bright_points, fit_reticle, may_be_reticle
from mtflab.stats.neighbours import gaps, nearest_with_distances

_MOST_DECODERS = 3  # each holds a frame in memory
_MOST_MARGIN_PX = 256  # beyond the outermost holes: room for the widest window, and for dark ground
_SAME_VIEW = 0.2  # of the spacing
_MOST_FRAMES_WITHOUT = 8  # of the first frames; after so many with no reticle, none is expected


@dataclass
class ReticleView:
    """The frames in which the reticle stands at about one place, all cut alike."""

    holes: Points  # of the first of them, in the whole frame
    origin_px: Array  # (2,): of the crop, on a first site of the colour filter
    end_px: Array
    frames: list[Frame] = field(default_factory=list)
    darks: list[Frame] = field(default_factory=list)

    @classmethod
    def around(cls, holes: Points, sensor: Sensor) -> "ReticleView":
        margin_px, period = min(float(gaps(holes.xy_px, 2).max()), _MOST_MARGIN_PX), sensor.period_px
        ends_px = np.array([holes.xy_px.min(axis=0) - margin_px, holes.xy_px.max(axis=0) + margin_px])
        ends_px = period * np.round(ends_px / period).astype(int)
        return cls(holes, *ends_px.clip(0, [sensor.width_px, sensor.height_px]))

    @property
    def spacing_px(self) -> float:
        return float(np.median(gaps(self.holes.xy_px)))

    def shows(self, points: Points) -> bool:
        """Whether a frame's points are these holes. A reticle that moved on by a whole step is not."""
        distances_px = nearest_with_distances(self.holes.xy_px, 1, points.xy_px)[0]
        return bool(np.mean(distances_px < _SAME_VIEW * self.spacing_px) > 0.7)

    def cut(self, frame: Frame) -> Frame:
        (left, top), (right, bottom) = self.origin_px.tolist(), self.end_px.tolist()
        sensor = replace(frame.sensor, width_px=right - left, height_px=bottom - top)
        return replace(frame, sensor=sensor, pixels=frame.pixels[top:bottom, left:right].copy(), source=None)


def find_views(
    frames: Sequence[FrameInfo], read: Callable[[FrameInfo], Frame | None], advance: Callable[[float], None]
) -> list[ReticleView]:
    """Empty unless the frames are of a reticle. Those that show too little of it are in no view."""

    def look(info: FrameInfo) -> tuple[FrameInfo, Frame | None, Points | None]:
        frame = read(info)
        points = bright_points(find_points(frame)) if frame else None
        return info, frame, points if points and len(points) else None

    views: list[ReticleView] = []
    unplaced: list[tuple[FrameInfo, Points]] = []
    for info, frame, points in map_ahead(look, frames, _MOST_DECODERS):
        if frame and points:
            view = next((one for one in reversed(views) if one.shows(points)), None)
            if view is None and (grid := fit_reticle(points.xy_px, frame.sensor)):
                if not may_be_reticle(points.xy_px[grid.on_lattice], frame.sensor):
                    return []
                views.append(view := ReticleView.around(points[grid.on_lattice], frame.sensor))
            if view:
                view.frames.append(view.cut(frame))
            else:
                unplaced.append((info, points))
        if not views and len(unplaced) >= _MOST_FRAMES_WITHOUT:
            return []
        advance(bool(views))
    # A bracket's longest exposure may come first, and be too bright to show the grid.
    for info, points in unplaced:
        if (view := next((one for one in views if one.shows(points)), None)) and (frame := read(info)):
            view.frames.append(view.cut(frame))
    return views
