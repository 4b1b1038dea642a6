"""Everything that is taken at one aperture: probe, bracket, darks and the panel frames themselves."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from mtflab.acquisition.bracket import WELL_EXPOSED_PEAK, Probe
from mtflab.acquisition.exposure import first_guess_s
from mtflab.acquisition.session import Session
from mtflab.acquisition.shutter import retrying
from mtflab.acquisition.steps import POINTING_MARK, Step, aperture_prefix, dark_step, numbered
from mtflab.acquisition.stop_rule import FEWEST_ROUNDS, mean_sd, rounds_needed
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import DeviceError
from mtflab.core.margins import margin
from mtflab.core.units import format_exposure, format_f_number
from mtflab.frames.frame import Frame
from mtflab.results.result import Measurement
from mtflab.runs.records import Role, Setting, zoom_prefix

_RING_TOLERANCE_STOPS = 0.5
_FAST_LENS_LOSS_STOPS = 0.3  # sensors miss the steepest rays, so the step from below f/2 is short
_FAST_F_NUMBER = 2.0


class ApertureFrames:
    """At nominal focus, or with `focus_steps` at one place of a sweep."""

    def __init__(
        self, session: Session, focal_length_mm: float | None, f_number: float, focus_steps: int = 0
    ) -> None:
        self._session, self._protocol = session, session.protocol
        self.focal_length_mm, self.f_number, self.focus_steps = focal_length_mm, f_number, focus_steps
        self.prefix = aperture_prefix(focal_length_mm, f_number, focus_steps)
        self.name = format_f_number(f_number) + (f" at {focus_steps:+} steps" if focus_steps else "")
        self._role: Role = "sweep" if focus_steps else "panel"
        self.at_hand: tuple[float, Frame] | None = (
            None  # a frame of this setting and its time, to spare a probe
        )

    @property
    def records(self) -> Setting:
        prefix = f"{self.prefix}{self._role}/"
        return tuple(frame for frame in self._session.run.frames if frame.step_id.startswith(prefix))

    @property
    def is_finished(self) -> bool:
        if self._protocol.target != "reticle":
            return self.has_own_frames
        is_toured = self._session.decided(f"{self.prefix}toured")
        return bool(self.has_own_frames and is_toured and not self._broken_pointings())

    @property
    def has_own_frames(self) -> bool:
        """All but those of a reticle's other pointings."""
        exposures_s, rounds = self._session.decided(f"{self.prefix}bracket"), self._rounds()
        if not exposures_s or not rounds:
            return False
        return not self._session.missing(
            self._panel_steps(exposures_s, rounds) + self._dark_steps(exposures_s)
        )

    @property
    def exposures_s(self) -> list[float]:
        """Ascending, once the bracket is chosen."""
        return self._session.decided(f"{self.prefix}bracket")

    @property
    def frames_per_pointing(self) -> int:
        return len(self.pointing_steps(0))

    def pointing_prefix(self, number: int) -> str:
        return f"{self.prefix}{self._role}/{POINTING_MARK}{number:05d}/"

    def pointing_steps(self, number: int) -> list[Step]:
        own = f"{self.prefix}{self._role}/"
        return [
            replace(step, id=step.id.replace(own, self.pointing_prefix(number), 1))
            for step in self._panel_steps(self.exposures_s, self._rounds() or 1)
        ]

    def take_pointing(self, number: int, place_px: complex) -> None:
        self._session.record(f"{self.pointing_prefix(number)}place", [number, place_px.real, place_px.imag])
        for step in self._session.missing(self.pointing_steps(number)):
            self._session.shutter.release(step)

    def pointings_px(self) -> list[complex]:
        """Where the reticle has been. A pointing that lacks a frame is withdrawn."""
        for number in self._broken_pointings():
            self._session.withdraw(self.pointing_prefix(number), "Not all of its frames are there.")
        return [complex(right, down) for _, right, down in self._pointings()]

    def end_tour(self, doubt: Doubt | None) -> None:
        self._session.withdraw(f"{self.prefix}toured", "The reticle was taken round again.")
        if doubt:
            self._session.doubt(doubt, self.focal_length_mm, f"{self.prefix}toured/doubt")
        self._session.record(f"{self.prefix}toured", True)

    def _pointings(self) -> list[list[Any]]:
        prefix = f"{self.prefix}{self._role}/{POINTING_MARK}"
        return [one.value for name, one in self._session.run.decisions.items() if name.startswith(prefix)]

    def _broken_pointings(self) -> list[int]:
        taken = {record.step_id for record in self.records}
        numbers = (number for number, *_ in self._pointings())
        return [one for one in numbers if not {step.id for step in self.pointing_steps(one)} <= taken]

    def look(self, role: Role, exposure_s: float) -> Frame:
        return self._session.shutter.look(self._step(role, exposure_s))

    def probe(self, role: Role = "probe") -> Probe:
        """A protocol that lists its exposures gets no frame at any other."""
        offered_s = self._protocol.exposures or self._unfiltered_exposures_s()
        if self.at_hand and self.at_hand[0] in offered_s:
            (first_s, frame), self.at_hand = self.at_hand, None
            return self._session.target.probe(
                lambda time_s: frame if time_s == first_s else self.look(role, time_s), offered_s, first_s
            )
        return self._session.target.probe(
            lambda exposure_s: self.look(role, exposure_s), offered_s, self._first_guess_s()
        )

    def take(self, measure: Callable[[Setting], Measurement | None]) -> None:
        """Whatever is still missing. `measure` serves the stop rule."""
        session = self._session
        probe = None if session.camera.f_numbers else self._check_ring()
        exposures_s = session.decide(f"{self.prefix}bracket", lambda: self._choose_bracket(probe))
        self._take_darks(exposures_s)
        most = self._rounds() or self._protocol.frames
        session.check_room(len(session.missing(self._panel_steps(exposures_s, self._rounds() or 1))))
        description = f"{self.name}: {', '.join(map(format_exposure, exposures_s))}"
        with session.progress.task(
            description, len(session.missing(self._panel_steps(exposures_s, most)))
        ) as advance:
            rounds = self._rounds() or min(
                max(FEWEST_ROUNDS, -(-len(self.records) // len(exposures_s))), most
            )
            sds = {}
            while True:
                for step in session.missing(self._panel_steps(exposures_s, rounds)):
                    session.shutter.release(step)
                    advance(1)
                if self._rounds():
                    return
                sds[rounds] = mean_sd(measure(self.records), self._protocol.analysis.frequencies)
                rounds = self._apply_stop_rule(sds)

    def _step(self, role: Role, exposure_s: float, suffix: str = "") -> Step:
        step_id = f"{self.prefix}{role}{suffix}"
        return Step(step_id, role, self.f_number, exposure_s, self.focal_length_mm, self.focus_steps)

    def _rounds(self) -> int | None:
        """Frames of each exposure; None while the stop rule has not decided."""
        if self.focus_steps and self._protocol.sweep:
            return self._protocol.sweep.frames
        if self._protocol.stop_at_sd is None:
            return self._protocol.frames
        return self._session.decided(f"{self.prefix}rounds")

    def _panel_steps(self, exposures_s: list[float], rounds: int) -> list[Step]:
        """In rounds, so that drift falls on all exposures alike, unless each change is a prompt."""
        pairs = [(number, exposure_s) for number in range(1, rounds + 1) for exposure_s in exposures_s]
        if not self._session.camera.exposures_s:
            pairs.sort(key=lambda pair: pair[1])
        return [self._step(self._role, time, f"/{numbered(time, number)}") for number, time in pairs]

    def _dark_steps(self, exposures_s: list[float]) -> list[Step]:
        numbers = range(1, self._protocol.dark_frames + 1)
        return [
            dark_step(self.f_number, exposure_s, number) for exposure_s in exposures_s for number in numbers
        ]

    def _apply_stop_rule(self, sds: dict[int, float]) -> int:
        target_sd, most = self._protocol.stop_at_sd, self._protocol.frames
        assert target_sd
        rounds, needed = max(sds), rounds_needed(sds, target_sd)
        if rounds < min(needed, most):
            return min(needed, most)
        reached = margin([sds[rounds]], 3)
        outcome = (
            f"{self.name}: stopped after {rounds} frames of each exposure, at a mean margin of {reached}"
        )
        if sds[rounds] <= target_sd:
            self._session.note(f"{outcome}.", self.focal_length_mm)
        elif needed > rounds:
            facts = {"rounds": rounds, "sd": sds[rounds], "target_sd": target_sd}
            self._doubt(Doubt(Code.SD_NOT_REACHED, facts, self.f_number))
        else:
            asked = margin([target_sd], 3)
            text = f"{outcome}. More frames would hardly bring that nearer to the {asked} asked for."
            self._session.note(text, self.focal_length_mm)
        self._session.record(f"{self.prefix}rounds", rounds)
        return rounds

    def _first_guess_s(self) -> float:
        """From the latest bracket, or else the latest frame of the focus search, scaled to this aperture."""
        for frame in reversed(self._session.run.frames):
            if frame.role in ("probe", "focus", "align") and frame.f_number:
                # Stopping down concentrates the light, and the corners can be sharper than the centre.
                margin = 1.0 if frame.f_number == self.f_number else 0.5
                return margin * frame.exposure_s * (self.f_number / frame.f_number) ** 2
        return first_guess_s(self.f_number, self._protocol.iso)

    def _choose_bracket(self, probe: Probe | None) -> list[float]:
        if self._protocol.exposures:
            return sorted(self._protocol.exposures)
        bracket = self._session.target.bracket(probe or self.probe(), self._unfiltered_exposures_s())
        if bracket.faintest_peak < WELL_EXPOSED_PEAK / 2:
            is_capped = self._unfiltered_exposures_s() != self._session.offered_exposures_s
            cure = (
                ", as the camera filters longer exposures. A brighter lamp"
                if is_capped
                else ". A brighter lamp or a longer longest_exposure"
            )
            self._session.note(
                f"{self.name}: the faintest {self._session.target.marks} reach only "
                f"{bracket.faintest_peak:.1%} of full scale at "
                f"{format_exposure(bracket.exposures_s[-1])}{cure} would lower their noise.",
                self.focal_length_mm,
            )
        if self.focus_steps and self._protocol.target == "reticle":
            # Only the centre has been seen, and another place may be in focus here.
            in_focus_s = ApertureFrames(self._session, self.focal_length_mm, self.f_number).exposures_s[0]
            return [in_focus_s, *(one for one in bracket.exposures_s if one > 2 * in_focus_s)]
        return bracket.exposures_s

    def _unfiltered_exposures_s(self) -> list[float]:
        """A hot-pixel filter would cut the top off every PSF."""
        offered_s, from_s = self._session.offered_exposures_s, self._session.camera.hot_pixel_filter_from_s
        return [time for time in offered_s if not from_s or time < 0.99 * from_s] or offered_s[:1]

    def _take_darks(self, exposures_s: list[float]) -> None:
        session = self._session
        if not (steps := session.missing(self._dark_steps(exposures_s))):
            return
        retrying(session.devices.lamp.off, session.progress)
        # Not yet a dark frame: a crash must not leave one in the journal that nobody has looked at.
        if session.target.is_lit(self.look("check", steps[-1].exposure_s)):
            raise DeviceError(
                f"The {session.target.name} is still lit, so no dark frame can be taken. "
                "Check the lamp's switch."
            )
        with session.progress.task("Dark frames", len(steps)) as advance:
            for step in steps:
                session.shutter.release(step)
                advance(1)
        retrying(session.devices.lamp.on, session.progress)

    def _check_ring(self) -> Probe:
        """A ring turned by hand leaves no trace in EXIF, but the light must follow the f-number."""
        session = self._session
        while True:
            probe = self.probe()
            if (light := session.target.light(probe.frame)) is None:
                self._doubt(Doubt(Code.APERTURE_UNCHECKED, f_number=self.f_number))
                return probe
            rate = light / probe.exposure_s
            step_id = f"{zoom_prefix(self.focal_length_mm)}brightness"
            first_f_number, first_rate = session.decide(step_id, partial(list, (self.f_number, rate)))
            seen = math.log2(first_rate / rate)
            if ring_agrees(first_f_number, self.f_number, seen):
                return probe
            facts = {"first": first_f_number, "seen": float(f"{first_f_number * 2 ** (seen / 2):.2g}")}
            doubt = Doubt(Code.WRONG_APERTURE, facts, self.f_number, of_sweep=bool(self.focus_steps))
            question = f"{doubt.finding} Set the ring to {self.name} and retry, or accept it as it is?"
            if session.devices.operator.ask(question, ("retry", "accept")) == "accept":
                self._doubt(doubt)
                return probe

    def _doubt(self, doubt: Doubt) -> None:
        self._session.doubt(doubt, self.focal_length_mm, f"{self.prefix}doubt")


def ring_agrees(first_f_number: float, f_number: float, darker_stops: float) -> bool:
    expected = 2 * math.log2(f_number / first_f_number)
    # A small change must still be told from none.
    tolerance = min(_RING_TOLERANCE_STOPS, 0.7 * abs(expected)) if expected else _RING_TOLERANCE_STOPS
    loss = 0.0
    if min(first_f_number, f_number) < _FAST_F_NUMBER:
        loss = math.copysign(min(_FAST_LENS_LOSS_STOPS, 0.2 * abs(expected)), expected)
    return min(abs(darker_stops - expected), abs(darker_stops - expected + loss)) <= tolerance
