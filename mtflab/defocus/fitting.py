"""Trains a decoder for one part of the field, and checks it on scenes and levels that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from mtflab.config.vision import Response, VisionSystem
from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.defocus.ama import learn_filters, moments
from mtflab.defocus.decoder import COVERAGES, Decoder, unit_stimuli
from mtflab.defocus.forward_model import PatchSimulator
from mtflab.defocus.screening import Blank, blanks

# Levels, as the radius of the blur disc in a 64 px patch. Those past the reach tell what is out of range.
_SCENE_RADII_PX = np.r_[0:12.1:0.5, 13, 14.5, 17, 21, 27]
_SCENE_REACH_PX = 12
# A pinhole's spectrum is so clean that the Gaussians are narrow, and need closer levels to overlap.
_PINHOLE_RADII_PX = np.r_[0:2:0.5, 2 : 7.9 : 1 / 3, 8:14:0.5, 14:24.1:1]
_FREEDOM, _REWEIGHTINGS = 8, 3
_BEND_NOISE = 0.3  # set on the training photographs
_HELD_OUT_SHARE = 0.2
_TEMPERATURES = 1.25 ** np.arange(-3, 10)
_MISFIT_SHARE = 0.99
_DRAWN_MISFIT_ALLOWANCE = 2.0  # set on the training photographs
SIGN_FROM_PX = 1.7  # of blur radius: nearer to focus, the sign hardly matters
LEAST_SIGN_SHARE = 0.7


@dataclass(frozen=True)
class TrainingSize:
    scenes: int = 3000
    patches_per_level: int = 864
    validation_levels: int = 30
    validation_patches: int = 96
    most_zones: int = 4


THOROUGH = TrainingSize()
QUICK = TrainingSize(
    scenes=500, patches_per_level=192, validation_levels=16, validation_patches=64, most_zones=2
)


class LabelledSpectra(NamedTuple):
    levels_um: Array
    spectra: Array  # (level, patch, feature)


@dataclass(frozen=True)
class ValidationScore:
    """On held-out scenes, through the modelled lens."""

    median_error_um: float  # of the patches that were read
    sign_share: float  # right, of all patches beyond `SIGN_FROM_PX`
    read_share: float


def levels_um(system: VisionSystem, pinholes: bool = False) -> tuple[Array, float]:
    """The levels to train on, and the reach within which defocus is estimated."""
    if system.levels and not pinholes:
        reach_um = system.levels.reach_dioptres * system.um_per_dioptre
        return np.linspace(-reach_um, reach_um, 2 * system.levels.steps_each_side + 1), reach_um
    unit_um = system.um_per_blur_px * system.patch_px / 64
    sizes_um = (_PINHOLE_RADII_PX if pinholes else _SCENE_RADII_PX) * unit_um
    return np.r_[-sizes_um[:0:-1], sizes_um], float(sizes_um[-1] if pinholes else _SCENE_REACH_PX * unit_um)


def simulate_spectra(
    simulator: PatchSimulator,
    size: TrainingSize,
    rng: np.random.Generator,
    advance: Callable[[float], None] = lambda share: None,
) -> tuple[LabelledSpectra, LabelledSpectra]:
    """To train on, and to check on. The last scenes are held out, so a photograph's crops stay together."""
    levels, reach_um = levels_um(simulator.system, simulator.of_pinholes)
    count = size.validation_levels
    between = reach_um * (2 * (np.arange(count) + rng.random(count)) / count - 1)
    training, held_out = np.split(
        np.arange(simulator.scene_count), [round((1 - _HELD_OUT_SHARE) * simulator.scene_count)]
    )

    def simulated(levels_um: Array, scenes: Array, count: int, in_turns: bool) -> LabelledSpectra:
        streams = rng.spawn(len(levels_um))  # so that the result does not depend on the threads

        def at_level(index: int) -> Array:
            chosen = np.resize(streams[index].permutation(scenes), count)
            turn = index if in_turns else None
            spectra = simulator.spectra(float(levels_um[index]), chosen, streams[index], turn)
            advance(1 / (len(levels) + len(between)))
            return spectra

        return LabelledSpectra(levels_um, np.array(list(map_ahead(at_level, range(len(levels_um))))))

    return (
        simulated(levels, training, size.patches_per_level, in_turns=False),
        simulated(between, held_out, size.validation_patches, in_turns=True),
    )


def fit_decoder(
    simulator: PatchSimulator, training: LabelledSpectra, rng: np.random.Generator, signed: bool = True
) -> Decoder:
    """Learn the filters and each level's model.

    Unless `signed`, the filters are learnt for the size alone. Where the sign is a guess, no filter can lower
    the signed error, and the search would only fit noise.
    """
    system, reach_um = simulator.system, levels_um(simulator.system, simulator.of_pinholes)[1]
    if system.levels and not simulator.of_pinholes:  # the usual levels lie too close for this to matter
        training = _with_interpolation_noise(training, rng)
    within = np.flatnonzero(np.abs(training.levels_um) <= reach_um * (1 + 1e-6))
    mean_spectrum = training.spectra[within].mean(axis=(0, 1))
    stimuli = unit_stimuli(training.spectra[within], mean_spectrum)
    count = min(system.filters, stimuli.shape[-1] // 2)
    wanted_um = training.levels_um[within] if signed else np.abs(training.levels_um[within])
    filters = learn_filters(stimuli, wanted_um, count, system.response, rng)
    return gaussian_decoder(training, mean_spectrum, filters, system.response, reach_um)


def _with_interpolation_noise(training: LabelledSpectra, rng: np.random.Generator) -> LabelledSpectra:
    """Between two levels, a dip of the MTF passes through rings that neither level shows it in.

    Noise wherever the mean spectra bend keeps the filters and the models from relying on those rings.
    """
    bends = np.pad(np.diff(training.spectra.mean(axis=1), 2, axis=0), [(1, 1), (0, 0)], "edge")
    sds = _BEND_NOISE * np.sqrt(gaussian_filter(bends**2, 1))
    noise = sds[:, None] * rng.standard_normal(training.spectra.shape, np.float32)
    return training._replace(spectra=training.spectra + noise)


def gaussian_decoder(
    training: LabelledSpectra, mean_spectrum: Array, filters: Array, response: Response, reach_um: float
) -> Decoder:
    """Each level's model is fitted by expectation-maximisation, in which far responses count for less."""
    scaled = response.r_max * filters
    responses = np.array([unit_stimuli(level, mean_spectrum) @ scaled.T for level in training.spectra])
    means, covariances = moments(responses, response)
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (_FREEDOM + _squared_distances(responses - means[:, None], covariances))[..., None]
        means, covariances = moments(responses, response, weights / weights.mean(axis=1, keepdims=True))
    priors = _jeffreys_priors(means, covariances)
    return Decoder(mean_spectrum, scaled, training.levels_um, means, covariances, priors, reach_um, _FREEDOM)


def _jeffreys_priors(means: Array, covariances: Array) -> Array:
    """Each step that can just be told is as likely as any other.

    With levels equally likely, estimates would be drawn towards those that are hardest to tell apart.
    """
    steps = _squared_distances(np.diff(means, axis=0)[:, None], (covariances[1:] + covariances[:-1]) / 2)
    steps = np.pad(np.sqrt(steps[:, 0]), 1, "edge")
    priors = steps[1:] + steps[:-1]
    return priors + priors[::-1]  # neither sign is favoured


def _squared_distances(offsets: Array, covariances: Array) -> Array:
    """Mahalanobis's, of (level, patch, filter)."""
    return (offsets @ np.linalg.inv(covariances) * offsets).sum(axis=2)


def allowing_for_photographs(decoder: Decoder) -> Decoder:
    """For a decoder that has seen only drawn scenes. Photographs vary more than they do."""
    return replace(decoder, most_misfit=_DRAWN_MISFIT_ALLOWANCE * decoder.most_misfit)


def validated(
    decoder: Decoder, simulator: PatchSimulator, validation: LabelledSpectra, signed: bool | None = None
) -> tuple[Decoder, ValidationScore]:
    """Decides whether the sign can be given, unless told, and makes the intervals cover what they claim."""
    system = simulator.system
    spectra = validation.spectra.reshape(-1, validation.spectra.shape[-1])
    true_um = np.repeat(validation.levels_um, validation.spectra.shape[1])
    first = decoder.estimate(spectra)
    clear = np.abs(true_um) > min(SIGN_FROM_PX * system.um_per_blur_px, decoder.reach_um / 2)
    sign_share = float(np.mean(first.mean_um[clear] * true_um[clear] > 0))
    signed = sign_share >= LEAST_SIGN_SHARE if signed is None else signed
    decoder = replace(decoder, signed=signed, most_misfit=float(np.quantile(first.misfit, _MISFIT_SHARE)))
    true_um = true_um if decoder.signed else np.abs(true_um)
    trials = [replace(decoder, temperature=temperature) for temperature in _TEMPERATURES.tolist()]
    decoder = max(trials, key=lambda trial: np.log(trial.posterior(spectra).at(true_um)[0] + 1e-6).mean())

    estimates = decoder.estimate(spectra)
    read = blanks(decoder, estimates, simulator.features.detail(spectra), system.um_per_blur_px) == Blank.READ
    judged = read if read.any() else ~read
    needed = np.abs(2 * decoder.posterior(spectra[judged]).at(true_um[judged])[1] - 1)
    decoder = replace(decoder, masses=tuple(np.quantile(needed, COVERAGES).tolist()))
    error_um = float(np.median(np.abs(estimates.mean_um - true_um)[judged]))
    return decoder, ValidationScore(error_um, sign_share, float(read.mean()))
