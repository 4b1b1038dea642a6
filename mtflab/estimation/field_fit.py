"""From the readings of many patches to an MTF field, by the field network."""

import numpy as np
from scipy.special import expit

from mtflab.core.arrays import Array
from mtflab.estimation.cues import Evidence, Setting, cues_at
from mtflab.estimation.pooling import sharpness
from mtflab.estimation.survey import LEAST_PATCHES, FieldFit, Survey


def fit_field(survey: Survey, chosen: Array, setting: Setting) -> FieldFit | None:
    """None if the `chosen` (patch, direction) are too few."""
    model, readings, usable = survey.model, survey.readings, chosen.any(1)
    if usable.sum() < LEAST_PATCHES:
        return None
    assert model.description.field
    photos = readings.photo[usable]
    scenes = survey.scenes[usable]
    repeats = np.bincount(scenes[np.unique(photos, return_index=True)[1]])[scenes]
    unshared = min(survey.slots.stride_px / model.patch_format.size_px, 1) ** 2
    evidence = Evidence(
        survey.places[usable] @ (1, 1j), readings.evidence[usable], scenes, unshared / repeats
    )
    value, sd, faults = model.read_field(cues_at(survey.nodes @ (1, 1j), evidence, setting, model))
    calibration = model.description.field
    value = np.clip(value - calibration.bias * sd, 0, 1)
    sd, shared = sd * calibration.sd_scale, calibration.shared_share
    # The network has given these next to no weight. They show nothing of the lens, so they cover nothing.
    is_soft = survey.far_softer(sharpness(value, model)[survey.nearest_nodes()])
    seen = survey.near(chosen).any(1)
    return FieldFit(
        value,
        sd * np.sqrt(1 - shared),
        sd * np.sqrt(shared),
        chosen & ~is_soft,
        expit(faults[seen]).mean(0) if seen.any() else None,
    )
