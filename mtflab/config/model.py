"""The base of every model that is read from YAML, and the value types that they share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.units import parse_exposure_s, parse_f_number, parse_length

FORMAT_VERSION = 1


class Section(BaseModel):
    """A mapping in a file. Unknown keys are errors, since a typo would silently change a measurement."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        for key, value in given.items():
            if key not in fields:
                hint = suggestion(str(key), fields) or f" The keys here are: {', '.join(fields)}."
                raise key_error(key, f"Unknown key.{hint}")
            # pydantic would take `true` for 1.
            if isinstance(value, bool) and fields[key].annotation in (int, float, int | None, float | None):
                raise key_error(key, f"Expected a number, not {str(value).lower()}.")
        return given


class ConfigFile(Section):
    """The top level of a file. `load_yaml` refuses a newer version."""

    version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)


def key_error(key: object, message: str) -> PydanticCustomError:
    """For a model's validator to raise, so that the message points at the line of one of its keys."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


def parsed_by(parse: Callable[[Any], Any]) -> BeforeValidator:
    """Annotates a field with a parser that raises `InputError`, which then gets its file and line."""

    def validate(value: Any) -> Any:
        try:
            return parse(value)
        except InputError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validate)


def file_folder(info: ValidationInfo) -> Path:
    """The folder of the file being read, to which the paths in it are relative."""
    return (info.context or {}).get("folder", Path())


def named_or_in_place(load: Callable[[str, Path], Any]) -> BeforeValidator:
    """Annotates a field that takes a built-in name, a path, or such a file's keys in place."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        try:
            return load(value, file_folder(info)) if isinstance(value, str) else value
        except InputError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validate)


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    return value.replace("; ", ", ").split(", ") if isinstance(value, str) else [value]


# Lets a list be written as one value, or without its brackets.
OneOrMore = BeforeValidator(_as_list)
FNumber = Annotated[float, parsed_by(parse_f_number)]
ExposureSeconds = Annotated[float, parsed_by(parse_exposure_s)]
Millimetres = Annotated[float, parsed_by(lambda value: parse_length(value, "mm"))]
Micrometres = Annotated[float, parsed_by(lambda value: parse_length(value, "um"))]
