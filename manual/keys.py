"""The tables of YAML keys and of doubts.

Their rows, defaults, ranges and effects come from the code. The last column is prose with links, so it is
written in the page and carried over; a new row gets it empty, which the tests refuse.
"""

import dataclasses
import inspect
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from manual.markdown import rows_of, table
from mtflab.core.doubts import Code

_IN_EVERY_FILE = ("version", "driver")  # the pages explain these once


def schema_named(name: str) -> type:
    return pkgutil.resolve_name(f"mtflab.{name}")


def fields_of(schema: type) -> dict[str, FieldInfo]:
    if issubclass(schema, BaseModel):
        return {key: field for key, field in schema.model_fields.items() if key not in _IN_EVERY_FILE}
    return {
        one.name: FieldInfo.from_annotation(one.type)
        if one.default is dataclasses.MISSING
        else FieldInfo.from_annotated_attribute(one.type, one.default)
        for one in dataclasses.fields(schema)
    }


def key_table(schema: type, old: str, with_a_table: Sequence[type] = ()) -> str:
    """Keys that come unchanged from a base class with its own table are left to that table."""
    meanings = _meanings(old)
    bases = [one for one in with_a_table if one is not schema and issubclass(schema, one)]
    inherited = {key for base in bases for key in fields_of(base)} - set(inspect.get_annotations(schema))
    rows = [
        (f"`{key}`", _default(field), _allowed(field), meanings.get(f"`{key}`", ""))
        for key, field in fields_of(schema).items()
        if key not in inherited
    ]
    head = ("Key", "Default", "Allowed", "Meaning")
    columns = [at for at in range(len(head)) if head[at] == "Meaning" or any(row[at] for row in rows)]
    return table([head[at] for at in columns], [[row[at] for at in columns] for row in rows])


def doubt_table(old: str) -> str:
    meanings = _meanings(old)
    rows = [(f"`{code}`", code.effect.capitalize(), meanings.get(f"`{code}`", "")) for code in Code]
    return table(("Code", "Effect", "Meaning"), rows)


def _meanings(old: str) -> dict[str, str]:
    return {row[0]: row[-1] for row in rows_of(old)}


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    is_plain = isinstance(field.default, int | float) or (
        isinstance(field.default, str | tuple) and field.default
    )
    return f"`{_as_yaml(field.default)}`" if is_plain else ""


def _as_yaml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _allowed(field: FieldInfo) -> str:
    parts = list(_parts(field))
    if choices := [one for part in parts if get_origin(part) is Literal for one in get_args(part)]:
        return ", ".join(f"`{one}`" for one in dict.fromkeys(choices)) + " or a number" * (float in parts)
    bounds = {
        name: _as_yaml(getattr(part, name))
        for part in parts
        for name in ("ge", "gt", "le")
        if getattr(part, name, None) is not None
    }
    low = bounds.get("ge") or ("gt" in bounds and f"over {bounds['gt']}")
    if not low:
        return ""
    return f"{low} to {bounds['le']}" if "le" in bounds else low if "gt" in bounds else f"{low} or more"


def _parts(annotation: Any) -> Iterator[Any]:
    """Every type and constraint in an annotation, but none of a mapping or of a nested section."""
    yield annotation
    if isinstance(annotation, FieldInfo):
        inner = (annotation.annotation, *annotation.metadata)
    else:
        inner = () if get_origin(annotation) in (Literal, dict) else get_args(annotation)
    for one in inner:
        yield from _parts(one)
