"""How frames differ in sharpness: a reading is its place's effect, plus its frame's effect there, plus noise.

Each method supplies a table of contrasts by frame and place. A place's effect drops out of the difference
between frames. The frame's effect is kept zone by zone, since two tilted lenses can have equal means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.stats.bases import cosine_bands, field_places, polynomials
from mtflab.stats.ridge import Ridge

# Thirds of the sensor as it lies. The last is all of them together.
ZONE_NAMES = (
    *("at the top left", "at the top", "at the top right", "on the left", "in the centre", "on the right"),
    *("at the bottom left", "at the bottom", "at the bottom right", "over the field"),
)
CENTRE, WHOLE = 4, 9
FEWEST_PLACES = 3
# In cycles per pixel: one that a long streak does not wipe out, and one that feels a slight blur.
COMPARED_CYCLES_PX = np.array([0.06, 0.15])
_FALSE_ALARMS = 2e-4  # the chance that noise alone passes any of an effect's margins
_SHARED_SDS = 3
_TREND_DEGREE, _PLACES_PER_TERM = 3, 6
_POOLED_WEIGHT = 12  # places' worth of the whole field's scatter, in each zone's own
_READINGS_PER_CELL = 2
_MOST_WAVES = 60


@dataclass(frozen=True)
class FieldPlaces:
    zones: Array  # (place,): indices into `ZONE_NAMES`
    xy: Array  # (place, 2): from the centre, in half-diagonals

    @classmethod
    def at(cls, geometry: Geometry, xy_px: Array) -> "FieldPlaces":
        column, row = np.clip(3 * xy_px // [geometry.width_px, geometry.height_px], 0, 2).astype(int).T
        return cls(3 * row + column, field_places(geometry, *xy_px.T)[0])

    @property
    def phi_rad(self) -> Array:
        return np.arctan2(-self.xy[:, 1], self.xy[:, 0])


@dataclass(frozen=True)
class Contrasts:
    """MTF, or the like, as (frame, place, direction, column). NaN is unread. Columns are frequencies, say."""

    value: Array
    shared_sd: Array  # of errors that a frame's neighbouring places have in common, and no scatter shows

    @classmethod
    def unshared(cls, value: Array) -> "Contrasts":
        return cls(value, np.zeros_like(value))

    def mean_of(self, frames: Sequence[int]) -> "Contrasts":
        """As one frame."""
        seen = np.isfinite(self.value[frames, ...])
        counts = np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
        value, sd = (np.sum(part[frames, ...], 0, where=seen) / counts for part in vars(self).values())
        return Contrasts(value[None], sd[None])

    def against_the_sharper(self, frames: Array, quantile: float) -> tuple[Array, Array]:
        """Each frame's effect over the whole field, as the median ratio to, and shortfall from, a quantile of
        the `frames` at each place. For scenes, whose readings scatter too wildly for zones and means."""
        table = self.value[frames].reshape(len(frames), -1)
        sharper = _quantile_of_known(table.T, quantile, least_count=2)
        ratios, shortfalls = (
            _quantile_of_known(one, 0.5, FEWEST_PLACES) for one in (table / sharper, sharper - table)
        )
        return ratios, shortfalls


class FrameEffect:
    """Of one frame against another. Zone figures are (zone, direction, column), and NaN where too little
    is read in both."""

    def __init__(self, own: Contrasts, reference: Contrasts, places: FieldPlaces, tolerance: float) -> None:
        """`tolerance` is the least difference that matters."""
        self.own, self.reference = own.value[0], reference.value[0]
        self.differences = self.own - self.reference
        self._seen = np.isfinite(self.differences)
        self._places = places
        self._members = np.vstack([places.zones == np.arange(WHOLE)[:, None], np.ones(len(places.zones))])
        self._counts = np.tensordot(self._members, self._seen, 1)
        self.change = self.by_zone(self.differences)
        shared_sd = self.by_zone(np.hypot(own.shared_sd[0], reference.shared_sd[0]))
        self._least_margin = np.hypot(tolerance, _SHARED_SDS * shared_sd)

    def by_zone(self, values: Array) -> Array:
        """Means over the places that both frames show."""
        sums = np.tensordot(self._members, np.where(self._seen, values, 0), 1)
        return sums / np.where(self._counts >= FEWEST_PLACES, self._counts, np.nan)

    @cached_property
    def margin(self) -> Array:
        """What `change` may be between frames that agree."""
        counts = np.maximum(self._counts, 1)
        residuals, fitted = self._less_trend()
        squares = self.by_zone(residuals**2) * counts / np.maximum(1 - fitted / counts[WHOLE], 0.1)
        pooled_weight = np.minimum(counts[WHOLE] - counts, _POOLED_WEIGHT)
        freedom = np.maximum(np.minimum(counts + pooled_weight, counts[WHOLE] - fitted), 1)
        variance = (
            (squares + pooled_weight * squares[WHOLE] / counts[WHOLE]) / (counts + pooled_weight) / counts
        )
        tests = max(np.isfinite(self.change).sum(), 1)
        noise = stdtrit(freedom, _FALSE_ALARMS / tests / 2) ** 2 * variance
        return np.sqrt(self._least_margin**2 + noise)

    def _less_trend(self) -> tuple[Array, Array]:
        """`differences` less their trend, which would pass for noise, and how many terms that took."""
        terms = polynomials(self._places.xy, _TREND_DEGREE)
        fitted = np.clip(self._counts[WHOLE] // _PLACES_PER_TERM, 1, terms.shape[1])
        used = np.arange(terms.shape[1]) < fitted.reshape(-1, 1, 1)
        design = terms * used * self._seen.reshape(len(terms), -1).T[..., None]
        targets = np.nan_to_num(self.differences).reshape(len(terms), -1).T[..., None]
        trend = design @ np.linalg.solve(
            design.mT @ design + 1e-6 * np.eye(terms.shape[1]), design.mT @ targets
        )
        return self.differences - trend[..., 0].T.reshape(self.differences.shape), fitted

    @property
    def distance(self) -> float:
        """The largest change in margins, or a bound on it if that is under 1. 1 if no place is shared."""
        bound = np.fmax.reduce(np.abs(self.change) / self._least_margin, None)
        distance = bound if bound < 1 else np.fmax.reduce(np.abs(self.change) / self.margin, None)
        return float(np.nan_to_num(distance, nan=1))

    @property
    def clear_change(self) -> Array:
        """`change` where it passes its margin, and 0 elsewhere."""
        return np.where(np.abs(self.change) > self.margin, self.change, 0)

    @property
    def largest(self) -> float:
        """Of the clear changes. 0 if the frames agree."""
        return float(max(self.clear_change.ravel(), key=abs))


def streak(contrasts: Array, phi_rad: Array) -> complex:
    """How much sharper a frame is one way across the sensor than at right angles, at twice that angle.

    `contrasts` are (place, direction). Between sagittal and meridional, a lens's astigmatism keeps its sign
    round the field, and a streak goes as cos 2φ.
    """
    differences = contrasts[:, 0] - contrasts[:, 1]
    known = np.isfinite(differences)
    terms = np.column_stack([np.ones(len(phi_rad)), np.cos(2 * phi_rad), np.sin(2 * phi_rad)])[known]
    _, cosine, sine = np.linalg.solve(terms.T @ terms + np.eye(3), terms.T @ differences[known])
    return complex(cosine, sine)


def in_cells(
    geometry: Geometry, xy_px: Array, frame_of: Array, value: Array, shared_sd: Array
) -> tuple[Contrasts, FieldPlaces]:
    """A table of readings (reading, direction, column) that lie elsewhere in each frame.

    Its places are cells, so frames are compared only where they overlap. One smooth field through all the
    readings moves each to the level of its cell.
    """
    size_px = np.array([geometry.width_px, geometry.height_px])
    usual_count = np.median(np.unique(frame_of, return_counts=True)[1])
    side_px = np.sqrt(np.prod(np.ptp(xy_px, axis=0) + 1) * _READINGS_PER_CELL / usual_count)
    corners, cell_of = np.unique(xy_px // side_px, axis=0, return_inverse=True)
    cells_px = np.minimum((corners + 0.5) * side_px, size_px - 1)
    places, half_sides = field_places(geometry, *np.vstack([xy_px, cells_px]).T)
    waves = cosine_bands(places, half_sides, min(_MOST_WAVES, len(corners) // 2 + 1), bands=2)
    blocks = [polynomials(places, 2), *waves]

    table = np.full((2, frame_of.max() + 1, len(corners), *value.shape[1:]), np.nan)
    for direction, column in np.ndindex(value.shape[1:]):
        if len(read := np.flatnonzero(np.isfinite(value[:, direction, column]))) < 2 * FEWEST_PLACES:
            continue
        own = value[read, direction, column]
        fit = Ridge([block[read] for block in blocks], np.ones(len(read))).fit((own - own.mean())[:, None])
        smooth = fit.predict(np.hstack(blocks))[:, 0]
        moved = own - smooth[read] + smooth[len(xy_px) + cell_of[read]]
        keys = frame_of[read] * len(corners) + cell_of[read]
        counts, *sums = (
            np.bincount(keys, weights, table[0, ..., 0, 0].size).reshape(-1, len(corners))
            for weights in (None, moved, shared_sd[read, direction, column])
        )
        table[..., direction, column] = sums / np.where(counts > 0, counts, np.nan)
    return Contrasts(*table), FieldPlaces.at(geometry, cells_px)


def _quantile_of_known(values: Array, quantile: float, least_count: int) -> Array:
    """Of each row, rounding up to one of its values. NaN where there are too few."""
    counts = np.isfinite(values).sum(1)
    ranks = np.ceil(quantile * np.maximum(counts - 1, 0)).astype(int)
    return np.where(counts >= least_count, np.sort(values, axis=1)[np.arange(len(values)), ranks], np.nan)
