"""The simulated camera, focus drive and lamp, behind the interfaces of the real ones."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from mtflab.config.panel import Panel
from mtflab.config.simulated import CameraPose, Simulation
from mtflab.core.arrays import Array
from mtflab.core.atomic import write_atomically
from mtflab.core.errors import DeviceError, InputError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.core.matching import exposure_stands_for
from mtflab.core.stops import EXPOSURES_S, WHOLE_STOP_ISOS, f_numbers_from
from mtflab.devices.errors import TravelLimitError
from mtflab.devices.interfaces import CameraInfo, CameraMoves, Capture, Devices, Operator, Settings
from mtflab.devices.manual import ManualFocuser
from mtflab.optics.imager import Imager
from mtflab.simulation.drive import defocus_um, moved
from mtflab.simulation.rig import CAMERA_SERIAL, Rig

Number = TypeVar("Number", int, float)


class PhysicalState(BaseModel):
    """What a real bench would keep when its computer is switched off."""

    version: Literal[1] = 1
    lens_steps: float
    slack_steps: float  # how far the motor can turn towards infinity before the lens follows
    frames: int = 0
    moves: int = 0
    f_number: float
    exposure_s: float = 1 / 30
    iso: int = 100
    lit: bool = True
    focal_length_mm: float | None = None  # once zoomed
    pose: CameraPose | None = None  # once moved
    scene: int | None = None  # shown in the panel's place


class SimulatedBench:
    """Every device in one. `rig`, `state` and `imager` are the truth, for checks."""

    def __init__(self, settings: Simulation, panel: Panel) -> None:
        self.rig = Rig(settings, panel)
        self.state = self._stored_state() or PhysicalState(
            lens_steps=settings.drive.start_steps,
            slack_steps=settings.seed % (settings.drive.backlash_steps + 1),
            f_number=self.rig.lens.open_f_number,
        )
        if self.state.focal_length_mm:
            self.rig = self.rig.zoomed(self.state.focal_length_mm)
        if self.state.pose:
            self._stand_at(self.state.pose)

    def devices(self, operator: Operator) -> Devices:
        by_hand = self.rig.settings.drive.by_hand
        focuser = ManualFocuser(operator) if by_hand else self
        head = None if self.rig.settings.head.by_hand else self
        return Devices(
            self, focuser, self, operator, rangefinder=self, focus_by_hand=by_hand, automation=self, head=head
        )

    def imager(self, f_number: float | None = None, lens_steps: float | None = None) -> Imager:
        """At the present aperture and focus, unless others are given."""
        drive, creep_um = self.rig.settings.drive, self.rig.settings.faults.focus_creep_um
        steps = self.state.lens_steps if lens_steps is None else lens_steps
        crept_um = creep_um * self.state.frames
        return self.rig.imager(f_number or self.state.f_number, defocus_um(drive, steps) + crept_um)

    def describe(self) -> CameraInfo:
        f_numbers = f_numbers_from(self.rig.lens.open_f_number)
        rig = self.rig
        filter_from_s = rig.settings.faults.hot_pixel_filter_from_s or None
        return CameraInfo(
            rig.camera_model,
            CAMERA_SERIAL,
            rig.lens_name,
            f_numbers,
            EXPOSURES_S,
            WHOLE_STOP_ISOS,
            100,
            filter_from_s,
        )

    def configure(self, settings: Settings) -> Settings:
        state = self.state
        state.f_number, state.exposure_s, state.iso = (
            _nearest("f-number", settings.f_number or state.f_number, self.describe().f_numbers, power=2),
            _nearest("exposure time", settings.exposure_s or state.exposure_s, EXPOSURES_S),
            _nearest("ISO", settings.iso or state.iso, WHOLE_STOP_ISOS),
        )
        self._store()
        return Settings(state.f_number, state.exposure_s, state.iso, settings.mirror_lock_up)

    def capture(self) -> Capture:
        state, imager = self.state, self.imager()
        state.frames += 1
        self._store()
        return Capture(
            self.rig.dng(imager, state.exposure_s, state.iso, state.frames - 1, state.lit, state.scene),
            ".dng",
        )

    @property
    def facts(self) -> FocuserFacts:
        return FocuserFacts(reports_end_stops=self.rig.settings.drive.reports_end_stops)

    def move(self, steps: int) -> None:
        state, drive = self.state, self.rig.settings.drive
        rng = np.random.default_rng([self.rig.settings.seed, 21, state.moves])
        state.lens_steps, state.slack_steps, met_stop = moved(
            drive, state.lens_steps, state.slack_steps, steps, rng
        )
        state.moves += 1
        self._store()
        if met_stop and drive.reports_end_stops:
            raise TravelLimitError("The focus drive is at its end stop.")

    def on(self) -> None:
        self.state.lit = True
        self._store()

    def off(self) -> None:
        self.state.lit = False
        self._store()

    def distance_mm(self) -> float:
        return float(round(self.rig.view.distance_mm))

    def set_focal_length(self, focal_length_mm: float) -> None:
        self.rig, self.state.focal_length_mm = self.rig.zoomed(focal_length_mm), focal_length_mm
        self.state.pose = self.state.pose and self.rig.settings.pose
        self.show_scene(None)

    def turn_ring(self, steps: int) -> None:
        state, drive = self.state, self.rig.settings.drive
        turned_steps = steps * self._hand_gains(1)[0]
        state.lens_steps = min(
            max(state.lens_steps + turned_steps, drive.near_stop_steps), drive.far_stop_steps
        )
        self._store()

    def move_camera(self, moves: CameraMoves) -> None:
        made = CameraMoves(
            *(one * gain for one, gain in zip(astuple(moves), self._hand_gains(6), strict=True))
        )
        self._move_to(self.rig.view.moved(made))

    def point(self, pan_deg: float, tilt_deg: float) -> None:
        head, wanted_deg = self.rig.settings.head, np.array([pan_deg, tilt_deg])
        if np.abs(wanted_deg).max() > head.reach_deg:
            raise TravelLimitError(f"The head turns no farther than {head.reach_deg:g}°.")
        slack_deg = head.backlash_deg / 2
        self._turn_to(
            np.clip(self.rig.settings.pose.turn_deg, wanted_deg - slack_deg, wanted_deg + slack_deg)
        )

    def turn_head(self, right_deg: float, up_deg: float) -> None:
        turn_deg = self.rig.settings.pose.turn_deg + np.multiply([right_deg, up_deg], self._hand_gains(2))
        self._turn_to(turn_deg.clip(-self.rig.settings.head.reach_deg, self.rig.settings.head.reach_deg))

    def _turn_to(self, turn_deg: Array) -> None:
        self.rig = self.rig.turned(tuple(turn_deg.tolist()))
        self.state.pose = self.rig.settings.pose
        self._store()

    def _move_to(self, pose: CameraPose) -> None:
        self.state.pose = pose
        self._stand_at(pose)
        self._store()

    def _hand_gains(self, count: int) -> list[float]:
        hand, rng = (
            self.rig.settings.hand,
            np.random.default_rng([self.rig.settings.seed, 22, self.state.moves]),
        )
        self.state.moves += 1
        return (np.exp(rng.normal(0, hand.error, count)) * (not hand.idle)).tolist()

    def _stand_at(self, pose: CameraPose) -> None:
        self.rig = Rig(self.rig.settings.model_copy(update={"pose": pose}), self.rig.panel)

    def show_scene(self, number: int | None) -> None:
        self.state.scene = number
        self._store()

    def _stored_state(self) -> PhysicalState | None:
        path = self.rig.settings.state_file
        if path is None or not path.exists():
            return None
        try:
            return PhysicalState.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(
                f"{path} is not a version 1 state file of the simulated bench. Give state_file another path."
            ) from None

    def _store(self) -> None:
        if self.rig.settings.state_file:
            write_atomically(self.rig.settings.state_file, self.state.model_dump_json())


def simulated_devices(settings: Simulation, panel: Panel, operator: Operator) -> Devices:
    return SimulatedBench(settings, panel).devices(operator)


def _nearest(name: str, wanted: Number, offered: Sequence[Number], power: int = 1) -> Number:
    nearest = min(offered, key=lambda choice: abs(math.log(choice / wanted)))
    if not exposure_stands_for(nearest**power, wanted**power):
        raise DeviceError(f"The simulated camera offers no {name} of {wanted:g}; the nearest is {nearest:g}.")
    return nearest
