"""Always the sources' commonest class. A method that does not beat this has learnt nothing."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from epidg.core.files import Json
from epidg.methods.method import Batch, Method
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


class Blind(nn.Module):
    """One feature, which is 1 whatever the sample is."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ones_like(x.flatten(1)[:, :1])


class Majority(Method):
    title = "Majority class"
    competitor = False
    fits_once = True

    def __init__(self, settings: MethodSettings, factory: Factory) -> None:
        super().__init__(settings, factory)
        self.counts = torch.tensor(factory.class_counts or [1] * factory.classes[0])

    @classmethod
    def predictor(cls, settings: MethodSettings, factory: Factory) -> Network:
        return Network({"blind": Blind()}, 1, factory.classes)

    @torch.no_grad()
    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        head = self.network.classifier()
        head.get_parameter("weight").zero_()
        # A softmax of these gives the classes' shares.
        head.get_parameter("bias").copy_((self.counts + 1e-6).log())
        yield {}
