"""`mtflab defocus calibrate` and `mtflab defocus map`."""

import math
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option, Typer

from mtflab.cli import options
from mtflab.core.signatures import spelled_out


def register(app: Typer) -> None:
    group = Typer(
        no_args_is_help=True, help="Signed defocus from a single photograph.", rich_markup_mode=None
    )
    group.command()(calibrate)
    group.command("map")(draw_map)
    app.add_typer(group, name="defocus")


def calibrate(
    source: Annotated[
        str,
        Argument(metavar="SOURCE", help="A through-focus run, or a system file or name such as human-eye."),
    ],
    out: Annotated[Path, Option("--out", metavar="PATH", help="A .npz file, or a folder for defocus.npz.")],
    aperture: Annotated[str | None, Option(metavar="N", help="To calibrate.  [default: the widest]")] = None,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="Sharp photographs to learn from.  [default: drawn scenes]")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A rougher calibration, in a fifth of the time.")] = False,
) -> None:
    """Learn how one lens blurs at one aperture."""
    from mtflab.cli.terminal import Terminal
    from mtflab.defocus.storage import calibration_path
    from mtflab.jobs.defocus_calibrating import defocus_calibrate
    from mtflab.results import wording

    with Terminal() as terminal:
        calibration = defocus_calibrate(
            source, out, aperture=aperture, photos=photos, quick=quick, progress=terminal
        )
    optics = calibration.optics
    lines = [
        f"{wording.title(optics.identity)}, at {wording.aperture_name(optics.f_number)}",
        f"From {optics.source}.",
        f"Range: ±{calibration.reach_um:.0f} µm. On held-out {calibration.scenes}, through the model:",
        "out to     read  median error  sign right",
        *(
            f"{zone.outer * optics.corner_mm:4.1f} mm{zone.score.read_share:8.0%}"
            f"{zone.score.median_error_um:11.1f} µm{zone.score.sign_share:12.0%}"
            for zone in calibration.zones
        ),
        *([wording.SIMULATED] if optics.identity.simulated else []),
        *calibration.notes,
        f"Saved {calibration_path(out)}",
    ]
    print(wording.printable("\n".join(lines)))


@spelled_out
def draw_map(
    photo: Annotated[Path, Argument(metavar="PHOTO", help="A raw photograph.")],
    calibration: Annotated[Path, Option(metavar="PATH", help="From `mtflab defocus calibrate`.")],
    out: options.Out,
    f_number: options.FNumber = None,
    **reading: Unpack[options.ReadingFlags],
) -> None:
    """Draw signed defocus over a photograph, in µm at the sensor and in dioptres."""
    from mtflab.cli.terminal import Terminal
    from mtflab.jobs.defocus_mapping import defocus_map
    from mtflab.results.wording import printable

    with Terminal() as terminal:
        mapped = defocus_map(photo, calibration, out, f_number=f_number, progress=terminal, **reading)
    found = mapped.map
    meaning = "positive is farther than the focus" if found.signed else "without its sign"
    style = "+8.0f" if found.signed else "8.0f"
    lines = [
        f"Read {(found.blanks == 0).sum()} of {found.blanks.size} patches. Median defocus in µm, {meaning}:",
        *(
            "".join(f"{'-':>8}" if math.isnan(um) else format(um, style) for um in band)
            for band in found.medians_um()
        ),
        *([f"100 µm is {100 * found.dioptres_per_um:.3g} dioptres."] if found.focal_length_mm else []),
        *mapped.notes,
        f"Map: {mapped.page}",
        f"Table: {mapped.table}",
    ]
    print(printable("\n".join(lines)))
