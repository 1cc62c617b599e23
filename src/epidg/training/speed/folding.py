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
    """A convolution and the frozen batch norm after it, computed as one convolution."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        """Keep the two layers. Nothing is folded yet."""
        self.convolution, self.norm = convolution, norm
        self.kept: list[Tensor] = []  # folded once for all micro-batches. They collect gradients.
        self._kept_of: list[int] = []

    def forward(self, x: Tensor) -> Tensor:
        """Return the result of both layers, from one convolution with the folded filters."""
        # A method may have swapped the parameters for a call, as `constant` does.
        is_kept = self.kept and self._kept_of == list(map(id, self.parameters()))
        filters, bias = self.kept if is_kept else self._folded()
        output: Tensor = self.convolution._conv_forward(x, filters, bias)
        return output

    def keep(self) -> None:
        """Fold once, and keep the filters and the bias as tensors that collect gradients."""
        with torch.no_grad():
            self.kept = [tensor.requires_grad_() for tensor in self._folded()]
        self._kept_of = list(map(id, self.parameters()))

    def pass_gradients_on(self) -> None:
        """Backpropagate the kept tensors' gradients into the real parameters, and drop them."""
        gradients, self.kept = [tensor.grad for tensor in self.kept], []
        if gradients and gradients[0] is not None:
            torch.autograd.backward(self._folded(), gradients)

    def parameters(self) -> list[Tensor]:
        """Return the convolution's weight, and the batch norm's scale and shift."""
        return [self.convolution.weight, self.norm.weight, self.norm.bias]

    def _folded(self) -> list[Tensor]:
        """Return the filters and the bias of the one convolution that equals both layers."""
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        filters = self.convolution.weight * scale.view(-1, 1, 1, 1)
        return [filters, norm.bias - norm.running_mean * scale]


def pairs_in(model: nn.Module) -> list[Pair]:
    """Return each convolution of the model that a frozen batch norm follows, as a Pair.

    Only sequences and torchvision's residual blocks are searched, where we know the layers' order.
    """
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
    """Within this block, compute each pair of convolution and batch norm as one convolution.

    `learning` has the parameters that are being trained. It yields the folded tensors, which the
    backward passes must reach too. At the end their gradients go on to the real parameters.
    """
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
    """Return `x`. This replaces the `forward` of a batch norm that has been folded."""
    return x
