"""The pinhole panel's dimensions."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from mtflab.config.loading import load_yaml
from mtflab.config.model import (
    ConfigFile,
    Micrometres,
    Millimetres,
    key_error,
    named_or_in_place,
)
from mtflab.core.builtin import find_file

DEFAULT_PANEL = "bauer2018"


class Panel(ConfigFile):
    """A square grid of round holes."""

    hole_diameter_um: Micrometres
    spacing_mm: Millimetres
    columns: int = Field(ge=2, le=1000)
    rows: int = Field(ge=2, le=1000)

    @model_validator(mode="after")
    def _holes_are_plausible(self) -> "Panel":
        if self.hole_diameter_um < 1 or self.hole_per_spacing > 0.25:
            raise key_error(
                "hole_diameter_um",
                f"Holes of {self.hole_diameter_um:g} µm, {self.spacing_mm:g} mm apart, are not pinholes. "
                "Check both units.",
            )
        return self

    @property
    def hole_per_spacing(self) -> float:
        """Times the spacing in pixels, this is the diameter of a pinhole's geometric image."""
        return self.hole_diameter_um / 1000 / self.spacing_mm


def load_panel(name_or_path: str | Path = DEFAULT_PANEL, base: Path = Path()) -> Panel:
    return load_yaml(find_file(name_or_path, "calibration/panels", "panel", base=base), Panel)


PanelChoice = Annotated[Panel, named_or_in_place(load_panel)]
