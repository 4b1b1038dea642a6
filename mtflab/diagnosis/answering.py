"""The answer about one lens, from its verdict and mtflab's own tolerances. See docs/methods/answer.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mtflab.core.doubts import Doubt, Effect
from mtflab.core.matching import focal_length_stands_for, nearest_aperture, same_stop
from mtflab.core.units import format_f_number
from mtflab.diagnosis import next_steps
from mtflab.diagnosis.asked_figures import open_f_number
from mtflab.diagnosis.concerns import JudgedFigure, concern_of, is_of, topic_of, worst_of_each
from mtflab.diagnosis.readings import is_blind, measured_apertures
from mtflab.diagnosis.screening import screened
from mtflab.results.answer import Action, Answer, Concern, Condition, NextStep, Topic, chief_of
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS, TOO_CLOSE, Judgement, Verdict

# No lens is sound until these pass. The others are named where they were not measured.
_NEEDED = (Topic.SHARPNESS, Topic.SYMMETRY)
_NAMED = (*_NEEDED, Topic.TILT, Topic.HAZE)
_SHARPNESS_UNJUDGED = " Its sharpness was not judged against this model."
_BY_VERDICT = {
    PASS: "It passes its limits",
    FAIL: "It fails its limits",
    TOO_CLOSE: "It is too close to its limits to call",
    NOT_JUDGED: "It could not be judged by its limits",
}


def answer_of(results: Sequence[Result], verdict: Verdict | None = None) -> Answer:
    """`results` are of one visit: one, or a zoom's. The verdict rules on whatever its limits name."""
    evidence = [*_of_verdict(results, verdict), *_beyond_verdict(results, verdict)]
    worst = worst_of_each(evidence)
    concerns = tuple(map(concern_of, worst))
    unsettled = [
        one for one in evidence if one.judgement.outcome != PASS and (one.is_limited or one.topic in _NEEDED)
    ]
    spoilers = [doubt for result in results for doubt in _spoilers(result, verdict)]
    if verdict.outcome == FAIL if verdict else any(one.confirmed for one in concerns):
        condition = Condition.FAULTY
    elif concerns:
        condition = Condition.SUSPECT
    elif unsettled or spoilers or not results or (verdict and verdict.outcome != PASS):
        condition = Condition.UNDECIDED
    else:
        condition = Condition.SOUND
    if concerns:
        steps = next_steps.steps_for(worst, evidence)
    else:
        steps = _steps_to_settle(results, unsettled, spoilers, verdict) or _steps_to_widen(results, evidence)
    return Answer(
        condition,
        _headline(condition, results, concerns, unsettled, verdict)
        + _SHARPNESS_UNJUDGED * (condition is Condition.SOUND and not _limits_sharpness(evidence)),
        concerns,
        tuple(steps),
        tuple(dict.fromkeys(_not_judged(results, evidence, concerns, verdict))),
        verdict.limits_name or None if verdict else None,
    )


def by_effect(judgements: Sequence[Judgement], results: Sequence[Result]) -> list[Judgement]:
    """What costs the image most comes first."""

    def effect(one: Judgement) -> float:
        result = next((result for result in results if is_of(one.figure, result)), None)
        return (one.value is not None and JudgedFigure(one, result, is_limited=True).effect) or 0

    return sorted(judgements, key=effect, reverse=True)


def _of_verdict(results: Sequence[Result], verdict: Verdict | None) -> Iterator[JudgedFigure]:
    for judgement in verdict.judgements if verdict else ():
        result = next((one for one in results if is_of(judgement.figure, one)), None)
        yield JudgedFigure(judgement, result, is_limited=True)


def _beyond_verdict(results: Sequence[Result], verdict: Verdict | None) -> Iterator[JudgedFigure]:
    """By mtflab's own tolerances: each topic at each aperture that the limits say nothing of."""
    for result in results:
        limited = [one.figure for one in verdict.judgements if is_of(one.figure, result)] if verdict else []
        ruled = {(topic_of(figure), figure.f_number) for figure in limited if not figure.is_change}
        for one in screened(result):
            topic, f_number = topic_of(one.figure), one.figure.f_number
            if any(topic is other and (not at or same_stop(at, f_number)) for other, at in ruled):
                continue
            if results[1:] and (length_mm := result.identity.focal_length_mm):
                figure = replace(one.figure, focal_length_mm=length_mm)
                one = replace(one, figure=figure, text=f"At {length_mm:.4g} mm: {one.text}")
            yield JudgedFigure(one, result, is_limited=False)


def _spoilers(result: Result, verdict: Verdict | None) -> Iterator[Doubt]:
    """Doubts that forbid a pass, of which a verdict has already taken account."""
    for doubt in () if verdict else result.all_doubts:
        if doubt.effect in (Effect.NO_PASS, Effect.NO_VERDICT) and not doubt.of_sweep:
            yield doubt


def _steps_to_settle(
    results: Sequence[Result],
    unsettled: Sequence[JudgedFigure],
    spoilers: Sequence[Doubt],
    verdict: Verdict | None,
) -> list[NextStep]:
    if results and all(map(is_blind, results)) and not (verdict and verdict.repeat):
        return [next_steps.beyond_photographs(results)]
    texts = [*(verdict.repeat if verdict else ()), *(doubt.text for doubt in spoilers)]
    texts = texts or [one.judgement.repeat for one in unsettled if one.judgement.repeat]
    return [NextStep(Action.REPEAT, text) for text in dict.fromkeys(texts)]


def _steps_to_widen(results: Sequence[Result], evidence: Sequence[JudgedFigure]) -> list[NextStep]:
    steps = [
        NextStep(Action.REPEAT, f"Measure it at {format_f_number(widest)} too, where faults show most.")
        for widest in dict.fromkeys(filter(None, map(_unmeasured_widest, results)))
    ]
    return steps + [next_steps.RULE_OUT_TILT] * (not _is_cleared(Topic.TILT, results, evidence))


def _unmeasured_widest(result: Result) -> float | None:
    widest, measured = open_f_number(result), [one.f_number for one in measured_apertures(result)]
    return None if nearest_aperture(widest, measured) else widest


def _is_cleared(topic: Topic, results: Sequence[Result], evidence: Sequence[JudgedFigure]) -> bool:
    """Every result has figures of this topic, and each of those passed or failed."""
    some = [one for one in evidence if one.topic is topic]
    return all(any(one.result is result for one in some) for result in results) and all(
        one.judgement.outcome in (PASS, FAIL) for one in some
    )


def _limits_sharpness(evidence: Sequence[JudgedFigure]) -> bool:
    """mtflab's own floor catches only a grossly soft lens, so to clear it says nothing of sharpness."""
    return any(
        one.is_limited and one.topic is Topic.SHARPNESS and not one.judgement.figure.is_change
        for one in evidence
    )


def _not_judged(
    results: Sequence[Result],
    evidence: Sequence[JudgedFigure],
    concerns: Sequence[Concern],
    verdict: Verdict | None,
) -> Iterator[str]:
    raised = {one.topic for one in concerns if one.figure.kind != "asymmetry" or one.topic is not Topic.TILT}
    aside = verdict.left_aside if verdict else []  # as `check` names them
    cleared = {one for one in _NAMED if _is_cleared(one, results, evidence)}
    if not _limits_sharpness(evidence):
        cleared.discard(Topic.SHARPNESS)
    yield from (str(one) for one in _NAMED if one in aside or one not in raised | cleared)
    yield from aside
    measured_mm = [result.identity.focal_length_mm for result in results]
    measured_mm += [one.judgement.figure.focal_length_mm for one in evidence if one.is_limited]
    for result in results:
        if widest := _unmeasured_widest(result):
            yield format_f_number(widest)
        for length_mm in result.planned.focal_lengths_mm:
            if not any(focal_length_stands_for(one, length_mm) for one in measured_mm):
                yield f"{length_mm:g} mm"


def _headline(
    condition: Condition,
    results: Sequence[Result],
    concerns: Sequence[Concern],
    unsettled: Sequence[JudgedFigure],
    verdict: Verdict | None,
) -> str:
    by_limits = verdict and verdict.limits_name and f"{_BY_VERDICT[verdict.outcome]} ({verdict.limits_name})"
    if concerns:
        chief = chief_of(concerns)
        fault = chief.claim[0].lower() + chief.claim[1:]
        if verdict and verdict.outcome == PASS:
            return f"{by_limits}, but they leave out {chief.topic}, and {fault}."
        said = f"{chief.claim}."
        return f"{by_limits}. {said}" if by_limits else said
    if condition is Condition.SOUND:
        said = f"{by_limits}, and no other fault shows" if by_limits else "It is alike on all sides"
        return f"{said}{_at_apertures(results)}."
    if not any(measured_apertures(result) for result in results):
        why = "Nothing could be measured."
    elif all(map(is_blind, results)):
        why = "No fault is borne out, but photographs cannot clear a lens."
    elif any(one.judgement.outcome == TOO_CLOSE for one in unsettled) and not any(
        one.judgement.outcome == NOT_JUDGED for one in unsettled
    ):
        why = "No fault is sure, but the margins are too wide to clear the lens."
    else:
        why = "No fault shows, but part of what clears a lens is unmeasured or in doubt."
    return f"{by_limits}. {why}" if by_limits else why


def _at_apertures(results: Sequence[Result]) -> str:
    f_numbers = sorted({one.f_number for each in results for one in measured_apertures(each) if one.f_number})
    names = list(dict.fromkeys(map(format_f_number, f_numbers)))
    return f", from {names[0]} to {names[-1]}" if names[2:] else f", at {' and '.join(names)}" * bool(names)
