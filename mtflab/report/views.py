"""The apertures and channels that a page can be switched between, and the series drawn across them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mtflab.diagnosis.zone_table import zone_row
from mtflab.results import wording
from mtflab.results.figures import ZoneFigures, main_channel
from mtflab.results.mtf import MtfField
from mtflab.results.result import Measurement, Result

# Each (place on the axis, name, field).
Series = list[tuple[float, str, MtfField]]


@dataclass(frozen=True)
class View:
    setting: int  # counts the measurements shown, from 0
    measurement: Measurement
    channel: str
    source: str  # for a chart that is printed or cut out on its own
    result: Result

    @property
    def field(self) -> MtfField | None:
        return self.measurement.fields.get(self.channel)

    def zone(
        self, zone: str, frequencies_lp_mm: Sequence[float], field: MtfField | None = None
    ) -> ZoneFigures:
        """`field` stands in for the sagittal and meridional one."""
        field = field or self.measurement.fields[self.channel]
        return zone_row(self.result, self.measurement, field, zone, frequencies_lp_mm)

    @property
    def name(self) -> str:
        return f"{wording.setting_name(self.measurement)}, {self.channel}"


def shown_measurements(result: Result) -> Sequence[Measurement]:
    """Those that get every chart. A focus sweep is shown as one series."""
    return result.at_nominal_focus or result.measurements


def shown_channels(result: Result) -> list[str]:
    found = [channel for m in shown_measurements(result) for channel in (*m.fields, *m.samples)]
    return list(dict.fromkeys(found))


def source_of(result: Result) -> str:
    origin = "simulated" if result.identity.simulated else wording.method_name(result)
    return " · ".join((wording.title(result.identity), wording.quantity_name(result), origin))


def all_views(result: Result) -> list[View]:
    source = source_of(result)
    return [
        View(setting, measurement, channel, source, result)
        for setting, measurement in enumerate(shown_measurements(result))
        for channel in shown_channels(result)
    ]


def main_views(result: Result) -> list[View]:
    return [view for view in all_views(result) if view.channel == main_channel(view.measurement)]


def aperture_series(result: Result, channel: str) -> Series:
    return [
        (math.log2(m.f_number), wording.aperture_name(m.f_number), m.fields[channel])
        for m in result.at_nominal_focus
        if m.f_number and channel in m.fields
    ]


def focus_series(result: Result, view: View) -> Series:
    """The sweep through focus at a view's aperture, or nothing."""
    series: Series = [
        (m.focus_steps, str(m.focus_steps), m.fields[view.channel])
        for m in result.measurements
        if m.f_number == view.measurement.f_number and view.channel in m.fields
    ]
    return series if len({place for place, _, _ in series}) > 1 else []


def zoom_series(results: Sequence[Result]) -> dict[str, Series]:
    """By title: each lens that was measured at several focal lengths, at its widest aperture at each."""
    lenses: dict[tuple[str | None, ...], Series] = defaultdict(list)
    for result in results:
        lens = result.identity
        views = [view for view in main_views(result) if view.measurement.f_number]
        widest = min(views, key=lambda view: view.measurement.f_number or 0, default=None)
        if lens.focal_length_mm and (lens.lens_id or lens.lens_model) and widest and widest.field:
            key = (lens.lens_id, lens.lens_model, lens.lens_serial, lens.camera_model, lens.camera_serial)
            lenses[key].append((math.log(lens.focal_length_mm), f"{lens.focal_length_mm:.4g}", widest.field))
    zooms = {key: series for key, series in lenses.items() if len({label for _, label, _ in series}) > 1}
    return {", ".join(filter(None, key)): series for key, series in zooms.items()}
