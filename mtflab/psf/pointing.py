"""One pointing of the camera: where its points are, and how wide a window each one gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.frames.frame import COLOURS, MOSAIC_PATTERNS, Frame, FrameInfo, Sensor
from mtflab.points.arrays import array_steps_px
from mtflab.points.cutouts import (
    Cutouts,
    cut_spots,
    edge_distances_px,
    radii_px,
    sum_sites,
    tile_sites,
    windowed_centroids,
)
from mtflab.points.detection import Points, find_points
from mtflab.points.hot_pixels import repair_wings
from mtflab.points.lattice import LatticeFit, fit_lattice
from mtflab.points.noise import dark_noise, is_textured
from mtflab.stats.neighbours import gaps, nearest, nearest_with_distances

TAPER_PX = 3.0  # over which a window falls to nothing at its rim
OWNER_CELL_PX = 4
_USUAL_RADIUS_PX = 56.0
_LARGEST_RADIUS_PX = 160.0
_SMALLEST_RADIUS_PX = 7.0
_RING_GROWTH = 1.4
_MOST_GROWTH_POINTS = 60
_CLEAR_CONTRAST = 30
_FEWEST_POINTS = 3
_NEIGHBOURS = 9
_MOST_LATERAL_COLOUR_PX, _FRINGE_WIDTH_PX = 14.0, 3.0  # at the corner; wide-angle designs reach 8 px
_UNSEEN_HALO_SHARE = 0.001


@dataclass(frozen=True)
class Crop:
    """Where a frame that was cut out of another lies."""

    whole: Geometry
    origin_px: Array  # (2,)


@dataclass(frozen=True)
class Pointing:
    sensor: Sensor
    centres_px: Array  # (point, 2), in the reference frame
    crowded: Array  # bool (point,): something else shines into the window
    lattice: LatticeFit | None  # of the points in `centres_px`
    steps_px: (
        Array | None
    )  # complex (point, 2): to the next points of the lattice, or of any other regular grid
    radii_px: Array  # (point,): of the window over which a PSF is summed. A fisheye's narrow outwards
    sigma_px: float  # of the Gaussian window that locates it
    balance: Array  # one cell: the gains that make every site equally sensitive to this light
    brightness: Array  # (point,): rough, against the mean; 0 for a star that is clipped
    clipped: bool  # whether the reference frame clipped a good part of the points
    crop: Crop | None = None  # where the frames hold only what surrounds a reticle
    pooled_from: Array | None = None  # int (point,): which pointing of a reticle gave each

    @property
    def in_field(self) -> tuple[Geometry, Array]:
        """The whole sensor, and the centres on it."""
        if self.crop:
            return self.crop.whole, self.centres_px + self.crop.origin_px
        return self.sensor.geometry, self.centres_px

    @property
    def panel(self) -> LatticeFit | None:
        """The lattice, if it is one grid all over the frame and not a reticle's."""
        return self.lattice if self.crop is None and self.pooled_from is None else None

    @property
    def is_regular(self) -> bool:
        return self.steps_px is not None

    @property
    def is_even(self) -> bool:
        return self.panel is None or self.panel.is_even

    @cached_property
    def radius_px(self) -> float:
        """Of the widest window."""
        return float(self.radii_px.max())

    @property
    def rims_px(self) -> Array:
        """The radii of sharp windows that would hold as much."""
        return self.radii_px - TAPER_PX / 2

    @property
    def is_cramped(self) -> Array:
        """Which points have cells too narrow for their cores."""
        return (self.radii_px <= _narrowest_px(self.sigma_px)) & (not self.is_even)

    def may_be_fringe(self, points: Array, columns: Array, rows: Array) -> Array:
        """Which pixels may hold a red or blue core of these points, moved by lateral colour."""
        (geometry, field_px), period = self.in_field, self.sensor.period_px
        centres = self.centres_px[points] @ [1, 1j]
        outwards = field_px[points] @ [1, 1j] - complex(*geometry.centre_px)
        offsets = (columns + 1j * rows - centres) * np.exp(-1j * np.angle(outwards))
        reach_px = _FRINGE_WIDTH_PX + _MOST_LATERAL_COLOUR_PX * np.abs(outwards) / geometry.corner_px
        is_leading = self.sensor.site_mask(leading_channel(self.sensor.channels), (period, period)) > 0
        is_near = (np.abs(offsets.real) < reach_px) & (np.abs(offsets.imag) < _FRINGE_WIDTH_PX)
        return is_near & ~is_leading[rows % period, columns % period]

    @cached_property
    def owners(self) -> Array:
        """For each coarse cell of the sensor, the point whose window holds it, or -1."""
        shape = [length // OWNER_CELL_PX + 1 for length in (self.sensor.height_px, self.sensor.width_px)]
        owners = np.full(shape, -1, np.int32)
        cells = (self.centres_px // OWNER_CELL_PX).astype(int).tolist()
        # Windows of scattered points overlap, so the cores are drawn last.
        for reach_px in (self.radii_px, np.minimum(self.radii_px, 2 * self.sigma_px + OWNER_CELL_PX)):
            for point, (cell, radius_px) in enumerate(zip(cells, reach_px.tolist(), strict=True)):
                cv2.circle(owners, cell, round(radius_px / OWNER_CELL_PX), (point,), cv2.FILLED)
        return owners


def core_patches(frame: Frame, centres_px: Array, sigma_px: float, radius_px: float) -> Cutouts:
    return cut_spots(frame, centres_px, min(3.5 * sigma_px, radius_px) + 1 + frame.sensor.period_px)


def choose_reference(
    ladder: Sequence[FrameInfo],
    read: Callable[[FrameInfo], Frame | None],
    locate: Callable[[Frame, Points], Pointing | None] | None = None,
) -> Pointing | None:
    """The pointing shown by a bracket, given one frame of each exposure, longest first.

    The middle one nearly always serves. A longer one is tried if the faintest points barely show.
    """
    middle = (len(ladder) - 1) // 2
    best: Pointing | None = None
    for index in [*range(middle, -1, -1), *range(middle + 1, len(ladder))]:
        if best is not None and index > middle:
            break
        frame = read(ladder[index])
        if frame is None or not len(points := find_points(frame)):
            continue
        if (pointing := (locate or frame_points)(frame, points)) is None:
            continue
        if not pointing.is_regular and (len(points) < _FEWEST_POINTS or is_textured(frame.pixels)):
            continue  # highlights in a photograph
        if best is not None and (
            (best.lattice and not pointing.lattice) or len(pointing.centres_px) <= len(best.centres_px)
        ):
            break
        best = pointing
        if np.quantile(points.contrast, 0.02) > _CLEAR_CONTRAST:
            break
    return best


def frame_points(frame: Frame, found: Points) -> Pointing:
    sensor = frame.sensor
    lattice = fit_lattice(found.x_px, found.y_px, sensor.width_px, sensor.height_px)
    points = found[lattice.on_lattice] if lattice else found
    size_px = float(np.quantile(points.size_px, 0.9 if lattice else 0.5))
    array_px = None if lattice else array_steps_px(points)
    if lattice or array_px is not None:
        # Points cut by the frame's edge seem nearer to their neighbours than their sites are.
        sites_px = lattice.fitted_px[lattice.on_lattice] if lattice else points.xy_px
        narrow_px = float(np.quantile(gaps(sites_px), 0.05 if lattice else 0.25))
        radius_px = lattice_radius_px(
            lattice.spacing_px if lattice and not lattice.is_even else narrow_px, size_px
        )
    else:
        radius_px = _radius_from_growth(frame, points, size_px)
    sigma_px = locating_sigma_px(size_px, radius_px)
    centres_px, balance = centred(frame, points, sigma_px, radius_px)
    x_px, y_px = centres_px.T
    refitted = fit_lattice(x_px, y_px, sensor.width_px, sensor.height_px) if lattice else None
    windows_px = np.full(len(points), radius_px)
    if refitted and lattice and not (refitted.is_even and lattice.is_even):
        windows_px = np.clip(refitted.cell_widths_px / 2, _narrowest_px(sigma_px), radius_px)
    crowded = crowded_points(points, found, windows_px) | (lattice is None and _doubled(points))
    clipped = bool(np.mean(points.peak_fraction > 0.9) > 0.25)
    brightness = points.flux / points.flux.mean() * ((points.peak_fraction < 0.9) | bool(lattice))
    steps_px = (
        refitted.steps_px if refitted else None if array_px is None else np.tile(array_px, (len(points), 1))
    )
    return Pointing(
        sensor, centres_px, crowded, refitted, steps_px, windows_px, sigma_px, balance, brightness, clipped
    )


def _narrowest_px(sigma_px: float) -> float:
    return max(_SMALLEST_RADIUS_PX, 2 * sigma_px)


def lattice_radius_px(gap_px: float, size_px: float) -> float:
    return min(gap_px / 2, max(_USUAL_RADIUS_PX, 6 * size_px), _LARGEST_RADIUS_PX)


def locating_sigma_px(size_px: float, radius_px: float) -> float:
    return min(max(2.5, 1.2 * size_px), radius_px / 2)


def centred(
    frame: Frame, points: Points, sigma_px: float, radius_px: float, balance: Array | None = None
) -> tuple[Array, Array]:
    """The points' centres under the Gaussian window, and the colour balance with which they were found."""
    patches = core_patches(frame, points.xy_px, sigma_px, radius_px)
    balance = _balance(patches.values, points.peak_fraction, frame.sensor) if balance is None else balance
    patches.values[:] *= tile_sites(balance.astype(np.float32), patches.values.shape[1])
    centres_px = windowed_centroids(patches, points.xy_px, sigma_px)[0]
    strayed = np.hypot(*(centres_px - points.xy_px).T) > 2 * sigma_px
    centres_px[strayed] = points.xy_px[strayed]
    return centres_px, balance


def _balance(values: Array, peak_fraction: Array, sensor: Sensor) -> Array:
    balance = np.ones((sensor.period_px,) * 2)
    if sensor.pattern in MOSAIC_PATTERNS:
        totals = sum_sites(
            values[peak_fraction <= max(0.9, np.quantile(peak_fraction, 0.2))], sensor.period_px
        ).sum(axis=0)
        for colour in COLOURS:
            sites = tuple(np.transpose(sensor.sites(colour)))
            # A colour that the light hardly reaches would add only noise.
            balance[sites] = totals.mean() / max(totals[sites].mean(), 0.15 * totals.mean(), 1e-6)
    return np.maximum(balance, 1e-3)


def crowded_points(points: Points, everything: Points, windows_px: Array) -> Array:
    distance, other = nearest_with_distances(everything.xy_px, _NEIGHBOURS, points.xy_px)
    near = (distance > 0) & (distance < windows_px[:, None] + everything.size_px[other])
    return np.any(near & (everything.flux[other] > 0.01 * points.flux[:, None]), axis=1)


def _doubled(points: Points) -> Array:
    """Two stars that were found as one are wider than the stars around them."""
    return points.size_px > 1.5 * np.median(points.size_px[nearest(points.xy_px, _NEIGHBOURS)], axis=1) + 0.7


def _radius_from_growth(frame: Frame, points: Points, size_px: float) -> float:
    """For scattered points, which are mostly faint: as wide as the light of the brightest is seen to reach.

    Each ring is set against the next one out, so that an uneven sky cancels.
    """
    gaps_px = gaps(points.xy_px)
    radius_px = max(_SMALLEST_RADIUS_PX, 4 * size_px)
    noise_sd = dark_noise(frame.pixels).sd
    while True:
        outer_px = _RING_GROWTH**2 * radius_px
        fit = (points.peak_fraction < 0.9) & (gaps_px > outer_px + 2 * size_px)
        fit &= edge_distances_px(points.xy_px, frame.sensor) > outer_px
        chosen = np.flatnonzero(fit)[np.argsort(-points.flux[fit])[:_MOST_GROWTH_POINTS]]
        if not len(chosen):
            return radius_px
        centres_px, flux = points.xy_px[chosen], points.flux[chosen]
        patches = core_patches(frame, centres_px, outer_px, outer_px)
        radii = radii_px(patches, centres_px)
        repair_wings(patches, radii, noise_sd)
        ring, beyond = (
            (radii >= r) & (radii < _RING_GROWTH * r) for r in (radius_px, _RING_GROWTH * radius_px)
        )
        level, sky = (np.mean(patches.values, axis=(1, 2), where=zone) for zone in (ring, beyond))
        area = float(ring.sum(axis=(1, 2)).mean())
        share = float((level - sky) @ flux / (flux @ flux)) * area
        error = noise_sd * (1.5 * area / float(flux @ flux)) ** 0.5
        if share < max(_UNSEEN_HALO_SHARE, 3 * error) or radius_px >= _USUAL_RADIUS_PX:
            return radius_px
        radius_px *= _RING_GROWTH
