"""Download pretrained weights from torchvision or Hugging Face, in the same way as datasets."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch

from epidg.core.progress import Progress
from epidg.data.download.files import download, headers_of
from epidg.data.download.source import Source
from epidg.errors import DownloadFailed
from epidg.networks import weight_files
from epidg.networks.network import NetworkSettings, Pretrained

# The commit, and the sha256 of model.safetensors, of the repositories that epidg itself names.
# Of others, a record says which commit it has used.
PINNED = {
    "facebook/dinov2-small": (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "timm/resnet18.tv_in1k": (
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "timm/resnet50.a1_in1k": (
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "timm/resnet50.tv_in1k": (
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
}
# timm publishes these of torchvision's IMAGENET1K_V1 weights again, under torchvision's own keys.
TORCHVISION_ON_THE_HUB = {"resnet18": "timm/resnet18.tv_in1k", "resnet50": "timm/resnet50.tv_in1k"}
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class HubFile:
    """A local copy of a file from Hugging Face, with the repository and commit it came from."""

    path: Path
    repository: str
    commit: str

    @property
    def source(self) -> str:
        """Where the file came from, in words for a run's record."""
        return f"{self.repository}@{self.commit} on Hugging Face"


def download_weights(network: NetworkSettings, folder: Path, progress: Progress) -> Pretrained:
    """Download the weights that a network names into `folder`, or raise DownloadFailed."""
    if network.weights == "torchvision":
        return _from_torchvision(network, folder, progress)
    if network.weights.startswith("timm/"):
        return _from_timm(network.weights, folder, progress)
    file = _weights_from_hub(network.weights, folder, progress)
    return Pretrained(weight_files.read(file.path), *network.normalisation(), file.source)


def _from_torchvision(network: NetworkSettings, folder: Path, progress: Progress) -> Pretrained:
    """Get torchvision's ImageNet weights, or their copy on Hugging Face if that download fails."""
    from torchvision.models import get_model_weights

    url = get_model_weights(network.name)["IMAGENET1K_V1"].url
    checksum = Path(url).stem.rpartition("-")[2]  # as in resnet18-f37072fd.pth
    try:
        path, source = _from_url(Source(url=url, sha256=checksum), folder, progress), url
    except DownloadFailed as first:
        if network.name not in TORCHVISION_ON_THE_HUB:
            raise
        try:
            file = _weights_from_hub(TORCHVISION_ON_THE_HUB[network.name], folder, progress)
        except DownloadFailed as second:
            raise DownloadFailed(f"{first}\n{second}") from None
        path, source = file.path, file.source
    imagenet = NetworkSettings(name="").normalisation()
    return Pretrained(weight_files.read(path), *imagenet, source)


def _from_timm(repository: str, folder: Path, progress: Progress) -> Pretrained:
    """Get a timm model's pretrained weights, and the normalisation that they were trained with.

    timm's configuration knows a model's default tag, and where its weights are.
    """
    import timm

    name = repository.removeprefix("timm/")
    is_listed = name in timm.list_pretrained() or name in timm.list_models()
    if is_listed and (config := timm.get_pretrained_cfg(name)):
        if not (config.hf_hub_id or config.url):
            raise DownloadFailed(f"  {repository}: timm has no pretrained weights for it")
        if not config.hf_hub_id:
            path = _from_url(Source(url=str(config.url)), folder, progress)
            return Pretrained(weight_files.read(path), config.mean, config.std, str(config.url))
        repository = config.hf_hub_id
        if not repository.startswith("timm/"):  # others' repositories have no config of timm's
            file = _weights_from_hub(repository, folder, progress)
            return Pretrained(weight_files.read(file.path), config.mean, config.std, file.source)

    file = _weights_from_hub(repository, folder, progress)
    path = _in_hub_cache(repository, file.commit, "config.json") or download(
        [Source(url=_hub_url(repository, file.commit, "config.json"))], folder, progress
    )
    published = json.loads(path.read_text())["pretrained_cfg"]
    return Pretrained(
        weight_files.read(file.path), published["mean"], published["std"], file.source
    )


def _from_url(source: Source, folder: Path, progress: Progress) -> Path:
    """Return the file's path in PyTorch's own cache, or else download it into `folder`."""
    cached = Path(torch.hub.get_dir(), "checkpoints", source.name)
    return cached if cached.is_file() else download([source], folder, progress)


def _weights_from_hub(repository: str, folder: Path, progress: Progress) -> HubFile:
    """Get a repository's weights from Hugging Face's own cache, or download them into `folder`.

    Hugging Face's client is not used for the download, because it deletes a partial file.
    """
    revision, checksum = PINNED.get(repository, ("main", ""))
    for name in _WEIGHTS_FILES:
        if cached := _in_hub_cache(repository, revision, name):
            return HubFile(cached, repository, cached.parent.name)  # a folder for each commit

    name = _WEIGHTS_FILES[0]
    if repository not in PINNED:
        name, revision, checksum = _latest_weights(repository, progress)
    source = Source(url=_hub_url(repository, revision, name), sha256=checksum)
    return HubFile(download([source], folder / revision, progress), repository, revision)


def _latest_weights(repository: str, progress: Progress) -> tuple[str, str, str]:
    """Ask the hub for the name of a repository's weights, its latest commit, and their sha256."""
    try:
        for name in _WEIGHTS_FILES:
            if headers := headers_of(_hub_url(repository, "main", name), progress):
                commit = Path(headers.get("X-Repo-Commit", "main")).name
                tag = headers.get("X-Linked-Etag", headers.get("ETag", "")).strip('"')
                return name, commit, tag if len(tag) == 64 else ""  # a small file's is no sha256
    except DownloadFailed as error:
        raise DownloadFailed(
            f"{error}. If it needs a login, `hf download {repository}` puts it where epidg looks"
        ) from None
    raise DownloadFailed(f"  {repository}: Hugging Face has no such weights")


def _in_hub_cache(repository: str, revision: str, name: str) -> Path | None:
    """Return a file's path in Hugging Face's local cache, or None if it is not there."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def _hub_url(repository: str, revision: str, name: str) -> str:
    """Return a file's address on the hub, or raise DownloadFailed in its offline mode."""
    from huggingface_hub import constants

    url = f"{constants.ENDPOINT}/{repository}/resolve/{revision}/{name}"
    if constants.HF_HUB_OFFLINE:
        raise DownloadFailed(f"  {url}: not tried, because HF_HUB_OFFLINE is set")
    return url
