"""A network is a feature extractor of named stages, and a classifier."""

from epidg.networks.network import Network, NetworkSettings
from epidg.networks.small import MLP, ConvNet
from epidg.networks.vision import AlexNet, ResNet18

NETWORKS: dict[str, type[NetworkSettings]] = {
    "mlp": MLP,
    "convnet": ConvNet,
    "alexnet": AlexNet,
    "resnet18": ResNet18,
}

__all__ = ["NETWORKS", "Network", "NetworkSettings"]
