"""What a protocol will do on a bench, and what it will cost. It touches no device and needs no numpy."""

import math
from dataclasses import dataclass

from mtflab.acquisition import feasibility
from mtflab.acquisition.apertures import match_apertures
from mtflab.acquisition.framing import Framing, framing_of
from mtflab.config.protocol import Protocol, SweepSettings
from mtflab.core.errors import InputError
from mtflab.core.sensor_size import SensorSize
from mtflab.core.stops import EXPOSURES_S, WHOLE_STOP_ISOS, f_numbers_from
from mtflab.core.text import counted
from mtflab.core.units import format_exposure, format_f_number
from mtflab.devices.bench import Bench
from mtflab.devices.interfaces import CameraInfo

SECONDS_PER_FRAME = 3.0
MOST_FRAMES = 50_000  # two days of shooting, and a good part of a shutter's life
_LOCK_UP_S = 2.0
_BYTES_PER_PIXEL = 2  # uncompressed; most cameras' files are smaller
_FOCUS_FRAMES = 7
_AUTO_EXPOSURES = 2
_AUTO_PLACES = 6
_RETURN_FRAMES = 3
_CENTRING_FRAMES = 6
_EXAMPLE_FOCAL_LENGTH_MM, _EXAMPLE_F_NUMBER = 50.0, 2.0


@dataclass(frozen=True)
class PlannedStep:
    description: str
    frames: int = 0
    exposure_s: float = 0.0  # of all its frames together, where that is known


@dataclass(frozen=True)
class Plan:
    name: str
    steps: tuple[PlannedStep, ...]
    framings: tuple[Framing, ...]
    shutter_count: int
    duration_s: float
    disk_bytes: int
    notes: tuple[str, ...]


def make_plan(protocol: Protocol, bench: Bench, sensor: SensorSize | None) -> Plan:
    """Adaptive steps are counted at their usual size, and a stop rule at its most.

    Raises if the bench cannot carry the protocol out. Without a real camera's `sensor`, the holes are left
    for the run to judge from its frames.
    """
    bench, protocol = bench.with_protocol(protocol)
    lens, camera = bench.simulated.lens if bench.simulated else None, _known_camera(bench)
    if bench.simulated:
        model = bench.simulated.sensor
        sensor = SensorSize(model.width_px, model.height_px, model.pitch_um)
    judges_holes, sensor = sensor is not None, sensor or SensorSize()
    feasibility.check_settings(protocol, camera, bench.has_no_motor)
    feasibility.check_target(protocol.target, bench)
    names = [name if isinstance(name, str) else format_f_number(name) for name in protocol.apertures]
    notes: list[str] = []
    f_numbers: list[float] = []
    if camera and camera.f_numbers:
        f_numbers, notes = match_apertures(protocol.apertures, camera.f_numbers, camera.f_numbers[0])
        names = list(map(format_f_number, f_numbers))
    elif len(names) > 1:
        notes.append("Apertures that the lens lacks will be skipped.")
    steps = []
    for focal_length_mm in protocol.focal_lengths_mm or [None]:
        if focal_length_mm:
            steps.append(PlannedStep(f"Zoom to {focal_length_mm:g} mm and place the camera"))
        steps += _focal_length_steps(protocol, names, not bench.has_no_motor)
    count = sum(step.frames for step in steps)
    if count > MOST_FRAMES:
        raise InputError(
            f"The protocol {protocol.name} would take {count:,} frames, and the limit is {MOST_FRAMES:,}. "
            "Ask for fewer frames, apertures, focal lengths or sweep offsets."
        )
    per_frame_s = SECONDS_PER_FRAME + _LOCK_UP_S * protocol.mirror_lock_up
    duration_s = count * per_frame_s + sum(step.exposure_s for step in steps)
    duration_s += bench.lamp.warming_s * (1 + len(names) * bool(protocol.dark_frames))
    notes.append(
        f"The time is for {per_frame_s:g} s a frame, without the operator's; the size is uncompressed."
    )
    if not protocol.exposures and protocol.target == "panel":
        notes.append(f"The automatic bracket is counted as {_AUTO_EXPOSURES} exposures; it takes 1 to 5.")

    focal_lengths_mm = protocol.focal_lengths_mm or [
        lens.focal_length_mm if lens else _EXAMPLE_FOCAL_LENGTH_MM
    ]
    if not (protocol.focal_lengths_mm or lens):
        notes.append(
            f"The {'spacing' if bench.panel.collimator_mm else 'distance'} is for "
            f"{_EXAMPLE_FOCAL_LENGTH_MM:g} mm, and grows with the focal length. "
            "`mtflab target advice` says which target suits your lenses and your room."
        )
    framings = [framing_of(protocol.target, bench, sensor, one) for one in focal_lengths_mm]
    magnification = max(one.magnification for one in framings)
    # In a collimator, only the lens decides how large the reticle's image is.
    judges_holes &= bool(protocol.focal_lengths_mm or lens or not bench.panel.collimator_mm)
    if protocol.target == "reticle" and judges_holes:
        widest = min(
            f_numbers or [one for one in protocol.apertures if not isinstance(one, str)], default=None
        )
        for framing in framings:
            notes += feasibility.check_reticle(bench.panel, framing, sensor, widest)
    if protocol.target == "chart" and judges_holes:
        notes += feasibility.check_squares(bench.printed_chart, magnification, sensor.pitch_um)
    elif judges_holes and not (bench.simulated and bench.simulated.scene.stars):
        feasibility.check_holes(protocol, bench.panel, magnification, sensor.pitch_um)
    f_number = min(f_numbers, default=_EXAMPLE_F_NUMBER)
    # At infinity, a rail under the camera moves no focus at all.
    by_rail = 0.0 if bench.panel.collimator_mm else magnification
    notes += _check_drive(protocol, bench, by_rail, f_number, sensor.pitch_um)
    disk_bytes = count * sensor.width_px * sensor.height_px * _BYTES_PER_PIXEL
    return Plan(protocol.name, tuple(steps), tuple(framings), count, duration_s, disk_bytes, tuple(notes))


def _known_camera(bench: Bench) -> CameraInfo | None:
    if not bench.simulated:
        return bench.camera.offered
    lens = bench.simulated.lens  # None is drawn from the seed, which takes numpy
    f_numbers = f_numbers_from(lens.open_f_number) if lens else ()
    return CameraInfo("", f_numbers=f_numbers, exposures_s=EXPOSURES_S, isos=WHOLE_STOP_ISOS)


def _check_drive(
    protocol: Protocol, bench: Bench, magnification: float, f_number: float, pitch_um: float
) -> list[str]:
    """Gives notes. A bench file does not say what a real motor moves, so that can only be warned of."""
    if bench.simulated:
        drive = bench.simulated.drive
        steps = drive.far_stop_steps - drive.near_stop_steps
        feasibility.check_sweep(protocol, steps)
        feasibility.check_travel(protocol, steps * drive.step_um, f_number, pitch_um)
    elif travel := bench.focuser.travel:
        feasibility.check_sweep(protocol, travel.steps)
        as_rail_um = 1000 * travel.length_mm * magnification**2
        if as_rail_um < feasibility.least_travel_um(f_number, pitch_um):
            return [
                "The motor must move the lens against the sensor. Carrying the whole camera, its travel "
                f"would move the focus by only {as_rail_um:.2g} µm."
            ]
    return []


def _focal_length_steps(protocol: Protocol, apertures: list[str], has_motor: bool) -> list[PlannedStep]:
    steps, focuses = [], protocol.focus.mode != "keep"
    groups = [[aperture] for aperture in apertures] if protocol.focus.each_aperture else [apertures]
    for group in groups:
        if focuses:
            how = "by hand" if protocol.focus.mode == "manual" or not has_motor else "automatically"
            goal = "least RMS radius" if protocol.focus.criterion == "rms" else "peak MTF"
            steps.append(PlannedStep(f"Focus {how} for {goal}", _FOCUS_FRAMES))
        if protocol.target == "reticle":
            steps += [PlannedStep("Bring the reticle to the centre", _CENTRING_FRAMES)] * (group is groups[0])
        elif protocol.check_alignment and group is groups[0]:
            steps.append(PlannedStep("Check the alignment", 0 if focuses else 1))
        for aperture in group:
            steps += _aperture_steps(
                protocol, aperture, needs_darks=not protocol.exposures or aperture == apertures[0]
            )
        if protocol.repeat_first:
            steps.append(PlannedStep("Repeat the first exposure", 1))
        if protocol.sweep and (has_motor or not protocol.sweep.optional):
            steps.append(_sweep_step(protocol, protocol.sweep, len(group)))
    if count := protocol.photos.count:
        each = len(protocol.photos.apertures or apertures)
        steps.append(PlannedStep(f"Meter and photograph {count} scenes", count * (1 + each)))
    return steps


def _sweep_step(protocol: Protocol, sweep: SweepSettings, aperture_count: int) -> PlannedStep:
    offsets = sorted(filter(None, sweep.offsets or sweep.offsets_um or ()))
    each = sweep.frames * _exposure_count(protocol) * _pointing_count(protocol) + (not protocol.exposures)
    each *= min(len(sweep.apertures or range(aperture_count)), aperture_count)
    listed = ", ".join(f"{offset:+g}" for offset in offsets)
    if sweep.offsets:
        return PlannedStep(f"Sweep the focus: {listed} steps", len(offsets) * each + 1)
    # The frame that shows each place serves as its probe.
    places = f"{listed} µm" if offsets else f"{_AUTO_PLACES} places"
    description = f"Sweep the focus: {places}, and on until the whole field has passed through it"
    return PlannedStep(
        description, (len(offsets) or _AUTO_PLACES) * (each + bool(protocol.exposures)) + _RETURN_FRAMES
    )


def _aperture_steps(protocol: Protocol, aperture: str, needs_darks: bool) -> list[PlannedStep]:
    listed = protocol.exposures or ()
    count, pointings = _exposure_count(protocol), _pointing_count(protocol)
    steps = [] if listed else [PlannedStep(f"{aperture}: probe, and choose the exposures", 1)]
    if (darks := protocol.dark_frames) and needs_darks:
        steps.append(
            PlannedStep(f"{aperture}: {darks} dark frames of each", 1 + darks * count, darks * sum(listed))
        )
    exposures = ", ".join(map(format_exposure, listed)) or "each exposure"
    frames = counted(protocol.frames, "frame")
    if protocol.stop_at_sd:
        frames = f"until the sd is {protocol.stop_at_sd:g}, at most {frames}"
    description = f"{aperture}, ISO {protocol.iso}: {frames} of {exposures}"
    description += f", at {pointings} pointings" * (pointings > 1)
    rounds = protocol.frames * pointings
    return [*steps, PlannedStep(description, rounds * count, rounds * sum(listed))]


def _exposure_count(protocol: Protocol) -> int:
    return len(protocol.exposures or ()) or (1 if protocol.target == "chart" else _AUTO_EXPOSURES)


def _pointing_count(protocol: Protocol) -> int:
    return math.prod(protocol.pointings) if protocol.target == "reticle" else 1
