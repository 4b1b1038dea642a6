"""How much worse a figure is than at the copy's last visit, against its limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from mtflab.core.doubts import Code, Doubt, Effect
from mtflab.diagnosis.comparability import obstacles, other_differences, same_frames
from mtflab.diagnosis.figure_judge import FigureJudge, in_brackets, unless_barred, unmeasured, with_unit
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import with_margin
from mtflab.diagnosis.readings import Reading
from mtflab.results.aberrations import Quantity
from mtflab.results.result import Result
from mtflab.results.verdict import Figure, Judgement

# Results closer than this are of one visit, so a lens that fails cannot pass by being measured again.
SAME_VISIT = timedelta(hours=12)


@dataclass(frozen=True)
class History:
    """Results of any lenses, among which a copy's earlier ones are sought."""

    results: Sequence[Result] = ()
    is_whole: bool = False  # the user named it as the history, so a copy that is not in it is new
    unread: Sequence[str] = ()  # notes of its results that cannot be read, of whichever lens

    def before(self, result: Result) -> list[Result]:
        """Of the same copy, the latest last."""
        earlier = [one for one in self._others(result) if one.provenance.moment < result.provenance.moment]
        return sorted(earlier, key=lambda one: one.provenance.moment)

    def _others(self, result: Result) -> list[Result]:
        same_copy = (one for one in self.results if one.identity.may_be_same_copy(result.identity))
        return [one for one in same_copy if not same_frames(one, result)]

    def is_first_visit(self, result: Result) -> bool:
        if self.unread or not (self.is_whole and result.identity.copy_name):
            return False
        # A camera whose clock was reset makes a later visit look like the first.
        ours = result.provenance.moment
        if any(
            one.provenance.moment > ours and one.provenance.moment[1] < ours[1] - SAME_VISIT
            for one in self._others(result)
        ):
            return False
        # A zoom's other focal lengths of the same day are no earlier visit.
        return all(_is_recent(one, result) and other_differences(one, result) for one in self.before(result))

    def last_visit(self, result: Result) -> Result | Doubt:
        if not result.identity.copy_name:
            return Doubt(Code.HISTORY_UNNAMED)
        if self.unread:
            cause = f"It may be a result that cannot be read. {self.unread[0].removeprefix('Left out: ')}"
            return Doubt(Code.HISTORY_UNUSABLE, {"cause": cause})
        if not (earlier := self.before(result)):
            return Doubt(Code.NO_HISTORY)
        usable = [one for one in earlier if not _why_unusable(one, result)]
        older = [one for one in usable if not _is_recent(one, result)]
        if older or (usable and all(_is_recent(one, result) for one in earlier)):
            return older[-1] if older else usable[0]
        last = next(one for one in reversed(earlier) if one not in usable)
        cause = f"Its result of {_day(last)} has {_why_unusable(last, result)}. Measure it in the same way."
        return Doubt(Code.HISTORY_UNUSABLE, {"cause": cause})


NO_HISTORY: History = History()


class ChangeJudge:
    """Only a change for the worse counts, so that a repair does not fail."""

    def __init__(self, now: FigureJudge, mountings: Sequence[FigureReader], history: History) -> None:
        last = history.last_visit(now.result)
        self._now, self._then = now, last if isinstance(last, Doubt) else FigureJudge(last, mountings)

    def judge(self, figure: Figure, limit: float) -> Judgement:
        now, then = self._now, self._then
        if isinstance(then, Doubt):
            return unmeasured(figure, limit, then)
        day = _day(then.result)
        if isinstance(alone := then.measure(figure), Doubt):
            return unmeasured(figure, limit, _of_last_visit(alone, day))
        if isinstance(ours := now.measure(figure, then), Doubt):
            return unmeasured(figure, limit, ours)
        if isinstance(theirs := then.measure(figure, now), Doubt):
            return unmeasured(figure, limit, _of_last_visit(theirs, day))
        worse = (
            theirs.value - ours.value if figure.definition.is_least else abs(ours.value) - abs(theirs.value)
        )
        change = Reading(
            worse,
            math.hypot(ours.sd, theirs.sd),
            min(ours.coverage, theirs.coverage),
            math.hypot(ours.skew_sd, theirs.skew_sd),
            math.hypot(ours.bench_sd, theirs.bench_sd),
        )
        amount = with_margin(Quantity(change.value, change.sd), figure.shown_unit, signed=worse < 0)
        text = f"{figure.title} since {day} is {amount}; the limit is {with_unit(limit, figure)}"
        text += f"{in_brackets(figure)}."
        judgement = now.judgement(figure, limit, limit - worse, change, text)
        judgement = unless_barred(
            judgement, [*now.doubts_about(figure), *now.too_little_of(figure, change, judgement.outcome)]
        )
        if judgement.doubt or not (earlier := unless_barred(judgement, then.doubts_about(figure))).doubt:
            return judgement
        doubt = _of_last_visit(earlier.doubt, day)
        return replace(earlier, doubt=doubt, repeat=doubt.text)


def _is_recent(earlier: Result, result: Result) -> bool:
    return result.provenance.moment[0] - earlier.provenance.moment[0] < SAME_VISIT


def _why_unusable(earlier: Result, result: Result) -> str | None:
    is_spoilt = any(
        one.effect == Effect.NO_VERDICT and not (one.f_number or one.of_sweep) for one in earlier.doubts
    )
    reasons = [*obstacles(earlier, result), *other_differences(earlier, result)]
    return next(iter(reasons), "a doubt that bars any verdict" if is_spoilt else None)


def _of_last_visit(doubt: Doubt, day: str) -> Doubt:
    return Doubt(Code.HISTORY_UNUSABLE, {"cause": f"On {day}: {doubt.finding}"})


def _day(result: Result) -> str:
    return result.provenance.moment[0].date().isoformat()
