"""Writing a defocus calibration, in place of nothing but an earlier one of the same lens and aperture."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mtflab.core.errors import InputError
from mtflab.core.progress import Progress
from mtflab.defocus.calibration import CalibratedOptics, Calibration
from mtflab.defocus.storage import calibration_path, read_calibration, write_calibration
from mtflab.jobs.output.placing import ANOTHER_OUT, check_free, drafting

_NO_CALIBRATION = f"It is no calibration that can be read. {ANOTHER_OUT}"
_OTHER_CALIBRATION = f"It holds the calibration of another lens or aperture. {ANOTHER_OUT}"


def publish_calibration(
    describe: Callable[[], CalibratedOptics],
    learn: Callable[[CalibratedOptics], Calibration],
    out: str | Path,
    progress: Progress,
) -> Calibration:
    """Both steps are slow, so each is taken only if nothing known by then is in the way."""
    path = calibration_path(out)
    with drafting(path.parent, path.name) as draft:
        check_free([path], lambda path: bool(_optics_in(path)), _NO_CALIBRATION)
        optics = describe()
        remade = partial(_is_calibration_of, optics)
        check_free([path], remade, _OTHER_CALIBRATION)
        calibration = learn(optics)
        write_calibration(calibration, draft.files / path.name)
        draft.place_measurement(remade, progress)
    return calibration


def _optics_in(path: Path) -> CalibratedOptics | None:
    try:
        return read_calibration(path).optics
    except InputError:
        return None


def _is_calibration_of(optics: CalibratedOptics, path: Path) -> bool:
    earlier = _optics_in(path)
    return bool(earlier and (earlier.identity, earlier.f_number) == (optics.identity, optics.f_number))
