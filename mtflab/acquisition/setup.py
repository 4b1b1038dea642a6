"""The focus that some apertures share, and the checks that it and the framing have held."""

from contextlib import suppress
from dataclasses import asdict

from mtflab.acquisition.aperture_frames import ApertureFrames
from mtflab.acquisition.comparison import FrameChange, ZoneSpots, smooth_difference
from mtflab.acquisition.exposure import PanelNotSeenError
from mtflab.acquisition.focus.autofocus import (
    autofocus,
    coarse_doubt,
    focus_curve,
    focus_search,
    off_peak_note,
)
from mtflab.acquisition.focus.failures import FocusError
from mtflab.acquisition.focus.meter import FocusMeter, focus_meter
from mtflab.acquisition.focus.regaining import walk_until
from mtflab.acquisition.focus.search import FocusSearch
from mtflab.acquisition.placement import CameraPlacement
from mtflab.acquisition.session import Session
from mtflab.acquisition.steps import is_turned_away
from mtflab.acquisition.sweep_frames import ShortEnds, SweepFrames, Take
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import MtflabError
from mtflab.frames.decode import read_frame
from mtflab.frames.frame import Frame
from mtflab.runs.records import Decision, FocusRecord, FrameRecord

_REFERENCE_ROUNDS = 2
_SETTING_UP_ROLES = ("focus", "align", "check")
_SAME_FOCUS_MTF = 0.008


class LensUnconfirmedError(MtflabError):
    """The mounted lens does not give the stored frames again. The message reads on from `because`."""


class Setup:
    """Frames are only ever added to an aperture under the focus and framing of its earlier ones."""

    def __init__(
        self,
        session: Session,
        placement: CameraPlacement,
        apertures: list[ApertureFrames],
        swept: list[ApertureFrames],
    ) -> None:
        self._session, self._protocol, self._placement = session, session.protocol, placement
        self.apertures = apertures
        self._widest = min(apertures, key=lambda aperture: aperture.f_number)
        self._focal_length_mm = self._widest.focal_length_mm
        self._name = (
            f"{self._widest.prefix[:-1]}-setup"  # outside the aperture, so that it outlasts its frames
        )
        self._sweep = SweepFrames(session, swept, f"{self._name}/sweep")
        self._search: FocusSearch | None = None  # while its last frame is where the lens stands
        self.is_prepared = False

    @property
    def is_finished(self) -> bool:
        repeated = (
            not self._protocol.repeat_first or self._session.decided(f"{self._name}/repeat") is not None
        )
        return (
            repeated and all(aperture.is_finished for aperture in self.apertures) and self._sweep.is_finished
        )

    @property
    def has_frames(self) -> bool:
        return any(aperture.records for aperture in self.apertures)

    @property
    def has_current_frames(self) -> bool:
        return bool(self._current_frames())

    def confirm_lens(self) -> None:
        """Raises `LensUnconfirmedError` unless the lens, refocused if need be, gives these frames again."""
        self._confirm([frame for aperture in self.apertures for frame in aperture.records])

    def prepare(self) -> None:
        """Focus and align, or confirm that the bench is as the frames so far left it."""
        session = self._session
        current = self._current_frames()
        for aperture in self.apertures:
            if not aperture.is_finished and not set(map(_file, aperture.records)) <= set(map(_file, current)):
                self._take_again(aperture, "the bench has been set up again since its first frames")
        if not (current := self._current_frames()):
            session.withdraw(f"{self._name}/", "No frame confirms this focus and framing.")
            self._set_up(self._focus())
        elif reason := self._confirm(current):
            for aperture in self.apertures:
                if not aperture.is_finished:
                    self._take_again(aperture, reason)
            if any(aperture.records for aperture in self.apertures):
                text = f"The run was interrupted and {reason}, so its apertures do not all share one setup."
                session.note(text, self._focal_length_mm)
            self._set_up(None)
        self.is_prepared = True

    def regain_focus(self) -> None:
        """For photographs, which need the focus of the panel frames but not their framing."""
        if not self.is_prepared and (current := self._current_frames()):
            change = self._change_after_refocusing(current)
            if change is None or change.mtf:
                self._doubt(Doubt(Code.PHOTO_FOCUS_UNCONFIRMED))

    def repeat_first(self) -> None:
        """The first exposure once more, which shows whether focus or zoom crept during the rest."""
        if not self._protocol.repeat_first or self._session.decided(f"{self._name}/repeat") is not None:
            return
        current, change = self._current_frames(), None
        try:
            change = self._change_since(current) if current else None
            doubts = _creep_doubts(change) if change else [Doubt(Code.CREEP_UNCHECKED)]
        except PanelNotSeenError:
            doubts = [Doubt(Code.PANEL_LOST)]
        for doubt in doubts:
            self._doubt(doubt)
        self._session.record(f"{self._name}/repeat", change._asdict() if change else {})

    def sweep(self, take: Take, short_ends: ShortEnds) -> None:
        """Through focus, and back to the focus of the panel frames."""
        session, settings = self._session, self._protocol.focus
        if self._sweep.is_finished:
            return
        self._sweep.withdraw()
        by_hand = session.devices.focus_by_hand
        if by_hand:
            session.progress.note("Now the focus is swept. Turn as asked: the frames show how far you went.")
        if self._search is None or self._search.drive.by_hand != by_hand:
            self._search = focus_search(self._meter(), session.devices, settings, session.progress, by_hand)
            self._search.begin_here()
        search, current = self._search, self._current_frames()
        anchor, move = len(search.sights) - 1, None
        if self._sweep.is_in_steps:
            move = self._sweep.take_by_steps(search, take)
            if not (current and (change := self._change_since(current)) and change.mtf):
                return
        else:
            self._sweep.take_by_frames(search, take, short_ends)
        if by_hand and not (self._protocol.photos.count or settings.mode == "keep"):
            return  # nothing more is taken at this focus, so the operator is spared the way back
        search.renew(settings.most_frames)
        with suppress(FocusError):
            if move:
                search.look_after(move)
            search.return_to(anchor)
        # Only photographs are still to be taken at this focus, and to match it exactly can cost many frames.
        if (
            self._protocol.photos.count
            and current
            and (change := self._change_after_walking(current))
            and change.mtf
        ):
            self._doubt(Doubt(Code.STEPS_LOST, {"mtf": change.mtf}, of_sweep=True))
            self.is_prepared = False

    def _doubt(self, doubt: Doubt) -> None:
        self._session.doubt(doubt, self._focal_length_mm, f"{self._name}/doubt")

    def _current_frames(self) -> list[FrameRecord]:
        """The panel frames since the bench was last set up."""
        frames: list[FrameRecord] = []
        standing = {_file(frame) for aperture in self.apertures for frame in aperture.records}
        for entry in reversed(self._session.run.entries):
            if isinstance(entry, Decision) and entry.step_id == f"{self._name}/ready":
                return frames[::-1]
            if isinstance(entry, FrameRecord) and entry.file in standing:
                frames.append(entry)
        return []

    def _take_again(self, aperture: ApertureFrames, reason: str) -> None:
        if aperture.records:
            text = f"{len(aperture.records)} frames at {aperture.name} were taken again, because {reason}."
            self._session.note(text, self._focal_length_mm)
        self._session.withdraw(aperture.prefix, f"Taken again, because {reason}.")

    def _confirm(self, current: list[FrameRecord]) -> str | None:
        """Why new frames cannot join `current`, although the lens is the same. None if they can."""
        change = self._change_after_refocusing([*self._witness(current), *current])
        if change is None:
            reason = "no stored frame could confirm the focus"
            lasting = {frame.file for frame in self._session.run.frames if frame.role == "panel"}
            if lasting <= {one.file for a in self.apertures if not a.is_finished for one in a.records}:
                return reason  # nothing of the earlier lens will be left
            raise LensUnconfirmedError(reason)
        if change.mtf:
            raise LensUnconfirmedError("the lens did not give its earlier sharpness again, even refocused")
        if change.reframed:
            return "the framing had changed"
        self._session.progress.note("Focus and framing are those of the stored frames.")
        return None

    def _witness(self, current: list[FrameRecord]) -> list[FrameRecord]:
        """Stopped down, all copies are alike. Until the widest has frames, that of the setting up serves."""
        run, widest, last = self._session.run, self._widest, None
        if any(frame.f_number == widest.f_number for frame in current):
            return []
        witness: list[FrameRecord] = []
        for entry in run.entries:
            if isinstance(entry, FrameRecord) and entry.role in _SETTING_UP_ROLES:
                is_ours = (entry.focal_length_mm, entry.f_number) == (self._focal_length_mm, widest.f_number)
                last = entry if is_ours else last
            elif isinstance(entry, Decision) and entry.step_id == f"{self._name}/ready":
                witness, last = [last] if last else [], None
        return [frame for frame in witness if not run.damaged_files(frame)]

    def _change_after_refocusing(self, current: list[FrameRecord]) -> FrameChange | None:
        try:
            change = self._change_since(current)
        except PanelNotSeenError:  # a lens that lost its power may be far from focus
            if self._protocol.focus.mode == "keep":
                raise
            change = None
        if change and not change.mtf:
            return change
        if self._protocol.focus.mode != "keep":
            text = "The focus was not that of the stored frames when the run resumed, so it was found again."
            self._session.note(text, self._focal_length_mm)
            self._focus()
            return self._change_after_walking(current)
        if change:
            raise MtflabError(
                f"The focus has changed since the run stopped: MTF differs by {change.mtf:+.2f}, and the "
                "protocol does not refocus. Check that it is the same lens, and refocus, for example with "
                "`mtflab focus`."
            )
        return None

    def _change_after_walking(self, current: list[FrameRecord]) -> FrameChange | None:
        """Where the frames differ although the lens is about in focus, it creeps on until they match."""
        change, found = self._change_since(current), self._reference(current)
        if not (change and change.mtf and self._search and found and found[0] is self._widest):
            return change
        reference = found[2][0]

        def matches(frame: Frame) -> bool:
            nonlocal change
            # Among many tries, another lens would sooner or later pass the zones' test. This one is keener.
            later = self._session.target.survey(frame, reference)
            if later is None or smooth_difference(reference, later) > _SAME_FOCUS_MTF:
                return False
            change = self._change_since(current)
            return not (change and change.mtf)

        walk_until(self._search, matches)
        return change

    def _change_since(self, current: list[FrameRecord]) -> FrameChange | None:
        """Takes the first exposure again that shows enough PSFs to compare. None if there is none."""
        if (found := self._reference(current)) is None:
            return None
        aperture, records, references = found
        change = self._least_change(references, aperture.look("check", records[0].exposure_s))
        if change.mtf:  # either frame may be shaken, so a second pair must agree
            references += self._surveys(records[1:_REFERENCE_ROUNDS])
            change = self._least_change(references, aperture.look("check", records[0].exposure_s))
        return change

    def _reference(
        self, current: list[FrameRecord]
    ) -> tuple[ApertureFrames, list[FrameRecord], list[ZoneSpots]] | None:
        """The widest aperture comes first, since it feels a change of focus or of lens the most."""
        current = [frame for frame in current if not is_turned_away(frame.step_id)]
        for f_number, exposure_s in sorted({(frame.f_number or 0, frame.exposure_s) for frame in current}):
            aperture = next(one for one in self.apertures if one.f_number == f_number)
            records = [one for one in current if (one.f_number, one.exposure_s) == (f_number, exposure_s)]
            if references := self._surveys(records[:1]):
                return aperture, records, references
        return None

    def _surveys(self, records: list[FrameRecord]) -> list[ZoneSpots]:
        run = self._session.run
        found = (
            self._session.target.survey(read_frame(run.path(record), run.header.pitch_um))
            for record in records
        )
        return [one for one in found if one and one.is_readable]

    def _focus(self) -> Frame | None:
        """Gives the frame that confirms the focus."""
        session, settings = self._session, self._protocol.focus
        if settings.mode == "keep":
            return None
        meter = self._meter()
        self._search = autofocus(meter, session.devices, settings, session.progress)
        curve, step_id = focus_curve(self._search), f"{self._name}/focus"
        session.writer.append(
            FocusRecord(step_id=step_id, focal_length_mm=self._focal_length_mm, curve=asdict(curve))
        )
        session.progress.note(curve.remaining)
        if doubt := coarse_doubt(curve):
            self._doubt(doubt)
        if note := off_peak_note(curve):
            session.note(note, self._focal_length_mm)
        return meter.last and meter.last.frame

    def _meter(self) -> FocusMeter:
        session, prefix = self._session, f"{self._name}/"
        return focus_meter(
            session.shutter,
            session.camera,
            self._protocol,
            session.target,
            self._widest.f_number,
            prefix,
            self._focal_length_mm,
        )

    def _set_up(self, frame_in_focus: Frame | None) -> None:
        self._placement.check(frame_in_focus, lambda: self._widest.probe("align").frame, self._focus)
        self._session.record(f"{self._name}/ready", True)

    def _least_change(self, references: list[ZoneSpots], frame: Frame) -> FrameChange:
        target = self._session.target
        changes = [target.compare(one, later) for one in references if (later := target.survey(frame, one))]
        if not changes:
            raise PanelNotSeenError(target.name)
        return min(changes, key=lambda change: abs(change.mtf))


def _file(frame: FrameRecord) -> str:
    return frame.file


def _creep_doubts(change: FrameChange) -> list[Doubt]:
    doubts = [Doubt(Code.FOCUS_CREPT, {"mtf": change.mtf})] if change.mtf else []
    return doubts + ([Doubt(Code.SCALE_CREPT, {"scale": change.scale})] if change.rescaled else [])
