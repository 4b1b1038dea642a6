"""`mtflab extract`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option, Typer

from mtflab.cli import options
from mtflab.core.signatures import spelled_out


def register(app: Typer) -> None:
    app.command()(extract)


@spelled_out
def extract(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Runs, folders of frames, or frames.")],
    out: options.Out,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="default, or paper for the published recipe, which is biased."),
    ] = None,
    panel: Annotated[
        str | None,
        Option("--panel", metavar="PANEL", help="A panel file.  [default: 150 µm holes, 25 mm apart]"),
    ] = None,
    **shared: Unpack[options.BracketFlags],
) -> None:
    """Measure PSFs and MTF from a run, or from frames of pinholes or stars."""
    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(jobs.extract, inputs, out, method=method, panel=panel, **shared)
