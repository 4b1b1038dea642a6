"""Decides, from a camera's settings alone, what mtflab will change and what the operator must.

`acquire` and `doctor` both follow this, on a live camera or on a saved listing.
"""

import re
from dataclasses import dataclass

from mtflab.config.camera_profile import Button, CameraProfile, SettingRule, matches
from mtflab.core.units import format_exposure, format_f_number
from mtflab.devices.driver import LensMotorRequest
from mtflab.devices.findings import DeviceFinding, Status, by_hand
from mtflab.devices.libgphoto2 import widgets as settings
from mtflab.devices.libgphoto2.link import INSTALL
from mtflab.devices.libgphoto2.widgets import Scale, Widget, Widgets, first_of, scale_of
from mtflab.frames.stored import UnusableFileError, bayer_pattern

_LOW_BATTERY_PERCENT = 30
_TOPICS = {"raw": "RAW", "auto_iso": "Auto ISO"}
LOCK_UP = "Mirror lock-up"
_DIAL, _FOCUS = "mode_dial", "Focus drive"
WITHOUT_TETHERING = "Any camera can be used with `camera: {driver: folder, path: DIR}` in the bench file."


@dataclass(frozen=True)
class SettingChange:
    topic: str
    rule: SettingRule
    widget: str
    value: str


@dataclass(frozen=True)
class SettingCheck:
    """`finding` is None when the camera does not have the setting and that does not matter."""

    finding: DeviceFinding | None
    change: SettingChange | None = None

    @property
    def met(self) -> bool:
        return self.finding is None or self.finding.status == "ok"


@dataclass(frozen=True)
class ExposureScales:
    aperture: Scale | None
    shutter: Scale | None
    iso: Scale | None

    @property
    def make_sense(self) -> bool:
        return bool(self.aperture and self.iso and self.shutter and self.shutter.current)


@dataclass(frozen=True)
class SettingsPlan:
    findings: tuple[DeviceFinding, ...]
    changes: tuple[SettingChange, ...]
    scales: ExposureScales
    drives_focus: bool
    button: tuple[str, str, str] | None  # widget, press, let go; None releases with `capture`


def scales_of(widgets: Widgets, profile: CameraProfile) -> ExposureScales:
    aperture = scale_of(widgets, profile.aperture, settings.label_f_number)
    return ExposureScales(
        aperture if aperture and aperture.current else None,  # a list with no value: a lens without contacts
        scale_of(widgets, profile.shutter, settings.label_exposure_s),
        scale_of(widgets, profile.iso, settings.label_iso),
    )


def make_plan(
    widgets: Widgets, profile: CameraProfile, motor: LensMotorRequest | None, gphoto2_version: str | None
) -> SettingsPlan:
    verdicts = {
        key: judge(_TOPICS.get(key, key.replace("_", " ").capitalize()), rule, widgets)
        for key, rule in profile.rules.items()
        if rule
    }
    scales = scales_of(widgets, profile)
    button = _button(profile.button, widgets)
    camera = settings.make_and_model(widgets)
    findings = [
        _identity(widgets, profile),
        _sensor(camera, profile),
        _library(camera, profile, gphoto2_version),
    ]
    findings += [one.finding for one in verdicts.values()]
    changes = [one.change for one in verdicts.values()]
    dial = verdicts.get(_DIAL, SettingCheck(None)).finding
    if not dial or dial.status != "problem":  # outside M, the lists say nothing about the camera
        findings += _exposure_findings(widgets, profile, scales)
    drives_focus = False
    if motor:
        focus = _focus(widgets, profile, motor)
        drives_focus = focus.met
        findings.append(focus.finding)
        changes.append(focus.change)
    if profile.button and not button:
        text = "This camera can only be released in a way that starts autofocus."
        findings.append(DeviceFinding("Release", "warning", text, "Take autofocus off the shutter button."))
    findings += [lock_up(widgets, profile).finding, _battery(widgets)]
    return SettingsPlan(
        tuple(filter(None, findings)), tuple(filter(None, changes)), scales, drives_focus, button
    )


def judge(topic: str, rule: SettingRule, widgets: Widgets) -> SettingCheck:
    widget = first_of(widgets, rule.widgets)
    if widget and rule.mislabelled and set(rule.mislabelled.when_offered) & set(widget.choices):
        raw = rule.mislabelled
        changed = {"widgets": (raw.widget,), "want": (raw.want,), "accept": raw.accept, "mislabelled": None}
        return judge(topic, rule.model_copy(update=changed | {"remind": True}), widgets)
    if widget is None or widget.kind == "toggle":  # a toggle of the same name is an action
        text = "The camera does not report this."
        return SettingCheck(DeviceFinding(topic, "warning", text, rule.fix) if rule.remind else None)
    value = _shown(widget)
    if _is_bare_code(widget, rule):
        text = f"{widget.name} is {value}, a code whose meaning mtflab does not know."
        return SettingCheck(DeviceFinding(topic, "warning", text, rule.fix))
    if rule.largest and (largest := settings.largest_size(widget)):
        rule = rule.model_copy(update={"want": (largest,)})
    if widget.value == rule.want[0]:
        return SettingCheck(DeviceFinding(topic, "ok", f"{widget.name} is {value}."))
    offered = (want for want in rule.want if widget.offers(want))
    wanted = next(offered, None) if rule.write and not widget.read_only else None
    if wanted and wanted != widget.value:
        text = f"{widget.name} is {value}; mtflab sets it to '{wanted}' for the run."
        return SettingCheck(DeviceFinding(topic, "ok", text), SettingChange(topic, rule, widget.name, wanted))
    return SettingCheck(as_it_stands(topic, rule, widget))


def _is_bare_code(widget: Widget, rule: SettingRule) -> bool:
    """A number where the rule expects words: libgphoto2 has no labels for this body."""
    code = re.compile(r"-?\d+|Unknown 0x[0-9a-f]+")
    has_words = any(map(widget.offers, rule.want)) and rule.write and not widget.read_only
    return (
        bool(code.fullmatch(widget.value or "")) and not has_words and not any(map(code.fullmatch, rule.want))
    )


def as_it_stands(topic: str, rule: SettingRule, widget: Widget) -> DeviceFinding:
    """The finding for a setting that mtflab cannot change."""
    text = f"{widget.name} is {_shown(widget)}."
    if widget.value in rule.want or matches(widget.value, rule.accept):
        return DeviceFinding(topic, "ok", text)
    stops = rule.required or matches(widget.value, rule.refuse)
    return DeviceFinding(topic, "problem" if stops else "warning", text, rule.fix)


def lock_up(widgets: Widgets, profile: CameraProfile) -> SettingCheck:
    """What happens when a protocol asks for mirror lock-up."""
    topic, method = LOCK_UP, profile.mirror_lock_up
    lacking = SettingCheck(
        DeviceFinding(
            topic, "warning", "mtflab cannot set it here.", "On a camera with a mirror, expect some shake."
        )
    )
    if method is None or (method.live_view and not first_of(widgets, profile.live_view)):
        return lacking
    setting = judge(topic, method.setting, widgets) if method.setting else SettingCheck(None)
    if method.setting and not (setting.finding and setting.met):
        return lacking
    return SettingCheck(DeviceFinding(topic, "ok", method.description), setting.change)


def hand_focus(reason: str, fix: str, motor: LensMotorRequest) -> DeviceFinding:
    if motor.required:
        return DeviceFinding(
            _FOCUS, "problem", reason, f"{fix} Or put `focuser: manual` in the bench file.".strip()
        )
    return DeviceFinding(_FOCUS, "warning", f"{reason} You will be asked to focus by hand.", fix)


def _focus(widgets: Widgets, profile: CameraProfile, motor: LensMotorRequest) -> SettingCheck:
    drive = profile.focus_drive
    widget = widgets.get(drive.widget) if drive else None
    if not drive or not widget or widget.read_only:
        return SettingCheck(hand_focus("mtflab cannot drive this camera's focus.", "", motor))
    if drive.kind == "position" and not scales_of(widgets, profile).aperture:  # it lists one for any lens
        return SettingCheck(hand_focus("The lens has no electrical contacts.", "", motor))
    labels = {drive.label(way, motor.step_size) for way in (-1, 1)}
    if drive.kind == "choices" and not labels <= set(widget.choices):
        reason = f"{drive.widget} has no steps of size {motor.step_size}."
        return SettingCheck(hand_focus(reason, "Try a smaller focuser.step_size.", motor))
    needed = judge(_FOCUS, drive.needs, widgets) if drive.needs else SettingCheck(None)
    if needed.finding and not needed.met:
        return SettingCheck(hand_focus(needed.finding.text, needed.finding.fix, motor))
    text = f"Through {drive.widget}. {needed.finding.text if needed.finding and needed.change else ''}"
    return SettingCheck(DeviceFinding(_FOCUS, "ok", text.strip()), needed.change)


def _button(button: Button | None, widgets: Widgets) -> tuple[str, str, str] | None:
    choices = widgets[button.widget].choices if button and button.widget in widgets else ()
    if button is None:
        return None
    down, up = (
        next((name for name in names if name in choices), None) for names in (button.press, button.let_go)
    )
    return (button.widget, down, up) if down and up else None


def _identity(widgets: Widgets, profile: CameraProfile) -> DeviceFinding:
    lens = settings.lens_name(widgets)
    model = settings.text_of(widgets, settings.MODEL) or "Unknown model"
    return DeviceFinding("Camera", "ok", f"{model}{f' with {lens}' if lens else ''}; profile {profile.name}.")


def _sensor(camera: str, profile: CameraProfile) -> DeviceFinding | None:
    """The reader of frames decides, so that a camera is ready only if its files can be measured."""
    cell = next((cell for model, cell in profile.colour_filters.items() if matches(camera, (model,))), None)
    try:
        if cell:
            bayer_pattern(cell)
    except UnusableFileError as error:
        return DeviceFinding("Sensor", "problem", f"This camera {error}.", "Use another body.")
    return None


def _library(camera: str, profile: CameraProfile, version: str | None) -> DeviceFinding | None:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    newer = profile.newer_library
    if not (newer and version and matches(camera, newer.models)) or numbers(version) >= numbers(
        newer.gphoto2
    ):
        return None
    text = f"This camera needs gphoto2 {newer.gphoto2}. With {version}, {newer.otherwise}"
    return DeviceFinding("Library", "problem" if newer.required else "warning", text, INSTALL)


def _exposure_findings(
    widgets: Widgets, profile: CameraProfile, scales: ExposureScales
) -> list[DeviceFinding]:
    shutter = first_of(widgets, profile.shutter)
    if not shutter and not first_of(widgets, (*profile.aperture, *profile.iso)):
        fix = "Set its USB mode to PC Remote or tethered shooting, turn the dial to M, and connect it again."
        text = "The camera offers no exposure settings."
        return [DeviceFinding("Remote control", "problem", text, f"{fix} {WITHOUT_TETHERING}")]

    findings = [by_hand("Aperture", "If the lens has an A position on its aperture ring, use that.")]
    if scales.aperture:
        widest, *_, narrowest = map(format_f_number, scales.aperture.values)
        limit = "" if profile.lists_own_apertures else ", as far as the lens goes"
        findings = [DeviceFinding("Aperture", "ok", f"{widest} to {narrowest}{limit}.")]
    if scales.shutter:
        shortest, *_, longest = map(format_exposure, scales.shutter.values)
        findings.append(DeviceFinding("Shutter", "ok", f"{shortest} to {longest}."))
    elif shutter and not settings.label_exposure_s(shutter.value or ""):
        text = f"{shutter.name} is {_shown(shutter)} and offers no timed speeds."
        fix = "Turn the mode dial to M and choose a shutter speed other than Bulb."
        findings.append(DeviceFinding("Shutter", "problem", text, fix))
    else:
        findings.append(by_hand("Shutter", "If the camera has a shutter dial, turn it to T."))
    if scales.iso:
        findings.append(DeviceFinding("ISO", "ok", f"{scales.iso.values[0]} to {scales.iso.values[-1]}."))
    else:
        findings.append(by_hand("ISO"))
    return findings


def _battery(widgets: Widgets) -> DeviceFinding:
    percent = settings.battery_percent(widgets.get(settings.BATTERY))
    fix = "Start with a full battery, or use a mains adapter."
    if percent is None:
        return DeviceFinding("Battery", "warning", "The camera reports no usable level.", fix)
    if percent >= _LOW_BATTERY_PERCENT:
        return DeviceFinding("Battery", "ok", f"{percent}%.")
    status: Status = "problem" if percent <= settings.FLAT_BATTERY_PERCENT else "warning"
    return DeviceFinding("Battery", status, f"{percent}%.", fix)


def _shown(widget: Widget) -> str:
    return "empty" if not widget.value else repr(widget.value[:60])
