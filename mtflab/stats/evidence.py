"""Where scattered samples say something about a field, and where a fit would only be guessing."""

import numpy as np
import scipy

from mtflab.core.arrays import Array
from mtflab.stats.neighbours import gaps, nearest_with_distances

# Of the half-diagonal: from the nearest hole of a reticle, and beyond the outermost. The first reaches the
# middle of the gaps between 7 x 5 pointings, at which the sd was tested.
POINTING_REACH, _POINTING_MARGIN = 0.2, 0.1


def near_pointings(samples_px: Array, x_px: Array, y_px: Array, corner_px: float) -> Array:
    """As `near_samples`, for samples that come in small clusters, whose own gaps say nothing."""
    margin_px = min(_POINTING_MARGIN * corner_px, 0.08 * np.ptp(samples_px, axis=0).max())
    return _near(samples_px, np.column_stack([x_px, y_px]), POINTING_REACH * corner_px, margin_px)


def near_samples(samples_px: Array, x_px: Array, y_px: Array, regular: bool) -> Array:
    """True among the samples and just outside them, but not in a hole wider than a few of their gaps.

    `regular` samples, as on a lattice, are trusted a little further beyond their edge.
    """
    # The fourth neighbour, since several pointings put samples close together.
    gap_px = float(np.median(gaps(samples_px, 4)))
    # A few samples say little about what lies beyond them, however wide their gaps.
    margin_px = min((0.6 if regular else 0.35) * gap_px, 0.08 * np.ptp(samples_px, axis=0).max())
    return _near(samples_px, np.column_stack([x_px, y_px]), 1.6 * gap_px, margin_px)


def _near(samples_px: Array, places_px: Array, reach_px: float, margin_px: float) -> Array:
    sides = scipy.spatial.ConvexHull(samples_px, qhull_options="QJ").equations
    outside_px = np.max(places_px @ sides[:, :2].T + sides[:, 2], axis=1)
    return (nearest_with_distances(samples_px, 1, places_px)[0][:, 0] <= reach_px) & (outside_px <= margin_px)
