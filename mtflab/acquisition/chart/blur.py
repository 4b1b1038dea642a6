"""Reads the blur of the central edges, fast enough to steer the bench between two frames.

A line spread's variance is half the mean square radius of the point spread, and its transform is the MTF.
So edges tell the focus search all that pinholes do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtflab.acquisition.focus.blur import COLOURS, FREQUENCY_SHARES, USUAL_CYCLES_PER_PX, CentreBlur
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.esfr import spline
from mtflab.esfr.locating import locate_edges
from mtflab.esfr.planes import Plane, guide_of, planes_of
from mtflab.esfr.projection import Projector
from mtflab.esfr.response import Fits
from mtflab.esfr.tracing import Traces
from mtflab.frames.frame import LINEAR_SHARE, Frame

_FIRST_REGION_PX = 768
_FEWEST_EDGES, _CENTRAL_EDGES, _MOST_EDGES = 6, 16, 48
_CENTRAL_SHARE = 0.12  # of the way to the corner. Edges beyond the first 16 are taken only this far out
_LEAST_STEP = 0.3  # of the paper's level: less is a crease or a shadow
# The window is flat this far out, and has faded at one and a half times that. A disc ends at two sds.
_FLAT_SDS, _FLAT_PX, _FADED = 2.5, 3.0, 1.5
_LEAST_FLAT_PX = 10.0  # for MTF, so that all sharp frames count the same light
_ROOM_PER_REACH = 0.42  # found on simulated charts: the RMS radius from which edges are lost as crowded
_LEAST_SQUARE_PX2, _LEAST_SD_PX2 = 0.16, 0.05


class _CentralEdges(NamedTuple):
    planes: list[Plane]
    traces: Traces
    reach_px: Array


def read_squares(frame: Frame, cycles_per_px: float = USUAL_CYCLES_PER_PX) -> CentreBlur | None:
    """None if the paper is clipped, or too few edges are clear of each other."""
    if (edges := _central_edges(frame)) is None:
        return None
    fits, main = _profiles(edges), leading_channel(frame.sensor.channels)
    reach_px = float(np.median(edges.reach_px))
    dark, bright = (
        fits[main].coefficients[:, np.abs(spline.KNOTS_PX / reach_px - side) < 0.2].mean(axis=1)
        for side in (-0.7, 0.7)
    )
    peak_fraction = float(bright.max() / (frame.white - np.mean(frame.black)))
    usable = (bright - dark > _LEAST_STEP * np.abs(bright)) & ~fits[main].poorly_phased
    if usable.sum() < _FEWEST_EDGES or peak_fraction >= LINEAR_SHARE:
        return None

    rises = {name: np.diff(one.coefficients[usable]) for name, one in fits.items()}
    widest_px = flat_px = 0.9 * reach_px / _FADED
    for _ in range(8):  # from the outside in, so that a halo is kept
        variance_px2 = _variances_px2(_line_spreads(rises[main], flat_px)).mean()
        flat_px = min(_FLAT_SDS * max(variance_px2, 0) ** 0.5 + _FLAT_PX, widest_px)
    squares_px2 = {name: 2 * _variances_px2(_line_spreads(one, flat_px)) for name, one in rises.items()}
    spreads = _line_spreads(rises[main], min(max(flat_px, _LEAST_FLAT_PX), widest_px))
    from_middle_px = spline.BIN_CENTRES_PX - (spreads @ spline.BIN_CENTRES_PX)[:, None]
    mtf = [
        np.sum(spreads * np.cos(2 * np.pi * one * from_middle_px), axis=1)
        for one in cycles_per_px * FREQUENCY_SHARES
    ]
    (mean, *elongation), sd = _by_direction(
        edges.traces.normal[usable], np.column_stack([squares_px2[main], *mtf])
    )
    has_colours = set(COLOURS) <= squares_px2.keys()
    return CentreBlur(
        max(float(mean[0]), _LEAST_SQUARE_PX2),
        float(np.hypot(sd[0], _LEAST_SD_PX2)),
        mean[1:],
        sd[1:],
        room_px=_ROOM_PER_REACH * reach_px,
        peak_fraction=peak_fraction,
        flux=None,
        colour_px2=np.array([np.mean(squares_px2[one] - squares_px2[main]) for one in COLOURS])
        if has_colours
        else None,
        elongation_px2=complex(elongation[0][0], elongation[1][0]),
    )


def _central_edges(frame: Frame) -> _CentralEdges | None:
    """Searches the least region that holds enough, which saves most of the time."""
    size_px, period = np.array([frame.sensor.width_px, frame.sensor.height_px]), frame.sensor.period_px
    side_px = _FIRST_REGION_PX
    while True:
        left, top = corner_px = np.maximum(size_px - side_px, 0) // (2 * period) * period
        region = np.s_[top : top + side_px, left : left + side_px]
        planes = [replace(plane, pixels=plane.pixels[region]) for plane in planes_of(frame)]
        located, is_whole_frame = locate_edges(guide_of(planes)), side_px >= size_px.max()
        if located and (sound := located.flags == 0).any():
            reach_px = located.windows.reach_px[sound]
            # The region's border, or a speck, narrows a window.
            wide = np.flatnonzero(reach_px >= 0.9 * np.median(reach_px))
            if len(wide) >= (_FEWEST_EDGES if is_whole_frame else _CENTRAL_EDGES):
                distances = np.hypot(*(located.traces.on_edge_px[wide] + corner_px - size_px / 2).T)
                central = np.sum(distances < _CENTRAL_SHARE * np.hypot(*size_px) / 2)
                chosen = wide[np.argsort(distances)[: np.clip(central, _CENTRAL_EDGES, _MOST_EDGES)]]
                return _CentralEdges(
                    planes, located.traces.take(chosen), np.full(len(chosen), reach_px[chosen].min())
                )
        if is_whole_frame:
            return None
        side_px *= 2


def _profiles(edges: _CentralEdges) -> dict[str, Fits]:
    fits: dict[str, Fits] = {}
    for plane in edges.planes:
        of_all = Fits.of(Projector(plane).profiles(edges.traces, edges.reach_px))
        by_channel = zip(*(np.split(values, len(plane.channels)) for values in of_all), strict=True)
        fits |= {name: Fits(*own) for name, own in zip(plane.channels, by_channel, strict=True)}
    return fits


def _line_spreads(rises: Array, flat_px: float) -> Array:
    """(edge, bin), each with a sum of 1."""
    taper = np.clip((np.abs(spline.STEPS_PX) / flat_px - 1) / (_FADED - 1), 0, 1)
    spreads = np.diff((rises * (1 + np.cos(np.pi * taper))) @ spline.unit_steps().T)
    return spreads / np.maximum(spreads.sum(axis=1, keepdims=True), 1e-9)


def _variances_px2(spreads: Array) -> Array:
    return spreads @ spline.BIN_CENTRES_PX**2 - (spreads @ spline.BIN_CENTRES_PX) ** 2


def _by_direction(normal: Array, values: Array) -> tuple[Array, Array]:
    """Of (edge, column) values: the mean over all directions and the two terms in twice the angle; and the
    mean's sd. A grid that faces only two ways cannot show both terms, so they are held lightly to 0."""
    doubled = (normal @ [1, 1j]) ** 2
    terms = np.column_stack([np.ones(len(normal)), doubled.real, doubled.imag])
    inverse = np.linalg.inv(terms.T @ terms + np.diag([0, 0.5, 0.5]))
    fitted = inverse @ terms.T @ values
    return fitted, np.sqrt(inverse[0, 0] * np.sum((values - terms @ fitted) ** 2, axis=0) / (len(normal) - 3))
