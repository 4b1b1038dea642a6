"""Writes a printable chart."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from mtflab.config.panel import DEFAULT_PANEL, load_panel
from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.units import parse_length
from mtflab.frames.pitch import check_pitch
from mtflab.jobs.output.placing import write_files
from mtflab.targets.charts import PrintedChart, PrinterAndCamera, joshi_chart, pinhole_chart, squares_chart
from mtflab.targets.drawing import Page, pdf_bytes, svg_bytes
from mtflab.targets.sheets import chart_size, lay_out, parse_size

_DEFAULT_DPI = {"joshi": 600, "squares": 600, "pinholes": 2400}
_PATTERNS = {"joshi": (joshi_chart, 25), "squares": (squares_chart, 40)}  # with the default period in mm
_DEFAULT_SIZE, _DEFAULT_PITCH_UM = "A1", 4.0


@dataclass(frozen=True)
class WrittenTarget:
    chart: PrintedChart = field(repr=False)
    sheet_count: int
    files: tuple[Path, ...]


def target(
    kind: str,
    out: Path | str,
    *,
    size: str | None = None,
    sheet: str | None = None,
    period: float | str | None = None,
    panel: Path | str | None = None,
    patches: bool = True,
    dpi: float | None = None,
    pixel_pitch: float | None = None,
    focal_length: float | None = None,
) -> WrittenTarget:
    """Draw a chart to print.

    Parameters
    ----------
    kind : str
        The `joshi` or `squares` pattern, or the `pinholes` film.
    out : path
        A .pdf or .svg file.
    size, sheet : str, optional
        Of the whole pattern, and of the sheets to tile it onto: `A0` to `A4`, or `900x600` in mm.
    period : float or str, optional
        Of the pattern, in mm.
    panel : path or str, optional
        The panel file of the film, or a built-in name.
    patches : bool
        Leave a few patches of the film without holes, for measuring haze.
    dpi, pixel_pitch, focal_length : float, optional
        The printer's, the camera's in µm and the lens's in mm. They change only the stated distances.

    Returns
    -------
    WrittenTarget
        The `files`, the `sheet_count` and the `chart`.
    """
    kind, out = kind.lower(), Path(out).expanduser()
    if kind not in _DEFAULT_DPI:
        known = " or ".join(_DEFAULT_DPI)
        raise InputError(f"There is no target '{kind}'.{suggestion(kind, _DEFAULT_DPI)} Give {known}.")
    if out.suffix.lower() not in (".pdf", ".svg"):
        raise InputError(f"--out must be a file that ends in .pdf or .svg, not '{out}'.")
    check_pitch(pixel_pitch)
    for option, value in (("--dpi", dpi), ("--focal-length", focal_length)):
        if value is not None and not 1 <= value < math.inf:
            raise InputError(f"{option} must be at least 1, not {value:g}.")

    viewing = PrinterAndCamera(dpi or _DEFAULT_DPI[kind], pixel_pitch or _DEFAULT_PITCH_UM, focal_length)
    sheet_size = None if sheet is None else parse_size(sheet)
    if kind in _PATTERNS:
        if panel is not None:
            raise InputError("--panel describes pinholes. A pattern takes --size and --period.")
        draw, default_mm = _PATTERNS[kind]
        period_mm = parse_length(default_mm if period is None else period, "mm")
        chart = draw(*chart_size(parse_size(size or _DEFAULT_SIZE), sheet_size), period_mm, viewing)
    else:
        if size is not None or period is not None:
            raise InputError("The pinhole film takes its size and spacing from --panel.")
        chart = pinhole_chart(load_panel(panel or DEFAULT_PANEL), viewing, patches)

    pages = lay_out(chart, sheet_size)
    return WrittenTarget(chart, len(pages), tuple(write_files(out.parent, _files(pages, out))))


def _files(pages: list[Page], out: Path) -> dict[str, bytes]:
    """SVG has no pages, so its sheets are numbered files."""
    if out.suffix.lower() == ".pdf":
        return {out.name: pdf_bytes(pages)}
    if len(pages) == 1:
        return {out.name: svg_bytes(pages[0])}
    return {f"{out.stem}-{number:02}{out.suffix}": svg_bytes(page) for number, page in enumerate(pages, 1)}
