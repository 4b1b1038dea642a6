"""A camera's sensor as a plan takes it, before there is any frame."""

import re
from dataclasses import dataclass, replace

from mtflab.core.errors import InputError

_FULL_FRAME_WIDTH_UM = 36_000


@dataclass(frozen=True)
class SensorSize:
    width_px: int = 8688
    height_px: int = 5792
    pitch_um: float = 4.14

    @classmethod
    def stated(cls, pixels: str | None, pitch_um: float | None) -> "SensorSize":
        """Without a pitch, the sensor is a full frame."""
        size = cls()
        if pixels:
            if not (match := re.fullmatch(r"\s*([1-9]\d{1,4})\s*[x×X]\s*([1-9]\d{1,4})\s*", pixels)):
                raise InputError(f"'{pixels}' is not a sensor's size in pixels. Write it like 6000x4000.")
            height_px, width_px = sorted(map(int, match.groups()))
            size = cls(width_px, height_px, _FULL_FRAME_WIDTH_UM / width_px)
        if pitch_um is not None and not 0 < pitch_um < 100:
            raise InputError(f"--pixel-pitch is in µm, and cannot be {pitch_um:g}.")
        return replace(size, pitch_um=pitch_um or size.pitch_um)

    @property
    def sides_mm(self) -> tuple[float, float]:
        return self.width_px * self.pitch_um / 1000, self.height_px * self.pitch_um / 1000

    @property
    def assumption(self) -> str:
        return (
            f"The camera is taken to have {self.width_px}x{self.height_px} pixels of {self.pitch_um:.3g} µm. "
            "--sensor and --pixel-pitch change that."
        )
