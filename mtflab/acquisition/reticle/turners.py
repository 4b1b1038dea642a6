"""Turns the camera until the reticle lies at a place in the frame: with a motorised head, or a hand."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from mtflab.acquisition.reticle.sighting import Sighting
from mtflab.acquisition.shutter import retrying
from mtflab.core.errors import DeviceError
from mtflab.core.progress import Progress
from mtflab.devices.errors import TravelLimitError
from mtflab.devices.interfaces import Devices, Head

Look = Callable[[], Sighting | None]
_TRIAL_SHARE, _LEAST_TRIAL_SHARE = 0.5, 0.15  # of the way to the frame's nearer edge
_LONGEST_FOCAL_LENGTH_PX = 500_000  # 2 m on 4 µm pixels: where the lens is unknown, trials begin small
_TRIAL_FACTOR, _MOST_TRIALS = 3, 7


class TurnPrompt(NamedTuple):
    task: str
    map: str = ""


class Turner(Protocol):
    def turn(self, seen: Sighting, wanted_px: complex, look: Look, prompt: TurnPrompt) -> None:
        """`seen` is the latest sighting. `look` takes a frame, if the turner has to learn its way."""
        ...

    def learn(self, seen: Sighting | None) -> None:
        """What the latest turn gave. None if the reticle was not in view."""
        ...

    def use_lens(self, focal_length_mm: float | None) -> None:
        """What was learned at another zoom position no longer holds."""
        ...


def turner_of(devices: Devices, progress: Progress) -> Turner:
    return MotorTurner(devices.head, progress) if devices.head else HandTurner(devices)


def field_angles_deg(place_px: complex, focal_length_px: float) -> complex:
    """The pan + i·tilt at which a lens without distortion shows the reticle there, up to their signs."""
    tilt = math.atan(place_px.imag / focal_length_px)
    return complex(*map(math.degrees, (math.atan(place_px.real / focal_length_px * math.cos(tilt)), tilt)))


class HandTurner:
    def __init__(self, devices: Devices) -> None:
        self._devices, self._is_lost = devices, False
        self._since_seen_deg = 0j  # right + i·up: what was asked for since the reticle was last in view

    def turn(self, seen: Sighting, wanted_px: complex, look: Look, prompt: TurnPrompt) -> None:
        turn_deg, way = 0j, ""
        if seen.focal_length_px:
            start, end = (field_angles_deg(one, seen.focal_length_px) for one in (seen.place_px, wanted_px))
            turn_deg = -(end - start).conjugate()  # the picture moves against the camera
            way = f" That is about {_in_words(turn_deg)}."
        if self._is_lost:
            turn_deg, way = (
                -self._since_seen_deg / 2,
                " The last frame did not show it, so turn back a little.",
            )
        self._devices.operator.instruct("\n".join(filter(None, [prompt.task + way, prompt.map])))
        self._since_seen_deg += turn_deg
        if self._devices.automation:
            self._devices.automation.turn_head(turn_deg.real, turn_deg.imag)

    def learn(self, seen: Sighting | None) -> None:
        self._is_lost = seen is None
        self._since_seen_deg *= self._is_lost

    def use_lens(self, focal_length_mm: float | None) -> None:
        self._is_lost = False


def _in_words(turn_deg: complex) -> str:
    parts = [
        f"{abs(angle):.2g}° {ways[angle < 0]}"
        for angle, ways in ((turn_deg.real, ("right", "left")), (turn_deg.imag, ("up", "down")))
        if abs(angle) > 0.1 * abs(turn_deg)
    ]
    return " and ".join(parts) or "no turn"


class MotorTurner:
    """Nothing is assumed of the head's directions or scale, or of the lens's projection: frames show them."""

    def __init__(self, head: Head, progress: Progress) -> None:
        self._head, self._progress = head, progress
        self._angles_deg = 0j  # pan + i·tilt
        self._seen: list[tuple[complex, complex]] = []  # angles, and the place that they gave
        self._is_tried = self._is_lost = False
        self._focal_length_mm: float | None = None
        self._point(0j)

    def use_lens(self, focal_length_mm: float | None) -> None:
        if focal_length_mm != self._focal_length_mm:
            self._focal_length_mm, self._seen = focal_length_mm, []
            self._is_tried = self._is_lost = False

    def turn(self, seen: Sighting, wanted_px: complex, look: Look, prompt: TurnPrompt) -> None:
        if not self._is_tried:
            start_deg = self._angles_deg
            for axis, name in ((1, "pan"), (1j, "tilt")):
                self._try_axis(start_deg, seen, axis, name, look)
            self._is_tried = True
        if self._is_lost:
            self._point((self._angles_deg + self._seen[-1][0]) / 2)
            return
        angles_deg, places_px = map(np.array, zip(*self._seen, strict=True))
        # A plane through the pointings nearby. The latest counts most, as it shows where the gears' play is.
        offsets = (places_px - wanted_px) / abs(seen.half_frame_px)
        weights = 1 / (0.01 + np.abs(offsets) ** 2)
        weights[-1] *= 2
        terms = np.column_stack([np.ones(len(offsets)), offsets.real, offsets.imag])
        self._point(complex(np.linalg.lstsq(terms * weights[:, None], angles_deg * weights)[0][0]))

    def learn(self, seen: Sighting | None) -> None:
        self._is_lost = seen is None and bool(self._seen)
        if seen:
            self._seen.append((self._angles_deg, seen.place_px))

    def _try_axis(self, start_deg: complex, start: Sighting, axis: complex, name: str, look: Look) -> None:
        room_px = min(start.half_frame_px.real, start.half_frame_px.imag)
        focal_length_px = start.focal_length_px or _LONGEST_FOCAL_LENGTH_PX
        step_deg = axis * math.degrees(math.atan(_TRIAL_SHARE * room_px / focal_length_px))
        for _ in range(_MOST_TRIALS):
            try:
                self._point(start_deg + step_deg)
            except TravelLimitError:
                step_deg /= -2
                continue
            if (seen := look()) is None:  # it began near that edge, or the lens is longer than stated
                step_deg /= -2
            elif abs(seen.place_px - start.place_px) < _LEAST_TRIAL_SHARE * room_px:
                step_deg *= _TRIAL_FACTOR
            else:
                self.learn(seen)
                return
        raise DeviceError(
            f"The head's {name} did not move the reticle across the frame, up to a turn of "
            f"{abs(step_deg):.2g}°. Check its motor, its steps per degree and its travel."
        )

    def _point(self, angles_deg: complex) -> None:
        retrying(lambda: self._head.point(angles_deg.real, angles_deg.imag), self._progress)
        self._angles_deg = angles_deg
