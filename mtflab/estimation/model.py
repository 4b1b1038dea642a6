"""A trained CNN: its file, and inference through OpenCV, without PyTorch.

The file is a zip archive of `model.json`, `trunk.onnx`, `head.onnx` and, for fine-tuning, `weights.npz`.
Version 3 may read strips across edges, and have a head that tells faults. Version 1 does neither.
"""

import io
import threading
import zipfile
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from mtflab.core.archives import read_archive
from mtflab.core.arrays import Array
from mtflab.core.atomic import write_atomically
from mtflab.core.builtin import find_file
from mtflab.core.errors import InputError, is_out_of_memory
from mtflab.estimation.patches import Inputs, PatchFormat

DEFAULT_MODEL, PATTERN_MODEL = "default", "pattern"
MODEL_FILE_NAME = "model.zip"
FORMAT_VERSION = 3
TRUNK, HEAD, WEIGHTS = "trunk.onnx", "head.onnx", "weights.npz"
_DESCRIPTION = "model.json"
_MOST_BYTES = 2**29
_PATCHES_AT_ONCE, _POOLS_AT_ONCE = 16, 256
_FULL_POOL = 8


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class TrainedLens(_Record):
    """A recorded lens whose PSFs were trained on."""

    lens_id: str | None = None
    lens_model: str | None = None
    lens_serial: str | None = None


class SdCalibration(_Record):
    """Measured on photographs and lenses that training never saw. Each tuple runs over the frequencies."""

    bias: tuple[float, ...]  # how far large pools read high, over the predicted error
    sd_scale: tuple[float, ...]  # real error over predicted error
    shared_sd: tuple[float, ...]  # the error that no number of scenes removes, over the predicted error
    scene_sd: tuple[float, ...]  # the further error that one scene's patches share, likewise
    own_blur: tuple[float, ...]  # reading of finished photographs over that of the same, much reduced
    usual_sd: tuple[float, ...] | None = None  # the mean error predicted for those pools, once scaled

    def usual_part(self, pool_sd: Array) -> Array:
        """The bias and a scene's error come from its crispness, and grow with a pool's sd only this far."""
        return np.minimum(pool_sd, self.usual_sd or np.inf)

    def of_one_scene(self, pool_sd: Array) -> Array:
        """The error that a scene's pools share. What they have beyond the usual counts no more than once."""
        usual = self.usual_part(pool_sd)
        rest = np.minimum(self.scene_sd, 1) ** 2 * (pool_sd**2 - usual**2)
        return np.sqrt(np.square(usual * self.scene_sd) + rest)


class Description(_Record):
    format_version: int = FORMAT_VERSION
    architecture: str
    patch_px: int = Field(ge=16, le=512)
    rotated: bool
    nyquist_fractions: tuple[float, ...] = Field(min_length=1)
    largest_group: int = Field(ge=1)
    calibration: SdCalibration
    trained_lenses: tuple[TrainedLens, ...] = ()
    pattern_only: bool = False  # its latest training showed no photographs
    reads_edges: bool = False
    tells_faults: bool = False


class Model:
    """Evidence vectors add: the sum over any patches that share a blur, in any order, is their pool."""

    def __init__(self, name: str, description: Description, parts: dict[str, bytes]) -> None:
        self.name, self.description, self.parts = name, description, parts
        self.patch_format = PatchFormat(description.patch_px, description.rotated, description.reads_edges)
        self._networks = threading.local()
        trial = self.evidence(*self.patch_format.blank())
        self.evidence_size = trial.shape[1]
        lengths = {len(values) for values in description.calibration.model_dump(exclude_none=True).values()}
        if lengths != {len(description.nyquist_fractions)} or not np.isfinite(self.read(trial)).all():
            raise ValueError("the networks do not fit their description")

    def evidence(self, patches: Array, conditions: Array) -> Array:
        """(patch, feature), from the parts of `Inputs`."""
        trunk, batches = self._network(TRUNK), []
        for start in range(0, len(patches), _PATCHES_AT_ONCE):
            for name, values in zip(Inputs._fields, (patches, conditions), strict=True):
                some = np.asarray(values[start : start + _PATCHES_AT_ONCE], np.float32)
                # OpenCV 4 would take a third axis for colour.
                trunk.setInput(cv2.Mat(some, wrap_channels=False), name)
            batches.append(trunk.forward().copy())
        return np.concatenate(batches)

    def read_raw(self, pools: Array) -> tuple[Array, Array]:
        """(MTF, sd) as the head gives them, without the calibration."""
        batches = [
            np.array(self._head(pools[start : start + _POOLS_AT_ONCE]).forward(["mtf", "sd"]))
            for start in range(0, len(pools), _POOLS_AT_ONCE)
        ]
        mtf, sd = np.concatenate(batches, axis=1)
        return mtf, sd

    def read_faults(self, pools: Array) -> Array | None:
        """(pool, 2): from 0 to 1, how much a blur looks like missed focus, and like shake. Not all tell."""
        return expit(self._head(pools).forward("faults")) if self.description.tells_faults else None

    def read(self, pools: Array) -> tuple[Array, Array]:
        """(MTF, sd), each (pool, direction, frequency)."""
        mtf, sd = self.read_raw(pools)
        calibration = self.description.calibration
        # Pooling favours the crispest scene. A single patch has none to favour.
        pooled = np.clip((pools[:, -1:, None] - 1) / (_FULL_POOL - 1), 0, 1)
        sd = sd * np.array(calibration.sd_scale)
        bias = calibration.usual_part(sd) * np.divide(calibration.bias, calibration.sd_scale)
        return np.clip(mtf - pooled * bias, 0, 1), sd

    def described(self, **changes: object) -> "Model":
        return Model(self.name, self.description.model_copy(update=changes), self.parts)

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            description = self.description.model_dump_json(indent=1).encode()
            for name, content in {_DESCRIPTION: description, **self.parts}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        write_atomically(path, buffer.getvalue())

    def _head(self, pools: Array) -> cv2.dnn.Net:
        # The last entry counts the patches. A larger pool than any trained on is read as the largest.
        shrink = np.minimum(self.description.largest_group / pools[:, -1:], 1)
        head = self._network(HEAD)
        head.setInput((pools * shrink).astype(np.float32))
        return head

    def _network(self, part: str) -> cv2.dnn.Net:
        """An OpenCV network holds its inputs, so every thread needs its own."""
        if part not in vars(self._networks):
            vars(self._networks)[part] = cv2.dnn.readNetFromONNX(np.frombuffer(self.parts[part], np.uint8))
        return vars(self._networks)[part]


def load_model(name: str | Path = DEFAULT_MODEL) -> Model:
    """A built-in model, a model file, or the folder that `mtflab train` wrote."""
    in_folder = Path(name).expanduser() / MODEL_FILE_NAME
    path = find_file(in_folder if in_folder.is_file() else name, "calibration/models", "model", ".zip")
    try:
        parts = read_archive(path, _MOST_BYTES)
        text = parts[_DESCRIPTION]
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise InputError(f"{path} has model format {version}; this mtflab reads {FORMAT_VERSION}.")
        description = Description.model_validate_json(text)
        return Model(str(name), description, {part: parts[part] for part in (TRUNK, HEAD, WEIGHTS)})
    except (KeyError, ValueError, cv2.error) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{path} is not a model written by mtflab train, or it is damaged.") from error


class _Version(_Record):
    format_version: int
