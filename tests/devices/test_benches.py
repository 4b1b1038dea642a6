import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from mtflab.config.camera_profile import load_profile, profile_for
from mtflab.config.protocol import load_protocol
from mtflab.core.errors import DeviceError, InputError
from mtflab.devices.bench import load_bench
from support.bodies import CANON, NIKON
from tests.devices.emulators import Grbl, Jrt, Korad


@pytest.fixture
def instruments(plug):
    rail, supply, module = plug(Grbl), plug(Korad), plug(Jrt)
    keys = {
        "focuser": {"driver": "grbl", "port": rail.port, "min_mm": -1, "max_mm": 1, "settle_s": 0},
        "lamp": {"driver": "korad", "port": supply.port, "volts": 12, "amps": 1, "warm_up_s": 0},
        "rangefinder": {"driver": "jrt", "port": module.port, "power_up_s": 0},
    }
    return SimpleNamespace(rail=rail, supply=supply, module=module, keys=keys)


def test_a_full_bench(make_body, instruments):
    with make_body(CANON).bench(**instruments.keys) as devices:
        devices.lamp.on()
        devices.focuser.move(10)
        assert devices.rangefinder.distance_mm() == 2730
    assert (instruments.rail.carriage_mm, instruments.supply.on) == (0.2, False)


def test_every_failure_is_reported_at_once_and_the_rest_torn_down(make_body, instruments):
    instruments.rail.unplug()
    instruments.module.unplug()
    with pytest.raises(DeviceError) as failed, make_body(CANON, detected=[]).bench(**instruments.keys):
        pass
    assert re.findall(r"(?m)^(\w+): ", str(failed.value)) == ["Camera", "Focuser", "Rangefinder"]
    assert not instruments.supply.on


def test_doctor_moves_lights_and_shoots_nothing(make_body, instruments, cli, tmp_path):
    body = make_body(NIKON)
    before = body.values
    (tmp_path / "bench.yaml").write_text(str(instruments.keys))
    with body.plugged_in():
        ready = cli("doctor", "--bench", tmp_path / "bench.yaml")
        instruments.supply.unplug()
        broken = cli("doctor", "--bench", tmp_path / "bench.yaml", "--out", tmp_path / "bench.yaml" / "run")
    for text in ("D500", "GRBL at 0 mm", "TENMA 72-2540 V2.1, with its output on", "2730 mm", "GB free"):
        assert text in ready.text
    assert (ready.status, broken.status) == (0, 1)
    assert "Fix this first: Lamp, Disk." in broken.text
    assert (body.values, "expose" in body.log) == (before, False)
    assert not re.search(rb"G1|\$H|OUT\d|SET1:", instruments.rail.heard + instruments.supply.heard)


def test_what_doctor_objects_to_stops_acquire_before_it_starts(make_body, cli, tmp_path):
    body = make_body(CANON | {"autoexposuremode": ["P", "Manual"]})
    with body.plugged_in():
        stopped = cli("acquire", "quick", "--bench", "tethered", "--out", tmp_path / "run")
    assert (stopped.status, "Turn the mode dial to M" in stopped.text) == (1, True)
    assert body.log == ["init", "exit"]
    assert not list(tmp_path.glob("run/[!.]*"))


def test_init_writes_usable_files_and_touches_nothing(make_body, plug, cli, tmp_path, monkeypatch):
    body, supply = make_body(NIKON | {"lensname": "50mm\x1b[2J {x}"}), plug(Korad)
    port = SimpleNamespace(device=supply.port, description="USB Virtual\nlamp: x", vid=0x0416, pid=0x5011)
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [port])
    with body.plugged_in():
        assert cli("init", "--out", tmp_path / "new").status == 0
    bench, protocol = tmp_path / "new" / "bench.yaml", load_protocol(tmp_path / "new" / "protocol.yaml")
    assert load_bench(bench) == load_bench("tethered")
    assert (protocol.apertures, protocol.mirror_lock_up) == (("open", 4, 5.6, 8), True)
    assert (supply.heard, body.log) == (b"", ["init", "exit"])

    text = bench.read_text().replace("lamp: manual\n", "").replace("supply:\n# lamp:", "supply:\nlamp:")
    bench.write_text(re.sub(rf"#(   (driver: korad|port: \"{supply.port}|volts|amps))", r"\1", text))
    with pytest.raises(InputError, match=r"line \d+: lamp.volts: A value is missing"):
        load_bench(bench)
    edited = bench.read_text()
    assert cli("init", "--out", tmp_path / "new").status == 2
    assert bench.read_text() == edited


def test_init_without_a_camera_still_writes_both(make_body, cli, tmp_path):
    with make_body(CANON, detected=[]).plugged_in():
        started = cli("init", "--out", tmp_path / "new")
    assert (started.status, "No camera was found" in started.text) == (0, True)
    assert load_protocol(tmp_path / "new" / "protocol.yaml").iso == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lamp: korad", "line 1: lamp.port: This key is required"),
        ("\nlamp: manuel", "line 2: lamp: .*Did you mean 'manual'"),
        ("lamp:\n  driver: korad\n  port: a\n  volts: 120\n  amps: 1", "line 4: lamp.volts: .*31"),
        ("focuser: {driver: grbl, port: a, min_mm: 5, max_mm: 0}", "max_mm: This must exceed"),
        ("camera: {profile: canon-eso}", "Did you mean 'canon-eos'"),
        ("simulated: {}\nlamp: manual", "line 2: lamp: A simulated bench has no real devices"),
        ("rangefinder: {port: a}\nlamp: {driver: korad, port: a, volts: 1, amps: 1}", "already belongs"),
    ],
)
def test_a_mistake_in_a_bench_file(tmp_path, text, message):
    (tmp_path / "bench.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_bench(tmp_path / "bench.yaml")


def test_a_user_s_profile_changes_only_what_it_names(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: sony-alpha\nrules: {crop: null}\ntiming: {retry_s: 2}")
    (tmp_path / "bench.yaml").write_text("camera: {profile: mine.yaml}")
    profile = load_bench(tmp_path / "bench.yaml").camera.profile
    assert (profile.rules["crop"], profile.rules["raw"].want) == (None, ("RAW",))
    assert (profile.timing.retry_s, profile.timing.call_s) == (2, 90)
    (tmp_path / "mine.yaml").write_text("extends: mine.yaml")
    with pytest.raises(InputError, match="circle"):
        load_profile(tmp_path / "mine.yaml")


def test_each_family_gets_its_profile():
    families = {
        "Canon Inc. Canon EOS Rebel T7i": "canon-eos",
        "Canon Inc. Canon EOS 5DS R": "canon-eos",
        "Canon.Inc Canon EOS R": "canon-eos-r",
        "Canon.Inc Canon EOS RP": "canon-eos-r",
        "Canon Inc. Canon PowerShot G9": "generic",
        "Nikon Corporation Df": "nikon-dslr",
        "NIKON CORPORATION Z6_3": "nikon-z",
        "FUJIFILM GFX100S": "fuji-x",
    }
    assert {camera: profile_for(camera).name for camera in families} == families


def test_the_examples_in_the_manual_load(tmp_path):
    for name, page in (("bench", "bench.md"), ("profile", "camera-profile.md")):
        manual = (Path(__file__).parents[2] / "docs/reference" / page).read_text()
        (tmp_path / name).write_text(re.search(r"(?s)```yaml\n(.*?)```", manual)[1])
    assert list(load_bench(tmp_path / "bench").serial_ports) == ["focuser", "lamp", "rangefinder"]
    assert load_profile(tmp_path / "profile").mirror_lock_up.setting.want == ("6",)


NEW_DRIVER = """
from contextlib import nullcontext
from typing import Literal
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.devices.driver import FocuserDriver
from mtflab.devices.findings import DeviceFinding

class Stage(FocuserDriver):
    driver: Literal["stage"] = "stage"
    pitch_mm: float

    def open(self, context):
        return nullcontext(type("Open", (), {"facts": FocuserFacts(self.pitch_mm)}))

    def check(self, context):
        return [DeviceFinding("Stage", "ok", "Parked.")]
"""
USING_IT = """
import sys
from mtflab.devices import drivers
drivers.__path__.append(sys.argv[1])
from mtflab import jobs
jobs.plan("quick", sys.argv[2])
assert not {"numpy", "gphoto2", "ctypes"} & set(sys.modules)
sys.path.insert(0, sys.argv[3])
from mtflab.devices.bench import load_bench
from mtflab.jobs.bench.opening import open_bench
print(*jobs.doctor(sys.argv[2]))
with open_bench(load_bench(sys.argv[2]), None) as devices:
    print(devices.focuser.facts.step_mm)
"""


def test_a_new_device_is_one_module_and_no_driver_slows_a_dry_run(make_body, tmp_path):
    (tmp_path / "stage.py").write_text(NEW_DRIVER)
    (tmp_path / "bench.yaml").write_text("focuser: {driver: stage, pitch_mm: 0.125}")
    with make_body(CANON).plugged_in():
        command = [sys.executable, "-c", USING_IT, tmp_path, tmp_path / "bench.yaml", sys.path[0]]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Stage: Parked." in printed
    assert printed.endswith("0.125\n")
