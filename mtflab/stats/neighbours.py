"""Nearest neighbours among scattered places."""

import numpy as np
import scipy

from mtflab.core.arrays import Array


def nearest(samples: Array, count: int, places: Array | None = None) -> Array:
    """(place, rank): the indices of the `count` nearest samples, or of all if there are fewer.

    Without `places`, those of the samples themselves, each of which is its own nearest.
    """
    return nearest_with_distances(samples, count, places)[1]


def nearest_with_distances(samples: Array, count: int, places: Array | None = None) -> tuple[Array, Array]:
    ranks = range(1, min(count, len(samples)) + 1)
    return scipy.spatial.KDTree(samples).query(samples if places is None else places, ranks)


def gaps(samples: Array, rank: int = 1) -> Array:
    """Each sample's distance from its neighbour of that rank, or from the farthest if there are fewer."""
    return nearest_with_distances(samples, rank + 1)[0][:, -1]


def summing(indices: Array) -> "scipy.sparse.csr_array":
    """The matrix that sums, for each sample, the rows that `indices` (sample, rank) name."""
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return scipy.sparse.csr_array(
        (np.ones(indices.size, np.float32), indices.ravel(), starts), (len(indices),) * 2
    )
