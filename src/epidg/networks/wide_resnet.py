"""WRN-16-4 (Zagoruyko and Komodakis 2016), the network of the CIFAR-10-C benchmark."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field
from torch import Tensor, nn

from epidg.networks.network import NetworkSettings, Stages


class WideResNet(NetworkSettings):
    large: ClassVar[bool] = True

    weights: Literal["none"] = "none"
    image_size: int = Field(32, ge=8, le=256)
    # Where batch norm takes its statistics from. This network has no pretrained ones to keep.
    batch_norm: Literal["frozen", "accumulated"] = "accumulated"

    def channels(self) -> dict[str, int]:
        """Return the number of channels of the input, and after the stem and each layer."""
        return {"input": 3, "stem": 16, "layer1": 64, "layer2": 128, "layer3": 256}

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build an untrained WRN-16-4 up to its pooling. Return its stages and their width."""
        pool = nn.BatchNorm2d(256), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return {
            "stem": nn.Sequential(_Centred(), _convolution(3, 16, 3)),
            "layer1": nn.Sequential(_Block(16, 64), _Block(64, 64)),
            "layer2": nn.Sequential(_Block(64, 128, stride=2), _Block(128, 128)),
            "layer3": nn.Sequential(_Block(128, 256, stride=2), _Block(256, 256)),
            "pool": nn.Sequential(*pool),
        }, 256


class _Centred(nn.Module):
    """The benchmark's normalisation: a mean and a standard deviation of 0.5."""

    def forward(self, x: Tensor) -> Tensor:
        """Map pixels from [0, 1] to [-1, 1]."""
        return 2 * x - 1


class _Block(nn.Module):
    """A pre-activation residual block of two 3 x 3 convolutions."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        """Build the layers, with a 1 x 1 projection on the shortcut if the width changes."""
        super().__init__()
        self.activation = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU())
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, 3, stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            _convolution(outputs, outputs, 3),
        )
        self.projection = _convolution(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        """Return the two convolutions' output plus the shortcut."""
        activated = self.activation(x)
        residual: Tensor = self.residual(activated)
        shortcut: Tensor = self.projection(activated) if self.projection else x
        return residual + shortcut


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    """Build a padded convolution with no bias and He's initialisation."""
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
