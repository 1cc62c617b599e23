"""The bytes of a model's file: its tensors, its metadata as JSON, and a checksum of both."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save, save_file
from torch import Tensor

from epidg.core.files import FORMAT, Json, atomic, parse_json, sha256, share_like_its_folder
from epidg.errors import UserError
from epidg.training.models import backbones

State = dict[str, Tensor]

# Earlier releases stored a hash of each training sample under this name. Whoever tries every
# possible row can recover the rows from them, so they never leave the project.
_SAMPLE_HASHES = "hashes_of_the_sources"


class Damaged(UserError):
    """A model's file cannot be read, or does not match its checksum."""

    def __init__(self, path: Path) -> None:
        """Make the error that tells the user to restore the damaged model file at `path`."""
        super().__init__(f"{path}: this file is damaged. Restore it from a copy.")


def write(state: State, metadata: Json, path: Path) -> None:
    """Write a model's tensors and metadata to `path` atomically, with a checksum of both.

    A frozen backbone may be left out of `state`, if `metadata` has the backbone's hash.
    """
    stored = {"format": FORMAT, **metadata}
    stored["checksum"] = _checksum(state, stored)
    with atomic(path) as partial:
        # One key only: safetensors writes several in random order, and the bytes must repeat.
        save_file(state, partial, {"epidg": json.dumps(stored)})
        share_like_its_folder(partial)


def read(path: Path, with_backbone: bool = True) -> tuple[State, Json]:
    """Return a model's tensors and metadata, or raise `Damaged` if its checksum does not match.

    `with_backbone` includes a frozen backbone's tensors, even from their separate file. The files
    of earlier releases have no checksum.
    """
    header = _header(path)
    metadata = parse_json(header["epidg"], path)
    metadata.pop("checksum", None)
    state, stored = load_file(path), json.loads(header["epidg"])
    if "checksum" in stored and stored["checksum"] != _checksum(state, stored):
        raise Damaged(path)
    state.pop(_SAMPLE_HASHES, None)
    rest, backbone = backbones.separate(state)
    if not with_backbone:
        return rest, metadata
    if backbone and "backbone" in stored and backbones.hash_of(backbone) != stored["backbone"]:
        raise Damaged(path)
    return state | backbones.tensors_for(path), metadata


def metadata_of(path: Path) -> Json:
    """Return a model's metadata, without reading its tensors."""
    return parse_json(_header(path)["epidg"], path)


def has_sample_hashes(path: Path) -> bool:
    """Return True for a model of an earlier release that holds a hash of each training sample."""
    try:
        with safe_open(path, "pt") as file:
            return _SAMPLE_HASHES in file.keys()  # noqa: SIM118 (it is no dict)
    except SafetensorError:  # its digest will show the damage
        return False


def write_to_share(model: Path, output: Path) -> None:
    """Copy a model to `output`, with its backbone inside and without hashes of its samples.

    `output` may be the model's own path.
    """
    state, metadata = read(model)
    if has_sample_hashes(model):
        write(state, metadata | {"weights_sha256": digest(model)}, output)
        return
    with atomic(output) as partial:
        partial.write_bytes(save(state, _header(model)))


def digest(model: Path) -> str:
    """Return the SHA-256 of the file that the model's run wrote, which its record has too.

    `write_to_share` does not change it. A damaged model has another digest.
    """
    with suppress(SafetensorError, KeyError, UserError):
        metadata = metadata_of(model)
        if "weights_sha256" in metadata:  # the samples' hashes were dropped from it
            return str(read(model)[1]["weights_sha256"])
        if "backbone" in metadata and not backbones.file_for(model):
            read(model)  # which checks the backbone inside
            rest, _ = backbones.separate(load_file(model))
            return hashlib.sha256(save(rest, _header(model))).hexdigest()
    return sha256(model)


def _checksum(state: State, metadata: Json) -> str:
    """Return the SHA-256 of a model's metadata and tensors.

    A backbone that has a hash of its own is left out, since the file may or may not hold it.
    """
    if "backbone" in metadata:
        state, _ = backbones.separate(state)
    described = {key: value for key, value in metadata.items() if key != "checksum"}
    checksum = hashlib.sha256(json.dumps(described).encode())
    for name, tensor in sorted(state.items()):
        checksum.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        checksum.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def _header(path: Path) -> dict[str, str]:
    """Return the text metadata in the header of a .safetensors file."""
    with safe_open(path, "pt") as file:
        return file.metadata() or {}
