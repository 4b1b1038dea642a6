"""`acquire`: focus, bracket, capture, analyse and report. Files are read before the slow imports."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mtflab.acquisition.plan import make_plan
from mtflab.config.protocol import load_protocol
from mtflab.core.builtin import is_builtin
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.bench import load_bench
from mtflab.devices.interfaces import Operator
from mtflab.runs.folder import is_run
from mtflab.runs.reading import read_run

if TYPE_CHECKING:
    from mtflab.results.result import Result


def acquire(
    protocol: str | Path,
    bench: str | Path,
    out: str | Path,
    *,
    resume: bool = False,
    batch: bool = False,
    lens_id: str | None = None,
    operator: str | None = None,
    note: str | None = None,
    pixel_pitch: float | None = None,
    attendant: Operator | None = None,
    progress: Progress = SILENT,
) -> list["Result"]:
    """Measure a lens on a bench: focus, bracket, capture, analyse and report.

    Parameters
    ----------
    protocol, bench : path or str
        YAML files, or built-in names such as `quick` and `simulated`. `plan` says what they would do.
    out : path
        A folder for the frames, their journal and the results.
    resume : bool
        Continue the run in `out`.
    batch : bool
        Ask the attendant for one lens id after another. Each lens gets a subfolder.
    lens_id, operator, note : str, optional
        Your labels, which are kept with the result.
    pixel_pitch : float, optional
        In µm, for a camera whose pitch is not known.
    attendant : optional
        Answers prompts, through `instruct(text)` and `ask(question, choices)`. Without one, a step that needs
        a person raises `DeviceError`.
    progress : Progress, optional

    Returns
    -------
    list of Result
        One for each lens and focal length.

    Raises
    ------
    DeviceError
        If an instrument fails.
    IncompleteError
        If a lens of a batch gives no result. It holds the `results` of the others.
    """
    out = Path(out).expanduser()
    has_own_limits = resume and not batch and is_run(out) and bool(read_run(out).header.protocol.limits)
    recipe = load_protocol(protocol, without_limits=has_own_limits)
    equipment, recipe = load_bench(bench).with_protocol(recipe)
    make_plan(recipe, equipment, None)  # refuses what the bench cannot carry out

    from mtflab.devices.unattended import Unattended
    from mtflab.frames.pitch import check_pitch
    from mtflab.jobs.analysis.labels import Labels
    from mtflab.jobs.bench.batch import run_batch
    from mtflab.jobs.bench.opening import open_bench
    from mtflab.jobs.bench.running import Request, run_protocol
    from mtflab.jobs.references import load_mountings

    check_pitch(pixel_pitch)
    if recipe.limits and recipe.limits.reference:
        load_mountings((recipe.limits.reference,))  # a fault there must show before the frames are taken
    attendant = attendant or Unattended()
    labels = Labels(lens_id, operator, note)
    request = Request(recipe, equipment, labels, pixel_pitch, resume, is_builtin(protocol, "protocols"))
    open_devices = partial(open_bench, equipment, attendant, progress)
    if batch:
        return run_batch(request, out, open_devices, attendant, progress)
    return run_protocol(request, out, open_devices, progress)
