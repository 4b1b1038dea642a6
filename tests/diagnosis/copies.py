"""Results with a field that is known by construction: a level, a fall to the corners, and a soft side."""

from dataclasses import replace

import numpy as np

from mtflab.frames.frame import Sensor
from mtflab.results.folder import RESULT_FILE
from mtflab.results.mtf import MtfField
from mtflab.results.result import Identity, Measurement, Provenance, Result
from mtflab.results.storage import write_result

SENSOR = Sensor(6000, 4000, "RGGB", 6.0)
FREQUENCIES = np.array([0.0, 10, 20, 30, 40, 80])
# The mean distance of a side from the middle is about three quarters of the way to its edge.
LEFT_LESS_RIGHT_PER_SOFT_RIGHT = 1.5


def measurement(f_number=2.8, level=0.7, soft_right=0.0, soft_top=0.0, sd=0.004, blank=None, sensor=SENSOR):
    """At 30 lp/mm: `level` at the centre, 0.2 less at the corners, `soft_right` less at the right."""
    x_px, y_px = sensor.geometry.grid()
    right, up = 2 * x_px / sensor.width_px - 1, 1 - 2 * y_px / sensor.height_px
    height = sensor.geometry.polar(x_px, y_px)[0] / sensor.geometry.corner_mm
    at_30 = level - 0.2 * height**2 - soft_right * right - soft_top * up
    value = np.stack([at_30, at_30 - 0.05 * height**2], axis=-1)[..., None] ** (FREQUENCIES / 30)
    if blank:
        value[blank(right, up)] = np.nan
    field = MtfField(sensor.geometry, FREQUENCIES, value, value * 0 + sd, value * 0 + sd / 2)
    return Measurement(f_number, {"green": field}, {})


def rim(right, up):
    """The outermost nodes."""
    return (np.abs(right) > 0.95) | (np.abs(up) > 0.95)


def copy(lens_id="L1", *measurements, day=1, method="psf", distance_mm=2500.0, identity=None, **more):
    extras = {name: more.pop(name) for name in ("doubts",) if name in more}
    provenance = Provenance(
        method, "2027-02-01T09:00:00+00:00", taken_at=f"2027-01-{day:02}T08:00:00", distance_mm=distance_mm
    )
    usual = Identity(lens_id, "Prime 50mm f/2.8", None, 50.0, "mtflab simulated", "Body 24", "0001")
    sensor = more.get("sensor", SENSOR)
    return Result(
        provenance, replace(usual, **identity or {}), sensor, measurements or (measurement(**more),), **extras
    )


def saved(folder, result):
    write_result(result, folder / RESULT_FILE)
    return folder


def mountings(soft_right=0.0, count=4, scatter=0.002, **more):
    wobble = np.random.default_rng(1).standard_normal((count, 2)) * scatter
    return [
        copy("REF", day=day + 1, level=0.7 + wobble[day, 0], soft_right=soft_right + wobble[day, 1], **more)
        for day in range(count)
    ]
