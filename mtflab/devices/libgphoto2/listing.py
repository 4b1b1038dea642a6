"""Reads the output of `gphoto2 --list-all-config`, in any language that libgphoto2 speaks."""

import gettext
import importlib.metadata
import importlib.util
import re
from dataclasses import replace
from pathlib import Path

from mtflab.config.camera_profile import CameraProfile, profile_for
from mtflab.core.errors import InputError
from mtflab.devices.driver import LensMotorRequest
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.libgphoto2.plan import make_plan
from mtflab.devices.libgphoto2.widgets import MODEL, Widget, make_and_model

MOST_BYTES = 4 * 1024 * 1024
_HOW = "Make it with: LANG=C gphoto2 --list-all-config > camera.txt"
_KINDS = {"RADIO": "choice", "MENU": "choice", "RANGE": "range", "TOGGLE": "toggle"}
_LABELS = {
    "cameramodel": "Camera Model",
    "manufacturer": "Camera Manufacturer",
    "serialnumber": "Serial Number",
    "deviceversion": "Device Version",
    "batterylevel": "Battery Level",
    "iso": "ISO Speed",
    "shutterspeed": "Shutter Speed",
    "focusmode": "Focus Mode",
    "whitebalance": "WhiteBalance",
}


def judge_listing(
    path: Path, profile: CameraProfile | None, motor: LensMotorRequest | None
) -> list[DeviceFinding]:
    saved = Listing(path)
    profile = profile or profile_for(make_and_model(saved.widgets))
    plan = make_plan(saved.in_english(profile), profile, motor, _installed_version())
    if plan.scales.make_sense or not profile.timing.ready_s:
        return list(plan.findings)
    text = "It may have been made before the camera was ready, which then lists wrong exposure settings."
    fix = "Run `mtflab doctor` with the camera connected, which waits for it."
    return [*plan.findings, DeviceFinding("Listing", "warning", text, fix)]


def _installed_version() -> str | None:
    try:
        return importlib.metadata.version("gphoto2")
    except importlib.metadata.PackageNotFoundError:
        return None


class Listing:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.widgets: dict[str, Widget] = {}
        self._labels: dict[str, str] = {}
        entries = _entries(self._read())
        if not any("Type" in fields for _, fields, _ in entries):
            raise InputError(f"{path} holds no camera settings, or is not UTF-8 text. {_HOW}")
        for index, (name, fields, choices) in enumerate(entries):
            if "Type" not in fields:  # gphoto2 prints only the path of a setting that it failed to read
                continue
            if index == len(entries) - 1 and "END" in entries[0][1] and "END" not in fields:
                raise InputError(f"{path} is cut off in the middle of {name}. {_HOW}")
            value = fields.get("Current")
            widget = Widget(
                name,
                _KINDS.get(fields["Type"], "text"),
                None if value == "(null)" else value,
                tuple(choices),
                fields.get("Readonly") == "1",
                _bounds(fields),
            )
            if self.widgets.setdefault(name, widget).value != widget.value and name == MODEL:
                raise InputError(f"{path} lists more than one camera. Give one listing at a time.")
            self._labels.setdefault(name, fields.get("Label", ""))
        if MODEL not in self.widgets:
            raise InputError(f"{path} does not name a camera model, so it is incomplete. {_HOW}")

    def _read(self) -> str:
        try:
            with self._path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
        if len(text) > MOST_BYTES:
            raise InputError(f"{self._path} is over {MOST_BYTES >> 20} MB, too large for a listing. {_HOW}")
        return text

    def in_english(self, profile: CameraProfile) -> dict[str, Widget]:
        """The settings as the driver would see them, since it runs libgphoto2 untranslated."""
        if all(self._labels.get(name, "") in (label, "") for name, label in _LABELS.items()):
            return self.widgets
        language = self._language()
        if not self._matching_labels(language) and self._labels[MODEL] != _LABELS[MODEL]:
            raise InputError(f"{self._path} is in a language that mtflab has no dictionary for. {_HOW}")
        english = {language.gettext(word): word for word in ("Low", "On", "Automatic", *profile.vocabulary())}
        unknown = re.compile(re.escape(language.gettext("Unknown value %04x")).replace("%04x", "(.{4})"))

        def translate(text: str) -> str:
            code = unknown.fullmatch(text)
            return f"Unknown value {code[1]}" if code and code.groups() else english.get(text, text)

        return {
            name: replace(
                one, value=one.value and translate(one.value), choices=tuple(map(translate, one.choices))
            )
            for name, one in self.widgets.items()
        }

    def _language(self) -> gettext.NullTranslations:
        """Of the translations that come with the gphoto2 package, the one that explains most labels."""
        package = importlib.util.find_spec("gphoto2")
        folder = Path(package.origin).parent if package and package.origin else None
        languages = [gettext.NullTranslations()]
        for path in sorted(folder.glob("libgphoto2/locale/*/LC_MESSAGES/libgphoto2-*.mo")) if folder else ():
            with path.open("rb") as file:
                languages.append(gettext.GNUTranslations(file))
        return max(languages, key=self._matching_labels)

    def _matching_labels(self, language: gettext.NullTranslations) -> int:
        return sum(
            label != self._labels.get(name) == language.gettext(label) for name, label in _LABELS.items()
        )


def _bounds(fields: dict[str, str]) -> tuple[float, float] | None:
    try:
        return float(fields["Bottom"]), float(fields["Top"])
    except (KeyError, ValueError):
        return None


def _entries(text: str) -> list[tuple[str, dict[str, str], list[str]]]:
    """(name, fields, choices) of each setting. Prompts, logs and mail quoting around them are passed over."""
    entries: list[tuple[str, dict[str, str], list[str]]] = []
    for padded in text.splitlines():
        line = " ".join(padded.split()).lstrip("> ")
        key, _, value = (part.strip() for part in line.partition(":"))
        if line.startswith("/main/"):
            entries.append((line.rpartition("/")[2], {}, []))
        elif entries and key == "Choice":
            entries[-1][2].append(value.partition(" ")[2])
        elif entries:
            entries[-1][1].setdefault(key, value)
    return entries
