"""Blurs to train on, as OTFs tabulated in polar form, so that turning one costs a single look-up.

A table is complex (angle, radius). Angle 0 is the outward radius of the field; radii are in cycles per pixel.
"""

import itertools
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import disc_otf, phasors
from mtflab.optics.sensor import SensorModel
from mtflab.optics.transfer import FrequencyGrid

_ANGLE_COUNT, _RADIUS_COUNT = 96, 96
# Dense near zero, where halos put fine structure.
_RADII = np.linspace(0, 1, _RADIUS_COUNT, dtype=np.float32) ** 2
_ANGLES = np.linspace(0, 2 * np.pi, _ANGLE_COUNT, endpoint=False, dtype=np.float32)[:, None]
_ALONG, _ACROSS = _RADII * np.cos(_ANGLES), _RADII * np.sin(_ANGLES)


def gaussian(along_px: float, across_px: float) -> Array:
    """By its standard deviations along the radius and across it."""
    exponent = 2 * np.pi**2 * ((along_px * _ALONG) ** 2 + (across_px * _ACROSS) ** 2)
    return np.exp(-np.minimum(exponent, 20))


def halo(along_px: float, across_px: float, tail: float, drift_px: float = 0, turn_deg: float = 0) -> Array:
    """A variance-gamma skirt, whose light drifts as it spreads. The lower `tail`, the farther both reach.

    Its axis is turned from the radius both ways, which makes a pair of wings.
    """
    angles = _ANGLES - np.float32(np.radians(turn_deg))
    along, across = (2 * np.pi * _RADII * part(angles) for part in (np.cos, np.sin))
    spread = ((along_px * along) ** 2 + (across_px * across) ** 2) / 2
    wing = (1 + (spread + 1j * drift_px * along) / tail) ** -tail
    return (wing + np.roll(wing[::-1], 1, axis=0)) / 2


def table_from_otf(otf: Array, oversampling: int, radial_deg: float) -> Array:
    """`otf` is laid out as by `rfft2`, and its radius lies at `radial_deg` from +x towards +y."""
    size = len(otf)
    fx, fy = _sensor_frequencies(radial_deg)
    # The half plane that `rfft2` leaves out holds the conjugates. Cubic taps reach two columns into it.
    mirrored = np.conj(np.roll(otf[::-1, 2:0:-1], 1, axis=0))
    widened = fft.fftshift(np.hstack([mirrored, otf]), axes=0)
    scale = np.where(fx < 0, -1, 1).astype(np.float32) * np.float32(size / oversampling)
    table = _look_up(widened, fx * scale + 2, fy * scale + size // 2, cv2.BORDER_REPLICATE, cv2.INTER_CUBIC)
    return np.where(fx < 0, table.conj(), table)


def table_from_psf(psf: Array, radial_deg: float) -> Array:
    """`psf` is square, with its centroid in the middle. Blended tables that were not would blur doubly."""
    otf = fft.fftshift(fft.fft2(fft.ifftshift(psf).astype(np.float32)))
    columns, rows = (axis * len(psf) + len(psf) // 2 for axis in _sensor_frequencies(radial_deg))
    return _look_up(otf / otf[len(psf) // 2, len(psf) // 2], columns, rows, cv2.BORDER_CONSTANT)


def never_rising(table: Array, from_cycles_px: float) -> Array:
    """Beyond that frequency, no larger along any ray than the least that it has been there."""
    sizes, first = np.abs(table), np.searchsorted(_RADII, from_cycles_px)
    least = np.hstack([sizes[:, :first], np.minimum.accumulate(sizes[:, first:], axis=1)])
    return table * (least / np.maximum(sizes, 1e-12))


def magnified(table: Array, factor: float) -> Array:
    """The same blur on pixels that are smaller by `factor`."""
    columns, rows = np.meshgrid(*(np.arange(count, dtype=np.float32) for count in table.shape[::-1]))
    return _look_up(table, columns * np.float32(factor**0.5), rows, cv2.BORDER_CONSTANT)


def stretched(table: Array, factor: float) -> Array:
    """Longer along the radius by `factor`, and narrower across it by as much."""
    along, across = _ALONG * np.float32(factor), _ACROSS / np.float32(factor)
    return _look_up(table, *_polar(along, across), cv2.BORDER_WRAP)


def sensor_blur(sensor: SensorModel, radial_deg: float) -> Array:
    return sensor.otf(*(axis / sensor.pitch_um for axis in _sensor_frequencies(radial_deg)))


def defocus(radius_px: float) -> Array:
    """A uniform disc."""
    return disc_otf(2 * radius_px, _RADII).astype(np.float32)


def shake(path_px: Array) -> Array:
    """Of an image that spends equal times on the legs between the points x + iy. Angle 0 is along x."""
    otf = np.zeros(_ALONG.shape, np.complex64)
    for start, end in itertools.pairwise((path_px - path_px.mean()).tolist()):
        leg, middle = (_ALONG * one.real + _ACROSS * one.imag for one in (end - start, (start + end) / 2))
        otf += np.sinc(leg) * phasors(middle)
    return otf / (len(path_px) - 1)


def smoothing(shares: tuple[float, float], step_px: int, radial_deg: float) -> Array:
    """Each pixel giving a share to its neighbours `step_px` away, along x and along y."""
    along_x, along_y = (
        1 - share + share * np.cos(2 * np.pi * step_px * axis)
        for share, axis in zip(shares, _sensor_frequencies(radial_deg), strict=True)
    )
    return along_x * along_y


def table_mtf(table: Array, cycles_per_px: Array) -> Array:
    """(direction, frequency): sagittal contrast is measured across the radius, meridional along it."""
    rays = np.abs(table[[_ANGLE_COUNT // 4, 0]])
    return np.array([np.interp(cycles_per_px, _RADII, ray) for ray in rays], np.float32)


@dataclass(frozen=True)
class Turned:
    """A table with its radius at `radial_deg` from +x towards +y."""

    table: Array
    radial_deg: float
    _grids: dict[tuple[int, int], Array] = field(default_factory=dict, repr=False)

    def on_grid(self, size_px: int, samples: int) -> Array:
        """In the layout of `rfft2`."""
        if (size_px, samples) not in self._grids:
            columns, rows = _polar_places(size_px, samples)
            rows = rows - np.float32(self.radial_deg / 360 * _ANGLE_COUNT)
            self._grids[size_px, samples] = _look_up(self.table, columns, rows, cv2.BORDER_WRAP)
        return self._grids[size_px, samples]


@cache
def _polar_places(size_px: int, samples: int) -> tuple[Array, Array]:
    return _polar(*FrequencyGrid(size_px, samples).frequencies_per_um)


def _polar(along: Array, across: Array) -> tuple[Array, Array]:
    """The table's (column, row) for each frequency."""
    columns = np.sqrt(np.minimum(np.hypot(along, across), 1)) * (_RADIUS_COUNT - 1)
    return columns, np.arctan2(across, along) % (2 * np.pi) * (_ANGLE_COUNT / (2 * np.pi))


def _look_up(values: Array, columns: Array, rows: Array, border: int, taps: int = cv2.INTER_LINEAR) -> Array:
    pairs = np.ascontiguousarray(values, np.complex64).view(np.float32).reshape(*values.shape, 2)
    return cv2.remap(pairs, columns, rows, taps, borderMode=border).view(np.complex64)[..., 0]


def _sensor_frequencies(radial_deg: float) -> tuple[Array, Array]:
    """(fx, fy) of the table's entries when the radius lies at `radial_deg`."""
    angles = _ANGLES + np.float32(np.radians(radial_deg))
    return _RADII * np.cos(angles), _RADII * np.sin(angles)
