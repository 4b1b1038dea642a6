"""`mtflab edges --roi`, and the maths that it shares with charts."""

import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.esfr import spline
from mtflab.esfr.finding import EdgeSegments
from mtflab.esfr.planes import Plane
from mtflab.esfr.projection import Projector
from mtflab.esfr.regions import Region, parse_region
from mtflab.esfr.response import Fits, responses
from mtflab.esfr.single import CYCLES_PX
from mtflab.esfr.tracing import trace_edges
from mtflab.optics.sensor import SensorModel
from support.edge_pictures import Gaussians, edge_distances, write_frame

PSF = Gaussians.with_mtf50(0.25)
TO_NYQUIST = slice(0, 101)


def edge(slant_deg=5.0, psf=PSF, shape=(100, 100)):
    return 0.2 + 0.6 * psf.profile(edge_distances(shape, slant_deg, 0.3))


def saved(path, values, noise=0.0, dtype=np.uint16):
    values = values + np.random.default_rng(0).normal(0, noise, values.shape)
    cv2.imwrite(str(path), np.rint(values.clip(0, 1) * np.iinfo(dtype).max).astype(dtype))
    return path


def largest_error(curve, psf=PSF):
    return np.abs(curve.value - psf.mtf(CYCLES_PX))[TO_NYQUIST].max()


@pytest.mark.parametrize("slant_deg", [2, 14.04, 38, 95, 187, 262])
@pytest.mark.parametrize("psf", [Gaussians.with_mtf50(0.5), Gaussians(((0.7, 0.6), (0.3, 9.0)))])
def test_nothing_of_the_method_is_left_in_the_curve(tmp_path, slant_deg, psf):
    sfr = jobs.edge_sfr(saved(tmp_path / "a.png", edge(slant_deg, psf))).curves["mono"]
    assert max(largest_error(sfr.standard, psf), largest_error(sfr.fitted, psf)) < 0.003
    assert psf.mtf(sfr.mtf50_cycles_px) == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("colours", [1, 3])
def test_a_drawn_edge_may_fill_the_range_but_not_exceed_it(tmp_path, dtype, colours):
    values = np.dstack([(edge() - 0.2) / 0.6] * colours)
    found = jobs.edge_sfr(saved(tmp_path / "a.png", values, dtype=dtype))
    assert [sfr.mtf50_cycles_px for sfr in found.curves.values()] == pytest.approx(
        [0.25] * len(found.curves), rel=0.005
    )
    assert "taken as unclipped" in " ".join(found.notes)
    for too_bright in (values * 1.03, values * 3 - 1):
        with pytest.raises(InputError, match="clipped"):
            jobs.edge_sfr(saved(tmp_path / "a.png", too_bright, dtype=dtype))


def test_a_bent_edge_in_uneven_light(tmp_path):
    y, x = np.indices((300, 100))
    values = (0.2 + 0.5 * PSF.profile(np.hypot(x + 2950, y - 330) - 3005)) * (1 + 0.002 * x - 0.0003 * y)
    sfr = jobs.edge_sfr(saved(tmp_path / "a.png", values, 0.001)).curves["mono"]
    assert largest_error(sfr.standard) < 0.006
    assert sfr.mtf50_cycles_px == pytest.approx(0.25, rel=0.005)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_8_bit_picture_needs_no_pitch_and_is_said_to_be_taken_as_linear(cli, tmp_path, name):
    picture = saved(tmp_path / name, np.pad(edge(), ((7, 0), (30, 0))), 0.004, np.uint8)
    ran = cli("edges", picture, "--roi", "30,7,100,100", "--out", tmp_path)
    assert ran.status == 0
    assert "taken as linear" in ran.text
    assert float(re.search(r"MTF50 mono: ([\d.]+) cycles/px", ran.text)[1]) == pytest.approx(0.25, rel=0.015)
    assert float(re.search(r"^ +0\.10 +([\d.]+)", ran.text, re.M)[1]) == pytest.approx(PSF.mtf(0.1), abs=0.01)
    assert float(re.search(r"(\d+) LW/PH", ran.text)[1]) == pytest.approx(2 * 0.25 * 107, abs=2)
    plot = ElementTree.parse(tmp_path / "sfr.svg").getroot()
    assert len(plot.findall(".//{*}svg/{*}path[@class='line']")) == 1
    assert "MTF50 mono: 0.2" in "".join(plot.itertext())
    assert jobs.edge_sfr(picture, (30, 7, 100, 100), tmp_path).picture_px == (130, 107)  # it replaces its own
    with (tmp_path / "sfr.csv").open() as file:
        rows = np.array(
            [[row["frequency_cycles_px"], row["mono"], row["mono_sd"]] for row in csv.DictReader(file)]
        )
    cycles_px, value, sd = rows[TO_NYQUIST].astype(float).T
    assert np.mean(np.abs(value - PSF.mtf(cycles_px)) <= 2 * sd) > 0.85


def test_floating_point_values(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", edge().astype(np.float32))
    assert largest_error(jobs.edge_sfr(tmp_path / "a.tif").curves["mono"].standard) < 0.002


@pytest.mark.parametrize("corner", [(0, 0), (1, 0), (1, 1)])
def test_each_colour_of_a_mosaic_keeps_its_own_blur(tmp_path, corner):
    model = replace(SensorModel(120, 200), pattern="GRBG")
    mtf50s = {"red": 0.15, "green": 0.3, "blue": 0.2}
    colours = [edge(6, Gaussians.with_mtf50(one), (200, 120)) for one in mtf50s.values()]
    frame = write_frame(tmp_path / "a.dng", model.mosaic(np.stack(colours, -1)), model)
    found = jobs.edge_sfr(frame, (*corner, 110, 190))
    assert {name: sfr.mtf50_cycles_px for name, sfr in found.curves.items()} == pytest.approx(
        mtf50s, rel=0.03
    )
    assert not found.notes


def test_the_standards_curve_follows_the_rows_centroids_and_the_fitted_one_does_not(tmp_path):
    y, x = np.indices((100, 100))
    smudge = 0.05 * np.exp(-((x - 61) ** 2 / 32 + (y - 50) ** 2 / 450))
    sfr = jobs.edge_sfr(saved(tmp_path / "a.png", edge() + smudge)).curves["mono"]
    straight = jobs.edge_sfr(tmp_path / "a.png", edge_degree=1).curves["mono"]
    assert np.array_equal(sfr.fitted.value, straight.fitted.value)
    loss = (straight.standard.value - sfr.standard.value)[TO_NYQUIST]
    assert loss.max() > 0.02 and (loss < 2 * sfr.standard.sd[TO_NYQUIST] + 1e-9).all()


def test_a_real_edge_agrees_with_sfrmat3(shared):
    folder = shared / "data" / "edges"
    table = np.loadtxt(folder / "h_edge_sfrmat3.txt", comments="%")[:63]
    level, upright = (
        jobs.edge_sfr(folder / name, edge_degree=1).curves["luminance"]
        for name in ("h_edge.tif", "v_edge.tif")
    )
    assert np.interp(table[:, 0], CYCLES_PX, level.standard.value) == pytest.approx(table[:, 4], abs=0.01)
    assert (level.mtf50_cycles_px, upright.mtf50_cycles_px) == pytest.approx((0.198, 0.198), abs=0.003)


SQUARE = 0.8 - 0.6 * PSF.rectangle(edge_distances((100, 100), 5), edge_distances((100, 100), 95), 25, 25)
BAR = edge() - edge()[:, np.maximum(np.arange(100) - 20, 0)] + 0.2
CORNER = 0.2 + (edge() - 0.2) * PSF.profile(edge_distances((100, 100), 95, -20))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (edge(0), "too few phases"),
        (edge(45), "too few phases"),
        (edge() * 1.5, "clipped"),
        (np.full((100, 100), 0.5), "edge"),
        (0.5 + edge() / 100, "edge"),
        (SQUARE, "one edge"),
        (BAR, "one edge"),
        (CORNER, "corner"),
        (edge()[:10], "20 to 4000"),
    ],
    ids=["upright", "diagonal", "clipped", "blank", "faint", "square", "bar", "corner", "tiny"],
)
def test_what_is_not_one_clean_slanted_edge_is_refused(tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        jobs.edge_sfr(saved(tmp_path / "a.png", values, 0.005))


def test_bad_input_is_named_and_nothing_is_overwritten(cli, tmp_path):
    picture = saved(tmp_path / "a.png", edge())
    (tmp_path / "cut.png").write_bytes(picture.read_bytes()[:200])
    (tmp_path / "empty.tif").touch()
    (tmp_path / "sfr.csv").write_text("mine")
    for arguments, cause in [
        ((picture, "--roi", "1,2,3"), "X,Y,WIDTH,HEIGHT"),
        ((picture, "--roi", "50,50,100,100"), "outside"),
        ((picture, picture, "--roi", "all"), "one image"),
        ((picture, "--roi", "all", "--out", tmp_path), "would be replaced"),
        ((picture,), "--out"),
        ((tmp_path, "--roi", "all"), "one image file"),
        ((tmp_path / "cut.png", "--roi", "all"), "damaged"),
        ((tmp_path / "empty.tif", "--roi", "all"), "empty"),
        ((saved(tmp_path / "a.jpg", edge(), dtype=np.uint8), "--roi", "all"), "JPEG"),
    ]:
        ran = cli("edges", *arguments)
        assert (ran.status, cause in ran.text) == (2, True), ran.text
    assert (tmp_path / "sfr.csv").read_text() == "mine"


@given(st.tuples(*[st.integers(0, 99999)] * 4), st.sampled_from([",", ", ", " ", ";"]))
def test_a_region_is_read_however_it_is_spaced(numbers, separator):
    assert parse_region(separator.join(map(str, numbers))) == parse_region(numbers) == Region(*numbers)


@given(st.floats(-90, 90, width=32))
def test_a_distance_falls_into_the_bin_that_holds_it(distance_px):
    index = int(spline.bin_places(np.array([distance_px], np.float32))[0])
    assert spline.BIN_BORDERS_PX[index] - 1e-4 <= distance_px <= spline.BIN_BORDERS_PX[index + 1] + 1e-4


@settings(max_examples=80)
@given(st.one_of(st.floats(0, 360), st.floats(42, 48)), st.floats(-1, 1))
def test_at_any_slant_a_sharp_edge_on_a_mosaic_is_read_truly_or_refused(slant_deg, offset_px):
    psf, cycles_px, reach_px = Gaussians.with_mtf50(0.4), np.linspace(0, 0.5, 6), np.full(3, 30.0)
    values = 100 + 800 * psf.profile(edge_distances((140, 140), slant_deg, offset_px))
    plane = Plane(values, np.zeros((2, 2)), 1e4, ("red", "green", "blue"), np.array([[0, 1], [1, 2]]))
    guess = np.radians([slant_deg + 0.3])
    segment = EdgeSegments(
        np.array([[69.5, 69.5]]), np.column_stack([np.cos(guess), np.sin(guess)]), np.array([70.0])
    )
    profiles = Projector(plane).profiles(trace_edges(plane, segment, np.array([0.5])), reach_px[:1])
    found = responses(Fits.of(profiles), reach_px, 1e4, cycles_px)
    assert np.all(np.abs(found.sfr - psf.mtf(cycles_px))[found.flags == 0] < 0.025)
    if 3 < slant_deg % 90 < 12:
        assert not found.flags.any()
