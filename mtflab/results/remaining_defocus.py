"""What a defocus, such as a focus search leaves, does to the uncertainty of the MTF."""

from collections.abc import Mapping

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.thin_lens import defocus_um_per_blur_um
from mtflab.results.budget import widened
from mtflab.results.focus import FocusCurve
from mtflab.results.mtf import MtfField
from mtflab.results.terms import Term

_BEST_QUANTILE = 0.98
_DEFOCUS_SHARE = 0.5  # of what a place loses against the field's best, in the logarithm
_LEAST_MTF = 0.02


def defocus_sds(
    fields: Mapping[str, MtfField], f_number: float, defocus_um: Array | float
) -> dict[str, Array]:
    """By channel, what a defocus may do to each value. It broadcasts to (row, column, direction, frequency).

    Near its peak, MTF falls as exp(-x²), where x is π times the frequency times the defocus's RMS radius.
    A place that is off its own peak by x0 therefore changes by 2 x0 x + x². Without a sweep x0 is unknown,
    so it is taken from how far that place falls short of the best of the field.
    """
    radius_mm, sds = defocus_um / defocus_um_per_blur_um(f_number) / 1000, {}
    for name, share in _shares_of_best(fields).items():
        x = np.pi * fields[name].frequencies_lp_mm * radius_mm
        x0 = np.sqrt(-_DEFOCUS_SHARE * np.log(np.minimum(share, 1)))
        sds[name] = np.maximum(fields[name].value, _LEAST_MTF) * -np.expm1(-np.hypot(2 * x0 * x, x**2))
    return sds


def with_remaining_defocus(
    fields: Mapping[str, MtfField], f_number: float | None, curve: FocusCurve
) -> dict[str, MtfField]:
    """Widens each channel's field by what the defocus may do to it."""
    if not (fields and f_number and curve.frequency_lp_mm) or curve.defocus_um is None:
        return dict(fields)
    sds = defocus_sds(fields, f_number, np.hypot(curve.defocus_um, curve.defocus_sd_um or 0))
    if f_number == curve.f_number:  # the search saw the centre's own slope, which a halo can make steep
        for name, share in _shares_of_best(fields).items():
            felt = np.minimum(fields[name].frequencies_lp_mm / curve.frequency_lp_mm, 1) ** 2
            sds[name] = np.maximum(sds[name], (curve.mtf_error or 0) * felt * share)
    return {name: widened(field, Term.FOCUS, sds[name]) for name, field in fields.items()}


def _shares_of_best(fields: Mapping[str, MtfField]) -> dict[str, Array]:
    values = {name: np.maximum(one.value, _LEAST_MTF) for name, one in fields.items()}
    best = np.max(
        [np.quantile(np.nan_to_num(one), _BEST_QUANTILE, axis=(0, 1, 2)) for one in values.values()], axis=0
    )
    return {name: one / np.maximum(best, _LEAST_MTF) for name, one in values.items()}
