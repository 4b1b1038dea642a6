"""`result.nc`: a whole `Result` in one versioned file, verified before it is used."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mtflab.core.atomic import atomic_path
from mtflab.core.errors import InputError
from mtflab.results import checksums, damage_v1, layout
from mtflab.results.folder import RESULT_FILE
from mtflab.results.netcdf import MAPPED, Extent, read_netcdf, write_netcdf
from mtflab.results.result import Result
from mtflab.results.tree import Group

_HEAD_BYTES = 2**16  # the root's attributes are written first
_CURE = "Copy it again, or analyse the frames again."
_NOT_THE_FILES_FAULT = (errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def write_result(result: Result, path: Path) -> None:
    with atomic_path(path) as partial:
        write_netcdf(layout.to_tree(result), partial)


def read_result(path: Path) -> Result:
    """Raises `InputError` for a damaged file.

    PSF patches are mapped from the file, and cost nothing until they are used. They are verified then.
    """
    with _damage_named(path):
        tree = read_netcdf(path, partial(_check_format, path))
        has_checksums = tree.attributes["format_version"] > 1
        postponed = checksums.verify(tree, {MAPPED}) if has_checksums else {}
        result = layout.from_tree(tree)
        _check_shapes(result)
        if not has_checksums:
            _check_version_1(result, tree, path)
        for number, measurement in enumerate(result.measurements, 1):
            if psfs := measurement.psfs:
                key = f"measurement_{number}/psfs/{MAPPED}"
                verify = (
                    partial(checksums.verify_array, key, psfs.patches, postponed[key])
                    if has_checksums
                    else partial(damage_v1.check_patches, psfs.patches, psfs.flux)
                )
                stored = tree.groups[f"measurement_{number}"].groups["psfs"].variables[MAPPED]
                psfs.verify_on_use(partial(_verify_patches, path, stored.attributes.get("extent"), verify))
    return result


def looks_like_result(path: Path) -> bool:
    """Tells an export or a renamed result, even a damaged one, from another program's netCDF file."""
    with path.open("rb") as file:
        return layout.FORMAT.encode() in file.read(_HEAD_BYTES)


def verify_patches(result: Result) -> None:
    """Now, where the first use would come too late."""
    for measurement in result.measurements:
        if measurement.psfs:
            _ = measurement.psfs.patches


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # stray bytes are any floats at all
            yield
    except (
        OSError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        AttributeError,
        OverflowError,
    ) as error:
        if getattr(error, "errno", None) in _NOT_THE_FILES_FAULT:
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged or is not an mtflab result ({cause}). {_CURE}") from error


def _verify_patches(path: Path, extent: Extent | None, verify: Callable[[], None]) -> None:
    with _damage_named(path):
        if extent:
            extent.read_through()
        verify()


def _check_format(path: Path, attributes: dict[str, Any]) -> None:
    if attributes.get("format") == layout.STACK_FORMAT:
        raise InputError(
            f"{path} holds several lenses' MTF for xarray, and is not a result. Name the results."
        )
    if attributes.get("format") != layout.FORMAT:
        raise InputError(f"{path} is damaged or is not an mtflab result.")
    if (version := attributes["format_version"]) > layout.VERSION:
        raise InputError(
            f"{path} is in result format version {version}, and this mtflab reads up to version "
            f"{layout.VERSION}. Upgrade mtflab."
        )


def _check_shapes(result: Result) -> None:
    for measurement in result.measurements:
        for field in measurement.fields.values():
            shape = (*field.geometry.grid()[0].shape, 2, len(field.frequencies_lp_mm))
            if not field.value.shape == field.sd_random.shape == field.sd_systematic.shape == shape:
                raise ValueError("a field does not fit its grid")


def _check_version_1(result: Result, tree: Group, path: Path) -> None:
    damage_v1.check_text(tree)
    damage_v1.check_result(result)
    if path.name == RESULT_FILE and (other := damage_v1.contradicting_file(result, tree, path.parent)):
        raise InputError(
            f"{path} and the {other.name} written with it have different figures, so one of them is damaged. "
            f"{_CURE} If you edited {other.name}, move it out of the folder."
        )
