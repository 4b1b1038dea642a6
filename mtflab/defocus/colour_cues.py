"""How red or blue differs from green in a raw patch, and how far that difference can be trusted.

The sign of defocus lies in the ratio of two channels' spectra. Where noise or the scene's own colours set
them apart, the ratio is mostly chance, and their cross-spectrum shows it: they are then not coherent.
"""

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.defocus.rings import ClassGrid

CUES_PER_RING = 2
_LEAST_POWER = 1e-14
_MOST_COHERENCE = 0.999
_HALF_WEIGHT_INFORMATION = 40  # the information at which a ring's ratio counts half
_RATIO_GAIN = 2
_ALIGNING_CYCLES = (1.5, 9)  # per patch
_TYPICAL_CYCLES = 5
_ALIGNING_DAMPING = 0.03


def colour_cues(
    green: Array, spectrum: Array, power: Array, grid: ClassGrid, phi_deg: Array, mixes: Array
) -> list[Array]:
    """The weighted log ratio and the coherence, each (patch, sector, ring).

    `green` is that channel's spectrum over every pixel. `spectrum` and its ring `power` are of `grid`.
    """
    down, right = grid.cycles
    side_px, (row, column) = green.shape[1], grid.first_site
    green = green[:, down, : len(right)]
    cross = spectrum * green.conj() * phasors((row * down[:, None] + column * right) / side_px)
    green_power, power = grid.ring_power(green, mixes) + _LEAST_POWER, power + _LEAST_POWER
    shared = grid.ring_means(_aligned(cross, grid, phi_deg).real, mixes)
    coherence = _MOST_COHERENCE * np.clip(shared / np.sqrt(green_power * power), -1, 1)

    squares = np.maximum(coherence, 0) ** 2
    information = np.arange(1, grid.ring_count + 1, dtype=np.float32) * squares**2 / (1 - squares)
    weight = information / (information + _HALF_WEIGHT_INFORMATION)
    # Less their mean, since a surface may have more contrast in one colour at all frequencies.
    ratios = np.log(power / green_power)
    ratios -= (ratios * weight).sum(axis=(1, 2), keepdims=True) / (
        weight.sum(axis=(1, 2), keepdims=True) + 1e-6
    )
    return [np.tanh(_RATIO_GAIN * ratios * weight), np.arctanh(coherence)]


def _aligned(cross: Array, grid: ClassGrid, phi_deg: Array) -> Array:
    """Without the phase of lateral colour, which each patch finds for itself along the field's radius."""
    down, right = (one.astype(np.float32) for one in grid.cycles)
    phi = np.radians(phi_deg).astype(np.float32)[:, None]
    radial_down, radial_right = -np.sin(phi) * down, np.cos(phi) * right
    sizes = np.hypot(down[:, None], right)
    rows, columns = np.nonzero((sizes > _ALIGNING_CYCLES[0]) & (sizes < _ALIGNING_CYCLES[1]))
    size, along = sizes[rows, columns], radial_down[:, rows] + radial_right[:, columns]
    coarse = cross[:, rows, columns] / size**2 * np.where(columns, 1, 0.5).astype(np.float32)
    in_phase = (
        np.maximum((coarse.real * along**2).sum(axis=1), 0) + _ALIGNING_DAMPING * np.abs(coarse) @ size**2
    )
    turn = np.arctan2(_TYPICAL_CYCLES * (coarse.imag * along).sum(axis=1), in_phase)
    shift = turn[:, None] / (2 * np.pi * _TYPICAL_CYCLES)  # in patches
    return cross * phasors(shift * radial_down)[:, :, None] * phasors(shift * radial_right)[:, None]
