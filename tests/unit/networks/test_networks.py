import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from helpers import encoded, image_folders, plan_of, put, run_here, study

from epidg.data.images import decode
from epidg.errors import UserError
from epidg.networks import NETWORKS, pretrained
from epidg.networks.factory import Factory
from epidg.report.tables.results_table import make_table
from epidg.training.models import model

BRIEF = {"steps": 2, "batch_per_domain": 2}


def settings(name, **changes):
    return NETWORKS[name](name=name, **changes)


def test_the_digits_network_has_its_published_size():
    network = Factory(settings("convnet"), (32, 32, 3), [10], 1).network()
    assert sum(parameter.numel() for parameter in network.parameters()) == 4_547_466


@pytest.mark.parametrize(("name", "last"), [("resnet18", "fc"), ("alexnet", "classifier.6")])
@pytest.mark.slow
def test_features_are_torchvisions_before_its_last_layer(project, name, last):
    original = torchvision.models.get_model(name).eval()
    torch.save(original.state_dict(), "weights.pth")
    original.set_submodule(last, torch.nn.Identity())
    network = settings(name, weights="weights.pth", image_size=64)
    pretrained.fetch(network, Path("kept.safetensors"))
    factory = Factory(network, (64, 64, 3), [3], 1, 0, pretrained.load(Path("kept.safetensors")))

    pixels = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = original(normalise(pixels.permute(0, 3, 1, 2) / 255))
    ours = factory.network().eval().features(factory.input()(pixels))
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)


def test_another_networks_weights_are_refused(project):
    torch.save(torchvision.models.resnet34().state_dict(), "deeper.pth")
    with pytest.raises(UserError, match="not those of a resnet18"):
        pretrained.fetch(settings("resnet18", weights="deeper.pth"), Path("kept.safetensors"))


def test_a_weights_file_runs_no_code(project):
    class Maker:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    put("odd.pth", pickle.dumps(Maker(), protocol=2))
    with pytest.raises(UserError, match="holds no plain weights"):
        pretrained.fetch(settings("resnet18", weights="odd.pth"), Path("kept.safetensors"))
    assert not Path("ran").exists()


def test_local_weights_are_identified_by_their_content(project):
    image_folders()
    put("a.pth", b"one")
    study(network={"name": "resnet18", "weights": "a.pth"})
    first = list(plan_of().runs)
    put("a.pth", b"two")
    assert set(plan_of().runs).isdisjoint(first)
    put("b.pth", b"one")
    study(network={"name": "resnet18", "weights": "b.pth"})
    assert list(plan_of().runs) == first


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("name", ["mlp", "convnet", "resnet18"])
@pytest.mark.slow
def test_a_model_file_alone_reproduces_its_score(project, name, frozen):
    root = image_folders()
    network = {"name": name, "image_size": 32, "weights": "none", "frozen": frozen, "top": [8]}
    study(network=network, train=BRIEF, targets=["west"])
    results = run_here()
    [(evaluation, score)] = results.scored
    loaded = model.load(results.records.weights(evaluation.run))
    files = sorted((root / "west").rglob("*.png"))
    logits = loaded(torch.from_numpy(np.stack([decode(file, 32) for file in files])))
    right = [
        loaded.classes[i] == file.parent.name
        for i, file in zip(logits.argmax(1), files, strict=True)
    ]
    assert 100 * np.mean(right) == pytest.approx(score["accuracy"])
    assert ("frozen" in make_table(results).details) == frozen


@pytest.mark.slow
def test_frozen_features_are_computed_once_for_all_runs(project):
    image_folders()
    network = {"name": "convnet", "hidden": [32], "frozen": True, "top": [16]}
    methods = {"agg": {}, "linear": {"method": "agg", "network": {"top": []}}}
    study(network=network, methods=methods, seeds=[0, 1])
    results = run_here()
    assert len(results.runs) == 12
    assert len(list(Path("data/prepared/mine").glob("[!.]*-convnet-*"))) == 3
    assert make_table(results).rows[-1].cells[0].mean > 90


def test_a_file_that_is_no_model_is_named(project):
    put("cut.safetensors", encoded(np.zeros((2, 2), np.uint8)))
    with pytest.raises(UserError, match="cut.safetensors is missing, damaged or not an epidg"):
        model.load(Path("cut.safetensors"))


def test_an_mlps_dropout_acts_in_training_only_and_adds_no_weights():
    plain, dropping = (
        Factory(NETWORKS["mlp"](name="mlp", hidden=[64], dropout=rate), [5], [2], 1).network()
        for rate in (0, 0.5)
    )
    x = torch.ones(3, 5)
    assert not torch.equal(dropping(x), plain(x)) and torch.equal(dropping.eval()(x), plain(x))
    assert dropping.state_dict().keys() == plain.state_dict().keys()
