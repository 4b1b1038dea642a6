"""`korad`: a KA3005P-type supply (also sold as Tenma, RND and Velleman) that feeds the panel's light."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Literal

from pydantic import Field

from mtflab.core.errors import DeviceError
from mtflab.core.progress import Progress
from mtflab.devices.driver import Context, LampDriver
from mtflab.devices.errors import ConnectionLostError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.serial.driver import SerialDriver
from mtflab.devices.serial.port import Port
from mtflab.devices.switching import WarmUp, left_off

REPLY_S = 1.0
GAP_S = 0.08  # most models take no terminator: only silence separates commands
_SLOW_GAP_S = 0.53
_BAUD = 9600
_TRIES = 3
_OUTPUT_ON, _CONSTANT_VOLTAGE = 0x40, 0x01
CURRENT_S = 3.0  # an LED driver may take a second to start, and the meter lags
_USB_IDENTITY = (0x0416, 0x5011)


class KoradDriver(SerialDriver, LampDriver):
    """The limits have no defaults: only the user knows what the lamp survives."""

    driver: Literal["korad"] = "korad"
    volts: float = Field(ge=0.01, le=31)
    amps: float = Field(ge=0.001, le=5.1)
    warm_up_s: float = Field(60, ge=0, le=3600)
    summary = "a Korad-type supply"
    example = "port: {port}\nvolts: # the lamp's rating\namps:\nwarm_up_s: 60"

    @classmethod
    def guess(cls, vendor_id: int, product_id: int) -> str | None:
        return "probably a Korad-type supply" if (vendor_id, product_id) == _USB_IDENTITY else None

    @property
    def warming_s(self) -> float:
        return self.warm_up_s

    @contextmanager
    def open(self, context: Context) -> Iterator["KoradLamp"]:
        with open_supply(self) as supply:
            supply.identify()
            lamp = KoradLamp(self, supply, context.progress)
            with left_off(lamp, context.progress, "mtflab.devices.serial.lamp_guard", self.port):
                yield lamp

    def check(self, context: Context) -> list[DeviceFinding]:
        with open_supply(self) as supply:
            state = f"{supply.identify()}, with its output {'on' if supply.output_is_on() else 'off'}"
        return [DeviceFinding("Lamp", "ok", f"{state}, on {self.port}.")]


class Supply:
    """The supply acknowledges nothing, so every write is read back."""

    def __init__(self, port: str) -> None:
        self.port = Port(port, _BAUD)
        self._gap_s = GAP_S
        self._ready_at = 0.0
        self._terminator = ""

    def identify(self) -> str:
        for attempt in range(2 * _TRIES):
            if attempt == _TRIES:  # the KA3005PS and KKG305P wait for a newline
                self._terminator = "\n"
                self._send("")  # ends the queries so far, whose answer the next command discards
                self.port.read_until_silent(0.1, time.monotonic() + REPLY_S / 4)
            self._send("*IDN?")
            reply = self.port.read_until_silent(0.1, time.monotonic() + REPLY_S)
            name = re.sub(r"[^ -~]", "", reply.decode("ascii", errors="ignore")).strip()[:60]
            if name:
                if re.search(r"VELLEMAN ?PS3005D ?V1\.3", name.upper()):
                    self._gap_s = _SLOW_GAP_S
                self.number("VSET1?")  # brands vary too much to go by the name
                return name
        raise DeviceError(
            f"No Korad-type supply answers on {self.port.name}. Check the port, and switch it on."
        )

    def _send(self, command: str) -> None:
        time.sleep(max(self._ready_at - time.monotonic(), 0))
        if not self.port.is_open:
            self.port.reopen()
        self.port.discard_input()  # some replies trail a stray byte
        self._ready_at = time.monotonic() + self._gap_s + len(command) * 10 / _BAUD
        self.port.write((command + self._terminator).encode())

    def number(self, query: str) -> float:
        for _ in range(_TRIES):
            self._send(query)
            reply = self.port.read(5, time.monotonic() + REPLY_S)
            if re.fullmatch(rb"\d\d\.\d\d" if query.startswith("V") else rb"\d\.\d\d\d", reply):
                return float(reply)
        raise self._silent(query)

    def output_is_on(self) -> bool:
        return bool(self._status() & _OUTPUT_ON)

    def limits_current(self) -> bool:
        return not self._status() & _CONSTANT_VOLTAGE

    def _status(self) -> int:
        for _ in range(_TRIES):
            self._send("STATUS?")
            reply = self.port.read_until_silent(GAP_S / 2, time.monotonic() + REPLY_S)
            if reply and reply[1:] in (b"", b"\n", b"\r\n"):  # among other bytes it cannot be told from junk
                return reply[0]
        raise self._silent("STATUS?")

    def _silent(self, query: str) -> ConnectionLostError:
        return ConnectionLostError(
            f"The supply on {self.port.name} gave no usable answer to {query} Check its cable and power."
        )

    def set_limit(self, name: str, text: str) -> None:
        for _ in range(_TRIES):
            self._send(f"{name}:{text}")
            if (shown := self.number(f"{name}?")) == float(text):
                return
        raise DeviceError(
            f"The supply was told {name}:{text} but shows {shown:g}. Check its rating and its lock key."
        )

    def switch(self, on: bool) -> None:
        for _ in range(_TRIES):
            self._send(f"OUT{on:d}")
            if self.output_is_on() == on:
                return
        reason = " Its over-voltage or over-current protection may have tripped." if on else ""
        raise DeviceError(f"The supply's output does not switch {'on' if on else 'off'}.{reason}")


class KoradLamp:
    def __init__(self, config: KoradDriver, supply: Supply, progress: Progress) -> None:
        self._config, self._supply, self._progress = config, supply, progress
        self._warm_up, self._was_lit = WarmUp(config.warm_up_s, progress), False

    def on(self) -> None:
        config, supply = self._config, self._supply
        if self._warm_up.is_done and supply.output_is_on():
            return
        self._warm_up.is_done = False  # nobody knows how long it has been off
        supply.switch(False)  # the lamp must never see the limits of the supply's last user
        supply.set_limit("ISET1", f"{config.amps:05.3f}")
        supply.set_limit("VSET1", f"{config.volts:05.2f}")
        supply.switch(True)
        until = time.monotonic() + CURRENT_S
        while not supply.number("IOUT1?"):
            if time.monotonic() > until:
                supply.switch(False)
                raise DeviceError("The lamp draws no current. Check its wiring, its polarity and lamp.volts.")
        self._warm_up.wait()
        if not self._was_lit and supply.limits_current():
            self._progress.note(
                f"The lamp's supply is at its limit of {config.amps:g} A, below {config.volts:g} V. Bare "
                "LEDs are steady so, but a lamp with its own driver may flicker: then raise lamp.amps."
            )
        self._was_lit = True

    def off(self) -> None:
        self._warm_up.end()
        try:
            self._supply.switch(False)
        except ConnectionLostError:  # replugged since it was last used: the port has to be opened anew
            self._supply.switch(False)


@contextmanager
def open_supply(config: KoradDriver) -> Iterator[Supply]:
    supply = Supply(config.port)
    supply.port.open()
    with closing(supply.port):
        yield supply
