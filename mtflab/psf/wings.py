"""The light far from each point's core, told from the background. See docs/methods/points.md.

The wings of all points are modelled together. A bin holds the background, the *tails* of every point, which
fall as distance⁻³ as diffraction and scatter do, and perhaps *flare*, which ends somewhere and may have any
shape. Bins that the neighbours show to be free of flare give the background and the strength of the tails.
Flare that leaves a cell is matched by what enters it from the neighbours, so a cell's flare is its point's.
"""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.psf.background import Background, Floor
from mtflab.psf.cells import Cells
from mtflab.psf.flare import FlareFinder
from mtflab.psf.pointing import Pointing
from mtflab.psf.stack import Stack
from mtflab.stats.bases import field_places

_ROUNDS = 4
_NEAR_HEIGHT, _CORNER_HEIGHT = 0.22, 0.48  # of a cell's side
TAIL_ERROR = 0.4  # a real tail falls only roughly as distance⁻³
_MOST_STEPS = 20_000
# A tail holds this many pixels over r of the light beyond r: 2λN/π² for diffraction, which is 0.05 px at
# f/2 on 4 µm pixels. The prior is for the centre, and for the gain from there to the corner.
_USUAL_TAIL_PX, _TAIL_SD_PX = np.array([0.05, 0.0]), np.array([0.2, 0.15])


@dataclass(frozen=True)
class Wings:
    """Light is by site, (point, row, column), or that of all sites, (point,)."""

    level: Array  # per pixel, under the window: the background, and the other points' tails
    level_sd: Array
    slopes: Array  # (point, row, column, along x and y): of the background
    tail: Array  # the point's own, beyond its window
    flare: Array  # in its cell, outside the window
    off_sensor: Array  # flare that falls past the sensor's edge, as the neighbours show it
    tail_effect: Array  # how much less light the point would seem to have, were the tails ignored
    tail_effect_near: Array  # the same, for the tail that the light near the core would suggest
    tail_noise_sd: Array

    @classmethod
    def none(cls, count: int, sites: tuple[int, ...]) -> "Wings":
        shapes = (sites, (), (*sites, 2), sites, sites, sites, (), (), ())
        return cls(*(np.zeros((count, *shape)) for shape in shapes))

    def take(self, other: "Wings", points: Array, gains: Array) -> None:
        """Those of some points, in place, divided by their gains."""
        for own, given in zip(vars(self).values(), vars(other).values(), strict=True):
            own[points] = (given[points].T / gains).T


class WingModel:
    """Of one pointing. It is fitted to a long exposure, and then gives the levels of shorter ones."""

    def __init__(self, pointing: Pointing) -> None:
        self._pointing, self._cells = pointing, (cells := Cells(pointing))
        self.core_px = cells.core_px
        self._background, self._flare = Background(pointing, cells), FlareFinder(pointing, cells)
        self._tails = cells.own_tail + cells.others_tail
        heights = np.hypot(*field_places(pointing.sensor.geometry, *pointing.centres_px.T)[0].T)
        self._trend = np.column_stack([np.ones(len(heights)), heights**2])
        self._site_gains = (1 / pointing.balance / np.mean(1 / pointing.balance)).ravel().astype(np.float32)
        # Each point's light, as the mean of the sites, per unit of a stack's level.
        self._light = pointing.brightness * np.mean(1 / pointing.balance)
        self._outside = np.clip((cells.radii_px - pointing.rims_px[:, None]) / cells.block_px + 0.5, 0, 1)
        inside = (1 - self._outside) / np.maximum(np.sum(1 - self._outside, axis=1, keepdims=True), 1e-9)
        self._others_in_window = np.sum(cells.others_tail * inside, axis=1)
        self._tail_px, self._near_px, self._tail_noise_px = np.zeros((3, len(heights)))
        self._use(cells.readable & (cells.heights > _CORNER_HEIGHT))

    def fit(self, stack: Stack) -> Wings:
        """Flare, tails and background are found in turns."""
        cells, means, light = self._cells, self._cells.means(stack.total), self._light * stack.level
        bin_sd, seen = stack.noise_sd / cells.block_px, cells.readable
        floor = self._floor(means, light, bin_sd)
        for turn in range(_ROUNDS):
            above = _mean_of_sites(means - self._background.in_bins(floor))
            if turn:
                self._fit_tails(above, light, bin_sd)
            excess = above - self._tails_in_bins(light)
            bin_sd = max(_noise_sd(excess, self._dark), stack.noise_sd / cells.block_px)
            flare = self._flare.find(excess, light, seen, bin_sd)
            seen = cells.readable & ~flare.spikes
            self._use(seen & ~flare.lit)
            floor = self._floor(means, light, bin_sd)

        excess = self._less_tails(means, light) - self._background.in_bins(floor)
        read = ((flare.lit & seen) * self._outside)[:, None].astype(np.float32) @ excess
        unread = np.where(flare.lit & ~seen & cells.beyond_core, flare.of_neighbours, 0)
        hidden, off_sensor = (
            np.sum(unread * share, axis=1)[:, None] * self._site_gains
            for share in (self._outside * cells.on_sensor, ~cells.on_sensor)
        )
        area_px = cells.bin_area_px[:, None] / len(self._site_gains)
        tail = (self._tail_px * light / self._pointing.rims_px / len(self._site_gains))[
            :, None
        ] * self._site_gains
        hidden_lever, noise_lever = (
            light * self._lever(one) for one in (self._tails.min(axis=1), _mean_over(self._tails, self._dark))
        )
        return Wings(
            level=self._level(floor, light),
            level_sd=floor.sd,
            slopes=floor.slopes.reshape(-1, *self._pointing.balance.shape, 2),
            tail=self._by_site(tail),
            flare=self._by_site((read[:, 0] + hidden) * area_px),
            off_sensor=self._by_site(off_sensor * area_px),
            tail_effect=self._tail_px * hidden_lever,
            tail_effect_near=self._near_px * hidden_lever,
            tail_noise_sd=self._tail_noise_px * noise_lever,
        )

    def levels(self, stack: Stack) -> tuple[Array, Array]:
        """The level under each window and its sd, in a shorter exposure than was fitted."""
        light = self._light * stack.level
        floor = self._floor(self._cells.means(stack.total), light, stack.noise_sd / self._cells.block_px)
        return self._level(floor, light), floor.sd

    def _lever(self, taken_for_background: Array) -> Array:
        """The share of a point's light that goes missing, per pixel of a tail that is ignored."""
        rim_px = self._pointing.rims_px
        return 1 / rim_px + (taken_for_background - self._others_in_window) * np.pi * rim_px**2

    def _level(self, floor: Floor, light: Array) -> Array:
        others = (self._tail_px * light * self._others_in_window)[:, None] * self._site_gains
        return self._by_site(floor.mean_within(self._pointing.rims_px[:, None]) + others)

    def _by_site(self, values: Array) -> Array:
        return values.reshape(-1, *self._pointing.balance.shape)

    def _use(self, dark: Array) -> None:
        """Where points are too crowded to leave any bin dark, all must serve."""
        choices = (dark & self._flare.far, self._cells.readable, self._cells.on_sensor)
        self._dark = next(choice for choice in choices if choice.any())
        self._background.use(self._dark)

    def _tails_in_bins(self, light: Array) -> Array:
        return (self._tail_px * light).astype(np.float32)[:, None] * self._tails

    def _less_tails(self, means: Array, light: Array) -> Array:
        return means - self._tails_in_bins(light)[..., None] * self._site_gains

    def _floor(self, means: Array, light: Array, bin_sd: float) -> Floor:
        return self._background.fit(self._less_tails(means, light), bin_sd * means.shape[-1] ** 0.5)

    def _fit_tails(self, above: Array, light: Array, bin_sd: float) -> None:
        """From how the light falls within each cell's dark bins, whatever their level."""

        def strengths(bins: Array, against: Array) -> tuple[Array, Array]:
            shape, values = (one - _mean_over(one, against)[:, None] for one in (self._tails, above))
            return self._tail_strengths(shape * bins, values, light, bin_sd)

        dark, heights = self._dark, self._cells.heights
        tail_px, self._tail_noise_px = strengths(dark, dark)
        # A halo that ends within the cell leaves its corners flat.
        corner_px, corner_sd_px = strengths(*[dark & (heights > _CORNER_HEIGHT)] * 2)
        self._tail_px = np.minimum(tail_px, (1 + TAIL_ERROR) * corner_px + 2 * corner_sd_px)
        near = self._cells.readable & (heights < _NEAR_HEIGHT)
        self._near_px = strengths(near, dark)[0] if near.any() else self._tail_px

    def _tail_strengths(self, shape: Array, above: Array, light: Array, bin_sd: float) -> tuple[Array, Array]:
        """At each point, and their sd: the least squares of `above` on `shape`, smooth over the field."""
        weights = np.einsum("pb,pb->p", shape, shape) * (light / bin_sd) ** 2
        projections = np.einsum("pb,pb->p", shape, above) * light / bin_sd**2
        gram, sums = self._trend.T * weights @ self._trend, self._trend.T @ projections
        # The prior gives way to a strength that is beyond doubt.
        clear_px = max(projections.sum() - 3 * weights.sum() ** 0.5, 0) / max(weights.sum(), 1e-12)
        precision = 1 / (_TAIL_SD_PX**2 + clear_px**2)
        covariance = np.linalg.inv(gram + np.diag(precision))
        terms = covariance @ (sums + _USUAL_TAIL_PX * precision)
        sd_px = np.sqrt(np.einsum("pi,ij,pj->p", self._trend, covariance, self._trend))
        return np.maximum(self._trend @ terms, 0), sd_px


def _mean_over(values: Array, bins: Array) -> Array:
    return np.sum(values * bins, axis=1) / np.maximum(bins.sum(axis=1), 1)


def _mean_of_sites(values: Array) -> Array:
    return values @ np.full(values.shape[-1], 1 / values.shape[-1], np.float32)


def _noise_sd(excess: Array, dark: Array) -> float:
    """From steps between dark bins, so that it has the background's shot noise."""
    steps = np.diff(excess)[dark[:, 1:] & dark[:, :-1]]
    return float(robust_sd(steps[:: len(steps) // _MOST_STEPS + 1])) / 2**0.5 if len(steps) else 0.0
