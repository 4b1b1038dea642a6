"""`jrt`: a JRT laser distance module that speaks the binary protocol, such as the U81."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal

from pydantic import Field

from mtflab.core.errors import DeviceError
from mtflab.devices.driver import Context, RangefinderDriver
from mtflab.devices.errors import ConnectionLostError, RetryableError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial.driver import SerialDriver
from mtflab.devices.serial.port import Port

REPLY_S = 5.0
_BAUD = 19200
_READINGS = 3
_TRIES = 6
_RESULT, _ERROR = bytes.fromhex("0022 0003"), bytes.fromhex("0000 0001")  # register and length
_PASSING = {
    0x02: "it had an internal error; switch it off and on",
    0x06: "the reading was invalid",
    0x07: "the background is too bright; aim it at an unlit part of the panel",
    0x08: "the reflection is too weak; stick white tape where the dot falls",
    0x09: "the reflection is too strong; aim it at a matt surface",
    0x0F: "the reading was unsteady; fix the module firmly",
    0x81: "it received a garbled command; check its wiring",
}
_LASTING = {
    0x01: "its supply voltage is too low",
    0x03: "it is too cold",
    0x04: "it is too hot",
    0x05: "the target is out of range; aim it at the panel",
}


class JrtDriver(SerialDriver, RangefinderDriver):
    driver: Literal["jrt"] = "jrt"
    offset_mm: float = Field(0, ge=-10_000, le=10_000)  # how far the module stands in front of the sensor
    power_up_s: float = Field(1, ge=0, le=10)
    summary = "a JRT laser distance module"
    example = "port: {port}\noffset_mm: 0 # how far it stands in front of the sensor"

    @contextmanager
    def open(self, context: Context) -> Iterator["JrtRangefinder"]:
        """Takes a first reading, the only proof that a module is there."""
        rangefinder = JrtRangefinder(self)
        rangefinder.port.open()
        with closing(rangefinder.port):
            rangefinder.greet()
            rangefinder.distance_mm()
            yield rangefinder

    def check(self, context: Context) -> list[DeviceFinding]:
        with self.open(context) as rangefinder:
            text = f"The panel is {rangefinder.distance_mm():.0f} mm from the sensor, on {self.port}."
        return [DeviceFinding("Rangefinder", "ok", text)]


def framed(head: int, body: bytes) -> bytes:
    return bytes([head, *body, sum(body) % 256])


def find_reply(heard: bytes) -> tuple[str, int] | None:
    """The first whole frame with a right checksum: ("mm", distance) or ("error", code)."""
    for start in range(len(heard)):
        for kind, head, register, length in (("mm", 0xAA, _RESULT, 13), ("error", 0xEE, _ERROR, 9)):
            frame = heard[start : start + length]
            if len(frame) == length and frame[2:6] == register and frame == framed(head, frame[1:-1]):
                return kind, int.from_bytes(frame[6:10] if kind == "mm" else frame[6:8], "big")
    return None


class JrtRangefinder:
    def __init__(self, config: JrtDriver) -> None:
        self._config = config
        self.port = Port(config.port, _BAUD, release_lines=True)  # RTS or DTR often switches its power
        self._address = 0

    def greet(self) -> None:
        time.sleep(self._config.power_up_s)
        self.port.discard_input()
        self.port.write(b"\x55")  # sets the baud rate; answered only the first time after power-up
        reply = self.port.read_until_silent(0.05, time.monotonic() + REPLY_S / 10)
        self._address = reply[0] & 0x7F if len(reply) == 1 else 0

    def _send(self, request: str) -> None:
        self.port.discard_input()
        self.port.write(framed(0xAA, bytes([self._address]) + bytes.fromhex(request)))

    def distance_mm(self) -> float:
        """The median of three readings, so that a hand in the beam does not count."""
        if not self.port.is_open:
            self.port.reopen()
            self.greet()
        readings: list[int] = []
        silences = 0
        try:
            for _ in range(_TRIES):
                match self._measure():
                    case ("mm", distance) if distance > 0:
                        readings.append(distance)
                    case ("error", code) if code not in _PASSING:
                        reason = _LASTING.get(code, f"it has a hardware fault (code {code:#04x})")
                        raise DeviceError(f"The rangefinder cannot measure: {reason}.")
                    case (kind, code):
                        reason = _PASSING[code if kind == "error" else 0x06]
                    case None:
                        silences, reason = silences + 1, "it did not answer"
                        self._address = 0  # the greeting's answer may have been junk
                if len(readings) == _READINGS:
                    return statistics.median(readings) + self._config.offset_mm
                if silences == 2:
                    raise ConnectionLostError(
                        f"No JRT rangefinder answers on {self.port.name}. Check the port and its power; "
                        "modules with the text protocol are not supported."
                    )
        finally:
            self._laser_off()
        raise RetryableError(f"The rangefinder cannot measure: {reason}.")

    def _measure(self) -> tuple[str, int] | None:
        self._send("0020 0001 0000")
        until, heard = time.monotonic() + REPLY_S, b""
        while time.monotonic() < until:
            heard = heard[-12:] + self.port.read(1, until)
            if reply := find_reply(heard):
                return reply
        return None

    def _laser_off(self) -> None:
        """Its dot would be measured as one more pinhole."""
        with suppress(DeviceError):
            self._send("01BE 0001 0000")
            self.port.read(9, time.monotonic() + REPLY_S / 10)
