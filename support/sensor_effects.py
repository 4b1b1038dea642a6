"""What real sensors and benches do to frames, as settings of the simulator."""

from dataclasses import dataclass, field, replace

import numpy as np

from mtflab.config.panel import load_panel
from mtflab.config.simulated import Simulation
from mtflab.core.doubts import Code
from mtflab.optics.random_lens import random_lens
from mtflab.simulation.faults import disturbance
from mtflab.simulation.rig import Rig
from support.designs import write_frames

_PATCHES = {"patches": True}
# Film of density 4.3, in a room that is not quite dark.
_GLOWING = _PATCHES | {"leakage": 5e-5, "room_light": 3e-5}
_SHARP_PANEL = {"methods": ("extract",), "wide_open": False}


@dataclass(frozen=True)
class SensorEffect:
    faults: dict = field(default_factory=dict)
    scene: dict = field(default_factory=dict)
    rendered_with: dict = field(default_factory=dict)  # settings that need an image of their own
    methods: tuple[str, ...] = ("extract", "edges")
    wide_open: bool = True  # False spares time where the aperture hardly matters, or the rendering is slow

    def on(self, case):
        """The case with this effect."""
        later = {"faults": self.faults, "scene": self.scene}
        merged = {key: self.rendered_with.get(key, {}) | later[key] for key in later}
        return replace(case, settings=self.rendered_with | merged)

    def write(self, case, folder):
        rig, imager = self.on(case).rig, case.imager
        rendered = replace(case, settings=self.rendered_with)
        image_per_s = rendered.patched_image_per_s() if rig.settings.scene.patches else rendered.image_per_s()
        upset = disturbance(rig.settings.faults, rig.settings.seed, 0, 1.0)
        return write_frames(rig, rig.with_stray_light(image_per_s, imager, upset), imager.f_number, folder)


EFFECTS = {
    "banding": SensorEffect({"row_banding_dn": 2, "column_banding_dn": 2}),
    "banding-wide": SensorEffect(
        {"row_banding_dn": 2, "band_rows": 10, "column_banding_dn": 1}, wide_open=False
    ),
    "phase-detection": SensorEffect({"phase_detection_rows": 12}),
    "phase-detection-uneven": SensorEffect(
        {"phase_detection_rows": 6, "phase_detection_skips": 0.5}, wide_open=False
    ),
    "hot-pixel-filter-1": SensorEffect({"hot_pixel_filter": 1}),
    "hot-pixel-filter-2": SensorEffect({"hot_pixel_filter": 2}, wide_open=False),
    "lossy-truncated": SensorEffect({"lossy": "truncated"}),
    "lossy-rounded": SensorEffect({"lossy": "rounded"}),
    "resampled": SensorEffect({"resampling": 0.75}, wide_open=False),
    "sharpened": SensorEffect({"sharpening": 0.6}, wide_open=False),
    "ghost": SensorEffect({"ghost": 0.01}),
    "scatter": SensorEffect({"scatter": 0.05}),
    "steady-shake": SensorEffect(rendered_with={"faults": {"steady_shake_px": (1.0, 2.0)}}, wide_open=False),
    "pixel-grid": SensorEffect(rendered_with={"pose": {"spacing_px": 108, "roll_deg": 0}}, **_SHARP_PANEL),
    "large-holes": SensorEffect(rendered_with={"panel": {"hole_diameter_um": 600}}, **_SHARP_PANEL),
}
HAZES = {
    "haze-15-60": SensorEffect({"haze": 0.15, "haze_px": 60}, _PATCHES, methods=("extract",)),
    "haze-30-80": SensorEffect({"haze": 0.3, "haze_px": 80}, _GLOWING, methods=("extract",)),
    "haze-30-150": SensorEffect({"haze": 0.3, "haze_px": 150}, _PATCHES, methods=("extract",)),
    "no-haze": SensorEffect({}, _GLOWING, methods=("extract",)),
}

# What a clean frame must not be accused of.
FAULTS = {Code.PHASE_DETECTION, Code.LOSSY, Code.STEADY_SHAKE, Code.LARGE_HOLES, Code.GHOST}
_EVERYDAY = {
    "lamp_flicker": 0.01,
    "shutter_error": 0.03,
    "hot_pixel_share": 2e-4,
    "jitter_px": 0.3,
    "nonlinearity": 0.03,
}


def write_clean(seed, folder):
    """Frames of a random lens on a sound sensor of a random kind. Returns the method and a description."""
    rng = np.random.default_rng([seed, 12])
    target = ("panel", "patches", "stars", "chart", "panel")[seed % 5]
    pattern, low_pass_px = str(rng.choice(["RGGB", "GBRG", "mono"])), rng.choice([0, 0, 0.75, 1.0])
    iso, step = int(rng.choice([100, 100, 800, 6400])), int(rng.choice([1, 1, 4, 16]))
    lens, is_clipped = random_lens(seed), bool(rng.random() < 0.3)
    settings = {
        "seed": seed,
        "lens": replace(lens, wave_optics=lens.open_f_number > 3),
        "sensor": {"width_px": 1200, "height_px": 800, "pattern": pattern, "low_pass_px": low_pass_px},
        "pose": {
            "spacing_px": rng.uniform(44, 58),
            "roll_deg": rng.uniform(0.3, 3),
            "aim_mm": rng.uniform(-12, 12, 2).tolist(),
        },
        "scene": {"stars": {"stars": 300}, "chart": {"squares_px": 130}, "patches": {"patches": True}}.get(
            target, {}
        ),
        "faults": _EVERYDAY | {"clipped_black": is_clipped},
        "detail": "draft",
    }
    if target == "chart":
        settings["pose"] |= {"roll_deg": 0.0, "aim_mm": (0.0, 0.0)}  # its squares have their own slants
    rig = Rig(Simulation.model_validate(settings), load_panel())
    imager = rig.imager(max(lens.open_f_number, rng.choice([1, 1, 5.6, 11]))).focused(20)
    shortest_s = (
        0.7 * 100 / iso / float(rig.image(imager, disturbance(rig.settings.faults, seed, 0, 1.0)).max())
    )
    folder.mkdir(parents=True)
    for frame in range(1 if target == "chart" else 4):
        exposure_s = shortest_s * 4 ** (frame // 2)
        pixels = rig.expose(imager, exposure_s, iso, frame)
        pixels = np.minimum((pixels + step // 2) // step * step, rig.sensor.white)
        (folder / f"{frame}.dng").write_bytes(rig.as_dng(pixels, imager.f_number, exposure_s, iso, frame))
    kind = f"{pattern}, ISO {iso}, steps of {step}, low-pass {low_pass_px}{', clipped black' * is_clipped}"
    return "edges" if target == "chart" else "extract", f"{target} at f/{imager.f_number:g}, {kind}"
