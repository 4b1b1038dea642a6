"""Optical transfer functions of a wavefront: on an FFT grid, and by quadrature at single frequencies.

The grid makes images and the quadrature states the truth. They share no arithmetic, so each checks the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.optics.wavefront import Pupil, Wavefront

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_FEWEST_PUPIL_SAMPLES = 64  # across


@dataclass(frozen=True)
class Line:
    """One wavelength's part in a beam."""

    wavelength_um: float
    weight: float
    wavefront: Wavefront


@dataclass(frozen=True)
class Beam:
    """The light that converges on one place. The weights sum to 1."""

    pupil: Pupil
    lines: Sequence[Line]

    def rays_um(self, count: int) -> tuple[Array, Array]:
        """About `count` rays of equal power, spread evenly over pupil and spectrum."""
        landings = [
            line.wavefront.rays_um(*self.pupil.from_disc(*_sunflower(round(count * line.weight / 2), turn)))
            for turn, line in enumerate(self.lines)
        ]
        return np.concatenate([x for x, _ in landings]), np.concatenate([y for _, y in landings])


@dataclass(frozen=True)
class Grid:
    """The `rfft2` frequencies of a periodic square window, with its origin on the first sample."""

    window_um: float
    samples: int

    @property
    def frequencies_per_um(self) -> tuple[Array, Array]:
        """(fx, fy), shaped to broadcast."""
        step_um = self.window_um / self.samples
        fx, fy = fft.rfftfreq(self.samples, step_um), fft.fftfreq(self.samples, step_um)
        return fx.astype(np.float32)[None, :], fy.astype(np.float32)[:, None]

    def crop(self, spectrum: Array, stride: int = 1) -> Array:
        """This grid's part of the spectrum of a finer-sampled window that is `stride` times as wide."""
        rows = np.rint(fft.fftfreq(self.samples) * self.samples).astype(int)
        return spectrum[rows * stride, : self.samples // 2 * stride + 1 : stride]


def diffraction_mtf(beam: Beam, fx_per_um: Array, fy_per_um: Array) -> Array:
    """Of the beam's pupil without aberrations, at the mean wavelength."""
    wavelength_um = sum(line.weight * line.wavelength_um for line in beam.lines)
    a, b = beam.pupil.to_disc(fx_per_um * (wavelength_um / 2), fy_per_um * (wavelength_um / 2))
    shear = np.minimum(np.sqrt(a * a + b * b), 1)
    return (np.arccos(shear) - shear * np.sqrt(1 - shear * shear)) * (2 / np.pi)


def ray_otf_on_grid(beam: Beam, grid: Grid, ray_count: int, bins: int) -> Array:
    """The spot diagram, gathered on `bins` x `bins` cells of the window, times diffraction."""
    x_um, y_um = beam.rays_um(ray_count)
    (columns, column_shares), (rows, row_shares) = (
        _spline_shares(landing * (bins / grid.window_um), bins) for landing in (x_um, y_um)
    )
    cells, shares = rows[:, None] * bins + columns, row_shares[:, None] * column_shares
    spot = np.bincount(cells.ravel(), shares.ravel(), bins * bins).astype(np.float32).reshape(bins, bins)
    fx, fy = grid.frequencies_per_um
    cell_um = grid.window_um / bins
    unblur = (np.sinc(fx * cell_um) ** -3 / len(x_um)) * np.sinc(fy * cell_um) ** -3
    return grid.crop(fft.rfft2(spot)) * (diffraction_mtf(beam, fx, fy) * unblur)


def wave_otf_on_grid(beam: Beam, grid: Grid) -> Array:
    """The pupil's autocorrelation, with the pupil sampled so that one step shears it by one frequency."""
    otf = np.zeros((grid.samples, grid.samples // 2 + 1), np.complex64)
    rim = max(beam.pupil.uu, beam.pupil.vv) + abs(beam.pupil.uv)
    for line in beam.lines:
        # A small pupil is sampled more finely, as for a wider window, of whose frequencies some are skipped.
        finer = int(np.ceil(_FEWEST_PUPIL_SAMPLES * line.wavelength_um / (2 * rim * grid.window_um)))
        step, samples = line.wavelength_um / grid.window_um / finer, grid.samples * finer
        reach = int(rim / step) + 2
        axis = (np.arange(-reach, reach + 1) * step).astype(np.float32)
        u, v = axis[None, :], axis[:, None]
        covered = _coverage(beam.pupil, u, v, step)
        field = covered * phasors(-line.wavefront.path_um(u, v) / line.wavelength_um)
        size = fft.next_fast_len(max(len(axis) + samples // 2, samples), real=True)
        amplitude = fft.fft(fft.fft(field, size, axis=0), size, axis=1)
        spectrum = fft.rfft2(amplitude.real**2 + amplitude.imag**2)
        otf += grid.crop(spectrum, finer) * (line.weight / (size * size * float(covered.sum())))
    # Partly covered samples lose the light that the rim diffracts past the window: spread it evenly.
    otf[0, 0] = 1
    return otf


def otf_at(beam: Beam, fx_per_um: Array, fy_per_um: Array, wave_optics: bool, order: int) -> Array:
    """At each of a list of frequencies, by Gaussian quadrature with 2 `order`² points."""
    fx, fy = (np.asarray(frequency, np.float32)[:, None] for frequency in (fx_per_um, fy_per_um))
    if wave_optics:
        return np.sum(
            [line.weight * _hopkins(beam.pupil, line, fx, fy, order) for line in beam.lines], axis=0
        )
    a, b, weights = _overlap_quadrature(np.zeros((1, 1), np.float32), order)
    otf = np.zeros(len(fx), complex)
    for line in beam.lines:
        x_um, y_um = line.wavefront.rays_um(*beam.pupil.from_disc(a, b))
        otf += line.weight * (phasors(fx * x_um + fy * y_um) @ weights[0])
    return otf * diffraction_mtf(beam, fx, fy)[:, 0]


def _hopkins(pupil: Pupil, line: Line, fx: Array, fy: Array, order: int) -> Array:
    """The phase difference of two sheared copies of the wavefront, summed over their overlap."""
    du, dv = fx * (line.wavelength_um / 2), fy * (line.wavelength_um / 2)
    da, db = pupil.to_disc(du, dv)
    along, across, weights = _overlap_quadrature(np.minimum(np.hypot(da, db), 1), order)
    angle = np.arctan2(db, da)
    cos, sin = np.cos(angle), np.sin(angle)
    u, v = pupil.from_disc(along * cos - across * sin, along * sin + across * cos)
    path_um = line.wavefront.path_um(u + du, v + dv) - line.wavefront.path_um(u - du, v - dv)
    return (phasors(path_um / line.wavelength_um) * weights).sum(axis=1)


def _overlap_quadrature(half_shear: Array, order: int) -> tuple[Array, Array, Array]:
    """Points (along, across the shear) and weights where two unit discs overlap; a whole disc weighs 1."""
    (outer, outer_weights), (inner, inner_weights) = _legendre(2 * order), _legendre(order)
    widest = np.arccos(half_shear)[..., None]
    angle = widest * outer[:, None]
    half_chord = np.cos(angle) - half_shear[..., None]
    weights = widest * np.cos(angle) * half_chord * outer_weights[:, None] * inner_weights / np.pi
    along, across = np.broadcast_arrays(half_chord * inner, np.sin(angle))
    count = len(half_shear)
    return along.reshape(count, -1), across.reshape(count, -1), weights.reshape(count, -1)


@cache
def _legendre(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return nodes.astype(np.float32), weights.astype(np.float32)


@cache
def _sunflower(pairs: int, turn: int) -> tuple[Array, Array]:
    """Points that cover the unit disc evenly, in opposite pairs so that odd moments vanish."""
    index = np.arange(pairs)
    radius, angle = np.sqrt((index + 0.5) / pairs), (index * _GOLDEN_ANGLE + turn) / 2
    a, b = (radius * np.cos(angle)).astype(np.float32), (radius * np.sin(angle)).astype(np.float32)
    return np.concatenate([a, -a]), np.concatenate([b, -b])


def _spline_shares(position: Array, bins: int) -> tuple[Array, Array]:
    """Three cells and their shares. A quadratic B-spline blurs alike at every phase, so it divides out."""
    nearest = np.rint(position)
    offset = position - nearest
    shares = np.stack([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2])
    cells = np.arange(bins).take(nearest.astype(np.intp) + np.arange(-1, 2)[:, None], mode="wrap")
    return cells, shares


def _coverage(pupil: Pupil, u: Array, v: Array, step: float) -> Array:
    """The share of each sample that lies inside the rim."""
    a, b = pupil.to_disc(u, v)
    radius = np.sqrt(a * a + b * b)
    slope_u, slope_v = pupil.to_disc(a, b)
    slope = np.sqrt(slope_u * slope_u + slope_v * slope_v) / (radius + 1e-9)
    return np.clip(0.5 + (1 - radius) / (slope * step + 1e-9), 0, 1)
