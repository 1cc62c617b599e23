"""Get pretrained weights once, into the project, where offline compute nodes can read them."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from epidg.core.files import FORMAT, atomic, parse_json, remove, share_like_its_folder, sole_writer
from epidg.core.progress import Progress, silent
from epidg.core.text import slug
from epidg.errors import DownloadFailed, Unavailable
from epidg.networks import weight_files
from epidg.networks.hub import Timm
from epidg.networks.network import NetworkSettings, Pretrained
from epidg.networks.vision import Torchvision
from epidg.project import PRETRAINED, user_path

_ON_THE_HUB = ("timm/", "facebook/dinov2-")


def local_file(network: NetworkSettings) -> Path | None:
    """Return the path of the network's weights if they are a user's file, and else None."""
    named = network.weights in ("none", "torchvision") or network.weights.startswith(_ON_THE_HUB)
    return None if named else user_path(network.weights)


def path_of(network: NetworkSettings, name: str) -> Path | None:
    """Return where the project keeps these pretrained weights, or None if `name` is "none".

    `name` is the weights' name, or a local file's digest.
    """
    return None if name == "none" else PRETRAINED / f"{network.name}-{slug(name, 150)}.safetensors"


def fetch(network: NetworkSettings, path: Path, progress: Progress = silent) -> None:
    """Read or download a network's weights, check that they fit it, and store them at `path`."""
    with sole_writer(path):
        if path.exists():
            return
        downloads = path.with_name(f".{path.name}.downloads")
        weights = _read_or_download(network, downloads, progress)
        remove(downloads)
        state = weight_files.fit_to(network, weights.state)
        state = {key: value.contiguous().clone() for key, value in state.items()}
        metadata = json.dumps(
            {"format": FORMAT, "mean": weights.mean, "std": weights.std, "source": weights.source}
        )
        with atomic(path) as partial:
            save_file(state, partial, {"epidg": metadata})
            share_like_its_folder(partial)


def load(path: Path | None) -> Pretrained:
    """Read the pretrained weights that `fetch` stored at `path`. None gives no weights."""
    return _load(path.resolve(), path.stat().st_mtime_ns) if path else Pretrained()


@lru_cache(maxsize=1)  # the runs of one job mostly share their weights
def _load(path: Path, _: int) -> Pretrained:
    """Read stored pretrained weights. The second argument, their date, is for the cache's key."""
    with safe_open(path, "pt") as file:
        metadata = parse_json(file.metadata()["epidg"], path)
    return Pretrained(
        load_file(path), metadata["mean"], metadata["std"], metadata.get("source", "")
    )


def no_such_file(network: NetworkSettings) -> Unavailable:
    """Return the error for a file of weights that does not exist, with the alternatives."""
    return Unavailable(
        f"The {network.name} weights '{network.weights}' are missing: there is no such file. "
        f"{_alternatives(network)}"
    )


def was_once_ignored(network: NetworkSettings, file: Path) -> bool:
    """Return True if earlier releases of epidg failed to load all of this weights file.

    They left some tensors random, so their runs with this file must not be reused. This happened
    for timm's networks and a user's own, if the file's keys did not fit as they were.
    """
    if not (isinstance(network, Timm) or network.code):
        return False
    with suppress(Exception):  # with any other error no run has started, and `fetch` reports it
        try:
            weight_files.check(network, weight_files.read(file))
        except weight_files.WrongWeights:
            return True
    return False


def _read_or_download(network: NetworkSettings, downloads: Path, progress: Progress) -> Pretrained:
    """Read the network's weights from a user's file, or download them into `downloads`."""
    if file := local_file(network):
        if not file.is_file():
            raise no_such_file(network)
        return Pretrained(weight_files.read(file), *network.normalisation())

    from epidg.networks.pretrained.publishers import download_weights  # gdown is slow to import

    try:
        return download_weights(network, downloads, progress)
    except DownloadFailed as tried:
        raise DownloadFailed(
            f"The {network.name} weights '{network.weights}' could not be downloaded. Tried:\n"
            f"{tried}\nRun the same command again later, or take other weights. "
            + _alternatives(network)
        ) from None


def _alternatives(network: NetworkSettings) -> str:
    """Return advice for an error message, on which other `weights:` the study could use."""
    hubs = ["torchvision", network.timm_weights] if isinstance(network, Torchvision) else []
    options = [*hubs, "path/to/file.pth", "none"]
    others = [f"`{option}`" for option in options if option and option != network.weights]
    return (
        f"Under `network:` in the study, set `weights:` to {', '.join(others[:-1])} or "
        f"{others[-1]} (untrained). The table will name the weights."
    )
