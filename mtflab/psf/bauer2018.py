"""The recipe of Bauer et al. (2018), supplement 2.3, to the letter: for comparison with published data.

On a bright panel it reads low: demosaicing, two rotations and any movement between frames all blur the PSF,
and the pinhole stays in it. On faint points it reads high, since its threshold cuts their wings off.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.fourier import phasors
from mtflab.frames.frame import CLIPPED_SHARE, COLOURS, FULL_COLOUR, MONO, Sensor
from mtflab.points.cutouts import cut_out, patch_origins, side_for, tile_sites
from mtflab.psf.findings import Findings, MeasuredPointing, flag_notes, join_psfs, require_enough
from mtflab.psf.hdr_merge import corner_statistics
from mtflab.psf.images import bilinear_images
from mtflab.psf.options import METHODS, PsfOptions
from mtflab.psf.pointing import Pointing
from mtflab.psf.regression import regress_psfs
from mtflab.psf.segmentation import SEGMENT_SDS
from mtflab.psf.stack import Stack
from mtflab.results.budget import assembled
from mtflab.results.mtf import Flag, MtfField, MtfSamples, field_frequencies
from mtflab.results.psfs import PsfSet
from mtflab.results.terms import Term
from mtflab.stats.evidence import near_samples
from mtflab.stats.neighbours import nearest

_CHUNK = 128
_LEAST_SYSTEMATIC_SD = 0.02
_POOLED, _NOTEWORTHY_EXCESS = 10, 0.05
_HIGH_NOTE = (
    "This follows the published recipe, whose threshold cuts much light from points as faint or as wide as "
    "these: it reads high, and its margin says by how much. Use the default method to judge a lens."
)
_PROCESSING = "Averaged, demosaiced bilinearly, cut at μ + 4σ of the corners; each colour sums to a third."
_NOTE = (
    "This follows the published recipe, whose demosaicing and rotations blur the PSF: it reads low, most at "
    "high frequencies. Use the default method to judge a lens."
)


class LongestUnsaturated:
    """Each PSF whole from one exposure."""

    def __init__(self, pointing: Pointing, cycles_px: Array) -> None:
        if pointing.sensor.is_x_trans:
            raise InputError(
                "The paper's method demosaics a Bayer pattern, and this is X-Trans. Use the default."
            )
        if not pointing.is_even:
            raise InputError(
                "The paper's method takes every hole to be alike, and this lens crowds them towards its rim, "
                "as a fisheye does. Use the default."
            )
        self.pointing = pointing
        self.side = side_for(pointing.radius_px - 1)
        count, colours = len(pointing.centres_px), len(pointing.sensor.channels)
        self.patches = np.zeros((count, self.side, self.side, colours), np.float32)
        self.found, self._cycles_px = np.zeros(count, bool), cycles_px
        self.contrasts = np.zeros((count, colours, 2, len(cycles_px)))

    def add(self, stack: Stack, is_last: bool) -> None:
        waiting = np.flatnonzero(~self.found)
        for points in np.array_split(waiting, len(waiting) // _CHUNK + 1):
            highest = cut_out(stack.highest, self.pointing.centres_px[points], self.side).values
            points = points[highest.max(axis=(1, 2)) < CLIPPED_SHARE * stack.white]
            if not len(points):
                continue
            black = np.broadcast_to(stack.black * len(stack.registrations), (len(points), 2, 2))
            mosaics = cut_out(stack.total, self.pointing.centres_px[points], self.side, black).values
            for index, channel in enumerate(self.pointing.sensor.channels):
                developed = _demosaic(mosaics / stack.level, self.pointing.sensor.site_mask(channel))
                self.patches[points, :, :, index] = segments = segmented(developed)
                self.contrasts[points, index] = _contrasts(developed, segments, self._cycles_px)
            self.found[points] = True


@dataclass(frozen=True)
class Segments(MeasuredPointing):
    contrasts: Array  # (point, colour, with the threshold and without, frequency)


class PaperMethod:
    plain_average = True

    def __init__(self, sensor: Sensor, options: PsfOptions, f_number: float | None) -> None:
        self._sensor, self._options = sensor, options

    def new_merger(self, pointing: Pointing) -> LongestUnsaturated:
        geometry = self._sensor.geometry
        return LongestUnsaturated(
            pointing, field_frequencies(geometry, self._options.frequencies_lp_mm) * geometry.pitch_mm
        )

    def read(self, merged: LongestUnsaturated, files: list[Path]) -> Segments:
        pointing, side = merged.pointing, merged.side
        origins_px = patch_origins(pointing.centres_px, side)
        size = np.array([pointing.sensor.width_px, pointing.sensor.height_px])
        cut = np.any((origins_px < 0) | (origins_px + side > size), axis=1)
        flags = Flag.SATURATED * ~merged.found + Flag.CUT * cut + Flag.CROWDED * pointing.crowded
        psfs = paper_psfs(merged.patches, origins_px, flags, self._options.pinhole_px(pointing))
        return Segments(psfs, pointing, files, merged.contrasts)

    def fit(self, parts: Sequence[Segments]) -> Findings:
        psfs, contrasts = (
            join_psfs([part.psfs for part in parts]),
            np.concatenate([part.contrasts for part in parts]),
        )
        return paper_findings(psfs, self._sensor, self._options, contrasts)


def segmented(images: Array) -> Array:
    """Less μ in the connected region above μ + 4σ that holds the most light near the middle; 0 elsewhere."""
    mean, sd = (statistic[:, None, None] for statistic in corner_statistics(images))
    segments = np.where(images > mean + SEGMENT_SDS * sd, images - mean, 0)
    down, across = (np.hanning(length) ** 16 for length in images.shape[1:])
    window = np.outer(down, across)
    for segment in segments:
        labels = cv2.connectedComponents((segment > 0).view(np.uint8))[1]
        segment *= labels == np.bincount(labels.ravel(), (segment * window).ravel()).argmax()
    return segments


def _contrasts(images: Array, segments: Array, cycles_px: Array) -> Array:
    """(image, with the threshold and without, frequency), over the segment's sum, as the mean of x and y.

    The second is read along the first's phase, so that noise averages out of it.
    """
    waves = phasors(np.outer(np.arange(images.shape[-1]), cycles_px))
    whole = images - corner_statistics(images)[0][:, None, None]
    cut, uncut = (np.stack([one.sum(axis=1), one.sum(axis=2)], axis=1) @ waves for one in (segments, whole))
    along = (uncut * cut.conj()).real / np.maximum(np.abs(cut), 1e-30)
    return np.stack([np.abs(cut), along], axis=1).mean(axis=2) / np.maximum(cut[:, :1, :1].real, 1e-30)


def paper_psfs(patches: Array, origins_px: Array, flags: Array, pinhole_px: float) -> PsfSet:
    """Normalise segmented (psf, row, column, colour) patches in place, and centre them on green."""
    colours = patches.shape[-1]
    sums = patches.sum(axis=(1, 2), keepdims=True)
    patches /= np.where(sums > 0, sums * colours, np.inf)
    green = patches[..., colours // 2] * colours
    x_px, y_px = (green.sum(axis=axis) @ np.arange(green.shape[3 - axis]) for axis in (1, 2))
    faint = (flags & Flag.SATURATED == 0) & np.any(sums <= 0, axis=(1, 2, 3))
    empty = sums[:, 0, 0, colours // 2] <= 0
    return PsfSet(
        x_px=origins_px[:, 0] + np.where(empty, green.shape[2] / 2, x_px),
        y_px=origins_px[:, 1] + np.where(empty, green.shape[1] / 2, y_px),
        left_px=origins_px[:, 0],
        top_px=origins_px[:, 1],
        patches=patches if colours > 1 else patches[..., 0],
        pattern=FULL_COLOUR if colours == len(COLOURS) else MONO,
        flags=np.asarray(flags + Flag.FAINT * faint, np.uint16),
        flux=sums.sum(axis=(1, 2, 3)),
        shift_covariance_px2=np.zeros((len(patches), 2, 2)),
        pinhole_px=pinhole_px,
        processing=_PROCESSING,
    )


def paper_findings(
    psfs: PsfSet, sensor: Sensor, options: PsfOptions, contrasts: Array | None = None
) -> Findings:
    """The transforms of kernel-regressed PSFs. `contrasts` are those of `Segments`, where they are known."""
    require_enough(psfs.flags)
    geometry = sensor.geometry
    frequencies_lp_mm = field_frequencies(geometry, options.frequencies_lp_mm)
    cycles_px = frequencies_lp_mm * geometry.pitch_mm
    usable = np.flatnonzero(psfs.flags == 0)
    x_px, y_px = psfs.x_px[usable], psfs.y_px[usable]
    nodes_x, nodes_y = geometry.grid()
    evidence = near_samples(np.column_stack([x_px, y_px]), nodes_x.ravel(), nodes_y.ravel(), regular=True)
    near = usable[
        nearest(np.column_stack([x_px, y_px]), _POOLED, np.column_stack([nodes_x.ravel(), nodes_y.ravel()]))
    ]
    fields, samples, reads_high = {}, {}, False
    for channel in options.channels_of(sensor):
        regression = regress_psfs(psfs, geometry, channel, METHODS["paper"])
        value = _mtf(regression.at(nodes_x, nodes_y, radial=True).images, cycles_px)
        value[~evidence] = np.nan
        own = np.full((len(psfs.flags), *value.shape[1:]), np.nan)
        own[usable] = _mtf(bilinear_images(psfs, channel, usable, geometry.polar(x_px, y_px)[1]), cycles_px)
        scatter = np.std(np.diff(own[usable], axis=0), axis=0) / 2**0.5
        samples[channel] = MtfSamples(
            psfs.x_px, psfs.y_px, frequencies_lp_mm, own, own * 0 + scatter, psfs.flags
        )
        excess = np.zeros((len(near), 1, len(cycles_px)))
        if contrasts is not None:
            cut, uncut = np.moveaxis(contrasts[near, sensor.channels.index(channel)].mean(axis=1), 1, 0)
            excess[:, 0] = np.abs(cut - uncut / np.maximum(uncut[:, :1], 1e-3))
            # A few faint points tell it only roughly.
            excess = np.maximum(excess, excess.mean(axis=0))
        reads_high |= bool(np.median(excess.max(axis=-1)) > _NOTEWORTHY_EXCESS)
        fields[channel] = _field(
            geometry, frequencies_lp_mm, value, scatter, excess, len(sensor.sites(channel))
        )
    return Findings(fields, samples, psfs, (_HIGH_NOTE if reads_high else _NOTE, *flag_notes(psfs.flags)))


def _field(
    geometry: Geometry, frequencies_lp_mm: Array, value: Array, scatter: Array, excess: Array, site_count: int
) -> MtfField:
    """The recipe's blur and its threshold's `excess` are not removed, so they are its systematic error."""
    cycles_px = frequencies_lp_mm * geometry.pitch_mm
    demosaic = 1 - np.sin(np.pi * cycles_px) ** 2 * {1: 1, 2: 0.5, 4: 0}[site_count]
    blur = np.maximum(demosaic * np.sinc(cycles_px) ** 2, 0.2)
    systematic = np.hypot(value * (1 / blur - 1), _LEAST_SYSTEMATIC_SD * (cycles_px > 0))
    sds = {Term.NOISE: scatter / 3, Term.RECIPE: np.hypot(systematic, excess)}
    return assembled(geometry, frequencies_lp_mm, value, sds, most_sd=np.inf)


def _mtf(radial_images: Array, cycles_px: Array) -> Array:
    """(image, direction, frequency) of images whose +x points away from the centre."""
    waves = phasors(np.outer(np.arange(radial_images.shape[-1]), cycles_px))
    return np.abs(np.stack([radial_images.sum(axis=2), radial_images.sum(axis=1)], axis=1) @ waves).astype(
        float
    )


def _demosaic(mosaics: Array, mask: Array) -> Array:
    """Bilinear, as `dcraw -q 0`."""
    kernels = {1: np.outer([1, 2, 1], [1, 2, 1]), 2: [[0, 1, 0], [1, 4, 1], [0, 1, 0]], 4: [[4]]}
    kernel = kernels[int(mask.sum())]
    samples = (mosaics * tile_sites(mask, mosaics.shape[1])).astype(np.float32)
    return np.stack([cv2.filter2D(image, -1, np.array(kernel) / 4) for image in samples])
