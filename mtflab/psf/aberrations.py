"""Skew, distortion, vignetting, lateral colour and coma on the axis, from one pointing's points."""

import numpy as np

from mtflab.aberrations.axial_coma import axial_coma_px
from mtflab.aberrations.distortion import perspective
from mtflab.aberrations.lateral_colour import lateral_colour_px
from mtflab.aberrations.radial import curve_heights, last
from mtflab.aberrations.vignetting import light_lost_stops
from mtflab.core.arrays import Array
from mtflab.core.fourier import phasors
from mtflab.points.pose import FEWEST_POINTS
from mtflab.psf.gravity import centroids
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.positions import Positions
from mtflab.psf.segmentation import Segmentation
from mtflab.results.aberrations import Aberrations, Curves

_FEWEST_LINES = 4  # rows, and columns
_USUAL_CORE_MTF, _MOST_CORE_CYCLES_PX = 0.4, 0.22


def measure_aberrations(
    merge: HdrMerge, segmentation: Segmentation, positions: Positions, f_number: float | None
) -> Aberrations | None:
    """None where the points are too few."""
    usable, lattice = segmentation.usable, merge.pointing.panel
    if usable.sum() < FEWEST_POINTS:
        return None
    points = centroids(merge, segmentation, positions)
    heights, seen = curve_heights(points.radii, merge.pointing.is_even), None
    if lattice and np.ptp(lattice.indices[usable], axis=0).min() >= _FEWEST_LINES - 1:
        sites = lattice.indices[usable] @ [1, 1j]
        seen = perspective(points, sites, lattice.spacing_px, merge.pointing.sigma_px, heights, f_number)
    curves = Curves(
        tuple(heights.tolist()),
        seen.distortion_percent if seen else (),
        light_lost_stops(points, heights) if lattice else (),  # stars differ in brightness
        {name: lateral_colour_px(points, name, heights) for name in points.gravity_px if name != points.main},
    )
    core = _core_frequency(merge, usable, points.radii)
    axes, cycles_px = merge.axes[usable], float(merge.cycles_px[core])
    spectra = merge.of_channel(merge.spectra[..., [0, core]][usable], points.main)
    cores = spectra[..., 1] * phasors(-(axes @ positions.offsets_px[..., None])[..., 0] * cycles_px)
    return Aberrations(
        curves.heights[-1],
        seen.keystone if seen else None,
        last(curves.distortion_percent),
        last(curves.light_lost_stops),
        {name: curve[-1] for name, curve in curves.lateral_colour_px.items()},
        axial_coma_px(points, cores / spectra[:, :1, 0].real, axes, cycles_px),
        curves,
    )


def _core_frequency(merge: HdrMerge, usable: Array, radii: Array) -> int:
    """The index of the highest frequency that the central points pass well: its phase locates their cores."""
    central = np.flatnonzero(usable)[np.argsort(radii)[:FEWEST_POINTS]]
    mtf = np.abs(merge.spectra[central].sum(axis=(1, 2))).mean(axis=(0, 1))
    passed = (mtf > _USUAL_CORE_MTF * mtf[0]) & (merge.cycles_px <= _MOST_CORE_CYCLES_PX)
    return max(int(np.logical_and.accumulate(passed).sum()) - 1, 1)
