"""The printed chart of squares. The defaults are those of `mtflab target squares`."""

from pydantic import Field

from mtflab.config.model import Millimetres, Section

# A printer's dot of half a pixel takes about 1% from the MTF at a third of Nyquist.
MOST_DOT_PX = 0.5
LEAST_SQUARE_PX = 60  # a square's side, and the gap to the next
MOST_SQUARES = 1000  # along a side
MOST_CHART_FRAMES = 100  # of one setting


class Chart(Section):
    period_mm: Millimetres = 40.0
    columns: int = Field(default=20, ge=4, le=MOST_SQUARES)
    rows: int = Field(default=14, ge=4, le=MOST_SQUARES)
    dpi: float = Field(default=600.0, ge=1)

    def dot_px(self, magnification: float, pitch_um: float) -> float:
        return 25400 / self.dpi * magnification / pitch_um

    def period_px(self, magnification: float, pitch_um: float) -> float:
        return 1000 * self.period_mm * magnification / pitch_um
