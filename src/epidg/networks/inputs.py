"""Stored samples as the floats that a network takes. This runs per batch, on the device."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn


class ImageInput(nn.Module):
    """N x H x W x 3 bytes to normalised N x 3 x H x W."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        x = images.permute(0, 3, 1, 2)  # channels-last in memory, which convolutions prefer
        if x.device.type == "mps":  # except there, where its backward pass is unreliable
            x = x.contiguous()
        return (x.float() - self.mean) / self.std


class RowInput(nn.Module):
    """Feature rows, scaled by statistics of the sources' training rows alone."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int, scaling: str) -> None:
        super().__init__()
        self.scaling = scaling
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def forward(self, rows: Tensor) -> Tensor:
        return (self._mapped(rows) - self.mean) / self.std

    def fit(self, chunks: Iterable[np.ndarray]) -> None:
        if self.scaling == "none":
            return
        count, total, squares, origin = 0, torch.zeros(()), torch.zeros(()), None
        for chunk in chunks:
            rows = self._mapped(torch.from_numpy(chunk)).double()
            origin = rows[0] if origin is None else origin  # keeps large offsets out of the sums
            rows = rows - origin
            count, total, squares = (
                count + len(rows),
                total + rows.sum(0),
                squares + rows.pow(2).sum(0),
            )
        assert origin is not None
        std = (squares / count - (total / count) ** 2).clamp(min=0).sqrt()
        self.mean.copy_(origin + total / count)
        self.std.copy_(torch.where(std > 1e-12, std, 1.0))

    def _mapped(self, rows: Tensor) -> Tensor:
        if self.scaling != "hellinger":
            return rows
        # For histograms: the square root of each bin's share.
        return rows.sign() * (rows.abs() / rows.abs().sum(1, keepdim=True).clamp(min=1e-12)).sqrt()
