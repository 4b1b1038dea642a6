"""A bench says with what to measure: the devices and the target."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, ValidationInfo, field_validator, model_validator

from mtflab.config.chart import MOST_SQUARES, Chart
from mtflab.config.loading import load_yaml
from mtflab.config.model import ConfigFile, file_folder, key_error
from mtflab.config.panel import PanelChoice, load_panel
from mtflab.config.protocol import Protocol, Target
from mtflab.config.simulated import Simulation
from mtflab.core import thin_lens
from mtflab.core.builtin import builtin_names, find_file
from mtflab.core.errors import InputError
from mtflab.core.lens import Lens
from mtflab.devices.driver import (
    CameraDriver,
    Driver,
    FocuserDriver,
    HeadDriver,
    LampDriver,
    RangefinderDriver,
)
from mtflab.devices.drivers.gphoto2 import Gphoto2Driver
from mtflab.devices.drivers.lens_motor import LensMotorDriver
from mtflab.devices.drivers.manual import ManualLampDriver
from mtflab.devices.registry import choice_of

if TYPE_CHECKING:
    AnyCamera = CameraDriver
    AnyFocuser = FocuserDriver
    AnyHead = HeadDriver
    AnyLamp = LampDriver
    AnyRangefinder = RangefinderDriver
else:
    AnyCamera = choice_of(CameraDriver, unnamed="gphoto2")
    AnyFocuser = choice_of(FocuserDriver)
    AnyHead = choice_of(HeadDriver, unnamed="grbl")
    AnyLamp = choice_of(LampDriver)
    AnyRangefinder = choice_of(RangefinderDriver, unnamed="jrt")

_FOLDER = "instruments"
_MOST_HOLES_OF_A_SURE_RETICLE = 16  # one frame of so few gives no field
_ROLES = ("camera", "focuser", "lamp", "rangefinder", "head")


class Bench(ConfigFile):
    """With no keys at all: whichever camera is connected, a plain lamp and the paper's panel."""

    camera: AnyCamera = Field(default_factory=Gphoto2Driver)
    focuser: AnyFocuser = Field(default_factory=LensMotorDriver)
    lamp: AnyLamp = Field(default_factory=ManualLampDriver)
    rangefinder: AnyRangefinder | None = None
    head: AnyHead | None = None  # turns the camera, for a reticle
    panel: PanelChoice = Field(default_factory=load_panel)
    chart: Chart = Field(default_factory=Chart)
    defocus_calibration: Path | None = None  # lets the focus search jump
    simulated: Simulation | None = None

    @field_validator("defocus_calibration")
    @classmethod
    def _beside_the_bench_file(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and file_folder(info) / path.expanduser()

    @model_validator(mode="after")
    def _is_one_bench(self) -> "Bench":
        for key in _ROLES:
            if self.simulated and key in self.model_fields_set:
                raise key_error(key, "A simulated bench has no real devices. Remove this or `simulated`.")
        if self.simulated and "chart" in self.model_fields_set:
            raise key_error("chart", "A simulated bench draws its own chart. Give scene.squares_px instead.")
        owners: dict[str, str] = {}
        for key, port in self.serial_ports.items():
            if owners.setdefault(port, key) != key:
                raise key_error(key, f"The port {port} already belongs to the {owners[port]}.")
        request = self.focuser.lens_motor_request
        if request and request.required and not self.camera.drives_lenses:
            raise key_error("focuser", f"A `{self.camera.driver}` camera cannot drive a lens's motor.")
        return self

    @property
    def usual_target(self) -> Target:
        """Where no protocol names one."""
        has_head = self.head or (self.simulated and "head" in self.simulated.model_fields_set)
        is_small = self.panel.columns * self.panel.rows <= _MOST_HOLES_OF_A_SURE_RETICLE
        if self.panel.collimator_mm or is_small or (has_head and self.panel.is_reticle):
            return "reticle"
        if self.simulated:
            return "chart" if self.simulated.scene.squares_px else "panel"
        return "chart" if "chart" in self.model_fields_set else "panel"

    def with_protocol(self, protocol: Protocol) -> tuple["Bench", Protocol]:
        """The bench with the protocol's panel, and the protocol on the bench's target if it names none."""
        bench = self.model_copy(update={"panel": protocol.panel}) if protocol.panel else self
        is_own_panel = protocol.panel and bench.usual_target == "chart"
        return bench, protocol.on_target("panel" if is_own_panel else bench.usual_target)

    @property
    def printed_chart(self) -> Chart:
        """A simulated one has no end and no dots."""
        if not (self.simulated and (period_px := self.simulated.scene.squares_px)):
            return self.chart
        period_mm = period_px * self.simulated.sensor.pitch_um / 1000 / self.simulated_magnification()
        return Chart(period_mm=round(period_mm, 2), columns=MOST_SQUARES, rows=MOST_SQUARES, dpi=1e5)

    def simulated_magnification(self, focal_length_mm: float | None = None) -> float:
        assert self.simulated
        pose, lens = self.simulated.pose, self.simulated.lens
        own_mm = lens.focal_length_mm if lens else Lens().focal_length_mm
        if self.panel.collimator_mm:
            return (focal_length_mm or own_mm) / self.panel.collimator_mm
        if not pose.distance_mm:
            return pose.spacing_px * self.simulated.sensor.pitch_um / 1000 / self.panel.spacing_mm
        return thin_lens.magnification_at(pose.distance_mm / (focal_length_mm or own_mm))

    @property
    def drivers(self) -> dict[str, Driver]:
        """By their keys in the file."""
        return {key: driver for key in _ROLES if (driver := getattr(self, key))}

    @property
    def serial_ports(self) -> dict[str, str]:
        return {key: driver.serial_port for key, driver in self.drivers.items() if driver.serial_port}

    @property
    def has_no_motor(self) -> bool:
        """As far as the file tells. A lens may still turn out to be one that its camera cannot drive."""
        if self.simulated:
            return self.simulated.drive.by_hand
        through_camera = self.focuser.lens_motor_request is not None
        return self.focuser.by_hand or (through_camera and not self.camera.drives_lenses)


def load_bench(name_or_path: str | Path) -> Bench:
    """Devices are opened only from here. What a run or result keeps of its bench is just a record."""
    path = find_file(name_or_path, _FOLDER, "bench")
    bench = load_yaml(path, Bench)
    # In a folder that came from someone else, a file might bear a built-in bench's name.
    if name_or_path in builtin_names(_FOLDER) and any(one.starts_programs for one in bench.drivers.values()):
        raise InputError(
            f"'{name_or_path}' is both a built-in bench and a file here that starts programs. "
            f"If you mean the file, write ./{name_or_path}."
        )
    return bench
