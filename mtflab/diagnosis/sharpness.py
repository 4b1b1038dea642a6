"""Findings from the MTF at one focus position, which every method gives."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.units import format_f_number
from mtflab.diagnosis.findings import FieldVector, Finding, difference, is_clear, undetermined, with_margin
from mtflab.diagnosis.grid import node_places
from mtflab.diagnosis.readings import FieldReader, Reading, declared_scene, headline_frequency, is_blind
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Measurement, Result

_PROFILE_POWERS = np.arange(4)
_FARTHEST_CENTRE = 0.6
_LEAST_CENTRE_COVERAGE = 0.5
_SQUARE_ON = ", and square to the camera"
_PART_OF_A_SIDE = 0.6
_MOST_CENTRE_SD = 0.2
_NUDGE, _LONGEST_STEP, _SHORTEST_STEP, _MOST_STEPS = 1e-5, 0.2, 1e-4, 60  # in corner distances


def asymmetry(result: Result, measurement: Measurement, one: str, other: str) -> Finding:
    name, frequency = f"{one}-{other} asymmetry", headline_frequency(result)
    reader = FieldReader(result, measurement, frequency)
    read = {
        label: found
        for index, label in enumerate(DIRECTIONS)
        if (found := reader.difference(one, other, index))
    }
    if not read:
        return undetermined(
            name, measurement.f_number, f"The {one} and {other} sides have too few figures in common."
        )
    figures = {f"{label}_{one}_minus_{other}": _quantity(reading) for label, reading in read.items()}
    clear = {label: reading for label, reading in read.items() if is_clear(_quantity(reading))}
    if not clear:
        parts = " and ".join(
            f"{with_margin(_quantity(reading), signed=True)} {label}" for label, reading in read.items()
        )
        text = f"None shown: {one} minus {other} is {parts}, at {frequency:g} lp/mm."
    else:
        by_side: dict[tuple[str, str], list[str]] = {}
        for label, reading in clear.items():
            sides = (one, other) if reading.value < 0 else (other, one)
            by_side.setdefault(sides, []).append(f"{with_margin(_quantity(reading))} {label}")
        text = " ".join(
            f"The {softer} side is softer than the {sharper}, by {' and '.join(parts)}, "
            f"at {frequency:g} lp/mm."
            for (softer, sharper), parts in by_side.items()
        )
    if (coverage := min(reading.coverage for reading in read.values())) < _PART_OF_A_SIDE:
        text += f" Only {coverage:.0%} of each side has figures."
    if any(reading.skew_sd > reading.sd / 2**0.5 for reading in read.values()):
        text += " Most of the margin is the panel's skew: square it up to narrow that."
    if scene := declared_scene(result):
        text += f" This holds if the scenes were {scene}, as declared{_SQUARE_ON * (scene == 'flat')}."
    elif is_blind(result):
        text += " A scene's depth can cause or hide this."
    return Finding(name, measurement.f_number, bool(clear), text, figures)


def astigmatism(result: Result, measurement: Measurement) -> Finding:
    name, frequency = "astigmatism", headline_frequency(result)
    reader = FieldReader(result, measurement, frequency)
    gaps = {zone: _quantity(read) for zone in ("mid-field", "corners") if (read := reader.gap(zone))}
    if not gaps:
        return undetermined(
            name, measurement.f_number, "Too little of the outer field has figures in both directions."
        )
    figures = {f"{zone.replace('-', '_')}_sagittal_minus_meridional": gap for zone, gap in gaps.items()}
    zone = max(gaps, key=lambda zone: (is_clear(gaps[zone]), abs(gaps[zone].value)))
    where = "in the corners" if zone == "corners" else "at mid-field"
    if not is_clear(gap := gaps[zone]):
        text = (
            f"None shown: sagittal minus meridional is {with_margin(gap, signed=True)} {where}, "
            f"at {frequency:g} lp/mm."
        )
        return Finding(name, measurement.f_number, False, text, figures)
    softer = "across the radius (meridional)" if gap.value > 0 else "along the radius (sagittal)"
    text = (
        f"Lines {softer} are the softer {where}, by {with_margin(gap)} at {frequency:g} lp/mm. "
        "Coma and lateral colour can add to this gap."
    )
    return Finding(name, measurement.f_number, True, text, figures)


def centre_of_sharpness(result: Result, measurement: Measurement) -> Finding:
    name, centre = "centre of sharpness", _symmetry_centre_mm(result, measurement)
    if centre is None:
        return undetermined(
            name, measurement.f_number, "The MTF is too even, too sparse or too far from round."
        )
    offset = with_margin(centre.size, "mm")
    text = (
        f"The pattern of sharpness is centred {offset} towards the {centre.towards}. "
        "Decentring and tilt both "
        "do that, and one focus position cannot tell which."
        if centre.is_clear
        else f"The pattern of sharpness is not clearly off centre ({offset})."
    )
    figures = {"offset_mm": centre.size, "direction_deg": centre.direction_deg}
    return Finding(name, measurement.f_number, centre.is_clear, text, figures)


def _symmetry_centre_mm(result: Result, measurement: Measurement) -> FieldVector | None:
    """The point about which the MTF is most nearly round. None where the field is too even to have one."""
    reader = FieldReader(result, measurement, headline_frequency(result))
    known = np.isfinite(reader.values.value)
    if known.any(axis=-1).mean() < _LEAST_CENTRE_COVERAGE:
        return None
    right, down = node_places(reader.geometry)
    # A direction is named for the radius from the frame's centre, so only their mean moves as a whole.
    both = known.all(axis=-1)
    direction = None if both.mean() > _LEAST_CENTRE_COVERAGE else int(np.argmax(known.sum(axis=(0, 1))))
    used = both if direction is None else known[..., direction]
    values = reader.values.value[used]
    values = values.mean(axis=-1) if direction is None else values[:, direction]

    def misfit(centre: Array) -> Array:
        profile = np.power.outer(
            (right[used] - centre[0]) ** 2 + (down[used] - centre[1]) ** 2, _PROFILE_POWERS
        )
        return profile @ np.linalg.lstsq(profile, values, rcond=None)[0] - values

    centre, residuals, jacobian = _gauss_newton(misfit)
    if np.abs(centre).max() > _FARTHEST_CENTRE or np.linalg.svd(jacobian, compute_uv=False).min() < 1e-3:
        return None
    weights = np.zeros((2, *used.shape))
    weights[:, used] = np.linalg.pinv(jacobian)
    # What no round pattern explains could as well have moved the centre.
    unexplained = np.sqrt(np.mean(residuals**2)) * np.abs(weights).sum(axis=(1, 2)) / 3
    sds = [
        math.hypot(reader.weighted_sd(each, direction), reader.skew_sd(each, direction), more)
        for each, more in zip(weights, unexplained, strict=True)
    ]
    if max(sds) > _MOST_CENTRE_SD:
        return None
    return FieldVector(*(Quantity(float(at), sd) for at, sd in zip(centre, sds, strict=True))).times(
        reader.geometry.corner_mm
    )


def _gauss_newton(misfit: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """The place with the least misfit, its residuals and their Jacobian.

    Importing SciPy's optimiser takes longer than all the rest of a report.
    """
    place, longest = np.zeros(2), _LONGEST_STEP
    residuals = misfit(place)
    for _ in range(_MOST_STEPS):
        jacobian = (
            np.column_stack([misfit(place + nudge) - residuals for nudge in _NUDGE * np.eye(2)]) / _NUDGE
        )
        step = -np.linalg.lstsq(jacobian, residuals, rcond=None)[0]
        length = min(math.hypot(*step), longest)
        if length < _SHORTEST_STEP or np.abs(place).max() > _FARTHEST_CENTRE:
            break
        trial = place + step * length / math.hypot(*step)
        if (after := misfit(trial)) @ after < residuals @ residuals:
            place, residuals = trial, after
        else:
            longest = length / 2
    return place, residuals, jacobian


def best_aperture(result: Result, measurements: Sequence[Measurement]) -> Finding:
    name, frequency = "best aperture", headline_frequency(result)
    readers = {one.f_number: FieldReader(result, one, frequency) for one in measurements if one.f_number}
    sentences, figures, found = [], {}, False
    for zone, where in (("centre", "The centre is"), ("corners", "The corners are")):
        read = {f_number: reading for f_number, reader in readers.items() if (reading := reader.zone(zone))}
        # A part of a zone is usually its sharper part.
        most = max((reading.coverage for reading in read.values()), default=0)
        levels = {
            f_number: _quantity(reading)
            for f_number, reading in read.items()
            if reading.coverage > 0.8 * most
        }
        if len(levels) < 2:
            continue
        best = max(levels, key=lambda f_number: levels[f_number].value)
        behind = {
            f_number: difference(levels[best], level)
            for f_number, level in levels.items()
            if f_number != best
        }
        level_with = [
            format_f_number(f_number) for f_number, lead in behind.items() if lead.value < 2 * lead.sd
        ]
        found |= len(level_with) < len(behind)
        sentence = f"{where} sharpest at {format_f_number(best)} ({with_margin(levels[best])})"
        if level_with:
            sentence += f", but no different at {' or '.join(level_with)}"
        elif best == max(levels):
            sentence += ", the smallest aperture measured"
        sentences.append(sentence + ".")
        figures[f"{zone}_f_number"] = Quantity(best, 0.0)
        figures[f"{zone}_mtf"] = levels[best]
        figures[f"{zone}_lead"] = min(behind.values(), key=lambda lead: lead.value)
    if not sentences:
        return undetermined(name, None, "It takes two apertures or more.")
    text = f"{' '.join(sentences)} Judged by both directions at {frequency:g} lp/mm."
    return Finding(name, None, found, text, figures)


def _quantity(reading: Reading) -> Quantity:
    return Quantity(reading.value, reading.sd)
