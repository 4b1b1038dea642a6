"""A reticle taken round the frame, by a motorised head and by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

import mtflab
from mtflab.acquisition.reticle.sighting import sight_reticle
from mtflab.config.panel import Panel
from mtflab.core.doubts import Code
from mtflab.core.errors import DeviceError, InputError
from mtflab.frames.decode import read_frame
from mtflab.jobs.analysis.runs import analyse_run
from support.simulated import small_bench
from tests.acquisition.benches import Script, capture, stop_before_frame

RETICLE = Panel(hole_diameter_um=10, spacing_mm=0.5, columns=3, rows=3, collimator_mm=40)
TOUR = {"target": "reticle", "pointings": (3, 3), "frames": 1}


def collimated(**settings):
    """Holes 30 px apart."""
    usual = {
        "drive": {"start_steps": 0},
        "lens": {"focal_length_mm": 10, "field_curvature_um": -25},
        "sensor": {"width_px": 480, "height_px": 360, "pattern": "mono"},
        "scene": {"blocked_share": 0, "position_scatter_um": 1},
    }
    return small_bench(RETICLE, **usual | settings)


def places_px(run, f_number=2.8):
    """Of the standing frames with the shortest exposure."""
    frames = [one for one in run.frames if one.role == "panel" and one.f_number == f_number]
    shortest_s = min(one.exposure_s for one in frames)
    paths = (run.path(one) for one in frames if one.exposure_s == shortest_s)
    return np.array([sight_reticle(read_frame(path)).place_px for path in paths])


def assert_nine_places(places):
    cells = np.round(places.real / 185) + 3 * np.round(places.imag / 125)
    assert sorted(cells) == list(range(-4, 5))


class OddHead:
    """Wired the other way round, with its axes swapped and a wrong gear ratio."""

    def __init__(self, bench, gain=0.6):
        self.bench, self.gain = bench, gain

    def point(self, pan_deg, tilt_deg):
        self.bench.point(0.8 - self.gain * tilt_deg, self.gain * pan_deg - 0.5)


def test_any_head_is_centred_and_taken_round_and_the_field_is_right(tmp_path):
    bench = collimated(head={"backlash_deg": 0.05})
    recipe = TOUR | {"apertures": ["open", 5.6], "analysis": {}}
    run = capture(bench, tmp_path, devices={"head": OddHead(bench)}, **recipe)
    for f_number in (2.8, 5.6):
        assert_nine_places(places_px(run, f_number))
    assert [doubt.code for doubt in run.doubts()] == [Code.UNFINISHED]
    (result,) = analyse_run(run)
    assert result.provenance.collimator_mm == 40 and result.measurement(2.8).working_f_number is None
    x_px, y_px = np.array([[239.5, 420], [179.5, 300]])
    found = result.field(2.8).at(x_px, y_px, [30]).value
    assert found == pytest.approx(bench.imager(2.8).mtf(x_px, y_px, [30], "mono"), abs=0.015)


def test_a_hand_is_shown_what_is_still_uncovered(tmp_path):
    operator = Script()
    run = capture(collimated(head={"by_hand": True}), tmp_path, operator, **TOUR)
    assert_nine_places(places_px(run))
    task, *rows = operator.prompts[0].splitlines()
    assert task.startswith("8 of 9 places are left") and task.endswith("° down.")
    assert [row.split() for row in rows] == [[".", "X", "."], [".", "#", "."], [".", ".", "."]]
    assert "in the middle" in operator.prompts[-1]


def test_a_stopped_tour_goes_on_from_where_it_was(tmp_path):
    bench = collimated()
    stop_before_frame(bench, 15)
    with pytest.raises(KeyboardInterrupt):
        capture(bench, tmp_path, **TOUR)
    run = capture(bench, tmp_path, **TOUR)
    assert_nine_places(places_px(run))
    assert sum(one.role == "panel" for one in run.frames[:15]) >= 7


def test_places_beyond_the_heads_reach_forbid_a_pass(tmp_path):
    run = capture(collimated(head={"reach_deg": 3.5}), tmp_path, **TOUR)
    (doubt,) = run.doubts()[1:]
    assert (doubt.code, doubt.facts["count"]) == (Code.POINTINGS_MISSED, 6)


def test_a_head_that_does_not_move_is_named(tmp_path):
    bench = collimated()
    with pytest.raises(DeviceError, match="pan did not move the reticle"):
        capture(bench, tmp_path, devices={"head": OddHead(bench, gain=0)}, **TOUR)


def test_a_protocol_takes_the_benchs_target_unless_it_names_another(tmp_path):
    (framing,) = mtflab.plan("quick", "simulated-collimator").framings
    assert (framing.target, framing.distance_mm) == ("reticle", np.inf)
    assert mtflab.plan("infinity", "simulated-collimator").shutter_count > 2 * 2 * 35
    with pytest.raises(InputError, match="for a reticle, and the panel has 80 x 60"):
        mtflab.plan("infinity", "simulated")
    (tmp_path / "protocol.yaml").write_text("{apertures: [open], stop_at_sd: 0.01}")
    with pytest.raises(InputError, match="does not suit this bench's reticle"):
        mtflab.plan(tmp_path / "protocol.yaml", "simulated-collimator")


def test_a_hand_may_take_the_places_in_its_own_order(tmp_path):
    bench = collimated(head={"by_hand": True})
    turns = [(pan, tilt) for pan in (4.4, 0, -4.4) for tilt in (-3, 0, 3) if pan or tilt]
    bench.turn_head = lambda *asked: bench.point(*(turns.pop(0) if turns else (0, 0)))
    run = capture(bench, tmp_path, **TOUR)
    assert_nine_places(places_px(run))
    assert [doubt.code for doubt in run.doubts()] == [Code.UNFINISHED]


def test_a_zoom_keeps_the_head_centred_and_a_sweep_the_exposure_for_a_sharp_place(tmp_path):
    bench, sent = collimated(), []
    head = SimpleNamespace(point=lambda pan, tilt: (sent.append((pan, tilt)), bench.point(pan + 3, tilt)))
    recipe = {"focal_lengths_mm": [8, 14], "sweep": {"offsets": [20], "frames": 1}}
    run = capture(bench, tmp_path, devices={"head": head}, **TOUR | recipe)
    assert sent.count((0, 0)) == 1
    shortest_s = [min(one.exposure_s for one in setting) for setting in run.settings()]
    assert shortest_s[::2] == shortest_s[1::2]


@pytest.mark.parametrize(
    ("focal_length_mm", "words"),
    [(24, "image 9 px apart"), (3000, "too much of the frame"), (400, "not fill it")],
)
def test_a_dry_run_says_what_a_reticle_cannot_do(tmp_path, cli, focal_length_mm, words):
    reticle = "hole_diameter_um: 10, spacing_mm: 1.5, columns: 3, rows: 3, collimator_mm: 1000"
    (bench := tmp_path / "bench.yaml").write_text(f"panel: {{{reticle}, collimator_aperture_mm: 50}}")
    (protocol := tmp_path / "it.yaml").write_text(f"{{apertures: 2.8, focal_lengths_mm: {focal_length_mm}}}")
    assert words in " ".join(cli("acquire", protocol, "--bench", bench, "--dry-run").text.split())
