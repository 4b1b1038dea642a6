"""Sorts the paths that a job is given into runs, and into the lenses that the loose frames show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from mtflab.core.doubts import Doubt
from mtflab.core.errors import InputError
from mtflab.core.matching import SAME_ZOOM_POSITION
from mtflab.core.progress import Progress
from mtflab.frames.decode import AS_STATED, FrameError
from mtflab.frames.discovery import Discovery, NoUsableFrameError, discover, is_named_as_frame, list_files
from mtflab.frames.formats import RAW_SUFFIXES
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.frames.grouping import LensGroup, group_frames, orientation_notes
from mtflab.frames.pitch import unused_pitch_note
from mtflab.frames.stored import MisreadError
from mtflab.jobs.analysis.intentions import copy_doubts, planned_of, refusals, unread_doubts
from mtflab.jobs.analysis.labels import Labels, identity_of
from mtflab.jobs.analysis.options import GivenOptions
from mtflab.jobs.analysis.tasks import Task, measure_each
from mtflab.results.left_out import unmeasured_frames
from mtflab.results.planned import Planned
from mtflab.results.result import Measurement, Result
from mtflab.runs.folder import FRAMES_FOLDER, JOURNAL_NAME, is_run

_MOST_FILES_NAMED = 10


@dataclass(frozen=True)
class LensFrames:
    """The frames of one result, and what that has to say of them."""

    group: LensGroup
    labels: Labels
    finding_notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    planned: Planned = field(default_factory=Planned)
    recorded_at: str | None = None  # by the journal, for the photographs of a run

    def task(
        self,
        analyse: Callable[[], Result],
        is_stray: Callable[[Sequence[Result]], bool] = lambda results: False,
    ) -> Task:
        def analyse_as_planned() -> list[Result]:
            result = analyse()
            provenance = replace(result.provenance, recorded_at=self.recorded_at)
            doubts = (*result.doubts, *unmeasured_frames(result))
            return [replace(result, provenance=provenance, doubts=doubts, planned=self.planned)]

        identity = identity_of(self.group.shot, self.labels)
        group = self.group
        return Task(
            group.describe(), analyse_as_planned, group.frames, identity, self.planned.visit, is_stray
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.finding_notes, *orientation_notes(self.group.frames))

    def measure(
        self, measure: Callable[[Sequence[FrameInfo]], Measurement]
    ) -> tuple[list[Measurement], list[Doubt]]:
        """As `measure_each`, over the apertures. One frame that shows itself misread stops them all."""
        misread: list[str] = []

        def read(info: FrameInfo) -> Frame:
            try:
                return info.read()
            except FrameError as error:
                misread.extend([str(error)] * (error.kind is MisreadError))
                raise

        def measure_watched(frames: Sequence[FrameInfo]) -> Measurement:
            if misread:
                raise InputError(misread[0])
            return measure([replace(info, source=partial(read, info)) for info in frames])

        try:
            measurements, doubts = measure_each(
                (one.f_number, 0, partial(measure_watched, one.frames)) for one in self.group.apertures
            )
        finally:
            if misread:
                raise InputError(misread[0])
        return measurements, [*doubts, *self.doubts]


def runs_and_other_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """A run is always read through its journal: its frames folder also holds focus and probe frames.

    Of what lies beside runs only the frames are kept, since reports and notes lie there too.
    """
    runs: list[Path] = []
    others: list[Path] = []
    for path in paths:
        if path.name in (FRAMES_FOLDER, JOURNAL_NAME) and is_run(path.parent):
            path = path.parent
        files = list_files([path], marker=JOURNAL_NAME)
        inside = [file.parent for file in files if file.name == JOURNAL_NAME]
        runs += inside
        others += filter(is_named_as_frame, files) if inside else [path]
    return list({folder.resolve(): folder for folder in runs}.values()), others


def loose_lenses(
    inputs: Sequence[Path | FrameInfo],
    given: GivenOptions,
    progress: Progress,
    focal_tolerance: float = SAME_ZOOM_POSITION,
    beside_runs: bool = False,
    through_focus: bool = False,
) -> tuple[list[LensFrames], list[Task]]:
    """The lenses, and a refusal for each of which no frame can be read.

    Raises `InputError` if there is no usable frame, unless there are runs to get on with.
    """
    if beside_runs and not inputs:
        return [], []
    try:
        found = discover(inputs, given.pitch_um, progress, given.reading)
    except InputError as error:
        if not beside_runs:
            raise
        if _is_clutter(error, inputs):
            progress.note(str(error))
            return [], []
        return [], [Task.refused("the frames beside the runs", error)]
    labels = given.labels
    grouping = group_frames(
        found.frames,
        labels.lens_id,
        given.apertures,
        given.focal_length_mm,
        focal_tolerance,
        given.lens_model,
        through_focus,
    )
    for group in grouping.lenses:
        progress.note(group.describe())
    lost = [one for one in found.skipped if one.lost]
    notes, job = (*grouping.notes, *_skipped_notes(found)), uuid4().hex
    lenses = [
        LensFrames(
            group,
            labels,
            (*notes, *_unused_options(group.frames, given)),
            (*unread_doubts(group, grouping.lenses, lost), *copy_doubts(group, grouping.lenses, labels)),
            planned_of(group, grouping.lenses, job),
        )
        for group in grouping.lenses
    ]
    return lenses, refusals(grouping.lenses, found.skipped, labels)


def _is_clutter(error: InputError, inputs: Sequence[Path | FrameInfo]) -> bool:
    """Whether what lies beside the runs is only pictures, such as a screenshot."""
    return (
        isinstance(error, NoUsableFrameError)
        and not any(one.lost for one in error.skipped)
        and not any(isinstance(one, Path) and one.is_dir() for one in inputs)
    )


def _unused_options(frames: Sequence[FrameInfo], given: GivenOptions) -> list[str]:
    notes = [unused_pitch_note(frames, given.pitch_um)]
    if (
        replace(given.reading, camera_jpeg=False) != AS_STATED
        and frames[0].path.suffix.lower() in RAW_SUFFIXES
    ):
        notes.append("--bayer, --black, --white and --gamma were not applied: a RAW file states its own.")
    return list(filter(None, notes))


def _skipped_notes(found: Discovery) -> list[str]:
    notes = [f"Skipped {one.path.name}, which {one.reason}." for one in found.skipped if not one.routine]
    more = len(notes) - _MOST_FILES_NAMED
    return notes[:_MOST_FILES_NAMED] + ([f"Skipped {more} more files."] if more > 0 else [])
