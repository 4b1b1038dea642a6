"""Names the projection that a distortion curve follows. See docs/methods/fisheye-and-macro.md."""

import math

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.projections import HEIGHTS, MOST_PLAIN_BARREL
from mtflab.results.aberrations import Curves, ProjectionFit, Quantity

# Assumed of real fisheyes: how far, RMS, their image heights stray from the projection that they are sold
# as, against the greatest height; and how far their focal lengths do from the marked one.
_SHAPE_SD, _FOCAL_LENGTH_SD = 0.003, 0.04
_LEAST_CHANCE = 0.05
_IMAGE_DISTANCES = np.geomspace(0.1, 10, 2300)  # in corner distances, 0.2% apart


def named_projection(
    curves: Curves, corner_mm: float, focal_length_mm: float | None, magnification: float = 0.0
) -> ProjectionFit | None:
    """None without a curve of distortion. The marked focal length, if known, decides between like shapes."""
    if not curves.distortion_percent:
        return None
    if curves.distortion_percent[-1].value > -100 * MOST_PLAIN_BARREL:
        return ProjectionFit("rectilinear")
    seen = np.array(curves.heights[1:])
    ideal = seen / [1 + one.value / 100 for one in curves.distortion_percent[1:]]
    angles = np.arctan(ideal / _IMAGE_DISTANCES[:, None])
    focal_lengths_mm = _IMAGE_DISTANCES * corner_mm / (1 + magnification)
    # (projection, image distance, height)
    misses = seen - np.array([_IMAGE_DISTANCES[:, None] * height(angles) for height in HEIGHTS.values()])
    misfits = np.sqrt(np.mean(misses**2, axis=-1)) / seen[-1]
    # A lens that follows no projection well must not be named the more surely for it.
    costs = (misfits / max(_SHAPE_SD, misfits.min())) ** 2
    if focal_length_mm:
        # Student's t with 4 degrees of freedom, so that a wrong focal length yields to a clear shape.
        costs += 5 * np.log1p((np.log(focal_lengths_mm / focal_length_mm) / _FOCAL_LENGTH_SD) ** 2 / 4)
    chances = np.exp((costs.min() - costs) / 2)
    chances /= chances.sum()
    names, by_name = list(HEIGHTS), chances.sum(axis=1)
    best, *others = np.argsort(-by_name).tolist()
    at = int(np.argmax(chances[best]))

    def with_spread(values: Array) -> Quantity:
        return Quantity(float(values[at]), math.sqrt(chances.sum(axis=0) @ (values - values[at]) ** 2))

    return ProjectionFit(
        names[best],
        tuple(names[other] for other in others if by_name[other] > _LEAST_CHANCE),
        with_spread(focal_lengths_mm),
        with_spread(np.degrees(angles[:, -1])),
        100 * float(np.abs(misses[best, at]).max() / seen[-1]),
    )


def shrinking_stops(curves: Curves) -> Quantity:
    """By how much the area of a hole's image has shrunk at the last height, against one at the centre."""
    heights = np.array(curves.heights)
    stretch = np.array([1 + one.value / 100 for one in curves.distortion_percent])
    # What a slope of the first order makes of the curve's end bounds the error of the second's.
    rough, fine = (
        math.log2((stretch[-1] - heights[-1] * slopes[-1]) / stretch[-1] ** 3)
        for slopes in (np.gradient(stretch, heights), np.gradient(stretch, heights, edge_order=2))
    )
    return Quantity(fine, abs(fine - rough))
