"""Follows a patched panel's ground through a bracket, and says how much glare its points were not given."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mtflab.artefacts.halo import REACH
from mtflab.artefacts.haze import GroundLight, part_ground
from mtflab.artefacts.opaque_patches import PatchedPanel
from mtflab.core.arrays import Array
from mtflab.frames.frame import Sensor
from mtflab.results.aberrations import Quantity
from mtflab.results.stray_light import StrayLight
from mtflab.stats.shrinkage import trust

SCALE_ERROR = 0.05  # glare and leakage are each one figure for the whole field
_GAIN_ERROR = 0.1  # of the ratio between two exposures, where it comes from the faint rings of sharp PSFs
# In a gap, the tails of a whole lattice have this level, in units of the tail beyond one spacing.
_TAILS_IN_GAP = 16.52 / (2 * np.pi)


class CountedLight(NamedTuple):
    """The light that the mean point was given in one channel, and two parts of it that reach the gaps."""

    light: float
    tail_px: float  # this over r, as a share of the light, lies beyond each radius r
    halo: float  # the share that it is taken to hide in the background, more or less than the tail does


class Glare(NamedTuple):
    stray_light: StrayLight
    uncounted: dict[str, Quantity]  # by channel, as a share of the light that the points were given


class Veil:
    """Made from the longest exposure that shows the ground. Its `gain` takes the merge's units to counts."""

    def __init__(
        self,
        panel: PatchedPanel,
        sensor: Sensor,
        ground: tuple[Array, Array],
        gain: float,
        balance: Array,
        brightness: Array,
    ) -> None:
        """`ground` is the panel's, above black. `brightness` is each point's, and NaN where it is unknown."""
        self._panel, self._sensor, self._balance = panel, sensor, balance
        self._levels, self._noise_sd = ground[0] / gain, ground[1] / gain
        self._masks = np.array([sensor.site_mask(channel) for channel in sensor.channels])
        self._dips = self._parted(np.tensordot(self._masks, 1 / balance) / balance.size, brightness).dips
        self._gain, self._gain_variance = gain, 0.0
        self._scales: list[float] = []

    def follow(self, ground: tuple[Array, Array]) -> None:
        """To a shorter exposure, whose gain the ground's own pattern gives. Without one, no gain matters."""
        first = self._levels.mean(axis=1) - self._levels.mean()
        noise = len(first) * np.sum(self._noise_sd**2) / len(self._noise_sd) ** 2
        energy = max(first @ first - noise, noise)
        self._gain = float(first @ ground[0].mean(axis=1) / energy)
        variance = np.sum(ground[1] ** 2) / len(ground[1]) ** 2 / energy
        self._gain_variance = float(variance) if energy > noise else math.inf
        if energy > noise and self._gain > 0:
            self._pool(ground[0] / self._gain, ground[1] / self._gain)

    def _pool(self, levels: Array, noise_sd: Array) -> None:
        """A wide halo needs all the light there is. An exposure that scatters more counts less."""
        misses = levels - self._levels
        misses -= misses.mean(axis=0)
        variance = np.maximum(misses.var(axis=0) - self._noise_sd**2, noise_sd**2)
        share = trust(self._noise_sd**2, variance)
        self._levels, self._noise_sd = self._levels + share * misses, self._noise_sd * np.sqrt(1 - share)

    def fill(self, image: Array, sign: int = 1) -> None:
        """In place, as if there were no patches: the background's smooth surface could not follow them."""
        for dip in self._dips:
            dip.fill(image, sign * self._gain / self._balance / self._panel.spacing_px**2)

    def match(self, gains: Array) -> None:
        """The merge's own, for the points whose cores came from the present exposure.

        An error in them hardly touches a PSF, but would scale the glare.
        """
        own = trust(_GAIN_ERROR**2, self._gain_variance / gains**2)
        self._scales += (
            1 + own * np.clip(self._gain / gains - 1, -3 * _GAIN_ERROR, 3 * _GAIN_ERROR)
        ).tolist()

    def glare(self, counted: Mapping[str, CountedLight], brightness: Array, hole_per_spacing: float) -> Glare:
        channels, spacing_px = self._sensor.channels, self._panel.spacing_px
        light, tail_px, halo = np.transpose([counted[channel] for channel in channels])
        ground = self._parted(light / np.mean(self._scales or 1), brightness)
        uncounted = np.maximum(ground.glare - _TAILS_IN_GAP * tail_px / spacing_px - halo, 0)
        total, open_share = 1 + uncounted, math.pi / 4 * hole_per_spacing**2

        def by_channel(values: Array, sds: Array) -> dict[str, Quantity]:
            return dict(zip(channels, map(Quantity, values.tolist(), sds.tolist()), strict=True))

        leakage_sd = math.hypot(ground.leakage_sd, SCALE_ERROR * ground.leakage)
        stray_light = StrayLight(
            by_channel(ground.glare / total, ground.glare_sd / total**2),
            float(REACH * spacing_px),
            Quantity(ground.leakage * open_share, leakage_sd * open_share),
            float(max(ground.rest, 0) * open_share / total.mean()),
            len(ground.dips),
        )
        return Glare(stray_light, by_channel(uncounted, ground.glare_sd))

    def _parted(self, light: Array, brightness: Array) -> GroundLight:
        per_level = self._panel.spacing_px**2 * self._masks.mean(axis=(1, 2)) / np.maximum(light, 1e-9)
        flux = brightness / np.nanmean(brightness)
        return part_ground(self._panel, self._levels * per_level, self._noise_sd * per_level, flux)
