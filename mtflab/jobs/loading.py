"""Reading results back. One that is in memory goes wherever its path would."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mtflab.core.errors import InputError
from mtflab.core.progress import Progress
from mtflab.core.swapping import settle, settle_above
from mtflab.jobs.output.placing import SET_ASIDE_FOLDER
from mtflab.jobs.steady_reading import LeftOut, steadily
from mtflab.results import wording
from mtflab.results.folder import RESULT_FILE
from mtflab.results.result import Result
from mtflab.results.storage import read_result, verify_patches
from mtflab.runs.folder import is_run

_DEEPEST = 3
MOST_AT_ONCE = 2000


Source = Path | Result
# Jobs return lists, so a list of what several of them returned is taken too.
Results = str | Path | Result | Iterable["Results"]


def load(folder: str | Path | Result) -> Result:
    """Read a stored result. Its PSF patches are read, and verified, only when they are used.

    Parameters
    ----------
    folder : path
        A folder with one result, a `result.nc`, or a netCDF export of one result.
        A `Result` is returned as it is.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the result is missing or damaged, or the folder holds several.
    """
    if isinstance(folder, Result):
        return folder

    def read(_: object) -> Result:
        files = find_results(folder)
        if len(files) > 1:
            names = ", ".join(str(file.parent) for file in files[:6]) + (", ..." if len(files) > 6 else "")
            raise InputError(f"{folder} holds {len(files)} results. Name one of them: {names}")
        return _dated(read_result(files[0]), files[0])

    return steadily(partial(find_results, folder), read)


def source_list(given: Results) -> list[Source]:
    if isinstance(given, Result):
        return [given]
    if isinstance(given, str | os.PathLike):
        return [Path(given).expanduser()]
    if not isinstance(given, Iterable) or isinstance(given, bytes):
        raise TypeError(f"Give results or their paths, not a {type(given).__name__}.")
    return [source for one in given for source in source_list(one)]


def load_all(results: Results, left_out: LeftOut | None = None) -> dict[str, tuple[Source, Result]]:
    """Every (source, result) that is meant, by lens id or, where that does not tell, by folder.

    Without `left_out`, a result that cannot be read raises `InputError`.
    """
    given = source_list(results)

    def read_all(notes: Progress | None) -> dict[Source, Result]:
        if not 0 < len(sources := result_sources(given)) <= MOST_AT_ONCE:
            raise InputError(f"Give from 1 to {MOST_AT_ONCE} results, not {len(sources)}.")
        return dict(read_each(sources, notes))

    read = steadily(partial(result_files, given), read_all, left_out)
    names = place_names(list(read.values()), [common_place([source]) for source in read])
    return dict(zip(names, read.items(), strict=True))


def common_place(sources: Iterable[Source]) -> Path | None:
    """Where those that are stored lie."""
    places = [(file.parent if file.name == RESULT_FILE else file).resolve() for file in stored(sources)]
    return Path(os.path.commonpath(places)) if places else None


def place_names(results: Sequence[Result], places: Sequence[Path | None]) -> list[str]:
    """Each lens id or, where that does not tell, as much of the path as does."""
    unplaced = [result for result, place in zip(results, places, strict=True) if place is None]
    own = iter(wording.unique_names(unplaced))
    names = [
        result.identity.lens_id or place.name if place else next(own)
        for result, place in zip(results, places, strict=True)
    ]
    for depth in range(1, 1 + max((len(place.parts) for place in places if place), default=0)):
        counts = Counter(names)
        names = [
            str(Path(*place.parts[-depth:])) if place and counts[name] > 1 else name
            for name, place in zip(names, places, strict=True)
        ]
    return wording.numbered_apart(names)


def read_each(
    sources: Iterable[Source],
    progress: Progress | None,
    may_all_fail: bool = False,
    verify_psfs: bool = False,
) -> Iterator[tuple[Source, Result]]:
    """Those that can be read. The others are told at the end, and raise `InputError` if they are all.

    Without `progress` to tell, any of them raises it.
    """
    causes, any_read = [], False
    for source in sources:
        try:
            result = source if isinstance(source, Result) else _dated(read_result(source), source)
            if verify_psfs:
                verify_patches(result)
        except (InputError, PermissionError) as error:
            if progress is None:
                raise
            causes.append(str(error))
        else:
            any_read = True
            yield source, result
    if causes and not (any_read or may_all_fail):
        raise InputError(causes[0])
    for cause in causes:
        assert progress
        progress.note(f"Left out: {cause}")


def _dated(result: Result, file: Path) -> Result:
    """A result of format version 1 lacks its journal's time, but may lie beside that journal."""
    provenance, folder = result.provenance, next(filter(is_run, file.parents[:2]), None)
    if provenance.recorded_at or folder is None:
        return result
    from mtflab.runs.reading import read_run

    names = {frame.name for measurement in result.measurements for frame in measurement.frames}
    with suppress(InputError):
        times = (one.recorded_at for one in read_run(folder).frames if Path(one.file).name in names)
        return replace(result, provenance=replace(provenance, recorded_at=next(times, None)))
    return result


def result_sources(given: Iterable[Source]) -> list[Source]:
    """Each result once, however often it is named."""
    found: list[Source] = []
    for one in given:
        found += [one] if isinstance(one, Result) else find_results(one)
    return list({resolved(source): source for source in found}.values())


def result_files(given: Iterable[Source]) -> list[Path]:
    return stored(result_sources(given))


def stored(sources: Iterable[Source]) -> list[Path]:
    return [source for source in sources if isinstance(source, Path)]


def resolved(source: Source) -> Source:
    return source.resolve() if isinstance(source, Path) else source


def find_results(path: str | Path) -> list[Path]:
    """The result files that `path` stands for: itself, its own, or else those of its subfolders."""
    path = Path(path).expanduser()
    settle_above(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    files = [path] if path.is_file() else results_below(path, _DEEPEST)
    if not files:
        raise InputError(
            f"{path} holds no {RESULT_FILE}. Give the --out folder of acquire, extract or estimate."
        )
    return files


def results_below(folder: Path, depth: int) -> list[Path]:
    settle(folder)
    if (folder / RESULT_FILE).is_file():
        return [folder / RESULT_FILE]
    children = sorted(folder.glob("[!.]*/")) if depth else []
    return [
        file
        for child in children
        if child.name != SET_ASIDE_FOLDER
        for file in results_below(child, depth - 1)
    ]
