"""How a camera that is turned on its head sees a reticle, far away or in a collimator."""

from dataclasses import dataclass, replace

import numpy as np

from mtflab.config.panel import Panel
from mtflab.config.simulated import CameraPose
from mtflab.core.arrays import Array
from mtflab.optics.imager import Imager
from mtflab.simulation.sources import PanelView


@dataclass(frozen=True)
class TurnedView(PanelView):
    """The camera turns about its lens. The focus stays where it was for the reticle straight ahead."""

    def project(self, right_mm: Array, down_mm: Array) -> tuple[Array, Array]:
        x, y, z = self._from_lens_mm(right_mm, down_mm).T
        scale = self.image_distance_mm / np.where(z > 0, z, np.nan)
        return x * scale, y * scale

    def tilted(self, imager: Imager) -> Imager:
        """With the plane in which the lens images the reticle's: exact for a thin lens."""
        x, y, z = self._from_lens_mm(np.array([0.0, 1.0, 0.0]), np.array([0.0, 0.0, 1.0])).T
        behind_mm = 1 / (1 / self.focal_length_mm - 1 / z)
        corner_mm = imager.sensor.geometry.corner_mm
        places = np.column_stack([np.ones(3), x / z * behind_mm / corner_mm, y / z * behind_mm / corner_mm])
        on_axis_um, *tilt_um = np.linalg.solve(places, 1000 * (behind_mm - self.image_distance_mm)).tolist()
        right_um, down_um = np.add(tilt_um, imager.lens.tilt_um).tolist()
        lens = replace(imager.lens, tilt_um=(right_um, down_um))
        return replace(imager, lens=lens, focus_um=imager.focus_um - on_axis_um)

    def _from_lens_mm(self, right_mm: Array, down_mm: Array) -> Array:
        """(hole, 3), along the camera's axes."""
        pose, (aim_right, aim_up), (pan_deg, tilt_deg) = self.pose, self.pose.aim_mm, self.pose.turn_deg
        turned = {"yaw_deg": pose.yaw_deg + pan_deg, "pitch_deg": pose.pitch_deg + tilt_deg}
        holes_mm = np.stack([right_mm - aim_right, down_mm + aim_up, 0 * right_mm], axis=-1)
        holes_mm += self.object_distance_mm * self.camera_axes[:, 2]
        return holes_mm @ replace(self, pose=pose.model_copy(update=turned)).camera_axes


@dataclass(frozen=True)
class CollimatedView(TurnedView):
    """A flawless collimator whose beam fills the lens. The magnification is the ratio of focal lengths."""

    @property
    def image_distance_mm(self) -> float:
        return self.focal_length_mm

    def tilted(self, imager: Imager) -> Imager:
        return imager


def view_of(pose: CameraPose, panel: Panel, focal_length_mm: float, pitch_um: float) -> PanelView:
    if panel.collimator_mm:
        return CollimatedView(pose, focal_length_mm, focal_length_mm / panel.collimator_mm)
    return (TurnedView if any(pose.turn_deg) else PanelView).of(pose, panel, focal_length_mm, pitch_um)
