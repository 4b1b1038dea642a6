"""Tilt and field curvature from focus brackets shot by hand, on the panel and on the chart.

`python -m benchmarks.brackets [--tuning] [--method extract|edges] [--cache DIR]`

The truth is where the forward model's MTF peaks, at the frequency that the diagnosis states. The target is
skewed, and its skew is measured and taken out.
"""

import argparse
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml

import mtflab
from benchmarks.scoreboard import Scoreboard, Slack
from benchmarks.sweeps import swept
from mtflab.core.errors import InputError
from mtflab.diagnosis.focal_surface import focal_surfaces
from mtflab.diagnosis.through_focus import tilt_of
from support.brackets import HandBracket
from support.designs import HELD_OUT, TUNING

# By method: the name of its target, and the error allowed in µm and in percent.
METHODS = {"extract": ("panel", 5), "edges": ("chart", 8)}
IN_COLOUR = ("normal-52-f1.8", *HELD_OUT[::3])  # on the panel; a Bayer frame takes thrice as long to draw
CURVATURES = ("curvature halfway out", "outermost curvature")
GUIDED_SEEDS = range(7000, 7004)
ONE_FIGURE = Slack(amount=0.08)


def analysed(case):
    with tempfile.TemporaryDirectory() as scratch:
        frames, panel = case.write(Path(scratch, "frames")), Path(scratch, "panel.yaml")
        if case.method == "edges":
            return mtflab.edges(frames, period=case.panel.spacing_mm, through_focus=True)[0]
        panel.write_text(yaml.safe_dump(case.panel.model_dump(mode="json")))
        return mtflab.extract(frames, panel=panel, through_focus=True)[0]


def scored(case):
    """By figure, rows of error, sd and truth in µm. What is not told is NaN."""
    rows = {name: np.full((2, 3), np.nan) for name in ("tilt", *CURVATURES)}
    try:
        result = analysed(case)
    except InputError as error:
        print(f"{case.design}: {error}", flush=True)
        return rows
    surfaces = {one.channel: one for one in focal_surfaces(result)}
    surface = next(iter(surfaces.values()))
    frequency, tilt_vector, reach = surface.frequency_lp_mm, tilt_of(surface), surface.reach()

    def against(found, truth):
        return np.array([(one.value - true, one.sd, true) for one, true in zip(found, truth, strict=True)])

    if tilt_vector:
        rows["tilt"] = against((tilt_vector.right, tilt_vector.down), case.true_tilt_um(frequency))
    for name, height in zip(CURVATURES, (0.5, reach), strict=True) if reach >= 0.5 else ():
        found = [surface.curvature(direction, [height])[0] for direction in range(2)]
        rows[name] = against(found, case.true_curvature_um(frequency, height))
    if "red" in surfaces and all(centres := [surfaces[name].centre() for name in ("green", "red", "blue")]):
        found = [
            surface.length(one.value - centres[0].value, np.hypot(one.sd, centres[0].sd)) for one in centres
        ]
        truth = np.array(
            [case.true_foci_um(20.0, channel=name)[0].mean() for name in ("green", "red", "blue")]
        )
        rows["longitudinal colour"] = against(found, truth - truth[0])[1:]
    print(f"{case.design}: {len(surface.sweep)} positions, at {frequency:g} lp/mm, to a height of {reach:g}")
    for name, some in rows.items():
        print(f"  {name}:", "; ".join("{2:.1f} µm, error {0:+.1f}, sd {1:.1f}".format(*row) for row in some))
    return rows


def guided(board):
    """`acquire` prompts a hand whose turns are 20% off, on lenses that `benchmarks.sweeps` draws."""
    prompts = []
    operator = SimpleNamespace(instruct=prompts.append)
    rows = np.array([swept(seed, {"by_hand": True, "start_steps": -6}, operator) for seed in GUIDED_SEEDS])
    error, sd = np.abs(rows[:, :2]), rows[:, 2:4]
    board.lower("guided, tilt: worst error", error.max(), "µm", target=5, slack=Slack(amount=1))
    board.higher("guided, tilt: within two sd", np.mean(error < 2 * sd), target=0.9, slack=Slack(amount=0.13))
    board.record("guided: turns for focus and sweep", len(prompts) / len(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the designs that the method was developed on")
    parser.add_argument("--method", choices=METHODS)
    parser.add_argument("--cache", type=Path, help="keeps the rendered images")
    method = "Traced designs, tilted and decentred, are shot wide open at nine positions, uneven by 30%."
    board = Scoreboard(__file__, "Brackets", method, parser, ignore=["cache"])
    arguments = board.arguments
    with tempfile.TemporaryDirectory() as scratch:
        for method in [arguments.method] if arguments.method else METHODS:
            target, allowed = METHODS[method]
            cases = [
                scored(
                    HandBracket(
                        design,
                        method,
                        arguments.cache or Path(scratch),
                        "RGGB" if method == "extract" and design in IN_COLOUR else "mono",
                    )
                )
                for design in (TUNING if arguments.tuning else HELD_OUT)
            ]
            for figure in dict.fromkeys(name for rows in cases for name in rows):
                error, sd, truth = np.vstack([rows[figure] for rows in cases if figure in rows]).T
                name, error = f"{target}, {figure}", np.abs(error)
                within = error <= np.maximum(allowed, allowed / 100 * np.abs(truth))
                board.higher(
                    f"{name}: within {allowed} µm or {allowed}%", within.mean(), target=1, slack=ONE_FIGURE
                )
                board.higher(f"{name}: within two sd", np.mean(error < 2 * sd), target=0.9, slack=ONE_FIGURE)
                board.lower(
                    f"{name}: RMS error", np.sqrt(np.nanmean(error**2)), "µm", slack=Slack(amount=0.7)
                )
    if not (arguments.method or arguments.tuning):
        guided(board)
    board.finish()


if __name__ == "__main__":
    main()
