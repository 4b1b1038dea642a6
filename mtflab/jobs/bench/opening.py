"""Turns a bench file into open devices."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import TypeVar

from mtflab.config.protocol import Protocol, Target
from mtflab.core.errors import DeviceError, InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.bench import Bench
from mtflab.devices.driver import Context
from mtflab.devices.interfaces import Devices, Operator
from mtflab.devices.manual import AssistedCamera, ManualFocuser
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
            devices = replace(devices, camera=AssistedCamera(devices.camera, operator, progress))
        else:
            devices = _connect(bench, Context(operator, progress, bench.focuser.lens_motor_request), stack)
        yield replace(devices, defocus_calibration=bench.defocus_calibration)


def chosen_target(given: str | None, bench: Bench | None, protocol: Protocol | None = None) -> Target:
    """For `align` and `focus`: the one that is asked for, or else the protocol's, or else the bench's."""
    for name in ("panel", "chart"):
        if given and given.lower() == name:
            return name
    if given:
        raise InputError(f"The target is panel or chart, not '{given}'.")
    if protocol and "target" in protocol.model_fields_set:
        return protocol.target
    return bench.usual_target if bench else "panel"


def _connect(bench: Bench, context: Context, stack: ExitStack) -> Devices:
    failures = []

    def enter(name: str, opening: AbstractContextManager[Device]) -> Device | None:
        try:
            return stack.enter_context(opening)
        except DeviceError as error:
            failures.append(f"{name}: {error}")
            return None

    opened = enter("Camera", bench.camera.open(context))
    context = replace(context, lens_motor=opened.lens_motor if opened else None)
    motor = enter("Focuser", bench.focuser.open(context))
    rangefinder = enter("Rangefinder", bench.rangefinder.open(context)) if bench.rangefinder else None
    head = enter("Head", bench.head.open(context)) if bench.head else None
    lamp = enter("Lamp", bench.lamp.open(context))  # last, so that it is the first to go off
    if failures or not opened or not lamp:
        raise DeviceError("\n".join(["The bench is not ready.", *failures]))
    return Devices(
        AssistedCamera(opened.camera, context.operator, context.progress, opened.hand_over),
        motor or ManualFocuser(context.operator),
        lamp,
        context.operator,
        rangefinder,
        focus_by_hand=not motor,
        live_view=opened.live_view,
        head=head,
    )
