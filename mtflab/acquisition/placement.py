"""Where the camera stands for one focal length: zoom, alignment and distance."""

from collections.abc import Callable

from mtflab.acquisition.alignment import Alignment, check_alignment
from mtflab.acquisition.pixel_grid import pixel_grid_doubt
from mtflab.acquisition.reticle.sighting import sight_reticle
from mtflab.acquisition.reticle.tour import Tour
from mtflab.acquisition.session import Session
from mtflab.acquisition.shutter import retrying
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import DeviceError, MtflabError
from mtflab.core.matching import focal_length_stands_for
from mtflab.frames.frame import Frame
from mtflab.runs.records import DistanceRecord, zoom_prefix

# Rangefinders scatter by a few millimetres.
_SAME_DISTANCE_MM = 6.0
_SAME_DISTANCE_SHARE = 0.001


class CameraPlacement:
    def __init__(
        self, session: Session, focal_length_mm: float | None, tour: Callable[[], Tour | None]
    ) -> None:
        """`tour` is a reticle's. It is asked for only after zooming, which can change the apertures."""
        self._session, self._focal_length_mm, self._tour = session, focal_length_mm, tour
        self._distance_id = f"{zoom_prefix(focal_length_mm)}distance"
        self._is_checked = False
        self._alignment: Alignment | None = None  # at the last look

    def zoom(self) -> None:
        devices, focal_length_mm = self._session.devices, self._focal_length_mm
        if focal_length_mm is None or focal_length_mm == self._session.zoomed_to_mm:
            return
        retrying(devices.lamp.on, self._session.progress)  # to frame by
        if devices.automation:
            devices.automation.set_focal_length(focal_length_mm)
        else:
            framing = self._session.target.framing
            devices.operator.instruct(f"Zoom to {focal_length_mm:g} mm, {framing}, and focus roughly.")
        self._session.zoomed_to_mm = focal_length_mm
        self._session.read_camera()

    def check(
        self, frame: Frame | None, look: Callable[[], Frame], focus: Callable[[], Frame | None]
    ) -> None:
        """Has the operator put right what a frame in focus shows to be amiss. Once a session is enough."""
        session = self._session
        if self._is_checked:
            return
        if (tour := self._tour()) and tour.centre():
            frame = focus()
        if session.protocol.check_alignment or self._focal_length_mm:
            complaint, needs_focus = self._complaint(frame or look()), False
            while complaint and self._is_adjusted(complaint):
                if session.devices.automation and self._alignment:
                    session.devices.automation.move_camera(self._alignment.wanted)
                complaint = self._complaint(look())
                needs_focus = True
            if needs_focus:
                focus()
        session.withdraw(self._distance_id, "The camera was placed again.")
        self._is_checked = True

    def watch_distance(self) -> None:
        """The rangefinder only informs, so its failure does not stop a run."""
        session, rangefinder = self._session, self._session.devices.rangefinder
        if rangefinder is None or self._tour():  # once turned, its beam may pass a reticle by
            return
        try:
            distance_mm = retrying(rangefinder.distance_mm, session.progress)
        except DeviceError as error:
            self._doubt(Doubt(Code.DISTANCE_UNCHECKED, {"cause": str(error)}))
            return
        first = session.run.distance(self._focal_length_mm)
        session.writer.append(
            DistanceRecord(
                step_id=self._distance_id,
                focal_length_mm=self._focal_length_mm,
                distance_mm=distance_mm,
                source="the rangefinder",
            )
        )
        if (
            first
            and abs(distance_mm - first.distance_mm) > _SAME_DISTANCE_MM + _SAME_DISTANCE_SHARE * distance_mm
        ):
            facts = {"first_mm": first.distance_mm, "later_mm": distance_mm}
            self._doubt(Doubt(Code.DISTANCE_CHANGED, facts))

    def _is_adjusted(self, complaint: Doubt) -> bool:
        question = f"{complaint.finding} Adjust it and retry, or continue as it is?"
        try:
            answer = self._session.devices.operator.ask(question, ("retry", "continue"))
        except DeviceError:
            raise MtflabError(f"{complaint.finding} `mtflab align` guides the adjustment.") from None
        if answer == "continue":
            self._doubt(complaint)
        return answer == "retry"

    def _complaint(self, frame: Frame) -> Doubt | None:
        wanted_mm, actual_mm = self._focal_length_mm, frame.shot.focal_length_mm
        if wanted_mm and actual_mm and not focal_length_stands_for(actual_mm, wanted_mm):
            return Doubt(Code.WRONG_FOCAL_LENGTH, {"actual_mm": actual_mm, "wanted_mm": wanted_mm})
        session = self._session
        if not session.protocol.check_alignment:
            return None
        if self._tour():  # a reticle has no skew
            if seen := sight_reticle(frame):
                geometry = frame.sensor.geometry
                magnification = seen.spacing_px * geometry.pitch_mm / session.target.spacing_mm
                session.target.check_scale(session.protocol, magnification, geometry.pitch_um)
            return None
        alignment = check_alignment(frame, session.target, None if actual_mm else wanted_mm)
        self._alignment = alignment
        if alignment:
            pitch_um = frame.sensor.geometry.pitch_um
            for note in session.target.check_scale(session.protocol, alignment.pose.magnification, pitch_um):
                session.note(note, self._focal_length_mm)
        no_grid = f"The {session.target.marks} do not form the {session.target.name}'s grid."
        if cause := alignment.doubt if alignment else no_grid:
            self._doubt(Doubt(Code.ALIGNMENT_UNCHECKED, {"cause": cause}))
        if complaint := alignment and alignment.complaint:
            return Doubt(Code.SKEWED, {"complaint": complaint})
        return pixel_grid_doubt(alignment.pose) if alignment else None

    def _doubt(self, doubt: Doubt) -> None:
        self._session.doubt(doubt, self._focal_length_mm, f"{zoom_prefix(self._focal_length_mm)}placing")
