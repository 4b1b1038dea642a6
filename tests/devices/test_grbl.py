import re
import signal
import termios
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.core.errors import DeviceError
from mtflab.devices.drivers.grbl import GrblDriver
from mtflab.devices.errors import ConnectionLostError, TravelLimitError
from mtflab.devices.serial import grbl_replies as replies
from mtflab.devices.serial.grbl_controller import open_controller
from support.bodies import Person, opened
from tests.devices.emulators import Emulator, Grbl


def config(emulator, **changes):
    keys = {"min_mm": -2, "max_mm": 5, "step_mm": 0.01, "settle_s": 0} | changes
    return GrblDriver(port=emulator.port, **keys)


@pytest.mark.parametrize("options", [{}, {"rough": True}, {"settings": {10: 0}}])
def test_a_move_has_ended_when_the_call_returns(plug, options):
    rail = plug(Grbl, **options)
    with opened(config(rail)) as focuser:
        for steps, expected_mm in (
            (200, 2),
            (-350, -1.5),
            (0, -1.5),
            *((1, -1.5 + n / 100) for n in range(1, 8)),
        ):
            focuser.move(steps)
            assert rail.carriage_mm == pytest.approx(expected_mm, abs=0.0021)
    assert b"\r" not in rail.heard


def test_a_move_past_a_limit_is_never_sent(plug):
    rail = plug(Grbl)
    with opened(config(rail, reverse=True)) as focuser:
        focuser.move(200)
        sent = rail.heard
        for steps in (1, -701):
            with pytest.raises(TravelLimitError, match="-2 to 5 mm"):
                focuser.move(steps)
        assert (rail.heard, rail.carriage_mm) == (sent, -2)


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({22: 1}, {}, "Set `home: true`"),
        ({}, {"home": True}, r"\$22=1"),
        ({13: 1}, {}, r"\$13=0"),
        ({}, {"step_mm": 0.001}, "finer than the motor's step of 0.004 mm"),
        ({22: 1}, {"home": True, "min_mm": 0}, "stands at -1 mm.*normally negative"),
    ],
)
def test_a_controller_that_does_not_suit_the_bench_file(plug, settings, changes, message):
    rail = plug(Grbl, settings=settings)
    with pytest.raises(DeviceError, match=message), opened(config(rail, **changes)):
        pass
    assert b"G1" not in rail.heard
    assert b"$X" not in rail.heard


@pytest.mark.parametrize(
    ("banner", "locked"),
    [
        ("GrblHAL 1.1f ['$' or '$HELP' for help]\r\nALARM:11", "Alarm:11"),
        ("Grbl 3.9 [FluidNC v3.9.1 (wifi) '$' for help]\r\n[MSG:INFO: ALARM: Unhomed]\r\nALARM:14", "Alarm"),
    ],
)
def test_grblhal_and_fluidnc_ask_to_be_homed_with_an_alarm(plug, banner, locked):
    rail = plug(Grbl, settings={22: 5})
    rail.banner, rail.locked = banner, locked
    with pytest.raises(DeviceError, match="Set `home: true`"), opened(config(rail)):
        pass
    with opened(config(rail, home=True, min_mm=-20, max_mm=0)) as focuser:
        focuser.move(-100)
        assert rail.carriage_mm == pytest.approx(48)
        rail.line("ALARM:14")  # later on, it is grblHAL's spindle
        with pytest.raises(DeviceError, match="alarm 14"):
            focuser.move(-100)


def test_a_motor_that_is_switched_off_between_moves_is_warned_of(plug):
    for idle_ms, warnings in ((25, 1), (255, 0)):
        driver, person = config(plug(Grbl, settings={1: idle_ms})), Person()
        with opened(driver, person):
            assert sum("$1=255" in note for note in person.notes) == warnings
        assert sum(one.status == "warning" for one in driver.check(None)) == warnings


def test_closing_the_port_does_not_arm_the_boards_restart(plug):
    rail = plug(Grbl)
    attributes = termios.tcgetattr(rail._slave)
    attributes[2] |= termios.HUPCL
    termios.tcsetattr(rail._slave, termios.TCSANOW, attributes)
    with opened(config(rail)) as focuser:
        focuser.move(400)
    assert not termios.tcgetattr(rail._slave)[2] & termios.HUPCL
    with opened(config(rail)) as focuser, pytest.raises(TravelLimitError):
        focuser.move(101)


def test_a_soft_limit_alarm_names_the_cure(plug):
    rail = plug(Grbl, settings={20: 1, 22: 1})
    with (
        opened(config(rail, home=True)) as focuser,
        pytest.raises(DeviceError, match="narrow min_mm"),
    ):
        focuser.move(300)


def test_unplugged_in_a_move_it_keeps_inside_the_real_travel(plug):
    rail = plug(Grbl)
    with opened(config(rail)) as focuser:
        focuser.move(100)
        rail.unplug_on, rail.speed_up = b"G4", 5
        for message in ("unplugged", "does not exist"):
            with pytest.raises(ConnectionLostError, match=message):
                focuser.move(300)
            rail.unplug()
        rail.power_up()
        rail.plug_in()
        rail.speed_up = 50
        with pytest.raises(TravelLimitError):  # it might stand at 4 mm, and counts from zero again
            focuser.move(101)
        focuser.move(-300)
        assert rail.carriage_mm >= -2


def test_a_homed_rail_returns_to_its_place_after_replugging(plug):
    rail = plug(Grbl, settings={22: 1})
    with opened(config(rail, home=True, min_mm=-20, max_mm=0)) as focuser:
        focuser.move(-400)
        rail.unplug()
        with pytest.raises(ConnectionLostError):
            focuser.move(-100)
        rail.power_up()
        rail.plug_in()
        focuser.move(-100)
    assert rail.carriage_mm == pytest.approx(44)


def test_homing_does_not_undo_the_last_jobs_focus(plug):
    rail = plug(Grbl, settings={22: 1})
    for steps, expected_mm in ((-400, 45), (-100, 44)):
        with opened(config(rail, home=True, min_mm=-20, max_mm=0)) as focuser:
            focuser.move(steps)
        assert rail.carriage_mm == pytest.approx(expected_mm)


def test_a_silent_or_restarting_controller_is_a_lost_one(plug):
    rail = plug(Grbl)
    with opened(config(rail)) as focuser:
        rail.line("Grbl 1.1h ['$' for help]")
        with pytest.raises(ConnectionLostError, match="restarted"):
            focuser.move(1)
    rail.mute = True
    with pytest.raises(DeviceError, match="No GRBL controller answers"), opened(config(rail)):
        pass


def test_ctrl_c_brakes_before_it_resets(plug):
    rail = plug(Grbl, speed_up=0.01)

    def interrupt():
        while not rail.waiting:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), opened(config(rail)) as focuser:
        threading.Thread(target=interrupt, daemon=True).start()
        focuser.move(500)
    while not rail.heard.endswith(b"\x18"):
        time.sleep(0.01)
    rail.unplug()
    assert (rail.state, rail.move) == ("Idle", None)


@given(st.text(alphabet="<>|:,.-0123456789MWPosCOIdle$=ok", max_size=60))
def test_no_line_trips_the_parsers(line):
    replies.parse_setting(line), replies.parse_code(line, "error")
    status = replies.parse_status(f"{line}<Idle|WPos:1.500,0.000,0.000|FS:0,0>", (2.0, 0.0, 0.0))
    assert status.machine_mm[0] == 3.5


@pytest.fixture
def exchanges(shared):
    """(sent, received) of a session with the real firmware. The first holds what it said at power-up."""
    pairs = [[b"", b""]]
    for way, text in re.findall(
        r"(?m)^ *[\d.]+ ([<>]) (.*)$", (shared / "hardware/grbl-1.1h-transcript.txt").read_text()
    ):
        content = text.encode().decode("unicode_escape").encode("latin-1")
        if way == ">":
            pairs.append([content, b""])
        else:
            pairs[-1][1] += content
    return pairs


class Replay(Emulator):
    def __init__(self, link):
        self.replies = []
        super().__init__(link)

    def receive(self, arrived):
        self.say(self.replies.pop(0) if self.replies else b"")


def test_the_driver_understands_the_real_firmware(plug, exchanges):
    first = dict(reversed(exchanges))
    board = plug(Replay)
    with open_controller(config(board).machine) as controller:
        board.replies = [first[b""], first[b"?"], first[b"$$\n"]]
        assert controller.greet().state == "Idle"
        assert (controller.motor_step, controller.settings[110]) == (0.004, 500)
        outcomes = []
        for sent, received in exchanges[5:]:
            if not received or sent in (b"\x18", b"$X\n", b"G21 G90\r\n") or b"Reset to continue" in received:
                continue
            board.replies = [received]
            try:
                if sent == b"?":
                    outcomes.append(f"{controller.position()[0]:g}")
                else:
                    controller.command(sent.decode().strip())
            except DeviceError as error:
                outcomes.append(re.search(r"\((\w+ \d+)\)", str(error))[1])
                if "alarm" in outcomes[-1]:
                    break
    assert ", ".join(outcomes) == (
        "error 22, 0.048, 2, 2, error 1, error 20, error 20, error 5, error 2, error 10, 2.44, error 9, 4.7, "
        "error 8, 7.4, 7.4, 8.184, 8.184, error 15, alarm 2"
    )


def test_the_emulator_answers_as_the_real_firmware_did(plug, exchanges):
    rail = plug(Grbl)
    lines = [(sent, received) for sent, received in exchanges[5:19] if sent != b"?"]
    assert len(lines) == 11
    with open_controller(config(rail).machine) as controller:
        for sent, received in lines:
            controller.port.write(sent)
            expected = received.decode().split()
            assert [controller.port.read_line(time.monotonic() + 5) for _ in expected] == expected
