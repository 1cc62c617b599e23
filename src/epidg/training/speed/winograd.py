"""3 x 3 convolutions with a quarter of the multiplications, for training on a CPU.

This is F(4 x 4, 3 x 3) of Lavin and Gray 2016, "Fast Algorithms for Convolutional Neural
Networks": a 6 x 6 tile d and a filter g give 4 x 4 outputs, A^T [(G g G^T) * (B^T d B)] A. It is
the same function but for rounding. cuDNN has it built in; PyTorch's CPU library does not.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

MIN_CHANNELS = 64  # with fewer, the tiles cost more than the products save
MIN_TILES = 48  # and with fewer of these, the filters' transform does
MAX_BYTES = 100_000_000  # of a layer's tiles, which are kept for the backward pass
PIXELS = 6 * 224**2  # for each source in a micro-batch. With 4, Epi-FCR is slower and smaller.


def pays(device: torch.device, precision: str, wanted: str = "auto") -> bool:
    """Return True if Winograd's convolutions should be used: only in float32 on a CPU.

    `wanted` is the study's setting. "auto" uses them with AVX2, because with AVX-512 the plain
    convolution is faster: see docs/speed.md.
    """
    if wanted == "false" or device.type != "cpu" or precision != "float32":
        return False
    return wanted == "true" or torch.backends.cpu.get_cpu_capability() == "AVX2"


def speed_up(model: nn.Module) -> None:
    """Switch the model's suitable 3 x 3 convolutions to Winograd's algorithm, in place.

    The parameters and their names stay as they are, so the model's file does too.
    """
    for layer in model.modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.__class__ = _Conv2d


def _suits(layer: nn.Conv2d) -> bool:
    """Return True for a plain 3 x 3 convolution of stride and padding 1, with enough channels."""
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
    wide = min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
    return (
        wide and layer.padding_mode == "zeros" and geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
    )


class _Conv2d(nn.Conv2d):
    """A convolution that uses Winograd's algorithm while it is being trained."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve by Winograd's algorithm if training on a suitable input, or else as usual."""
        tiles = len(input) * -(-input.shape[-2] // 4) * -(-input.shape[-1] // 4)
        # Most of the gain is in the backward pass. Without one, give the same bytes as scoring.
        learning = torch.is_grad_enabled() and weight.requires_grad
        rounded = torch.is_autocast_enabled("cpu")  # the transforms need all of float32's digits
        suitable = MIN_TILES <= tiles <= MAX_BYTES / (36 * 4 * self.in_channels)
        if not learning or rounded or input.dim() != 4 or not suitable:
            plain: Tensor = super()._conv_forward(input, weight, bias)
            return plain
        output = convolve(input, weight)
        return output if bias is None else output + bias.view(-1, 1, 1)


def _matrices() -> list[Tensor]:
    """Return Winograd's transforms A^T, G and B^T, as matrices for flattened tiles.

    They interpolate at 0, 1, -1, 0.5 and -2, which rounds less than the paper's 2 and -2.
    """

    def powers(count: int) -> np.ndarray:
        """Return the first `count` powers of each interpolation point, and a row for infinity."""
        return np.vstack(
            [np.vander([0, 1, -1, 0.5, -2], count, increasing=True), np.eye(count)[-1]]
        )

    sides = powers(4).T, powers(3), np.linalg.inv(powers(6)).T
    return [torch.from_numpy(np.kron(side, side)) for side in sides]


_MATRICES = _matrices()


def convolve(x: Tensor, filters: Tensor) -> Tensor:
    """Return `conv2d(x, filters, padding=1)` for 3 x 3 filters, by Winograd's algorithm."""
    count, channels, height, width = x.shape
    a, g, b = (matrix.to(x) for matrix in _MATRICES)
    tiles = _Tiles.apply(x.permute(0, 2, 3, 1))
    rows, columns = tiles.shape[1:3]
    d = tiles.view(-1, 36, channels)
    v = b.expand(len(d), -1, -1).bmm(d)
    u = (g @ filters.permute(2, 3, 1, 0).reshape(9, -1)).view(36, channels, -1)
    m = v.transpose(0, 1).bmm(u).transpose(0, 1)
    y = a.expand(len(d), -1, -1).bmm(m).view(count, rows, columns, 4, 4, -1)
    y = y.transpose(2, 3).reshape(count, 4 * rows, 4 * columns, -1)
    return y[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def _windows(padded: Tensor) -> Tensor:
    """View padded N x H x W x C images as 6 x 6 tiles, at a stride of 4."""
    return padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(0, 1, 2, 4, 5, 3)


class _Tiles(torch.autograd.Function):
    """Cuts N x H x W x C images into overlapping tiles: N x rows x columns x 6 x 6 x C.

    It has a backward pass of its own, because that of `unfold` is slow.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        """Pad the images with zeros, and return their 6 x 6 tiles at a stride of 4."""
        height, width = x.shape[1:3]
        return _windows(pad(x, (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))).contiguous()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        """Remember the input's shape for the backward pass."""
        ctx.shape = inputs[0].shape

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        """Return the forward derivative, which is the tiles of the tangent, as tiling is linear."""
        return _Tiles.forward(*tangents)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        """Return the input's gradient, by adding up the gradients of the overlapping tiles."""
        [tiles], (count, height, width, channels) = gradients, ctx.shape
        rows, columns = tiles.shape[1:3]
        total = tiles.new_zeros(count, rows + 1, 4, columns + 1, 4, channels)
        # A tile's last two rows and columns lie in the next block of 4 x 4.
        for down in (0, 1):
            for right in (0, 1):
                part = tiles[:, :, :, 4 * down : 4 * down + 4, 4 * right : 4 * right + 4]
                blocks = total.transpose(2, 3)[:, down : down + rows, right : right + columns]
                blocks[:, :, :, : part.shape[3], : part.shape[4]].add_(part)
        return total.view(count, 4 * rows + 4, -1, channels)[:, 1 : height + 1, 1 : width + 1]
