"""Where the pinholes or stars appear on the sensor, and how bright they are."""

from dataclasses import dataclass, replace

import numpy as np

from mtflab.config.panel import PATCH_HOLES, Panel
from mtflab.config.simulated import CameraPose, SimulatedScene
from mtflab.core import projections, thin_lens
from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.devices.interfaces import CameraMoves
from mtflab.optics.imager import Imager

# Full scales per second that a pixel gathers from the lamp at f/1 and ISO 100.
_LAMP_RATE = 2000.0
_STAR_AREA_PX2 = 0.5  # the brightest star gives the light of a pinhole of this area
_STAR_RANGE = 30  # brightest over faintest
_FARTHEST = 1.35  # in corner distances
_LEAST_BENDING_PERCENT = 10  # of distortion. From there on, a hole's light follows the area of its image
_WIDEST_DEG = 85  # from the axis: farther out, the holes of a flat panel crowd into a line
_MARGIN_PX = 64  # points this far outside the frame still shine into it


@dataclass(frozen=True)
class Sources:
    """At 550 nm."""

    x_px: Array
    y_px: Array
    flux_per_s: Array  # full scales at ISO 100, summed over the pixels of a mono sensor
    diameter_px: float
    spacing_px: float
    nominal_flux_per_s: float  # of a flawless one at the centre
    # Complex (point, 2): the images of each hole's diameters along its row and column. Stars have none.
    axes_px: Array | None = None


@dataclass(frozen=True)
class PanelView:
    """A thin lens's view of the panel. Axes are right, down and forwards."""

    pose: CameraPose
    focal_length_mm: float
    magnification: float

    @classmethod
    def of(cls, pose: CameraPose, panel: Panel, focal_length_mm: float, pitch_um: float) -> "PanelView":
        if pose.distance_mm is None:
            return cls(pose, focal_length_mm, pose.spacing_px * pitch_um / 1000 / panel.spacing_mm)
        if pose.distance_mm < 4 * focal_length_mm:
            raise InputError(
                f"A {focal_length_mm:g} mm lens cannot focus on a panel {pose.distance_mm:g} mm away. "
                "Raise simulated.pose.distance_mm."
            )
        return cls(pose, focal_length_mm, thin_lens.magnification_at(pose.distance_mm / focal_length_mm))

    @property
    def image_distance_mm(self) -> float:
        return self.focal_length_mm * (1 + self.magnification)

    @property
    def object_distance_mm(self) -> float:
        return self.image_distance_mm / self.magnification

    @property
    def distance_mm(self) -> float:
        return self.image_distance_mm + self.object_distance_mm

    @property
    def camera_axes(self) -> Array:
        """Columns: the camera's axes in the panel's. It pans, then tilts, then rolls, as on a tripod head."""
        angles = np.radians([self.pose.yaw_deg, self.pose.pitch_deg, self.pose.roll_deg])
        (cos_yaw, cos_pitch, cos_roll), (sin_yaw, sin_pitch, sin_roll) = np.cos(angles), np.sin(angles)
        pan = np.array([[cos_yaw, 0, sin_yaw], [0, 1, 0], [-sin_yaw, 0, cos_yaw]])
        tilt = np.array([[1, 0, 0], [0, cos_pitch, -sin_pitch], [0, sin_pitch, cos_pitch]])
        roll = np.array([[cos_roll, -sin_roll, 0], [sin_roll, cos_roll, 0], [0, 0, 1]])
        return pan @ tilt @ roll

    def project(self, right_mm: Array, down_mm: Array) -> tuple[Array, Array]:
        """From the panel's centre to the picture's, in mm. NaN behind the lens."""
        aim_right, aim_up = self.pose.aim_mm
        on_panel = np.stack([right_mm - aim_right, down_mm + aim_up, 0 * right_mm], axis=-1)
        x, y, z = (on_panel @ self.camera_axes).T
        depth = np.where(z > -0.9 * self.object_distance_mm, z + self.object_distance_mm, np.nan)
        return x / depth * self.image_distance_mm, y / depth * self.image_distance_mm

    def moved(self, moves: CameraMoves) -> CameraPose:
        """A turn is about the camera, so it also swings the aim across the panel."""
        pose, nearer = self.pose, 1 - min(moves.closer_share, 0.5)
        swings_mm = self.distance_mm * np.tan(np.radians([moves.pan_right_deg, moves.tilt_up_deg]))
        changes = {
            "yaw_deg": pose.yaw_deg + moves.pan_right_deg,
            "pitch_deg": pose.pitch_deg + moves.tilt_up_deg,
            "roll_deg": pose.roll_deg + moves.roll_clockwise_deg,
            "aim_mm": tuple((swings_mm + pose.aim_mm + [moves.right_mm, moves.up_mm]).tolist()),
            "spacing_px": pose.spacing_px / nearer,
            "distance_mm": pose.distance_mm and pose.distance_mm * nearer,
        }
        return pose.model_copy(update=changes)

    def tilted(self, imager: Imager) -> Imager:
        """With the tilt of the image that a skewed panel adds to the lens's own (Scheimpflug's rule)."""
        normal = self.camera_axes[2]
        added_um = normal[:2] / normal[2] * self.magnification * imager.sensor.geometry.corner_mm * 1000
        right_um, down_um = (added_um + imager.lens.tilt_um).tolist()
        return replace(imager, lens=replace(imager.lens, tilt_um=(right_um, down_um)))


def pinholes(
    imager: Imager,
    view: PanelView,
    panel: Panel,
    scene: SimulatedScene,
    seed: int,
    growth: float = 0.0,
    margin_px: float = 0.0,
) -> Sources:
    """`growth` is the lens's own breathing. `margin_px` takes in more of the holes outside the frame."""
    rng = np.random.default_rng([seed, 1])
    rows, columns = np.indices((panel.rows, panel.columns)).reshape(2, -1)
    scatter = rng.normal(0, scene.position_scatter_um / 1000, (2, len(rows))) / panel.spacing_mm
    brightness = np.exp(rng.normal(0, scene.brightness_scatter, len(rows)))
    x_px, y_px = _on_sensor(imager, view, panel, columns + scatter[0], rows + scatter[1], growth)
    shown = (rng.random(len(rows)) >= scene.blocked_share) & np.isfinite(x_px)
    shown[panel.patched_holes if scene.patches else []] = False
    spacing_px = panel.spacing_mm * view.magnification * _breathing(imager, view, growth)
    spacing_px /= imager.sensor.geometry.pitch_mm
    diameter_px = spacing_px * panel.hole_per_spacing
    rate = scene.brightness * np.pi / 4 * diameter_px**2
    half = panel.hole_per_spacing / 2
    left, right, top, bottom = (
        [1, 1j] @ np.array(_on_sensor(imager, view, panel, columns + across, rows + down, growth))
        for across, down in ((-half, 0), (half, 0), (0, -half), (0, half))
    )
    areas = ((right - left).conj() * (bottom - top)).imag / diameter_px**2
    shown &= areas > 0
    if _bends(imager):
        brightness *= areas
    axes_px = np.column_stack([right - left, bottom - top])[shown]
    return _lit(
        imager, x_px[shown], y_px[shown], brightness[shown], rate, diameter_px, spacing_px, margin_px, axes_px
    )


def patch_corners_px(imager: Imager, view: PanelView, panel: Panel, growth: float = 0.0) -> Array:
    """(patch, corner, xy), of those that the lens images."""
    steps = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * PATCH_HOLES / 2
    columns, rows = (np.reshape(panel.patches, (-1, 1, 2)) + steps).reshape(-1, 2).T
    corners_px = np.column_stack(_on_sensor(imager, view, panel, columns, rows, growth)).reshape(-1, 4, 2)
    return corners_px[np.isfinite(corners_px).all(axis=(1, 2))]


def lamp_per_s(imager: Imager) -> float:
    """Full scales that a pixel at the centre would gather from the bare lamp, at a brightness of 1."""
    return _LAMP_RATE / imager.working_f_number**2


def _on_sensor(
    imager: Imager, view: PanelView, panel: Panel, columns: Array, rows: Array, growth: float
) -> tuple[Array, Array]:
    """NaN far outside the frame, where a distortion polynomial would fold holes back into it."""
    geometry = imager.sensor.geometry
    x_mm, y_mm = view.project(
        (columns - (panel.columns - 1) / 2) * panel.spacing_mm,
        (rows - (panel.rows - 1) / 2) * panel.spacing_mm,
    )
    near = np.hypot(x_mm, y_mm) < _FARTHEST * geometry.corner_mm
    if _bends(imager):
        tangents = np.hypot(x_mm, y_mm) / view.image_distance_mm
        x_mm, y_mm = np.array([x_mm, y_mm]) * projections.stretch(imager.lens.projection, tangents)
        near = (tangents < np.tan(np.radians(_WIDEST_DEG))) & (np.hypot(x_mm, y_mm) < _unfolded_mm(imager))
    centre_x, centre_y = geometry.centre_px
    px_per_mm = _breathing(imager, view, growth) / geometry.pitch_mm
    x_px, y_px = np.full((2, len(near)), np.nan)
    x_px[near], y_px[near] = imager.distort(
        centre_x + x_mm[near] * px_per_mm, centre_y + y_mm[near] * px_per_mm
    )
    return x_px, y_px


def _bends(imager: Imager) -> bool:
    lens = imager.lens
    percent = abs(lens.distortion_percent) + abs(lens.distortion4_percent)
    return lens.projection != "rectilinear" or percent >= _LEAST_BENDING_PERCENT


def _unfolded_mm(imager: Imager) -> float:
    """The ideal height up to which the real one rises. A strong barrel ends there, in an image circle."""
    geometry, heights = imager.sensor.geometry, np.linspace(0, 2 * _FARTHEST, 541)
    centre_x, centre_y = geometry.centre_px
    seen_px = imager.distort(centre_x + heights * geometry.corner_px, np.full_like(heights, centre_y))[0]
    rising = np.logical_and.accumulate(np.diff(seen_px) > 0)
    return float(heights[rising.sum()] * geometry.corner_mm)


def _breathing(imager: Imager, view: PanelView, growth: float) -> float:
    return float((1 + imager.focus_um / 1000 / view.image_distance_mm) * np.exp(growth))


def stars(imager: Imager, scene: SimulatedScene, seed: int) -> Sources:
    """Faint ones outnumber bright ones."""
    rng = np.random.default_rng([seed, 2])
    width_px, height_px = imager.sensor.width_px, imager.sensor.height_px
    x_px, y_px = rng.uniform(0, width_px - 1, scene.stars), rng.uniform(0, height_px - 1, scene.stars)
    brightness = float(_STAR_RANGE) ** -np.sqrt(rng.random(scene.stars))
    spacing_px = float(np.sqrt(width_px * height_px / scene.stars))
    return _lit(imager, x_px, y_px, brightness, scene.brightness * _STAR_AREA_PX2, 0.0, spacing_px)


def _lit(
    imager: Imager,
    x_px: Array,
    y_px: Array,
    brightness: Array,
    rate: float,
    diameter_px: float,
    spacing_px: float,
    margin_px: float = 0.0,
    axes_px: Array | None = None,
) -> Sources:
    x_edge, y_edge = x_px.clip(0, imager.sensor.width_px - 1), y_px.clip(0, imager.sensor.height_px - 1)
    near = np.hypot(x_px - x_edge, y_px - y_edge) < max(min(_MARGIN_PX, spacing_px), margin_px)
    nominal = rate * lamp_per_s(imager)
    flux = nominal * brightness * imager.illumination(x_edge, y_edge)
    axes_px = None if axes_px is None else axes_px[near]
    return Sources(x_px[near], y_px[near], flux[near], diameter_px, spacing_px, nominal, axes_px)
