"""Regular charts seen askew through a distorting lens, drawn pixel by pixel without the forward model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from mtflab.frames.frame import Sensor
from mtflab.optics.sensor import SensorModel
from support.edge_pictures import write_frame

FOCAL_LENGTH_MM = 50  # as `write_frame` states it


@dataclass(frozen=True)
class ViewedChart:
    """Places and directions are complex: right + i down. Shares hold at the frame's corner."""

    model: SensorModel
    period_px: float = 110.0
    checkered: bool = False
    oblong: float = 1.0  # the rows' distance over the columns'
    jitter: float = 0.0  # the sd of each square's place, in periods
    turn_deg: float = 5.0  # of each square
    roll_deg: float = 0.0  # of the whole chart
    keystone: complex = 0j  # by what share the chart is nearer
    distortion: float = 0.0
    red_px: float = 0.0  # outwards from green, in proportion to the height; blue lies half as far inwards
    falloff_stops: float = 0.0
    # The sd of the line spread, by the place in corner distances and the edge's normal.
    blur_px: Callable = lambda place, normal: 0.8

    def image(self):
        """The mosaic, from 0 (ink) to 1 (paper)."""
        seen, sensor = self._places(), Sensor(self.model.width_px, self.model.height_px, self.model.pattern)
        corner_px, moved = self.model.geometry.corner_px, seen.copy()
        for channel, share in (("red", 1), ("blue", -0.5)):
            for site in sensor.site_slices(channel) if channel in sensor.channels else ():
                moved[site] /= 1 + share * self.red_px / corner_px
        ideal = moved / (1 + self.distortion * np.abs(moved) ** 2)
        roll, turn = (complex(np.exp(1j * np.radians(angle))) for angle in (self.roll_deg, self.turn_deg))
        on_chart = ideal / (1 + (ideal * np.conj(self.keystone)).real) * corner_px / self.period_px / roll
        if self.checkered:
            turn = 1
        blurs = [self.blur_px(seen, roll * turn * way) / self.period_px for way in (1, 1j)]
        if self.checkered:
            across, down = (
                special.erf(np.arcsin(np.sin(np.pi * axis)) / np.pi / sd / 2**0.5)
                for axis, sd in zip((on_chart.real, on_chart.imag), blurs, strict=True)
            )
            return (1 + across * down) / 2
        column, row = np.floor(on_chart.real), np.floor(on_chart.imag / self.oblong)
        strays = np.random.default_rng(1).normal(0, self.jitter, (64, 64, 2)) @ [1, 1j]
        middle = column + 0.5 + 1j * (row + 0.5) * self.oblong + strays[row.astype(int), column.astype(int)]
        inside = (on_chart - middle) / turn
        across, down = (
            special.ndtr((0.25 - np.abs(axis)) / sd)
            for axis, sd in zip((inside.real, inside.imag), blurs, strict=True)
        )
        return 1 - across * down

    def light(self):
        return 2 ** -(self.falloff_stops * np.abs(self._places()) ** 2)

    def write(self, path, **options):
        return write_frame(path, self.image(), self.model, self.light(), **options)

    def write_flat(self, path, light=1.0, **options):
        return write_frame(path, 1.0, self.model, light * self.light(), **options)

    def _places(self):
        geometry = self.model.geometry
        y_px, x_px = np.indices((geometry.height_px, geometry.width_px), np.float32)
        return (x_px + 1j * y_px - complex(*geometry.centre_px)) / geometry.corner_px
