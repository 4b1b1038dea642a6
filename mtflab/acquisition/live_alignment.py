"""Looks through live view while the camera is still far from square, and so spares the shutter."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mtflab.acquisition.alignment import RUN_TOLERANCE_DEG, Alignment
from mtflab.core.arrays import Array
from mtflab.core.errors import MtflabError
from mtflab.core.progress import Progress
from mtflab.devices.interfaces import LiveView
from mtflab.frames.frame import MONO, Frame, Sensor
from mtflab.frames.pictures import decode_picture

_WHITE = 65535
_LINEAR = (_WHITE * np.linspace(0, 1, 256) ** 2.2).astype(np.float32)
_LEAST_WIDTH_PX = 1900  # in a preview of 640, the default panel's holes are too close for the detector
_GROUND_QUANTILE = 0.9  # the holes take up less than a tenth of the view
_SAME_ROLL_DEG = 0.3
_LEAST_POINT_SHARE = 0.5  # a 16:9 preview shows 84% of a 3:2 frame, and a magnified one a few percent


class RoughLooks:
    """A preview has no EXIF and may be cropped or bordered, so the first frame gives it its scale.

    It only ever advises moves. Whether the camera is aligned is for a frame to say.
    """

    def __init__(
        self,
        take: Callable[[], Frame],
        judge: Callable[[Frame], Alignment],
        live_view: LiveView | None,
        progress: Progress,
    ) -> None:
        self._take, self._judge, self._live_view, self._progress = take, judge, live_view, progress
        self._model: Frame | None = None  # a frame that previews have been matched to
        self._scale = self._fill_scale = 1.0
        self._has_dark_ground = True

    def look(self) -> Alignment:
        if self._model and (rough := self._preview(self._model)) and rough.moves:
            self._progress.note("From live view:")
            return rough
        frame = self._take()
        alignment = self._judge(frame)
        if alignment.moves and self._live_view and not self._model:
            self._match(frame, alignment)
        return alignment

    def _match(self, frame: Frame, exact: Alignment) -> None:
        """Before the camera is moved, when both must show the same."""
        self._has_dark_ground = exact.target.name != "chart"
        if rough := self._preview(frame):
            self._scale = exact.pose.magnification / rough.pose.magnification
            self._fill_scale = exact.pose.fill / rough.pose.fill
            rough = self._preview(frame)
        if rough and _agree(rough, exact):
            self._model = frame
        else:
            self._live_view = None
            self._progress.note(
                f"Live view does not show the {exact.target.name} well enough, so each look takes a frame."
            )

    def _preview(self, model: Frame) -> Alignment | None:
        assert self._live_view
        try:
            flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
            grey = decode_picture(Path("Live view"), self._live_view.preview(), flags)
            pixels = _as_from_a_sensor(grey, self._has_dark_ground)
            height_px, width_px = pixels.shape
            pitch_um = self._scale * model.sensor.geometry.pitch_um * model.sensor.width_px / width_px
            sensor = Sensor(width_px, height_px, MONO, pitch_um)
            rough = self._judge(Frame(model.path, sensor, model.shot, pixels, np.zeros((2, 2)), _WHITE))
        except MtflabError:  # a frame will say what is wrong
            return None
        pose = replace(rough.pose, fill=rough.pose.fill * self._fill_scale)
        return replace(rough, pose=pose, tolerance_deg=max(rough.tolerance_deg, RUN_TOLERANCE_DEG))


def _as_from_a_sensor(grey: Array, has_dark_ground: bool) -> Array:
    """Linear and enlarged. A dark ground is cut off, since JPEG leaves blotches there and no plain noise."""
    light = _LINEAR[grey]
    if has_dark_ground:
        light = np.maximum(light - np.quantile(light, _GROUND_QUANTILE), 0)
    factor = math.ceil(_LEAST_WIDTH_PX / max(grey.shape))
    return cv2.resize(light, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR).astype(np.uint16)


def _agree(rough: Alignment, exact: Alignment) -> bool:
    """A mirrored or magnified preview, or one whose keystone the camera corrects, does not."""
    ours, theirs = rough.pose, exact.pose
    skew_deg = 0.0
    if ours.skew and theirs.skew:
        skew_deg = math.hypot(
            ours.skew.yaw_deg - theirs.skew.yaw_deg, ours.skew.pitch_deg - theirs.skew.pitch_deg
        )
    return (
        skew_deg < RUN_TOLERANCE_DEG
        and abs(ours.roll_deg - theirs.roll_deg) < _SAME_ROLL_DEG
        and ours.point_count > _LEAST_POINT_SHARE * theirs.point_count
    )
