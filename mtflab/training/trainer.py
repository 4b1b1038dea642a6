"""The training loop, and the checkpoints that let it resume."""

import io
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtflab.core.archives import read_npz
from mtflab.core.arrays import Array
from mtflab.core.atomic import write_atomically
from mtflab.core.errors import InputError, MtflabError
from mtflab.core.progress import Progress
from mtflab.training.hardware import has_bfloat16, subnormals_flushed
from mtflab.training.network import Network
from mtflab.training.pairs import Pairs, PatchGroup
from mtflab.training.recipes import GroupLabels, Recipe

CHECKPOINT_VERSION = 2
_MOST_CHECKPOINT_BYTES = 2**33  # its history holds the loss of every step
_CHECKPOINT_EVERY_S = 60.0
_NOTE_EVERY_STEPS = 500
_LARGEST_GRADIENT = 0.5


@dataclass
class TrainingHistory:
    """`settings` is whatever must stay the same for a run to resume."""

    settings: dict[str, Any]
    losses: list[float] = field(default_factory=list)
    patch_count: int = 0
    wall_s: float = 0.0
    cpu_s: float = 0.0


class Checkpoint(NamedTuple):
    path: Path
    history: TrainingHistory
    arrays: dict[str, Any]


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        arrays = read_npz(path, _MOST_CHECKPOINT_BYTES)
        if (version := int(arrays["version"])) > CHECKPOINT_VERSION:
            raise InputError(f"{path} has format {version}; this mtflab reads {CHECKPOINT_VERSION}.")
        history = TrainingHistory(**json.loads(str(arrays["history"])))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a checkpoint of mtflab train, or it is damaged.") from error
    if version == 1:  # it knew no designs
        history.settings["designs"] = []
    return Checkpoint(path, history, arrays)


class Trainer:
    def __init__(
        self, recipe: Recipe, network: Network, history: TrainingHistory, rate_scale: float = 1.0
    ) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.recipe, self.network, self.history = recipe, network.to(self.device), history
        self._rate_scale = rate_scale
        self._optimisers = recipe.optimisers(self.network)

    def run(self, pairs: Pairs, steps: int, checkpoint: Path, progress: Progress) -> None:
        history, remaining = self.history, range(len(self.history.losses), steps)
        batches = pairs.batches(remaining, lambda step: self.recipe.batch(step, steps), self.recipe.echo_lags)
        wall_s, cpu_s = time.monotonic(), time.process_time()
        with subnormals_flushed(), progress.task("Training", len(remaining)) as advance:
            for step, groups in zip(remaining, batches, strict=True):
                rate = self.recipe.learning_rate(step, steps)
                history.losses.append(self._learn(groups, rate))
                history.patch_count += sum(len(group.in_focus) for group in groups)
                advance(1)
                if (step + 1) % _NOTE_EVERY_STEPS == 0:
                    loss = np.mean(history.losses[-_NOTE_EVERY_STEPS:])
                    progress.note(f"Step {step + 1} of {steps}: loss {loss:.4f}")
                if time.monotonic() - wall_s > _CHECKPOINT_EVERY_S or step + 1 == steps:
                    history.wall_s += time.monotonic() - wall_s
                    history.cpu_s += time.process_time() - cpu_s
                    wall_s, cpu_s = time.monotonic(), time.process_time()
                    self._save(checkpoint)

    def resume(self, checkpoint: Checkpoint) -> None:
        for name, wanted in self.history.settings.items():
            if checkpoint.history.settings.get(name) != wanted:
                raise InputError(f"The run in {checkpoint.path.parent} was started with other {name}.")
        self.history, arrays = checkpoint.history, checkpoint.arrays
        try:
            self.network.load_state_dict(_under("network/", arrays))
        except RuntimeError as error:
            raise InputError(f"The weights in {checkpoint.path} do not fit its architecture.") from error
        for index, optimiser in enumerate(self._optimisers):
            state = optimiser.state_dict()
            weights = state["param_groups"][0]["params"]
            state["state"] = {weight: _under(f"optimiser{index}/{weight}/", arrays) for weight in weights}
            optimiser.load_state_dict(state)

    def _learn(self, groups: list[PatchGroup], rate: float) -> float:
        def stacked(parts: Iterable[Array]) -> Tensor:
            return torch.from_numpy(np.stack(list(parts))).to(self.device)

        labels = GroupLabels(*(stacked(getattr(one, name) for one in groups) for name in GroupLabels._fields))
        inputs = list(map(stacked, zip(*(group.inputs for group in groups), strict=True)))
        members, losses = self.network.members(), []
        folds = torch.arange(labels.in_focus.shape[1]) % len(members)
        for fold, member in enumerate(members):
            # A lone network's photographs were held out before they were drawn.
            seen = ((folds != fold) | (len(members) == 1)).nonzero()[:, 0].to(self.device)
            evidence = _evidence_of(member, [part.index_select(1, seen) for part in inputs])
            losses.append(
                self.recipe.loss(member, evidence, labels._replace(in_focus=labels.in_focus[:, seen]))
            )
        loss = torch.stack(losses).mean()
        self.network.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT).isfinite():
            raise MtflabError("Training diverged. The last checkpoint is sound; try another --seed.")
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate * self._rate_scale
            optimiser.step()
        return round(loss.item(), 5)

    def _save(self, checkpoint: Path) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, optimiser in enumerate(self._optimisers):
            for weight, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{index}/{weight}/{name}": value for name, value in state.items()}
        notes = {"version": CHECKPOINT_VERSION, "history": json.dumps(vars(self.history))}
        write_atomically(checkpoint, npz_bytes(tensors, **notes))


def _evidence_of(network: Network, inputs: list[Tensor]) -> Tensor:
    """(group, patch, feature). In 16 bits where the processor has them, which is nearly twice as fast."""
    device = inputs[0].device
    with torch.autocast(device.type, torch.bfloat16, enabled=(is_halved := has_bfloat16(device))):
        evidence = network.trunk(
            *(part.flatten(0, 1) if is_halved else part.flatten(0, 1).float() for part in inputs)
        )
    return evidence.float().unflatten(0, inputs[0].shape[:2])


def npz_bytes(tensors: dict[str, Tensor], **others: Any) -> bytes:
    """Unlike PyTorch's own files, these hold no pickle."""
    buffer = io.BytesIO()
    arrays: dict[str, Any] = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
    np.savez(buffer, **arrays, **others)
    return buffer.getvalue()


def _under(prefix: str, arrays: dict[str, Any]) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix): torch.from_numpy(value)
        for name, value in arrays.items()
        if name.startswith(prefix)
    }
