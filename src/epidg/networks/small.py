"""The networks that are trained from scratch."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import pad

from epidg.networks.network import Network, NetworkSettings, Pretrained, Stages

Widths = list[Annotated[int, Field(gt=0, le=65536)]]
COLOURS = {"rgb": 3, "red_green": 2, "grey": 1}  # and their numbers of channels


def dense(width: int, hidden: Sequence[int], dropout: float = 0) -> tuple[Stages, int]:
    """Build stages that flatten the input and apply a linear layer and ReLU for each width.

    `width` is the input's, and `hidden` has the layers'. Return the stages and the last width.
    """
    stages: Stages = {"flatten": nn.Flatten()}
    for number, following in enumerate(hidden, 1):
        layers = nn.Sequential(nn.Linear(width, following), nn.ReLU())
        if dropout:
            layers.append(nn.Dropout(dropout))
        stages[f"fc{number}"] = layers
        width = following
    return stages, width


class Colours(nn.Module):
    """Keeps fewer than the three channels that every stored image has."""

    def __init__(self, colours: str) -> None:
        """Set up a layer that reduces RGB images to the `colours` "grey" or "red_green"."""
        super().__init__()
        self.colours = colours

    def forward(self, x: Tensor) -> Tensor:
        """Return each pixel's brightest channel for "grey", and else the red and green channels."""
        # The brightest channel, since a weighted mean would still tell red ink from green.
        return x.amax(1, keepdim=True) if self.colours == "grey" else x[:, :2]


class LogisticHead(nn.Module):
    """A linear classifier whose first class's logit is fixed at zero.

    For two classes, that is the single logit of binary cross-entropy.
    """

    def __init__(self, width: int, classes: int) -> None:
        """Build a linear layer with an output for each class but the first."""
        super().__init__()
        self.linear = nn.Linear(width, classes - 1)

    def forward(self, features: Tensor) -> Tensor:
        """Return the logits: zero for the first class, then the linear layer's outputs."""
        return pad(self.linear(features), (1, 0))


class FromScratch(NetworkSettings):
    """The settings that the small networks share, which have no pretrained weights."""

    weights: Literal["none"] = "none"
    # The channels that the network sees. `grey` is each pixel's brightest one.
    colours: Literal["rgb", "red_green", "grey"] = "rgb"
    pixel_mean: float = 0.0  # The mean that is subtracted from pixels in [0, 1].
    pixel_std: PositiveFloat = 1.0  # The standard deviation that pixels are then divided by.
    # The first weights. `default` is PyTorch's, and `xavier` is Xavier-uniform weights with zero
    # biases.
    init: Literal["default", "xavier"] = "default"
    # `logistic` fixes the first class's logit at zero, so that two classes have one logit.
    head: Literal["softmax", "logistic"] = "softmax"

    def has_batch_norm(self) -> bool:
        """Return False, as the small networks have no batch norm."""
        return False

    def pixel_scaling(self, weights: Pretrained) -> tuple[Sequence[float], Sequence[float]]:
        """Return the study's `pixel_mean` and `pixel_std` for all three channels."""
        return [self.pixel_mean] * 3, [self.pixel_std] * 3

    def build_network(self, stages: Stages, width: int, classes: Sequence[int]) -> Network:
        """Put the chosen kind of `head` on the stages, and initialise the layers as `init` says."""
        network = super().build_network(stages, width, classes)
        if self.head == "logistic":
            network.heads = nn.ModuleList(LogisticHead(width, number) for number in classes)
        if self.init == "xavier":
            for layer in network.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
                    nn.init.xavier_uniform_(layer.weight)
                    nn.init.zeros_(layer.bias)
        return network

    def _colour_stage(self) -> Stages:
        """Return a stage that drops colour channels, or no stage for RGB."""
        return {} if self.colours == "rgb" else {"colours": Colours(self.colours)}


class MLP(FromScratch):
    """A multilayer perceptron, for feature rows or for images flattened at `image_size`."""

    needs_images: ClassVar[bool] = False

    hidden: Widths = [1024, 128]  # The widths of the hidden layers.
    dropout: float = Field(0, ge=0, lt=1)  # The rate of dropout after each hidden layer.

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build the dense layers for inputs of this shape. Return them and the features' width."""
        if len(shape) != 3:
            return dense(math.prod(shape), self.hidden, self.dropout)
        rest, width = dense(shape[0] * shape[1] * COLOURS[self.colours], self.hidden, self.dropout)
        return self._colour_stage() | rest, width


class ConvNet(FromScratch):
    """The network of the digits benchmarks: two convolutions, then dense layers."""

    filters: ClassVar[tuple[int, int]] = (64, 128)

    image_size: int = Field(32, ge=16, le=256)
    hidden: Widths = [1024, 1024]  # The widths of the dense layers after the convolutions.

    def channels(self) -> dict[str, int]:
        """Return the number of channels of the input and after each convolution."""
        return {"input": 3, "conv1": self.filters[0], "conv2": self.filters[1]}

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build two convolutions and the dense layers. Return them and the features' width."""
        colours, (first, second) = COLOURS[self.colours], self.filters
        side = ((shape[0] - 4) // 2 - 4) // 2
        rest, width = dense(second * side * side, self.hidden)
        return {  # ReLU after the pooling gives the same, for a quarter of the work
            **self._colour_stage(),
            "conv1": nn.Sequential(nn.Conv2d(colours, first, 5), nn.MaxPool2d(2), nn.ReLU()),
            "conv2": nn.Sequential(nn.Conv2d(first, second, 5), nn.MaxPool2d(2), nn.ReLU()),
            **rest,
        }, width


class LeNet(ConvNet):
    """LeNet-5, with ReLU and max pooling."""

    filters: ClassVar[tuple[int, int]] = (6, 16)

    hidden: Widths = [120, 84]  # The widths of the dense layers after the convolutions.
