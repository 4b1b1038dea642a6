"""One release of the shutter, and the ids under which the journal knows it."""

from dataclasses import dataclass

from mtflab.core.units import format_exposure
from mtflab.runs.records import Role, zoom_prefix

POINTING_MARK = "turned"  # in the ids of a reticle's frames, but for those in the centre


@dataclass(frozen=True)
class Step:
    """Ids are paths, such as `35mm/f2.8/panel/1-125s/003`, so a prefix names a whole part of a run."""

    id: str
    role: Role
    f_number: float | None
    exposure_s: float
    focal_length_mm: float | None = None
    focus_steps: int = 0


def aperture_prefix(focal_length_mm: float | None, f_number: float, focus_steps: int = 0) -> str:
    sweep = f"-{'far' if focus_steps > 0 else 'near'}{abs(focus_steps)}" if focus_steps else ""
    return f"{zoom_prefix(focal_length_mm)}f{f_number:g}{sweep}/"


def sweep_prefixes(focal_length_mm: float | None, f_number: float) -> tuple[str, str]:
    """Of all the places on either side of nominal focus."""
    near, far = (aperture_prefix(focal_length_mm, f_number, way).removesuffix("1/") for way in (-1, 1))
    return near, far


def is_turned_away(step_id: str) -> bool:
    return f"/{POINTING_MARK}" in step_id


def dark_step(f_number: float, exposure_s: float, number: int) -> Step:
    """Darks depend on the shutter time alone, so all apertures and focal lengths share them."""
    return Step(f"dark/{numbered(exposure_s, number)}", "dark", f_number, exposure_s)


def numbered(exposure_s: float, number: int) -> str:
    # Padded, so that no id is the prefix of another.
    return f"{format_exposure(exposure_s).replace('/', '-').replace(' ', '')}/{number:03d}"
