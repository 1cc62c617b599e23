"""3 x 3 convolutions with a quarter of the multiplications, for training on a CPU.

This is F(4 x 4, 3 x 3) of Lavin and Gray 2016, "Fast Algorithms for Convolutional Neural
Networks": a 6 x 6 tile d and a filter g give 4 x 4 outputs, A^T [(G g G^T) * (B^T d B)] A. It is
the same function but for rounding. cuDNN has it built in; PyTorch's CPU library does not.
"""

from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from epidg.training.speed import dense

MIN_TILES = 48  # with fewer, the filters' transform costs more than the products save
MAX_BYTES = 100_000_000  # of a layer's tiles, which are kept for the backward pass
PIXELS = 6 * 224**2  # for each source in a micro-batch. With 4, Epi-FCR is slower and smaller.


def pays(device: torch.device, precision: str, wanted: str = "auto") -> bool:
    """Return True if Winograd's convolutions should be used: only in float32 on a CPU.

    `wanted` is the study's setting. The algorithm is made of matrix products, so "auto" uses it
    only on the x86 processors where PyTorch's products run at full speed.
    """
    if wanted == "false" or device.type != "cpu" or precision != "float32":
        return False
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return wanted == "true" or (is_x86 and not dense.onednn_is_faster())


def suits(x: Tensor) -> bool:
    """Return True if this batch has enough tiles to gain, and not so many that they fill memory."""
    if torch.is_autocast_enabled("cpu"):  # the transforms need all of float32's digits
        return False
    count, channels, height, width = x.shape
    tiles = count * ceil(height / 4) * ceil(width / 4)
    return MIN_TILES <= tiles <= MAX_BYTES / (36 * 4 * channels)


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
