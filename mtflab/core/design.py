"""Reads a ray-traced lens design from its `.npz` file. docs/reference/simulated-bench.md has the format."""

import math
import zipfile
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.lens import TracedLens

_MOST_BYTES = 100_000_000  # unpacked; a usual design has 400,000


@dataclass(frozen=True, eq=False)
class Design:
    """Pupil coordinates are the direction cosines (L, M) of rays in image space, with L along the radius."""

    f_number: float
    focal_mm: float
    heights_mm: Array
    wavelengths_um: Array
    centre: Array  # (height,): the vignetted pupil's, in L
    outline: Array  # (height, angle): its radii about that centre, from -180° to 180°
    # Chebyshev coefficients in (L - centre, M) / max(outline).
    wavefront_um: Array  # (height, wavelength, i, j); a ray lands at minus the gradient
    stop: Array  # (height, i, j): the squared share of the iris's radius at which a ray passes
    distortion: Array  # (height,), as a fraction


def traced_lens(design: str | Path, **terms: Any) -> TracedLens:
    """The design in a file, with its own aperture and focal length unless `terms` give others."""
    read = read_design(Path(design))
    own = {
        "open_f_number": math.floor(100 * read.f_number) / 100,
        "focal_length_mm": round(read.focal_mm * terms.get("scale", 1.0), 1),
    }
    return TracedLens(design=Path(design), **own | terms)


@lru_cache(maxsize=64)
def read_design(path: Path) -> Design:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_BYTES // 10**6} MB")
        with np.load(path) as file:
            arrays = {field.name: file[field.name].astype(float) for field in fields(Design)}
        _check(arrays)
    except OSError as error:
        raise InputError(f"The lens design {path} cannot be read: {error.strerror}.") from None
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a lens design in .npz form: {error.args[0]}.") from None
    return Design(**{name: array if array.ndim else array.item() for name, array in arrays.items()})


def _check(arrays: dict[str, Array]) -> None:
    heights, wavelengths = arrays["heights_mm"].size, arrays["wavelengths_um"].size
    terms = arrays["stop"].shape[-1:] * 2
    shapes = {
        "f_number": (),
        "focal_mm": (),
        "heights_mm": (heights,),
        "wavelengths_um": (wavelengths,),
        "centre": (heights,),
        "outline": (heights, *arrays["outline"].shape[-1:]),
        "wavefront_um": (heights, wavelengths, *terms),
        "stop": (heights, *terms),
        "distortion": (heights,),
    }
    for name, shape in shapes.items():
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} must hold finite numbers in the shape {shape}")
    for name in ("heights_mm", "wavelengths_um"):
        if arrays[name].size < 3 or (np.diff(arrays[name]) <= 0).any():
            raise ValueError(f"{name} must rise, through three values or more")
    if arrays["heights_mm"][0] != 0:
        raise ValueError("heights_mm must begin at 0")
    for name in ("f_number", "focal_mm", "outline"):
        if (arrays[name] <= 0).any():
            raise ValueError(f"{name} must be positive")
