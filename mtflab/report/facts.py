"""What a report says in words: who measured what, what the figures mean, and the settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mtflab.results import wording
from mtflab.results.result import Result

Facts = list[tuple[str, str]]


def identity_facts(result: Result) -> Facts:
    identity, provenance = result.identity, result.provenance
    facts = {
        "Lens id": identity.lens_id,
        "Lens serial": identity.lens_serial,
        "Camera": wording.camera_name(identity),
        "Camera serial": identity.camera_serial,
        "Distance": wording.distance_name(result),
        "Operator": provenance.operator,
        "Frames taken": _minute(provenance.recorded_at or provenance.taken_at),
        "Note": provenance.note,
    }
    return [(name, value) for name, value in facts.items() if value]


def statements(result: Result) -> Facts:
    """What a reader must know before setting these figures beside any others."""
    sensor = result.sensor
    return [
        ("What is measured", _quantity(result)),
        ("Distance", _distance(result)),
        ("Glare", _glare(result)),
        (
            "Pixel pitch",
            f"{wording.pitch_name(result)}, on "
            f"{sensor.width_px} × {sensor.height_px} pixels. Frequencies and image heights scale with it.",
        ),
        (
            "Directions",
            "As on lens data sheets. Sagittal lines (solid) run along the radius, and their contrast is "
            "measured across it. Meridional lines (dashed; tangential on some sheets) run across the radius.",
        ),
        (
            "Places",
            "Left, right, top and bottom are those of a photograph taken with the camera level, in landscape "
            "format. Where there is no evidence there is no figure: lines stop and maps are hatched.",
        ),
        (
            "Uncertainty",
            "Bands and ± figures reach two standard deviations, which hold about 95% of true values. They "
            "include systematic error, which does not shrink when places are averaged.",
        ),
    ]


def settings(result: Result) -> dict[str, Facts]:
    """The keys and values of each section of the settings, by the section's dotted path."""
    provenance = result.provenance
    general = [
        ("method", provenance.method),
        ("colour filter", result.sensor.pattern),
        ("analysed", provenance.created_at),
        ("mtflab version", provenance.mtflab_version),
    ]
    sections = {"analysis": general}
    for path, key, value in _flatten("", provenance.settings):
        sections.setdefault(path or "analysis", []).append((key, value))
    return sections


def _flatten(path: str, section: dict[Any, Any]) -> Iterator[tuple[str, str, str]]:
    for key, value in section.items():
        items = list(value) if isinstance(value, list | tuple) else [value]
        if any(isinstance(item, dict | list | tuple) for item in items):
            inner = value if isinstance(value, dict) else dict(enumerate(items, 1))
            yield from _flatten(f"{path}.{key}" if path else str(key), inner)
        elif items and value is not None:
            yield path, str(key), ", ".join(map(_scalar, items))


def _scalar(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _minute(time: str | None) -> str | None:
    return time[:16].replace("T", " ") if time else None


def _distance(result: Result) -> str:
    if collimator_mm := result.provenance.collimator_mm:
        return (
            f"The target was at infinity, in a collimator of {collimator_mm:g} mm, as for a data sheet. "
            "The collimator's own aberrations are part of these figures."
        )
    distance, source = wording.distance_name(result), result.provenance.distance_source
    where = f"The target was {distance} from the sensor" + (f" (source: {source})" if source else "")
    return (
        f"{where if distance else 'The distance was not recorded'}. "
        "Data sheets are for infinity, and a lens can behave differently close up."
    )


def _quantity(result: Result) -> str:
    if result.divided_by:
        quantity = (
            f"The MTF of lens times sensor, divided by {result.divided_by}. That sensor MTF was stated, "
            "not measured, and its error is not in the uncertainty."
        )
    else:
        quantity = (
            "The MTF of the lens times that of the sensor (its pixel aperture and any low-pass filter). "
            "A data sheet gives the lens alone, and so reads higher."
        )
    if result.provenance.method == "psf-paper":
        quantity += " This recipe leaves in the blur of its demosaicing, its rotation and the pinhole."
    return quantity


def _glare(result: Result) -> str:
    spacings_px = [m.lattice.spacing_px for m in result.measurements if m.lattice]
    if not spacings_px or result.provenance.method == "edges":
        return "Light scattered beyond the patch that each sample is read from is not counted."
    half_px = float(np.median(spacings_px)) / 2
    return (
        f"Light scattered beyond half the pinhole spacing ({half_px:.0f} px, or "
        f"{half_px * result.sensor.geometry.pitch_mm:.2f} mm on the sensor) is not counted."
    )
