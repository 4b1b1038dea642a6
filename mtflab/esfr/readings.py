"""Every edge of one frame, measured in each channel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mtflab.artefacts.phase_detection import FilledPixels
from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.parallel import map_ahead
from mtflab.esfr.coma import edge_coma_px
from mtflab.esfr.lighting import pooled_slopes
from mtflab.esfr.locating import locate_edges
from mtflab.esfr.planes import Plane, guide_of, planes_of
from mtflab.esfr.projection import Projector
from mtflab.esfr.response import Fits, Responses, responses
from mtflab.esfr.shading import chart_shading
from mtflab.esfr.tracing import Traces
from mtflab.frames.frame import Frame
from mtflab.results.mtf import Flag
from mtflab.stats.bases import field_places

MOST_OBLIQUE_DEG = 15.0
_EDGES_AT_ONCE = 8  # their bins stay in the cache


class EdgeReadings(NamedTuple):
    """One channel's edges. Those that were not measured have flags, and NaN."""

    xy_px: Array  # (edge, xy)
    normal: Array  # (edge, xy)
    reach_px: Array
    length_px: Array
    found_px: Array  # (edge, xy): the middle of the whole edge, before its ends were trimmed
    found_length_px: Array
    on_edge_px: Array  # (edge, xy): where it was traced, or NaN
    blur_px: Array
    flags: Array
    sfr: Array  # (edge, frequency)
    sd: Array
    rim_rise: Array
    wing_rise: Array
    modulation: Array
    shading: Array  # the share of the step in the chart's own tail, which `sfr` is free of
    coma_px: Array  # along the normal, from the core of the blur to its centre of gravity
    gravity_px: Array  # these three are as in `Responses`
    far_gravity_px: Array
    gravity_sd_px: Array

    @property
    def is_sound(self) -> Array:
        """Read without a fault, whichever way it faces."""
        return np.isin(self.flags, (0, Flag.OBLIQUE))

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


def read_edges(
    frame: Frame, channels: Sequence[str], cycles_px: Array, filled: FilledPixels | None = None
) -> dict[str, EdgeReadings]:
    """Empty if the frame shows no edge at all. Pixels that the camera `filled` in are left out."""
    planes = [replace(plane, filled=filled) for plane in planes_of(frame)]
    if (located := locate_edges(guide_of(planes))) is None:
        return {}
    whole, (segments, reach_px, blur_px, _), normal, on_edge_px, flags, traces = located
    off = nearest_directions(frame.sensor.geometry, segments.centre_px, normal)[1]
    measured = flags == 0
    flags[measured & (np.abs(off) > np.radians(MOST_OBLIQUE_DEG))] = Flag.OBLIQUE

    def spread(values: Array, blank: float = 0.0) -> Array:
        of_all = np.full((len(flags), *values.shape[1:]), blank)
        of_all[measured] = values
        return of_all

    unread = EdgeReadings(
        segments.centre_px,
        normal,
        reach_px,
        segments.length_px,
        whole.centre_px,
        whole.length_px,
        on_edge_px,
        blur_px,
        flags,
        *np.full((2, len(flags), len(cycles_px)), np.nan),
        *np.zeros((8, len(flags))),
    )
    if not measured.any():
        return {channel: unread._replace(flags=flags.copy()) for channel in channels}
    places = field_places(frame.sensor.geometry, *segments.centre_px[measured].T)[0]
    readings = {}
    for plane in planes:
        wanted = [channel for channel in plane.channels if channel in channels]
        found = _measure(plane, traces, places, reach_px[measured], cycles_px) if wanted else {}
        for channel in wanted:
            own = found[channel]
            shading, chart_mtf, shadowed = chart_shading(own, places, traces.normal, cycles_px)
            faults = spread(np.where(shadowed, Flag.OUTLIER, own.flags)).astype(int)
            readings[channel] = unread._replace(
                flags=np.where(faults, faults, flags),
                sfr=spread(own.sfr / chart_mtf, np.nan),
                sd=spread(own.sd / chart_mtf, np.nan),
                rim_rise=spread(own.rim_rise),
                wing_rise=spread(own.wing_rise),
                modulation=spread(own.modulation),
                shading=shading * measured,
                coma_px=spread(edge_coma_px(own.sfr, own.phase, cycles_px)),
                gravity_px=spread(own.gravity_px),
                far_gravity_px=spread(own.far_gravity_px),
                gravity_sd_px=spread(own.gravity_sd_px),
            )
    return readings


def _measure(
    plane: Plane, traces: Traces, places: Array, reach_px: Array, cycles_px: Array
) -> dict[str, Responses]:
    projector = Projector(plane)
    batches = (slice(start, start + _EDGES_AT_ONCE) for start in range(0, len(reach_px), _EDGES_AT_ONCE))
    parts = list(
        map_ahead(lambda some: Fits.of(projector.profiles(traces.take(some), reach_px[some])), batches)
    )
    full_scale, count = plane.white - plane.black.max(), len(plane.channels)
    found = {}
    for index, channel in enumerate(plane.channels):
        shares = ([values.reshape(count, -1, *values.shape[1:])[index] for values in part] for part in parts)
        fits = Fits(*map(np.concatenate, zip(*shares, strict=True)))
        found[channel] = responses(
            fits, reach_px, full_scale, cycles_px, partial(pooled_slopes, places, traces.normal)
        )
    return found
