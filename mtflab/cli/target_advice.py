"""Which target suits each lens, as text."""

import math
from collections.abc import Iterator

from mtflab.cli.wrapping import wrap
from mtflab.core.units import format_f_number
from mtflab.jobs.target_choosing import TargetAdvice
from mtflab.targets.choice import Obstacle, TargetOption, TargetSetup

_NAMES = {
    TargetSetup.CHART: "a printed chart",
    TargetSetup.PANEL: "a pinhole panel",
    TargetSetup.DISTANT_RETICLE: "a distant reticle",
    TargetSetup.COLLIMATOR: "a reticle in a collimator",
}
_FAST_F_NUMBER = 1.7
_FINEST_FILM_DPI = 12_000  # of a photoplotter


def advice_lines(advice: TargetAdvice) -> Iterator[str]:
    for lens in advice.lenses:
        best = f"use {_NAMES[lens.suitable[0].setup]}" if lens.suitable else "no target suits"
        yield f"{lens.focal_length_mm:g} mm {format_f_number(lens.f_number)}: {best}."
        if lens.f_number < _FAST_F_NUMBER and lens.suitable and lens.suitable[0].setup is TargetSetup.CHART:
            yield "  Wide open a panel is surer, as an edge shows only part of a wide halo."
        for option in lens.options:
            text = _obstacle(option, option.obstacle) if option.obstacle else _how(option)
            first, *rest = wrap(f"{option.setup.value.capitalize()}: {text}")
            yield from (f"  {line}" for line in (first, *rest))
        yield ""
    yield from wrap(f"Distances are from the sensor, for a thin lens. {advice.sensor.assumption}")


def _how(option: TargetOption) -> str:
    width_mm, height_mm = map(_rounded, option.size_mm)
    if option.collimator_mm and option.beam_mm:
        return (
            f"a focal length of {math.ceil(option.collimator_mm)} mm or more, and a beam "
            f"{math.ceil(option.beam_mm)} mm wide. At that length, 3 x 3 {_marks(option)}."
        )
    if not option.flatness_mm:
        return f"{_metres(option)} away, 3 x 3 {_marks(option)}."
    return (
        f"{width_mm} x {height_mm} mm, {_metres(option)} away ({_ratio(option)}), with {_marks(option)}. "
        f"Keep it flat within {option.flatness_mm:.2g} mm."
    )


def _obstacle(option: TargetOption, obstacle: Obstacle) -> str:
    if obstacle is Obstacle.ROOM_TOO_SHORT:
        return f"not in this room. Elsewhere: {_how(option)}"
    if obstacle is Obstacle.TOO_NEAR:
        return f"no. In this room it would be a close-up, at {_ratio(option)}."
    if option.hole_um:
        return f"no. Its holes would be {option.hole_um:.2g} µm wide."
    return f"no. At {_ratio(option)} it would have to be printed at {_rounded(option.dpi)} dpi."


def _marks(option: TargetOption) -> str:
    if not option.hole_um:
        period_mm, dpi = _rounded(option.spacing_mm, 2), _rounded(option.dpi, 2)
        return f"a period of {period_mm} mm, printed at {dpi} dpi or more"
    on = f"film at {_rounded(option.dpi, 2)} dpi" if option.dpi <= _FINEST_FILM_DPI else "chrome-coated glass"
    return f"holes of {_rounded(option.hole_um, 2)} µm, {_rounded(option.spacing_mm, 2)} mm apart, on {on}"


def _metres(option: TargetOption) -> str:
    return f"{_rounded(option.distance_mm / 1000)} m"


def _ratio(option: TargetOption) -> str:
    ratio = option.magnification
    return f"1:{_rounded(1 / ratio, 2)}" if ratio <= 1 else f"{_rounded(ratio, 2)}:1"


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"
