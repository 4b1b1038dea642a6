"""`acquire --dry-run`."""

from dataclasses import replace
from pathlib import Path

from mtflab.acquisition.plan import Plan, make_plan
from mtflab.config.protocol import load_protocol
from mtflab.core.errors import InputError
from mtflab.core.sensor_size import SensorSize
from mtflab.devices.bench import load_bench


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
    size = SensorSize.stated(sensor, pixel_pitch)
    make_plan(recipe, equipment, None)
    try:
        planned = make_plan(recipe, equipment, size)
    except InputError as error:  # what is left depends on the sensor
        raise InputError(f"{error} {size.assumption}") from None
    return replace(planned, notes=(*planned.notes, size.assumption))


def check_files(protocol: str | Path, bench: str | Path) -> None:
    """Refuses what a real run would, as far as its two files tell."""
    make_plan(load_protocol(protocol), load_bench(bench), None)
