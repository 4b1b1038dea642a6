"""Test the pointings of one setting against each other, where they overlap in the field."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mtflab.psf.findings import MeasuredPointing, flag_notes
from mtflab.psf.sharpness import stored_contrasts
from mtflab.results.mtf import Flag
from mtflab.stats.frame_effects import Contrasts, in_cells
from mtflab.stats.frame_sets import disagreement, sort_frames

# A change of scale within these limits is a lens's breathing, sooner than another distance.
_BREATHING = (0.001, 0.03)
_CLEARLY_MORE_CROWDED = 0.6  # of the points
_WINDOW_PER_CORE = 1.5  # of the window that locates a point: pointings differ a little in their centres


def unmeasured_pointings(parts: Sequence[MeasuredPointing]) -> dict[Path, str]:
    """The frames of pointings that have no usable point where others have, and why."""
    if all(part.psfs.flags.all() for part in parts):
        return {}
    sharpest, widest = (pick(parts, key=_crowded_share) for pick in (min, max))
    if _crowded_share(widest) - _crowded_share(sharpest) > _CLEARLY_MORE_CROWDED and widest.pointing.lattice:
        raise disagreement([(sharpest.files, ""), (widest.files, "its points run into each other")])
    return {
        path: f"Its pointing has no usable point. {' '.join(flag_notes(part.psfs.flags))}".strip()
        for part in parts
        if part.psfs.flags.all()
        for path in part.files
    }


def shaken_pointings(parts: Sequence[MeasuredPointing]) -> dict[Path, str]:
    """Their frames, and why. Raises `FramesDisagreeError` if the pointings differ otherwise."""
    if len(parts := [part for part in parts if not part.psfs.flags.all()]) < 2:
        return {}
    geometry = parts[0].pointing.sensor.geometry
    sigma_px = min(
        _WINDOW_PER_CORE * max(part.pointing.sigma_px for part in parts),
        min(part.psfs.patches.shape[1] for part in parts) / 6,
    )
    readings = [stored_contrasts(part.psfs, geometry, sigma_px) for part in parts]
    xy_px, value, shared_sd = map(np.concatenate, zip(*readings, strict=True))
    part_of = np.repeat(np.arange(len(parts)), [len(places) for places, *_ in readings])
    table, places = in_cells(geometry, xy_px, part_of, value, shared_sd)
    # Each frame is a row, so that a pointing counts by its frames.
    rows = np.repeat(np.arange(len(parts)), [len(part.files) for part in parts])
    paths = [path for part in parts for path in part.files]
    sets = sort_frames(Contrasts(table.value[rows], table.shared_sd[rows]), places, may_lose_focus=False)
    kept = parts[rows[sets.kept[0]]]
    others = [(frames, how + _breathing(parts[rows[frames[0]]], kept)) for frames, how in sets.others]
    replace(sets, others=others).require_agreement(paths)
    return {paths[frame]: why for frame, why in sets.left_out.items()}


def _crowded_share(part: MeasuredPointing) -> float:
    return float(np.mean(part.psfs.flags & Flag.CROWDED > 0))


def _breathing(part: MeasuredPointing, kept: MeasuredPointing) -> str:
    own, other = part.pointing.lattice, kept.pointing.lattice
    growth = own.spacing_px / other.spacing_px - 1 if own and other else 0.0
    if _BREATHING[0] < abs(growth) < _BREATHING[1]:
        return f", and {abs(growth):.1%} {'larger' if growth > 0 else 'smaller'}, as after focusing"
    return ""
