"""A CRC-32 for each group's attributes and each numeric variable of a tree. See docs/reference/formats.md.

They are of the values, not of the file's bytes, so they hold after another tool has repacked the file.
"""

import json
import zlib
from collections.abc import Collection
from typing import Any

import numpy as np

from mtflab.core.arrays import Array
from mtflab.results.tree import Group

ATTRIBUTE = "checksums"


def is_numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "fiu"


def listing(tree: Group) -> str:
    """The text of the root's attribute `checksums`."""
    entries: dict[str, int] = {}
    for prefix, group in tree.walk():
        entries |= {f"{prefix}@{name}": _of_attribute(value) for name, value in group.attributes.items()}
        entries |= {
            prefix + name: of_array(variable.values)
            for name, variable in group.variables.items()
            if is_numeric(variable.values.dtype)
        }
    return json.dumps(entries, separators=(",", ":"))


def verify(tree: Group, postponed: Collection[str]) -> dict[str, int]:
    """Raises `ValueError` if a part is missing or altered. Returns the checksums of `postponed` variables.

    Attributes and variables that another program has added are no damage, and nothing here reads them.
    """
    if ATTRIBUTE not in tree.attributes:
        raise ValueError("its checksums are missing")
    expected, later = dict(json.loads(tree.attributes[ATTRIBUTE])), {}
    for prefix, group in tree.walk():
        if (key := f"{prefix}@details") not in expected and "details" in group.attributes:
            raise ValueError(f"{key} has no checksum")
        for name, value in group.attributes.items():
            if (key := f"{prefix}@{name}") in expected and expected.pop(key) != _of_attribute(value):
                raise ValueError(f"{key} does not match its checksum")
        for name, variable in group.variables.items():
            if (key := prefix + name) in expected and name in postponed:
                later[key] = expected.pop(key)
            elif key in expected:
                verify_array(key, variable.values, expected.pop(key))
    if expected:
        raise ValueError(f"{next(iter(expected))} is missing")
    return later


def verify_array(name: str, values: Array, checksum: int) -> None:
    if of_array(values) != checksum:
        raise ValueError(f"{name} does not match its checksum")


def of_array(values: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)


def _of_attribute(value: Any) -> int:
    if isinstance(value, str):
        return zlib.crc32(value.encode(errors="surrogateescape"))
    return of_array(np.asarray(value, float))
