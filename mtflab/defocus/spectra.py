"""From the samples of a patch to its radially averaged spectra. Training and photographs share this."""

from collections.abc import Sequence

import numpy as np

from mtflab.config.vision import VisionSystem
from mtflab.core.arrays import Array
from mtflab.defocus.colour_cues import CUES_PER_RING, colour_cues
from mtflab.defocus.rings import THREE_SECTORS, TWO_SECTORS, ClassGrid, sector_mixes
from mtflab.frames.frame import MONO, Sensor

_LEAST_POWER = 1e-12
_OCTAVE_AREA = np.pi * (2 - 1 / 2)  # between 1 / √2 and √2
_DETAIL_RINGS = slice(2, 6)
_FLOOR_RINGS = slice(-5, None)
# A scene's contrast says nothing of defocus by itself, but it shows how much of a spectrum is floor.
_KEPT_CONTRAST, _USUAL_LOG_POWER = 0.2, -14


class SpectralFeatures:
    """The classes of a system, the reference first. `pattern` may name another Bayer order than its own.

    Scenes are `whitened`. A pinhole is not: its spectrum is level already, and its light lies in the middle.
    """

    def __init__(self, system: VisionSystem, pattern: str | None = None, whitened: bool = True) -> None:
        self.patch_px = side = system.patch_px
        layouts: dict[str, tuple[int, Sequence[tuple[int, int]]]]
        if system.classes:
            layouts = {name: (one.period_px, one.sites) for name, one in system.classes.items()}
        elif system.sensor.pattern == MONO:
            layouts = {MONO: (1, [(0, 0)])}
        else:
            sensor = Sensor(side, side, pattern or system.sensor.pattern)
            layouts = {name: (2, sensor.sites(name)) for name in ("green", "red", "blue")}
        self.grids = [ClassGrid(name, *layout, side, whitened) for name, layout in layouts.items()]
        self.compares_colours = whitened and not system.classes and len(layouts) > 1
        self.patch_deg = np.degrees(side * system.sensor.pitch_um / 1000 / system.lens.focal_length_mm)
        self._floors = [self._floor(grid, system.threshold) for grid in self.grids]
        self._sectors = THREE_SECTORS if whitened else TWO_SECTORS
        self._kept_contrast = _KEPT_CONTRAST if whitened else 0.0
        self._ends = np.cumsum([grid.ring_count for grid in self.grids])
        compared = self._ends[-1] - self._ends[0] if self.compares_colours else 0
        self._features_per_sector = int(self._ends[-1] + CUES_PER_RING * compared)

    def has_sectors(self, zone: int) -> bool:
        """In a zone that has them, the spectra need each patch's `phi_deg`. Zone 0 is the central one."""
        return self.compares_colours or zone > 0

    def feature_count(self, zone: int) -> int:
        return self._features_per_sector * (len(self._sectors) if self.has_sectors(zone) else 1)

    def log_spectra(self, samples: Sequence[Array], phi_deg: Array | None = None) -> Array:
        """(patch, feature), from each class's `cut`. In each sector: the log powers, then the colour cues."""
        mixes = sector_mixes(self._sectors, phi_deg)
        spectra = [grid.spectrum(values) for grid, values in zip(self.grids, samples, strict=True)]
        powers = [
            grid.ring_power(spectrum, mixes) for grid, spectrum in zip(self.grids, spectra, strict=True)
        ]
        logs = (
            np.log(power + floor) - _USUAL_LOG_POWER
            for power, floor in zip(powers, self._floors, strict=True)
        )
        parts = [one - (1 - self._kept_contrast) * one.mean(axis=2, keepdims=True) for one in logs]
        if self.compares_colours:
            assert phi_deg is not None
            for spectrum, power, grid in list(zip(spectra, powers, self.grids, strict=True))[1:]:
                parts += colour_cues(spectra[0], spectrum, power, grid, phi_deg, mixes)
        return np.concatenate(parts, axis=2, dtype=np.float32).reshape(len(samples[0]), -1)

    def of_mosaic(self, patches: Array, phi_deg: Array | None = None) -> Array:
        """`log_spectra` of raw patches, less black, that each begin on the colour filter's first site."""
        return self.log_spectra([grid.cut(patches) for grid in self.grids], phi_deg)

    def by_class(self, features: Array) -> list[Array]:
        """The log powers, each (..., sector, ring)."""
        by_sector = features.reshape(*features.shape[:-1], -1, self._features_per_sector)
        return np.split(by_sector, self._ends, axis=-1)[:-1]

    def detail(self, spectra: Array) -> Array:
        """How far the reference class's coarse detail stands above its finest, which noise limits; a log."""
        rings = self.by_class(spectra)[0]
        return (rings[..., _DETAIL_RINGS].mean(axis=-1) - rings[..., _FLOOR_RINGS].mean(axis=-1)).max(axis=-1)

    def _floor(self, grid: ClassGrid, threshold: dict[float, float]) -> Array | float:
        """The power at which an octave, a visual channel's width, holds as much as a threshold grating."""
        if not threshold:
            return _LEAST_POWER
        cycles = np.arange(1, grid.ring_count + 1)
        frequencies, contrasts = np.array(sorted(threshold.items())).T
        contrast = np.exp(np.interp(cycles / self.patch_deg, frequencies, np.log(contrasts)))
        return contrast**2 / 2 / (_OCTAVE_AREA * cycles**2)
