"""What every method must do."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import blobs, feature_files, image_folders, run_here, study

from epidg.methods import METHODS
from epidg.training import model

TRAIN = {"steps": 60, "batch_per_domain": 12, "lr": 0.02, "validate_every": 20}


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"untrained"}))
def test_it_learns_repeats_loads_and_never_sees_the_target(project, method):
    feature_files()
    settings = {"targets": ["west"], "train": TRAIN, "methods": {method: {}}}
    study("first", **settings)
    first = run_here("first")
    [(evaluation, score)] = first.scored
    assert score["accuracy"] > 85
    weights = first.records.weights(evaluation.run)

    features, labels = blobs(2)
    predicted = model.load(weights)(torch.from_numpy(features)).argmax(1).numpy()
    assert 100 * (predicted == labels).mean() == pytest.approx(score["accuracy"])

    # Other features, other labels, another size and a new class: none of it may matter.
    random = np.random.default_rng(0)
    np.savez("data/mine/west.npz", x=100 * random.random((31, 6)), y=random.integers(0, 5, 31))
    torch.manual_seed(123)
    study("second", **settings)
    [(again, rescored)] = run_here("second").scored
    assert rescored["accuracy"] < 60
    assert (
        Path(f"results/second/weights/{again.run.id}.safetensors").read_bytes()
        == weights.read_bytes()
    )


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"untrained"}))
def test_it_runs_on_a_convolutional_network_in_mixed_precision(project, method):
    image_folders()
    network = {"name": "convnet", "image_size": 16, "hidden": [8], "top": [8]}
    train = {"steps": 2, "batch_per_domain": 3, "micro_batch": 2, "precision": "bfloat16"}
    study(network=network, train=train, targets="west", methods=[method])
    results = run_here()
    assert results.complete
    assert results.study.columns[0].network.frozen == METHODS[method].needs_rows
