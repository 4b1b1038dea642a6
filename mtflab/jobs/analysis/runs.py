"""Measure the panel frames that a run's journal lists."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from mtflab.aberrations.bracket_scale import with_sweeps_placed
from mtflab.aberrations.turning import with_turning
from mtflab.core.channels import chosen_channels
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.core.progress import SILENT, Progress
from mtflab.diagnosis.focal_surface import PEAK_FREQUENCIES_LP_MM
from mtflab.esfr.pipeline import measure_edges
from mtflab.frames.decode import read_info
from mtflab.frames.frame import FrameInfo
from mtflab.frames.grouping import orientation_notes
from mtflab.jobs.analysis.chart_results import ChartScale, chart_result
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.options import GivenOptions
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.jobs.analysis.tasks import Task, measure_each
from mtflab.jobs.checking import with_verdict
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from mtflab.results.focus import FocusCurve
from mtflab.results.planned import Planned
from mtflab.results.remaining_defocus import with_remaining_defocus
from mtflab.results.result import FrameUse, Measurement, Result
from mtflab.runs.reading import Run, read_run
from mtflab.runs.records import FrameRecord, Setting

_DAMAGED = "It is missing, or no longer matches its checksum."


def run_options(run: Run) -> PsfOptions:
    analysis = run.analysis
    return PsfOptions(analysis.method, run.header.panel, analysis.channels, analysis.frequencies)


def measure_run_setting(
    run: Run, records: Setting, progress: Progress = SILENT, options: PsfOptions | None = None
) -> Measurement:
    """One of `run.settings()`, or the part of it taken so far."""
    frames, darks = (intact_frames(run, some) for some in (records, run.darks(records)))
    if not frames:
        raise InputError(
            f"No frame of this setting is intact, starting with {run.path(records[0])}. {_DAMAGED}"
        )
    options, is_defocused = options or run_options(run), bool(records[0].focus_steps)
    if run.header.chart:
        channels = chosen_channels(options.channels or frames[0].sensor.channels, frames[0].sensor.channels)
        # Each edge keeps its MTF at these, and a sweep's peaks are found edge by edge.
        kept = (*options.frequencies_lp_mm, *(PEAK_FREQUENCIES_LP_MM if run.header.protocol.sweep else ()))
        measurement = measure_edges(frames, channels, kept, progress, is_defocused)
    else:
        measurement = measure_setting(frames, options, progress, darks, is_defocused)
    read = {info.path for info in frames}
    lost = [
        FrameUse(run.path(one).name, one.exposure_s, _DAMAGED) for one in records if run.path(one) not in read
    ]
    notes = (f"Left out {len(lost)} of {len(records)} frames as missing or damaged.",) if lost else ()
    return replace(
        measurement,
        focus_steps=records[0].focus_steps,
        frames=(*measurement.frames, *lost),
        notes=measurement.notes + notes,
    )


def analyse_run(
    run: Run,
    done: Mapping[tuple[str, ...], Measurement] | None = None,
    progress: Progress = SILENT,
    options: PsfOptions | None = None,
) -> list[Result]:
    """A result for each focal length. `done` holds settings already measured, by their records' files."""
    if not (settings := run.settings()):
        raise InputError(
            f"The run in {run.folder} holds no panel frames yet. `mtflab acquire --resume` continues it."
        )
    options = options or run_options(run)

    def measure(records: Setting) -> Measurement:
        known = (done or {}).get(tuple(record.file for record in records))
        return known or measure_run_setting(run, records, progress, options)

    results, lost = [], {}
    for focal_length_mm in dict.fromkeys(setting[0].focal_length_mm for setting in settings):
        chosen = [setting for setting in settings if setting[0].focal_length_mm == focal_length_mm]
        try:
            measurements, failures = measure_each(
                (one[0].f_number, one[0].focus_steps, partial(measure, one)) for one in chosen
            )
        except InputError as error:
            lost[focal_length_mm] = str(error)
            continue
        result = _result(run, chosen, measurements, failures, options)
        results.append(with_turning(with_sweeps_placed(result)))
    if not results:
        raise InputError(next(iter(lost.values())))
    doubts = tuple(
        Doubt(Code.NO_CHART_FOR_FOCAL_LENGTH, {"focal_length_mm": length_mm, "cause": cause})
        for length_mm, cause in lost.items()
    )
    return with_verdict(
        [replace(one, doubts=one.doubts + doubts) for one in results], run.header.protocol.limits
    )


def run_task(folder: Path, chosen: dict[str, Any], given: GivenOptions, progress: Progress) -> Task:
    """`chosen` are options that the user gave, in place of the journal's."""
    labels = given.labels
    try:
        run = read_run(folder)
        if labels.lens_id and run.header.lens_id not in (None, labels.lens_id):
            raise InputError(f"{folder} records the lens id '{run.header.lens_id}', not '{labels.lens_id}'.")
        if run.header.chart and chosen.keys() & {"method", "panel"}:
            raise InputError(f"{folder} is a run on the chart, which has no pinholes and one method.")
        stated = only_given(**vars(labels), pitch_um=given.pitch_um)
        run = replace(
            run, header=run.header.model_copy(update=stated), stated_focal_length_mm=given.focal_length_mm
        )
        analyse = partial(analyse_run, run, None, progress, replace(run_options(run), **chosen))
        return Task(str(folder), analyse, first_frames(run), run.identity)
    except InputError as error:
        return Task.refused(str(folder), error)


def only_given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def first_frames(run: Run) -> list[FrameInfo]:
    """The first intact frame of each setting: enough to recognise an earlier result of this run."""
    return list(filter(None, map_ahead(partial(_first_intact, run), run.settings())))


def _first_intact(run: Run, records: Iterable[FrameRecord]) -> FrameInfo | None:
    return next(filter(None, (_intact_frame(run, record) for record in records)), None)


def _result(
    run: Run,
    settings: Sequence[Setting],
    measurements: list[Measurement],
    failures: list[Doubt],
    options: PsfOptions,
) -> Result:
    header, focal_length_mm = run.header, settings[0][0].focal_length_mm
    first = _first_intact(run, chain(*settings))
    assert first
    shot = replace(
        first.shot,
        model=first.shot.model or header.camera_model,
        camera_serial=first.shot.camera_serial or header.camera_serial,
        lens_model=first.shot.lens_model or header.lens,
    )
    labels = Labels(header.lens_id, header.operator, header.note)
    recipe = {
        "protocol": header.protocol.model_dump(mode="json"),
        "bench": header.bench,
        "run": run.folder.resolve().name,
    }
    curves = tuple(_focus_curve(record.curve) for record in run.focus_curves(focal_length_mm))
    measurements = [_with_focus_term(one, curves) for one in measurements]
    if header.chart:
        scale = ChartScale(header.chart.period_mm)
        result = chart_result(
            first.sensor, shot, measurements, options.frequencies_lp_mm, labels, scale, recipe
        )
    else:
        result = panel_result(first.sensor, shot, measurements, options, labels, recipe)
    provenance = replace(result.provenance, focuser=header.focuser, recorded_at=settings[0][0].recorded_at)
    if (distance := run.distance(focal_length_mm)) and not provenance.collimator_mm:
        provenance = replace(provenance, distance_mm=distance.distance_mm, distance_source=distance.source)
    return replace(
        result,
        provenance=provenance,
        planned=Planned(
            run.planned_f_numbers(focal_length_mm),
            run.open_f_number(focal_length_mm),
            header.protocol.focal_lengths_mm or (),
            run.visit,
        ),
        focus_curves=curves,
        notes=(*result.notes, *run.notes(focal_length_mm), *orientation_notes([first])),
        doubts=(*result.doubts, *failures, *run.doubts(focal_length_mm)),
    )


def _with_focus_term(measurement: Measurement, curves: Sequence[FocusCurve]) -> Measurement:
    """Of the searches that it may rest on, the one that left the most. A sweep is out of focus on purpose."""
    own = [curve for curve in curves if curve.f_number == measurement.f_number] or curves
    if measurement.focus_steps or not own:
        return measurement
    curve = max(own, key=lambda one: math.hypot(one.defocus_um or 0, one.defocus_sd_um or 0))
    return replace(
        measurement, fields=with_remaining_defocus(measurement.fields, measurement.f_number, curve)
    )


def _focus_curve(stored: dict[str, Any]) -> FocusCurve:
    fields: dict[str, Any] = {
        name: tuple(one) if isinstance(one, list) else one for name, one in stored.items()
    }
    return FocusCurve(**fields)


def intact_frames(run: Run, records: Sequence[FrameRecord]) -> list[FrameInfo]:
    return list(filter(None, map_ahead(partial(_intact_frame, run), records)))


def _intact_frame(run: Run, record: FrameRecord) -> FrameInfo | None:
    """The journal's settings stand in for EXIF, which a manual lens leaves empty or wrong."""
    if record.file in run.damaged_files(record):
        return None
    info = read_info(run.path(record), run.header.pitch_um)
    shot = replace(
        info.shot,
        f_number=record.f_number or info.shot.f_number,
        focal_length_mm=info.shot.focal_length_mm or record.focal_length_mm or run.stated_focal_length_mm,
        exposure_s=record.exposure_s,
        iso=record.iso,
    )
    return replace(info, shot=shot)
