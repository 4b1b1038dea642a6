"""Every edge of one frame, measured in each channel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mtflab.artefacts.phase_detection import FilledPixels
from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.coma import edge_coma_px
from mtflab.esfr.finding import find_segments, gradients_of
from mtflab.esfr.lighting import pooled_slopes
from mtflab.esfr.planes import Plane, guide_of, planes_of
from mtflab.esfr.projection import Projector
from mtflab.esfr.response import Fits, Responses, responses
from mtflab.esfr.shading import chart_shading
from mtflab.esfr.tracing import Traces, trace_edges
from mtflab.esfr.windows import choose_windows
from mtflab.frames.frame import Frame
from mtflab.results.mtf import Flag
from mtflab.stats.bases import field_places

MOST_OBLIQUE_DEG = 15.0
_MOST_WANDER_PX, _MOST_WANDER_PER_BLUR = 0.15, 0.15
_EDGES_AT_ONCE = 8  # their bins stay in the cache


class EdgeReadings(NamedTuple):
    """One channel's edges. Those that were not measured have flags, and NaN."""

    xy_px: Array  # (edge, xy)
    normal: Array  # (edge, xy)
    reach_px: Array
    length_px: Array
    sfr: Array  # (edge, frequency)
    sd: Array
    rim_rise: Array
    wing_rise: Array
    modulation: Array
    shading: Array  # the share of the step in the chart's own tail, which `sfr` is free of
    coma_px: Array  # along the normal, from the core of the blur to its centre of gravity
    flags: Array

    def take(self, chosen: Array) -> "EdgeReadings":
        return EdgeReadings(*(values[chosen] for values in self))

    @classmethod
    def joined(cls, parts: Sequence["EdgeReadings"]) -> "EdgeReadings":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def nearest_directions(geometry: Geometry, xy_px: Array, normal: Array) -> tuple[Array, Array]:
    """The direction that each edge is nearest to measuring, and its signed angle from that, in radians."""
    axes = geometry.contrast_axes(*xy_px.T)
    cosines = np.einsum("ijk,ik->ij", axes, normal)
    direction = np.argmax(np.abs(cosines), axis=1)
    own, other = np.where(direction, cosines.T[::-1], cosines.T)
    return direction, np.arctan(other / own)


def too_ragged(wander_px: Array, blur_px: Array) -> Array:
    return wander_px > np.maximum(_MOST_WANDER_PX, _MOST_WANDER_PER_BLUR * blur_px)


def read_edges(
    frame: Frame, channels: Sequence[str], cycles_px: Array, filled: FilledPixels | None = None
) -> dict[str, EdgeReadings]:
    """Empty if the frame shows no edge at all. Pixels that the camera `filled` in are left out."""
    planes = [replace(plane, filled=filled) for plane in planes_of(frame)]
    guide = guide_of(planes)
    gradients = gradients_of(guide)
    segments = find_segments(gradients)
    if not len(segments.length_px):
        return {}
    segments, reach_px, blur_px, crowded = choose_windows(gradients, segments)
    traced = np.flatnonzero(~crowded)
    traces = trace_edges(guide, segments.take(traced), blur_px[traced])
    normal = segments.normal.copy()
    normal[traced] = traces.normal
    off = nearest_directions(frame.sensor.geometry, segments.centre_px, normal)[1]
    flags = np.select([crowded, np.abs(off) > np.radians(MOST_OBLIQUE_DEG)], [Flag.CROWDED, Flag.OBLIQUE])
    flags[traced[too_ragged(traces.wander_px, blur_px[traced])]] = Flag.RAGGED
    traces, measured = traces.take(flags[traced] == 0), flags == 0

    places = field_places(frame.sensor.geometry, *segments.centre_px[measured].T)[0]
    readings = {}
    for plane in planes:
        wanted = [channel for channel in plane.channels if channel in channels]
        found = (
            _measure(plane, traces, places, reach_px[measured], cycles_px) if wanted and len(places) else {}
        )
        for channel in wanted:
            sfr, sd = np.full((2, len(flags), len(cycles_px)), np.nan)
            rim_rise, wing_rise, modulation, shading, coma_px = np.zeros((5, len(flags)))
            one = EdgeReadings(
                segments.centre_px,
                normal,
                reach_px,
                segments.length_px,
                sfr,
                sd,
                rim_rise,
                wing_rise,
                modulation,
                shading,
                coma_px,
                flags.copy(),
            )
            if found:
                own = found[channel]
                shading[measured], chart_mtf, shadowed = chart_shading(own, places, traces.normal, cycles_px)
                sfr[measured], sd[measured] = own.sfr / chart_mtf, own.sd / chart_mtf
                rim_rise[measured], wing_rise[measured] = own.rim_rise, own.wing_rise
                modulation[measured] = own.modulation
                coma_px[measured] = edge_coma_px(own.sfr, own.phase, cycles_px)
                one.flags[measured] = np.where(shadowed, Flag.OUTLIER, own.flags)
            readings[channel] = one
    return readings


def _measure(
    plane: Plane, traces: Traces, places: Array, reach_px: Array, cycles_px: Array
) -> dict[str, Responses]:
    projector = Projector(plane)
    batches = (slice(start, start + _EDGES_AT_ONCE) for start in range(0, len(reach_px), _EDGES_AT_ONCE))
    parts = [Fits.of(projector.profiles(traces.take(batch), reach_px[batch])) for batch in batches]
    full_scale, count = plane.white - plane.black.max(), len(plane.channels)
    found = {}
    for index, channel in enumerate(plane.channels):
        shares = ([values.reshape(count, -1, *values.shape[1:])[index] for values in part] for part in parts)
        fits = Fits(*map(np.concatenate, zip(*shares, strict=True)))
        found[channel] = responses(
            fits, reach_px, full_scale, cycles_px, partial(pooled_slopes, places, traces.normal)
        )
    return found
