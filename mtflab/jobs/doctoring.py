"""`mtflab doctor`: whether a bench is ready, and the fix for whatever is not."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from mtflab.config.bench import Bench, GrblConfig, JrtConfig, KoradConfig, SerialDevice, load_bench
from mtflab.config.camera_profile import profile_for
from mtflab.core.errors import DeviceError
from mtflab.core.paths import nearest_existing
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.camera.listing import Listing
from mtflab.devices.camera.plan import make_plan
from mtflab.devices.camera.session import Session
from mtflab.devices.camera.widgets import make_and_model
from mtflab.devices.findings import Finding
from mtflab.devices.serial.discovery import find_ports
from mtflab.devices.serial.grbl import open_controller
from mtflab.devices.serial.jrt import open_jrt
from mtflab.devices.serial.korad import open_supply
from mtflab.devices.signals import exiting_on_signals

_LEAST_FREE_GB = 1.0
_AMPLE_FREE_GB = 15.0  # the paper's 160 frames at 50 MP, with room to spare


def doctor(
    bench: str | Path = "tethered",
    listing: str | Path | None = None,
    out: str | Path = ".",
    progress: Progress = SILENT,
) -> list[Finding]:
    """Check the bench's devices and the disk under `out`, or only a saved `gphoto2 --list-all-config`.

    `acquire` can run if no finding's status is "problem". Takes no frame, moves no motor and lights no lamp.
    """
    loaded = load_bench(bench)
    if listing is not None:
        saved = Listing(Path(listing).expanduser())
        profile = loaded.camera.profile or profile_for(make_and_model(saved.widgets))
        return list(make_plan(saved.in_english(profile), profile, loaded).findings)
    if loaded.simulated:
        return [Finding("Bench", "ok", "Simulated, so there is no device to check."), _disk(Path(out))]
    with exiting_on_signals():
        findings = _attempt("Camera", progress, lambda: _camera(loaded, progress))
        for key, device in loaded.serial_devices().items():
            findings += _serial_device(key.capitalize(), device, progress)
    return [*findings, *_other_ports(loaded), _disk(Path(out))]


def _attempt(topic: str, progress: Progress, check: Callable[[], list[Finding]]) -> list[Finding]:
    try:
        with progress.task(f"Checking the {topic.lower()}"):
            return check()
    except DeviceError as error:
        return [Finding(topic, "problem", str(error))]


def _camera(bench: Bench, progress: Progress) -> list[Finding]:
    with closing(Session(bench, progress)) as session:
        return session.prepare()


def _serial_device(topic: str, device: SerialDevice, progress: Progress) -> list[Finding]:
    return _attempt(topic, progress, lambda: [Finding(topic, "ok", f"{_probe(device)}, on {device.port}.")])


def _probe(device: SerialDevice) -> str:
    if isinstance(device, GrblConfig):
        with open_controller(device) as controller:
            controller.greet()
            if device.home:
                return "GRBL, to be homed when a run starts"
            return f"GRBL at {controller.position_within_limits_mm():g} mm"
    if isinstance(device, KoradConfig):
        with open_supply(device) as supply:
            return f"{supply.identify()}, with its output {'on' if supply.output_is_on() else 'off'}"
    assert isinstance(device, JrtConfig)
    with open_jrt(device) as rangefinder:
        return f"The panel is {rangefinder.distance_mm():.0f} mm from the sensor"


def _other_ports(bench: Bench) -> list[Finding]:
    used = {os.path.realpath(device.port) for device in bench.serial_devices().values()}
    findings = []
    for port in find_ports():
        text = f"{port.path} ({port.description}) is not in the bench file"
        if os.path.realpath(port.path) in used:
            continue
        if port.permitted:
            findings.append(Finding("Serial port", "ok", f"{text}."))
        else:
            fix = "To use it, run `sudo usermod -aG dialout $USER` and log in again."
            findings.append(Finding("Serial port", "warning", f"{text}, and you may not open it.", fix))
    return findings or [
        Finding("Serial ports", "ok", f"No {'other ' if used else ''}USB serial port is connected.")
    ]


def _disk(out: Path) -> Finding:
    folder = nearest_existing(out.expanduser().resolve())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        return Finding(
            "Disk", "problem", f"{folder} is not a folder that you can write to.", "Choose another --out."
        )
    free_gb = shutil.disk_usage(folder).free / 1e9
    text = f"{free_gb:.1f} GB free in {folder}."
    if free_gb >= _AMPLE_FREE_GB:
        return Finding("Disk", "ok", text)
    fix = "Free some space or choose another --out; `mtflab acquire --dry-run` says how much a run needs."
    return Finding("Disk", "problem" if free_gb < _LEAST_FREE_GB else "warning", text, fix)
