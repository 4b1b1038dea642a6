"""The `Camera` interface over Aravis. Each frame is stored as a DNG, which says how it was taken."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.errors import DeviceError
from mtflab.core.matching import exposure_stands_for
from mtflab.core.stops import EXPOSURES_S, ISOS
from mtflab.core.units import format_exposure
from mtflab.devices.errors import ConnectionLostError, RetryableError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.genicam.aravis import AravisError, Device, FoundCamera, find_cameras
from mtflab.devices.genicam.features import Features
from mtflab.devices.interfaces import CameraInfo, Capture, Settings
from mtflab.frames.dng import dng_bytes
from mtflab.frames.frame import Sensor, Shot

TRANSFER_S = 10.0  # 100 MB take about a second on either bus
_BASE_ISO = 100  # stands for the least gain
_HIGHEST_BLACK = 0.2  # of the range; more than that is light
_CABLES = "Check its cable and power. For GigE, allow UDP from it in the firewall."


class GenicamCamera:
    """Call `close` whatever happens."""

    def __init__(self, serial: str | None, apertures: tuple[float, ...]) -> None:
        self._found, self._apertures = _choose(serial), apertures
        self._settings = Settings()
        self._open: Features | None = None
        self._black_by_iso: dict[int | None, float] = {}

    def connect(self) -> None:
        try:
            features = self._open = Features(Device(self._found.device_id))
        except AravisError as error:
            raise DeviceError(
                f"The {self._found.model} cannot be opened. {error} Close any other program that uses it. "
                "On Linux, a USB camera needs Aravis's udev rules."
            ) from None
        self._format = features.make_plain()
        if not (exposure := features.first("ExposureTime", "ExposureTimeAbs")):
            raise DeviceError(f"The {self._found.model} has no exposure time that can be set.")
        self._exposure, self._exposures_us = exposure, features.device.float_bounds(exposure)
        self._gains = _gains_by_iso(features)
        self._pitch_um = features.number("SensorPixelWidth")
        self._white = int(features.number("PixelDynamicRangeMax") or 2**self._format.bits - 1)

    def close(self) -> None:
        features, self._open = self._open, None
        if features:
            try:
                features.put_back()
            finally:
                features.device.close()

    @contextmanager
    def _connected(self) -> Iterator[Features]:
        """After a lost connection, the next call opens the same camera and applies the settings again."""
        if self._open is None:
            try:
                self._found = _choose(self._found.serial)
                self.connect()
                self.configure(self._settings)
            except DeviceError as error:
                self.close()
                raise ConnectionLostError(f"The camera has not come back. {error}") from None
        assert self._open
        try:
            yield self._open
        except AravisError as error:
            self.close()
            raise ConnectionLostError(f"The camera dropped out. {error} {_CABLES}") from None

    def describe(self) -> CameraInfo:
        low_us, high_us = self._exposures_us
        return CameraInfo(
            f"{self._found.vendor} {self._found.model}",
            self._found.serial or None,
            f_numbers=self._apertures,
            exposures_s=tuple(one for one in EXPOSURES_S if low_us <= 1e6 * one <= high_us),
            isos=tuple(self._gains),
            sets_aperture=False,
        )

    def findings(self) -> list[DeviceFinding]:
        info, pixel_format = self.describe(), self._format
        with self._connected() as features:
            size = " x ".join(map(features.device.read, ("Width", "Height")))
        low, high = (format_exposure(one / 1e6) for one in self._exposures_us)
        findings = [
            DeviceFinding(
                "Camera", "ok", f"{info.model}, {size} pixels of {pixel_format.name}, unprocessed."
            ),
            DeviceFinding("Shutter", "ok", f"{low} to {high}."),
            DeviceFinding("ISO", "ok", f"{_BASE_ISO} is the least gain, and {info.isos[-1]} the most."),
        ]
        if pixel_format.bits == 8:
            fix = "Look in the maker's program for a deeper mode, or take more frames."
            findings.append(DeviceFinding("Depth", "warning", "8 bits hide a PSF's faint wings.", fix))
        if not self._pitch_um:
            fix = "Give --pixel-pitch UM, from its data sheet, to acquire, focus and align."
            findings.append(DeviceFinding("Pixel pitch", "warning", "The camera does not state it.", fix))
        return findings

    def configure(self, settings: Settings) -> Settings:
        with self._connected() as features:
            if settings.iso:
                iso = min(self._gains, key=lambda one: abs(math.log(one / (settings.iso or one))))
                if not exposure_stands_for(iso, settings.iso):
                    offered = ", ".join(map(str, self._gains))
                    raise DeviceError(
                        f"The camera's gain does not reach ISO {settings.iso}. It offers: {offered}."
                    )
                if gain := self._gains[iso]:
                    features.set(*gain)
                self._settings = replace(self._settings, iso=iso)
            if settings.exposure_s:
                self._settings = replace(
                    self._settings, exposure_s=self._expose(features, settings.exposure_s)
                )
        return replace(self._settings, mirror_lock_up=settings.mirror_lock_up)

    def _expose(self, features: Features, wanted_s: float) -> float:
        low_us, high_us = self._exposures_us
        shown_s = float(features.set(self._exposure, repr(min(max(1e6 * wanted_s, low_us), high_us)))) / 1e6
        if not exposure_stands_for(max(shown_s, 1e-9), wanted_s):
            raise DeviceError(f"The camera was set to {format_exposure(wanted_s)} but shows {shown_s:g} s.")
        return shown_s

    def capture(self) -> Capture:
        with self._connected() as features:
            exposure_s = float(features.device.read(self._exposure)) / 1e6
            black = self._black(features, exposure_s)
            pixels = self._pixels(features, exposure_s)
        found, taken_at = self._found, datetime.now().isoformat()
        sensor = Sensor(pixels.shape[1], pixels.shape[0], self._format.pattern, self._pitch_um)
        shot = Shot(
            found.vendor,
            found.model,
            found.serial,
            exposure_s=exposure_s,
            iso=self._settings.iso,
            taken_at=taken_at,
        )
        return Capture(dng_bytes(pixels, sensor, shot, black, self._white), ".dng")

    def _black(self, features: Features, exposure_s: float) -> float:
        """Measured at the shortest exposure, because the unit of the BlackLevel feature differs by maker."""
        if (iso := self._settings.iso) not in self._black_by_iso:
            features.set(self._exposure, repr(self._exposures_us[0]))
            try:
                level = float(np.median(self._pixels(features, 0)[::3, ::3]))
            finally:
                features.set(self._exposure, repr(1e6 * exposure_s))
            self._black_by_iso[iso] = level if level < _HIGHEST_BLACK * self._white else 0.0
        return self._black_by_iso[iso]

    def _pixels(self, features: Features, exposure_s: float) -> Array:
        image = features.device.acquire(2 * exposure_s + TRANSFER_S)
        if image is None or (pixels := self._format.unpack(image)) is None:
            raise RetryableError(
                "A frame came with gaps. Use a USB 3 port without a hub, and raise usbfs_memory_mb on Linux; "
                "for GigE, connect the camera directly and enable jumbo frames."
            )
        return pixels


def _choose(serial: str | None) -> FoundCamera:
    found = find_cameras()
    fitting = [one for one in found if serial in (None, one.serial)]
    names = ", ".join(f"{one.model} (serial {one.serial})" for one in found)
    if not found:
        raise DeviceError(
            f"No USB3 Vision or GigE Vision camera was found. {_CABLES} On Linux, a USB camera needs "
            "Aravis's udev rules."
        )
    if len(fitting) != 1:
        raise DeviceError(f"Name one camera with camera.serial in the bench file. Connected: {names}.")
    return fitting[0]


def _gains_by_iso(features: Features) -> dict[int, tuple[str, str] | None]:
    """The feature and its value. GainRaw has no stated unit, so only its least is offered."""
    device = features.device
    if not (feature := features.first("Gain", "GainAbs")):
        has_raw = features.first("GainRaw")
        return {_BASE_ISO: ("GainRaw", str(device.integer_bounds("GainRaw")[0])) if has_raw else None}
    low, high = device.float_bounds(feature)
    is_decibels = low <= 0 or device.unit(feature).lower() == "db"
    least = max(low, 0)  # below 0 dB, pixels fill up short of the white level
    gains = {
        iso: least + 20 * math.log10(iso / _BASE_ISO) if is_decibels else least * iso / _BASE_ISO
        for iso in ISOS
        if iso >= _BASE_ISO
    }
    return {iso: (feature, repr(gain)) for iso, gain in gains.items() if gain <= high}
