"""Modules that several methods use."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from epidg.methods.method import Batch
from epidg.networks.factory import Factory
from epidg.networks.network import Network

NEVER = -1e4  # the logit of a class that no training row has


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def on_rows(head: nn.Module, factory: Factory) -> Network:
    """Return a network that only flattens its input, and leaves the rest to a fitted head."""
    network = Network({"flatten": nn.Flatten()}, math.prod(factory.shape), [])
    network.heads.append(head)
    return network


class Reconstructed(nn.Module):
    """What an autoencoder must rebuild: the input, if the network takes it as a row.

    Otherwise it is the features of the network before training. That is our choice: a decoder for
    an ImageNet network's pixels would be a project of its own, and neither paper describes one.
    """

    def __init__(self, factory: Factory) -> None:
        super().__init__()
        initial = None if factory.is_flat else factory.network()
        self.fixed = initial.extractor.eval().requires_grad_(False) if initial else nn.Flatten()
        self.width = initial.width if initial else math.prod(factory.shape)

    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        rows: Tensor = self.fixed(x)
        return rows

    def train(self, mode: bool = True) -> Self:
        return super().train(False)


class OnPixels(nn.Module):
    """Changes a network's input as an image in [-1, 1], whatever its normalisation is."""

    scale: Tensor
    shift: Tensor

    def __init__(self, factory: Factory) -> None:
        super().__init__()
        mean, std = factory.settings.pixel_scaling(factory.pretrained)
        self.register_buffer("scale", 2 * torch.tensor(std).view(3, 1, 1))
        self.register_buffer("shift", 2 * torch.tensor(mean).view(3, 1, 1) - 1)

    def forward(self, change: Callable[..., Tensor], x: Tensor, *arguments: object) -> Tensor:
        return (change(x * self.scale + self.shift, *arguments) - self.shift) / self.scale


class Fitted(nn.Module):
    """A module whose tensors get their sizes from the data, and so from a file when loaded."""

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        for name, tensor in (*self.named_parameters(), *self.named_buffers()):
            tensor.data = tensor.new_empty(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *rest)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Between every row of `a` and every row of `b`. In bfloat16 this would cancel to noise."""
    with torch.autocast(a.device.type, enabled=False):
        a, b = (rows.float() if rows.dtype == torch.bfloat16 else rows for rows in (a, b))
        return (a.pow(2).sum(1, keepdim=True) + b.pow(2).sum(1) - 2 * a @ b.T).clamp(min=0)


def pooled_rows(batches: list[Batch]) -> tuple[np.ndarray, np.ndarray]:
    """All sources' samples and labels, for scikit-learn."""
    x, y = (torch.cat(column).cpu() for column in zip(*batches, strict=True))
    return x.flatten(1).numpy(), y.numpy()
