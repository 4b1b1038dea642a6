"""The kinds of figure that can have a limit, and where each is read."""

from dataclasses import dataclass

AXIAL_COMA_KEY = "flare_um"  # its name in summary.json, which stays


@dataclass(frozen=True)
class FigureKind:
    """MTF and MTF50 have a least value. Every other figure has a greatest size, of either sign."""

    label: str
    units: tuple[str, ...] = ("",)  # a bare number has the first; the empty one is a share of 1
    parts: tuple[str, ...] = ()  # each is judged, unless a rule names some
    finding: str | None = None  # the finding that holds it, unless it is read off the fields
    key: str = ""  # among that finding's figures
    height_in: str | None = None  # the finding that says at what height it holds, short of the corner
    of_sweep: bool = False
    is_least: bool = False
    shake_mimics: bool = False  # blur that is not the lens's can cause it as well as hide it


_COLOURS, _DIRECTIONS = ("red", "blue"), ("sagittal", "meridional")
_STARS, _STAR_PARTS = "star shapes", ("centre", "corners")
_CURVATURE = "field curvature"

FIGURE_KINDS = {
    "mtf": FigureKind("MTF", is_least=True),
    "mtf50": FigureKind("MTF50", ("lp/mm",), is_least=True),
    "asymmetry": FigureKind("asymmetry"),
    "tilt": FigureKind("tilt", ("µm",), of_sweep=True),
    "glare": FigureKind("veiling glare"),
    "astigmatism": FigureKind("astigmatism", parts=("mid-field", "corners"), shake_mimics=True),
    "decentring": FigureKind(
        "decentring", ("µm",), finding="decentring", key=AXIAL_COMA_KEY, shake_mimics=True
    ),
    "centre of sharpness": FigureKind(
        "centre of sharpness", ("mm",), finding="centre of sharpness", key="offset_mm", shake_mimics=True
    ),
    "lateral colour": FigureKind(
        "lateral colour",
        ("px", "µm"),
        _COLOURS,
        finding="lateral colour",
        key="{part}_outside_green_{unit}",
        height_in="lateral colour",
    ),
    "distortion": FigureKind(
        "distortion", ("%",), finding="distortion", key="percent", height_in="distortion"
    ),
    "vignetting": FigureKind(
        "vignetting", ("stops",), finding="vignetting", key="stops", height_in="vignetting"
    ),
    "fwhm": FigureKind(
        "FWHM", ("px", "µm"), _STAR_PARTS, finding=_STARS, key="{part}_fwhm_{unit}", shake_mimics=True
    ),
    "half-flux radius": FigureKind(
        "half-flux radius",
        ("px", "µm"),
        _STAR_PARTS,
        finding=_STARS,
        key="{part}_half_flux_radius_{unit}",
        shake_mimics=True,
    ),
    "eccentricity": FigureKind(
        "eccentricity", parts=_STAR_PARTS, finding=_STARS, key="{part}_eccentricity", shake_mimics=True
    ),
    "field curvature": FigureKind(
        "field curvature",
        ("µm",),
        _DIRECTIONS,
        finding=_CURVATURE,
        key="{part}_outermost_um",
        height_in=_CURVATURE,
        of_sweep=True,
    ),
    "mid-field curvature": FigureKind(
        "mid-field curvature",
        ("µm",),
        _DIRECTIONS,
        finding=_CURVATURE,
        key="{part}_mid_field_um",
        of_sweep=True,
    ),
    "astigmatic difference": FigureKind(
        "astigmatic difference",
        ("µm",),
        finding="astigmatic difference",
        key="meridional_behind_sagittal_um",
        height_in=_CURVATURE,
        of_sweep=True,
    ),
    "longitudinal colour": FigureKind(
        "longitudinal colour",
        ("µm",),
        _COLOURS,
        finding="longitudinal colour",
        key="{part}_behind_green_um",
        of_sweep=True,
    ),
    "focus setting": FigureKind(
        "focus setting", ("µm",), finding="focus setting", key="centre_behind_sensor_um", of_sweep=True
    ),
    "focus shift": FigureKind(
        "focus shift", ("µm",), finding="focus shift", key="f{f_number}_behind_f{widest}_um", of_sweep=True
    ),
}
# These have sections of their own in a limits file, since they are read by zone and frequency.
BY_ZONE = ("mtf", "mtf50", "asymmetry")
