"""`extract`: PSFs and MTF from runs, or from any folder of frames of point sources."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from mtflab.config.panel import load_panel
from mtflab.core.errors import InputError
from mtflab.core.paths import path_list
from mtflab.core.progress import SILENT, Progress
from mtflab.core.units import parse_f_number, parse_frequencies_lp_mm
from mtflab.frames.discovery import Discovery, discover
from mtflab.frames.frame import FrameInfo
from mtflab.frames.grouping import LensGroup, group_frames
from mtflab.frames.pitch import check_pitch
from mtflab.jobs.analysis.inputs import frames_at_aperture, runs_and_other_files, skipped_notes
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.jobs.analysis.published import import_published, published_and_other_files
from mtflab.jobs.analysis.runs import analyse_run, first_frames, run_options
from mtflab.jobs.analysis.tasks import Analysis, IncompleteError, measure_each, run_all
from mtflab.jobs.loading import load
from mtflab.jobs.output.publishing import check_destination, publish_all
from mtflab.psf.measurement import measure_setting
from mtflab.psf.options import PsfOptions
from mtflab.results.result import Result
from mtflab.results.storage import read_result, write_result
from mtflab.runs.reading import Run, read_run


def extract(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    method: str | None = None,
    panel: str | Path | None = None,
    channels: Sequence[str] | None = None,
    frequencies: str | Sequence[float] | None = None,
    pixel_pitch: float | None = None,
    f_number: str | float | None = None,
    focal_length: float | None = None,
    lens_id: str | None = None,
    operator: str | None = None,
    note: str | None = None,
    progress: Progress = SILENT,
) -> list[Result]:
    """Measure every lens in `inputs` and publish its result in `out`, or in a subfolder if there are several.

    What is left as None comes from a run's journal, or else from the defaults. `pixel_pitch` is in µm,
    `focal_length` in mm and `frequencies` in lp/mm. `InputError` is raised if nothing can be measured.
    If only some inputs fail, `progress` gets the causes and `IncompleteError` follows once the rest are
    published; a single stray frame is no such failure.
    """
    check_pitch(pixel_pitch)
    labels = Labels(lens_id, operator, note)
    chosen = _given(
        method=method,
        panel=load_panel(panel) if panel else None,
        channels=tuple(channels) if channels else None,
        frequencies_lp_mm=None if frequencies is None else parse_frequencies_lp_mm(frequencies),
    )
    options = PsfOptions(**chosen)
    aperture = None if f_number is None else parse_f_number(f_number)
    paths = path_list(inputs)
    published, paths = published_and_other_files(paths)
    run_folders, loose = runs_and_other_files(paths)

    analyses: list[tuple[str, Analysis]] = []
    frames: list[FrameInfo] = []
    for folder in run_folders:
        analysis, some = _run_analysis(folder, chosen, labels, pixel_pitch, progress)
        analyses.append((str(folder), analysis))
        frames += some
    for lens, files in published.items():
        analyses.append((lens, partial(import_published, files, options, labels, pixel_pitch, progress)))
    strays = set()
    if found := _discover(loose, pixel_pitch, progress, needed=not analyses):
        grouping = group_frames(found.frames, lens_id, aperture, focal_length)
        notes = (*grouping.notes, *skipped_notes(found))
        frames += found.frames
        for group in grouping.lenses:
            progress.note(group.describe())
            if len(group.frames) == 1:
                strays.add(len(analyses))
            analyses.append(
                (group.describe(), partial(_analyse_group, group, options, labels, notes, progress))
            )
    check_destination(Path(out), frames)
    results, failed = _run_and_publish(analyses, Path(out), progress)
    if lost := [analyses[index][0] for index in failed if index not in strays]:
        raise IncompleteError(lost, results)
    return results


def _discover(
    paths: list[Path], pitch_um: float | None, progress: Progress, needed: bool
) -> Discovery | None:
    """Unusable files beside runs do not stop those."""
    try:
        return discover(paths, pitch_um, progress) if paths or needed else None
    except InputError as error:
        if needed:
            raise
        progress.note(str(error))
        return None


def _run_and_publish(
    analyses: list[tuple[str, Analysis]], out: Path, progress: Progress
) -> tuple[list[Result], list[int]]:
    """Folders are named by what tells all the results apart, so until the last is there they wait on disk."""
    if len(analyses) == 1:
        results, failed = run_all(analyses, progress)
        publish_all(results, out, progress)
        return results, failed
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    with TemporaryDirectory(prefix=".partial-", dir=existing, ignore_cleanup_errors=True) as shelf:

        def shelve(result: Result) -> Result:
            file = Path(shelf, uuid4().hex)
            write_result(result, file)
            return read_result(file)

        def shelving(analyse: Analysis) -> list[Result]:
            return [shelve(result) for result in analyse()]

        results, failed = run_all([(name, partial(shelving, one)) for name, one in analyses], progress)
        folders = publish_all(results, out, progress)
        results.clear()
    return [load(folder) for folder in folders], failed


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _run_analysis(
    folder: Path, chosen: dict[str, Any], labels: Labels, pitch_um: float | None, progress: Progress
) -> tuple[Analysis, list[FrameInfo]]:
    """One unreadable run must not stop the others, so its error waits until its turn."""

    def relabelled() -> Run:
        run = read_run(folder)
        if labels.lens_id and run.header.lens_id not in (None, labels.lens_id):
            raise InputError(f"{folder} records the lens id '{run.header.lens_id}', not '{labels.lens_id}'.")
        return replace(run, header=run.header.model_copy(update=_given(**vars(labels), pitch_um=pitch_um)))

    def analyse() -> list[Result]:
        run = relabelled()
        return analyse_run(run, progress=progress, options=replace(run_options(run), **chosen))

    try:
        return analyse, first_frames(relabelled())
    except InputError:
        return analyse, []


def _analyse_group(
    group: LensGroup, options: PsfOptions, labels: Labels, notes: tuple[str, ...], progress: Progress
) -> list[Result]:
    measurements, failures = measure_each(
        (
            aperture.f_number,
            partial(measure_setting, frames_at_aperture(aperture), options, progress),
        )
        for aperture in group.apertures
    )
    result = panel_result(group.sensor, group.shot, measurements, options, labels)
    return [replace(result, notes=notes, warnings=tuple(failures))]
