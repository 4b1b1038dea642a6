"""Segment each merged PSF at μ + 4σ, and flag those that cannot be trusted."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.points.cutouts import Cutouts, edge_distances_px, offsets_px
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.pointing import TAPER_PX
from mtflab.psf.positions import core_flux
from mtflab.results.mtf import Flag

SEGMENT_SDS = 4
_RIM = 0.8
_LEAST_SNR = 12
# On a lattice, as much halo shines into a window as leaves it, so rim light does less harm there.
_MOST_RIM_SHARE, _MOST_LATTICE_RIM_SHARE = 0.02, 0.15
_MOST_CUT_SHARE, _MOST_OFF_SENSOR_SHARE = 0.004, 0.03
_CHUNK = 64


@dataclass(frozen=True)
class Segmentation:
    flags: Array
    flux: Array
    extent_px: Array  # the radius that holds all but a trace of the segment
    rim_share: Array  # of the light, if the outermost fifth of the radius were as bright as the very rim

    @property
    def usable(self) -> Array:
        return self.flags == 0


def segment(merge: HdrMerge) -> Segmentation:
    pointing = merge.pointing
    count = len(pointing.centres_px)
    chunks = (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))
    # A halo that ends just inside the window is whole, so only the last few pixels count as the rim.
    fifth_px, end_px = _RIM * pointing.radii_px, pointing.radii_px - TAPER_PX / 2
    rim_px = np.rint(np.maximum(fifth_px, pointing.radii_px - TAPER_PX - 1)).astype(int)
    to_fifth = np.where(rim_px > fifth_px + 1, (end_px - fifth_px) / np.maximum(end_px - rim_px, 1), 1)
    sums = list(map_ahead(lambda points: _light(merge, points, rim_px[points]), chunks))
    flux, at_rim, segmented = (np.concatenate(parts) for parts in zip(*sums, strict=True))
    per_flux = 1 / np.where(flux > 0, flux, np.inf)
    segmented *= per_flux[:, None]
    most_rim_share = _MOST_LATTICE_RIM_SHARE if pointing.is_regular else _MOST_RIM_SHARE
    core, snr = core_flux(merge)
    # Noise alone passes the threshold here and there, most of all around faint points.
    chance = 2 / np.maximum(snr, 1)
    extent_px = np.argmax(segmented <= (_MOST_CUT_SHARE + chance)[:, None], axis=1)
    to_edge_px = edge_distances_px(pointing.centres_px, pointing.sensor)
    faint = merge.whole & ((snr < _LEAST_SNR) | (flux <= 0) | (core <= 0) | (segmented[:, 0] <= 0))
    # Beyond the core, the wing model stands in for a little light that is off the sensor.
    cut = to_edge_px < np.maximum(
        np.minimum(extent_px, merge.core_px), np.minimum(pointing.radii_px / 2, merge.core_px)
    )
    cut |= merge.wings.off_sensor.sum(axis=(1, 2)) > _MOST_OFF_SENSOR_SHARE * flux
    spills = to_fifth * segmented[np.arange(count), rim_px] > most_rim_share + chance
    flags = (
        Flag.SATURATED * ~merge.whole
        + Flag.FAINT * faint
        + Flag.CROWDED * (pointing.crowded | pointing.is_cramped | (merge.whole & spills))
        + Flag.CUT * cut
    )
    return Segmentation(np.asarray(flags, np.uint16), flux, extent_px, to_fifth * at_rim * per_flux)


def _light(merge: HdrMerge, points: slice, rim_px: Array) -> tuple[Array, Array, Array]:
    """All of it; all from `rim_px` outwards; and the segment's from each whole radius outwards."""
    values = merge.patches.values[points]
    count, side, _ = values.shape
    centres_px = merge.pointing.centres_px[points] + merge.core_shift_px[points]
    dx, dy = offsets_px(Cutouts(values, merge.patches.origins_px[points]), centres_px)
    in_rim = dx[:, None, :] ** 2 >= (np.float32(rim_px[:, None]) ** 2 - dy**2)[:, :, None]
    threshold = merge.corner_mean[points] + SEGMENT_SDS * merge.corner_sd[points]
    above = np.flatnonzero(values > threshold[:, None, None].astype(np.float32))
    point, row, column = np.unravel_index(above, values.shape)
    rings = np.hypot(dx[point, column], dy[point, row]).astype(np.intp) + side * point
    profile = np.bincount(rings, values.ravel()[above], count * side).reshape(count, side)
    flux, at_rim = (one.sum(axis=(1, 2)).astype(float) for one in (values, values * in_rim))
    return flux, at_rim, np.cumsum(profile[:, ::-1], axis=1, dtype=float)[:, ::-1]
