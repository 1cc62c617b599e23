"""A network for windows of sensor readings: convolutions along time."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from epidg.networks.network import NetworkSettings, Stages


class AsImageRow(nn.Module):
    """Views sensor windows as images of one row, since 2-D convolutions take half the time."""

    def forward(self, windows: Tensor) -> Tensor:
        """View N x time x channels as N x channels x 1 x time."""
        return windows[:, None].permute(0, 3, 1, 2)


class Conv1d(NetworkSettings):
    """A CNN for windows of time steps by channels. The defaults are those of Lu et al. 2022."""

    needs_images: ClassVar[bool] = False
    needs_windows: ClassVar[bool] = True

    weights: Literal["none"] = "none"
    scaling: Literal["standard", "none"] = "standard"  # of each channel
    # Where batch norm takes its statistics from: each source's batch (`accumulated`), or all
    # together (`pooled`).
    batch_norm: Literal["accumulated", "pooled"] = "pooled"
    # The number of output channels of each convolution.
    filters: list[PositiveInt] = Field([16, 32], min_length=1)
    kernel: PositiveInt = 9  # The number of time steps that a filter spans.
    width: PositiveInt = 256  # The number of features that the classifier is given.

    def steps_left(self, steps: int) -> int:
        """Return how many of a window's time steps are left after all convolutions and poolings."""
        for _ in self.filters:
            steps = (steps - self.kernel + 1) // 2
        return steps

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build the convolutions and a linear bottleneck. Return them and the features' width."""
        steps, channels = shape
        stages: Stages = {"row": AsImageRow()}
        for number, filters in enumerate(self.filters, 1):
            stages[f"conv{number}"] = nn.Sequential(
                nn.Conv2d(channels, filters, (1, self.kernel)),
                nn.BatchNorm2d(filters),
                nn.MaxPool2d((1, 2)),
                nn.ReLU(),  # the same as before the pooling, for half the work
            )
            channels = filters
        linear = nn.Linear(channels * self.steps_left(steps), self.width)
        stages["bottleneck"] = nn.Sequential(nn.Flatten(), linear, nn.BatchNorm1d(self.width))
        return stages, self.width
