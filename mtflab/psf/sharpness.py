"""The contrasts by which the frames of a pointing, and the pointings of a setting, are compared.

Whole cores can be compared only where neither frame clips them. But a point that is cut off at a level looks
as a longer exposure of it would, so points that are cut off to equal areas compare whatever their exposures.
"""

from functools import partial

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.fourier import disc_otf, phasors
from mtflab.frames.frame import Sensor
from mtflab.points.cutouts import Cutouts, offsets_px, sum_sites, tile_sites
from mtflab.points.phases import alias_phases, coherence
from mtflab.results.psfs import PsfSet
from mtflab.stats.frame_effects import COMPARED_CYCLES_PX, WHOLE, Contrasts, FieldPlaces

_COVERED_SHARES = np.geomspace(0.04, 0.6, 9)  # of the window, by a point that is cut off
CUT_OFF_COLUMNS = np.r_[np.zeros(len(COMPARED_CYCLES_PX)), np.ones(len(_COVERED_SHARES))] > 0
_LEVELS = 0.5 ** np.arange(9)  # of the highest that is linear
_LEAST_LEVEL_SDS = 12
_MOST_CUT_OFF, _MOST_STORED = 250, 1000  # points
_LEAST_SNR = 60
# Of a sharp lens's contrast, where all points fall alike on the pixels. Cutting off sharpens any point.
_ALIASING_SD = np.where(CUT_OFF_COLUMNS, 0.09, 0.03)
# Assumed for real sensors, whose clipped pixels leak a little into their neighbours.
_CUT_OFF_SD = 0.004
# Of the loss to the pinhole and to movement, which a window shows less than in full.
_KNOWN_BLUR_SD, _LEAST_KNOWN_BLUR = 0.05, 0.3
_LEVEL_ERROR_SDS = 0.15  # of the level under a point, where the camera clips its black


def contrasts(
    cores: Cutouts,
    centres_px: Array,
    axes: Array,
    zones: Array,
    nearest: Array,
    sigma_px: float,
    clipped: Array,
    highest: float,
    noise_sd: float,
) -> Contrasts:
    """`highest` is where the `cores` cease to be linear. `nearest` (point, n) are the points, itself among
    them, that must be readable for a point to count: its own peak would select it by its aliasing."""
    read = partial(_windowed, _waves(cores, centres_px, axes, sigma_px), noise_sd)
    area_px = 2 * np.pi * sigma_px**2
    value = np.full((len(axes), 2, len(CUT_OFF_COLUMNS)), np.nan)
    flux = np.full((len(axes), len(CUT_OFF_COLUMNS)), np.inf)
    whole_flux, whole = read(cores.values)
    readable = ~clipped & (whole_flux > _LEAST_SNR * noise_sd * np.sqrt(area_px / 2))
    value[..., ~CUT_OFF_COLUMNS] = np.where(readable[nearest].all(axis=1)[:, None, None], whole, np.nan)
    flux[:, ~CUT_OFF_COLUMNS] = whole_flux[:, None]

    levels = (highest * _LEVELS[highest * _LEVELS > _LEAST_LEVEL_SDS * noise_sd]).astype(np.float32)
    if len(levels) > 1:
        some = slice(_MOST_CUT_OFF)
        cut_flux, cut = read(np.minimum(cores.values[some], levels[:, None, None, None]))
        shares = cut_flux / levels[:, None] / area_px
        # Lower levels would be lost in noise, and higher ones would cut nothing off.
        cutting = levels[:, None] < cores.values[some].max(axis=(1, 2))
        above, weight = _between(np.log(shares), cutting)
        points = np.arange(shares.shape[1])[:, None]
        low, high = (cut[level, points, :, -1] for level in (above, above + 1))
        value[some, :, CUT_OFF_COLUMNS] = (low + weight[..., None] * (high - low)).swapaxes(1, 2)
        flux[some, CUT_OFF_COLUMNS] = cut_flux[above, points]

    offset_sd = _LEVEL_ERROR_SDS * noise_sd * area_px / flux[:, None]
    aliasing_sd = _aliasing_sd(value, centres_px, zones)
    shared_sd = np.sqrt((offset_sd * value) ** 2 + aliasing_sd**2 + _CUT_OFF_SD**2 * CUT_OFF_COLUMNS)
    return Contrasts(value[None].astype(np.float32), shared_sd[None].astype(np.float32))


def stored_contrasts(
    psfs: PsfSet, geometry: Geometry, sigma_px: float, every: bool = False
) -> tuple[Array, Array, Array]:
    """Places, contrasts and their shared sd, of a pointing's usable PSFs under a window that all share."""
    usable = np.flatnonzero(psfs.flags == 0)
    usable = usable if every else usable[:: len(usable) // _MOST_STORED + 1]
    values, xy_px = psfs.patches[usable], np.column_stack([psfs.x_px, psfs.y_px])[usable]
    values = values.sum(axis=-1) if values.ndim == 4 else values
    # Sites that are equally sensitive hardly alias.
    sums = sum_sites(values, Sensor(2, 2, psfs.pattern).period_px).mean(axis=0)
    values = values * tile_sites(sums.mean() / np.maximum(sums, 0.15 * sums.mean()), values.shape[1])
    cores = Cutouts(values, np.column_stack([psfs.left_px, psfs.top_px])[usable])
    axes = geometry.contrast_axes(*xy_px.T)
    value = _windowed(_waves(cores, xy_px, axes, sigma_px), 1e-6, values)[1]
    moved_px2 = np.einsum("pdi,pij,pdj->pd", axes, psfs.shift_covariance_px2[usable], axes)
    known_blur = np.exp(-2 * np.pi**2 * moved_px2[..., None] * COMPARED_CYCLES_PX**2)
    known_blur *= disc_otf(psfs.pinhole_px, COMPARED_CYCLES_PX)
    value = value / np.where(known_blur > _LEAST_KNOWN_BLUR, known_blur, np.nan)
    aliasing_sd = _aliasing_sd(value, xy_px, FieldPlaces.at(geometry, xy_px).zones)
    shared_sd = np.hypot(aliasing_sd, _KNOWN_BLUR_SD * (1 - known_blur) * value)
    return xy_px, value, shared_sd


def _waves(cores: Cutouts, centres_px: Array, axes: Array, sigma_px: float) -> list[Array]:
    """Along x and along y, (point, sample, wave): a Gaussian window, plain and then times each wave."""
    frequencies = (axes[:, :, None] * COMPARED_CYCLES_PX[:, None]).reshape(len(axes), 1, -1, 2)
    frequencies = np.concatenate([0 * frequencies[:, :, :1], frequencies], axis=2)
    return [
        np.exp(-0.5 * (offset[..., None] / np.float32(sigma_px)) ** 2)
        * phasors(offset[..., None] * frequencies[..., axis])
        for axis, offset in enumerate(offsets_px(cores, centres_px))
    ]


def _windowed(waves: list[Array], least_flux: float, values: Array) -> tuple[Array, Array]:
    """The flux under the window, and the modulus by direction and frequency, of the first points."""
    across, down = (part[: values.shape[-3]] for part in waves)
    rows = (values.astype(np.float32, copy=False) @ across.view(np.float32)).view(np.complex64)
    sums = np.einsum("...pik,pik->...pk", rows, down)
    flux = np.maximum(sums[..., 0].real, least_flux)
    return flux, (np.abs(sums[..., 1:]) / flux[..., None]).reshape(*flux.shape, 2, -1)


def _between(log_shares: Array, usable: Array) -> tuple[Array, Array]:
    """(point, share): the last level that covers less than each share, and how far on to the next it lies."""
    wanted = np.log(_COVERED_SHARES)
    above = np.clip(np.sum(log_shares[..., None] < wanted, axis=0) - 1, 0, len(log_shares) - 2)
    points = np.arange(log_shares.shape[1])[:, None]
    low, high = log_shares[above, points], log_shares[above + 1, points]
    inside = (low < wanted) & (wanted <= high) & usable[above, points]
    return above, (wanted - low) / np.where(inside, high - low, np.nan)


def _aliasing_sd(value: Array, centres_px: Array, zones: Array) -> Array:
    """What is left in a zone's mean, by how alike its points fall on the pixels beyond chance."""
    members = zones == np.arange(WHOLE)[:, None]
    counts = np.maximum(members.sum(axis=1, keepdims=True), 1)
    alike = coherence(members @ alias_phases(centres_px) / counts, counts).max(axis=1)[zones, None, None]
    return _ALIASING_SD[: value.shape[-1]] * alike * np.fmax(value, value[:, ::-1]) ** 2
