import pytest
from pydantic import ValidationError

from mtflab.core.errors import DeviceError
from mtflab.devices.driver import Context
from mtflab.devices.drivers.grbl_head import GrblHeadDriver
from mtflab.devices.errors import ConnectionLostError, TravelLimitError
from support.bodies import Person, opened
from tests.devices.emulators import Grbl, GrblHead


def config(board, **changes):
    keys = {"pan_deg": (-20, 20), "tilt_deg": (-10, 15), "settle_s": 0, "feed_deg_per_min": 5000}
    return GrblHeadDriver(port=board.port, **keys | changes)


@pytest.mark.parametrize("options", [{}, {"rough": True}])
def test_both_axes_have_arrived_when_the_call_returns(plug, options):
    board = plug(GrblHead, **options)
    with opened(config(board, ahead_deg=(1, -2))) as head:
        for pan_deg, tilt_deg in ((5, 3), (5, -7.5), (-12.25, 0)):
            head.point(pan_deg, tilt_deg)
            assert (board.carriage_mm, board.y_carriage_mm) == pytest.approx(
                (pan_deg + 1, tilt_deg - 2), abs=0.003
            )
        sent = board.heard
        for beyond in ((19.1, 0), (0, -8.1)):
            with pytest.raises(TravelLimitError):
                head.point(*beyond)
        assert board.heard == sent


def test_nothing_moves_until_the_first_turn_which_homes_it(plug):
    board = plug(GrblHead, settings={22: 1})
    driver = config(board, home=True, pan_deg=(-60, -1), ahead_deg=(-30, 0))
    assert "to be homed" in driver.check(Context(Person(), Person()))[0].text
    with opened(driver) as head:
        assert b"$H" not in board.heard
        head.point(2, 1)
        head.point(3, 1)
    assert (board.heard.count(b"$H"), board.position_mm) == (1, pytest.approx(-27))


def test_unplugged_in_a_turn_it_is_not_moved_again(plug):
    board = plug(GrblHead)
    with opened(config(board)) as head:
        board.unplug_on = b"G4"
        with pytest.raises(ConnectionLostError):
            head.point(15, 0)
        board.unplug()
        board.power_up()
        board.plug_in()
        with pytest.raises(DeviceError, match="lost its zero"):
            head.point(15, 0)
    assert board.heard.count(b"G1") == 1


def test_a_board_or_a_file_that_does_not_suit_is_refused(plug):
    board = plug(Grbl)
    with pytest.raises(DeviceError, match="acceleration for Y"), opened(config(board)):
        pass
    for changes in ({"tilt_axis": "X"}, {"pan_deg": (20, -20)}, {"ahead_deg": (0, 15)}):
        with pytest.raises(ValidationError):
            config(board, **changes)
