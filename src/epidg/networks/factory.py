"""Builds the networks of one run."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import nn

from epidg import seeds
from epidg.data.samples import Form, form_of
from epidg.networks.inputs import Categories, ImageInput, RowInput, WindowInput
from epidg.networks.network import Network, NetworkSettings, Pretrained
from epidg.networks.small import dense


@contextmanager
def seeded(seed: int, *names: str) -> Iterator[None]:
    """Seed PyTorch's CPU generator inside a `with` block, and restore its state afterwards.

    Modules that are made in the block get weights that depend only on `seed` and `names`.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seeds.derive(seed, "init", *names))
        yield


@dataclass(frozen=True)
class Factory:
    """Builds the networks and the input's preprocessing for one run, from its settings and data."""

    settings: NetworkSettings
    shape: Sequence[int]  # of an image, a window, an encoded row, or a frozen network's features
    classes: Sequence[int]  # the number of classes, or each source's if they differ
    sources: int  # the number of source domains
    seed: int = 0
    pretrained: Pretrained = field(default_factory=Pretrained)
    categories: Categories = field(default_factory=dict)  # those of the sources' training rows
    class_counts: Sequence[int] = ()  # in those rows, if the sources share their classes
    device: torch.device = torch.device("cpu")  # the run's. Networks are built on the CPU.

    def network(self, name: str = "shared") -> Network:
        """Build a new network, whose random weights depend only on the seed and `name`.

        Every method therefore starts from the same network as AGG. For a frozen backbone, this
        builds only the MLP on top of it.
        """
        with seeded(self.seed, name):
            if self.settings.frozen:
                stages, width = dense(self.shape[0], self.settings.top)
            else:
                stages, width = self.settings.stages(self.shape, self.pretrained.state)
            return self.settings.build_network(stages, width, self.classes)

    def with_heads(self, classes: Sequence[int]) -> "Factory":
        """Return a copy of the factory that builds a classifier for each number in `classes`."""
        return replace(self, classes=classes)

    @property
    def is_flat(self) -> bool:
        """Whether the network takes its input as a row of numbers."""
        return self.kind == "features" or self.settings.is_flat

    @property
    def kind(self) -> Form:
        """The form of the network's input, told from its shape: features, windows or images."""
        return form_of(self.shape)

    @property
    def input_shape(self) -> list[int]:
        """A sample's shape as it is stored, before its categories become one-hot columns."""
        return [self.shape[0] - added_columns(self.categories), *self.shape[1:]]

    def input(self) -> nn.Module:
        """Build the module that turns stored rows, windows or images into the network's input."""
        if self.kind == "features":
            return RowInput(self.input_shape[0], self.settings.scaling, self.categories)
        if self.kind == "windows":
            return WindowInput(self.shape[0], self.shape[1], self.settings.scaling)
        return ImageInput(*self.settings.pixel_scaling(self.pretrained))


def added_columns(categories: Categories) -> int:
    """Return how many columns a row gains when its categorical columns become one-hot."""
    return sum(len(texts) - 1 for texts in categories.values())


def backbone(settings: NetworkSettings, shape: Sequence[int], weights: Pretrained) -> nn.Module:
    """Build a frozen feature extractor, which turns stored samples into the cached features."""
    with seeded(0, "backbone"):  # one set of features serves all seeds, also without weights
        stages, _ = settings.stages(shape, weights.state)
    if form_of(shape) == "images":
        stages = {"input": ImageInput(*settings.pixel_scaling(weights)), **stages}
    return nn.Sequential(OrderedDict(stages)).eval().requires_grad_(False)
