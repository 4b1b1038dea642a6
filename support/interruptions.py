"""Simulated runs that are killed or meet a fault, and a witness to what they lose."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import numpy as np

from mtflab.acquisition import runner, shutter
from mtflab.config.protocol import Protocol
from mtflab.core.errors import DeviceError, MtflabError
from mtflab.core.progress import SILENT
from mtflab.devices.errors import ConnectionLostError, FlatBatteryError, RetryableError
from mtflab.devices.unattended import Unattended
from mtflab.jobs.bench.running import Request, run_protocol
from mtflab.jobs.loading import load
from mtflab.runs.folder import is_run
from mtflab.runs.reading import read_run, whole_lines
from mtflab.runs.records import FrameRecord
from mtflab.runs.writing import RunWriter
from mtflab.simulation.bench import SimulatedBench
from support.simulated import bench_settings

KILLS_PER_RUN = 5
PLAIN = {"apertures": ["open", 4], "frames": 2, "analysis": {"channels": ["green"]}}
EVERY_STEP = PLAIN | {
    "apertures": ["open"],
    "dark_frames": 1,
    "sweep": {"offsets": [8], "frames": 1},
    "photos": 1,
}


def acquire(recipe, bench, out, simulator=None):
    simulator = simulator or SimulatedBench(bench.simulated, bench.panel)
    request = Request(Protocol.model_validate(recipe), bench, resume=True)
    return run_protocol(request, out, lambda: nullcontext(simulator.devices(Unattended())), SILENT)[0]


class Witness:
    """Remembers what a run's journal has promised, and counts the promises broken."""

    def __init__(self, out):
        self.out, self.lines, self.broken = out, [], 0

    def look(self):
        lines = whole_lines(self.out) if is_run(self.out) else []
        self.broken += lines[: len(self.lines)] != self.lines
        self.lines = lines
        if lines:
            run = read_run(self.out)
            self.broken += sum(len(run.damaged_files(frame)) for frame in run.every(FrameRecord))


def what_was_taken(result):
    """Each setting, and its frames of each exposure. A probe taken anew may choose other exposures."""
    return [
        (one.f_number, one.focus_steps, set(Counter(frame.exposure_s for frame in one.frames).values()))
        for one in result.measurements
    ]


def misfit(result, reference):
    """The RMS difference of two results in units of its sd, and the mean absolute difference."""
    if what_was_taken(result) != what_was_taken(reference):
        return np.inf, np.inf
    ours, theirs = (
        np.array([one.fields["green"].on_grid([10, 20, 30, 40]) for one in each.at_nominal_focus])
        for each in (result, reference)
    )
    differences = ours[:, 0] - theirs[:, 0]
    sds = np.sqrt(ours[:, 1] ** 2 + theirs[:, 1] ** 2 + ours[:, 2] ** 2 + theirs[:, 2] ** 2)
    return float(np.sqrt(np.nanmean((differences / sds) ** 2))), float(np.nanmean(np.abs(differences)))


def acquire_until_killed(bench, out, cpu_s, file_operations):
    """Dies after so much CPU time, or else just before its nth operation on the run's files."""
    countdown = itertools.count(file_operations, -1)

    def hook(event, arguments):
        is_write = event in ("os.rename", "os.remove", "os.truncate") or (
            event == "open" and arguments[2] & 3
        )
        if is_write and str(out) in str(arguments[0]) and next(countdown) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    if cpu_s:
        # Like SIGKILL, an unhandled SIGPROF runs no code. Unlike a clock, it ignores the machine's load.
        signal.setitimer(signal.ITIMER_PROF, cpu_s)
    else:
        sys.addaudithook(hook)
    acquire(PLAIN, bench, out)


def killed_runs(kill_count, folder):
    """Each run's kills, broken promises and misfit. In every other run, a kill loses the focus."""
    acquire(PLAIN, bench_settings(), folder / "warm-up")
    started = time.process_time()
    reference = acquire(PLAIN, bench_settings(), folder / "uninterrupted")
    run_cpu_s = time.process_time() - started
    operations = 5 * len(read_run(folder / "uninterrupted").entries)
    for seed in itertools.count():
        rng, out = np.random.default_rng(seed), folder / f"run-{seed}"
        bench = bench_settings(folder / f"bench-{seed}.json" if seed % 2 else None)
        witness, kills = Witness(out), 0
        while kills < min(KILLS_PER_RUN, kill_count):
            share = rng.uniform(0.001, 0.6 if kills else 1)
            moment = (share * run_cpu_s, 0) if rng.random() < 0.5 else (0, int(share * operations))
            child = multiprocessing.get_context("fork").Process(
                target=acquire_until_killed, args=(bench, out, *moment)
            )
            child.start()
            child.join()
            witness.look()
            if child.exitcode >= 0:
                witness.broken += child.exitcode
                break
            kills += 1
        acquire(PLAIN, bench, out)
        witness.look()
        yield kills, witness.broken, misfit(load(out), reference)
        if not (kill_count := kill_count - kills):
            return


@contextmanager
def injected(fault, kind, simulator):
    """Strikes at the first step of that kind; the second for panel frames, so that one is already stored."""
    seen, struck = [], []
    release, capture, move, append = (
        shutter.Shutter.release,
        simulator.capture,
        simulator.move,
        RunWriter.append,
    )
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def strike():
        if struck and fault == "cable":
            raise ConnectionLostError("The camera is gone.")
        if struck or seen[-1] != kind or seen.count(kind) < (2 if kind in ("panel", "move") else 1):
            return
        struck.append(kind)
        if fault in ("dropout", "cable", "battery"):
            simulator.state.lens_steps += 9  # a lens that loses power does not keep its place
        if fault == "ctrl-c":
            signal.raise_signal(signal.SIGINT)
        elif fault == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        elif fault != "torn journal":
            errors = {"busy": RetryableError, "battery": FlatBatteryError, "refusal": DeviceError}
            raise errors.get(fault, ConnectionLostError)(f"Injected: {fault}.")

    def after(note, call):
        def wrapped(*arguments):
            note(*arguments)
            return call(*arguments)

        return wrapped

    def limit_journal(writer, entry):
        if struck == [kind] and fault == "torn journal":
            struck.append("torn")
            length = sum(len(line) + 1 for line in whole_lines(writer.run.folder))
            resource.setrlimit(resource.RLIMIT_FSIZE, (length + 30, limits[1]))

    with ExitStack() as stack:
        # A job started in the background inherits an ignored SIGINT.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        for owner, name, stand_in in [
            (shutter.Shutter, "release", after(lambda _, step: seen.append(step.role), release)),
            (simulator, "capture", after(strike, capture)),
            (simulator, "move", after(lambda _: (seen.append("move"), strike()), move)),
            (RunWriter, "append", after(limit_journal, append)),
            (shutter, "RETRY_PAUSES_S", (0, 0, 0)),
            (runner, "RECONNECT_PAUSES_S", (0, 0, 0)),
        ]:
            stack.enter_context(patch.object(owner, name, stand_in))
        yield struck


def faulty_run(fault, kind, out, recipe=EVERY_STEP):
    """The result, and how many promises were broken. Only a busy camera or a dropout lets the run go on."""
    bench, witness = bench_settings(), Witness(out)
    simulator, stopped = SimulatedBench(bench.simulated, bench.panel), False
    try:
        with injected(fault, kind, simulator) as struck:
            acquire(recipe, bench, out, simulator)
    except (MtflabError, OSError, KeyboardInterrupt):
        stopped = True
        witness.look()
        acquire(recipe, bench, out, simulator)
    witness.look()
    unkept = simulator.state.frames - len(read_run(out).every(FrameRecord))
    is_as_expected = struck and stopped == (fault not in ("busy", "dropout"))
    return load(out), witness.broken + (not is_as_expected) + (
        unkept > (fault in ("full disk", "torn journal"))
    )
