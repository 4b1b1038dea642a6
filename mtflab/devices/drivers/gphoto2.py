"""`gphoto2`: a camera on a USB cable. Its workings are in `devices/libgphoto2`, imported on use."""

from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from mtflab.config.camera_profile import CameraProfile, load_profile
from mtflab.config.model import file_folder
from mtflab.core.errors import InputError
from mtflab.devices.driver import CameraDriver, Context, OpenCamera
from mtflab.devices.findings import DeviceFinding


class Gphoto2Driver(CameraDriver):
    """`model` and `serial` choose among several connected cameras."""

    driver: Literal["gphoto2"] = "gphoto2"
    profile: CameraProfile | None = None  # None goes by the camera's make and model
    model: str | None = None
    serial: str | None = None
    drives_lenses = True

    @field_validator("profile", mode="before")
    @classmethod
    def _load_if_named(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None or str(value).lower() == "auto":
            return None
        try:
            return value if isinstance(value, CameraProfile) else load_profile(str(value), file_folder(info))
        except InputError as error:
            raise ValueError(str(error)) from None

    def open(self, context: Context) -> AbstractContextManager[OpenCamera]:
        from mtflab.devices.libgphoto2.camera import open_camera

        return open_camera(self, context)

    def check(self, context: Context) -> list[DeviceFinding]:
        from mtflab.devices.libgphoto2.session import CameraSession

        with closing(CameraSession(self, context)) as session:
            return session.prepare()

    def check_listing(self, path: Path, context: Context) -> list[DeviceFinding]:
        from mtflab.devices.libgphoto2.listing import judge_listing

        return judge_listing(path, self.profile, context.lens_motor_request)
