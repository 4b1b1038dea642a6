"""Lenses to train on: the blur at every place of a field, from traced designs and from model lenses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.core.design import read_design, traced_lens
from mtflab.core.errors import InputError
from mtflab.core.lens import Lens
from mtflab.optics.imager import Imager
from mtflab.optics.random_lens import random_lens
from mtflab.optics.sensor import SensorModel
from mtflab.training import blurs
from mtflab.training.halos import random_halos

# In corner distances. They close up outwards, since a real field turns sharply in its last tenth.
HEIGHTS = np.array([0, 0.22, 0.42, 0.58, 0.72, 0.83, 0.92, 1.0])
_WINDOW_PX, _OVERSAMPLING = 160, 2
_USUAL_PITCH_UM = 4.14  # which the designs and model lenses suit at their own size
# Benchmarks and the simulated bench use small seeds, so no lens of theirs is ever trained on.
_FIRST_LENS_SEED = 2**32
_FOCUS_TRIALS_PX = np.linspace(-3, 3, 9)  # of blur radius, about the least RMS radius
_FOCUS_CYCLES_PX = (0.05, 0.17)
_FAULTS = ("tilt_um", "decentring", "axial_coma_um")
_ABERRATIONS = tuple(one.name for one in fields(Lens) if one.name.endswith("_um") and one.name not in _FAULTS)


@dataclass(frozen=True)
class LensField:
    """Azimuths run from +x towards +y. Each table has its own place's radius at angle 0."""

    tables: Array  # (spoke, height, angle, radius): spokes lie evenly round the centre, the first at 0°
    well_focused: Array  # the centre's table, had the focus not been missed
    has_sensor: bool = False  # measured blurs include the sensor's

    def at(self, height: float, azimuth_deg: float) -> Array:
        ring, outwards = divmod(float(np.interp(height, HEIGHTS, np.arange(len(HEIGHTS)))) * (1 - 1e-9), 1)
        spoke, onwards = divmod(azimuth_deg / 360 * len(self.tables), 1)

        def on(spoke: float) -> Array:
            inner, outer = self.tables[int(spoke) % len(self.tables), int(ring) : int(ring) + 2]
            return inner + outwards * (outer - inner)

        return on(0) if len(self.tables) == 1 else (1 - onwards) * on(spoke) + onwards * on(spoke + 1)


def find_designs(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*.npz") if path.name[0] != ".")
    if not paths:
        raise InputError(f"{folder} is not a folder that holds lens designs (.npz).")
    for path in paths:
        read_design(path)
    return paths


def random_field(designs: Sequence[Path], rng: np.random.Generator) -> LensField:
    """A lens at any aperture, on pixels of 1.4 to 9 µm. It has one spoke."""
    pitch_um = log_uniform(rng, *((3, 9) if rng.random() < 0.8 else (1.4, 3)))
    if rng.random() < 0.06:
        return _two_gaussian_field(rng)
    # Small pixels often come with small lenses, whose aberrations are smaller too.
    size = min(pitch_um / _USUAL_PITCH_UM, 1) ** rng.uniform(0, 1.3)
    is_traced = bool(designs) and rng.random() < 0.65
    lens = (
        _design(designs[int(rng.integers(len(designs)))], size, rng) if is_traced else _model_lens(size, rng)
    )
    if rng.random() < 0.45:
        lens = replace(lens, **_faults(lens.open_f_number, size * log_uniform(rng, 0.3, 4), rng))
    stops = (
        0.0 if rng.random() < 0.65 else rng.random() ** 1.5 * 2 * np.log2(16 * size / lens.open_f_number + 1)
    )
    sensor = SensorModel(pitch_um=pitch_um, aperture_fraction=0)
    imager = Imager(lens, sensor, lens.open_f_number * 2 ** (stops / 2))
    # A lens is focused wide open, as a reflex camera does, or at its working aperture.
    focusing = replace(imager, f_number=lens.open_f_number) if rng.random() < 0.6 else imager
    best_um = 0.0 if is_traced and rng.random() < 0.2 else _best_focus_um(focusing, rng)
    blur_px = log_uniform(rng, 0.6, 8) * rng.choice([-1, 1]) if rng.random() < 0.16 else rng.normal(0, 0.2)
    missed = replace(imager, focus_um=best_um + blur_px * 2 * imager.f_number * pitch_um)
    channel = str(rng.choice(["green", "red", "blue", "mono"], p=[0.6, 0.12, 0.12, 0.16]))
    tables = np.array([[_table(missed, height, channel) for height in HEIGHTS]])
    return LensField(tables, _table(replace(imager, focus_um=best_um), 0, channel))


def _design(path: Path, size: float, rng: np.random.Generator) -> Lens:
    """Scaled, often on a smaller sensor than its own, and often with some of a model lens's aberrations."""
    field_share = 1.0 if rng.random() < 0.65 else rng.uniform(0.45, 1)
    lens = traced_lens(path, scale=size * float(np.exp(rng.normal(0.05, 0.3))), field_share=field_share)
    if rng.random() < 0.4:
        return lens
    other = random_lens(int(rng.integers(_FIRST_LENS_SEED, 2**63)), lens.open_f_number, sound=True)
    return replace(lens, **_scaled_terms(replace(other, gaussian_blur_um=0), size * rng.normal(0, 0.4)))


def _model_lens(size: float, rng: np.random.Generator) -> Lens:
    lens = random_lens(int(rng.integers(_FIRST_LENS_SEED, 2**63)), sound=True)
    terms = _scaled_terms(lens, size * float(np.exp(rng.normal(0, 0.25))))
    return replace(lens, **terms, wave_optics=lens.open_f_number > 3.4 or rng.random() < 0.5)


def _scaled_terms(lens: Lens, factor: float) -> dict[str, Any]:
    scaled = {name: np.multiply(getattr(lens, name), factor).tolist() for name in _ABERRATIONS}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in scaled.items()}


def _faults(f_number: float, strength: float, rng: np.random.Generator) -> dict[str, Any]:
    sds = strength * np.array([8 * math.sqrt(f_number), 0.04, 2.5])
    return {name: tuple(rng.normal(0, sd, 2).tolist()) for name, sd in zip(_FAULTS, sds, strict=True)}


def _best_focus_um(imager: Imager, rng: np.random.Generator) -> float:
    """For most contrast in the centre, at a frequency that a camera or a person might judge by."""
    pitch_um, centre_px = imager.sensor.pitch_um, imager.sensor.geometry.centre_px
    frequency_lp_mm = 1000 * log_uniform(rng, *_FOCUS_CYCLES_PX) / max(pitch_um, _USUAL_PITCH_UM)
    best_um, steps_um = imager.focused().focus_um, _FOCUS_TRIALS_PX * 2 * imager.f_number * _USUAL_PITCH_UM
    for trials_um in (steps_um, steps_um[2:-2] / 3):
        best_um = max(
            (best_um + trials_um).tolist(),
            key=lambda at: abs(replace(imager, focus_um=at).otf_at(*centre_px, [frequency_lp_mm], [0])[0]),
        )
    return best_um


def _table(imager: Imager, height: float, channel: str) -> Array:
    x_px, y_px = imager.sensor.geometry.centre_px
    otf = imager.otf(x_px + height * imager.corner_px, y_px, _WINDOW_PX, channel, _OVERSAMPLING)
    return blurs.table_from_otf(otf, _OVERSAMPLING, 0)


def _two_gaussian_field(rng: np.random.Generator) -> LensField:
    """The paper's family, a narrow peak and a wider wing, with widths that grow towards the corners."""
    peak_px = log_uniform(rng, 0.22, 1.6)
    widths_px = peak_px * np.array([[1], [log_uniform(rng, 1.5, 8)]])
    growths, wing_share = rng.normal(0.5, 0.45, (2, 2)), rng.uniform(0, 0.7) * rng.random() ** 0.5
    tables = []
    for height in HEIGHTS:
        peak, wing = (blurs.gaussian(*sds) for sds in (widths_px * np.exp(growths * height**2)).tolist())
        tables.append((1 - wing_share) * peak + wing_share * wing)
    return LensField(np.array([tables], np.complex64), tables[0].astype(np.complex64))


class VariedLens:
    """A field that is changed at random, since tracing one costs as much as hundreds of patches.

    It may be mixed with `other`, magnified, warped along its radius, stretched, and given halos.
    """

    def __init__(self, field: LensField, other: LensField, rng: np.random.Generator) -> None:
        self._field, self._other = field, other
        may_change = not field.has_sensor

        def sometimes(share: float, draw: Callable[[], float], otherwise: float) -> float:
            return float(draw()) if may_change and rng.random() < share else otherwise

        self._mixed_share = 0.0 if other.has_sensor else sometimes(0.15, lambda: rng.uniform(0.1, 0.5), 0)
        self._magnification = sometimes(0.8, lambda: log_uniform(rng, 0.8, 1.3), 1)
        self._warp = sometimes(0.5, lambda: log_uniform(rng, 0.7, 1.4), 1)
        self._corner_stretch = sometimes(0.4, lambda: np.exp(rng.normal(0, 0.25)), 1)
        self._halos = random_halos(rng) if may_change else []
        self.has_sensor = field.has_sensor

    def at(self, height: float, azimuth_deg: float) -> Array:
        height **= self._warp
        return self._changed(self._field.at(height, azimuth_deg), self._other.at(height, azimuth_deg), height)

    @property
    def well_focused(self) -> Array:
        return self._changed(self._field.well_focused, self._other.well_focused, 0)

    def _changed(self, table: Array, other: Array, height: float) -> Array:
        if self._mixed_share:
            table = table + self._mixed_share * (other - table)
        if self._magnification != 1:
            table = blurs.magnified(table, self._magnification)
        if self._corner_stretch != 1:
            table = blurs.stretched(table, self._corner_stretch ** (height**2))
        return math.prod((halo.at(height) for halo in self._halos), start=table)
