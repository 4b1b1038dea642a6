"""The nodes of a field as places in the photograph, and the error of a weighted sum over them."""

import functools

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.results.figures import CORRELATION_LENGTH


@functools.lru_cache
def node_places(geometry: Geometry) -> tuple[Array, Array]:
    """(right, down) from the centre in corner distances, each (row, column)."""
    right, down = (
        (axis - middle) / geometry.corner_px
        for axis, middle in zip(geometry.grid(), geometry.centre_px, strict=True)
    )
    return right, down


def node_heights(geometry: Geometry) -> Array:
    return np.hypot(*node_places(geometry))


def sum_sd(weighted_sds: Array, geometry: Geometry, length: float = CORRELATION_LENGTH) -> float:
    """Of a weighted sum, given each node's weight times its sd. Errors are alike over `length`."""
    right, down = node_places(geometry)
    across, along = (
        np.exp(-0.5 * (np.subtract.outer(axis, axis) / length) ** 2) for axis in (down[:, 0], right[0])
    )
    terms = np.nan_to_num(weighted_sds)
    return float(np.sqrt(max(np.sum(terms * (across @ terms @ along)), 0)))


def nearest_nodes(places_px: Array, geometry: Geometry) -> tuple[Array, Array]:
    """The row and column for each (x, y)."""
    columns, rows = (
        np.abs(np.subtract.outer(at_px, nodes_px)).argmin(axis=1)
        for at_px, nodes_px in zip(places_px.T, geometry.grid_axes(), strict=True)
    )
    return rows, columns
