"""What a method is: its settings, its modules, a step, and the predictor that it leaves."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from epidg.networks import Network
from epidg.networks.factory import Factory
from epidg.settings import Settings


class Batch(NamedTuple):
    x: Tensor
    y: Tensor


Losses = dict[str, Tensor]  # terms by name, already weighted: their sum is minimised


class Step(Protocol):
    """What the loop hands to a method at each step."""

    number: int  # from 0
    total: int

    def batches(self, stream: str = "main") -> list[Batch]:
        """One batch from each source. Streams are independent, and alike for all methods."""

    def random(self, stream: str) -> np.random.Generator:
        """Random numbers that depend on the seed, the stream and this step alone."""

    def update(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
    ) -> None:
        """Move `module`, and nothing else, one step down `loss(batches)`.

        Each module has an optimiser of its own. `per_sample` declares that every term is a mean
        over samples that do not interact, so the batches may be worked through in pieces.
        """


class MethodSettings(Settings):
    def for_run(self, steps: int) -> Self:
        """Fill in what depends on the length of the run, or raise Refused."""
        return self

    @property
    def warmup_steps(self) -> int:
        """No checkpoint is chosen from these first steps, before the method is fully on."""
        return 0

    @property
    def min_sources(self) -> int:
        return 1


class Method(nn.Module):
    title: ClassVar[str]  # as the paper writes it
    version: ClassVar[int] = 1  # raise it when the same settings would give other weights
    Settings: ClassVar[type[MethodSettings]] = MethodSettings

    def __init__(self, settings: Any, factory: Factory) -> None:
        super().__init__()
        self.settings = settings
        self.network: Network = factory.network()  # what is validated, saved and scored

    def step(self, step: Step) -> None:
        raise NotImplementedError


def total(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).sum()


def constant(module: nn.Module) -> Callable[[Tensor], Tensor]:
    """The paper's overbar: gradient flows through the module, but the module stays as it is."""
    state = {name: value.detach() for name, value in module.named_parameters()}
    state |= {name: value.clone() for name, value in module.named_buffers()}
    return lambda x: functional_call(module, state, (x,))
