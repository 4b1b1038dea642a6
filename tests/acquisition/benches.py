"""Tiny benches, an operator who follows a script, and runs that skip the analysis."""

from contextlib import nullcontext
from dataclasses import replace

from mtflab.acquisition.runner import take_frames
from mtflab.config.protocol import Protocol
from mtflab.core.clock import now
from mtflab.core.errors import DeviceError
from mtflab.core.progress import SILENT
from mtflab.devices.manual import AssistedCamera
from mtflab.jobs.bench.running import Request, run_protocol
from mtflab.runs.folder import is_run
from mtflab.runs.records import Header
from mtflab.runs.writing import RunWriter
from support.simulated import bench_settings, small_bench

QUICK = {"apertures": ["open"], "frames": 2, "focus": "keep", "analysis": {"channels": ["green"]}}


def tiny_bench(**settings):
    usual = bench_settings().simulated.model_dump(exclude_unset=True) | {"drive": {"step_um": 4}}
    for key, value in settings.items():
        usual[key] = usual.get(key, {}) | value if isinstance(value, dict) else value
    return small_bench(**usual)


class Script:
    """Gives its answers in turn. `act` is called with every prompt."""

    def __init__(self, *answers, act=lambda prompt: None):
        self.answers, self.prompts, self.act = list(answers), [], act

    def instruct(self, instruction):
        self.prompts.append(instruction)
        self.act(instruction)

    def ask(self, question, choices=()):
        self.instruct(question)
        if not self.answers:
            raise DeviceError("Nobody answers.")
        return self.answers.pop(0)


class NoAnalysis:
    def begin(self, run, setting):
        pass

    def short_ends(self, run, settings):
        return []


def capture(bench, out, operator=None, devices=None, **recipe):
    """The run, new or resumed, with its frames taken and not analysed."""
    protocol, operator = Protocol.model_validate(QUICK | recipe), operator or Script()
    camera = bench.describe()
    header = Header(
        created_at=now(),
        protocol=protocol,
        panel=bench.rig.panel,
        bench={},
        camera_model=camera.model,
        lens=camera.lens,
    )
    writer = RunWriter(out) if is_run(out) else RunWriter.create(out, header)
    opened = replace(bench.devices(operator), camera=AssistedCamera(bench, operator, SILENT), **devices or {})
    take_frames(writer, protocol, opened, NoAnalysis(), SILENT)
    return writer.run


def measure(bench, out, request=None, **recipe):
    request = Request(Protocol.model_validate(QUICK | recipe), bench_settings(), **request or {})
    return run_protocol(request, out, lambda: nullcontext(bench.devices(Script())), SILENT)


def before_frame(bench, count, action):
    """Calls `action` once, when the camera has taken `count` frames and is about to take another."""
    release, pending = bench.capture, [action]

    def capture():
        if pending and bench.state.frames == count:
            pending.pop()()
        return release()

    bench.capture = capture


def stop_before_frame(bench, count):
    def stop():
        raise KeyboardInterrupt

    before_frame(bench, count, stop)


def remarks(run):
    return " ".join(
        [*run.notes(), *(doubt.text for doubt in run.doubts()[1:])]
    )  # the first says that the run is unfinished
