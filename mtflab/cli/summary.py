"""A result in a few lines of an 80-column terminal."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mtflab.cli.chart_lines import chart_lines
from mtflab.cli.terminal import console
from mtflab.jobs.output.publishing import result_folders
from mtflab.report.pages import REPORT_FILE
from mtflab.results import wording
from mtflab.results.comparison import compare_with_reference, reference_caveats
from mtflab.results.figures import WELL_COVERED, ZONES, main_channel, zone_figures
from mtflab.results.result import Measurement, Result

_WIDTH = 79
_FREQUENCIES_PER_TABLE = 4


def print_results(results: Sequence[Result], out: Path) -> None:
    """Each of the results that `publish_all` wrote, and then the report that covers them."""
    folders = result_folders(results, out)
    for result, folder in zip(results, folders, strict=True):
        _print_result(result, folder)
    if len(folders) > 1:
        console().print(wording.printable(f"\nAll {len(folders)} results: {out / REPORT_FILE}"))


def _print_result(result: Result, folder: Path) -> None:
    lines = ["", *_lines(result), "", f"Report: {folder / REPORT_FILE}"]
    console().print(wording.printable("\n".join(lines)))


def _lines(result: Result) -> Iterator[str]:
    camera = wording.camera_name(result.identity)
    yield from wrap(wording.title(result.identity) + (f" on {camera}" if camera else ""))
    yield from wrap(
        f"{wording.method_name(result)}. MTF of {wording.quantity_name(result)}, as sagittal/meridional; "
        "sd is the largest in its row."
    )
    yield f"Pixel pitch: {wording.pitch_name(result)}."
    notes = [wording.SIMULATED] if result.identity.simulated else []
    notes += [*result.unchecked, *result.notes]
    for measurement in result.at_nominal_focus:
        yield ""
        yield from _table(measurement, result.frequencies_lp_mm)
        if result.provenance.method == "edges":
            yield from chart_lines(measurement, result.frequencies_lp_mm)
        notes += [f"{wording.setting_name(measurement)}: {note}" for note in measurement.notes]
    for match in compare_with_reference(result):
        if match.errors.compared:
            notes.append(
                f"{wording.setting_name(match.measurement)}, {match.channel}, against the reference: mean "
                f"absolute error {match.errors.mean_absolute:.3f}, bias {match.errors.mean:+.3f}, "
                f"{match.errors.share_within_two_sd:.0%} within two sd."
            )
    remarks = [f"Warning: {warning}" for warning in (*result.warnings, *reference_caveats(result))] + notes
    if remarks:
        yield ""
    for remark in remarks:
        yield from wrap(remark)


def _table(measurement: Measurement, frequencies: Sequence[float]) -> Iterator[str]:
    channel = main_channel(measurement)
    if channel is None or not np.isfinite(measurement.fields[channel].on_grid(frequencies).value).any():
        yield f"{wording.setting_name(measurement)}: too little evidence for any figure"
        return
    heading = f"{wording.setting_name(measurement)}, {channel}"
    if samples := measurement.samples.get(channel):
        heading += f": {np.count_nonzero(samples.flags == 0)} of {len(samples.flags)} samples used"
    if measurement.frames:
        used = sum(frame.left_out_because is None for frame in measurement.frames)
        heading += f", {used} of {len(measurement.frames)} frames"
    yield heading
    if measurement.fields[channel].one_sided:
        yield "  These are lower bounds: the lens may be better by any amount."
    for start in range(0, len(frequencies), _FREQUENCIES_PER_TABLE):
        shown = frequencies[start : start + _FREQUENCIES_PER_TABLE]
        yield _row("", [f"{frequency:.4g} lp/mm" for frequency in shown], "sd", "MTF50")
        for zone in ZONES:
            figures = zone_figures(measurement.fields[channel], zone, shown)
            cells = [_pair(pair, ".3f") for pair in figures.mtf.value.T]
            sd = _number(np.fmax.reduce(figures.mtf.sd, axis=None), ".3f")
            yield _row(zone, cells, sd, _pair(figures.mtf50_lp_mm, ".0f"))
            if 0 < figures.coverage < WELL_COVERED:
                yield f"    (only {figures.coverage:.0%} of this zone has figures)"
    if stray := measurement.stray_light:
        glare = stray.veiling_glare[channel]
        yield (
            f"  The MTF includes veiling glare of {glare.value:.1%} (sd {glare.sd:.1%}), "
            f"counted to {stray.reach_px:.0f} px."
        )


def _row(name: str, cells: Sequence[str], sd: str, mtf50: str) -> str:
    return f"  {name:<9}" + "".join(f"{cell:>13}" for cell in cells) + f"{sd:>7}{mtf50:>9}"


def _pair(values: Sequence[float] | np.ndarray, style: str) -> str:
    return "/".join(_number(value, style) for value in values)


def _number(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "-"


def wrap(text: str, indent: int = 2) -> list[str]:
    return textwrap.wrap(text, _WIDTH, subsequent_indent=" " * indent)
