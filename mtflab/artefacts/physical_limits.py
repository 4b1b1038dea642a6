"""Refuses what no lens can give: an MTF above diffraction and the pixel, or a PSF with negative light."""

from dataclasses import replace

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.core.fourier import diffraction_limit
from mtflab.frames.frame import FULL_COLOUR
from mtflab.points.cutouts import Cutouts, radii_px
from mtflab.results.budget import widened
from mtflab.results.mtf import MtfField
from mtflab.results.psfs import PsfSet
from mtflab.results.result import Measurement
from mtflab.results.terms import Term

# Each errs towards a sharper image than any real camera gives.
_SHORTEST_UM = {"red": 0.56, "green": 0.5, "blue": 0.42, "mono": 0.45}
_F_NUMBER_SHARE, _FASTEST = 0.85, 0.7  # marked stops are rounded, and a T-stop is slower than its f-number
_PIXEL_APERTURE = 0.5
_LEAST_EXCESS, _MOST_EXCESS, _EXCESS_SDS = 0.03, 0.1, 2
_LEAST_SHARE = 0.1  # of the field
_MOST_UNDERSHOOT, _RING_SDS = 0.04, 3
_RING_REACH_PX, _MOST_POINTS = 12, 200


def checked_possible(measurement: Measurement) -> Measurement:
    """Raises `InputError`, unless so little is amiss that the f-number alone may be wrong."""
    psfs = measurement.psfs
    # The paper's recipe keeps only what lies above a threshold.
    if psfs and psfs.pattern != FULL_COLOUR and (undershoot := _undershoot(psfs)) > _MOST_UNDERSHOOT:
        raise InputError(
            f"The points have dark rings that hold {undershoot:.0%} of their light, so the frames were "
            "sharpened. Give the RAW files, or export them with no sharpening."
        )
    channel = leading_channel(measurement.fields)
    field, f_number = measurement.fields[channel], measurement.f_number
    if not np.isfinite(field.value).any():
        raise InputError(
            f"Every value is too unsure for a chart. Add frames, or expose longer. {Term.ROUNDING.cure}"
        )
    limit = _limit(field, channel, f_number)
    excess = field.value - limit - _EXCESS_SDS * field.sd
    excess = np.quantile(
        np.nan_to_num(excess[np.isfinite(field.value[..., 0])], nan=-1), 1 - _LEAST_SHARE, axis=0
    )
    if excess.max() < _LEAST_EXCESS:
        return measurement
    at = int(np.argmax(excess))
    mtf = float(np.nanquantile(field.value[..., at], 1 - _LEAST_SHARE))
    facts = {"mtf": mtf, "frequency_lp_mm": float(field.frequencies_lp_mm[at]), "limit": float(limit[at])}
    doubt = Doubt(Code.ABOVE_DIFFRACTION, facts)
    if excess.max() > _MOST_EXCESS:
        raise InputError(replace(doubt, f_number=f_number).text)
    fields = {
        name: widened(one, Term.EXCESS, np.maximum(one.value - _limit(one, name, f_number), 0), most_sd=1)
        for name, one in measurement.fields.items()
    }
    return replace(measurement, fields=fields, doubts=(*measurement.doubts, doubt))


def held_to_the_limit(measurement: Measurement) -> Measurement:
    """For an estimate, whose errors are large enough to pass the limit: those values are lowered to it.

    An excess that `checked_possible` doubts is left, since the f-number may be what is wrong.
    """
    if (checked := checked_possible(measurement)) is not measurement:
        return checked
    fields = {
        name: replace(one, value=np.minimum(one.value, _limit(one, name, measurement.f_number)))
        for name, one in measurement.fields.items()
    }
    return replace(measurement, fields=fields)


def _limit(field: MtfField, channel: str, f_number: float | None) -> Array:
    cutoff_lp_mm = 1000 / (_SHORTEST_UM[channel] * _F_NUMBER_SHARE * (f_number or _FASTEST))
    pixel = np.sinc(_PIXEL_APERTURE * field.frequencies_lp_mm * field.geometry.pitch_mm)
    return diffraction_limit(field.frequencies_lp_mm / cutoff_lp_mm) * pixel


def _undershoot(psfs: PsfSet) -> float:
    """The light in the negative rings of the mean PSF, beyond what noise explains."""
    usable = np.flatnonzero(psfs.flags == 0)
    chosen = usable[:: len(usable) // _MOST_POINTS + 1]
    cutouts = Cutouts(psfs.patches[chosen], np.column_stack([psfs.left_px, psfs.top_px])[chosen])
    rings = np.minimum(
        radii_px(cutouts, np.column_stack([psfs.x_px, psfs.y_px])[chosen]), _RING_REACH_PX
    ).astype(int)
    rings += (_RING_REACH_PX + 1) * np.arange(len(chosen))[:, None, None]
    light = np.bincount(rings.ravel(), cutouts.values.ravel(), (_RING_REACH_PX + 1) * len(chosen))
    light = light.reshape(len(chosen), -1)[:, :-1]
    return float(
        -np.minimum(light.mean(axis=0) + _RING_SDS * light.std(axis=0) / len(chosen) ** 0.5, 0).sum()
    )
