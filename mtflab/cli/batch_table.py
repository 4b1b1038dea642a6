"""What a batch ends with: one table, and the verdicts."""

import math
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from mtflab.cli.terminal import console
from mtflab.cli.verdicts import end_with_verdicts
from mtflab.config.protocol import load_protocol
from mtflab.diagnosis.readings import shared_frequency
from mtflab.jobs.accounting import lenses_in
from mtflab.jobs.checking import check_lenses, limits_of_run
from mtflab.jobs.loading import LeftOut
from mtflab.results import wording
from mtflab.results.figures import ZONES, main_channel, zone_figures
from mtflab.results.folder import REPORT_FILE
from mtflab.results.result import Result


def end_batch(results: Sequence[Result], out: Path, protocol: str) -> None:
    """The table and, if any lens had limits, a verdict for every lens in the folder."""
    _print_table(results, out)
    if limits := load_protocol(protocol).limits or next(filter(None, map(limits_of_run, results)), None):
        unread = LeftOut()
        end_with_verdicts(
            check_lenses(lenses_in([out], unread), None, otherwise=limits), left_out=unread.notes
        )


def _print_table(results: Sequence[Result], out: Path) -> None:
    frequency = shared_frequency(results)
    table = Table("lens", "setting", *ZONES, "answer", "warnings", box=None, pad_edge=False)
    for result in results:
        identity = result.identity
        focal_length = f"{identity.focal_length_mm:g} mm " if identity.focal_length_mm else ""
        for measurement in result.at_nominal_focus:
            if channel := main_channel(measurement):
                zones = (zone_figures(measurement.fields[channel], zone, [frequency]) for zone in ZONES)
                table.add_row(
                    wording.printable(identity.lens_id or ""),
                    focal_length + wording.setting_name(measurement),
                    *("/".join(map(_cell, zone.mtf.value[:, 0])) for zone in zones),
                    str(result.answer.condition),
                    str(len(result.warnings) or ""),
                )
    terminal = console()
    terminal.print(f"\nMTF at {frequency:g} lp/mm, as sagittal/meridional")
    terminal.print(table, soft_wrap=False)
    if any(result.identity.simulated for result in results):
        terminal.print(wording.SIMULATED)
    terminal.print(wording.printable(f"Report: {out / REPORT_FILE}"))


def _cell(value: float) -> str:
    return f"{value:.3f}" if math.isfinite(value) else "-"
