"""torchvision's ImageNet networks, cut before their last linear layer."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field
from torch import Tensor, nn

from epidg.networks.network import NetworkSettings, Stages
from epidg.networks.weight_files import check_keys


class Torchvision(NetworkSettings):
    """The settings that torchvision's ImageNet networks share."""

    large: ClassVar[bool] = True
    last_layer: ClassVar[str]  # ImageNet's classifier, which is never used
    timm_weights: ClassVar[str] = ""  # other weights to suggest if torchvision's do not download

    image_size: int = Field(224, ge=32, le=2048)
    # The pretrained weights: `torchvision`, `timm/<name>`, a file with torchvision's keys, or
    # `none`.
    weights: str = "torchvision"

    def model(self, state: dict[str, Tensor]) -> nn.Module:
        """Build torchvision's model, and load `state` into all but its last layer, if given."""
        import torchvision

        model: nn.Module = torchvision.models.get_model(self.name, num_classes=1)
        if state:
            model.load_state_dict(self._checked_weights(state, model.state_dict()), strict=False)
        return model

    def _checked_weights(
        self, state: dict[str, Tensor], model_state: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return `state` without the last layer and batch norm's counters, if it fits the model.

        Raise WrongWeights if its keys or shapes differ from those of `model_state`.
        """

        def used(key: str) -> bool:
            """Return False for ImageNet's classifier and for batch norm's counters."""
            return not key.startswith(f"{self.last_layer}.") and "num_batches_tracked" not in key

        given = {key: value for key, value in state.items() if used(key)}
        wanted = {key: value for key, value in model_state.items() if used(key)}
        check_keys(self.weights, f"a {self.name} with torchvision's keys", given, wanted)
        return given


class AlexNet(Torchvision):
    last_layer: ClassVar[str] = "classifier.6"

    image_size: int = Field(224, ge=63, le=2048)

    def channels(self) -> dict[str, int]:
        """Return the number of channels of the input and after the convolutions."""
        return {"input": 3, "conv": 256}

    def has_batch_norm(self) -> bool:
        """Return False, as AlexNet has no batch norm."""
        return False

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build AlexNet up to fc7 with the weights `state`. Return its stages and their width."""
        parts = dict(self.model(state).named_children())
        dense = list(parts["classifier"].children())
        return {
            "conv": parts["features"],
            "pool": nn.Sequential(parts["avgpool"], nn.Flatten()),
            "fc6": nn.Sequential(*dense[:3]),
            "fc7": nn.Sequential(*dense[3:6]),
        }, 4096


class ResNet18(Torchvision):
    last_layer: ClassVar[str] = "fc"
    timm_weights: ClassVar[str] = "timm/resnet18.a1_in1k"
    expansion: ClassVar[int] = 1

    dropout: float = Field(0, ge=0, lt=1)  # The rate of dropout on the features.

    def channels(self) -> dict[str, int]:
        """Return the number of channels of the input, and after the stem and each layer."""
        layers = {f"layer{n}": 32 * 2**n * self.expansion for n in (1, 2, 3, 4)}
        return {"input": 3, "stem": 64, **layers}

    def cpu_micro_batch(self, precision: str) -> int | None:
        """Return how many images of each source a CPU handles fastest in one pass."""
        # Small pieces stay in the cache. In bfloat16 each piece also converts all the weights.
        pixels = 112 * 112 * (4 if precision == "float32" else 32)
        return max(4, pixels // self.image_size**2)

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build the ResNet up to its pooling, with the weights `state`. Return stages and width."""
        parts = dict(self.model(state).named_children())
        stages: Stages = {}
        # ReLU after the pooling gives the same, for a quarter of the work.
        stages["stem"] = nn.Sequential(
            parts["conv1"], parts["bn1"], parts["maxpool"], parts["relu"]
        )
        for name in ("layer1", "layer2", "layer3", "layer4"):
            stages[name] = parts[name]
        stages["pool"] = nn.Sequential(parts["avgpool"], nn.Flatten())
        if self.dropout:
            stages["dropout"] = nn.Dropout(self.dropout)
        return stages, 512 * self.expansion


class ResNet50(ResNet18):
    timm_weights: ClassVar[str] = "timm/resnet50.a1_in1k"
    expansion: ClassVar[int] = 4
