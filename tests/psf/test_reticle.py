"""A reticle at many pointings, drawn in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mtflab
from mtflab.core import thin_lens
from mtflab.core.doubts import Code
from mtflab.core.errors import InputError
from mtflab.diagnosis.comparability import obstacles
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.frames.frame import Sensor
from mtflab.points.reticle import fit_reticle
from tests.psf.drawn import PITCH_UM, Drawing
from tests.psf.test_closed_forms import assert_accurate

SIZE, SPACING_PX, FOCAL_MM, F_NUMBER = (720, 480), 30.3, 6.0, 2.8
CENTRE_PX = (np.array(SIZE) - 1) / 2
GRID = np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1]), axis=-1).reshape(-1, 2)


def sigma_px(x, y):
    return 0.7 + 0.6 * (np.hypot(x - CENTRE_PX[0], y - CENTRE_PX[1]) / 430) ** 2 + (x - 360) / 4000


def places_px(counts=(5, 4)):
    axes = (np.linspace(-half + 58, half - 58, count) for half, count in zip(CENTRE_PX, counts, strict=True))
    places = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    return places + np.random.default_rng(1).uniform(-2, 2, places.shape)


def holes_px(place_px, is_turned):
    """Turning stretches the grid by the secant of the field angle, and by its square along the radius."""
    steps, outwards = GRID @ [1, 1j] * SPACING_PX * np.exp(0.05j), place_px @ [1, 1j]
    if is_turned:
        secant, way = np.hypot(1, abs(outwards) * PITCH_UM / 1000 / FOCAL_MM), np.exp(1j * np.angle(outwards))
        steps = ((steps / way).real * secant**2 + 1j * (steps / way).imag * secant) * way
    return np.column_stack([steps.real, steps.imag]) + place_px + CENTRE_PX


def shoot(folder, places, sigma=sigma_px, is_turned=True, first=0):
    for number, place_px in enumerate(places, first):
        drawing = Drawing(
            SIZE,
            parts=((1, sigma, sigma),),
            pattern="mono",
            points=holes_px(place_px, is_turned),
            seed=number,
        )
        drawing.write(
            folder / f"{number:03}.dng", drawing.pixels(), focal_length_mm=FOCAL_MM, f_number=F_NUMBER
        )
    return drawing


def reticle_file(folder, distance_mm=None, **keys):
    ratio = thin_lens.magnification_at(distance_mm / FOCAL_MM) if distance_mm else 0.1
    keys = {
        "columns": 3,
        "rows": 3,
        "hole_diameter_um": 1,
        "spacing_mm": SPACING_PX * PITCH_UM / 1000 / ratio,
    } | (keys if distance_mm else {"collimator_mm": 10 * FOCAL_MM} | keys)
    (path := folder / "reticle.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return path


def codes(result):
    return {doubt.code for doubt in result.all_doubts}


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reticle")
    return folder, shoot(folder, places_px())


@given(st.floats(-40, 40), st.floats(1, 2.2), st.floats(0, 180), st.integers(0, 8))
def test_holes_are_numbered_however_the_grid_is_stretched_and_whichever_is_missing(roll, stretch, way, lost):
    indices, turn = np.delete(GRID, lost, axis=0), np.exp(1j * np.radians(way))
    holes = indices @ [1, 1j] * 40 * np.exp(1j * np.radians(roll)) / turn
    holes = (holes.real * stretch + 1j * holes.imag) * turn + 500 + 400j
    fit = fit_reticle(np.column_stack([holes.real, holes.imag]), Sensor(1000, 800, "mono"))
    assert fit.on_lattice.all()
    assert np.ptp(fit.indices, axis=0).tolist() == [2, 2]
    assert fit.residual_px < 1e-6


def test_pointings_fill_one_field_which_says_that_it_is_at_infinity(toured, tmp_path, cli):
    folder, drawing = toured
    ran = cli("extract", folder, "--panel", reticle_file(tmp_path), "--out", tmp_path / "out")
    assert "at infinity" in ran.text
    result = mtflab.load(tmp_path / "out")
    measurement = result.measurement()
    assert_accurate(*drawing.errors(measurement, "mono"), mean=0.003, filled=1)
    assert (measurement.reticle.pointing_count, measurement.reticle.turning_um) == (20, None)
    assert (result.provenance.distance_mm, result.warnings) == (None, ())
    nearby = replace(result, provenance=replace(result.provenance, collimator_mm=None, distance_mm=2000))
    assert obstacles(result, nearby) == ["another distance (infinity against 2.00 m)"]
    cli("export", tmp_path / "out", "--sensor-mtf", "pixel", "--out", tmp_path / "sheet.html")
    page = (tmp_path / "sheet.html").read_text()
    assert "in a collimator of 60 mm" in page
    assert "lens alone" in page


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        (None, Code.RETICLE_UNDESCRIBED),
        ({"collimator_mm": 84}, Code.COLLIMATOR_MISMATCH),
        ({"collimator_aperture_mm": 1.5}, Code.BEAM_NARROW),
    ],
)
def test_a_reticle_that_is_not_as_described_is_doubted(toured, tmp_path, keys, code):
    (result,) = mtflab.extract(
        sorted(toured[0].iterdir())[5:8], panel=keys and reticle_file(tmp_path, **keys)
    )
    assert code in codes(result)


def test_what_no_pointing_came_near_stays_blank(toured, tmp_path):
    left_columns = [path for number, path in enumerate(sorted(toured[0].iterdir())) if number % 5 < 2]
    values = mtflab.extract(left_columns, panel=reticle_file(tmp_path))[0].field().on_grid([30]).value
    assert np.isfinite(values[:, 1:12]).mean() > 0.8
    assert np.isnan(values[:, 19:]).all()


def test_a_pointing_that_was_knocked_out_of_focus_is_left_out(toured, tmp_path):
    shoot(tmp_path, places_px()[7:8], lambda x, y: 1.6 * sigma_px(x, y), first=7)
    paths = [tmp_path / path.name if path.name == "007.dng" else path for path in toured[0].iterdir()]
    measurement = mtflab.extract(paths, panel=reticle_file(tmp_path))[0].measurement()
    assert [one.name for one in measurement.frames if one.left_out_because] == ["007.dng"]
    assert_accurate(*toured[1].errors(measurement, "mono"), mean=0.003, filled=0.95)


def test_the_defocus_of_turning_is_that_of_a_sphere():
    assert thin_lens.turning_defocus_um(20, 400, 50_000) == pytest.approx(1000 * 20**2 / 2 / 50_000, rel=0.03)
    # A point 2 m from a 50 mm lens, seen 20° off its axis.
    on_axis_mm, turned_mm = (1 / (1 / 50 - 1 / (2000 * np.cos(np.radians(angle)))) for angle in (0, 20))
    found_um = thin_lens.turning_defocus_um(on_axis_mm * np.tan(np.radians(20)), 50, 2000 + on_axis_mm)
    assert found_um == pytest.approx(1000 * (turned_mm - on_axis_mm))


def flat_lens(sensor_um, distance_mm=None):
    """Sharp all over a flat field, and so not on the sphere that turning at `distance_mm` gives."""

    def sigma(x, y):
        height_mm = np.hypot(x - CENTRE_PX[0], y - CENTRE_PX[1]) * PITCH_UM / 1000
        image_um = 1000 * height_mm**2 / 2 / (distance_mm - FOCAL_MM) if distance_mm else 0 * x
        return np.hypot(0.7, (sensor_um - image_um) / (4 * F_NUMBER * 1.1 * PITCH_UM))

    return sigma


def test_turning_at_a_finite_distance_is_covered_and_sliding_needs_no_cover(tmp_path):
    for name, is_turned in (("turned", True), ("slid", False)):
        shoot(tmp_path / name, places_px(), flat_lens(0, 70 if is_turned else None), is_turned)
    turned, slid = (
        mtflab.extract(tmp_path / one, panel=reticle_file(tmp_path, 70))[0] for one in ("turned", "slid")
    )
    truth = Drawing(SIZE, parts=((1, 0.7, 0.7),))
    errors, sd = truth.errors(turned.measurement(), "mono")
    assert np.nanmin(errors) < -0.05
    assert np.mean(np.abs(errors) > 2 * sd) < 0.05
    assert Code.TURNING_DEFOCUS in codes(turned)
    assert not slid.measurement().reticle.is_turned
    assert np.nanmax(truth.errors(slid.measurement(), "mono")[1]) < 0.5 * np.nanmax(sd)


def test_a_sweep_takes_the_defocus_of_turning_out(tmp_path):
    foci_um, places = [70, 35, 0, -35, -70], places_px((4, 3))
    for number, sensor_um in enumerate(foci_um):
        shoot(tmp_path / "frames", places, flat_lens(sensor_um, 70), first=number * len(places))
    given = {"panel": reticle_file(tmp_path, 70), "through_focus": True}
    with pytest.raises(InputError, match="--positions"):
        mtflab.extract(tmp_path / "frames", **given)
    (result,) = mtflab.extract(tmp_path / "frames", positions=range(len(foci_um)), **given)
    assert result.measurement().reticle.turning_um == pytest.approx(25, abs=3)
    errors, sd = Drawing(SIZE, parts=((1, 0.7, 0.7),)).errors(result.measurement(), "mono")
    assert_accurate(errors, sd, mean=0.006)
    figures = diagnose(result).named("field curvature").figures
    assert abs(figures["sagittal_outermost_um"].value) < 4
    assert "A reticle has no skew" in diagnose(result).named("tilt").text
