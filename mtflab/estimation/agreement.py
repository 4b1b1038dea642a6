"""How many independent scenes bear out the chart in each zone.

Missed focus, shake and soft subjects differ from scene to scene, and the lens does not.
"""

import numpy as np

from mtflab.estimation.cues import Setting
from mtflab.estimation.model import FAULT_LOSSES
from mtflab.estimation.pooling import sharpness
from mtflab.estimation.survey import FieldFit, Survey
from mtflab.results.figures import CORNERS, SIDES, ZONES, zone_nodes

_LEAST_PATCHES = 2
_SHARPEST_SHARE = 0.1  # of the field


def agreeing_scenes(survey: Survey, fit: FieldFit) -> dict[str, int]:
    """By zone: those with detail there, whose own reading differs by less than a noticeable loss."""
    nodes, used = survey.nearest_nodes(), fit.used.any(1)
    charted = np.nan_to_num(sharpness(fit.value, survey.model))[nodes]
    counts = {}
    for zone in (*ZONES, *CORNERS, *SIDES):
        inside = used & zone_nodes(survey.geometry, zone).ravel()[nodes]
        counts[zone] = 0
        if inside.any():
            scenes, order = np.unique(survey.scenes[inside], return_inverse=True)
            members = order == np.arange(len(scenes))[:, None]
            own = sharpness(survey.model.read(members @ survey.readings.evidence[inside])[0], survey.model)
            seen = members.astype(float) @ fit.used[inside]
            gaps = (own * seen - members @ (charted * fit.used)[inside]).sum(1) / seen.sum(1)
            counts[zone] = int(np.sum((np.abs(gaps) < FAULT_LOSSES[0]) & (members.sum(1) >= _LEAST_PATCHES)))
    return counts


def shortfall(survey: Survey, fit: FieldFit, setting: Setting) -> float:
    """Return the MTF that the sharpest part of the field lacks, beside a perfect lens on square pixels."""
    model = survey.model
    perfect = setting.diffraction_mtf(model) * np.sinc(np.array(model.description.nyquist_fractions) / 2)
    seen = np.where(survey.near(fit.used), sharpness(fit.value, model), np.nan)
    softer_way = np.fmin.reduce(seen, axis=1)  # shake spares the other
    return float(sharpness(perfect, model) - np.nanquantile(softer_way, 1 - _SHARPEST_SHARE))
