"""The lenses on which accuracy is measured, and brackets of panel frames taken through them.

`python -m benchmarks.lenses` prints their true MTF.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mtflab.config.panel import Panel, load_panel
from mtflab.config.simulated import Simulation
from mtflab.core.lens import Lens
from mtflab.core.stops import EXPOSURES_S
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from mtflab.simulation.rig import Rig

FOCUS_LP_MM = 20
EVERYDAY_FAULTS = {
    "lamp_drift": 0.05,
    "lamp_flicker": 0.02,
    "shutter_error": 0.03,
    "hot_pixel_share": 1e-4,
    "jitter_px": 0.3,
    "drift_px": 1.0,
    "clipped_black": True,
    "nonlinearity": 0.05,
    "shaken_frames": (6,),
}

_COMMON = Lens(
    longitudinal_colour_um=(12, 24),
    lateral_colour_um=(3.5, -2),
    distortion_percent=-1.4,
    distortion4_percent=0.3,
    distortion_centre=(0.004, -0.003),
    pupil_vignetting=0.35,
    falloff_stops=0.6,
    gaussian_blur_um=0.8,
)

# Each is used at its open aperture.
LENSES = {
    "halo-f1.4": replace(
        _COMMON,
        open_f_number=1.4,
        spherical_um=-170,
        spherical5_um=365,
        oblique_spherical_um=10,
        sagittal_flare_um=70,
        coma_um=45,
        field_curvature_um=-30,
        field_curvature4_um=10,
        astigmatism_um=35,
        astigmatism4_um=-10,
        pupil_vignetting=0.5,
    ),
    "fast-f2": replace(
        _COMMON,
        open_f_number=2.0,
        spherical_um=-140,
        spherical5_um=200,
        sagittal_flare_um=90,
        coma_um=-30,
        field_curvature_um=-55,
        field_curvature4_um=45,
        astigmatism_um=-30,
        tilt_um=(6, -4),
        distortion_percent=-2.5,
    ),
    "plain-f2.8": replace(
        _COMMON,
        open_f_number=2.8,
        spherical_um=-220,
        spherical5_um=170,
        oblique_spherical_um=40,
        coma_um=22,
        field_curvature_um=-60,
        field_curvature4_um=25,
        astigmatism_um=70,
        astigmatism4_um=-20,
    ),
    "astigmatic-f4": replace(
        _COMMON,
        open_f_number=4.0,
        spherical_um=-50,
        coma_um=6,
        field_curvature_um=75,
        astigmatism_um=170,
        distortion_percent=1.5,
        wave_optics=True,
    ),
    "sharp-f5.6": replace(
        _COMMON,
        open_f_number=5.6,
        spherical_um=-40,
        coma_um=4,
        field_curvature_um=-35,
        astigmatism_um=40,
        pupil_vignetting=0.1,
        gaussian_blur_um=0.4,
        wave_optics=True,
    ),
    "decentred-f5.6": replace(
        _COMMON,
        open_f_number=5.6,
        spherical_um=-260,
        coma_um=14,
        field_curvature_um=-90,
        astigmatism_um=110,
        tilt_um=(85, -45),
        decentring=(0.22, -0.12),
        axial_coma_um=(18, 9),
        lateral_colour_um=(7, -3),
        distortion_centre=(0.02, -0.012),
        pupil_vignetting=0.15,
        gaussian_blur_um=1.6,
    ),
}


# For the estimator's reported figures alone: no choice was made on it.
WIDE_HALOS = replace(
    _COMMON,
    open_f_number=1.4,
    spherical_um=-260,
    spherical5_um=560,
    oblique_spherical_um=60,
    sagittal_flare_um=160,
    coma_um=70,
    field_curvature_um=-25,
    astigmatism_um=30,
    pupil_vignetting=0.45,
    longitudinal_colour_um=(14, 28),
    gaussian_blur_um=0.7,
)


def imager(name: str, sensor: SensorModel) -> Imager:
    """The lens, focused for contrast in the centre. Its whole field fits on the sensor, however small."""
    return Imager(LENSES[name], sensor, LENSES[name].open_f_number).focused(FOCUS_LP_MM)


@dataclass(frozen=True)
class Bracket:
    paths: list[Path]
    truth: Imager  # `.mtf(x_px, y_px, frequencies_lp_mm, channel)` gives (..., direction, frequency)
    panel: Panel
    shaken: list[Path]
    rig: Rig


def write_bracket(
    lens: str | Lens,
    folder: Path,
    exposures: int = 4,
    frames: int = 4,
    faults: bool = True,
    size_px: tuple[int, int] = (4344, 2896),
    spacing_px: float = 108.6,
    seed: int = 0,
    **settings,
) -> Bracket:
    """DNGs of the default panel. Exposures double, from one that takes the brightest pixel to 60%.

    The defaults show about 1,000 pinholes, as far apart as a 50 MP camera sees them. `settings` replace
    keys of `Simulation`.
    """
    usual = {
        "seed": seed,
        "lens": LENSES[lens] if isinstance(lens, str) else lens,
        "sensor": {"width_px": size_px[0], "height_px": size_px[1]},
        "pose": {"spacing_px": spacing_px, "roll_deg": 0.4, "aim_mm": (3.1, -4.7)},
        "faults": EVERYDAY_FAULTS if faults else {},
        "detail": "exact",
    }
    rig = Rig(Simulation.model_validate(usual | settings), load_panel())
    truth = rig.imager().focused(FOCUS_LP_MM)
    renderer = rig.renderer(truth)
    shortest_s = 0.6 / float(renderer.render(renderer.sources.flux_per_s).max())
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"frame-{frame:03}.dng" for frame in range(exposures * frames)]
    for frame, path in enumerate(paths):
        thirds = np.floor(3 * np.log2(shortest_s)) + 3 * (frame // frames)
        path.write_bytes(rig.dng(truth, as_on_the_dial(2 ** (thirds / 3)), frame=frame))
    shaken = [paths[frame] for frame in rig.settings.faults.shaken_frames if frame < len(paths)]
    return Bracket(paths, truth, rig.panel, shaken, rig)


def as_on_the_dial(exposure_s: float) -> float:
    return min(EXPOSURES_S, key=lambda nominal_s: abs(np.log(nominal_s / exposure_s)))
