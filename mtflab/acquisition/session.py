"""An open bench joined to a run's journal."""

import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from mtflab.acquisition.exposure import offered_exposures_s
from mtflab.acquisition.identity import check_same_camera, check_same_shot
from mtflab.acquisition.reticle.turners import Turner, turner_of
from mtflab.acquisition.shutter import Shutter, retrying
from mtflab.acquisition.steps import Step
from mtflab.acquisition.targets import bench_target
from mtflab.config.protocol import Protocol
from mtflab.core.doubts import Code, Doubt, Effect
from mtflab.core.errors import MtflabError
from mtflab.core.progress import Progress
from mtflab.devices.interfaces import Capture, Devices
from mtflab.runs.reading import Run
from mtflab.runs.records import Decision, DoubtRecord, Remark, Withdrawal
from mtflab.runs.writing import RunWriter


class Session:
    """Lasts until the run ends or the camera drops out. Whatever must outlast it goes into the journal."""

    def __init__(self, writer: RunWriter, protocol: Protocol, devices: Devices, progress: Progress) -> None:
        self.writer, self.protocol, self.devices, self.progress = writer, protocol, devices, progress
        self.target = bench_target(protocol.target, writer.run.header.panel, writer.run.header.chart)
        self.shutter = Shutter(
            devices.camera,
            self._keep,
            self.protocol.iso,
            progress,
            self.protocol.mirror_lock_up,
            writer.run.header.pitch_um,
        )
        self.zoomed_to_mm: float | None = None
        self._shot_is_checked = False
        self._checksums: set[str] = set()
        self.read_camera()
        check_same_camera(self.run.header, self.camera)

    @property
    def run(self) -> Run:
        return self.writer.run

    @cached_property
    def turner(self) -> Turner:
        """For a reticle. A motorised head stays where it is from one zoom position to the next."""
        return turner_of(self.devices, self.progress)

    @property
    def offered_exposures_s(self) -> list[float]:
        return offered_exposures_s(self.camera.exposures_s, self.protocol.longest_exposure)

    def read_camera(self) -> None:
        """Again after zooming, which can change the widest aperture."""
        self.camera = retrying(self.devices.camera.describe, self.progress)

    def check_room(self, frame_count: int) -> None:
        """Stops before shutter count is spent on frames that cannot be kept."""
        if frames := [frame for frame in self.run.frames[-4:] if self.run.path(frame).exists()]:
            needed = (frame_count + 1) * self.run.path(frames[-1]).stat().st_size
            if (free := shutil.disk_usage(self.run.folder).free) < needed:
                raise MtflabError(
                    f"The next {frame_count} frames need {needed / 1e6:.0f} MB, and the disk has "
                    f"{free / 1e6:.0f} MB free. Make room on it."
                )

    def missing(self, steps: list[Step]) -> list[Step]:
        taken = {frame.step_id for frame in self.run.frames}
        return [step for step in steps if step.id not in taken]

    def decided(self, step_id: str) -> Any:
        """What the journal says, or None."""
        decision = self.run.decisions.get(step_id)
        return decision.value if decision else None

    def decide(self, step_id: str, choose: Callable[[], Any]) -> Any:
        """What the journal says, or else what `choose` gives, which is then journalled."""
        if self.decided(step_id) is None:
            self.record(step_id, choose())
        return self.decided(step_id)

    def record(self, step_id: str, value: Any) -> None:
        self.writer.append(Decision(step_id=step_id, value=value))

    def withdraw(self, prefix: str, reason: str) -> None:
        if any(step_id.startswith(prefix) for step_id in self.run.step_ids):
            self.writer.append(Withdrawal(prefix=prefix, reason=reason))

    def note(self, text: str, focal_length_mm: float | None = None) -> None:
        """Shown now, and kept for the report."""
        remark = Remark(text=text, focal_length_mm=focal_length_mm)
        if remark not in self.run.every(Remark):
            self.writer.append(remark)
            self.progress.note(text)

    def doubt(self, doubt: Doubt, focal_length_mm: float | None = None, step_id: str = "") -> None:
        """Shown now, and kept for the verdict until `step_id` is withdrawn."""
        record = DoubtRecord(doubt=doubt, step_id=step_id, focal_length_mm=focal_length_mm)
        if record not in self.run.standing(DoubtRecord):
            self.writer.append(record)
            self.progress.note(doubt.text if doubt.effect == Effect.UNCHECKED else f"Warning: {doubt.text}")

    def _keep(self, capture: Capture, step: Step) -> Path:
        if not self._shot_is_checked:
            check_same_shot(self.run, capture.raw, step.focal_length_mm)
            self._shot_is_checked = True
        record = self.writer.store(
            {capture.suffix: capture.raw, **capture.companions},
            step.id,
            role=step.role,
            f_number=step.f_number,
            exposure_s=step.exposure_s,
            iso=self.protocol.iso,
            focal_length_mm=step.focal_length_mm,
            focus_steps=step.focus_steps,
        )
        if record.sha256 in self._checksums:
            self.doubt(Doubt(Code.REPEATED_FILE))
        self._checksums.add(record.sha256)
        return self.run.path(record)
