"""Limits say which lenses pass. See docs/reference/limits.md."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from mtflab.config.apertures import Aperture
from mtflab.config.loading import load_yaml
from mtflab.config.model import (
    ConfigFile,
    Micrometres,
    Millimetres,
    OneOrMore,
    Section,
    file_folder,
    key_error,
    named_or_in_place,
    parsed_by,
)
from mtflab.core.builtin import find_file
from mtflab.core.units import parse_frequency_lp_mm, parse_mtf

MOST_RULES = 200
_SPELLINGS = {
    "center": "centre",
    "midfield": "mid-field",
    "corner": "corners",
    "tangential": "meridional",
    "both": "each",
    "rightleft": "left-right",
    "bottomtop": "top-bottom",
}


def _one_of(*words: str) -> Any:
    """A field type that forgives case, and a space for a hyphen or the other way round."""

    def bare(word: str) -> str:
        return re.sub(r"[\s_/–-]+", "", word.lower())

    known = {bare(word): word for word in words} | {
        key: word for key, word in _SPELLINGS.items() if word in words
    }
    literal: Any = Literal
    return Annotated[
        literal[words],
        BeforeValidator(lambda given: known.get(bare(given), given) if isinstance(given, str) else given),
    ]


_ZONES = (
    "centre",
    "mid-field",
    "corners",
    "top left",
    "top right",
    "bottom left",
    "bottom right",
    "left",
    "right",
    "top",
    "bottom",
)
_SEVERAL = (Field(min_length=1, max_length=32), OneOrMore)
_Zone: Any = _one_of(*_ZONES)
_Pair: Any = _one_of("left-right", "top-bottom", "corners")
_Direction: Any = _one_of("each", "sagittal", "meridional", "mean")
Mtf = Annotated[float, parsed_by(parse_mtf)]


class _Filled(Section):
    @model_validator(mode="before")
    @classmethod
    def _no_blanks(cls, given: Any, info: ValidationInfo) -> Any:
        """A blank in a file would silently drop a limit. Only a run's stored limits hold nulls."""
        for key, value in given.items() if isinstance(given, dict) and info.context else ():
            if value is None and key in cls.model_fields:
                raise key_error(key, "A value is missing. Give one, or remove the line.")
        return given


class Rule(_Filled):
    frequency: Annotated[float, parsed_by(parse_frequency_lp_mm)]
    direction: _Direction = "each"
    aperture: Annotated[tuple[Aperture, ...], *_SEVERAL] | None = None  # None: every one measured
    focal_length_mm: Millimetres | None = None  # None: whichever


class MtfRule(Rule):
    zone: Annotated[tuple[_Zone, ...], *_SEVERAL]  # `corners` is each of the four
    at_least: Mtf


class AsymmetryRule(Rule):
    between: Annotated[tuple[_Pair, ...], *_SEVERAL]  # `corners` is every two of the four
    at_most: Mtf


_RULES = (
    Field(max_length=MOST_RULES),
    BeforeValidator(lambda given: [given] if isinstance(given, dict) else given),
)


class Limits(ConfigFile, _Filled):
    name: str = Field(default="", max_length=200)
    description: str = Field(default="", max_length=2000)
    starter: bool = False  # labels every verdict as resting on no evidence about this model
    lens_model: str | None = Field(default=None, max_length=200)  # no other lens is judged
    camera_model: str | None = Field(default=None, max_length=200)
    reference: Path | None = None  # a folder with repeated mountings of a sound lens
    mtf: Annotated[tuple[MtfRule, ...], *_RULES] = ()
    asymmetry: Annotated[tuple[AsymmetryRule, ...], *_RULES] = ()
    tilt_at_most_um: Micrometres | None = None
    glare_at_most: Annotated[float, parsed_by(lambda value: parse_mtf(value, "a share"))] | None = None

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*self.mtf, *self.asymmetry)

    @field_validator("reference")
    @classmethod
    def _beside_the_file(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and (file_folder(info) / path.expanduser()).absolute()

    @model_validator(mode="after")
    def _asks_something(self) -> "Limits":
        if not self.rules and self.tilt_at_most_um is None and self.glare_at_most is None:
            raise key_error(
                "mtf", "There are no limits here. Give mtf, asymmetry, tilt_at_most_um or glare_at_most."
            )
        return self


def load_limits(name_or_path: str | Path, base: Path = Path()) -> Limits:
    path = find_file(name_or_path, "protocols/limits", "limits file", base=base)
    limits = load_yaml(path, Limits)
    return limits if limits.name else limits.model_copy(update={"name": path.stem})


LimitsChoice = Annotated[Limits, named_or_in_place(load_limits)]
