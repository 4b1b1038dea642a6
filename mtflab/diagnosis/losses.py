"""What each kind of fault costs in MTF, so that unlike faults can be ranked. See docs/methods/answer.md.

A small blur of RMS radius r multiplies the MTF at the frequency f by exp(-(π f r)²).
"""

import math

import numpy as np

from mtflab.aberrations.focus_scale import magnification
from mtflab.core.figure_kinds import AXIAL_COMA_KEY
from mtflab.core.matching import same_stop
from mtflab.core.thin_lens import defocus_um_per_blur_um
from mtflab.diagnosis.findings import Finding
from mtflab.diagnosis.readings import headline_frequency
from mtflab.results.figures import main_channel, zone_mean
from mtflab.results.result import Result

# The blur's RMS radius over the measured coma. Traced designs give 0.6 where a halo hides the comet,
# and 2.5 or more without one, so this serves for ranking alone.
_COMA_RADIUS = 1.5
_LUMINANCE_SHARES = {"red": 0.2126, "blue": 0.0722}  # of Rec. 709
_AT_THE_CORNER = ("tilt", "field curvature", "astigmatic difference", "lateral colour")
# The share of each finding's length by which the image is out of focus. Two foci lie on either side.
_DEFOCUSING = {
    "tilt": 1.0,
    "field curvature": 1.0,
    "astigmatic difference": 0.5,
    "longitudinal colour": 1.0,
    "focus setting": 1.0,
    "focus shift": 1.0,
}


def kept_share(radius_um: float, frequency_lp_mm: float) -> float:
    return math.exp(-((math.pi * frequency_lp_mm * radius_um / 1000) ** 2))


def effect_of(finding: Finding, result: Result) -> float | None:
    """The MTF lost at the headline frequency, where the finding is worst. None if it costs no sharpness."""
    frequency, f_number, name = headline_frequency(result), finding.f_number, finding.name
    sizes = {key: abs(one.value) for key, one in finding.figures.items()}
    lengths_um = {key: size for key, size in sizes.items() if key.endswith("_um") and "skew" not in key}
    if sizes and (name == "astigmatism" or name.endswith("asymmetry")):
        return max(sizes.values())
    if name == "focus shift":  # as it would cost the widest aperture: an upper bound
        f_number = min((one.f_number for one in result.measurements if one.f_number), default=None)
    level_of = outer_level if name in _AT_THE_CORNER else centre_level
    if not (lengths_um or name == "veiling glare") or not (level := level_of(result, f_number, frequency)):
        return None
    if name == "veiling glare":
        return level * sizes["percent"] / max(100 - sizes["percent"], 1)
    if name == "decentring":  # the level has the coma in it
        return min(level / max(kept_share(_COMA_RADIUS * sizes[AXIAL_COMA_KEY], frequency), 1e-9), 1) - level
    if name == "lateral colour":  # a shift along one axis, of each colour against green
        return level * _colour_share({key: math.sqrt(2) * um for key, um in lengths_um.items()}, frequency)
    if not (f_number and name in _DEFOCUSING):
        return None
    per_um = 1 / defocus_um_per_blur_um(working_f_number(result, f_number))
    if name == "longitudinal colour":
        return level * _colour_share({key: per_um * um for key, um in lengths_um.items()}, frequency)
    defocus_um = lengths_um["at_corner_um"] if name == "tilt" else max(lengths_um.values())
    return level * (1 - kept_share(_DEFOCUSING[name] * defocus_um * per_um, frequency))


def _colour_share(radii_um: dict[str, float], frequency_lp_mm: float) -> float:
    """What the luminance loses. Each key begins with its colour."""
    return sum(
        _LUMINANCE_SHARES.get(key.partition("_")[0], 0) * (1 - kept_share(radius_um, frequency_lp_mm))
        for key, radius_um in radii_um.items()
    )


def defocus_costing_um(share: float, f_number: float, frequency_lp_mm: float) -> float:
    """The defocus that takes this share of the MTF."""
    radius_um = 1000 * math.sqrt(-math.log(1 - share)) / (math.pi * frequency_lp_mm)
    return radius_um * defocus_um_per_blur_um(f_number)


def working_f_number(result: Result, f_number: float) -> float:
    return f_number * (1 + (magnification(result) or 0))


def centre_level(result: Result, f_number: float | None, frequency_lp_mm: float) -> float | None:
    return _best_level(result, f_number, "centre", frequency_lp_mm)


def _best_level(result: Result, f_number: float | None, zone: str, frequency_lp_mm: float) -> float | None:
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
    levels = (_best_level(result, f_number, zone, frequency_lp_mm) for zone in ("corners", "mid-field"))
    return next((level for level in levels if level is not None), None)
