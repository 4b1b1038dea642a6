"""A sweep through focus along the diagonals: best focus, and MTF against field and focus."""

import cv2
import numpy as np
from markupsafe import Markup

from mtflab.core.arrays import Array
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.margins import MARGIN_SDS
from mtflab.diagnosis.focal_surface import FocalSurface
from mtflab.report.charts import COLOURS, SIZES, greatest, line_pair, round_up
from mtflab.report.maps import png_address
from mtflab.report.svg import Axis, Line, chart
from mtflab.results.figures import CORNERS
from mtflab.results.mtf import MtfField

DIAGONALS = (("top left", "bottom right"), ("bottom left", "top right"))
_PLACES, _LEVELS = 72, 64
_LEAST_RANGE = 10


def best_focus(surface: FocalSurface, corners: tuple[str, str]) -> Markup:
    peaks = surface.node_peaks
    best, sd = (_along(surface, plane[..., None], corners)[..., 0] for plane in (peaks.focus, peaks.sd))
    reach = round_up(max(_LEAST_RANGE, greatest([np.abs(peaks.focus) + MARGIN_SDS * peaks.sd])))
    lines = line_pair(_heights_mm(surface), best.T, sd.T, COLOURS[0])
    return chart(
        "Best focus across the field",
        _height_axis(surface, corners),
        _focus_axis(surface, -reach, reach),
        lines,
        SIZES["low"],
    )


def field_and_focus(surface: FocalSurface, corners: tuple[str, str], direction: str) -> Markup:
    from scipy.interpolate import PchipInterpolator

    index, (low, high) = DIRECTIONS.index(direction), surface.settings[[0, -1]]
    curves = _along(surface, np.moveaxis(surface.node_mtf.value, 0, -1), corners)[:, index]
    right, down = (
        sign * side / np.hypot(surface.geometry.width_px, surface.geometry.height_px)
        for sign, side in zip(
            CORNERS[corners[1]], (surface.geometry.width_px, surface.geometry.height_px), strict=True
        )
    )
    skew = surface.skew_um[0].value * right + surface.skew_um[1].value * down if surface.skew_um else 0.0
    levels = high - (high - low) * (np.arange(_LEVELS) + 0.5) / _LEVELS
    picture = np.full((_LEVELS, _PLACES), np.nan)
    for column, (curve, share) in enumerate(zip(curves, _shares(), strict=True)):
        if (known := np.isfinite(curve)).sum() > 1:
            through = PchipInterpolator(surface.settings[known], curve[known], extrapolate=False)
            picture[:, column] = through(levels + share * skew)
    best = _along(surface, surface.node_peaks.focus[..., None], corners)[:, index, 0]
    line = Line(_heights_mm(surface), best, "#1c2733", dashed=index == 1)
    axes = _height_axis(surface, corners), _focus_axis(surface, low, high)
    return chart(
        "MTF against field and focus", *axes, [line], SIZES["low"], png_address(picture, cv2.COLORMAP_VIRIDIS)
    )


def _shares() -> Array:
    """Of the way from the centre to the corner: the middles of the picture's columns."""
    return 2 * (np.arange(_PLACES) + 0.5) / _PLACES - 1


def _heights_mm(surface: FocalSurface) -> Array:
    return _shares() * surface.geometry.corner_mm


def _along(surface: FocalSurface, planes: Array, corners: tuple[str, str]) -> Array:
    """(place, direction, plane), from (row, column, direction, plane)."""
    geometry, (right, down) = surface.geometry, CORNERS[corners[1]]
    x_px = geometry.centre_px[0] + right * _shares() * geometry.width_px / 2
    y_px = geometry.centre_px[1] + down * _shares() * geometry.height_px / 2
    numbers = np.arange(planes.shape[-1])
    return MtfField(geometry, numbers, planes, planes, planes).at(x_px, y_px, numbers).value


def _height_axis(surface: FocalSurface, corners: tuple[str, str]) -> Axis:
    corner_mm = surface.geometry.corner_mm
    return Axis(f"← {corners[0]} · mm from the centre · {corners[1]} →", -corner_mm, corner_mm)


def _focus_axis(surface: FocalSurface, low: float, high: float) -> Axis:
    return Axis(f"Behind nominal focus ({surface.unit})", float(low), float(high))
