"""Limits say which lenses pass. See docs/reference/limits.md."""

import re
from collections.abc import Sequence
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
from mtflab.core.builtin import find_file, is_builtin
from mtflab.core.errors import InputError
from mtflab.core.figure_kinds import BY_ZONE, FIGURE_KINDS
from mtflab.core.units import parse_amount, parse_frequency_lp_mm, parse_mtf

MOST_RULES = 200
LIMITS_FOLDER = "protocols/limits"
_SPELLINGS = {
    "center": "centre",
    "midfield": "mid-field",
    "corner": "corners",
    "tangential": "meridional",
    "both": "each",
    "rightleft": "left-right",
    "bottomtop": "top-bottom",
    "veilingglare": "glare",
    "decentering": "decentring",
    "centerofsharpness": "centre of sharpness",
    "lateralcolor": "lateral colour",
    "longitudinalcolor": "longitudinal colour",
}


def _spelt(given: Any, words: Sequence[str]) -> Any:
    """Forgives case, and a space for a hyphen or the other way round."""

    def bare(word: str) -> str:
        return re.sub(r"[\s_/–-]+", "", word.lower())

    known = {bare(word): word for word in words} | {
        key: word for key, word in _SPELLINGS.items() if word in words
    }
    return known.get(bare(given), given) if isinstance(given, str) else given


def _one_of(*words: str) -> Any:
    literal: Any = Literal
    return Annotated[literal[words], BeforeValidator(lambda given: _spelt(given, words))]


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
_DIAGNOSED = tuple(name for name in FIGURE_KINDS if name not in BY_ZONE)
_Diagnosed: Any = _one_of(*_DIAGNOSED)
_Followed: Any = _one_of("mtf", "mtf50", *_DIAGNOSED)
_Part: Any = _one_of(*dict.fromkeys(part for kind in FIGURE_KINDS.values() for part in kind.parts))
Mtf = Annotated[float, parsed_by(parse_mtf)]
Frequency = Annotated[float, parsed_by(parse_frequency_lp_mm)]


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
    aperture: Annotated[tuple[Aperture, ...], *_SEVERAL] | None = None  # None: every one measured
    focal_length_mm: Millimetres | None = None  # None: whichever


class MtfRule(Rule):
    zone: Annotated[tuple[_Zone, ...], *_SEVERAL]  # `corners` is each of the four
    frequency: Frequency
    direction: _Direction = "each"
    at_least: Mtf


class Mtf50Rule(Rule):
    zone: Annotated[tuple[_Zone, ...], *_SEVERAL]
    direction: _Direction = "each"
    at_least: Frequency


class AsymmetryRule(Rule):
    between: Annotated[tuple[_Pair, ...], *_SEVERAL]  # `corners` is every two of the four
    frequency: Frequency
    direction: _Direction = "each"
    at_most: Mtf


class DiagnosisRule(Rule):
    figure: _Diagnosed
    part: Annotated[tuple[_Part, ...], *_SEVERAL] | None = None  # None: each that the figure has
    at_most: float  # of either sign
    unit: str = ""  # typed after the number in `at_most`

    @model_validator(mode="before")
    @classmethod
    def _in_the_figures_unit(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("at_most") is None:
            return given
        name = _spelt(given.get("figure"), tuple(FIGURE_KINDS))
        if "asymmetry" in str(name).lower():
            raise key_error("figure", "A limit on asymmetry goes under `asymmetry`, with its frequency.")
        if not (isinstance(name, str) and name in FIGURE_KINDS):
            return given
        try:
            amount = f"{given['at_most']}{given.get('unit') or ''}"
            at_most, unit = parse_amount(amount, FIGURE_KINDS[name].units)
        except InputError as error:
            raise key_error("at_most", str(error)) from None
        return given | {"at_most": at_most, "unit": unit}

    @model_validator(mode="after")
    def _has_those_parts(self) -> "DiagnosisRule":
        parts = FIGURE_KINDS[self.figure].parts
        if not set(self.part or ()) <= set(parts):
            has = f"the parts {' and '.join(parts)}" if parts else "no parts"
            raise key_error("part", f"The figure {self.figure} has {has}.")
        if self.aperture and self.figure == "tilt":
            raise key_error("aperture", "Tilt is read at the widest swept aperture. Remove this line.")
        return self


class ChangeRule(DiagnosisRule):
    """How much worse a figure may be than at the copy's last visit."""

    figure: _Followed
    zone: Annotated[tuple[_Zone, ...], *_SEVERAL] | None = None  # for MTF and MTF50
    frequency: Frequency | None = None  # for MTF
    direction: _Direction = "each"

    @model_validator(mode="after")
    def _says_where(self) -> "ChangeRule":
        by_zone = self.figure in BY_ZONE
        for key, is_needed in (("zone", by_zone), ("frequency", self.figure == "mtf")):
            if is_needed and getattr(self, key) is None:
                raise key_error("figure", f"A change in {self.figure} needs a {key}.")
            if not is_needed and getattr(self, key) is not None:
                raise key_error(key, f"A change in {self.figure} takes no {key}.")
        if not by_zone and self.direction != "each":
            raise key_error("direction", f"A change in {self.figure} takes no direction. Use `part`.")
        return self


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
    history: Path | None = None  # a folder with the results of earlier visits, for `change`
    mtf: Annotated[tuple[MtfRule, ...], *_RULES] = ()
    mtf50: Annotated[tuple[Mtf50Rule, ...], *_RULES] = ()
    asymmetry: Annotated[tuple[AsymmetryRule, ...], *_RULES] = ()
    diagnosis: Annotated[tuple[DiagnosisRule, ...], *_RULES] = ()
    change: Annotated[tuple[ChangeRule, ...], *_RULES] = ()
    tilt_at_most_um: Micrometres | None = None
    glare_at_most: Annotated[float, parsed_by(lambda value: parse_mtf(value, "a share"))] | None = None

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*self.mtf, *self.mtf50, *self.asymmetry, *self.diagnosis, *self.change)

    @property
    def limits_tilt(self) -> bool:
        return self.tilt_at_most_um is not None or any(rule.figure == "tilt" for rule in self.diagnosis)

    @property
    def figures_of_sweep(self) -> list[str]:
        """Those with a limit that only a sweep through focus gives."""
        named = ["tilt"] * self.limits_tilt + [rule.figure for rule in (*self.diagnosis, *self.change)]
        return [name for name in named if FIGURE_KINDS[name].of_sweep]

    @field_validator("reference", "history")
    @classmethod
    def _beside_the_file(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and (file_folder(info) / path.expanduser()).absolute()

    @model_validator(mode="after")
    def _asks_something(self) -> "Limits":
        if not self.rules and self.tilt_at_most_um is None and self.glare_at_most is None:
            raise key_error(
                "mtf", "There are no limits here. Give mtf, mtf50, asymmetry, diagnosis or change."
            )
        return self


def load_limits(name_or_path: str | Path, base: Path = Path()) -> Limits:
    if (base / Path(name_or_path).expanduser()).is_dir() and not is_builtin(name_or_path, LIMITS_FOLDER):
        raise InputError(
            f"{name_or_path} is a folder. Name one limits file here, or give the folder to mtflab check."
        )
    path = find_file(name_or_path, LIMITS_FOLDER, "limits file", base=base)
    limits = load_yaml(path, Limits)
    return limits if limits.name else limits.model_copy(update={"name": path.stem})


LimitsChoice = Annotated[Limits, named_or_in_place(load_limits)]
