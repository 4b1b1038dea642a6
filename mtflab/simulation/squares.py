"""The chart of dark squares in the panel's place, with every side blurred by the OTF of its own middle."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.frames.frame import Sensor
from mtflab.optics.imager import Imager
from mtflab.simulation.exact_otfs import ExactOtfs
from mtflab.simulation.field_otfs import DETAILS
from mtflab.simulation.rendering import CHANNEL_GAINS, add_patch, choose_window
from mtflab.simulation.scenes import ROOM_RATE
from mtflab.simulation.sources import PanelView

_INK = 0.1  # of the paper's brightness
_OVERSAMPLING = 2
_LEAST_SLANT_DEG = 5.0
_FARTHEST_BLEND = 1.5  # in half sides from a square's middle


def radial_turn_deg(right_px: float, down_px: float) -> float:
    """Along the radius, or up to 5° from it where that would be a poor slant."""
    turn = np.degrees(np.arctan2(down_px, right_px))
    off = (turn + 22.5) % 45 - 22.5
    return float(turn - off + np.copysign(max(abs(off), _LEAST_SLANT_DEG), off))


class _Square(NamedTuple):
    """In px, as x + iy."""

    middle: complex
    across: complex  # one side
    down: complex  # the next


def squares_per_s(
    imager: Imager,
    period_px: float,
    streak_px: tuple[float, float] = (0.0, 0.0),
    view: PanelView | None = None,
    turn_deg: float | None = None,
    is_draft: bool = False,
) -> Array:
    """The noiseless float32 mosaic of one second. Distortion moves the squares, and does not bend them.

    Without a `view` the camera is square to the chart. With `turn_deg` all squares are turned alike. A draft
    blurs a whole square by the OTF of its middle, from fewer rays.
    """
    squares = _squares(imager, period_px, view, turn_deg)
    diagonal_px = max((abs(one.across + way * one.down) for one in squares for way in (1, -1)), default=0)
    model, side_px = imager.sensor, period_px / 2
    sensor = Sensor(model.width_px, model.height_px, model.pattern)
    psf_px = choose_window(imager, period_px / 2, sensor.channels).size_px
    size_px = 2 * fft.next_fast_len(int((psf_px + max(1.42 * side_px, diagonal_px)) / 2) + 2, real=True)
    fx, fy = (per_um * model.pitch_um for per_um in imager.grid(size_px, _OVERSAMPLING).frequencies_per_um)
    streak = np.sinc(fx * streak_px[0] + fy * streak_px[1])
    image = np.empty((model.height_px, model.width_px), np.float32)
    for channel in sensor.channels:
        otfs = ExactOtfs(
            imager, channel, psf_px, _OVERSAMPLING, DETAILS["draft" if is_draft else "exact"].ray_density
        )
        darkness = np.zeros_like(image)
        for middle, across, down in squares:
            square = np.sinc(fx * across.real + fy * across.imag) * np.sinc(fx * down.real + fy * down.imag)
            square *= streak * _OVERSAMPLING**2 * (across.conjugate() * down).imag
            corner = complex(round(middle.real), round(middle.imag)) - (1 + 1j) * (size_px // 2)
            offsets = np.arange(size_px) + 1j * np.arange(size_px)[:, None] + (corner - middle)
            patch = np.zeros((size_px, size_px), np.float32)
            sides = {0j: 0j} if is_draft else {1: across, 1j: down, -1: -across, -1j: -down}
            for quarter, side in sides.items():
                place = middle + side / 2
                shift = complex(*imager.lateral_shift_px(place.real, place.imag, channel)) + middle - corner
                spectrum = otfs.at(place.real, place.imag, size_px) * square
                spectrum *= phasors(fx * shift.real) * phasors(fy * shift.imag)
                blurred = fft.irfft2(spectrum)[::_OVERSAMPLING, ::_OVERSAMPLING]
                patch += blurred if is_draft else blurred * _share(offsets / (quarter * across / 2))
            add_patch(darkness, patch, int(corner.real), int(corner.imag))
        for site in sensor.site_slices(channel):
            image[site] = CHANNEL_GAINS[channel] * (1 - (1 - _INK) * darkness[site])
    y_px, x_px = np.indices(image.shape, np.float32)
    return (image * imager.illumination(x_px, y_px) * (ROOM_RATE / imager.f_number**2)).astype(np.float32)


def _squares(
    imager: Imager, period_px: float, view: PanelView | None, turn_deg: float | None
) -> list[_Square]:
    """Each that reaches the frame. The chart has no end."""
    geometry, squares = imager.sensor.geometry, []
    centre_x, centre_y = geometry.centre_px

    def seen(places: Array) -> Array:
        if view is None:
            return places
        places = places * geometry.pitch_mm / view.magnification
        x_mm, y_mm = view.project(places.real, places.imag)
        return (x_mm + 1j * y_mm) / geometry.pitch_mm

    count = 2 * int(geometry.corner_px / period_px) + 2
    for right_px, down_px in product((np.arange(-count, count) + 0.5) * period_px, repeat=2):
        turn = np.exp(1j * np.radians(radial_turn_deg(right_px, down_px) if turn_deg is None else turn_deg))
        steps = np.array([0, 1, -1, 1j, -1j]) * turn * period_px / 4
        middle, *sides = seen(complex(right_px, down_px) + steps).tolist()
        if abs(middle) < 1.1 * geometry.corner_px + period_px:
            x_px, y_px = imager.distort(centre_x + middle.real, centre_y + middle.imag)
            if max(abs(x_px - centre_x) - centre_x, abs(y_px - centre_y) - centre_y) < period_px / 2:
                squares.append(_Square(complex(x_px, y_px), sides[0] - sides[1], sides[2] - sides[3]))
    return squares


def _share(places: Array) -> Array:
    """The weight of the side whose middle is at 1: 0 at the other three, with which it sums to 1."""
    out, along = (np.clip(part, -_FARTHEST_BLEND, _FARTHEST_BLEND) for part in (places.real, places.imag))
    return (1 + 2 * out + out**2 - along**2) / 4
