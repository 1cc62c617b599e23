"""Give a DomainBed algorithm the study's network when it asks for a featurizer."""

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
    """What the featurizers need to know about the call into an algorithm that is under way."""

    algorithm: str
    factory: Factory
    featurizers: int = 0  # made so far
    head: nn.Module | None = None  # the first featurizer's, until a classifier has taken it


_calls: list[_Call] = []


@contextmanager
def calling(algorithm: str, factory: Factory) -> Iterator[None]:
    """Wrap a call into a DomainBed algorithm, so that it gets the run's network and device.

    Inside the block, `Featurizer` builds from `factory`, and `tensor.cuda()` moves a tensor to the
    run's device, even if that is a CPU.
    """
    cuda = torch.Tensor.cuda
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor.to(factory.device)  # type: ignore[method-assign]
    _calls.append(_Call(algorithm, factory))
    try:
        yield
    finally:
        _calls.pop()
        torch.Tensor.cuda = cuda  # type: ignore[method-assign]


def input_shape(factory: Factory) -> tuple[int, ...]:
    """Return a sample's shape as DomainBed expects it, with an image's channels first."""
    first, *rest = factory.shape
    return (3, first, rest[0]) if factory.kind == "images" else (first, *rest)


class Featurizer(nn.Module):
    """The study's feature extractor, with the interface of DomainBed's `Featurizer`."""

    def __init__(self, shape: Sequence[int], hparams: Json, *_: object, **__: object) -> None:
        """Build the study's network without its classifier. Refuse any other input shape."""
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
        """Return the network's features, after DomainBed's dropout and activation."""
        features: Tensor = self.activation(self.dropout(self.network.features(x)))
        return features


def install(networks: ModuleType) -> None:
    """Replace the featurizers in our private copy of DomainBed's module `networks`.

    Some algorithms ask for `ResNet` by name, so that is replaced too. `Classifier` is wrapped so
    that it starts from the same weights as other methods' classifiers.
    """
    vars(networks).update(Featurizer=Featurizer, ResNet=Featurizer)
    if classifier := vars(networks).get("Classifier"):
        vars(networks)["Classifier"] = _with_shared_initial_weights(classifier)


def _with_shared_initial_weights(build: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    """Wrap DomainBed's `Classifier` so that it starts from the same weights as other methods.

    Only the first linear classifier of the same size as the study's gets those weights.
    """

    def classifier(*arguments: Any, **options: Any) -> nn.Module:
        """Build DomainBed's classifier, and copy the study's initial weights in if they fit."""
        built, study_head = build(*arguments, **options), _calls[-1].head
        if isinstance(built, nn.Linear) and study_head and repr(built) == repr(study_head):
            built.load_state_dict(study_head.state_dict())
            _calls[-1].head = None
        return built

    return classifier
