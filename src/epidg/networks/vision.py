"""torchvision's ImageNet networks, cut before their last linear layer."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field
from torch import Tensor, nn

from epidg.networks.network import NetworkSettings, Stages
from epidg.networks.weight_files import check_keys


class Torchvision(NetworkSettings):
    large: ClassVar[bool] = True
    last_layer: ClassVar[str]  # ImageNet's classifier, which is never used
    timm_weights: ClassVar[str] = ""  # an alternative to name when torchvision's cannot be had

    image_size: int = Field(224, ge=32, le=2048)
    # The pretrained weights: `torchvision`, `timm/<name>`, a file with torchvision's keys, or
    # `none`.
    weights: str = "torchvision"

    def model(self, state: dict[str, Tensor]) -> nn.Module:
        import torchvision

        model: nn.Module = torchvision.models.get_model(self.name, num_classes=1)
        if state:
            model.load_state_dict(self._fitted(state, model.state_dict()), strict=False)
        return model

    def _fitted(self, state: dict[str, Tensor], ours: dict[str, Tensor]) -> dict[str, Tensor]:
        def used(key: str) -> bool:
            return not key.startswith(f"{self.last_layer}.") and "num_batches_tracked" not in key

        given = {key: value for key, value in state.items() if used(key)}
        wanted = {key: value for key, value in ours.items() if used(key)}
        check_keys(self.weights, f"a {self.name} with torchvision's keys", given, wanted)
        return given


class AlexNet(Torchvision):
    last_layer: ClassVar[str] = "classifier.6"

    image_size: int = Field(224, ge=63, le=2048)

    def channels(self) -> dict[str, int]:
        return {"input": 3, "conv": 256}

    def has_batch_norm(self) -> bool:
        return False

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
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
        layers = {f"layer{n}": 32 * 2**n * self.expansion for n in (1, 2, 3, 4)}
        return {"input": 3, "stem": 64, **layers}

    def cpu_micro_batch(self, precision: str) -> int | None:
        # Small pieces stay in the cache. In bfloat16 each piece also converts all the weights.
        pixels = 112 * 112 * (4 if precision == "float32" else 32)
        return max(4, pixels // self.image_size**2)

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        parts = dict(self.model(state).named_children())
        return {
            # ReLU after the pooling gives the same, for a quarter of the work.
            "stem": nn.Sequential(*(parts[name] for name in ("conv1", "bn1", "maxpool", "relu"))),
            **{f"layer{number}": parts[f"layer{number}"] for number in (1, 2, 3, 4)},
            "pool": nn.Sequential(parts["avgpool"], nn.Flatten()),
            **({"dropout": nn.Dropout(self.dropout)} if self.dropout else {}),
        }, 512 * self.expansion


class ResNet50(ResNet18):
    timm_weights: ClassVar[str] = "timm/resnet50.a1_in1k"
    expansion: ClassVar[int] = 4
