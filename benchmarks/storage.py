"""Whether a stored result survives damage, a full disk, a kill and a second job.

python -m benchmarks.storage

A fault is a crash, a changed figure, an unclear refusal, a lost or mixed output, or a hidden file that the
next job does not clear. Results that the released code wrote are held to the figures that it read from them.
No test cuts the power.
"""

import json
import multiprocessing
import os
import pickle
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import EXACT, TIMED, Scoreboard
from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.defocus.storage import read_calibration
from mtflab.estimation.model import load_model
from mtflab.jobs.output.publishing import publish_all
from mtflab.results.storage import read_result, write_result
from support import released
from support.made_up import make_measurement, make_result
from support.storage_faults import FULL, FULL_ONCE, KILL, Replacement, each_block_damaged, hidden

_RACES = 30
_PANEL_FRAME = "passed/frames/0003-f2.8-panel-0.3s-001.dng"


def post_faults(board, name, counts, kinds):
    board.record(f"{name}: cases", counts["cases"])
    board.lower(f"{name}: faults", sum(counts[kind] for kind in kinds), target=0, slack=EXACT)
    if faults := {kind: counts[kind] for kind in kinds if counts[kind]}:
        print(f"      {faults}")


def damage(board, stored, scratch):
    write_result(read_result(stored / "passed/result.nc"), scratch / "result.nc")
    [export] = jobs.export(stored / "crept", scratch / "export.nc")
    sweeps = {
        "a result": partial(each_block_damaged, scratch / "result.nc"),
        "a netCDF export": partial(each_block_damaged, export),
        "a version 1 result in its folder": partial(each_block_damaged, stored / "crept/result.nc"),
        "a version 1 result alone": partial(
            each_block_damaged, Path(shutil.copy(stored / "passed/result.nc", scratch / "alone.nc"))
        ),
        "a calibration": partial(
            each_block_damaged,
            stored / "defocus/version-2.npz",
            lambda path: pickle.dumps(read_calibration(path)),
        ),
        "a model": partial(
            each_block_damaged, stored / "trained/model.zip", lambda path: load_model(path).parts
        ),
    }
    slowest_s = 0
    for name, sweep in sweeps.items():
        counts, most_s = sweep()
        slowest_s = max(slowest_s, most_s)
        post_faults(
            board,
            f"each 4 kB zeroed in {name}",
            Counter(counts, cases=counts.total()),
            ("altered", "unclear"),
        )
    board.record("slowest answer to a zeroed block", slowest_s, "CPU s", target=2)


def replacements(stored):
    """By name: what writes the earlier output, and the job that replaces it."""
    passed, zoom, photo = stored / "passed", stored / "zoom", stored / "defocus/photo.dng"
    zoomed = [jobs.load(zoom / name) for name in ("5mm", "7mm")]
    renamed = [
        replace(one, identity=replace(one.identity, lens_id=name))
        for one, name in zip(zoomed, "AB", strict=True)
    ]
    extract = partial(jobs.extract, stored / _PANEL_FRAME, pixel_pitch=7, channels=["green"])
    return {
        "extract": (partial(extract, note="first"), partial(extract, note="second")),
        "a folder of results": (partial(publish_all, zoomed), partial(publish_all, renamed)),
        "check": (lambda out: jobs.check(passed, out=out), lambda out: jobs.check(zoom, out=out)),
        "export": (
            lambda out: jobs.export(zoom, out, "netcdf"),
            lambda out: jobs.export(zoom, out, "netcdf", sensor_mtf="pixel", overwrite=True),
        ),
        "target": (
            lambda out: jobs.target("squares", out / "chart.svg", size="A3", sheet="A4"),
            lambda out: jobs.target("squares", out / "chart.svg", size="A3", sheet="A4", period=30),
        ),
        "defocus map": tuple(
            partial(jobs.defocus_map, photo, stored / f"defocus/version-{version}.npz") for version in (1, 2)
        ),
    }


def faults(board, stored, scratch):
    totals = {name: Counter() for name in (KILL, FULL_ONCE, FULL, "write cut short")}
    for name, scene in replacements(stored).items():
        replacement = Replacement(*scene, scratch / name)
        for fault in (KILL, FULL_ONCE, FULL):
            totals[fault] += replacement.at_each_write(fault)
        totals["write cut short"] += replacement.at_each_size(30_011)
    for fault, counts in totals.items():
        post_faults(board, f"{fault}, in six jobs", counts, ("crashes", "mixed", "lost", "litter"))


def races(board, stored, scratch):
    """Two processes analyse the same frame under two lens ids, the second up to a job's time later."""

    def extract(out, lens_id, delay_s):
        time.sleep(delay_s)
        try:
            jobs.extract(stored / _PANEL_FRAME, out, pixel_pitch=7, channels=["green"], lens_id=lens_id)
        except InputError as error:
            os._exit(2 if "Another mtflab" in str(error) else 1)

    started = time.monotonic()
    extract(scratch / "alone", "alone", 0)
    job_s, counts, refusals = time.monotonic() - started, Counter(), 0
    for number, delay_s in enumerate(np.linspace(0, 1.5 * job_s, _RACES)):
        out, start = scratch / f"race-{number}", multiprocessing.get_context("fork").Process
        racers = {
            name: start(target=extract, args=(out, name, delay_s * (name == "lens-B")))
            for name in ("lens-A", "lens-B")
        }
        for racer in racers.values():
            racer.start()
        for racer in racers.values():
            racer.join()
        kept = {jobs.load(file).identity.lens_id: file.parent for file in out.rglob("result.nc")}
        statuses = [racer.exitcode for racer in racers.values()]
        refusals += 2 in statuses
        counts += Counter(
            cases=1,
            crashes=sorted(statuses) not in ([0, 0], [0, 2]),
            lost=kept.keys() != {name for name, racer in racers.items() if not racer.exitcode},
            mixed=any(
                name not in (folder / file).read_text()
                for name, folder in kept.items()
                for file in ("mtf.csv", "summary.json", "report.html")
            ),
            litter=bool(hidden(out)),
        )
    post_faults(board, "two writers at once", counts, ("crashes", "mixed", "lost", "litter"))
    board.record("two writers at once: the second was refused", refusals)


def reading_cost(board, scratch):
    def cpu_s(work):
        def once():
            started = time.process_time()
            work()
            return time.process_time() - started

        return min(once() for _ in range(9))

    small = make_measurement(channels=("red", "green", "blue"))
    patches = np.random.default_rng(0).random((len(small.psfs.patches), 600, 600), np.float32)
    for name, psfs in (("small", small.psfs), ("large", replace(small.psfs, patches=patches))):
        write_result(make_result(replace(small, psfs=psfs)), scratch / f"{name}.nc")
    small_s, large_s = (cpu_s(partial(jobs.load, scratch / f"{name}.nc")) for name in ("small", "large"))
    used_s = cpu_s(lambda: jobs.load(scratch / "large.nc").measurements[0].psfs.patches)
    board.record("loading three fields", 1000 * large_s, "CPU ms")
    board.lower("loading with 200 MB of PSFs, against 0.3 MB", large_s / small_s, target=1.3, slack=TIMED)
    board.record("verifying 200 MB of PSFs", used_s - large_s, "CPU s")


def main():
    board = Scoreboard(
        __file__,
        "Storage",
        "Small simulated results are damaged block by block, and jobs meet a fault at each write.",
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        stored = released.unpack(scratch / "released")
        expected = json.loads((stored / "expected/results.json").read_text())
        changed = sum(released.figures(jobs.load(stored / file)) != then for file, then in expected.items())
        post_faults(board, "released results", Counter(cases=len(expected), changed=changed), ("changed",))
        damage(board, stored, scratch)
        faults(board, stored, scratch)
        races(board, stored, scratch)
        reading_cost(board, scratch)
    board.finish()


if __name__ == "__main__":
    main()
