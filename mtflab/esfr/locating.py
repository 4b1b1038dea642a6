"""Finds, windows and traces the edges of one picture: all that is known of them before they are measured."""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.esfr.finding import EdgeSegments, find_segments, gradients_of
from mtflab.esfr.planes import Plane
from mtflab.esfr.tracing import Traces, trace_edges
from mtflab.esfr.windows import Windows, choose_windows
from mtflab.results.mtf import Flag

_MOST_WANDER_PX, _MOST_WANDER_PER_BLUR = 0.15, 0.15


class LocatedEdges(NamedTuple):
    whole: EdgeSegments  # from end to end
    windows: Windows
    normal: Array  # (edge, xy): as traced, or else as found
    on_edge_px: Array  # (edge, xy): NaN unless it was traced
    flags: Array  # crowded or ragged
    traces: Traces  # of those without a flag


def too_ragged(wander_px: Array, blur_px: Array) -> Array:
    return wander_px > np.maximum(_MOST_WANDER_PX, _MOST_WANDER_PER_BLUR * blur_px)


def locate_edges(guide: Plane) -> LocatedEdges | None:
    """None if the picture shows no edge at all."""
    gradients = gradients_of(guide)
    whole = find_segments(gradients)
    if not len(whole.length_px):
        return None
    windows = choose_windows(gradients, whole)
    traced = np.flatnonzero(~windows.crowded)
    traces = trace_edges(guide, windows.segments.take(traced), windows.blur_px[traced])
    normal, on_edge_px = whole.normal.copy(), np.full_like(whole.centre_px, np.nan)
    normal[traced], on_edge_px[traced] = traces.normal, traces.on_edge_px
    flags, ragged = windows.crowded * int(Flag.CROWDED), too_ragged(traces.wander_px, windows.blur_px[traced])
    flags[traced[ragged]], on_edge_px[traced[ragged]] = Flag.RAGGED, np.nan
    return LocatedEdges(whole, windows, normal, on_edge_px, flags, traces.take(~ragged))
