"""lensfun's models of distortion, lateral colour and vignetting, fitted to a measurement's curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.lens import Projection
from mtflab.core.projections import stretch
from mtflab.results.aberrations import Curves, Quantity

_LAWSON_ROUNDS, _SCALE_ROUNDS = 30, 12


class Correction(NamedTuple):
    coefficients: dict[str, float]  # by lensfun's names
    misfit: float  # the most that it misses the curve by: in pixels, or for vignetting in stops


def distortion(
    curves: Curves, geometry: Geometry, projection: Projection, focal_length_mm: float
) -> Correction:
    """`ptlens`: seen = a u⁴ + b u³ + c u² + (1 − a − b − c) u, in halves of the short side.

    u is the height at which the projection puts a point, at the marked focal length.
    """
    unit_px = _half_side_px(geometry)
    seen = np.array(curves.heights) * geometry.corner_px / unit_px
    pinhole = seen / (1 + _values(curves.distortion_percent) / 100)
    marked, scale = focal_length_mm / geometry.pitch_mm / unit_px, 1.0
    # The model keeps the middle of the long sides in place, where we keep the scale at the centre.
    # That scale changes the focal length too, on which only a fisheye's heights depend.
    for _ in range(_SCALE_ROUNDS):
        ideal = pinhole * stretch(projection, pinhole / (scale * marked))
        terms, misfit = _fit(ideal, (1, 2, 3, 4), seen)
        roots = Polynomial([-1, *terms]).roots()
        scale = roots[np.argmin(np.abs(roots - 1))].real
    _, c, b, a = (terms * scale ** np.arange(1, 5)).tolist()
    return Correction({"a": a, "b": b, "c": c}, misfit * unit_px)


def lateral_colour(curves: Curves, geometry: Geometry) -> Correction:
    """`poly3`: a colour lies at b r³ + c r² + v r, where green lies at r halves of the short side."""
    coefficients: dict[str, float] = {}
    unit_px, misfits = _half_side_px(geometry), []
    green = np.array(curves.heights) * geometry.corner_px / unit_px
    for channel, curve in curves.lateral_colour_px.items():
        terms, misfit = _fit(green, (1, 2, 3), green + _values(curve) / unit_px)
        coefficients |= {name + channel[0]: term for name, term in zip("vcb", terms.tolist(), strict=True)}
        misfits.append(misfit * unit_px)
    return Correction(coefficients, max(misfits))


def vignetting(curves: Curves) -> Correction:
    """`pa`: an even subject's image falls as 1 + k1 h² + k2 h⁴ + k3 h⁶, in corner distances."""
    heights = np.array(curves.heights)
    light = 2 ** -_values(curves.light_lost_stops)
    if not curves.of_flat:
        # The curve is of one point's light. Barrel distortion crowds the points, and so brightens a surface.
        shrink = 1 / (1 + _values(curves.distortion_percent) / 100)
        light *= shrink * np.gradient(heights * shrink, heights, edge_order=2)
    terms, misfit = _fit(heights, (2, 4, 6), light - 1, 1 / light)
    return Correction(dict(zip(("k1", "k2", "k3"), terms.tolist(), strict=True)), float(np.log2(1 + misfit)))


def _half_side_px(geometry: Geometry) -> float:
    return min(geometry.width_px, geometry.height_px) / 2


def _values(curve: Sequence[Quantity]) -> Array:
    return np.array([one.value for one in curve])


def _fit(at: Array, powers: Sequence[int], values: Array, per: Array | float = 1.0) -> tuple[Array, float]:
    """The terms that make the worst of the misses times `per` least, by Lawson's method; and that miss.

    Least squares would leave up to twice as much, at the corner.
    """
    features, wanted = (at ** np.array(powers)[:, None] * per).T, values * per
    weights = np.ones(len(at))
    for _ in range(_LAWSON_ROUNDS):
        terms = np.linalg.lstsq(features * weights[:, None], wanted * weights)[0]
        misses = np.abs(features @ terms - wanted)
        weights *= np.sqrt(misses + 1e-15)
        weights /= weights.max()
    return terms, float(misses.max())
