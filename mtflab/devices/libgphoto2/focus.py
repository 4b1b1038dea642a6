"""The lens's own focus motor, driven through the camera. One step size serves a whole session."""

import math
import time

from mtflab.config.camera_profile import FocusDrive
from mtflab.core.errors import DeviceError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.devices.errors import ConnectionLostError, TravelLimitError
from mtflab.devices.interfaces import Focuser
from mtflab.devices.libgphoto2 import link as codes
from mtflab.devices.libgphoto2.link import CameraRefusal
from mtflab.devices.libgphoto2.session import CameraSession

_LARGEST_UNITS = 32767  # these drives count in 16 bits
_BUSY_PAUSES = 5  # of `timing.focus_step_s`, before a busy motor is sent more
_CURE = "Put the switches on lens and body at AF, or use `focuser: manual` in the bench file."
_AT_THE_END = "The lens is at the end of its focus travel."


def lens_focuser(session: CameraSession, drive: FocusDrive, step_size: int) -> Focuser:
    kind = {"count": _Counting, "position": _Positioning}.get(drive.kind, _Stepping)
    return kind(session, drive, step_size)


class _Stepping:
    """One write for each step, and no word of an end stop."""

    facts = FocuserFacts()

    def __init__(self, session: CameraSession, drive: FocusDrive, step_size: int) -> None:
        self._session, self._drive, self._size = session, drive, step_size
        self._has_moved = False

    def move(self, steps: int) -> None:
        if steps == 0:  # a Nikon would move by one
            return
        if abs(self._units(steps)) > _LARGEST_UNITS:
            raise TravelLimitError(f"A move of {steps} steps is longer than any lens's travel.")
        if self._drive.live_view:
            self._session.start_live_view()
        self._move(steps)
        self._has_moved = True

    def _units(self, steps: int) -> int:
        return steps * self._size * self._drive.units_per_step

    def _move(self, steps: int) -> None:
        for _ in range(abs(steps)):
            if not self._send(self._drive.label(1 if steps > 0 else -1, self._size)):
                raise ConnectionLostError(
                    "The camera was busy during a focus step, which may or may not have happened. "
                    "If this recurs, raise timing.focus_step_s in a copy of the camera's profile."
                )

    def _send(self, value: str) -> bool:
        """False if the camera was busy. Never repeated: the lens may have moved all the same."""
        connection = self._session.connection
        connection.take_control()
        try:
            connection.link.call("write", self._drive.widget, value)
        except CameraRefusal as refusal:
            if refusal.code == codes.BUSY:
                return False
            # One code stands both for the end stop and for a lens that will not move at all.
            if refusal.code == codes.FOCUS_LIMIT and (self._has_moved or "too small" not in refusal.reason):
                raise TravelLimitError(_AT_THE_END) from None
            larger = " A larger focuser.step_size may also help." if refusal.code == codes.FOCUS_LIMIT else ""
            raise DeviceError(
                f"The camera would not move the focus: {refusal.reason}. {_CURE}{larger}"
            ) from None
        time.sleep(self._session.profile.timing.focus_step_s)  # the camera does not wait for the motor
        return True


class _Counting(_Stepping):
    """libgphoto2 waits one second for the motor and then says "busy", so a long move goes in pieces."""

    facts = FocuserFacts(reports_end_stops=True)

    def __init__(self, session: CameraSession, drive: FocusDrive, step_size: int) -> None:
        super().__init__(session, drive, step_size)
        self._longest_steps = drive.longest_units / abs(self._units(1))

    def _move(self, steps: int) -> None:
        while steps:
            piece = round(steps / math.ceil(abs(steps) / max(self._longest_steps, 1)))
            if not self._send(str(self._units(piece))):
                self._longest_steps = abs(piece) / 2  # this lens is slower than most
                time.sleep(_BUSY_PAUSES * self._session.profile.timing.focus_step_s)
                self._session.connection.read(self._drive.widget)  # which waits while the camera is busy
            self._has_moved = True
            steps -= piece


class _Positioning(_Stepping):
    """The setting is the motor's position. It drifts with temperature, so each move starts from a reading."""

    facts = FocuserFacts(reports_end_stops=True)

    def _move(self, steps: int) -> None:
        start = self._position()
        self._send(str(start + self._units(steps)))
        moved = self._position_once_still() - start
        if moved == 0 and not self._has_moved and not self._moves_back(start, steps):
            raise DeviceError("The lens does not move its focus. Use `focuser: manual` in the bench file.")
        if abs(moved) <= abs(self._units(steps)) - abs(self._units(1)):
            raise TravelLimitError(_AT_THE_END)

    def _moves_back(self, start: int, steps: int) -> bool:
        """Tells a lens at its end stop from one without a motor."""
        self._send(str(start - self._units(steps)))
        moves = self._position_once_still() != start
        self._send(str(start))
        self._position_once_still()
        return moves

    def _position(self) -> int:
        widget = self._session.connection.read(self._drive.widget)
        try:
            return int((widget and widget.value) or "")
        except ValueError:
            raise DeviceError(f"The camera does not tell the lens's focus position. {_CURE}") from None

    def _position_once_still(self) -> int:
        timing, position = self._session.profile.timing, self._position()
        until = time.monotonic() + timing.call_s
        while time.monotonic() < until:
            time.sleep(timing.focus_step_s)
            before, position = position, self._position()
            if position == before:
                break
        return position
