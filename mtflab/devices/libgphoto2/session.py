"""A camera made ready for measuring: checked, set up, reconnected when lost, and put back afterwards."""

import time
from contextlib import suppress
from dataclasses import replace

from mtflab.config.camera_profile import Timing, matches, profile_for
from mtflab.core.errors import DeviceError
from mtflab.devices.driver import Context
from mtflab.devices.drivers.gphoto2 import Gphoto2Driver
from mtflab.devices.errors import ConnectionLostError
from mtflab.devices.findings import DeviceFinding, problems
from mtflab.devices.libgphoto2 import plan as planning
from mtflab.devices.libgphoto2.connection import Connection
from mtflab.devices.libgphoto2.link import CameraRefusal
from mtflab.devices.libgphoto2.originals import Originals
from mtflab.devices.libgphoto2.widgets import BATTERY, IDENTITY, LENS, Widget, first_of

_READY_POLL_S = 0.25
# After a call was interrupted, the user has been promised a quick end, and the camera has probably hung.
_HURRIED_CALL_S = 3.0


class CameraSession:
    """Call `prepare` before use, and `close` whatever happens."""

    def __init__(self, config: Gphoto2Driver, context: Context) -> None:
        self._motor, self._progress = context.lens_motor_request, context.progress
        self._wanted: dict[str, str] = {}
        self._live_view_to_end: str | None = None
        self._live_view_has_run = False
        chosen = config.profile
        self._connection = Connection(config, chosen.timing if chosen else Timing())
        self.profile = chosen or profile_for(self._connection.make_and_model)
        self._connection.link.timing = self.profile.timing
        self._control: Widget | None = None
        self._originals = Originals(f"{self._connection.make_and_model} {self._connection.serial}")

    @property
    def connection(self) -> Connection:
        """Reconnects first if the last call lost the camera."""
        if not self._connection.link.alive:
            self.reconnect(self.profile.timing.reconnect_s)
            self._progress.note("The camera is connected again.")
        return self._connection

    def inspect(self) -> None:
        """Read `widgets` and make the `plan`. Changes nothing."""
        connection, control = self._connection, self.profile.control
        if control:
            self._control = first_of(connection.read_all(control.widgets), control.widgets)
            connection.taking_control = self._control_write(control.computer)
        self._await_ready()
        self.widgets = connection.read_all((*IDENTITY, LENS, BATTERY, *self.profile.widget_names()))
        self.plan = planning.make_plan(
            self.widgets, self.profile, self._motor, connection.link.gphoto2_version
        )

    def _await_ready(self) -> None:
        """Until two readings agree and make sense. A manual lens never does, and costs the whole wait."""
        profile, connection, before = self.profile, self._connection, None
        until = time.monotonic() + profile.timing.ready_s
        while time.monotonic() < until:
            widgets = connection.read_all((*profile.aperture, *profile.shutter, *profile.iso))
            if widgets == before and planning.scales_of(widgets, profile).make_sense:
                return
            before = widgets
            time.sleep(_READY_POLL_S)
            connection.link.call("keep_awake")

    def _control_write(self, values: tuple[str, ...]) -> tuple[str, str] | None:
        widget = self._control
        return (
            next(((widget.name, value) for value in values if widget.offers(value)), None) if widget else None
        )

    def hand_over(self) -> None:
        """Unlock the camera's own dials and buttons. The next setting or release locks them again."""
        if self.profile.control and (write := self._control_write(self.profile.control.operator)):
            self.connection.link.call("write_if_possible", *write)

    def prepare(self) -> list[DeviceFinding]:
        """Check the camera and, unless the operator has to change something first, set it up."""
        self.inspect()
        if self._originals.take_over(self._value):
            self._progress.note(
                "An earlier job left camera settings changed. This one puts them back at its end."
            )
        findings = {finding.topic: finding for finding in self.plan.findings}
        if problems(findings.values()):
            return list(findings.values())
        if self.plan.button:  # a press that an earlier program never let go of blocks everything
            self._connection.link.call("write_if_possible", self.plan.button[0], self.plan.button[2])
        for change in self.plan.changes:
            widget = self.set(change.widget, change.value)
            if widget.value != change.value:
                findings[change.topic] = self._ignored(change, widget)
        return list(findings.values())

    def _value(self, name: str) -> str | None:
        widget = self._connection.read(name)
        return widget.value if widget else None

    def _ignored(self, change: planning.SettingChange, widget: Widget) -> DeviceFinding:
        finding = planning.as_it_stands(change.topic, change.rule, widget)
        text = f"{finding.text} The camera ignored the change to '{change.value}'."
        drive = self.profile.focus_drive
        if finding.status != "ok" and drive and change.rule is drive.needs and self._motor:
            self.plan = replace(self.plan, drives_focus=False)
            return planning.hand_focus(text, finding.fix, self._motor)
        return replace(finding, text=text)

    def set(self, name: str, value: str) -> Widget:
        """Write if need be, and read back. What the camera took is applied again after a reconnection."""
        connection = self.connection
        widget = connection.read(name)
        if not widget or widget.value != value:
            was = (
                widget.value
                if widget and (widget.kind != "choice" or widget.value in widget.choices)
                else None
            )
            self._originals.note(name, was or None, value)
            widget = connection.write(name, value)
            self._originals.note(name, None, widget.value)
        self._wanted.pop(name, None)
        if widget.value == value:
            self._wanted[name] = value
        return widget

    def put_back(self, name: str) -> None:
        if was := self._originals.values.get(name):
            self.set(name, was)

    def start_live_view(self) -> None:
        """Asked for each time, because cameras leave live view by themselves."""
        name = next((name for name in self.profile.live_view if name in self.widgets), None)
        if name is None:
            return
        connection = self.connection
        if self._live_view_is_on(name):  # libgphoto2 would start a Nikon's again, which the body may refuse
            return
        if self.widgets[name].value != "1":
            self._live_view_to_end = name
        try:
            connection.patiently("write", name, "1")
            if self.profile.live_view_state:
                connection.patiently("preview")  # starts what the switch may not, and proves it
        except CameraRefusal as refusal:
            raise DeviceError(
                f"Live view did not start: {refusal.reason}. Enable it in the camera's menu, set the camera "
                "to take stills, not movies, and put in a card that is not locked."
            ) from None
        if not self._live_view_has_run or self._live_view_is_on(name):  # else it just never tells
            time.sleep(self.profile.timing.live_view_s)
        self._live_view_has_run = True

    def _live_view_is_on(self, switch: str) -> bool:
        if state := self.profile.live_view_state:
            if not self._live_view_has_run:  # only a preview proves it
                return False
            if matches(self._value(state.widget), state.when_on):
                return True
        return self._value(switch) == "1"

    def preview(self) -> bytes:
        self.start_live_view()
        return self.connection.patiently("preview")

    def reconnect(self, patience_s: float) -> None:
        """Open a new session with the same body, and apply every setting again."""
        old = self._connection
        old.close()
        until = time.monotonic() + patience_s
        while self._connection is old:
            try:
                self._connection = Connection(self._same_body(), self.profile.timing)
            except DeviceError as error:
                if time.monotonic() >= until:
                    raise ConnectionLostError(f"The camera has not come back. {error}") from None
                time.sleep(2 * self.profile.timing.retry_s)
        wanted, self._live_view_has_run = dict(self._wanted), False
        try:
            # A power cycle resets settings, and someone may have turned a dial meanwhile.
            raise_problems(self.prepare())
            for name, value in wanted.items():
                if self.set(name, value).value != value:
                    raise DeviceError(f"After reconnecting, the camera no longer takes {name} '{value}'.")
        except DeviceError:
            self._connection.link.close()
            self._wanted = wanted
            raise

    def close(self) -> None:
        try:
            with suppress(DeviceError):  # reported below; raising would hide the error that ended the run
                self._put_all_back()
        finally:
            self._originals.save()
            if left := self._originals.values:
                settings = ", ".join(f"{name} was '{value}'" for name, value in left.items())
                self._progress.note(
                    f"Some camera settings could not be put back: {settings}. `mtflab doctor` tries again."
                )
            self._connection.close()

    def _put_all_back(self) -> None:
        old, originals, timing = self._connection, self._originals, self.profile.timing
        if not (originals.values or self._live_view_to_end):
            return
        if not old.link.alive:
            if old.link.was_interrupted:
                timing = timing.model_copy(update={"call_s": min(timing.call_s, _HURRIED_CALL_S)})
            old.close()
            self._connection = Connection(self._same_body(), timing)
            self._connection.taking_control = old.taking_control
        if self._live_view_to_end:
            self._connection.link.call("write_if_possible", self._live_view_to_end, "0")
        for name, value in reversed(originals.values.items()):
            if self._connection.write(name, value).value == value:
                originals.forget(name)

    def _same_body(self) -> Gphoto2Driver:
        return Gphoto2Driver(model=self._connection.detected_as, serial=self._connection.serial)


def raise_problems(findings: list[DeviceFinding]) -> None:
    if found := problems(findings):
        raise DeviceError("\n  ".join(["Change this on the camera first:", *map(str, found)]))
