"""Results as a lensfun database, from which darktable and RawTherapee correct photographs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mtflab.core.errors import InputError
from mtflab.core.lens import Projection
from mtflab.core.matching import same_zoom_position
from mtflab.core.projections import MOST_PLAIN_BARREL
from mtflab.results import corrections, wording
from mtflab.results.aberrations import Curves, Quantity
from mtflab.results.corrections import Correction
from mtflab.results.result import Result

_FULL_FRAME_CORNER_MM = math.hypot(18, 12)
_ANY_MOUNT = "Generic"  # every interchangeable mount in lensfun's database takes it
_FAR_M = 1000.0  # lensfun's infinity
_TYPES = {"equidistant": "fisheye"}  # lensfun names the other projections as we do


def lensfun_database(results: Sequence[Result], note: Callable[[str], None]) -> bytes:
    """One entry for each lens on each size of sensor. `note` is told how well the models fit."""
    lenses: dict[tuple[str, float, float], list[Result]] = defaultdict(list)
    for result in results:
        identity, geometry = result.identity, result.sensor.geometry
        name = identity.lens_model or identity.lens_id
        if not (name and identity.focal_length_mm):
            raise InputError(
                f"lensfun needs the name and focal length of {_title(result)}. Analyse its frames again with "
                "--lens-model and --focal-length."
            )
        sides_px = sorted((geometry.width_px, geometry.height_px))
        lenses[name, _FULL_FRAME_CORNER_MM / geometry.corner_mm, sides_px[1] / sides_px[0]].append(result)

    database = Element("lensdatabase", version="1")
    for (name, crop_factor, aspect_ratio), parts in lenses.items():
        lens, ordered = SubElement(database, "lens"), _by_focal_length(parts)
        # A lens has one type, and a zoom bends most at its short end.
        projection, *_ = map(_projection, ordered)
        for tag, text in (
            ("maker", "mtflab"),  # EXIF seldom names the lens's maker, and programs search by model
            ("model", wording.printable(name)),
            ("mount", _ANY_MOUNT),
            ("type", _TYPES.get(projection, projection)),
            ("cropfactor", f"{crop_factor:.5g}"),
            ("aspect-ratio", f"{aspect_ratio:.5g}"),
        ):
            SubElement(lens, tag).text = text
        SubElement(lens, "calibration").extend(
            [entry for result in ordered for entry in _entries(result, projection, note)]
        )
    ElementTree.indent(database)
    return ElementTree.tostring(database, "utf-8", xml_declaration=True) + b"\n"


def _title(result: Result) -> str:
    return wording.printable(wording.title(result.identity))


def _by_focal_length(results: Sequence[Result]) -> list[Result]:
    ordered = sorted(results, key=lambda result: result.identity.focal_length_mm or 0)
    for one, other in pairwise(ordered):
        if same_zoom_position(one.identity.focal_length_mm, other.identity.focal_length_mm):
            raise InputError(
                f"lensfun cannot tell copies or visits of one lens apart, and {_title(one)} and "
                f"{_title(other)} have one name and focal length. Export one of them."
            )
    return ordered


def _projection(result: Result) -> Projection:
    seen = [one.traits for one in result.at_nominal_focus if one.traits and one.traits.distortion_percent]
    farthest = max(seen, key=lambda aberrations: aberrations.height, default=None)
    if not (farthest and farthest.distortion_percent):
        return "rectilinear"
    if farthest.distortion_percent.value > -100 * MOST_PLAIN_BARREL:
        return "rectilinear"
    if not farthest.projection:
        raise InputError(
            f"{_title(result)} bends like a fisheye, and lensfun must be told its projection. "
            "Measure that on the pinhole panel."
        )
    if farthest.height < 1:
        raise InputError(
            f"{_title(result)} has the {farthest.projection.name} projection, and its points end "
            f"{farthest.height:.0%} of the way to the corner. lensfun would apply our curves beyond that, "
            "where they are unknown. Move the camera nearer, until the panel fills the corners. No flat "
            "panel fills those of a 180° fisheye."
        )
    return farthest.projection.name


def _entries(result: Result, projection: Projection, note: Callable[[str], None]) -> Iterator[Element]:
    # A polynomial that is fitted short of the corner runs wild there.
    measured = [
        (one.f_number, one.traits.curves)
        for one in result.at_nominal_focus
        if one.traits and one.traits.curves and one.traits.curves.heights[-1] == 1
    ]
    geometry, fits = result.sensor.geometry, []

    def entry(tag: str, model: str, found: Correction, **where: float) -> Element:
        numbers = {"focal": result.identity.focal_length_mm, **where, **found.coefficients}
        return Element(tag, {"model": model} | {name: f"{value:.9g}" for name, value in numbers.items()})

    # lensfun holds these two for all apertures alike.
    if curves := _surest(measured, lambda curves: curves.distortion_percent):
        found = corrections.distortion(curves, geometry, projection, result.identity.focal_length_mm or 0)
        yield entry("distortion", "ptlens", found)
        fits.append(f"distortion within {found.misfit:.2f} px")
    if curves := _surest(measured, lambda curves: sum(curves.lateral_colour_px.values(), ())):
        yield entry("tca", "poly3", found := corrections.lateral_colour(curves, geometry))
        fits.append(f"lateral colour within {found.misfit:.2f} px")
    distance_m = (result.provenance.distance_mm or 0) / 1000 or _FAR_M
    for f_number, curves in measured:
        if f_number and curves.light_lost_stops and (curves.distortion_percent or curves.of_flat):
            found = corrections.vignetting(curves)
            yield entry("vignetting", "pa", found, aperture=f_number, distance=distance_m)
            fits.append(f"vignetting at f/{f_number:g} within {found.misfit:.2f} stops")
    if not fits:
        raise InputError(
            f"{_title(result)} has no curves of distortion, lateral colour or vignetting that reach the "
            "corner. They come from frames that a pinhole panel or a regular chart fills."
        )
    note(f"{_title(result)}: lensfun's models follow the measured {', '.join(fits)}.")


def _surest(
    measured: Sequence[tuple[float | None, Curves]], curve_of: Callable[[Curves], Sequence[Quantity]]
) -> Curves | None:
    def mean_sd(curves: Curves) -> float:
        return sum(one.sd for one in curve_of(curves)) / len(curve_of(curves))

    return min((curves for _, curves in measured if curve_of(curves)), key=mean_sd, default=None)
