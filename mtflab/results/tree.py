"""Named groups of labelled arrays: the one shape that every file format is written from."""

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from mtflab.core.arrays import Array


@dataclass(frozen=True)
class Variable:
    axes: tuple[str, ...]
    values: Array = field(repr=False)
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Group:
    attributes: dict[str, Any] = field(default_factory=dict)  # text and numbers
    variables: dict[str, Variable] = field(default_factory=dict)
    groups: dict[str, "Group"] = field(default_factory=dict)

    def walk(self, path: str = "") -> Iterator[tuple[str, "Group"]]:
        """This group and all below it, each with a path that is empty or ends in a slash."""
        yield path, self
        for name, group in self.groups.items():
            yield from group.walk(f"{path}{name}/")


# Where it goes along the leading axes, and what goes there in each variable.
Part = tuple[tuple[int, ...], dict[str, Array]]


def to_json(value: Any) -> str:
    """ASCII JSON of plain data, which may hold dataclasses, paths and numpy's numbers."""
    return json.dumps(value, default=_plain)


def strict_json(value: Any, indent: int | None = None) -> str:
    """As `to_json`, with null for NaN and infinity, which the standard does not allow."""
    return json.dumps(json.loads(to_json(value), parse_constant=lambda _: None), indent=indent)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    # Pydantic, which reads these back, knows a field by its alias too.
    return {
        one.metadata.get("alias", one.name): getattr(value, one.name) for one in dataclasses.fields(value)
    }
