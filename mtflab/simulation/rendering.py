"""Draws point sources at their exact places: shifted in the Fourier domain, then aliased as pixels do."""

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import disc_otf, ellipse_otf, phasors
from mtflab.frames.frame import Sensor
from mtflab.optics.imager import Imager
from mtflab.simulation.field_otfs import DETAILS, Factor, Window, field_otfs
from mtflab.simulation.sources import Sources

# Raw response to the lamp, as on a camera before white balance.
CHANNEL_GAINS = {"red": 0.55, "green": 1.0, "blue": 0.65, "mono": 1.0}
_USUAL_WINDOW_PX = (32, 128)
_LARGEST_WINDOW_PX = 384  # larger discs wrap round; they have long since run into each other
_BATCH_BYTES = 8 << 20
_UNSEEN_STRETCH_PX2 = 0.005  # a hole's change of diameter times that diameter: 0.0008 of MTF at half Nyquist
_NO_DETAIL = 0.02  # an OTF that stays below this near Nyquist has nothing to alias


class Renderer:
    """Costly to make and cheap to use: keep one for as long as lens, aperture and focus stay the same."""

    def __init__(self, imager: Imager, sources: Sources, detail: str) -> None:
        self.imager, self.sources = imager, sources
        self._sensor = Sensor(imager.sensor.width_px, imager.sensor.height_px, imager.sensor.pattern)
        self._window = choose_window(imager, sources.spacing_px, self._sensor.channels)
        if self._window.bands == 1 and detail == "normal":
            detail = "draft"
        window, factor = self._window, _holes(sources, self._window)
        self._otfs = {
            channel: field_otfs(imager, sources.x_px, sources.y_px, channel, window, DETAILS[detail], factor)
            for channel in self._sensor.channels
            if len(sources.x_px)
        }

    def render(
        self,
        flux: Array,
        shift_px: tuple[float, float] = (0.0, 0.0),
        streak_px: tuple[float, float] = (0.0, 0.0),
    ) -> Array:
        """The noiseless float32 mosaic, with every source moved by `shift_px` and smeared by `streak_px`."""
        size, sources = self._window.size_px, self.sources
        height, width = self._sensor.height_px, self._sensor.width_px
        image = np.zeros((height, width), np.float32)
        x_px, y_px = sources.x_px + shift_px[0], sources.y_px + shift_px[1]
        period = self._sensor.period_px
        left, top = (period * np.rint((place - size / 2) / period).astype(int) for place in (x_px, y_px))
        patches = np.empty((len(x_px), size, size), np.float32)
        for channel in self._otfs:
            colour_x, colour_y = self.imager.lateral_shift_px(sources.x_px, sources.y_px, channel)
            strength = (flux * CHANNEL_GAINS[channel]).astype(np.float32)
            far_light = self._draw(
                patches, channel, x_px + colour_x - left, y_px + colour_y - top, strength, streak_px
            )
            for site in self._sensor.site_slices(channel):
                image[site] = far_light / max(image.size, len(x_px) * sources.spacing_px**2)
        for patch, x, y in zip(patches, left.tolist(), top.tolist(), strict=True):
            add_patch(image, patch, x, y)
        return image

    def _draw(
        self,
        patches: Array,
        channel: str,
        x_px: Array,
        y_px: Array,
        flux: Array,
        streak_px: tuple[float, float],
    ) -> float:
        """Fills the channel's sites of each patch. Returns the light that falls outside the patches."""
        window, otfs = self._window, self._otfs[channel]
        size, fx, fy = window.size_px, window.fx_per_px, window.fy_per_px
        streak = np.sinc(fx * streak_px[0] + fy[..., None] * streak_px[1]) if any(streak_px) else None
        # A column also stands for its mirror image, which the half spectrum of a real image leaves out.
        mirrored = np.where(fx > 0, 2, 1).astype(np.float32)
        far_light = 0.0
        count = max(_BATCH_BYTES // (8 * fx.size * fy.size), 1)
        for start in range(0, len(patches), count):
            batch = slice(start, start + count)
            spectra = otfs.of(batch)
            if streak is not None:
                spectra *= streak
            x, y = x_px[batch, None], y_px[batch, None]
            folded = phasors(y * fy[:, 0])[:, None, :] @ spectra.reshape(len(x), window.bands, -1)
            folded = folded.reshape(len(x), size, -1)
            folded *= (phasors(x * fx) * mirrored)[:, None, :]
            for first in range(size, len(fx), size):
                beyond = folded[..., first : first + size]
                folded[..., : beyond.shape[-1]] += beyond
            folded = folded[..., :size] * (phasors(y * fy[window.bands // 2]) * flux[batch, None])[..., None]
            psfs = fft.ifft2(folded, (size, size), overwrite_x=True).real
            # The far wings wrap round into a floor, which would show as a square about each point.
            floor = (psfs[:, 0].mean(axis=1) + psfs[:, :, 0].mean(axis=1))[:, None, None] / 2
            far_light += float(floor.sum()) * size**2
            for rows, columns in self._sensor.site_slices(channel):
                np.subtract(psfs[:, rows, columns], floor, out=patches[batch, rows, columns])
        return far_light


def _holes(sources: Sources, window: Window) -> Factor:
    """The window's taper times the OTF of a hole at a place, as the holes round it have it."""
    taper, fx, fy, axes_px = window.taper, window.fx_per_px, window.fy_per_px[..., None], sources.axes_px
    if axes_px is None or _are_alike(axes_px, sources.diameter_px):
        alike = taper * disc_otf(float(sources.diameter_px), np.hypot(fx, fy))
        return lambda x_px, y_px: alike

    def own(x_px: float, y_px: float) -> Array:
        weights = 1 / (np.hypot(sources.x_px - x_px, sources.y_px - y_px) ** 4 + 1e-9)
        around = np.argsort(-weights)[:4]
        mean_px = np.average(axes_px[around], axis=0, weights=weights[around])
        return taper * ellipse_otf(mean_px.astype(np.complex64), fx, fy)

    return own


def _are_alike(axes_px: Array, diameter_px: float) -> bool:
    return bool(np.all(np.abs(np.abs(axes_px) - diameter_px) * diameter_px < _UNSEEN_STRETCH_PX2))


def add_patch(image: Array, patch: Array, left: int, top: int) -> None:
    """As much of a square patch as falls on the image."""
    shown = image[max(top, 0) : max(top + len(patch), 0), max(left, 0) : max(left + len(patch), 0)]
    shown += patch[max(-top, 0) :, max(-left, 0) :][: shown.shape[0], : shown.shape[1]]


def choose_window(imager: Imager, spacing_px: float, channels: tuple[str, ...]) -> Window:
    """Wide enough for every ray and for the wings between neighbours; one band where all is blurred."""
    right, bottom = imager.sensor.width_px - 1, imager.sensor.height_px - 1
    places = [(right / 2, bottom / 2), (0, 0), (right, 0), (0, bottom), (right, bottom)]
    probes = [(x, y, channel) for x, y in places for channel in channels]
    # A real design's flare may be widest part of the way out.
    midway = [(right * share, bottom * share, channels[0]) for share in (0.125, 0.25)]
    reach_px = max(np.abs(imager.spot_px(*probe)).max() for probe in probes + midway)
    wanted_px = min(max(np.clip(spacing_px - 2, *_USUAL_WINDOW_PX), 2.2 * reach_px + 12), _LARGEST_WINDOW_PX)
    plain = Window(2 * fft.next_fast_len(int(wanted_px / 2 + 0.5), real=True), 1)
    faded = plain.taper < 1
    blurred = all(np.abs(plain.otf(imager, *probe, 1.0)[faded]).max() < _NO_DETAIL for probe in probes)
    return plain if blurred else Window(plain.size_px, 3)
