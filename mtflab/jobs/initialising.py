"""`mtflab init`: a commented bench and protocol for what is connected."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mtflab.config.bench import load_bench
from mtflab.core.atomic import write_atomically
from mtflab.core.builtin import data_folder
from mtflab.core.errors import DeviceError, InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.camera.plan import Plan
from mtflab.devices.camera.session import Session
from mtflab.devices.findings import Finding
from mtflab.devices.serial.discovery import FoundPort, find_ports

_PLAIN_BENCH = data_folder("instruments") / "tethered.yaml"
_STOPS = (2.8, 4.0, 5.6, 8.0)
_BENCH = """\
# With what to measure. Check it with: mtflab doctor --bench bench.yaml
version: 1

# {camera}
camera:
  profile: auto # by make and model; or a built-in name, or the path of your own profile
  # serial: {serial} # only needed when several cameras are connected

# Built in, or a file, or its keys in place: hole_diameter_um, spacing_mm, columns, rows.
panel: bauer2018 # holes of 150 µm, 25 mm apart

# Serial instruments stay off until you fill in their limits, which only you know.
# {ports}

# auto: the lens's own motor where the camera can drive it, else your hand. Also: camera, manual.
# For a GRBL 1.1 rail or focus-ring motor, replace this line with the block below it.
focuser: auto
# focuser:
#   driver: grbl
#   port: {grbl}
#   min_mm: # the ends of its free travel; 0 is where it stands at power-up, unless it is homed
#   max_mm:
#   step_mm: 0.02
#   home: false

# manual: you switch the light. For a Korad-type supply, replace this line with the block below it.
lamp: manual
# lamp:
#   driver: korad
#   port: {korad}
#   volts: # the lamp's rating
#   amps:
#   warm_up_s: 60

# rangefinder:
#   driver: jrt
#   port: {jrt}
#   offset_mm: 0 # how far it stands in front of the sensor
"""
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
class Started:
    bench: Path
    protocol: Path
    findings: tuple[Finding, ...]  # what was found, and what the operator has to change


def init(out: str | Path = ".", progress: Progress = SILENT) -> Started:
    """Write bench.yaml and protocol.yaml. Only reads the camera, and sends nothing to a serial port."""
    out = Path(out).expanduser()
    bench, protocol = out / "bench.yaml", out / "protocol.yaml"
    for path in (bench, protocol):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} already exists. Move it away, or choose another folder with --out.")
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder.")
    plan, serial, has_mirror = None, None, True
    try:
        with (
            progress.task("Looking for a camera"),
            closing(Session(load_bench(_PLAIN_BENCH), progress)) as session,
        ):
            session.inspect()
            plan, serial, method = session.plan, session.connection.serial, session.profile.mirror_lock_up
            has_mirror = bool(method and (method.live_view or method.setting))
            findings = list(plan.findings)
    except DeviceError as error:
        findings = [Finding("Camera", "warning", str(error))]
    ports = find_ports()
    findings += [Finding("Serial port", "ok", _described(port)) for port in ports]
    write_atomically(bench, _bench_text(f"Found: {findings[0].text}" if plan else None, serial, ports))
    write_atomically(protocol, _protocol_text(plan, has_mirror))
    return Started(bench, protocol, tuple(findings))


def _described(port: FoundPort) -> str:
    guess = {"korad": ", probably a Korad-type supply", "grbl": ", an Arduino, which may run GRBL"}
    return f"{port.path} ({port.description}){guess.get(port.likely or '', '')}."


def _bench_text(camera: str | None, serial: str | None, ports: list[FoundPort]) -> str:
    def port_for(driver: str) -> str:
        likely = [port.path for port in ports if port.likely == driver]
        return json.dumps(likely[0]) if len(likely) == 1 else "# its path, such as /dev/ttyUSB0"

    return _BENCH.format(
        camera=camera or "No camera was found when this file was written.",
        serial=json.dumps(serial or "0123456789"),
        ports="\n# ".join(f"Found: {_described(port)}" for port in ports) or "No USB serial port was found.",
        **{driver: port_for(driver) for driver in ("grbl", "korad", "jrt")},
    )


def _protocol_text(plan: Plan | None, has_mirror: bool) -> str:
    aperture, iso = (plan.scales.aperture, plan.scales.iso) if plan else (None, None)
    stops = [stop for stop in _STOPS if not aperture or stop > 1.1 * aperture.values[0]]
    return _PROTOCOL.format(
        apertures=", ".join(["open", *(f"{stop:g}" for stop in stops)]),
        iso=next((int(value) for value in iso.values if value >= 100), 100) if iso else 100,
        lock_up=str(has_mirror).lower(),
    )
