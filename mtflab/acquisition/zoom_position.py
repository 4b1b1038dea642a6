"""Everything that a run takes at one focal length."""

import functools
from collections.abc import Sequence
from typing import Protocol as Interface

from mtflab.acquisition.aperture_frames import ApertureFrames
from mtflab.acquisition.apertures import chosen_among, match_apertures
from mtflab.acquisition.photos import PhotoSession
from mtflab.acquisition.placement import CameraPlacement
from mtflab.acquisition.reticle.tour import Tour
from mtflab.acquisition.session import Session
from mtflab.acquisition.setup import Setup
from mtflab.acquisition.shutter import retrying
from mtflab.core.errors import InputError
from mtflab.core.units import parse_f_number
from mtflab.results.result import Measurement
from mtflab.runs.reading import Run
from mtflab.runs.records import Setting, apertures_id, open_aperture_id

_NO_MOTOR_ID = "no-motor"
_WIDEST_QUESTION = "The camera cannot read the lens's apertures. What is the widest on its ring?"


class Analyst(Interface):
    def begin(self, run: Run, setting: Setting) -> None:
        """A setting has all its frames. Returns at once."""
        ...

    def so_far(self, run: Run, setting: Setting) -> Measurement | None:
        """For the stop rule, which waits for it. None if the frames do not yet give one."""
        ...

    def short_ends(self, run: Run, settings: Sequence[Setting]) -> list[int]:
        """Of a sweep from near to far: 1 or -1 if some of the field is sharpest beyond that end."""
        ...


class ZoomPosition:
    """`focal_length_mm` is as the protocol lists it, and None for a prime."""

    def __init__(self, session: Session, focal_length_mm: float | None) -> None:
        self._session, self._focal_length_mm = session, focal_length_mm
        self._placement = CameraPlacement(session, focal_length_mm, lambda: self._tour)

    @property
    def is_begun(self) -> bool:
        """Until then its apertures are unknown, since zooming can change the widest."""
        return self._session.decided(apertures_id(self._focal_length_mm)) is not None

    @property
    def is_finished(self) -> bool:
        return self.is_begun and self._photographs.is_finished and not self.unfinished_setups

    @property
    def unfinished_setups(self) -> list[Setup]:
        return [setup for setup in self.setups if not setup.is_finished]

    @functools.cached_property
    def setups(self) -> list[Setup]:
        session, apertures = self._session, self._apertures
        groups = [[one] for one in apertures] if session.protocol.focus.each_aperture else [apertures]
        swept = self._swept_f_numbers()
        return [
            Setup(session, self._placement, group, [one for one in group if one.f_number in swept])
            for group in groups
        ]

    def hand_over_finished(self, analyst: Analyst) -> None:
        for aperture in self._apertures if self.is_begun else ():
            if aperture.is_finished:
                analyst.begin(self._session.run, aperture.records)

    def face_panel(self) -> None:
        self._placement.zoom()
        self._photographs.return_to_panel()
        retrying(self._session.devices.lamp.on, self._session.progress)
        if self._tour:
            self._tour.centre(must_be_seen=False)

    def measure(self, analyst: Analyst) -> None:
        """Whatever is still missing."""
        self.face_panel()
        for setup in self.unfinished_setups:
            self._measure_apertures(setup, analyst)
        if not self._photographs.is_finished:
            self.setups[-1].regain_focus()
            self._photographs.take()

    @functools.cached_property
    def _apertures(self) -> list[ApertureFrames]:
        f_numbers = self._session.decide(apertures_id(self._focal_length_mm), self._choose_apertures)
        return [ApertureFrames(self._session, self._focal_length_mm, f_number) for f_number in f_numbers]

    @functools.cached_property
    def _photographs(self) -> PhotoSession:
        return PhotoSession(self._session, self._apertures)

    @functools.cached_property
    def _tour(self) -> Tour | None:
        if self._session.protocol.target != "reticle":
            return None
        return Tour(self._session, min(self._apertures, key=lambda one: one.f_number))

    def _measure_apertures(self, setup: Setup, analyst: Analyst) -> None:
        session = self._session

        def take(*apertures: ApertureFrames) -> None:
            for aperture in apertures:
                aperture.take(lambda records: analyst.so_far(session.run, records))
            if self._tour:
                self._tour.take(apertures)
            for aperture in apertures:
                analyst.begin(session.run, aperture.records)
            self._placement.watch_distance()

        setup.prepare()
        self._placement.watch_distance()
        unfinished = [aperture for aperture in setup.apertures if not aperture.is_finished]
        if self._tour and session.camera.f_numbers and unfinished:
            take(*unfinished)  # one tour serves every aperture that the camera can set
        else:
            for aperture in unfinished:
                take(aperture)
        setup.repeat_first()
        setup.sweep(take, lambda settings: analyst.short_ends(session.run, settings))

    def _swept_f_numbers(self) -> list[float]:
        session = self._session
        if not (sweep := session.protocol.sweep):
            return []
        if sweep.optional and session.decide(_NO_MOTOR_ID, lambda: session.devices.focus_by_hand):
            session.note(
                "The focus is not swept, since this bench has no focus motor. So tilt is not measured."
            )
            return []
        return chosen_among([one.f_number for one in self._apertures], sweep.apertures)

    def _choose_apertures(self) -> list[float]:
        session = self._session
        wanted, offered = session.protocol.apertures, session.camera.f_numbers
        numbers = [aperture for aperture in wanted if not isinstance(aperture, str)]
        needs_asking = not offered and len(numbers) < len(wanted)
        widest = self._ask_widest() if needs_asking else min(offered or numbers)
        matched = match_apertures(wanted, offered, widest)
        for note in matched.notes:
            session.note(note, self._focal_length_mm)
        if offered or needs_asking:
            session.record(open_aperture_id(self._focal_length_mm), widest)
        return matched.f_numbers

    def _ask_widest(self) -> float:
        operator = self._session.devices.operator
        for _ in range(2):
            try:
                return parse_f_number(operator.ask(_WIDEST_QUESTION))
            except InputError as error:
                self._session.progress.note(str(error))
        return parse_f_number(operator.ask(_WIDEST_QUESTION))
