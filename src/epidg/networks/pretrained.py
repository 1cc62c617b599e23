"""Get pretrained weights once, into the project, where offline compute nodes can read them."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from epidg.core.files import FORMAT, atomic, parse_json, share_like_its_folder, sole_writer
from epidg.core.text import slug
from epidg.errors import DownloadFailed, Unavailable, UserError
from epidg.networks import resnet18_copy
from epidg.networks.network import NetworkSettings, Pretrained
from epidg.networks.vision import Torchvision
from epidg.project import PRETRAINED, user_path

IMAGENET = NetworkSettings(name="").normalisation()
_ON_THE_HUB = ("timm/", "facebook/dinov2-")
# The commits of the weights that epidg itself names. Of others, a record says which it has used.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def local_file(network: NetworkSettings) -> Path | None:
    named = network.weights in ("none", "torchvision") or network.weights.startswith(_ON_THE_HUB)
    return None if named else user_path(network.weights)


def path_of(network: NetworkSettings, name: str) -> Path | None:
    """`name` is the weights' name, or a local file's digest."""
    return None if name == "none" else PRETRAINED / f"{network.name}-{slug(name, 150)}.safetensors"


def fetch(network: NetworkSettings, path: Path) -> None:
    with sole_writer(path):
        if path.exists():
            return
        file = local_file(network)
        weights = _read_file(file, network) if file else _download(network)
        network.stages((network.image_size, network.image_size, 3), weights.state)  # do they fit?
        metadata = json.dumps(
            {"format": FORMAT, "mean": weights.mean, "std": weights.std, "source": weights.source}
        )
        state = {key: value.contiguous().clone() for key, value in weights.state.items()}
        with atomic(path) as partial:
            save_file(state, partial, {"epidg": metadata})
            share_like_its_folder(partial)


def load(path: Path | None) -> Pretrained:
    return _load(path.resolve(), path.stat().st_mtime_ns) if path else Pretrained()


@lru_cache(maxsize=1)  # the runs of one job mostly share their weights
def _load(path: Path, _: int) -> Pretrained:
    with safe_open(path, "pt") as file:
        metadata = parse_json(file.metadata()["epidg"], path)
    return Pretrained(
        load_file(path), metadata["mean"], metadata["std"], metadata.get("source", "")
    )


def unavailable(network: NetworkSettings, reason: str) -> Unavailable:
    return Unavailable(_cannot_be_had(network, reason))


def _cannot_be_had(network: NetworkSettings, reason: str) -> str:
    hubs = ["torchvision", network.timm_weights] if isinstance(network, Torchvision) else []
    options = [*hubs, "path/to/file.pth", "none"]
    others = [f"`{option}`" for option in options if option and option != network.weights]
    return (
        f"The {network.name} weights '{network.weights}' cannot be had: {reason.rstrip('.')}. "
        f"Under `network:` in the study, set `weights:` to {', '.join(others[:-1])} or "
        f"{others[-1]} (untrained). The table will name the weights."
    )


def _download(network: NetworkSettings) -> Pretrained:
    try:
        if network.weights == "torchvision":
            return _from_torchvision(network.name)
        if network.weights.startswith("timm/"):
            return _from_timm(network)
        return _from_the_hub(network, network.weights)
    except Exception as error:  # two HTTP clients and a checksum, each with errors of its own
        raise DownloadFailed(_cannot_be_had(network, _first_line(error))) from None


def _from_the_hub(network: NetworkSettings, repository: str) -> Pretrained:
    from huggingface_hub import hf_hub_download

    file = Path(
        hf_hub_download(repository, "model.safetensors", revision=REVISIONS.get(repository))
    )
    revision = file.parent.name  # the cache has a folder for each commit
    state, source = load_file(file), f"{repository}@{revision} on Hugging Face"
    if not repository.startswith("timm/"):
        return Pretrained(state, *network.normalisation(), source)
    config = Path(hf_hub_download(repository, "config.json", revision=revision))
    published = json.loads(config.read_text())["pretrained_cfg"]
    return Pretrained(state, published["mean"], published["std"], source)


def _from_timm(network: NetworkSettings) -> Pretrained:
    """Follow timm's configuration, which knows a model's default tag and where its weights are."""
    import timm

    name = network.weights.removeprefix("timm/")
    is_listed = name in timm.list_pretrained() or name in timm.list_models()
    config = timm.get_pretrained_cfg(name) if is_listed else None
    if config is None:
        return _from_the_hub(network, network.weights)
    if str(config.hf_hub_id).startswith("timm/"):
        return _from_the_hub(network, str(config.hf_hub_id))
    if config.hf_hub_id:
        state = timm.models.load_state_dict_from_hf(config.hf_hub_id, weights_only=True)
    else:
        state = torch.hub.load_state_dict_from_url(
            str(config.url), map_location="cpu", progress=False, weights_only=True
        )
    source = f"{config.hf_hub_id} on Hugging Face" if config.hf_hub_id else str(config.url)
    return Pretrained(_tensors_in(state), config.mean, config.std, source)


def _tensors_in(saved: Any) -> dict[str, torch.Tensor]:
    state = saved.get("state_dict", saved.get("model", saved.get("encoder", saved)))
    return {key.removeprefix("module."): value.detach() for key, value in state.items()}


def _from_torchvision(name: str) -> Pretrained:
    from torchvision.models import get_model_weights

    entry = get_model_weights(name)["IMAGENET1K_V1"]
    try:
        state = entry.get_state_dict(progress=False, check_hash=True, weights_only=True)
        return Pretrained(state, *IMAGENET, entry.url)
    except Exception as error:
        if name != "resnet18":
            raise
        failure = _first_line(error)
    try:
        return Pretrained(resnet18_copy.download(), *IMAGENET, resnet18_copy.source())
    except Exception as error:
        copy = f"nor can their copy, {resnet18_copy.REPOSITORY}: {_first_line(error)}"
        raise OSError(f"{failure}; {copy}") from None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0]


def _read_file(file: Path, network: NetworkSettings) -> Pretrained:
    if not file.is_file():
        raise unavailable(network, "there is no such file")
    state: Any
    try:
        if file.suffix.lower() == ".safetensors":
            state = load_file(file)
        else:  # weights_only: tensors are read, and no code in the file is run
            state = torch.load(file, map_location="cpu", weights_only=True)
        state = _tensors_in(state)
    except Exception:  # a file of any other kind can fail in any way
        state = {}
    if not state:
        raise UserError(
            f"{file} holds no plain weights. Save them with `torch.save(model.state_dict(), path)` "
            "or as .safetensors."
        )
    return Pretrained(state, *network.normalisation())
