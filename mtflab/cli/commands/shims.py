"""`mtflab shims`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

if TYPE_CHECKING:
    from mtflab.diagnosis.shims import Shims


def register(app: Typer) -> None:
    app.command()(shims)


def shims(
    sweep: Annotated[Path, Argument(metavar="RESULT", help="A result with a sweep through focus.")],
    screw: Annotated[
        list[str],
        Option(
            "--screw",
            metavar="PLACE",
            help="RIGHT,UP in mm from the axis, or RADIUS@DEGREES anticlockwise from the right, as seen from "
            "behind the camera. Give three or more.",
        ),
    ],
    earlier: Annotated[
        Path | None, Option("--earlier", metavar="RESULT", help="A sweep at another spacing, for back focus.")
    ] = None,
    added_mm: Annotated[
        float | None, Option("--added-mm", metavar="MM", help="What was added to the spacing since then.")
    ] = None,
) -> None:
    """Turn a sweep's tilt and back-focus error into shims at your screws."""
    from mtflab import jobs
    from mtflab.cli.terminal import console
    from mtflab.core.text import printable

    found = jobs.shims(sweep, screw, earlier=earlier, added_mm=added_mm)
    console().print(printable("\n".join(_lines(found))))


def _lines(found: "Shims") -> Iterator[str]:
    from mtflab.cli.wrapping import wrap
    from mtflab.diagnosis.findings import with_margin

    yield "Add between the lens and the sensor. Places are as seen from behind the camera."
    yield f"  {'right':>8}{'up':>8}{'for tilt':>18}" + f"{'with back focus':>20}" * bool(found.spacing_um)
    for one in found.screws:
        shim = with_margin(one.shim_um, "µm") if one.shim_um.sd else "none"
        total = f"{with_margin(one.total_um, 'µm', signed=True):>20}" if one.total_um else ""
        yield f"  {round(one.right_mm, 1) + 0.0:>8.1f}{round(one.up_mm, 1) + 0.0:>8.1f}{shim:>18}{total}"
    remarks = [] if found.is_tilted else ["No tilt is shown beyond its uncertainty, so add no shims for it."]
    if found.spacing_um:
        remarks.append(
            f"Back focus: change the spacing by {with_margin(found.spacing_um, 'µm', signed=True)}."
        )
    elif found.bow_um:
        remarks.append(
            f"Back focus: the outer field focuses {with_margin(found.bow_um, 'µm', signed=True)} behind the "
            "centre. Behind a flattener, spacing changes that: add a spacer, sweep again, and give "
            "--earlier and --added-mm."
        )
    yield ""
    for remark in (*remarks, *found.notes, "Sweep again after shimming."):
        yield from wrap(remark)
