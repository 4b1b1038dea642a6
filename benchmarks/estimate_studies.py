"""How the estimator's error depends on its input, all simulated. About 4 CPU minutes.

The first three repeat the studies of Bauer et al.: noise, edge angle and the number of photographs.
"""

import itertools
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.field_errors import post_errors
from benchmarks.scoreboard import Scoreboard
from mtflab.core.arrays import log_uniform
from mtflab.core.lens import Lens
from mtflab.estimation.model import load_model
from mtflab.estimation.patches import Cutout, SitePattern
from mtflab.estimation.screening import screen
from mtflab.optics.imager import Imager
from mtflab.optics.joshi import joshi_image
from mtflab.optics.sensor import SensorModel
from mtflab.training import blurs, scenes
from mtflab.training.exposures import Tiles
from support import lenses
from support.photographs import (
    Camera,
    Score,
    collage,
    estimate,
    estimator_parser,
    picture_plane,
    pictures,
    score,
)

SENSOR = SensorModel(width_px=1536, height_px=1152)
LENS = "plain-f2.8"
BLUR_COUNT = 40
DEPTHS_UM = (-70.0, -35.0, 0.0, 35.0, 70.0)  # in focus shift at the sensor


class Studies:
    def __init__(self, board, folder):
        self.options, self.folder, self.board = board.arguments, folder, board
        self.model, self.rng = load_model(self.options.model), np.random.default_rng(0)
        self.pictures = pictures(self.options.held_out)
        self.planes = [picture_plane(*picture) for picture in self.pictures]
        self.camera = Camera(lenses.imager(LENS, SENSOR))
        self._names = itertools.count()

    def shoot(self, camera, count, planes=None, iso=100, **depth):
        images = (
            camera.image(collage(planes or self.planes, self.rng, SENSOR), **depth) for _ in range(count)
        )
        return [
            camera.write(self.folder / f"{next(self._names)}.dng", image, self.rng, iso) for image in images
        ]

    def scored(self, paths, camera, **options):
        result = estimate(paths, model=self.options.model, channels=[camera.channel], **options)
        return score(result, camera.imager, camera.channel)

    def single_patches(self, plane, noise_sd):
        """(error, sd, share accepted), by direction, over two-Gaussian blurs. The radius lies along x."""
        model, rng = self.model, np.random.default_rng(1)
        fractions = np.array(model.description.nyquist_fractions)
        tiles, scene = Tiles(model.patch_format), scenes.Scene(plane, drawn=True)
        errors, sds, accepted = [], [], []
        for _ in range(BLUR_COUNT):
            table = two_gaussians(rng) * blurs.sensor_blur(SENSOR, 0)
            window, view = tiles.blurred(scene, blurs.Turned(table, 0), rng, mirrored=False)
            window = window + rng.normal(0, noise_sd, window.shape).astype(np.float32)
            mtf, sd = model.read(
                model.evidence(*model.patch_format.prepare([Cutout(window, 0, view)], SitePattern.QUINCUNX))
            )
            errors.append(np.abs(mtf[0] - blurs.table_mtf(table, fractions / 2)))
            sds.append(sd[0])
            accepted.append(screen(window, SitePattern.QUINCUNX, 0).directions)
        charted = (fractions > 0.08) & (fractions < 0.34)
        return *(np.mean(values, 0)[:, charted].mean(1) for values in (errors, sds)), np.mean(accepted, 0)

    def noise(self):
        print("Noise: one patch of the pattern, values 0.2 to 0.8")
        pattern = 0.2 + 0.6 * joshi_image(768, 768, 200, 20)
        for noise_sd in (0.001, 0.005, 0.01, 0.02, 0.05, 0.1):
            found = (values.mean() for values in self.single_patches(pattern, noise_sd))
            self.post_patch(f"one patch in noise of sd {noise_sd}", *found)
        for iso in (100, 400, 1600, 6400):
            self.honest(
                f"ISO {iso}, four photographs", self.scored(self.shoot(self.camera, 4, iso=iso), self.camera)
            )

    def edge_angle(self):
        print("Edge angle: one patch of stripes, read along x; at 0° the edges lie across x")
        y, x = np.ogrid[:768, :768]
        for angle_deg in (0, 15, 30, 45, 60, 75, 90):
            across = x * special.cosdg(angle_deg) + y * special.sindg(angle_deg) + 0.3
            stripes = 0.2 + 0.6 * np.clip(np.abs(across % 160 - 80) - 39.5, 0, 1).astype(np.float32)
            found = (values[1] for values in self.single_patches(stripes, 0.005))
            self.post_patch(f"one patch of stripes at {angle_deg}°", *found)

    def number_of_photographs(self):
        print("Number of photographs, each one picture repeated over the frame")
        chosen = self.rng.permutation(len(self.planes))[:16]
        paths = [self.shoot(self.camera, 1, [self.planes[index]])[0] for index in chosen]
        for count in (1, 2, 4, 8, len(paths)):
            sets = [paths[start : start + count] for start in range(0, len(paths) - count + 1, count)]
            self.honest(f"{count} at a time", Score.joined([self.scored(some, self.camera) for some in sets]))

    def own_blur(self):
        print("The pictures' own blur: the large ones at several downscales, four photographs")
        large = [picture_plane(path, 1) for path, least in self.pictures if least == 2]
        for factor, lanczos in ((1, False), (2, False), (2, True), (3, False), (4, False), (4, True)):
            planes = [scenes.downscale(plane, factor, lanczos) for plane in large]
            found = self.scored(self.shoot(self.camera, 4, planes), self.camera)
            post_errors(self.board, f"reduced {factor}x by {'Lanczos' if lanczos else 'area'}", found)

    def sensors(self):
        print("Channels and sensors, four photographs")
        for name, channel, sensor in (
            ("red", "red", SENSOR),
            ("blue", "blue", SENSOR),
            ("mono", "mono", replace(SENSOR, pattern="mono")),
            ("low-pass filter", "green", replace(SENSOR, low_pass_px=0.8)),
            ("6 µm pixels", "green", replace(SENSOR, pitch_um=6.0)),
            ("8.4 µm pixels", "green", replace(SENSOR, pitch_um=8.4)),
        ):
            camera = Camera(lenses.imager(LENS, sensor), channel)
            planes = [picture_plane(*picture, channel) for picture in self.pictures]
            self.honest(name, self.scored(self.shoot(camera, 4, planes), camera))

    def depth(self):
        print("Tilted and curved fields, eight photographs")
        plain = Lens(open_f_number=2.8, spherical_um=-40, gaussian_blur_um=1.2)
        for name, lens in (
            ("tilted", replace(plain, tilt_um=(70, 0))),
            ("curved", replace(plain, field_curvature_um=-70)),
        ):
            camera = Camera(Imager(lens, SENSOR, 2.8).focused(lenses.FOCUS_LP_MM))
            flat = self.shoot(camera, 8)
            self.honest(f"{name}, flat scenes, declared flat", self.scored(flat, camera, scene="flat"))
            post_errors(self.board, f"{name}, flat scenes, undeclared", self.scored(flat, camera))
            deep = [self.shoot(camera, 1, defocus_um=self._random_depths())[0] for _ in range(8)]
            result = estimate(deep, model=self.options.model)
            found = score(result, camera.imager)
            corners = np.nanmean(found.errors[np.ix_([0, -1], [0, -1])])
            post_errors(self.board, f"{name}, deep scenes, against a flat target", found)
            self.board.near(
                f"{name}, deep scenes, against a flat target: corners' bias", corners, "MTF", ideal=0
            )
            self.honest(f"{name}, deep scenes, against best focus", against_best_focus(result, camera.imager))

    def honest(self, name, found):
        post_errors(self.board, name, found, covered=0.9)

    def post_patch(self, name, error, sd, accepted):
        self.board.lower(f"{name}: mean error", error, "MTF")
        self.board.record(f"{name}: mean sd", sd, "MTF")
        self.board.record(f"{name}: share accepted", accepted)

    def _random_depths(self):
        depth_of_block = cache(lambda *block: float(self.rng.choice(DEPTHS_UM)))
        return lambda x_px, y_px: depth_of_block(x_px // 384, y_px // 384)


def two_gaussians(rng):
    """The paper's family of blurs: a narrow peak and a wider wing, each with its own two widths."""
    peak_px = log_uniform(rng, 0.22, 3)
    wing_px, share = peak_px * log_uniform(rng, 1.5, 8), rng.uniform(0, 0.7) * rng.random() ** 0.5
    peak, wing = (blurs.gaussian(*(sd * np.exp(rng.normal(0, 0.3, 2))).tolist()) for sd in (peak_px, wing_px))
    return (1 - share) * peak + share * wing


def against_best_focus(result, imager):
    """Scenes with depth are said to give the best focus seen: at each place, that of the sharpest depth."""
    scores = [score(result, replace(imager, focus_um=imager.focus_um + depth_um)) for depth_um in DEPTHS_UM]
    errors = np.array([one.errors for one in scores])
    # The estimate is the same in each, so the highest truth leaves the lowest error.
    sharpest = np.nansum(errors, axis=(-2, -1), keepdims=True).argmin(axis=0, keepdims=True)
    return Score(np.take_along_axis(errors, sharpest, axis=0)[0], scores[0].sd)


def main():
    method = (
        "The estimate is compared with the forward model's MTF as noise, edge angle, the number and "
        "crispness of the pictures, the sensor and the scene's depth vary."
    )
    board = Scoreboard(__file__, "What the estimate depends on", method, estimator_parser(__doc__))
    with tempfile.TemporaryDirectory() as folder:
        studies = Studies(board, Path(folder))
        studies.noise()
        studies.edge_angle()
        studies.number_of_photographs()
        studies.own_blur()
        studies.sensors()
        studies.depth()
    board.finish()


if __name__ == "__main__":
    main()
