"""`edges --roi`: the SFR of one edge of any linear picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from mtflab.core.signatures import spelled_out
from mtflab.esfr.regions import parse_region, read_picture, region_planes
from mtflab.esfr.single import CYCLES_PX, SingleEdge, measure_single_edge
from mtflab.esfr.standard_trace import STANDARD_DEGREE
from mtflab.frames.frame import FrameInfo
from mtflab.jobs.analysis.options import Input, ReadingOptions, reading_of
from mtflab.jobs.output.placing import write_files

SFR_FILE, PLOT_FILE = "sfr.csv", "sfr.svg"


@spelled_out
def edge_sfr(
    image: Input,
    roi: str | Sequence[int] = "all",
    out: str | Path | None = None,
    *,
    edge_degree: int = STANDARD_DEGREE,
    camera_jpeg: bool = False,
    **reading_options: Unpack[ReadingOptions],
) -> SingleEdge:
    """Measure the spatial frequency response of one slanted edge.

    Parameters
    ----------
    image : Frame or path
    roi : sequence of int, or str
        (x, y, width, height) in pixels, or `all`.
    out : path, optional
        A folder for the table sfr.csv and the plot sfr.svg.
    edge_degree : int
        Of the polynomial with which the standard's curve follows the edge. Before ISO 12233:2023 it was 1.
    camera_jpeg : bool
        Measure a JPEG as the camera processed it.
    **reading_options
        What a file does not say of its pixels. `help` lists them.

    Returns
    -------
    SingleEdge
        Its `curves`, by channel, hold the `standard` and the `fitted` response at `frequencies_cycles_px`,
        and `mtf50_cycles_px`.
    """
    region, (pitch_um, options) = parse_region(roi), reading_of(reading_options)
    source = image if isinstance(image, FrameInfo) else Path(image).expanduser()
    frame, notes = read_picture(source, pitch_um, replace(options, camera_jpeg=camera_jpeg))
    edge = measure_single_edge(region_planes(frame, region), edge_degree)
    sensor = frame.sensor
    edge = replace(
        edge,
        notes=(*notes, *edge.notes),
        pitch_um=sensor.pitch_um or pitch_um,
        # A picture that is all one edge was cut from a frame of unknown height.
        picture_px=(sensor.width_px, sensor.height_px) if region else None,
    )
    if out is not None:
        from mtflab.report.single_edge import sfr_plot

        files = {SFR_FILE: "".join(_lines(edge)), PLOT_FILE: sfr_plot(edge, frame.path.name)}
        write_files(Path(out).expanduser(), files)
    return edge


def _lines(edge: SingleEdge) -> Iterator[str]:
    curves = {name: sfr.standard for name, sfr in edge.curves.items()}
    curves |= {f"{name}_fitted": sfr.fitted for name, sfr in edge.curves.items()}
    yield ",".join(["frequency_cycles_px", *curves, *(f"{name}_sd" for name in curves)]) + "\n"
    columns = [*(curve.value for curve in curves.values()), *(curve.sd for curve in curves.values())]
    for frequency, *values in zip(CYCLES_PX, *columns, strict=True):
        yield ",".join([f"{frequency:.3f}", *(f"{value:.5f}" for value in values)]) + "\n"
