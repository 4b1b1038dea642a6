"""Fisheyes and close-ups, drawn from closed forms without the simulator."""

import numpy as np
import pytest

import mtflab
from mtflab.aberrations.projection import named_projection, shrinking_stops
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.points.lattice import fit_lattice
from mtflab.results.aberrations import Curves, Quantity
from tests.psf.drawn import PITCH_UM, Drawing

LAWS = {
    "stereographic": lambda angle: 2 * np.tan(angle / 2),
    "equidistant": lambda angle: angle,
    "equisolid": lambda angle: 2 * np.sin(angle / 2),
    "orthographic": np.sin,
}
SIZE = (1300, 900)
CENTRE, CORNER_PX = complex(*np.subtract(SIZE, 1)) / 2, np.hypot(*SIZE) / 2
SITES = (np.arange(-40, 40) + 1j * np.arange(-30, 30)[:, None]).ravel() + (0.31 + 0.17j)


def seen_px(sites, law, focal_px, spacing_px, yaw_deg=0.0):
    turned, yaw = sites * spacing_px * np.exp(0.011j), np.radians(yaw_deg)
    sideways = turned.real * np.cos(yaw) + 1j * turned.imag
    angles = np.arctan2(np.abs(sideways), focal_px + turned.real * np.sin(yaw))
    return CENTRE + focal_px * law(angles) * sideways / np.abs(sideways)


def in_frame(places):
    return (np.abs((places - CENTRE).real) < CENTRE.real - 3) & (
        np.abs((places - CENTRE).imag) < CENTRE.imag - 3
    )


def curves_of(law, widest_deg, focal_length=0.6):
    heights = np.linspace(0, focal_length * law(np.radians(widest_deg)), 17)
    angles = np.linspace(1e-6, np.radians(widest_deg), 4000)
    stretch = np.interp(heights, focal_length * law(angles), law(angles) / np.tan(angles))
    return Curves(tuple(heights), tuple(Quantity(100 * (one - 1), 0.05) for one in stretch))


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize(("circle", "yaw_deg"), [(1.0, 0.0), (1.0, 3.0), (0.55, 1.0)])
def test_the_lattice_is_numbered_under_every_projection(name, circle, yaw_deg):
    """Over the whole frame, and as a circle within it."""
    focal_px = circle * CORNER_PX / LAWS[name](np.pi / 2)
    places, *beside = (
        seen_px(SITES + step, LAWS[name], focal_px, 60, yaw_deg) for step in (0, 1, 1j, 1 + 1j, 1 - 1j)
    )
    shown = in_frame(places) & (np.abs(places - beside).min(axis=0) > 12)
    places = places[shown] + np.random.default_rng(0).normal(0, 0.1, (shown.sum(), 2)) @ [1, 1j]
    fit = fit_lattice(places.real, places.imag, *SIZE)
    assert fit.on_lattice.mean() > 0.95
    assert len(np.unique((fit.indices @ [1, 1j] - SITES[shown])[fit.on_lattice].round(3))) == 1


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("marked_mm", [12.0, 12.3, None])
def test_the_projection_is_named(name, marked_mm):
    fit = named_projection(curves_of(LAWS[name], 70), 20.0, marked_mm)
    assert fit.name == name
    assert fit.focal_length_mm.value == pytest.approx(12, rel=0.015)
    assert fit.field_angle_deg.value == pytest.approx(70, abs=0.3)


def test_a_narrow_view_without_a_focal_length_does_not_pretend_to_know():
    fit = named_projection(curves_of(LAWS["equisolid"], 40), 20.0, None)
    assert len(fit.alternatives) >= 2
    assert abs(fit.field_angle_deg.value - 40) < 2 * fit.field_angle_deg.sd


def test_a_mild_barrel_is_no_fisheye():
    fit = named_projection(curves_of(LAWS["stereographic"], 25), 20.0, 12.0)
    assert (fit.name, fit.field_angle_deg) == ("rectilinear", None)


def test_an_equisolid_lens_shrinks_a_hole_as_the_cube_of_the_cosine():
    found = shrinking_stops(curves_of(LAWS["equisolid"], 70))
    assert found.value == pytest.approx(-3 * np.log2(np.cos(np.radians(70))), abs=0.02)


def drawn_holes(place_px, hole_per_spacing):
    """Each hole as five points with a disc's mean square radius, and as bright as its image is large."""
    parts = np.exp(2j * np.pi * np.arange(5) / 5) * hole_per_spacing / 8**0.5
    sites = SITES[in_frame(place_px(SITES)) & (np.abs(SITES) < 25)]
    across, down = (place_px(sites + half) - place_px(sites - half) for half in (0.01, 0.01j))
    places = place_px(sites[:, None] + parts).ravel()
    return Drawing(
        SIZE,
        points=np.column_stack([places.real, places.imag]),
        brightness=np.repeat((across.conj() * down).imag, len(parts)),
        parts=((1.0, 0.8, 0.8),),
    )


def extracted(drawing, folder, **panel):
    drawing.frames(folder / "frames", peaks=(0.8,))
    (folder / "panel.yaml").write_text(str(panel | {"columns": 80, "rows": 60}))
    (result,) = mtflab.extract(folder / "frames", folder / "out", panel=folder / "panel.yaml")
    errors, sd = drawing.errors(result.measurement())
    known = np.isfinite(errors)
    assert known.mean() > 0.6 and np.abs(errors[known]).mean() < 0.005
    assert np.mean(np.abs(errors[known]) < 2 * sd[known]) > 0.9
    return mtflab.load(folder / "out")


def test_a_fisheye_is_measured_through_holes_that_shrink_outwards(tmp_path):
    """Holes of 2.5 px take 0.2 off the MTF at the centre, and half way out about half of that."""
    focal_px = CORNER_PX / LAWS["equisolid"](np.pi / 2)
    drawing = drawn_holes(lambda sites: seen_px(sites, LAWS["equisolid"], focal_px, 90.3), 2.5 / 90.3)
    drawing.shot = {"focal_length_mm": round(focal_px * PITCH_UM / 1000, 1)}
    result = extracted(drawing, tmp_path, hole_diameter_um=25_000 * 2.5 / 90.3, spacing_mm=25)
    measurement, findings = result.measurement(), diagnose(result)
    assert measurement.traits.projection.name == "equisolid" and measurement.working_f_number is None
    assert "nearest projection is equisolid" in findings.named("distortion").text
    assert findings.named("vignetting").figures["even_subject_stops"].value == pytest.approx(0, abs=0.15)
    assert not any("focus better" in note for note in measurement.notes)


def test_a_close_up_states_its_working_f_number(tmp_path):
    drawing = drawn_holes(lambda sites: CENTRE + 70.3 * sites * np.exp(0.011j), 2.5 / 70.3)
    result = extracted(drawing, tmp_path, hole_diameter_um=2.5 * PITCH_UM, spacing_mm=70.3 * PITCH_UM / 1000)
    assert result.measurement().working_f_number == pytest.approx(5.6, abs=0.01)
    assert result.measurement().traits.projection.name == "rectilinear"
    assert "works at f/5.6" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
