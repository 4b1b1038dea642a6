"""`edges`: MTF from photographs of a chart of slanted edges."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mtflab.core.channels import chosen_channels
from mtflab.core.paths import path_list
from mtflab.core.progress import SILENT, Progress
from mtflab.core.units import parse_f_number, parse_frequencies_lp_mm
from mtflab.edges.advice import CHART_NOTE
from mtflab.edges.measurement import measure_edges
from mtflab.frames.discovery import discover
from mtflab.frames.grouping import LensGroup, group_frames
from mtflab.frames.pitch import check_pitch
from mtflab.jobs.analysis.inputs import frames_at_aperture, skipped_notes
from mtflab.jobs.analysis.labels import Labels, identity_of, provenance_now
from mtflab.jobs.analysis.tasks import IncompleteError, measure_each, run_all
from mtflab.jobs.output.publishing import check_destination, publish_all
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.result import Result


def edges(
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    channels: Sequence[str] | None = None,
    frequencies: str | Sequence[float] | None = None,
    pixel_pitch: float | None = None,
    f_number: str | float | None = None,
    focal_length: float | None = None,
    lens_id: str | None = None,
    operator: str | None = None,
    note: str | None = None,
    progress: Progress = SILENT,
) -> list[Result]:
    """Find and measure the edges in `inputs`, and publish a result for each lens in `out`.

    `pixel_pitch` is in µm, `focal_length` in mm and `frequencies` in lp/mm. `InputError` is raised if no lens
    gives a result, and `IncompleteError` if only some do, once those are published.
    """
    check_pitch(pixel_pitch)
    charted = DEFAULT_FREQUENCIES_LP_MM if frequencies is None else parse_frequencies_lp_mm(frequencies)
    aperture = None if f_number is None else parse_f_number(f_number)
    labels = Labels(lens_id, operator, note)
    paths = path_list(inputs)
    found = discover(paths, pixel_pitch, progress)
    grouping = group_frames(found.frames, lens_id, aperture, focal_length)
    notes = (CHART_NOTE, *grouping.notes, *skipped_notes(found))
    check_destination(Path(out), found.frames)

    def analyse(group: LensGroup) -> list[Result]:
        progress.note(group.describe())
        chosen = chosen_channels(channels or group.sensor.channels, group.sensor.channels)
        measurements, failures = measure_each(
            (
                one.f_number,
                partial(measure_edges, frames_at_aperture(one), chosen, charted, progress),
            )
            for one in group.apertures
        )
        provenance = provenance_now("edges", group.shot, labels, {})
        parts = provenance, identity_of(group.shot, labels), group.sensor, tuple(measurements)
        return [Result(*parts, charted, notes=notes, warnings=tuple(failures))]

    work = [(one.describe(), partial(analyse, one)) for one in grouping.lenses]
    results, failed = run_all(work, progress)
    publish_all(results, Path(out), progress)
    if failed:
        raise IncompleteError([work[index][0] for index in failed], results)
    return results
