"""The `mtflab` command: gathers the subcommands, and turns errors into messages and exit statuses."""

import gc
import importlib
import os
import pkgutil
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from mtflab import __version__
from mtflab.cli import commands
from mtflab.cli.streams import accept_any_text
from mtflab.core.errors import MtflabError, is_out_of_memory

_OPEN_FILES = 10_000


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mtflab {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure how sharp a lens is over its whole field, and how sure that figure is."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: list[str] | None = None) -> None:
    # Idle BLAS threads otherwise spin for 2^28 cycles after each call, on the cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Imports make many objects and no garbage, and the usual threshold searches them a hundred times.
    gc.set_threshold(100_000)
    accept_any_text()
    _allow_many_open_files()
    try:
        build_app()(arguments, prog_name="mtflab")
    except MtflabError as error:
        _fail(str(error), error.exit_status)
    except Exception as error:
        if is_out_of_memory(error):
            _fail("There is not enough memory. Close other programs, or give less at once.")
        if isinstance(error, OSError):
            _fail(f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        raise


def _allow_many_open_files() -> None:
    """Each result that is loaded keeps its file open, and a shell often allows only 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
