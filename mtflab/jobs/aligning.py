"""`align`: how the camera stands to the panel or the chart, and which way to move it."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from mtflab.acquisition.alignment import TOLERANCE_DEG, Alignment, guide, judge
from mtflab.acquisition.exposure import first_guess_s, offered_exposures_s
from mtflab.acquisition.live_alignment import RoughLooks
from mtflab.acquisition.shutter import passing_shutter, retrying
from mtflab.acquisition.steps import Step
from mtflab.acquisition.targets import BenchTarget, bench_target
from mtflab.config.apertures import OPEN
from mtflab.config.chart import Chart
from mtflab.config.panel import DEFAULT_PANEL, load_panel
from mtflab.config.protocol import Protocol
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.signatures import spelled_out
from mtflab.core.units import parse_length
from mtflab.devices.bench import load_bench
from mtflab.devices.interfaces import Devices, Operator
from mtflab.devices.unattended import Unattended
from mtflab.frames.discovery import discover
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.jobs.analysis.options import Input, ReadingOptions, paths_and_frames, reading_of
from mtflab.jobs.bench.opening import chosen_target, open_bench
from mtflab.points.pose import NoPoseError

# Stopped down, the pinholes stay small and round while the camera is moved.
_F_NUMBER = 5.6
_TOLERANCES_DEG = (0.01, 10)
_FOCAL_LENGTHS_MM = (1, 5000)


@spelled_out
def align(
    frames: Input | Sequence[Input] = (),
    *,
    bench: str | Path | None = None,
    target: str | None = None,
    panel: str | Path | None = None,
    period: float | str | None = None,
    tolerance: float = TOLERANCE_DEG,
    focal_length: float | None = None,
    attendant: Operator | None = None,
    progress: Progress = SILENT,
    **reading_options: Unpack[ReadingOptions],
) -> Alignment:
    """Say how the camera stands to the panel or the chart, and which way to move it.

    Parameters
    ----------
    frames : Frame, path, or a list of them, optional
        Frames of the target to judge. Without any, the attendant is guided with the bench's camera.
    bench : path or str, optional
        A bench file, or a built-in name.
    target : str, optional
        `panel` or `chart`. By default the bench's, or the chart if `period` is given.
    panel : path or str, optional
        A panel file, or a built-in name. By default the bench's.
    period : float or str, optional
        Of the chart's squares, in mm. By default the bench's, or 40.
    tolerance : float
        For yaw and pitch, in degrees.
    focal_length : float, optional
        In mm, for frames that state none.
    attendant : optional
        Answers prompts, as in `acquire`.
    progress : Progress, optional
    **reading_options
        What a file does not say of its pixels. `help` lists them.

    Returns
    -------
    Alignment
        Of the last frame: its `pose`, whether it `is_aligned`, and the `moves` to make.
    """
    paths, in_memory = paths_and_frames(frames)
    _check_range("--tolerance", tolerance, _TOLERANCES_DEG, "degrees")
    _check_range("--focal-length", focal_length, _FOCAL_LENGTHS_MM, "mm")
    pixel_pitch, reading = reading_of(reading_options)
    setup = load_bench(bench) if bench else None
    holes = setup.panel if setup and not panel else load_panel(panel or DEFAULT_PANEL)
    chart = setup.printed_chart if setup else Chart()
    if period is not None:
        chart = chart.model_copy(update={"period_mm": parse_length(period, "mm")})
    seen = bench_target(chosen_target(target or ("chart" if period else None), setup), holes, chart)
    if seen.name == "reticle":
        raise InputError("A reticle needs no alignment. Aim the camera at it, and run `mtflab acquire`.")
    if paths or in_memory:
        stored = discover([*paths, *in_memory], pixel_pitch, progress, reading).frames
        return _align_stored(stored, seen, tolerance, focal_length, progress)
    if setup is None:
        raise InputError("Give --bench BENCH to align with the camera, or frames of the panel to judge.")
    with open_bench(setup, attendant or Unattended(), progress) as devices:
        return align_devices(devices, seen, tolerance, focal_length, pixel_pitch, progress)


def align_devices(
    devices: Devices,
    target: BenchTarget,
    tolerance_deg: float = TOLERANCE_DEG,
    focal_length_mm: float | None = None,
    pitch_um: float | None = None,
    progress: Progress = SILENT,
) -> Alignment:
    """No frame is kept, and the focus is not touched."""
    camera, protocol = (
        retrying(devices.camera.describe, progress),
        Protocol.model_validate({"apertures": OPEN}),
    )
    f_number = min(camera.f_numbers, key=lambda stop: abs(math.log(stop / _F_NUMBER)), default=None)
    offered_s = offered_exposures_s(camera.exposures_s, protocol.longest_exposure)
    exposure_s = first_guess_s(f_number or _F_NUMBER, protocol.iso)
    retrying(devices.lamp.on, progress)
    with passing_shutter(devices, protocol, pitch_um, progress) as shutter:

        def take(time_s: float) -> Frame:
            return shutter.look(Step("align", "align", f_number, time_s))

        def well_exposed() -> Frame:
            nonlocal exposure_s
            probe = target.probe(take, offered_s, exposure_s)
            exposure_s = probe.exposure_s
            return probe.frame

        judged = partial(judge, target=target, focal_length_mm=focal_length_mm, tolerance_deg=tolerance_deg)
        looks = RoughLooks(well_exposed, judged, devices.live_view, progress)

        def look() -> Alignment:
            with progress.task(f"Looking at the {target.name}"):
                return looks.look()

        return guide(look, devices.operator, progress, devices.automation)


def _align_stored(
    frames: Sequence[FrameInfo],
    target: BenchTarget,
    tolerance_deg: float,
    focal_length_mm: float | None,
    progress: Progress,
) -> Alignment:
    """The camera may have moved between frames, so each is judged alone, in the order taken."""
    alignments, failures = [], []
    for info in sorted(frames, key=lambda info: info.shot.taken_at or ""):
        try:
            alignments.append(judge(info.read(), target, focal_length_mm, tolerance_deg))
            progress.note("\n  ".join([info.path.name, *alignments[-1].lines()]))
        except NoPoseError as error:
            failures.append(f"{info.path.name}: {error}")
    if not alignments:
        hint = " For the printed chart, add --target chart." * (target.name == "panel")
        raise InputError(failures[-1] + hint)
    for failure in failures:
        progress.note(failure)
    return alignments[-1]


def _check_range(option: str, value: float | None, limits: tuple[float, float], unit: str) -> None:
    if value is not None and not limits[0] <= value <= limits[1]:
        raise InputError(f"{option} must be from {limits[0]:g} to {limits[1]:g} {unit}, not {value:g}.")
