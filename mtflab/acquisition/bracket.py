"""The fewest exposures that leave every PSF unclipped in one frame and well exposed in one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mtflab.acquisition.exposure import (
    CLIPPED_FRACTION,
    PanelNotSeenError,
    Trial,
    frame_level,
    longest_within,
    seek_exposure,
)
from mtflab.acquisition.spots import cut_spots
from mtflab.core.arrays import Array
from mtflab.core.errors import MtflabError
from mtflab.core.units import format_exposure
from mtflab.frames.frame import Frame
from mtflab.points.detection import Points, find_points
from mtflab.stats.neighbours import nearest

# Analysis takes a PSF's core from frames in which it stays under 75% of clipping. The gap allows for a
# flickering lamp and for shutter times that are not the nominal ones.
HIGHEST_PEAK = 0.64
WELL_EXPOSED_PEAK = 0.12
MOST_EXPOSURES = 5
_LEAST_PROBE_PEAK = 0.08
_FEWEST_POINTS = 4
_NEIGHBOURS = 9
_MOST_SURVEYED = 1500


class Probe(NamedTuple):
    frame: Frame
    points: Points | None  # None of a chart
    exposure_s: float
    peak_fraction: float  # of the brightest PSF, or the paper


class Bracket(NamedTuple):
    exposures_s: list[float]  # ascending
    faintest_peak: float  # that any part of the field reaches, in its weakest channel, in the longest


def probe_panel(look: Callable[[float], Frame], offered_s: Sequence[float], first_s: float) -> Probe:
    """A frame of the panel that is bright enough and unclipped, as far as `offered_s` allows."""

    def attempt(exposure_s: float) -> Trial[tuple[Frame, Points]]:
        frame = look(exposure_s)
        points = find_points(frame)
        if len(points) < _FEWEST_POINTS:
            return Trial(exposure_s, frame_level(frame, 0.5), None)
        # One stray light among thousands of pinholes, such as a standby lamp, must not set the exposure.
        brightest = np.quantile(points.peak_fraction, 0.999, method="higher")
        return Trial(exposure_s, float(brightest), (frame, points))

    trial = seek_exposure(attempt, offered_s, first_s, _LEAST_PROBE_PEAK, aim_level=0.5)
    if trial.seen is None:
        raise PanelNotSeenError
    return Probe(*trial.seen, trial.exposure_s, trial.level)


def bracket_for(probe: Probe, offered_s: Sequence[float]) -> Bracket:
    if probe.peak_fraction >= CLIPPED_FRACTION:
        raise MtflabError(
            f"The pinholes are saturated even at {format_exposure(probe.exposure_s)}. "
            "Dim the lamp, or lower the ISO."
        )
    assert probe.points is not None
    rates = _typical_peaks(probe.frame, probe.points) / probe.exposure_s
    return choose_exposures(probe.peak_fraction / probe.exposure_s, rates, offered_s)


def choose_exposures(highest_rate: float, rates: Array, offered_s: Sequence[float]) -> Bracket:
    """Rates are peaks per second. Serving the brightest that are left each time takes the fewest."""
    exposures_s = [longest_within(offered_s, HIGHEST_PEAK / highest_rate)]
    while len(exposures_s) < MOST_EXPOSURES:
        left = rates[rates * exposures_s[-1] < WELL_EXPOSED_PEAK]
        if not len(left):
            break
        next_s = longest_within(offered_s, HIGHEST_PEAK / left.max())
        if next_s <= exposures_s[-1]:
            break
        exposures_s.append(next_s)
    return Bracket(exposures_s, float(rates.min() * exposures_s[-1]))


def _typical_peaks(frame: Frame, points: Points) -> Array:
    """Each channel's peak as the median over neighbours.

    A PSF that falls between its channel's pixels, or a half-blocked pinhole, calls for no further exposure.
    """
    radius_px = min(float(np.quantile(points.size_px, 0.9)) + 3, 24)
    stride = -(-len(points) // _MOST_SURVEYED)
    centres = points.xy_px[::stride]
    neighbours = nearest(centres, _NEIGHBOURS)
    peaks = [
        cut_spots(frame, centres, radius_px, channel).peak_fractions for channel in frame.sensor.channels
    ]
    return np.maximum(np.concatenate([np.median(peak[neighbours], axis=1) for peak in peaks]), 1e-5)
