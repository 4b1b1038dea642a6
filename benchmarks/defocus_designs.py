"""Defocus maps through ray-traced designs, which the calibration's model lens can only approximate.

`python -m benchmarks.defocus_designs [FOLDER] [--tuning]`. FOLDER keeps the sweeps, the photographs and the
calibrations; delete a calibration there to have it made anew. The constants of the model's error were set
with `--tuning`, which has other designs and other photographs.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy import fft

from benchmarks.defocus_camera import CROP_PX, MARGIN_PX, PATCH_PX, at_most_contrast, figures, random_crop
from benchmarks.defocus_photos import linear_photos
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.core.fourier import phasors
from mtflab.defocus.storage import read_calibration
from mtflab.frames.decode import read_frame
from mtflab.frames.frame import COLOURS
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.optics.imager import Imager
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from mtflab.simulation.faults import disturbance
from mtflab.simulation.rendering import CHANNEL_GAINS
from support.designs import Case

TUNING = ("gauss-53-f1.4", "normal-52-f1.8")
HELD_OUT = ("gauss-52-f1.4", "wide-35-f1.8", "wide-14-f2.9")
SETTINGS = {"sensor": {"width_px": 1280, "height_px": 896}, "pose": {"spacing_px": 88.3}, "detail": "normal"}
OFFSETS_STEPS, STEPS_PER_BLUR_PX = range(-64, 65, 16), 6.4  # the protocol `defocus`, to discs of 20 px
REACH_PX = 9  # of blur radius
HEIGHTS = np.linspace(0, 1, 15)
FRAME_COUNT, BLOCK_PX = 4, 2 * PATCH_PX


@dataclass(frozen=True)
class MirroredImager(Imager):
    """Traces one quadrant of a centred lens and mirrors it, which renders a sweep three times as fast."""

    def otf(self, x_px, y_px, size_px, channel="green", oversampling=1, ray_density=1.0):
        right, down = np.subtract((x_px, y_px), self.sensor.geometry.centre_px).round(3).tolist()
        otf = self._traced(abs(right), abs(down), size_px, channel, oversampling)
        otf = np.roll(otf[::-1], 1, axis=0) if (right < 0) != (down < 0) else otf
        return otf.conj() if right < 0 else otf

    @cached_property
    def _traced(self):
        x_px, y_px = self.sensor.geometry.centre_px
        return cache(lambda right, down, *window: Imager.otf(self, x_px + right, y_px + down, *window))


def um_per_blur_px(rig):
    return 2 * rig.imager().f_number * rig.sensor.pitch_um


def sweep(rig, folder):
    """The path of a through-focus result of the panel, from three exposures at each offset."""
    path = folder / "sweep"
    if path.exists():
        return path
    measurements, upset = [], disturbance(rig.settings.faults, rig.settings.seed, 0, 1.0)
    for steps in OFFSETS_STEPS:
        imager = rig.imager(defocus_um=-steps / STEPS_PER_BLUR_PX * um_per_blur_px(rig))
        image, frames = rig.image(MirroredImager(**vars(imager)), upset), []
        for index, level in enumerate((0.7, 0.7, 2.8)):
            exposure_s, number = level / float(image.max()), 3 * len(measurements) + index
            pixels = rig.read_out(image * np.float32(exposure_s), exposure_s, frame=number)
            file = folder / f"panel-{index}.dng"
            file.write_bytes(rig.as_dng(pixels, imager.f_number, exposure_s, frame=number))
            frames.append(read_frame(file))
        measurements.append(replace(measure_setting(frames, PsfOptions()), focus_steps=steps))
    jobs.save(panel_result(frames[0].sensor, frames[0].shot, measurements, PsfOptions(), Labels()), path)
    return path


def photographs(rig, split, folder):
    """Their paths, and the defocus of each block of four patches, from the plane that is in focus on axis."""
    paths = [folder / f"photo-{index}.dng" for index in range(FRAME_COUNT)]
    rng, sensor = np.random.default_rng(rig.settings.seed), rig.sensor
    blocks = (sensor.height_px // BLOCK_PX, sensor.width_px // BLOCK_PX)
    shifts_um = rng.uniform(-REACH_PX, REACH_PX, blocks) * um_per_blur_px(rig)
    if paths[-1].exists():
        return paths, shifts_um
    lights = np.empty((FRAME_COUNT, sensor.height_px, sensor.width_px), np.float32)
    fx, fy, inside = fft.rfftfreq(CROP_PX), fft.fftfreq(CROP_PX)[:, None], slice(MARGIN_PX, -MARGIN_PX)
    for row, column in np.ndindex(blocks):
        place = tuple(BLOCK_PX * (index + 0.5) - 0.5 for index in (column, row))
        imager, otfs = rig.imager(defocus_um=shifts_um[row, column]), []
        for channel in COLOURS:
            right, down = imager.lateral_shift_px(*place, channel)
            gain = CHANNEL_GAINS[channel] * imager.illumination(*place)
            otfs.append(imager.otf(*place, CROP_PX, channel) * phasors(fx * right + fy * down) * gain)
        for frame, below, beside in np.ndindex(FRAME_COUNT, 2, 2):
            crop = random_crop(linear_photos(split), rng).transpose(2, 0, 1)
            blurred = fft.irfft2(fft.rfft2(crop) * otfs)[:, inside, inside].transpose(1, 2, 0)
            top, left = row * BLOCK_PX + below * PATCH_PX, column * BLOCK_PX + beside * PATCH_PX
            lights[frame, top : top + PATCH_PX, left : left + PATCH_PX] = sensor.mosaic(blurred)
    for path, light in zip(paths, lights, strict=True):
        path.write_bytes(rig.as_dng(sensor.read_out(light, 100, rng, gain=0.8), imager.f_number, 0.01))
    return paths, shifts_um


def true_foci_um(rig, folder):
    """At each of `HEIGHTS`, from that plane: the focus of most contrast, and that of least RMS radius."""
    if not (kept := folder / "foci.npy").exists():
        imager = rig.imager()
        foci = [(at_most_contrast(imager, at), imager.focused(place_px=at)) for at in diagonal(rig.sensor)]
        np.save(kept, np.array([[one.focus_um for one in pair] for pair in foci]).T - imager.focus_um)
    return np.load(kept)


def diagonal(sensor):
    return [
        tuple(centre * (1 + height) for centre in sensor.geometry.centre_px) for height in HEIGHTS.tolist()
    ]


def mapped(design, split, kept):
    """Of every patch: the estimate, which is NaN where blank, its intervals and the truth.

    Last comes the further error if both counted from the least RMS radius, as in 0.1.0.
    """
    folder = kept / design
    folder.mkdir(parents=True, exist_ok=True)
    rig, calibration = Case(design, None, "extract", kept, SETTINGS).rig, folder / "defocus.npz"
    if not calibration.exists():
        jobs.defocus_calibrate(sweep(rig, folder), calibration)
    paths, shifts_um = photographs(rig, split, folder)
    maps = [jobs.defocus_map(path, calibration).map for path in paths]
    y_px, x_px = BLOCK_PX * (np.indices(shifts_um.shape) + 0.5) - 0.5
    heights = rig.sensor.geometry.polar(x_px, y_px)[0] / rig.sensor.geometry.corner_mm
    model, (peaks_um, least_rms_um) = (
        read_calibration(calibration).optics.field_model(),
        true_foci_um(rig, folder),
    )
    apart_um = [model.focus_um(at, True) - model.focus_um(at, False) for at in diagonal(model.sensor)]
    truths_um, missed_um = (
        np.tile(np.kron(one, np.ones((2, 2))).ravel(), len(maps))
        for one in (
            shifts_um - np.interp(heights, HEIGHTS, peaks_um),
            np.interp(heights, HEIGHTS, apart_um - (peaks_um - least_rms_um)),
        )
    )
    # So small a frame is mapped in patches that overlap by half.
    return (
        np.concatenate([one.defocus_um[::2, ::2].ravel() for one in maps]),
        np.concatenate([one.intervals_um[::2, ::2].reshape(-1, 2, 2) for one in maps]),
        truths_um if maps[0].signed else np.abs(truths_um),
        missed_um,
    )


def post(board, name, estimates_um, intervals_um, truths_um, missed_um):
    read = np.isfinite(estimates_um)
    error_um, signs, within_68, within_90 = figures(estimates_um[read], intervals_um[read], truths_um[read])
    board.higher(f"{name}: share of patches read", read.mean())
    board.lower(f"{name}: median error", error_um, "µm", target=10)
    from_rms_um = np.nanmedian(np.abs(estimates_um - truths_um + missed_um))
    board.record(f"{name}: the same, from the least RMS radius", from_rms_um, "µm")
    board.higher(f"{name}: share of signs right beyond 40 µm", signs)
    board.near(f"{name}: share within the 68% interval", within_68, ideal=0.68)
    board.near(f"{name}: share within the 90% interval", within_90, ideal=0.9, target=0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--tuning", action="store_true", help="the designs and photographs to tune on")
    method = (
        "Traced designs that shaped no choice are calibrated wide open from a sweep of the panel, and map "
        f"64 px patches of unseen photographs that lie within {REACH_PX} px of blur radius of focus."
    )
    board = Scoreboard(__file__, "Defocus through traced designs", method, parser, ignore=["folder"])
    designs, split = (TUNING, "train") if board.arguments.tuning else (HELD_OUT, "test")
    with tempfile.TemporaryDirectory() as scratch:
        found = {design: mapped(design, split, board.arguments.folder or Path(scratch)) for design in designs}
    post(board, "all designs", *map(np.concatenate, zip(*found.values(), strict=True)))
    for design, parts in found.items():
        post(board, design, *parts)
    board.finish()


if __name__ == "__main__":
    main()
