"""Charts seen askew through traced designs that are tilted and decentred, with their truth."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mtflab.core.design import traced_lens
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from support.designs import DESIGNS, Case

TILT_UM, DECENTRING, AXIAL_COMA_UM, SKEW_DEG = 25, 0.08, 5, 2
SCORED_NODES = np.s_[::2, ::2]
_HEIGHTS = np.linspace(0, 1, 21)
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

    @property
    def period_mm(self):
        settings = self.rig.settings
        return self.rig.panel.spacing_mm * settings.scene.squares_px / settings.pose.spacing_px

    def flat_frame(self):
        path = Path(f"{self._path('flat', self.settings)}.dng")
        y_px, x_px = np.indices((self.rig.sensor.height_px, self.rig.sensor.width_px), np.float32)
        pixels = self.rig.read_out(0.6 * self.imager.illumination(x_px, y_px).astype(np.float32), 0.01)
        path.write_bytes(self.rig.as_dng(pixels, self.imager.f_number, 0.01))
        return path

    def true_flat_stops(self, heights):
        """The mean round the centre, of places opposite each other."""
        stops = [
            -np.log2(self.imager.illumination(*self._on_diagonal(heights, way))) for way in self._diagonals
        ]
        return np.mean(stops, axis=0) + np.log2(self.imager.illumination(*self._on_diagonal(0 * heights, 1)))

    def true_round_colour_px(self, channel, heights):
        """How far a channel's centre of gravity lies outwards of green's, as the mean of four diagonals."""

        def outwards_px(height, way):
            place = self._on_diagonal(height, way)
            shift_px = self.imager.centroid_px(*place, channel) - self.imager.centroid_px(*place)
            return (complex(*shift_px) / way).real

        def traced():
            return [np.mean([outwards_px(height, way) for way in self._diagonals]) for height in _HEIGHTS]

        return np.interp(heights, _HEIGHTS, self._kept(f"{channel}-round-colour", traced, self.settings))

    @property
    def _diagonals(self):
        corner = complex(self.rig.sensor.width_px, self.rig.sensor.height_px)
        return np.array([corner, -corner, corner.conjugate(), -corner.conjugate()]) / abs(corner)

    def _on_diagonal(self, heights, way):
        places = complex(*self.rig.sensor.geometry.centre_px) + heights * self.imager.corner_px * way
        return places.real, places.imag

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
