"""`target advice`: which target suits some lenses, a sensor and a room."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mtflab.core.errors import InputError
from mtflab.core.sensor_size import SensorSize
from mtflab.core.units import parse_length
from mtflab.targets.choice import LensAdvice, advice_for

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_LENS = re.compile(rf"{_NUMBER}(?:[-–]{_NUMBER})?(?:mm)?(?:(?:f/?|/){_NUMBER}(?:[-–]{_NUMBER})?)?")
_USUAL_F_NUMBER = 2.8
_FOCAL_LENGTHS_MM, _F_NUMBERS, _ROOMS_MM, _MAGNIFICATIONS = (1, 5000), (0.5, 64), (600, 1e6), (0.001, 10)


@dataclass(frozen=True)
class TargetAdvice:
    lenses: tuple[LensAdvice, ...]  # a zoom has one for each end
    sensor: SensorSize
    room_mm: float


def target_advice(
    lenses: str | float | Iterable[str | float],
    room: str | float,
    *,
    sensor: str | None = None,
    pixel_pitch: float | None = None,
    magnification: str | float | None = None,
) -> TargetAdvice:
    """Say which target suits each lens, at what size and distance.

    Parameters
    ----------
    lenses : str or float, or a list of them
        Such as `50`, `400/5.6` or `24-70mm f/2.8`. Without an f-number, f/2.8 is taken.
    room : str or float
        Its free length, in mm or as `6m`.
    sensor : str, optional
        The camera's size in pixels, such as `6000x4000`.
    pixel_pitch : float, optional
        In µm.
    magnification : str or float, optional
        At which to measure a close-up, such as `1:1` or `0.5`.

    Returns
    -------
    TargetAdvice
        Its `lenses` each have `options`, of which the `suitable` ones come cheapest first.
    """
    size, room_mm = SensorSize.stated(sensor, pixel_pitch), parse_length(room, "mm")
    _require("The room's length, in mm or as 6m,", room_mm, _ROOMS_MM)
    ratio = None if magnification is None else _magnification(str(magnification))
    listed = [lenses] if isinstance(lenses, str | int | float) else list(lenses)
    if not listed:
        raise InputError("Name at least one lens, as in --lens 50/1.8.")
    ends = dict.fromkeys(end for lens in listed for end in _ends(str(lens)))
    return TargetAdvice(tuple(advice_for(*end, size, room_mm, ratio) for end in ends), size, room_mm)


def _ends(lens: str) -> list[tuple[float, float]]:
    """Focal length and f-number, at each end of a zoom."""
    if not (match := _LENS.fullmatch("".join(lens.lower().split()))):
        raise InputError(f"'{lens}' is not a lens. Write it like 50, 400/5.6 or 24-70/2.8.")
    short, long, wide, slow = (one and one.replace(",", ".") for one in match.groups())
    wide = wide or _USUAL_F_NUMBER
    ends = [(float(short), float(wide)), (float(long or short), float(slow or wide))]
    for focal_length_mm, f_number in ends:
        _require("A focal length, in mm,", focal_length_mm, _FOCAL_LENGTHS_MM)
        _require("An f-number", f_number, _F_NUMBERS)
    return ends


def _magnification(text: str) -> float:
    if not (match := re.fullmatch(rf"{_NUMBER}(?::{_NUMBER}|[x×])?", "".join(text.lower().split()))):
        raise InputError(f"'{text}' is not a magnification. Write it like 1:2 or 0.5.")
    image, subject = (float((one or "1").replace(",", ".")) for one in match.groups())
    _require("The magnification", ratio := image / subject if subject else 0, _MAGNIFICATIONS)
    return ratio


def _require(name: str, value: float, limits: tuple[float, float]) -> None:
    if not limits[0] <= value <= limits[1]:
        raise InputError(f"{name} must be from {limits[0]:g} to {limits[1]:,.0f}, not {value:g}.")
