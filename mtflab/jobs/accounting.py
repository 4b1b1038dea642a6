"""Every lens that some folders hold or were meant to hold, so that none drops out of a verdict unseen."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mtflab.core.claims import holds_only_a_claim
from mtflab.core.doubts import Code
from mtflab.core.errors import InputError
from mtflab.core.identity import COPY, Aspect, Identity
from mtflab.core.progress import Progress
from mtflab.core.swapping import settle, settle_above
from mtflab.diagnosis.comparability import same_figures, same_frames
from mtflab.diagnosis.readings import is_blind
from mtflab.diagnosis.visits import visits
from mtflab.jobs.folder_walk import WalkedFolder, walk_folders
from mtflab.jobs.loading import MOST_AT_ONCE, Source, common_place, place_names, read_each, resolved, stored
from mtflab.jobs.steady_reading import steadily
from mtflab.results.folder import MTF_FILE, RESULT_FILE, SUMMARY_FILE, UNMEASURED_FILE
from mtflab.results.result import Result
from mtflab.results.storage import looks_like_result
from mtflab.results.unmeasured import Unmeasured, read_unmeasured
from mtflab.runs.folder import ESTIMATE_FOLDER, is_run

if TYPE_CHECKING:
    from mtflab.runs.reading import Run

_LOST_A_PART = (Code.NO_CHART_FOR_FOCAL_LENGTH, Code.UNFINISHED)


@dataclass(frozen=True)
class LensVisit:
    """One visit of one lens. It has `results`, or else it is `unmeasured`."""

    name: str
    folder: Path | None  # None for results in memory
    results: tuple[Result, ...] = ()
    files: tuple[Path, ...] = ()  # of the results
    is_whole: bool = True  # False where the user named single results, perhaps some of a zoom's
    unmeasured: Unmeasured | None = None
    run: "Run | None" = None  # of an unmeasured lens, if it got that far


@dataclass(frozen=True)
class _File:
    source: Source
    is_picked: bool  # named itself, or by its own folder
    under: Path | None  # the resolved result of the nearest folder above
    is_renamed: bool = False  # found in a folder under another name, as an export is


def lenses_in(
    paths: Sequence[Source], left_out: Progress | None = None, may_be_empty: bool = False
) -> list[LensVisit]:
    """Without `left_out`, a result that cannot be read raises `InputError`."""
    return steadily(partial(_survey, stored(paths)), partial(_lenses_in, paths, may_be_empty), left_out)


def lenses_of_folders(folders: Sequence[WalkedFolder], left_out: Progress) -> list[LensVisit]:
    """Those in the folders themselves, and not below them."""

    def read(notes: Progress | None) -> list[LensVisit]:
        return _accounted([one for folder in folders for one in _in_folder(folder)], True, notes)

    return steadily(lambda: [file for one in folders for file in _surveyed(one.path)], read, left_out)


def _survey(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        settle_above(path)
        if path.is_dir():
            for folder in walk_folders(path):
                yield from _surveyed(folder.path)
        else:
            yield path


def _surveyed(folder: Path) -> list[Path]:
    settle(folder)
    return [folder / RESULT_FILE, folder / UNMEASURED_FILE, *_renamed(folder)]


def _lenses_in(paths: Sequence[Source], may_be_empty: bool, left_out: Progress | None) -> list[LensVisit]:
    found: list[_File | LensVisit] = []
    for path in paths:
        if not ((here := list(_search(path))) or may_be_empty):
            raise InputError(
                f"{path} holds no {RESULT_FILE}. Give the --out folder of acquire, extract or estimate."
            )
        found += here
    if (count := len({resolved(one.source) for one in found if isinstance(one, _File)})) > MOST_AT_ONCE:
        raise InputError(f"Give at most {MOST_AT_ONCE} results, not {count}. mtflab list takes more.")
    return _accounted(found, may_be_empty, left_out)


def _accounted(
    found: Sequence[_File | LensVisit], may_be_empty: bool, left_out: Progress | None
) -> list[LensVisit]:
    files = {resolved(one.source): one for one in found if isinstance(one, _File)}
    unmeasured = [one for one in found if isinstance(one, LensVisit)]
    read = dict(read_each(files, left_out, may_all_fail=may_be_empty or bool(unmeasured)))
    file_of = {id(result): files[path] for path, result in read.items()}
    wanted = [
        one
        for one in _without_exports(list(read.values()), file_of)
        if not _is_second_look(one, read.get(file_of[id(one)].under or Path()))
    ]
    measured = [(visit, [file_of[id(result)] for result in visit]) for visit in visits(wanted)]
    places = [common_place(one.source for one in own) for _, own in measured]
    names = place_names([visit[0] for visit, _ in measured], places)
    lenses = [
        LensVisit(
            name,
            place.parent if place and place.is_file() else place,
            tuple(visit),
            tuple(stored(one.source for one in own)),
            is_whole=not all(one.is_picked for one in own),
        )
        for name, place, (visit, own) in zip(names, places, measured, strict=True)
    ]
    return lenses + _still_unmeasured(unmeasured, wanted)


def _search(path: Source) -> Iterator[_File | LensVisit]:
    if isinstance(path, Result):
        # It may be one focal length that the user picked, unless it is what is left of a zoom.
        yield _File(path, not any(doubt.code in _LOST_A_PART for doubt in path.doubts), None)
        return
    settle_above(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_file():
        yield _File(path, True, None)
    for folder in walk_folders(path) if path.is_dir() else ():
        yield from _in_folder(folder)


def _in_folder(walked: WalkedFolder) -> Iterator[_File | LensVisit]:
    folder = walked.path
    yield from (LensVisit(one.name, folder, unmeasured=one) for one in read_unmeasured(folder))
    if os.path.lexists(folder / RESULT_FILE):
        yield _File(folder / RESULT_FILE, walked.is_top, walked.under)
    elif lens := _without_result(folder):
        yield lens
    yield from (_File(file, False, None, True) for file in _renamed(folder) if looks_like_result(file))
    for link in sorted(one for one in folder.glob("[!.]*") if not (one.suffix or one.exists())):
        cause = f"{link} is a link that leads nowhere. Connect its disk, or remove the link."
        yield LensVisit(link.name, link, unmeasured=Unmeasured.now(link.name, cause, Identity()))


def _renamed(folder: Path) -> list[Path]:
    return sorted(one for one in folder.glob("[!.]*.nc") if one.name != RESULT_FILE and one.is_file())


def _without_result(folder: Path) -> LensVisit | None:
    """A run or an analysis that ended in no result, or a result folder that has lost its figures."""
    now, identity, run = datetime.now().astimezone(), Identity(), None
    if is_run(folder):
        if results_of_run(folder):
            return None
        from mtflab.runs.reading import read_run

        try:
            run = read_run(folder)
        except InputError as error:
            cause = str(error)
        else:
            identity, cause = run.identity, _why_no_result(run)
            now = datetime.fromisoformat(run.header.created_at)
    elif (folder / SUMMARY_FILE).is_file() and (folder / MTF_FILE).is_file():
        cause = f"{folder} has lost its {RESULT_FILE}. Copy it again, or analyse the frames again."
    elif holds_only_a_claim(folder):
        cause = f"The job that writes {folder} is still at work, or was killed. Wait for it, or run it again."
    else:
        return None
    name = identity.lens_id or folder.resolve().name
    return LensVisit(name, folder, unmeasured=Unmeasured(name, cause, identity, now), run=run)


def results_of_run(folder: Path) -> list[Path]:
    files = (file for pattern in ("", "[!.]*/") for file in sorted(folder.glob(pattern + RESULT_FILE)))
    return [file for file in files if file.parent != folder / ESTIMATE_FOLDER]


def _why_no_result(run: "Run") -> str:
    if run.completed:
        return f"Its frames in {run.folder} gave no chart, or were never analysed. mtflab extract says which."
    reason = run.reason_for_stopping
    return (
        f"Its run in {run.folder} is unfinished. {f'{reason} ' if reason else ''}Continue it with --resume."
    )


def _is_second_look(result: Result, above: Result | None) -> bool:
    """Inside a result's folder: another analysis of its frames, or an estimate of its lens."""
    return bool(
        above
        and above.identity.copy_name == result.identity.copy_name
        and not above.identity.differences(result.identity, COPY)
        and (same_frames(result, above) or (is_blind(result) and not is_blind(above)))
    )


def _without_exports(results: Sequence[Result], file_of: dict[int, _File]) -> list[Result]:
    """A result under another file name counts, unless its original is there too."""

    def is_renamed(result: Result) -> bool:
        return file_of[id(result)].is_renamed

    alike: dict[object, list[Result]] = defaultdict(list)
    for one in sorted(results, key=lambda one: (is_renamed(one), bool(one.divided_by))):
        originals = alike[one.identity, one.provenance.created_at]
        if not (is_renamed(one) and any(one.divided_by or same_figures(one, other) for other in originals)):
            originals.append(one)
    kept = {id(one) for originals in alike.values() for one in originals}
    return [one for one in results if id(one) in kept]


def _still_unmeasured(lenses: Sequence[LensVisit], results: Sequence[Result]) -> list[LensVisit]:
    """Each copy once, and not those that were analysed elsewhere or measured since."""
    analysed = {result.planned.visit for result in results}
    of_copy: dict[str | None, list[Result]] = defaultdict(list)
    for result in results:
        of_copy[result.identity.copy_name].append(result)
    left: dict[object, LensVisit] = {}
    for lens in lenses:
        assert lens.unmeasured and lens.folder
        identity = lens.unmeasured.identity
        name = identity.copy_name
        is_made_up_for = name and any(_makes_up_for(one, lens.unmeasured) for one in of_copy[name])
        if not (is_made_up_for or (lens.run and lens.run.visit in analysed)):
            key = (name, identity.lens_model) if name and not identity.lens_id else name
            left.setdefault(key or (lens.folder.resolve(), lens.name), lens)
    return list(left.values())


def _makes_up_for(result: Result, failure: Unmeasured) -> bool:
    """By our own clock, since a camera's may run ahead. A job lists its failures after its results."""
    recorded_at, created_at = result.provenance.recorded_at, result.provenance.created_at
    at = datetime.fromisoformat(recorded_at or created_at)
    is_later = at >= failure.at if recorded_at else at > failure.at
    return is_later and not result.identity.differences(failure.identity, (*COPY, Aspect.FOCAL_LENGTH))
