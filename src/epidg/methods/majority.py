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
    """Ignores its input, and gives one feature that is always 1."""

    def forward(self, x: Tensor) -> Tensor:
        """Return a column of ones, with a row for each sample."""
        return torch.ones_like(x.flatten(1)[:, :1])


class Majority(Method):
    """Always predicts the commonest class of the sources."""

    title = "Majority class"
    ignores_inputs = True
    competitor = False
    fits_once = True

    def __init__(self, settings: MethodSettings, factory: Factory) -> None:
        """Build the predictor, and keep the number of training samples in each class."""
        super().__init__(settings, factory)
        self.counts = torch.tensor(factory.class_counts or [1] * factory.classes[0])

    @classmethod
    def predictor(cls, settings: MethodSettings, factory: Factory) -> Network:
        """Build a network that ignores its input, so that only its classifier's bias matters."""
        return Network({"blind": Blind()}, 1, factory.classes)

    @torch.no_grad()
    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Set the logits to the logarithms of the class counts, and yield once."""
        head = self.network.classifier()
        head.get_parameter("weight").zero_()
        # A softmax of these gives the classes' shares.
        head.get_parameter("bias").copy_((self.counts + 1e-6).log())
        yield {}
