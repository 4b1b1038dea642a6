"""`mtflab doctor`: whether a bench is ready, and the fix for whatever is not."""

import os
import shutil
from pathlib import Path

from mtflab.core.errors import DeviceError
from mtflab.core.paths import nearest_existing
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.bench import Bench, load_bench
from mtflab.devices.driver import Context, Driver
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial.discovery import find_ports
from mtflab.devices.signals import exiting_on_signals
from mtflab.devices.unattended import Unattended

_LEAST_FREE_GB = 1.0
_AMPLE_FREE_GB = 15.0  # the paper's 160 frames at 50 MP, with room to spare


def doctor(
    bench: str | Path = "tethered",
    listing: str | Path | None = None,
    out: str | Path = ".",
    progress: Progress = SILENT,
) -> list[DeviceFinding]:
    """Check that a bench is ready. No frame is taken, no motor moved and no lamp lit.

    Parameters
    ----------
    bench : path or str
        A bench file, or a built-in name.
    listing : path, optional
        A saved `gphoto2 --list-all-config`, to check in place of the devices.
    out : path
        A folder whose disk is checked. Nothing is written in it.
    progress : Progress, optional

    Returns
    -------
    list of Finding
        `acquire` can run if no finding's `status` is `problem`.
    """
    loaded = load_bench(bench)
    context = Context(Unattended(), progress, loaded.focuser.lens_motor_request)
    if listing is not None:
        return loaded.camera.check_listing(Path(listing).expanduser(), context)
    if loaded.simulated:
        return [DeviceFinding("Bench", "ok", "Simulated, so there is no device to check."), _disk(Path(out))]
    with exiting_on_signals(), progress.task("Checking the devices"):
        findings = [one for key, driver in loaded.drivers.items() for one in _checked(key, driver, context)]
    return [*findings, *_other_ports(loaded), _disk(Path(out))]


def _checked(key: str, driver: Driver, context: Context) -> list[DeviceFinding]:
    try:
        return driver.check(context)
    except DeviceError as error:
        return [DeviceFinding(key.capitalize(), "problem", str(error))]


def _other_ports(bench: Bench) -> list[DeviceFinding]:
    used = {os.path.realpath(port) for port in bench.serial_ports.values()}
    findings = []
    for port in find_ports():
        text = f"{port.path} ({port.description}) is not in the bench file"
        if os.path.realpath(port.path) in used:
            continue
        if port.permitted:
            findings.append(DeviceFinding("Serial port", "ok", f"{text}."))
        else:
            fix = "To use it, run `sudo usermod -aG dialout $USER` and log in again."
            findings.append(DeviceFinding("Serial port", "warning", f"{text}, and you may not open it.", fix))
    return findings or [
        DeviceFinding("Serial ports", "ok", f"No {'other ' if used else ''}USB serial port is connected.")
    ]


def _disk(out: Path) -> DeviceFinding:
    folder = nearest_existing(out.expanduser().resolve())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        return DeviceFinding(
            "Disk", "problem", f"{folder} is not a folder that you can write to.", "Choose another --out."
        )
    free_gb = shutil.disk_usage(folder).free / 1e9
    text = f"{free_gb:.1f} GB free in {folder}."
    if free_gb >= _AMPLE_FREE_GB:
        return DeviceFinding("Disk", "ok", text)
    fix = "Free some space or choose another --out; `mtflab acquire --dry-run` says how much a run needs."
    return DeviceFinding("Disk", "problem" if free_gb < _LEAST_FREE_GB else "warning", text, fix)
