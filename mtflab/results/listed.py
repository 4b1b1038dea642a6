"""One visit of one lens, as a list shows it."""

import json
import os
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from mtflab.core.identity import Identity
from mtflab.core.text import one_line

NO_LIMITS = "no limits"


@dataclass(frozen=True)
class ListedLens:
    """One visit of one lens. It holds no MTF field: `mtflab.load` reads those from `files`.

    Attributes
    ----------
    name : str
        The lens id, or else the serial number, or else the folder's name.
    when : datetime
        When the frames were taken.
    outcome : str
        As `mtflab check` gives it, or "no limits".
    condition : str or None
        Where there are no limits, what its report answers: sound, undecided, suspect or faulty.
    concern : str
        What is most wrong with it, in a few words; empty if nothing is. Even a lens that passes may have one.
    remark : str
        The evidence for that, or what keeps it from a verdict. Without limits, its answer's headline.
    files, reports : tuple of Path
        One for each focal length. A report that is not there is None.
    """

    name: str
    identity: Identity
    when: datetime
    outcome: str
    condition: str | None
    concern: str
    remark: str
    folder: Path
    files: tuple[Path, ...]
    reports: tuple[Path | None, ...]
    focal_lengths_mm: tuple[float | None, ...]

    def __repr__(self) -> str:
        return f"<ListedLens {one_line(self.name)}, {self.when_shown}: {self.status}>"

    @property
    def status(self) -> str:
        """The verdict, or else the answer."""
        return self.condition or self.outcome

    @property
    def when_shown(self) -> str:
        return self.when.astimezone().isoformat(" ", "minutes")[:16]

    def place_below(self, top: Path) -> str:
        return str(self.folder).removeprefix(f"{top}{os.sep}")

    def plain(self) -> list[Any]:
        """As JSON holds it."""
        return json.loads(json.dumps(astuple(self), default=str))

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "ListedLens":
        name, identity, when, outcome, condition, concern, remark, folder, files, reports, lengths_mm = plain
        return cls(
            name,
            Identity(*identity),
            datetime.fromisoformat(when),
            outcome,
            condition,
            concern,
            remark,
            Path(folder),
            tuple(map(Path, files)),
            tuple(one and Path(one) for one in reports),
            tuple(lengths_mm),
        )
