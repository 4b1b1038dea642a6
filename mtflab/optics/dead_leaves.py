"""Dead leaves: shapes dropped on one another, with sizes by a power law so that no scale is special."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mtflab.core.arrays import Array

DISC, BOX, LETTERING = range(3)
_SMALLEST_LETTERING = 12  # in radius


class Leaves(NamedTuple):
    """One row for each, from the lowest upwards."""

    radii: Array
    stretches: Array
    centres: Array  # (leaf, xy)
    angles_deg: Array
    kinds: Array
    labels: Array  # uint8 or uint16


def leaf_radii(smallest: float, largest: float, count: int, rng: np.random.Generator) -> Array:
    """Each octave of them covers alike."""
    return smallest / np.sqrt(rng.uniform((smallest / largest) ** 2, 1, count))


def covering(radii: Array, area: float) -> Array:
    """As many of them as add up to `area`, in ascending order."""
    return np.sort(radii[: np.searchsorted(np.cumsum(np.pi * radii**2), area) + 2])


def leaf_labels(
    shape: tuple[int, int],
    radii: tuple[float, float],
    layers: float,
    rng: np.random.Generator,
    *,
    shares: Sequence[float] = (1, 0, 0),
    most_stretch: float = 1.0,
    angles_deg: tuple[float, float] = (0, 100),
    most_leaves: int = 10_000_000,
) -> Array:
    """Which leaf lies on top at each sample, as a random uint8. Sampling at points adds no blur.

    The leaves' areas add up to `layers` times the canvas. `shares` are those of discs, boxes and lettering;
    `angles_deg` is the mean and sd of the leaves' long axes.
    """
    (smallest, largest), area = radii, layers * shape[0] * shape[1]
    enough = min(int(area / (np.pi * smallest**2)) + 2, most_leaves)
    sizes = covering(leaf_radii(smallest, largest, enough, rng), area)
    count = len(sizes)
    # Large leaves tend to lie below, so that one of them seldom hides all the rest.
    sizes = sizes[np.argsort(-np.log(sizes) + rng.normal(0, 1, count))]
    leaves = Leaves(
        sizes,
        most_stretch ** rng.random(count),
        np.rint(rng.random((count, 2)) * shape[::-1]).astype(int),
        rng.normal(*angles_deg, count),
        rng.choice(len(shares), count, p=shares),
        rng.integers(256, size=count).astype(np.uint8),
    )
    return dropped(leaves, shape, rng)


def dropped(leaves: Leaves, shape: tuple[int, int], rng: np.random.Generator, corner_bits: int = 4) -> Array:
    """The label on top at each sample. A box's corners are placed to `corner_bits` binary places."""
    canvas = np.zeros(shape, leaves.labels.dtype)
    for radius, stretch, centre, angle_deg, kind, label in zip(
        *(one.tolist() for one in leaves), strict=True
    ):
        outline = (centre, (2 * radius * stretch, 2 * radius / stretch), angle_deg)
        if kind == DISC and stretch == 1:
            cv2.circle(canvas, centre, round(radius), label, cv2.FILLED)
        elif kind == DISC:
            cv2.ellipse(canvas, outline, label, cv2.FILLED)
        elif kind == LETTERING and radius > _SMALLEST_LETTERING:
            _letter(canvas, "".join(rng.choice(list(string.ascii_letters), 5)), centre, radius, label)
        else:
            corners = np.rint(cv2.boxPoints(outline) * 2**corner_bits).astype(np.int32)
            cv2.fillConvexPoly(canvas, corners, label, shift=corner_bits)
    return canvas


def _letter(canvas: Array, text: str, start: Sequence[int], radius: float, label: int) -> None:
    """Through a mask, since some versions of OpenCV smooth their lettering, which would mix labels."""
    left, top = (max(at - round(reach * radius), 0) for at, reach in zip(start, (0, 1.5), strict=True))
    part = canvas[top : top + round(2.2 * radius), left : left + round(7 * radius)]
    if part.size:
        mask = np.zeros(part.shape, np.uint8)
        origin = (0, start[1] - top)
        cv2.putText(mask, text, origin, cv2.FONT_HERSHEY_SIMPLEX, radius / 20, 255, int(radius / 10))
        part[mask > 127] = label
