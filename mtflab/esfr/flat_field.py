"""Vignetting from a frame of an evenly lit blank surface."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from mtflab.aberrations.radial import curve_heights, fit_radial
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.frames.colours import plane_of
from mtflab.frames.frame import Frame
from mtflab.results.aberrations import Aberrations, Curves
from mtflab.stats.bases import field_places, polynomials

_CELLS, _FINER = 48, 4  # along the longer side; and how much finer the look for detail is
_LEAST_LEVEL = 0.02  # of the range: below it, an error of the black level passes for vignetting
_MOST_CLIPPED_SHARE = 0.001
_DETAIL, _MOST_DETAIL_SHARE = 0.08, 0.02  # a contrast, and the share of the frame that dust may give it
_MOST_SLOPE_STOPS = 0.5  # from the centre to one side. A slope is fitted and left out, but not its curve
_CELL_SCATTER_STOPS = 0.01
_EVENNESS_STOPS = 0.05  # assumed, at the corner: the lamp's falloff cannot be told from the lens's


def flat_stops(frame: Frame) -> Array:
    """(row, column) of equal cells: how much darker each is than the brightest. Refuses what is no flat."""
    sensor, name = frame.sensor, frame.path.name
    pixels, black = plane_of(frame)
    size = tuple(max(round(_CELLS * side / max(pixels.shape)), 2) for side in pixels.shape[::-1])
    sites = sensor.site_slices(leading_channel(sensor.channels))
    if np.mean(pixels[sites[0]][::5, ::5] > frame.linear_limit) > _MOST_CLIPPED_SHARE:
        raise InputError(f"The flat frame {name} is clipped, or nearly so. Expose it a stop less.")
    fine = np.mean(
        [
            cv2.resize(
                pixels[site].astype(np.float32),
                [side * _FINER for side in size],
                interpolation=cv2.INTER_AREA,
            )
            - black[site[0].start % 2, site[1].start % 2]
            for site in sites
        ],
        axis=0,
        dtype=np.float32,
    )
    if np.median(fine) < _LEAST_LEVEL * (frame.white - black.mean()):
        raise InputError(f"The flat frame {name} is too dark. Expose it to about half of white.")
    fine = np.maximum(fine, 1e-3 * np.median(fine))
    smooth = cv2.GaussianBlur(fine, (0, 0), _FINER / 2)
    if np.mean(np.abs(fine / smooth - 1) > _DETAIL) > _MOST_DETAIL_SHARE:
        raise InputError(
            f"The flat frame {name} shows detail. Photograph a blank surface, or through a diffuser."
        )
    cells = cv2.resize(fine, size, interpolation=cv2.INTER_AREA).astype(float)
    stops = -np.log2(cells / cells.max())
    if np.abs(stops - stops[::-1, ::-1]).max() / 2 > _MOST_SLOPE_STOPS:
        raise InputError(f"The flat frame {name} is much brighter on one side. Light the surface evenly.")
    return stops


def with_vignetting(
    aberrations: Aberrations | None, flats: Sequence[Array], geometry: Geometry
) -> Aberrations:
    """`flats` are of `flat_stops`. The curve has the heights of those that the chart gave."""
    stops = np.mean(flats, axis=0)
    rows, columns = (np.indices(stops.shape) + 0.5).reshape(2, -1)
    x_px, y_px = columns * geometry.width_px / stops.shape[1], rows * geometry.height_px / stops.shape[0]
    places = field_places(geometry, x_px - 0.5, y_px - 0.5)[0]
    radii, aberrations = np.hypot(*places.T), aberrations or Aberrations(1.0)
    curves = aberrations.curves or Curves(tuple(curve_heights(radii).tolist()))
    heights, variance = np.array(curves.heights), np.full(len(radii), _CELL_SCATTER_STOPS**2)
    plane, uneven = np.split(polynomials(places, 2)[:, [0, 1, 2, 4]], [3], axis=1)
    fit = fit_radial(radii, stops.ravel(), variance, heights, (2, 4), plane, [uneven])
    curve = fit.quantities(_EVENNESS_STOPS * heights, _CELL_SCATTER_STOPS * (heights > 0))
    return replace(
        aberrations, light_lost_stops=curve[-1], curves=replace(curves, light_lost_stops=curve, of_flat=True)
    )
