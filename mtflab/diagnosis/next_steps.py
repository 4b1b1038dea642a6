"""What to do about each concern: first what rules the bench out, and then the repair."""

from collections.abc import Iterator, Sequence

from mtflab.diagnosis.concerns import JudgedFigure, shows_decentring
from mtflab.diagnosis.readings import is_blind
from mtflab.results.answer import Action, NextStep, Topic
from mtflab.results.comparison import reference_caveats
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, PASS

RULE_OUT_TILT = NextStep(Action.SWEEP, "To rule out tilt as well, run the through-focus protocol.")
_ON_THE_BENCH = NextStep(Action.REPEAT, "To settle it, measure the lens on a pinhole panel or a chart.")
_BY_THE_REFERENCE = NextStep(
    Action.REPEAT, "To settle it, read the report of the reference, which was measured and is surer."
)
_REMOUNT = NextStep(Action.REMOUNT, "Clean the mount, remount the lens and measure it again.")
_SQUARE = NextStep(
    Action.REMOUNT,
    "The target's skew was not measured, and can do this. Square it, remount the lens and repeat.",
)
_REFOCUS = NextStep(Action.REFOCUS, "Missed focus can do this. Focus afresh at that aperture, and repeat.")
_STEADY = NextStep(Action.REPEAT, "Shutter shock can do this. Repeat with an electronic shutter.")
_CLEAN = NextStep(Action.CLEAN, "Take off any filter, clean the front and rear glass, and measure again.")
_SWEEP = NextStep(
    Action.SWEEP,
    "If it stays, run the through-focus protocol: a tilt can be shimmed, and anything else needs service.",
)
_SHIM = NextStep(
    Action.SHIM,
    "If the tilt stays, and a sound lens shows none on this camera, shim the lens's mount. "
    "The command mtflab shims gives the thickness.",
)
_SHIM_OR_RECENTRE = NextStep(
    Action.SHIM, f"{_SHIM.text} What stays soft after that needs service: no shim can centre an element."
)
_SERVICE = NextStep(Action.SERVICE, "If it stays, send the lens for service.")
_RECENTRE = NextStep(Action.SERVICE, "If it stays, send the lens for service: no shim can centre an element.")


def steps_for(worst: Sequence[JudgedFigure], evidence: Sequence[JudgedFigure]) -> list[NextStep]:
    """`worst` has one for each concern. There is one repair, since service covers all the others."""
    checks = dict.fromkeys(step for one in worst for step in _checks(one))
    repairs = {_repair(one, evidence) for one in worst}
    repair = next(
        (one for one in (_RECENTRE, _SERVICE, _SHIM_OR_RECENTRE, _SHIM, _SWEEP) if one in repairs), None
    )
    if _SQUARE in checks:
        checks.pop(_REMOUNT, None)
    return [*checks, repair] if repair else list(checks)


def beyond_photographs(results: Sequence[Result]) -> NextStep:
    """A reference settles it only if it was measured, of this copy, and at these apertures."""
    is_measured = all(
        one.reference and not is_blind(one.reference) and not reference_caveats(one) for one in results
    )
    return _BY_THE_REFERENCE if is_measured else _ON_THE_BENCH


def _checks(one: JudgedFigure) -> Iterator[NextStep]:
    if one.judgement.outcome != FAIL and one.judgement.repeat:
        yield NextStep(Action.REPEAT, one.judgement.repeat)
    elif one.result and is_blind(one.result):
        yield beyond_photographs([one.result])
    elif one.topic is Topic.SHARPNESS and one.result and not one.was_focused:
        yield _REFOCUS
    elif one.topic is Topic.HAZE or (one.topic is Topic.SHARPNESS and one.judgement.figure.place == "centre"):
        yield _CLEAN
    elif one.topic is Topic.DECENTRING and not one.is_confirmed:
        yield _STEADY
    else:
        yield _SQUARE if one.topic is Topic.SYMMETRY and one.may_be_skew else _REMOUNT


def _repair(one: JudgedFigure, evidence: Sequence[JudgedFigure]) -> NextStep:
    figure = one.judgement.figure
    if one.topic is Topic.DECENTRING:
        return _RECENTRE
    if one.topic is Topic.TILT:
        return _SHIM if figure.kind == "tilt" else _SWEEP
    is_off_centre = one.topic is Topic.SHARPNESS and figure.place != "centre"
    if not (one.topic is Topic.SYMMETRY or is_off_centre):
        return _SERVICE
    tilts = [each for each in evidence if each.judgement.figure.kind == "tilt" and each.result is one.result]
    if any(each.is_beyond for each in tilts):
        return _SHIM_OR_RECENTRE if shows_decentring(one) else _SHIM
    if shows_decentring(one):
        return _RECENTRE
    tilt = one.finding_named("tilt")
    if tilt and tilt.found:  # in a curved field, a slight tilt is enough to soften one side
        return _SHIM if one.topic is Topic.SYMMETRY else _SERVICE
    return _SERVICE if any(each.judgement.outcome == PASS for each in tilts) else _SWEEP
