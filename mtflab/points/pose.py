"""Where the camera stands, from one frame of the panel. See docs/methods/alignment.md."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import approx_fprime

from mtflab.config.panel import Panel
from mtflab.core import thin_lens
from mtflab.core.arrays import Array
from mtflab.core.errors import MtflabError
from mtflab.frames.frame import Frame
from mtflab.points.cutouts import cut_spots, edge_distances_px, windowed_centroids
from mtflab.points.detection import Points, find_points
from mtflab.points.lattice import fit_lattice
from mtflab.points.perspective import GridProjection, smooth_error_px, to_panel
from mtflab.points.phases import alike_share

FEWEST_POINTS = 30
_LEAST_BRIGHTNESS = 0.1  # of the median flux; fainter points are mostly blocked, and off centre
_FOCAL_LENGTH_SD = 0.03  # EXIF gives the nominal one, for infinity
# By EXIF orientation: turns (right + i down) on the sensor into what the operator sees.
_UPRIGHT = {3: -1, 6: 1j, 8: -1j}


class NoPoseError(MtflabError):
    """The frame does not show enough of a panel."""


@dataclass(frozen=True)
class Skew:
    """The sensor's angles to the panel, as seen from behind the camera."""

    yaw_deg: float  # turned to the right
    pitch_deg: float  # aimed up
    yaw_sd_deg: float
    pitch_sd_deg: float
    distance_mm: float  # from the sensor, for a thin lens
    distance_sd_mm: float


@dataclass(frozen=True)
class Pose:
    skew: Skew | None  # None without a focal length
    roll_deg: float  # clockwise from behind the camera, so that the rows turn anticlockwise; within ±45
    # Where the middle of the frame falls, from the panel's centre. None if no edge on that axis is in view.
    aim_right_mm: float | None
    aim_up_mm: float | None
    fill: float  # the panel's size over the frame's, along the axis where that is less
    magnification: float
    corner_mm: float  # of the sensor
    point_count: int
    residual_px: float
    spacing_px: float
    alike_share: float  # of the points, whose neighbours fall on the pixels just as they do

    def image_tilt_um(self, skew_deg: float) -> float:
        """How far a skew takes the sensor's corner out of focus, at most (Scheimpflug's rule)."""
        return float(1000 * self.corner_mm * self.magnification * np.tan(np.radians(skew_deg)))


def measure_pose(frame: Frame, panel: Panel, focal_length_mm: float | None = None) -> Pose:
    """`focal_length_mm` stands in where the frame has none. Sharp and defocused pinholes both serve."""
    geometry = frame.sensor.geometry
    points = find_points(frame)
    lattice = fit_lattice(points.x_px, points.y_px, geometry.width_px, geometry.height_px)
    if lattice is None:
        raise NoPoseError(
            f"The frame shows no regular grid of pinholes ({len(points)} points were found). "
            "Check that the panel is lit, in view and roughly in focus."
        )
    points, indices = points[lattice.on_lattice], lattice.indices[lattice.on_lattice]
    size_px = float(np.quantile(points.size_px, 0.9))
    sigma_px = min(2 * size_px + 1, lattice.spacing_px / 6)
    margin_px = 1.5 * sigma_px + 2
    usable = edge_distances_px(points.xy_px, frame.sensor) > margin_px
    usable &= points.flux > _LEAST_BRIGHTNESS * np.median(points.flux)
    if usable.sum() < FEWEST_POINTS:
        raise NoPoseError(
            f"The frame shows {usable.sum()} whole pinholes, and it takes {FEWEST_POINTS} to tell skew from "
            "distortion. Move the camera back."
        )

    sites, centres_px = indices @ [1, 1j], _centroids(frame, points[usable], sigma_px)
    view = GridView(frame, sites, centres_px, lattice.spacing_px, margin_px, usable)
    pose = view.pose(panel.spacing_mm, (panel.columns, panel.rows), size_px, focal_length_mm)
    return replace(pose, alike_share=alike_share(lattice.fitted_px[lattice.on_lattice], frame.sensor))


def upright_turn(frame: Frame) -> complex:
    """Multiplies x + i·y on the sensor into right + i·down as the operator sees it."""
    return _UPRIGHT.get(frame.shot.orientation, 1)


class GridView:
    """Marks on a square grid, turned as the operator sees them."""

    def __init__(
        self,
        frame: Frame,
        sites: Array,
        centres_px: Array,
        spacing_px: float,
        margin_px: float,
        placed: Array | slice = slice(None),
    ) -> None:
        """`centres_px` are of the `sites` that are `placed`. None is within `margin_px` of the border."""
        self._shot, self._geometry, self._spacing_px = frame.shot, frame.sensor.geometry, spacing_px
        self.upright, corner_px = upright_turn(frame), self._geometry.corner_px
        places = (centres_px - self._geometry.centre_px) @ [1, 1j] * self.upright / corner_px
        self._sites = sites * self.upright
        self.projection = GridProjection.fit(self._sites[placed], places, spacing_px / corner_px)
        half_px = complex(self._geometry.width_px, self._geometry.height_px) / 2 - margin_px * (1 + 1j)
        self._half_frame = half_px * self.upright / corner_px

    def pose(
        self, spacing_mm: float, counts: tuple[int, int], size_px: float, focal_length_mm: float | None
    ) -> Pose:
        """`counts` are the target's columns and rows, and `size_px` is that of the blur."""
        grid, geometry, half_frame = self.projection, self._geometry, self._half_frame
        spacing = grid.spacing()
        magnification = spacing * geometry.corner_mm / spacing_mm
        focal_length_mm = self._shot.focal_length_mm or focal_length_mm
        smooth_error = smooth_error_px(size_px) / geometry.corner_px
        aim_right, aim_down = (
            grid.aim(self._sites, axis, count, half_frame)
            for axis, count in zip((1, 1j), counts, strict=True)
        )
        return Pose(
            skew=_skew(grid, focal_length_mm, magnification, geometry.corner_mm, smooth_error)
            if focal_length_mm
            else None,
            roll_deg=grid.roll_deg(),
            aim_right_mm=None if aim_right is None else aim_right * spacing_mm,
            aim_up_mm=None if aim_down is None else -aim_down * spacing_mm,
            fill=min(counts[0] / abs(half_frame.real), counts[1] / abs(half_frame.imag)) * spacing / 2,
            magnification=magnification,
            corner_mm=geometry.corner_mm,
            point_count=len(grid.places),
            residual_px=grid.residual * geometry.corner_px,
            spacing_px=self._spacing_px,
            alike_share=0.0,
        )


def _skew(
    grid: GridProjection, focal_length_mm: float, magnification: float, corner_mm: float, smooth_error: float
) -> Skew:
    image_distance = focal_length_mm * (1 + magnification) / corner_mm
    roll = np.radians(grid.roll_deg())

    def angles_deg(terms: Array) -> Array:
        # The panel's normal, in the camera's axes with the roll taken out.
        lean = complex(*to_panel(terms)[2, :2]) * image_distance * np.exp(1j * roll)
        return np.degrees([np.arctan2(-lean.real, np.hypot(1, lean.imag)), np.arctan(lean.imag)])

    angles = angles_deg(grid.terms)
    slopes = approx_fprime(grid.terms, angles_deg)
    smooth_deg = np.degrees(image_distance * grid.smooth_lean(smooth_error))
    variances = (
        np.diag(slopes @ grid.covariance @ slopes.T) + smooth_deg**2 + (_FOCAL_LENGTH_SD * angles) ** 2
    )
    (yaw_deg, pitch_deg), (yaw_sd_deg, pitch_sd_deg) = angles.tolist(), np.sqrt(variances).tolist()
    distance_mm = focal_length_mm * thin_lens.distance_for(magnification)
    return Skew(yaw_deg, pitch_deg, yaw_sd_deg, pitch_sd_deg, distance_mm, _FOCAL_LENGTH_SD * distance_mm)


def _centroids(frame: Frame, points: Points, sigma_px: float) -> Array:
    """Under a wide window, where coma shifts a point alike at any focus."""
    patches = cut_spots(frame, points.xy_px, 2.5 * sigma_px)
    return windowed_centroids(patches, points.xy_px, sigma_px)[0]
