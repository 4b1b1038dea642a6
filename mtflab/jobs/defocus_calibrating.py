"""`defocus calibrate`: learn a lens from a through-focus run, or any vision system from its description."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mtflab.config.vision import load_system
from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.units import parse_f_number
from mtflab.defocus.calibration import CalibratedOptics, Calibration
from mtflab.defocus.fitting import QUICK, THOROUGH, TrainingSize
from mtflab.defocus.learning import learn_calibration
from mtflab.defocus.optics_sources import described_optics, measured_optics
from mtflab.defocus.scenes import photo_scenes
from mtflab.jobs.loading import Results, Source, load, source_list
from mtflab.jobs.output.calibrations import publish_calibration
from mtflab.results.result import Result
from mtflab.training.scenes import downscale, find_photos, linear_from_srgb, read_photo

_MOST_PHOTOS = 200
# Shrinking a photograph shrinks its own blur, so large ones are halved.
_HALVED_FROM_PX = 1000


def defocus_calibrate(
    source: Results,
    out: str | Path | None = None,
    *,
    aperture: str | float | None = None,
    photos: str | Path | None = None,
    quick: bool = False,
    progress: Progress = SILENT,
) -> Calibration:
    """Learn how one lens blurs at one aperture, so that `defocus_map` can read its photographs.

    Parameters
    ----------
    source : Result, path or str
        A through-focus run or its result, a system's YAML file, or a built-in system's name.
    out : path, optional
        A .npz file, or a folder for defocus.npz. `mtflab.save` can write it later.
    aperture : float or str, optional
        The f-number. By default the widest.
    photos : path, optional
        A folder of sharp, finished photographs to learn from, in place of drawn scenes.
    quick : bool
        A rougher calibration, in less time.
    progress : Progress, optional

    Returns
    -------
    Calibration
    """
    if len(sources := source_list(source)) != 1:
        raise InputError(f"A calibration is made from one result, not {len(sources)}.")
    f_number = None if aperture is None else parse_f_number(aperture)
    pictures = find_photos(Path(photos).expanduser()) if photos else []
    describe = partial(_optics, sources[0], f_number, progress)
    learn = partial(_learn, pictures=pictures, size=QUICK if quick else THOROUGH, progress=progress)
    return learn(describe()) if out is None else publish_calibration(describe, learn, out, progress)


def _learn(
    optics: CalibratedOptics, pictures: list[Path], size: TrainingSize, progress: Progress
) -> Calibration:
    scenes = None
    if pictures:
        rng = np.random.default_rng(0)
        chosen = [pictures[index] for index in rng.permutation(len(pictures))[:_MOST_PHOTOS]]
        per_photo = -(-size.scenes // len(chosen))
        scenes = photo_scenes(_linear(chosen, progress), per_photo, optics.system.patch_px, rng)
    return learn_calibration(optics, scenes, size, progress)


def _optics(source: Source, f_number: float | None, progress: Progress) -> CalibratedOptics:
    if isinstance(source, Result) or source.is_dir() or source.suffix.lower() == ".nc":
        return measured_optics(load(source), f_number, progress)
    system = load_system(source)
    if f_number and f_number < system.lens.open_f_number:
        raise InputError(f"The lens opens no wider than f/{system.lens.open_f_number:g}.")
    return described_optics(system.model_copy(update={"f_number": f_number or system.f_number}))


def _linear(paths: list[Path], progress: Progress) -> Iterator[Array]:
    with progress.task("Reading the photographs", len(paths)) as advance:
        for photo in map(read_photo, paths):
            factor = 2 if min(photo.pixels.shape[:2]) >= _HALVED_FROM_PX else photo.least_downscale
            yield downscale(linear_from_srgb(photo.pixels), factor, lanczos=False)[..., ::-1]
            advance(1)
