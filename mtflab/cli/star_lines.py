"""What the terminal adds for stars: their sizes and shapes in nine cells, laid out as the frame is."""

from collections.abc import Iterator

from mtflab.cli.wrapping import wrap
from mtflab.report.stars import STAR_FIGURES, cell_text, frame_sentence
from mtflab.results.result import Result
from mtflab.results.stars import CELLS, StarShapes


def star_lines(result: Result, stars: StarShapes) -> Iterator[str]:
    cells = stars.by_cell(result.sensor.geometry)
    yield ""
    yield from wrap(frame_sentence(result, cells))
    yield _row("", "", list(CELLS[1]))
    for name, label in STAR_FIGURES.items():
        for heading, row in zip((label, "", ""), CELLS, strict=True):
            yield _row(heading, row[1], [cell_text(cells.get(cell), name) for cell in row])


def _row(heading: str, name: str, cells: list[str]) -> str:
    return f"  {heading:<23}{name:<7}" + "".join(f"{cell:>15}" for cell in cells)
