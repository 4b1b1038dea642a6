"""An eye or a camera, for which defocus is to be estimated. See docs/reference/vision-system.md."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from mtflab.config.loading import load_yaml
from mtflab.config.model import ConfigFile, FNumber, Section, key_error
from mtflab.config.simulated import ModelLens, SimulatedSensor
from mtflab.core.builtin import find_file

# Past this, the pupil needs so many samples that wave optics takes hours.
_MOST_PITCH_UM_PER_F_NUMBER = 6

Nanometres = Annotated[float, Field(ge=300, le=1200)]
Positive = Annotated[float, Field(gt=0)]
Iso = Annotated[float, Field(ge=6, le=409_600)]


class SensorClass(Section):
    """Receptors of one kind, on the `sites` (row, column) of a cell that repeats every `period_px`."""

    sensitivity: dict[Nanometres, Positive] = Field(min_length=1, max_length=64)
    period_px: int = Field(default=1, ge=1, le=8)
    sites: tuple[tuple[int, int], ...] = Field(default=((0, 0),), min_length=1, max_length=64)

    @model_validator(mode="after")
    def _sites_lie_in_the_cell(self) -> "SensorClass":
        if not all(0 <= index < self.period_px for site in self.sites for index in site):
            raise key_error("sites", f"Rows and columns count from 0 to {self.period_px - 1}.")
        return self


class Noise(Section):
    """Shot and read noise. Training covers the whole range of `iso`."""

    iso: tuple[Iso, Iso] = (100, 800)
    full_well_e: float = Field(default=30_000, ge=100, le=1e9)
    read_noise_e: float = Field(default=2.5, ge=0, le=1000)


class Levels(Section):
    """Equal steps of defocus, on both sides of focus."""

    reach_dioptres: float = Field(gt=0, le=100)
    steps_each_side: int = Field(ge=2, le=40)


class Response(Section):
    """A filter's response is `r_max` times its projection, with noise of variance `fano` |r| + `var0`."""

    r_max: float = Field(default=500, gt=0, le=1000)
    fano: float = Field(default=0.05, ge=0, le=10)
    var0: float = Field(default=0.23, ge=0.001, le=100)


def _in_wave_optics(given: Any) -> Any:
    return {"wave_optics": True} | given if isinstance(given, dict) else given


class VisionSystem(ConfigFile):
    lens_name: str | None = Field(default=None, max_length=200)  # as the photographs' EXIF gives it
    lens: Annotated[ModelLens, BeforeValidator(_in_wave_optics)]
    f_number: FNumber | None = None  # None: open
    sensor: SimulatedSensor
    # They take the place of the sensor's colour filter. Defocus counts from the first one's best focus.
    classes: dict[str, SensorClass] | None = Field(default=None, min_length=1, max_length=4)
    noise: Noise | None = Field(default_factory=Noise)
    # The least contrast that can be detected, by cycles per degree.
    threshold: dict[Positive, Annotated[float, Field(gt=0, le=1)]] = Field(default={}, max_length=64)
    patch_px: int = Field(default=64, ge=32, le=128, multiple_of=4)
    levels: Levels | None = None  # None: as far as a patch can show
    filters: int = Field(default=16, ge=1, le=24)
    response: Response = Field(default_factory=Response)

    @property
    def working_f_number(self) -> float:
        return self.f_number or self.lens.open_f_number

    @property
    def um_per_dioptre(self) -> float:
        return self.lens.focal_length_mm**2

    @property
    def um_per_blur_px(self) -> float:
        """The defocus that adds one pixel to the blur disc's radius."""
        return 2 * self.working_f_number * self.sensor.pitch_um

    @model_validator(mode="after")
    def _can_be_modelled(self) -> "VisionSystem":
        for key in ("width_px", "height_px", "pitch_um"):
            if key not in self.sensor.model_fields_set:
                raise key_error("sensor", f"Give the sensor's {key}.")
        if self.sensor.pattern == "x-trans":
            raise key_error("sensor", "Defocus is read from Bayer and monochrome sensors, not from X-Trans.")
        if self.working_f_number < self.lens.open_f_number:
            raise key_error("f_number", f"The lens opens no wider than f/{self.lens.open_f_number:g}.")
        if (
            self.lens.wave_optics
            and self.sensor.pitch_um > _MOST_PITCH_UM_PER_F_NUMBER * self.working_f_number
        ):
            raise key_error("lens", "So fast a lens on such large pixels needs `wave_optics: false`.")
        if self.noise is None and not self.threshold:
            raise key_error("noise", "Without noise, give a detection `threshold`: no sensor is perfect.")
        for name, kind in (self.classes or {}).items():
            if self.patch_px % kind.period_px or self.patch_px < 8 * kind.period_px:
                raise key_error("classes", f"patch_px must be 8 or more whole periods of the class {name}.")
        if self.levels:
            radius_px = self.levels.reach_dioptres * self.um_per_dioptre / self.um_per_blur_px
            if radius_px > self.patch_px / 2:
                raise key_error(
                    "levels", f"That blurs a point to {2 * radius_px:.0f} px, wider than a patch."
                )
        return self


def load_system(name_or_path: str | Path) -> VisionSystem:
    return load_yaml(find_file(name_or_path, "calibration/systems", "vision system"), VisionSystem)
