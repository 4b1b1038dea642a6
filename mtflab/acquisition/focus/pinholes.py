"""Reads the blur of the central pinholes, fast enough to steer the bench between two frames."""

import numpy as np
from scipy.spatial import KDTree

from mtflab.acquisition.focus.blur import COLOURS, FREQUENCY_SHARES, USUAL_CYCLES_PER_PX, CentreBlur
from mtflab.acquisition.spots import Spots, cut_spots, spacing_px, whole_points
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.fourier import disc_otf
from mtflab.frames.frame import Frame
from mtflab.points.cutouts import cut_out, offsets_px, radii_px, side_for, windowed_centroids
from mtflab.points.detection import Points, find_points

_CENTRAL_COUNT = 16
_MOST_COUNT = 48
_CENTRAL_SHARE = 0.12  # of the way to the corner. Points beyond the first 16 are taken only this far out
_FEWEST_POINTS = 4
_FIRST_REGION_PX = 768
_LEAST_SPACING_PX = 12
_MOST_REACH_PX = 80
_LEAST_WINDOW_PX = 10  # for MTF, so that all sharp frames count the same light
_LEAST_CENTROID_SIGMA_PX = 3.0
_OUTLIER_MEDIANS = 5
_LEAST_HOLE_OTF = 0.5  # to divide by less would mostly raise the noise
_COLOUR_MARGIN_PX, _GROUND_PX = 2, 10
_ROOM_PER_REACH = 0.45  # a disc is 1.41 RMS radii out, and needs a dark ring around it
_RING_SDS = 3
_HOT_PIXEL_RADIUS_PX = 0.4
_MOST_SPACING_SCATTER = 0.12  # of the distances between neighbours. Random points have 0.35
_LEAST_PX2 = 0.08  # what is left of a sharp spot's aliasing in the mean square radius of 16
_ALIAS_RIDGE = 0.01  # a spot's noise in MTF over the most that aliasing does to it, squared


def read_pinholes(
    frame: Frame, cycles_per_px: float = USUAL_CYCLES_PER_PX, hole_per_spacing: float = 0.0
) -> CentreBlur | None:
    """None for what only passes for spots: hot pixels, and the patches where discs overlap.

    The holes' own size is divided out of the MTF.
    """
    if (found := central_points(frame)) is None:
        return None
    points, spacing = found
    reach_px = int(min(spacing / 2 - 2, _MOST_REACH_PX))
    centres_px = _centres_px(frame, points, reach_px)
    spots = cut_spots(frame, centres_px, reach_px, leading_channel(frame.sensor.channels))
    rings = _rings(spots, reach_px)
    extent_px = _extent_px(*rings[::2])
    ring_flux, ring_moment, ring_noise_sd = (one[:extent_px] for one in rings)
    flux = float(ring_flux.sum())
    if extent_px >= reach_px or flux <= 0 or ring_moment.sum() <= _HOT_PIXEL_RADIUS_PX**2 * flux:
        return None
    square_px2, scatter_px2 = _pooled_square_px2(spots.within(extent_px))
    square_px2 = max(square_px2, _HOT_PIXEL_RADIUS_PX**2)
    # The background's own error adds about as much again.
    noise_px2 = 1.5 * np.linalg.norm(ring_noise_sd * ((np.arange(extent_px) + 0.5) ** 2 - square_px2)) / flux
    mtf, mtf_sd = _pooled_mtf(spots.within(max(extent_px, _LEAST_WINDOW_PX)), cycles_per_px)
    colour_px2 = None
    if set(COLOURS) <= set(frame.sensor.channels):
        window_px = min(extent_px + _COLOUR_MARGIN_PX, reach_px)
        others = (cut_spots(frame, centres_px, min(window_px + _GROUND_PX, reach_px), one) for one in COLOURS)
        green_px2, *others_px2 = (_pooled_square_px2(one.within(window_px))[0] for one in (spots, *others))
        colour_px2 = np.array(others_px2) - green_px2
    apart_px = KDTree(points.xy_px).query(points.xy_px, 2)[0][:, 1]
    is_regular = bool(np.quantile(np.abs(apart_px / spacing - 1), 0.6) < _MOST_SPACING_SCATTER)
    hole = np.maximum(
        disc_otf(is_regular * hole_per_spacing * spacing, cycles_per_px * FREQUENCY_SHARES), _LEAST_HOLE_OTF
    )
    return CentreBlur(
        square_px2,
        float(np.hypot(max(noise_px2, scatter_px2), _LEAST_PX2)),
        mtf / hole,
        mtf_sd / hole,
        room_px=_ROOM_PER_REACH * (reach_px - 2),
        peak_fraction=float(np.sort(spots.peak_fractions)[-2]),  # the highest may be a hot pixel in a core
        flux=flux,
        colour_px2=colour_px2,
        is_regular=is_regular,
        elongation_px2=_pooled_elongation_px2(spots.within(extent_px)),
    )


def central_points(frame: Frame) -> tuple[Points, float] | None:
    """With their spacing. Searches the least region that holds enough, which saves most of the time."""
    width, height = frame.sensor.width_px, frame.sensor.height_px
    side = _FIRST_REGION_PX
    while True:
        across, down = min(side, width), min(side, height)
        region = ((width - across) // 2, (height - down) // 2, across, down)
        points = find_points(frame, region)
        if len(points) >= _FEWEST_POINTS:
            # A half-blocked pinhole would only add noise, and two that were taken for one would mislead.
            points = points[points.flux > 0.3 * np.quantile(points.flux, 0.75)]
            points = points[points.size_px < 1.5 * np.median(points.size_px) + 2]
        spacing = spacing_px(points) if len(points) >= _FEWEST_POINTS else 0.0
        points = whole_points(points, region, min(spacing / 2, _MOST_REACH_PX))
        is_whole_frame = side >= max(width, height)
        if spacing >= _LEAST_SPACING_PX and len(points) >= (
            _FEWEST_POINTS if is_whole_frame else _CENTRAL_COUNT
        ):
            distances = np.hypot(points.x_px - width / 2, points.y_px - height / 2)
            central = np.sum(distances < _CENTRAL_SHARE * np.hypot(width, height) / 2)
            return points[np.argsort(distances)[: np.clip(central, _CENTRAL_COUNT, _MOST_COUNT)]], spacing
        if is_whole_frame:
            return None
        side *= 2


def _centres_px(frame: Frame, points: Points, reach_px: int) -> Array:
    """From all colours, since a sharp spot's centroid in one colour snaps to that colour's sites."""
    sigma_px = max(1.5 * float(np.median(points.size_px)), _LEAST_CENTROID_SIGMA_PX)
    period = frame.sensor.period_px
    side = side_for(min(2.5 * sigma_px, reach_px), period)
    pixels = frame.pixels if frame.pixels.ndim == 2 else frame.pixels[..., 1]
    cutouts = cut_out(pixels, points.xy_px, side, np.zeros((len(points), period, period)))
    values, is_ground = cutouts.values, radii_px(cutouts, points.xy_px) > side / 2
    for channel in frame.sensor.channels if frame.pixels.ndim == 2 else ["green"]:
        sites = frame.sensor.site_mask(channel, (side, side)) > 0
        own = values[:, sites] - np.median(values[is_ground & sites])
        values[:, sites] = own / max(own.mean(), 1e-3)
    centres_px = windowed_centroids(cutouts, points.xy_px, sigma_px)[0]
    # A hot pixel can drag it much farther than the detector errs.
    shifts_px = np.hypot(*(centres_px - points.xy_px).T)
    return np.where(shifts_px[:, None] > _OUTLIER_MEDIANS * np.median(shifts_px), points.xy_px, centres_px)


def _pooled_mtf(spots: Spots, cycles_per_px: float) -> tuple[Array, Array]:
    contrasts = [spots.otf(one).real.mean(axis=1) for one in cycles_per_px * FREQUENCY_SHARES]
    return _pooled(spots, np.column_stack(contrasts))


def _pooled_square_px2(spots: Spots) -> tuple[float, float]:
    moments = (spots.patches.values * radii_px(spots.patches, spots.centres_px) ** 2).sum(axis=(1, 2))
    (value,), (sd,) = _pooled(spots, (moments / spots.flux)[:, None])
    return float(value), float(sd)


def _pooled_elongation_px2(spots: Spots) -> complex:
    x_px, y_px = offsets_px(spots.patches, spots.centres_px)
    moments = (spots.patches.values * (x_px[:, None] + 1j * y_px[..., None]) ** 2).sum(axis=(1, 2))
    return complex(*_pooled(spots, np.column_stack([moments.real, moments.imag]) / spots.flux[:, None])[0])


def _pooled(spots: Spots, by_spot: Array) -> tuple[Array, Array]:
    """Means and their sds. A sharp spot's aliasing follows its place among the pixels, and is fitted too."""
    shares = spots.flux / spots.flux.mean()
    x, y = np.cos(np.pi * spots.centres_px.T)
    design = np.column_stack([shares, x * y, *([x * x + y * y - 1] if spots.site_share > 0.3 else [x, y])])
    # Where all spots share one place, the fit cannot tell it, and their mean stands.
    ridge = _ALIAS_RIDGE * np.diag(np.arange(design.shape[1]) > 0)
    values, kept = by_spot * shares[:, None], np.ones(len(shares), bool)
    for _ in range(2):  # the second time without the spots that a hot pixel has spoiled
        inverse = np.linalg.inv(design[kept].T @ design[kept] + ridge)
        fitted = inverse @ design[kept].T @ values[kept]
        residuals = values - design @ fitted
        variance = (residuals[kept] ** 2).sum(axis=0) / max(kept.sum() - len(fitted), 1)
        sizes = np.linalg.norm(residuals, axis=1)
        kept = sizes <= _OUTLIER_MEDIANS * np.median(sizes)
    return fitted[0], np.sqrt(variance * inverse[0, 0])


def _rings(spots: Spots, count: int) -> tuple[Array, Array, Array]:
    """Flux, flux times radius², and the noise in the flux, in rings one pixel wide and for one spot."""
    radii, values = radii_px(spots.patches, spots.centres_px).ravel(), spots.patches.values.ravel()
    rings, spot_count = radii.astype(int), len(spots.centres_px)
    flux, moment, area = (
        np.bincount(rings, weights, count)[:count] for weights in (values, values * radii**2, None)
    )
    noise_sd = spots.noise_sd * np.sqrt(area * spots.site_share)
    return flux / spot_count, moment / spot_count, noise_sd / spot_count


def _extent_px(ring_flux: Array, ring_noise_sd: Array) -> int:
    """Out to the first dark ring beyond most of the light, and a little more for what the noise hides."""
    radii = np.arange(len(ring_flux)) + 0.5
    enclosed = np.cumsum(ring_flux)
    # The wings of diffraction never end, and their far part says nothing about focus.
    faint = ring_flux * radii < 0.04 * enclosed
    dark = (ring_flux < _RING_SDS * ring_noise_sd) | faint
    beyond = dark & (enclosed > 0.8 * np.max(enclosed - _RING_SDS * np.cumsum(ring_noise_sd)))
    edge = int(np.argmax(beyond)) if beyond.any() else len(ring_flux)
    return min(round(1.2 * edge) + 2, len(ring_flux))
