"""Turn a merged bracket into one complex OTF per point and channel, ready for the field fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.fourier import ellipse_otf, phasors
from mtflab.points.phases import alias_phases
from mtflab.psf.far_light import far_light
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.positions import Positions
from mtflab.psf.segmentation import Segmentation
from mtflab.results.terms import Term

_LEAST_TRANSFER = 0.25
_PINHOLE_DIAMETER_ERROR = 0.08
_SHIFT_CORRECTION_ERROR = 0.03


@dataclass(frozen=True)
class OtfSamples:
    """The usable points of one channel, from any number of pointings."""

    xy_px: Array  # (point, 2)
    spectra: Array  # complex (point, direction, frequency), aliased; over the point's brightness, not its sum
    noise_sd: Array  # (point,): of a spectrum's value, from the dark noise alone
    phases: Array  # see `alias_phases`
    site_phases: Array  # of the lattice sites: where aliasing is at its worst, it also misplaces the colours
    # Systematic, as shares of the MTF: each (point, direction, frequency). NaN is unmeasurable.
    relative_sds: dict[Term, Array]
    on_lattice: Array  # bool (point,)
    flare_sd: Array  # (point, frequency): from the contrast of light that was counted, and not transformed
    sharpest_mtf: Array  # (point, frequency): whatever the channel, to judge its aliasing by

    @staticmethod
    def joined(parts: list["OtfSamples"]) -> "OtfSamples":
        def join(values: Sequence[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: np.concatenate([one[key] for one in values]) for key in values[0]}
            return np.concatenate(values)

        return OtfSamples(*map(join, zip(*(vars(part).values() for part in parts), strict=True)))


def otf_samples(
    merge: HdrMerge,
    segmentation: Segmentation,
    positions: Positions,
    channel: str,
    holes_px: Array,
    f_number: float | None,
) -> OtfSamples:
    pointing, cycles_px, usable = merge.pointing, merge.cycles_px, segmentation.usable
    offsets_px = positions.channel_offsets_px[channel]
    spectra = merge.of_channel(merge.spectra[usable], channel)
    spectra *= phasors(-(merge.axes[usable] @ offsets_px[..., None]) * cycles_px)
    shares = spectra[:, 0, 0].real / positions.brightness
    scale = positions.brightness * max(float(np.mean(shares)), 1e-6)

    fx, fy = np.moveaxis(merge.axes[usable], -1, 0)[..., None] * cycles_px
    pinhole, larger = (
        ellipse_otf(size * holes_px.T[..., None, None], fx, fy) for size in (1, 1 + _PINHOLE_DIAMETER_ERROR)
    )
    far = far_light(merge, segmentation, channel, f_number)
    spectra[..., 0] += far.light[:, None]
    spectra = spectra / (scale[:, None, None] * np.maximum(pinhole, _LEAST_TRANSFER))

    transfer = merge.core_transfer[usable]
    pinhole_sd = 1 - larger / np.maximum(pinhole, 1e-3)
    site_count = len(pointing.sensor.sites(channel))
    background_variance = merge.background_variance[usable] * site_count / scale**2
    if not pointing.lattice:
        # Faint points count for little in the fit, and scattered ones share little background.
        background_variance[:] = 1 / np.sum(1 / background_variance)
    relative_sds = {
        Term.FAR_LIGHT: far.relative_sd[:, None, None],
        Term.PINHOLE: pinhole_sd,
        Term.BACKGROUND: np.sqrt(background_variance)[:, None, None],
        Term.MOVEMENT: _SHIFT_CORRECTION_ERROR * (1 / np.maximum(transfer, 0.1) - 1),
    }
    measurable = np.minimum.accumulate(transfer * pinhole, axis=-1) > _LEAST_TRANSFER
    centres_px = pointing.centres_px[usable]
    sites_px = pointing.lattice.fitted_px[usable] if pointing.lattice else centres_px
    return OtfSamples(
        centres_px + positions.offsets_px,
        spectra,
        np.sqrt(merge.flux_variance[usable] * site_count / pointing.balance.size) / scale,
        alias_phases(
            centres_px + offsets_px + merge.core_shift_px[usable],
            merge.alias_transfer[usable],
            pointing.sensor.period_px,
        ),
        alias_phases(
            sites_px + merge.core_shift_px[usable], merge.alias_transfer[usable], pointing.sensor.period_px
        ),
        {term: np.where(measurable, sd, np.nan).astype(np.float32) for term, sd in relative_sds.items()},
        np.full(len(centres_px), positions.on_lattice),
        far.contrast_sd,
        sharpest_mtf(merge, usable),
    )


def sharpest_mtf(merge: HdrMerge, usable: Array) -> Array:
    """(point, frequency): the best of either direction, in green and in all colours, which alias least."""
    sensor = merge.pointing.sensor
    gains = np.stack([merge.pointing.balance, sensor.site_mask(leading_channel(sensor.channels))])
    moduli = np.abs(np.tensordot(gains.astype(np.float32), merge.spectra[usable], ([1, 2], [1, 2])))
    return np.max(moduli / np.maximum(moduli[..., :1], 1e-9), axis=(0, 2))
