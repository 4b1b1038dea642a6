"""The customer's sheet: one page, or two for a zoom. templates/sheet.typ lays it out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtflab import __version__
from mtflab.config.shop import Shop
from mtflab.core.errors import InputError
from mtflab.core.margins import MEANING, margin
from mtflab.diagnosis.readings import shared_frequency
from mtflab.report import facts, typesetting, views
from mtflab.report.chart_files import mtf_chart
from mtflab.report.frame_picture import KEY, answer_picture, telling_result
from mtflab.report.rendering import number
from mtflab.report.standalone import StandaloneChart
from mtflab.report.typesetting import isolated
from mtflab.report.views import View
from mtflab.results import figures, wording
from mtflab.results.answer import Action, Answer, Condition
from mtflab.results.result import Result
from mtflab.results.verdict import Verdict

_MOST_LOGO_BYTES = 10_000_000
_MOST_WARNINGS = 3
_NOT_FOR_THE_CUSTOMER = ("Note", "Frames taken")  # the operator's remarks stay in the shop


def sheet_pdf(results: Sequence[Result], answer: Answer, verdict: Verdict | None, shop: Shop) -> bytes:
    """`results` are of one visit: one, or a zoom's."""
    telling = telling_result(results, answer)
    assert telling
    files = {"logo": _logo(shop.logo)} if shop.logo else {}
    is_zoom = len(results) > 1
    identity, frequency = telling.identity, shared_frequency(results)
    lens = (identity.lens_model or "Unnamed lens") if is_zoom else wording.lens_name(identity)
    every = [view for result in results for view in _apertures(result)]
    widest = [view for result in results for view in _apertures(result)[:1]]
    data = {
        "shop": {key: isolated(getattr(shop, key)) for key in ("name", "address", "signature", "footer")},
        "paper": {"a4": "a4", "letter": "us-letter"}[shop.paper],
        "has_logo": bool(shop.logo),
        "title": wording.printable(f"{identity.lens_id}: {lens}" if identity.lens_id else lens),
        "lens": isolated(lens),
        "identity": _identity(results, telling),
        "simulated": wording.SIMULATED if any(one.identity.simulated for one in results) else "",
        "answer": _answer(answer, verdict),
        "warnings": _warnings(results),
        "drawings": _drawings(telling, answer, is_zoom, files),
        "table": _table(widest if is_zoom else every, frequency, is_zoom),
        "zoom": is_zoom
        and {
            "drawings": list(filter(None, (_drawings(one, answer, True, files) for one in results))),
            "table": len(every) > len(widest) and _table(every, frequency, True),
        },
        "explanation": _explanation(telling, every),
        "made": f"Made with mtflab {__version__}",
    }
    try:
        return typesetting.pdf("sheet.typ", data, files, shop.fonts)
    except InputError as error:
        if shop.logo and not _is_readable(files["logo"], shop):
            raise InputError(f"The logo {shop.logo} is damaged, or is no PNG, JPEG or SVG.") from error
        raise


def _logo(path: Path) -> bytes:
    if path.stat().st_size > _MOST_LOGO_BYTES:
        raise InputError(f"The logo {path} is larger than {_MOST_LOGO_BYTES // 10**6} MB. Make it smaller.")
    return path.read_bytes()


def _is_readable(logo: bytes, shop: Shop) -> bool:
    try:
        typesetting.pdf("logo.typ", {}, {"logo": logo}, shop.fonts)
    except InputError as error:
        return isinstance(error, typesetting.NoFontError)
    return True


def _apertures(result: Result) -> list[View]:
    return sorted(views.main_views(result), key=lambda view: view.measurement.f_number or 0)


def _identity(results: Sequence[Result], telling: Result) -> list[tuple[str, str]]:
    days = sorted({result.provenance.when[:10] for result in results})
    entries = [("Measured on", days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}")]
    unshared = ("Distance",) * (len({one.provenance.distance_mm for one in results}) > 1)
    return entries + [
        (name, isolated(text))
        for name, text in facts.identity_facts(telling)
        if name not in (*_NOT_FOR_THE_CUSTOMER, *unshared)
    ]


def _answer(answer: Answer, verdict: Verdict | None) -> dict[str, Any]:
    several = bool(answer.concerns[1:])  # a lone one is the headline
    counted = verdict.counts if verdict and verdict.judgements else ""
    return {
        "condition": str(answer.condition),
        "word": answer.condition.capitalize(),
        "headline": wording.printable(answer.headline),
        "concerns": [(f"{one.claim}." * several, one.text) for one in answer.chief_concerns],
        "steps": _customers_steps(answer),
        "scope": wording.printable(f"{counted} {answer.scope}".strip()),
    }


def _customers_steps(answer: Answer) -> list[str]:
    """What the answer's steps mean for the owner. Remounting and sweeping are the technician's."""
    if not answer.concerns:
        return ["It takes another test to clear the lens."] * (answer.condition is not Condition.SOUND)
    is_service = any(step.action is Action.SERVICE for step in answer.steps)
    repair = "service" if is_service else "adjustment or service"
    return [f"If a second test bears this out, the lens needs {repair}."]


def _warnings(results: Sequence[Result]) -> list[str]:
    texts = list(dict.fromkeys(text for result in results for text in result.warnings))
    if more := texts[_MOST_WARNINGS + 1 :] and texts[_MOST_WARNINGS:]:
        texts[_MOST_WARNINGS:] = [f"The full report has {len(more)} more."]
    return [wording.printable(wording.flagless(text)) for text in texts]


def _drawings(
    result: Result, answer: Answer, is_zoom: bool, files: dict[str, bytes]
) -> list[tuple[str, str]]:
    """The frame's picture and the chart at the same aperture: each a caption, and a name in `files`."""
    if not (picture := answer_picture(result, answer)):
        return []
    view = next(view for view in _apertures(result) if view.measurement is picture.measurement)
    at = f"{_focal_length(result)}: " * is_zoom
    corner = next((zone for zone in picture.marked if zone in figures.CORNERS), None)  # a mean would hide it
    chart = mtf_chart(view, result.frequencies_lp_mm, corner, "sheet")
    drawings = [
        (
            at + picture.caption,
            StandaloneChart(picture.caption, "", picture.plot, picture.size, line_styles=()),
        ),
        (f"{at}MTF at {chart.title}", chart),
    ]
    named = []
    for caption, chart in drawings:
        files[name := f"{len(files)}.svg"] = chart.unheaded_svg
        named.append((caption, name))
    return named


def _focal_length(result: Result) -> str:
    return f"{result.identity.focal_length_mm or 0:.4g} mm"


def _table(rows: Sequence[View], frequency: float, is_zoom: bool) -> dict[str, Any]:
    return {
        "head": [f"MTF at {frequency:.4g} lp/mm", *(zone.capitalize() for zone in figures.ZONES)],
        "rows": [
            {
                "name": f"{_focal_length(view.result)}, " * is_zoom + wording.setting_name(view.measurement),
                "cells": [_cell(view, zone, frequency) for zone in figures.ZONES],
            }
            for view in rows
        ],
    }


def _cell(view: View, zone: str, frequency: float) -> tuple[str, str]:
    """The figures, as the report's table has them, and their small print."""
    found = view.zone(zone, [frequency])
    covered = f", {found.coverage:.0%} covered" if 0 < found.coverage < figures.WELL_COVERED else ""
    small = margin(found.mtf.sd[:, 0], 3, bool(view.field and view.field.one_sided))
    return " / ".join(map(number, found.mtf.value[:, 0])), small + covered


def _explanation(result: Result, shown: Sequence[View]) -> str:
    open_ended = any(view.field and view.field.one_sided for view in shown)
    return (
        "MTF is the share of contrast that is kept: 1 is perfect. 10 lp/mm is coarse detail, and 40 fine. "
        "Sagittal lines point to the centre of the picture, and meridional lines run round it. "
        f"{KEY} A red label marks a place that is at fault. A hatched place or a dash in the table is "
        "unmeasured, and a grey stretch of the chart partly so. "
        f"{MEANING}. "
        + "A figure with +? is a lower bound. " * open_ended
        + f"{wording.method_name(result)}. The MTF is that of the {wording.quantity_name(result)}"
        + ("." if result.divided_by else ", and so reads lower than a data sheet's.")
    )
