"""The exports that are for people: customers' sheets, and charts on their own."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mtflab.config.limits import Limits
from mtflab.config.limits_folder import LimitsFolder, load_limits_or_folder
from mtflab.config.shop import Shop, load_shop
from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.progress import Progress
from mtflab.diagnosis.answering import answer_of
from mtflab.diagnosis.change_judge import History
from mtflab.jobs.accounting import lenses_in
from mtflab.jobs.checking import LensJudge
from mtflab.jobs.loading import LeftOut, Source
from mtflab.report.chart_files import NamedChart, named_charts, zoom_charts
from mtflab.results import wording
from mtflab.results.result import Result

Prepare = Callable[[Result], Result]


def sheets(
    sources: Sequence[Source],
    file: Path | None,
    prepare: Prepare,
    shop: str | Path | Shop | None,
    limits: str | Path | Limits | LimitsFolder | None,
    progress: Progress,
) -> tuple[dict[str, bytes], list[str], list[str]]:
    """The sheets by file name, what each says, and the lenses that have no result.

    Each is judged as `check` would judge it now.
    """
    from mtflab.report.sheet import sheet_pdf

    letterhead = load_shop(shop) if isinstance(shop, str | Path) else shop or Shop()
    judge = LensJudge(load_limits_or_folder(limits) if isinstance(limits, str | Path) else limits)
    unread = LeftOut()
    found = lenses_in(sources, unread)
    lenses = [lens for lens in found if lens.results]
    lost = [
        *unread.notes,
        *(f"{one.name} has no result. {one.unmeasured.cause}" for one in found if one.unmeasured),
    ]
    if not lenses:
        raise InputError(lost[0])
    if file and (count := len(found) + len(unread.notes)) > 1:
        raise InputError(
            f"{count} lenses or visits make a sheet each. Name one of them, or try "
            f"--format pdf --out {file.with_suffix('')}"
        )
    history = History([result for lens in lenses for result in lens.results])
    stems = wording.numbered_stems([wording.file_stem(lens.name) or "lens" for lens in lenses])
    contents, said = {}, []
    with progress.task("Setting the sheets", len(lenses)) as advance:
        for stem, lens in zip(stems, lenses, strict=True):
            verdict = judge.verdict(lens, history) or lens.results[0].verdict
            answer, shown = answer_of(lens.results, verdict), list(map(prepare, lens.results))
            name = file.name if file else f"{stem}.pdf"
            contents[name] = sheet_pdf(shown, answer, verdict, letterhead)
            said.append(f"{name} says: {answer.condition.capitalize()}. {answer.headline}")
            advance(1)
    return contents, said, lost


def chart_files(
    results: Sequence[Result], file: Path | None, suffix: str, wanted: str | None, progress: Progress
) -> dict[str, bytes]:
    """By file name: the chart that is `wanted` of each result, or else all. One file gets the MTF chart."""
    name = (wanted or "mtf").strip().lower().replace("/", "").replace(" ", "-") if wanted or file else None
    prefixes = [f"{stem}-" for stem in wording.distinct_stems(results)] if results[1:] else [""]
    offers = [*zip(prefixes, map(named_charts, results), strict=True), ("", zoom_charts(results))]
    chosen = [(prefix + one.names[0], one) for prefix, offered in offers for one in _chosen(offered, name)]
    if not chosen:
        kinds = list(dict.fromkeys(one.names[-1] for _, offered in offers for one in offered))
        if not kinds:
            raise InputError("Nothing could be measured, so there is no chart.")
        raise InputError(
            f"There is no chart '{name}'.{suggestion(str(name), kinds)} The charts are {', '.join(kinds)}. "
            "An aperture or a channel may come first, as in f4-red-mtf."
        )
    if file and chosen[1:]:
        raise InputError(
            f"{len(chosen)} results make a chart each. Name one of them, or try "
            f"--format {suffix[1:]} --out {file.with_suffix('')}"
        )
    contents = {}
    with progress.task("Drawing", len(chosen)) as advance:
        for stem, (_, one) in zip(wording.numbered_stems([stem for stem, _ in chosen]), chosen, strict=True):
            chart = one.draw()
            contents[file.name if file else stem + suffix] = (
                chart.png if suffix == ".png" else chart.svg.encode()
            )
            advance(1)
    return contents


def _chosen(offered: Sequence[NamedChart], name: str | None) -> Sequence[NamedChart]:
    return [one for one in offered if name in one.names][:1] if name else offered
