"""The plot of one edge's SFR."""

from mtflab.core.margins import MEANING
from mtflab.esfr.single import SingleEdge
from mtflab.report.charts import round_up
from mtflab.report.standalone import StandaloneChart
from mtflab.report.svg import Axis, Line, chart

_COLOURS = {"red": "#c8401e", "green": "#009e73", "blue": "#0072b2"}
_PLAIN, _SIZE = "#222222", (720, 400)
_MOST_SFR = 3.0  # noise beyond Nyquist must not flatten the plot


def sfr_plot(edge: SingleEdge, name: str) -> str:
    """The text of an SVG file. A dot marks each MTF50."""
    cycles_px, lines = edge.frequencies_cycles_px, []
    legend = [(channel, _COLOURS.get(channel, _PLAIN)) for channel in edge.curves]
    for (_, colour), sfr in zip(legend, edge.curves.values(), strict=True):
        crossing = cycles_px[:1] + sfr.mtf50_cycles_px
        lines += [
            Line(cycles_px, sfr.standard.value.clip(0, _MOST_SFR), colour, sfr.standard.sd),
            Line(cycles_px, sfr.fitted.value.clip(0, _MOST_SFR), colour, dashed=True),
            Line(crossing, 0 * crossing + 0.5, colour, joined=False, dot_size=8),
        ]
    highest = max(float(line.y.max()) for line in lines if line.joined)
    ticks = [(tenth / 10, "0.5 (Nyquist)" if tenth == 5 else f"{tenth / 10:g}") for tenth in range(11)]
    across, up = (
        Axis("Frequency (cycles/px)", 0, 1, ticks),
        Axis("SFR", 0, round_up(highest) if highest > 1.001 else 1),
    )
    title = (
        f"{name:.60}: SFR of one edge, {edge.slant_deg:.1f}° from {'upright' if edge.upright else 'level'}"
    )
    source = f"MTF50 {edge.main_channel}: {edge.mtf50_text(edge.main_channel)}. {MEANING}."
    return StandaloneChart(
        title, source, chart(title, across, up, lines, _SIZE), _SIZE, legend, ("ISO 12233", "fitted")
    ).svg
