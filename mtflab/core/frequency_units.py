"""Spatial frequency as chart testers state it. Results hold lp/mm, and the others follow from the sensor."""

import enum
import re

from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.units import Frequencies, parse_frequencies_lp_mm

_MOST_LW_PH = 100_000


class FrequencyUnit(enum.Enum):
    """Its label, the ending of its keys in files, the decimals that are shown, and how it may be typed."""

    LP_MM = "lp/mm", "lp_mm", 1, r"(?:lp|c|cy|cycles)\s*/\s*mm"
    CYCLES_PX = "cycles/px", "cycles_px", 3, r"(?:c|cy|cycles?)\s*/\s*(?:pixel|px|p)"
    LW_PH = "LW/PH", "lw_ph", 0, r"lw\s*/?\s*ph"

    def __init__(self, label: str, key: str, decimals: int, pattern: str) -> None:
        self.label, self.key, self.decimals, self.pattern = label, key, decimals, pattern

    def per_lp_mm(self, geometry: Geometry) -> float:
        """A line pair is two line widths, and the picture's height is its shorter side."""
        if self is FrequencyUnit.LW_PH:
            return lw_ph(geometry.pitch_mm, geometry.width_px, geometry.height_px)
        return geometry.pitch_mm if self is FrequencyUnit.CYCLES_PX else 1.0


def lw_ph(cycles_px: float, width_px: int, height_px: int) -> float:
    return 2 * cycles_px * min(width_px, height_px)


def parse_frequencies(values: Frequencies) -> tuple[tuple[float, ...], FrequencyUnit]:
    """`10,20`, `0.1,0.25 cy/px` or `1000,2000 LW/PH`. Ascending, each once."""
    text = values.lower() if isinstance(values, str) else ""
    units = [unit for unit in FrequencyUnit if re.search(unit.pattern, text)]
    if not units:
        return parse_frequencies_lp_mm(values), FrequencyUnit.LP_MM
    try:
        numbers = sorted(
            {float(word) for word in re.sub(units[0].pattern, " ", text).replace(",", " ").split()}
        )
    except ValueError:
        numbers = []
    if not 0 < len(numbers) <= 32 or not all(0 < number < _MOST_LW_PH for number in numbers):
        raise InputError(
            f"'{values!s:.40}' is not a list of up to 32 frequencies in one unit. Write it like 10,20,40 for "
            "lp/mm, 0.1,0.25cy/px or 1000,2000lw/ph."
        )
    return tuple(numbers), units[0]


def in_lp_mm(numbers: tuple[float, ...], unit: FrequencyUnit, geometry: Geometry) -> tuple[float, ...]:
    if unit is FrequencyUnit.LP_MM:
        return numbers
    nyquist = geometry.nyquist_lp_mm * unit.per_lp_mm(geometry)
    if numbers[-1] > nyquist * (1 + 1e-9):
        raise InputError(
            f"{numbers[-1]:g} {unit.label} is beyond this sensor's Nyquist limit of {nyquist:g}."
        )
    return tuple(min(number / unit.per_lp_mm(geometry), geometry.nyquist_lp_mm) for number in numbers)
