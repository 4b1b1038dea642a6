"""Each point's MTF through a focus sweep.

The fitted fields will not do: their smoothing bends the outermost nodes, from which the corner is told.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.diagnosis.grid import nearest_nodes
from mtflab.results.mtf import MtfField, MtfSamples, MtfValues
from mtflab.results.result import Measurement

# In corner distances. Breathing moves a point between settings, and focus changes little over this.
_FARTHEST_MATCH = 0.025


def point_curves(
    sweep: Sequence[Measurement], channel: str, geometry: Geometry, frequency_lp_mm: float
) -> tuple[Array, MtfValues]:
    """The points' places in px (point, 2), and their MTF as (setting, point, direction). NaN is unknown."""
    read = [_usable(one.samples[channel], one.fields[channel], frequency_lp_mm) for one in sweep]
    # The chart's own setting may have more points than the others.
    swept = (places_px for one, (places_px, _) in zip(sweep, read, strict=True) if one.focus_steps)
    places_px = max(swept, key=len)
    curves = np.full((3, len(sweep), len(places_px), 2), np.nan)
    for setting, (own_px, planes) in enumerate(read):
        distance_px, nearest = scipy.spatial.KDTree(own_px).query(places_px)
        matched = distance_px < _FARTHEST_MATCH * geometry.corner_px
        curves[:, setting, matched] = planes[:, nearest[matched]]
    return places_px, MtfValues(*curves)


def _usable(samples: MtfSamples, field: MtfField, frequency_lp_mm: float) -> tuple[Array, Array]:
    """A point's systematic error is that of the nearest node, and it is unknown where the field is."""
    usable = samples.flags == 0
    places_px = np.column_stack([samples.x_px, samples.y_px])[usable]
    shares = [
        np.interp(frequency_lp_mm, samples.frequencies_lp_mm, row)
        for row in np.eye(len(samples.frequencies_lp_mm))
    ]
    taps = np.flatnonzero(shares)
    value, sd = (plane[usable][..., taps] @ np.take(shares, taps) for plane in (samples.value, samples.sd))
    systematic = field.on_grid(frequency_lp_mm).sd_systematic[nearest_nodes(places_px, field.geometry)]
    return places_px, np.stack([value, sd, systematic[..., 0]])
