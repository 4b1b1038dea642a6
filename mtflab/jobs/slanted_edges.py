"""`edges`: MTF from photographs of a chart of slanted edges."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from mtflab.core.channels import chosen_channels
from mtflab.core.errors import InputError
from mtflab.core.frequency_units import FrequencyUnit, in_lp_mm, parse_frequencies
from mtflab.core.progress import SILENT, Progress
from mtflab.core.signatures import spelled_out
from mtflab.diagnosis.focal_surface import PEAK_FREQUENCIES_LP_MM
from mtflab.esfr.focus_positions import focus_positions
from mtflab.esfr.pipeline import measure_edges
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.analysis.bracket_frames import Bracketing, Measure
from mtflab.jobs.analysis.brackets import bracket_result
from mtflab.jobs.analysis.chart_results import ChartScale, chart_result
from mtflab.jobs.analysis.flats import find_flats, require_matches, with_flats, without_flats
from mtflab.jobs.analysis.inputs import LensFrames, loose_lenses, runs_and_other_files
from mtflab.jobs.analysis.options import BracketOptions, GivenOptions, Input, paths_and_frames
from mtflab.jobs.analysis.tasks import Task, run_and_publish
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.result import Measurement, Result


@spelled_out
def edges(
    inputs: Input | Iterable[Input],
    out: str | Path | None = None,
    *,
    period: float | str | None = None,
    distance: float | str | None = None,
    flat: Input | Iterable[Input] = (),
    camera_jpeg: bool = False,
    progress: Progress = SILENT,
    **input_options: Unpack[BracketOptions],
) -> list[Result]:
    """Measure MTF from frames of a chart of slanted edges.

    Parameters
    ----------
    inputs : Frame, path, or a list of them
        Frames, folders of frames, or runs on the chart.
    out : path, optional
        A folder for the result and its report. Several lenses get a subfolder each.
        Without it nothing is written, and `Result.save` can do so later.
    period : float or str, optional
        Of a regular chart, in mm: from the middle of one square to the next, or a checkerboard's side.
    distance : float or str, optional
        From the sensor to the chart, in mm or as `1.5m`. This or `period` lets the chart's skew be taken
        out of the lens's tilt.
    flat : Frame, path, or a list of them, optional
        Frames of an evenly lit blank surface, at the chart's apertures. They give the vignetting.
    camera_jpeg : bool
        Measure JPEGs as the camera processed them. Such a result is never judged.
    progress : Progress, optional
    **input_options
        What the frames do not say, your labels, and `channels` and `frequencies`. `help` lists them.
        Here `frequencies` may also be text in another unit: `0.1,0.25 cy/px` or `1000,2000 LW/PH`.
        With `through_focus=True` the frames are a focus bracket, which gives tilt and field curvature.

    Returns
    -------
    list of Result
        One for each lens, camera and focal length.

    Raises
    ------
    InputError
        If nothing can be measured.
    IncompleteError
        If only some lenses can. It holds their `results`, and `progress` gets the causes.
    """
    wanted = input_options.pop("frequencies", None)
    frequencies, unit = parse_frequencies(DEFAULT_FREQUENCIES_LP_MM if wanted is None else wanted)
    given, (paths, frames) = GivenOptions.of(input_options), paths_and_frames(inputs)
    given = replace(given, reading=replace(given.reading, camera_jpeg=camera_jpeg))
    scale, flats = ChartScale.of(period, distance), find_flats(flat, given)
    if (bracketing := Bracketing.of(input_options)) and camera_jpeg:
        raise InputError("--through-focus needs RAW frames: a JPEG's sharpening hides how its blur grows.")

    def analyse(lens: LensFrames) -> Result:
        sensor, shot = lens.group.sensor, lens.group.shot
        chosen = chosen_channels(given.channels or sensor.channels, sensor.channels)
        charted = in_lp_mm(frequencies, unit, sensor.geometry)
        # Each edge keeps its MTF at these, and a sweep's peaks are found edge by edge.
        kept = (*charted, *PEAK_FREQUENCIES_LP_MM) if bracketing else charted
        measure = partial(measure_edges, channels=chosen, charted_lp_mm=kept, progress=progress)

        def assemble(measurements: Sequence[Measurement]) -> Result:
            return chart_result(sensor, shot, measurements, charted, given.labels, scale)

        if bracketing:
            once = _remembering(partial(measure, is_defocused=True))
            sort = partial(focus_positions, measure=once)
            result = bracket_result(lens, bracketing, sort, once, lambda frames, _: measure(frames), assemble)
        else:
            measurements, failures = lens.measure(measure)
            result = assemble(measurements)
            result = replace(result, notes=(*result.notes, *lens.notes), doubts=tuple(failures))
        if unit is not FrequencyUnit.LP_MM:
            asked, charted_as = (", ".join(f"{one:.4g}" for one in some) for some in (frequencies, charted))
            result = replace(
                result, notes=(*result.notes, f"On this sensor, {asked} {unit.label} is {charted_as} lp/mm.")
            )
        return with_flats(result, lens.group, flats)

    runs, paths = runs_and_other_files(paths)
    if runs and (
        bracketing or flats or camera_jpeg or scale != ChartScale() or unit is not FrequencyUnit.LP_MM
    ):
        raise InputError("A run's journal says how it was taken. It takes only labels, channels and lp/mm.")
    tasks = _run_tasks(runs, given, None if wanted is None else frequencies, progress) if runs else []
    sources: list[Path | FrameInfo] = [*without_flats(paths, flats), *frames]
    lenses, refused = loose_lenses(
        sources, given, progress, beside_runs=bool(runs), through_focus=bool(bracketing)
    )
    require_matches([lens.group for lens in lenses], flats)
    tasks += [lens.task(partial(analyse, lens)) for lens in lenses] + refused
    return run_and_publish(tasks, out, progress)


def _run_tasks(
    folders: Sequence[Path],
    given: GivenOptions,
    frequencies_lp_mm: tuple[float, ...] | None,
    progress: Progress,
) -> list[Task]:
    from mtflab.jobs.analysis.runs import only_given, run_task  # it imports all of `extract`

    chosen = only_given(channels=given.channels, frequencies_lp_mm=frequencies_lp_mm)
    return [run_task(folder, chosen, given, progress) for folder in folders]


def _remembering(measure: Measure) -> Measure:
    """Finding the positions measures them. Each is kept under its first frame, until it grows."""
    done: dict[Path, tuple[int, Measurement]] = {}

    def remembered(frames: Sequence[FrameInfo]) -> Measurement:
        if done.get(frames[0].path, (0,))[0] != len(frames):
            done[frames[0].path] = len(frames), measure(frames)
        return done[frames[0].path][1]

    return remembered
