"""Checks an estimate against the photographs' own clean edges, read as `mtflab edges` reads a chart's.

An edge in a scene may be soft itself, or out of focus, so edges never correct the estimate. Where most of
them lie to one side of it, its sd widens until it reaches them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.esfr.readings import nearest_directions, read_edges
from mtflab.estimation.model import Model
from mtflab.estimation.pooling import read_singly, sharpness
from mtflab.estimation.readings import PatchReadings
from mtflab.estimation.survey import FieldFit, Survey
from mtflab.frames.frame import Frame
from mtflab.results.mtf import Flag

_WINDOW_PX, _SEAM_PX = 128, 12
# Windows are searched in this many photographs at most, which share this many windows.
_MOST_PHOTOS, _WINDOWS = 4, 32
_MOST_SD = 0.05  # of an edge's sharpness
_FEWEST_EDGES = 4
_WAYS = np.radians([0, 30, 60, 90, 120, 150])


class OwnEdges(NamedTuple):
    photo: Array
    patch: Array  # its slot
    xy_px: Array  # (edge, xy)
    normal: Array  # (edge, xy)
    reach_px: Array
    sfr: Array  # (edge, model frequency)


def window_count(photo: int, photo_count: int) -> int:
    """How many to search in one photograph of a group."""
    return 0 if photo % -(-photo_count // _MOST_PHOTOS) else _WINDOWS // min(photo_count, _MOST_PHOTOS)


def find_edges(
    frame: Frame, channel: str, readings: PatchReadings, count: int, model: Model
) -> OwnEdges | None:
    """In the `count` patches that the CNN is surest of, since clean edges are what makes it sure."""
    if not count or readings.flags.all():
        return None
    value, sd = (sharpness(plane, model) for plane in read_singly(readings, model))
    relative_sd = np.fmin.reduce(sd / (value + _MOST_SD), axis=1)
    chosen = np.argsort(relative_sd)[: min(count, np.isfinite(relative_sd).sum())]
    corners = (np.column_stack([readings.x_px, readings.y_px])[chosen].astype(int) - _WINDOW_PX // 2) // 2 * 2
    # Side by side, the windows are one small frame.
    strip = np.hstack([frame.pixels[top:, left:][:_WINDOW_PX, :_WINDOW_PX] for left, top in corners.clip(0)])
    cycles_px = np.array([0, *model.description.nyquist_fractions]) / 2
    if not (found := read_edges(replace(frame, pixels=strip), [channel], cycles_px)):
        return None
    edges = found[channel]
    window = (edges.xy_px[:, 0] // _WINDOW_PX).astype(int).clip(0, len(chosen) - 1)
    inside_px = edges.xy_px - np.outer(window, (_WINDOW_PX, 0))
    is_clean = np.isin(edges.flags, (0, Flag.OBLIQUE)) & (sharpness(edges.sd[:, 1:], model) < _MOST_SD)
    is_clean &= (np.abs(inside_px - _WINDOW_PX / 2) < _WINDOW_PX / 2 - _SEAM_PX).all(1)
    patch = chosen[window]
    parts = (
        readings.photo[patch],
        patch,
        corners[window] + inside_px,
        edges.normal,
        edges.reach_px,
        edges.sfr[:, 1:],
    )
    return OwnEdges(*(part[is_clean] for part in parts))


def disagreement_sd(found: Sequence[OwnEdges], survey: Survey, fit: FieldFit) -> Array:
    """For each model frequency, what the sd lacks for two of it to reach the nearer quartile of the edges.

    Shake blurs only the edges that lie across it, so those that run each way are also taken alone.
    """
    lacking = [np.zeros(fit.value.shape[-1])]
    if found:
        gaps, sds, normals = _gaps(OwnEdges(*map(np.concatenate, zip(*found, strict=True))), survey, fit)
        ways = np.cos(_WAYS[1]) < np.abs(normals @ np.array([np.cos(_WAYS), np.sin(_WAYS)])).T
        for chosen in (np.ones(len(gaps), bool), *ways):
            if chosen.sum() >= _FEWEST_EDGES:
                lower, upper = np.quantile(gaps[chosen], [0.25, 0.75], axis=0)
                apart = np.maximum(lower, 0) + np.maximum(-upper, 0)
                lacking.append((apart / 2) ** 2 - np.median(sds[chosen], axis=0) ** 2)
    return np.sqrt(np.max(lacking, axis=0))


def _gaps(edges: OwnEdges, survey: Survey, fit: FieldFit) -> tuple[Array, Array, Array]:
    """Of the edges in used patches: the SFR less the estimate there, the estimate's sd, and the normal."""
    rows = edges.photo * np.prod(survey.slots.shape) + edges.patch
    nodes, (direction, off) = (
        survey.nearest_nodes()[rows],
        nearest_directions(survey.geometry, edges.xy_px, edges.normal),
    )
    shares = np.where(
        direction[:, None] == np.arange(2), np.cos(off)[:, None] ** 2, np.sin(off)[:, None] ** 2
    )
    value, sd = (
        np.einsum("ed,edf->ef", shares, plane[nodes])
        for plane in (fit.value, np.hypot(fit.sd_random, fit.sd_shared))
    )
    # An edge's window loses a halo's light beyond it, and so shows the MTF over that of about its own width.
    cycles_px = np.array([0, *survey.model.description.nyquist_fractions]) / 2
    kept = [
        np.interp(1 / (4 * reach), cycles_px, [1, *one])
        for reach, one in zip(edges.reach_px, value, strict=True)
    ]
    gaps = edges.sfr - np.minimum(value / np.maximum(kept, 0.3)[:, None], 1)
    is_used = fit.used[rows, direction] & np.isfinite(gaps).all(1)
    return gaps[is_used], sd[is_used], edges.normal[is_used]
