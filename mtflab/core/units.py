"""Apertures, shutter times and lengths, as photographers write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from mtflab.core.errors import InputError

Frequencies = str | float | Iterable[float]  # in lp/mm

F_NUMBER_RANGE = (0.5, 256.0)
EXPOSURE_RANGE_S = (1e-5, 3600.0)

_NUMBER = r"(\d{1,9}(?:[.,]\d{0,20})?(?:e[-+]?\d{1,2})?|[.,]\d{1,20})"
_SECONDS_PER_UNIT = {"ms": 1e-3, "μs": 1e-6, "us": 1e-6, "min": 60.0}
_MM_PER_UNIT = {"μm": 1e-3, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1000.0}
_UNIT_SPELLINGS = {
    **dict.fromkeys(("um", "micron", "microns"), "μm"),
    **dict.fromkeys(("pixel", "pixels"), "px"),
    **dict.fromkeys(("stop", "ev"), "stops"),
    **dict.fromkeys(("c/mm", "cy/mm", "cycles/mm", "lpmm"), "lp/mm"),
}
_TYPOGRAPHY = str.maketrans({"ƒ": "f", "\N{FRACTION SLASH}": "/", "″": '"', "”": '"'})


def parse_f_number(value: object) -> float:
    """`2.8`, `f/2.8`, `F2,8` and `1:2.8` are all 2.8. So is `T2.8`: a T-stop stands for its f-number."""
    match = re.fullmatch(rf"(?:[ft][/:]?|1:)?{_NUMBER}", _plain(value))
    if not match or not F_NUMBER_RANGE[0] <= _number(match[1]) <= F_NUMBER_RANGE[1]:
        raise InputError(f"{_quoted(value)} is not an aperture. Write it like f/2.8 or 2.8.")
    return _number(match[1])


def is_t_stop(aperture: object) -> bool:
    return _plain(aperture).startswith("t")


def parse_exposure_s(value: object) -> float:
    """`1/125`, `0.5s`, `8 ms`, `2"` and `0"5`. A bare number is seconds, unless it could be a denominator."""
    text = re.sub(r'^(\d+)"(\d)$', r"\1.\2s", _plain(value))
    match = re.fullmatch(rf'{_NUMBER}(?:/{_NUMBER}(?:th)?)?(s|secs?|seconds?|"|ms|μs|us|min)?', text)
    if not match or (match[2] and not _number(match[2])):
        raise InputError(f"{_quoted(value)} is not a shutter time. Write it like 1/125 or 0.5s.")
    seconds = _number(match[1]) / _number(match[2] or "1") * _SECONDS_PER_UNIT.get(match[3], 1.0)
    if seconds > 30 and not match[2] and not match[3]:
        raise InputError(f"The shutter time {text} could mean 1/{text} or {text}s. Write one of those.")
    if not EXPOSURE_RANGE_S[0] <= seconds <= EXPOSURE_RANGE_S[1]:
        raise InputError(f"The shutter time {_quoted(value)} is not between 1/100000 s and an hour.")
    return seconds


def parse_length(value: object, unit: str) -> float:
    """A positive length such as `25 mm` or `2.5m`, in `unit`, which a bare number is taken to have."""
    match = re.fullmatch(rf"{_NUMBER}({'|'.join(_MM_PER_UNIT)})?", _plain(value))
    if not match or _number(match[1]) <= 0:
        raise InputError(f"{_quoted(value)} is not a length. Write it like 25 or 25 {unit}.")
    return _number(match[1]) * (_MM_PER_UNIT[match[2] or unit] / _MM_PER_UNIT[unit])


def parse_frequencies_lp_mm(values: Frequencies) -> tuple[float, ...]:
    """`10,20,40`, or the numbers themselves. Ascending, each once."""
    listed = values.replace(",", " ").split() if isinstance(values, str) else values
    words: list[Any] = list(listed) if isinstance(listed, Iterable) else [listed]
    try:
        frequencies = sorted({float(word) for word in words})
    except ValueError:
        frequencies = []
    if not 0 < len(frequencies) <= 32 or not all(0 < frequency <= 1000 for frequency in frequencies):
        raise InputError(
            f"{_quoted(values)} is not a list of up to 32 frequencies in lp/mm. Write it like 10,20,40."
        )
    return tuple(frequencies)


def parse_frequency_lp_mm(value: object) -> float:
    """`30` or `30 lp/mm`."""
    match = re.fullmatch(rf"{_NUMBER}(?:(?:lp|c|cy|cycles)/mm|lpmm)?", _plain(value))
    if not match or not 0 < _number(match[1]) <= 1000:
        raise InputError(f"{_quoted(value)} is not one frequency in lp/mm. Write it like 30.")
    return _number(match[1])


def parse_mtf(value: object, what: str = "an MTF") -> float:
    """`0.45` or `45%`."""
    match = re.fullmatch(rf"{_NUMBER}(%?)", _plain(value))
    mtf = _number(match[1]) / (100 if match[2] else 1) if match else 0
    if not 0 < mtf < 1:
        raise InputError(f"{_quoted(value)} is not {what} between 0 and 1. Write it like 0.45 or 45%.")
    return mtf


def parse_amount(value: object, units: Sequence[str]) -> tuple[float, str]:
    """A positive number with one of `units`, or with the first if it is bare. An empty unit is a share."""
    if not units[0]:
        return parse_mtf(value, "a share"), ""
    match = re.fullmatch(rf"±?{_NUMBER}(.*)", _plain(value))
    typed = _UNIT_SPELLINGS.get(match[2], match[2]) if match else None
    unit = next((one for one in units if typed in ("", _plain(one))), None)
    if not (match and unit and _number(match[1]) > 0):
        examples = " or ".join(f"2 {one}".replace(" %", "%") for one in units)
        raise InputError(f"{_quoted(value)} is not a size above 0 in this unit. Write it like {examples}.")
    return _number(match[1]), unit


def format_f_number(f_number: float) -> str:
    return f"f/{f_number:.3g}"


def format_exposure(exposure_s: float) -> str:
    return f"1/{1 / exposure_s:.0f} s" if exposure_s < 0.28 else f"{exposure_s:.4g} s"


def format_duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def stops_between(first: float, second: float) -> float:
    """How far apart two shutter times are. For f-numbers, pass their squares."""
    return abs(math.log2(first / second))


def _plain(value: object) -> str:
    text = unicodedata.normalize("NFKC", str(value).translate(_TYPOGRAPHY)).translate(_TYPOGRAPHY)
    return "".join(text.lower().split())


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{text} could mean {text.replace(',', '')} or {text.replace(',', '.')}. Write one.")
    return float(text.replace(",", "."))


def _quoted(value: object) -> str:
    return f"'{str(value)[:40]}'"
