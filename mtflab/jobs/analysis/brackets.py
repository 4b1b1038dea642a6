"""From the frames of a focus bracket to a result with a sweep, like one that a motor made."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mtflab.aberrations.bracket_scale import FEWEST_POSITIONS, placed
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.text import counted
from mtflab.diagnosis.nominal_focus import with_nominal_focus_checked
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.analysis.bracket_frames import (
    Bracketing,
    Measure,
    Position,
    Sort,
    measured,
    sharpest,
    sorted_positions,
    without_blind_ends,
)
from mtflab.jobs.analysis.inputs import LensFrames
from mtflab.results.bracket import FocusBracket
from mtflab.results.result import Measurement, Result
from mtflab.results.wording import aperture_name

_SIGNS = "If that is wrong, every focus has the wrong sign: analyse again {} --reverse."


def bracket_result(
    lens: LensFrames,
    bracketing: Bracketing,
    sort: Sort,
    measure: Measure,
    as_chart: Callable[[Sequence[FrameInfo], Measurement], Measurement],
    assemble: Callable[[Sequence[Measurement]], Result],
) -> Result:
    """Each aperture is a bracket of its own. `as_chart` adds the tests that hold only near focus."""
    swept: list[tuple[list[Position], list[Measurement], FocusBracket, list[str]]] = []

    def sweep(frames: Sequence[FrameInfo]) -> Measurement:
        if not frames[0].shot.f_number:
            raise InputError("The µm of a bracket come from its f-number. Give that with --f-number.")
        positions, direction = sorted_positions(frames, bracketing, sort)
        _require_enough(positions)
        positions = without_blind_ends(measured(positions, measure))
        _require_enough(kept := [one for one in positions if one.measurement], positions)
        nominal = sharpest(positions)
        numbered = [
            as_chart(one.frames, one.measurement)
            if index == nominal
            else replace(one.measurement, focus_steps=index - nominal)
            for index, one in enumerate(positions)
            if one.measurement
        ]
        counts = None if kept[0].stated is None else np.array([one.stated for one in kept])
        bracket, remarks = placed(assemble(numbered), counts, bracketing.step_um)
        way = f"{direction} {_SIGNS.format('without' if bracketing.reverse else 'with')}"
        bracket = replace(bracket, direction=way)
        swept.append((positions, numbered, bracket, [way, _described(bracket, positions[nominal]), *remarks]))
        return numbered[0]

    doubts = lens.measure(sweep)[1]
    result = assemble([one for _, numbered, *_ in swept for one in numbered])
    for positions, _, bracket, _ in swept:
        doubts += _failures(positions, bracket.f_number)
    result = replace(
        result,
        brackets=tuple(bracket for *_, bracket, _ in swept),
        notes=(*result.notes, *dict.fromkeys(note for *_, notes in swept for note in notes), *lens.notes),
        doubts=(*result.doubts, *doubts),
    )
    return with_nominal_focus_checked(result)


def _require_enough(positions: Sequence[Position], tried: Sequence[Position] = ()) -> None:
    if len(positions) >= FEWEST_POSITIONS:
        return
    needed = f"A bracket needs {FEWEST_POSITIONS} or more, and nine are better."
    if failed := [one for one in tried if one.cause]:
        nearest = min(failed, key=lambda one: abs(tried.index(one) - len(tried) / 2))
        raise InputError(
            f"Only {len(positions)} of {len(tried)} focus positions can be measured. {needed} "
            f"At {nearest.name}: {nearest.cause}"
        )
    frames = counted(sum(len(one.frames) for one in positions), "frame")
    raise InputError(
        f"Found {counted(len(positions), 'focus position')} in {frames}. {needed} Turn the focus farther "
        "between them, or leave out --through-focus. Frames of another size, lens or aperture count apart."
    )


def _described(bracket: FocusBracket, nominal: Position) -> str:
    places_um = list(bracket.places_um.values())
    return (
        f"{aperture_name(bracket.f_number)}: {len(places_um)} positions span {np.ptp(places_um):.0f} µm, "
        f"by {bracket.source}. The chart is of the one that is sharpest at the centre, {nominal.name}."
    )


def _failures(positions: Sequence[Position], f_number: float) -> list[Doubt]:
    nominal = sharpest(positions)
    return [
        Doubt(Code.NO_CHART_IN_SWEEP, {"cause": one.cause, "steps": index - nominal}, f_number, of_sweep=True)
        for index, one in enumerate(positions)
        if one.cause
    ]
