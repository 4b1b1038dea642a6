"""What the terminal adds for a chart: MTF50 in its users' units, and the table of an upright grid."""

from collections.abc import Iterator, Sequence

from mtflab.core.arrays import Array
from mtflab.core.frequency_units import FrequencyUnit
from mtflab.core.margins import margin
from mtflab.diagnosis.zone_table import zone_row
from mtflab.report.rendering import number
from mtflab.results.figures import ZONES, main_channel, zone_figures
from mtflab.results.mtf import MtfField
from mtflab.results.result import Measurement, Result

_FREQUENCIES_PER_TABLE = 4


def chart_lines(result: Result, measurement: Measurement) -> Iterator[str]:
    frequencies_lp_mm = result.frequencies_lp_mm
    if (channel := main_channel(measurement)) is None:
        return
    yield from _mtf50_rows(measurement.fields[channel])
    if not ((along := measurement.horizontal_vertical) and (field := along.fields.get(channel))):
        return
    yield f"The grid's own {along.described}:"
    for start in range(0, len(frequencies_lp_mm), _FREQUENCIES_PER_TABLE):
        shown = frequencies_lp_mm[start : start + _FREQUENCIES_PER_TABLE]
        yield _row("", [f"{frequency:.4g} lp/mm" for frequency in shown]) + f"{'±':>3}"
        for zone in ZONES:
            mtf = zone_row(result, measurement, field, zone, shown).mtf
            yield _row(zone, [_pair(pair, 3) for pair in mtf.value.T]) + f"{margin(mtf.sd.flat, 3):>8}"
    yield from _mtf50_rows(field)


def _mtf50_rows(field: MtfField) -> Iterator[str]:
    crossings_lp_mm = [zone_figures(field, zone, field.frequencies_lp_mm[1]).mtf50_lp_mm for zone in ZONES]
    yield _row("MTF50", list(ZONES))
    for unit in (FrequencyUnit.CYCLES_PX, FrequencyUnit.LW_PH):
        scale = unit.per_lp_mm(field.geometry)
        yield _row(unit.label, [_pair(scale * pair, unit.decimals) for pair in crossings_lp_mm])


def _row(name: str, cells: Sequence[str]) -> str:
    return f"  {name:<9}" + "".join(f"{cell:>13}" for cell in cells)


def _pair(values: Array, decimals: int) -> str:
    return "/".join(number(value, f".{decimals}f") for value in values).replace("–", "-")
