"""The names in a dataset, and its index and checksums."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtflab.core.paths import sha256_of
from mtflab.results import tables, wording
from mtflab.results.result import Result
from mtflab.results.tree import strict_json

INDEX_FILES = ("index.csv", "SHA256SUMS", "index.json")
# Not .nc, so that `*.nc` stands for the results alone.
STACK_FILE = "lenses.nc4"
_FORMAT = "mtflab dataset"
_VERSION = 1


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
