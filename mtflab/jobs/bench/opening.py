"""Turns a bench file into open devices."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import TypeVar

from mtflab.config.bench import Bench, GrblConfig, KoradConfig
from mtflab.core.errors import DeviceError
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.interfaces import Devices, Focuser, Lamp, Operator
from mtflab.devices.manual import AssistedCamera, ManualFocuser, ManualLamp
from mtflab.devices.signals import exiting_on_signals

Device = TypeVar("Device")


@contextmanager
def open_bench(bench: Bench, operator: Operator, progress: Progress = SILENT) -> Iterator[Devices]:
    """Connect and check every device, or raise one `DeviceError` that lists all that failed.

    However the block ends, the lamp's supply goes off and the camera gets its own settings back.
    """
    with exiting_on_signals(), ExitStack() as stack:
        if bench.simulated:
            from mtflab.simulation.bench import simulated_devices

            devices = simulated_devices(bench.simulated, bench.panel, operator)
        else:
            devices = _connect(bench, operator, progress, stack)
        camera = AssistedCamera(devices.camera, operator, progress)
        yield replace(devices, camera=camera, defocus_calibration=bench.defocus_calibration)


def _connect(bench: Bench, operator: Operator, progress: Progress, stack: ExitStack) -> Devices:
    from mtflab.devices.camera.driver import open_camera
    from mtflab.devices.serial.grbl import open_grbl
    from mtflab.devices.serial.jrt import open_jrt
    from mtflab.devices.serial.korad import open_korad

    failures = []

    def enter(name: str, opening: AbstractContextManager[Device]) -> Device | None:
        try:
            return stack.enter_context(opening)
        except DeviceError as error:
            failures.append(f"{name}: {error}")
            return None

    camera = enter("Camera", open_camera(bench, progress))
    focuser: Focuser | None = camera.focuser if camera else None
    if isinstance(bench.focuser, GrblConfig):
        focuser = enter("Focuser", open_grbl(bench.focuser, progress))
    rangefinder = enter("Rangefinder", open_jrt(bench.rangefinder)) if bench.rangefinder else None
    lamp: Lamp | None = ManualLamp(operator, progress)
    if isinstance(bench.lamp, KoradConfig):  # last, so that it is the first to go off
        lamp = enter("Lamp", open_korad(bench.lamp, progress))
    if failures or not camera or not lamp:
        raise DeviceError("\n".join(["The bench is not ready.", *failures]))
    return Devices(
        camera, focuser or ManualFocuser(operator), lamp, operator, rangefinder, focus_by_hand=not focuser
    )
