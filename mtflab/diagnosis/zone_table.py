"""A zone's figures as every table gives them: with the margin and the coverage that a limit is judged by."""

from collections.abc import Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.diagnosis.readings import skew_sd_shares, unseen_fall
from mtflab.results.figures import ZoneFigures, zone_figures, zone_nodes
from mtflab.results.mtf import MtfField, MtfValues
from mtflab.results.result import Measurement, Result


def zone_row(
    result: Result, measurement: Measurement, field: MtfField, zone: str, frequencies_lp_mm: Sequence[float]
) -> ZoneFigures:
    shares = skew_sd_shares(result, measurement)[zone_nodes(field.geometry, zone)]

    def more_sd(nodes: MtfValues, frequencies: Array) -> Array:
        known = np.isfinite(nodes.value)
        skew = np.tensordot(shares, np.nan_to_num(nodes.value), 1) / np.maximum(known.sum(axis=0), 1)
        return np.hypot(skew * frequencies, unseen_fall(field.geometry, zone, nodes.value))

    return zone_figures(field, zone, frequencies_lp_mm, more_sd)
