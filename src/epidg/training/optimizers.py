"""PyTorch's optimisers, fused into one pass over the weights where it offers that."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from epidg.core.files import Json
from epidg.training.settings import TrainSettings

_KINDS: dict[str, Callable[..., Optimizer]] = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
}


def optimizer_for(module: nn.Module, settings: TrainSettings, saved: Json | None) -> Optimizer:
    """Build the optimiser that `settings` names, for a module's trainable parameters.

    `saved` is its state from a checkpoint, which may have been written on another device.
    """
    parameters = [p for p in module.parameters() if p.requires_grad]
    options: Json = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    if settings.optimizer == "sgd":
        nesterov = settings.nesterov and settings.momentum > 0
        options |= {"momentum": settings.momentum, "nesterov": nesterov}
    if settings.optimizer in ("adam", "adamw"):
        options["betas"] = settings.betas
    sparse = any(getattr(layer, "sparse", False) is True for layer in module.modules())
    if settings.optimizer != "rmsprop":
        options["fused"] = (not sparse and all(map(_fusable, parameters))) or None
    optimizer = _KINDS[settings.optimizer](parameters, **options)
    if saved:
        groups = [group | options for group in saved["param_groups"]]
        optimizer.load_state_dict(saved | {"param_groups": groups})
    if options.get("fused"):
        for parameter in parameters:
            _prepare_fused_state(optimizer, parameter)
    return optimizer


def _fusable(parameter: Tensor) -> bool:
    """Return True if a fused optimiser can update it: it has dense floats, on a CPU or CUDA."""
    layouts = torch.contiguous_format, torch.channels_last
    dense = any(parameter.is_contiguous(memory_format=layout) for layout in layouts)
    return dense and parameter.is_floating_point() and parameter.device.type in ("cpu", "cuda")


def _prepare_fused_state(optimizer: Optimizer, parameter: Tensor) -> None:
    """Give a parameter's optimiser state the parameter's memory layout, and a momentum buffer.

    A fused step walks through raw memory, so the two layouts must match.
    """
    state = optimizer.state[parameter]
    for name, value in state.items():
        if name != "step" and value is not None:
            state[name] = torch.empty_like(parameter).copy_(value)
    # Fused SGD fails when one parameter gets its first gradient later than another.
    if optimizer.defaults.get("momentum") and state.get("momentum_buffer") is None:
        state["momentum_buffer"] = torch.zeros_like(parameter)
