"""A result beside its reference: the same lens, measured by a better method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.identity import COPY, Aspect
from mtflab.core.matching import SAME_ZOOM_POSITION, same_size, same_stop
from mtflab.results import wording
from mtflab.results.mtf import MtfField, MtfValues
from mtflab.results.result import Measurement, Result

# Margins hold about 95% of differences. Neighbouring places err together, so twice the misses are allowed.
_AGREEING_SHARE = 0.9


class Errors(NamedTuple):
    """Result minus reference, over the places, directions and frequencies that both have."""

    mean_absolute: float
    mean: float
    share_within_two_sd: float
    compared: int


@dataclass(frozen=True)
class Match:
    """One aperture and channel that both have. All three fields lie on the result's grid."""

    measurement: Measurement
    channel: str
    estimate: MtfField
    truth: MtfField
    error: MtfField
    errors: Errors


def compare_with_reference(result: Result) -> list[Match]:
    references = result.reference.at_nominal_focus if result.reference else []
    matches = []
    for measurement in result.at_nominal_focus:
        partner = next(
            (other for other in references if same_stop(measurement.f_number, other.f_number)), None
        )
        for channel, field in measurement.fields.items():
            if partner and channel in partner.fields:
                frequencies = np.unique(result.frequencies_lp_mm)
                matches.append(_match(measurement, channel, field, partner.fields[channel], frequencies))
    return matches


def agreement(matches: Sequence[Match]) -> str:
    """In a sentence, by the aperture and channel that agree least. Empty if nothing was compared."""
    compared = [one for one in matches if one.errors.compared]
    if not compared:
        return ""
    worst = min(compared, key=lambda one: one.errors.share_within_two_sd)
    share, where = worst.errors.share_within_two_sd, wording.setting_name(worst.measurement)
    return (
        f"This result and the reference {'agree' if share >= _AGREEING_SHARE else 'do not agree'} within "
        f"their margins. At {where}, {worst.channel}{', where they agree least' * bool(compared[1:])}, "
        f"{share:.0%} of the figures lie within them, and about 95% should."
    )


def reference_caveats(result: Result) -> list[str]:
    """Why the two may differ with neither at fault, and what could not be compared."""
    reference = result.reference
    if reference is None:
        return []
    aspects = (*COPY, Aspect.FOCAL_LENGTH, Aspect.CAMERA_MODEL)
    caveats = [
        f"The reference has another {aspect}: {other}, against {own} here."
        for aspect, own, other in result.identity.differences(reference.identity, aspects, SAME_ZOOM_POSITION)
    ]
    pitches = result.sensor.geometry.pitch_um, reference.sensor.geometry.pitch_um
    if not same_size(*pitches):
        caveats.append(
            f"The reference has {pitches[1]:.2f} µm pixels, against {pitches[0]:.2f} µm here. "
            "The sensor is part of the MTF, so the two are not expected to agree."
        )
    matched = [match.measurement for match in compare_with_reference(result)]
    offered = ", ".join(wording.setting_name(other) for other in reference.at_nominal_focus)
    caveats += [
        f"{wording.setting_name(measurement)} is not compared: the reference has no such aperture "
        f"and channel. It has {offered}."
        for measurement in result.at_nominal_focus
        if not any(measurement is other for other in matched)
    ]
    return caveats


def _match(
    measurement: Measurement, channel: str, field: MtfField, other: MtfField, frequencies: Array
) -> Match:
    places = field.geometry.grid()
    if other.geometry != field.geometry:
        places = other.geometry.cartesian(*field.geometry.polar(*places))
    truth = other.at(*places, frequencies)
    estimate = field.on_grid(frequencies)
    error = MtfValues(
        estimate.value - truth.value,
        np.hypot(estimate.sd_random, truth.sd_random),
        np.hypot(estimate.sd_systematic, truth.sd_systematic),
    )
    both = np.isfinite(error.value)
    # Averages are comparable only over the same places.
    ours, theirs, difference = (
        MtfField(field.geometry, frequencies, *(np.where(both, plane, np.nan) for plane in values))
        for values in (estimate, truth, error)
    )
    return Match(measurement, channel, ours, theirs, difference, _errors(error.value[both], error.sd[both]))


def _errors(difference: Array, sd: Array) -> Errors:
    if not difference.size:
        return Errors(math.nan, math.nan, math.nan, 0)
    size = np.abs(difference)
    return Errors(float(size.mean()), float(difference.mean()), float(np.mean(size <= 2 * sd)), size.size)
