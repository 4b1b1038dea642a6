"""Ordinary photographs at the bench's focus, for an estimate to set beside the measurement."""

from mtflab.acquisition.aperture_frames import ApertureFrames
from mtflab.acquisition.apertures import chosen_among
from mtflab.acquisition.exposure import Trial, frame_level, longest_within, seek_exposure
from mtflab.acquisition.session import Session
from mtflab.acquisition.steps import Step
from mtflab.frames.frame import Frame
from mtflab.runs.records import zoom_prefix

# A few highlights may clip: the estimator passes over their patches.
_HIGHLIGHT_QUANTILE = 0.98
_HIGHLIGHT_LEVEL = 0.6
_LEAST_PROBE_LEVEL = 0.02
_INDOOR_S_PER_F_NUMBER2 = 1 / 250  # at ISO 100


class PhotoSession:
    def __init__(self, session: Session, apertures: list[ApertureFrames]) -> None:
        self._session, self._settings = session, session.protocol.photos
        self._focal_length_mm = apertures[0].focal_length_mm
        self._prefix = f"{zoom_prefix(self._focal_length_mm)}photo/"
        self._f_numbers = chosen_among([one.f_number for one in apertures], self._settings.apertures)
        self._s_per_f_number2 = _INDOOR_S_PER_F_NUMBER2 * 100 / session.protocol.iso

    @property
    def is_finished(self) -> bool:
        return not any(self._missing(number) for number in range(1, self._settings.count + 1))

    def return_to_panel(self) -> None:
        """After an interruption, the camera may still face a scene."""
        if self._session.decided(f"{self._prefix}begun"):
            name = self._session.target.name
            self._show(None, f"Point the camera at the {name} again, so that its focus can be confirmed.")

    def take(self) -> None:
        session, count = self._session, self._settings.count
        session.decide(f"{self._prefix}begun", lambda: True)
        for number in range(1, count + 1):
            if f_numbers := self._missing(number):
                self._show(
                    number,
                    f"Photograph {number} of {count}: without touching focus or zoom, point the camera at a "
                    f"new scene, rich in detail and as far away as the {session.target.name} appeared.",
                )
                self._meter(number, f_numbers[0])
            for f_number in f_numbers:
                exposure_s = longest_within(session.offered_exposures_s, self._s_per_f_number2 * f_number**2)
                session.shutter.release(
                    Step(
                        self._step_id(number, f_number), "photo", f_number, exposure_s, self._focal_length_mm
                    )
                )

    def _step_id(self, number: int, f_number: float) -> str:
        return f"{self._prefix}{number:03d}/f{f_number:g}/1"

    def _missing(self, number: int) -> list[float]:
        taken = self._session.run.step_ids
        return [f_number for f_number in self._f_numbers if self._step_id(number, f_number) not in taken]

    def _show(self, number: int | None, instruction: str) -> None:
        devices = self._session.devices
        if devices.automation:
            devices.automation.show_scene(number)
        else:
            devices.operator.instruct(instruction)

    def _meter(self, number: int, f_number: float) -> None:
        def attempt(exposure_s: float) -> Trial[Frame]:
            step = Step(
                f"{self._prefix}{number:03d}/probe", "probe", f_number, exposure_s, self._focal_length_mm
            )
            frame = self._session.shutter.look(step)
            return Trial(exposure_s, frame_level(frame, _HIGHLIGHT_QUANTILE), frame)

        first_s = self._s_per_f_number2 * f_number**2 / 2
        trial = seek_exposure(attempt, self._session.offered_exposures_s, first_s, _LEAST_PROBE_LEVEL, 0.3)
        self._s_per_f_number2 = trial.exposure_s * _HIGHLIGHT_LEVEL / max(trial.level, 1e-3) / f_number**2
