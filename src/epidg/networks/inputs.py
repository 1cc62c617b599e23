"""Turn stored samples into the floats that a network takes, for each batch and on the device."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from epidg.data.samples import category_code

Categories = dict[int, list[str]]  # by column
_GAP = category_code("")


class ImageInput(nn.Module):
    """Turns stored images, N x H x W x 3 bytes, into normalised floats, N x 3 x H x W."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Keep each channel's mean and standard deviation, which are given for pixels in [0, 1]."""
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        """Return the images as normalised floats, with the channels first."""
        x = images.permute(0, 3, 1, 2)  # channels-last in memory, which convolutions prefer
        if x.device.type == "mps":  # except there, where its backward pass is unreliable
            x = x.contiguous()
        return (x.float() - self.mean) / self.std


class RowInput(nn.Module):
    """Prepares feature rows: it fills gaps, scales numbers, and encodes categories as one-hot.

    All of it is fitted on the sources' training rows alone.
    """

    fill: Tensor
    mean: Tensor
    std: Tensor
    numeric: Tensor
    category_columns: Tensor
    category_codes: Tensor

    def __init__(self, width: int, scaling: str, categories: Categories | None = None) -> None:
        """Set up for rows of `width` columns. Nothing is scaled until it is fitted or loaded."""
        super().__init__()
        self.scaling, self.categories = scaling, categories or {}
        self.register_buffer("fill", torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))
        known = [(column, text) for column, texts in self.categories.items() for text in texts]
        indices = {
            "numeric": torch.tensor([n for n in range(width) if n not in self.categories]).long(),
            "category_columns": torch.tensor([column for column, _ in known]).long(),
            "category_codes": torch.tensor([category_code(text) for _, text in known]),
        }
        for name, values in indices.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        """Return the scaled numeric columns with their gaps filled, then the one-hot categories."""
        scaled = (self._filled_and_mapped(rows) - self.mean) / self.std
        if self.scaling == "tfidf":
            scaled = nn.functional.normalize(scaled, dim=-1)
        if not self.categories:
            return scaled
        # A category that is rare, or in no source, matches none of them. So may a gap.
        codes = rows[:, self.category_columns]
        one_hot = torch.where(codes.isnan(), _GAP, codes) == self.category_codes
        return torch.cat([scaled[:, self.numeric], one_hot.to(scaled.dtype)], dim=1)

    def fit(self, chunks: Callable[[], Iterable[np.ndarray]]) -> None:
        """Learn each column's value for gaps (its mean) and its scaling from the training rows.

        `chunks()` yields those rows in pieces, and may be called twice.
        """
        present, sums = torch.zeros(()), torch.zeros(())
        for chunk in chunks():
            rows = torch.from_numpy(chunk).reshape(-1, len(self.fill))
            present = present + (~rows.isnan()).sum(0)
            sums = sums + rows.nansum(0, dtype=torch.float64)
        self.fill.copy_(sums / present.clamp(min=1))
        if self.scaling == "tfidf":
            self._weigh_by_rarity(chunks())
        elif self.scaling != "none":
            self._standardise(chunks())
        self.std[present == 0] = torch.inf  # nothing is learnt of it, so it must have no effect

    def _weigh_by_rarity(self, chunks: Iterable[np.ndarray]) -> None:
        """Set `std` so that each column is multiplied by its inverse document frequency.

        The frequency is smoothed as in scikit-learn.
        """
        documents, having = 0, torch.zeros(())
        for chunk in chunks:
            rows = torch.from_numpy(chunk).reshape(-1, len(self.fill))
            documents, having = documents + len(rows), having + (rows > 0).sum(0)
        self.std.copy_(1 / (1 + torch.log((1 + documents) / (1 + having))))

    def _standardise(self, chunks: Iterable[np.ndarray]) -> None:
        """Set `mean` and `std` to each column's mean and standard deviation over these rows."""
        count, total, squares, origin = 0, torch.zeros(()), torch.zeros(()), None
        for chunk in chunks:
            rows = self._filled_and_mapped(
                torch.from_numpy(chunk).reshape(-1, len(self.fill))
            ).double()
            origin = rows[0] if origin is None else origin  # keeps large offsets out of the sums
            rows = rows - origin
            count += len(rows)
            total = total + rows.sum(0)
            squares = squares + rows.pow(2).sum(0)
        assert origin is not None
        std = (squares / count - (total / count) ** 2).clamp(min=0).sqrt()
        self.mean.copy_(origin + total / count)
        self.std.copy_(torch.where(std > 1e-12, std, 1.0))

    def _filled_and_mapped(self, rows: Tensor) -> Tensor:
        """Fill the gaps, and take logarithms for `tfidf` or the roots of shares for `hellinger`."""
        rows = torch.where(rows.isnan(), self.fill, rows)
        if self.scaling == "tfidf":
            return rows.sign() * rows.abs().log1p()
        if self.scaling != "hellinger":
            return rows
        # For histograms: the square root of each bin's share.
        return rows.sign() * (rows.abs() / rows.abs().sum(1, keepdim=True).clamp(min=1e-12)).sqrt()


class WindowInput(RowInput):
    """Prepares sensor windows: it shapes them as N x time x channels, and scales each channel."""

    def __init__(self, steps: int, channels: int, scaling: str) -> None:
        """Set up for windows of `steps` time steps by `channels` channels."""
        super().__init__(channels, scaling)
        self.steps, self.channels = steps, channels

    def forward(self, rows: Tensor) -> Tensor:
        """Return the windows, flat or not, as N x time x channels with each channel scaled."""
        return super().forward(rows.reshape(-1, self.steps, self.channels))
