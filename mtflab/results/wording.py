"""The words for a result's parts, shared by the terminal, the report and the exports."""

import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from mtflab.core.text import printable
from mtflab.core.units import format_f_number
from mtflab.results.result import Identity, Measurement, Result

_METHODS = {
    "psf": "Measured from point sources",
    "psf-paper": "Measured from point sources, by the recipe of Bauer et al. (2018)",
    "estimate": "Estimated from photographs",
    "edges": "Measured from slanted edges",
}
_NO_NAME = "lens"
_FLAG = re.compile(
    r"(?:`?(?P<command>mtflab [a-z]+) |\bthe (?:option )?|(?<![^\s(]))"
    r"--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)(?: option| [A-Z]{2,}\b)?`?"
)
_HYPHENATED = ("f-number", "through-focus")
SIMULATED = "Simulated: these frames were rendered by software. The figures describe no physical lens."


def file_stem(text: str) -> str:
    """Users' text as a short, harmless part of a file name."""
    encoding = sys.getfilesystemencoding()
    nameable = unicodedata.normalize("NFC", printable(text)).encode(encoding, "backslashreplace")
    words = re.findall(r"\w+(?:\.\w+)*", nameable.decode(encoding))
    stem = "-".join(words).encode()[:96].decode(errors="ignore").rstrip(".-")
    return f"_{stem}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", stem) else stem


def flagless(text: str) -> str:
    """Our advice for a reader who never sees the command line: `--lens-id` becomes "the lens id setting"."""

    def in_words(found: re.Match[str]) -> str:
        name = found["name"] if found["name"] in _HYPHENATED else found["name"].replace("-", " ")
        return f"{found['command']} and its {name} setting" if found["command"] else f"the {name} setting"

    return re.sub(r"(^|[.?] )the(?= [\w -]+ setting)", r"\1The", _FLAG.sub(in_words, text))


def method_name(result: Result) -> str:
    name = _METHODS.get(result.provenance.method, result.provenance.method)
    return f"{name}, at infinity" if result.provenance.collimator_mm else name


def quantity_name(result: Result) -> str:
    return f"lens alone (divided by {result.divided_by})" if result.divided_by else "lens times sensor"


def distance_name(result: Result) -> str | None:
    if result.provenance.collimator_mm:
        return "infinity"
    distance_mm = result.provenance.distance_mm
    return None if distance_mm is None else f"{distance_mm / 1000:.2f} m"


def pitch_name(result: Result) -> str:
    sensor = result.sensor
    return f"{sensor.geometry.pitch_um:.4g} µm (source: {sensor.pitch_source or 'not recorded'})"


def aperture_name(f_number: float | None) -> str:
    return "Unknown aperture" if f_number is None else format_f_number(f_number)


def setting_name(measurement: Measurement) -> str:
    focus = f", focus {measurement.focus_steps:+d} steps" if measurement.focus_steps else ""
    return aperture_name(measurement.f_number) + focus


def lens_name(identity: Identity) -> str:
    """The model, with the focal length where the model's name does not already fix it."""
    model = identity.lens_model or "Unnamed lens"
    if identity.focal_length_mm is None:
        return model
    focal_length = f"{identity.focal_length_mm:.4g}"
    is_stated = re.search(rf"(?<![-–\d.]){re.escape(focal_length)} ?mm", model)
    return model if is_stated else f"{model} at {focal_length} mm"


def camera_name(identity: Identity) -> str | None:
    make, model = identity.camera_make or "", identity.camera_model or ""
    if identity.simulated:
        name = model or make
        return name if "simulat" in name.lower() else f"{name} (simulated)"
    repeats_make = model.lower().split()[:1] == make.lower().split()[:1]
    return (model if repeats_make else f"{make} {model}".strip()) or None


def title(identity: Identity) -> str:
    return f"{identity.lens_id}: {lens_name(identity)}" if identity.lens_id else lens_name(identity)


def labels(result: Result) -> dict[str, str | float | None]:
    """What every table and export carries, so that a row can be traced without its folder."""
    identity, provenance = result.identity, result.provenance
    values: dict[str, str | float | None] = {
        "lens_id": identity.lens_id,
        "operator": provenance.operator,
        "note": provenance.note,
        "lens_model": identity.lens_model,
        "lens_serial": identity.lens_serial,
        "focal_length_mm": identity.focal_length_mm,
        "camera_make": identity.camera_make,
        "camera_model": identity.camera_model,
        "simulated": "true" if identity.simulated else "false",
        "method": provenance.method,
        "mtf_of": quantity_name(result),
    }
    return {name: printable(value) if isinstance(value, str) else value for name, value in values.items()}


def distinct_names(results: Sequence[Result]) -> list[str]:
    """A short name for each of several results, made of what tells them apart."""
    features = [_distinguishing(result) for result in results]
    chosen: list[int] = []

    def kinds(columns: list[int]) -> int:
        return len({tuple(row[column] for column in columns) for row in features})

    for column in range(len(features[0]) if features else 0):
        if kinds([*chosen, column]) > kinds(chosen):
            chosen.append(column)
    # A run's folder is often named after the lens id.
    words = (dict.fromkeys(filter(None, (row[column] for column in chosen))) for row in features)
    return [" ".join(own) or row[0] or row[1] or _NO_NAME for own, row in zip(words, features, strict=True)]


def unique_names(results: Sequence[Result]) -> list[str]:
    """Each lens's id or model, followed by what tells it from its namesakes."""
    namesakes: dict[str, list[int]] = defaultdict(list)
    for index, result in enumerate(results):
        namesakes[result.identity.lens_id or result.identity.lens_model or "Unnamed lens"].append(index)
    names = {}
    for name, indices in namesakes.items():
        for index, rest in zip(indices, distinct_names([results[index] for index in indices]), strict=True):
            names[index] = printable(name if rest in (name, _NO_NAME) else f"{name} {rest}")
    return numbered_apart([names[index] for index in range(len(results))])


def numbered_apart(names: Sequence[str]) -> list[str]:
    """A name that comes again becomes "NAME (2)"."""
    taken, copies, numbered = set(names), Counter[str](), []
    for name in names:
        copies[name] += 1
        while copies[name] > 1 and f"{name} ({copies[name]})" in taken:
            copies[name] += 1
        numbered.append(f"{name} ({copies[name]})" if copies[name] > 1 else name)
    return numbered


def distinct_stems(results: Sequence[Result]) -> list[str]:
    """`distinct_names` as file names."""
    return numbered_stems([file_stem(name) or _NO_NAME for name in distinct_names(results)])


def numbered_stems(bases: Sequence[str]) -> list[str]:
    """File names that differ even where the file system ignores case."""
    stems: dict[str, str] = {}
    for base in bases:
        stem, copy = base, 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{base}-{copy}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _distinguishing(result: Result) -> tuple[str | None, ...]:
    """The most telling first."""
    identity = result.identity
    frames = [frame for measurement in result.measurements for frame in measurement.frames]
    return (
        identity.lens_id,
        identity.lens_model,
        identity.lens_code,
        identity.lens_serial,
        f"{identity.focal_length_mm:.4g}mm" if identity.focal_length_mm else None,
        identity.camera_model,
        identity.camera_serial,
        result.provenance.method,
        result.provenance.settings.get("run"),
        PurePath(frames[0].name).stem if frames else None,
        result.provenance.taken_at,
    )
