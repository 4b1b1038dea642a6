"""The folders below one that may hold results. It reads no file, so it is quick on thousands."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mtflab.core.errors import InputError
from mtflab.core.swapping import settle
from mtflab.jobs.output.placing import is_shelf
from mtflab.results.folder import RESULT_FILE
from mtflab.runs.folder import ESTIMATE_FOLDER, FRAMES_FOLDER, JOURNAL_NAME

MOST_FOLDERS = 100_000


@dataclass(frozen=True)
class WalkedFolder:
    path: Path
    under: Path | None  # the resolved result file of the nearest folder above
    entries: list[os.DirEntry[str]]
    is_top: bool


def walk_folders(top: Path) -> Iterator[WalkedFolder]:
    """Each once, through links too, but not into a run's frames or into what was set aside."""
    seen: set[str] = set()
    waiting: list[tuple[Path, str, Path | None]] = [(top, os.path.realpath(top), None)]
    while waiting:
        folder, real, under = waiting.pop()
        if real in seen:
            continue
        seen.add(real)
        if len(seen) > MOST_FOLDERS:
            raise InputError(f"{top} holds over {MOST_FOLDERS:,} folders. Name the results' own folder.")
        settle(folder)
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
        yield WalkedFolder(folder, under, list(entries.values()), folder is top)
        skipped = (FRAMES_FOLDER, ESTIMATE_FOLDER) if _has_file(entries, JOURNAL_NAME) else ()
        names = [
            name for name in entries if name[0] != "." and name not in skipped and _is_folder(entries[name])
        ]
        if names and _has_file(entries, RESULT_FILE):
            under = (folder / RESULT_FILE).resolve()
        for name in sorted(names, reverse=True):
            if folder is top or not is_shelf(folder / name):
                is_link = entries[name].is_symlink()
                waiting.append(
                    (
                        folder / name,
                        os.path.realpath(entries[name]) if is_link else f"{real}{os.sep}{name}",
                        under,
                    )
                )


def _has_file(entries: dict[str, os.DirEntry[str]], name: str) -> bool:
    return name in entries and os.path.isfile(entries[name])  # noqa: PTH113


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # A link that leads to itself raises in `is_dir`.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
