"""A thin lens, a panel and a sensor as objects in a room, traced ray by ray.

Nothing here comes from the forward model, and no fault is stated in the photograph's terms. Standing behind
the camera, X is to the right and Y is up. The image on the sensor is upside down, and the camera turns it by
180° to make the photograph. Lengths are in mm.
"""

from dataclasses import dataclass, replace

import numpy as np

from mtflab.config.panel import Panel
from mtflab.frames.decode import read_info
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot
from mtflab.jobs.analysis.labels import Labels
from mtflab.jobs.analysis.panel_results import panel_result
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting

SENSOR = Sensor(720, 480, "RGGB", 4.0)
CORNER = SENSOR.geometry.corner_mm
FOCAL_LENGTH, OBJECT_DISTANCE = 50.0, 2050.0
IMAGE_DISTANCE = 1 / (1 / FOCAL_LENGTH - 1 / OBJECT_DISTANCE)
PANEL = Panel(hole_diameter_um=1, spacing_mm=6.53, columns=25, rows=19)
STEP = 0.005  # a step towards infinity draws the lens back towards the sensor
_RAYS = 500


@dataclass(frozen=True)
class Room:
    f_number: float = 2.8
    # How much nearer to the lens the sensor is for each mm along X, and along Y.
    sensor_lean: tuple = (0.0, 0.0)
    # How much farther from the camera the panel is for each mm along X and Y, and at its middle.
    panel_lean: tuple = (0.0, 0.0)
    panel_moved_away: float = 0.0
    # Each of these is how much sooner rays meet, because the lens bends them more.
    rim_sooner: float = 0.0  # at f/2.8
    corner_sooner: float = 0.0
    corner_radial_fan_sooner: float = 0.0
    sooner: tuple = (0.0, 0.0, 0.0)  # red, green, blue
    magnified: tuple = (0.0, 0.0, 0.0)
    corner_stretch: float = 0.0
    corner_light: float = 1.0
    rim_pushed: tuple = (0.0, 0.0)  # along X and Y: coma that is the same everywhere
    corner_coma: float = 0.0  # coma that points outwards, and grows from the centre
    red_glow: float = 0.0  # stray light at the centre, against the brightest pixel; none at the corners

    def landings(self, steps, colour):
        """(pinhole, ray, 2) on the sensor, and each pinhole's brightness."""
        columns, rows = np.indices((PANEL.columns, PANEL.rows)).reshape(2, -1)
        flat = ((columns - 12.2) + 1j * (rows - 9.1)) * PANEL.spacing_mm * np.exp(0.021j)
        holes = np.column_stack([flat.real, flat.imag]) / np.hypot(1, self.panel_lean)
        depth = (OBJECT_DISTANCE + self.panel_moved_away + holes @ self.panel_lean)[:, None, None]
        order = np.arange(_RAYS) + 0.5
        spiral = np.sqrt(order / _RAYS) * np.exp(2.399963j * order) * FOCAL_LENGTH / self.f_number / 2
        pupil = np.column_stack([spiral.real, spiral.imag])[None]
        zone = pupil / (FOCAL_LENGTH / 2.8 / 2)
        zone2 = np.sum(zone**2, axis=-1, keepdims=True)

        chief = -holes[:, None] / depth
        field = chief * IMAGE_DISTANCE / CORNER
        height2 = np.sum(field**2, axis=-1, keepdims=True)
        bent = pupil * (self.sooner[colour] + self.rim_sooner * zone2 + self.corner_sooner * height2)
        bent += self.corner_radial_fan_sooner * field * np.sum(field * pupil, axis=-1, keepdims=True)
        slope = chief * (1 + self.magnified[colour] + self.corner_stretch * height2)
        slope = slope + pupil / depth - pupil / FOCAL_LENGTH - bent / IMAGE_DISTANCE**2
        travel = IMAGE_DISTANCE - steps * STEP - (chief * IMAGE_DISTANCE @ self.sensor_lean)[..., None]
        coma = self.rim_pushed + self.corner_coma * field
        pushed = (zone2 * coma + 2 * zone * np.sum(zone * coma, axis=-1, keepdims=True)) / 3
        return pupil + slope * travel + pushed, self.corner_light ** height2[:, 0, 0]

    def photograph(self, steps):
        height, width = SENSOR.height_px, SENSOR.width_px
        mosaic = np.zeros((height, width))
        for colour, channel in enumerate(SENSOR.channels):
            landed, light = self.landings(steps, colour)
            # As seen from behind, with rows counted from the top.
            column = (width - 1) / 2 + landed[..., 0].ravel() * 1000 / SENSOR.pitch_um
            row = (height - 1) / 2 - landed[..., 1].ravel() * 1000 / SENSOR.pitch_um
            upright = np.rot90(_soft_dots(row, column, np.repeat(light, _RAYS)), 2)
            for site_row, site_column in SENSOR.sites(channel):
                mosaic[site_row::2, site_column::2] = upright[site_row::2, site_column::2]
        height_mm = SENSOR.geometry.polar(*np.indices(mosaic.shape)[::-1])[0]
        mosaic[::2, ::2] += self.red_glow * mosaic.max() * (1 - (height_mm[::2, ::2] / CORNER) ** 2)
        signal = mosaic * 30_000 / mosaic.max()
        noise = np.sqrt(4 + signal / 4) * np.random.default_rng(steps + 100).standard_normal(signal.shape)
        return np.rint(signal + noise + 500).astype(np.uint16)

    def measure(self, folder, steps=0, channels=("green",)):
        shot = Shot(
            make="Traced", model="Room", focal_length_mm=FOCAL_LENGTH, f_number=self.f_number, exposure_s=0.01
        )
        path = folder / f"{self.f_number}{steps:+}.dng"
        path.write_bytes(dng_bytes(self.photograph(steps), SENSOR, shot, 500, 65535))
        measured = measure_setting([read_info(path)], PsfOptions(panel=PANEL, channels=channels))
        return replace(measured, focus_steps=steps)


def result_of(measurements):
    shot = Shot(make="Traced", model="Room", focal_length_mm=FOCAL_LENGTH)
    return panel_result(SENSOR, shot, measurements, PsfOptions(panel=PANEL), Labels())


def _soft_dots(row, column, light):
    """Each ray as a quadratic spline, which stands for diffraction and the pixel."""
    height, width = SENSOR.height_px, SENSOR.width_px
    seen = (row > 1) & (row < height - 2) & (column > 1) & (column < width - 2)
    taps = []
    for place in (row[seen], column[seen]):
        nearest = np.rint(place).astype(int)
        off = place - nearest
        taps.append(
            [
                (nearest - 1, (0.5 - off) ** 2 / 2),
                (nearest, 0.75 - off**2),
                (nearest + 1, (0.5 + off) ** 2 / 2),
            ]
        )
    return sum(
        np.bincount(r * width + c, light[seen] * down * across, height * width)
        for r, down in taps[0]
        for c, across in taps[1]
    ).reshape(height, width)
