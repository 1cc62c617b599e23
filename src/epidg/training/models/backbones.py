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
    """Write a backbone unless the folder has it already, and return its hash."""
    content = save(state)
    name = _hash(content)
    file = weights_folder / FOLDER / f"{name}.safetensors"
    if not (file.exists() and file.stat().st_size == len(content)):
        with atomic(file) as partial:
            partial.write_bytes(content)
    return name


def file_for(model: Path) -> Path | None:
    """Return where a model's backbone belongs, or None if the model is whole without it."""
    header, names = _header(model)
    name = parse_json(header["epidg"], model).get("backbone") if "epidg" in header else None
    if not name or any(key.startswith(PREFIX) for key in names):
        return None
    # A run's file is weights/<method>/<sources>/<seed>.safetensors.
    return model.resolve().parent.parent.parent / FOLDER / f"{Path(name).name}.safetensors"


def tensors_for(model: Path) -> dict[str, Tensor]:
    """Return the tensors that a model's own file lacks."""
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
    """Return a model's other tensors, and those of its backbone."""
    backbone = {name: tensor for name, tensor in state.items() if name.startswith(PREFIX)}
    return {name: tensor for name, tensor in state.items() if name not in backbone}, backbone


def hash_of(backbone: dict[str, Tensor]) -> str:
    return _hash(save(backbone))


def _header(model: Path) -> tuple[dict[str, str], list[str]]:
    try:
        with safe_open(model, "pt") as file:
            return file.metadata() or {}, file.keys()
    except SafetensorError:  # its digest will show the damage
        return {}, []


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
