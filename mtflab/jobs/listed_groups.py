"""The slow half of `mtflab list`: reading and judging the results of one copy."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mtflab.config.limits import Limits
from mtflab.config.limits_folder import LimitsFolder
from mtflab.diagnosis.answering import answer_of
from mtflab.diagnosis.change_judge import History
from mtflab.jobs.accounting import LensVisit
from mtflab.jobs.checking import LensJudge
from mtflab.jobs.folder_index import FolderIndex
from mtflab.jobs.steady_reading import LeftOut
from mtflab.results.answer import Answer, Condition, chief_of
from mtflab.results.folder import REPORT_FILE, RESULT_FILE, SUMMARY_FILE
from mtflab.results.listed import NO_LIMITS, ListedLens
from mtflab.results.verdict import FAIL, PASS, Verdict


class GroupLister:
    def __init__(
        self, index: FolderIndex, limits: Limits | LimitsFolder | None, stamp_of: Callable[[Path], str]
    ) -> None:
        self._index, self._judge, self._stamp_of = index, LensJudge(limits), stamp_of

    def listed(self, group: str) -> tuple[list[ListedLens], dict[str, str]]:
        """Its lenses, and the stamp of each other folder that their verdicts rest on."""
        lenses = self._index.lenses_of_group(group, LeftOut())
        used: dict[str, str] = {}
        history = History([result for lens in lenses for result in lens.results], True, self._index.unread)
        for limits in (self._judge.limits_of(lens) for lens in lenses if lens.results):
            folders = (limits.reference, limits.change and limits.history) if limits else ()
            used |= {str(folder): self._stamp_of(folder) for folder in folders if folder}
        return [_listed(lens, self._judge.verdict_or_cause(lens, history)) for lens in lenses], used


def _listed(lens: LensVisit, verdict: Verdict | None) -> ListedLens:
    assert lens.folder
    if lens.unmeasured:
        identity, when = lens.unmeasured.identity, lens.unmeasured.at
    else:
        identity, when = lens.results[0].identity, min(one.provenance.moment[0] for one in lens.results)
    originals = [file.parent for file in lens.files if file.name == RESULT_FILE]
    condition, concern, remark = None, "", ""
    if verdict:
        answer = answer_of(lens.results, verdict)
        concern, remark = answer.chief_claim, _remark(verdict, answer)
    elif answers := list(_answers(originals)):
        condition, remark = max(answers, key=lambda answer: list(Condition).index(answer[0]))
        # One focal length does not clear a zoom.
        if condition == Condition.SOUND and len(answers) < len(lens.results):
            condition, remark = None, ""
        concern = remark if condition in (Condition.SUSPECT, Condition.FAULTY) else ""
    return ListedLens(
        identity.copy_name or lens.name,
        identity,
        when,
        verdict.outcome if verdict else NO_LIMITS,
        condition,
        concern,
        remark,
        lens.folder,
        lens.files,
        tuple(
            report if file.name == RESULT_FILE and (report := file.with_name(REPORT_FILE)).is_file() else None
            for file in lens.files
        ),
        tuple(one.identity.focal_length_mm for one in lens.results),
    )


def _remark(verdict: Verdict, answer: Answer) -> str:
    if answer.concerns and verdict.outcome in (PASS, FAIL):
        return chief_of(answer.concerns).text
    if verdict.outcome == PASS:
        return verdict.headline
    return next(iter(verdict.repeat), verdict.headline)


def _answers(folders: list[Path]) -> Iterator[tuple[Condition, str]]:
    """As each report gives it. A summary from before there were answers has none."""
    for folder in folders:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            answer = json.loads((folder / SUMMARY_FILE).read_bytes())["answer"]
            yield Condition(answer["condition"]), str(answer["headline"])
