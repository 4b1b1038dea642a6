"""The figures that limits ask of a result. They come from the plan, and never from what is there."""

import itertools
import re
from collections.abc import Iterator

from mtflab.config.apertures import OPEN
from mtflab.config.limits import AsymmetryRule, ChangeRule, DiagnosisRule, Limits, Mtf50Rule, MtfRule, Rule
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.figure_kinds import FIGURE_KINDS
from mtflab.core.matching import focal_length_stands_for, nearest_aperture, opens_wider, same_stop
from mtflab.diagnosis.diagnosed_figures import swept_apertures
from mtflab.diagnosis.readings import headline_frequency
from mtflab.results.figures import CORNERS
from mtflab.results.result import Result
from mtflab.results.verdict import Figure

PAIRS = {
    "left-right": [("left", "right")],
    "top-bottom": [("top", "bottom")],
    "corners": list(itertools.combinations(CORNERS, 2)),
}

Asked = tuple[Figure, float]  # with its limit


def asked_figures(limits: Limits, focal_length_mm: float | None, result: Result | None) -> Iterator[Asked]:
    """Without a result, the apertures are those that the rules name."""
    for rule in limits.rules:
        if not rule.focal_length_mm or focal_length_stands_for(focal_length_mm, rule.focal_length_mm):
            yield from _of_rule(rule, result)
    if limits.tilt_at_most_um is not None:
        yield Figure("tilt"), limits.tilt_at_most_um
    if limits.glare_at_most is not None:
        for f_number in planned_apertures(result) if result else [None]:
            yield Figure("glare", f_number=f_number), limits.glare_at_most


def _of_rule(rule: Rule, result: Result | None) -> Iterator[Asked]:
    places: list[tuple[str | None, str | None]]
    frequency, unit = getattr(rule, "frequency", None), getattr(rule, "unit", None) or None
    if isinstance(rule, AsymmetryRule):
        kind, limit = "asymmetry", rule.at_most
        places = [pair for name in rule.between for pair in PAIRS[name]]
    elif isinstance(rule, DiagnosisRule):
        kind, limit = rule.figure, rule.at_most
        places = [(part, None) for part in rule.part or FIGURE_KINDS[kind].parts or [None]]
    else:
        assert isinstance(rule, MtfRule | Mtf50Rule)
        kind, limit = "mtf" if isinstance(rule, MtfRule) else "mtf50", rule.at_least
    if zones := getattr(rule, "zone", None):
        places = [(place, None) for zone in zones for place in (CORNERS if zone == "corners" else [zone])]
    if kind == "astigmatism" and result:
        frequency = headline_frequency(result)
    direction = getattr(rule, "direction", "") if zones or kind == "asymmetry" else "mean"
    directions = {"each": DIRECTIONS, "mean": (None,)}.get(direction, (direction,))
    for f_number, (place, other), one in itertools.product(
        dict.fromkeys(_f_numbers(rule, kind, result)), dict.fromkeys(places), directions
    ):
        is_change = isinstance(rule, ChangeRule)
        yield Figure(kind, place, other, f_number, one, frequency, unit=unit, is_change=is_change), limit


def _f_numbers(rule: Rule, kind: str, result: Result | None) -> list[float | None]:
    if result is None:
        return [None if one == OPEN else one for one in rule.aperture or ()] or [None]
    if kind == "tilt":
        return [None]
    if not rule.aperture and FIGURE_KINDS[kind].of_sweep:
        # A shift is counted from the widest aperture.
        return swept_apertures(result)[kind == "focus shift" :] or [None]
    if not rule.aperture:
        return planned_apertures(result)
    wanted = [open_f_number(result) if one == OPEN else one for one in rule.aperture]
    return [nearest_aperture(one, planned_apertures(result)) or one for one in wanted]


def planned_apertures(result: Result) -> list[float | None]:
    """Those that were measured or meant to be, widest first."""
    measured = [one.f_number for one in result.at_nominal_focus]
    planned = [one for one in result.planned.f_numbers if not any(same_stop(one, m) for m in measured)]
    return sorted({*measured, *planned}, key=lambda one: (one is None, one)) or [None]


def open_f_number(result: Result) -> float | None:
    """As the camera gave it; or else the widest that was planned, unless the name shows a wider one."""
    widest, named = planned_apertures(result)[0], named_f_number(result)
    return result.planned.open_f_number or (named if opens_wider(named, widest) else widest)


def named_f_number(result: Result) -> float | None:
    """Of a range, the narrower end, which holds at every focal length."""
    named = re.search(
        r"(?i)(?:f/?|1:) ?(\d{1,2}(?:\.\d+)?)(?:[-–](\d{1,2}(?:\.\d+)?))?(?![\d.]| ?mm|[-–]\d)",
        result.identity.lens_model or "",
    )
    stated = float(named[2] or named[1]) if named else 0
    return stated if stated > 0.5 else None
