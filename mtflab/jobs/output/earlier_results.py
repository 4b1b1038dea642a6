"""What an earlier analysis left in an output folder, and whether a new one makes it again."""

import html
import re
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

import numpy as np

from mtflab.core.errors import InputError
from mtflab.frames.discovery import fingerprints
from mtflab.frames.frame import FrameInfo
from mtflab.report.pages import is_index_page
from mtflab.results.figures import main_channel
from mtflab.results.folder import REPORT_FILE, RESULT_FILE
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.result import Measurement, Result
from mtflab.results.storage import read_result
from mtflab.runs.folder import is_run

_SAME_FIGURES = 0.01  # mean change of MTF


def indexed_folders(out: Path) -> list[Path]:
    """The subfolders that the index page of `out` links to. A run keeps its result, so it is none of them."""
    if not is_index_page(out / REPORT_FILE):
        return []
    page = (out / REPORT_FILE).read_text(encoding="utf-8", errors="replace")
    links = {PurePosixPath(unquote(html.unescape(link))) for link in re.findall(r'href="([^"]+)"', page)}
    return [folder for folder in analysed_folders(out) if PurePosixPath(folder.name, REPORT_FILE) in links]


def analysed_folders(out: Path) -> list[Path]:
    folders = (file.parent for file in sorted(out.glob(f"[!.]*/{RESULT_FILE}")))
    return [folder for folder in folders if not (folder.is_symlink() or is_run(folder))]


def result_in(folder: Path) -> Result | None:
    try:
        return read_result(folder / RESULT_FILE) if (folder / RESULT_FILE).is_file() else None
    except (InputError, PermissionError):
        return None


def is_made_from(earlier: Result, frames: Sequence[FrameInfo]) -> bool:
    if earlier.planned.fingerprints and (given := fingerprints(frames)):
        return not set(given).isdisjoint(earlier.planned.fingerprints)
    times = {None, *(frame.shot.taken_at for frame in frames)}
    return earlier.provenance.taken_at in times and not _frame_names(earlier).isdisjoint(
        frame.path.name for frame in frames
    )


def is_superseded(earlier: Result, later: Result) -> bool:
    """The same frames by the same method, whatever the figures and labels."""
    old, new = earlier.provenance, later.provenance
    return (old.taken_at, old.method) == (new.taken_at, new.method) and bool(
        _frame_names(earlier) & _frame_names(later)
    )


def is_made_again(earlier: Result, later: Result) -> bool:
    old, new = earlier.provenance, later.provenance
    return (
        (old.taken_at, old.method, earlier.identity) == (new.taken_at, new.method, later.identity)
        and _frame_names(earlier) <= _frame_names(later)
        # Cameras reuse file names and clocks stand still, so those alone prove nothing.
        and all(any(_agree(one, other) for other in later.measurements) for one in earlier.measurements)
    )


def _frame_names(result: Result) -> set[str]:
    return {PurePath(frame.name).name for measurement in result.measurements for frame in measurement.frames}


def _agree(earlier: Measurement, later: Measurement) -> bool:
    channel = main_channel(earlier)
    if (earlier.f_number, earlier.focus_steps) != (later.f_number, later.focus_steps):
        return False
    if channel not in later.fields or earlier.fields[channel].geometry != later.fields[channel].geometry:
        return channel is None
    old, new = (one.fields[channel].on_grid(DEFAULT_FREQUENCIES_LP_MM).value for one in (earlier, later))
    # A figure that would be lost counts as wholly changed.
    change = np.nan_to_num(np.abs(new - old)[np.isfinite(old)], nan=1)
    return bool(change.sum() <= _SAME_FIGURES * change.size)
