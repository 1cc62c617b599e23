"""A file of weights is loaded in full, or refused."""

from argparse import Namespace
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from helpers import image_folders, plan_of, put, run_here, study

from epidg.core.files import sha256
from epidg.errors import UserError
from epidg.networks import NETWORKS, pretrained
from epidg.networks.factory import Factory
from epidg.records.pending import Work

TINY = "test_resnet.r160_in1k"
BRIEF = {"steps": 1, "batch_per_domain": 2}
OWN_NETWORK = """\
from torch import nn
from epidg.networks import NetworkSettings

class Mine(NetworkSettings):
    def stages(self, shape, state):
        trunk = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        if state:
            trunk.load_state_dict(state, strict=STRICT)
        return {"trunk": trunk, "new": nn.Linear(4, 4)}, 4
"""


def prefixed(prefix, state):
    return {prefix + key: tensor for key, tensor in state.items()}


def loaded(saved, name="timm", **settings):
    """The extractor that a run would start from, given this content of a file."""
    torch.save(saved, "weights.pth")
    if name == "timm":
        settings.setdefault("model", TINY)
    network = NETWORKS[name](name=name, weights="weights.pth", **settings)
    pretrained.fetch(network, kept := Path("kept.safetensors"))
    shape = (network.image_size, network.image_size, 3)
    return Factory(network, shape, [2], 1, 0, pretrained.load(kept)).network().extractor


@pytest.fixture(scope="module")
def state():
    """Every tensor is random, so none can be right by being left as it was."""
    tensors = timm.create_model(TINY, num_classes=7).state_dict()
    return {
        key: torch.rand_like(t) / 100 if t.is_floating_point() else t for key, t in tensors.items()
    }


WRAPPINGS = {
    "plain": lambda state: state,
    "compiled and parallel": lambda state: prefixed("_orig_mod.module.", state),
    "compiled in parts": lambda state: {
        key.replace("layer1.", "layer1._orig_mod."): tensor for key, tensor in state.items()
    },
    "lightning": lambda state: {
        "epoch": 3,
        "state_dict": prefixed("model.backbone.", state) | {"model.head.weight": torch.ones(2)},
    },
    "checkpoint": lambda state: {
        "model_state_dict": state,
        "optimizer": {"state": {n: {"exp_avg": torch.ones(1)} for n in range(500)}},
        "args": Namespace(lr=0.1),
    },
    "another wrapper": lambda state: {"student": state, "loss": 0.1},
    "no counters": lambda state: {k: t for k, t in state.items() if "num_batches" not in k},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrappers_and_prefixes_are_taken_off(project, state, wrapping):
    backbone = loaded(WRAPPINGS[wrapping](state)).backbone.state_dict()
    torch.testing.assert_close(backbone, {key: state[key] for key in backbone}, atol=0, rtol=0)


@pytest.mark.parametrize("prefix", ["", "model.backbone."])
@pytest.mark.parametrize("key", ["conv1.0.weight", "bn1.running_mean", "layer2.0.bn1.bias"])
def test_one_missing_tensor_is_named(project, state, prefix, key):
    rest = {other: tensor for other, tensor in state.items() if other != key}
    with pytest.raises(UserError, match=rf"'weights.pth' are not .*lack 1 tensor \({key}\)"):
        loaded(prefixed(prefix, rest))
    assert not Path("kept.safetensors").exists()


def test_other_keys_other_shapes_and_surplus_blocks_are_refused(project, state):
    two_networks = prefixed("student.", state) | prefixed("teacher.", state)
    for saved in ({"weight": torch.ones(1)}, two_networks):
        with pytest.raises(UserError, match=r"lack \d+ tensors \(conv1.0.weight, conv1.1.weight"):
            loaded(saved)
    with pytest.raises(UserError, match="size mismatch for bn1.bias"):
        loaded(state | {"bn1.bias": torch.ones(1)})
    with pytest.raises(UserError, match="it has no layer1.1.conv1.weight"):
        loaded(state | {"layer1.1.conv1.weight": state["layer1.0.conv1.weight"]})


def test_keys_that_timm_itself_translates_are_accepted(project):
    state = timm.create_model("test_convnext.r160_in1k").state_dict()
    names = {"stem.": "downsample_layers.0.", "head.norm.": "norm.", "head.fc.": "head."}
    original = {}
    for key, tensor in state.items():
        for in_timm, in_the_authors_code in names.items():
            key = key.replace(in_timm, in_the_authors_code)
        original[key] = tensor
    backbone = loaded(original, model="test_convnext.r160_in1k").backbone
    assert torch.equal(backbone.stem[0].weight, state["stem.0.weight"])


def test_torchvisions_networks_take_off_a_prefix_too(project):
    state = torchvision.models.resnet18().state_dict()
    stem = loaded(prefixed("model.backbone.", state), "resnet18").stem
    assert torch.equal(stem[0].weight, state["conv1.weight"])


@pytest.mark.slow
def test_dinov2_names_what_is_missing(project):
    with pytest.raises(UserError, match=r"DINOv2 .*lack \d+ tensors \(cls_token"):
        loaded({"weight": torch.ones(1)}, "dinov2", image_size=28)


def test_stored_weights_are_checked_for_each_model_that_shares_them(project, state):
    loaded(state)
    with pytest.raises(UserError, match="not those of timm's test_vit"):
        loaded(state, model="test_vit.r160_in1k")


@pytest.mark.parametrize("strict", [False, True])
def test_a_users_network_gets_its_keys_and_may_add_layers(project, strict):
    image_folders()
    put("networks/mine.py", OWN_NETWORK.replace("STRICT", str(strict)))
    trunk = {"0.weight": torch.rand(4, 3, 3, 3), "0.bias": torch.rand(4)}
    torch.save(prefixed("model.trunk.", trunk), "weights.pth")
    study(targets="west", network={"name": "mine", "weights": "weights.pth"}, train=BRIEF)
    plan = run_here().plan
    torch.testing.assert_close(pretrained.load(plan.pretrained(plan.study.network)).state, trunk)


def test_a_users_network_that_loads_nothing_is_refused(project):
    image_folders()
    put("networks/mine.py", OWN_NETWORK.replace("STRICT", "False"))
    torch.save({"conv.kernel": torch.ones(1)}, "weights.pth")
    study(targets="west", network={"name": "mine", "weights": "weights.pth"}, train=BRIEF)
    with pytest.raises(UserError, match=r"not those of networks/mine.py: .*trunk.0.weight"):
        run_here()


@pytest.mark.parametrize(("prefix", "is_retrained"), [("module.", False), ("_orig_mod.", True)])
def test_a_stored_run_is_retrained_only_if_its_weights_were_ignored(
    project, state, monkeypatch, prefix, is_retrained
):
    image_folders()
    torch.save(prefixed(prefix, state), "weights.pth")
    network = {"name": f"timm/{TINY}", "weights": "weights.pth", "image_size": 32}
    study(targets="west", network=network, train=BRIEF)
    with monkeypatch.context() as earlier:  # which named a run by the file's sha256 alone
        earlier.setattr("epidg.plan.digests._was_once_ignored", lambda *_: False)
        assert run_here().plan.digests.weights["weights.pth"] == sha256(Path("weights.pth"))[:16]
    assert bool(Work(plan_of()).to_train) == is_retrained


def test_published_weights_of_another_model_are_refused_before_any_run_counts(project):
    image_folders()
    study(network={"name": "timm/vit_tiny_patch16_384", "weights": "timm/vit_tiny_patch16_224"})
    assert plan_of().runs
    study(network={"name": "timm/vit_tiny_patch16_384", "weights": f"timm/{TINY}"})
    with pytest.raises(UserError, match=r"mine.yaml:\d+: network.weights.*they lack cls_token"):
        plan_of()
