"""What an algorithm gets when it asks DomainBed's `networks` for a featurizer: the study's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from epidg.core.files import Json
from epidg.errors import UserError
from epidg.networks.factory import Factory


@dataclass
class _Call:
    algorithm: str
    factory: Factory
    featurizers: int = 0  # made so far
    head: nn.Module | None = None  # the first featurizer's, until a classifier has taken it


_calls: list[_Call] = []


@contextmanager
def calling(algorithm: str, factory: Factory) -> Iterator[None]:
    """Around the algorithm's code. There `.cuda()` means the run's device, even a CPU."""
    cuda = torch.Tensor.cuda
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor.to(factory.device)  # type: ignore[method-assign]
    _calls.append(_Call(algorithm, factory))
    try:
        yield
    finally:
        _calls.pop()
        torch.Tensor.cuda = cuda  # type: ignore[method-assign]


def input_shape(factory: Factory) -> tuple[int, ...]:
    """With an image's channels first."""
    first, *rest = factory.shape
    return (3, first, rest[0]) if factory.kind == "images" else (first, *rest)


class Featurizer(nn.Module):
    def __init__(self, shape: Sequence[int], hparams: Json, *_: object, **__: object) -> None:
        super().__init__()
        call = _calls[-1]
        if tuple(shape) != input_shape(call.factory):
            raise UserError(
                f"{call.algorithm} adds to its input: it asks for a featurizer of samples of shape "
                f"{tuple(shape)}, and the study's network takes {input_shape(call.factory)}. "
                "Remove it from the study."
            )
        # The first starts from the same weights as every other method's network.
        network = call.factory.network(f"more{call.featurizers}" if call.featurizers else "shared")
        if not call.featurizers:
            call.head = network.classifier()
        call.featurizers += 1
        network.heads = nn.ModuleList()
        self.network, self.n_outputs = network, network.width
        self.dropout = nn.Dropout(hparams.get("resnet_dropout", 0))
        self.activation: nn.Module = nn.Identity()  # URM replaces it

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.activation(self.dropout(self.network.features(x)))
        return features


def install(networks: ModuleType) -> None:
    """In a private copy of the module. Some algorithms ask for `ResNet` by name."""
    vars(networks).update(Featurizer=Featurizer, ResNet=Featurizer)
    if classifier := vars(networks).get("Classifier"):
        vars(networks)["Classifier"] = _starting_like_ours(classifier)


def _starting_like_ours(build: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    def classifier(*arguments: Any, **options: Any) -> nn.Module:
        made, ours = build(*arguments, **options), _calls[-1].head
        if isinstance(made, nn.Linear) and ours and repr(made) == repr(ours):
            made.load_state_dict(ours.state_dict())
            _calls[-1].head = None
        return made

    return classifier
