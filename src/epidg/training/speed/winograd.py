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
    """It gains with AVX2. With AVX-512 the plain convolution is faster: see docs/speed.md."""
    if wanted == "false" or device.type != "cpu" or precision != "float32":
        return False
    return wanted == "true" or torch.backends.cpu.get_cpu_capability() == "AVX2"


def speed_up(model: nn.Module) -> None:
    """Parameters and their names stay as they are, so the model's file does too."""
    for layer in model.modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.__class__ = _Conv2d


def _suits(layer: nn.Conv2d) -> bool:
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
    wide = min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
    return wide and layer.padding_mode == "zeros" and geometry == ((3, 3), *[(1, 1)] * 3, 1)


class _Conv2d(nn.Conv2d):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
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
    """A^T, G and B^T, for flattened tiles. These points round less than the paper's 2 and -2."""

    def powers(count: int) -> np.ndarray:  # of each point, and of infinity
        return np.vstack(
            [np.vander([0, 1, -1, 0.5, -2], count, increasing=True), np.eye(count)[-1]]
        )

    sides = powers(4).T, powers(3), np.linalg.inv(powers(6)).T
    return [torch.from_numpy(np.kron(side, side)) for side in sides]


_MATRICES = _matrices()


def convolve(x: Tensor, filters: Tensor) -> Tensor:
    """`conv2d(x, filters, padding=1)`."""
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
    return padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(0, 1, 2, 4, 5, 3)


class _Tiles(torch.autograd.Function):
    """N x H x W x C as N x rows x columns x 6 x 6 x C. `unfold`'s own backward pass is slow."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        height, width = x.shape[1:3]
        return _windows(pad(x, (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))).contiguous()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.shape = inputs[0].shape

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        return _Tiles.forward(*tangents)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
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
