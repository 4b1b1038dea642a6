"""One run on an open bench: journal, frames, analysis and report."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mtflab.acquisition.feasibility import check_settings
from mtflab.acquisition.identity import check_same_request
from mtflab.acquisition.runner import take_frames, withdraw_damaged_frames
from mtflab.acquisition.shutter import retrying
from mtflab.config.protocol import Protocol
from mtflab.core.claims import claimed
from mtflab.core.clock import now
from mtflab.core.errors import DiskFullError, InputError, MtflabError, is_disk_full
from mtflab.core.paths import check_writable
from mtflab.core.progress import Progress
from mtflab.devices.bench import Bench
from mtflab.devices.interfaces import Devices
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.runs import analyse_run
from mtflab.jobs.bench.overlap import BackgroundAnalyst
from mtflab.jobs.output.publishing import publish_all
from mtflab.results.folder import REPORT_FILE
from mtflab.results.result import Result
from mtflab.results.wording import printable
from mtflab.runs.folder import ESTIMATE_FOLDER, is_run
from mtflab.runs.records import DoubtRecord, Header, Status
from mtflab.runs.writing import RunWriter, check_unused

BenchOpener = Callable[[], AbstractContextManager[Devices]]


@dataclass(frozen=True)
class Request:
    protocol: Protocol
    bench: Bench
    labels: Labels = field(default_factory=Labels)
    pitch_um: float | None = None
    resume: bool = False
    is_builtin: bool = False  # the protocol ships with mtflab, so an upgrade may change it

    @property
    def header_fields(self) -> dict[str, Any]:
        """Those that the command line gives."""
        texts = {name: text and printable(text) for name, text in vars(self.labels).items()}
        return {**texts, "pitch_um": self.pitch_um}


def run_protocol(request: Request, out: Path, open_devices: BenchOpener, progress: Progress) -> list[Result]:
    """The bench is closed, and so the lamp off, before the analysis is waited for."""
    check_writable(out)
    if not (request.resume and is_run(out)):
        check_unused(out)
    with claimed(out), BackgroundAnalyst() as analyst:
        writer = _reopen(request, out, progress) if request.resume and is_run(out) else None
        protocol = _continued(request, writer.run.header) if writer else request.protocol
        if not (writer and writer.run.completed):
            with open_devices() as devices:
                writer = writer or _begin(request, out, devices, progress)
                with _ending_recorded(writer, progress):
                    take_frames(writer, protocol, devices, analyst, progress)
        assert writer
        measurements, doubts = analyst.finish(writer.run, progress)
        for doubt in doubts:
            if doubt not in writer.run.standing(DoubtRecord):
                writer.append(doubt)
        results = analyse_run(writer.run, measurements, progress)
        publish_all(results, out, progress)
        if protocol.photos.count:
            _estimate_from_photographs(protocol, out, progress)
    return results


def _estimate_from_photographs(protocol: Protocol, out: Path, progress: Progress) -> None:
    """The bench's result stands whatever becomes of this."""
    from mtflab.jobs.estimating import estimate

    folder, analysis = out / ESTIMATE_FOLDER, protocol.analysis
    try:
        estimate(out, folder, reference=out, frequencies=analysis.frequencies, progress=progress)
    except InputError as error:
        progress.note(f"The photographs gave no estimate. {error}")
    else:
        progress.note(f"The estimate from the photographs, beside this measurement: {folder / REPORT_FILE}")


def _begin(request: Request, out: Path, devices: Devices, progress: Progress) -> RunWriter:
    if request.resume:
        progress.note(f"No run had begun in {out}, so one begins now.")
    camera = retrying(devices.camera.describe, progress)
    check_settings(request.protocol, camera, devices.focus_by_hand)
    header = Header(
        created_at=now(),
        protocol=request.protocol,
        panel=request.bench.panel,
        chart=request.bench.printed_chart if request.protocol.target == "chart" else None,
        bench=request.bench.model_dump(mode="json", exclude_unset=True),
        focuser=devices.focuser.facts,
        camera_model=camera.model,
        camera_serial=camera.serial,
        lens=camera.lens,
        **request.header_fields,
    )
    return RunWriter.create(out, header)


def _continued(request: Request, header: Header) -> Protocol:
    """The journal's copy stands for a built-in protocol of that name, and for any limits that it has."""
    if request.is_builtin and request.protocol.name == header.protocol.name:
        return header.protocol
    protocol, focus = request.protocol, request.protocol.focus
    if "criterion" not in focus.model_fields_set:  # the run keeps the default that it began with
        focus = focus.model_copy(update={"criterion": header.protocol.focus.criterion})
    return protocol.model_copy(update={"limits": header.protocol.limits or protocol.limits, "focus": focus})


def _reopen(request: Request, out: Path, progress: Progress) -> RunWriter:
    writer = RunWriter(out)
    header = writer.run.header
    check_same_request(header, _continued(request, header), request.bench, request.header_fields)
    if header.protocol.limits:
        progress.note(
            "The run is judged by the limits that it began with. `mtflab check --limits` takes others."
        )
    withdraw_damaged_frames(writer, progress)
    if writer.run.completed:
        progress.note("The run already has all its frames, so only its report is made again.")
    else:
        writer.append(Status(state="resumed", at=now()))
    return writer


@contextmanager
def _ending_recorded(writer: RunWriter, progress: Progress) -> Iterator[None]:
    try:
        yield
        writer.append(Status(state="completed", at=now()))
    except BaseException as error:
        failed = isinstance(error, Exception)
        with suppress(OSError):  # the disk may be what failed
            reason = printable(str(error)) if failed else None
            writer.append(Status(state="failed" if failed else "stopped", at=now(), reason=reason))
        kept = f"{writer.run.folder} keeps the frames so far. Continue with the same command and --resume."
        if is_disk_full(error):
            raise DiskFullError(f"The disk is full: make room on it. {kept}") from error
        if isinstance(error, MtflabError) and not isinstance(error, InputError):
            error.args = (f"{error}\n{kept}",)
        elif not isinstance(error, InputError):
            progress.note(kept if failed else f"Stopped. {kept}")
        raise
