"""The lines of a run's journal. See docs/reference/run-folder.md."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from mtflab import __version__
from mtflab.config.chart import Chart
from mtflab.config.panel import Panel
from mtflab.config.protocol import Protocol
from mtflab.core.doubts import Doubt
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.runs.folder import FRAMES_FOLDER

FORMAT_NAME = "mtflab-run"
FORMAT_VERSION = 2

# Only `panel` and `sweep` frames are measured. `check` frames compare the bench with how it was earlier.
Role = Literal["probe", "focus", "align", "dark", "panel", "sweep", "photo", "check"]
StoredName = Annotated[str, Field(pattern=rf"^{FRAMES_FOLDER}/\w[\w.-]*$")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Header(Record):
    """The first line: what was asked for, by whom and on what."""

    kind: Literal["header"] = "header"
    format: str = FORMAT_NAME
    version: int = FORMAT_VERSION
    mtflab_version: str = __version__
    created_at: str  # ISO 8601 with offset
    protocol: Protocol
    panel: Panel
    chart: Chart | None = None  # of a run on the chart
    bench: dict[str, Any]  # the bench file's settings, as a record: no device is ever opened from them
    focuser: FocuserFacts | None = None
    camera_model: str  # these three as the driver reports them; the frames' EXIF may say more
    camera_serial: str | None = None
    lens: str | None = None
    lens_id: str | None = None
    operator: str | None = None
    note: str | None = None
    pitch_um: float | None = None  # given by the user


class FrameRecord(Record):
    """One release of the shutter, written once its files are durable."""

    kind: Literal["frame"] = "frame"
    file: StoredName  # relative to the run folder
    sha256: str
    companions: dict[StoredName, str] = {}  # a JPEG twin and its checksum
    step_id: str  # the same in every run of a protocol
    role: Role
    f_number: float | None
    exposure_s: float
    iso: int
    focal_length_mm: float | None = None  # as the protocol lists it; None for a prime
    focus_steps: int = 0  # from nominal focus; in a focus search, from where that began
    recorded_at: str


class FocusRecord(Record):
    """A finished focus search. `curve` holds the fields of a `FocusCurve`."""

    kind: Literal["focus"] = "focus"
    step_id: str
    focal_length_mm: float | None = None
    curve: dict[str, Any]


class DistanceRecord(Record):
    kind: Literal["distance"] = "distance"
    step_id: str
    focal_length_mm: float | None = None
    distance_mm: float
    source: str


class Decision(Record):
    """Something chosen or found on the way, such as a bracket. A resumed run takes it from here."""

    kind: Literal["decision"] = "decision"
    step_id: str
    value: Any


class Withdrawal(Record):
    """The frames and decisions so far whose step ids begin with `prefix` no longer count. Files stay."""

    kind: Literal["withdrawal"] = "withdrawal"
    prefix: str
    reason: str


class Remark(Record):
    """For the report, and of no weight in a verdict."""

    kind: Literal["note"] = "note"
    text: str
    focal_length_mm: float | None = None  # None: about the whole run


class DoubtRecord(Record):
    """A reason to doubt the figures. It is withdrawn with the frames whose step ids begin as its own."""

    kind: Literal["doubt"] = "doubt"
    doubt: Doubt
    step_id: str = ""
    focal_length_mm: float | None = None  # None: about the whole run


class Status(Record):
    kind: Literal["status"] = "status"
    state: Literal["resumed", "stopped", "failed", "completed"]
    at: str
    reason: str | None = None


Entry = FrameRecord | FocusRecord | DistanceRecord | Decision | Withdrawal | Remark | DoubtRecord | Status
Setting = tuple[FrameRecord, ...]  # the frames of one focal length, aperture and focus


def zoom_prefix(focal_length_mm: float | None) -> str:
    return f"{focal_length_mm:g}mm/" if focal_length_mm else ""


def apertures_id(focal_length_mm: float | None) -> str:
    """Of the decision that lists the f-numbers to be measured."""
    return f"{zoom_prefix(focal_length_mm)}apertures"


def open_aperture_id(focal_length_mm: float | None) -> str:
    """Of the decision that gives the lens's widest f-number."""
    return f"{zoom_prefix(focal_length_mm)}open"
