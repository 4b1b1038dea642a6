import re
from dataclasses import replace

import numpy as np
import pytest

from mtflab.acquisition.alignment import check_alignment, guide, judge
from mtflab.acquisition.targets import PanelTarget
from mtflab.core.progress import Progress
from mtflab.devices.unattended import Unattended
from mtflab.frames.frame import Shot
from mtflab.jobs.aligning import align_devices
from support.notes import Notes
from support.simulated import small_bench, well_exposed_frame
from tests.acquisition.benches import Script
from tests.points.test_pose import OBJECT_MM, SMALL_PANEL, photograph

BENCH = """
simulated:
  lens: {{focal_length_mm: 5}}
  sensor: {{width_px: 600, height_px: 400}}
  pose: {{spacing_px: 40.3, yaw_deg: {yaw_deg}}}
  detail: draft
"""


class Technician(Progress):
    """Does to a tripod just what the words say."""

    def __init__(self):
        self.place_mm = {"right": -60.0, "up": 35.0, "closer": -40.0}
        self.turn_deg = {"right": 2.0, "up": -4.0, "clockwise": 3.0}
        self.looks = 0

    def note(self, message):
        self.advice = message

    def ask(self, question, choices):
        opposites = {"left": "right", "down": "up", "anticlockwise": "clockwise"}
        for amount, unit, way in re.findall(r"the camera ([\d.]+)(°| mm) (\w+)", self.advice):
            moved = self.turn_deg if unit == "°" else self.place_mm
            moved[opposites.get(way, way)] += float(amount) * (-1 if way in opposites else 1)
        return "again"

    def look(self):
        self.looks += 1
        assert self.looks < 6
        right, up, closer = self.place_mm.values()
        pan, tilt, roll = np.tan(np.radians(list(self.turn_deg.values())))
        away_mm = OBJECT_MM - closer
        target = (right + away_mm * pan, up + away_mm * tilt)
        return judge(
            photograph((right, up), target, (roll, 1), away=away_mm / OBJECT_MM), PanelTarget(SMALL_PANEL)
        )


def test_following_the_advice_squares_and_centres_the_camera():
    technician = Technician()
    assert guide(technician.look, technician, technician).is_aligned
    assert technician.looks <= 3
    assert list(technician.turn_deg.values()) == pytest.approx([0, 0, 0], abs=0.2)
    assert list(technician.place_mm.values())[:2] == pytest.approx([0, 0], abs=5)
    assert technician.place_mm["closer"] > 100


def test_with_nobody_there_one_look_is_all():
    technician = Technician()
    assert not guide(technician.look, Unattended(), technician).is_aligned
    assert technician.looks == 1


def test_a_run_is_held_up_by_skew_alone():
    assert (
        check_alignment(photograph((50, 0), (47, 0), top=(0.1, 1)), PanelTarget(SMALL_PANEL)).complaint
        is None
    )
    complaint = check_alignment(photograph((20, 0)), PanelTarget(SMALL_PANEL)).complaint
    assert re.search(
        r"1\.6° from square.*Pan the camera 1\.6\d° right\. Slide the camera 2\d mm left", complaint
    )


def test_stars_cannot_be_checked(tmp_path):
    bench = small_bench(scene={"stars": 80})
    assert check_alignment(well_exposed_frame(bench, tmp_path), PanelTarget(bench.rig.panel)) is None


def test_a_narrow_view_is_not_called_aligned(tmp_path):
    bench = small_bench(lens={"focal_length_mm": 100})
    alignment = judge(well_exposed_frame(bench, tmp_path), PanelTarget(bench.rig.panel))
    assert not alignment.is_aligned and not alignment.moves
    assert "too narrow" in alignment.doubt


def test_an_unknown_focal_length_is_not_called_aligned():
    frame = photograph(away=0.75)
    assert judge(frame, PanelTarget(SMALL_PANEL), tolerance_deg=0.5).is_aligned
    assert not judge(replace(frame, shot=Shot()), PanelTarget(SMALL_PANEL), tolerance_deg=0.5).is_aligned


@pytest.mark.parametrize(("yaw_deg", "status", "words"), [(0, 0, "Aligned"), (1.5, 1, "° left.")])
def test_the_command_on_a_bench(cli, tmp_path, monkeypatch, yaw_deg, status, words):
    monkeypatch.setattr("builtins.input", lambda: "stop")
    (tmp_path / "bench.yaml").write_text(BENCH.format(yaw_deg=yaw_deg))
    ran = cli("align", "--bench", tmp_path / "bench.yaml", "--tolerance", 0.5)
    assert (ran.status, words in ran.text) == (status, True)


def test_the_command_on_stored_frames(cli, tmp_path):
    frame = well_exposed_frame(small_bench(pose={"pitch_deg": 1}), tmp_path)
    ran = cli("align", frame.path)
    assert ran.status == 1 and re.search(r"Tilt the camera [\d.]+° down", ran.text)
    assert cli("align", frame.path, "--tolerance", 2).status == 0


def test_the_command_refuses_bad_input(cli, tmp_path):
    stars = well_exposed_frame(small_bench(scene={"stars": 80}), tmp_path).path
    for arguments, words in [
        ((), "--bench"),
        ((stars,), "no regular grid"),
        ((stars, "--tolerance", "nan"), "--tolerance"),
        ((stars, "--focal-length", 0), "--focal-length"),
    ]:
        ran = cli("align", *arguments)
        assert (ran.status, words in ran.text) == (2, True)


@pytest.mark.parametrize("idle", [False, True])
def test_aligning_can_be_rehearsed_and_says_when_nothing_was_moved(idle):
    bench, notes = (
        small_bench(pose={"yaw_deg": 1.5, "pitch_deg": -1, "roll_deg": 3}, hand={"idle": idle}),
        Notes(),
    )
    devices = bench.devices(Script(*["again"] * (1 if idle else 4)))
    assert align_devices(devices, PanelTarget(bench.rig.panel), 0.3, progress=notes).is_aligned != idle
    assert any("Nothing has changed" in text for text in notes.texts) == idle
    pose = bench.rig.settings.pose
    assert (abs(pose.yaw_deg) < 0.35 and abs(pose.pitch_deg) < 0.35 and abs(pose.roll_deg) < 1) != idle


def test_aligning_rolls_a_lattice_off_the_pixel_grid():
    bench = small_bench(
        pose={"spacing_px": 40, "roll_deg": 0}, lens={"distortion_percent": 0, "spherical_um": 0}
    )
    aligned = align_devices(
        bench.devices(Script(*["again"] * 3)), PanelTarget(bench.rig.panel), 0.3, progress=Notes()
    )
    assert aligned.is_aligned
    assert 0.4 < abs(bench.rig.settings.pose.roll_deg) < 1
