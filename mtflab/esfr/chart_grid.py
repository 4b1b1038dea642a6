"""The lattice of a regular chart: its shapes stand in for the panel's pinholes."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.esfr.shapes import FEWEST_SHAPES, ChartShapes
from mtflab.points.lattice import LatticeFit, fit_lattice
from mtflab.stats.neighbours import nearest

_FEWEST_LINES = 4  # rows, and columns
_LEAST_SHARE_ON_SITES = 0.8
# Of the spacing. A printer places shapes to 0.1% of a usual period, and a hand to several percent.
_MOST_SCATTER = 0.005
_CENTRAL_SHAPES = 12
_MOST_OUT_OF_SQUARE = 0.08  # what a chart that is skewed by 20° shows


@dataclass(frozen=True)
class ChartGrid:
    shapes: ChartShapes
    lattice: LatticeFit
    is_square: bool  # else the rows lie at another distance than the columns, and `lattice` is as if not

    @property
    def sites(self) -> Array:
        """Complex, column + i row, of the shapes that lie on the lattice."""
        return self.lattice.indices[self.lattice.on_lattice] @ [1, 1j]


def chart_grid(shapes: ChartShapes | None, geometry: Geometry) -> ChartGrid | None:
    """None unless the shapes lie in even rows and columns."""
    if shapes is None:
        return None
    from_centre_px = shapes.middle_px - geometry.centre_px
    to_square = _squaring(from_centre_px)
    x_px, y_px = (from_centre_px @ to_square + geometry.centre_px).T
    lattice = fit_lattice(x_px, y_px, geometry.width_px, geometry.height_px)
    if lattice is None:
        return None
    on_sites = lattice.on_lattice
    if (
        on_sites.sum() < max(FEWEST_SHAPES, _LEAST_SHARE_ON_SITES * len(shapes))
        or np.ptp(lattice.indices[on_sites], axis=0).min() < _FEWEST_LINES - 1
        or lattice.residual_px > _MOST_SCATTER * lattice.spacing_px
    ):
        return None
    return ChartGrid(shapes, lattice, np.array_equal(to_square, np.eye(2)))


def _squaring(places_px: Array) -> Array:
    """The stretch, of the same area, that makes an oblong lattice square. It leaves a square one alone."""
    central = places_px[np.argsort(np.hypot(*(places_px - np.median(places_px, axis=0)).T))[:_CENTRAL_SHAPES]]
    steps = ((places_px[nearest(places_px, 9, central)[:, 1:]] - central[:, None]) @ [1, 1j]).T
    along = np.exp(0.25j * np.angle(np.sum(steps[0] ** 4)))
    steps = steps / along
    lengths = []
    for own, other in ((steps.real, steps.imag), (steps.imag, steps.real)):
        in_line = np.where(np.abs(other) < 0.3 * np.abs(own), np.abs(own), np.inf)
        lengths.append(float(np.median(in_line.min(axis=0))))
    if not np.isfinite(lengths).all() or abs(np.log(lengths[0] / lengths[1])) < _MOST_OUT_OF_SQUARE:
        return np.eye(2)
    axes = np.array([[along.real, along.imag], [-along.imag, along.real]])
    return axes.T @ np.diag(np.sqrt(lengths[::-1] / np.array(lengths))) @ axes
