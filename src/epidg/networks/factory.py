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
    """Modules made in this block get weights that depend on the seed and the names alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seeds.derive(seed, "init", *names))
        yield


@dataclass(frozen=True)
class Factory:
    settings: NetworkSettings
    shape: Sequence[int]  # of an image, a window, an encoded row, or a frozen network's features
    classes: Sequence[int]  # one number, or one for each source
    sources: int
    seed: int = 0
    pretrained: Pretrained = field(default_factory=Pretrained)
    categories: Categories = field(default_factory=dict)  # those of the sources' training rows
    class_counts: Sequence[int] = ()  # in those rows, if the sources share their classes
    device: torch.device = torch.device("cpu")  # the run's. Networks are built on the CPU.

    def network(self, name: str = "shared") -> Network:
        """Equal names give equal weights, so every method starts from AGG's network."""
        with seeded(self.seed, name):
            if self.settings.frozen:
                stages, width = dense(self.shape[0], self.settings.top)
            else:
                stages, width = self.settings.stages(self.shape, self.pretrained.state)
            return self.settings.build_network(stages, width, self.classes)

    def with_heads(self, classes: Sequence[int]) -> "Factory":
        return replace(self, classes=classes)

    @property
    def is_flat(self) -> bool:
        """Whether the network takes its input as a row of numbers."""
        return self.kind == "features" or self.settings.is_flat

    @property
    def kind(self) -> Form:
        return form_of(self.shape)

    @property
    def input_shape(self) -> list[int]:
        """Of a sample before its categories become one column each."""
        return [self.shape[0] - added_columns(self.categories), *self.shape[1:]]

    def input(self) -> nn.Module:
        if self.kind == "features":
            return RowInput(self.input_shape[0], self.settings.scaling, self.categories)
        if self.kind == "windows":
            return WindowInput(self.shape[0], self.shape[1], self.settings.scaling)
        return ImageInput(*self.settings.pixel_scaling(self.pretrained))


def added_columns(categories: Categories) -> int:
    return sum(len(texts) - 1 for texts in categories.values())


def backbone(settings: NetworkSettings, shape: Sequence[int], weights: Pretrained) -> nn.Module:
    """A frozen network: from stored samples to the features that are cached."""
    with seeded(0, "backbone"):  # one set of features serves all seeds, also without weights
        stages, _ = settings.stages(shape, weights.state)
    first = (
        {"input": ImageInput(*settings.pixel_scaling(weights))}
        if form_of(shape) == "images"
        else {}
    )
    return nn.Sequential(OrderedDict(first | stages)).eval().requires_grad_(False)
