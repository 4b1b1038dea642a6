"""A result as a notebook shows it. Charts are images, so that their style stays out of the page."""

from mtflab.core.errors import InputError
from mtflab.core.units import Frequencies, parse_frequencies_lp_mm
from mtflab.report import views
from mtflab.report.chart_files import mtf_chart
from mtflab.report.rendering import render
from mtflab.report.standalone import StandaloneChart
from mtflab.results import browsing, figures
from mtflab.results.result import Measurement, Result


def result_chart(
    result: Result,
    measurement: Measurement,
    channel: str | None = None,
    frequencies: Frequencies | None = None,
    corner: str | None = None,
) -> StandaloneChart:
    if corner not in (None, *figures.CORNERS):
        raise InputError(f"There is no corner '{corner}'. Give {', '.join(figures.CORNERS)}.")
    charted = result.frequencies_lp_mm if frequencies is None else parse_frequencies_lp_mm(frequencies)
    view = views.View(
        0, measurement, browsing.find_channel(measurement, channel), views.source_of(result), result
    )
    return mtf_chart(view, charted, corner)


def result_html(result: Result) -> str:
    pictures = [result_chart(result, view.measurement)._repr_html_() for view in views.main_views(result)]
    return render("notebook.html", result=result, pictures=pictures)
