"""Trains a whole calibration: a decoder for each ring of the field, and one for the panel's pinholes."""

import itertools
import math
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from mtflab.config.vision import VisionSystem
from mtflab.core.arrays import Array
from mtflab.core.parallel import map_ahead
from mtflab.core.progress import SILENT, Progress
from mtflab.defocus.calibration import CalibratedOptics, Calibration, Zone
from mtflab.defocus.decoder import Decoder
from mtflab.defocus.field_model import FieldModel, Place, system_imager
from mtflab.defocus.fitting import (
    LEAST_SIGN_SHARE,
    THOROUGH,
    TrainingSize,
    ValidationScore,
    allowing_for_photographs,
    fit_decoder,
    simulate_spectra,
    validated,
)
from mtflab.defocus.forward_model import PatchSimulator
from mtflab.defocus.scenes import drawn_scenes, pinhole_scenes, raw_tints

_ZONE_EDGES = {1: (0, 1.0), 2: (0, 0.45, 1.0), 4: (0, 0.3, 0.55, 0.77, 1.0)}
_PLACE_SHARES, _PLACE_PHIS_DEG = (0.2, 0.55, 0.85), (65, 175, -35)  # of the way across a ring, and round it
_MODEL_SD_PX = 0.12  # of blur radius; about what a lens fitted to a simulated sweep is off by
# Blur radius for each unit of MTF by which the model misses a sweep. Set on two traced designs.
_MODEL_SD_PX_PER_MISFIT = 17
_PINHOLE_FILTERS, _PINHOLE_R_MAX = 8, 200
_MOST_PINHOLE_SCENES, _MOST_PINHOLE_PATCHES = 300, 128


def learn_calibration(
    optics: CalibratedOptics,
    photo_scenes: Array | None = None,
    size: TrainingSize = THOROUGH,
    progress: Progress = SILENT,
) -> Calibration:
    """From crops of the user's photographs or, without any, from drawn scenes. The result is repeatable."""
    system, rng = optics.system, np.random.default_rng(0)
    rings, model = zone_places(system, size.most_zones), optics.field_model()
    # These matrices are too small to share between threads, so the threads share levels and zones instead.
    with progress.task("Learning the filters", len(rings) + 2) as advance, threadpool_limits(1, "blas"):
        scenes = drawn_scenes(size.scenes, system.patch_px, rng) if photo_scenes is None else photo_scenes
        simulator = PatchSimulator(model, scenes if system.classes else scenes * raw_tints(len(scenes), rng))
        del scenes
        simulators = [simulator.at(places, zone) for zone, places in enumerate(rings.values())]
        examples = [simulate_spectra(one, size, rng, advance) for one in simulators]
        streams = rng.spawn(len(rings))

        def fitted(zone: int, signed: bool) -> tuple[Decoder, ValidationScore]:
            training, validation = examples[zone]
            decoder = fit_decoder(simulators[zone], training, streams[zone], signed)
            return validated(decoder, simulators[zone], validation, signed)

        found = list(map_ahead(partial(fitted, signed=True), range(len(rings))))
        # The centre decides, so that one map never mixes signed figures with sizes.
        if found[0][1].sign_share < LEAST_SIGN_SHARE:
            sizes = map_ahead(partial(fitted, signed=False), range(len(rings)))
            found = [
                (decoder, replace(score, sign_share=attempt.sign_share))
                for (decoder, score), (_, attempt) in zip(list(sizes), found, strict=True)
            ]
        advance(1)
        pinholes = None if system.classes else learn_pinholes(optics, size, rng)
        advance(1)
    zones = []
    for (inner, outer), (decoder, score) in zip(itertools.pairwise([0, *rings]), found, strict=True):
        sd_px = math.hypot(_MODEL_SD_PX, _MODEL_SD_PX_PER_MISFIT * model.misfit((inner + outer) / 2))
        decoder = allowing_for_photographs(decoder) if photo_scenes is None else decoder
        zones.append(Zone(outer, replace(decoder, model_sd_um=sd_px * system.um_per_blur_px), score))
    source = "drawn scenes" if photo_scenes is None else "photographs"
    return Calibration(
        optics, tuple(zones), pinholes, source, from_most_contrast=simulator.from_most_contrast
    )


def learn_pinholes(optics: CalibratedOptics, size: TrainingSize, rng: np.random.Generator) -> Decoder:
    """Pinholes vary far less than scenes do, so they need fewer examples, fewer filters and less gain."""
    system = optics.system
    response = system.response.model_copy(update={"r_max": min(system.response.r_max, _PINHOLE_R_MAX)})
    system = system.model_copy(
        update={"filters": min(system.filters, _PINHOLE_FILTERS), "response": response}
    )
    scenes = pinhole_scenes(min(size.scenes, _MOST_PINHOLE_SCENES), system.patch_px, rng)
    simulator = PatchSimulator(FieldModel(system, optics.local_fits), scenes, of_pinholes=True)
    patches = min(size.patches_per_level, _MOST_PINHOLE_PATCHES)
    training, validation = simulate_spectra(
        simulator, replace(size, patches_per_level=patches, validation_patches=16), rng
    )
    return validated(fit_decoder(simulator, training, rng), simulator, validation)[0]


def zone_places(system: VisionSystem, most_zones: int) -> dict[float, list[Place]]:
    """By each ring's outer edge, the places that stand for it. A lens that is alike all over has one ring."""
    imager = system_imager(system)
    geometry, channel = imager.sensor.geometry, next(iter(imager.sensor.spectra))
    is_even = np.allclose(
        imager.spot_px(0, 0, channel), imager.spot_px(*geometry.centre_px, channel), atol=0.02
    )
    if is_even and system.classes:
        return {1.0: [geometry.centre_px]}

    def places(inner: float, outer: float) -> list[Place]:
        r_mm = geometry.corner_mm * np.interp(_PLACE_SHARES, (0, 1), (inner, outer))
        return list(zip(*(axis.tolist() for axis in geometry.cartesian(r_mm, _PLACE_PHIS_DEG)), strict=True))

    return {
        outer: places(inner, outer)
        for inner, outer in itertools.pairwise(_ZONE_EDGES[1 if is_even else most_zones])
    }
