"""A result as a notebook shows it. Charts are images, so that their style stays out of the page."""

import base64
import html
from dataclasses import dataclass
from pathlib import Path

from mtflab.core.errors import InputError
from mtflab.core.units import Frequencies, parse_frequencies_lp_mm
from mtflab.report import charts, views
from mtflab.report.rendering import render
from mtflab.results import browsing, figures
from mtflab.results.result import Measurement, Result

_SIZE = "notebook"


@dataclass(frozen=True)
class Chart:
    """One chart, as the text of an SVG file."""

    title: str
    svg: str

    def save(self, path: str | Path) -> Path:
        """Write the SVG file, in place of any of that name, and return its path."""
        path = Path(path).expanduser()
        if path.suffix.lower() != ".svg":
            raise InputError(f"A chart is saved as SVG. Name the file {path.with_suffix('.svg').name}.")
        path.write_bytes(self.svg.encode())
        return path

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.svg.encode()).decode()
        return f'<img alt="{html.escape(self.title)}" src="data:image/svg+xml;base64,{data}">'


def result_chart(
    result: Result,
    measurement: Measurement,
    channel: str | None = None,
    frequencies: Frequencies | None = None,
    corner: str | None = None,
) -> Chart:
    if corner not in (None, *figures.CORNERS):
        raise InputError(f"There is no corner '{corner}'. Give {', '.join(figures.CORNERS)}.")
    charted = result.frequencies_lp_mm if frequencies is None else parse_frequencies_lp_mm(frequencies)
    view = views.View(
        0, measurement, browsing.find_channel(measurement, channel), views.source_of(result), result
    )
    title = f"{view.name}, {f'towards the {corner}' if corner else 'averaged round the centre'}"
    plot = charts.data_sheet(measurement.fields[view.channel], charted, corner, _SIZE)
    context = {"legend": charts.frequency_legend(charted), "size": charts.SIZES[_SIZE]}
    return Chart(title, render("chart.svg", title=title, source=view.source, plot=plot, **context))


def result_html(result: Result) -> str:
    pictures = [result_chart(result, view.measurement)._repr_html_() for view in views.main_views(result)]
    return render("notebook.html", result=result, pictures=pictures)
