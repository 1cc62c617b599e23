"""The settings that published protocols need."""

import copy

import pytest
import torch
from helpers import (
    CPU,
    feature_files,
    image_folders,
    own,
    plan_of,
    run_here,
    score_rows,
    split_of,
    study,
)
from method_tools import CONVNET, build, stepper_for
from torch.nn.functional import cross_entropy

import epidg
from epidg.errors import UserError
from epidg.networks.inputs import ImageInput
from epidg.networks.network import LARGE_BATCH
from epidg.report import outputs
from epidg.training.inputs.augment import AUGMENTATIONS
from epidg.training.selection import Selection
from epidg.training.settings import TrainSettings


def test_a_full_batch_with_a_mean_over_sources_is_gradient_descent(project):
    feature_files()
    feature_files(domains=["north"], rows=30)
    method, split = build("agg"), split_of(own())
    expected = copy.deepcopy(method.network)
    plain = {"momentum": 0, "weight_decay": 0, "micro_batch": 2}
    stepper_for(method, batches="full", reduction="mean", **plain).run(0)
    for rows in split.train:
        logits = expected(torch.tensor(rows.store.inputs[rows.index]))
        (cross_entropy(logits, torch.tensor(rows.labels)) / 3).backward()
    for ours, start in zip(method.network.parameters(), expected.parameters(), strict=True):
        torch.testing.assert_close(ours, start - 0.1 * start.grad)


def test_a_large_batch_in_pieces_has_the_same_features():
    network, inputs = build("agg").network, [torch.randn(LARGE_BATCH + 1, 6), torch.randn(5, 6)]
    for features, x in zip(network.features_by_domain(inputs), inputs, strict=True):
        torch.testing.assert_close(features, network.features(x))


def test_aligned_batches_share_their_classes_and_streams_stay_apart(project):
    feature_files()
    stepper = stepper_for(build("agg"), batches="aligned", batch_per_domain=12)
    first, *others = stepper.batches()
    assert all(torch.equal(first.y, other.y) for other in others)
    assert not torch.equal(first.y, stepper.batches("specific")[0].y)


def test_the_rate_drops_by_its_factor():
    settings = TrainSettings(steps=9, lr=8, lr_drops=[2, 4], lr_drop_factor=0.5)
    assert [settings.rate(step) for step in range(5)] == [8, 8, 4, 4, 2]


@pytest.mark.slow
def test_the_last_step_can_be_the_result_with_or_without_validation(project):
    feature_files()
    train = {"steps": 60, "lr": 0.05, "validate_every": 10}
    study("best", train=train, targets="west")
    study("last", train=train | {"checkpoint": "last"}, targets="west")
    study("alone", train=train | {"checkpoint": "last"}, targets="west", split="train_only")
    [best], [last], [alone] = (run_here(n).runs.values() for n in ("best", "last", "alone"))
    assert best["selected"]["step"] < 60 == last["selected"]["step"] == alone["selected"]["step"]
    assert last["validation"] == best["validation"] and alone["validation"] == []
    assert (alone["data"]["north"]["train"], last["data"]["north"]["train"]) == (60, 48)

    outputs.write(results := run_here("alone"))
    assert "nothing is held out" in (results.plan.folder / "table.md").read_text()
    [row] = epidg.results().query("study == 'alone'").itertuples()
    assert row.accuracy > 90 and row.validation_accuracy != row.validation_accuracy


def test_validation_under_augmentation_meets_the_same_draws_each_time(project):
    image_folders(each=20)
    method, split = build("agg", CONVNET, (16, 16, 3)), split_of(own())

    def loss(*names):
        augment = [AUGMENTATIONS[name]() for name in names]
        selection = Selection(method, ImageInput([0] * 3, [1] * 3), split, CPU, augment=augment)
        selection.check(1)
        return selection.loss()

    assert loss("randconv") == loss("randconv") != loss()


def test_a_networks_pixels_colours_and_head_travel_with_its_model(project):
    image_folders()
    network = {"name": "lenet", "colours": "grey", "head": "logistic"}
    study(network=network | {"pixel_mean": 0.5, "pixel_std": 0.25}, targets="west")
    [row] = score_rows(run_here())
    core = epidg.load(row["model"]).core
    red, green = torch.zeros(2, 1, 32, 32, 3, dtype=torch.uint8)
    red[..., 0] = green[..., 1] = 255
    assert core.preprocess(red).unique().tolist() == [-2, 2]
    assert torch.equal(core(red), core(green)) and core(red)[0, 0] == 0 != core(red)[0, 1]


LAST = {"steps": 5, "checkpoint": "last"}


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        ({"split": "train_only"}, "checkpoint: last"),
        ({"split": "train_only", "train": LAST, "protocol": "deploy"}, "another `split`"),
        ({"split": "train_only", "train": LAST, "methods": ["dica"]}, "another `split`"),
        (
            {"split": "train_only", "train": LAST, "search": {"space": {"train.lr": [1, 2]}}},
            "a search needs validation",
        ),
        ({"train": LAST, "methods": ["swad"]}, "checkpoint: best"),
        ({"train": {"steps": 5, "validate_augment": "flip"}}, r"validate_augment: \[\]"),
        ({"network": {"name": "mlp", "colours": "grey"}}, "network.colours: this is for images"),
        ({"network": {"name": "mlp", "head": "logistic"}, "methods": ["rsc"]}, "head: softmax"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(project, changes, cure):
    feature_files()
    study(**changes)
    with pytest.raises(UserError, match=rf"mine.yaml:\d+: .*{cure}"):
        plan_of()
