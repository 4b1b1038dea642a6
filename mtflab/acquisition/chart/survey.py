"""The sharpness and the places of a chart's edges, for comparing two frames."""

import numpy as np

from mtflab.acquisition.comparison import ZoneSpots
from mtflab.acquisition.spots import contrast_cycles_per_px
from mtflab.core.channels import leading_channel
from mtflab.esfr.readings import read_edges
from mtflab.frames.frame import Frame
from mtflab.stats.frame_effects import FieldPlaces


def survey_edges(frame: Frame, all_channels: bool = False) -> ZoneSpots | None:
    """None if the frame shows no edges. Each is read along the axis that is nearer its normal."""
    channels = frame.sensor.channels if all_channels else (leading_channel(frame.sensor.channels),)
    readings = read_edges(frame, channels, np.array([0, contrast_cycles_per_px(frame)]))
    if not readings:
        return None
    first = readings[channels[0]]
    is_own_axis = np.abs(first.normal).argmax(axis=1)[:, None] == np.arange(2)
    mtf = [np.where(is_own_axis & one.is_sound[:, None], one.sfr[:, 1:], np.nan) for one in readings.values()]
    # The trace says exactly where an edge lies across itself, and its two ends where it lies along.
    across_px = np.nan_to_num(np.sum((first.on_edge_px - first.found_px) * first.normal, axis=1))
    centres_px = first.found_px + across_px[:, None] * first.normal
    places = FieldPlaces.at(frame.sensor.geometry, centres_px)
    return ZoneSpots(centres_px, places, np.array(mtf), float(np.median(first.reach_px)))
