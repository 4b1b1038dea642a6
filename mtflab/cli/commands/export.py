"""`mtflab export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options

_MOST_FILES_LISTED = 12


def register(app: Typer) -> None:
    app.command()(export)


def export(
    results: Annotated[list[Path], Argument(metavar="RESULT...", help="Result folders, or folders of them.")],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="PATH",
            help="A file such as sheet.pdf, chart.png or lens.mat; all.nc for several; or a folder.",
        ),
    ],
    format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="F",
            help="pdf, svg, png, html, netcdf, npz, mat, csv, json or lensfun.  [default: by the suffix]",
        ),
    ] = None,
    shop: Annotated[
        Path | None,
        Option("--shop", metavar="FILE", help="The sheet's letterhead: name, logo and signature line."),
    ] = None,
    limits: options.LimitsFileOrFolder = None,
    chart: Annotated[
        str | None,
        Option(
            "--chart",
            metavar="NAME",
            help="Which chart, such as frame or f4-red-mtf50.  [default: mtf; in a folder, all]",
        ),
    ] = None,
    psfs: Annotated[bool, Option("--psfs/--no-psfs", help="Include the measured PSFs.")] = True,
    at: Annotated[
        list[str] | None,
        Option(
            "--at",
            metavar="PLACE",
            help="Add regressed PSFs at 1200,800 (px), 15mm,33.7deg or 9x5. Repeatable.",
        ),
    ] = None,
    radial: Annotated[
        bool, Option("--radial", help="Turn regressed PSFs so that +x points outwards.")
    ] = False,
    keep_pinhole: Annotated[
        bool, Option("--keep-pinhole", help="Leave the pinhole in regressed PSFs.")
    ] = False,
    frequencies: Annotated[
        str | None, Option("--frequencies", metavar="LIST", help="Chart and tabulate these lp/mm instead.")
    ] = None,
    sensor_mtf: Annotated[
        str | None,
        Option(
            "--sensor-mtf", metavar="MTF", help="Divide by 'pixel', or by values such as 10=0.99,40=0.89."
        ),
    ] = None,
    training_patches: Annotated[
        int | None,
        Option("--training-patches", metavar="N", help="Add patches blurred by the lens, with their MTF."),
    ] = None,
    photos: Annotated[
        Path | None, Option("--photos", metavar="DIR", help="Sharp photographs for the training patches.")
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", help="Of the training patches.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write a customer's sheet, charts, a report, or the data in any format. Nothing is analysed again."""
    from mtflab import jobs
    from mtflab.cli.terminal import Terminal, console
    from mtflab.results.wording import printable

    with Terminal() as terminal:
        files = jobs.export(
            results,
            out,
            format,
            psfs=psfs,
            at=at or (),
            radial=radial,
            keep_pinhole=keep_pinhole,
            frequencies=frequencies,
            sensor_mtf=sensor_mtf,
            training_patches=training_patches,
            photos=photos,
            seed=seed,
            shop=shop,
            limits=limits,
            chart=chart,
            overwrite=overwrite,
            progress=terminal,
        )
    listed = files if len(files) <= _MOST_FILES_LISTED else [f"{len(files)} files in {files[0].parent}"]
    console().print(printable("\n".join(f"Wrote {file}" for file in listed)))
