"""Whether the chart shows the lens: how many independent scenes bear it out, and what the CNN suspects.

Missed focus, shake and soft subjects differ from scene to scene, and the lens does not.
"""

import numpy as np

from mtflab.core.fourier import diffraction_limit
from mtflab.core.lens import REFERENCE_WAVELENGTH_NM
from mtflab.estimation.pooling import sharpness
from mtflab.estimation.survey import FieldFit, Survey
from mtflab.results.figures import CORNERS, SIDES, ZONES, zone_nodes

_LEAST_PATCHES = 2
_NOTICEABLE_LOSS = 0.08  # of MTF
_CENTRAL_HEIGHT = 0.5  # in corner distances
_WEDGES = 4  # in half a turn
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
            counts[zone] = int(np.sum((np.abs(gaps) < _NOTICEABLE_LOSS) & (members.sum(1) >= _LEAST_PATCHES)))
    return counts


def central_faults(survey: Survey, fit: FieldFit) -> tuple[float, float] | None:
    """As `Model.read_faults` gives them. Of the centre if it has detail: a curved field is defocused.

    A streak keeps one angle to the radius only within a wedge of the frame, so each is read alone.
    """
    used = fit.used.any(1)
    central = used & (np.hypot(*survey.places.T) < _CENTRAL_HEIGHT)
    chosen = central if central.any() else used
    wedges = np.rint(np.arctan2(*survey.places[chosen].T) / np.pi * _WEDGES) % _WEDGES
    members = wedges == np.unique(wedges)[:, None]
    if (scores := survey.model.read_faults(members @ survey.readings.evidence[chosen])) is None:
        return None
    defocus, shake = np.average(scores, 0, members.sum(1)).tolist()
    return defocus, shake


def shortfall(survey: Survey, fit: FieldFit, f_number: float | None) -> float:
    """Return the MTF that the sharpest part of the field lacks, beside a perfect lens on square pixels."""
    model = survey.model
    cycles_px = np.array(model.description.nyquist_fractions) / 2
    cycles_nm = cycles_px / (1000 * survey.geometry.pitch_um)
    perfect = diffraction_limit(cycles_nm * REFERENCE_WAVELENGTH_NM * (f_number or 0)) * np.sinc(cycles_px)
    seen = np.where(survey.near(fit.used), sharpness(fit.value, model), np.nan)
    softer_way = np.fmin.reduce(seen, axis=1)  # shake spares the other
    return float(sharpness(perfect, model) - np.nanquantile(softer_way, 1 - _SHARPEST_SHARE))
