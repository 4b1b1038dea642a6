"""The functions of `wavefront` for a traced design, with the terms of the model lens added on top.

A design is tabulated by height and wavelength; cubic splines join the entries.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline

from mtflab.core.arrays import Array
from mtflab.core.design import Design, read_design
from mtflab.core.lens import REFERENCE_WAVELENGTH_NM, TracedLens
from mtflab.optics import wavefront
from mtflab.optics.pupils import Outline

_LEAST_TERMS = 7  # a model lens's terms are of degree 6
_IRIS_STEPS = 6


@dataclass(frozen=True, eq=False)
class SeriesWavefront:
    """W = Σ coefficients[i, j] T_i(u / reach) T_j(v / reach), in µm."""

    coefficients: Array
    reach: float

    def path_um(self, u: Array, v: Array) -> Array:
        return _series(self.coefficients[None], u / self.reach, v / self.reach)[0]

    def rays_um(self, u: Array, v: Array) -> tuple[Array, Array]:
        slope = _derivative(len(self.coefficients)) / self.reach
        gradient = np.array([slope @ self.coefficients, self.coefficients @ slope.T])
        x_um, y_um = _series(gradient, u / self.reach, v / self.reach)
        return x_um, y_um


class _Tables:
    """A design by its share of the greatest height, with each wavelength's chief ray as the origin."""

    def __init__(self, design: Design) -> None:
        self.design, self.heights = design, design.heights_mm / design.heights_mm[-1]
        self.half_width = design.outline.max(axis=1)
        # The chief ray passes the iris's middle, where the stop is least: Newton's steps find it.
        radial_stop = chebyshev.chebval(0, design.stop.transpose(2, 1, 0))
        self.chief = np.zeros(len(self.heights))
        for _ in range(_IRIS_STEPS):
            slope, bend = (
                chebyshev.chebval(self.chief, chebyshev.chebder(radial_stop, order), tensor=False)
                for order in (1, 2)
            )
            self.chief -= slope / bend
        slopes = np.array(
            [
                chebyshev.chebval2d(chief, 0, chebyshev.chebder(path.transpose(1, 2, 0)))
                for chief, path in zip(self.chief, design.wavefront_um, strict=True)
            ]
        )
        self.path_um = design.wavefront_um.copy()
        self.path_um[:, :, 1, 0] -= slopes
        self.by_height = CubicSpline(self.heights, np.eye(len(self.heights)))
        self._by_wavelength = CubicSpline(1000 * design.wavelengths_um, np.eye(len(design.wavelengths_um)))
        landing_um = -slopes / self.half_width[:, None]
        self._colour_um = landing_um - (landing_um @ self.by_wavelength(REFERENCE_WAVELENGTH_NM))[:, None]

    def by_wavelength(self, wavelength_nm: float) -> Array:
        return self._by_wavelength(np.clip(wavelength_nm, *self._by_wavelength.x[[0, -1]]))

    def colour_um(self, height: Array, wavelength_nm: float) -> Array:
        """How far outwards a wavelength's chief ray lands."""
        return self.by_height(height) @ (self._colour_um @ self.by_wavelength(wavelength_nm))

    @cached_property
    def stretch(self) -> CubicSpline:
        """Real over ideal height, against the axis. There it is 0 / 0 in the file, so it is extrapolated."""
        stretch, squares = 1 + self.design.distortion, self.heights**2
        stretch[0] = stretch[1] - (stretch[2] - stretch[1]) * squares[1] / (squares[2] - squares[1])
        return CubicSpline(self.heights, stretch / stretch[0])

    def outline(self, weights: Array, f_number: float) -> Array:
        """The corners L + iM about the chief ray, at the height that `weights` interpolate."""
        design, half_width = self.design, weights @ self.half_width
        turns = np.exp(1j * np.linspace(-np.pi, np.pi, design.outline.shape[1])[:-1])
        chief = weights @ self.chief
        spokes = (weights @ design.outline)[:-1] * turns / half_width - chief
        if f_number <= design.f_number:
            return spokes * half_width
        iris = chebyshev.chebval2d(0.5 / f_number / self.half_width[0], 0, design.stop[0])
        stop, share = np.tensordot(weights, design.stop, 1)[None], np.ones(len(spokes))
        # The stop is nearly the square of the distance from the chief ray, so this converges at once.
        for _ in range(_IRIS_STEPS):
            rim = chief + share * spokes
            share = np.minimum(
                share * np.sqrt(iris / np.maximum(_series(stop, rim.real, rim.imag)[0], 1e-9)), 1
            )
        return share * spokes * half_width


def pupil_at(lens: TracedLens, f_number: float, x: float, y: float) -> Outline:
    tables, (height, outwards) = _tables(lens.design), _place(lens, x, y)
    # A ray that leans outwards comes from the inner side of the pupil.
    return Outline(-outwards * tables.outline(tables.by_height(height), f_number))


def wavefront_at(
    lens: TracedLens, x: float, y: float, focus_um: float, wavelength_nm: float, origin_wavelength_nm: float
) -> SeriesWavefront:
    """Seen from a sensor `focus_um` behind the traced plane, about `origin_wavelength_nm`'s chief ray."""
    tables, (height, outwards) = _tables(lens.design), _place(lens, x, y)
    weights = tables.by_height(height)
    half_width, chief = weights @ tables.half_width, weights @ tables.chief
    path_um = np.einsum("h,w,hwij->ij", weights, tables.by_wavelength(wavelength_nm), tables.path_um)
    colour_um = tables.colour_um(height, wavelength_nm) - tables.colour_um(height, origin_wavelength_nm)

    # Turned to the sensor's axes the sum is a polynomial of the same degree, which its nodes give exactly.
    nodes, from_values = _nodes(max(len(path_um), _LEAST_TERMS))
    reach = float(half_width)
    u, v = np.meshgrid(reach * nodes, reach * nodes, indexing="ij")
    lean = -(u + 1j * v) / outwards
    traced_um = _series(path_um[None], chief + lean.real / half_width, lean.imag / half_width)[0]
    added = wavefront.wavefront_at(lens, x, y, focus_um, wavelength_nm, origin_wavelength_nm)
    total_um = lens.scale * (traced_um - colour_um * lean.real) + added.path_um(u, v)
    return SeriesWavefront(from_values @ total_um @ from_values.T, reach)


def lateral_shift_um(lens: TracedLens, x: Array, y: Array, wavelength_nm: float) -> tuple[Array, Array]:
    height, outwards = _place(lens, x, y)
    shift_um = lens.scale * _tables(lens.design).colour_um(height, wavelength_nm) * outwards
    added_x, added_y = wavefront.lateral_shift_um(lens, x, y, wavelength_nm)
    return shift_um.real + added_x, shift_um.imag + added_y


def distort(lens: TracedLens, x: Array, y: Array) -> tuple[Array, Array]:
    dx, dy = x - lens.distortion_centre[0], y - lens.distortion_centre[1]
    ideal = np.hypot(dx, dy) * lens.field_share
    stretch = np.ones_like(ideal)
    for _ in range(5):  # the table is by real height
        stretch = _tables(lens.design).stretch(np.minimum(ideal * stretch, 1.05))
    return wavefront.distort(lens, x + dx * (stretch - 1), y + dy * (stretch - 1))


def illumination(lens: TracedLens, f_number: float, x: Array, y: Array) -> Array:
    added = wavefront.illumination(replace(lens, pupil_vignetting=0), f_number, x, y)
    return _pupil_areas(lens.design, f_number)(_place(lens, x, y)[0]) * added


def _place(lens: TracedLens, x: Array | float, y: Array | float) -> tuple[Array, Array]:
    """The share of the design's greatest height, and the complex unit vector that points outwards."""
    offset = np.subtract(x, lens.decentring[0]) + 1j * np.subtract(y, lens.decentring[1])
    return np.minimum(np.abs(offset) * lens.field_share, 1), np.exp(1j * np.angle(offset))


@lru_cache(maxsize=64)
def _tables(path: Path) -> _Tables:
    return _Tables(read_design(path))


@lru_cache(maxsize=64)
def _pupil_areas(path: Path, f_number: float) -> CubicSpline:
    """Against the axis. In direction cosines, area is irradiance."""
    tables = _tables(path)
    areas = np.array([Outline(tables.outline(row, f_number)).area for row in np.eye(len(tables.heights))])
    return CubicSpline(tables.heights, areas / areas[0])


def _series(coefficients: Array, a: Array, b: Array) -> Array:
    """Several Chebyshev series (series, i, j) at once. A row of `a` and a column of `b` cost little."""
    count = coefficients.shape[-1]
    if a.ndim == 2 and len(a) == 1 and b.shape[1] == 1:
        along_a, along_b = _terms(a, count), _terms(b, count)
        return (along_b.T @ (coefficients.transpose(0, 2, 1) @ along_a)).astype(np.float32)
    a, b = np.broadcast_arrays(a, b)
    sums = np.einsum("sip,ip->sp", coefficients @ _terms(b, count), _terms(a, count))
    return sums.reshape(-1, *a.shape)


def _terms(x: Array, count: int) -> Array:
    """(term, point), in double precision: a series is wild outside the pupil, and its terms cancel inside."""
    terms = np.ones((count, x.size))
    terms[1] = x.ravel()
    twice = 2 * terms[1]
    for order in range(2, count):
        np.subtract(twice * terms[order - 1], terms[order - 2], out=terms[order])
    return terms


@cache
def _nodes(count: int) -> tuple[Array, Array]:
    """Chebyshev nodes, and the matrix that turns values at them into coefficients."""
    nodes = chebyshev.chebpts1(count)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, count - 1))


@cache
def _derivative(count: int) -> Array:
    return np.vstack([chebyshev.chebder(np.eye(count)), np.zeros(count)])
