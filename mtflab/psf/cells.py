"""A coarse grid of bins round each point, in which its wings and its background are read."""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.psf.pointing import OWNER_CELL_PX, Pointing

_LEAST_BLOCK_PX = 4
_BINS_A_SIDE = 13.5
_MOST_SIDE_RADII, _LEAST_SIDE_PX = 6, 48
_CORE_BINS = 1.7  # nearer than this, a bin holds some of the core
# To each side, with one shape of cell and with many. Those beyond are taken as a continuum.
_SUMMED_SITES = (12, 4)
_SHAPE_STEP = 0.2  # of the logarithms of a cell's proportions


class Cells:
    """On a regular grid the cells tile it, so all its light is in one or another. Arrays are (point, bin).

    Each bin is a square block of the sensor, of whole colour cells.
    """

    def __init__(self, pointing: Pointing) -> None:
        centres = pointing.centres_px @ [1, 1j]
        side_px = max(_MOST_SIDE_RADII * pointing.radius_px, _LEAST_SIDE_PX)
        lone = np.tile([side_px, 1j * side_px], (len(centres), 1))
        steps = lone if pointing.steps_px is None else pointing.steps_px
        spacing_px = np.sqrt(np.abs((steps[:, 0].conj() * steps[:, 1]).imag))
        share = np.minimum(side_px / (np.median(spacing_px) if pointing.is_even else spacing_px), 1)
        self.side_px = share * spacing_px
        self._period = period = len(pointing.balance)
        self.block_px = period * max(
            round(np.median(self.side_px) / _BINS_A_SIDE / period), -(-_LEAST_BLOCK_PX // period)
        )
        self.count = max(int(np.quantile(self.side_px, 0.1) / self.block_px), 3)
        if not pointing.is_even:
            # Blocks overlap in the narrowest cells, so that the widest have enough of them.
            self.block_px, self.count = period * -(-_LEAST_BLOCK_PX // period), int(_BINS_A_SIDE)
        across = (np.arange(self.count) + 0.5) / self.count - 0.5
        in_cell = np.stack([np.tile(across, self.count), np.repeat(across, self.count)])
        bins_px = np.reshape(share, (-1, 1)) * steps @ in_cell
        places = centres[:, None] + bins_px + 0.5 + 0.5j
        # The usual cell, of unit area and with its first step to the right.
        to_unit = np.exp(-1j * np.angle(steps[:, :1])) / spacing_px[:, None]
        unit_steps = steps * to_unit

        columns, rows = (
            np.floor(axis / self.block_px).astype(np.int32) for axis in (places.real, places.imag)
        )
        self._shape = pointing.sensor.height_px // self.block_px, pointing.sensor.width_px // self.block_px
        self.on_sensor = (columns >= 0) & (columns < self._shape[1]) & (rows >= 0) & (rows < self._shape[0])
        self._blocks = np.where(self.on_sensor, rows * self._shape[1] + columns, 0)
        middles = (columns + 1j * rows + 0.5 + 0.5j) * self.block_px - 0.5 - 0.5j
        self.offsets_px = (middles - centres[:, None]).astype(np.complex64)
        self.radii_px = np.abs(self.offsets_px)
        self.heights = np.abs(unit_steps.mean(axis=0) @ in_cell)  # (bin,): from the middle, in sides
        self.core_px = _CORE_BINS * self.block_px
        usual_px = self.heights * np.median(self.side_px)
        self.beyond_core = (usual_px if pointing.is_even else np.abs(bins_px)) > self.core_px
        has_room = (pointing.brightness > 0) & ~pointing.is_cramped
        self.readable = self.on_sensor & self.beyond_core & has_room[:, None]
        if not pointing.is_regular:
            at = (
                np.where(self.on_sensor, axis, 0).astype(int) // OWNER_CELL_PX
                for axis in (middles.imag, middles.real)
            )
            owners = pointing.owners[tuple(at)]
            self.readable &= (owners < 0) | (owners == np.arange(len(centres))[:, None])

        # The light per pixel in a tail that holds 1 / r beyond each radius r.
        radii_px = np.maximum(self.radii_px, self.block_px)
        self.own_tail = (1 + 3 / 8 * (self.block_px / radii_px) ** 2) / (2 * np.pi * radii_px**3)
        self.others_tail = np.zeros_like(self.own_tail)
        if pointing.is_regular:
            # A block's middle lies a little off its bin's.
            aside = (middles + 0.5 + 0.5j - places) * to_unit
            shares = self.side_px / spacing_px
            groups = [np.arange(len(centres))] if pointing.is_even else _alike(unit_steps, shares)
            for group in groups:
                usual, reach = unit_steps[group].mean(axis=0), _SUMMED_SITES[len(groups) > 1]
                sums, slopes = _lattice_sums(shares[group].mean() * usual @ in_cell, usual, reach)
                self.others_tail[group] = sums + (slopes.conj() * aside[group]).real
            self.others_tail /= 2 * np.pi * spacing_px[:, None] ** 3

    @property
    def bin_area_px(self) -> Array:
        """(point,): what each bin stands for."""
        return (self.side_px / self.count) ** 2

    def means(self, image: Array) -> Array:
        """(point, bin, site)."""
        (rows, columns), period = self._shape, self._period
        repeats = self.block_px // period
        whole = image[: rows * self.block_px, : columns * self.block_px]
        by_rows = whole.reshape(rows, repeats, period, -1).sum(axis=1, dtype=np.float32)
        by_rows = by_rows.reshape(rows, period, columns, repeats, period)
        blocks = sum(by_rows[:, :, :, repeat] for repeat in range(repeats)) / np.float32(repeats**2)
        return np.swapaxes(blocks, 1, 2).reshape(rows * columns, -1).take(self._blocks, axis=0)


def _alike(unit_steps: Array, shares: Array) -> list[Array]:
    """The indices of the cells, in groups of about one shape."""
    skews = np.log(unit_steps[:, 1] / unit_steps[:, 0] / 1j)
    keys = np.rint(np.column_stack([skews.real, skews.imag, np.log(shares)]) / _SHAPE_STEP)
    groups = np.unique(keys, axis=0, return_inverse=True)[1]
    return [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]


def _lattice_sums(places: Array, unit_steps: Array, reach: int) -> tuple[Array, Array]:
    """The sum of distance⁻³ from every site of a unit lattice but the middle one, and its gradient."""
    steps = np.arange(-2 * reach, 2 * reach + 1)
    sites = (unit_steps[0] * steps + unit_steps[1] * steps[:, None]).ravel()
    apart = places[:, None] - sites[(sites != 0) & (np.abs(sites) < reach + 0.5)]
    beyond = 2 * np.pi / (reach + 0.5)
    return np.sum(np.abs(apart) ** -3, axis=1) + beyond, np.sum(-3 * apart * np.abs(apart) ** -5, axis=1)
