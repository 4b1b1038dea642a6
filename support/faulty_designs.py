"""Charts seen askew through traced designs that are tilted and decentred, with their truth."""

from dataclasses import dataclass, replace

import numpy as np

from mtflab.core.design import traced_lens
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support.designs import DESIGNS, Case

TILT_UM, DECENTRING, AXIAL_COMA_UM, SKEW_DEG = 25, 0.08, 5, 2
SCORED_NODES = np.s_[::2, ::2]
_FULL_FRAME_CORNER_MM, _PITCH_MM = 21.63, 0.00414


@dataclass(frozen=True)
class ChartCase(Case):
    @classmethod
    def of(cls, design, f_number, cache, *, pattern, size_px=(3000, 2000), period_px=192, turn_deg=None):
        """The faults' directions are drawn from the design's name. The view is as wide as on a full frame."""
        ways = np.exp(2j * np.pi * np.random.default_rng(list(design.encode())).random(4))
        tilt, decentring, coma, (yaw, pitch) = (
            (round(one.real, 3), round(one.imag, 3))
            for one in (ways * [TILT_UM, DECENTRING, AXIAL_COMA_UM, SKEW_DEG]).tolist()
        )
        scale = np.hypot(*size_px) / 2 * _PITCH_MM / _FULL_FRAME_CORNER_MM
        focal_length_mm = round(traced_lens(DESIGNS / f"{design}.npz").focal_length_mm * float(scale), 1)
        lens = {"tilt_um": tilt, "decentring": decentring, "axial_coma_um": coma}
        settings = {
            "lens": lens | {"focal_length_mm": focal_length_mm},
            "sensor": {"width_px": size_px[0], "height_px": size_px[1], "pattern": pattern},
            "pose": {"yaw_deg": yaw, "pitch_deg": pitch},
            "scene": {"squares_px": period_px, "squares_turn_deg": turn_deg},
        }
        return cls(design, f_number, "edges", cache, settings)

    def turned(self, turn_deg):
        return replace(
            self, settings=self.settings | {"scene": self.settings["scene"] | {"squares_turn_deg": turn_deg}}
        )

    def true_mtfs(self, channel, turn_deg):
        """(row, column, direction, frequency) at `SCORED_NODES`: sagittal, meridional, and of the level and
        the upright edges of a grid that is turned clockwise by `turn_deg`."""
        geometry, turn = self.rig.sensor.geometry, np.radians(turn_deg)
        x_px, y_px = (axis[SCORED_NODES] for axis in geometry.grid())
        of_grid = [(-np.sin(turn), np.cos(turn)), (np.cos(turn), np.sin(turn))]

        def at(x, y):
            lp_mm = (
                np.vstack([geometry.contrast_axes(x, y), of_grid]).T[..., None] * DEFAULT_FREQUENCIES_LP_MM
            )
            return np.abs(self.imager.otf_at(x, y, *lp_mm, channel))

        def traced():
            return np.reshape(
                [at(*place) for place in zip(x_px.flat, y_px.flat, strict=True)], (*x_px.shape, 4, -1)
            )

        optics = {key: self.settings[key] for key in ("lens", "sensor", "pose")}
        return self._kept(f"{channel}-mtf-{turn_deg:g}", traced, optics)
