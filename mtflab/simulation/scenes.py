"""An ordinary scene in the panel's place: a flat litter of discs of every size and colour."""

from itertools import product

import numpy as np
from scipy import fft

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.frames.frame import Sensor
from mtflab.optics.dead_leaves import leaf_labels
from mtflab.optics.imager import Imager
from mtflab.simulation.rendering import CHANNEL_GAINS

# Full scales per second that a pixel gathers from a white disc at f/1 and ISO 100.
ROOM_RATE = 150.0
_OVERSAMPLING = 2
_TILE_PX, _MARGIN_PX = 128, 32
_RADII = (5 * _OVERSAMPLING, 250 * _OVERSAMPLING)
_LAYERS = 3


def scene_per_s(imager: Imager, seed: int, number: int) -> Array:
    """The noiseless float32 mosaic of one second. Each tile is blurred by the OTF of its middle."""
    model, rng = imager.sensor, np.random.default_rng([seed, 9, number])
    sensor = Sensor(model.width_px, model.height_px, model.pattern)
    size_px = _TILE_PX + 2 * _MARGIN_PX
    shape = (model.height_px + size_px) * _OVERSAMPLING, (model.width_px + size_px) * _OVERSAMPLING
    discs = leaf_labels(shape, _RADII, _LAYERS, rng)
    greys = rng.uniform(0.15, 1, 256) ** 2.2
    palettes = {channel: (greys * rng.uniform(0.6, 1, 256)).astype(np.float32) for channel in sensor.channels}
    fx, fy = (per_um * model.pitch_um for per_um in imager.grid(size_px, _OVERSAMPLING).frequencies_per_um)
    image = np.empty((model.height_px, model.width_px), np.float32)
    kept = slice(_MARGIN_PX * _OVERSAMPLING, -_MARGIN_PX * _OVERSAMPLING, _OVERSAMPLING)
    for top, left in product(range(0, model.height_px, _TILE_PX), range(0, model.width_px, _TILE_PX)):
        tile = image[top : top + _TILE_PX, left : left + _TILE_PX]
        y_px, x_px = np.indices(tile.shape) + np.array([top, left])[:, None, None]
        middle, light = (
            (x_px.mean(), y_px.mean()),
            imager.illumination(x_px, y_px) * ROOM_RATE / imager.f_number**2,
        )
        seen = discs[top * _OVERSAMPLING :, left * _OVERSAMPLING :][: len(fy), : len(fy)]
        for channel, palette in palettes.items():
            shift_x, shift_y = imager.lateral_shift_px(*middle, channel)
            otf = (
                imager.otf(*middle, size_px, channel, _OVERSAMPLING)
                * phasors(fx * shift_x)
                * phasors(fy * shift_y)
            )
            blurred = fft.irfft2(fft.rfft2(palette[seen]) * otf)[kept, kept]
            lit = blurred[: tile.shape[0], : tile.shape[1]] * light * CHANNEL_GAINS[channel]
            for site in sensor.site_slices(channel, top, left):
                tile[site] = lit[site]
    return image
