"""Where a lens without distortion puts what lies at an angle to its axis."""

from collections.abc import Callable

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.lens import Projection

# A few radial terms follow a barrel up to about this. Past it, they start from a fisheye's projection.
MOST_PLAIN_BARREL = 0.15
# Image height over image distance, against the field angle in radians.
HEIGHTS: dict[Projection, Callable[[Array], Array]] = {
    "rectilinear": np.tan,
    "stereographic": lambda angle: 2 * np.tan(angle / 2),
    "equidistant": lambda angle: angle,
    "equisolid": lambda angle: 2 * np.sin(angle / 2),
    "orthographic": np.sin,
}


def stretch(projection: Projection, tangents: Array) -> Array:
    """A projection's image height over a pinhole camera's, against the tangent of the field angle."""
    tangents = np.maximum(tangents, 1e-9)
    return HEIGHTS[projection](np.arctan(tangents)) / tangents
