"""A calibration as one .npz file: a JSON header and plain arrays. Nothing in it is pickled."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mtflab import __version__
from mtflab.core.archives import read_npz
from mtflab.core.atomic import atomic_path
from mtflab.core.errors import InputError
from mtflab.defocus.calibration import CalibratedOptics, Calibration, Zone
from mtflab.defocus.decoder import COVERAGES, Decoder
from mtflab.defocus.fitting import ValidationScore
from mtflab.defocus.spectra import SpectralFeatures

FORMAT, VERSION = "mtflab defocus calibration", 3
CALIBRATION_FILE = "defocus.npz"
_MOST_BYTES = 16 * 2**20
_MOST_LEVELS, _MOST_FILTERS = 200, 32
_ARRAYS = ("mean_spectrum", "filters", "levels_um", "means", "covariances", "priors")


def calibration_path(path: str | Path) -> Path:
    """A path that ends in .npz is the file, and any other is its folder."""
    path = Path(path).expanduser()
    return path if path.suffix.lower() == ".npz" or path.is_file() else path / CALIBRATION_FILE


def write_calibration(calibration: Calibration, path: Path) -> None:
    decoders = {f"zone{index}": zone.decoder for index, zone in enumerate(calibration.zones)}
    decoders |= {"pinholes": calibration.pinholes} if calibration.pinholes else {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "mtflab_version": __version__,
        "subject": TypeAdapter(CalibratedOptics).dump_python(calibration.optics, mode="json"),
        "scenes": calibration.scenes,
        "whitened": calibration.whitened,
        "from_most_contrast": calibration.from_most_contrast,
        "zones": [{"outer": zone.outer, "score": vars(zone.score)} for zone in calibration.zones],
        "decoders": {
            name: {key: getattr(one, key) for key in Decoder.__dataclass_fields__ if key not in _ARRAYS}
            for name, one in decoders.items()
        },
    }
    arrays: dict[str, Any] = {
        f"{name}_{key}": getattr(one, key) for name, one in decoders.items() for key in _ARRAYS
    }
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


def read_calibration(path: str | Path) -> Calibration:
    path = calibration_path(path)
    if not path.is_file():
        raise InputError(f"There is no defocus calibration at {path}. `mtflab defocus calibrate` makes one.")
    try:
        arrays = read_npz(path, _MOST_BYTES)
        header = json.loads(arrays["header"].item())
        if header["format"] != FORMAT:
            raise ValueError("another format")
        if header["version"] > VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, and this mtflab reads version "
                f"{VERSION}. Upgrade mtflab."
            )
        return _calibration(*(_upgraded(header, arrays) if header["version"] == 1 else (header, arrays)))
    except (LookupError, MemoryError, RuntimeError, TypeError, ValueError):
        raise InputError(
            f"{path} is damaged, or is no defocus calibration. `mtflab defocus calibrate` makes one."
        ) from None


def _upgraded(header: dict[str, Any], arrays: Any) -> tuple[dict[str, Any], Any]:
    """Version 1 has plain spectra, plain Gaussians and equally likely levels."""
    names = header["decoders"]
    decoders = {name: names[name] | {"freedom": np.inf} for name in names}
    priors = {f"{name}_priors": np.ones(len(arrays[f"{name}_levels_um"])) for name in names}
    return header | {"whitened": False, "decoders": decoders}, dict(arrays) | priors


def _calibration(header: dict[str, Any], arrays: Any) -> Calibration:
    optics, whitened = (
        TypeAdapter(CalibratedOptics).validate_python(header["subject"]),
        bool(header["whitened"]),
    )
    layout = SpectralFeatures(optics.system, whitened=whitened)

    def decoder(name: str, features: int) -> Decoder:
        given = header["decoders"][name]
        found = Decoder(
            **{key: arrays[f"{name}_{key}"].astype(float) for key in _ARRAYS},
            reach_um=float(given["reach_um"]),
            freedom=float(given["freedom"]),
            signed=bool(given["signed"]),
            temperature=float(given["temperature"]),
            masses=tuple(map(float, given["masses"])),
            most_misfit=float(given["most_misfit"]),
            model_sd_um=float(given["model_sd_um"]),
        )
        _check(found, features)
        return found

    zones = tuple(
        Zone(
            float(zone["outer"]),
            decoder(f"zone{index}", layout.feature_count(index)),
            TypeAdapter(ValidationScore).validate_python(zone["score"]),
        )
        for index, zone in enumerate(header["zones"])
    )
    if not zones:
        raise ValueError("no zones")
    plain_count = SpectralFeatures(optics.system, whitened=False).feature_count(0)
    pinholes = decoder("pinholes", plain_count) if "pinholes" in header["decoders"] else None
    from_most_contrast = header["version"] >= 3 and bool(header["from_most_contrast"])
    return Calibration(optics, zones, pinholes, str(header["scenes"]), whitened, from_most_contrast)


def _check(decoder: Decoder, features: int) -> None:
    """Raises `ValueError` unless the decoder can be used."""
    levels, filters = decoder.means.shape
    shapes = [
        (features,),
        (filters, features + 1),
        (levels,),
        (levels, filters),
        (levels, filters, filters),
        (levels,),
    ]
    arrays = [getattr(decoder, key) for key in _ARRAYS]
    if not (
        3 <= levels <= _MOST_LEVELS
        and 1 <= filters <= _MOST_FILTERS
        and [array.shape for array in arrays] == shapes
        and all(np.isfinite(array).all() for array in arrays)
        and np.all(np.diff(decoder.levels_um) > 0)
        and np.allclose(decoder.levels_um, -decoder.levels_um[::-1])
        and levels % 2
        and decoder.reach_um >= decoder.levels_um[levels // 2 + 1]
        and np.all(decoder.priors > 0)
        and decoder.freedom > 0
        and decoder.temperature > 0
        and len(decoder.masses) == len(COVERAGES)
        and all(0 <= mass <= 1.001 for mass in decoder.masses)
    ):
        raise ValueError("its parts do not fit together")
    np.linalg.cholesky(decoder.covariances)
