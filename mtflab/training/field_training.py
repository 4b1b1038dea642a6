"""Trains the field network on whole groups of photographs, once the trunk and the head are finished."""

import shutil
import zlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from mtflab.core.archives import read_npz
from mtflab.core.arrays import Array
from mtflab.core.atomic import atomic_path
from mtflab.core.progress import Progress
from mtflab.estimation.cues import cues_at
from mtflab.estimation.model import FAULT_LOSSES, TRUNK, Model
from mtflab.estimation.patches import Inputs
from mtflab.training.exporting import export_model
from mtflab.training.field_network import FieldNetwork
from mtflab.training.hardware import subnormals_flushed
from mtflab.training.network import Network
from mtflab.training.recipes import muon_and_adam, reading_loss
from mtflab.training.shoots import Shoots, questions
from mtflab.training.stock import Stock
from mtflab.training.trainer import evidence_of

_LESSONS_FOLDER = "lessons"
_PATCHES_AT_ONCE = 16
_SHOOTS_PER_FILE, _MOST_FILE_BYTES = 100, 2**26
_ROUNDS, _QUESTIONS_PER_ROUND = 2, 4
_BATCH, _PASSES, _PEAK_RATE, _WEIGHT_DECAY = 512, 6, 1.5e-3, 0.3
_FAULT_WEIGHT = 0.01
_LOSS_BLEND = 0.015  # of MTF: losses this near a threshold count as partly over it


class Lessons(NamedTuple):
    """One row for each place that was asked about."""

    cues: Array
    mtf: Array
    losses: Array


def train_field(
    network: Network,
    architecture: str,
    stock: Stock,
    count: int,
    rate_scale: float,
    out: Path,
    progress: Progress,
) -> None:
    """On `count` shoots. An architecture without a field network has nothing to learn here."""
    if not network.field:
        return
    model, folder = export_model(network, architecture), out / _LESSONS_FOLDER
    with subnormals_flushed():
        lessons = _gather(Shoots(stock, model, partial(_evidence, network)), count, model, folder, progress)
        _fit(network.field, lessons, model, rate_scale, progress)
    shutil.rmtree(folder)


@torch.no_grad()
def _evidence(network: Network, inputs: Inputs) -> Array:
    """Twice as fast as the exported trunk. Batches of one size spare PyTorch from planning each anew."""
    count = len(inputs.patches)
    batches = (
        np.arange(start, start + _PATCHES_AT_ONCE) % count for start in range(0, count, _PATCHES_AT_ONCE)
    )
    parts = [evidence_of(network, Inputs(*(one[batch] for one in inputs))) for batch in batches]
    return torch.cat(parts)[:count].cpu().numpy()


def _gather(shoots: Shoots, count: int, model: Model, folder: Path, progress: Progress) -> Lessons:
    """They take far longer than the training, so they are kept in `folder` as they come."""
    parts, mark = [], zlib.crc32(model.parts[TRUNK])  # a run that is lengthened has another trunk
    with progress.task("Photographing whole lenses", count) as advance:
        for start in range(0, count, _SHOOTS_PER_FILE):
            indices = range(start, min(start + _SHOOTS_PER_FILE, count))
            path = folder / f"{mark:08x}-{start}-{indices.stop}.npz"
            if not path.exists():
                lessons = _joined([_lessons(shoots, index, model) for index in indices])
                folder.mkdir(exist_ok=True)
                with atomic_path(path) as unfinished, unfinished.open("wb") as file:
                    np.savez(file, **lessons._asdict())
            parts.append(Lessons(**read_npz(path, _MOST_FILE_BYTES)))
            advance(len(indices))
    return _joined(parts)


def _lessons(shoots: Shoots, index: int, model: Model) -> Lessons:
    shoot, rng = shoots.shoot(index), np.random.default_rng(index)
    asked = [one for _ in range(_ROUNDS) for one in questions(shoot, _QUESTIONS_PER_ROUND, rng)]
    rows = [(cues_at(one.places, one.evidence, shoot.setting, model), one.mtf, one.losses) for one in asked]
    return Lessons(*(np.concatenate(part).astype(np.float16) for part in zip(*rows, strict=True)))


def _joined(parts: list[Lessons]) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(
    network: FieldNetwork, lessons: Lessons, model: Model, rate_scale: float, progress: Progress
) -> None:
    optimisers, rng = muon_and_adam(network.cpu().named_parameters(), _WEIGHT_DECAY), np.random.default_rng(0)
    steps = -(-_PASSES * len(lessons.cues) // _BATCH)
    with progress.task("Training the field network", steps) as advance:
        for step in range(steps):
            rows = rng.integers(len(lessons.cues), size=_BATCH)
            cues, true_mtf, losses = (torch.from_numpy(part[rows]).float() for part in lessons)
            mtf, sd, faults = network(cues)
            exceeded = ((losses[..., None] - torch.tensor(FAULT_LOSSES)) / _LOSS_BLEND).sigmoid()
            loss = reading_loss(mtf - true_mtf, sd, model.description.nyquist_fractions).mean()
            loss = loss + _FAULT_WEIGHT * functional.binary_cross_entropy_with_logits(faults, exceeded) * 4
            network.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                share = min((step + 1) / 50, 1 - step / steps)
                optimiser.param_groups[0]["lr"] = _PEAK_RATE * rate_scale * share
                optimiser.step()
            advance(1)
