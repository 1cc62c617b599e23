"""Get pretrained weights once, into the project, where offline compute nodes can read them."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from epidg.core.files import FORMAT, atomic, parse_json, sole_writer
from epidg.core.text import slug
from epidg.errors import Unavailable, UserError
from epidg.networks import resnet18_copy
from epidg.networks.network import NetworkSettings, Pretrained
from epidg.networks.vision import Torchvision
from epidg.project import PRETRAINED, user_path

IMAGENET = NetworkSettings(name="").normalisation()
_ON_THE_HUB = ("timm/", "facebook/dinov2-")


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
            partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private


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
    hubs = ["torchvision", network.timm_weights] if isinstance(network, Torchvision) else []
    options = [*hubs, "path/to/file.pth", "none"]
    others = [f"`{option}`" for option in options if option and option != network.weights]
    return Unavailable(
        f"The {network.name} weights '{network.weights}' cannot be had: {reason.rstrip('.')}. "
        f"Under `network:` in the study, set `weights:` to {', '.join(others[:-1])} or "
        f"{others[-1]} (untrained). The table will name the weights."
    )


def _download(network: NetworkSettings) -> Pretrained:
    try:
        if network.weights == "torchvision":
            return _from_torchvision(network.name)
        if network.weights.startswith("timm/") and (found := _timms_from_elsewhere(network)):
            return found
        from huggingface_hub import hf_hub_download

        state = load_file(hf_hub_download(network.weights, "model.safetensors"))
        source = f"{network.weights} on Hugging Face"
        if not network.weights.startswith("timm/"):
            return Pretrained(state, *network.normalisation(), source)
        config = json.loads(Path(hf_hub_download(network.weights, "config.json")).read_text())
        published = config["pretrained_cfg"]
        return Pretrained(state, published["mean"], published["std"], source)
    except Exception as error:  # two HTTP clients and a checksum, each with errors of its own
        raise unavailable(network, _first_line(error)) from None


def _timms_from_elsewhere(network: NetworkSettings) -> Pretrained | None:
    """Some of timm's pretrained models are not at `timm/<name>`. Its configuration says where."""
    import timm

    name = network.weights.removeprefix("timm/")
    config = timm.get_pretrained_cfg(name) if name in timm.list_pretrained() else None
    if config is None or config.hf_hub_id == network.weights:
        return None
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
