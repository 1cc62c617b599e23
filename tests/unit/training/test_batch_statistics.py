"""Averaged weights get batch-norm statistics of their own."""

import pytest
import torch
from helpers import CPU, image_folders, plan_of, run_here, study, window_files

from epidg.networks import NetworkSettings
from epidg.stages.training import split_of
from epidg.training.inference import outputs
from epidg.training.models import model

CONV1D = {"name": "conv1d", "filters": [4], "kernel": 3, "width": 8}
TRAIN = {"steps": 30, "batches": "full", "lr": 0.05, "optimizer": "adam", "validate_every": 5}
SEARCH = {"train.lr": [0.01, 0.05]}
AVERAGING = {
    "swad": {},
    "diwa": {"search": SEARCH},
    "restricted": {"method": "diwa", "selection": "restricted", "search": SEARCH},
}


@pytest.mark.parametrize("label", AVERAGING)
def test_the_statistics_are_those_of_the_averaged_weights_on_the_sources(project, label):
    window_files()
    study(targets="west", network=CONV1D, train=TRAIN, methods={label: AVERAGING[label]})
    results = run_here()
    *_, run = results.plan.runs.values()
    loaded = model.load(results.records.weights(run))
    norm, seen = loaded.network.extractor.conv1[1], []
    norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for rows in split_of(results.plan, run).train:
        outputs(loaded, rows, CPU)
    torch.testing.assert_close(norm.running_mean, torch.cat(seen).mean((0, 2, 3)))
    torch.testing.assert_close(norm.running_var, torch.cat(seen).var((0, 2, 3)))


@pytest.mark.parametrize(
    ("network", "was_wrong"),
    [
        ({"name": "resnet18", "batch_norm": "accumulated"}, True),
        ({"name": "timm/test_resnet.r160_in1k", "batch_norm": "pooled"}, True),
        ({"name": "wrn16_4"}, True),
        ({"name": "resnet18"}, False),
        ({"name": "resnet18", "batch_norm": "accumulated", "frozen": True}, False),
        ({"name": "timm/test_vit.r160_in1k", "batch_norm": "pooled"}, False),
        ({"name": "convnet", "batch_norm": "accumulated"}, False),
    ],
)
def test_only_the_runs_that_averaged_statistics_are_trained_again(
    project, monkeypatch, network, was_wrong
):
    image_folders()
    study(targets="west", network=network, methods=["erm", "swad", "diwa"])
    runs = plan_of().runs.keys()
    # Without this, runs have the names that they had when the statistics were averaged.
    monkeypatch.setattr(NetworkSettings, "learns_batch_statistics", False)
    renamed = {run.split("/")[0] for run in runs - plan_of().runs.keys()}
    assert renamed == ({"swad", "diwa"} if was_wrong else set())
