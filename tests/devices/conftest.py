import pytest

from support.bodies import Body, listing_text


@pytest.fixture(autouse=True)
def no_real_devices(tmp_path, monkeypatch):
    """libgphoto2 sees only its virtual USB bus and keeps its settings here, and no serial port is listed."""
    (tmp_path / "card").mkdir()
    monkeypatch.setenv("VCAMERADIR", str(tmp_path / "card"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("serial.tools.list_ports.comports", list)


@pytest.fixture
def make_body(tmp_path):
    def make(settings, read_only=(), **quirks):
        (tmp_path / "listing.txt").write_text(listing_text(settings, read_only))
        return Body(tmp_path, tmp_path / "listing.txt", **quirks)

    return make


@pytest.fixture
def plug(tmp_path, monkeypatch):
    """Makes emulators, and shortens the drivers' patience with a silent one."""
    monkeypatch.setattr("mtflab.devices.serial.grbl_controller.BANNER_S", 0.02)
    monkeypatch.setattr("mtflab.devices.serial.grbl_controller.REPLY_S", 1.5)
    monkeypatch.setattr("mtflab.devices.drivers.korad.REPLY_S", 0.4)
    monkeypatch.setattr("mtflab.devices.drivers.jrt.REPLY_S", 0.7)
    made = []

    def make(kind, **options):
        made.append(kind(tmp_path / f"tty{len(made)}", **options))
        return made[-1]

    yield make
    for emulator in made:
        emulator.unplug()
