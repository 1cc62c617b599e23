"""Fold each frozen batch norm into the convolution before it, while a gradient is computed.

A frozen batch norm only scales and shifts each channel, and so can the filters. That spares two
passes over the activations. The parameters stay separate, and get the same gradients.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn


class Pair:
    """A convolution and its batch norm."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        self.convolution, self.norm = convolution, norm
        self.kept: list[Tensor] = []  # folded once for all micro-batches. They collect gradients.
        self._kept_of: list[int] = []

    def forward(self, x: Tensor) -> Tensor:
        # A method may have swapped the parameters for a call, as `constant` does.
        is_kept = self.kept and self._kept_of == list(map(id, self.parameters()))
        filters, bias = self.kept if is_kept else self._folded()
        output: Tensor = self.convolution._conv_forward(x, filters, bias)
        return output

    def keep(self) -> None:
        with torch.no_grad():
            self.kept = [tensor.requires_grad_() for tensor in self._folded()]
        self._kept_of = list(map(id, self.parameters()))

    def pass_gradients_on(self) -> None:
        """Apply the chain rule from the folded filters to the parameters."""
        gradients, self.kept = [tensor.grad for tensor in self.kept], []
        if gradients and gradients[0] is not None:
            torch.autograd.backward(self._folded(), gradients)

    def parameters(self) -> list[Tensor]:
        return [self.convolution.weight, self.norm.weight, self.norm.bias]

    def _folded(self) -> list[Tensor]:
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        filters = self.convolution.weight * scale.view(-1, 1, 1, 1)
        return [filters, norm.bias - norm.running_mean * scale]


def pairs_in(model: nn.Module) -> list[Pair]:
    """Find them in sequences and in torchvision's residual blocks, where we know the order."""
    pairs = []
    for module in model.modules():
        if type(module) is nn.Sequential or type(module).__module__ == "torchvision.models.resnet":
            for first, second in pairwise(module.children()):
                if isinstance(first, nn.Conv2d) and type(second) is nn.BatchNorm2d:
                    is_frozen = not second.training and second.track_running_stats
                    if is_frozen and second.affine and first.bias is None:
                        pairs.append(Pair(first, second))
    return pairs


@contextmanager
def folded(pairs: list[Pair], learning: list[Tensor]) -> Iterator[list[Tensor]]:
    """Yield the tensors that the backward passes must reach, besides the `learning` parameters."""
    ids = set(map(id, learning))
    for pair in pairs:
        vars(pair.convolution)["forward"], vars(pair.norm)["forward"] = pair.forward, _unchanged
        if ids.issuperset(map(id, pair.parameters())):
            pair.keep()
    try:
        yield [tensor for pair in pairs for tensor in pair.kept]
    finally:
        for pair in pairs:
            del vars(pair.convolution)["forward"], vars(pair.norm)["forward"]
    for pair in pairs:
        pair.pass_gradients_on()


def _unchanged(x: Tensor) -> Tensor:
    return x
