import cv2
import numpy as np
import pytest

from mtflab.acquisition.alignment import guide, judge
from mtflab.acquisition.live_alignment import RoughLooks
from mtflab.acquisition.targets import PanelTarget
from mtflab.core.errors import DeviceError
from tests.acquisition.test_alignment import Technician
from tests.points.test_pose import OBJECT_MM, SMALL_PANEL, photograph


class Tripod(Technician):
    """With a camera whose preview is smaller, tone-mapped, compressed, and then changed by `quirk`."""

    def __init__(self, quirk):
        super().__init__()
        self.quirk, self.frames, self.previews, self.share = quirk, 0, 0, iter([0.5, 0.5])

    def ask(self, question, choices):
        """Makes only half of the first moves, as people do."""
        before, share = (dict(self.place_mm), dict(self.turn_deg)), next(self.share, 1)
        super().ask(question, choices)
        for was, now in zip(before, (self.place_mm, self.turn_deg), strict=True):
            now.update({way: was[way] + share * (now[way] - was[way]) for way in now})
        return "again"

    def scene(self):
        right, up, closer = self.place_mm.values()
        pan, tilt, roll = np.tan(np.radians(list(self.turn_deg.values())))
        away_mm = OBJECT_MM - closer
        target = (right + away_mm * pan, up + away_mm * tilt)
        return photograph((right, up), target, (roll, 1), away=away_mm / OBJECT_MM)

    def take(self):
        self.frames += 1
        assert self.frames < 9
        return self.scene()

    def preview(self):
        self.previews += 1
        frame = self.scene()
        light = np.clip((frame.pixels - frame.black.mean()) / frame.white, 0, 1)
        small = cv2.resize(light, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".jpg", self.quirk(np.uint8(255 * small**0.45)), [cv2.IMWRITE_JPEG_QUALITY, 70])[
            1
        ].tobytes()

    def align(self):
        looks = RoughLooks(self.take, lambda frame: judge(frame, PanelTarget(SMALL_PANEL)), self, self)
        assert guide(looks.look, self, self).moves == []
        assert list(self.turn_deg.values())[:2] == pytest.approx([0, 0], abs=0.2)


@pytest.mark.parametrize("quirk", [np.asarray, lambda grey: np.pad(grey, ((0, 0), (24, 24)))])
def test_the_rough_steps_take_no_frame(quirk):
    tripod = Tripod(quirk)
    tripod.align()
    assert tripod.frames <= 3
    assert tripod.previews >= 5


def refuse(grey):
    raise DeviceError("The camera has no live view.")


@pytest.mark.parametrize("quirk", [np.fliplr, np.zeros_like, refuse])
def test_a_live_view_that_would_mislead_is_not_used(quirk):
    tripod = Tripod(quirk)
    tripod.align()
    assert tripod.frames >= 4
    assert tripod.previews <= 2
