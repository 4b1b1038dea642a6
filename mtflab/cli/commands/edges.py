"""`mtflab edges`."""

from pathlib import Path
from typing import Annotated, Any, Unpack

from typer import Argument, Option, Typer

from mtflab.cli import options
from mtflab.core.errors import InputError
from mtflab.core.signatures import spelled_out


def register(app: Typer) -> None:
    app.command()(edges)


@spelled_out
def edges(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Frames of a chart, or their folders.")],
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Folder to write to. Optional with --roi.")
    ] = None,
    roi: Annotated[
        str | None,
        Option(
            "--roi",
            metavar="X,Y,W,H",
            help="Measure only the edge in this rectangle of pixels, or in 'all' of the image, in cycles "
            "per pixel. A plain picture is taken as linear.",
        ),
    ] = None,
    period: Annotated[
        str | None,
        Option(
            "--period",
            metavar="MM",
            help="From the middle of one square to the next, or a checkerboard's side. With it, the chart's "
            "skew is taken out of the lens's tilt.",
        ),
    ] = None,
    distance: Annotated[
        str | None,
        Option(
            "--distance",
            metavar="LENGTH",
            help="From the sensor to the chart, as 1.5m. It serves for --period.",
        ),
    ] = None,
    flat: Annotated[
        list[Path] | None,
        Option(
            "--flat",
            metavar="PATH",
            help="A frame of an evenly lit blank surface, or a folder of them. Gives vignetting.",
        ),
    ] = None,
    camera_jpeg: Annotated[
        bool,
        Option("--camera-jpeg", help="Measure JPEGs, with the camera's processing. They are never judged."),
    ] = False,
    **shared: Unpack[options.BracketFlags],
) -> None:
    """Measure MTF from the slanted edges of a chart, or from one edge."""
    chart: dict[str, Any] = {"period": period, "distance": distance} | ({"flat": flat} if flat else {})
    if roi is not None:
        reading = {name: value for name, value in (shared | chart).items() if value is not None}
        if inputs[1:] or reading.keys() - options.ReadingFlags.__optional_keys__:
            raise InputError(
                "--roi takes one image, and of the other options only --out, --pixel-pitch, and those "
                "that say how to read it."
            )
        _one_edge(inputs[0], roi, out, camera_jpeg=camera_jpeg, **reading)
        return
    if out is None:
        raise InputError("Give --out DIR for a chart's result, or --roi X,Y,W,H (or --roi all) for one edge.")

    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(jobs.edges, inputs, out, camera_jpeg=camera_jpeg, **chart, **shared)


def _one_edge(image: Path, roi: str, out: Path | None, **reading: Any) -> None:
    from mtflab.cli.single_edge import edge_lines
    from mtflab.cli.terminal import console
    from mtflab.jobs.single_edge import PLOT_FILE, SFR_FILE, edge_sfr

    console().print("\n".join(edge_lines(edge_sfr(image, roi, out, **reading))))
    if out is not None:
        console().print(f"\nTable to 1 cycle/px: {out / SFR_FILE}\nPlot: {out / PLOT_FILE}")
