"""Releases the shutter and has the frame kept, whatever interrupts."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mtflab.acquisition.steps import Step
from mtflab.config.protocol import Protocol
from mtflab.core.errors import DeviceError
from mtflab.core.progress import Progress
from mtflab.devices.errors import RetryableError
from mtflab.devices.interfaces import Camera, Capture, Devices, Settings
from mtflab.frames.decode import FrameError, read_frame
from mtflab.frames.frame import Frame

RETRY_PAUSES_S = (0.2, 1.0, 3.0)

Answer = TypeVar("Answer")


def retrying(call: Callable[[], Answer], progress: Progress) -> Answer:
    """Repeats a device call only after the one error that says that nothing happened."""
    pauses_s = iter(RETRY_PAUSES_S)
    while True:
        try:
            return call()
        except RetryableError as error:
            pause_s = next(pauses_s, None)
            if pause_s is None:
                raise DeviceError(f"{error} (Tried {len(RETRY_PAUSES_S) + 1} times.)") from error
            progress.note(f"{error} Trying again.")
            time.sleep(pause_s)


@contextmanager
def uninterrupted(progress: Progress) -> Iterator[None]:
    """A first Ctrl-C waits for the end of the block. A second one does not."""
    ours = threading.current_thread() is threading.main_thread()
    if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = threading.Event()

    def defer(number: int, frame: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        progress.note("Stopping after this frame. Press Ctrl-C again to stop at once.")

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed.is_set():  # also in place of a device error, which would be retried
            raise KeyboardInterrupt


@dataclass
class Shutter:
    camera: Camera
    keep: Callable[[Capture, Step], Path]  # stores the files, and says where the RAW is
    iso: int
    progress: Progress
    mirror_lock_up: bool = False
    pitch_um: float | None = None

    def release(self, step: Step) -> Path:
        settings = Settings(step.f_number, step.exposure_s, self.iso, self.mirror_lock_up)
        retrying(lambda: self.camera.configure(settings), self.progress)
        return retrying(lambda: self._capture(step), self.progress)

    def look(self, step: Step) -> Frame:
        try:
            return read_frame(self.release(step), self.pitch_um)
        except FrameError as error:
            raise DeviceError(f"The camera's frame {error.reason}.") from error

    def _capture(self, step: Step) -> Path:
        with uninterrupted(self.progress):
            return self.keep(self.camera.capture(), step)


@contextmanager
def passing_shutter(
    devices: Devices, protocol: Protocol, pitch_um: float | None, progress: Progress
) -> Iterator[Shutter]:
    """Keeps each frame only until the next."""
    with tempfile.TemporaryDirectory(prefix="mtflab-") as folder:

        def keep(capture: Capture, step: Step) -> Path:
            path = Path(folder) / f"frame{capture.suffix}"
            path.unlink(missing_ok=True)  # an earlier frame may still be mapped into memory
            path.write_bytes(capture.raw)
            return path

        yield Shutter(devices.camera, keep, protocol.iso, progress, protocol.mirror_lock_up, pitch_um)
