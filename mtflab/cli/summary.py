"""A result in a few lines of an 80-column terminal."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mtflab.cli.answers import answer_lines, coloured, headline_lines
from mtflab.cli.chart_lines import chart_lines
from mtflab.cli.star_lines import star_lines
from mtflab.cli.terminal import console
from mtflab.cli.wrapping import wrap
from mtflab.core.margins import MEANING, margin, plus_minus
from mtflab.diagnosis.zone_table import zone_row
from mtflab.jobs.output.publishing import result_folders
from mtflab.results import wording
from mtflab.results.comparison import compare_with_reference, reference_caveats
from mtflab.results.figures import WELL_COVERED, ZONES, main_channel
from mtflab.results.folder import REPORT_FILE
from mtflab.results.result import Measurement, Result

_SCREEN_LINES = 24
_FREQUENCIES_PER_TABLE = 4


def print_results(results: Sequence[Result], out: Path) -> None:
    """Each of the results that `publish_all` wrote, and then the report that covers them."""
    folders = result_folders(results, out)
    for result, folder in zip(results, folders, strict=True):
        _print_result(result, folder)
    if len(folders) > 1:
        console().print(wording.printable(f"\nAll {len(folders)} results: {out / REPORT_FILE}"))


def _print_result(result: Result, folder: Path) -> None:
    lines = ["", *_lines(result), ""]
    if len(lines) > _SCREEN_LINES and not result.verdict:  # the answer has scrolled away, and none follows
        lines += headline_lines(result.answer)
    console().print(coloured([*lines, f"Report: {folder / REPORT_FILE}"]))


def _lines(result: Result) -> Iterator[str]:
    camera = wording.camera_name(result.identity)
    yield from wrap(wording.title(result.identity) + (f" on {camera}" if camera else ""))
    yield from ("", *answer_lines(result.answer), "")
    yield from wrap(
        f"{wording.method_name(result)}. MTF of {wording.quantity_name(result)}, as sagittal/meridional. "
        f"{MEANING}, the largest in its row."
    )
    yield f"Pixel pitch: {wording.pitch_name(result)}."
    notes = [wording.SIMULATED] if result.identity.simulated else []
    notes += [*result.unchecked, *result.notes]
    for measurement in result.at_nominal_focus:
        yield ""
        yield from _table(result, measurement)
        if result.provenance.method == "edges":
            yield from chart_lines(result, measurement)
        if measurement.stars:
            yield from star_lines(result, measurement.stars)
        notes += [f"{wording.setting_name(measurement)}: {note}" for note in measurement.notes]
    for match in compare_with_reference(result):
        if match.errors.compared:
            notes.append(
                f"{wording.setting_name(match.measurement)}, {match.channel}, against the reference: mean "
                f"absolute error {match.errors.mean_absolute:.3f}, bias {match.errors.mean:+.3f}, "
                f"{match.errors.share_within_two_sd:.0%} within their margin."
            )
    remarks = [f"Warning: {warning}" for warning in (*result.warnings, *reference_caveats(result))] + notes
    if remarks:
        yield ""
    for remark in remarks:
        yield from wrap(remark)


def _table(result: Result, measurement: Measurement) -> Iterator[str]:
    channel, frequencies = main_channel(measurement), result.frequencies_lp_mm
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
        yield _row("", [""] * len(shown), "", "MTF50")
        yield _row("", [f"{frequency:.4g} lp/mm" for frequency in shown], "±".ljust(6), "(lp/mm)")
        for zone in ZONES:
            figures = zone_row(result, measurement, measurement.fields[channel], zone, shown)
            cells = [_pair(pair, ".3f") for pair in figures.mtf.value.T]
            yield _row(zone, cells, margin(figures.mtf.sd.ravel(), 3), _pair(figures.mtf50_lp_mm, ".0f"))
            if 0 < figures.coverage < WELL_COVERED:
                yield f"    (only {figures.coverage:.0%} of this zone has figures)"
    if stray := measurement.stray_light:
        glare = stray.veiling_glare[channel]
        yield (
            f"  The MTF includes veiling glare of {plus_minus(100 * glare.value, 100 * glare.sd, '%')}, "
            f"counted to {stray.reach_px:.0f} px."
        )


def _row(name: str, cells: Sequence[str], plus_or_minus: str, mtf50: str) -> str:
    return f"  {name:<9}" + "".join(f"{cell:>13}" for cell in cells) + f"{plus_or_minus:>8}{mtf50:>8}"


def _pair(values: Sequence[float] | np.ndarray, style: str) -> str:
    return "/".join(_number(value, style) for value in values)


def _number(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "-"
