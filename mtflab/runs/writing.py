"""The one writer of a run folder. A frame is durable before its line is, and nothing is overwritten."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtflab.core.atomic import write_atomically
from mtflab.core.clock import now
from mtflab.core.errors import InputError
from mtflab.runs.folder import FRAMES_FOLDER, JOURNAL_NAME, is_run
from mtflab.runs.reading import Run, read_run, whole_lines
from mtflab.runs.records import Entry, FrameRecord, Header, Record


def check_unused(folder: Path) -> None:
    """Raises unless a new run can begin in `folder`. Hidden files, such as a stale lock, do not count."""
    if is_run(folder):
        raise InputError(f"{folder} already holds a run. Continue it with --resume, or choose another --out.")
    if folder.exists() and (not folder.is_dir() or any(not p.name.startswith(".") for p in folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder, and a run never overwrites. Choose another --out."
        )


class RunWriter:
    """Appends to an existing run, whose folder the caller has `claimed`. `run` is always up to date."""

    def __init__(self, folder: Path) -> None:
        self.run: Run = read_run(folder)
        self._length = sum(len(line) + 1 for line in whole_lines(folder))
        frames_folder = folder / FRAMES_FOLDER
        for partial in frames_folder.glob(".partial-*"):
            partial.unlink()
        # A crash can leave a whole frame that has no line. Its number is not used again.
        names = [path.name for path in frames_folder.glob("*")]
        names += [Path(frame.file).name for frame in self.run.every(FrameRecord)]
        self._number = max((int(found[0]) for name in names if (found := re.match(r"\d+", name))), default=0)

    @classmethod
    def create(cls, folder: Path, header: Header) -> "RunWriter":
        check_unused(folder)
        write_atomically(folder / JOURNAL_NAME, _line(header))
        return cls(folder)

    def append(self, entry: Entry) -> None:
        line = _line(entry)
        with (self.run.folder / JOURNAL_NAME).open("rb+") as journal:
            journal.truncate(self._length)  # drops a line torn by a crash or a full disk
            journal.seek(self._length)
            journal.write(line)
            journal.flush()
            os.fsync(journal.fileno())
        self._length += len(line)
        self.run = replace(self.run, entries=(*self.run.entries, entry))

    def store(self, files: dict[str, bytes], step_id: str, **description: Any) -> FrameRecord:
        """Keep the files of one release, keyed by suffix with the RAW first, and then journal them."""
        self._number += 1
        stem = f"{self._number:04d}-{re.sub(r'[^A-Za-z0-9.]+', '-', step_id)}"
        checksums = {}
        for suffix, content in files.items():
            name = f"{FRAMES_FOLDER}/{stem}.{re.sub(r'[^a-z0-9]', '', suffix.lower())}"
            with ThreadPoolExecutor(1) as hasher:  # takes about as long as writing, and the camera waits
                checksum = hasher.submit(hashlib.sha256, content)
                write_atomically(self.run.folder / name, content)
            checksums[name] = checksum.result().hexdigest()
        raw = next(iter(checksums))
        record = FrameRecord(
            file=raw,
            sha256=checksums.pop(raw),
            companions=checksums,
            step_id=step_id,
            recorded_at=now(),
            **description,
        )
        self.append(record)
        return record


def _line(record: Record) -> bytes:
    return record.model_dump_json().encode() + b"\n"
