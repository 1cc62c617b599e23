"""Pretrained weights from torchvision and Hugging Face, with a loopback server as both hosts."""

import hashlib
import io
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import timm
import torch
import torchvision
from helpers import CHECKOUT, image_folders, put, run_here, study
from safetensors.torch import save

from epidg.errors import DownloadFailed, Unavailable
from epidg.networks import NETWORKS, pretrained
from epidg.networks.pretrained import publishers
from epidg.report.tables.results_table import make_table

KEPT = Path("kept/weights.safetensors")
TINY = "test_resnet.r160_in1k"
CONFIG = json.dumps({"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}).encode()


def fetch(name, **settings):
    pretrained.fetch(NETWORKS[name](name=name, **settings), KEPT)
    return pretrained.load(KEPT)


def pickled(state):
    torch.save(state, file := io.BytesIO())
    return file.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def hub(project, server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.address)
    return server


@pytest.fixture(scope="module")
def resnet18():
    return dict(torchvision.models.resnet18().state_dict())


def point_torchvision_at(url, monkeypatch):
    entries = {"IMAGENET1K_V1": SimpleNamespace(url=url)}
    monkeypatch.setattr("torchvision.models.get_model_weights", lambda name: entries)


def publish(hub, repository, content, name="model.safetensors"):
    """Make `content` the weights of the repository's latest commit, c0ffee."""
    hub.headers = {"X-Repo-Commit": "c0ffee", "X-Linked-Etag": f'"{sha256(content)}"'}
    for revision in ("main", "c0ffee"):
        hub.put(f"{repository}/resolve/{revision}/{name}", content)
    hub.put(f"{repository}/resolve/c0ffee/config.json", CONFIG)


def test_torchvisions_weights_outlast_a_bad_host_and_are_checked(hub, resnet18, monkeypatch):
    content = pickled(resnet18)
    point_torchvision_at(hub.put("resnet18-00000000.pth", content), monkeypatch)
    with pytest.raises(DownloadFailed, match="wrong checksum"):
        fetch("resnet18")

    name = f"resnet18-{sha256(content)[:8]}.pth"
    point_torchvision_at(url := hub.put(name, content), monkeypatch)
    hub.errors[name], hub.cuts[name] = [429] * 5, [2_000_000]
    weights = fetch("resnet18")
    assert weights.source == url and hub.requests[-1][1] > 0 and sum(hub.pauses) > 30
    torch.testing.assert_close(weights.state, resnet18, atol=0, rtol=0)
    assert [file.name for file in KEPT.parent.iterdir() if file.suffix != ".lock"] == [KEPT.name]


@pytest.mark.slow
def test_timms_edition_replaces_torchvisions_with_no_caveat(hub, resnet18, monkeypatch):
    point_torchvision_at(f"{hub.address}/resnet18-f37072fd.pth", monkeypatch)
    repository, content = "timm/resnet18.tv_in1k", save(resnet18)
    commit, checksum = publishers.PINNED[repository]
    hub.put(f"{repository}/resolve/{commit}/model.safetensors", content)
    with pytest.raises(DownloadFailed, match=f"(?s)pth: HTTP 404.*wrong checksum.*not {checksum}"):
        fetch("resnet18")

    monkeypatch.setitem(publishers.PINNED, repository, (commit, sha256(content)))
    image_folders()
    train = {"steps": 2, "batch_per_domain": 2, "precision": "float32"}
    study(targets="west", network={"name": "resnet18", "image_size": 32}, train=train)
    results = run_here()
    kept = pretrained.load(results.plan.pretrained(results.study.network)).state
    torch.testing.assert_close(kept, resnet18, atol=0, rtol=0)
    [record] = results.runs.values()
    assert record["pretrained_source"] == f"{repository}@{commit} on Hugging Face"
    assert "weights" not in make_table(results).caption
    if (CHECKOUT / ".git").exists():
        assert re.fullmatch("[0-9a-f]{40}(-dirty)?", record["versions"]["commit"])


@pytest.mark.parametrize(
    ("name", "weights", "repository"),
    [
        ("resnet50", "torchvision", "timm/resnet50.tv_in1k"),
        ("timm", "timm/resnet50", "timm/resnet50.a1_in1k"),  # timm's default tag
    ],
)
def test_the_weights_that_epidg_names_are_asked_for_at_a_pinned_commit(
    hub, monkeypatch, name, weights, repository
):
    point_torchvision_at(f"{hub.address}/gone-0.pth", monkeypatch)
    with pytest.raises(DownloadFailed):
        fetch(name, weights=weights)
    commit, _ = publishers.PINNED[repository]
    assert hub.requests[-1][0] == f"{repository}/resolve/{commit}/model.safetensors"


def test_the_hubs_weights_bring_their_normalisation_and_resume_in_a_later_launch(hub):
    publish(hub, "timm/some", save(timm.create_model(TINY).state_dict()))
    hub.cuts["timm/some/resolve/c0ffee/model.safetensors"] = [700_000] + [0] * 100
    with pytest.raises(DownloadFailed, match="cut off"):
        fetch("timm", model=TINY, weights="timm/some")
    hub.cuts.clear()
    weights = fetch("timm", model=TINY, weights="timm/some")
    assert (weights.std, weights.source) == ([0.25] * 3, "timm/some@c0ffee on Hugging Face")
    assert hub.requests[-2][1] > 0  # the last is for config.json


def test_timms_weights_come_from_where_its_configuration_says_and_others_may_read_them(
    hub, monkeypatch
):
    config = timm.get_pretrained_cfg(TINY)
    config.hf_hub_id = "a_lab/its_model"
    monkeypatch.setattr(timm, "get_pretrained_cfg", lambda _: config)
    content = pickled(timm.create_model(TINY).state_dict())
    publish(hub, "a_lab/its_model", content, "pytorch_model.bin")
    KEPT.parent.mkdir(0o755)
    weights = fetch("timm", weights=f"timm/{TINY}")
    assert weights.source.startswith("a_lab/its_model@c0ffee") and weights.std == list(config.std)
    assert KEPT.stat().st_mode & 0o044 == KEPT.parent.stat().st_mode & 0o044


def test_torchvisions_own_cache_is_used(project, resnet18):
    name = Path(torchvision.models.ResNet18_Weights.IMAGENET1K_V1.url).name
    put(Path(os.environ["TORCH_HOME"], "hub/checkpoints", name), pickled(resnet18))
    assert torch.equal(fetch("resnet18").state["conv1.weight"], resnet18["conv1.weight"])


def test_the_hubs_own_cache_is_used_offline(project):
    with pytest.raises(DownloadFailed, match="HF_HUB_OFFLINE"):
        fetch("timm", weights=f"timm/{TINY}")
    folder = Path(os.environ["HF_HUB_CACHE"], f"models--timm--{TINY}")
    put(folder / "refs/main", "c0ffee")
    put(folder / "snapshots/c0ffee/model.safetensors", save(timm.create_model(TINY).state_dict()))
    put(folder / "snapshots/c0ffee/config.json", CONFIG)
    assert fetch("timm", weights=f"timm/{TINY}").source == f"timm/{TINY}@c0ffee on Hugging Face"


@pytest.mark.parametrize(
    ("weights", "kind", "alternative"),
    [
        ("torchvision", DownloadFailed, "`timm/resnet18.a1_in1k`"),
        ("timm/none", DownloadFailed, "`torchvision`"),
        ("a.pth", Unavailable, "`none`"),
    ],
)
def test_weights_that_cannot_be_had_name_the_alternatives(
    hub, monkeypatch, weights, kind, alternative
):
    point_torchvision_at(f"{hub.address}/gone-0.pth", monkeypatch)
    with pytest.raises(kind, match=f"(?s)'{weights}'.*{alternative}"):
        fetch("resnet18", weights=weights)
    assert not KEPT.exists()
