"""Putting exported files in place, all or none, and the index and checksums of a dataset."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mtflab.core.atomic import sync_folder
from mtflab.core.errors import InputError
from mtflab.core.paths import sha256_of
from mtflab.results import tables, wording
from mtflab.results.result import Result
from mtflab.results.storage import RESULT_FILE
from mtflab.results.tree import strict_json

INDEX_FILES = ("index.csv", "SHA256SUMS", "index.json")
_FORMAT = "mtflab dataset"
_VERSION = 1


def check_free(paths: Iterable[Path], overwrite: bool) -> None:
    for path in filter(os.path.lexists, paths):
        if path.is_dir() or path.name.lower() == RESULT_FILE:
            raise InputError(f"An export never replaces {path}. Choose another --out.")
        if not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")


@contextmanager
def staged(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden folder to write in. On success its files, whole and synced, are moved into `folder`."""
    stage = (folder if folder.is_dir() else folder.parent) / f".partial-{uuid.uuid4().hex[:12]}"
    stage.mkdir(parents=True)
    try:
        yield stage
        # The index goes last, so that it never names a file that has not arrived.
        files = sorted(stage.iterdir(), key=lambda file: file.name in INDEX_FILES)
        check_free((folder / file.name for file in files), overwrite)
        for file in files:
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        if folder.is_dir():
            for file in files:
                file.replace(folder / file.name)
        else:
            stage.rename(folder)
            sync_folder(folder.parent)
        sync_folder(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def index_entry(result: Result, main_file: Path, files: Sequence[Path]) -> dict[str, Any]:
    return {
        "file": main_file.name,
        **wording.labels(result),
        "created_at": result.provenance.created_at,
        "f_numbers": [measurement.f_number for measurement in result.at_nominal_focus],
        "files": [
            {"name": file.name, "bytes": file.stat().st_size, "sha256": sha256_of(file)} for file in files
        ],
    }


def write_index(entries: Sequence[dict[str, Any]], folder: Path) -> None:
    table, sums, index = (folder / name for name in INDEX_FILES)
    index.write_bytes(
        strict_json({"format": _FORMAT, "format_version": _VERSION, "results": entries}, 2).encode()
    )
    columns = [name for name, value in entries[0].items() if not isinstance(value, list)]
    rows = [columns, *([entry[name] for name in columns] for entry in entries)]
    table.write_bytes("".join(tables.row(cells) + "\n" for cells in rows).encode())
    known = {file["name"]: file["sha256"] for entry in entries for file in entry["files"]}
    lines = [f"{known.get(file.name) or sha256_of(file)}  {file.name}\n" for file in sorted(folder.iterdir())]
    sums.write_bytes("".join(lines).encode())
