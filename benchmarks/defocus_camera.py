"""Defocus on a simulated 50 mm f/2.8, by the user's whole way: sweep the panel, calibrate, map.

`python -m benchmarks.defocus_camera [FOLDER]`. The calibration is kept in FOLDER, and used again from there.
The photographs go through the simulator's own lens, of which the calibration knows only the panel's frames.
"""

import argparse
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy import fft

from benchmarks.defocus_photos import linear_photos, sign_share
from benchmarks.processes import timed
from benchmarks.scoreboard import Scoreboard
from mtflab import jobs
from mtflab.config.protocol import load_protocol
from mtflab.config.vision import load_system
from mtflab.core.fourier import phasors
from mtflab.core.progress import SILENT
from mtflab.defocus.decoder import COVERAGES, unit_stimuli
from mtflab.defocus.field_model import CONTRAST_CYCLES_PX, peak_middle_um
from mtflab.defocus.fitting import TrainingSize, gaussian_decoder, simulate_spectra
from mtflab.defocus.forward_model import PatchSimulator
from mtflab.defocus.learning import zone_places
from mtflab.defocus.scenes import drawn_scenes, has_contrast, raw_tints
from mtflab.defocus.storage import calibration_path, read_calibration, write_calibration
from mtflab.devices.bench import Bench
from mtflab.devices.unattended import Unattended
from mtflab.frames.decode import read_frame
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import COLOURS, Sensor, Shot
from mtflab.jobs.bench.opening import open_bench
from mtflab.jobs.bench.running import Request, run_protocol
from mtflab.simulation.rendering import CHANNEL_GAINS
from mtflab.simulation.rig import MAKE, Rig

PATCH_PX, MARGIN_PX = 64, 24
CROP_PX = PATCH_PX + 2 * MARGIN_PX
FRAME_COUNT = 14
REACH_UM, SIGN_FROM_UM = 200, 40


def camera_bench(**simulated):
    """The lens's whole field lies on a small sensor. Its drive has uneven steps and backlash."""
    settings = {
        "lens": asdict(replace(load_system("50mm-f2.8").lens, wave_optics=False)),
        "sensor": {"width_px": 1280, "height_px": 896},
        "pose": {"spacing_px": 70.3},
        "drive": {"step_um": 3, "start_steps": 20},
        "faults": {"jitter_px": 0.2, "lamp_flicker": 0.01, "hot_pixel_share": 5e-5},
        "detail": "draft",
    }
    return Bench.model_validate({"simulated": settings | simulated})


def calibrated(folder):
    """The calibration's path. It is made unless `folder` has it."""
    path, bench = calibration_path(folder), camera_bench()
    if not path.exists():
        request = Request(load_protocol("defocus"), bench, resume=True)
        run_protocol(request, folder / "run", lambda: open_bench(bench, Unattended()), SILENT)
        cost = timed(sys.executable, "-m", "mtflab", "defocus", "calibrate", folder / "run", "--out", path)
        print(f"Calibrating: {cost}")
    return path


def write_photo(path, rig, pixels, iso=100):
    model = rig.sensor
    sensor = Sensor(*pixels.shape[::-1], model.pattern, model.pitch_um)
    shot = Shot(MAKE, rig.camera_model, lens_model=rig.lens_name, focal_length_mm=50, f_number=2.8, iso=iso)
    path.write_bytes(dng_bytes(pixels, sensor, shot, model.black, model.white))
    return path


def blurred_patch(crop, imager, x_px, y_px):
    """A (row, column, colour) crop, less its margin, as the lens shows it at one place."""
    side, margin = len(crop), MARGIN_PX
    fx, fy = fft.rfftfreq(side), fft.fftfreq(side)[:, None]
    planes = []
    for index, channel in enumerate(COLOURS):
        right, down = imager.lateral_shift_px(x_px, y_px, channel)
        otf = imager.otf(x_px, y_px, side, channel) * phasors(fx * right + fy * down)
        planes.append(fft.irfft2(fft.rfft2(crop[..., index]) * otf) * CHANNEL_GAINS[channel])
    return np.dstack(planes)[margin:-margin, margin:-margin] * imager.illumination(x_px, y_px)


def random_crop(photos, rng):
    """Any whose middle has 5% contrast in the sharp photograph."""
    while True:
        photo = photos[rng.integers(len(photos))]
        top, left = rng.integers(np.array(photo.shape[:2]) - CROP_PX)
        crop = photo[top : top + CROP_PX, left : left + CROP_PX]
        if has_contrast(crop[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX, 1]):
            return crop


def at_most_contrast(imager, place):
    """Refocused to where a map's defocus counts from, which must lie within 20 px of blur radius."""
    pitch_um = imager.sensor.pitch_um
    trials_um = imager.focus_um + np.arange(-20, 20.1, 1.25) * 2 * imager.f_number * pitch_um
    frequencies_lp_mm = 1000 * CONTRAST_CYCLES_PX / pitch_um
    mtf = np.array([replace(imager, focus_um=at).mtf(*place, frequencies_lp_mm) for at in trials_um.tolist()])
    return replace(imager, focus_um=peak_middle_um(trials_um, mtf))


def patchworks(rig, photos, count, rng):
    """Frames of light in which each patch is another crop at another defocus, and those defoci."""
    shape = (rig.sensor.height_px // PATCH_PX, rig.sensor.width_px // PATCH_PX)
    lights = np.empty((count, shape[0], PATCH_PX, shape[1], PATCH_PX), np.float32)
    truths_um = rng.uniform(-REACH_UM, REACH_UM, (count, *shape))
    for row, column in np.ndindex(shape):
        place = tuple(PATCH_PX * (index + 0.5) - 0.5 for index in (column, row))
        focused = at_most_contrast(rig.imager().focused(place_px=place), place)
        for light, truth_um in zip(lights, truths_um[:, row, column].tolist(), strict=True):
            imager = replace(focused, focus_um=focused.focus_um + truth_um)
            light[row, :, column] = rig.sensor.mosaic(blurred_patch(random_crop(photos, rng), imager, *place))
    return lights.reshape(count, rig.sensor.height_px, -1), truths_um


@dataclass
class Readings:
    truths_um: np.ndarray
    mapped_um: np.ndarray  # NaN where the map is blank
    intervals_um: np.ndarray
    patches: np.ndarray
    phi_deg: np.ndarray
    zones: np.ndarray


def read(lights, truths_um, rig, calibration, folder, iso):
    rng, parts = np.random.default_rng(iso), []
    for light, truth_um in zip(lights, truths_um, strict=True):
        path = write_photo(folder / "patchwork.dng", rig, rig.sensor.read_out(light, iso, rng, gain=0.8), iso)
        found, frame = jobs.defocus_map(path, calibration, folder).map, read_frame(path)
        rows, columns = truth_um.shape
        patches = frame.pixels.reshape(rows, PATCH_PX, columns, PATCH_PX).swapaxes(1, 2)
        patches = patches.reshape(-1, PATCH_PX, PATCH_PX) - np.float32(rig.sensor.black)
        # So small a frame is mapped in patches that overlap by half.
        r_mm, phi_deg = (
            one.ravel() for one in rig.sensor.geometry.polar(found.x_px[::2], found.y_px[::2, None])
        )
        mapped_um, intervals_um = (
            found.defocus_um[::2, ::2].ravel(),
            found.intervals_um[::2, ::2].reshape(-1, 2, 2),
        )
        parts.append((truth_um.ravel(), mapped_um, intervals_um, patches, phi_deg, calibration.zone_of(r_mm)))
    return Readings(*map(np.concatenate, zip(*parts, strict=True)))


def figures(estimates_um, intervals_um, truths_um):
    """Median error, share of right signs, and what the two intervals cover."""
    inside = (intervals_um[..., 0] <= truths_um[:, None]) & (truths_um[:, None] <= intervals_um[..., 1])
    return (
        np.median(np.abs(estimates_um - truths_um)),
        sign_share(estimates_um, truths_um, SIGN_FROM_UM),
        *inside.mean(0),
    )


def figures_of_map(readings, chosen=True):
    known = np.isfinite(readings.mapped_um) & chosen
    return figures(readings.mapped_um[known], readings.intervals_um[known], readings.truths_um[known])


def figures_of_all(readings, calibration, chosen=slice(None)):
    """With an estimate forced for the patches that the map leaves blank."""
    estimates_um, intervals_um = np.empty_like(readings.mapped_um), np.empty_like(readings.intervals_um)
    features = calibration.features()
    for index, zone in enumerate(calibration.zones):
        inside = readings.zones == index
        phi_deg = readings.phi_deg[inside] if features.has_sectors(index) else None
        estimates = zone.decoder.estimate(features.of_mosaic(readings.patches[inside], phi_deg))
        estimates_um[inside], intervals_um[inside] = estimates.mean_um, estimates.intervals_um
    return figures(estimates_um[chosen], intervals_um[chosen], readings.truths_um[chosen])


def post(board, name, found, has_targets=False):
    error_um, sign, band = (15, 0.95, 0.05) if has_targets else (None, None, None)
    board.lower(f"{name}: median error", found[0], "µm", target=error_um)
    board.higher(f"{name}: share of signs right beyond {SIGN_FROM_UM} µm", found[1], target=sign)
    for claimed, covered in zip(COVERAGES, found[2:], strict=True):
        board.near(f"{name}: share within the {claimed:.0%} interval", covered, ideal=claimed, target=band)


def against_pca(board, readings, calibration):
    """In the central zone. Both kinds of filter get Gaussians from the same fresh views."""
    rng, system, ama = np.random.default_rng(1), calibration.optics.system, calibration.zones[0].decoder
    scenes = drawn_scenes(800, PATCH_PX, rng) * raw_tints(800, rng)
    simulator = PatchSimulator(calibration.optics.field_model(), scenes)
    simulator = simulator.at(next(iter(zone_places(system, len(calibration.zones)).values())), zone=0)
    training, _ = simulate_spectra(simulator, TrainingSize(patches_per_level=320, validation_levels=1), rng)
    stimuli = unit_stimuli(training.spectra[np.abs(training.levels_um) <= ama.reach_um], ama.mean_spectrum)
    components = np.linalg.eigh(np.cov(stimuli.reshape(-1, stimuli.shape[-1]).T))[1].T[::-1]
    central = readings.zones == 0
    spectra = simulator.features.of_mosaic(readings.patches[central], readings.phi_deg[central])
    for count in (2, 4, 8, 16):
        errors_um = []
        for filters in (ama.filters / system.response.r_max, components):
            decoder = gaussian_decoder(
                training, ama.mean_spectrum, filters[:count], system.response, ama.reach_um
            )
            errors_um.append(np.abs(decoder.estimate(spectra).mean_um - readings.truths_um[central]))
        rms, median = np.sqrt(np.mean(np.square(errors_um), axis=1)), np.median(errors_um, axis=1)
        for kind, (ours, theirs) in (("RMS", rms), ("median", median)):
            board.lower(f"{count} filters: AMA's {kind} error over PCA's", ours / theirs, target=1)


def time_large_map(board, light, rig, calibration, folder):
    """The calibration is stretched over a 24 MP sensor, which changes nothing of the work."""
    pixels = np.tile(rig.sensor.read_out(light, 100, np.random.default_rng(0), gain=0.8), (5, 5))[
        :4000, :6000
    ]
    photo, large = write_photo(folder / "large.dng", rig, np.ascontiguousarray(pixels)), folder / "large.npz"
    write_calibration(replace(calibration, optics=replace(calibration.optics, corner_mm=15)), large)
    cost = timed(
        sys.executable, "-m", "mtflab", "defocus", "map", photo, "--calibration", large, "--out", folder
    )
    print(f"A 24 MP map, as a whole process: {cost}")
    board.record("a 24 MP map: CPU time", cost.cpu_seconds, "s", target=3.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test", help="tune on train alone")
    method = (
        "A 50 mm f/2.8 is calibrated from a sweep of the panel, and maps 64 px patches of unseen photographs "
        "that lie within 200 µm of focus."
    )
    board = Scoreboard(__file__, "Defocus in a camera", method, parser, ignore=["folder"])
    arguments, bench = board.arguments, camera_bench()
    rig = Rig(bench.simulated, bench.panel)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        calibration = read_calibration(calibrated(arguments.folder or scratch))
        print(f"From {calibration.optics.source}; {calibration.optics.um_per_step:.3f} µm a step")
        lights, truths_um = patchworks(
            rig, linear_photos(arguments.split), FRAME_COUNT, np.random.default_rng(0)
        )
        readings, noisy = (read(lights, truths_um, rig, calibration, scratch, iso) for iso in (100, 800))
        board.higher("share of patches that the map reads", np.isfinite(readings.mapped_um).mean())
        post(board, "patches that the map reads", figures_of_map(readings), has_targets=True)
        post(board, "every patch, blank or not", figures_of_all(readings, calibration), has_targets=True)
        post(board, "every patch of zone 0", figures_of_all(readings, calibration, readings.zones == 0))
        for index, zone in enumerate(calibration.zones):
            board.record(f"zone {index}: reach towards the corner", 100 * zone.outer, "%")
            post(board, f"patches read in zone {index}", figures_of_map(readings, readings.zones == index))
        board.higher("share of patches read at ISO 800", np.isfinite(noisy.mapped_um).mean())
        post(board, "patches read at ISO 800", figures_of_map(noisy))
        against_pca(board, readings, calibration)
        time_large_map(board, lights[0], rig, calibration, scratch)
    board.finish()


if __name__ == "__main__":
    main()
