"""Reproduces Burge and Geisler's human eye, and draws their figure 2.

`python -m benchmarks.defocus [FIGURE.html]`. It trains on the training photographs and tests on the others,
at the trained levels and midway between them.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.defocus_figure import figure_page
from benchmarks.defocus_photos import linear_photos, sign_share
from benchmarks.scoreboard import Scoreboard
from mtflab.config.vision import load_system
from mtflab.defocus.decoder import Decoder
from mtflab.defocus.field_model import FieldModel
from mtflab.defocus.fitting import LabelledSpectra, TrainingSize, fit_decoder, simulate_spectra, validated
from mtflab.defocus.forward_model import PatchSimulator
from mtflab.defocus.scenes import photo_scenes

TEST_DIOPTRES = np.arange(-16, 17) / 8
PATCHES_PER_LEVEL = 300
TRAINING_SIZE = TrainingSize(patches_per_level=1000, validation_levels=16)
# The paper's scenes were well focused. Halving these photographs halves their own blur.
EXTRA_DOWNSCALE = 2
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


@dataclass
class Trial:
    simulator: PatchSimulator
    decoder: Decoder
    training: LabelledSpectra
    estimates: np.ndarray  # (level, patch), in dioptres

    @property
    def sign_share(self):
        return sign_share(self.estimates, np.broadcast_to(TEST_DIOPTRES[:, None], self.estimates.shape), 0.25)

    def errors(self, quantiles):
        return np.quantile(self.estimates - TEST_DIOPTRES[:, None], quantiles, axis=1)

    @property
    def half_intervals(self):
        return np.diff(self.errors([0.16, 0.84]), axis=0)[0] / 2


def run(system, grey=False, size=TRAINING_SIZE):
    rng = np.random.default_rng(0)

    def simulator(split):
        scenes = photo_scenes(linear_photos(split, EXTRA_DOWNSCALE), 60, system.patch_px, rng)
        if grey:
            scenes[:] = np.einsum("c,ncyx->nyx", LUMINANCE, scenes)[:, None]
        return PatchSimulator(FieldModel(system), scenes)

    learner, tester = simulator("train"), simulator("test")
    training, validation = simulate_spectra(learner, size, rng)
    decoder, _ = validated(fit_decoder(learner, training, rng), learner, validation, signed=True)
    spectra = (
        tester.spectra(level * system.um_per_dioptre, rng.choice(tester.scene_count, PATCHES_PER_LEVEL), rng)
        for level in TEST_DIOPTRES
    )
    estimates = np.array([decoder.estimate(one).mean_um for one in spectra]) / system.um_per_dioptre
    return Trial(learner, decoder, training, estimates)


def score(board, name, trial):
    tight, bias = trial.half_intervals <= 1 / 16, np.abs(trial.errors(0.5))
    print(f"{name}: half the 68% interval from -2 to +2 D:", *(f"{one:.3f}" for one in trial.half_intervals))
    board.lower(f"{name}: median half-width of the 68% interval", np.median(trial.half_intervals), "D")
    board.lower(f"{name}: worst bias of any level", bias.max(), "D")
    board.higher(f"{name}: share of levels whose 68% interval is within ±1/16 D", tight.mean(), target=0.51)
    board.higher(f"{name}: that share among the untrained levels", tight[1::2].mean(), target=0.5)
    board.higher(f"{name}: share of signs right beyond 1/4 D", trial.sign_share, target=0.99)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", nargs="?", type=Path, default="defocus-figure-2.html")
    method = (
        "Burge and Geisler's eye learns from one set of photographs and reads patches of another, at the "
        "trained levels and midway between them."
    )
    board = Scoreboard(__file__, "Defocus in the human eye", method, parser, ignore=["figure"])
    figure, eye = board.arguments.figure, load_system("human-eye")
    trial = run(eye)
    score(board, "colour scenes", trial)
    figure.write_text(figure_page(trial, TEST_DIOPTRES), encoding="utf-8")
    print(f"Figure 2 is in {figure}")
    score(board, "grey scenes", run(eye, grey=True))
    achromatic = eye.model_copy(update={"lens": replace(eye.lens, longitudinal_colour_um=()), "filters": 4})
    chance = run(achromatic, size=replace(TRAINING_SIZE, patches_per_level=400)).sign_share
    board.near("without chromatic aberration: share of signs right", chance, ideal=0.5, target=0.05)
    board.finish()


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main()
