"""Cut feature maps into windows, and put windows back together."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Windows:
    """Square windows of a side `size` that slide over a feature map by `stride`."""

    size: int
    stride: int

    def __post_init__(self) -> None:
        """Raise ValueError unless the stride is from 1 to the window's size."""
        if not 1 <= self.stride <= self.size:
            raise ValueError(
                f"`stride` is {self.stride}, but must be from 1 to `window` ({self.size}), or "
                "some positions would be in no window."
            )

    def unfold(self, x: Tensor) -> Tensor:
        """Cut N x C x H x W into windows, and return a row of C x size x size numbers for each.

        The map's edge is repeated where the last window would not fit.
        """
        height, width = self._covered(x.shape)
        if (height, width) != x.shape[2:]:
            x = functional.pad(x, (0, width - x.shape[3], 0, height - x.shape[2]), "replicate")
        windows = x.unfold(2, self.size, self.stride).unfold(3, self.size, self.stride)
        return windows.permute(0, 2, 3, 1, 4, 5).reshape(-1, x.shape[1] * self.size**2)

    def fold(self, rows: Tensor, shape: Sequence[int]) -> Tensor:
        """Put rows from `unfold` back into feature maps of `shape`, averaging any overlap."""
        images, channels, height, width = shape
        if self.size == 1:  # nothing overlaps, so nothing need be copied
            return rows.view(images, height, width, channels).permute(0, 3, 1, 2)

        def added(columns: Tensor) -> Tensor:
            """Put the windows back in their places, and add them where they overlap."""
            return functional.fold(columns, self._covered(shape), self.size, stride=self.stride)

        columns = rows.view(images, -1, rows.shape[1]).transpose(1, 2)
        covering = added(torch.ones_like(columns[:1, : self.size**2]))
        return (added(columns) / covering)[:, :, :height, :width]

    def _covered(self, shape: Sequence[int]) -> tuple[int, int]:
        """Return the map's height and width, rounded up so that they end on a window's edge."""
        height, width = (max(n, self.size) for n in shape[2:])
        height += (self.size - height) % self.stride
        width += (self.size - width) % self.stride
        return height, width
