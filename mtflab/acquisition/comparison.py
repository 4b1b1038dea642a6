"""Whether two frames of the target show the same framing and the same sharpness."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtflab.acquisition.spots import contrast_cycles_per_px, cut_spots, spacing_px, whole_points
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.frames.frame import Frame
from mtflab.points.detection import find_points
from mtflab.stats.bases import polynomials
from mtflab.stats.frame_effects import Contrasts, FieldPlaces, FrameEffect
from mtflab.stats.neighbours import nearest

# The centre and four places towards the corners, as shares of the frame. A curved or tilted field makes
# those feel a focus shift that leaves the centre, at the top of its curve, nearly unchanged.
_ZONES = np.array([[0.5, 0.5], [0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]])
_ZONE_PX = 900
_FEWEST_PAIRS = 6
_NEIGHBOURS = 12
_USABLE_PEAKS = (0.02, 0.9)
_SAME_MTF = 0.015
_SAME_FRAMING_PX = 3.0
_SAME_SCALE = 5e-4


@dataclass(frozen=True)
class ZoneSpots:
    """Spots from five zones of one frame."""

    centres_px: Array  # (spot, 2)
    places: FieldPlaces
    mtf: Array  # (channel, spot, axis), at one frequency; NaN where the spot is clipped or faint
    radius_px: float  # of the window

    @property
    def is_readable(self) -> bool:
        return bool(np.isfinite(self.mtf[0, :, 0]).sum() >= _FEWEST_PAIRS)


class FrameChange(NamedTuple):
    """Of a later frame from an earlier one."""

    mtf: float  # where it changed most clearly; 0 if it changed nowhere beyond the noise
    shift_px: float
    scale: float  # relative growth of the pattern

    @property
    def reframed(self) -> bool:
        return self.shift_px > _SAME_FRAMING_PX or self.rescaled

    @property
    def rescaled(self) -> bool:
        return abs(self.scale) > _SAME_SCALE


def survey(frame: Frame, like: ZoneSpots | None = None, all_channels: bool = False) -> ZoneSpots | None:
    """None if the frame shows no panel. Surveys that are to be compared need the window of one of them."""
    width, height = frame.sensor.width_px, frame.sensor.height_px
    middles = _ZONES * [width, height]
    regions = [whole := (0, 0, width, height)]
    if 0.3 * min(width, height) > _ZONE_PX:
        regions = [(int(left), int(top), _ZONE_PX, _ZONE_PX) for left, top in middles - _ZONE_PX / 2]
    found = [(find_points(frame, region), region) for region in regions]
    if len(regions) > 1 and sum(len(points) for points, _ in found) < _FEWEST_PAIRS * len(regions):
        found = [(find_points(frame), whole)]
    fullest = max((points for points, _ in found), key=len)
    if len(fullest) < _FEWEST_PAIRS:
        return None
    size_px = float(np.median(np.concatenate([points.size_px for points, _ in found])))
    radius_px = like.radius_px if like else min(2 * size_px + 4, spacing_px(fullest) / 2)
    centres = np.concatenate([whole_points(points, region, radius_px).xy_px for points, region in found])
    if len(centres) < _FEWEST_PAIRS:
        return None
    # A spot's own peak depends on where it falls among the pixels, and so does its aliasing. To choose spots
    # by it would bias their mean, so they are chosen by their neighbourhood's.
    neighbours = nearest(centres, _NEIGHBOURS)
    mtf = []
    for channel in frame.sensor.channels if all_channels else [leading_channel(frame.sensor.channels)]:
        spots = cut_spots(frame, centres, radius_px, channel)
        peaks = spots.peak_fractions[neighbours]
        usable = (np.median(peaks, axis=1) > _USABLE_PEAKS[0]) & (peaks.max(axis=1) < _USABLE_PEAKS[1])
        usable &= spots.flux > 0.3 * np.median(spots.flux[neighbours], axis=1)
        mtf.append(np.where(usable[:, None], np.abs(spots.otf(contrast_cycles_per_px(frame))), np.nan))
    return ZoneSpots(
        centres, FieldPlaces.at(Geometry(width, height, pitch_um=1), centres), np.array(mtf), radius_px
    )


def mtf_effect(
    earlier: ZoneSpots, later: ZoneSpots, tolerance: float, mean_of_axes: bool = False
) -> FrameEffect:
    """Of the later frame, at the earlier one's spots. Directions are x and y, and columns channels."""
    tables = (np.moveaxis(mtf, 0, -1)[None] for mtf in (later.mtf[:, _nearest(earlier, later)], earlier.mtf))
    own, reference = (
        Contrasts.unshared(_mean_of_axes(one, 2)[:, :, None] if mean_of_axes else one) for one in tables
    )
    return FrameEffect(own, reference, earlier.places, tolerance)


def compare(earlier: ZoneSpots, later: ZoneSpots) -> FrameChange:
    """For frames with the same settings, of which the earlier `is_readable`."""
    effect = mtf_effect(earlier, later, _SAME_MTF, mean_of_axes=True)
    mtf = effect.largest
    if np.isfinite(effect.differences).sum() < _FEWEST_PAIRS:  # too faint to read, or brighter by far
        mtf = -float(np.nanmean(earlier.mtf))

    moves = later.centres_px[_nearest(earlier, later)] - earlier.centres_px
    zones = [earlier.places.zones == zone for zone in np.unique(earlier.places.zones)]
    places, shifts = (
        np.array([np.median(of[zone], axis=0) for zone in zones]) for of in (earlier.centres_px, moves)
    )
    # Medians of places and of moves belong together only roughly, which is enough for a scale near 1.
    spread = places - places.mean(axis=0)
    scale = float((spread * shifts).sum() / max((spread**2).sum(), 1.0))
    # A detector's centres scatter by some tenths of a pixel, which on a small frame would pass for a zoom.
    scale = scale if abs(scale) * np.abs(spread).max() > 0.5 else 0.0
    return FrameChange(mtf, float(np.hypot(*shifts.T).max()), scale)


def smooth_difference(earlier: ZoneSpots, later: ZoneSpots) -> float:
    """The RMS of a plane and a bowl through the differences in MTF, less what noise adds to it.

    It feels a slight tilt or defocus that no single zone shows.
    """
    differences = _mean_of_axes(later.mtf[0, _nearest(earlier, later)] - earlier.mtf[0], 1)
    seen = np.isfinite(differences)
    xy = earlier.places.xy[seen]
    terms = np.column_stack([polynomials(xy, 1), (xy**2).sum(axis=1)])
    if (freedom := len(terms) - terms.shape[1]) < _FEWEST_PAIRS:
        return 0.0
    trend = terms @ np.linalg.lstsq(terms, differences[seen])[0]
    noise = np.sum((differences[seen] - trend) ** 2) / freedom * terms.shape[1] / len(terms)
    return float(np.sqrt(max(np.mean(trend**2) - noise, 0)))


def _mean_of_axes(mtf: Array, axis: int) -> Array:
    """An edge is read along only one of the two."""
    return (np.fmin.reduce(mtf, axis) + np.fmax.reduce(mtf, axis)) / 2


def _nearest(earlier: ZoneSpots, later: ZoneSpots) -> Array:
    return nearest(later.centres_px, 1, earlier.centres_px)[:, 0]
