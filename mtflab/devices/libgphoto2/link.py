"""Starts the camera process and calls into it, each call under a deadline."""

import os
import socket
import subprocess
from contextlib import suppress
from typing import Any

from mtflab.config.camera_profile import Timing
from mtflab.core.errors import DeviceError
from mtflab.devices.children import start_module
from mtflab.devices.errors import ConnectionLostError
from mtflab.devices.libgphoto2.wire import receive, send

UNSPECIFIED = -1
REFUSED = -2  # also "no such setting"
UNSUPPORTED = -6
BUSY = -110
FOCUS_LIMIT = -113
STORE_FULL = (-3, -115)
HELD_ELSEWHERE = (-53, -60)
_GONE = (-7, -10, -34, -35, -52, -105)

INSTALL = "Run: pip install --upgrade gphoto2"
_NO_WHEEL = "(where it has no wheel, as on Windows, use a watched folder: see docs/how-to/any-camera.md)"
_RECONNECT = (
    "Check the cable and the battery, turn the camera's auto power-off off, and switch it off and on."
)


class CameraRefusal(DeviceError):
    """An error from libgphoto2 that leaves the connection usable."""

    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, f"{reason.strip().rstrip('.')} (libgphoto2 error {code})"
        super().__init__(f"The camera answered: {self.reason}.")


class Link:
    """One child process. After a `ConnectionLostError` it is gone, and a new `Link` is needed."""

    def __init__(self, timing: Timing) -> None:
        if os.name != "posix":
            raise DeviceError(
                "Tethering needs libgphoto2, which runs on Linux and macOS only. "
                "Use the maker's tethering program with `camera: {driver: folder, path: DIR}`."
            )
        self.timing, self.was_interrupted = timing, False
        self._connection, theirs = socket.socketpair()
        with theirs:
            self._process = start_module(
                f"{__package__}.worker", theirs.fileno(), os.getpid(), descriptors=[theirs.fileno()]
            )
        self.gphoto2_version: str = self.call("version", extra_s=Timing().call_s)

    @property
    def alive(self) -> bool:
        return self._connection.fileno() >= 0

    def call(self, name: str, *arguments: Any, extra_s: float = 0.0) -> Any:
        """Run a method of `Worker`, allowing `extra_s` beyond the usual deadline."""
        deadline_s = self.timing.call_s + extra_s
        request = {"call": name, "arguments": arguments, "deadline_s": deadline_s}
        try:
            with suppress(BrokenPipeError):  # its last words may be waiting
                send(self._connection, request | {"keep_awake_s": self.timing.keep_awake_s})
            reply, content = receive(self._connection, deadline_s)
        except TimeoutError:
            self._kill()
            raise ConnectionLostError(
                f"The camera did not answer within {deadline_s:.0f} s. {_RECONNECT}"
            ) from None
        except (EOFError, OSError):
            self._kill()
            raise ConnectionLostError(f"libgphoto2 crashed or hung, and was stopped. {_RECONNECT}") from None
        except BaseException:  # interrupted: a late reply would be taken for the next call's
            self.was_interrupted = True
            self._kill()
            raise
        if "missing" in reply:
            self._kill()
            raise DeviceError(
                f"Tethering needs the gphoto2 package ({reply['missing']}). {INSTALL} {_NO_WHEEL}"
            )
        if "code" in reply:
            refusal = CameraRefusal(reply["code"], reply["reason"])
            if refusal.code in _GONE:
                self._kill()
                raise ConnectionLostError(f"The camera dropped out: {refusal.reason}. {_RECONNECT}")
            raise refusal
        return reply.get("result", content)

    def close(self) -> None:
        try:
            with suppress(DeviceError):
                if self.alive:
                    self.call("close")
        finally:
            self._kill()

    def _kill(self) -> None:
        self._connection.close()
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # a process stuck in the USB driver cannot be reaped
            self._process.wait(5)
