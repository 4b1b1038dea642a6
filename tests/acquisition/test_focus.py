"""Autofocus on rendered frames."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.acquisition.focus.pinholes import central_points, read_pinholes
from mtflab.config.protocol import Protocol
from mtflab.core.errors import MtflabError
from mtflab.frames.decode import read_frame
from mtflab.jobs.focusing import focus_devices
from support.focusing import centre_mtf, focus_once, seeded_bench, without_apertures
from support.notes import Notes
from support.simulated import well_exposed_frame
from tests.acquisition.benches import Script, before_frame, tiny_bench

FLAT = {"field_curvature_um": 0, "astigmatism_um": 0}
FAST_LENS = {"open_f_number": 1.4, "spherical_um": -150, "gaussian_blur_um": 1} | FLAT
SILENT_STOPS = {"step_um": 8, "near_stop_steps": -375, "far_stop_steps": 113, "reports_end_stops": False}


def hot_bench(seed, **drive):
    lens = {"focal_length_mm": 12, "open_f_number": 2, "spherical_um": -120, "spherical5_um": 165} | FLAT
    faults = {"hot_pixel_share": 2e-4, "jitter_px": 0.2}
    return tiny_bench(seed=seed, lens=lens, pose={"spacing_px": 68.3}, drive=drive, faults=faults)


@pytest.mark.parametrize(("seed", "drive"), [(14, {}), (18, {"step_error": 0.3, "breathing_percent": 1})])
def test_a_seeded_lens_ends_within_the_tolerance_and_says_how_near(seed, drive):
    bench = seeded_bench(seed, **drive)
    outcome, imager = focus_once(bench), bench.imager()
    assert outcome.cost < 0.02 and outcome.frames <= (20 if drive else 9)
    true_um = imager.focus_um - imager.focused(40).focus_um
    assert outcome.curve.defocus_um == pytest.approx(true_um, abs=3 * outcome.curve.defocus_sd_um)
    assert outcome.curve.frames == outcome.frames


def test_a_step_that_goes_missing_on_a_slope_is_not_taken_for_the_peak():
    assert focus_once(seeded_bench(7063, step_error=0.3)).cost < 0.02


def test_two_steps_that_straddle_the_peak_are_confirmed_although_they_look_alike():
    assert focus_once(seeded_bench(7016)).frames <= 10


def test_a_dead_drive_near_focus_is_tried_both_ways_and_named():
    with pytest.raises(FocusError, match="switch to AF"):
        focus_once(seeded_bench(7202, dropped_share=1, reports_end_stops=False))


def test_hot_pixels_far_from_focus_confirm_nothing():
    assert (
        focus_once(without_apertures(hot_bench(6, start_steps=-177, **SILENT_STOPS)), criterion="rms").cost
        < 0.02
    )


@pytest.mark.parametrize("seed", [4, 8])
def test_a_lens_parked_against_a_silent_stop_is_focused_in_moves_of_a_sane_length(seed):
    bench, moves = hot_bench(seed, start_steps=113, **SILENT_STOPS), []
    move = bench.move
    bench.move = lambda steps: (moves.append(steps), move(steps))
    assert focus_once(bench, criterion="rms").cost < 0.02
    assert sum(map(abs, moves)) < 1500


def test_a_rail_that_carries_the_whole_camera_is_named():
    with pytest.raises(FocusError, match="against the sensor") as caught:
        focus_once(hot_bench(1, step_um=0.0065, near_stop_steps=-1000, far_stop_steps=1000))
    assert caught.value.failure == Failure.NO_EFFECT


def test_such_a_rail_is_named_after_it_has_run_into_its_near_stop(shared, cli):
    bench = shared / "cases" / "benches" / "focus-rail-at-panel-scale.yaml"
    done = cli("focus", "--bench", bench, "--protocol", "bauer2018")
    assert (done.status, "focus hardly changes" in done.text) == (1, True), done.text


@pytest.mark.parametrize("steps", [30, 45, 70, 110])
def test_discs_that_overlap_are_no_reading(steps, tmp_path):
    bench = tiny_bench(lens=FLAT | {"focal_length_mm": 50}, drive={"step_um": 16, "start_steps": steps})
    imager = bench.imager()
    path = tmp_path / "frame.dng"
    path.write_bytes(bench.rig.dng(imager, 100 / bench.rig.sources(imager).nominal_flux_per_s))
    assert read_pinholes(read_frame(path)) is None


def test_hot_pixels_alone_are_no_panel():
    with pytest.raises(MtflabError, match="No pinholes"):
        focus_once(tiny_bench(scene={"brightness": 0}, faults={"hot_pixel_share": 1e-3}))


def test_saturated_peaks_are_a_clear_failure():
    with pytest.raises(FocusError, match="saturated even at 1/8000"):
        focus_once(tiny_bench(scene={"brightness": 1e4, "background": 0}))


def test_stars_will_do_to_focus_on():
    """So few read unevenly, and rounding decides whether one search gives up. None may be wrong."""
    costs = []
    for start_steps in (15, -12, 22):
        with suppress(FocusError):
            bench = tiny_bench(scene={"stars": 40}, lens=FLAT, drive={"start_steps": start_steps})
            costs.append(focus_once(bench).cost)
    assert len(costs) >= 2 and max(costs) < 0.02


def test_the_default_finds_the_peak_of_a_lens_with_a_halo_and_the_least_radius_says_what_it_costs():
    bench, notes = tiny_bench(lens=FAST_LENS, pose={"spacing_px": 70.3}), Notes()
    assert focus_once(bench).cost < 0.02
    outcome = focus_once(bench, progress=notes, criterion="rms")
    assert abs(bench.state.lens_steps) <= 1
    assert outcome.cost > 0.1 and outcome.curve.below_peak == pytest.approx(outcome.cost, abs=0.05)
    assert "`criterion: mtf` would raise the centre" in " ".join(notes.texts)


def test_a_lens_with_no_contrast_at_the_frequency_is_focused_for_its_least_radius():
    bench = tiny_bench(
        lens=FLAT | {"gaussian_blur_um": 10}, pose={"spacing_px": 70.3}, drive={"start_steps": 40}
    )
    focus_once(bench)
    assert abs(bench.state.lens_steps) <= 4


def test_a_soft_lens_is_focused_on_its_broad_peak_far_from_the_least_radius():
    lens = FLAT | {"gaussian_blur_um": 5.5, "spherical_um": -300}
    bench = tiny_bench(lens=lens, pose={"spacing_px": 70.3}, drive={"start_steps": 40})
    assert focus_once(bench).cost < 0.02
    assert bench.state.lens_steps < -12


@pytest.mark.parametrize(
    ("faults", "frames"), [({}, 5), ({"shaken_frames": [2]}, 6), ({"steady_shake_px": [3, 2]}, 6)]
)
def test_a_shaken_frame_is_taken_again_and_a_lasting_elongation_is_believed(faults, frames):
    bench = tiny_bench(lens=FLAT, faults=faults)
    live = Protocol(apertures=["open"], focus={"most_frames": 5})
    assert np.ptp(focus_devices(bench.devices(Script()), live, live=True).scores) < 0.02
    assert bench.state.frames == frames


def test_a_halo_that_is_wider_than_the_spacing_is_named():
    with pytest.raises(FocusError, match="only when the lens is stopped down"):
        focus_once(tiny_bench(lens=FAST_LENS | {"spherical_um": -400}))


def test_a_coarse_drive_ends_on_its_best_step_and_warns():
    bench, notes = tiny_bench(lens=FLAT, drive={"step_um": 50, "start_steps": 3}), Notes()
    bench.rig.best_focus_um += 20
    assert focus_once(bench, progress=notes).cost < 1e-6
    assert "No step of the focus drive is on the peak" in " ".join(notes.texts)


def test_the_reading_follows_the_truth_through_a_halo_and_hot_pixels(tmp_path):
    bench = tiny_bench(lens=FAST_LENS, pose={"spacing_px": 70.3}, faults={"hot_pixel_share": 1e-3})
    offsets = []
    for bench.state.lens_steps in (-8, 0, 8):
        blur = read_pinholes(well_exposed_frame(bench, tmp_path))
        offsets.append(blur.mean_square_px2 - bench.imager().rms_radius_px(240, 160) ** 2)
        assert blur.score("mtf") == pytest.approx(centre_mtf(bench), abs=0.02)
    assert np.ptp(offsets) < 0.6


def test_aliasing_leaves_the_reading_of_a_sharp_lens_alone(tmp_path):
    lens = FLAT | {"open_f_number": 2, "spherical_um": 0, "gaussian_blur_um": 0.3}
    benches = [
        tiny_bench(lens=lens, pose={"spacing_px": spacing_px}) for spacing_px in (40.3, 45.7, 51.1, 56.9)
    ]
    read = [read_pinholes(well_exposed_frame(bench, tmp_path)).mtf[-1] for bench in benches]
    assert np.std(read) < 0.01
    assert np.mean(read) == pytest.approx(centre_mtf(benches[0]), abs=0.035)


def test_a_hot_pixel_beside_a_sharp_spot_leaves_the_radius_alone(tmp_path):
    frame = well_exposed_frame(tiny_bench(), tmp_path)
    column, row = central_points(frame)[0].xy_px[0].round().astype(int)
    pixels = frame.pixels.copy()
    pixels[row + (row + column) % 2, column + 3] = frame.white
    assert frame.sensor.site_mask("green", pixels.shape)[pixels != frame.pixels].all()
    spoiled = read_pinholes(replace(frame, pixels=pixels))
    assert spoiled.mean_square_px2 == pytest.approx(read_pinholes(frame).mean_square_px2, abs=0.05)


@pytest.mark.parametrize("start", [-20, 15])
def test_focusing_by_hand_with_turns_of_any_size(start):
    bench, rng = (
        tiny_bench(lens=FLAT, drive={"start_steps": start}, hand={"idle": True}),
        np.random.default_rng(1),
    )

    def turn(prompt):
        size = 1.5 if "hair" in prompt else 4 if "little" in prompt else 9
        bench.state.lens_steps += round(size * rng.uniform(0.6, 1.5)) * (1 if "infinity" in prompt else -1)

    assert focus_once(bench, operator=Script(act=turn), mode="manual").cost < 0.02


def test_manual_focus_can_be_rehearsed():
    operator = Script()
    bench = tiny_bench(lens=FLAT, drive={"start_steps": -40, "step_um": 3, "by_hand": True})
    assert focus_once(bench, operator=operator).cost < 0.02
    assert all(prompt.startswith("Turn the focus ring") for prompt in operator.prompts)


def test_a_ring_that_changes_nothing_is_named():
    bench, notes = tiny_bench(drive={"start_steps": -20, "by_hand": True}, hand={"idle": True}), Notes()
    with pytest.raises(FocusError, match="has not changed in"):
        focus_once(bench, progress=notes, operator=Script())
    assert "Nothing has changed" in notes.texts[1]


def test_the_live_meter_holds_its_best_and_moves_nothing():
    bench, notes = tiny_bench(drive={"start_steps": 0}), Notes()
    before_frame(bench, 2, lambda: setattr(bench.state, "lens_steps", 15))
    devices = replace(bench.devices(Script()), focuser=None)
    curve = focus_devices(devices, Protocol(apertures=["open"], focus={"most_frames": 5}), True, None, notes)
    assert curve.scores[-1] < 0.8 * max(curve.scores)
    assert "off the best" in notes.texts[-1] and "Nothing has changed" in notes.texts[-1]
    assert float(notes.texts[-1].split("(")[1].split(")")[0]) == pytest.approx(max(curve.scores), abs=0.001)
