"""`unmeasured.json`: the lenses that were meant for a folder of results, and gave none."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from mtflab.core.clock import now
from mtflab.core.errors import InputError
from mtflab.core.identity import Identity
from mtflab.results.folder import UNMEASURED_FILE
from mtflab.results.wording import printable

_FORMAT, _VERSION = "mtflab unmeasured", 1
_MOST_BYTES = 16 * 2**20  # over 10,000 lenses


@dataclass(frozen=True)
class Unmeasured:
    name: str
    cause: str  # with its cure
    identity: Identity
    at: AwareDatetime  # a later result of the same copy makes up for it

    @classmethod
    def now(cls, name: str, cause: str, identity: Identity) -> "Unmeasured":
        return cls(printable(name), printable(cause), identity, datetime.fromisoformat(now()))


class _Stored(BaseModel):
    format: str = _FORMAT
    format_version: int = _VERSION
    lenses: list[Unmeasured]


def unmeasured_json(lenses: Sequence[Unmeasured]) -> str:
    return _Stored(lenses=list(lenses)).model_dump_json(indent=2) + "\n"


def read_unmeasured(folder: Path) -> list[Unmeasured]:
    if not (path := folder / UNMEASURED_FILE).is_file():
        return []
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES)
    try:
        stored = _Stored.model_validate_json(content)
    except ValidationError:
        raise InputError(
            f"{path} is damaged, so it is unknown which lenses gave no result. Restore it, or delete it."
        ) from None
    if stored.format_version > _VERSION:
        raise InputError(f"{path} has format version {stored.format_version}. Upgrade mtflab.")
    return stored.lenses
