"""A field's sd as a sum of named terms, and which of them limit each zone. See docs/methods/uncertainty.md.

A method makes its field with `assembled`. Anything that learns more afterwards uses `widened`.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.results.figures import CORNERS, ZONES, zone_nodes
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM, MtfField
from mtflab.results.terms import Term

MOST_SD = 0.1  # a value less sure than this says nothing, and is left blank
_LEAST_SHARE = 1e-4  # of a zone's variance: a hundredth of its sd


def assembled(
    geometry: Geometry,
    frequencies_lp_mm: Array,
    value: Array,
    sds: Mapping[Term, ArrayLike],
    most_sd: float = MOST_SD,
) -> MtfField:
    """`value` is (node, direction, frequency), and each sd broadcasts to it. NaN in any is no evidence."""
    shape = (*geometry.grid()[0].shape, *value.shape[1:])
    variances = {
        term: np.broadcast_to(np.square(sd) * (frequencies_lp_mm > 0), value.shape).reshape(shape)
        for term, sd in sds.items()
    }
    systematic = sum((one for term, one in variances.items() if term != Term.NOISE), np.zeros(shape))
    planes = value.reshape(shape), np.sqrt(variances[Term.NOISE]), np.sqrt(systematic)
    field = _blanked(MtfField(geometry, frequencies_lp_mm, *planes), most_sd)
    return _with_shares(field, {term: _by_zone(field, one) for term, one in variances.items()})


def widened(field: MtfField, term: Term, sd: ArrayLike, most_sd: float = MOST_SD) -> MtfField:
    """With one more systematic error, whose `sd` broadcasts to (row, column, direction, frequency).

    Values whose sd then passes `most_sd` are left blank, as are those where `sd` is NaN.
    """
    variance = np.broadcast_to(np.square(sd) * (field.frequencies_lp_mm > 0), field.value.shape)
    most_sd = max(most_sd, np.fmax.reduce(field.sd, None))
    wider = _blanked(replace(field, sd_systematic=np.sqrt(field.sd_systematic**2 + variance)), most_sd)
    if not field.budget:
        return wider
    before = _by_zone(wider, field.sd_random**2 + field.sd_systematic**2)
    variances = {
        old: {zone: shares.get(old, 0) * before.get(zone, 0) for zone, shares in field.budget.items()}
        for old in Term
    }
    added = _by_zone(wider, variance)
    variances[term] = {zone: variances[term].get(zone, 0) + added[zone] for zone in added}
    return _with_shares(wider, variances)


def widened_by_share(fields: Mapping[str, MtfField], term: Term, share: float) -> dict[str, MtfField]:
    """Each with an error that is this share of its MTF."""
    return {name: widened(one, term, share * one.value) if share else one for name, one in fields.items()}


def zone_budget(field: MtfField, zone: str) -> dict[Term, float]:
    """Each term's sd at a typical place of the zone, largest first. Empty if the method keeps no budget."""
    variance = _by_zone(field, field.sd_random**2 + field.sd_systematic**2).get(zone, 0)
    shares = sorted(field.budget.get(zone, {}).items(), key=lambda item: -item[1])
    return {term: float(np.sqrt(share * variance)) for term, share in shares}


def limiting_term(field: MtfField, zone: str) -> Term | None:
    return next(iter(zone_budget(field, zone)), None)


def _blanked(field: MtfField, most_sd: float) -> MtfField:
    known = np.isfinite(field.value) & (field.sd <= most_sd)
    # A curve that cannot even begin says nothing.
    known &= known[..., 1:2]
    value, random, systematic = (
        np.where(known, plane, np.nan) for plane in (field.value, field.sd_random, field.sd_systematic)
    )
    return replace(field, value=value, sd_random=random, sd_systematic=systematic)


def _by_zone(field: MtfField, variance: Array) -> dict[str, float]:
    """Means over the known values of each zone, in both directions, up to the highest usual frequency."""
    frequencies = field.frequencies_lp_mm
    band = np.isin(frequencies, DEFAULT_FREQUENCIES_LP_MM)
    band = band if band.any() else (frequencies > 0) & (frequencies <= DEFAULT_FREQUENCIES_LP_MM[-1])
    known, variance = np.isfinite(field.value[..., band]), variance[..., band]
    inside = {zone: known & zone_nodes(field.geometry, zone)[..., None, None] for zone in (*ZONES, *CORNERS)}
    return {zone: float(variance[where].mean()) for zone, where in inside.items() if where.any()}


def _with_shares(field: MtfField, variances: Mapping[Term, Mapping[str, float]]) -> MtfField:
    budget = {}
    for zone in _by_zone(field, field.sd_random):
        own = {term: by_zone.get(zone, 0) for term, by_zone in variances.items()}
        shares = {term: one / max(sum(own.values()), 1e-30) for term, one in own.items()}
        budget[zone] = {term: round(share, 5) for term, share in shares.items() if share >= _LEAST_SHARE}
    return replace(field, budget=budget)
