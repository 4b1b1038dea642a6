"""The default method: Fourier sums of raw samples, fitted over the field. See docs/methods/points.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mtflab.artefacts.inspection import Inspector
from mtflab.artefacts.veil import CountedLight
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.errors import InputError
from mtflab.core.parallel import map_ahead
from mtflab.frames.frame import Sensor
from mtflab.points.cutouts import side_for
from mtflab.psf.aberrations import measure_aberrations
from mtflab.psf.far_light import far_light
from mtflab.psf.field_fit import PointFieldFit, fit_field
from mtflab.psf.findings import Findings, MeasuredPointing, flag_notes, join_psfs, require_enough
from mtflab.psf.ground import GhostAndGlare, with_stray_light
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.options import PsfOptions
from mtflab.psf.otf import OtfSamples, otf_samples
from mtflab.psf.pointing import Pointing
from mtflab.psf.positions import locate, with_wide_colour
from mtflab.psf.segmentation import Segmentation, segment
from mtflab.psf.star_shapes import joined_shapes, star_shapes
from mtflab.psf.sweep_memory import SweepMemory
from mtflab.results.aberrations import Aberrations
from mtflab.results.mtf import Flag, MtfSamples, field_frequencies
from mtflab.results.psfs import PsfSet
from mtflab.results.terms import Term
from mtflab.stats.bases import field_places

_SMALLEST_STORED_RADIUS_PX = 24
_ALIKE = (
    "The points fall alike on the pixels, so their aliasing cannot be told from the lens, and values are "
    f"unsure or blank. {Term.ALIASING.cure}"
)
_PROCESSING = (
    "Raw samples of the merged bracket, less background and hot pixels; not demosaiced or thresholded."
)


@dataclass(frozen=True)
class Spectra(MeasuredPointing):
    otfs: dict[str, OtfSamples]  # of the usable points, by channel; empty if there is none
    aberrations: Aberrations | None
    stray: GhostAndGlare | None
    is_cramped: Array  # bool, for each of `psfs`


class DefaultMethod:
    plain_average = False

    def __init__(
        self,
        sensor: Sensor,
        options: PsfOptions,
        f_number: float | None,
        inspector: Inspector,
        sweep: SweepMemory | None = None,
    ) -> None:
        self._inspector, self._sweep = inspector, sweep
        self._sensor, self._options, self._f_number = sensor, options, f_number
        self._frequencies_lp_mm = field_frequencies(sensor.geometry, options.frequencies_lp_mm)
        self._cycles_px = self._frequencies_lp_mm * sensor.geometry.pitch_mm

    def new_merger(self, pointing: Pointing) -> HdrMerge:
        return HdrMerge(pointing, self._cycles_px, self._sweep.chosen(pointing) if self._sweep else None)

    def read(self, merge: HdrMerge, files: list[Path]) -> Spectra:
        """Segment one pointing's merged PSFs, locate them, and keep their OTFs."""
        segmentation, pinhole_px = segment(merge), self._options.pinhole_px(merge.pointing)
        usable = segmentation.usable
        centres_px = merge.pointing.centres_px + merge.core_shift_px
        otfs, aberrations, stray = {}, None, None
        if usable.any():
            positions = locate(merge, usable)
            centres_px[usable] += positions.offsets_px
            aberrations = measure_aberrations(merge, segmentation, positions, self._f_number)
            stray = self._stray(merge, segmentation)
            if aberrations and aberrations.curves:
                places = field_places(self._sensor.geometry, *centres_px[usable].T)[0]
                positions = with_wide_colour(positions, places, aberrations.curves, merge.pointing.sigma_px)
            holes_px = self._options.holes_px(merge.pointing)[usable]
            working = self._options.working_f_number(self._f_number, merge.pointing)
            otfs = {
                channel: otf_samples(merge, segmentation, positions, channel, holes_px, working)
                for channel in self._options.channels_of(self._sensor)
            }
            if filled := self._inspector.filled:
                for channel, own in otfs.items():
                    colour_px = positions.channel_offsets_px[channel] - positions.offsets_px
                    guessed = filled.guessed_share(centres_px[usable] + colour_px, channel)
                    otfs[channel] = replace(own, noise_sd=np.hypot(own.noise_sd, guessed))
        psfs = _stored_psfs(merge, segmentation, centres_px, pinhole_px)
        return Spectra(
            psfs, merge.pointing, files, otfs, aberrations, stray, merge.pointing.is_cramped[merge.chosen]
        )

    def fit(self, parts: Sequence[Spectra]) -> Findings:
        """One field for each channel, through the points of all pointings."""
        psfs = join_psfs([part.psfs for part in parts])
        require_enough(psfs.flags)
        usable, channels = psfs.flags == 0, list(parts[0].otfs)
        fits = dict(zip(channels, map_ahead(partial(self._fit, parts), channels), strict=True))
        fields = {channel: fit.field for channel, fit in fits.items() if np.isfinite(fit.field.value).any()}
        is_alike = any(fit.poorly_phased for fit in fits.values())
        if leading_channel(channels) not in fields:
            noisy = f"The {usable.sum()} usable points are too few or too noisy for a chart."
            raise InputError(_ALIKE if is_alike else f"{noisy} Add frames, or expose longer.")
        samples = {}
        for channel, fit in fits.items():
            value, sd = np.full((2, len(usable), *fit.values.shape[1:]), np.nan, np.float32)
            value[usable], sd[usable] = fit.values, fit.sd
            flags = psfs.flags.copy()
            flags[np.flatnonzero(usable)[fit.outliers]] = Flag.OUTLIER
            samples[channel] = MtfSamples(psfs.x_px, psfs.y_px, self._frequencies_lp_mm, value, sd, flags)
        beyond = np.concatenate([part.is_cramped for part in parts])
        notes = flag_notes(psfs.flags[~beyond]) + [_ALIKE] * is_alike
        if beyond.any():
            notes.append(
                f"The lens crowds the outermost {beyond.sum()} of {len(beyond)} pinholes too closely to be "
                "measured. Move closer, or turn the camera and add those frames."
            )
        notes += [
            f"The {channel} channel is too unsure for a chart."
            for channel in channels
            if channel not in fields
        ]
        psfs = replace(psfs, flags=np.bitwise_or.reduce([one.flags for one in samples.values()]))
        fullest = max(parts, key=lambda part: np.count_nonzero(part.psfs.flags == 0))
        stars = [star_shapes(part.psfs, part.pointing.balance) for part in parts if not part.pointing.lattice]
        findings = Findings(
            fields, samples, psfs, tuple(notes), fullest.aberrations, stars=joined_shapes(stars)
        )
        return with_stray_light(findings, [part.stray for part in parts if part.stray])

    def _stray(self, merge: HdrMerge, segmentation: Segmentation) -> GhostAndGlare:
        if not merge.ground.veil:
            return GhostAndGlare(merge.ground.ghost_share, None)
        usable, wings, counted = segmentation.usable, merge.wings, {}
        for channel in self._sensor.channels:
            inside, tail, flare = (
                float(merge.of_channel(one[usable], channel).mean())
                for one in (merge.spectra[..., 0, 0].real, wings.tail, wings.flare + wings.off_sensor)
            )
            far = float(far_light(merge, segmentation, channel, self._f_number).light.mean())
            light = max(inside + far, 1e-9)
            counted[channel] = CountedLight(
                light, tail / light * float(merge.pointing.rims_px.mean()), (far - tail - flare) / light
            )
        # All of a point's light feeds the haze, and a soft corner has less of it in the core.
        whole = merge.spectra[..., 0, 0].real + wings.flare + wings.off_sensor
        known = np.where(usable, whole.sum(axis=(1, 2)), np.nan)
        glare = merge.ground.veil.glare(counted, known, self._options.panel.hole_per_spacing)
        return GhostAndGlare(merge.ground.ghost_share, glare)

    def _fit(self, parts: Sequence[Spectra], channel: str) -> PointFieldFit:
        samples = OtfSamples.joined([part.otfs[channel] for part in parts])
        site_count = len(self._sensor.sites(channel))
        is_pooled = parts[0].pointing.pooled_from is not None
        return fit_field(samples, self._sensor.geometry, self._frequencies_lp_mm, site_count, is_pooled)


def _stored_psfs(merge: HdrMerge, segmentation: Segmentation, centres_px: Array, pinhole_px: float) -> PsfSet:
    """Cropped to what the widest PSFs need, which for a sharp lens is a small part of the window."""
    (values, origins_px), chosen = merge.patches, merge.chosen
    extent_px = np.max(segmentation.extent_px[segmentation.usable], initial=0)
    side = min(
        side_for(max(1.5 * extent_px, _SMALLEST_STORED_RADIUS_PX), merge.pointing.sensor.period_px),
        values.shape[1],
    )
    margin = (values.shape[1] - side) // 2
    patches = values[chosen, margin : margin + side, margin : margin + side]
    flux = patches.sum(axis=(1, 2))
    patches /= np.where(flux > 0, flux, np.inf)[:, None, None]
    return PsfSet(
        x_px=centres_px[chosen, 0],
        y_px=centres_px[chosen, 1],
        left_px=origins_px[chosen, 0] + margin,
        top_px=origins_px[chosen, 1] + margin,
        patches=patches,
        pattern=merge.pointing.sensor.pattern,
        flags=segmentation.flags[chosen],
        flux=flux,
        shift_covariance_px2=merge.core_shift_covariance_px2[chosen],
        pinhole_px=pinhole_px,
        processing=_PROCESSING,
    )
