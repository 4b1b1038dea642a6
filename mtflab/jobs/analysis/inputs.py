"""Sorts the paths that a job is given into runs and loose frames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mtflab.frames.discovery import Discovery, is_named_as_frame, list_files
from mtflab.frames.frame import FrameInfo
from mtflab.frames.grouping import ApertureGroup
from mtflab.runs.reading import is_run
from mtflab.runs.records import FRAMES_FOLDER, JOURNAL_NAME

_MOST_FILES_NAMED = 10


def runs_and_other_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """A run is always read through its journal: its frames folder also holds focus and probe frames.

    Of what lies beside runs only the frames are kept, since reports and notes lie there too.
    """
    runs: list[Path] = []
    others: list[Path] = []
    for path in (given.expanduser() for given in paths):
        if path.name in (FRAMES_FOLDER, JOURNAL_NAME) and is_run(path.parent):
            path = path.parent
        files = list_files([path], marker=JOURNAL_NAME)
        inside = [file.parent for file in files if file.name == JOURNAL_NAME]
        runs += inside
        others += filter(is_named_as_frame, files) if inside else [path]
    return list({folder.resolve(): folder for folder in runs}.values()), others


def frames_at_aperture(group: ApertureGroup) -> list[FrameInfo]:
    return [replace(frame, shot=replace(frame.shot, f_number=group.f_number)) for frame in group.frames]


def skipped_notes(found: Discovery) -> list[str]:
    notes = [f"Skipped {one.path.name}, which {one.reason}." for one in found.skipped if not one.routine]
    more = len(notes) - _MOST_FILES_NAMED
    return notes[:_MOST_FILES_NAMED] + ([f"Skipped {more} more files."] if more > 0 else [])
