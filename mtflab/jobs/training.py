"""`mtflab train`: a model from scratch, or fine-tuned from another."""

import importlib.util
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.estimation.model import MODEL_FILE_NAME, Model, SdCalibration, TrainedLens, load_model
from mtflab.jobs.loading import Results, load, source_list
from mtflab.jobs.output.placing import anything, check_free, drafting, nothing
from mtflab.training.calibrating import calibrate
from mtflab.training.lenses import find_designs
from mtflab.training.pairs import Pairs
from mtflab.training.recorded import recorded_fields
from mtflab.training.scenes import find_photos, read_photo
from mtflab.training.stock import Material, Stock

STEPS_TO_FINE_TUNE = 2_000
_RECORD_FILE = "training.json"
_MOST_STEPS = 100_000_000
_HOLD_OUT_EVERY, _HOLD_OUT_DESIGN_EVERY = 7, 5
_MOST_HELD_OUT = 250  # photographs: a calibration draws no more
_DEFAULT_ARCHITECTURE = "edges"
_FINE_TUNING_RATE = 0.15  # of the rate from scratch
# With less than this, the measured bias is mostly chance, and subtracting it shifts every chart.
_STEPS_TO_CALIBRATE, _PHOTOS_TO_CALIBRATE = 500, 29


def train(
    photos: Path | str | None,
    out: Path | str,
    *,
    designs: Path | str | None = None,
    runs: Results = (),
    start_from: Path | str | None = None,
    architecture: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    progress: Progress = SILENT,
) -> Path:
    """Train a model for `estimate`, or fine-tune one. It needs the `train` extra.

    Parameters
    ----------
    photos : path or None
        A folder of sharp photographs. Held-out ones calibrate the errors.
        With None, the model is for the Joshi pattern alone.
    out : path
        A folder for the model and its checkpoint.
    designs : path, optional
        A folder of ray-traced lens designs, which join the model lenses. Every fifth is held out.
    runs : Result, path, or a list of them
        Bench results, whose PSFs join them too.
    start_from : path or str, optional
        A model to fine-tune. `default` is the shipped one.
    architecture : str, optional
        `edges`, which is the default, `compact` or `paper`.
    steps : int, optional
        By default 20,000 for `edges` and 30,000 for the others, or 2,000 to fine-tune.
    seed : int
        Fixes the first weights and every example.
    resume : bool
        Continue from the checkpoint in `out`.
    progress : Progress, optional

    Returns
    -------
    Path
        The model file.
    """
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise InputError("Training needs PyTorch and ONNX: install them with: pip install torch onnx")
    import torch

    from mtflab.training.exporting import export_model, load_weights
    from mtflab.training.recipes import RECIPES
    from mtflab.training.trainer import Trainer, TrainingHistory, read_checkpoint

    out, base = Path(out).expanduser(), None if start_from is None else load_model(start_from)
    if architecture and architecture not in RECIPES:
        raise InputError(f"There is no architecture '{architecture}'. Choose one of {', '.join(RECIPES)}.")
    if (steps is not None and not 1 <= steps <= _MOST_STEPS) or not 0 <= seed < 2**62:
        raise InputError(f"--steps must be 1 to {_MOST_STEPS:,}, and --seed a whole number from 0 to 2^62.")
    with drafting(out) as draft:
        checkpoint = _checkpoint_in(out, resume)
        stored = read_checkpoint(checkpoint) if resume else None
        # A run keeps its architecture, whatever a later release has made the default.
        usual = base.description.architecture if base else _DEFAULT_ARCHITECTURE
        usual = stored.history.settings["architecture"] if stored else usual
        architecture = architecture or usual
        if base and base.description.architecture != architecture and not stored:
            raise InputError(
                f"Model {base.name} is {base.description.architecture}: leave out --architecture."
            )
        design_paths = [] if designs is None else find_designs(Path(designs).expanduser())
        paths = [] if photos is None else find_photos(Path(photos).expanduser())
        if len(paths) == 1:
            raise InputError("Training needs at least two photographs, so that its errors can be tested.")
        results = [load(run) for run in source_list(runs)]
        lenses = [TrainedLens.model_validate(vars(result.identity)) for result in results]

        torch.manual_seed(seed)
        recipe = RECIPES[architecture]
        network = recipe.network_class()
        if base and not stored:
            load_weights(network, base)
        lenses += base.description.trained_lenses if base else ()
        settings = {
            "architecture": architecture,
            "seed": seed,
            "photographs": [path.name for path in paths],
            "designs": [path.name for path in design_paths],
            "runs": [result.provenance.created_at for result in results],
            "starting model": base and Path(base.name).name,
        }
        trainer = Trainer(recipe, network, TrainingHistory(settings), _FINE_TUNING_RATE if base else 1)
        if stored:
            trainer.resume(stored)
        planned = trainer.history.settings.get("steps", STEPS_TO_FINE_TUNE if base else recipe.usual_steps)
        steps = trainer.history.settings["steps"] = steps or planned
        if (done := len(trainer.history.losses)) > steps:
            progress.note(f"The run has already made {done} steps, so it is exported as it stands.")
        with progress.task("Reading photographs and runs"):
            pictures = [read_photo(path) for path in paths]
            folds = len(network.members())
            material, held_out = _split(Material(pictures, design_paths, recorded_fields(results)), folds)
        progress.note(
            f"Training on {trainer.device}, with {len(material.photos)} photographs and "
            f"{len(material.designs)} designs. {len(held_out.photos)} photographs calibrate it."
        )
        if not paths:
            progress.note("Without PHOTOS, the model will read the Joshi pattern and refuse other subjects.")

        pairs = Pairs(Stock(material, seed, folds), network.patch_format, network.nyquist_fractions)
        trainer.run(pairs, steps, checkpoint, progress)
        with progress.task("Calibrating the errors"):
            model = export_model(network, architecture, list(dict.fromkeys(lenses)), pattern_only=not paths)
            scores: dict[str, float] = {}
            if kept := _kept_calibration(model, base, len(paths), steps, progress):
                model = model.described(calibration=kept)
            else:
                members = [export_model(member, architecture) for member in network.members()]
                count = int(np.clip(steps // 30, 2, 200))
                model, scores = calibrate(model, members, held_out, seed + 1, count)
        model.save(draft.files / MODEL_FILE_NAME)
        record = {
            "format_version": 1,
            "held_out": [photo.name for photo in held_out.photos],
            "mean_error": scores,
        }
        draft.write({_RECORD_FILE: json.dumps(record | vars(trainer.history))})
        draft.place_measurement(anything if resume else nothing, progress)
    return out / MODEL_FILE_NAME


def _split(material: Material, folds: int) -> tuple[Material, Material]:
    """To train on, and held out. Too few designs to spare one are used for both.

    A photograph can be both, if each of several members is kept from one fold of them.
    """
    photos, designs = list(material.photos), list(material.designs)
    if folds > 1:
        # Whole rounds of the folds, so that each photograph keeps its own.
        every = 1 + len(photos) // _MOST_HELD_OUT
        tested = [photo for at, photo in enumerate(photos) if at // folds % every == 0]
    else:
        tested = photos[::_HOLD_OUT_EVERY]
        del photos[::_HOLD_OUT_EVERY]
    held_out = Material(tested, material.designs)
    if len(designs) >= _HOLD_OUT_DESIGN_EVERY:
        held_out = replace(held_out, designs=designs[::_HOLD_OUT_DESIGN_EVERY])
        del designs[::_HOLD_OUT_DESIGN_EVERY]
    return Material(photos, designs, material.recorded), held_out


def _kept_calibration(
    model: Model, base: Model | None, photo_count: int, steps: int, progress: Progress
) -> SdCalibration | None:
    """That of the starting model, if this run is too small to measure its own."""
    if steps < _STEPS_TO_CALIBRATE or 0 < photo_count < _PHOTOS_TO_CALIBRATE:
        lack = f"A sound calibration takes {_STEPS_TO_CALIBRATE} steps and {_PHOTOS_TO_CALIBRATE} photographs"
        if base and base.description.architecture == model.description.architecture:
            progress.note(f"{lack}, so that of the starting model is kept.")
            return base.description.calibration
        progress.note(f"{lack}, so trust neither this model's figures nor their sd.")
    return None


def _checkpoint_in(out: Path, resume: bool) -> Path:
    checkpoint = out / "checkpoint.npz"
    if resume and not checkpoint.exists():
        raise InputError(f"{out} holds no checkpoint to resume from.")
    if not resume:
        cure = f"If {out} already holds a training run, add --resume. Otherwise choose another --out."
        check_free((checkpoint, out / MODEL_FILE_NAME, out / _RECORD_FILE), nothing, cure)
    return checkpoint
