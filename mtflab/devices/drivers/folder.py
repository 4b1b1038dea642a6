"""`folder`: frames that a maker's tethering program, or the operator, drops into a folder."""

import hashlib
import math
import os
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from mtflab.config.model import file_folder
from mtflab.core.errors import DeviceError
from mtflab.core.progress import Progress
from mtflab.devices.driver import Context, OpenCamera
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.frame_files import FileCameraDriver, in_bench_terms
from mtflab.devices.interfaces import CameraInfo, Capture, Settings

MOST_FILES = 50_000
_LARGEST_FILE_BYTES = 2**31  # a video, not a frame
_POLL_S = 0.05
_COMPLAINT_S = 5.0  # by then the RAW of a pair has followed its JPEG


class FolderDriver(FileCameraDriver):
    driver: Literal["folder"] = "folder"
    path: Path
    settle_s: float = Field(1, ge=0, le=60)
    timeout_s: float = Field(600, gt=0, le=86_400)
    summary = "frames that another program, or you, put into a folder"
    example = "path: incoming"

    @field_validator("path")
    @classmethod
    def _beside_the_bench_file(cls, path: Path, info: ValidationInfo) -> Path:
        return file_folder(info) / path.expanduser()

    def open(self, context: Context) -> AbstractContextManager[OpenCamera]:
        _scan(self.path)
        return nullcontext(OpenCamera(FolderCamera(self, context.progress)))

    def check(self, context: Context) -> list[DeviceFinding]:
        text = f"New frames are awaited in {self.path}. Its {len(_scan(self.path))} files are left alone."
        return [DeviceFinding("Camera", "ok", text), *self.asked_of_the_operator(self.offered)]


class _Stamp(NamedTuple):
    """Changes while a file is written, and survives its renaming."""

    modified_ns: int
    size: int
    inode: int


class _Arrivals:
    """The files that appear in a folder, or change, from now on."""

    def __init__(self, folder: Path, settle_s: float) -> None:
        self._folder, self._settle_s, self._pause_s = folder, settle_s, _POLL_S
        self.known = set(_scan(folder).values())
        self._first_seen: dict[_Stamp, float] = {}

    def settled(self) -> list[tuple[Path, _Stamp]]:
        """After a pause, those that have been unchanged for long enough, the latest first."""
        time.sleep(self._pause_s)
        now = time.monotonic()
        new = {path: stamp for path, stamp in _scan(self._folder).items() if stamp not in self.known}
        self._pause_s = max(_POLL_S, 2 * (time.monotonic() - now))
        ages_s = {path: now - self._first_seen.setdefault(stamp, now) for path, stamp in new.items()}
        latest_first = sorted(new.items(), key=lambda entry: entry[1], reverse=True)
        return [(path, stamp) for path, stamp in latest_first if ages_s[path] > self._settle_s]


class FolderCamera:
    """Only a file that appears after it was asked for counts: any other shows the bench as it was before."""

    def __init__(self, config: FolderDriver, progress: Progress) -> None:
        self._config, self._progress = config, progress
        self._checksums: set[bytes] = set()
        self._stems: set[str] = set()

    def describe(self) -> CameraInfo:
        return self._config.offered

    def configure(self, settings: Settings) -> Settings:
        return settings

    def capture(self) -> Capture:
        from mtflab.frames.decode import FrameError

        config, began = self._config, time.monotonic()
        arrivals = _Arrivals(config.path, config.settle_s)
        self._progress.note(f"Take a frame now. It is awaited in {config.path}.")
        refusal, tell_at = "", math.inf
        while time.monotonic() < began + config.timeout_s:
            for path, stamp in arrivals.settled():
                try:
                    if capture := self._take(path, stamp):
                        return capture
                except PermissionError:  # Windows keeps a file from others while it is written
                    refusal = f" {path.name} may not be read."
                    continue
                except FrameError as error:  # it may yet be finished, or be the JPEG of a pair
                    if path.stem not in self._stems:
                        refusal = f" {path.name} {in_bench_terms(error.reason)}."
                        tell_at = time.monotonic() + _COMPLAINT_S
                arrivals.known.add(stamp)
            if time.monotonic() > tell_at:
                self._progress.note(f"Still waiting.{refusal}")
                tell_at = math.inf
        raise DeviceError(
            f"No frame came to {config.path} within {config.timeout_s:g} s. Check where the tethering "
            f"program saves its files, or raise camera.timeout_s.{refusal}"
        )

    def _take(self, path: Path, stamp: _Stamp) -> Capture | None:
        """What is checked is a copy, which its writer cannot change meanwhile."""
        try:
            content = path.read_bytes()
            if _stamp(path) != stamp:
                return None
        except FileNotFoundError:
            return None
        if (checksum := hashlib.sha256(content).digest()) in self._checksums:  # a backup of an earlier frame
            return None
        with tempfile.TemporaryDirectory(prefix="mtflab-") as folder:
            copy = Path(folder, f"frame{path.suffix}")
            copy.write_bytes(content)
            capture = self._config.capture_of(copy)
        self._checksums.add(checksum)
        self._stems.add(path.stem)
        return capture


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return _Stamp(status.st_mtime_ns, status.st_size, status.st_ino)


def _scan(folder: Path) -> dict[Path, _Stamp]:
    """With subfolders, which tethering programs make for each day."""
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
        raise DeviceError(f"{folder} is not a folder that you can read. Make it, or change camera.path.")
    found, count = {}, 0
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if (count := count + len(names) + len(subfolders)) > MOST_FILES:
            raise DeviceError(
                f"{folder} holds over {MOST_FILES:,} files. Give camera.path a folder of its own."
            )
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            with suppress(OSError):  # it has just been renamed
                if 0 < (stamp := _stamp(path)).size < _LARGEST_FILE_BYTES:
                    found[path] = stamp
    return found
