"""How much light falls beyond the edges' windows, judged by the slopes that profiles have in their wings.

As for points, wings are a tail, which is diffraction's, and flare, which ends somewhere.
"""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import WAVELENGTHS_UM
from mtflab.core.coordinates import Geometry
from mtflab.esfr.modulation import flare_by_modulation
from mtflab.esfr.readings import EdgeReadings
from mtflab.stats.bases import field_places, rings
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge

_USUAL_F_NUMBER = 5.6
# An edge's diffraction wings hold 2λN/(π³d) beyond a distance d. Read at 0.8 of the reach, they rise by this
# many λN over the reach.
_DIFFRACTION_RISE = 2 / np.pi**3 / 0.8**2
# The missing light per such rise, and its sd of 40%: 1.6 at a lone edge, 2.8 amid squares, 4.4 amid bars.
_TAIL = np.array([2.8, 1.1])
# The next edge's flare flattens the rim, so its rise alone stays small however far flare reaches. Stronger
# flare reaches further: this law is fitted to two ray-traced double Gauss designs. Its sd is 40%.
_FLARE_PER_SQUARED_WING, _MOST_WING_RISE = 20.0, 0.35
_FLARE_ERROR = 0.4
# Other shapes hide other amounts. An exponential that rises 3.5, 4.5 or 8 times as fast in the wings as at
# the rim hides 2.4, 1 or 0.34 rim rises, and two sd cover that.
_WING_OVER_RIM, _SD_PER_RIM = (3.5, 4.5, 8.0), (1.3, 0.5, 0.2)
# Flare that runs along an edge leaves by its ends: half as much beside a square, and none beside a long edge.
_LENGTHS_IN_REACHES, _LOST_AT_ENDS = (1.5, 4.0), (0.5, 0.0)
# A tail rises 4 times as fast in the wings as at the rim, and a sharp lens's flare 16 times or more. Scatter
# hides 2.7 rim rises. The most that is allowed for covers a tenth of the light in it.
_TAIL_RATIO, _FLARE_RATIO, _SD_PER_SCATTER, _MOST_SCATTER_SD = 4, 16, 3, 0.012
_NEIGHBOURS = 20
_MISSED_PER_WING = 0.5  # per factor of e in the reach: a tail's slope, times the distance at which it is read
_FEWEST_EDGES = 12  # to tell one direction's wings from the other's


def narrowness_sd(edges: EdgeReadings, neighbours: Array) -> Array:
    """For the light that a window misses if it is narrower than those around it, as at the frame's border."""
    shortfall = np.log(np.maximum(np.median(edges.reach_px[neighbours], axis=1) / edges.reach_px, 1))
    return _MISSED_PER_WING * np.abs(edges.wing_rise) * shortfall


def far_light_share(edges: EdgeReadings, geometry: Geometry, channel: str, f_number: float | None) -> Array:
    """(share and its sd, edge)."""
    places = field_places(geometry, *edges.xy_px.T)[0]
    radius = np.hypot(*places.T)[:, None]
    blocks = [np.ones_like(radius), np.hstack([radius**2, radius**4]), rings(radius, 2, 10)]
    variance, narrow = edges.sd[:, 1] ** 2, narrowness_sd(edges, nearest(places, _NEIGHBOURS)) ** 2
    weights = 1 / (variance + variance.mean() + narrow + 1e-9)
    round_model = Ridge(blocks, weights)
    # 1 for an edge that faces the centre, and −1 for one that runs towards it.
    facing = 2 * (np.sum(edges.normal * places, axis=1, keepdims=True) / np.maximum(radius, 1e-9)) ** 2 - 1
    has_both = min(np.sum(facing > 0), np.sum(facing < 0)) >= _FEWEST_EDGES
    directed_model = Ridge([*blocks, *(has_both * facing * block for block in blocks)], weights)

    def smoothed(rise: Array) -> Array:
        """One edge's rise is mostly noise."""
        return np.maximum(round_model.fit(rise[:, None]).predict(round_model.features)[:, 0], 0)

    def own_and_crossed(rise: Array) -> Array:
        """(2, edge): smoothed, and what an edge at right angles would have there."""
        fit = directed_model.fit(rise[:, None])
        own, mean = (fit.predict(model.features)[:, 0] for model in (directed_model, round_model))
        return np.maximum([own, 2 * mean - own], 0)

    wavelengths_px = WAVELENGTHS_UM[channel] * (f_number or _USUAL_F_NUMBER) / geometry.pitch_um
    rim_of_all, wing_of_all = (smoothed(rise) for rise in (edges.rim_rise, edges.wing_rise))
    # The next edge's tail flattens the rim, so the wings may show more of it.
    shown = np.maximum(rim_of_all, wing_of_all / _TAIL_RATIO)
    tail = np.minimum(shown, _DIFFRACTION_RISE * wavelengths_px / edges.reach_px)
    rims, wings = (own_and_crossed(rise) for rise in (edges.rim_rise, edges.wing_rise))
    rims = np.maximum(rims - tail, 0)
    flares = _FLARE_PER_SQUARED_WING * rims * np.minimum(wings, _MOST_WING_RISE) ** 2
    unknown = rims * np.interp(wings / np.maximum(rims, 1e-9), _WING_OVER_RIM, _SD_PER_RIM)
    sds = np.maximum(_FLARE_ERROR * flares, unknown)
    at_ends = np.interp(edges.length_px / edges.reach_px, _LENGTHS_IN_REACHES, _LOST_AT_ENDS)
    flare = [own + at_ends * crossed for own, crossed in (flares, sds)]
    # Flare falls outwards, and a slope of glare does not.
    own_rim, crossed_rim = np.clip((wings - rims) / 1.5, 0, rims)
    measured = flare_by_modulation(edges.modulation, own_rim, crossed_rim, flare[0], smoothed)
    flare = flare if measured is None else list(measured)
    share, sd = np.outer(_TAIL, tail) + flare
    # Scatter is a tail too, and the same everywhere, so the middle of the field shows the most there can be.
    middle = np.argsort(radius[:, 0])[: len(radius) // 4 + 1]
    rim, wing = rim_of_all[middle].mean(), wing_of_all[middle].mean()
    scatter = (_FLARE_RATIO * rim - wing) / (_FLARE_RATIO - _TAIL_RATIO) - tail[middle].mean()
    return np.array([share, np.maximum(sd, min(_SD_PER_SCATTER * scatter, _MOST_SCATTER_SD))])
