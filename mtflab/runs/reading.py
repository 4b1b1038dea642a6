"""Reads a run folder, also while it is being written."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter

from mtflab.config.protocol import AnalysisSettings
from mtflab.core.doubts import Code, Doubt
from mtflab.core.doubts_v1 import doubt_in, widest_in
from mtflab.core.errors import InputError
from mtflab.core.focuser_facts import facts_in_version_1
from mtflab.core.identity import Identity
from mtflab.core.paths import sha256_of
from mtflab.runs.folder import JOURNAL_NAME, is_run
from mtflab.runs.records import (
    FORMAT_NAME,
    FORMAT_VERSION,
    Decision,
    DistanceRecord,
    DoubtRecord,
    Entry,
    FocusRecord,
    FrameRecord,
    Header,
    Remark,
    Setting,
    Status,
    Withdrawal,
    apertures_id,
    open_aperture_id,
)

MOST_JOURNAL_BYTES = 64 * 1024**2  # over 100,000 frames

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Run:
    """A run as far as its journal goes. Methods take a zoom position as the protocol lists it, or None."""

    folder: Path
    header: Header
    entries: tuple[Entry, ...] = ()
    stated_focal_length_mm: float | None = None  # by whoever analyses it, for frames that have none

    def every(self, kind: type[Kind]) -> list[Kind]:
        """All entries of a kind in the order written, withdrawn or not."""
        return [entry for entry in self.entries if isinstance(entry, kind)]

    def standing(self, kind: type[Kind]) -> list[Kind]:
        """The entries of a kind that have not been withdrawn."""
        kept: list[Kind] = []
        withdrawn: tuple[str, ...] = ()
        for entry in reversed(self.entries):
            if isinstance(entry, Withdrawal):
                withdrawn += (entry.prefix,)
            elif isinstance(entry, kind) and not getattr(entry, "step_id", "").startswith(withdrawn):
                kept.append(entry)
        return kept[::-1]

    @property
    def analysis(self) -> AnalysisSettings:
        return self.header.protocol.analysis

    @property
    def identity(self) -> Identity:
        """As far as the driver knew it. The frames' EXIF may say more."""
        header = self.header
        return Identity(header.lens_id, header.lens, camera_model=header.camera_model)

    @property
    def visit(self) -> str:
        """Tells this run from others, wherever its folder is moved."""
        return " ".join(
            [self.header.created_at, *(frame.sha256[:12] for frame in self.every(FrameRecord)[:1])]
        )

    @property
    def frames(self) -> list[FrameRecord]:
        return self.standing(FrameRecord)

    @property
    def decisions(self) -> dict[str, Decision]:
        return {decision.step_id: decision for decision in self.standing(Decision)}

    @property
    def step_ids(self) -> set[str]:
        return {frame.step_id for frame in self.frames} | set(self.decisions)

    @property
    def completed(self) -> bool:
        turns = [entry for entry in self.entries if isinstance(entry, Status | Withdrawal)]
        return bool(turns) and isinstance(turns[-1], Status) and turns[-1].state == "completed"

    @property
    def reason_for_stopping(self) -> str | None:
        return next((one.reason for one in reversed(self.every(Status))), None)

    def settings(self) -> list[Setting]:
        """Panel and sweep frames, in groups of one focal length, aperture and focus: a measurement each."""
        groups: dict[tuple[float | None, float | None, int], list[FrameRecord]] = {}
        for frame in self.frames:
            if frame.role in ("panel", "sweep"):
                groups.setdefault((frame.focal_length_mm, frame.f_number, frame.focus_steps), []).append(
                    frame
                )
        return [tuple(group) for group in groups.values()]

    def planned_f_numbers(self, focal_length_mm: float | None) -> tuple[float, ...]:
        """The protocol's apertures as this lens has them. Empty until the run has got so far.

        One that is wider than the lens opens asks for its widest, where faults show most.
        """
        decision = self.decisions.get(apertures_id(focal_length_mm))
        chosen, widest = tuple(decision.value) if decision else (), self.open_f_number(focal_length_mm)
        listed = [one for one in self.header.protocol.apertures if not isinstance(one, str)]
        if chosen and widest and widest not in chosen and any(one < widest for one in listed):
            return (widest, *chosen)
        return chosen

    def open_f_number(self, focal_length_mm: float | None) -> float | None:
        decision = self.decisions.get(open_aperture_id(focal_length_mm))
        if decision is None and self.header.version == 1:
            return widest_in(self.notes(focal_length_mm))
        return decision.value if decision else None

    def darks(self, setting: Setting) -> list[FrameRecord]:
        """The dark frames with the shutter times of a setting's frames."""
        exposures_s = {frame.exposure_s for frame in setting}
        return [frame for frame in self.frames if frame.role == "dark" and frame.exposure_s in exposures_s]

    def path(self, frame: FrameRecord) -> Path:
        return self.folder / frame.file

    def damaged_files(self, frame: FrameRecord) -> list[str]:
        """Those of a frame's files that are missing, or no longer match their checksums."""
        checksums = {frame.file: frame.sha256, **frame.companions}
        return [name for name, checksum in checksums.items() if _checksum(self.folder / name) != checksum]

    def focus_curves(self, focal_length_mm: float | None = None) -> list[FocusRecord]:
        return [focus for focus in self.standing(FocusRecord) if focus.focal_length_mm == focal_length_mm]

    def distance(self, focal_length_mm: float | None = None) -> DistanceRecord | None:
        """The first since the camera was last placed."""
        recorded = self.standing(DistanceRecord)
        return next((one for one in recorded if one.focal_length_mm == focal_length_mm), None)

    def notes(self, focal_length_mm: float | None = None) -> tuple[str, ...]:
        wanted = [one for one in self.every(Remark) if one.focal_length_mm in (None, focal_length_mm)]
        return tuple(dict.fromkeys(remark.text for remark in wanted))

    def doubts(self, focal_length_mm: float | None = None) -> tuple[Doubt, ...]:
        unfinished = () if self.completed else (Doubt(Code.UNFINISHED),)
        wanted = [one for one in self.standing(DoubtRecord) if one.focal_length_mm in (None, focal_length_mm)]
        return (*unfinished, *(one.doubt for one in wanted))


def whole_lines(folder: Path) -> list[bytes]:
    """A last line with no newline is still being written, or was torn by a crash."""
    path = folder / JOURNAL_NAME
    if not is_run(folder):
        raise InputError(f"{folder} is not a run folder: it has no {JOURNAL_NAME}.")
    if path.stat().st_size > MOST_JOURNAL_BYTES:
        raise InputError(f"{path} is larger than {MOST_JOURNAL_BYTES // 1024**2} MB, which no journal is.")
    try:
        return path.read_bytes().split(b"\n")[:-1]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_run(folder: Path) -> Run:
    path, lines = folder / JOURNAL_NAME, whole_lines(folder)
    number = 1
    try:
        first = json.loads(lines[0])
        if first["format"] == FORMAT_NAME and first["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has {FORMAT_NAME} version {first['version']}, and this mtflab reads version "
                f"{FORMAT_VERSION}. Upgrade mtflab."
            )
        if first["version"] == 1:
            first["focuser"] = facts_in_version_1(first["bench"])
        header, entries = Header.model_validate(first), []
        for line in lines[1:]:
            number += 1
            if line.strip():
                entries.append(_entry(json.loads(line), header.version))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{path}, line {number}: this is not a line of an mtflab journal. "
            "Restore it from a backup, or copy the panel frames to a folder and run `mtflab extract` on that."
        ) from None
    return Run(folder, header, tuple(entries))


def _entry(line: dict[str, Any], version: int) -> Entry:
    """Version 1 kept doubts as sentences, in lines of the kinds `warning` and `note`."""
    is_sentence = version == 1 and line["kind"] in ("note", "warning")
    if is_sentence and (doubt := doubt_in(line["text"], line["kind"] == "warning")):
        return DoubtRecord(doubt=doubt, focal_length_mm=line.get("focal_length_mm"))
    return _ENTRY.validate_python(line)


def _checksum(path: Path) -> str | None:
    try:
        return sha256_of(path) if path.is_file() else None
    except OSError:  # a bad sector costs this frame, not the run
        return None
