"""Matches a protocol's apertures to those that a lens has."""

from collections.abc import Sequence
from typing import NamedTuple

from mtflab.core.errors import InputError
from mtflab.core.matching import nearest_aperture
from mtflab.core.units import format_f_number


class PlannedApertures(NamedTuple):
    f_numbers: list[float]  # in the protocol's order
    notes: list[str]


def match_aperture(wanted: float | str, offered: Sequence[float], widest: float) -> float | None:
    """With nothing `offered`, as on a ring turned by hand, any aperture from `widest` on will do."""
    if isinstance(wanted, str):
        return widest
    if nearest := nearest_aperture(wanted, offered or [widest]):
        return nearest
    return wanted if not offered and wanted > widest else None


def match_apertures(
    wanted: Sequence[float | str], offered: Sequence[float], widest: float
) -> PlannedApertures:
    matched = PlannedApertures([], [])
    span = f"it opens to {format_f_number(widest)}"
    if offered:
        span = f"it offers {', '.join(f'{f_number:.3g}' for f_number in offered)}"
    for aperture in wanted:
        f_number = match_aperture(aperture, offered, widest)
        if f_number is None:
            reason = f"it opens to {format_f_number(widest)}" if float(aperture) < widest else span
            matched.notes.append(
                f"Skipped {format_f_number(float(aperture))}, which the lens lacks: {reason}."
            )
        elif f_number in matched.f_numbers:
            matched.notes.append(f"{format_f_number(f_number)} is listed twice over, and measured once.")
        else:
            matched.f_numbers.append(f_number)
    if not matched.f_numbers:
        raise InputError(
            f"The lens has none of the protocol's apertures: {span}. List one of those, or `open`."
        )
    return matched


def chosen_among(measured: Sequence[float], wanted: Sequence[float | str] | None) -> list[float]:
    """Those of the apertures being measured that a part of the protocol names; all, if it names none."""
    chosen = {match_aperture(aperture, measured, min(measured)) for aperture in wanted or measured}
    return [f_number for f_number in measured if f_number in chosen]
