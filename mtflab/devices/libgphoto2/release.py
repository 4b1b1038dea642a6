"""One release of the shutter, from clearing out old events to the downloaded files."""

from contextlib import suppress
from pathlib import PurePosixPath

from mtflab.core.errors import DeviceError
from mtflab.devices.errors import ConnectionLostError, RetryableError
from mtflab.devices.interfaces import Capture
from mtflab.devices.libgphoto2 import link as codes
from mtflab.devices.libgphoto2.connection import ATTEMPTS
from mtflab.devices.libgphoto2.link import CameraRefusal
from mtflab.devices.libgphoto2.plan import WITHOUT_TETHERING
from mtflab.devices.libgphoto2.session import CameraSession
from mtflab.frames.formats import RAW_SUFFIXES, is_cut_short, suffix_of

_MOST_FILES = 6  # of one release; more means a burst


class ShutterRelease:
    def __init__(self, session: CameraSession) -> None:
        self._session = session
        self._pairs = True  # whether to wait for a second file; the first release tells

    def release(self, duration_s: float) -> Capture:
        """`duration_s` is the exposure with any delay before it."""
        session = self._session
        for path in self._new_files(0):  # not of this release, and a full buffer would block it
            if self._in_buffer(path):
                with suppress(CameraRefusal):
                    self._fetch(path)
        reopened = False
        for attempt in range(ATTEMPTS):
            try:
                return self._collect(self._fire(duration_s))
            except CameraRefusal as refusal:
                if refusal.code in codes.STORE_FULL and reopened:
                    raise DeviceError("The camera's card is full. Put in one with free space.") from None
                if refusal.code == codes.UNSUPPORTED:
                    raise DeviceError(
                        "The camera cannot be released over USB in this mode. Set its USB mode to PC Remote "
                        f"or tethered shooting. {WITHOUT_TETHERING}"
                    ) from None
                last = refusal
            if last.code in codes.STORE_FULL:  # when it is the buffer that is full, a new session empties it
                session.reconnect(session.profile.timing.reconnect_s)
                reopened = True
            elif attempt < ATTEMPTS - 1:
                session.connection.back_off(attempt)
        raise DeviceError(
            f"The camera would not release: {last.reason}. {session.profile.release_fix}".strip()
        )

    def _fire(self, duration_s: float) -> list[PurePosixPath]:
        """Raises `CameraRefusal` only after waiting long enough to know that no frame was taken."""
        session, timing = self._session, self._session.profile.timing
        link = session.connection.link
        try:
            if not session.plan.button:
                # Twice the exposure, for long-exposure noise reduction.
                return [PurePosixPath(*link.call("capture", extra_s=2 * duration_s + timing.transfer_s))]
            link.call("press", *session.plan.button)
        except CameraRefusal as refusal:
            if refusal.code not in codes.STORE_FULL and (
                late := self._new_files(2 * duration_s + timing.twin_s)
            ):
                return late
            raise
        if paths := self._new_files(2 * duration_s + timing.file_s):
            return paths
        raise RetryableError(
            f"The camera took the release but sent no frame. {session.profile.release_fix}".strip()
        )

    def _collect(self, paths: list[PurePosixPath]) -> Capture:
        """The other file of a RAW+JPEG pair only ever comes as an event, before or after the first."""
        timing = self._session.profile.timing
        files: dict[str, bytes] = {}
        seen: set[PurePosixPath] = set()
        while paths:
            for path in dict.fromkeys(paths):
                seen.add(path)
                if len(seen) > _MOST_FILES:
                    raise DeviceError(
                        "One release gave a burst of frames. Set the drive mode to single shots."
                    )
                try:
                    content = self._fetch(path)
                except CameraRefusal as refusal:
                    raise RetryableError(f"{path.name} could not be downloaded: {refusal.reason}.") from None
                if not content:
                    raise RetryableError(f"{path.name} came empty. Try another USB cable or port, or card.")
                files.setdefault(suffix_of(content) or "", content)
            if not any(suffix in RAW_SUFFIXES for suffix in files):
                wait_s = timing.file_s
            else:
                wait_s = timing.twin_s if self._pairs and len(files) < 2 else 0
            paths = [path for path in self._new_files(wait_s) if path not in seen]
        self._pairs = len(files) > 1
        suffix = next((suffix for suffix in files if suffix in RAW_SUFFIXES), None)
        if suffix is None:
            kinds = " and ".join(
                f"a {suffix[1:].upper()}" if suffix else "an unknown kind of" for suffix in files
            )
            raise DeviceError(
                f"The camera sent {kinds} file and no RAW. Set the image quality to RAW in its menu, "
                "and also any setting for which file is sent to the computer."
            )
        raw = files.pop(suffix)
        if is_cut_short(raw, suffix):
            raise RetryableError("The camera sent an incomplete RAW file. Try another USB cable or port.")
        return Capture(raw, suffix, {other: content for other, content in files.items() if other})

    def _new_files(self, wait_s: float) -> list[PurePosixPath]:
        """A poll that fails loses nothing, so it is simply made again."""
        connection = self._session.connection
        for attempt in range(ATTEMPTS):
            try:
                return [
                    PurePosixPath(*one) for one in connection.link.call("new_files", wait_s, extra_s=wait_s)
                ]
            except CameraRefusal as refusal:
                reason = refusal.reason
                connection.back_off(attempt)
        connection.link.close()
        raise ConnectionLostError(
            f"The camera will not tell of new frames: {reason}. Leave any menu or playback on it, and switch "
            "it off and on."
        )

    def _fetch(self, path: PurePosixPath) -> bytes:
        connection = self._session.connection
        for attempt in range(ATTEMPTS):
            content = connection.patiently(
                "download", str(path.parent), path.name, extra_s=self._session.profile.timing.transfer_s
            )
            if content:
                break
            connection.back_off(attempt)  # some bodies announce a file before they have written it
        if self._in_buffer(path):
            with suppress(CameraRefusal):  # some bodies drop the file themselves once it is fetched
                connection.patiently("delete", str(path.parent), path.name)
        return content

    def _in_buffer(self, path: PurePosixPath) -> bool:
        """Whatever a profile says, nothing among a card's pictures is ever deleted."""
        on_card = "DCIM" in str(path).upper()
        return not on_card and any(
            path.match(pattern) for pattern in self._session.profile.buffer_files if pattern
        )
