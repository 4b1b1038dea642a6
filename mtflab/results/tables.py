"""`mtf.csv`, and the rules for every table that is written."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.results import wording
from mtflab.results.horizontal_vertical import EDGE_DIRECTIONS
from mtflab.results.mtf import MtfField
from mtflab.results.result import Result

_PLACE_COLUMNS = ("x_px", "y_px", "r_mm", "phi_deg")
_READING_COLUMNS = ("frequency_lp_mm", "sagittal", "meridional", "sagittal_sd", "meridional_sd")
LEADING_COLUMNS = ("f_number", "channel", *_PLACE_COLUMNS, *_READING_COLUMNS)

Cell = str | float | None


def row(cells: Iterable[Cell]) -> str:
    return ",".join(map(_cell, cells))


def _cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None or np.isnan(value) else f"{value:.10g}"
    text = wording.printable(value)
    # A spreadsheet would run these as formulas.
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\n\t') else text


def number_rows(template: str, columns: Sequence[Array]) -> list[str]:
    """Rows of cells from columns, or blocks of columns. What is not finite is left empty."""
    table = np.column_stack(columns)
    table = np.where(np.isfinite(table), table, np.nan)
    return (f"{template}\n" * len(table) % tuple(table.ravel().tolist())).replace("nan", "").splitlines()


def place_rows(geometry: Geometry, x_px: Array, y_px: Array) -> list[str]:
    """The cells of `_PLACE_COLUMNS`."""
    return number_rows(
        "%.2f,%.2f,%.4f,%.2f", [axis.ravel() for axis in (x_px, y_px, *geometry.polar(x_px, y_px))]
    )


def reading_rows(frequencies_lp_mm: Sequence[float], value: Array, sd: Array) -> list[str]:
    """The cells of `_READING_COLUMNS`, for each frequency of each place of (..., direction, frequency)."""
    sd = np.where(np.isfinite(value), sd, np.nan)
    frequency = np.broadcast_to(frequencies_lp_mm, value[..., 0, :].shape)
    columns = (frequency, value[..., 0, :], value[..., 1, :], sd[..., 0, :], sd[..., 1, :])
    return number_rows("%g,%.5f,%.5f,%.5f,%.5f", [column.ravel() for column in columns])


def mtf_table(result: Result) -> Iterator[str]:
    """The text of `mtf.csv`, in pieces: the fitted fields at nominal focus, on their own grid."""
    yield row((*LEADING_COLUMNS, *wording.labels(result), "measurement")) + "\n"
    for number, measurement in enumerate(result.measurements, 1):
        if not measurement.focus_steps:
            yield from _field_rows(result, measurement.f_number, measurement.fields, number)


def horizontal_vertical_table(result: Result) -> Iterator[str]:
    """The same for the edges of an upright grid."""
    readings = (*EDGE_DIRECTIONS, *(f"{one}_sd" for one in EDGE_DIRECTIONS))
    yield row((*LEADING_COLUMNS[:-4], *readings, *wording.labels(result), "measurement", "turn_deg")) + "\n"
    for number, measurement in enumerate(result.measurements, 1):
        if (along := measurement.horizontal_vertical) and not measurement.focus_steps:
            yield from _field_rows(result, measurement.f_number, along.fields, number, along.turn_deg)


def _field_rows(
    result: Result, f_number: float | None, fields: dict[str, MtfField], *last: Cell
) -> Iterator[str]:
    tail, frequencies = row((*wording.labels(result).values(), *last)), result.frequencies_lp_mm
    for channel, field in fields.items():
        head, values = row((f_number, channel)), field.on_grid(frequencies)
        places = place_rows(field.geometry, *field.geometry.grid())
        yield "".join(
            f"{head},{places[index // len(frequencies)]},{reading},{tail}\n"
            for index, reading in enumerate(reading_rows(frequencies, values.value, values.sd))
        )
