"""Reads the PSFs that Bauer et al. published (doi:10.17617/3.4OIMWN): one .mat file per lens and aperture.

The layout is known from other people's readers, and is untested on a real file.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import scipy

from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.frames.frame import Sensor, Shot
from mtflab.points.lattice import fit_lattice
from mtflab.psf.bauer2018 import paper_findings, paper_psfs, segmented
from mtflab.psf.findings import FEWEST_POINTS
from mtflab.psf.options import PsfOptions
from mtflab.results.mtf import Flag
from mtflab.results.result import FrameUse, Measurement

_PITCH_UM = 4.14
# The EOS 5DS R's picture, and the larger area that one reader of these files assumes.
_SENSOR_SIZES_PX = ((8688, 5792), (8712, 5808))
_MOST_PSFS, _PATCH_SIDES_PX, _MOST_SAMPLES = 20_000, range(11, 402), 300_000_000
_LAYOUT = "a cell array C with a row for each PSF: x, y, exposure and an RGB patch"


def published_shot(path: Path) -> Shot:
    """From a name such as `Canon_EF24mm_f_1.4L_USM_ap_1.4.mat`."""
    named = re.fullmatch(r"(.+)_ap_(\d{1,2}(?:\.\d+)?)", path.stem)
    lens = (named[1] if named else path.stem).replace("_f_", " f/").replace("_", " ")
    focal = re.search(r"(?<![\d.-])(\d{1,4}(?:\.\d)?) ?mm", lens)  # a zoom's range is no focal length
    return Shot(
        make="Canon",
        model="Canon EOS 5DS R",
        lens_model=lens,
        focal_length_mm=(float(focal[1]) or None) if focal else None,
        f_number=(float(named[2]) or None) if named else None,
    )


def measure_published(
    path: Path, options: PsfOptions, pitch_um: float | None = None
) -> tuple[Sensor, Measurement]:
    """Always by the paper's method: the patches are already demosaiced, and their raw samples are gone."""
    cells = _read_cells(path)
    xy_px = np.array([[cell.item() for cell in row[:2]] for row in cells], float) - 1  # MATLAB counts from 1
    sensor = _sensor(path, xy_px, pitch_um)
    patches, flags = _segmented_patches(path, cells[:, 3])
    origins_px = np.rint(xy_px).astype(int) - np.array(patches.shape[2:0:-1]) // 2
    fit = fit_lattice(xy_px[:, 0], xy_px[:, 1], sensor.width_px, sensor.height_px)
    lattice = fit.summary if fit else None
    pinhole_px = options.panel.hole_per_spacing * lattice.spacing_px if lattice else 0.0

    psfs = paper_psfs(patches, origins_px, flags, pinhole_px)
    findings = paper_findings(psfs, sensor, options)
    measurement = Measurement(
        published_shot(path).f_number,
        findings.fields,
        findings.samples,
        frames=(FrameUse(path.name),),
        psfs=findings.psfs,
        lattice=lattice,
        notes=findings.notes,
    )
    return sensor, measurement


def _read_cells(path: Path) -> Array:
    with path.open("rb") as file:
        try:
            fits = any(
                (name, kind, len(shape)) == ("C", "cell", 2)
                and shape[0] <= _MOST_PSFS
                and 4 <= shape[1] <= 16
                for name, shape, kind in scipy.io.whosmat(file)
            )
            file.seek(0)
            cells = scipy.io.loadmat(file, variable_names=["C"])["C"] if fits else None
        except NotImplementedError:
            raise InputError(f"{path} is a MATLAB 7.3 file. Save it again with the option -v7.") from None
        except Exception as error:  # scipy raises almost anything on a damaged file
            raise InputError(f"{path} is not a whole MATLAB file ({error}). Download it again.") from None
    if cells is None or not all(_is_psf(row) for row in cells):
        raise InputError(f"{path} is not laid out as the PSFs of Bauer et al. are: {_LAYOUT}.")
    if len(cells) < FEWEST_POINTS:
        raise InputError(f"{path} holds {len(cells)} PSFs, and a chart needs {FEWEST_POINTS}.")
    return cells


def _is_psf(row: Array) -> bool:
    x, y, _, patch = row[:4]
    if not all(isinstance(cell, np.ndarray) and cell.dtype.kind in "uif" for cell in (x, y, patch)):
        return False
    return x.size == y.size == 1 and patch.ndim == 3 and patch.shape[2] == 3


def _sensor(path: Path, xy_px: Array, pitch_um: float | None) -> Sensor:
    """A Bayer one, since the patches bear the blur of its demosaicing."""
    for size_px in _SENSOR_SIZES_PX:
        if np.all((xy_px >= -1) & (xy_px < size_px)):
            source = "--pixel-pitch" if pitch_um else "the paper's camera"
            return Sensor(*size_px, "RGGB", pitch_um or _PITCH_UM, source)
    width_px, height_px = _SENSOR_SIZES_PX[-1]
    raise InputError(f"{path} has PSFs outside the paper's sensor of {width_px} x {height_px} pixels.")


def _segmented_patches(path: Path, cells: Array) -> tuple[Array, Array]:
    """(psf, row, column, colour), and flags. A patch of another size than the rest was cut by an edge."""
    shape = Counter(cell.shape for cell in cells).most_common(1)[0][0]
    if any(side not in _PATCH_SIDES_PX for side in shape[:2]) or len(cells) * np.prod(shape) > _MOST_SAMPLES:
        size = f"{shape[1]} x {shape[0]} pixels"
        raise InputError(f"{path} has {len(cells)} patches of {size}; the paper has 4,240 of 111 x 111.")
    patches, flags = np.zeros((len(cells), *shape), np.float32), np.zeros(len(cells), int)
    for index, cell in enumerate(cells):
        if cell.shape != shape or not np.all(np.abs(cell) < 1e30):
            flags[index] = Flag.CUT
        elif cell.dtype.kind == "u" and cell.max() == 65535:
            flags[index] = Flag.SATURATED
        else:
            patches[index] = segmented(cell.transpose(2, 0, 1).astype(np.float32)).transpose(1, 2, 0)
    return patches, flags
