"""Labelled training patches for other people's networks. Needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.estimation.patches import Cutout, SitePattern
from mtflab.optics.sensor import SensorModel
from mtflab.results.result import Result
from mtflab.training import blurs, scenes
from mtflab.training.exposures import Light, RandomCamera, Tiles
from mtflab.training.formats import COMPACT_FRACTIONS, PAPER_FORMAT
from mtflab.training.recorded import recorded_blurs

MOST_PATCHES = 7_000  # 1 GB
PROCESSING = (
    "Sharp scenes, blurred by the result's regressed PSFs, with sensor noise of ISO 100 to 1600. Green "
    "samples, interpolated and turned bilinearly so that +x (along a row) points away from the centre of "
    "the sensor. Full scale is 1, and each patch's mean is subtracted."
)
_PATCHES_PER_SCENE = 16


@dataclass(frozen=True)
class TrainingPatches:
    patches: Array  # float32 (patch, row, column)
    mtf: Array  # (patch, direction, frequency): lens times sensor, without the interpolation
    frequencies_lp_mm: Array


def training_patches(
    result: Result, count: int, seed: int = 0, photos: Path | None = None, progress: Progress = SILENT
) -> TrainingPatches:
    """Without a folder of `photos`, the scenes are dead leaves and the Joshi pattern."""
    if not 1 <= count <= MOST_PATCHES or seed < 0:
        raise InputError(f"Ask for 1 to {MOST_PATCHES:,} training patches, with a seed of 0 or more.")
    paths = scenes.find_photos(photos) if photos else []
    tables, rng = recorded_blurs(result, seed), np.random.default_rng(seed)
    tiles, camera = Tiles(PAPER_FORMAT), RandomCamera(SensorModel(), SitePattern.QUINCUNX)
    cycles_per_px = np.array(COMPACT_FRACTIONS) / 2
    patches = np.empty((count, PAPER_FORMAT.size_px, PAPER_FORMAT.size_px), np.float32)
    mtf = np.empty((count, 2, len(cycles_per_px)), np.float32)
    with progress.task("Blurring training patches", count) as advance:
        for index in range(count):
            if index % _PATCHES_PER_SCENE == 0:
                scene = _random_scene(paths, rng)
            table = tables[rng.integers(len(tables))]
            angle_deg, light = rng.uniform(0, 45), Light.random(log_uniform(rng, 100, 1600), rng)
            window = camera.read_out(tiles.blurred(scene, blurs.Turned(table, angle_deg), rng)[0], light, rng)
            patches[index] = PAPER_FORMAT.prepare([Cutout(window, angle_deg)], camera.sampling).patches[0, 0]
            mtf[index] = blurs.table_mtf(table, cycles_per_px)
            advance(1)
    return TrainingPatches(patches, mtf, cycles_per_px / result.sensor.geometry.pitch_mm)


def _random_scene(paths: Sequence[Path], rng: np.random.Generator) -> scenes.Scene:
    if paths:
        return scenes.photo_scene(scenes.read_photo(paths[int(rng.integers(len(paths)))]), rng)
    return scenes.pattern_scene(rng) if rng.random() < 0.3 else scenes.dead_leaves_scene(rng)
