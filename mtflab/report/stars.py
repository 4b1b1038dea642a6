"""Stars' sizes and shapes, in words and as a picture of the frame."""

import numpy as np
from markupsafe import Markup

from mtflab.core.coordinates import Geometry
from mtflab.core.margins import margin, plus_minus
from mtflab.results.result import Result
from mtflab.results.stars import CELLS, WHOLE_FRAME, StarFigures, StarShapes, arcseconds_per_px

__all__ = ["CELLS", "STAR_FIGURES", "cell_text", "frame_sentence", "star_map"]

STAR_FIGURES = {
    "fwhm_px": "FWHM (px)",
    "half_flux_radius_px": "Half-flux radius (px)",
    "eccentricity": "Eccentricity",
}
_MAP_UNITS, _MEDIAN_RADIUS_UNITS, _MOST_DRAWN = 600, 6, 600


def frame_sentence(result: Result, cells: dict[str, StarFigures]) -> str:
    whole, focal_length_mm = cells[WHOLE_FRAME], result.identity.focal_length_mm
    fwhm, radius, eccentricity = whole.fwhm_px, whole.half_flux_radius_px, whole.eccentricity
    scale = focal_length_mm and arcseconds_per_px(result.sensor.geometry, focal_length_mm)
    on_the_sky = f" ({plus_minus(scale * fwhm.value, scale * fwhm.sd, 'arcsec')})" if scale else ""
    return (
        f"The median of {whole.count} stars has a FWHM of {plus_minus(fwhm.value, fwhm.sd, 'px')}"
        f"{on_the_sky}, a half-flux radius of {plus_minus(radius.value, radius.sd, 'px')} and an "
        f"eccentricity of {plus_minus(eccentricity.value, eccentricity.sd)}. Seeing and tracking are "
        "included."
    )


def cell_text(cell: StarFigures | None, name: str) -> str:
    if not cell:
        return "-"
    quantity = getattr(cell, name)
    return f"{quantity.value:.2f} {margin([quantity.sd], 2)}"


def star_map(stars: StarShapes, geometry: Geometry) -> Markup:
    """Each star as its outline at half maximum, all enlarged alike."""
    scale = _MAP_UNITS / max(geometry.width_px, geometry.height_px)
    width, height = geometry.width_px * scale, geometry.height_px * scale
    radii = _MEDIAN_RADIUS_UNITS * stars.fwhm_px / np.median(stars.fwhm_px)
    stretch = (1 - stars.eccentricity**2) ** -0.25
    rows = np.column_stack(
        [stars.x_px * scale, stars.y_px * scale, -stars.angle_deg, radii * stretch, radii / stretch]
    )
    outlines = "".join(
        f'<ellipse transform="translate({x:.0f} {y:.0f}) rotate({turn:.0f})" '
        f'rx="{long:.1f}" ry="{short:.1f}"/>'
        for x, y, turn, long, short in rows[:: 1 + len(rows) // _MOST_DRAWN].tolist()
    )
    thirds = "".join(
        f"M{width * n / 3:.0f} 0V{height:.0f}M0 {height * n / 3:.0f}H{width:.0f}" for n in (1, 2)
    )
    return Markup(
        f'<svg class="scatter" role="img" aria-label="The outlines of stars over the frame" '
        f'viewBox="0 0 {width:.0f} {height:.0f}"><path d="{thirds}" stroke="#a9b3bd"/>'
        f'<g fill="#0072b2" fill-opacity="0.25" stroke="#0072b2">{outlines}</g></svg>'
    )
