"""Writing a result's folder, without destroying anything that cannot be made again."""

import itertools
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath

import numpy as np

from mtflab.core.atomic import write_atomically
from mtflab.core.errors import InputError
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.loading import SET_ASIDE_FOLDER, results_below
from mtflab.report.pages import REPORT_FILE, index_page, is_index_page, result_page
from mtflab.results import wording
from mtflab.results.figures import main_channel
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.result import Measurement, Result
from mtflab.results.storage import RESULT_FILE, read_result, write_result
from mtflab.results.summary import SUMMARY_FILE, summary_json
from mtflab.results.tables import MTF_FILE, mtf_table

_FILES = (MTF_FILE, SUMMARY_FILE, REPORT_FILE, RESULT_FILE)
_SAME_FIGURES = 0.01  # mean change of MTF


def check_destination(out: Path, frames: Sequence[FrameInfo]) -> None:
    """Refuse, before the long work, a folder that cannot be written or that holds something else.

    Results that were made from any of `frames` are no obstacle. Nothing is created.
    """
    check_writable(out)
    names = {frame.path.name for frame in frames}
    times = {None, *(frame.shot.taken_at for frame in frames)}
    for file in results_below(out, depth=0) or (results_below(out, depth=1) if _has_index(out) else []):
        try:
            earlier = read_result(file)
        except InputError as error:
            raise InputError(f"{error} It would be replaced, so move it or choose another --out.") from error
        if not (_frame_names(earlier) & names and earlier.provenance.taken_at in times):
            raise InputError(
                f"{file.parent} already holds a result made from other frames "
                f"({wording.printable(wording.title(earlier.identity))}). Choose another --out."
            )
    if not (out / RESULT_FILE).exists() and (foreign := _present(out)):
        raise InputError(
            f"{foreign[0]} is not part of a result, and would be replaced. Choose another --out."
        )


def publish(result: Result, folder: Path, progress: Progress = SILENT) -> None:
    """Write result.nc, mtf.csv, summary.json and report.html.

    An earlier analysis of the same frames, with much the same figures, is replaced. Anything else in the
    way moves to `replaced/`.
    """
    if not _holds_earlier_analysis(folder, result):
        _set_aside(folder, progress)
    # After a crash no derived file may describe another result than the one beside it.
    for name in (MTF_FILE, SUMMARY_FILE, REPORT_FILE):
        (folder / name).unlink(missing_ok=True)
    with ThreadPoolExecutor(1) as disk:  # it stores the figures while the pages are drawn
        stored = disk.submit(_write_figures, result, folder)
        diagnosis = diagnose(result)
        summary, page = summary_json(result, diagnosis.findings), result_page(result, diagnosis)
        stored.result()
    write_atomically(folder / SUMMARY_FILE, summary)
    write_atomically(folder / REPORT_FILE, page)


def _write_figures(result: Result, folder: Path) -> None:
    write_result(result, folder / RESULT_FILE)
    write_atomically(folder / MTF_FILE, "".join(mtf_table(result)))


def publish_all(results: Sequence[Result], out: Path, progress: Progress = SILENT) -> list[Path]:
    """One result goes into `out`. Several get a subfolder each, and `out` one report that covers them."""
    if len(results) == 1:
        publish(results[0], out, progress)
        return [out]
    folders = result_folders(results, out)
    for result, folder in zip(results, folders, strict=True):
        publish(result, folder, progress)
    publish_index(results, folders, out, progress)
    return folders


def result_folders(results: Sequence[Result], out: Path) -> list[Path]:
    """Where `publish_all` puts each result."""
    if len(results) == 1:
        return [out]
    stems = wording.distinct_stems(results)
    # A lens id may be the name of something that runs and results keep for themselves.
    return [
        out / (f"{stem}_" if stem.lower() in (*_FILES, SET_ASIDE_FOLDER, "frames") else stem)
        for stem in stems
    ]


def publish_index(
    results: Sequence[Result], folders: Sequence[Path], out: Path, progress: Progress = SILENT
) -> None:
    """Write `out`/report.html, which covers results already published in `folders`, below `out`."""
    _set_aside(out, progress)
    links = [(folder.relative_to(out) / REPORT_FILE).as_posix() for folder in folders]
    write_atomically(out / REPORT_FILE, index_page(results, links))


def write_derived(folder: Path, texts: dict[str, str]) -> None:
    """Write pages and JSON by name. Only files of mtflab's own are replaced: those can be made again."""
    check_writable(folder)
    for path in (folder / name for name in texts if (folder / name).exists()):
        with path.open("rb") as file:
            if not re.search(rb'"(format": |generator" content=)"mtflab ', file.read(512)):
                raise InputError(
                    f"{path} was not written by mtflab, and would be replaced. Choose another --out."
                )
    for name, text in texts.items():
        write_atomically(folder / name, text)


def _frame_names(result: Result) -> set[str]:
    return {PurePath(frame.name).name for measurement in result.measurements for frame in measurement.frames}


def _holds_earlier_analysis(folder: Path, result: Result) -> bool:
    try:
        earlier = read_result(folder / RESULT_FILE)
    except InputError:
        return False
    ours, theirs = result.provenance, earlier.provenance
    return (
        (ours.taken_at, ours.method, result.identity) == (theirs.taken_at, theirs.method, earlier.identity)
        and _frame_names(earlier) <= _frame_names(result)
        # Cameras reuse file names and clocks stand still, so those alone prove nothing.
        and all(any(_agree(old, new) for new in result.measurements) for old in earlier.measurements)
    )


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


def _has_index(folder: Path) -> bool:
    return is_index_page(folder / REPORT_FILE)


def _present(folder: Path) -> list[Path]:
    """The files under a result's names, but for an index page: that can always be drawn again."""
    names = [name for name in _FILES if name != REPORT_FILE or not _has_index(folder)]
    return [folder / name for name in names if os.path.lexists(folder / name)]


def _set_aside(folder: Path, progress: Progress) -> None:
    if not (files := _present(folder)):
        return
    shelves = (folder / SET_ASIDE_FOLDER / str(number) for number in itertools.count(1))
    shelf = next(shelf for shelf in shelves if not shelf.exists())
    shelf.mkdir(parents=True)
    for file in files:
        file.rename(shelf / file.name)
    progress.note(f"The files that were in {folder} are kept in {shelf}.")
