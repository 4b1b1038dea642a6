"""Reads defocus in a frame: over a whole photograph, or at the panel's central pinholes."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.decoder import COVERAGES, Decoder
from mtflab.defocus.screening import Blank, blanks
from mtflab.defocus.spectra import SpectralFeatures
from mtflab.frames.frame import Frame
from mtflab.points.cutouts import cut_out, tile_sites

_FEWEST_PATCHES = 2000  # with fewer than this side by side, they overlap by half
# Clipping turns a blurred highlight into a sharp edge.
_MOST_CLIPPED_SHARE = 0.001
_BATCH = 64
_LEAST_SHARE = 1e-5  # no one pinhole, with a hot pixel say, may rule a level out


@dataclass(frozen=True)
class DefocusMap:
    """On a grid of patches. Positive defocus: the sensor lies behind the image, so the object is too far."""

    x_px: Array  # (column,): the patches' centres
    y_px: Array  # (row,)
    defocus_um: Array = field(repr=False)  # (row, column), NaN where blank; a size unless `signed`
    intervals_um: Array = field(repr=False)  # (row, column, 68% / 90%, low / high)
    blanks: Array = field(repr=False)  # (row, column) of `Blank`
    signed: bool
    focal_length_mm: float | None

    def __repr__(self) -> str:
        rows, columns = self.blanks.shape
        return f"<DefocusMap: {columns}x{rows} patches, {np.count_nonzero(self.blanks == 0)} read>"

    @property
    def dioptres_per_um(self) -> float:
        """For a subject that is many focal lengths away. NaN where the focal length is unknown."""
        return self.focal_length_mm**-2 if self.focal_length_mm else np.nan

    def medians_um(self) -> Array:
        """(3, 3): of each ninth of the frame. NaN where nothing was read."""
        bands = np.array_split(self.defocus_um, 3)
        parts = [part[np.isfinite(part)] for band in bands for part in np.array_split(band, 3, axis=1)]
        return np.reshape([np.median(part) if part.size else np.nan for part in parts], (3, 3))


def map_frame(frame: Frame, calibration: Calibration) -> DefocusMap:
    system, sensor = calibration.optics.system, frame.sensor
    features, side = calibration.features(sensor.pattern), system.patch_px
    if min(sensor.width_px, sensor.height_px) < side:
        raise InputError(f"{frame.path.name} is smaller than one patch of {side} pixels.")
    step = side if sensor.width_px * sensor.height_px >= _FEWEST_PATCHES * side**2 else side // 2
    # Even, so that every patch begins on the colour filter's first site.
    left, top = ((length - side) % step // 4 * 2 for length in (sensor.width_px, sensor.height_px))
    patches = sliding_window_view(frame.pixels, (side, side))[top::step, left::step]
    black = tile_sites(frame.black.astype(np.float32), side)

    y_px, x_px = (
        start + (side - 1) / 2 + step * np.arange(count)
        for start, count in zip((top, left), patches.shape, strict=False)
    )
    r_mm, phi_deg = sensor.geometry.polar(x_px, y_px[:, None])
    zones = calibration.zone_of(r_mm)
    defocus_um, intervals_um = np.empty(zones.shape), np.empty((*zones.shape, len(COVERAGES), 2))
    reasons = np.empty(zones.shape, np.uint8)

    def read(batch: tuple[int, Array]) -> None:
        index, at = batch[0], tuple(batch[1].T)
        decoder, pixels = calibration.zones[index].decoder, patches[at]
        spectra = features.of_mosaic(pixels - black, phi_deg[at] if features.has_sectors(index) else None)
        estimates = decoder.estimate(spectra)
        defocus_um[at], intervals_um[at] = estimates.mean_um, estimates.intervals_um
        is_clipped = (pixels >= frame.clip_limit).mean(axis=(1, 2)) > _MOST_CLIPPED_SHARE
        found = blanks(decoder, estimates, features.detail(spectra), system.um_per_blur_px)
        reasons[at] = np.where(is_clipped, Blank.CLIPPED, found)

    members = {index: np.argwhere(zones == index) for index in np.unique(zones).tolist()}
    batches = [
        (index, at[start : start + _BATCH])
        for index, at in members.items()
        for start in range(0, len(at), _BATCH)
    ]
    list(map_ahead(read, batches))
    defocus_um[reasons != Blank.READ] = intervals_um[reasons != Blank.READ] = np.nan
    focal_length_mm = frame.shot.focal_length_mm or calibration.optics.identity.focal_length_mm
    return DefocusMap(x_px, y_px, defocus_um, intervals_um, reasons, calibration.signed, focal_length_mm)


def pinhole_defocus_um(
    frame: Frame, centres_px: Array, features: SpectralFeatures, decoder: Decoder
) -> float:
    """The one defocus that the pinholes at `centres_px` share."""
    black = np.broadcast_to(frame.black, (len(centres_px), 2, 2))
    posterior = decoder.posterior(
        features.of_mosaic(cut_out(frame.pixels, centres_px, features.patch_px, black).values)
    )
    logs = np.log(posterior.shares + _LEAST_SHARE).sum(axis=0)
    # Their errors are partly shared, so all of them together count as a few.
    shares = np.exp((logs - logs.max()) / np.sqrt(len(centres_px)))
    best = posterior.levels_um[shares.argmax()]
    shares *= np.abs(posterior.levels_um - best) < 0.1 * decoder.reach_um  # never the mean of both signs
    return float(np.average(posterior.levels_um, weights=shares))
