"""The OTF of each place in its own right, for lenses whose field turns too sharply to interpolate across."""

from dataclasses import replace

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.optics.imager import Imager

_HEIGHTS = 73  # four for each step of a usual design


class ExactOtfs:
    """As `Imager.otf`. A centred lens is traced along one radius, and its PSFs are turned into place."""

    def __init__(
        self, imager: Imager, channel: str, size_px: int, oversampling: int, ray_density: float
    ) -> None:
        self._ray_density = ray_density
        self._imager, self._channel, self._size_px, self._oversampling = (
            imager,
            channel,
            size_px,
            oversampling,
        )
        self._lens_alone = replace(imager, sensor=replace(imager.sensor, aperture_fraction=0, low_pass_px=0))
        self._along_radius: dict[int, Array] = {}
        self._pixel_otfs: dict[int, Array] = {}
        # What lies in the corners of the spectrum would alias as it turned.
        cycles = np.hypot(*imager.grid(size_px, oversampling).frequencies_per_um) * imager.sensor.pitch_um
        self._taper = np.cos(np.clip(cycles * 6 / oversampling - 2, 0, 1) * (np.pi / 2)) ** 2

    def at(self, x_px: float, y_px: float, size_px: int | None = None) -> Array:
        """A larger `size_px` pads the PSF with darkness."""
        size_px = size_px or self._size_px
        psf, samples = self._lens_psf(x_px, y_px), size_px * self._oversampling
        if samples > len(psf):
            near = np.rint(fft.fftfreq(len(psf)) * len(psf)).astype(int)
            padded = np.zeros((samples, samples), np.float32)
            padded[np.ix_(near, near)] = psf
            psf = padded
        if size_px not in self._pixel_otfs:
            grid = self._imager.grid(size_px, self._oversampling)
            self._pixel_otfs[size_px] = self._imager.sensor.otf(*grid.frequencies_per_um)
        return fft.rfft2(psf) * self._pixel_otfs[size_px]

    def _lens_psf(self, x_px: float, y_px: float) -> Array:
        if not self._imager.lens.is_centred:
            return self._traced(x_px, y_px)
        offset = complex(x_px, y_px) - complex(*self._imager.sensor.geometry.centre_px)
        step = min(abs(offset) / self._imager.corner_px, 1) * (_HEIGHTS - 1)
        near = range(first := min(max(int(step) - 1, 0), _HEIGHTS - 4), first + 4)
        weights = (np.prod([(step - j) / (i - j) for j in near if j != i]) for i in near)  # Lagrange's
        parts = (np.float32(weight) * self._on_radius(i) for i, weight in zip(near, weights, strict=True))
        return _turned(sum(parts, np.zeros(1, np.float32)), float(np.angle(offset)))

    def _on_radius(self, step: int) -> Array:
        if step not in self._along_radius:
            x_px, y_px = self._imager.sensor.geometry.centre_px
            self._along_radius[step] = self._traced(
                x_px + self._imager.corner_px * step / (_HEIGHTS - 1), y_px
            )
        return self._along_radius[step]

    def _traced(self, x_px: float, y_px: float) -> Array:
        otf = self._lens_alone.otf(
            x_px, y_px, self._size_px, self._channel, self._oversampling, self._ray_density
        )
        return fft.irfft2(otf * self._taper).astype(np.float32)


def _turned(psf: Array, angle_rad: float) -> Array:
    """About its first sample, from +x towards +y: quarter turns, then Paeth's three shears, without blur."""
    quarters = round(angle_rad / (np.pi / 2))
    for _ in range(quarters % 4):
        psf = np.roll(psf.T[:, ::-1], 1, axis=1)
    rest_rad, side = angle_rad - quarters * np.pi / 2, len(psf)
    cycles = np.outer(fft.fftfreq(side) * side, fft.rfftfreq(side)).astype(np.float32)
    along_x, along_y = (phasors(cycles * float(slope)) for slope in (-np.tan(rest_rad / 2), np.sin(rest_rad)))
    for shear in (along_x, along_y, along_x):
        psf = fft.irfft(fft.rfft(psf) * shear, side).T
    return psf.T
