"""Merge each pointing of a reticle by itself, and pool them into what one frame of a panel would give.

All pointings get the same windows. A lopsided PSF's centre depends on the window that locates it, and
phases that jump between pointings would lower the fitted MTF.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TypeVar

import numpy as np

from mtflab.core.arrays import Array
from mtflab.frames.frame import Frame, FrameInfo, Sensor
from mtflab.points.cutouts import Cutouts
from mtflab.points.detection import Points
from mtflab.points.lattice import LatticeFit
from mtflab.points.reticle import bright_points, fit_reticle, may_be_reticle, reticle_lattice
from mtflab.psf.averaging import Averager
from mtflab.psf.findings import MeasuredPointing
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.pointing import Crop, Pointing, centred, crowded_points, lattice_radius_px, locating_sigma_px
from mtflab.psf.reticle import unlike_pointings
from mtflab.psf.reticle_frames import ReticleView, find_views
from mtflab.psf.wings import Wings
from mtflab.stats.neighbours import gaps

NO_RETICLE = "It shows too few of the reticle's holes."
_NOT_BY_POINT = ("cycles_px", "_neighbours")  # of a merge's arrays. All others have a row for each point
Part = TypeVar("Part", bound=MeasuredPointing)
_Merged = tuple[HdrMerge, list[Path]]


@dataclass
class _Windows:
    sensor: Sensor  # the whole of it
    radius_px: float
    sigma_px: float
    balance: Array | None = None  # as the first pointing shows it

    def pointing(self, view: ReticleView, frame: Frame, found: Points) -> Pointing | None:
        holes = bright_points(found)
        if (grid := fit_reticle(holes.xy_px, frame.sensor)) is None:
            return None
        holes, indices = holes[grid.on_lattice], grid.indices[grid.on_lattice]
        centres_px, self.balance = centred(frame, holes, self.sigma_px, self.radius_px, self.balance)
        lattice = reticle_lattice(centres_px, indices, np.ones(len(holes), bool), frame.sensor)
        radii_px = np.full(len(holes), self.radius_px)
        return Pointing(
            sensor=frame.sensor,
            centres_px=centres_px,
            crowded=crowded_points(holes, found, radii_px),
            lattice=lattice,
            steps_px=lattice.steps_px,
            radii_px=radii_px,
            sigma_px=self.sigma_px,
            balance=self.balance,
            brightness=holes.flux / holes.flux.mean(),
            clipped=bool(np.mean(holes.peak_fraction > 0.9) > 0.25),
            crop=Crop(self.sensor.geometry, view.origin_px),
        )


def read_reticle(
    frames: Sequence[FrameInfo],
    darks: Sequence[FrameInfo],
    whole: Averager[HdrMerge],
    read: Callable[[HdrMerge, list[Path]], Part],
    sensor: Sensor,
) -> list[Part]:
    """One part for all pointings, or none unless the frames show a reticle.

    `whole` is set up for whole frames, and learns which are left out.
    """
    first = whole.first_pointing(frames)
    if first and not may_be_reticle(first.centres_px, sensor):
        return []
    views = find_views(frames, whole.read_or_leave_out, whole.advance)
    for dark in filter(None, map(whole.read_or_leave_out, darks if views else ())):
        for view in views:
            view.darks.append(view.cut(dark))
    if not (views and (merged := _merged(views, whole, sensor))):
        return []
    used = {path for _, files in merged for path in files}
    for info in frames:
        if info.path not in used:
            whole.left_out.setdefault(info.path, NO_RETICLE)

    def read_all(pointings: Sequence[_Merged]) -> Part:
        merges, files = zip(*pointings, strict=True)
        return read(pooled(merges, sensor), [path for some in files for path in some])

    part = read_all(merged)
    if unlike := unlike_pointings(part, [files for _, files in merged]):
        whole.left_out |= unlike
        part = read_all([one for one in merged if one[1][0] not in unlike])
    return [part]


def _merged(views: Sequence[ReticleView], whole: Averager[HdrMerge], sensor: Sensor) -> list[_Merged]:
    """Each in its crop, from the middle of the field outwards."""
    size_px = float(np.quantile(np.concatenate([view.holes.size_px for view in views]), 0.9))
    gaps_px = np.concatenate([gaps(view.holes.xy_px) for view in views])
    radius_px = lattice_radius_px(float(np.quantile(gaps_px, 0.05)), size_px)
    windows = _Windows(sensor, radius_px, locating_sigma_px(size_px, radius_px))
    merged: list[_Merged] = []
    for view in sorted(views, key=lambda one: float(sensor.geometry.polar(*one.holes.xy_px.mean(axis=0))[0])):
        locate = partial(windows.pointing, view)
        averager = Averager(methodcaller("read"), whole.new_merger, lambda _: None, view.darks, locate=locate)
        merged += averager.pointings(view.frames)
        whole.left_out |= averager.left_out
    return merged


def pooled(merges: Sequence[HdrMerge], sensor: Sensor) -> HdrMerge:
    """As one merge of the whole sensor. It is finished, and takes no more frames."""
    pool, counts = copy.copy(merges[0]), [len(one.pointing.centres_px) for one in merges]
    origins_px = np.repeat(
        [one.pointing.crop.origin_px for one in merges if one.pointing.crop], counts, axis=0
    )
    for name, value in vars(pool).items():
        if isinstance(value, np.ndarray) and name not in _NOT_BY_POINT:
            setattr(pool, name, _joined(merges, name))
    patches, wings = [one.patches for one in merges], [one.wings for one in merges]
    pool.patches = Cutouts(_joined(patches, "values"), _joined(patches, "origins_px") + origins_px)
    pool.wings = Wings(*(_joined(wings, name) for name in vars(pool.wings)))

    pointings = [one.pointing for one in merges]
    lattices = [one.lattice for one in pointings if one.lattice]
    centres_px, geometry = _joined(pointings, "centres_px") + origins_px, sensor.geometry
    lattice = LatticeFit(
        indices=_joined(lattices, "indices"),
        on_lattice=_joined(lattices, "on_lattice"),
        fitted_px=_joined(lattices, "fitted_px") + origins_px,
        steps_px=_joined(lattices, "steps_px"),
        places=(centres_px - geometry.centre_px) @ [1, 1j] / geometry.corner_px,
        corner_px=geometry.corner_px,
        residual_px=float(np.median([one.residual_px for one in lattices])),
    )
    pool.pointing = replace(
        pool.pointing,
        sensor=sensor,
        centres_px=centres_px,
        crowded=_joined(pointings, "crowded"),
        lattice=lattice,
        steps_px=lattice.steps_px,
        radii_px=_joined(pointings, "radii_px"),
        brightness=_joined(pointings, "brightness"),
        crop=None,
        pooled_from=np.repeat(np.arange(len(merges)), counts),
    )
    return pool


def _joined(parts: Sequence[object], name: str) -> Array:
    return np.concatenate([getattr(part, name) for part in parts])
