"""Which parts of a photograph lie off the flat plane that is in focus at the centre.

The sharpest parts would be the wrong ones to keep: they follow the lens's curved or tilted field, and so
hide it. The calibration knows that field, and so the defocus that a flat target would have at each place.
"""

import numpy as np
from scipy.interpolate import RectBivariateSpline

from mtflab.core.arrays import Array
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.mapping import map_frame
from mtflab.frames.frame import Frame

_NODES = np.linspace(-1, 1, 7)  # in corner distances
_TOLERANCE_PX = 1.0  # of blur radius


class FocusPlane:
    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        model, most_contrast = calibration.optics.field_model(), calibration.from_most_contrast
        geometry = model.sensor.geometry
        x_px, y_px = (centre + _NODES * geometry.corner_px for centre in geometry.centre_px)
        best_um = np.array([[model.focus_um((x, y), most_contrast) for y in y_px] for x in x_px])
        self._flat_um = RectBivariateSpline(
            _NODES, _NODES, best_um[len(_NODES) // 2, len(_NODES) // 2] - best_um
        )

    def is_off(self, frame: Frame, x_px: Array, y_px: Array, window_px: int) -> Array:
        """For the windows centred on each place. One that the map cannot read is not counted as off."""
        found, optics = map_frame(frame, self.calibration), self.calibration.optics
        geometry, patch_px = frame.sensor.geometry, optics.system.patch_px
        shares = (np.array([x_px, y_px]).T - geometry.centre_px) * (geometry.pitch_mm / optics.corner_mm)
        flat_um = self._flat_um.ev(*shares.T)
        reach_px = max(window_px / 2 - patch_px / 4, patch_px / 2)

        def distance_um(x: float, y: float, expected_um: float) -> float:
            near = found.defocus_um[np.ix_(abs(found.y_px - y) <= reach_px, abs(found.x_px - x) <= reach_px)]
            known = near[np.isfinite(near)]
            return float(np.median(np.abs(known - expected_um))) if known.size else 0.0

        distances_um = list(map(distance_um, x_px, y_px, flat_um if found.signed else np.abs(flat_um)))
        return np.array(distances_um) > _TOLERANCE_PX * optics.system.um_per_blur_px
