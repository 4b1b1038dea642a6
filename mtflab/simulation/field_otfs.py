"""The OTFs of many places, held as weighted sums of a few, in the layout that `rendering` folds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.lens import TracedLens
from mtflab.optics.imager import Imager
from mtflab.simulation.exact_otfs import ExactOtfs

_WHOLE_TERMS = 20
# What the OTF of a place (x_px, y_px) is multiplied by: (band, row, column).
Factor = Callable[[float, float], Array]


@dataclass(frozen=True)
class Detail:
    nodes: tuple[int, int]  # along the sensor's long and short sides
    ray_density: float
    tolerance: float  # RMS error in the OTF that shortening the basis may add


DETAILS = {
    "draft": Detail((7, 5), 0.3, 1e-3),
    "normal": Detail((13, 9), 0.7, 2e-4),
    "exact": Detail((25, 19), 1.5, 1e-4),
}


@dataclass(frozen=True)
class Window:
    """The square in which each point is drawn. Spectra reach `bands` / 2 cycles per pixel."""

    size_px: int  # even
    bands: int  # odd; those past the first are what aliases

    @property
    def fx_per_px(self) -> Array:
        """(column,)"""
        return np.arange(self.size_px * self.bands // 2, dtype=np.float32) / self.size_px

    @property
    def fy_per_px(self) -> Array:
        """(band, row): rows that lie a whole cycle per pixel apart share an index."""
        bands = np.arange(self.bands) - self.bands // 2
        return (bands[:, None] + fft.fftfreq(self.size_px)).astype(np.float32)

    @property
    def taper(self) -> Array:
        """(band, row, column). Fades out the last third of the spectrum, whose abrupt end would ring."""
        along_x, along_y = (
            np.cos(np.clip(np.abs(cycles) * 6 / self.bands - 2, 0, 1) * (np.pi / 2)) ** 2
            for cycles in (self.fx_per_px, self.fy_per_px)
        )
        return along_y[..., None] * along_x

    def otf(self, imager: Imager, x_px: float, y_px: float, channel: str, ray_density: float) -> Array:
        """(band, row, column)"""
        return self.in_bands(imager.otf(x_px, y_px, self.size_px, channel, self.bands, ray_density))

    def in_bands(self, otf: Array) -> Array:
        """From the layout of `rfft2`."""
        return otf[np.rint(self.fy_per_px * self.size_px).astype(int), :-1]


@dataclass(frozen=True)
class FieldOtfs:
    """Only the strongest terms reach past Nyquist: that is most of the spectrum, and little of the light."""

    weights: Array  # float32 (point, term)
    whole: Array  # complex64 (term, band, row, column)
    low: Array  # the remaining terms, in the middle band: (term, row, column)

    def of(self, points: slice) -> Array:
        """(point, band, row, column)"""
        weights, count = self.weights[points], len(self.whole)
        otfs = _mix(weights[:, :count], self.whole)
        if len(self.low):
            otfs[:, otfs.shape[1] // 2, :, : self.low.shape[-1]] += _mix(weights[:, count:], self.low)
        return otfs


@dataclass(frozen=True)
class OwnOtfs:
    """Each point's own OTF, made again for every frame, since all of them would not fit in memory."""

    otfs: ExactOtfs
    places_px: Array  # (point, 2)
    window: Window
    factor: Factor

    def of(self, points: slice) -> Array:
        places = self.places_px[points].tolist()
        otfs = [self.window.in_bands(self.otfs.at(*place)) * self.factor(*place) for place in places]
        return np.array(otfs, np.complex64)


def field_otfs(
    imager: Imager, x_px: Array, y_px: Array, channel: str, window: Window, detail: Detail, factor: Factor
) -> FieldOtfs | OwnOtfs:
    """Each times `factor`. Interpolated from Chebyshev nodes, unless the places are fewer than those."""
    if isinstance(imager.lens, TracedLens) and detail is DETAILS["exact"]:
        exact = ExactOtfs(imager, channel, window.size_px, window.bands, detail.ray_density)
        return OwnOtfs(exact, np.column_stack([x_px, y_px]), window, factor)
    width_px, height_px = imager.sensor.width_px, imager.sensor.height_px
    x_px, y_px = x_px.clip(0, width_px - 1), y_px.clip(0, height_px - 1)
    columns, rows = detail.nodes if width_px >= height_px else detail.nodes[::-1]
    if len(x_px) <= columns * rows:
        weights = np.eye(len(x_px))
    else:
        (x_nodes, x_weights), (y_nodes, y_weights) = (
            _lagrange(x_px, columns, width_px),
            _lagrange(y_px, rows, height_px),
        )
        weights = (y_weights[:, :, None] * x_weights[:, None, :]).reshape(len(x_px), -1)
        x_px, y_px = (axis.ravel() for axis in np.meshgrid(x_nodes, y_nodes))
    otfs = np.empty((len(x_px), *window.fy_per_px.shape, len(window.fx_per_px)), np.complex64)
    for node, place in enumerate(zip(x_px, y_px, strict=True)):
        otfs[node] = window.otf(imager, *place, channel, detail.ray_density)
        otfs[node] *= factor(*place)
    middle = otfs[:, window.bands // 2, :, : window.size_px // 2]
    mixes = _principal_mixes(middle, window, detail.tolerance)
    low = _mix(mixes.T[_WHOLE_TERMS:], middle * Window(window.size_px, 1).taper[0])
    return FieldOtfs((weights @ mixes).astype(np.float32), _mix(mixes.T[:_WHOLE_TERMS], otfs), low)


def _mix(weights: Array, spectra: Array) -> Array:
    """Real weights on complex spectra, at half the cost of a complex product."""
    pairs = np.ascontiguousarray(spectra).reshape(len(spectra), -1).view(np.float32)
    return (weights @ pairs).view(np.complex64).reshape(len(weights), *spectra.shape[1:])


def _lagrange(places_px: Array, count: int, length_px: int) -> tuple[Array, Array]:
    """The nodes, and each place's weight on each."""
    half_px = (length_px - 1) / 2
    nodes = chebyshev.chebpts2(count)
    at_nodes, at_places = (chebyshev.chebvander(at, count - 1) for at in (nodes, places_px / half_px - 1))
    return (nodes + 1) * half_px, at_places @ np.linalg.inv(at_nodes)


def _principal_mixes(otfs: Array, window: Window, tolerance: float) -> Array:
    """Orthonormal (node, term) mixes, strongest first, that keep the OTFs up to half of Nyquist."""
    quarter = window.size_px // 4
    low = otfs[:, np.arange(-quarter, quarter), :quarter].reshape(len(otfs), -1)
    samples = np.concatenate([low.real, low.imag], axis=1).astype(float)
    powers, mixes = np.linalg.eigh(samples @ samples.T / low.size)
    dropped = min(np.searchsorted(np.cumsum(powers.clip(0)), tolerance**2), len(otfs) - 1)
    return mixes[:, dropped:][:, ::-1].astype(np.float32)
