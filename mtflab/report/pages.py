"""The pages: one result, several results, and a focus search. Each is one file, and needs no script."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from mtflab.report import views
from mtflab.report.rendering import render
from mtflab.results import wording
from mtflab.results.checked import Checked
from mtflab.results.result import FocusCurve, Identity, Result

if TYPE_CHECKING:
    from mtflab.diagnosis.comparing import Comparison
    from mtflab.results.unmeasured import Unmeasured

_INDEX_MARK = b'<meta name="generator" content="mtflab index">'

# In page order: templates/sections/NAME.html, and its heading. One that renders nothing is left out.
_SECTIONS = {
    "verdict": "Verdict",
    "chart": "MTF chart",
    "horizontal_vertical": "Horizontal and vertical edges",
    "diagnosis": "Diagnosis",
    "reference": "Against the reference",
    "apertures": "Apertures",
    "frequency": "Frequency",
    "units": "Cycles per pixel and LW/PH",
    "maps": "Field maps",
    "aberrations": "Colour, distortion and vignetting",
    "stars": "Stars",
    "psfs": "PSFs",
    "focus": "Focus",
    "uncertainty": "Uncertainty",
    "evidence": "Used and rejected",
    "meaning": "What the figures mean",
    "settings": "Settings",
}


def result_page(result: Result, as_stored: Result | None = None) -> str:
    """`as_stored` is the result before an export changed its terms. The answer is always that one's."""
    from mtflab.diagnosis.diagnosing import diagnose

    stored = as_stored or result
    context = {"result": result, "frequencies": result.frequencies_lp_mm, "shown": views.all_views(result)}
    context |= {"diagnosis": diagnose(result), "stored": stored, "answer": stored.answer}
    bodies = {name: render(f"sections/{name}.html", **context).strip() for name in _SECTIONS}
    sections = [(name, _SECTIONS[name], Markup(body)) for name, body in bodies.items() if body]
    return render("result.html", sections=sections, **context)


def index_page(
    results: Sequence[Result], links: Sequence[str], unmeasured: Sequence["Unmeasured"] = ()
) -> str:
    """`links` are the relative paths of the results' own reports."""
    from mtflab.diagnosis.answering import answer_of
    from mtflab.diagnosis.visits import visits

    names = wording.distinct_names(results)
    titles = [wording.title(result.identity) for result in results]
    entries = list(zip(results, names, map(quote, links), strict=True))
    is_zoom = len(results) > 1 and len(visits(results)) == 1 and not unmeasured
    answer = answer_of(results, results[0].verdict) if is_zoom else None
    return render(
        "index.html", results=results, entries=entries, titles=titles, unmeasured=unmeasured, answer=answer
    )


def focus_page(curve: FocusCurve, camera: str | None = None, lens: str | None = None) -> str:
    return render("focus.html", curve=curve, identity=Identity(lens_model=lens, camera_make=camera))


def verdict_page(lenses: Sequence[Checked], left_out: Sequence[str]) -> str:
    return render("verdict.html", lenses=lenses, left_out=left_out)


def comparison_page(compared: "Comparison") -> str:
    from mtflab.diagnosis.comparing import MOST_OVERLAID, PLACES, summed_up

    return render(
        "comparison.html", compared=compared, places=PLACES, summed_up=summed_up, most=MOST_OVERLAID
    )


def is_index_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _INDEX_MARK in file.read(512)
