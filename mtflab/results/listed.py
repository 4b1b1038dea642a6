"""One visit of one lens, as a list shows it."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from mtflab.core.identity import Identity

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
        What its report answers, which needs no limits.
    remark : str
        The first thing that is wrong, or what keeps it from a verdict.
    files, reports : tuple of Path
        One for each focal length. A lens that gave no result has none.
    """

    name: str
    identity: Identity
    when: datetime
    outcome: str
    condition: str | None
    remark: str
    folder: Path
    files: tuple[Path, ...]
    reports: tuple[Path, ...]
    focal_lengths_mm: tuple[float | None, ...]
