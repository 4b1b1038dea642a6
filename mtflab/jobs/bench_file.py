"""`mtflab init`: a commented bench and protocol for what is connected."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mtflab.core.errors import DeviceError
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.driver import (
    CameraDriver,
    Context,
    Driver,
    FocuserDriver,
    HeadDriver,
    LampDriver,
    LensMotorRequest,
    RangefinderDriver,
)
from mtflab.devices.drivers.gphoto2 import Gphoto2Driver
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.libgphoto2.plan import SettingsPlan
from mtflab.devices.libgphoto2.session import CameraSession
from mtflab.devices.registry import drivers_for, name_of
from mtflab.devices.serial.discovery import FoundPort, find_ports
from mtflab.devices.unattended import Unattended
from mtflab.jobs.output.placing import check_free, nothing, write_files

_CURE = "Move it away, or choose another folder with --out."
_STOPS = (2.8, 4.0, 5.6, 8.0)
_BENCH = """\
# With what to measure. Check it with: mtflab doctor --bench bench.yaml
version: 1

# {camera}
camera:
  profile: auto # by make and model; or a built-in name, or the path of your own profile
  # serial: {serial} # only needed when several cameras are connected
{cameras}
# Built in, or a file, or its keys in place: hole_diameter_um, spacing_mm, columns, rows.
panel: bauer2018 # holes of 150 µm, 25 mm apart
# To measure on the printed chart instead, describe it:
# chart: {{period_mm: 40, columns: 20, rows: 14, dpi: 600}}

# To use another device, put its block in the place of the key above it.
# Serial instruments stay off until you fill in their limits, which only you know.
# {ports}

# auto: the lens's own motor where the camera can drive it, else your hand. Also: camera, manual.
focuser: auto
{focusers}
# manual: you switch the light.
lamp: manual
{lamps}
{rangefinders}
{heads}"""
_PROTOCOL = """\
# What to measure. See what it would do with: mtflab acquire protocol.yaml --bench bench.yaml --dry-run
version: 1

apertures: [{apertures}] # `open` is the lens's widest; any that it lacks are skipped
iso: {iso}
exposures: auto # or a list, such as [1/30, 1/8, 0.5s]
frames: 4 # for each exposure
focus: auto # or manual (you focus on a meter), or keep
mirror_lock_up: {lock_up}
dark_frames: 0 # for each exposure, with the lamp off
"""


@dataclass(frozen=True)
class WrittenBench:
    bench: Path
    protocol: Path
    findings: tuple[DeviceFinding, ...]  # what was found, and what the operator has to change


def init(out: str | Path = ".", progress: Progress = SILENT) -> WrittenBench:
    """Write bench.yaml and protocol.yaml for what is connected.

    The camera is only read, and nothing is sent to a serial port.

    Parameters
    ----------
    out : path
        A folder that holds neither file yet.
    progress : Progress, optional

    Returns
    -------
    WrittenBench
        The paths `bench` and `protocol`, and the `findings`.
    """
    out = Path(out).expanduser()
    bench, protocol = out / "bench.yaml", out / "protocol.yaml"
    check_writable(out)
    check_free((bench, protocol), nothing, _CURE)
    plan, serial, has_mirror = None, None, True
    try:
        with (
            progress.task("Looking for a camera"),
            closing(
                CameraSession(Gphoto2Driver(), Context(Unattended(), progress, LensMotorRequest()))
            ) as session,
        ):
            session.inspect()
            plan, serial, method = session.plan, session.connection.serial, session.profile.mirror_lock_up
            has_mirror = bool(method and (method.live_view or method.setting))
            findings = list(plan.findings)
    except DeviceError as error:
        findings = [DeviceFinding("Camera", "warning", str(error))]
    ports = find_ports()
    findings += [DeviceFinding("Serial port", "ok", _described(port)) for port in ports]
    texts = {
        bench.name: _bench_text(f"Found: {findings[0].text}" if plan else None, serial, ports),
        protocol.name: _protocol_text(plan, has_mirror),
    }
    write_files(out, texts, nothing, _CURE)
    return WrittenBench(bench, protocol, tuple(findings))


def _described(port: FoundPort) -> str:
    guesses = (driver.guess(*port.usb_identity) for driver in drivers_for(Driver))
    return ", ".join([f"{port.path} ({port.description})", *filter(None, guesses)]) + "."


def _bench_text(camera: str | None, serial: str | None, ports: list[FoundPort]) -> str:
    return _BENCH.format(
        camera=camera or "No camera was found when this file was written.",
        serial=json.dumps(serial or "0123456789"),
        ports="\n# ".join(f"Found: {_described(port)}" for port in ports) or "No USB serial port was found.",
        cameras=_examples("camera", drivers_for(CameraDriver), ports),
        focusers=_examples("focuser", drivers_for(FocuserDriver), ports),
        lamps=_examples("lamp", drivers_for(LampDriver), ports),
        heads=_examples("head", drivers_for(HeadDriver), ports),
        rangefinders=_examples("rangefinder", drivers_for(RangefinderDriver), ports),
    )


def _examples(key: str, drivers: Sequence[type[Driver]], ports: list[FoundPort]) -> str:
    """A commented block for each driver that has keys to fill in."""
    lines = []
    for driver in (one for one in drivers if one.summary):
        likely = [port.path for port in ports if driver.guess(*port.usb_identity)]
        port = json.dumps(likely[0]) if len(likely) == 1 else "# its path, such as /dev/ttyUSB0"
        keys = [f"driver: {name_of(driver)}", *driver.example.replace("{port}", port).splitlines()]
        lines += [f"For {driver.summary}:", f"{key}:", *(f"  {line}" for line in keys)]
    return "".join(f"# {line}\n" for line in lines)


def _protocol_text(plan: SettingsPlan | None, has_mirror: bool) -> str:
    aperture, iso = (plan.scales.aperture, plan.scales.iso) if plan else (None, None)
    stops = [stop for stop in _STOPS if not aperture or stop > 1.1 * aperture.values[0]]
    return _PROTOCOL.format(
        apertures=", ".join(["open", *(f"{stop:g}" for stop in stops)]),
        iso=next((int(value) for value in iso.values if value >= 100), 100) if iso else 100,
        lock_up=str(has_mirror).lower(),
    )
