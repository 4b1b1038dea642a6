"""Tilt from whole runs with `sweep: auto`, on drives that keep count and on drives that do not."""

import argparse
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.diagnosis import truth_of
from benchmarks.scoreboard import Scoreboard, Slack
from mtflab.config.protocol import Protocol
from mtflab.core.progress import SILENT
from mtflab.devices.bench import Bench
from mtflab.devices.unattended import Unattended
from mtflab.diagnosis.focal_surface import focal_surfaces
from mtflab.diagnosis.through_focus import tilt_of
from mtflab.jobs.bench.running import Request, run_protocol
from mtflab.optics.random_lens import random_lens
from mtflab.simulation.bench import SimulatedBench
from support.focusing import DRIVES, best_steps, centre_mtf

KINDS = ("exact", "30% step errors", "30% move errors", "focus by wire", "longer far steps")
PROTOCOL = Protocol(
    apertures=["open"], frames=2, sweep={"frames": 1}, check_alignment=False, analysis={"channels": ["green"]}
)


def swept(seed, drive, operator=None):
    """The errors of the tilt's two parts in µm, their sds, how far off the lens ends, and the frames."""
    rng = np.random.default_rng([seed, 3])
    f_number, tilt = float(rng.choice([2, 2.8, 4])), rng.uniform(10, 50) * np.exp(2j * np.pi * rng.random())
    settings = {
        "seed": seed,
        "lens": replace(random_lens(seed, f_number), tilt_um=(tilt.real, tilt.imag)),
        "sensor": {"width_px": 1080, "height_px": 720},
        "pose": {"spacing_px": 60.3, "roll_deg": 0.9},
        "drive": {"step_um": f_number * rng.uniform(1, 3), "start_steps": -20} | drive,
        "faults": {"jitter_px": 0.3, "lamp_flicker": 0.02, "hot_pixel_share": 1e-4},
        "detail": "draft",
    }
    setup = Bench.model_validate({"simulated": settings})
    bench = SimulatedBench(setup.simulated, setup.panel)
    with tempfile.TemporaryDirectory() as folder:
        opened = nullcontext(bench.devices(operator or Unattended()))
        (result,) = run_protocol(Request(PROTOCOL, setup), Path(folder), lambda: opened, SILENT)
        surface = focal_surfaces(result)[0]
        tilt_vector, truth = tilt_of(surface), truth_of(bench, surface.frequency_lp_mm)[0]
    loss = centre_mtf(bench, best_steps(bench)) - centre_mtf(bench)
    if tilt_vector is None or surface.scale is None:
        print(f"seed {seed}: no tilt", flush=True)
        return [np.nan] * 4 + [loss, bench.state.frames]
    errors_um, sds_um = (
        [tilt_vector.right.value - truth.real, tilt_vector.down.value - truth.imag],
        [tilt_vector.right.sd, tilt_vector.down.sd],
    )
    print(
        f"seed {seed}, f/{f_number:g}: {len(result.measurements)} places, {bench.state.frames} frames; tilt "
        f"{abs(truth):.1f} µm, errors {np.round(errors_um, 1)}, sd {np.round(sds_um, 1)}; {loss:.3f} low",
        flush=True,
    )
    return [*errors_um, *sds_um, loss, bench.state.frames]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=7000, help="those below 7000 were developed on")
    parser.add_argument("--lenses", type=int, default=4)
    method = "Tilted lenses from f/2 to f/4 are focused and swept with `sweep: auto` on five kinds of drive."
    board = Scoreboard(__file__, "Sweeps", method, parser)
    seeds = range(board.arguments.first_seed, board.arguments.first_seed + board.arguments.lenses)
    rows = {kind: np.array([swept(seed, DRIVES[kind]) for seed in seeds], float) for kind in KINDS}
    for name, some in (("exact", rows.pop("exact")), ("sloppy", np.vstack(list(rows.values())))):
        errors_um, sds_um = some[:, :2], some[:, 2:4]
        board.higher(
            f"{name}: tilt told", np.isfinite(errors_um[:, 0]).mean(), target=1, slack=Slack(amount=0.07)
        )
        board.lower(
            f"{name}: RMS error of tilt", np.sqrt(np.nanmean(errors_um**2)), "µm", slack=Slack(amount=0.7)
        )
        board.higher(
            f"{name}: within two sd",
            np.mean(np.abs(errors_um) < 2 * sds_um),
            target=0.85,
            slack=Slack(amount=0.13),
        )
        board.lower(f"{name}: worst loss of MTF back at focus", some[:, 4].max(), slack=Slack(amount=0.02))
        board.record(f"{name}: median frames", np.median(some[:, 5]))
    board.finish()


if __name__ == "__main__":
    main()
