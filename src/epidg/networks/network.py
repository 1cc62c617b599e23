"""The paper's split of a network into a feature extractor theta and a classifier psi."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, Self, TypeGuard

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from epidg.core.files import Json
from epidg.core.own_code import Code
from epidg.data.images import Framing
from epidg.data.kinds import SampleKind
from epidg.settings import Settings

Stages = dict[str, nn.Module]
Crop = Annotated[float, Field(gt=0, le=1)] | Literal["none"]
# A CPU takes a batch of over LARGE_BATCH samples faster in pieces that stay in its cache.
LARGE_BATCH, PIECE = 4096, 1024


@dataclass(frozen=True, eq=False)
class Pretrained:
    """Weights, and the normalisation of pixels in [0, 1] that they were trained with."""

    state: dict[str, Tensor] = field(default_factory=dict)
    mean: Sequence[float] = (0.0, 0.0, 0.0)
    std: Sequence[float] = (1.0, 1.0, 1.0)
    source: str = ""  # where they were downloaded from


class NetworkSettings(Settings):
    """The settings that all networks take. Each network is a subclass that adds `stages`."""

    needs_images: ClassVar[bool] = True  # if not, it takes any sample as a row of numbers
    needs_windows: ClassVar[bool] = False  # they arrive as N x time x channels
    large: ClassVar[bool] = False  # worth a job to itself, several threads and mixed precision
    code: ClassVar[Code | None] = None  # its file, if it is a project's own

    name: str  # The network's name, such as `resnet18`.
    # The side, in pixels, of the square that images are resized to.
    image_size: int = Field(32, ge=1, le=2048)
    # Keeps only the middle square of each image, whose side is this share of the shorter side. With
    # `none` the whole image is squashed.
    crop: Crop = "none"
    # The interpolation that images are resized with.
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    weights: str = "none"  # The pretrained weights to start from, or `none`.
    # `frozen` keeps the pretrained statistics, while scale and shift learn. `accumulated` takes
    # them from each source's batch, and `pooled` from all sources' batches together.
    batch_norm: Literal["frozen", "accumulated", "pooled"] = "frozen"
    # Whether to compute the network's features once, and train only an MLP on them.
    frozen: bool = False
    # The widths of the hidden layers of the MLP on a frozen network. `[]` is a linear model.
    top: list[PositiveInt] = [1024, 128]
    # For videos, the words in each of the five codebooks that a clip's tracks are counted against.
    words: int = Field(1000, ge=2, le=16384)
    # Standardise each feature, or each channel of a window, by the sources' training rows.
    # `hellinger` first takes the root of each bin's share, for histograms. `tfidf` is for counts of
    # words: their logarithms, weighted by how rare each is in the sources, in rows of length 1.
    scaling: Literal["standard", "hellinger", "tfidf", "none"] = "standard"

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build the feature extractor as named stages. Return them and the features' width.

        `shape` is a stored sample's. `state` has the pretrained weights to load, and may be empty.
        """
        raise NotImplementedError

    def normalisation(self) -> tuple[Sequence[float], Sequence[float]]:
        """Return the pixels' mean and deviation for weights that state none: ImageNet's."""
        return (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def pixel_scaling(self, weights: Pretrained) -> tuple[Sequence[float], Sequence[float]]:
        """Return the mean and standard deviation that pixels in [0, 1] are normalised with."""
        return weights.mean, weights.std

    def build_network(self, stages: Stages, width: int, classes: Sequence[int]) -> "Network":
        """Make a Network of the stages, with a linear classifier for each number in `classes`."""
        network = Network(stages, width, classes, self.batch_norm == "frozen")
        network.pools_batch_norm = self.batch_norm == "pooled"
        return network

    def takes(self, kind: SampleKind) -> bool:
        """Return True if this network can be trained on samples of this kind."""
        if self.needs_windows:
            return kind.form == "windows"
        return kind.form == "images" or not self.needs_images

    def sees_rows(self, kind: SampleKind) -> bool:
        """Return True if training gets feature rows: the data's own, or a frozen network's."""
        return self.frozen or (kind.form != "images" and not self.needs_windows)

    @property
    def is_flat(self) -> bool:
        """Whether the network takes any sample as a flat row of numbers, as an MLP does."""
        return not (self.needs_images or self.needs_windows)

    @property
    def framing(self) -> int | Framing:
        """How images are resized and cropped for this network: size, crop and interpolation.

        It is just the size in pixels if the crop and the interpolation are the defaults.
        """
        framing = Framing(
            self.image_size, None if self.crop == "none" else self.crop, self.interpolation
        )
        return self.image_size if framing == Framing(self.image_size) else framing

    def channels(self) -> dict[str, int]:
        """Return the number of channels of the input, then after each stage with feature maps."""
        return {"input": 3}

    def has_batch_norm(self) -> bool:
        """Return whether the network has batch-norm layers. By default we assume that it does."""
        return True

    @property
    def learns_batch_statistics(self) -> bool:
        """Whether training changes batch norm's statistics.

        A user's own network is assumed to have batch norm.
        """
        if self.frozen or self.batch_norm == "frozen":
            return False
        return bool(self.code) or self.has_batch_norm()

    def cpu_micro_batch(self, precision: str) -> int | None:
        """Return how many samples of each source a CPU handles fastest in one pass.

        By default it is None, which means the whole batch.
        """
        return None

    @property
    def trains_large(self) -> bool:
        """Whether a large network is trained, not frozen, so a run needs several cores or a GPU."""
        return self.large and not self.frozen

    @property
    def is_short(self) -> bool:
        """Whether its runs take seconds, so that they should share a process."""
        return self.frozen or self.is_flat

    def backbone_identity(self) -> Json:
        """Return the changed settings that a frozen network's cached features depend on."""
        return self.changed("frozen", "top", "scaling", "batch_norm")


class Network(nn.Module):
    """A feature extractor of named stages, and one classifier or one for each source."""

    pools_batch_norm = False

    def __init__(
        self, stages: Stages, width: int, classes: Sequence[int], frozen_batch_norm: bool = True
    ) -> None:
        """Put linear classifiers on the stages, whose features are `width` numbers.

        `classes` has one number of classes, or one for each source if their classes differ.
        """
        super().__init__()
        self.width = width
        self.frozen_batch_norm = frozen_batch_norm
        self.extractor = nn.Sequential(OrderedDict(stages))
        self.heads = nn.ModuleList(nn.Linear(width, number) for number in classes)
        self._has_batch_norm = any(is_batch_norm(module) for module in self.modules())

    def insert(self, after: str, name: str, module: nn.Module) -> None:
        """Add `module` to the extractor after the stage `after`, or first if that is "input"."""
        stages = list(self.extractor.named_children())
        stages.insert(["input", *dict(stages)].index(after), (name, module))
        self.extractor = nn.Sequential(OrderedDict(stages))

    def classifier(self, source: int = 0) -> nn.Module:
        """Return the classifier of a source, which is the shared one if there is only one."""
        return self.heads[source if len(self.heads) > 1 else 0]

    def features(self, x: Tensor) -> Tensor:
        """Return the extractor's features for a batch of inputs."""
        features: Tensor = self.extractor(x)
        return features

    def forward(self, x: Tensor, source: int = 0) -> Tensor:
        """Return the logits for a batch of inputs, from the classifier of `source`."""
        logits: Tensor = self.classifier(source)(self.features(x))
        return logits

    def shared_parameters(self) -> dict[str, Tensor]:
        """Return the parameters that all sources share: all, except any heads of single sources."""
        separate_heads = len(self.heads) > 1
        named = self.named_parameters()
        return {name: p for name, p in named if not (separate_heads and name.startswith("heads."))}

    @property
    def per_sample(self) -> bool:
        """Whether a sample's output is independent of the rest of its batch."""
        return self.frozen_batch_norm or not self._has_batch_norm

    def takes_together(self, inputs: Sequence[Tensor]) -> bool:
        """Return True if the sources' batches should go through the extractor in a single pass.

        They do not if batch norm must see each source alone, or if they are very large on a CPU.
        """
        if not self.per_sample:
            return self.pools_batch_norm
        return not (inputs[0].is_cpu and inputs[0].shape[0] > LARGE_BATCH)

    def features_by_domain(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the features of each source's batch, computed in one pass where possible."""
        if self.takes_together(inputs):
            return torch.split(self.features(torch.cat(list(inputs))), [len(x) for x in inputs])
        if self.per_sample:
            return [torch.cat([self.features(part) for part in x.split(PIECE)]) for x in inputs]
        return [self.features(x) for x in inputs]  # batch norm sees each domain's batch alone

    def logits_by_domain(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the logits of each source's batch, each from that source's classifier."""
        return [self.classifier(i)(z) for i, z in enumerate(self.features_by_domain(inputs))]

    def train(self, mode: bool = True) -> Self:
        """Set training or evaluation mode, but keep frozen batch norm in evaluation mode."""
        super().train(mode)
        if self.frozen_batch_norm:
            # The statistics stay as pretrained; scale and shift still learn.
            for module in filter(is_batch_norm, self.modules()):
                module.eval()
        return self


def is_batch_norm(module: nn.Module) -> TypeGuard[_BatchNorm]:
    """Return True for a batch-norm layer of any dimension."""
    return isinstance(module, _BatchNorm)
