"""Fujifilm's 6x6 colour filter, from the file to the figures."""

import json

import numpy as np
import pytest
import rawpy

from mtflab import jobs
from mtflab.config.panel import load_panel
from mtflab.config.simulated import Simulation
from mtflab.core.errors import InputError
from mtflab.esfr.finding import EdgeSegments
from mtflab.esfr.planes import guide_of, planes_of
from mtflab.esfr.tracing import trace_edges
from mtflab.frames.decode import read_frame
from mtflab.frames.frame import X_TRANS, X_TRANS_PATTERNS, Frame
from mtflab.psf.regression import regress_psfs
from mtflab.simulation.rig import Rig
from support.edge_pictures import Gaussians, edge_distances
from support.formats import exposed_frames
from support.simulated import bench_settings, small_bench
from tests.frames.samples import noise, write_dng, write_foreign

SENSOR = {"width_px": 900, "height_px": 600, "pattern": "x-trans"}
FREQUENCIES = [10, 20, 40]


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    return exposed_frames(tmp_path_factory.mktemp("panel"), sensor=SENSOR)[0]


def errors(result, channel):
    """With their sd, over the field, which is the same everywhere on this lens."""
    field = result.measurements[0].fields[channel]
    truth = small_bench(sensor=SENSOR).imager().mtf(450, 300, FREQUENCIES, channel)
    found = field.on_grid(FREQUENCIES)
    known = np.isfinite(found.value)
    assert known.mean() > 0.5
    return np.abs(found.value - truth)[known], found.sd[known]


def shifted(frame, rows, columns):
    """The same frame without its first rows and columns, so that it begins elsewhere in the cell."""
    pattern = "".join(np.roll(np.reshape(list(X_TRANS), (6, 6)), (-rows, -columns), (0, 1)).ravel())
    levels = {"black": frame.black.mean(), "white": frame.white}
    return Frame.from_array(
        frame.pixels[rows:, columns:], pitch_um=4.14, pattern=pattern, f_number=2.8, **levels
    )


def test_our_dng_has_its_colours_where_libraw_finds_them(tmp_path):
    frame = read_frame(write_dng(tmp_path / "a.dng", pattern=X_TRANS))
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        for index, channel in enumerate(frame.sensor.channels):
            assert np.array_equal(frame.sensor.site_mask(channel, (65, 97)), raw.raw_colors_visible == index)


@pytest.mark.parametrize("cell", sorted(X_TRANS_PATTERNS)[::7])
def test_libraw_reads_it_from_any_corner(tmp_path, cell):
    frame = read_frame(write_foreign(tmp_path / "a.dng", noise(), cell, tile=(32, 32)))
    assert frame.sensor.pattern == cell and np.array_equal(frame.pixels, noise())


@pytest.mark.parametrize("cell", sorted(X_TRANS_PATTERNS)[::5])
def test_the_green_that_guides_edges_follows_a_slope_exactly(cell):
    slope = 1000 + np.add.outer(10 * np.arange(40), 6 * np.arange(50))
    green = Frame.from_array(slope, pattern=cell).sensor.site_mask("green", slope.shape)
    frame = Frame.from_array((slope * green).astype(np.uint16), pattern=cell, gamma=1)
    assert np.array_equal(guide_of(planes_of(frame)).pixels[1:-1, 1:-1], slope[1:-1, 1:-1])


@pytest.mark.parametrize("slant_deg", [2, 5, 27, 42, -42])
def test_a_straight_edge_is_traced_straight(slant_deg):
    edge = Gaussians(((1.0, 0.8),)).profile(edge_distances((90, 90), slant_deg))
    frame = Frame.from_array((500 + 8000 * edge).astype(np.uint16), pattern=X_TRANS, gamma=1)
    turn = np.radians(slant_deg)
    segment = EdgeSegments(
        np.array([[44.5, 44.5]]), np.array([[np.cos(turn), np.sin(turn)]]), np.array([60.0])
    )
    (coefficients,) = trace_edges(guide_of(planes_of(frame)), segment, np.array([0.8])).coefficients
    places = np.linspace(-1, 1, 21)
    truth = 44.5 - 30 * np.sin(turn) * places
    assert np.abs(np.polynomial.polynomial.polyval(places, coefficients) - truth).max() < 0.02


def test_points(panel, tmp_path):
    (result,) = jobs.extract(shifted(panel, 1, 2), tmp_path)
    for channel, most in (("green", 0.005), ("red", 0.01), ("blue", 0.01)):
        error, sd = errors(result, channel)
        assert error.mean() < most and np.mean(error < 2 * sd) > 0.85
    psf = regress_psfs(result.measurements[0].psfs, result.sensor.geometry, "green").at(450, 300).images[0]
    line = psf.sum(axis=0)
    mtf = abs(line @ np.exp(2j * np.pi * 40 * 0.00414 * np.arange(len(line))))
    assert mtf == pytest.approx(
        result.measurements[0].fields["green"].at(450, 300, [40]).value.mean(), abs=0.03
    )


def test_edges(tmp_path):
    (chart,) = exposed_frames(tmp_path / "in", sensor=SENSOR, scene={"squares_px": 110})
    (result,) = jobs.edges(shifted(chart, 4, 1), tmp_path / "out")
    for channel in result.sensor.channels:
        assert errors(result, channel)[0].mean() < 0.012


def test_the_cameras_pose(panel):
    assert jobs.align(panel).pose.roll_deg == pytest.approx(0.4, abs=0.02)


def test_what_knows_only_bayer_says_so(panel, tmp_path):
    with pytest.raises(InputError, match="X-Trans"):
        jobs.estimate(panel, tmp_path)
    with pytest.raises(InputError, match="X-Trans"):
        jobs.extract(panel, tmp_path, method="paper")


def test_a_bench_focuses_and_measures(tmp_path):
    settings = bench_settings().model_dump(mode="json", exclude_unset=True)
    settings["simulated"]["sensor"] |= {"pattern": "x-trans"}
    (tmp_path / "bench.yaml").write_text(json.dumps(settings))
    (result,) = jobs.acquire("quick", tmp_path / "bench.yaml", tmp_path / "run")
    truth = Rig(Simulation.model_validate(settings["simulated"]), load_panel()).imager()
    found = result.measurements[0].fields["green"].at(240, 160, [20])
    assert found.value.mean() > truth.mtf(240, 160, [20]).mean() - 0.03
    with pytest.raises(InputError, match="X-Trans"):
        jobs.defocus_calibrate(tmp_path / "run", tmp_path / "calibration")
