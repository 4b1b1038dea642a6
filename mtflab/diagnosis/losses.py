"""What each kind of fault costs in MTF, so that unlike faults can be ranked. See docs/methods/answer.md.

A small blur of RMS radius r multiplies the MTF at the frequency f by exp(-(π f r)²).
"""

import math

import numpy as np

from mtflab.core.matching import same_stop
from mtflab.core.thin_lens import defocus_um_per_blur_um
from mtflab.results.figures import main_channel, zone_mean
from mtflab.results.result import Result

# Of a third-order comet: its RMS radius, over the distance from its tip to its centre of gravity.
_COMA_RADIUS = math.sqrt(2 / 3)


def kept_share(radius_um: float, frequency_lp_mm: float) -> float:
    return math.exp(-((math.pi * frequency_lp_mm * radius_um / 1000) ** 2))


def defocus_loss(defocus_um: float, f_number: float, frequency_lp_mm: float, level: float) -> float:
    """`level` is the MTF in focus."""
    return level * (1 - kept_share(defocus_um / defocus_um_per_blur_um(f_number), frequency_lp_mm))


def defocus_costing_um(share: float, f_number: float, frequency_lp_mm: float) -> float:
    """The defocus that takes this share of the MTF."""
    radius_um = 1000 * math.sqrt(-math.log(1 - share)) / (math.pi * frequency_lp_mm)
    return radius_um * defocus_um_per_blur_um(f_number)


def coma_loss(flare_um: float, frequency_lp_mm: float, level: float) -> float:
    """`level` is the MTF with the flare in it."""
    return min(level / max(kept_share(_COMA_RADIUS * flare_um, frequency_lp_mm), 1e-9), 1) - level


def best_level(result: Result, f_number: float | None, zone: str, frequency_lp_mm: float) -> float | None:
    """A zone's MTF, as the mean of both directions, each at the best focus that was measured."""
    means = [
        zone_mean(one.fields[channel], zone, [frequency_lp_mm]).value[:, 0]
        for one in result.measurements
        if (one.f_number == f_number or same_stop(one.f_number, f_number)) and (channel := main_channel(one))
    ]
    best = np.fmax.reduce(means) if means else np.empty(0)
    return float(np.nanmean(best)) if np.isfinite(best).any() else None


def outer_level(result: Result, f_number: float | None, frequency_lp_mm: float) -> float | None:
    """Of the corners, or else as far out as there are figures."""
    levels = (best_level(result, f_number, zone, frequency_lp_mm) for zone in ("corners", "mid-field"))
    return next((level for level in levels if level is not None), None)
