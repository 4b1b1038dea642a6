"""The estimator on real camera files, of which little truth is known. A refusal of a sharp one is a miss."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.scoreboard import Scoreboard, Slack
from mtflab.core.errors import InputError
from mtflab.core.fourier import diffraction_limit
from mtflab.frames.decode import read_frame
from mtflab.frames.dng import dng_bytes
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support import SHARED
from support.photographs import estimate, estimator_parser
from support.raw_files import OUT_OF_FOCUS

BAYER = SHARED / "data" / "raw" / "bayer"
REAL = SHARED / "data" / "real"
# What the files do not state, by the start of their names or their folder's. The DC50's pitch is a guess.
OPTIONS = {
    "canon_g2": {"pixel_pitch": 3.2},
    "canon_s40": {"pixel_pitch": 3.2},
    "canon_kiss": {"pixel_pitch": 12.9},
    "kodak": {"pixel_pitch": 9.0},
    "defocused": {"pixel_pitch": 5.6, "f_number": 1.73},
    "all-in-focus": {"pixel_pitch": 2.8, "f_number": 1.73},
    "van-hateren": {"pixel_pitch": 9.0},
    "delbracio": {"pixel_pitch": 5.7, "channels": ["red"]},
    "mastcam": {"pixel_pitch": 7.4, "f_number": 9.5},
    "squares": {"pixel_pitch": 3.0},  # a guess too
}
SHARP = ("pixel4/all-in-focus/*", "van-hateren/*", "delbracio/*", "mastcam-z.dng", "squares-chart.dng")
# From the authors' own programs, at 10 to 40 lp/mm.
DELBRACIO = {
    "wall_chair.dng": (0.946, 0.834, 0.717, 0.590),
    "wall_far_unclipped.dng": (0.962, 0.864, 0.739, 0.613),
}
BLURRED = ("nikon_d1.nef", "canon_g2_0304.crw", "canon_s40_0101.crw")
LOSSY = "blackmagic_pocket4k.dng"
BLUR_SDS_PX = (1.2, 2.0)
FRACTIONS = np.array([0.083, 0.166, 0.248, 0.331])  # of Nyquist: 10 to 40 lp/mm on 4.14 µm pixels
GREEN_MM = 0.00053


def options_of(path):
    names = (path.name, path.parent.name)
    return next(
        (given for start, given in OPTIONS.items() if any(one.startswith(start) for one in names)), {}
    )


def label(path):
    return f"{path.parent.name}/{path.name}"


def green(paths, model):
    """The measurement, and its only field."""
    measurement = estimate(paths, model=model, **options_of(paths[0])).measurements[0]
    return measurement, next(iter(measurement.fields.values()))


def tried(paths, model):
    """The field, or None if the files are refused."""
    name = label(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    try:
        measurement, field = green(paths, model)
    except InputError as error:
        print(f"      {name} is refused: {error}")
        return None
    found = field.on_grid(FRACTIONS * field.geometry.nyquist_lp_mm)
    doubts = [str(one.code) for one in measurement.doubts]
    print(
        f"      {name}: {np.nanmean(found.value, (0, 1, 2)).round(2)} ± {np.nanmedian(found.sd):.2f} {doubts}"
    )
    return measurement, field


def check_sharp(paths, model, board):
    doubted = []
    for path in paths:
        board.check(f"{label(path)} is measured", (read := tried([path], model)) is not None)
        if not read:
            continue
        measurement, field = read
        frequencies = FRACTIONS * field.geometry.nyquist_lp_mm
        found, limit = (
            field.on_grid(frequencies),
            diffraction_limit(frequencies * GREEN_MM * (measurement.f_number or 1)),
        )
        falls = (np.diff(np.nanmean(found.value, (0, 1, 2))) < 0).all()
        name = f"{label(path)} falls with frequency, within the diffraction limit"
        board.check(name, falls and not (found.value - 2 * found.sd > limit).any())
        doubted.append(field.one_sided)
        if truth := DELBRACIO.get(path.name):
            mean = np.nanmean(field.on_grid(DEFAULT_FREQUENCIES_LP_MM).value, (0, 1, 2))
            print(f"      At 10 to 40 lp/mm: {mean.round(3)}, against {truth}")
            differences, name = np.abs(mean - truth), label(path)
            board.lower(f"{name}: greatest difference", np.nanmax(differences), "MTF", target=0.04)
            board.higher(f"{name}: frequencies with a figure", np.isfinite(mean).sum(), target=len(truth))
    board.lower("share of the sharp frames that are given as lower bounds", np.mean(doubted))


def check_spoiled(model, board):
    defocused = sorted(REAL.glob("pixel4/defocused/*"))
    sets = {label(path): [path] for path in (*defocused, REAL / "canon_s40_0113.crw", BAYER / OUT_OF_FOCUS)}
    sets |= {"the defocused scenes together": defocused}
    for name, paths in sets.items():
        read = tried(paths, model)
        board.check(f"{name}: refused, or given as a lower bound", not read or read[1].one_sided)


def check_added_blur(path, model, board, folder):
    frame, before = read_frame(path, options_of(path).get("pixel_pitch")), green([path], model)[1]
    frequencies = FRACTIONS * before.geometry.nyquist_lp_mm
    for sd_px in BLUR_SDS_PX:
        kernel, pixels = cv2.getGaussianKernel(9, sd_px / 2), np.array(frame.pixels)
        for row, column in np.ndindex(2, 2):
            plane = pixels[row::2, column::2]
            plane[:] = np.rint(cv2.sepFilter2D(plane.astype(np.float32), -1, kernel, kernel))
        blurred = folder / path.with_suffix(".dng").name
        blurred.write_bytes(dng_bytes(pixels, frame.sensor, frame.shot, frame.black, int(frame.white)))
        # The kernel's taps lie two pixels apart, and it is separable.
        axes = before.geometry.contrast_axes(*before.geometry.grid())[..., None] * FRACTIONS / 2
        blur_mtf = (np.cos(2 * np.pi * axes[..., None] * np.arange(-8, 9, 2)) @ kernel.ravel()).prod(axis=-2)
        name = f"{path.name} blurred by σ = {sd_px} px, against the estimate times that blur's MTF"
        if not (after := tried([blurred], model)):
            board.lower(f"{name}: mean difference", np.nan, "MTF", target=0.05)
            continue
        miss = after[1].on_grid(frequencies).value - before.on_grid(frequencies).value * blur_mtf
        board.lower(f"{name}: mean difference", np.nanmean(np.abs(miss)), "MTF", target=0.05)
        board.record(f"{name}: bias", np.nanmean(miss), "MTF")


def check_defocused_frame(model, board):
    paths = sorted(BAYER.glob("canon_s40_*"))
    (whole, field), (_, without) = (
        green(some, model) for some in (paths, [p for p in paths if p.name != OUT_OF_FOCUS])
    )
    for frame in whole.frames:
        print(f"      {frame.name}: {frame.left_out_because or 'used'}")
    change = field.on_grid(DEFAULT_FREQUENCIES_LP_MM).value - without.on_grid(DEFAULT_FREQUENCIES_LP_MM).value
    name = "mean change in the S40 group from its out-of-focus frame"
    board.lower(name, np.nanmean(np.abs(change)), "MTF", target=0.01, slack=Slack(amount=0.001))


def main():
    method = (
        "Sharp frames must be measured, fall with frequency, stay within the diffraction limit and follow a "
        "blur that is added. Defocused and shaken ones must not pass for the lens."
    )
    board = Scoreboard(
        __file__, "Estimates from real photographs", method, estimator_parser(__doc__), real=True
    )
    model = board.arguments.model
    print(f"Mean MTF at {FRACTIONS} of Nyquist")
    sharp = sorted(set(BAYER.iterdir()) - {BAYER / LOSSY, BAYER / OUT_OF_FOCUS})
    check_sharp([*sharp, *(path for pattern in SHARP for path in sorted(REAL.glob(pattern)))], model, board)
    check_spoiled(model, board)
    with tempfile.TemporaryDirectory() as folder:
        for name in BLURRED:
            check_added_blur(BAYER / name, model, board, Path(folder))
    check_defocused_frame(model, board)
    board.finish()


if __name__ == "__main__":
    main()
