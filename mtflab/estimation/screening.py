"""Cheap tests of whether a patch can say anything about the lens, and in which direction."""

from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.estimation.patches import SitePattern
from mtflab.frames.frame import CLIPPED_SHARE
from mtflab.results.mtf import Flag

# Clipping cuts the foot off an edge's profile, which makes it look sharper.
_MOST_CLIPPED_SHARE = 0.001
# RMS change over two pixels, against the mean. Cloud, water and compressed noise stay below it.
_LEAST_CONTRAST = 0.02
_LEAST_DETAIL_TO_NOISE = 1.0  # in power
_DARKEST = 1e-4
# Points stand this many sd above the mean. Without the brightest samples, they leave little of the detail.
_LEAST_PEAK_SDS, _POINT_SHARE, _MOST_DETAIL_LEFT = 7, 0.03, 0.01
# A direction counts if this share of the detail runs within 30° of it. Even texture gives a third.
_LEAST_SHARE, _COS_OF_TWICE_30 = 0.1, 0.5
_SLOPE = np.array([-1, -2, 0, 2, 1], np.float32) / 8, np.array([1, 4, 6, 4, 1], np.float32) / 16
_NOISE_GAIN = 2 * float(np.square(np.outer(*_SLOPE)).sum())
_CURVATURE = np.array([1, -2, 1], np.float32) / np.float32(np.sqrt(6))
_MEDIAN_OF_MAGNITUDE = 0.6745  # of a unit Gaussian


class Screening(NamedTuple):
    flag: int
    directions: tuple[bool, bool] = (False, False)  # sagittal, meridional


def screen(window: Array, sampling: SitePattern, radial_deg: float) -> Screening:
    """`window` holds linear values, 0 to 1, and begins on a pixel of the channel."""
    samples = np.ascontiguousarray(window[::2, ::2])
    sites = [samples] if sampling is SitePattern.QUARTER else [samples, window[1::2, 1::2]]
    if max(np.count_nonzero(site >= CLIPPED_SHARE) for site in sites) > _MOST_CLIPPED_SHARE * samples.size:
        return Screening(Flag.SATURATED)
    along_x, along_y, power = _slopes(samples)
    # Scenes have least at the sampling limit of both axes at once, and noise has as much there as anywhere.
    finest = np.abs(cv2.sepFilter2D(samples, -1, _CURVATURE, _CURVATURE)[1:-1:3, 1:-1:3]).ravel()
    noise = (
        _NOISE_GAIN * (np.partition(finest, finest.size // 2)[finest.size // 2] / _MEDIAN_OF_MAGNITUDE) ** 2
    )
    detail, mean = cv2.mean(power)[0] - noise, cv2.mean(samples)[0]
    if mean < _DARKEST or detail < max((_LEAST_CONTRAST * mean) ** 2, 0.25 * noise):
        return Screening(Flag.FEATURELESS)
    # With less light than noise, what looks like detail is the sensor's banding.
    if detail < _LEAST_DETAIL_TO_NOISE * noise or mean**2 < noise / _NOISE_GAIN:
        return Screening(Flag.NOISY)
    if _is_point_like(samples, detail, noise):
        return Screening(Flag.POINT_LIKE)
    outward = cv2.addWeighted(
        along_x, np.cos(np.radians(radial_deg)), along_y, np.sin(np.radians(radial_deg)), 0
    )
    alignment = 2 * outward * outward - power
    sagittal, meridional = (
        bool(
            np.vdot(power, sign * alignment > _COS_OF_TWICE_30 * power) / power.size - noise / 3
            > _LEAST_SHARE * detail
        )
        for sign in (-1, 1)
    )
    return Screening(0 if sagittal or meridional else Flag.ONE_DIRECTIONAL, (sagittal, meridional))


def _slopes(samples: Array) -> tuple[Array, Array, Array]:
    """Along x, along y, and the sum of their squares."""
    along_x, along_y = (cv2.sepFilter2D(samples, -1, *order)[2:-2, 2:-2] for order in (_SLOPE, _SLOPE[::-1]))
    return along_x, along_y, along_x * along_x + along_y * along_y


def _is_point_like(samples: Array, detail: float, noise: float) -> bool:
    """Hot pixels never passed the lens, and the network has not learnt to read stars or pinholes."""
    mean, sd = cv2.meanStdDev(samples)
    if samples.max() < mean.item() + _LEAST_PEAK_SDS * sd.item():
        return False
    rank = round((1 - _POINT_SHARE) * samples.size)
    rest = np.minimum(samples, np.partition(samples.ravel(), rank)[rank])
    left = cv2.mean(_slopes(rest)[2])[0] - noise
    return left < max(_MOST_DETAIL_LEFT * detail, _LEAST_DETAIL_TO_NOISE * noise)
