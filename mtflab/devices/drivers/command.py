"""`command`: any program that takes a frame, moves the focus or switches the lamp."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_serializer, field_validator, model_validator

from mtflab.config.model import Millimetres, file_folder, key_error
from mtflab.core.errors import DeviceError
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.core.stops import EXPOSURES_S, ISOS
from mtflab.devices.driver import Context, Driver, FocuserDriver, LampDriver, OpenCamera
from mtflab.devices.errors import RetryableError, TravelLimitError
from mtflab.devices.findings import DeviceFinding
from mtflab.devices.frame_files import FileCameraDriver, in_bench_terms
from mtflab.devices.interfaces import UNNAMED_CAMERA, CameraInfo, Capture, Settings
from mtflab.devices.program import Program, ProgramFailedError, placeholders_in
from mtflab.devices.switching import WarmUp, left_off

_TRIES = 3


class _ProgramDriver(Driver):
    driver: Literal["command"] = "command"
    run: tuple[str, ...] = Field(min_length=1, max_length=256, repr=False)
    timeout_s: float = Field(60, gt=0, le=3600)
    starts_programs = True
    placeholders: ClassVar[tuple[str, ...]]  # the first is required
    topic: ClassVar[str]
    _folder: Path = PrivateAttr(Path())

    @field_validator("run", mode="before")
    @classmethod
    def _is_a_list_of_words(cls, run: Any) -> Any:
        example = f'[PROGRAM, "{{{cls.placeholders[0]}}}"]'
        if isinstance(run, str):
            raise ValueError(f"No shell splits this. Write it as a list, like {example}.")
        if isinstance(run, list) and any(isinstance(one, dict | bool) for one in run):
            raise ValueError(f"Put quotes around placeholders, and around true and false: {example}.")
        return run

    @model_validator(mode="after")
    def _takes_what_it_must(self, info: ValidationInfo) -> Self:
        if not self.run[0].strip() or any("\0" in one for one in self.run) or placeholders_in(self.run[:1]):
            raise key_error("run", "This must begin with a program, and hold only text.")
        for unknown in sorted(self.taken - set(self.placeholders)):
            known = ", ".join(f"{{{name}}}" for name in self.placeholders)
            raise key_error("run", f"{{{unknown}}} is not one of {known}. Double the braces to pass it on.")
        if self.placeholders[0] not in self.taken:
            raise key_error("run", f"One argument must hold {{{self.placeholders[0]}}}.")
        if info.context:  # an instance is checked again when it is put into a bench
            self._folder = file_folder(info).absolute()
        return self

    @field_serializer("run")
    def _without_arguments(self, run: tuple[str, ...]) -> str:
        """Arguments may hold secrets, and what a run or result keeps must not be able to start anything."""
        return f"{self.program.name} (its arguments are not kept)"

    @property
    def taken(self) -> set[str]:
        return placeholders_in(self.run)

    @property
    def program(self) -> Program:
        return Program(self.run, self._folder)

    def check(self, context: Context) -> list[DeviceFinding]:
        return [DeviceFinding(self.topic, "ok", f"{self.program.locate()} is there. It was not started.")]


class CommandCameraDriver(_ProgramDriver, FileCameraDriver):
    suffix: str = Field("dng", pattern=r"^\.?[A-Za-z0-9]{1,8}$")
    placeholders = ("file", "exposure_s", "exposure_us", "f_number", "iso")
    topic = "Camera"
    summary = "a program that takes one frame"
    example = 'run: [PROGRAM, "{file}", "{exposure_s}", "{f_number}", "{iso}"]\nsuffix: dng\napertures: [2.8]'

    @property
    def offered(self) -> CameraInfo:
        """The lists are what an automatic bracket chooses from. The program gets exactly what is asked."""
        return CameraInfo(
            UNNAMED_CAMERA,
            f_numbers=self.apertures,
            exposures_s=EXPOSURES_S if self.taken & {"exposure_s", "exposure_us"} else (),
            isos=ISOS if "iso" in self.taken else (),
            sets_aperture="f_number" in self.taken,
        )

    def open(self, context: Context) -> AbstractContextManager[OpenCamera]:
        self.program.locate()
        return nullcontext(OpenCamera(CommandCamera(self)))

    def check(self, context: Context) -> list[DeviceFinding]:
        return [*super().check(context), *self.asked_of_the_operator(self.offered)]


class CommandCamera:
    def __init__(self, config: CommandCameraDriver) -> None:
        self._config, self._settings = config, Settings()

    def describe(self) -> CameraInfo:
        return self._config.offered

    def configure(self, settings: Settings) -> Settings:
        changes = {name: value for name, value in vars(settings).items() if value is not None}
        self._settings = replace(self._settings, **changes)
        return self._settings

    def capture(self) -> Capture:
        from mtflab.devices.exif_check import disagreements

        for _ in range(_TRIES):
            capture = self._take()
            if not (wrong := disagreements(capture.raw, self._settings)):
                return capture
        raise DeviceError(
            f"{wrong} That happened {_TRIES} times in a row. Check the order and the units of the "
            f"placeholders that {self._config.program.name} is given."
        )

    def _take(self) -> Capture:
        from mtflab.frames.decode import FrameError

        config, program = self._config, self._config.program
        with tempfile.TemporaryDirectory(prefix="mtflab-") as folder:
            file = Path(folder, f"frame.{config.suffix.lstrip('.')}")
            # Twice the exposure, for long-exposure noise reduction.
            limit_s = config.timeout_s + 2 * (self._settings.exposure_s or 0)
            try:
                said = program.run(self._values() | {"file": str(file)}, limit_s)
            except ProgramFailedError as error:
                raise RetryableError(str(error)) from None
            if not file.is_file():
                others = ", ".join(sorted(path.name for path in Path(folder).iterdir())[:4])
                hint = f" It wrote {others}: check camera.suffix." if others else ""
                raise DeviceError(f"{program.name} wrote no frame to {{file}}.{hint}{said}")
            try:
                return config.capture_of(file)
            except FrameError as error:
                raise DeviceError(
                    f"The file from {program.name} {in_bench_terms(error.reason)}.{said}"
                ) from None

    def _values(self) -> dict[str, str]:
        """Plain decimals, which every tool reads."""
        settings, apertures = self._settings, self._config.apertures
        numbers = {
            "exposure_s": settings.exposure_s,
            "exposure_us": settings.exposure_s and round(1e6 * settings.exposure_s),
            "f_number": settings.f_number or min(apertures, default=None),
            "iso": settings.iso,
        }
        for name in sorted(self._config.taken & {name for name, value in numbers.items() if not value}):
            raise DeviceError(f"Nothing gives a value for {{{name}}}. List the lens's camera.apertures.")
        return {name: f"{value:.9f}".rstrip("0").rstrip(".") for name, value in numbers.items() if value}


class CommandFocuserDriver(_ProgramDriver, FocuserDriver):
    step_mm: Millimetres | None = None
    end_stop_status: int | None = Field(None, ge=1, le=255)
    placeholders = ("steps",)
    topic = "Focuser"
    summary = "a program that moves the focus, plus being towards infinity"
    example = 'run: [PROGRAM, "{steps}"]'

    def open(self, context: Context) -> AbstractContextManager["CommandFocuser"]:
        self.program.locate()
        return nullcontext(CommandFocuser(self))


class CommandFocuser:
    def __init__(self, config: CommandFocuserDriver) -> None:
        self._config = config
        self.facts = FocuserFacts(config.step_mm, reports_end_stops=config.end_stop_status is not None)

    def move(self, steps: int) -> None:
        """Never repeated: a program that failed may have moved the motor."""
        try:
            if steps:
                self._config.program.run({"steps": str(int(steps))}, self._config.timeout_s)
        except ProgramFailedError as error:
            if error.status == self._config.end_stop_status:
                raise TravelLimitError("The focus drive is at its end stop.") from None
            raise


class CommandLampDriver(_ProgramDriver, LampDriver):
    warm_up_s: float = Field(0, ge=0, le=3600)
    placeholders = ("state",)
    topic = "Lamp"
    summary = "a program that switches the light on and off"
    example = 'run: [PROGRAM, "{state}"]\nwarm_up_s: 0'

    @property
    def warming_s(self) -> float:
        return self.warm_up_s

    @contextmanager
    def open(self, context: Context) -> Iterator["CommandLamp"]:
        lamp = CommandLamp(self, WarmUp(self.warm_up_s, context.progress))
        guard = ("mtflab.devices.program_guard", self.timeout_s, self._folder)
        with left_off(lamp, context.progress, *guard, *self.program.filled({"state": "off"})):
            yield lamp


class CommandLamp:
    def __init__(self, config: CommandLampDriver, warm_up: WarmUp) -> None:
        self._config, self._warm_up = config, warm_up

    def on(self) -> None:
        if not self._warm_up.is_done:
            self._config.program.run({"state": "on"}, self._config.timeout_s)
            self._warm_up.wait()

    def off(self) -> None:
        self._warm_up.end()
        self._config.program.run({"state": "off"}, self._config.timeout_s)
