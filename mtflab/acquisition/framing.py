"""Where a camera stands to a bench's target, and what it sees. For a thin lens, and with no numpy."""

from dataclasses import dataclass

from mtflab.config.panel import USUAL_SPACING_PX
from mtflab.config.protocol import Target
from mtflab.core import thin_lens
from mtflab.core.sensor_size import SensorSize
from mtflab.devices.bench import Bench


@dataclass(frozen=True)
class Framing:
    """Columns and rows count the pinholes or the squares in view."""

    focal_length_mm: float
    distance_mm: float  # from the sensor to the target; infinite in a collimator
    spacing_px: float
    pinhole_px: float | None  # None for a chart
    columns: int
    rows: int
    coverage: float  # the share of the frame's area that shows the target
    magnification: float
    target: Target


def framing_of(target: Target, bench: Bench, sensor: SensorSize, focal_length_mm: float) -> Framing:
    """A real camera stands where a panel or a chart just fills the frame."""
    panel, pitch_mm = bench.panel, sensor.pitch_um / 1000
    grid = bench.printed_chart if target == "chart" else panel
    spacing_mm = bench.printed_chart.period_mm if target == "chart" else panel.spacing_mm
    collimator_mm = target != "chart" and panel.collimator_mm
    if bench.simulated:
        magnification = bench.simulated_magnification(focal_length_mm)
    elif collimator_mm:
        magnification = focal_length_mm / collimator_mm
    else:
        filling_px = max(sensor.width_px / grid.columns, sensor.height_px / grid.rows)
        magnification = (USUAL_SPACING_PX if target == "reticle" else filling_px) * pitch_mm / spacing_mm
    spacing_px = spacing_mm * magnification / pitch_mm
    across, down = sensor.width_px / spacing_px, sensor.height_px / spacing_px
    return Framing(
        focal_length_mm,
        float("inf") if collimator_mm else focal_length_mm * thin_lens.distance_for(magnification),
        spacing_px,
        None if target == "chart" else spacing_px * panel.hole_per_spacing,
        min(round(across), grid.columns),
        min(round(down), grid.rows),
        min(grid.columns / across, 1) * min(grid.rows / down, 1),
        magnification,
        target,
    )
