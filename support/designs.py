"""Frames taken through traced lens designs, with their truth, and a small design made up for tests."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.polynomial import chebyshev

from mtflab.config.panel import load_panel
from mtflab.config.simulated import Simulation
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.simulation.faults import disturbance
from mtflab.simulation.rendering import Renderer
from mtflab.simulation.rig import Rig
from support import SHARED
from support.lenses import as_on_the_dial

DESIGNS = SHARED / "designs"
# Methods are developed on the first half alone. Each half has old and new designs, normal and wide.
TUNING = (
    "gauss-53-f1.4",
    "gauss-52-f1.8",
    "normal-50-f1.4",
    "normal-52-f1.8",
    "wide-14-f2.9",
    "wide-28-f1.4",
    "normal-58-f1.4",
)
HELD_OUT = (
    "gauss-58-f1.2",
    "gauss-52-f1.4",
    "normal-54-f1.8",
    "normal-41-f1.4",
    "wide-29-f1.4",
    "wide-35-f1.8",
    "tele-124-f2.9",
)
SQUARES_PX = 192
_HEIGHTS = np.linspace(0, 1, 41)


@dataclass(frozen=True)
class Case:
    """A design's whole field on 3000 x 2000 pixels, at the focus that is best on axis wide open.

    `settings` are merged into the keys of `Simulation`, one level deep, and "panel" into the default panel.
    `cache` keeps what is slow to make; empty it after a change to the simulator.
    """

    design: str
    f_number: float | None  # None is open
    method: str  # "extract" photographs the panel, and "edges" the chart
    cache: Path
    settings: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.design} {f'f/{self.f_number:g}' if self.f_number else 'open'}"

    @cached_property
    def rig(self):
        usual = {
            "seed": sum(self.design.encode()),
            "lens": {"design": DESIGNS / f"{self.design}.npz"},
            "sensor": {"width_px": 3000, "height_px": 2000},
            "pose": {"spacing_px": 108.6, "roll_deg": 0.4, "aim_mm": (3.1, -4.7)},
            "scene": {"squares_px": SQUARES_PX} if self.method == "edges" else {},
            "detail": "exact",
        }
        if self.method == "edges":
            usual["pose"] |= {"roll_deg": 0.0, "aim_mm": (0.0, 0.0)}
        for key, value in self.settings.items():
            usual[key] = usual.get(key, {}) | value if isinstance(value, dict) else value
        panel = load_panel().model_copy(update=usual.pop("panel", {}))
        return Rig(Simulation.model_validate(usual), panel)

    @cached_property
    def imager(self):
        return replace(self.rig.imager(self.f_number), focus_um=0.0)

    def image_per_s(self):
        """The noiseless mosaic."""
        upset = disturbance(self.rig.settings.faults, self.rig.settings.seed, 0, 1.0)
        return self._kept(f"{self.method}-image", lambda: self.rig.image(self.imager, upset), self.settings)

    def patched_image_per_s(self):
        """With opaque patches. Each hole is drawn by itself, so it is enough to take theirs away."""

        def hidden():
            every, left = (
                case.rig.sources(self.imager)
                for case in (self, replace(self, settings=self.settings | patched))
            )
            gone = ~np.isin(every.x_px + 1j * every.y_px, left.x_px + 1j * left.y_px)
            holes = replace(every, x_px=every.x_px[gone], y_px=every.y_px[gone], axes_px=every.axes_px[gone])
            return Renderer(self.imager, holes, "exact").render(every.flux_per_s[gone])

        patched = {"scene": {"patches": True}}
        return self.image_per_s() - self._kept("hidden-holes", hidden, self.settings)

    def true_mtf(self, channel):
        """(row, column, direction, frequency), on the grid of results at the usual frequencies."""
        places = self.rig.sensor.geometry.grid()
        return self._kept(
            f"{channel}-mtf",
            lambda: self.imager.mtf(*places, DEFAULT_FREQUENCIES_LP_MM, channel),
            {key: self.settings.get(key) for key in ("lens", "sensor")},
        )

    def true_colour_px(self, channel, heights):
        """How far a channel's centre of gravity lies outwards of green's, at heights in corner distances."""
        centre_x, centre_y = self.rig.sensor.geometry.centre_px

        def outwards_px():
            places = [(centre_x + height * self.imager.corner_px, centre_y) for height in _HEIGHTS]
            return [
                (self.imager.centroid_px(*at, channel) - self.imager.centroid_px(*at))[0] for at in places
            ]

        table = self._kept(f"{channel}-colour", outwards_px, {"lens": self.settings.get("lens")})
        return np.interp(heights, _HEIGHTS, table)

    def true_edge_px(self, heights):
        """How far outwards of the chief ray at 550 nm an edge is seen in green, at half of its step."""
        imager, (centre_x, centre_y) = self.imager, self.rig.sensor.geometry.centre_px

        def outwards_px(x_px):
            spread = imager.psf(x_px, centre_y, 48, oversampling=4).sum(axis=0)
            offsets_px = (np.arange(len(spread)) - len(spread) // 2) / 4
            half_px = np.interp(0.5, np.cumsum(spread) - spread / 2, offsets_px)
            return half_px + imager.lateral_shift_px(np.array(x_px), np.array(centre_y), "green")[0]

        table = self._kept(
            "edge",
            lambda: [outwards_px(centre_x + height * imager.corner_px) for height in _HEIGHTS],
            {key: self.settings.get(key) for key in ("lens", "sensor")},
        )
        return np.interp(heights, _HEIGHTS, table)

    def true_distortion_percent(self, heights):
        """Of the chief ray that lands at each height."""
        (centre_x, centre_y), corner_px = self.rig.sensor.geometry.centre_px, self.imager.corner_px
        ideal = np.linspace(1e-3, 1.15, 400)
        seen = (
            self.imager.distort(centre_x + ideal * corner_px, np.full_like(ideal, centre_y))[0] - centre_x
        ) / corner_px
        return np.interp(heights, seen, 100 * (seen / ideal - 1))

    def true_light_lost_stops(self, heights):
        centre_x, centre_y = self.rig.sensor.geometry.centre_px
        return -np.log2(
            self.imager.illumination(
                centre_x + heights * self.imager.corner_px, np.full_like(heights, centre_y)
            )
        )

    def frames(self):
        """The folder of the case's DNGs."""
        folder = self._path(f"{self.method}-frames", self.settings)
        if not folder.exists():
            unfinished = folder.with_name(f"{folder.name}.part")
            write_frames(self.rig, self.image_per_s(), self.imager.f_number, unfinished)
            unfinished.rename(folder)
        return folder

    def _kept(self, name, make, depends_on):
        path = self._path(name, depends_on)
        path = path.with_name(f"{path.name}.npy")
        if not path.exists():
            unfinished = path.with_suffix(".part.npy")
            np.save(unfinished, make())
            unfinished.rename(path)
        return np.load(path)

    def _path(self, name, depends_on):
        given = {key: value for key, value in depends_on.items() if value}
        mark = hashlib.sha1(json.dumps(given, sort_keys=True).encode()).hexdigest()[:8] if given else "plain"
        self.cache.mkdir(parents=True, exist_ok=True)
        return self.cache / f"{self.design}-{self.f_number or 'open'}-{name}-{mark}"


def write_frames(rig, image_per_s, f_number, folder):
    """One frame of a chart. Of points, three frames each of four exposures that double from 60% of white."""
    is_chart = rig.settings.scene.squares_px
    shortest_s = (0.85 if is_chart else 0.6) / float(image_per_s.max())
    folder.mkdir(parents=True, exist_ok=True)
    for frame in range(1 if is_chart else 12):
        exposure_s = as_on_the_dial(2 ** (np.floor(3 * np.log2(shortest_s)) / 3 + frame // 3))
        pixels = rig.read_out(image_per_s * np.float32(exposure_s), exposure_s, frame=frame)
        (folder / f"frame-{frame:03}.dng").write_bytes(rig.as_dng(pixels, f_number, exposure_s, frame=frame))
    return folder


def write_design(path, f_number=2.8, path_um=None, narrowing=0.0, distortion=0.0):
    """A design file whose wavefront is `path_um(L, M, height, wavelength_um)`, a polynomial in the first two.

    Height runs from 0 to 1. At 1 the pupil is an ellipse that has lost `narrowing` of its radial width.
    """
    heights, wavelengths_um, rim = np.linspace(0, 1, 9), np.linspace(0.43, 0.67, 5), 0.5 / f_number
    nodes, angles = chebyshev.chebpts1(7), np.linspace(-np.pi, np.pi, 97)
    fit, (along, across) = (
        np.linalg.inv(chebyshev.chebvander(nodes, 6)),
        np.meshgrid(nodes, nodes, indexing="ij"),
    )
    path_um = path_um or (lambda along, *_: 0 * along)
    np.savez(
        path,
        f_number=f_number,
        focal_mm=5.0,
        heights_mm=21.6 * heights,
        wavelengths_um=wavelengths_um,
        centre=0.2 * heights,
        outline=rim / np.hypot(np.cos(angles) / (1 - narrowing * heights[:, None] ** 2), np.sin(angles)),
        wavefront_um=[
            [fit @ path_um(rim * along, rim * across, height, um) @ fit.T for um in wavelengths_um]
            for height in heights
        ],
        stop=[fit @ (along**2 + across**2) @ fit.T] * len(heights),
        distortion=distortion * heights**2,
    )
    return path
