"""The MTF of one lens at one aperture, from any number of frames of edges."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mtflab.artefacts.checks import checked
from mtflab.artefacts.inspection import Inspector, ProcessedFrameError
from mtflab.config.chart import MOST_CHART_FRAMES
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.core.progress import SILENT, Progress
from mtflab.esfr import advice
from mtflab.esfr.aberrations import chart_aberrations
from mtflab.esfr.coma import fit_axial_coma_px
from mtflab.esfr.edge_models import FEWEST_EDGES, OBLIQUE_SD, SHADING_SD
from mtflab.esfr.field_fit import EdgeFieldFit, fit_field, grid_turn_deg
from mtflab.esfr.readings import EdgeReadings, nearest_directions, read_edges
from mtflab.frames.decode import FrameError
from mtflab.frames.doubts import format_doubts
from mtflab.frames.frame import FrameInfo
from mtflab.frames.rounding import Rounding
from mtflab.results.budget import widened_by_share
from mtflab.results.horizontal_vertical import HorizontalVertical
from mtflab.results.mtf import Flag, MtfField, MtfSamples, field_frequencies
from mtflab.results.result import FrameUse, Measurement
from mtflab.results.terms import Term
from mtflab.stats.bases import field_places
from mtflab.stats.frame_effects import in_cells
from mtflab.stats.frame_sets import compared_columns, sort_frames

Fitter = Callable[[EdgeReadings], EdgeFieldFit]


def measure_edges(
    frames: Sequence[FrameInfo],
    channels: Sequence[str],
    charted_lp_mm: Sequence[float],
    progress: Progress = SILENT,
    is_defocused: bool = False,
) -> Measurement:
    """`frames` share a sensor, lens and aperture. Raises `InputError` if their edges give no field."""
    if len(frames) > MOST_CHART_FRAMES:
        raise InputError(
            f"{len(frames):,} frames of edges share one setting. Give at most {MOST_CHART_FRAMES}."
        )
    geometry = frames[0].sensor.geometry
    frequencies = field_frequencies(geometry, charted_lp_mm)
    fit = partial(
        fit_field, geometry=geometry, frequencies_lp_mm=frequencies, f_number=frames[0].shot.f_number
    )
    main, rounding = leading_channel(channels), Rounding()
    inspector = Inspector(of_points=False)
    with progress.task("Measuring edges", len(frames) + 0.3) as advance, threadpool_limits(1, "blas"):
        found: dict[Path, dict[str, EdgeReadings]] = {}
        left_out: dict[Path, str] = {}

        def read(info: FrameInfo) -> None:
            try:
                frame = rounding.see(inspector.see(info.read()))
                found[info.path] = read_edges(
                    frame, channels, frequencies * geometry.pitch_mm, inspector.filled
                )
            except ProcessedFrameError as error:
                left_out[info.path] = str(error)
            except FrameError as error:
                left_out[info.path] = f"It {error.reason}."

        for _ in map_ahead(read, frames, most_workers=2):
            advance(1)
        for path, readings_of in found.items():
            if not readings_of:
                left_out[path] = advice.NO_EDGES
            elif advice.is_no_chart(readings_of[main].flags):
                left_out[path] = advice.why_too_few(readings_of[main].flags)
        paths = [info.path for info in frames if info.path not in left_out]
        if not paths and inspector.objection:
            raise InputError(f"No field can be measured from {frames[0].path.name}. {inspector.objection}")
        if not paths:
            raise InputError(advice.refusal(frames, left_out[frames[0].path]))
        edges = {
            channel: EdgeReadings.joined([found[path][channel] for path in paths]) for channel in channels
        }
        frame_of = np.repeat(np.arange(len(paths)), [len(found[path][main].flags) for path in paths])
        soft = _shaken_frames(edges[main], frame_of, paths, geometry, frequencies * geometry.pitch_mm)
        for readings in edges.values():
            readings.flags[np.isin(frame_of, list(soft)) & readings.is_sound] = Flag.SHAKEN
        turn_deg = grid_turn_deg(edges[main].take(edges[main].is_sound))
        fields, along_grid, samples = dict[str, MtfField](), dict[str, MtfField](), {}

        def fit_channel(channel: str) -> tuple[EdgeFieldFit | None, MtfSamples]:
            fitter = partial(fit, channel=channel, turn_deg=turn_deg)
            return _fit_channel(edges[channel], fitter, frequencies, charted_lp_mm)

        for channel, (fitted, own) in zip(edges, map_ahead(fit_channel, edges), strict=True):
            samples[channel] = own
            if fitted and np.isfinite(fitted.field.value).any():
                fields[channel] = fitted.field
                along_grid |= {channel: fitted.horizontal_vertical} if fitted.horizontal_vertical else {}

    flags = samples[main].flags
    if main not in fields:
        raise InputError(advice.refusal(frames, advice.why_too_few(flags)))
    for index, path in enumerate(paths):
        if flags[frame_of == index].all():
            left_out[path] = soft.get(index) or advice.why_too_few(flags[frame_of == index])
    used = edges[main].take(flags == 0)
    coma_px = fit_axial_coma_px(field_places(geometry, *used.xy_px.T)[0], used.normal, used.coma_px)
    steady = [found[path] for index, path in enumerate(paths) if index not in soft]
    aberrations, lattice = chart_aberrations(steady, geometry, frames[0].shot.f_number, coma_px)
    measurement = Measurement(
        frames[0].shot.f_number,
        widened_by_share(fields, Term.ROUNDING, rounding.edge_sd),
        samples,
        frames=tuple(
            FrameUse(info.path.name, info.shot.exposure_s, left_out.get(info.path)) for info in frames
        ),
        notes=tuple(advice.notes(frames, len(left_out), fields, samples, main, used, bool(along_grid))),
        doubts=format_doubts(frames),
        lattice=lattice,
        traits=aberrations,
    )
    if turn_deg is not None and along_grid:
        # What the camera did to the pixels widens these fields as it does the others.
        widened = replace(measurement, fields=widened_by_share(along_grid, Term.ROUNDING, rounding.edge_sd))
        along = HorizontalVertical(turn_deg, inspector.accounted(widened).fields)
        measurement = replace(measurement, horizontal_vertical=along)
    return checked(measurement, inspector, float(np.median(used.reach_px)), coma_px, is_defocused)


def _shaken_frames(
    edges: EdgeReadings, frame_of: Array, paths: Sequence[Path], geometry: Geometry, cycles_px: Array
) -> dict[int, str]:
    """Their indices, and why. Raises `FramesDisagreeError` if the frames differ otherwise."""
    edges, frame_of = edges.take(edges.flags == 0), frame_of[edges.flags == 0]
    shown, row_of = np.unique(frame_of, return_inverse=True)
    if len(shown) < 2:
        return {}
    direction, off = nearest_directions(geometry, edges.xy_px, edges.normal)
    sfr = edges.sfr[:, None, compared_columns(cycles_px)]
    value = np.where((direction[:, None] == np.arange(2))[..., None], sfr, np.nan)
    # A chart that is turned between the frames mixes the two directions otherwise.
    shared_sd = np.hypot(OBLIQUE_SD * np.sin(off) ** 2, SHADING_SD * edges.shading)[:, None, None] * value
    sets = sort_frames(*in_cells(geometry, edges.xy_px, row_of, value, shared_sd))
    sets.require_agreement([paths[frame] for frame in shown])
    return {int(shown[row]): why for row, why in sets.left_out.items()}


def _fit_channel(
    edges: EdgeReadings, fitter: Fitter, frequencies: Array, charted_lp_mm: Sequence[float]
) -> tuple[EdgeFieldFit | None, MtfSamples]:
    used, flags = edges.is_sound, edges.flags.astype(np.uint16)
    charted = np.isin(frequencies, charted_lp_mm)
    value, sd = np.full((2, len(flags), 2, charted.sum()), np.nan, np.float32)
    fit: EdgeFieldFit | None = None
    if used.sum() >= FEWEST_EDGES:
        fit = fitter(edges.take(used))
        flags[used] = fit.flags
        value[used] = fit.values[..., charted]
        sd[:] = np.where(np.isnan(value), np.nan, edges.sd[:, None, charted])
    samples = MtfSamples(edges.xy_px[:, 0], edges.xy_px[:, 1], frequencies[charted], value, sd, flags)
    return fit, samples
