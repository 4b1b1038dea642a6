"""Optical transfer functions of a wavefront: on an FFT grid, and by quadrature at single frequencies.

The grid makes images and the quadrature states the truth. They share no arithmetic, so each checks the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import diffraction_limit, phasors
from mtflab.optics.pupils import Pupil, disc_overlap, legendre

SURVEY_RAYS = 600  # enough for a spot's size
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_FEWEST_PUPIL_SAMPLES = 64  # across
_CHEAP_PUPIL_SAMPLES, _CORE_PUPIL_SAMPLES = 400, 300
_POINTS_ALONG, _POINTS_ACROSS = 80, 16  # the shear, for a curve through focus
_FLARE_FROM, _FLARE_BLEND = 0.25, 0.2  # in widths of the core's window


class Wavefront(Protocol):
    """Over the pupil's (u, v), which broadcast."""

    def path_um(self, u: Array, v: Array) -> Array: ...

    def rays_um(self, u: Array, v: Array) -> tuple[Array, Array]:
        """Where the rays land: the gradient of `path_um`."""


@dataclass(frozen=True)
class SpectralLine:
    """One wavelength's part in a beam."""

    wavelength_um: float
    weight: float
    wavefront: Wavefront


@dataclass(frozen=True)
class Beam:
    """The light that converges on one place. The weights sum to 1."""

    pupil: Pupil
    lines: Sequence[SpectralLine]

    def rays_um(self, count: int) -> tuple[Array, Array]:
        """About `count` rays of equal power, spread evenly over pupil and spectrum."""
        landings = [
            line.wavefront.rays_um(*self.pupil.from_disc(*_sunflower(round(count * line.weight / 2), turn)))
            for turn, line in enumerate(self.lines)
        ]
        return np.concatenate([x for x, _ in landings]), np.concatenate([y for _, y in landings])


@dataclass(frozen=True)
class FrequencyGrid:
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
    a, b = beam.pupil.ellipse.to_disc(fx_per_um * (wavelength_um / 2), fy_per_um * (wavelength_um / 2))
    return diffraction_limit(np.sqrt(a * a + b * b))


def ray_otf_on_grid(beam: Beam, grid: FrequencyGrid, ray_count: int, bins: int) -> Array:
    """The spot diagram, gathered on `bins` x `bins` cells of the window, times diffraction."""
    x_um, y_um = beam.rays_um(ray_count)
    spot = _spot_diagram(x_um, y_um, 1.0, grid.window_um, bins)
    fx, fy = grid.frequencies_per_um
    cell_um = grid.window_um / bins
    unblur = (np.sinc(fx * cell_um) ** -3 / len(x_um)) * np.sinc(fy * cell_um) ** -3
    return grid.crop(fft.rfft2(spot)) * (diffraction_mtf(beam, fx, fy) * unblur)


def wave_otf_on_grid(beam: Beam, grid: FrequencyGrid, density: float = 1.0) -> Array:
    """The pupil's autocorrelation, with the pupil sampled so that one step shears it by one frequency.

    Where that takes too many samples for `density`, only the core is drawn with waves.
    """
    um_per_sample = min(line.wavelength_um for line in beam.lines) / (2 * np.sqrt(np.prod(beam.pupil.reach)))
    if grid.window_um > _CHEAP_PUPIL_SAMPLES * um_per_sample:
        whole_um = np.hypot(*beam.rays_um(SURVEY_RAYS)).max() / _FLARE_FROM
        least_um = _CORE_PUPIL_SAMPLES * um_per_sample
        core_um = np.clip(whole_um, least_um, least_um * max(density, 1) ** 4)
        core_samples = 2 * fft.next_fast_len(int(grid.samples * core_um / grid.window_um / 2), real=True)
        if core_samples < grid.samples:
            return _core_and_flare_otf(beam, grid, core_samples)
    otf = np.zeros((grid.samples, grid.samples // 2 + 1), np.complex64)
    for line in beam.lines:
        # A small pupil is sampled more finely, as for a wider window, of whose frequencies some are skipped.
        finer = int(
            np.ceil(_FEWEST_PUPIL_SAMPLES * line.wavelength_um / (2 * max(beam.pupil.reach) * grid.window_um))
        )
        u, v, covered = _pupil_samples(beam.pupil, line.wavelength_um / grid.window_um / finer)
        field = covered * phasors(-line.wavefront.path_um(u, v) / line.wavelength_um)
        otf += _autocorrelation(field, grid, finer) * (line.weight / float(covered.sum()))
    # Partly covered samples lose the light that the rim diffracts past the window: spread it evenly.
    otf[0, 0] = 1
    return otf


def _core_and_flare_otf(beam: Beam, grid: FrequencyGrid, core_samples: int) -> Array:
    """Waves for the light that lands within a smaller window, and rays for the rest.

    Far from the core the phase turns so quickly that rays are as good, and a wide window would need a fast
    lens's pupil at a million samples. The flare's interference with the core is lost: up to 0.007 in MTF.
    """
    cell_um = grid.window_um / grid.samples
    core = FrequencyGrid(core_samples * cell_um, core_samples)
    inner = np.zeros((core_samples, core_samples // 2 + 1), np.complex64)
    flare = []
    for line in beam.lines:
        u, v, covered = _pupil_samples(beam.pupil, line.wavelength_um / core.window_um)
        x_um, y_um = line.wavefront.rays_um(u, v)
        outwards = (np.sqrt(x_um * x_um + y_um * y_um) / core.window_um - _FLARE_FROM) / _FLARE_BLEND
        kept = np.cos(np.clip(outwards, 0, 1, dtype=np.float32) * np.float32(np.pi / 2))
        field = covered * kept * phasors(-line.wavefront.path_um(u, v) / line.wavelength_um)
        weight = line.weight / float(covered.sum())
        inner += _autocorrelation(field, core) * weight
        far = (outwards > 0) & (covered > 0)
        flare.append((x_um[far], y_um[far], covered[far] * (1 - kept[far] ** 2) * weight))
    near = np.rint(fft.fftfreq(core_samples) * core_samples).astype(int)
    psf = np.zeros((grid.samples, grid.samples), np.float32)
    x_um, y_um, power = map(np.concatenate, zip(*flare, strict=True))
    if len(power):
        psf += _spot_diagram(x_um, y_um, power, grid.window_um, grid.samples)
    psf[np.ix_(near, near)] += fft.irfft2(inner, (core_samples, core_samples))
    otf = fft.rfft2(psf)
    otf[0, 0] = 1
    return otf


def _pupil_samples(pupil: Pupil, step: float) -> tuple[Array, Array, Array]:
    """(u, v), shaped to broadcast, and the share of each sample that lies inside the rim."""
    u, v = (
        (np.arange(-int(reach / step) - 2, int(reach / step) + 3) * step).astype(np.float32)
        for reach in pupil.reach
    )
    return u[None, :], v[:, None], pupil.coverage(u[None, :], v[:, None], step)


def _autocorrelation(field: Array, grid: FrequencyGrid, finer: int = 1) -> Array:
    samples = grid.samples * finer
    height, width = (fft.next_fast_len(max(side + samples // 2, samples), real=True) for side in field.shape)
    amplitude = fft.fft(fft.fft(field, height, axis=0), width, axis=1)
    # Most columns lie beyond the grid, and are spared their transform.
    columns = fft.rfft(np.abs(amplitude) ** 2)[:, : grid.samples // 2 * finer + 1]
    return grid.crop(fft.fft(columns, axis=0), finer) / (height * width)


def _spot_diagram(x_um: Array, y_um: Array, power: Array | float, window_um: float, bins: int) -> Array:
    (columns, column_shares), (rows, row_shares) = (
        _spline_shares(landing * (bins / window_um), bins) for landing in (x_um, y_um)
    )
    cells, shares = rows[:, None] * bins + columns, (row_shares * power)[:, None] * column_shares
    return np.bincount(cells.ravel(), shares.ravel(), bins * bins).astype(np.float32).reshape(bins, bins)


def otf_at(beam: Beam, fx_per_um: Array, fy_per_um: Array, wave_optics: bool, order: int) -> Array:
    """At each of a list of frequencies, by Gaussian quadrature with 2 `order`² points."""
    fx, fy = (np.asarray(frequency, np.float32)[:, None] for frequency in (fx_per_um, fy_per_um))
    if wave_optics:
        return np.sum(
            [line.weight * _hopkins(beam.pupil, line, fx, fy, order) for line in beam.lines], axis=0
        )
    a, b, weights = disc_overlap(np.zeros((1, 1), np.float32), order)
    otf = np.zeros(len(fx), complex)
    for line in beam.lines:
        x_um, y_um = line.wavefront.rays_um(*beam.pupil.from_disc(a, b))
        otf += line.weight * (phasors(fx * x_um + fy * y_um) @ weights[0])
    return otf * diffraction_mtf(beam, fx, fy)[:, 0]


def otf_through_focus(
    beam: Beam, fx_per_um: Array, fy_per_um: Array, offsets_um: Array, wave_optics: bool
) -> Array:
    """(offset, frequency), with the sensor moved back by each offset. Good to about 0.005.

    The frequencies must lie along the axes of an elliptical pupil. Defocus then turns the phase only along
    the shear, so the sum across it is made once for all offsets.
    """
    pupil, (nodes, node_weights) = beam.pupil.ellipse, legendre(_POINTS_ACROSS)
    fx, fy = (np.asarray(frequency, np.float32)[:, None, None] for frequency in (fx_per_um, fy_per_um))
    da, db = pupil.to_disc(fx, fy)
    length = np.hypot(da, db)
    cos, sin = da / length, db / length
    middles = (np.arange(_POINTS_ALONG, dtype=np.float32)[:, None] + 0.5) * (2 / _POINTS_ALONG) - 1
    otf = np.zeros((len(offsets_um), len(fx)), complex)
    for line in beam.lines:
        half_shear = np.minimum(length * (line.wavelength_um / 2 * wave_optics), 1)
        along = middles * (1 - half_shear)
        half_chord = np.sqrt(np.maximum(1 - (np.abs(along) + half_shear) ** 2, 0))
        across = half_chord * nodes
        u, v = pupil.from_disc(along * cos - across * sin, along * sin + across * cos)
        if wave_optics:
            du, dv = fx * (line.wavelength_um / 2), fy * (line.wavelength_um / 2)
            path_um = line.wavefront.path_um(u + du, v + dv) - line.wavefront.path_um(u - du, v - dv)
            cycles = path_um / line.wavelength_um
        else:
            x_um, y_um = line.wavefront.rays_um(u, v)
            cycles = fx * x_um + fy * y_um
        areas = (half_chord * (1 - half_shear))[..., 0] * (2 / np.pi / _POINTS_ALONG)
        cycles_per_um = (along * (fx * fx + fy * fy) / length)[..., 0]
        turns = phasors(-offsets_um[:, None, None] * cycles_per_um)
        otf += line.weight * (turns * (phasors(cycles) @ node_weights * areas)).sum(axis=2)
    return otf if wave_optics else otf * diffraction_mtf(beam, fx, fy)[:, 0, 0]


def _hopkins(pupil: Pupil, line: SpectralLine, fx: Array, fy: Array, order: int) -> Array:
    """The phase difference of two sheared copies of the wavefront, summed over their overlap."""
    du, dv = fx * (line.wavelength_um / 2), fy * (line.wavelength_um / 2)
    u, v, weights = pupil.overlap(du, dv, order)
    path_um = line.wavefront.path_um(u + du, v + dv) - line.wavefront.path_um(u - du, v - dv)
    return (phasors(path_um / line.wavelength_um) * weights).sum(axis=1)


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
