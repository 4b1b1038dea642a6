"""`acquire --batch`: one lens after another, and one table at the end."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mtflab.config.limits import Limits
from mtflab.core.claims import claimed
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import DeviceError, InputError, MtflabError
from mtflab.core.identity import Identity
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.interfaces import Devices, Operator
from mtflab.jobs.accounting import LensVisit, lenses_in, results_of_run
from mtflab.jobs.analysis.tasks import IncompleteError
from mtflab.jobs.bench.running import BenchOpener, Request, run_protocol
from mtflab.jobs.checking import limits_of_run, with_verdict
from mtflab.jobs.loading import LeftOut
from mtflab.jobs.output.placing import SET_ASIDE_FOLDER
from mtflab.jobs.output.publishing import publish_all, publish_index
from mtflab.results.folder import RESULT_FILE
from mtflab.results.result import Result
from mtflab.results.unmeasured import Unmeasured, read_unmeasured
from mtflab.results.wording import file_stem, printable
from mtflab.runs.folder import is_run
from mtflab.runs.reading import read_run
from mtflab.runs.records import DoubtRecord
from mtflab.runs.writing import RunWriter

_ROUGH_FOCUS = "Frame the target and focus roughly."
_INTERRUPTED = "The batch was stopped before it was done. Give --resume, and its id again."


def run_batch(
    request: Request, out: Path, open_devices: BenchOpener, attendant: Operator, progress: Progress
) -> list[Result]:
    """Every result in `out`, those of earlier sittings included. A lens that fails does not end the batch.

    `IncompleteError` follows if any lens there has no result.
    """
    if request.labels.lens_id is not None:
        raise InputError("--batch asks for each lens's id, so leave out --lens-id.")
    check_writable(out)
    if is_run(out) or (out / RESULT_FILE).exists():
        raise InputError(f"{out} holds the run or result of one lens. Give a batch a folder of its own.")
    if not request.bench.lamp.by_hand:
        open_devices = partial(_lit_for_framing, open_devices)
    with claimed(out):
        failures = read_unmeasured(out)
        while lens_id := _next_lens_id(attendant):
            folder = _folder_for(lens_id, out, request.resume)
            one = replace(request, labels=replace(request.labels, lens_id=lens_id), resume=is_run(folder))
            # Listed first, so that a batch that is killed from here on still knows of this lens.
            failures = [failure for failure in failures if failure.identity.lens_id != lens_id]
            earlier = _publish_overview(out, [*failures, _failure(lens_id, _INTERRUPTED)])
            try:
                rough_focus = f" {_ROUGH_FOCUS}" if request.bench.lamp.by_hand else ""
                attendant.instruct(f"Mount {lens_id} and switch the camera on.{rough_focus}")
                measured = run_protocol(one, folder, open_devices, progress)
                verdict = _vouched_for(measured, folder, earlier, attendant)[0].verdict
            except MtflabError as error:
                failures.append(_failure(lens_id, str(error)))
                progress.note(f"{lens_id} was not measured. {error}")
            else:
                progress.note(f"{lens_id} is done{f' ({verdict.outcome})' if verdict else ''}: {folder}")
            _publish_overview(out, failures)
        unread = LeftOut()
        lenses = _publish_overview(out, failures, unread, partial(_judged_again, request.protocol.limits))
    if not (results := [result for lens in lenses for result in lens.results]):
        raise MtflabError(" ".join(["No lens was measured.", *unread.notes]))
    for note in unread.notes:
        progress.note(note)
    lacking = [lens.name for lens in lenses if lens.unmeasured]
    if lacking or unread.notes:
        raise IncompleteError(lacking + ["a lens whose result cannot be read"] * bool(unread.notes), results)
    return results


def _vouched_for(
    results: list[Result], folder: Path, earlier: Sequence[LensVisit], attendant: Operator
) -> list[Result]:
    """The last lens may have stayed on the camera. Some makers give all copies one number, so we ask."""
    ours, others = results[0].identity, (lens.results[0].identity for lens in earlier if lens.results)
    twin = next((one for one in others if one.lens_id != ours.lens_id and one.shares_serial(ours)), None)
    if twin is None:
        return results
    doubt = Doubt(Code.SERIAL_REPEATED, {"serial": ours.lens_serial, "other": twin.lens_id or "another lens"})
    with suppress(DeviceError):  # nobody is there
        if attendant.ask(f"{doubt.finding} Look at the lens: is it {ours.lens_id}?", ("yes", "no")) == "yes":
            return results
    with claimed(folder):
        RunWriter(folder).append(DoubtRecord(doubt=doubt))
        doubted = [replace(one, doubts=(*one.doubts, doubt)) for one in results]
        publish_all(doubted := with_verdict(doubted, limits_of_run(results[0])), folder)
    return doubted


def _next_lens_id(attendant: Operator) -> str:
    """Empty when the batch is over."""
    try:
        return printable(attendant.ask("Lens id (just Enter ends the batch):")).strip()
    except DeviceError:  # the end of a list piped in
        return ""


def _failure(lens_id: str, cause: str) -> Unmeasured:
    return Unmeasured.now(lens_id, cause, Identity(lens_id))


@contextmanager
def _lit_for_framing(open_devices: BenchOpener) -> Iterator[Devices]:
    """A supply is off while the bench is closed, so the operator can see the panel only now."""
    with open_devices() as devices:
        devices.lamp.on()
        devices.operator.instruct(_ROUGH_FOCUS)
        yield devices


def _folder_for(lens_id: str, out: Path, resume: bool) -> Path:
    """A lens that is measured again gets a new folder, unless its unfinished run is to be resumed."""
    stem = file_stem(lens_id).replace(".", "_") or "lens"
    stem += "_" * (stem.lower() == SET_ASIDE_FOLDER)  # readers pass over a folder of that name
    folders = (out / (stem if number == 1 else f"{stem}-{number}") for number in itertools.count(1))
    return next(
        folder for folder in folders if not folder.exists() or (resume and _is_unfinished(folder, lens_id))
    )


def _is_unfinished(folder: Path, lens_id: str) -> bool:
    try:
        return read_run(folder).header.lens_id == lens_id and not results_of_run(folder)
    except InputError:  # no run, or one that cannot be resumed
        return False


def _judged_again(otherwise: Limits | None, lens: LensVisit) -> Sequence[Result]:
    """A stored verdict may be an earlier release's, or rest on a result that has gone since."""
    return with_verdict(lens.results, limits_of_run(lens.results[0]) or otherwise)


def _publish_overview(
    out: Path,
    failures: Sequence[Unmeasured],
    unread: LeftOut | None = None,
    shown: Callable[[LensVisit], Sequence[Result]] = lambda lens: lens.results,
) -> list[LensVisit]:
    unread = unread or LeftOut()
    lenses = lenses_in([out], unread, may_be_empty=True)
    reported = [lens for lens in lenses if lens.files and lens.files[0].name == RESULT_FILE]
    lacking = {lens.name: lens.unmeasured for lens in lenses if lens.unmeasured and lens.folder != out}
    lacking |= {one.name: one for one in failures}
    damaged = [Unmeasured.now("one lens", note, Identity()) for note in unread.notes]
    results = [result for lens in reported for result in shown(lens)]
    folders = [file.parent for lens in reported for file in lens.files]
    publish_index(results, folders, out, SILENT, failures, [*lacking.values(), *damaged])
    return lenses
