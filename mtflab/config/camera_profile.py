"""What differs between camera families, as data: the names of their settings, and what each should be."""

import functools
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from mtflab.config.loading import load_yaml
from mtflab.config.model import ConfigFile, OneOrMore, Section, key_error
from mtflab.core.builtin import builtin_names, data_folder, find_file
from mtflab.core.errors import InputError

FOLDER = "instruments/cameras"
_MOST_ANCESTORS = 8

Texts = Annotated[tuple[str, ...], OneOrMore]
Seconds = Annotated[float, Field(ge=0, le=600)]


def matches(text: str | None, patterns: tuple[str, ...]) -> bool:
    """Shell patterns, whatever the case."""
    return text is not None and any(fnmatchcase(text.lower(), pattern.lower()) for pattern in patterns)


class Mislabelled(Section):
    """When the setting offers one of these choices its labels are wrong, so write a raw property instead."""

    when_offered: Texts
    widget: str
    want: str
    accept: Texts = ()


class SettingRule(Section):
    """One setting that a measurement needs. Of several widgets, the first that the camera has is used."""

    widgets: Texts
    want: Annotated[Texts, Field(min_length=1)]  # the first that is offered is written
    accept: Texts = ()  # patterns of other values that will do
    largest: bool = False  # where the choices are sizes such as 6048x4024, want the largest
    refuse: Texts = ()  # patterns of values that stop a run although the rule is not `required`
    write: bool = True  # false for a dial or switch, which would ignore the write
    required: bool = True  # false only warns
    remind: bool = False  # tell the operator when the camera does not have the setting
    fix: str
    mislabelled: Mislabelled | None = None


class FocusDrive(Section):
    widget: str
    kind: Literal["choices", "count", "size", "position"]
    near: str = "Near {size}"  # for `choices`
    far: str = "Far {size}"
    units_per_step: int = Field(1, ge=-1000, le=1000)  # for the others; negative if plus is nearer
    longest_units: int = Field(1000, ge=1, le=32767)  # of one write to a `count` drive
    live_view: bool = False
    needs: SettingRule | None = None

    @model_validator(mode="after")
    def _moves(self) -> "FocusDrive":
        if self.units_per_step == 0:
            raise key_error("units_per_step", "This cannot be 0.")
        return self

    def label(self, way: int, size: int) -> str:
        """What to write for one step of a `choices` or `size` drive. `way` is 1 towards infinity, else -1."""
        if self.kind == "choices":
            return (self.far if way > 0 else self.near).replace("{size}", str(size))
        return str(way * size * self.units_per_step)


class Button(Section):
    """Releases through a setting that stands for the shutter button, since `capture` would autofocus."""

    widget: str
    press: Texts
    let_go: Texts


class LockUp(Section):
    """Mirror lock-up, or its nearest substitute."""

    live_view: bool = False
    setting: SettingRule | None = None
    delay_s: Seconds = 0.0
    description: str


class LiveViewState(Section):
    """For bodies whose live view switch neither shows nor proves that it is on."""

    widget: str
    when_on: Texts  # patterns


class Control(Section):
    """A setting that gives the camera's controls to the computer or to the operator."""

    widgets: Texts
    computer: Texts = ()  # the first that is offered is written before every setting
    operator: Texts = ()  # and before the operator is asked to make one


class NewerLibrary(Section):
    """Models that older releases of the gphoto2 package drive badly."""

    models: Texts
    gphoto2: str = Field(pattern=r"^\d+(\.\d+)*$")
    otherwise: str
    required: bool = False


class Timing(Section):
    ready_s: Seconds = 0.0  # the longest wait, after connecting, for settings that make sense
    call_s: Annotated[float, Field(gt=0, le=600)] = 30.0  # before a library call counts as hung
    transfer_s: Seconds = 70.0  # added for a capture or a download; libgphoto2 itself waits up to 90 s
    file_s: Seconds = 20.0  # for a frame to appear, beyond twice its exposure
    twin_s: Seconds = 3.0  # for the other file of a pair, or a frame after a failed release
    read_back_s: Seconds = 1.0  # for a written value to show
    retry_s: Seconds = 0.5  # doubles with each attempt
    reconnect_s: Seconds = 20.0
    focus_step_s: Seconds = 0.3
    live_view_s: Seconds = 1.5
    keep_awake_s: Annotated[float, Field(gt=0, le=600)] = 5.0


class CameraProfile(ConfigFile):
    name: str = "Unnamed"
    extends: str | None = None
    matches: Texts = ()  # patterns for "manufacturer model"; the longest that fits wins
    aperture: Texts = ()
    shutter: Texts = ()
    iso: Texts = ()
    lists_own_apertures: bool = False  # false: the list may go wider than the lens does
    live_view: Texts = ()
    live_view_state: LiveViewState | None = None
    control: Control | None = None
    newer_library: NewerLibrary | None = None
    # By pattern of "manufacturer model", the first that fits: the filter's repeating cell, row by row.
    colour_filters: dict[str, str] = Field(default_factory=dict)
    # From this exposure time the camera may filter hot pixels out of its RAW files, and PSFs with them.
    hot_pixel_filter_from_s: Annotated[float, Field(gt=0)] | None = None
    buffer_files: Texts = ()  # paths in the camera's memory, which block it until they are deleted
    rules: dict[str, SettingRule | None] = Field(default_factory=dict)  # null drops an inherited rule
    focus_drive: FocusDrive | None = None
    button: Button | None = None
    mirror_lock_up: LockUp | None = None
    release_fix: str = ""
    timing: Timing = Field(default_factory=Timing)

    def all_rules(self) -> list[SettingRule]:
        extra = [
            self.focus_drive and self.focus_drive.needs,
            self.mirror_lock_up and self.mirror_lock_up.setting,
        ]
        return [rule for rule in (*self.rules.values(), *extra) if rule]

    def vocabulary(self) -> list[str]:
        """The choices that this profile names."""
        words = [word for rule in self.all_rules() for word in (*rule.accept, *rule.want, *rule.refuse)]
        if self.button:
            words += [*self.button.press, *self.button.let_go]
        if self.focus_drive:
            words += [self.focus_drive.label(way, size) for way in (-1, 1) for size in range(1, 8)]
        return words

    def widget_names(self) -> list[str]:
        names = [*self.aperture, *self.shutter, *self.iso, *self.live_view]
        names += [part.widget for part in (self.focus_drive, self.button, self.live_view_state) if part]
        names += self.control.widgets if self.control else ()
        for rule in self.all_rules():
            names += [*rule.widgets, *([rule.mislabelled.widget] if rule.mislabelled else [])]
        return list(dict.fromkeys(names))


def load_profile(name_or_path: str | Path, base: Path = Path(), _depth: int = 0) -> CameraProfile:
    """The profile with everything that it inherits. `rules` and `timing` merge key by key."""
    path = find_file(name_or_path, FOLDER, "camera profile", base=base)
    profile = load_yaml(path, CameraProfile)
    if profile.extends is None:
        return profile
    if _depth >= _MOST_ANCESTORS:
        raise InputError(f"{path}: `extends` goes round in a circle, or more than {_MOST_ANCESTORS} deep.")
    parent = load_profile(profile.extends, path.parent, _depth + 1)
    changes = _stated(profile)
    changes["rules"] = parent.rules | profile.rules
    changes["timing"] = parent.timing.model_copy(update=_stated(profile.timing))
    return parent.model_copy(update=changes)


def _stated(section: Section) -> dict[str, Any]:
    return {key: getattr(section, key) for key in section.model_fields_set}


@functools.cache
def builtin_profiles() -> list[CameraProfile]:
    return [load_profile(name, data_folder(FOLDER)) for name in builtin_names(FOLDER)]


def profile_for(camera: str) -> CameraProfile:
    """The built-in profile for "manufacturer model"."""

    def fit(profile: CameraProfile) -> int:
        return max((len(pattern) for pattern in profile.matches if matches(camera, (pattern,))), default=0)

    return max(builtin_profiles(), key=fit)
