"""`acquire --dry-run`."""

import re
from dataclasses import replace
from pathlib import Path

from mtflab.acquisition.framing import SensorSize
from mtflab.acquisition.plan import Plan, make_plan
from mtflab.config.protocol import load_protocol
from mtflab.core.errors import InputError
from mtflab.devices.bench import load_bench

_FULL_FRAME_WIDTH_UM = 36_000


def plan(
    protocol: str | Path, bench: str | Path, *, sensor: str | None = None, pixel_pitch: float | None = None
) -> Plan:
    """Say what `acquire` would do, without opening any device.

    Parameters
    ----------
    protocol, bench : path or str
        YAML files, or built-in names.
    sensor : str, optional
        The camera's size in pixels, such as `6000x4000`.
    pixel_pitch : float, optional
        In µm.

    Returns
    -------
    Plan
        The steps, shutter count, time, disk space and geometry.
    """
    recipe, equipment = load_protocol(protocol), load_bench(bench)
    if equipment.simulated:
        return make_plan(recipe, equipment, None)
    size = _sensor_size(sensor) if sensor else SensorSize()
    if pixel_pitch is not None:
        if not 0 < pixel_pitch < 100:
            raise InputError(f"--pixel-pitch is in µm, and cannot be {pixel_pitch:g}.")
        size = replace(size, pitch_um=pixel_pitch)
    assumed = (
        f"The camera is taken to have {size.width_px}x{size.height_px} pixels of {size.pitch_um:.3g} µm. "
        "--sensor and --pixel-pitch change that."
    )
    make_plan(recipe, equipment, None)
    try:
        planned = make_plan(recipe, equipment, size)
    except InputError as error:  # what is left depends on the sensor
        raise InputError(f"{error} {assumed}") from None
    return replace(planned, notes=(*planned.notes, assumed))


def check_files(protocol: str | Path, bench: str | Path) -> None:
    """Refuses what a real run would, as far as its two files tell."""
    make_plan(load_protocol(protocol), load_bench(bench), None)


def _sensor_size(text: str) -> SensorSize:
    if not (match := re.fullmatch(r"\s*([1-9]\d{1,4})\s*[x×X]\s*([1-9]\d{1,4})\s*", text)):
        raise InputError(f"'{text}' is not a sensor's size in pixels. Write it like 6000x4000.")
    height_px, width_px = sorted(map(int, match.groups()))
    return SensorSize(width_px, height_px, _FULL_FRAME_WIDTH_UM / width_px)
