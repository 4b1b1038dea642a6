import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.acquisition.aperture_frames import ring_agrees
from mtflab.acquisition.bracket import HIGHEST_PEAK, WELL_EXPOSED_PEAK, choose_exposures
from mtflab.acquisition.stop_rule import rounds_needed
from mtflab.acquisition.vibration import vibration_doubt
from mtflab.core.doubts import Effect
from mtflab.core.errors import DeviceError, InputError, MtflabError
from mtflab.core.stops import EXPOSURES_S
from mtflab.frames.decode import read_frame
from mtflab.points.detection import find_points
from mtflab.simulation.rig import Rig
from tests.acquisition.benches import Script, before_frame, capture, measure, remarks, tiny_bench


def roles(run):
    return [frame.role for frame in run.frames]


@given(st.floats(1, 500), st.lists(st.floats(0, 6), min_size=1, max_size=20))
def test_the_bracket_serves_every_psf_and_has_none_to_spare(highest_rate, stops_below):
    rates = highest_rate / 2 ** np.array([0, *stops_below])
    exposures_s = choose_exposures(highest_rate, rates, [*EXPOSURES_S, 40, 50]).exposures_s
    peaks = np.outer(rates, exposures_s)
    serves = (peaks >= WELL_EXPOSED_PEAK) & (peaks <= HIGHEST_PEAK * 1.002)
    assert serves.any(axis=1).all()
    assert all(not np.delete(serves, one, axis=1).any(axis=1).all() for one in range(len(exposures_s)))


def test_the_automatic_bracket_on_a_vignetted_lens(tmp_path):
    run = capture(tiny_bench(lens={"falloff_stops": 3}), tmp_path, frames=1)
    peaks = [find_points(read_frame(run.path(frame))).peak_fraction for frame in run.settings()[0]]
    assert 2 <= len(peaks) <= 4
    assert 0.4 < peaks[0].max() < 0.72
    assert np.quantile(peaks[-1], 0.05) > WELL_EXPOSED_PEAK


def test_a_steady_bench_raises_no_alarm(tmp_path):
    everyday = {"jitter_px": 0.3, "clipped_black": True, "nonlinearity": 0.05, "shaken_frames": (2, 3)}
    run = capture(tiny_bench(faults=everyday), tmp_path, exposures=["1/40", "1/20", "1/8"], frames=3)
    assert not [doubt for doubt in run.doubts()[1:] if doubt.effect != Effect.UNCHECKED]
    assert vibration_doubt(run, run.settings()[0]) is None
    assert {frame.exposure_s for frame in run.frames} == {1 / 40, 1 / 20, 1 / 8}


def test_apertures_that_the_lens_lacks_are_skipped(tmp_path):
    run = capture(tiny_bench(), tmp_path / "some", apertures=["open", 1.4, 2.8, 4], frames=1)
    assert [setting[0].f_number for setting in run.settings()] == [2.8, 4]
    assert "Skipped f/1.4" in remarks(run)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"apertures": [1.4]}, "none of the protocol's"),
        ({"iso": 64}, "nearest is ISO 100"),
        ({"exposures": ["60s"]}, "30 s"),
    ],
)
def test_what_the_camera_lacks_is_refused_before_a_run_begins(tmp_path, recipe, message):
    with pytest.raises(InputError, match=message):
        measure(tiny_bench(), tmp_path, **recipe)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_zoom_is_refocused_at_each_focal_length_and_gives_one_report(tmp_path):
    results = measure(tiny_bench(), tmp_path, focal_lengths_mm=[5, 8], focus="auto", frames=1)
    assert [result.identity.focal_length_mm for result in results] == [5, 8]
    assert [len(result.focus_curves) for result in results] == [1, 1]
    assert len(list(tmp_path.glob("*/mtf.csv"))) == 2
    assert (tmp_path / "report.html").exists()


def test_a_zoom_that_was_not_turned_is_asked_for_again(tmp_path):
    bench = tiny_bench()
    operator = Script("retry", act=lambda prompt: "should be at 8" in prompt and bench.set_focal_length(8))
    run = capture(bench, tmp_path, operator, {"automation": None}, focal_lengths_mm=[8], frames=1)
    assert operator.prompts[0].startswith("Zoom to 8 mm")
    assert read_frame(run.path(run.settings()[0][0])).shot.focal_length_mm == 8


def test_a_ring_that_was_not_turned_is_caught_by_brightness(tmp_path):
    bench = tiny_bench()
    describe = bench.describe
    configure = bench.configure

    def without_aperture(settings):
        bench.describe = describe
        done = configure(settings)
        bench.describe = lambda: replace(describe(), f_numbers=())
        return done

    bench.describe, bench.configure = lambda: replace(describe(), f_numbers=()), without_aperture
    operator = Script(
        "f/2,8", "retry", act=lambda prompt: "retry" in prompt and setattr(bench.state, "f_number", 4)
    )
    run = capture(bench, tmp_path, operator, apertures=["open", 4], frames=1, repeat_first=False)
    assert re.search(r"at about f/2\.[6-9], not f/4", operator.prompts[-1])
    assert [read_frame(run.path(one[0])).shot.f_number for one in run.settings()] == [2.8, 4]


@pytest.mark.parametrize(
    ("first", "second", "darker_stops", "agrees"),
    [
        (1.4, 2.8, 1.4, True),
        (1.4, 2.8, 1, False),
        (1.4, 2.8, 3, False),
        (2.8, 3.2, 0, False),
        (8, 4, -2.2, True),
    ],
)
def test_the_brightness_that_a_ring_must_give(first, second, darker_stops, agrees):
    assert ring_agrees(first, second, darker_stops) == agrees


def test_a_skewed_panel_stops_the_run_before_its_frames(tmp_path):
    with pytest.raises(MtflabError, match="looks like a tilted lens"):
        capture(bench := tiny_bench(pose={"yaw_deg": 4}), tmp_path / "alone")
    assert bench.state.frames <= 2
    assert "The operator went on" in remarks(capture(bench, tmp_path / "told", Script("continue"), frames=1))


def test_a_lattice_on_the_pixel_grid_stops_the_run_and_the_roll_that_it_asks_for_helps(tmp_path):
    def bench_at(roll_deg):
        lens = {"distortion_percent": 0, "spherical_um": 0}  # and in focus, or breathing alters the spacing
        return tiny_bench(pose={"spacing_px": 36, "roll_deg": roll_deg}, lens=lens, drive={"start_steps": 0})

    with pytest.raises(MtflabError, match=r"fall alike on the pixels.*Roll the camera by 0\.8°"):
        capture(bench := bench_at(0), tmp_path / "alone")
    assert bench.state.frames <= 2
    assert "fall alike" in remarks(capture(bench, tmp_path / "told", Script("continue"), frames=1))
    assert "fall alike" not in remarks(capture(bench_at(0.8), tmp_path / "rolled", frames=1))


def test_creep_of_focus_zoom_and_distance_is_caught(tmp_path):
    bench = tiny_bench(faults={"focus_creep_um": 6})
    nearer = Rig(
        tiny_bench(pose={"spacing_px": 36.6}, faults={"focus_creep_um": 6}).rig.settings, bench.rig.panel
    )
    before_frame(bench, 4, lambda: setattr(bench, "rig", nearer))
    warnings = remarks(capture(bench, tmp_path, frames=3))
    assert "the focus has crept" in warnings
    assert "the zoom or the distance has crept" in warnings
    assert "The distance to the panel changed" in warnings


def test_vibration_is_reported_in_the_result(tmp_path):
    bench = tiny_bench(faults={"shutter_shock_px": 3}, scene={"brightness": 4})
    (result,) = measure(bench, tmp_path, exposures=["1/160", "1/30"])
    assert re.search(
        r"vertical contrast is 0\.\d+ lower at 1/30 s than at 1/160 s", " ".join(result.warnings)
    )


def test_dark_frames_are_dark_and_shared_between_apertures(tmp_path):
    run = capture(tiny_bench(), tmp_path, apertures=[2.8, 4], exposures=["1/15"], frames=1, dark_frames=2)
    assert roles(run).count("dark") == 2
    assert [len(find_points(read_frame(run.path(one)))) for one in run.darks(run.settings()[1])] == [0, 0]
    assert len(find_points(read_frame(run.path(run.settings()[0][0])))) > 80


def test_a_lamp_that_stays_on_gives_no_dark_frames(tmp_path):
    bench = tiny_bench()
    bench.off = lambda: None
    with pytest.raises(DeviceError, match="still lit"):
        capture(bench, tmp_path, dark_frames=1)


def test_refocusing_follows_the_focus_shift_of_each_aperture(tmp_path):
    bench = tiny_bench(lens={"spherical_um": -200, "field_curvature_um": 0})
    run = capture(bench, tmp_path, apertures=[2.8, 5.6], focus={"each_aperture": True}, frames=1)
    assert [record.curve["f_number"] for record in run.focus_curves()] == [2.8, 5.6]
    assert bench.imager().focus_um == pytest.approx(bench.imager().focused().focus_um, abs=12)
    assert abs(bench.state.lens_steps) > 15


def test_a_sweep_reaches_its_places_through_backlash_and_returns(tmp_path):
    bench, places = tiny_bench(drive={"backlash_steps": 11, "start_steps": -9}), []
    release = bench.capture
    bench.capture = lambda: (places.append(bench.state.lens_steps), release())[1]
    run = capture(bench, tmp_path, focus="auto", frames=1, sweep={"offsets": [6, -6], "frames": 1})
    at = {
        frame.focus_steps: place
        for frame, place in zip(run.frames, places, strict=True)
        if frame.role in ("panel", "sweep")
    }
    assert {offset: place - bench.state.lens_steps for offset, place in at.items()} == {0: 0, -6: -6, 6: 6}


def test_photographs_are_metered_and_kept_apart_from_the_panel(tmp_path):
    run = capture(tiny_bench(), tmp_path, apertures=[2.8, 4], frames=1, photos={"count": 2, "apertures": 4})
    photos = [read_frame(run.path(frame)) for frame in run.frames if frame.role == "photo"]
    assert [photo.shot.f_number for photo in photos] == [4, 4]
    for photo in photos:
        assert (
            0.4
            < (np.quantile(photo.pixels, 0.98) - photo.black.mean()) / (photo.white - photo.black.mean())
            < 0.7
        )


def test_the_stop_rule_takes_more_frames_under_a_dim_lamp(tmp_path):
    counts = []
    for brightness in (1, 0.25):
        bench = tiny_bench(scene={"brightness": brightness})
        (result,) = measure(bench, tmp_path / str(brightness), exposures="1/5", frames=20, stop_at_sd=0.009)
        field = result.measurements[0].fields["green"]
        assert np.nanmean(field.on_grid([10, 20, 30, 40]).sd) <= 0.009
        counts.append(len(result.measurements[0].frames))
    assert counts[0] < counts[1] < 20


def test_the_stop_rule_gives_up_at_a_floor_but_not_before():
    assert rounds_needed({2: 0.0102, 3: 0.0101, 4: 0.01}, 0.005) == 4
    assert rounds_needed({2: 0.014, 4: 0.01}, 0.005) > 4
    assert rounds_needed({2: np.inf, 6: np.inf}, 0.005) > 6


def test_a_camera_that_delivers_one_file_again_and_again_is_reported(tmp_path):
    bench = tiny_bench()
    stale = bench.capture()
    bench.capture = lambda: stale
    assert "the very same file" in remarks(capture(bench, tmp_path, exposures="1/30"))
