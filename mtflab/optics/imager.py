"""The forward model: a lens at one aperture and focus, on a sensor. See docs/methods/simulation.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.lens import Lens, TracedLens
from mtflab.core.thin_lens import working_f_number
from mtflab.optics import traced, transfer, wavefront
from mtflab.optics.sensor import SensorModel
from mtflab.optics.transfer import SURVEY_RAYS, Beam, FrequencyGrid, SpectralLine

_CENTROID_RAYS = 24_000
_FEWEST_RAYS, _MOST_RAYS = 1024, 65536


@dataclass(frozen=True)
class Imager:
    """Places are pixel coordinates of the image, distortion included.

    Each channel's PSF and OTF have their origin on that channel's chief ray; `lateral_shift_px` says where
    that lies.
    """

    lens: Lens
    sensor: SensorModel
    f_number: float
    focus_um: float = 0.0  # how far the sensor lies behind the paraxial focus of the centre at 550 nm
    magnification: float = 0.0  # a close-up narrows the cone of light. The lens's terms hold at that distance

    @property
    def working_f_number(self) -> float:
        return working_f_number(self.f_number, self.magnification)

    def mtf(
        self, x_px: ArrayLike, y_px: ArrayLike, frequencies_lp_mm: ArrayLike, channel: str = "green"
    ) -> Array:
        """The true lens-times-sensor MTF, as (..., direction, frequency): sagittal, then meridional."""
        x, y = np.broadcast_arrays(np.asarray(x_px, float), np.asarray(y_px, float))
        frequencies = np.atleast_1d(np.asarray(frequencies_lp_mm, float))
        axes = self.sensor.geometry.contrast_axes(x, y)
        fx, fy = (axes[..., axis, None] * frequencies / 1000 for axis in (0, 1))
        mtf = np.empty(fx.shape)
        heights = np.hypot(*self._field(x, y)).round(9)
        known: dict[object, Array] = {}
        for place in np.ndindex(x.shape):
            alike = heights.item(place) if self.lens.is_centred and self.lens.wave_optics else place
            if alike not in known:
                known[alike] = self._lens_otf_at(x.item(place), y.item(place), fx[place], fy[place], channel)
            mtf[place] = np.abs(known[alike])
        return mtf * np.abs(self._fixed_otf(fx, fy))

    def mtf_through_focus(
        self, x_px: float, y_px: float, frequencies_lp_mm: Array, offsets_um: Array, channel: str = "green"
    ) -> Array:
        """`mtf` of a model lens at one place, as (offset, direction, frequency), for the cost of one."""
        axes = self.sensor.geometry.contrast_axes(np.array(x_px), np.array(y_px))
        fx, fy = (axes[..., axis, None] * frequencies_lp_mm / 1000 for axis in (0, 1))
        beam = self._beam(x_px, y_px, channel)
        otf = transfer.otf_through_focus(beam, fx.ravel(), fy.ravel(), offsets_um, self.lens.wave_optics)
        return np.abs(otf.reshape(-1, *fx.shape) * self._fixed_otf(fx, fy))

    def otf_at(
        self, x_px: float, y_px: float, fx_lp_mm: ArrayLike, fy_lp_mm: ArrayLike, channel: str = "green"
    ) -> Array:
        """The complex lens-times-sensor OTF of one place, at any frequencies."""
        fx, fy = np.broadcast_arrays(np.asarray(fx_lp_mm, float) / 1000, np.asarray(fy_lp_mm, float) / 1000)
        return self._lens_otf_at(x_px, y_px, fx, fy, channel) * self._fixed_otf(fx, fy)

    def otf(
        self,
        x_px: float,
        y_px: float,
        size_px: int,
        channel: str = "green",
        oversampling: int = 1,
        ray_density: float = 1.0,
    ) -> Array:
        """The lens-times-sensor OTF, laid out as `rfft2` of a window with `oversampling` samples per pixel.

        Multiply the `rfft2` of a sharp image by it. Light that falls past the window wraps round.
        """
        grid = self.grid(size_px, oversampling)
        beam = self._beam(x_px, y_px, channel)
        if self.lens.wave_optics:
            otf = transfer.wave_otf_on_grid(beam, grid, ray_density)
        else:
            reach_px = np.hypot(*beam.rays_um(SURVEY_RAYS)).max() / self.sensor.pitch_um
            wanted = np.clip(ray_density * (2000 + 600 * reach_px), _FEWEST_RAYS, _MOST_RAYS)
            # Spots that need a large window have no detail that finer cells would keep.
            bins = size_px * max(oversampling, 3 if size_px <= 128 else 1)
            otf = transfer.ray_otf_on_grid(beam, grid, round(wanted / 1024) * 1024, bins)
        return otf * self._fixed_otf(*grid.frequencies_per_um)

    def psf(
        self, x_px: float, y_px: float, size_px: int, channel: str = "green", oversampling: int = 1
    ) -> Array:
        """What a pixel reads at each offset from a point's image, aliasing included; it sums to 1.

        There are `oversampling` samples per pixel, and the chief ray is on sample `len // 2`.
        """
        finer = -(-3 // oversampling)
        otf = self.otf(x_px, y_px, size_px, channel, oversampling * finer)
        samples = size_px * oversampling * finer
        psf = fft.fftshift(fft.irfft2(otf, (samples, samples))[::finer, ::finer])
        return psf / psf.sum()

    def grid(self, size_px: int, oversampling: int = 1) -> FrequencyGrid:
        return FrequencyGrid(size_px * self.sensor.pitch_um, size_px * oversampling)

    def spot_px(self, x_px: float, y_px: float, channel: str = "green") -> tuple[Array, Array]:
        """Where a few hundred rays of equal power land, from the chief ray: (right, down)."""
        x_um, y_um = self._beam(x_px, y_px, channel).rays_um(SURVEY_RAYS)
        return x_um / self.sensor.pitch_um, y_um / self.sensor.pitch_um

    def rms_radius_px(self, x_px: float, y_px: float, channel: str = "green") -> float:
        """Of the rays alone: the wings of diffraction have no finite RMS radius."""
        x, y = self.spot_px(x_px, y_px, channel)
        return float(np.sqrt(x.var() + y.var()))

    def focused(
        self,
        frequency_lp_mm: float | None = None,
        channel: str = "green",
        place_px: tuple[float, float] | None = None,
    ) -> "Imager":
        """Refocused on the centre or a place: for most contrast at a frequency, else least RMS radius."""
        place = place_px or self.sensor.geometry.centre_px
        trials_um = np.array([-100.0, 0.0, 100.0])
        squares = [
            replace(self, focus_um=at).rms_radius_px(*place, channel) ** 2 for at in trials_um.tolist()
        ]
        curvature, slope, _ = np.polyfit(trials_um, squares, 2)
        best_um = -slope / (2 * curvature)
        if frequency_lp_mm is not None:
            reach_um = abs(self.lens.spherical_um) + abs(self.lens.spherical5_um)
            reach_um += 10 * self.working_f_number
            reach_um += abs(best_um) * isinstance(self.lens, TracedLens)  # it was traced near its best focus
            for step_um in (reach_um / 12, reach_um / 144):
                trials_um = best_um + step_um * np.arange(-12, 13)
                contrasts = [
                    replace(self, focus_um=at).mtf(*place, frequency_lp_mm, channel).mean()
                    for at in trials_um.tolist()
                ]
                best_um = trials_um[np.argmax(contrasts)]
        return replace(self, focus_um=float(best_um))

    def distort(self, x_px: Array, y_px: Array) -> tuple[Array, Array]:
        """Where the lens puts, at 550 nm, what a pinhole camera would put at (x_px, y_px)."""
        x, y = self._optics.distort(self.lens, *self._field(x_px, y_px))
        centre_x, centre_y = self.sensor.geometry.centre_px
        return centre_x + x * self.corner_px, centre_y + y * self.corner_px

    def lateral_shift_px(self, x_px: Array | float, y_px: Array | float, channel: str) -> tuple[Array, Array]:
        """The channel's chief ray, from that of 550 nm."""
        wavelength_nm = self.sensor.mean_wavelength_nm(channel)
        x_um, y_um = self._optics.lateral_shift_um(self.lens, *self._field(x_px, y_px), wavelength_nm)
        return x_um / self.sensor.pitch_um, y_um / self.sensor.pitch_um

    def centroid_px(self, x_px: float, y_px: float, channel: str = "green") -> Array:
        """The centre of gravity of the channel's PSF, from the chief ray of 550 nm: (right, down)."""
        mean_um = np.mean(self._beam(x_px, y_px, channel).rays_um(_CENTROID_RAYS), axis=1)
        return mean_um / self.sensor.pitch_um + self.lateral_shift_px(np.array(x_px), np.array(y_px), channel)

    def illumination(self, x_px: Array, y_px: Array) -> Array:
        """Relative to the centre."""
        return self._optics.illumination(self._extended, self.working_f_number, *self._field(x_px, y_px))

    @property
    def corner_px(self) -> float:
        return self.sensor.geometry.corner_px

    def _field(self, x_px: ArrayLike, y_px: ArrayLike) -> tuple[Array, Array]:
        centre_x, centre_y = self.sensor.geometry.centre_px
        return np.subtract(x_px, centre_x) / self.corner_px, np.subtract(y_px, centre_y) / self.corner_px

    @cached_property
    def _extended(self) -> Lens:
        return replace(self.lens, open_f_number=working_f_number(self.lens.open_f_number, self.magnification))

    @property
    def _optics(self) -> ModuleType:
        """The two have the same functions."""
        return traced if isinstance(self.lens, TracedLens) else wavefront

    def _lens_otf_at(
        self, x_px: float, y_px: float, fx_per_um: Array, fy_per_um: Array, channel: str
    ) -> Array:
        beam = self._beam(x_px, y_px, channel)
        cycles = np.hypot(*beam.rays_um(SURVEY_RAYS)).max() * np.hypot(fx_per_um, fy_per_um).max()
        order = min(12 + 4 * int(cycles + 1), 256)
        otf = transfer.otf_at(beam, fx_per_um.ravel(), fy_per_um.ravel(), self.lens.wave_optics, order)
        return otf.reshape(fx_per_um.shape)

    def _beam(self, x_px: float, y_px: float, channel: str) -> Beam:
        x, y = map(float, self._field(x_px, y_px))
        spectrum, origin_nm = self.sensor.spectra[channel], self.sensor.mean_wavelength_nm(channel)
        total = sum(weight for _, weight in spectrum)
        lines = [
            SpectralLine(
                nm / 1000,
                weight / total,
                self._optics.wavefront_at(self._extended, x, y, self.focus_um, nm, origin_nm),
            )
            for nm, weight in spectrum
        ]
        return Beam(self._optics.pupil_at(self._extended, self.working_f_number, x, y), lines)

    def _fixed_otf(self, fx_per_um: Array, fy_per_um: Array) -> Array:
        """The blurs that are the same everywhere."""
        rate = -2 * (np.pi * self.lens.gaussian_blur_um) ** 2
        return self.sensor.otf(fx_per_um, fy_per_um) * (
            np.exp(rate * fx_per_um**2) * np.exp(rate * fy_per_um**2)
        )
