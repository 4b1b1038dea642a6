"""What the bench reads from a frame depends on the target in it. All else is the same for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mtflab.acquisition.bracket import Bracket, Probe, bracket_for, choose_exposures, probe_panel
from mtflab.acquisition.chart.blur import read_squares
from mtflab.acquisition.chart.pose import chart_pose
from mtflab.acquisition.chart.survey import survey_edges
from mtflab.acquisition.comparison import FrameChange, ZoneSpots, compare, survey
from mtflab.acquisition.exposure import (
    CLIPPED_FRACTION,
    LEAST_PAPER_LEVEL,
    PanelNotSeenError,
    Trial,
    frame_level,
    longest_within,
    paper_level,
    seek_exposure,
)
from mtflab.acquisition.feasibility import check_holes, check_squares
from mtflab.acquisition.focus.blur import USUAL_CYCLES_PER_PX, CentreBlur
from mtflab.acquisition.focus.pinholes import read_pinholes
from mtflab.acquisition.reticle.sighting import sight_reticle
from mtflab.config.chart import Chart
from mtflab.config.panel import Panel
from mtflab.config.protocol import Protocol, Target
from mtflab.core.errors import MtflabError
from mtflab.core.units import format_exposure
from mtflab.frames.frame import Frame
from mtflab.points.detection import find_points
from mtflab.points.pose import Pose, measure_pose

_LIT_POINTS = 16
_RETICLE_EXPOSURES = (0.7, 5.6)  # times that which suits the centre: three stops apart
_LEAST_RETICLE_SCALE = 0.005  # a change of size that a few holes show for sure
_LIT_LEVEL = 0.002  # of the paper: several times what read noise gives


class BenchTarget(ABC):
    name: ClassVar[Target]
    marks: ClassVar[str]  # what it is made of, in the plural

    @property
    @abstractmethod
    def spacing_mm(self) -> float: ...

    @property
    def framing(self) -> str:
        """What the operator is asked to do, within a sentence."""
        return f"place the camera so that the {self.name} fills the frame"

    @abstractmethod
    def probe(self, look: Callable[[float], Frame], offered_s: Sequence[float], first_s: float) -> Probe:
        """A frame that is bright enough and unclipped, as far as `offered_s` allows."""

    @abstractmethod
    def bracket(self, probe: Probe, offered_s: Sequence[float]) -> Bracket: ...

    @abstractmethod
    def blur(self, frame: Frame, cycles_per_px: float = USUAL_CYCLES_PER_PX) -> CentreBlur | None: ...

    @abstractmethod
    def pose(self, frame: Frame, focal_length_mm: float | None) -> Pose:
        """Raises `NoPoseError`."""

    @abstractmethod
    def survey(
        self, frame: Frame, like: ZoneSpots | None = None, all_channels: bool = False
    ) -> ZoneSpots | None: ...

    @abstractmethod
    def check_scale(self, protocol: Protocol, magnification: float, pitch_um: float) -> list[str]:
        """Raises if the target cannot be measured at this size. Gives notes."""

    @abstractmethod
    def is_lit(self, frame: Frame) -> bool: ...

    def compare(self, earlier: ZoneSpots, later: ZoneSpots) -> FrameChange:
        return compare(earlier, later)

    def light(self, frame: Frame) -> float | None:
        """At the centre, in any unit that focus does not change. None if it is clipped or not seen."""
        if (blur := self.blur(frame)) is None or blur.peak_fraction >= CLIPPED_FRACTION:
            return None
        return blur.peak_fraction if blur.flux is None else blur.flux


@dataclass(frozen=True)
class PanelTarget(BenchTarget):
    panel: Panel
    name: ClassVar[Target] = "panel"
    marks = "pinholes"

    @property
    def spacing_mm(self) -> float:
        return self.panel.spacing_mm

    def probe(self, look: Callable[[float], Frame], offered_s: Sequence[float], first_s: float) -> Probe:
        return probe_panel(look, offered_s, first_s)

    def bracket(self, probe: Probe, offered_s: Sequence[float]) -> Bracket:
        return bracket_for(probe, offered_s)

    def blur(self, frame: Frame, cycles_per_px: float = USUAL_CYCLES_PER_PX) -> CentreBlur | None:
        return read_pinholes(frame, cycles_per_px, self.panel.hole_per_spacing)

    def pose(self, frame: Frame, focal_length_mm: float | None) -> Pose:
        return measure_pose(frame, self.panel, focal_length_mm)

    def survey(
        self, frame: Frame, like: ZoneSpots | None = None, all_channels: bool = False
    ) -> ZoneSpots | None:
        return survey(frame, like, all_channels)

    def check_scale(self, protocol: Protocol, magnification: float, pitch_um: float) -> list[str]:
        check_holes(protocol, self.panel, magnification, pitch_um)
        return []

    def is_lit(self, frame: Frame) -> bool:
        return len(find_points(frame)) >= _LIT_POINTS


@dataclass(frozen=True)
class ReticleTarget(PanelTarget):
    """It is read in the centre of the frame, to which the camera never returns exactly."""

    name: ClassVar[Target] = "reticle"

    @property
    def framing(self) -> str:
        return "aim the camera at the reticle"

    def bracket(self, probe: Probe, offered_s: Sequence[float]) -> Bracket:
        """Only the centre has been seen, so there is room for a sharper place, and light for a softer one."""
        shortest_s = bracket_for(probe, offered_s).exposures_s[0]
        first_s, last_s = (longest_within(offered_s, shortest_s * one) for one in _RETICLE_EXPOSURES)
        return Bracket(sorted({first_s, last_s}), probe.peak_fraction / probe.exposure_s * last_s)

    def survey(
        self, frame: Frame, like: ZoneSpots | None = None, all_channels: bool = False
    ) -> ZoneSpots | None:
        if (found := survey(frame, like, all_channels)) is None:
            return None
        return replace(found, centres_px=found.centres_px - found.centres_px.mean(axis=0))

    def compare(self, earlier: ZoneSpots, later: ZoneSpots) -> FrameChange:
        change = compare(earlier, later)
        return FrameChange(change.mtf, 0.0, change.scale * (abs(change.scale) > _LEAST_RETICLE_SCALE))

    def is_lit(self, frame: Frame) -> bool:
        return sight_reticle(frame) is not None


@dataclass(frozen=True)
class ChartTarget(BenchTarget):
    """Paper is as bright at any focus, so one exposure serves."""

    chart: Chart
    name: ClassVar[Target] = "chart"
    marks = "squares"

    @property
    def spacing_mm(self) -> float:
        return self.chart.period_mm

    def probe(self, look: Callable[[float], Frame], offered_s: Sequence[float], first_s: float) -> Probe:
        def attempt(exposure_s: float) -> Trial[Frame]:
            frame = look(exposure_s)
            return Trial(exposure_s, paper_level(frame), frame if self.is_lit(frame) else None)

        exposure_s, level, frame = seek_exposure(attempt, offered_s, first_s, LEAST_PAPER_LEVEL, 0.5)
        if frame is None:
            raise PanelNotSeenError(self.name)
        return Probe(frame, None, exposure_s, level)

    def bracket(self, probe: Probe, offered_s: Sequence[float]) -> Bracket:
        if probe.peak_fraction >= CLIPPED_FRACTION:
            raise MtflabError(
                f"The chart's paper is saturated even at {format_exposure(probe.exposure_s)}. "
                "Dim the light, or lower the ISO."
            )
        rate = probe.peak_fraction / probe.exposure_s
        return choose_exposures(rate, np.array([rate]), offered_s)

    def blur(self, frame: Frame, cycles_per_px: float = USUAL_CYCLES_PER_PX) -> CentreBlur | None:
        return read_squares(frame, cycles_per_px)

    def pose(self, frame: Frame, focal_length_mm: float | None) -> Pose:
        return chart_pose(frame, self.chart, focal_length_mm)

    def survey(
        self, frame: Frame, like: ZoneSpots | None = None, all_channels: bool = False
    ) -> ZoneSpots | None:
        return survey_edges(frame, all_channels)

    def check_scale(self, protocol: Protocol, magnification: float, pitch_um: float) -> list[str]:
        return check_squares(self.chart, magnification, pitch_um)

    def is_lit(self, frame: Frame) -> bool:
        return frame_level(frame, 0.75) > _LIT_LEVEL


def bench_target(name: Target, panel: Panel, chart: Chart | None) -> BenchTarget:
    if name == "chart":
        return ChartTarget(chart or Chart())
    return ReticleTarget(panel) if name == "reticle" else PanelTarget(panel)
