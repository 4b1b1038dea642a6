"""`genicam`: a USB3 Vision or GigE Vision camera. Its workings are in `devices/genicam`, imported on use."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Literal

from mtflab.devices.driver import Context, OpenCamera, PlainCameraDriver
from mtflab.devices.findings import DeviceFinding

if TYPE_CHECKING:
    from mtflab.devices.genicam.camera import GenicamCamera


class GenicamDriver(PlainCameraDriver):
    driver: Literal["genicam"] = "genicam"
    serial: str | None = None  # chooses among several
    summary = "a USB3 Vision or GigE Vision camera"
    example = "apertures: [2.8]"

    @contextmanager
    def open(self, context: Context) -> Iterator[OpenCamera]:
        with self._connected() as camera:
            yield OpenCamera(camera)

    def check(self, context: Context) -> list[DeviceFinding]:
        with self._connected() as camera:
            return [*camera.findings(), *self.asked_of_the_operator(camera.describe())]

    @contextmanager
    def _connected(self) -> Iterator["GenicamCamera"]:
        from mtflab.devices.genicam.camera import GenicamCamera

        with closing(GenicamCamera(self.serial, self.apertures)) as camera:
            camera.connect()
            yield camera
