"""Writing a result's folder, whole or not at all, without destroying anything that cannot be made again."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mtflab.core.claims import check_unclaimed
from mtflab.core.errors import InputError
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.core.swapping import swapping
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.zone_table import zone_row
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.checking import VERDICT_FILE, VERDICT_PAGE
from mtflab.jobs.loading import results_below
from mtflab.jobs.output import earlier_results
from mtflab.jobs.output.placing import SET_ASIDE_FOLDER, Draft, check_free, drafting, is_derived, write_files
from mtflab.report.pages import index_page, is_index_page, result_page
from mtflab.results import wording
from mtflab.results.folder import (
    MTF_FILE,
    REPORT_FILE,
    RESULT_FILE,
    RESULT_FILES,
    SUMMARY_FILE,
    UNMEASURED_FILE,
)
from mtflab.results.result import Result
from mtflab.results.storage import read_result, write_result
from mtflab.results.summary import summary_json
from mtflab.results.tables import mtf_table
from mtflab.results.unmeasured import Unmeasured, read_unmeasured, unmeasured_json
from mtflab.runs.folder import FRAMES_FOLDER, JOURNAL_NAME, is_run

# These speak for the whole folder, so any publication in it outdates them.
_TOP_FILES = (*RESULT_FILES, UNMEASURED_FILE)
_VERDICT_FILES = (VERDICT_FILE, VERDICT_PAGE)


def check_destination(out: Path, frames: Sequence[FrameInfo]) -> None:
    """Refuse, before the long work, a folder that cannot be written or that holds something else.

    Results that were made from any of `frames` are no obstacle. Nothing is created.
    """
    check_writable(out)
    has_index = is_index_page(out / REPORT_FILE)
    for file in results_below(out, depth=1 if has_index else 0):
        try:
            earlier = read_result(file)
        except InputError as error:
            raise InputError(f"{error} It would be replaced, so move it or choose another --out.") from error
        if not earlier_results.is_made_from(earlier, frames):
            raise InputError(
                f"{file.parent} already holds a result made from other frames "
                f"({wording.printable(wording.title(earlier.identity))}). Choose another --out."
            )
    if not (out / RESULT_FILE).exists():
        cure = "It is not part of a result, so choose another --out."
        check_free((out / name for name in _TOP_FILES), _is_overview, cure)


def check_takes_estimates(out: Path) -> None:
    if is_run(out):
        raise InputError(
            f"{out} is a run, whose result is the bench's. Choose another --out, such as {out / 'estimate'}."
        )


def publish(result: Result, folder: Path, progress: Progress = SILENT) -> None:
    """Write result.nc, mtf.csv, summary.json and report.html."""
    publish_all([result], folder, progress)


def publish_all(
    results: Sequence[Result], out: Path, progress: Progress = SILENT, unmeasured: Sequence[Unmeasured] = ()
) -> list[Path]:
    """One result goes into `out`. Several get a subfolder each, and `out` one report that covers them.

    `unmeasured` lenses are listed beside them. All takes the place of the earlier analysis at once.
    Of that, a result of the same frames with much the same figures is dropped, and the rest is set aside.
    """
    folders = result_folders(results, out)
    with drafting(out) as draft:
        if any(out.glob(f"[!.]*/{JOURNAL_NAME}")):  # a batch's list is the only trace of some lenses
            unmeasured = list({one.name: one for one in (*read_unmeasured(out), *unmeasured)}.values())
        for result, folder in zip(results, folders, strict=True):
            _write(result, draft.files / folder.relative_to(out))
        draft.write(_overview(results if len(results) != 1 else (), folders, out, unmeasured))
        draft.sync()
        with swapping(out):
            _place(draft, results, {*folders, *_outdated_folders(results, out)} - {out}, progress)
    return folders


def result_folders(results: Sequence[Result], out: Path) -> list[Path]:
    """Where `publish_all` puts each result."""
    if len(results) == 1:
        return [out]
    stems = wording.distinct_stems(results)
    # A lens id may be the name of something that runs and results keep for themselves.
    taken = (*_TOP_FILES, SET_ASIDE_FOLDER, FRAMES_FOLDER, JOURNAL_NAME)
    return [out / (f"{stem}_" if stem.lower() in taken else stem) for stem in stems]


def publish_index(
    results: Sequence[Result],
    folders: Sequence[Path],
    out: Path,
    progress: Progress = SILENT,
    unmeasured: Sequence[Unmeasured] = (),
    lacking: Sequence[Unmeasured] | None = None,
) -> None:
    """Write `out`/report.html, which covers results already published in `folders`, below it.

    It names the `lacking` lenses, which are by default the `unmeasured` ones that are stored beside it.
    """
    with drafting(out) as draft:
        draft.write(_overview(results, folders, out, unmeasured, lacking))
        _place(draft, (), set(), progress)


def publish_failures(unmeasured: Sequence[Unmeasured], out: Path) -> None:
    """For an analysis that gave no result at all. Whatever else `out` holds speaks for itself."""
    if unmeasured and not (is_run(out) or results_below(out, depth=1)):
        listed = {one.name: one for one in (*read_unmeasured(out), *unmeasured)}
        write_files(out, {UNMEASURED_FILE: unmeasured_json(list(listed.values()))})


def _overview(
    results: Sequence[Result],
    folders: Sequence[Path],
    out: Path,
    unmeasured: Sequence[Unmeasured],
    lacking: Sequence[Unmeasured] | None = None,
) -> dict[str, str]:
    links = [(folder.relative_to(out) / REPORT_FILE).as_posix() for folder in folders]
    named = unmeasured if lacking is None else lacking
    texts = {REPORT_FILE: index_page(results, links, named)} if results else {}
    return texts | ({UNMEASURED_FILE: unmeasured_json(unmeasured)} if unmeasured else {})


def _write(result: Result, folder: Path) -> None:
    def write_figures() -> None:
        write_result(result, folder / RESULT_FILE)
        (folder / MTF_FILE).write_bytes("".join(mtf_table(result)).encode())

    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as disk:  # it stores the figures while the pages are drawn
        stored = disk.submit(write_figures)
        (folder / SUMMARY_FILE).write_bytes(
            summary_json(result, diagnose(result).findings, zone_row).encode()
        )
        (folder / REPORT_FILE).write_bytes(result_page(result).encode())
        stored.result()


def _outdated_folders(results: Sequence[Result], out: Path) -> list[Path]:
    """Those of an earlier analysis of several results. Left in `out`, they would be judged as current."""
    if not is_index_page(out / REPORT_FILE):
        return []
    indexed = earlier_results.indexed_folders(out)

    def is_superseded(folder: Path) -> bool:
        earlier = earlier_results.result_in(folder)
        return bool(earlier and any(earlier_results.is_superseded(earlier, one) for one in results))

    return [one for one in earlier_results.analysed_folders(out) if one in indexed or is_superseded(one)]


def _place(draft: Draft, results: Sequence[Result], subfolders: set[Path], progress: Progress) -> None:
    out = draft.folder
    present = [folder for folder in subfolders if folder.is_dir() and not folder.is_symlink()]
    for folder in present:
        check_unclaimed(folder)  # it may be another job's --out. One that comes later waits for our swap
    made_again = {
        folder
        for folder in (out, *present)
        if (earlier := earlier_results.result_in(folder))
        and any(earlier_results.is_made_again(earlier, result) for result in results)
    }
    outdated = [folder / name for folder in (out, *present) for name in _TOP_FILES]
    verdicts = [folder / name for folder in (out, *present) for name in _VERDICT_FILES]
    outdated += [path for path in verdicts if path.is_file() and is_derived(path)]

    def remade(path: Path) -> bool:
        if path.name in _VERDICT_FILES:  # it goes the way of the result that it judged
            return path.parent in made_again
        return (path.name in RESULT_FILES and path.parent in made_again) or _is_overview(path)

    draft.place_measurement(remade, progress, outdated)


def _is_overview(path: Path) -> bool:
    return is_index_page(path) if path.name in RESULT_FILES else is_derived(path)
