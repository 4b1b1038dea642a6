"""A resumed run must be the same protocol, on the same camera, with the same lens."""

from dataclasses import replace
from typing import Any

from mtflab.config.protocol import Protocol
from mtflab.core.errors import InputError
from mtflab.core.identity import Aspect, Identity
from mtflab.core.matching import SAME_ZOOM_POSITION
from mtflab.devices.bench import Bench
from mtflab.devices.interfaces import CameraInfo
from mtflab.frames.exif import read_shot
from mtflab.runs.reading import Run
from mtflab.runs.records import FrameRecord, Header

# Raising a limit is how a failed search is cured, and changes nothing that was measured.
_FREE_TO_CHANGE: dict[str, Any] = {
    "name": True,
    "description": True,
    "panel": True,
    "longest_exposure": True,
    "check_alignment": True,
    "focus": {"first_move_steps", "backlash_steps", "most_frames"},
}


def check_same_request(header: Header, protocol: Protocol, bench: Bench, labels: dict[str, Any]) -> None:
    """Labels that are not given again are taken from the run."""
    before, now = (
        one.model_dump(mode="json", exclude=_FREE_TO_CHANGE) for one in (header.protocol, protocol)
    )
    changed = [f"{key} was {before[key]} and is now {now[key]}" for key in now if before[key] != now[key]]
    if changed:
        raise InputError(
            f"This is not the protocol that the run began with ('{header.protocol.name}'): "
            f"{'; '.join(changed)}. Give the original, or start a new run with another --out."
        )
    if (bench.printed_chart != header.chart) if header.chart else (bench.panel != header.panel):
        raise InputError(
            f"This is not the {protocol.target} that the run began with. Start a new run with another --out."
        )
    for name, given in labels.items():
        if given not in (None, getattr(header, name)):
            raise InputError(
                f"The run's {name.replace('_', ' ')} is {getattr(header, name)!r}, not {given!r}. "
                "Leave the option out to resume, or start a new run with another --out."
            )


def check_same_camera(header: Header, camera: CameraInfo) -> None:
    before = Identity(
        lens_model=header.lens, camera_model=header.camera_model, camera_serial=header.camera_serial
    )
    _check(before, Identity(lens_model=camera.lens, camera_model=camera.model, camera_serial=camera.serial))


def has_lens_serial(run: Run) -> bool:
    """Then `check_same_shot` tells one copy from another."""
    first = next((frame for frame in run.frames if frame.role == "panel"), None)
    return bool(first and _identity(run, first).known(Aspect.LENS_SERIAL))


def check_same_shot(run: Run, raw: bytes, focal_length_mm: float | None) -> None:
    """Only a frame's EXIF has the lens's serial number, and on many cameras even its name."""
    earlier = [frame for frame in run.frames if frame.role == "panel"]
    if not earlier:
        return
    record = next((frame for frame in earlier if frame.focal_length_mm == focal_length_mm), earlier[0])
    before, now = _identity(run, record), read_shot(raw).identity
    if before.known(Aspect.LENS_SERIAL) and not now.known(Aspect.LENS_SERIAL):
        now = replace(now, lens_serial="unknown")
    # A zoom's position is checked against the protocol's.
    _check(before, now if focal_length_mm is None else replace(now, focal_length_mm=None))


def _identity(run: Run, frame: FrameRecord) -> Identity:
    return read_shot(run.path(frame).read_bytes()).identity


def _check(before: Identity, now: Identity) -> None:
    for aspect, was, is_now in before.differences(now, focal_tolerance=SAME_ZOOM_POSITION):
        raise InputError(
            f"The run began with the {aspect} {was!r}, and this is {is_now!r}. "
            "Put the original back, or start a new run with another --out."
        )
