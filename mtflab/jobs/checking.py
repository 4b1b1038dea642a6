"""`mtflab check`: results against limits."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mtflab.config.limits import Limits
from mtflab.config.limits_folder import LimitsFolder, load_limits_or_folder
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.diagnosis.change_judge import NO_HISTORY, History
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.judging import judge_lens
from mtflab.jobs.accounting import LensVisit, lenses_in
from mtflab.jobs.folder_index import FolderIndex
from mtflab.jobs.loading import LeftOut, Results, source_list
from mtflab.jobs.output.placing import write_files
from mtflab.jobs.references import Reference, load_mountings, mountings_for, reference_of
from mtflab.report.pages import verdict_page
from mtflab.results import wording
from mtflab.results.checked import Checked
from mtflab.results.result import Result
from mtflab.results.tree import strict_json
from mtflab.results.verdict import Verdict, not_judged

VERDICT_PAGE, VERDICT_FILE = "verdict.html", "verdict.json"


def check(
    results: Results,
    limits: str | Path | Limits | LimitsFolder | None = None,
    *,
    reference: Results | None = None,
    history: str | Path | None = None,
    out: str | Path | None = None,
    left_out: LeftOut | None = None,
) -> list[Checked]:
    """Judge each lens against limits. The results are not changed.

    Parameters
    ----------
    results : Result, path, or a list of them
        A folder stands for every lens below it, also for one that gave no result.
    limits : path or str, optional
        A limits file, `starter`, or a folder of files from which each lens takes its model's.
        By default, those of each run's protocol.
    reference : path, or a list of results or paths, optional
        Repeated mountings of a sound lens, in place of those that the limits name.
    history : path, optional
        A folder with earlier results, for limits on change, in place of the one that the limits name.
    out : path, optional
        A folder for verdict.html and verdict.json.
    left_out : mtflab.jobs.loading.LeftOut, optional
        Notes the results that cannot be read, which otherwise raise `InputError`.

    Returns
    -------
    list of Checked
        One for each lens, with `name`, `passed`, `verdict` and `results`. A zoom's results share one.
    """
    if not (sources := source_list(results)):
        raise InputError("Name at least one result to check.")
    given = load_limits_or_folder(limits) if isinstance(limits, str | Path) else limits
    earlier = None if history is None else Path(history).expanduser()
    checked = check_lenses(lenses_in(sources, left_out), given, reference, history=earlier)
    if out is not None:
        unread = left_out.notes if left_out else []
        heading = {"format": "mtflab verdict", "format_version": 1}
        text = strict_json({**heading, "results": list(map(_entry, checked)), "left_out": unread}, indent=2)
        page = verdict_page(checked, unread)
        write_files(Path(out).expanduser(), {VERDICT_FILE: text + "\n", VERDICT_PAGE: page})
    return checked


def check_lenses(
    lenses: Sequence[LensVisit],
    limits: Limits | LimitsFolder | None,
    reference: Results | None = None,
    otherwise: Limits | None = None,
    history: Path | None = None,
) -> list[Checked]:
    """Without `limits`, those of each run's protocol apply, and `otherwise` where it had none."""
    judge, checked = LensJudge(limits, reference_of(reference), history, otherwise), []
    given = History([result for lens in lenses for result in lens.results])
    for lens in lenses:
        if not (verdict := judge.verdict(lens, given)):
            raise InputError(
                f"{lens.folder or lens.name} carries no limits. Give --limits FILE, or --limits starter."
            )
        checked.append(Checked(lens.name, lens.folder, lens.results, verdict))
    return checked


def with_verdict(results: Sequence[Result], limits: Limits | None) -> list[Result]:
    """A run's results, each with the lens's one verdict. They stand even if the reference has gone."""
    if limits is None:
        return list(results)
    verdict = LensJudge(limits).verdict_or_cause(LensVisit("", None, tuple(results)))
    return [replace(result, verdict=verdict) for result in results]


class LensJudge:
    """Finds each lens's limits, reference and history, and reads those folders once."""

    def __init__(
        self,
        limits: Limits | LimitsFolder | None,
        reference: Reference = (),
        history: Path | None = None,
        otherwise: Limits | None = None,
    ) -> None:
        self._limits, self._reference, self._history, self._otherwise = limits, reference, history, otherwise
        self._mountings_in, self._index_of = functools.cache(load_mountings), functools.cache(FolderIndex)

    def limits_of(self, lens: LensVisit) -> Limits | None:
        if isinstance(self._limits, LimitsFolder):
            return self._limits.for_lens(lens.results[0].identity)
        return self._limits or limits_of_run(lens.results[0]) or self._otherwise

    def verdict(self, lens: LensVisit, history: History = NO_HISTORY) -> Verdict | None:
        """None where no limits were given. The folder that is named as the history adds to `history`."""
        if lens.unmeasured:
            return not_judged("", Doubt(Code.NO_RESULT, {"cause": lens.unmeasured.cause}))
        identity, limits = lens.results[0].identity, self.limits_of(lens)
        folder = self._limits if isinstance(self._limits, LimitsFolder) else None
        nearest = folder.nearest_model(identity) if folder and not (limits and limits.lens_model) else None
        hint = f" The nearest name there is '{nearest}'." if nearest else ""
        if limits is None:
            facts = folder and {
                "folder": str(folder.folder),
                "own": identity.lens_model or "unnamed",
                "nearest": hint,
            }
            return (
                not_judged(Path(facts["folder"]).name, Doubt(Code.NO_LIMITS_FOR_MODEL, facts))
                if facts
                else None
            )
        parts = _with_mountings(
            lens.results, self._reference or reference_of(limits.reference), self._mountings_in
        )
        if limits.change and (earlier := self._history or limits.history):
            index = self._index_of(earlier)
            history = History([*history.results, *index.results_of(identity)], True, index.unread)
        verdict = judge_lens(parts, limits, lens.is_whole, history)
        if hint:
            note = f"No limits file names the lens '{identity.lens_model}', so the default applies.{hint}"
            return replace(verdict, notes=(*verdict.notes, note))
        return verdict

    def verdict_or_cause(self, lens: LensVisit, history: History = NO_HISTORY) -> Verdict | None:
        """A reference or a history that cannot be used leaves the lens not judged."""
        try:
            return self.verdict(lens, history)
        except InputError as error:
            name = limits.name if (limits := self.limits_of(lens)) else ""
            return not_judged(name, Doubt(Code.REFERENCE_UNUSABLE, {"cause": str(error)}))


def _with_mountings(
    results: Sequence[Result], reference: Reference, mountings_in: Callable[[Reference], list[FigureReader]]
) -> list[tuple[Result, list[FigureReader]]]:
    return [
        (one, mountings_for(one, mountings_in(reference), reference) if reference else []) for one in results
    ]


def _entry(checked: Checked) -> dict[str, Any]:
    results = checked.results
    labels = wording.labels(results[0]) if results else {}
    return {
        "name": checked.name,
        **labels,
        **({"focal_length_mm": None} if results[1:] else {}),
        "focal_lengths_mm": [result.identity.focal_length_mm for result in results],
        "analysed_at": [result.provenance.created_at for result in results],
        "warnings": list(dict.fromkeys(text for result in results for text in result.warnings)),
        **checked.verdict.described(),
        "answer": checked.answer,
    }


def limits_of_run(result: Result) -> Limits | None:
    stored = (result.provenance.settings.get("protocol") or {}).get("limits")
    return Limits.model_validate(stored) if stored else None
