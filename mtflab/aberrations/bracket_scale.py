"""Places the positions of a focus bracket in µm, or refuses frames that are no bracket of one lens."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtflab.aberrations.bracket_places import BracketFit, Places
from mtflab.aberrations.focus_scale import blur_scale_sd, magnification, refocused, sweeps
from mtflab.core.arrays import Array
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.results.bracket import FocusBracket
from mtflab.results.result import Measurement, Result

FEWEST_POSITIONS = 5  # three would fit any parabola, and the fourth only places itself
# How far a gap may be from its count, as a share of it.
_BY_HAND, _AS_STATED = 0.5, 0.01
_STATED_COST = 0.5  # the share by which holding to stated positions may raise chi squared
_LEAST_COST = 10  # for each position
_MODEL_SD = (
    0.02  # of the scale, and of the mean gap at each place: what a round pupil misses of traced designs
)
_CHART_MAGNIFICATION, _CHART_MAGNIFICATION_SD = 0.035, 0.02  # charts from A0 to A3, on a full frame
_OBSTRUCTION_SD = 0.05  # a telescope's second mirror, at 45% of the aperture, widens its blur by a tenth
_MOST_STEP_ERROR = 0.25
_LEAST_FALL = 0.1  # of the centre's MTF at the highest fitted frequency, on each side
_MOST_RISE = 0.03  # of MTF, on the way out from the sharpest position
# Each is twice the most that a traced design shows. The first is in MTF.
_MOST_FIELD_MISFIT, _MOST_LOPSIDED_SDS = 0.02, 1.6
_MOST_PLACE_SD = 0.35  # of the mean gap
_ONE_PASS = (
    "A bracket is one pass through focus, of one lens and one view, in shooting order. Take out the frames "
    "that do not belong, or give their places with --positions."
)


def with_sweeps_placed(result: Result) -> Result:
    """Of a run by hand or on the chart. Apertures that were focused once share the widest one's places."""
    by_hand = bool(result.provenance.focuser and result.provenance.focuser.by_hand)
    if not (by_hand or result.provenance.method == "edges"):
        return result
    swept = sorted((f_number, sweep) for f_number, sweep in sweeps(result).items() if f_number)
    brackets, doubts = [], []
    for f_number, sweep in swept if refocused(result) else swept[:1]:
        counts = None if by_hand else np.array([one.focus_steps for one in sweep], float)
        try:
            brackets.append(placed(replace(result, measurements=tuple(sweep)), counts, None)[0])
        except InputError as error:
            doubts.append(Doubt(Code.SWEEP_UNPLACED, {"cause": str(error)}, f_number, of_sweep=True))
    return replace(result, brackets=tuple(brackets), doubts=(*result.doubts, *doubts))


def placed(result: Result, counts: Array | None, step_um: float | None) -> tuple[FocusBracket, list[str]]:
    """With what a reader must know. The result holds one bracket from near to far, at `counts` if stated."""
    sweep, f_number = result.measurements, result.measurements[0].f_number
    assert f_number
    working, relative_sd = _working_f_number(result, f_number)
    fit = BracketFit(sweep, working)
    _require_one_pass(fit.centre_mtf, sweep)
    steps = np.array([one.focus_steps for one in sweep], float)
    places = fit.fit(steps if counts is None else counts, _BY_HAND)
    source, remarks = f"the growth of blur at f/{f_number:g}", []
    if counts is not None:
        stated = fit.fit(counts, _AS_STATED)
        if stated.cost - places.cost < _STATED_COST * max(places.cost, _LEAST_COST * len(sweep)):
            places, source = stated, f"their stated places and {source}"
        else:
            step_um = None
            remarks.append(
                "The blur does not follow the stated positions, as happens with backlash or an uneven scale. "
                "Only their order is used."
            )
    _require_one_lens(places, sweep)
    um, (place_sd_um, scale_sd) = places.um, _errors(places)
    gap_um = float(np.ptp(um)) / (len(um) - 1)
    place_sd_um = math.hypot(place_sd_um, _MODEL_SD * gap_um)
    if place_sd_um > _MOST_PLACE_SD * gap_um:
        raise InputError("The blur changes too little to place the positions. Turn the focus farther.")
    least_blur_um, relative_sd = (
        _vertex_um(um, fit.central_squares_um2),
        math.hypot(relative_sd, scale_sd, _MODEL_SD),
    )
    if counts is not None and step_um:
        seen_um, origin_um = np.polyfit(counts, um, 1)
        if abs(math.log(seen_um / step_um)) > _MOST_STEP_ERROR:
            raise InputError(
                f"By the blur at f/{f_number:g}, one step is {seen_um:.3g} µm, and --step-um gives "
                f"{step_um:g}. Check that and the f-number, or leave it out."
            )
        um, least_blur_um = step_um * counts, (least_blur_um - origin_um) * step_um / seen_um
        source, place_sd_um, relative_sd = "their stated places and step", 0.0, _AS_STATED
    # Towards infinity, the sensor nears the lens.
    nominal_um = float(np.interp(0, steps, um))
    places_um = {one.focus_steps: nominal_um - at_um for one, at_um in zip(sweep, um.tolist(), strict=True)}
    least_blur_um = nominal_um - float(least_blur_um)
    return FocusBracket(f_number, places_um, place_sd_um, relative_sd, least_blur_um, source), remarks


def _working_f_number(result: Result, f_number: float) -> tuple[float, float]:
    """With the relative sd of the µm that it gives."""
    if (ratio := magnification(result)) is not None:
        return f_number * (1 + ratio), blur_scale_sd(f_number, ratio)
    is_chart = result.provenance.method == "edges"
    ratio, unknown_sd = (
        (_CHART_MAGNIFICATION, _CHART_MAGNIFICATION_SD) if is_chart else (0.0, _OBSTRUCTION_SD)
    )
    return f_number * (1 + ratio), math.hypot(blur_scale_sd(f_number, ratio), unknown_sd)


def _require_one_pass(centre_mtf: Array, sweep: Sequence[Measurement]) -> None:
    """`centre_mtf` is (position, frequency). It counts up to its first dip: beyond that it is false."""
    sharpness = np.minimum.accumulate(np.nan_to_num(centre_mtf), axis=1).mean(axis=1)
    seen = np.flatnonzero(np.isfinite(centre_mtf[:, 0]))
    if len(seen) < FEWEST_POSITIONS:
        raise InputError(
            f"The middle of the frame is measured at only {len(seen)} positions, and its blur is what places "
            f"them. It must show points or edges at {FEWEST_POSITIONS} or more."
        )
    sharpness, names = sharpness[seen], [sweep[index].frames[0].name for index in seen.tolist()]
    best = int(np.argmax(sharpness))
    for side in (np.arange(best, -1, -1), np.arange(best, len(seen))):
        rises = sharpness[side] - np.minimum.accumulate(sharpness[side])
        if rises.max() > _MOST_RISE:
            raise InputError(
                f"The centre is sharpest in {names[best]}, and then grows sharp again in "
                f"{names[side[np.argmax(rises > _MOST_RISE)]]}. {_ONE_PASS}"
            )
    for end, way in ((0, "close focus"), (-1, "infinity")):
        if sharpness[end] > (1 - _LEAST_FALL) * sharpness[best]:
            raise InputError(
                f"The bracket does not pass through focus: the centre is still sharp at its end, in "
                f"{names[end]}. Go on beyond that, towards {way}, until the centre is clearly blurred."
            )


def _require_one_lens(places: Places, sweep: Sequence[Measurement]) -> None:
    names, gaps_um = [one.frames[0].name for one in sweep], np.diff(places.um)
    differences = np.diff(np.eye(len(sweep)), axis=0)
    sds_um = np.sqrt(np.einsum("gi,ij,gj->g", differences, places.covariance_um2, differences))
    if (backwards := gaps_um + np.maximum(3 * sds_um, np.abs(gaps_um).mean() / 4)).min() < 0:
        at = int(backwards.argmin())
        raise InputError(f"The focus turns back between {names[at]} and {names[at + 1]}. {_ONE_PASS}")
    misfits = np.maximum(places.field_misfits / _MOST_FIELD_MISFIT, places.lopsided_sds / _MOST_LOPSIDED_SDS)
    if misfits.max() > 1:
        raise InputError(
            f"The frames do not show one lens going through focus: {names[misfits.argmax()]} does not fit "
            f"the others. {_ONE_PASS}"
        )


def _errors(places: Places) -> tuple[float, float]:
    """The sd of each place by itself in µm, and the relative sd of them all."""
    line = np.vander(places.um, 2)
    slope_and_origin = np.linalg.pinv(line)
    own = np.eye(len(line)) - line @ slope_and_origin
    variance_um2 = np.trace(own @ places.covariance_um2 @ own.T) / (len(line) - 2)
    return math.sqrt(variance_um2), math.sqrt(
        slope_and_origin[0] @ places.covariance_um2 @ slope_and_origin[0]
    )


def _vertex_um(um: Array, squares_um2: Array) -> float:
    seen = np.isfinite(squares_um2)
    weights = 1 / (squares_um2[seen] + np.median(squares_um2[seen]))
    bend, slope, _ = np.polyfit(um[seen], squares_um2[seen], 2, w=weights)
    return float(np.clip(-slope / (2 * bend), um.min(), um.max()))
