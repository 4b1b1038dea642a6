"""`align`, `focus` and `acquire` on the printed chart."""

import pytest
import yaml

import mtflab
from mtflab.core.errors import InputError
from mtflab.devices.bench import load_bench
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.simulation.bench import SimulatedBench
from tests.acquisition.benches import Script


def chart_bench(folder, **settings):
    """About 30 squares."""
    simulated = {
        "lens": {"focal_length_mm": 6, "open_f_number": 4, "gaussian_blur_um": 2, "tilt_um": [20, 0]},
        "sensor": {"width_px": 780, "height_px": 660, "pattern": "mono"},
        "pose": {"distance_mm": 400, "roll_deg": 0.3},
        "scene": {"squares_px": 120},
        "drive": {"start_steps": -12, "step_um": 6},
        "detail": "draft",
        "state_file": "state.json",
    }
    (path := folder / "bench.yaml").write_text(yaml.safe_dump({"simulated": simulated | settings}))
    return path


def truth_of(path):
    bench = load_bench(path)
    return SimulatedBench(bench.simulated, bench.panel)


def test_a_run_focuses_sweeps_and_gives_the_tilt_in_micrometres(tmp_path):
    bench, protocol = chart_bench(tmp_path), tmp_path / "protocol.yaml"
    protocol.write_text("{apertures: [open], frames: 1, sweep: {offsets: auto, frames: 1}}")
    (result,) = mtflab.acquire(protocol, bench, tmp_path / "run")
    at_best = truth_of(bench).imager(lens_steps=0).mtf(389.5, 329.5, [30], "mono")
    assert result.field().at(389.5, 329.5, [30]).value == pytest.approx(at_best, abs=0.015)
    tilt = diagnose(result).named("tilt")
    assert tilt.figures["at_corner_um"].value == pytest.approx(20, abs=5)
    assert "skew made another" in tilt.text
    with pytest.raises(InputError, match="journal says how it was taken"):
        mtflab.edges(tmp_path / "run", period=40)


def test_align_squares_the_camera_to_the_chart(tmp_path):
    pose = {"distance_mm": 400, "yaw_deg": 2.5, "pitch_deg": -1.5, "roll_deg": 0.3}
    bench, operator = chart_bench(tmp_path, pose=pose, drive={"start_steps": 0}), Script(*["again"] * 9)
    assert mtflab.align(bench=bench, tolerance=0.4, attendant=operator).is_aligned
    left = truth_of(bench).rig.settings.pose
    assert max(abs(left.yaw_deg), abs(left.pitch_deg)) < 0.4


def test_a_chart_that_would_show_its_dots_is_refused_beforehand(tmp_path):
    (bench := tmp_path / "bench.yaml").write_text("chart: {period_mm: 10, columns: 20, rows: 14, dpi: 300}")
    with pytest.raises(InputError, match="chart is too near"):
        mtflab.plan("quick", bench)
    bench.write_text("{panel: bauer2018, chart: {period_mm: 40}}")
    (framing,) = mtflab.plan("quick", bench).framings
    assert (framing.target, framing.columns) == ("chart", 20)
    assert framing.distance_mm == pytest.approx(1214, rel=0.01)
