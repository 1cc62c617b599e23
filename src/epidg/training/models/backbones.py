"""A frozen backbone is stored once for a study, as `weights/backbones/<hash>.safetensors`.

A run's own file then holds only what it has trained, and names that hash. A model that leaves the
project is made whole, with the backbone's tensors inside.
"""

import hashlib
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from epidg.core.files import atomic, parse_json
from epidg.errors import UserError

FOLDER = "backbones"
PREFIX = "backbone."  # of its tensors' names


def store(state: dict[str, Tensor], weights_folder: Path) -> str:
    """Save a backbone's tensors under `weights_folder` unless they are there. Return their hash."""
    content = save(state)
    name = _hash(content)
    file = weights_folder / FOLDER / f"{name}.safetensors"
    if not (file.exists() and file.stat().st_size == len(content)):
        with atomic(file) as partial:
            partial.write_bytes(content)
    return name


def file_for(model: Path) -> Path | None:
    """Return the path of the separate backbone file that a model needs, or None if it has none."""
    header, names = _header(model)
    name = parse_json(header["epidg"], model).get("backbone") if "epidg" in header else None
    if not name or any(key.startswith(PREFIX) for key in names):
        return None
    # A run's file is weights/<method>/<sources>/<seed>.safetensors.
    return model.resolve().parent.parent.parent / FOLDER / f"{Path(name).name}.safetensors"


def tensors_for(model: Path) -> dict[str, Tensor]:
    """Load the tensors of a model's separate backbone file. Return {} if it has no such file.

    Raise UserError if that file is missing or damaged.
    """
    if not (file := file_for(model)):
        return {}
    content = file.read_bytes() if file.exists() else b""
    if _hash(content) != file.stem:
        raise UserError(
            f"{model} holds only what its run has trained, and its frozen backbone {file} is "
            "missing or damaged. To take a model out of its project, use "
            "`epidg export MODEL -o NAME.safetensors`."
        )
    return load(content)


def separate(state: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Split a model's tensors into two dicts: those outside its backbone, and the backbone's."""
    backbone = {name: tensor for name, tensor in state.items() if name.startswith(PREFIX)}
    return {name: tensor for name, tensor in state.items() if name not in backbone}, backbone


def hash_of(backbone: dict[str, Tensor]) -> str:
    """Return the hash that names the file of a backbone with these tensors."""
    return _hash(save(backbone))


def _header(model: Path) -> tuple[dict[str, str], list[str]]:
    """Return a model file's metadata and its tensors' names. Both are empty if it is damaged."""
    try:
        with safe_open(model, "pt") as file:
            return file.metadata() or {}, file.keys()
    except SafetensorError:  # its digest will show the damage
        return {}, []


def _hash(content: bytes) -> str:
    """Return the first 16 hex digits of the content's SHA-256."""
    return hashlib.sha256(content).hexdigest()[:16]
