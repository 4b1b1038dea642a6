"""What counts as being in focus, under each criterion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtflab.acquisition.focus.particles import Particles
from mtflab.core.arrays import Array

MOST_LOSS = 0.02  # of MTF at the criterion's frequency, against the best that the drive can reach
_MOST_LOSS_SHARE = 0.08  # of the peak, so that a soft lens is focused too
_LEAST_PEAK = 0.17  # that share of a lower peak is lost in the frames' noise
_SLOPE_DEPTHS = 3.6  # MTF falls most steeply about here
_NOISY_SLOPE_DEPTHS = 5.5
_SLOPE_RADII, _DEPTH_RADII = 0.8, 0.2  # of the least RMS radius, which so much defocus raises by 2%
_SOFT_DEPTH_RADII = 0.33  # and by 5%
_LOSS_MARGIN = 0.85  # leaves room for what the family of lenses misses


@dataclass(frozen=True)
class Goal:
    """Where each particle's best focus lies, and what it costs to miss it."""

    particles: Particles
    criterion: str
    cycles_per_px: float
    anchor: int | None = None  # the frame to return to, in place of the best focus
    is_top_noisy: bool = False  # frames at the peak tell little, as where the pinholes lie on the pixel grid

    @cached_property
    def places_px(self) -> Array:
        if self.anchor is not None:
            return self.particles.histories_px[:, self.anchor]
        return self.particles.peaks_px if self._is_peak else np.zeros_like(self.particles.places_px)

    @property
    def ahead_px(self) -> Array:
        """From the lens to the goal, positive towards infinity."""
        return self.places_px - self.particles.places_px

    @cached_property
    def depth_px(self) -> float:
        """The defocus that may remain."""
        return max(
            self._flawless_depth_px, (_SOFT_DEPTH_RADII if self._is_soft else _DEPTH_RADII) * self._halo_px
        )

    @cached_property
    def slope_offset_px(self) -> float:
        """From the goal to where a frame tells its place best."""
        depths = _NOISY_SLOPE_DEPTHS if self.is_top_noisy else _SLOPE_DEPTHS
        return max(depths * self._flawless_depth_px, _SLOPE_RADII * self._halo_px)

    @property
    def _flawless_depth_px(self) -> float:
        """The defocus that costs a flawless lens `MOST_LOSS`."""
        return MOST_LOSS**0.5 / (np.pi * self.cycles_per_px)

    @cached_property
    def _halo_px(self) -> float:
        """A wide spot flattens the curve of the radius, and not the peak of MTF."""
        return float(np.median(self.particles.lenses.floors_px2)) ** 0.5 if self._is_vertex else 0.0

    @cached_property
    def _is_soft(self) -> bool:
        """So low a peak is found better by the least radius, if it lies there."""
        if self.anchor is not None or np.median(self._peaks) >= _LEAST_PEAK:
            return False
        at_vertex = self.particles.mtf_at(np.zeros_like(self._peaks))
        return self.criterion == "rms" or bool(np.median(self._peaks - at_vertex) < MOST_LOSS / 2)

    @cached_property
    def _peaks(self) -> Array:
        return self.particles.lenses.mtf.max(axis=1)

    @property
    def _is_vertex(self) -> bool:
        return self.anchor is None and (self.criterion == "rms" or self._is_soft)

    @property
    def _is_peak(self) -> bool:
        return self.anchor is None and not self._is_vertex

    def is_met(self, places_px: Array) -> Array:
        """For each particle. A soft lens under `mtf` is held to the radius and to the MTF."""
        is_met = np.abs(np.clip(self.places_px, *self.particles.stops_px.T) - self.places_px) < self.depth_px
        if not self._is_peak:
            is_met &= self._avoidable(self._squared_depths, places_px) <= _LOSS_MARGIN
        if self.anchor is None and self.criterion == "mtf":
            allowed = np.minimum(MOST_LOSS, _MOST_LOSS_SHARE * np.maximum(self._peaks, _LEAST_PEAK))
            is_met &= self._avoidable(self._mtf_losses, places_px) <= _LOSS_MARGIN * allowed
        return is_met

    def _squared_depths(self, places_px: Array) -> Array:
        return ((places_px - self.places_px) / self.depth_px) ** 2

    def _mtf_losses(self, places_px: Array) -> Array:
        return self._peaks - self.particles.mtf_at(places_px)

    def _avoidable(self, losses: Callable[[Array], Array], places_px: Array) -> Array:
        """A drive that keeps count reaches only whole steps, and no drive passes a stop."""
        particles = self.particles
        steps = (self.places_px - places_px) / particles.gains_px
        reached = [
            np.clip(
                places_px + particles.gains_px * np.where(particles.keeps_count, way(steps), steps),
                *particles.stops_px.T,
            )
            for way in (np.floor, np.ceil)
        ]
        return losses(places_px) - np.minimum(*map(losses, reached))
