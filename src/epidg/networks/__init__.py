"""A network is a feature extractor of named stages, and a classifier."""

from epidg.networks.conv1d import Conv1d
from epidg.networks.hub import Dinov2, Timm
from epidg.networks.network import Network, NetworkSettings
from epidg.networks.small import MLP, ConvNet, LeNet
from epidg.networks.vision import AlexNet, ResNet18, ResNet50
from epidg.networks.wide_resnet import WideResNet

NETWORKS: dict[str, type[NetworkSettings]] = {
    "mlp": MLP,
    "convnet": ConvNet,
    "lenet": LeNet,
    "conv1d": Conv1d,
    "alexnet": AlexNet,
    "resnet18": ResNet18,
    "resnet50": ResNet50,
    "wrn16_4": WideResNet,
    "timm": Timm,
    "dinov2": Dinov2,
}

__all__ = ["NETWORKS", "Network", "NetworkSettings"]
