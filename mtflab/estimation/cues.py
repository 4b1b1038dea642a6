"""What the field network is told about one place: the head's readings of pools around it, and of the lens.

Evidence adds, so a pool is any weighted sum of patches. Small pools follow the field and large ones average
the scenes away; the field network has learnt from whole lenses how far to trust each. Training and
photographs share this code. Places are x + iy from the centre, in corner distances.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.fourier import diffraction_limit
from mtflab.estimation.model import Model
from mtflab.estimation.pooling import sharpness

# Pools about the place: sd along the radius, sd round it, and quarter turns about the centre.
_OWN_POOLS = (
    (0.04, np.inf, 0),
    (0.1, np.inf, 0),
    (0.08, 0.1, 0),
    *((0.15, 0.35, quarters) for quarters in range(4)),
)
# Pools that every place shares: the height and sd of each ring. The last is the whole field.
_RINGS = (*((height, 0.09) for height in (0, 0.25, 0.45, 0.62, 0.78, 0.93)), (0.5, np.inf))
OWN_POOL_COUNT, POOL_COUNT = len(_OWN_POOLS), len(_OWN_POOLS) + len(_RINGS)
POOL_EXTRAS, SETTING_CUES = 10, 12  # beyond one for each direction and frequency, and for each frequency
_TAIL = 6  # a pool's weights fall as this power of the squared distance, so none is ever empty
_BIN = 0.02  # patches this close are summed first
# Training shows no more than these. Further ones still lower the noise, but the sd does not count on them.
# The limit is for each ring, so that the few patches of the centre and the corners keep their full weight.
_RING_COUNT, _MOST_IN_RING, MOST_SCENES = 12, 22, 16
MOST_PATCHES = _RING_COUNT * _MOST_IN_RING
_WAVELENGTH_UM = 0.53


@dataclass(frozen=True)
class Evidence:
    """The usable patches of a group of photographs."""

    places: Array
    vectors: Array  # (patch, feature), from the trunk
    scenes: Array  # a number that the patches of one view share
    shares: Array  # below 1 where patches overlap, or repeat a view

    def only(self, chosen: Array) -> "Evidence":
        return Evidence(*(part[chosen] for part in vars(self).values()))

    def mirrored(self) -> "Evidence":
        return replace(self, places=self.places.conj())


class Setting(NamedTuple):
    f_number: float | None
    pitch_um: float
    has_depth: bool

    def diffraction_mtf(self, model: Model) -> Array:
        """Return what the aperture allows at the model's frequencies: 1 if the aperture is unknown."""
        cycles_um = np.array(model.description.nyquist_fractions) / (2 * self.pitch_um)
        return diffraction_limit(cycles_um * _WAVELENGTH_UM * (self.f_number or 0))


def thinning(heights: Array, shares: Array) -> Array:
    """The weight of each patch, at most 1, that leaves no ring with more than training shows."""
    counts, edges = np.histogram(heights, _RING_COUNT, (0, 1), weights=shares)
    return _MOST_IN_RING / np.interp(heights, (edges[1:] + edges[:-1]) / 2, counts).clip(_MOST_IN_RING)


def cues_at(places: Array, evidence: Evidence, setting: Setting, model: Model) -> Array:
    """(place, cue): each pool's in turn, then those of the setting."""
    singles = sharpness(model.read_raw(evidence.vectors).mtf, model).mean(1)
    heights = np.abs(evidence.places)
    shares = evidence.shares * thinning(heights, evidence.shares)
    evidence = replace(evidence, shares=shares)
    terms = np.column_stack([evidence.vectors, heights, singles, singles**2]) * shares[:, None]
    _, firsts, bins = np.unique(np.round(evidence.places / _BIN), return_index=True, return_inverse=True)
    order = np.argsort(bins, kind="stable")
    sums = np.add.reduceat(terms[order], np.flatnonzero(np.diff(bins[order], prepend=-1))).astype(np.float32)

    sites, asked = evidence.places[firsts].astype(np.complex64), places.astype(np.complex64)[:, None]
    site_heights, height = np.abs(sites), np.abs(asked)
    radial, turned = np.square(site_heights - height), sites * asked.conj()
    # Twice this is the squared distance less its radial part, for each quarter turn.
    around = [site_heights * height - part for part in (turned.real, turned.imag, -turned.real, -turned.imag)]
    own = np.stack(
        [radial / along**2 + around[turn] * (2 / across**2) for along, across, turn in _OWN_POOLS], 1
    )
    ring_heights, ring_sds = np.array(_RINGS, np.float32).T[..., None]
    rings = _pool_cues(np.square((site_heights - ring_heights) / ring_sds), sums, ring_heights, model)
    shared = np.append(rings, _setting_cues(evidence, singles, setting, model))
    return np.hstack(
        [
            _pool_cues(own, sums, height[:, None], model).reshape(len(places), -1),
            np.tile(shared, (len(places), 1)),
            np.square(height) * (2, 0) + height**6 * (0, 2),
        ],
        dtype=np.float32,
    )


def _pool_cues(squared_distances: Array, sums: Array, heights: Array, model: Model) -> Array:
    """(..., cue), from the (..., bin) distances of each pool in its own sd. All are scaled to about ±1."""
    kernel = 1 / (1 + squared_distances.reshape(-1, len(sums)) / (2 * _TAIL))
    peak = kernel.max(1, keepdims=True)
    weights = np.square(kernel / peak)
    weights *= np.square(weights)
    totals = weights @ sums
    count = totals[:, -4:-3]
    effective = count**2 / (np.square(weights) @ sums[:, -4:-3])
    means = totals / count
    mtf, sd, faults = model.read_raw(means[:, :-3] * np.maximum(effective, 1))
    height, single, square = means[:, -3:].T
    extras = [
        *np.log(sharpness(sd, model) / 0.04).T,
        *faults.T / 3,
        np.log(effective[:, 0] / 16) / 2,
        np.maximum(np.log(count[:, 0] * peak[:, 0] ** _TAIL / 16 + 1e-9), -6) / 2,
        10 * (height - np.broadcast_to(heights, (*squared_distances.shape[:-1], 1)).ravel()).clip(-0.3, 0.3),
        10 * (sharpness(mtf, model).mean(1) - single),
        10 * np.sqrt(np.maximum(square - single**2, 0)),
        np.log(sd[..., 1].mean(1) / 0.02),
    ]
    return np.column_stack([mtf.reshape(len(mtf), -1), *extras]).reshape(*squared_distances.shape[:-1], -1)


def _setting_cues(evidence: Evidence, singles: Array, setting: Setting, model: Model) -> Array:
    f_number, pitch_um, has_depth = setting
    ceiling = setting.diffraction_mtf(model) * (1 if f_number else 0.8)
    scenes = np.unique(evidence.scenes, return_inverse=True)[1]
    amounts = np.bincount(scenes, evidence.shares)
    count = min(amounts.sum() ** 2 / np.square(amounts).sum(), MOST_SCENES)
    # How much the scenes differ, once the lens's fall towards the corners is taken out.
    squares = np.abs(evidence.places) ** 2
    trend = np.linalg.lstsq(powers := np.vander(squares, 3), singles, rcond=1e-3)[0]
    levels = np.bincount(scenes, evidence.shares * (singles - powers @ trend)) / amounts
    spread = np.sqrt(np.average(np.square(levels), weights=amounts))
    return np.array(
        [
            *4 * (ceiling - 0.8),
            f_number is None,
            np.log(f_number / 3) * 1.5 if f_number else 0,
            np.log(pitch_um / 4.5) * 2,
            has_depth,
            np.log(count) - 1,
            count**-0.5,
            20 * spread,
            10 * levels.max().clip(0, 0.3),
            np.log(evidence.shares.sum() / 64),
            5 * (np.sqrt(np.cov(singles, aweights=evidence.shares, bias=True)) - 0.15),
        ]
    )
