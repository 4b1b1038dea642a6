"""Every chart of a report by name, to be drawn on its own. Nothing is drawn until it is asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from mtflab.core.coordinates import DIRECTIONS
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.report import charts, focus_charts, maps, mosaic, views
from mtflab.report.aberration_charts import aberration_charts
from mtflab.report.charts import SIZES
from mtflab.report.frame_picture import KEY, frame_picture
from mtflab.report.rendering import render
from mtflab.report.standalone import StandaloneChart
from mtflab.report.stars import star_map
from mtflab.report.views import Series, View
from mtflab.results import comparison, figures, wording
from mtflab.results.mtf import MtfField
from mtflab.results.result import Result

_MAP_WIDTH, _TILE = 300, 64


@dataclass(frozen=True)
class NamedChart:
    kind: str
    draw: Callable[[], StandaloneChart]
    f_number: float | None = None
    channel: str | None = None

    @property
    def names(self) -> list[str]:
        """The full one first. The others leave out the channel, the aperture, or both."""
        aperture = self.f_number and wording.aperture_name(self.f_number).replace("/", "")
        openings = ((aperture, self.channel), (aperture,), (self.channel,), ())
        return ["-".join(filter(None, (*words, self.kind))).replace(" ", "-") for words in openings]


def named_charts(result: Result) -> list[NamedChart]:
    """The widest aperture and the main channel first."""
    mains = views.main_views(result)
    shown = sorted(
        (view for view in views.all_views(result) if view.field),
        key=lambda view: (view.channel != mains[0].channel, view.measurement.f_number or 0),
    )
    found = [
        NamedChart(kind, draw, view.measurement.f_number, view.channel)
        for view in shown
        for kind, draw in (*_of_field(view), *_of_evidence(view), *_against_reference(view))
    ]
    for channel in dict.fromkeys(view.channel for view in shown):
        series = views.aperture_series(result, channel)
        drawn = _across_zones("apertures", "Aperture", series, views.source_of(result), result) * bool(
            series[1:]
        )
        found += [NamedChart(kind, draw, channel=channel) for kind, draw in drawn]
    return [*found, *_of_measurements(result, mains), *_of_focus(result)]


def zoom_charts(results: Sequence[Result]) -> list[NamedChart]:
    return [
        NamedChart(kind, draw)
        for lens, series in views.zoom_series(results).items()
        for kind, draw in _across_zones("zoom", "Focal length (mm)", series, lens, results[0])
    ]


def mtf_chart(
    view: View, frequencies: Sequence[float], corner: str | None = None, size: str = "alone"
) -> StandaloneChart:
    title = f"{view.name}, {f'towards the {corner}' if corner else 'averaged round the centre'}"
    plot = charts.data_sheet(view.measurement.fields[view.channel], frequencies, corner, size)
    return StandaloneChart(title, view.source, plot, SIZES[size], charts.frequency_legend(frequencies))


def _picture(
    title: str, source: str, plot: Markup, size: tuple[int, int], is_outlined: bool = False
) -> StandaloneChart:
    """With a margin, which a line chart has of its own."""
    place = 'x="12" y="2" width="{}" height="{}"'.format(*size)
    outline = f'<rect class="frame" {place}/>' * is_outlined
    placed = Markup(f"{outline}<svg {place}>") + plot + Markup("</svg>")
    return StandaloneChart(title, source, placed, (size[0] + 24, size[1] + 12), line_styles=())


_Drawings = list[tuple[str, Callable[[], StandaloneChart]]]


def _chart(
    title: str,
    source: str,
    size: str,
    plot: Callable[[], Markup],
    legend: charts.Legend | None = None,
    line_styles: Sequence[str] = DIRECTIONS,
) -> Callable[[], StandaloneChart]:
    return lambda: StandaloneChart(title, source, plot(), SIZES[size], legend or (), line_styles)


def _of_field(view: View) -> _Drawings:
    field, frequencies = view.measurement.fields[view.channel], view.result.frequencies_lp_mm
    drawings: _Drawings = [("mtf", partial(mtf_chart, view, frequencies))]
    drawings += [(corner, partial(mtf_chart, view, frequencies, corner)) for corner in figures.CORNERS]
    for kind, title, plot, legend in (
        ("frequency", "MTF against frequency", charts.against_frequency, charts.zone_legend()),
        ("mtf50", "MTF50 towards each corner", charts.mtf50_against_height, charts.corner_legend()),
    ):
        drawings.append(
            (kind, _chart(f"{view.name}: {title}", view.source, "half", partial(plot, field), legend))
        )
    drawings += [
        ("maps", partial(_maps, view, field, DIRECTIONS, False)),
        ("maps-common-scale", partial(_maps, view, field, DIRECTIONS, True)),
    ]
    if (along := view.measurement.horizontal_vertical) and view.channel in along.fields:
        rows = ("horizontal edges", "vertical edges")
        drawings.append(
            ("maps-horizontal-vertical", partial(_maps, view, along.fields[view.channel], rows, False))
        )
    sweep = views.focus_series(view.result, view)
    if sweep:
        drawings += _across_zones(
            "sweep", "Steps from nominal focus", sweep, view.source, view.result, view.name
        )
    return drawings


def _maps(view: View, field: MtfField, rows: Sequence[str], common_scale: bool) -> StandaloneChart:
    pairs = maps.field_maps(field, view.result.frequencies_lp_mm, common_scale)
    height = round(_MAP_WIDTH * field.geometry.height_px / field.geometry.width_px)
    size = (2 * _MAP_WIDTH + 36, len(pairs) * (height + 44))
    plot = Markup(render("maps.svg", pairs=pairs, rows=rows, width=_MAP_WIDTH, height=height))
    return StandaloneChart(f"{view.name}: field maps", view.source, plot, size, line_styles=())


def _of_evidence(view: View) -> _Drawings:
    measurement, sensor = view.measurement, view.result.sensor
    drawings: _Drawings = []
    if measurement.psfs and (measurement.psfs.flags == 0).any():
        drawings.append(("psfs", partial(_psfs, view)))
    if view.channel in measurement.samples:
        size = _frame_size(view)
        for one in maps.sample_maps(measurement.samples[view.channel], sensor.geometry):
            title = f"{view.name}: {one.heading.lower()}, {one.count} samples. {one.reason}"
            drawn = partial(_picture, title, view.source, one.picture, size, is_outlined=True)
            drawings.append((f"samples-{one.heading.lower()}", drawn))
    return drawings


def _psfs(view: View) -> StandaloneChart:
    assert view.measurement.psfs
    drawn = mosaic.psf_mosaic(view.measurement.psfs, view.result.sensor, view.channel)
    assert drawn
    pitch = _TILE + 2
    plot = "".join(
        f'<image href="{tile}" x="{12 + pitch * column}" y="{pitch * row}" width="{_TILE}" height="{_TILE}"/>'
        for row, tiles in enumerate(drawn.tiles)
        for column, tile in enumerate(tiles)
        if tile
    )
    title = f"{view.name}: PSFs, as the square root of their light, in tiles {drawn.tile_px:.0f} px wide"
    size = (pitch * len(drawn.tiles[0]) + 22, pitch * len(drawn.tiles) + 10)
    return StandaloneChart(title, view.source, Markup(plot), size, line_styles=())


def _against_reference(view: View) -> _Drawings:
    frequencies = view.result.frequencies_lp_mm
    return [
        (
            f"minus-reference-{corner or 'mtf'}",
            _chart(
                f"{view.name} minus the reference, {corner or 'averaged'}",
                view.source,
                "third",
                partial(charts.error_sheet, match.error, frequencies, corner),
                charts.frequency_legend(frequencies),
            ),
        )
        for match in (comparison.compare_with_reference(view.result) if view.result.reference else ())
        if match.measurement is view.measurement and match.channel == view.channel and match.errors.compared
        for corner in (None, "top right")
    ]


def _across_zones(
    kind: str, label: str, series: Series, source: str, result: Result, of: str = "MTF"
) -> _Drawings:
    frequencies = result.frequencies_lp_mm
    return [
        (
            f"{kind}-{zone}",
            _chart(
                f"{of}, {zone}",
                source,
                "third",
                partial(charts.against_setting, label, series, zone, frequencies),
                charts.frequency_legend(frequencies),
            ),
        )
        for zone in figures.ZONES
    ]


def _of_measurements(result: Result, mains: Sequence[View]) -> Iterator[NamedChart]:
    for view in sorted(mains, key=lambda view: view.measurement.f_number or 0):
        measurement = view.measurement
        yield NamedChart("frame", partial(_frame, view), measurement.f_number)
        if measurement.stars:
            yield NamedChart("stars", partial(_stars, view), measurement.f_number)
        curves = measurement.traits and measurement.traits.curves
        for kind, caption, plot in (
            aberration_charts(curves, result.sensor.geometry.corner_mm) if curves else ()
        ):
            title = f"{wording.setting_name(measurement)}. {caption}"
            drawn = partial(StandaloneChart, title, view.source, plot, SIZES["third"], line_styles=())
            yield NamedChart(kind, drawn, measurement.f_number)


def _stars(view: View) -> StandaloneChart:
    assert view.measurement.stars
    title = f"{wording.setting_name(view.measurement)}: each star at half maximum, all enlarged alike"
    plot = star_map(view.measurement.stars, view.result.sensor.geometry)
    return _picture(title, view.source, plot, _frame_size(view), is_outlined=True)


def _frame_size(view: View) -> tuple[int, int]:
    sensor = view.result.sensor
    return 2 * _MAP_WIDTH, round(2 * _MAP_WIDTH * sensor.height_px / sensor.width_px)


def _frame(view: View) -> StandaloneChart:
    picture = frame_picture(view.result, view.measurement)
    return _picture(f"{picture.caption}. {KEY}", view.source, picture.plot, picture.size)


def _of_focus(result: Result) -> Iterator[NamedChart]:
    source = views.source_of(result)
    for curve in result.focus_curves:
        title = f"Focus search, {wording.aperture_name(curve.f_number)}"
        drawn = _chart(title, source, "half", partial(charts.focus_search, curve), line_styles=())
        yield NamedChart("focus-search", drawn, curve.f_number)
    for surface in diagnose(result).surfaces:
        at = f"{wording.aperture_name(surface.f_number)}, {surface.frequency_lp_mm:g} lp/mm"
        for corners in focus_charts.DIAGONALS:
            drawn = _chart(
                f"Best focus, {at}", source, "low", partial(focus_charts.best_focus, surface, corners)
            )
            yield NamedChart(f"best-focus-{corners[0]}", drawn, surface.f_number)
            for direction in DIRECTIONS:
                title = f"{direction.capitalize()} MTF from 0 (violet) to 1 (yellow), {at}"
                plot = partial(focus_charts.field_and_focus, surface, corners, direction)
                drawn = _chart(title, source, "low", plot, line_styles=())
                yield NamedChart(f"field-and-focus-{direction}-{corners[0]}", drawn, surface.f_number)
