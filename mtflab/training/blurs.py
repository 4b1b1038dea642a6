"""Blurs to train on, as OTFs tabulated in polar form, so that turning one costs a single look-up.

A table is complex (angle, radius). Angle 0 is the outward radius of the field; radii are in cycles per pixel.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from scipy import fft

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.fourier import disc_otf, phasors
from mtflab.optics.imager import Imager
from mtflab.optics.random_lens import random_lens
from mtflab.optics.sensor import SensorModel
from mtflab.optics.transfer import FrequencyGrid

_ANGLE_COUNT, _RADIUS_COUNT = 96, 96
# Dense near zero, where halos put fine structure.
_RADII = np.linspace(0, 1, _RADIUS_COUNT, dtype=np.float32) ** 2
_ANGLES = np.linspace(0, 2 * np.pi, _ANGLE_COUNT, endpoint=False, dtype=np.float32)[:, None]
_ALONG, _ACROSS = _RADII * np.cos(_ANGLES), _RADII * np.sin(_ANGLES)
_TRACED_WINDOW_PX = 144
# Benchmarks and the simulated bench use small seeds, so no lens of theirs is ever trained on.
_FIRST_LENS_SEED = 2**32


def two_gaussian_blur(rng: np.random.Generator) -> Array:
    """The paper's family: a narrow peak and a wider wing, each with its own widths along the two axes."""
    peak_px = log_uniform(rng, 0.22, 3)
    wing_px, wing_share = peak_px * log_uniform(rng, 1.5, 8), rng.uniform(0, 0.7) * rng.random() ** 0.5
    peak, wing = (_gaussian(*(sd * np.exp(rng.normal(0, 0.3, 2))).tolist()) for sd in (peak_px, wing_px))
    return ((1 - wing_share) * peak + wing_share * wing).astype(np.complex64)


def traced_blur(rng: np.random.Generator) -> Array:
    """One place in the field of a random lens, at a random aperture and near its best focus."""
    lens = random_lens(int(rng.integers(_FIRST_LENS_SEED, 2**63)))
    stops = 0.0 if rng.random() < 0.45 else rng.uniform(0, 2 * np.log2(13 / lens.open_f_number))
    f_number = lens.open_f_number * 2 ** (stops / 2)
    pitch_um = log_uniform(rng, 3, 8.5) if rng.random() < 0.9 else log_uniform(rng, 1.5, 3)
    lens = replace(lens, wave_optics=f_number > 3.4)
    imager = Imager(lens, SensorModel(pitch_um=pitch_um, aperture_fraction=0), f_number).focused()
    centre_x, centre_y = imager.sensor.geometry.centre_px
    trials = [
        replace(imager, focus_um=imager.focus_um * share) for share in rng.uniform(0.2, 1.1, 3).tolist()
    ]
    imager = max(trials, key=lambda trial: abs(trial.otf_at(centre_x, centre_y, [25.0], [0.0])[0]))
    imager = replace(imager, focus_um=imager.focus_um + rng.normal(0, 2.5 * f_number))
    channel = str(rng.choice(["green", "green", "red", "blue", "mono"]))
    x_px = centre_x + imager.corner_px * rng.random()
    otf = imager.otf(x_px, centre_y, _TRACED_WINDOW_PX, channel, oversampling=2)
    return table_from_psf(fft.irfft2(otf), oversampling=2)


def table_from_psf(psf: Array, oversampling: int = 1, radial_deg: float = 0.0) -> Array:
    """`psf` is square and periodic. It is centred on its peak, which keeps the table's phase smooth."""
    peak = np.unravel_index(np.argmax(psf), psf.shape)
    otf = fft.fftshift(fft.fft2(np.roll(psf, np.negative(peak), (0, 1)).astype(np.float32)))
    columns, rows = (
        axis * (len(psf) / oversampling) + len(psf) // 2 for axis in _sensor_frequencies(radial_deg)
    )
    return _look_up(otf / otf[len(psf) // 2, len(psf) // 2], columns, rows, cv2.BORDER_CONSTANT)


def with_halo(table: Array, rng: np.random.Generator) -> Array:
    """Moves some of the light into a wide skirt: round, lopsided, or flaring in one direction."""
    radius_px, share = log_uniform(rng, 2, 20), rng.uniform(0, 0.45) * rng.random() ** 0.5
    along, across = (radius_px * np.exp(rng.normal(0, 0.3, 2))).tolist()
    if rng.random() < 0.45:
        narrowing = log_uniform(rng, 0.08, 0.6)
        along, across = (along * narrowing, across) if rng.random() < 0.6 else (along, across * narrowing)
    squared = (2 * np.pi) ** 2 * ((along * _ALONG) ** 2 + (across * _ACROSS) ** 2)
    tail = rng.uniform(1, 4)
    halo = (1 + squared / (2 * tail)) ** -tail * phasors(-_ALONG * (along * rng.normal(0, 0.4)))
    return table * (1 - share + share * halo)


def magnified(table: Array, factor: float) -> Array:
    """The same blur on pixels that are smaller by `factor`."""
    columns, rows = np.meshgrid(*(np.arange(count, dtype=np.float32) for count in table.shape[::-1]))
    return _look_up(table, columns * np.float32(factor**0.5), rows, cv2.BORDER_CONSTANT)


def stretched(table: Array, factor: float) -> Array:
    """Longer along the radius by `factor`, and narrower across it by as much."""
    along, across = _ALONG * np.float32(factor), _ACROSS / np.float32(factor)
    return _look_up(table, *_polar(along, across), cv2.BORDER_WRAP)


def turned(table: Array, rng: np.random.Generator) -> Array:
    """As in a decentred lens, whose blur ignores the radius."""
    return np.roll(table, rng.integers(_ANGLE_COUNT), axis=0)


def with_sensor(table: Array, sensor: SensorModel, radial_deg: float) -> Array:
    return table * sensor.otf(*(axis / sensor.pitch_um for axis in _sensor_frequencies(radial_deg)))


def defocus(radius_px: float) -> Array:
    """A uniform disc."""
    return disc_otf(2 * radius_px, _RADII)


def shake(length_px: float, angle_deg: float) -> Array:
    """A straight streak."""
    return np.sinc(length_px * _sensor_frequencies(angle_deg)[0])


def smoothing(share: float, radial_deg: float) -> Array:
    """Each pixel giving `share` to its next neighbours of the same colour, along rows and along columns."""
    along_x, along_y = (
        1 - share + share * np.cos(4 * np.pi * axis) for axis in _sensor_frequencies(radial_deg)
    )
    return along_x * along_y


def table_mtf(table: Array, cycles_per_px: Array) -> Array:
    """(direction, frequency): sagittal contrast is measured across the radius, meridional along it."""
    rays = np.abs(table[[_ANGLE_COUNT // 4, 0]])
    return np.array([np.interp(cycles_per_px, _RADII, ray) for ray in rays], np.float32)


def otf_on_grid(table: Array, size_px: int, oversampling: int, radial_deg: float) -> Array:
    """In the layout of `rfft2`, with the radius turned to `radial_deg` from +x towards +y."""
    columns, rows = _polar_places(size_px, oversampling)
    return _look_up(table, columns, rows - np.float32(radial_deg / 360 * _ANGLE_COUNT), cv2.BORDER_WRAP)


@cache
def _polar_places(size_px: int, oversampling: int) -> tuple[Array, Array]:
    return _polar(*FrequencyGrid(size_px, size_px * oversampling).frequencies_per_um)


def _polar(along: Array, across: Array) -> tuple[Array, Array]:
    """The table's (column, row) for each frequency."""
    columns = np.sqrt(np.minimum(np.hypot(along, across), 1)) * (_RADIUS_COUNT - 1)
    return columns, np.arctan2(across, along) % (2 * np.pi) * (_ANGLE_COUNT / (2 * np.pi))


def _look_up(values: Array, columns: Array, rows: Array, border: int) -> Array:
    pairs = np.ascontiguousarray(values, np.complex64).view(np.float32).reshape(*values.shape, 2)
    return cv2.remap(pairs, columns, rows, cv2.INTER_LINEAR, borderMode=border).view(np.complex64)[..., 0]


def _sensor_frequencies(radial_deg: float) -> tuple[Array, Array]:
    """(fx, fy) of the table's entries when the radius lies at `radial_deg`."""
    angles = _ANGLES + np.float32(np.radians(radial_deg))
    return _RADII * np.cos(angles), _RADII * np.sin(angles)


def _gaussian(along_px: float, across_px: float) -> Array:
    exponent = 2 * np.pi**2 * ((along_px * _ALONG) ** 2 + (across_px * _ACROSS) ** 2)
    return np.exp(-np.minimum(exponent, 20))
