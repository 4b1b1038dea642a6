"""A model lens, described by its aberrations. Plain data, so that bench files and `optics` share it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

REFERENCE_WAVELENGTH_NM = 550.0
Projection = Literal["rectilinear", "stereographic", "equidistant", "equisolid", "orthographic"]


@dataclass(frozen=True)
class Lens:
    """With the defaults, a lens limited by diffraction alone.

    Field terms hold at the corner of whichever sensor the lens is put on, and pupil terms at the rim of the
    open aperture. A focus term is positive where the image forms farther from the lens. Pairs are
    (right, down) in the frame. A `*_colour_um` holds the coefficients of t, t², ..., where
    t = (wavelength − 550 nm) / 100 nm.
    """

    focal_length_mm: float = 50.0
    open_f_number: float = 2.8

    # Where rays through the rim focus, from the paraxial focus. Stopping down shifts the best focus.
    spherical_um: float = 0.0  # grows as pupil radius²
    spherical5_um: float = 0.0  # as pupil radius⁴
    oblique_spherical_um: float = 0.0  # as pupil radius² times field radius²
    sagittal_flare_um: float = 0.0  # the same, for the rays that spread across the radius

    coma_um: float = 0.0  # length of the flare; positive points away from the centre
    field_curvature_um: float = 0.0  # midway between the two foci; as field radius²
    field_curvature4_um: float = 0.0  # as field radius⁴
    astigmatism_um: float = 0.0  # focus of meridional lines minus that of sagittal lines
    astigmatism4_um: float = 0.0

    # Faults of assembly.
    tilt_um: tuple[float, float] = (0.0, 0.0)  # focus, one corner distance from the centre along each axis
    decentring: tuple[float, float] = (0.0, 0.0)  # centre of the field terms, in corner distances
    axial_coma_um: tuple[float, float] = (0.0, 0.0)  # a flare that is the same everywhere

    longitudinal_colour_um: tuple[float, ...] = ()  # focus
    lateral_colour_um: tuple[float, ...] = ()  # image height

    projection: Projection = "rectilinear"  # the others are fisheyes'. Distortion counts from it
    distortion_percent: float = 0.0  # negative is barrel; as field radius²
    distortion4_percent: float = 0.0
    distortion_centre: tuple[float, float] = (0.0, 0.0)  # in corner distances
    pupil_vignetting: float = 0.0  # share of the open pupil's radial width that is lost
    falloff_stops: float = 0.0  # light lost besides, at every aperture
    gaussian_blur_um: float = 0.0  # standard deviation; stands for polish and cover glass

    # True integrates the wavefront. False multiplies the ray-traced spot by diffraction: much cheaper on
    # fast lenses, and a little pessimistic where the aberrations are near one wave.
    wave_optics: bool = False

    @property
    def is_centred(self) -> bool:
        """Whether its blur is the same all round the middle of the frame."""
        return not any((*self.tilt_um, *self.decentring, *self.axial_coma_um))


@dataclass(frozen=True, kw_only=True)
class TracedLens(Lens):
    """A ray-traced design, to which the terms of `Lens` add. `core.design.traced_lens` makes one.

    Its focus counts from the plane that it was traced on. Its pupil is the design's, so `pupil_vignetting`
    has no effect.
    """

    design: Path
    scale: float = 1.0  # of every length, and so of every aberration
    field_share: float = 1.0  # of the design's greatest image height, that falls on the sensor's corner
    wave_optics: bool = True
