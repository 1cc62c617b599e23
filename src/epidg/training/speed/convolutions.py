"""Compute a network's 3 x 3 convolutions with fewer multiplications while it trains on a CPU.

A tiny feature map goes through one matrix product, and a larger one may use Winograd's algorithm.
Both give the same function as PyTorch's convolution, but for rounding.
"""

from itertools import product

import torch
from torch import Tensor, nn

from epidg.training.speed import winograd

MIN_CHANNELS = 64  # with fewer, rearranging the numbers costs more than the products save
MAX_POSITIONS = 4  # in a tiny map. At 2 x 2, five of a filter's nine weights meet only padding.
MIN_IMAGES = 32  # The matrix is built anew for each batch, so a smaller batch gains less.


def speed_up(model: nn.Module, with_winograd: bool) -> None:
    """Switch the model's suitable 3 x 3 convolutions to the faster ways, in place.

    The parameters and their names stay as they are, so the model's file does too.
    """
    for layer in model.modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.__class__ = _Conv2d
            vars(layer)["with_winograd"] = with_winograd


def _suits(layer: nn.Conv2d) -> bool:
    """Return True for a plain 3 x 3 convolution of stride and padding 1, with enough channels."""
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
    wide = min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
    return (
        wide and layer.padding_mode == "zeros" and geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
    )


class _Conv2d(nn.Conv2d):
    """A convolution that takes the fastest way for its input while it is being trained."""

    with_winograd: bool

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve by a matrix product or Winograd's algorithm if that pays, or else as usual."""
        # Most of the gain is in the backward pass. Without one, give the same bytes as scoring.
        may_change = torch.is_grad_enabled() and weight.requires_grad and input.dim() == 4
        if may_change and _is_tiny(input):
            output = as_product(input, weight)
        elif may_change and self.with_winograd and winograd.suits(input):
            output = winograd.convolve(input, weight)
        else:
            plain: Tensor = super()._conv_forward(input, weight, bias)
            return plain
        return output if bias is None else output + bias.to(output.dtype).view(-1, 1, 1)


def _is_tiny(x: Tensor) -> bool:
    """Return True for a batch of enough feature maps that have only a few positions each."""
    count, _, height, width = x.shape
    return height * width <= MAX_POSITIONS and count >= MIN_IMAGES


def as_product(x: Tensor, filters: Tensor) -> Tensor:
    """Return `conv2d(x, filters, padding=1)` for 3 x 3 filters, as one linear layer.

    Its matrix links each position of the input to each of the output, and so leaves out the
    multiplications by the padding's zeros.
    """
    count, channels, height, width = x.shape
    weights = filters.permute(0, 2, 3, 1).reshape(len(filters), 9, channels)
    links = _links(height, width).to(weights).expand(len(filters), -1, -1)
    matrix = links.bmm(weights).view(-1, height * width * channels)
    y = nn.functional.linear(x.permute(0, 2, 3, 1).reshape(count, -1), matrix)
    return y.view(count, -1, height, width).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def _links(height: int, width: int) -> Tensor:
    """Say which of a filter's nine weights links each output position to each input position.

    There is a row for each such pair. It holds a single 1, or none if they are not neighbours.
    """
    positions = list(product(range(height), range(width)))
    offsets = list(product((-1, 0, 1), repeat=2))
    return torch.tensor(
        [
            [(in_row - row, in_column - column) == offset for offset in offsets]
            for (row, column), (in_row, in_column) in product(positions, repeat=2)
        ]
    )
