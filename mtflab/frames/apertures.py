"""The apertures of frames that state none, as the user gives them: one for all, by name, or in the names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from mtflab.core.errors import InputError
from mtflab.core.units import is_t_stop, parse_f_number

FROM_NAMES = "from-names"
GivenApertures = str | float | Sequence[str | float] | Mapping[str, str | float]
_IN_NAME = re.compile(
    r"(?<![a-z0-9])([ft])[-_ ]?([0-9]{1,2}(?:[.,][0-9]{1,2})?)(?![0-9a-z])([-_][0-9](?![0-9]))?"
)


class Aperture(NamedTuple):
    f_number: float
    is_t_stop: bool

    @classmethod
    def parse(cls, given: str | float) -> "Aperture":
        return cls(parse_f_number(given), is_t_stop(given))


@dataclass(frozen=True)
class StatedApertures:
    by_pattern: tuple[tuple[str, Aperture], ...] = ()
    in_names: bool = False
    for_the_rest: Aperture | None = None

    @classmethod
    def parse(cls, given: GivenApertures | None) -> "StatedApertures":
        """Any of `2.8`, `T2.1`, `from-names` and `NAME=2.8`, several of them, or a mapping of names."""
        if isinstance(given, Mapping):
            given = [f"{name}={value}" for name, value in given.items()]
        many = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        words = [str(word).strip() for word in many if word is not None]
        rules = [word.rpartition("=") for word in words if word.lower() != FROM_NAMES]
        plain = {Aperture.parse(value) for name, _, value in rules if not name}
        if len(plain) > 1:
            raise InputError("--f-number is given twice. To tell frames apart, write each like FOLDER=2.8.")
        by_pattern = tuple(
            (name.strip().rstrip("/\\"), Aperture.parse(value)) for name, _, value in rules if name
        )
        return cls(by_pattern, len(rules) < len(words), next(iter(plain), None))

    def of(self, path: Path) -> Aperture | None:
        named = {aperture for pattern, aperture in self.by_pattern if _matches(path, pattern)}
        if len(named) > 1:
            raise InputError(f"--f-number gives {path} more than one aperture.")
        return next(iter(named), None) or (_in_names(path) if self.in_names else None) or self.for_the_rest

    def check_used(self, paths: Sequence[Path]) -> None:
        for pattern, _ in self.by_pattern:
            if not any(_matches(path, pattern) for path in paths):
                raise InputError(
                    f"--f-number names '{pattern}', and no frame or folder of frames is called so."
                )
        if self.in_names and not any(map(_in_names, paths)):
            raise InputError(f"--f-number {FROM_NAMES} finds no name of a frame or folder like f2.8 or T2.1.")


def _matches(path: Path, pattern: str) -> bool:
    """By the end of its own path or of a folder's, with or without the suffix."""
    wanted = Path(pattern.lower()).parts
    stack = path.with_name(re.sub(r"\[[0-9]+\]$", "", path.name))
    ends = (
        Path(str(one).lower()).parts[-len(wanted) :]
        for one in (path, stack, stack.with_suffix(""), *path.parents)
    )
    return any(end == wanted or (len(end) == len(wanted) and all(map(fnmatch, end, wanted))) for end in ends)


def _in_names(path: Path) -> Aperture | None:
    """A name that is only an aperture counts before one that holds it, which may be the lens's own."""
    names = [name.lower() for name in (path.stem, *reversed(path.parent.parts))]
    whole = [name for name in names if _IN_NAME.fullmatch(name)]
    for name in whole or names:
        found = _IN_NAME.findall(name)
        if len(set(found)) > 1 or any(tail and number.isdigit() for _, number, tail in found):
            raise InputError(f"The name '{name}' can be read as several apertures. Write one, like f2.8.")
        if found:
            return Aperture.parse(found[0][0] + found[0][1])
    return None
