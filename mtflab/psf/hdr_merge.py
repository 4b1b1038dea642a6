"""Merge a bracket: every part of every PSF comes from the longest exposure in which it is linear.

Exposures arrive longest first. Each gives the ring that the longer ones clipped, through smooth windows
that sum to one. Their spectra are added after each has been freed of its own frames' shifts, which a
merge of pixels could not do.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.frames.frame import LINEAR_SHARE
from mtflab.points.cutouts import (
    Cutouts,
    cut_out,
    edge_distances_px,
    offsets_px,
    patch_origins,
    radii_px,
    side_for,
    site_moments,
    tile_sites,
)
from mtflab.points.hot_pixels import repair_wings, stand_alone
from mtflab.points.phases import alias_frequencies
from mtflab.psf.fourier import fourier_sums
from mtflab.psf.ground import DarkGround
from mtflab.psf.pointing import OWNER_CELL_PX, TAPER_PX, Pointing
from mtflab.psf.stack import Stack
from mtflab.psf.wings import WingModel, Wings
from mtflab.stats.neighbours import nearest
from mtflab.stats.shrinkage import real_variance, trust

# Sensors bend before they clip. The shortest exposure may go further, as nothing else is left.
LINEAR_FRACTION, LAST_LINEAR_FRACTION = 0.75, LINEAR_SHARE
_WHOLE = -np.inf  # the inner radius of a PSF that has its core
_GUARD_PX, _BLEND_PX = 1.5, 5.0
_NEIGHBOURS = 12
_CHUNK_PIXELS = 600_000


class HdrMerge:
    """All values are in units of the pointing's mean point, so they compare between exposures."""

    def __init__(self, pointing: Pointing, cycles_px: Array, chosen: Array | None = None) -> None:
        """Only the `chosen` points are merged. The light of all is modelled, since it reaches those."""
        self.pointing, self.cycles_px = pointing, cycles_px
        self.chosen = np.ones(len(pointing.centres_px), bool) if chosen is None else chosen
        centres_px = pointing.centres_px
        self._period = period = pointing.sensor.period_px
        count, side = len(centres_px), side_for(pointing.radius_px + 1, period)
        geometry, field_px = pointing.in_field
        self.axes = geometry.contrast_axes(*field_px.T)
        self.patches = Cutouts(
            np.zeros((count, side, side), np.float32), patch_origins(centres_px, side, period)
        )
        # About `centres_px`, as if no frame had moved.
        self.spectra = np.zeros((count, period, period, 2, len(cycles_px)), np.complex64)
        self.moments = np.zeros((count, period, period, 3, 3))
        self.flux_variance = np.zeros(count)
        self.wings = Wings.none(count, pointing.balance.shape)  # from the exposure that gave each rim
        self.background_variance = np.zeros(count)  # of one site's flux; neighbours share this error
        # Of the exposure that gave each core.
        self.core_noise_sd = np.zeros(count)
        self.core_shift_px = np.zeros((count, 2))
        self.core_shift_covariance_px2 = np.zeros((count, 2, 2))
        self.core_transfer = np.ones((count, 2, len(cycles_px)))
        self.alias_transfer = np.ones((count, len(alias_frequencies(period))), complex)
        self.corner_mean, self.corner_sd = np.zeros(count), np.zeros(count)

        self._neighbours = nearest(centres_px, _NEIGHBOURS)
        self._inner_px = np.full(count, np.inf)
        self._ring_flux = np.full(count, np.nan)
        self.ground, self._wing_model = DarkGround(pointing), WingModel(pointing)
        self.core_px = self._wing_model.core_px

    @property
    def whole(self) -> Array:
        """Which PSFs have an unclipped core."""
        return self._inner_px == _WHOLE

    def of_channel(self, by_site: Array, channel: str) -> Array:
        """Sums (point, row, column, ...) over the sites of one channel."""
        rows, columns = np.transpose(self.pointing.sensor.sites(channel))
        return by_site[:, rows, columns].sum(axis=1)

    def add(self, stack: Stack, is_last: bool) -> None:
        inner_px = np.minimum(self._inner_radii(stack, is_last), self._inner_px)
        inner_px[~self.chosen] = np.inf
        gaining = np.flatnonzero(inner_px < self._inner_px)
        if not len(gaining):
            return
        banding_sd = self.ground.clear(stack)
        outermost = gaining[self._inner_px[gaining] == np.inf]
        wings = self._wing_model.fit(stack) if len(outermost) else None
        levels, level_sd = (wings.level, wings.level_sd) if wings else self._wing_model.levels(stack)
        level_sd = np.hypot(level_sd, banding_sd)
        gains = self._gains(stack, levels, gaining)
        if self.ground.veil:
            self.ground.veil.match(gains[gaining[inner_px[gaining] == _WHOLE]])
        if wings:
            self.wings.take(wings, outermost, gains[outermost])
        reach_px = np.minimum(self._inner_px + _BLEND_PX, self.pointing.radii_px)
        merge = partial(self._merge, stack, levels, gains, inner_px)
        for _ in map_ahead(merge, _chunks(gaining, reach_px)):
            pass
        area = np.pi * (reach_px[gaining] ** 2 - np.maximum(inner_px[gaining], 0) ** 2)
        self.background_variance[gaining] += (
            level_sd[gaining] * area / self._period**2 / gains[gaining]
        ) ** 2
        self._inner_px = inner_px
        unfinished = gaining[np.isfinite(inner_px[gaining])]
        if not is_last:
            self._ring_flux[unfinished] = self._rings(stack, levels, unfinished) / gains[unfinished]

    def _inner_radii(self, stack: Stack, is_last: bool) -> Array:
        """How far out each PSF is too bright in this exposure: `_WHOLE` for nowhere, inf for everywhere."""
        pointing, black = self.pointing, float(stack.black.max())
        limit = black + (LAST_LINEAR_FRACTION if is_last else LINEAR_FRACTION) * (stack.white - black)
        lit = np.flatnonzero(stack.highest.max(axis=1) > int(limit))
        rows, columns = np.divmod(np.flatnonzero(stack.highest[lit] > int(limit)), pointing.sensor.width_px)
        rows = lit[rows]
        owners = pointing.owners[rows // OWNER_CELL_PX, columns // OWNER_CELL_PX]
        rows, columns, owners = rows[owners >= 0], columns[owners >= 0], owners[owners >= 0]
        centres_px = pointing.centres_px + stack.mean_shifts_px(pointing.centres_px)
        distance_px = np.hypot(columns - centres_px[owners, 0], rows - centres_px[owners, 1])
        real = ~stand_alone(stack.highest, rows, columns, black, distance_px)
        real[~real] = pointing.may_be_fringe(owners[~real], columns[~real], rows[~real])
        inner_px = np.full(len(centres_px), _WHOLE)
        np.maximum.at(inner_px, owners[real], distance_px[real] + _GUARD_PX)
        if pointing.lattice and not is_last:
            # Whether a sharp PSF clips depends on where it falls in the colour cell. Neighbours decide
            # together, or the choice of exposure would sort PSFs by their aliasing.
            inner_px = np.maximum(inner_px, np.sort(inner_px[self._neighbours], axis=1)[:, -2])
        return np.where(inner_px + 2 * _BLEND_PX > pointing.radii_px, np.inf, inner_px)

    def _gains(self, stack: Stack, levels: Array, points: Array) -> Array:
        """Counts per unit, from rings shared with longer exposures, as shutter times are only nominal."""
        gains = np.full(len(self._inner_px), stack.level)
        shared = points[self._ring_flux[points] > 0]
        if not len(shared):
            return gains
        before = self._ring_flux[shared]
        ratios = self._rings(stack, levels, shared) / before
        area = 2 * np.pi * (self._inner_px[shared] + _BLEND_PX) * _BLEND_PX
        noise_variance = stack.noise_sd**2 * area / before**2
        clearest = noise_variance <= np.median(noise_variance)
        common = float(np.median(ratios[clearest]))
        if common <= 0:
            return gains
        # A flickering lamp lights the rows unequally, so each point keeps what its ring shows for sure.
        own = (ratios - common) * trust(
            real_variance(ratios[clearest], noise_variance[clearest]), noise_variance
        )
        gains[:] = common
        gains[shared] += np.clip(own, -0.3 * common, 0.3 * common)
        return gains

    def _rings(self, stack: Stack, levels: Array, points: Array) -> Array:
        """The counts just outside each point's inner radius."""
        counts = np.zeros(len(self._inner_px))

        def measure(chunk: tuple[Array, float]) -> None:
            patches, _, radii = self._cut(stack, levels, *chunk)
            inner_px = self._inner_px[chunk[0]]
            ring = _rise(radii, inner_px, _BLEND_PX) - _rise(radii, inner_px + _BLEND_PX, _BLEND_PX)
            counts[chunk[0]] = np.einsum("pij,pij->p", patches.values, ring)

        for _ in map_ahead(measure, _chunks(points, self._inner_px + 2 * _BLEND_PX)):
            pass
        return counts[points]

    def _cut(
        self, stack: Stack, levels: Array, points: Array, reach_px: float
    ) -> tuple[Cutouts, Array, Array]:
        """Clean patches, the points' centres in this exposure, and each sample's distance from them."""
        reference_px = self.pointing.centres_px[points]
        patches = cut_out(stack.total, reference_px, side_for(reach_px + 1, self._period), levels[points])
        centres_px = reference_px + stack.mean_shifts_px(reference_px)
        radii = radii_px(patches, centres_px)
        repair_wings(
            patches,
            radii,
            stack.noise_sd,
            spared=lambda which, *pixels: self.pointing.may_be_fringe(points[which], *pixels),
        )
        return patches, centres_px, radii

    def _continue_slope(self, patch: Cutouts, point: int) -> None:
        """The level is the background's mean over a whole window, so its slope must go on off the sensor."""
        sensor, side = self.pointing.sensor, patch.values.shape[1]
        x, y = patch.origins_px[0, :, None] + np.arange(side)
        off_sensor = ~np.outer((y >= 0) & (y < sensor.height_px), (x >= 0) & (x < sensor.width_px))
        (dx,), (dy,) = offsets_px(patch, self.pointing.centres_px[point, None])
        per_x, per_y = tile_sites(np.moveaxis(self.wings.slopes[point], -1, 0), side)
        patch.values[0] += off_sensor * (per_x * dx + per_y * dy[:, None])

    def _window(self, radii: Array, points: Array, inner_px: Array, outer_px: Array) -> Array:
        """The ring between two radii of each point, tapered at the rim of its whole window."""
        window = _rise(radii, self.pointing.radii_px[points], -TAPER_PX)
        if np.all(inner_px == _WHOLE) and np.all(outer_px == np.inf):
            return window
        return window * (_rise(radii, inner_px, _BLEND_PX) - _rise(radii, outer_px, _BLEND_PX))

    def _merge(
        self, stack: Stack, levels: Array, gains: Array, inner_px: Array, chunk: tuple[Array, float]
    ) -> None:
        points, pointing = chunk[0], self.pointing
        patches, centres_px, radii = self._cut(stack, levels, *chunk)
        values, reference_px = patches.values, pointing.centres_px[points]
        values /= gains[points, None, None].astype(np.float32)
        first = self._inner_px[points] == np.inf
        if first.any():
            self.corner_mean[points[first]], self.corner_sd[points[first]] = corner_statistics(values[first])
        for index in np.flatnonzero(edge_distances_px(reference_px, pointing.sensor) < chunk[1]):
            self._continue_slope(Cutouts(*(part[index, None] for part in patches)), points[index])

        window = self._window(radii, points, inner_px[points], self._inner_px[points])
        values *= window
        margin = (self.patches.values.shape[1] - values.shape[1]) // 2
        middle = slice(margin, margin + values.shape[1])
        if first.all():
            self.patches.values[points, middle, middle] = values
        else:
            self.patches.values[points, middle, middle] += values

        offsets, axes = offsets_px(patches, centres_px), self.axes[points]
        frequencies = (axes[:, :, None, :] * self.cycles_px[:, None]).reshape(len(points), -1, 2)
        transfer = stack.transfer(reference_px, frequencies).reshape(len(points), 2, -1)
        # Where the shifts wiped a frequency out, nothing can be restored; `core_transfer` says so.
        restoring = transfer.conj() / np.maximum(np.abs(transfer), 0.1) ** 2
        self.spectra[points] += (
            fourier_sums(values, *offsets, axes, self.cycles_px, self._period) * restoring[:, None, None]
        )
        self.moments[points] += site_moments(values, *offsets, pointing.sigma_px, self._period)
        noise_sd = stack.noise_sd / gains[points]
        self.flux_variance[points] += noise_sd**2 * np.einsum("pij,pij->p", window, window)

        self.core_noise_sd[points] = noise_sd
        self.core_shift_px[points] = centres_px - reference_px
        self.core_shift_covariance_px2[points] = stack.shift_covariance_px2(reference_px)
        self.core_transfer[points] = np.abs(transfer)
        self.alias_transfer[points] = stack.transfer(reference_px, alias_frequencies(self._period)[None])


def corner_statistics(values: Array) -> tuple[Array, Array]:
    """μ and σ of the four 5x5 corners of each patch (Bauer et al., supplement 2.3)."""
    ends = np.r_[:5, -5:0]
    corners = values[:, ends][:, :, ends]
    return corners.mean(axis=(1, 2)), corners.std(axis=(1, 2))


def _rise(radii_px: Array, start_px: Array, length_px: float) -> Array:
    """A smooth step from 0 at each point's `start_px` to 1 `length_px` further out."""
    if np.all(start_px == start_px[0]) and np.isinf(start_px[0]):
        return np.full((1, 1, 1), start_px[0] < 0, np.float32)
    along = radii_px - start_px[:, None, None].astype(np.float32)
    along *= np.float32(1 / length_px)
    np.clip(along, 0, 1, out=along)
    step = 3 - 2 * along
    step *= along
    step *= along
    return step


def _chunks(points: Array, reach_px: Array) -> Iterator[tuple[Array, float]]:
    """Points of like reach, few enough to stay in the cache, with the longest reach among them."""
    points = points[np.argsort(-reach_px[points], kind="stable")]
    while len(points):
        reach = float(reach_px[points[0]])
        count = max(_CHUNK_PIXELS // side_for(reach + 1) ** 2, 1)
        yield points[:count], reach
        points = points[count:]
