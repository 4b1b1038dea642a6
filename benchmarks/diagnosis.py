"""Tilt, field curvature and lateral colour of seeded lenses, from rendered and extracted frames.

`python -m benchmarks.diagnosis [--count 100] [--first-seed 3000] [--keep DIR]`

Every second lens is sound. The others have a tilt of 5 to 60 µm, decentring and coma on the axis. Each stands
askew to the panel, and is swept through nine focus settings at open aperture, on a drive of unknown, uneven
steps: one frame at each, and a longer one at the middle five. The sensor is small to save time, and holds
the lens's whole field.

The truth is where the forward model's MTF peaks, at the frequency that the diagnosis states, searched at
exact places with a square panel. The true tilt is that surface's: the injected tilt, plus what decentring a
curved field adds to it.

The points end about 90% of the way to the corner, so the curvature there is extrapolated. The scale reads up
to 2% high, since the simulated lens works at its marked f-number at any distance. A finding that stops short
of the corner counts as a miss. One of the lenses guided the rule for where to stop.
"""

import argparse
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from benchmarks.scoreboard import EXACT, Scoreboard
from mtflab.config.panel import Panel
from mtflab.config.simulated import Simulation
from mtflab.core.errors import InputError
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.focal_surface import FOCUS_LP_MM
from mtflab.frames.decode import read_info
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.optics.imager import Imager
from mtflab.optics.random_lens import random_lens
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from mtflab.results.figures import CORNERS
from mtflab.results.folder import RESULT_FILE
from mtflab.results.storage import read_result, write_result
from mtflab.simulation.bench import SimulatedBench

# This panel gives the small sensor the magnification of a full-frame bench, 1:55.
PANEL = Panel(hole_diameter_um=150, spacing_mm=11, columns=40, rows=30)
OPTIONS = PsfOptions(panel=PANEL, channels=("green",))
SWEEP_STEPS, FARTHER_STEPS = range(-40, 41, 10), ((50, 60), (70, 80))


def bench_for(seed):
    rng = np.random.default_rng([seed, 99])
    lens = random_lens(seed, sound=seed % 2 == 0)
    if seed % 2:
        tilt = rng.uniform(5, 60) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        lens = replace(lens, tilt_um=(tilt.real, tilt.imag))
    # A tenth of the full frame's size needs ten times its skew for the same tilt of the image.
    yaw_deg, pitch_deg = rng.uniform(-8, 8, 2)
    settings = {
        "seed": seed,
        "lens": lens,
        "sensor": {"width_px": 1080, "height_px": 720},
        "pose": {"spacing_px": 48.3, "yaw_deg": yaw_deg, "pitch_deg": pitch_deg, "roll_deg": 0.9},
        "drive": {"step_um": lens.open_f_number * rng.uniform(1.5, 1.9)},
        "faults": {"jitter_px": 0.3, "lamp_flicker": 0.02, "hot_pixel_share": 1e-4},
        # Interpolating between the draft's 7 x 5 places would move a fast lens's best focus by up to 4 µm.
        "detail": "normal",
    }
    return SimulatedBench(Simulation.model_validate(settings), PANEL)


def measure_at(bench, steps):
    """[(frame, measurement)], or [] if the frames are too blurred, as a run would also find."""
    imager = bench.imager(lens_steps=steps)
    renderer = bench.rig.renderer(imager)
    exposure_s = 0.6 / float(renderer.render(renderer.sources.flux_per_s).max())
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        infos = []
        # A sharp point holds so little light that its wings need a longer exposure.
        for number, longer in enumerate((1, 12) if abs(steps) <= 20 else (1,)):
            path = Path(folder) / f"{steps}-{number}.dng"
            path.write_bytes(bench.rig.dng(imager, longer * exposure_s, frame=100 + steps + number))
            infos.append(read_info(path))
        return [(infos[0], replace(measure_setting(infos, OPTIONS), focus_steps=steps))]
    return []


def measure(bench):
    """The sweep is extended, two settings at a time, in the direction that the diagnosis asks for."""
    measured, places = [], SWEEP_STEPS
    for farther in (*FARTHER_STEPS, ()):
        measured += [one for steps in places for one in measure_at(bench, steps)]
        infos, measurements = zip(*measured, strict=True)
        result = panel_result(infos[0].sensor, infos[0].shot, measurements, OPTIONS, Labels())
        # A field that is sharpest behind the whole sweep needs steps towards close focus, which are negative.
        ends = [end for surface in diagnose(result).surfaces[:1] for end in surface.short_ends()]
        places = [-end * steps for end in ends for steps in farther]
        if not places:
            break
    return result


def true_focus_um(imager, frequency_lp_mm, right, down):
    """(direction,): where the MTF peaks at a place given in corner distances."""
    x_px, y_px = np.array(imager.sensor.geometry.centre_px) + np.array([right, down]) * imager.corner_px

    def contrast(focus_um):
        return replace(imager, focus_um=float(focus_um)).mtf(x_px, y_px, frequency_lp_mm)[:, 0]

    trials_um = imager.focus_um + imager.f_number * np.arange(-150, 151, 12)
    squares = CubicSpline(trials_um, [contrast(focus_um) ** 2 for focus_um in trials_um])
    finer_um = np.linspace(trials_um[0], trials_um[-1], 12001)
    return finer_um[np.argmax(squares(finer_um), axis=0)]


def truth_of(bench, frequency_lp_mm):
    """The tilt as right + i down, each direction's curvature at the corner, and lateral colour there."""
    rig = bench.rig
    imager = Imager(rig.lens, rig.sensor, rig.lens.open_f_number, rig.best_focus_um)
    half = np.array([rig.sensor.width_px, rig.sensor.height_px]) / 2 / imager.corner_px
    # Gauss-Legendre places give the plane that fits the whole frame best.
    (xs, x_weights), (ys, y_weights) = (np.polynomial.legendre.leggauss(count) for count in (4, 2))
    places, weights = (
        np.array([(x, y) for x in xs for y in ys]) * half,
        np.outer(x_weights, y_weights).ravel(),
    )
    focus_at = partial(true_focus_um, imager, frequency_lp_mm)
    focus_um = np.array([focus_at(*place).mean() for place in places])
    tilt = (weights * focus_um) @ places / (weights @ places**2)
    corners = [focus_at(*(half * signs)) for signs in CORNERS.values()]
    curvature = np.mean(corners, axis=0) - focus_at(0, 0).mean()

    def gravity_px(channel):
        x_px, y_px = rig.sensor.geometry.centre_px
        return np.mean(
            [
                side
                * (
                    imager.lateral_shift_px(at, y_px, channel)[0]
                    + imager.spot_px(at, y_px, channel)[0].mean()
                )
                for side, at in ((1, x_px + imager.corner_px), (-1, x_px - imager.corner_px))
            ]
        )

    return (
        complex(*tilt),
        curvature,
        [gravity_px(channel) - gravity_px("green") for channel in ("red", "blue")],
    )


def scored(seed, keep):
    """What the diagnosis found, its sd, and the truth. NaN where it refused."""
    bench = bench_for(seed)
    file = keep and keep / str(seed) / RESULT_FILE
    result = read_result(file) if file and file.exists() else measure(bench)
    if file and not file.exists():
        write_result(result, file)
    diagnosis = diagnose(result)

    def read(name, *keys):
        found = (diagnosis.named(name).figures.get(key) for key in keys)
        return np.array([(one.value, one.sd) if one else (np.nan, np.nan) for one in found]).T

    (size, degrees), (size_sd, _) = read("tilt", "at_corner_um", "direction_deg")
    surface = diagnosis.surfaces[0]
    true_tilt, true_curvature, true_colour = truth_of(bench, surface.frequency_lp_mm)
    curvature, curvature_sd = read("field curvature", "sagittal_outermost_um", "meridional_outermost_um")
    if surface.reach() < 1:
        curvature = curvature * np.nan
    colour, colour_sd = read("lateral colour", "red_outside_green_px", "blue_outside_green_px")
    return {
        "sound": seed % 2 == 0,
        "detected": bool(diagnosis.named("tilt").found),
        "decentred": bool(diagnosis.named("decentring").found),
        "tilt": size * np.exp(-1j * np.radians(degrees)),
        "tilt_sd": size_sd,
        "true_tilt": true_tilt,
        "injected_tilt": complex(*bench.rig.lens.tilt_um),
        "frequency_lp_mm": surface.frequency_lp_mm,
        "curvature_error": curvature - true_curvature,
        "curvature_sd": curvature_sd,
        "colour_error": colour - true_colour,
        "colour_sd": colour_sd,
    }


def post(board, name, unit, tolerance, errors, sds, allowed):
    """A refusal counts as a miss, and as an infinite error in all but the worst of those given."""
    errors = np.nan_to_num(np.abs(errors), nan=np.inf).reshape(len(errors), -1)
    within = (errors <= np.reshape(allowed, (-1, 1))).all(axis=1)
    board.record(f"{name}: lenses", len(errors))
    board.higher(f"{name}: share of lenses within {tolerance}", within.mean(), target=1, slack=EXACT)
    board.lower(f"{name}: lenses without a figure", np.isinf(errors).any(axis=1).sum())
    board.lower(f"{name}: median error", np.median(errors), unit)
    board.lower(f"{name}: 95th percentile", np.quantile(errors, 0.95, method="higher"), unit)
    board.lower(f"{name}: worst error", errors[np.isfinite(errors)].max(initial=0), unit)
    if sds is not None:
        covered = np.mean(errors <= 2 * sds.reshape(errors.shape))
        board.higher(f"{name}: share within two sd", covered, target=0.9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--keep", type=Path, help="keep the measurements here, and reuse them")
    method = (
        "Random lenses, every second one faulty, are swept through focus, and the diagnosis is compared with "
        "where the forward model's MTF peaks."
    )
    board = Scoreboard(__file__, "Diagnosis", method, parser, ignore=["keep"])
    arguments = board.arguments
    rows = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        rows.append(row := scored(seed, arguments.keep))
        print(
            f"{seed}: tilt {row['tilt']:.1f} for {row['true_tilt']:.1f} µm; off by "
            f"{row['curvature_error'].round(1)} µm in curvature, {row['colour_error'].round(3)} px in colour",
            flush=True,
        )
    lenses = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    tilt, truth, sound = lenses["tilt"], lenses["true_tilt"], lenses["sound"]
    size = np.abs(truth)
    injected = lenses["injected_tilt"]
    near_injected = np.abs(tilt - injected) <= np.maximum(3, 0.05 * np.abs(injected))
    board.record(f"lenses read below {FOCUS_LP_MM:g} lp/mm", np.sum(lenses["frequency_lp_mm"] < FOCUS_LP_MM))
    board.record("most tilt that decentring adds", np.abs(truth - injected).max(), "µm")
    board.record("lenses within 3 µm or 5% of the injected tilt alone", near_injected.sum())
    post(board, "tilt", "µm", "3 µm or 5%", tilt - truth, lenses["tilt_sd"], np.maximum(3, 0.05 * size))
    if (large := size > 20).any():
        turned_deg = np.degrees(np.angle(tilt[large] / truth[large]))
        post(board, "direction of tilts above 20 µm", "degrees", "10°", turned_deg, None, 10)
    post(board, "field curvature", "µm", "5 µm", lenses["curvature_error"], lenses["curvature_sd"], 5)
    post(board, "lateral colour", "px", "0.05 px", lenses["colour_error"], lenses["colour_sd"], 0.05)
    detected = lenses["detected"][size >= 15]
    board.record("tilts of 15 µm or more", len(detected))
    board.higher("tilts of 15 µm or more: share detected", detected.mean(), target=0.95)
    board.lower("sound lenses: share called tilted", lenses["detected"][sound].mean(), target=0.02)
    board.lower("sound lenses: share called decentred", lenses["decentred"][sound].mean(), target=0.02)
    board.finish()


if __name__ == "__main__":
    main()
