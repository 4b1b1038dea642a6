"""Where the camera stands, from one frame of the chart. The squares' middles stand in for pinholes."""

from dataclasses import replace

import numpy as np

from mtflab.config.chart import MOST_DOT_PX, Chart
from mtflab.core.arrays import Array
from mtflab.esfr.chart_grid import ChartGrid, chart_grid
from mtflab.esfr.locating import locate_edges
from mtflab.esfr.planes import guide_of, planes_of
from mtflab.esfr.shapes import find_shapes
from mtflab.frames.frame import Frame
from mtflab.points.pose import FEWEST_POINTS, GridView, NoPoseError, Pose

# The mean cosine of four times the squares' angles from facing a centre. Our chart has 0.98, and a grid of
# squares that all lie alike has at most 0.6, about a place beside it.
_LEAST_FACING = 0.85
_MOST_SITES_OUTSIDE = 2  # how far beyond the squares in view the centre is looked for


def chart_pose(frame: Frame, chart: Chart, focal_length_mm: float | None = None) -> Pose:
    """`focal_length_mm` stands in where the frame has none."""
    geometry, edges = frame.sensor.geometry, locate_edges(guide_of(planes_of(frame)))
    grid = chart_grid(edges and find_shapes(edges.whole, edges.on_edge_px, edges.normal, geometry), geometry)
    if not (edges and grid and grid.is_square and len(grid.sites) >= FEWEST_POINTS):
        raise NoPoseError(
            f"The frame shows no regular grid of {FEWEST_POINTS} squares or more. "
            "Check that the chart is lit, flat, in view and nearly in focus."
        )
    middles_px = grid.shapes.middle_px[grid.lattice.on_lattice]
    # A square that the border cuts is seldom placed.
    view = GridView(frame, grid.sites, middles_px, grid.lattice.spacing_px, grid.lattice.spacing_px / 2)
    blur_px = float(np.median(edges.windows.blur_px))
    pose = view.pose(chart.period_mm, (chart.columns, chart.rows), blur_px, focal_length_mm)
    if (centre := _faced_site(grid)) is not None:
        aim_mm = (view.projection.middle_site() - centre * view.upright) * chart.period_mm
        pose = replace(pose, aim_right_mm=aim_mm.real, aim_up_mm=-aim_mm.imag)
    # Nearer than this the print's dots would show, so a small chart fills as much as it may.
    return replace(
        pose, fill=max(pose.fill, chart.dot_px(pose.magnification, geometry.pitch_um) / MOST_DOT_PX)
    )


def _faced_site(grid: ChartGrid) -> complex | None:
    """The site, or place halfway between sites, that the squares face. None if they face none.

    It is the chart's centre, and can be told although no edge of the chart is in view.
    """
    on_sites, sites = grid.lattice.on_lattice, grid.sites
    along_rows = grid.lattice.steps_px[on_sites, 0]
    turns = _direction(np.sum((grid.shapes.outward[on_sites] @ [1, 1j] / along_rows[:, None]) ** 4, axis=1))
    across, down = (
        np.arange(2 * (axis.min() - _MOST_SITES_OUTSIDE), 2 * (axis.max() + _MOST_SITES_OUTSIDE) + 1) / 2
        for axis in (sites.real, sites.imag)
    )
    facing = np.array(
        [(_direction(sites - (across + 1j * row)[:, None]) ** 4 @ turns.conj()).real for row in down]
    )
    row, column = np.unravel_index(facing.argmax(), facing.shape)
    return complex(across[column], down[row]) if facing.max() > _LEAST_FACING * len(sites) else None


def _direction(values: Array) -> Array:
    return values / np.maximum(np.abs(values), 1e-300)
