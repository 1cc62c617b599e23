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
    """Build an MLP with one hidden layer and a ReLU."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def on_rows(head: nn.Module, factory: Factory) -> Network:
    """Build a network that flattens its input and passes it to `head`, its only classifier."""
    network = Network({"flatten": nn.Flatten()}, math.prod(factory.shape), [])
    network.heads.append(head)
    return network


class Reconstructed(nn.Module):
    """Computes the target that an autoencoder must reconstruct, as one row for each sample.

    If the network takes rows, the target is the flattened input. Otherwise it is the features of
    the network before training. That is our choice: a decoder for an ImageNet network's pixels
    would be a project of its own, and neither DSN's nor MMD-AAE's paper describes one.
    """

    def __init__(self, factory: Factory) -> None:
        """Keep a frozen copy of the untrained extractor, or only a flattening layer for rows."""
        super().__init__()
        self.fixed: nn.Module
        if factory.is_flat:
            self.fixed = nn.Flatten()
            self.width = math.prod(factory.shape)
        else:
            initial = factory.network()
            self.fixed = initial.extractor.eval().requires_grad_(False)
            self.width = initial.width

    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        """Return what an autoencoder must reconstruct for each sample, without gradient.

        That is the flattened input, or its features from the network as it was before training.
        """
        rows: Tensor = self.fixed(x)
        return rows

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode, whatever `mode` is, so that the target never changes."""
        return super().train(False)


class OnPixels(nn.Module):
    """Applies a function for images in [-1, 1] to a network's normalised input."""

    scale: Tensor
    shift: Tensor

    def __init__(self, factory: Factory) -> None:
        """Work out the scale and shift that take the network's input to [-1, 1]."""
        super().__init__()
        mean, std = factory.settings.pixel_scaling(factory.pretrained)
        self.register_buffer("scale", 2 * torch.tensor(std).view(3, 1, 1))
        self.register_buffer("shift", 2 * torch.tensor(mean).view(3, 1, 1) - 1)

    def forward(self, change: Callable[..., Tensor], x: Tensor, *arguments: object) -> Tensor:
        """Rescale `x` to [-1, 1], call `change(x, *arguments)`, and normalise the result again."""
        return (change(x * self.scale + self.shift, *arguments) - self.shift) / self.scale


class Fitted(nn.Module):
    """A module whose tensors' shapes depend on the data that it was fitted to."""

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        """Resize each tensor to its saved shape, and then load the state as usual."""
        for name, tensor in (*self.named_parameters(), *self.named_buffers()):
            tensor.data = tensor.new_empty(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *rest)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return the matrix of squared Euclidean distances between the rows of `a` and of `b`.

    It is never computed in bfloat16, where the subtraction would leave only rounding noise.
    """
    with torch.autocast(a.device.type, enabled=False):
        a, b = (rows.float() if rows.dtype == torch.bfloat16 else rows for rows in (a, b))
        return (a.pow(2).sum(1, keepdim=True) + b.pow(2).sum(1) - 2 * a @ b.T).clamp(min=0)


def pooled_rows(batches: list[Batch]) -> tuple[np.ndarray, np.ndarray]:
    """Join all batches into NumPy arrays of flattened samples and labels, for scikit-learn."""
    x = torch.cat([batch.x for batch in batches]).cpu()
    y = torch.cat([batch.y for batch in batches]).cpu()
    return x.flatten(1).numpy(), y.numpy()
