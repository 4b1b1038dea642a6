"""The finding on stars: FWHM, half-flux radius and eccentricity, in the centre and corners."""

from collections.abc import Iterator

from mtflab.diagnosis.findings import Finding, difference, is_clear, scaled, with_margin
from mtflab.results.figures import CORNERS
from mtflab.results.result import Measurement, Result
from mtflab.results.stars import WHOLE_FRAME


def star_shapes(result: Result, measurement: Measurement) -> Iterator[Finding]:
    """Nothing for a panel. The corners' figure is that of the worst, so it needs stars in all four."""
    if not measurement.stars:
        return
    geometry = result.sensor.geometry
    cells = measurement.stars.by_cell(geometry)
    corners = {name: cells[name] for name in CORNERS if name in cells}
    parts = {WHOLE_FRAME: [cells[WHOLE_FRAME]]}
    parts |= {"centre": [cells["centre"]]} if "centre" in cells else {}
    parts |= {"corners": list(corners.values())} if len(corners) == len(CORNERS) else {}
    figures = {
        f"{part}_{name}": max((getattr(one, name) for one in some), key=lambda quantity: quantity.value)
        for part, some in parts.items()
        for name in ("fwhm_px", "half_flux_radius_px", "eccentricity")
    }
    figures |= {
        f"{key[:-2]}um": scaled(one, geometry.pitch_um) for key, one in figures.items() if "_px" in key
    }
    whole = cells[WHOLE_FRAME]
    text = (
        f"The median star has a FWHM of {with_margin(whole.fwhm_px, 'px')} and a half-flux radius of "
        f"{with_margin(whole.half_flux_radius_px, 'px')}, seeing and tracking included."
    )
    is_uneven = None
    if corners and "centre" in cells:
        worst = max(corners, key=lambda name: corners[name].fwhm_px.value)
        growth = difference(corners[worst].fwhm_px, cells["centre"].fwhm_px)
        is_uneven = growth.value > 0 and is_clear(growth)
        text += (
            f" At the {worst}, stars are {with_margin(growth, 'px')} wider than in the centre."
            if is_uneven
            else f" None of {len(corners)} corners shows wider stars than the centre."
        )
    else:
        text += " It takes stars in the centre and the corners to compare the two."
    yield Finding("star shapes", measurement.f_number, is_uneven, text, figures)
