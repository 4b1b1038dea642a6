"""`estimate`: MTF from ordinary photographs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.matching import SAME_ZOOM_POSITION
from mtflab.core.progress import SILENT, Progress
from mtflab.core.signatures import spelled_out
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.focus_plane import FocusPlane
from mtflab.defocus.storage import read_calibration
from mtflab.estimation import advice
from mtflab.estimation.measurement import estimate_setting
from mtflab.estimation.model import DEFAULT_MODEL, Model, load_model
from mtflab.estimation.options import EstimateOptions
from mtflab.frames.frame import FrameInfo
from mtflab.frames.grouping import group_frames
from mtflab.jobs.analysis.inputs import (
    LensFrames,
    loose_lenses,
    runs_and_other_files,
)
from mtflab.jobs.analysis.labels import Labels, identity_of, provenance_now
from mtflab.jobs.analysis.options import GivenOptions, Input, InputOptions, paths_and_frames
from mtflab.jobs.analysis.runs import intact_frames
from mtflab.jobs.analysis.tasks import Task, run_and_publish
from mtflab.jobs.loading import Results, load_all
from mtflab.jobs.output.publishing import check_takes_estimates
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.result import Identity, Measurement, Result
from mtflab.runs.reading import read_run

# Those of a run's doubts that touch its photographs, and what they mean there.
_PHOTO_DOUBTS = {
    Code.UNFINISHED: Code.UNFINISHED,
    Code.LENS_UNCONFIRMED: Code.LENS_UNCONFIRMED,
    Code.PHOTO_FOCUS_UNCONFIRMED: Code.LENS_UNCONFIRMED,
}


@spelled_out
def estimate(
    inputs: Input | Iterable[Input],
    out: str | Path | None = None,
    *,
    reference: Results | None = None,
    model: str | Path = DEFAULT_MODEL,
    scene: str = "deep",
    calibration: str | Path | Calibration | None = None,
    focal_tolerance: float = SAME_ZOOM_POSITION,
    progress: Progress = SILENT,
    **input_options: Unpack[InputOptions],
) -> list[Result]:
    """Estimate MTF from ordinary photographs.

    Parameters
    ----------
    inputs : Frame, path, or a list of them
        Frames, folders of frames, or runs. Of a run, only the photographs are read.
    out : path, optional
        A folder for the result and its report. Several lenses get a subfolder each.
        Without it nothing is written, and `Result.save` can do so later.
    reference : Result, path, or a list of them, optional
        A bench result to show beside the estimate. Of several, each lens gets the one most like it.
    model : path or str
        A model from `train`, or `default` or `pattern`.
    scene : str
        `deep`; or `flat` or `distant`, which declare that each scene lies in one plane of focus.
    calibration : Calibration or path, optional
        From `defocus_calibrate`. Patches that lie off the plane in focus are then left out.
    focal_tolerance : float
        Focal lengths that differ by no more than this fraction are pooled.
    progress : Progress, optional
    **input_options
        What the frames do not say, your labels, and `channels` and `frequencies`. `help` lists them.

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
    given, (paths, frames) = GivenOptions.of(input_options), paths_and_frames(inputs)
    charted = given.frequencies_lp_mm or DEFAULT_FREQUENCIES_LP_MM
    options = EstimateOptions(scene.strip().lower(), given.channels, charted)
    if calibration is not None:
        learned = calibration if isinstance(calibration, Calibration) else read_calibration(calibration)
        options = replace(options, focus_plane=FocusPlane(learned))
    references = [] if reference is None else [result for _, result in load_all(reference).values()]
    if out is not None:
        check_takes_estimates(Path(out).expanduser())
    runs, loose = runs_and_other_files(paths)
    lenses, unreadable = [], []
    for run in runs:
        try:
            lenses += _lenses_of_run(run, given.labels, given.pitch_um, progress)
        except InputError as error:
            unreadable.append(Task.refused(str(run), error))
    found, refused = loose_lenses([*loose, *frames], given, progress, focal_tolerance, beside_runs=bool(runs))
    # Snapshots scatter over a zoom's range, so none of their focal lengths was asked for.
    lenses += [replace(lens, planned=replace(lens.planned, focal_lengths_mm=())) for lens in found]
    if options.focus_plane and lenses:
        _check_calibration_fits(options.focus_plane.calibration, lenses)
    network = load_model(model)
    tasks = [
        lens.task(
            partial(_estimate_lens, lens, network, options, references, progress),
            partial(_is_stray, lens),
        )
        for lens in lenses
    ]
    return run_and_publish([*tasks, *unreadable, *refused], out, progress)


def _is_stray(lens: LensFrames, results: Sequence[Result]) -> bool:
    """A zoom's pictures scatter over many focal lengths, and a lone one that says nothing is no failure."""
    ours = identity_of(lens.group.shot, lens.labels)
    known = [replace(one.identity, focal_length_mm=ours.focal_length_mm) for one in results]
    return len(lens.group.frames) == 1 and ours in known


def _check_calibration_fits(calibration: Calibration, lenses: Sequence[LensFrames]) -> None:
    firsts = [one.frames[0] for lens in lenses for one in lens.group.apertures]
    if reasons := min(map(calibration.objections, firsts), key=len):
        raise InputError(f"The calibration fits none of the photographs: {'; '.join(reasons)}.")


def _lenses_of_run(
    folder: Path, labels: Labels, pitch_um: float | None, progress: Progress
) -> list[LensFrames]:
    run = read_run(folder)
    if pitch_um:
        run = replace(run, header=run.header.model_copy(update={"pitch_um": pitch_um}))
    records = [record for record in run.frames if record.role == "photo"]
    frames = intact_frames(run, records)
    if not frames:
        raise InputError(
            f"The run in {folder} holds no photographs. For its panel frames, use `mtflab extract`."
        )
    labels = Labels(*(given or getattr(run.header, name) for name, given in vars(labels).items()))
    grouping = group_frames(frames, labels.lens_id or folder.name)
    lost = len(records) - len(frames)
    notes = (f"Left out {lost} photographs that are missing or damaged.",) if lost else ()
    for group in grouping.lenses:
        progress.note(group.describe())
    codes = {one.code for record in records for one in run.doubts(record.focal_length_mm)}
    doubts = tuple(Doubt(meaning) for code, meaning in _PHOTO_DOUBTS.items() if code in codes)
    return [
        LensFrames(group, labels, grouping.notes + notes, doubts, recorded_at=records[0].recorded_at)
        for group in grouping.lenses
    ]


def _estimate_lens(
    lens: LensFrames, model: Model, options: EstimateOptions, references: Sequence[Result], progress: Progress
) -> Result:
    group = lens.group
    if group.sensor.is_x_trans:
        raise InputError(
            "These photographs are from an X-Trans sensor, and the estimator knows only Bayer and monochrome "
            "ones. Photograph a chart for `mtflab edges`, or stars for `mtflab extract`."
        )
    model_names: set[str] = set()

    def measure(frames: Sequence[FrameInfo]) -> Measurement:
        found = estimate_setting(frames, model, options, progress)
        model_names.add(Path(found.model.name).name)
        return found.measurement

    measurements, failures = lens.measure(measure)
    identity = identity_of(group.shot, lens.labels)
    reference = max(references, key=lambda other: _likeness(identity, other.identity), default=None)
    notes = [advice.scene_note(options), *lens.notes]
    if reference:
        notes.append(advice.training_set_note(model, [identity, reference.identity]))
    settings = {
        "model": ", ".join(sorted(model_names)),
        "architecture": model.description.architecture,
        "scene": options.scene,
    }
    return Result(
        provenance_now("estimate", group.shot, lens.labels, settings),
        identity,
        group.sensor,
        tuple(measurements),
        options.frequencies_lp_mm,
        notes=tuple(notes),
        doubts=tuple(failures),
        reference=reference,
    )


def _likeness(ours: Identity, theirs: Identity) -> int:
    """Picks one of several references, such as the focal lengths of a zoom."""
    return sum(value is not None and value == getattr(theirs, name) for name, value in vars(ours).items())
