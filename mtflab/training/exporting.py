"""From a PyTorch network to a model that OpenCV runs, and back."""

import copy
import io
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mtflab.core.errors import InputError
from mtflab.estimation.model import (
    HEAD,
    TRUNK,
    WEIGHTS,
    Description,
    Model,
    SdCalibration,
    TrainedLens,
)
from mtflab.training.network import Network
from mtflab.training.recipes import RECIPES
from mtflab.training.trainer import npz_bytes

_ONNX_OPSET = 13


def export_model(
    network: Network,
    architecture: str,
    trained_lenses: Sequence[TrainedLens] = (),
    pattern_only: bool = False,
) -> Model:
    """An uncalibrated model: its errors are as the network predicts them."""
    network = copy.deepcopy(network).cpu()
    # Half precision costs the figures nothing, and halves the file.
    halves = {name: value.half() for name, value in network.state_dict().items()}
    network.load_state_dict(halves)
    ones, blank = (1.0,) * len(network.nyquist_fractions), network.patch_format.blank()._asdict()
    example = {name: torch.from_numpy(part.repeat(2, 0)).float() for name, part in blank.items()}
    outputs = ["mtf", "sd", *["faults"] * network.tells_faults]
    parts = {
        TRUNK: _onnx_bytes(network.trunk, example, ["evidence"]),
        HEAD: _onnx_bytes(network.head, {"evidence": network.trunk(**example).detach()}, outputs),
        WEIGHTS: npz_bytes(halves),
    }
    description = Description(
        architecture=architecture,
        patch_px=network.patch_format.size_px,
        rotated=network.patch_format.rotated,
        nyquist_fractions=network.nyquist_fractions,
        largest_group=RECIPES[architecture].largest_group,
        calibration=SdCalibration(
            bias=(0.0,) * len(ones), sd_scale=ones, shared_sd=ones, scene_sd=ones, own_blur=ones
        ),
        trained_lenses=tuple(trained_lenses),
        pattern_only=pattern_only,
        reads_edges=network.patch_format.reads_edges,
        tells_faults=network.tells_faults,
    )
    return Model(architecture, description, parts)


def load_weights(network: Network, model: Model) -> None:
    try:
        with np.load(io.BytesIO(model.parts[WEIGHTS])) as arrays:
            weights = {name: torch.from_numpy(value) for name, value in arrays.items()}
        network.load_state_dict(weights)
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"The weights in model {model.name} do not fit its architecture.") from error


def _onnx_bytes(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    buffer = io.BytesIO()
    # No axis is declared dynamic, which OpenCV 4 cannot read. Both it and 5 take any batch all the same.
    # The tracing exporter writes plain operators that every OpenCV reads. It warns that it is the older one.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            opset_version=_ONNX_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
