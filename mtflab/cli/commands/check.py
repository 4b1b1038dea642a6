"""`mtflab check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options


def register(app: Typer) -> None:
    app.command()(check)


def check(
    results: Annotated[list[Path], Argument(metavar="RESULT...", help="Results, or folders of them.")],
    limits: options.LimitsFileOrFolder = None,
    reference: options.ReferenceMountings = None,
    history: Annotated[
        Path | None,
        Option(metavar="DIR", help="Earlier results, for limits on the change since the last visit."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write verdict.html and verdict.json here.")
    ] = None,
) -> None:
    """Say of each lens: pass, fail, too close to call, or not judged. Exits 3 unless all pass."""
    from mtflab.config.limits_folder import load_limits_or_folder

    # Before the slow imports, so that a mistake in the file is reported at once.
    loaded = None if limits is None else load_limits_or_folder(limits)

    from mtflab.cli.verdicts import end_with_verdicts
    from mtflab.jobs import checking
    from mtflab.jobs.loading import LeftOut

    left_out = LeftOut()
    checked = checking.check(
        results, loaded, reference=reference, history=history, out=out, left_out=left_out
    )
    end_with_verdicts(checked, out and out / checking.VERDICT_PAGE, left_out.notes)
