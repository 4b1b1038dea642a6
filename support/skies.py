"""Skies of elliptical Moffat stars, drawn without the simulator, whose sizes are known."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

import mtflab

WIDTH_PX, HEIGHT_PX, BLACK, WHITE = 900, 600, 500, 65535
_REACH_PX = 30


@dataclass(frozen=True)
class MoffatSky:
    """The profile is that which the pixels record. `angle_deg` is anticlockwise as displayed."""

    fwhm_px: float
    eccentricity: float = 0.0
    angle_deg: float = 0.0
    beta: float = 4.0
    pattern: str = "mono"
    growth: float = 0.0  # by what share stars are wider in the right third of the frame
    seed: int = 0

    def profile(self, right_px, down_px):
        turned = (right_px - 1j * down_px) * np.exp(-1j * np.radians(self.angle_deg)) / (self.fwhm_px / 2)
        ratio = np.sqrt(1 - self.eccentricity**2)
        return (
            1 + (2 ** (1 / self.beta) - 1) * (turned.real**2 * ratio + turned.imag**2 / ratio)
        ) ** -self.beta

    @property
    def half_flux_radius_px(self):
        """Of a circle laid over whole pixels, each of which is evenly lit: the mean over all placings."""
        steps = np.arange(-10 * _REACH_PX, 10 * _REACH_PX + 1) / 10
        light = uniform_filter(self.profile(steps, steps[:, None]), 10, mode="constant")
        # A filter of even width moves the light by half a sample.
        radii_px = np.hypot(steps - 0.05, steps[:, None] - 0.05).ravel()
        order = np.argsort(radii_px)
        within = np.cumsum(light.ravel()[order])
        return float(np.interp(within[-1] / 2, within, radii_px[order]))

    def pixels(self, shift_px=0j):
        """About 150 stars over a factor of 30 in brightness, which differ in colour by 15%."""
        random = np.random.default_rng(self.seed)
        light, steps = np.zeros((HEIGHT_PX, WIDTH_PX)), np.arange(-_REACH_PX, _REACH_PX + 1)
        margin_px = _REACH_PX + 3
        for x, y in random.uniform(margin_px, np.array([WIDTH_PX, HEIGHT_PX]) - margin_px, (150, 2)):
            size = 1 + self.growth * (x > 2 * WIDTH_PX / 3)
            columns, rows = int(x) + steps, int(y) + steps[:, None]
            star = self.profile((columns - x - shift_px.real) / size, (rows - y - shift_px.imag) / size)
            gains = np.array([0.55, 1, 0.65]) * np.exp(random.normal(0, 0.15) * np.array([1, 0, -1]))
            colours = 1 if self.pattern == "mono" else gains[rows % 2 + columns % 2]
            light[rows, columns] += 30_000 * 30 ** -random.random() * star * colours
        noise = np.random.default_rng([self.seed, hash(shift_px) % 997]).standard_normal(light.shape)
        return np.rint(BLACK + 300 + light + np.sqrt(15**2 + light) * noise).clip(0, WHITE).astype(np.uint16)

    def measured(self, shifts_px=(0j,), **options):
        facts = {"pattern": self.pattern, "pitch_um": 3.76, "black": BLACK, "white": WHITE, "f_number": 2}
        frames = [mtflab.Frame.from_array(self.pixels(shift), **facts) for shift in shifts_px]
        (result,) = mtflab.extract(frames, **options)
        return result
