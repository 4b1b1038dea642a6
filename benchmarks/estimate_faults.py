"""What the estimator makes of missed focus, shake and subjects without edges, all simulated.

Each photograph shows one picture, mirrored over the frame, and is estimated alone. Focus is missed by moving
the sensor of the traced design, so the blur is a real lens's and no plain disc.
"""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy import fft

from benchmarks.field_errors import post_errors
from benchmarks.scoreboard import Scoreboard
from mtflab.core.errors import InputError
from mtflab.optics.sensor import SensorModel
from support.photographs import (
    TEST_DESIGNS,
    VALIDATION_DESIGNS,
    Camera,
    Score,
    collage,
    design_imager,
    estimate,
    estimator_parser,
    picture_plane,
    pictures,
    score,
)

SENSOR = SensorModel(width_px=1536, height_px=1152)
PHOTOS = 3  # of each lens with each fault
DEFOCUS_RADII_PX, STREAKS_PX = (1, 2, 3, 5), (3, 5, 8, 12)
TEXTURE_SLOPES = (0.9, 1.0, 1.2)  # of the amplitude spectrum


def streaked(image, length_px, rng):
    """Along a straight line at any angle."""
    fx, fy, angle = fft.rfftfreq(image.shape[1]), fft.fftfreq(len(image))[:, None], rng.uniform(0, np.pi)
    return fft.irfft2(fft.rfft2(image) * np.sinc(length_px * (fx * np.cos(angle) + fy * np.sin(angle))))


def texture(slope, rng):
    """Without any edge, at two samples per pixel."""
    noise = rng.standard_normal((2 * SENSOR.height_px, 2 * SENSOR.width_px), np.float32)
    cycles = np.hypot(fft.rfftfreq(noise.shape[1]), fft.fftfreq(len(noise))[:, None]) + 0.002
    relief = fft.irfft2(fft.rfft2(noise) * cycles**-slope)
    return cv2.max(0.4 + 0.12 * relief / relief.std(), 0).astype(np.float32)


def photographs(imager, planes, rng):
    """(fault, image)."""

    def scene():
        return collage([planes[rng.integers(len(planes))]], rng, SENSOR)

    camera = Camera(imager)
    for _ in range(3 * PHOTOS):
        yield "no fault", camera.image(scene())
    for radius_px in DEFOCUS_RADII_PX:
        shift_um = rng.choice([-1, 1]) * radius_px * 2 * imager.f_number * SENSOR.pitch_um
        missed = Camera(replace(imager, focus_um=shift_um))
        yield from ((f"defocus of radius {radius_px} px", missed.image(scene())) for _ in range(PHOTOS))
    for length_px in STREAKS_PX:
        yield from (
            (f"a streak of {length_px} px", streaked(camera.image(scene()), length_px, rng))
            for _ in range(PHOTOS)
        )
    fine = Camera(imager, oversampling=2)
    yield from (("edgeless texture", fine.image(texture(slope, rng))) for slope in TEXTURE_SLOPES)


def main():
    method = "Single photographs with known faults go through unseen designs, and are held to the lens."
    board = Scoreboard(__file__, "Estimates from faulty photographs", method, estimator_parser(__doc__))
    options, outcomes, scores = board.arguments, defaultdict(list), defaultdict(list)
    planes = [picture_plane(*picture) for picture in pictures(options.held_out)]
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in enumerate(VALIDATION_DESIGNS if options.held_out else TEST_DESIGNS):
            imager, rng = design_imager(name, SENSOR), np.random.default_rng(seed)
            for fault, image in photographs(imager, planes, rng):
                try:
                    result = estimate(
                        Camera(imager).write(Path(folder, "one.dng"), image, rng), model=options.model
                    )
                except InputError:
                    outcomes[fault].append("refused")
                    continue
                found, is_bound = score(result, imager), result.measurements[0].fields["green"].one_sided
                is_honest = found.within_two_sd > 0.5
                outcomes[fault].append("a lower bound" if is_bound else "covered" if is_honest else "misread")
                scores[fault].append(found)
    for fault, seen in outcomes.items():
        is_sound = fault == "no fault"
        for outcome in ("refused", "a lower bound"):
            post = board.lower if is_sound else board.record
            post(
                f"{fault}: share {outcome}",
                seen.count(outcome) / len(seen),
                target=0 if is_sound and outcome == "refused" else None,
            )
        board.lower(
            f"{fault}: share given as the lens, and mostly beyond two sd", seen.count("misread") / len(seen)
        )
    for fault in ("no fault", "edgeless texture"):
        post_errors(board, fault, Score.joined(scores[fault]), covered=0.9)
    board.finish()


if __name__ == "__main__":
    main()
