"""The light of each point that lies outside its window, and how well that is known."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import WAVELENGTHS_UM
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.segmentation import Segmentation
from mtflab.psf.wings import TAIL_ERROR

# Diffraction at f/32 on 4 µm pixels, or a tenth of the light in scatter, makes a tail of 1 px.
_TAIL_TO_HALO_PX = (1.0, 1.8)
# A tail is at least 0.6 as strong near the core as far out. A Gaussian halo gives less, down to 0.16 as it
# widens. At an sd of 0.2, 0.24 and 0.28 cells it gives 0.25, 0.21 and 0.19, and hides 0.13, 0.35 and 0.7 of
# what the tail would. Wider ones are haze, which no cell can tell from its background.
_HALO_TO_TAIL_RATIOS = (0.3, 0.6)
_WIDEST_HALO_RATIO, _HALO_SCALE, _HALO_SHARES = 0.16, 0.016, (0.05, 2.0)
_FLARE_ERROR = 0.15  # some is too faint to be told from the background
# Flare is thin, and a window cuts it off: both leave contrast, up to so many cycles per window radius.
_FLARE_CONTRAST, _FLARE_CYCLES = 0.55, 1.5


@dataclass(frozen=True)
class FarLight:
    light: (
        Array  # (point,): in one channel, in the merge's units. It adds to the sum, and not to the contrast
    )
    relative_sd: Array  # (point,): of the sum
    contrast_sd: Array  # (point, frequency): in MTF, from the contrast that it has after all


def far_light(merge: HdrMerge, segmentation: Segmentation, channel: str, f_number: float | None) -> FarLight:
    """Of the usable points."""
    usable = segmentation.usable
    wings, pointing = merge.wings, merge.pointing
    by_site = np.stack([merge.spectra[..., 0, 0].real, wings.tail, wings.flare + wings.off_sensor], axis=-1)[
        usable
    ]
    inside, tail, flare = merge.of_channel(by_site, channel).T
    # Shares are of all colours' sum, which hardly aliases.
    total = np.maximum(by_site[..., 0].sum(axis=(1, 2)), 1e-9)
    own = total * max(inside.sum() / total.sum(), 1e-6)
    effect, near_effect, noise_sd = (
        one[usable] / total for one in (wings.tail_effect, wings.tail_effect_near, wings.tail_noise_sd)
    )
    tail_px = tail / own * pointing.rims_px[usable]
    real, real_sd = _real_share(tail_px, (near_effect + 1e-9) / (np.maximum(effect - noise_sd, 0) + 1e-9))
    if f_number:
        # No tail is weaker than diffraction's 2λN/π²r. One that reads so is raised, within its own error.
        least_px = 2 * WAVELENGTHS_UM[channel] * f_number / np.pi**2 / pointing.sensor.geometry.pitch_um
        real += np.clip(least_px / np.maximum(tail_px, 1e-9) - 1, 0, TAIL_ERROR)
    flare_share = np.maximum(flare / own, 0)
    sds = [real_sd * effect, noise_sd, _FLARE_ERROR * flare_share]
    contrast = _FLARE_CONTRAST / (
        1 + (np.outer(pointing.radii_px[usable], merge.cycles_px) / _FLARE_CYCLES) ** 2
    )
    return FarLight(
        tail + flare + (real - 1) * effect * own,
        np.linalg.norm(sds, axis=0),
        (flare_share + segmentation.rim_share[usable])[:, None] * contrast,
    )


def _real_share(tail_px: Array, near_over_far: Array) -> tuple[Array, Array]:
    """How much of the light that a fitted tail would hide in the background is there, and the sd of that.

    A round halo that reaches its cell's corners falls there just as a tail does, and hides far less. Only a
    tail goes on rising towards the core, and only a halo is very strong.
    """
    is_tail = np.interp(near_over_far, _HALO_TO_TAIL_RATIOS, [0, 1]) * np.interp(
        tail_px, _TAIL_TO_HALO_PX, [1, 0]
    )
    halo = np.clip(_HALO_SCALE / np.maximum(near_over_far - _WIDEST_HALO_RATIO, 1e-9), *_HALO_SHARES)
    variance = is_tail * TAIL_ERROR**2 + (1 - is_tail) * (halo**2 + is_tail * (1 - halo) ** 2)
    return is_tail + (1 - is_tail) * halo, np.sqrt(variance)
