"""The `Camera` interface over libgphoto2."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import takewhile

from mtflab.core.errors import DeviceError
from mtflab.core.progress import Progress
from mtflab.core.units import format_exposure, format_f_number
from mtflab.devices.driver import Context, OpenCamera
from mtflab.devices.drivers.gphoto2 import Gphoto2Driver
from mtflab.devices.errors import FlatBatteryError
from mtflab.devices.exif_check import disagreements
from mtflab.devices.interfaces import CameraInfo, Capture, Settings
from mtflab.devices.libgphoto2 import widgets as labels
from mtflab.devices.libgphoto2.focus import lens_focuser
from mtflab.devices.libgphoto2.plan import LOCK_UP, lock_up, scales_of
from mtflab.devices.libgphoto2.release import ShutterRelease
from mtflab.devices.libgphoto2.session import CameraSession, raise_problems
from mtflab.devices.libgphoto2.widgets import Scale

_TRIES = 3
_UNKNOWN_EXPOSURE_S = 30.0
_SAME_FILE = (
    "The camera sends the very same file at every release. Switch it off and on. If it is libgphoto2's "
    "virtual camera, use a protocol with `focus: keep` and that file's aperture, exposure and ISO."
)
_STAYS_MANUAL = "Check that the mode dial is at M, and that auto ISO and bracketing are off."


@contextmanager
def open_camera(config: Gphoto2Driver, context: Context) -> Iterator[OpenCamera]:
    with closing(CameraSession(config, context)) as session:
        findings = session.prepare()
        raise_problems(findings)
        for finding in findings:
            if finding.status == "warning" and finding.topic != LOCK_UP:  # told when it is asked for
                context.progress.note(str(finding))
        drive, request, motor = session.profile.focus_drive, context.lens_motor_request, None
        if session.plan.drives_focus and drive and request:
            motor = lens_focuser(session, drive, request.step_size)
        yield OpenCamera(TetheredCamera(session, context.progress), motor, session, session.hand_over)


class TetheredCamera:
    def __init__(self, session: CameraSession, progress: Progress) -> None:
        self._session, self._progress = session, progress
        self._shutter = ShutterRelease(session)
        self._scales = session.plan.scales
        self._settings = Settings()
        self._labels: dict[str, str] = {}  # of the exposure settings, by widget

    def describe(self) -> CameraInfo:
        """Reads the lists anew, since they change with the lens and its zoom."""
        profile, connection = self._session.profile, self._session.connection
        connection.link.call("keep_awake")
        names = (labels.MODEL, labels.LENS, labels.BATTERY, *profile.aperture, *profile.shutter, *profile.iso)
        widgets = connection.read_all(names)
        scales = scales_of(widgets, profile)
        if scales.aperture and not profile.lists_own_apertures:
            scales = replace(scales, aperture=self._within_lens(scales.aperture))
        self._scales = scales
        return CameraInfo(
            model=labels.text_of(widgets, labels.MODEL) or connection.detected_as,
            serial=connection.serial,
            lens=labels.lens_name(widgets),
            f_numbers=scales.aperture.values if scales.aperture else (),
            exposures_s=scales.shutter.values if scales.shutter else (),
            isos=tuple(map(int, scales.iso.values)) if scales.iso else (),
            battery_percent=labels.battery_percent(widgets.get(labels.BATTERY)),
            hot_pixel_filter_from_s=profile.hot_pixel_filter_from_s,
        )

    def _within_lens(self, scale: Scale) -> Scale:
        """Find the lens's widest aperture by asking for wider ones and seeing where it stops."""
        current = scale.nearest(scale.current, power=2) if scale.current else None
        wider = [value for value in scale.values if current and value < current]
        if not current or not wider:
            return scale

        def reached(value: float) -> float:
            shown = self._session.set(scale.widget, scale.labels[value]).value
            return labels.label_f_number(shown or "") or current

        widest = reached(wider[0])  # some bodies go as far as they can
        if widest >= current:  # others refuse, so open up a step at a time
            widest = min(takewhile(lambda value: reached(value) == value, reversed(wider)), default=current)
        reached(current)
        return replace(
            scale, labels={value: label for value, label in scale.labels.items() if value >= widest}
        )

    def configure(self, settings: Settings) -> Settings:
        scales, done = self._scales, self._settings
        if settings.iso:
            iso = self._choose(scales.iso, settings.iso, labels.label_iso, lambda value: f"ISO {value:g}")
            self._settings = done = replace(done, iso=int(iso))
        if settings.f_number:
            f_number = self._choose(
                scales.aperture, settings.f_number, labels.label_f_number, format_f_number, 2
            )
            self._settings = done = replace(done, f_number=f_number)
        if settings.exposure_s:
            exposure_s = self._choose(
                scales.shutter, settings.exposure_s, labels.label_exposure_s, format_exposure
            )
            self._settings = done = replace(done, exposure_s=exposure_s)
        if settings.mirror_lock_up != done.mirror_lock_up:
            self._set_lock_up(settings.mirror_lock_up)
            self._settings = replace(done, mirror_lock_up=settings.mirror_lock_up)
        return self._settings

    def _choose(
        self,
        scale: Scale | None,
        wanted: float,
        parse: Callable[[str], float | None],
        show: Callable[[float], str],
        power: int = 1,
    ) -> float:
        if scale is None:
            raise DeviceError(f"The camera does not let mtflab set {show(wanted)}.")
        value = scale.nearest(wanted, power)
        if value is None:
            offered = ", ".join(map(show, scale.values))
            raise DeviceError(f"The camera does not offer {show(wanted)}. It offers: {offered}.")
        for _ in range(_TRIES):  # a Sony steps towards a value, and may overshoot
            shown = self._session.set(scale.widget, scale.labels[value]).value
            if parse(shown or "") == value:
                self._labels[scale.widget] = scale.labels[value]
                return value
        raise DeviceError(
            f"The camera was set to {show(value)} but shows {shown!r}. {_STAYS_MANUAL} "
            "Otherwise the lens or camera cannot reach that value: take it out of the protocol."
        )

    def _set_lock_up(self, wanted: bool) -> None:
        verdict = lock_up(self._session.widgets, self._session.profile)
        change = verdict.change
        if wanted and not verdict.met:
            self._progress.note(str(verdict.finding))
        elif change and not wanted:
            self._session.put_back(change.widget)
        elif change and self._session.set(change.widget, change.value).value != change.value:
            self._progress.note(f"The camera ignored the request for mirror lock-up. {change.rule.fix}")

    def capture(self) -> Capture:
        session, settings = self._session, self._settings
        percent = labels.battery_percent(session.connection.read(labels.BATTERY))
        if percent is not None and percent <= labels.FLAT_BATTERY_PERCENT:
            raise FlatBatteryError("The camera's battery is nearly flat. Change it, or use a mains adapter.")
        duration_s = settings.exposure_s or _UNKNOWN_EXPOSURE_S
        method = session.profile.mirror_lock_up if settings.mirror_lock_up else None
        shutter_label = self._labels.get(self._scales.shutter.widget, "") if self._scales.shutter else ""
        previous = None
        for _ in range(_TRIES):
            if method and method.live_view:
                session.start_live_view()
            capture = self._shutter.release(duration_s + (method.delay_s if method else 0))
            wrong = disagreements(capture.raw, settings, labels.slack_s(shutter_label))
            if not wrong:
                return capture
            if capture.raw == previous:
                raise DeviceError(f"{wrong} {_SAME_FILE}")
            previous = capture.raw
            for name, label in self._labels.items():  # unconditionally: a Canon's read-back is only a cache
                session.connection.write(name, label)
        raise DeviceError(f"{wrong} That happened {_TRIES} times in a row. {_STAYS_MANUAL}")
