"""`save`: writes what a job returned, as that job's `out` would have."""

from pathlib import Path

from mtflab.core.claims import claimed
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.storage import calibration_path
from mtflab.frames.frame import FrameInfo, Shot
from mtflab.jobs.loading import Results, load_all
from mtflab.jobs.output.calibrations import publish_calibration
from mtflab.jobs.output.export_formats import format_by_suffix
from mtflab.jobs.output.publishing import check_destination, check_takes_estimates, publish_all
from mtflab.results.result import Result
from mtflab.results.storage import verify_patches


def save(results: Results | Calibration, out: str | Path, *, progress: Progress = SILENT) -> list[Path]:
    """Write results, or a defocus calibration, as the job that made them does when it is given `out`.

    Parameters
    ----------
    results : Result, a list of them, or Calibration
    out : path
        A folder for result.nc, mtf.csv, summary.json and report.html. Several results get a subfolder each,
        under one report. For a calibration, a .npz file or a folder for defocus.npz.
    progress : Progress, optional

    Returns
    -------
    list of Path
        Each result's folder, or the calibration's file.

    Raises
    ------
    InputError
        If `out` holds a result of other frames, or a file of yours that would be replaced.
    """
    if isinstance(results, Calibration):
        publish_calibration(lambda: results.optics, lambda _: results, out, progress)
        return [calibration_path(out)]
    out, found = Path(out).expanduser(), [result for _, result in load_all(results).values()]
    if format_by_suffix(out) and not out.is_dir():
        raise InputError(f"A result is saved as a folder. To write the one file {out.name}, use `export`.")
    if any(result.provenance.method == "estimate" for result in found):
        check_takes_estimates(out)
    for result in found:
        verify_patches(result)
    with claimed(out):
        check_destination(out, [frame for result in found for frame in _frames_of(result)])
        return publish_all(found, out, progress)


def _frames_of(result: Result) -> list[FrameInfo]:
    shot = Shot(taken_at=result.provenance.taken_at)
    return [
        FrameInfo(Path(use.name), result.sensor, shot) for one in result.measurements for use in one.frames
    ]
