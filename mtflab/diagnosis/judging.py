"""One lens against its limits. See docs/methods/verdicts.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mtflab.config.apertures import OPEN
from mtflab.config.limits import Limits
from mtflab.core.doubts import Code, Doubt, Effect
from mtflab.core.identity import Aspect
from mtflab.core.matching import focal_length_stands_for, nearest_aperture, same_model
from mtflab.diagnosis.asked_figures import (
    Asked,
    asked_figures,
    named_f_number,
    open_f_number,
    planned_apertures,
)
from mtflab.diagnosis.change_judge import NO_HISTORY, ChangeJudge, History
from mtflab.diagnosis.figure_judge import FigureJudge, unmeasured
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import with_margin
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, NOT_JUDGED, OUTCOMES, Judgement, Verdict, not_judged

_STARTER = "These are starter limits: a first guess at fair symmetry, from no maker and no fleet."
_SKEWED_CHART = (
    "A chart that is not square to the camera also makes one side soft, and its skew is not measured. Set it "
    "up afresh and repeat before rejecting the lens."
)
_FOCUS_UNKNOWN = (
    "Missed focus also lowers the MTF, and mtflab did not focus this lens. Focus afresh and repeat before "
    "rejecting it."
)


def judge(result: Result, limits: Limits, mountings: Sequence[FigureReader] = ()) -> Verdict:
    """A lens of one result. `mountings` are of a reference lens, on the same camera."""
    return judge_lens([(result, mountings)], limits)


def judge_lens(
    parts: Sequence[tuple[Result, Sequence[FigureReader]]],
    limits: Limits,
    is_whole: bool = True,
    history: History = NO_HISTORY,
) -> Verdict:
    """The results of one visit, each with its reference mountings.

    Unless `is_whole`, the user has picked some of a zoom's results, and the others are left aside.
    """
    results, name = [result for result, _ in parts], limits.name or "those of the protocol"
    notes = [_STARTER] * limits.starter
    if obstacle := next(filter(None, (_obstacle(result, limits) for result in results)), None):
        return replace(not_judged(name, obstacle), notes=tuple(notes))
    planned_mm = _lacking(results, [one for result in results for one in result.planned.focal_lengths_mm])
    limited_mm = _lacking(results, [rule.focal_length_mm for rule in limits.rules if rule.focal_length_mm])
    lacking_mm = sorted({*limited_mm, *planned_mm * is_whole})
    aside = [*_not_limited(limits), *(_left_aside(one) for one in planned_mm if not is_whole)]
    judgements: list[Judgement] = []
    for result, mountings in parts:
        judge_of, length_mm = FigureJudge(result, mountings), result.identity.focal_length_mm
        asked = list(asked_figures(limits, length_mm, result))
        label_mm = length_mm if results[1:] or lacking_mm else None
        figures = [(replace(one, focal_length_mm=label_mm), limit) for one, limit in asked]
        judgements += [judge_of.judge(one, limit) for one, limit in figures if not one.is_change]
        if changes := [(one, limit) for one, limit in figures if one.is_change]:
            if history.is_first_visit(result):
                aside.append(Doubt(Code.CHANGE_UNCHECKED))
            else:
                change_judge = ChangeJudge(judge_of, mountings, history)
                judgements += [change_judge.judge(one, limit) for one, limit in changes]
        aside += _untested(result, limits, asked) if asked else [_left_aside(length_mm)]
        notes += judge_of.reference_notes(len(mountings))
        if not limits.limits_tilt and (tilt := judge_of.figure_reader.tilt):
            at = f" at {label_mm:.4g} mm" if label_mm else ""
            notes.append(f"Tilt{at} is {with_margin(tilt.size, 'µm')} at the corner.")
    for length_mm in lacking_mm:
        doubt = _why_lacking(results, length_mm)
        asked = list(asked_figures(limits, length_mm, None))
        judgements += [
            unmeasured(replace(one, focal_length_mm=length_mm), limit, doubt) for one, limit in asked
        ]
    return _verdict(name, judgements, aside, notes, results[0])


def _verdict(
    name: str, judgements: list[Judgement], aside: list[Doubt], notes: list[str], result: Result
) -> Verdict:
    outcome = max((one.outcome for one in judgements), key=OUTCOMES.index, default=NOT_JUDGED)
    repeat = dict.fromkeys(one.repeat for one in judgements if one.repeat and outcome != FAIL)
    if outcome == FAIL and result.provenance.method == "edges":
        notes.append(_SKEWED_CHART)
    is_soft = any(one.outcome == FAIL and one.figure.definition.is_least for one in judgements)
    if is_soft and not result.focus_curves:
        notes.append(_FOCUS_UNKNOWN)
    doubts = {repr(one): one for one in (*(one.doubt for one in judgements), *aside) if one}
    return Verdict(
        outcome, name, tuple(judgements), tuple(repeat), tuple(dict.fromkeys(notes)), tuple(doubts.values())
    )


def _obstacle(result: Result, limits: Limits) -> Doubt | None:
    for aspect, wanted in (
        (Aspect.LENS_MODEL, limits.lens_model),
        (Aspect.CAMERA_MODEL, limits.camera_model),
    ):
        if wanted and not same_model(wanted, own := result.identity.known(aspect)):
            return Doubt(
                Code.OTHER_LIMITS, {"aspect": str(aspect), "wanted": wanted, "own": own or "unnamed"}
            )
    if not result.identity.focal_length_mm and any(rule.focal_length_mm for rule in limits.rules):
        return Doubt(Code.FOCAL_LENGTH_UNKNOWN)
    if _limits_open(limits) and result.measurements and planned_apertures(result) == [None]:
        return Doubt(Code.APERTURE_UNKNOWN)
    if result.divided_by:
        return Doubt(Code.SENSOR_DIVIDED_OUT)
    if result.provenance.method == "psf-paper" and (limits.mtf or limits.mtf50):
        return Doubt(Code.PAPER_METHOD)
    return None


def _limits_open(limits: Limits) -> bool:
    return any(OPEN in (rule.aperture or ()) for rule in limits.rules)


def _lacking(results: Sequence[Result], wanted_mm: Sequence[float]) -> list[float]:
    measured_mm = [result.identity.focal_length_mm for result in results]
    return sorted({one for one in wanted_mm if not any(focal_length_stands_for(m, one) for m in measured_mm)})


def _why_lacking(results: Sequence[Result], length_mm: float) -> Doubt:
    for doubt in results[0].doubts:
        is_about_it = (
            doubt.code is Code.NO_CHART_FOR_FOCAL_LENGTH and doubt.facts["focal_length_mm"] == length_mm
        )
        if is_about_it or doubt.code is Code.UNFINISHED:
            return doubt
    return Doubt(Code.FOCAL_LENGTH_MISSING, {"focal_length_mm": length_mm})


def _left_aside(focal_length_mm: float | None) -> Doubt:
    return Doubt(Code.FOCAL_LENGTH_UNCHECKED, {"focal_length_mm": focal_length_mm})


def _not_limited(limits: Limits) -> Iterator[Doubt]:
    asked = {
        Code.SHARPNESS_UNCHECKED: limits.mtf or limits.mtf50,
        Code.SYMMETRY_UNCHECKED: limits.asymmetry,
        Code.TILT_UNCHECKED: limits.limits_tilt,
    }
    return (Doubt(code) for code, rules in asked.items() if not rules)


def _untested(result: Result, limits: Limits, asked: Sequence[Asked]) -> list[Doubt]:
    doubts = [doubt for doubt in result.all_doubts if doubt.effect == Effect.UNCHECKED]
    is_known = result.planned.open_f_number or named_f_number(result)
    if _limits_open(limits) and not is_known:
        doubts.append(Doubt(Code.OPEN_APERTURE_UNCHECKED, f_number=open_f_number(result)))
    widest, judged = (
        open_f_number(result),
        {figure.f_number for figure, _ in asked if not figure.is_change} - {None},
    )
    if judged and not nearest_aperture(widest, judged):
        doubts.append(Doubt(Code.WIDEST_UNCHECKED, f_number=widest))
    return doubts
