"""`extract`: PSFs and MTF from runs, or from any folder of frames of point sources."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from mtflab.aberrations.turning import with_turning
from mtflab.acquisition.exposure import frame_level
from mtflab.artefacts.steady_shake import checked_for_shake
from mtflab.config.panel import load_panel
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.signatures import spelled_out
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.analysis.bracket_frames import Bracketing, of_those_that_agree
from mtflab.jobs.analysis.brackets import bracket_result
from mtflab.jobs.analysis.inputs import (
    LensFrames,
    loose_lenses,
    runs_and_other_files,
)
from mtflab.jobs.analysis.options import BracketOptions, GivenOptions, Input, paths_and_frames
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.jobs.analysis.published import import_published, published_and_other_files
from mtflab.jobs.analysis.runs import only_given, run_task
from mtflab.jobs.analysis.tasks import Task, run_and_publish
from mtflab.psf.focus_positions import focus_positions
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from mtflab.psf.sweep_memory import SweepMemory
from mtflab.results.result import Measurement, Result

_SCENE_LEVELS = (0.005, 0.9)  # of the median pixel, as a share of full scale; metering puts it near 0.1


@spelled_out
def extract(
    inputs: Input | Iterable[Input],
    out: str | Path | None = None,
    *,
    method: str | None = None,
    panel: str | Path | None = None,
    progress: Progress = SILENT,
    **input_options: Unpack[BracketOptions],
) -> list[Result]:
    """Measure PSFs and MTF from frames of pinholes or stars.

    Parameters
    ----------
    inputs : Frame, path, or a list of them
        Frames, folders of frames, or runs. A run's journal supplies what is not given.
    out : path, optional
        A folder for the result and its report. Several lenses get a subfolder each.
        Without it nothing is written, and `Result.save` can do so later.
    method : str, optional
        `default`, or `paper` for the published recipe, which reads low on pinholes and high on stars.
    panel : path or str, optional
        A panel file, or a built-in name. By default, holes of 150 µm that lie 25 mm apart.
    progress : Progress, optional
    **input_options
        What the frames do not say, your labels, and `channels` and `frequencies`. `help` lists them.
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
        A lone snapshot among the frames is no such failure.
    """
    given, (paths, frames) = GivenOptions.of(input_options), paths_and_frames(inputs)
    labels, pixel_pitch = given.labels, given.pitch_um
    chosen = only_given(
        method=method,
        panel=load_panel(panel) if panel else None,
        channels=given.channels,
        frequencies_lp_mm=given.frequencies_lp_mm,
    )
    options = PsfOptions(**chosen)
    published, paths = published_and_other_files(paths)
    runs, loose = runs_and_other_files(paths)
    if (bracketing := Bracketing.of(input_options)) and (runs or published):
        raise InputError("--through-focus is for loose frames. A run's journal says where its sweep was.")
    if bracketing and options.method == "paper":
        raise InputError("--through-focus needs the default method: the paper's cuts off the blur's rim.")
    tasks = [run_task(folder, chosen, given, progress) for folder in runs]
    tasks += [
        Task(lens, partial(import_published, files, options, labels, pixel_pitch, progress))
        for lens, files in published.items()
    ]
    lenses, refused = loose_lenses(
        [*loose, *frames], given, progress, beside_runs=bool(tasks), through_focus=bool(bracketing)
    )
    tasks += [_lens_task(lens, options, bracketing, progress) for lens in lenses] + refused
    return run_and_publish(tasks, out, progress)


def _lens_task(
    lens: LensFrames, options: PsfOptions, bracketing: Bracketing | None, progress: Progress
) -> Task:
    group, sweep = lens.group, SweepMemory()
    measure = partial(measure_setting, options=options, progress=progress, is_defocused=bool(bracketing))
    assemble = partial(panel_result, group.sensor, group.shot, options=options, labels=lens.labels)

    def sort(frames: Sequence[FrameInfo]) -> list[list[FrameInfo]]:
        with progress.task("Finding the focus positions", len(frames)) as advance:
            return focus_positions(frames, advance, sweep.pointings)

    def as_chart(frames: Sequence[FrameInfo], sharpest: Measurement) -> Measurement:
        whole = of_those_that_agree(frames, measure) if sweep.has_thinned else sharpest
        return checked_for_shake(whole, whole.traits.coma_px if whole.traits else None)

    def analyse() -> Result:
        if bracketing:
            swept = partial(measure, sweep=sweep)
            return with_turning(bracket_result(lens, bracketing, sort, swept, as_chart, assemble))
        measurements, failures = lens.measure(measure)
        return with_turning(replace(assemble(measurements), notes=lens.notes, doubts=tuple(failures)))

    return lens.task(analyse, lambda _: len(group.frames) == 1 and _shows_a_scene(group.frames[0]))


def _shows_a_scene(info: FrameInfo) -> bool:
    """A test frame that failed is still dark between its points, or else clipped all over."""
    try:
        return _SCENE_LEVELS[0] < frame_level(info.read(), 0.5) < _SCENE_LEVELS[1]
    except InputError:
        return False
