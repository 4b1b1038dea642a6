"""Whole groups of photographs through one lens, with the faults that real ones have. Needs no PyTorch.

Only scattered patches of each photograph are drawn. Places are x + iy from the centre, in corner distances.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.estimation.cues import MOST_PATCHES, MOST_SCENES, Evidence, Setting, thinning
from mtflab.estimation.model import Model
from mtflab.estimation.patches import Inputs
from mtflab.estimation.screening import screen
from mtflab.optics.noise import QuickNoise
from mtflab.training import blurs
from mtflab.training.exposures import Light, RandomCamera, Tiles, random_iso
from mtflab.training.lenses import LensField
from mtflab.training.pairs import random_shake, sharpness_of
from mtflab.training.stock import Stock

_STREAM = 101  # apart from those of the stock and the pairs
_ASKED_PLACES = 48
_PATCHES_PER_PHOTO, _USABLE_SHARE = (35, 450), 0.8
_PHOTO_COUNTS = (1, 2, 3, 5, 8, MOST_SCENES)
# How often each count is drawn. Focus is seldom missed alike in many scenes.
_USUAL_COUNTS, _COUNTS_IF_MISSED = (0.27, 0.06, 0.08, 0.09, 0.42, 0.08), (0.6, 0.1, 0.08, 0.07, 0.12, 0.03)
_NOTICEABLE_LOSS = 0.05
_SHARPEST_SHARE = 0.1  # a photograph is labelled as this share of its patches, the sharpest, shows the lens
_NEARBY = 0.2
_STOCK_PACE = 2  # a shoot draws on more of the stock's lenses than as many patches of pairs do


@dataclass(frozen=True)
class Shoot:
    evidence: Evidence  # its scenes number the photographs
    losses: Array  # (patch, focus/shake): the MTF that each fault took from the patch
    setting: Setting
    asked: Array  # (place,)
    mtf: Array  # (photograph, place, direction, frequency): the lens, with what the whole photograph lost


class Question(NamedTuple):
    """Part of a shoot, and the right answers at some places."""

    evidence: Evidence
    places: Array
    mtf: Array  # (place, direction, frequency), as the best photograph shows the lens
    losses: Array  # (place, focus/shake), of the sharpest patch nearby


class _Photograph(NamedTuple):
    places: Array
    defocus_px: Array  # (patch,), of blur radius
    shake: Array | None  # its table, with angle 0 along x


class Shoots:
    """`trunk` turns patches into evidence; `model` says which patches and frequencies it takes."""

    def __init__(self, stock: Stock, model: Model, trunk: Callable[[Inputs], Array]) -> None:
        self._stock, self._trunk, self._tiles = stock, trunk, Tiles(model.patch_format)
        self._cycles_per_px = np.array(model.description.nyquist_fractions) / 2

    def shoot(self, index: int) -> Shoot:
        stock, rng = self._stock, QuickNoise(np.random.PCG64([self._stock.seed, _STREAM, index]))
        made = index * MOST_PATCHES * _STOCK_PACE
        lens, camera, iso = stock.lens(made, rng).on_grid(), RandomCamera.random(rng), random_iso(rng)
        missed = max(sharpness_of(lens.well_focused) - sharpness_of(lens.at(0, 0)), 0)
        count = rng.choice(_PHOTO_COUNTS, p=_COUNTS_IF_MISSED if missed > _NOTICEABLE_LOSS else _USUAL_COUNTS)
        setting = Setting(_stated_f_number(lens.f_number, rng), lens.pitch_um, rng.random() < 0.8)
        corner = np.exp(1j * np.arctan(rng.choice([2 / 3, 3 / 4, 9 / 16, 1], p=[0.6, 0.25, 0.1, 0.05])))
        inner = corner - log_uniform(rng, 0.015, 0.1) * (1 + 1j)
        # As many places as real photographs give, of which only those that the cues can count are drawn.
        offered = _scattered(count * round(log_uniform(rng, *_PATCHES_PER_PHOTO)), inner, rng)
        is_drawn = rng.random(len(offered)) < thinning(np.abs(offered), np.full(len(offered), _USABLE_SHARE))
        # Some people miss focus or shake in most of their photographs.
        fault_share, has_depth = (
            rng.choice([0.08, 0.6], p=[0.8, 0.2]),
            setting.has_depth and rng.random() < 0.5,
        )
        mixture, subjects = stock.mixture(rng), rng.choice([1, 3, 8, 30], p=[0.3, 0.15, 0.15, 0.4])

        asked = _scattered(_ASKED_PLACES, corner, rng, overshoot=1.1)
        faultless = self._label(lens, camera, asked, 0, None)
        inputs, rows, labels = [], [], []
        for photo, sites in enumerate(np.array_split(offered[is_drawn], count)):
            plan = _plan(sites, has_depth, fault_share, rng)
            scenes, light = stock.scenes(subjects, mixture, made, rng), Light.random(iso, rng)
            radii_px = []
            for place, radius_px, subject in zip(
                *plan[:2], _regions(plan.places, subjects, rng), strict=True
            ):
                azimuth_deg = float(np.degrees(np.angle(place)))
                plain, steady, blur = _blurs(lens, camera, place, radius_px, plan.shake)
                window, view = self._tiles.blurred(scenes[subject], blur, azimuth_deg, rng)
                window = camera.read_out(window, light, rng)
                if screen(window, camera.sampling, azimuth_deg).flag:
                    continue
                view = None if view is None else camera.view(view, light, rng)
                inputs.append(self._tiles.format.prepare(window, camera.sampling, azimuth_deg, view))
                lost = (
                    (0, 0)
                    if blur is plain
                    else -np.diff([sharpness_of(one) for one in (plain, steady, blur)])
                )
                rows.append((place, photo, missed + lost[0], lost[1]))
                radii_px.append(radius_px)
            least_px = float(np.quantile(radii_px or [0], _SHARPEST_SHARE))
            is_faultless = not least_px and plan.shake is None
            labels.append(
                faultless if is_faultless else self._label(lens, camera, asked, least_px, plan.shake)
            )
        if not inputs:
            return self.shoot(index + 1)
        places, photos, *losses = map(np.array, zip(*rows, strict=True))
        evidence = Evidence(places, self._trunk(Inputs.joined(inputs)), photos, np.ones(len(places)))
        return Shoot(evidence, np.column_stack(losses), setting, asked, np.array(labels))

    def _label(
        self, lens: LensField, camera: RandomCamera, places: Array, radius_px: float, shake: Array | None
    ) -> Array:
        return np.array(
            [
                camera.mtf(
                    _blurs(lens, camera, place, radius_px, shake)[2],
                    np.degrees(np.angle(place)),
                    self._cycles_per_px,
                )
                for place in places
            ]
        )


def questions(shoot: Shoot, count: int, rng: np.random.Generator) -> Iterator[Question]:
    """The whole shoot first, and then parts: fewer photographs, a part of the frame, or fewer patches."""
    evidence = shoot.evidence
    for index, asked in enumerate(np.array_split(rng.permutation(len(shoot.asked)), count)):
        chosen = np.ones(len(evidence.places), bool)
        if index and rng.random() < 0.35:
            chosen &= (rng.random(len(shoot.mtf)) < rng.uniform(0.15, 0.9))[evidence.scenes]
        if index and rng.random() < 0.25:
            along = (evidence.places * np.exp(2j * np.pi * rng.random())).real
            outwards = np.abs(evidence.places) if rng.random() < 0.3 else along
            chosen &= outwards < np.quantile(outwards, rng.uniform(0.2, 0.9))
        if index:
            chosen &= rng.random(len(chosen)) < (0.9 if rng.random() < 0.8 else log_uniform(rng, 0.08, 0.8))
        chosen |= not chosen.any()
        part, losses, places = evidence.only(chosen), shoot.losses[chosen], shoot.asked[asked]
        distances = np.abs(places[:, None] - part.places)
        is_near = distances <= np.maximum(_NEARBY, distances.min(1, keepdims=True) + _NEARBY / 2)
        sharpest = np.where(is_near, losses.sum(1), np.inf).argmin(1)
        best = max(np.unique(part.scenes), key=lambda photo: shoot.mtf[photo].sum())
        if rng.random() < 0.5:
            part, places = part.mirrored(), places.conj()
        yield Question(part, places, shoot.mtf[best, asked], losses[sharpest])


def _blurs(
    lens: LensField, camera: RandomCamera, place: complex, defocus_px: float, shake: Array | None
) -> tuple[Array, Array, Array]:
    """The tables of the lens and sensor, of those with the defocus, and of all with the shake."""
    azimuth_deg = float(np.degrees(np.angle(place)))
    plain = lens.at(abs(place), azimuth_deg) * (1 if lens.has_sensor else camera.blur(azimuth_deg))
    steady = plain * blurs.defocus(defocus_px) if defocus_px else plain
    return plain, steady, steady if shake is None else steady * blurs.turned(shake, azimuth_deg)


def _plan(places: Array, has_depth: bool, fault_share: float, rng: np.random.Generator) -> _Photograph:
    """Defocus is signed until the end, so a scene with depth may pass through the focus that was missed."""
    signed_px, fault = np.zeros(len(places)), rng.random() / fault_share
    if fault < 0.55:
        signed_px += log_uniform(rng, 0.8, 8) * rng.choice([-1, 1])
    if has_depth and rng.random() < 0.4:  # the ground, or a wall at an angle
        along = ((places - rng.choice(places) * rng.random()) * np.exp(2j * np.pi * rng.random())).real
        signed_px += log_uniform(rng, 0.7, 10) * (along if rng.random() < 0.5 else np.maximum(along, 0))
    if has_depth and rng.random() < 0.7:  # objects at other distances
        count = int(log_uniform(rng, 2, 30))
        offsets_px = 10 ** rng.random(count) * rng.choice([-1, 1], count)
        signed_px += (offsets_px * (rng.random(count) < rng.uniform(0.1, 0.7)))[_regions(places, count, rng)]
    return _Photograph(
        places, np.minimum(np.abs(signed_px), 12), random_shake(rng) if 0.5 < fault < 1 else None
    )


def _scattered(count: int, corner: complex, rng: np.random.Generator, overshoot: float = 1.0) -> Array:
    """Evenly over the frame. With an `overshoot`, some lie on its very border, as a chart's nodes do."""
    return rng.uniform(-overshoot, overshoot, (count, 2)).clip(-1, 1) @ (corner.real, 1j * corner.imag)


def _regions(places: Array, count: int, rng: np.random.Generator) -> Array:
    """Which of `count` random parts of the frame each place lies in."""
    return np.abs(places[:, None] - _scattered(count, 0.83 + 0.55j, rng)).argmin(1)


def _stated_f_number(f_number: float | None, rng: np.random.Generator) -> float | None:
    """A file rounds it, and with a manual lens may lack it or have it wrong."""
    if f_number is None or rng.random() < 0.12:
        return None
    return f_number * float(np.exp(rng.normal(0, 0.5 if rng.random() < 0.03 else 0.04)))
