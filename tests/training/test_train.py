import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT
from mtflab.estimation.model import WEIGHTS, load_model
from mtflab.jobs.output.publishing import publish
from mtflab.optics.joshi import joshi_image
from mtflab.training.stock import Material, Stock
from support.designs import write_design
from support.made_up import make_measurement, make_result

torch = pytest.importorskip("torch", reason="training needs the train extra")
pytest.importorskip("onnx", reason="training needs the train extra")

from mtflab.training import exporting, pairs, recipes, trainer  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def few_lenses(monkeypatch):
    """Tracing them would take most of the time."""
    monkeypatch.setattr("mtflab.training.stock._PATCHES_PER_HELD", 10**6)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharp")
    for period in (30, 50, 70):
        cv2.imwrite(
            str(folder / f"{period}.png"), (40 + 180 * joshi_image(320, 320, period, period)).astype(np.uint8)
        )
    return folder


def weights_of(model):
    network = recipes.RECIPES[model.description.architecture].network_class()
    exporting.load_weights(network, model)
    return network


def pairs_for(network, seed):
    return pairs.Pairs(Stock(Material(), seed), network.patch_format, network.nyquist_fractions)


@torch.no_grad()
def assert_opencv_matches(model):
    network = weights_of(model)
    inputs = pairs_for(network, 5).groups(0, 1, 3)[0].inputs
    evidence, ours = (
        network.trunk(*(torch.from_numpy(part).float() for part in inputs)),
        model.evidence(*inputs),
    )
    np.testing.assert_allclose(ours, evidence, atol=1e-3 * np.abs(ours).max())
    read = network.head(torch.cat([evidence, evidence.sum(0, keepdim=True)]))
    for our, their in zip(model.read_raw(np.vstack([ours, ours.sum(0)])), read, strict=False):
        np.testing.assert_allclose(our, their, atol=1e-3)


def test_the_loss_falls_and_the_exported_network_matches(photos, cli, tmp_path, tmp_path_factory):
    (designs := tmp_path_factory.mktemp("designs")).joinpath("notes.txt").touch()
    write_design(designs / "lens.npz")
    options = ("--designs", designs, "--steps", 40)
    assert cli("train", photos, "--out", tmp_path, *options).status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"checkpoint.npz", "model.zip", "training.json"}
    assert np.float64(1e-300) * 1e-20 > 0  # training leaves the caller's arithmetic as it was
    losses = json.loads((tmp_path / "training.json").read_text())["losses"]
    assert np.mean(losses[-10:]) < 0.85 * np.mean(losses[:10])
    assert_opencv_matches(load_model(tmp_path))
    refusals = {(): "already holds", ("--resume", "--seed", 1): "other seed", ("--resume",): "other designs"}
    for arguments, words in refusals.items():
        refused = cli("train", photos, "--out", tmp_path, *arguments)
        assert (refused.status, words in refused.text) == (2, True)


def test_the_compact_architecture_still_trains(tmp_path):
    assert_opencv_matches(load_model(jobs.train(None, tmp_path, architecture="compact", steps=1)))


def test_no_member_learns_from_its_own_fold(tmp_path):
    """Its errors on those photographs are the calibration."""
    recipe = recipes.RECIPES["edges"]
    (group,) = pairs_for(recipe.network_class, 0).groups(0, 1, 12)
    other = replace(group, inputs=group.inputs._replace(patches=group.inputs.patches.copy()))
    other.inputs.patches[1::3] = group.inputs.patches[::3]

    def members_after(shown):
        torch.manual_seed(0)
        training = trainer.Trainer(recipe, recipe.network_class(), trainer.TrainingHistory({}))
        examples = SimpleNamespace(batches=lambda steps, *_: ([shown] for _ in steps))
        training.run(examples, 1, tmp_path / "checkpoint.npz", SILENT)
        return [member.head[0].output.weight.grad for member in training.network.members()]

    # Clipping scales every member's gradient alike.
    alike = [
        torch.allclose(one / one.norm(), two / two.norm(), atol=1e-6)
        for one, two in zip(members_after(group), members_after(other), strict=True)
    ]
    assert alike == [False, True, False]


def test_the_bias_loss_forgives_most_of_the_noise():
    signs = torch.tensor([1.0, -1.0]).reshape(2, 1, 1, 1)
    leaning = torch.full((2, 2, 2, 1), 0.05)
    scattered = leaning * torch.stack([signs[:, 0], torch.ones(2, 1, 1)], 1)
    lean, scatter = (recipes.bias_loss(errors, [0.1]).item() for errors in (leaning, scattered))
    assert scatter == pytest.approx(0.25 * lean)


def test_the_shipped_network_matches_its_weights():
    assert_opencv_matches(load_model())


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    recipe = recipes.RECIPES["edges"]
    examples = pairs_for(recipe.network_class, 0)

    def run(steps, checkpoint):
        torch.manual_seed(0)
        training = trainer.Trainer(recipe, recipe.network_class(), trainer.TrainingHistory({}))
        if checkpoint.exists():
            training.resume(trainer.read_checkpoint(checkpoint))
        training.run(examples, steps, checkpoint, SILENT)
        return training.network.state_dict()

    run(2, tmp_path / "broken.npz")
    torch.testing.assert_close(
        run(4, tmp_path / "broken.npz"), run(4, tmp_path / "whole.npz"), rtol=0, atol=1e-7
    )


def test_a_checkpoint_of_another_network_is_refused(tmp_path):
    recipe, history = recipes.RECIPES["edges"], trainer.TrainingHistory({})
    other = trainer.Checkpoint(tmp_path, history, {"network/weight": np.zeros(1)})
    with pytest.raises(InputError, match="do not fit"):
        trainer.Trainer(recipe, recipe.network_class(), history).resume(other)


def test_fine_tuning_starts_from_the_model_and_records_the_lens(photos, tmp_path):
    publish(make_result(make_measurement()), tmp_path / "run")
    tuned = load_model(
        jobs.train(photos, tmp_path / "out", runs=[tmp_path / "run"], start_from="default", steps=2)
    )
    assert [lens.lens_id for lens in tuned.description.trained_lenses] == ["L-17"]
    assert tuned.parts[WEIGHTS] != load_model().parts[WEIGHTS]
    assert tuned.description.calibration == load_model().description.calibration
    torch.testing.assert_close(
        weights_of(tuned).state_dict(), weights_of(load_model()).state_dict(), rtol=0, atol=0.01
    )


def test_resuming_keeps_to_the_steps_that_were_asked_for(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("mtflab.jobs.training.STEPS_TO_FINE_TUNE", 2)
    jobs.train(photos, "~/out", start_from="default", steps=1)
    jobs.train(photos, "~/out", start_from="default", resume=True)
    assert len(json.loads((tmp_path / "out" / "training.json").read_text())["losses"]) == 1


def test_the_papers_network_follows_table_1():
    recipe = recipes.RECIPES["paper"]
    network, sizes = recipe.network_class(), []
    hooks = [
        layer.register_forward_hook(lambda _, __, output: sizes.append(tuple(output.shape[1:3])))
        for layer in network.trunk.layers[1:]
    ]
    patches, conditions = torch.rand(4, 1, 192, 192), torch.zeros(4, 5)
    evidence = network.trunk(patches, conditions)
    for hook in hooks:
        hook.remove()
    assert sizes == 2 * [(128, 32), (128, 32), (128, 16), (256, 8), (256, 4), (256, 2), (256, 1)]
    assert [layer.out_features for layer in network.head.layers[::2]] == [256, 256, 128, 8]
    turned = network.trunk(patches[:1].transpose(2, 3).flip(3), conditions[:1])
    torch.testing.assert_close(turned[0, 256:512], evidence[0, :256])
    assert [recipe.batch(step, 100)[1] for step in (0, 49, 50, 99)] == [1, 1, 4, 4]
    labels = recipes.GroupLabels(torch.ones(1, 4, dtype=torch.bool), torch.ones(1, 2, 8), torch.zeros(1, 2))
    recipe.loss(network, evidence[None], labels).backward()
    assert all(weight.grad.any() for weight in network.parameters())
    assert_opencv_matches(exporting.export_model(network, "paper"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("--steps", "0"),
        ("--seed", "-1"),
        ("--architecture", "big"),
        ("--resume",),
        ("--run", "absent"),
        ("--designs", "absent"),
        ("--from", "default", "--architecture", "paper"),
    ],
)
def test_bad_options_are_refused(photos, cli, tmp_path, arguments):
    assert cli("train", photos, "--out", tmp_path / "out", *arguments).status == 2
    assert not (tmp_path / "out").exists()
