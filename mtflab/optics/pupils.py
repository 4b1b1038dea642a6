"""The shapes of a pupil: a model lens's ellipse, and a traced design's convex outline.

Coordinates (u, v) are direction cosines, right and down, counted from the chief ray.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from mtflab.core.arrays import Array

_ROWS_PER_SAMPLE = 4
_CHORDS = 257  # searched for those that two sheared pupils share


@dataclass(frozen=True)
class Ellipse:
    """The unit disc times the symmetric matrix (uu, uv, vv)."""

    uu: float
    uv: float
    vv: float

    @property
    def ellipse(self) -> "Ellipse":
        return self

    @property
    def reach(self) -> tuple[float, float]:
        """No less than the greatest |u| and |v|."""
        rim = max(self.uu, self.vv) + abs(self.uv)
        return rim, rim

    def from_disc(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Points that cover the unit disc evenly then cover the pupil evenly."""
        return self.uu * a + self.uv * b, self.uv * a + self.vv * b

    def to_disc(self, u: Array, v: Array) -> tuple[Array, Array]:
        determinant = self.uu * self.vv - self.uv**2
        return (self.vv * u - self.uv * v) / determinant, (self.uu * v - self.uv * u) / determinant

    def coverage(self, u: Array, v: Array, step: float) -> Array:
        """The share of each sample that lies inside the rim, for a row of `u` and a column of `v`."""
        a, b = self.to_disc(u, v)
        radius = np.sqrt(a * a + b * b)
        slope_u, slope_v = self.to_disc(a, b)
        slope = np.sqrt(slope_u * slope_u + slope_v * slope_v) / (radius + 1e-9)
        return np.clip(0.5 + (1 - radius) / (slope * step + 1e-9), 0, 1)

    def overlap(self, du: Array, dv: Array, order: int) -> tuple[Array, Array, Array]:
        """Quadrature (u, v, weight) where the pupil overlaps itself, moved both ways by a half shear."""
        da, db = self.to_disc(du, dv)
        along, across, weights = disc_overlap(np.minimum(np.hypot(da, db), 1), order)
        angle = np.arctan2(db, da)
        cos, sin = np.cos(angle), np.sin(angle)
        return *self.from_disc(along * cos - across * sin, along * sin + across * cos), weights


@dataclass(frozen=True, eq=False)
class Outline:
    """A convex polygon, with the methods of `Ellipse`."""

    corners: Array  # complex u + iv, in order of rising angle

    @cached_property
    def area(self) -> float:
        return float(self._fan[1].sum())

    @cached_property
    def ellipse(self) -> Ellipse:
        """Of the same second moments: near enough for the diffraction that multiplies a spot diagram."""
        spokes, areas = self._fan
        ends = np.array([spokes, np.roll(spokes, -1), spokes + np.roll(spokes, -1)])
        points = np.stack([ends.real, ends.imag])
        mean = points[:, 2] @ areas / (3 * self.area)
        moments = np.einsum("ikt,jkt,t->ij", points, points, areas) / (12 * self.area) - np.outer(mean, mean)
        variances, axes = np.linalg.eigh(moments)
        (uu, uv), (_, vv) = (axes * 2 * np.sqrt(variances) @ axes.T).tolist()
        return Ellipse(uu, uv, vv)

    @property
    def reach(self) -> tuple[float, float]:
        return float(np.abs(self.corners.real).max()), float(np.abs(self.corners.imag).max())

    def from_disc(self, a: Array, b: Array) -> tuple[Array, Array]:
        spokes, areas = self._fan
        swept = np.concatenate([[0], np.cumsum(areas)]) / self.area
        rim = np.interp(np.arctan2(b, a) / (2 * np.pi) + 0.5, swept, np.append(spokes, spokes[0]))
        points = (self.corners.mean() + np.hypot(a, b) * rim).astype(np.complex64)
        return points.real, points.imag

    def coverage(self, u: Array, v: Array, step: float) -> Array:
        within = (np.arange(_ROWS_PER_SAMPLE) + 0.5) / _ROWS_PER_SAMPLE - 0.5
        # Coverage rises where a chord starts and falls where it ends, so a running sum draws each row.
        chords = _chord(self.corners, v + step * within)
        cells, parts = np.divmod(np.clip((chords - u[0, 0]) / step + 0.5, 0, u.size), 1)
        rows, cells = np.arange(v.size)[:, None], cells.astype(np.intp)
        rises = np.zeros((v.size, u.size + 2), np.float32)
        signs = np.array([1, -1])[:, None, None] / _ROWS_PER_SAMPLE
        # In 1/4096 of a sample, which sum without rounding, so that the outside stays exactly 0.
        parts = np.round(parts * 4096) / 4096
        np.add.at(rises, (rows, cells), (signs * (1 - parts)).astype(np.float32))
        np.add.at(rises, (rows, cells + 1), (signs * parts).astype(np.float32))
        return np.cumsum(rises[:, :-2], axis=1)

    def overlap(self, du: Array, dv: Array, order: int) -> tuple[Array, Array, Array]:
        (outer, outer_weights), (inner, inner_weights) = legendre(2 * order), legendre(order)
        points = np.empty((len(du), 2 * order, order), np.complex64)
        weights = np.zeros(points.shape, np.float32)
        for index, half_shear in enumerate((du + 1j * dv).ravel().tolist()):
            turn, inset = np.exp(1j * np.angle(half_shear)), abs(half_shear)
            corners = self.corners / turn
            heights = np.linspace(corners.imag.min(), corners.imag.max(), _CHORDS)
            shared = np.flatnonzero(np.diff(_chord(corners, heights), axis=0)[0] >= 2 * inset)
            low, high = heights[
                np.clip([shared[0] - 1, shared[-1] + 1], 0, _CHORDS - 1) if len(shared) else [0, 0]
            ]
            # The sine crowds the rows towards the ends, where chords change fastest.
            across = (low + high) / 2 + (high - low) / 2 * np.sin(outer * (np.pi / 2))
            widths = (high - low) * np.pi / 4 * np.cos(outer * (np.pi / 2)) * outer_weights
            start, end = _chord(corners, across)
            half_chord = np.maximum((end - start) / 2 - inset, 0)[:, None]
            points[index] = (((start + end) / 2 + 1j * across)[:, None] + half_chord * inner) * turn
            weights[index] = widths[:, None] * half_chord * inner_weights / self.area
        return (
            points.real.reshape(len(du), -1),
            points.imag.reshape(len(du), -1),
            weights.reshape(len(du), -1),
        )

    @cached_property
    def _fan(self) -> tuple[Array, Array]:
        """The corners from the middle, and the area of the triangle that follows each."""
        spokes = self.corners - self.corners.mean()
        return spokes, (spokes.conj() * np.roll(spokes, -1)).imag / 2


Pupil = Ellipse | Outline


def disc_overlap(half_shear: Array, order: int) -> tuple[Array, Array, Array]:
    """Points (along, across the shear) and weights where two unit discs overlap; a whole disc weighs 1."""
    (outer, outer_weights), (inner, inner_weights) = legendre(2 * order), legendre(order)
    widest = np.arccos(half_shear)[..., None]
    angle = widest * outer[:, None]
    half_chord = np.cos(angle) - half_shear[..., None]
    weights = widest * np.cos(angle) * half_chord * outer_weights[:, None] * inner_weights / np.pi
    along, across = np.broadcast_arrays(half_chord * inner, np.sin(angle))
    count = len(half_shear)
    return along.reshape(count, -1), across.reshape(count, -1), weights.reshape(count, -1)


def _chord(corners: Array, v: Array) -> Array:
    """The u at which each line of constant `v` enters and leaves a polygon. They are equal if it misses."""
    corners = np.roll(corners, -np.argmin(corners.imag))
    top = np.argmax(corners.imag)
    right, left = corners[: top + 1], np.append(corners[top:], corners[0])[::-1]
    return np.array([np.interp(v, side.imag, side.real) for side in (left, right)])


@cache
def legendre(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return nodes.astype(np.float32), weights.astype(np.float32)
