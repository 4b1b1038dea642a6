"""`defocus map`: signed defocus over the field of one photograph."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from threadpoolctl import threadpool_limits

from mtflab.artefacts.noise_spectrum import find_correlated_noise
from mtflab.core.errors import InputError
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.core.signatures import spelled_out
from mtflab.core.units import parse_f_number
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.mapping import DefocusMap, map_frame
from mtflab.defocus.storage import read_calibration
from mtflab.defocus.table import defocus_table
from mtflab.frames.decode import read_frame
from mtflab.frames.discovery import discover
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.jobs.analysis.options import Input, ReadingOptions, reading_of
from mtflab.jobs.output.placing import write_next
from mtflab.report.defocus import defocus_page
from mtflab.results.wording import file_stem


@dataclass(frozen=True)
class MappedPhoto:
    map: DefocusMap
    notes: tuple[str, ...]
    page: Path | None = None  # None without `out`
    table: Path | None = None


@spelled_out
def defocus_map(
    photo: Input,
    calibration: str | Path | Calibration,
    out: str | Path | None = None,
    *,
    f_number: str | float | None = None,
    progress: Progress = SILENT,
    **reading_options: Unpack[ReadingOptions],
) -> MappedPhoto:
    """Read signed defocus over the field of one photograph.

    Parameters
    ----------
    photo : Frame or path
    calibration : Calibration or path
        From `defocus_calibrate`.
    out : path, optional
        A folder for NAME-defocus.html and NAME-defocus.csv.
    f_number : float or str, optional
        For a frame that states none.
    progress : Progress, optional
    **reading_options
        What a file does not say of its pixels. `help` lists them.

    Returns
    -------
    MappedPhoto
        Its `map` holds the arrays, each (row, column) of patches, with defocus in µm at the sensor.

    Raises
    ------
    InputError
        If the calibration is for another lens, aperture or camera, or if the photograph was resampled,
        denoised or sharpened.
    """
    pitch_um, reading = reading_of(reading_options)
    stated = None if f_number is None else parse_f_number(f_number)
    if folder := None if out is None else Path(out).expanduser():
        check_writable(folder)
    learned = calibration if isinstance(calibration, Calibration) else read_calibration(calibration)
    with progress.task("Reading the defocus"), threadpool_limits(1, "blas"):
        if isinstance(photo, FrameInfo):
            frame = discover([photo], pitch_um, options=reading).frames[0].read()
        else:
            frame = read_frame(Path(photo).expanduser(), pitch_um, reading)
        frame = replace(frame, shot=replace(frame.shot, f_number=frame.shot.f_number or stated))
        notes = (*_check_fit(frame, learned), *learned.notes)
        _check_noise(frame)
        found = map_frame(frame, learned)
    if folder is None:
        return MappedPhoto(found, notes)
    texts = {
        ".html": defocus_page(found, frame, learned, notes),
        ".csv": defocus_table(found, frame.sensor.geometry, learned.optics.scale_sd),
    }
    return MappedPhoto(found, notes, *write_next(folder, f"{file_stem(frame.path.stem)}-defocus", texts))


def _check_fit(frame: Frame, calibration: Calibration) -> list[str]:
    """Notes on what could not be checked."""
    optics = calibration.optics
    if reasons := calibration.objections(frame):
        raise InputError(f"The calibration does not fit {frame.path.name}: {'; '.join(reasons)}.")
    if frame.shot.lens_model and optics.identity.lens_model:
        return []
    unnamed = "calibration" if frame.shot.lens_model else "photograph"
    return [f"The {unnamed} names no lens, so nothing shows that the two are of the same one."]


def _check_noise(frame: Frame) -> None:
    """The filters take whatever stands above a white floor for detail, so coloured noise reads as focus."""
    if filtering := find_correlated_noise(frame):
        raise InputError(
            f"The noise of {frame.path.name} is {filtering.name.lower()}, so its pixels were resampled, "
            "denoised or sharpened after the sensor, and its defocus would be misread. Give the full-size "
            "RAW file, taken with noise reduction off."
        )
