"""What a method is: its settings, its modules, a step, and the predictor that it leaves."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from epidg.core.files import Json
from epidg.core.own_code import Code
from epidg.errors import UserError
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


class Batch(NamedTuple):
    x: Tensor
    y: Tensor


Losses = dict[str, Tensor]  # terms by name, already weighted: their sum is minimised
Gradients = dict[str, Tensor]  # by the names of a module's parameters
M = TypeVar("M")


class Member(NamedTuple):
    """A finished run that another run is built from."""

    run: str
    merit: float  # its score on source validation; more is better
    weights: Callable[[], dict[str, Tensor]]  # reads its network's `state_dict`


class Step(Protocol):
    """What the loop hands to a method at each step."""

    number: int  # from 0
    total: int
    lr: float  # the study's, at this step
    reduction: str  # "sum" or "mean": how the loop combines the sources' losses

    def batches(self, stream: str = "main") -> list[Batch]:
        """One batch from each source. Streams are independent, and alike for all methods."""

    def aligned_batches(self) -> list[Batch]:
        """One batch from each source, with the same class at the same position in all."""

    def random(self, stream: str) -> np.random.Generator:
        """Random numbers that depend on the seed, the stream and this step alone."""

    def restart(self, module: nn.Module) -> None:
        """Give `module` a fresh optimiser, without momentum or moments."""

    def update(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
        recipe: Json | None = None,
    ) -> None:
        """Move `module`, and nothing else, one step down `loss(batches)`.

        Each module has an optimiser of its own. `per_sample` declares that every term is a mean
        over samples that do not interact, so the batches may be worked through in pieces.
        `recipe` replaces some of the study's `train:` settings for this module's optimiser.
        """

    def gradients(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
    ) -> Gradients:
        """The first half of `update`: the gradient of `loss(batches)`, and no step.

        Calls between two steps of `module` meet the same dropout.
        """

    def apply(self, module: nn.Module, gradients: Gradients, recipe: Json | None = None) -> None:
        """The second half of `update`: one step of `module`'s optimiser, with these gradients."""

    def log(self, values: Mapping[str, Tensor | float]) -> None:
        """Add numbers to the run's curves, without optimising them."""


class Method(nn.Module):
    title: ClassVar[str]  # as the paper writes it
    remark: ClassVar[str] = ""  # for the notes of every table that shows it
    version: ClassVar[int] = 1  # raise it when the same settings would give other weights
    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    competitor: ClassVar[bool] = True  # so its defaults were not chosen for the paper's benchmarks
    needs_rows: ClassVar[bool] = False  # it has no use for a deep network, except as a frozen one
    fits_once: ClassVar[bool] = False  # it has `fit` or `combine` in place of `step`
    is_domainbed: ClassVar[bool] = False  # another framework's code, whose modules we must not tune
    own_threshold: ClassVar[bool] = False  # none is fitted for it, where accuracy is what counts
    recipe: ClassVar[Json] = {}  # `train:` settings that are part of the method
    code: ClassVar[Code | None] = None  # its file, if it is a project's own

    def __init__(self, settings: Any, factory: Factory) -> None:
        super().__init__()
        self.settings = settings
        self.network: Network = self.predictor(settings, factory)  # what is validated and scored

    @classmethod
    def predictor(cls, settings: Any, factory: Factory) -> Network:
        """Untrained. Loading a model builds it in the same way."""
        return factory.network()

    def step(self, step: Step) -> None:
        raise NotImplementedError

    # Most methods need none of the rest.

    def pretrain_step(self, step: Step) -> None:
        """A step of the earlier phase, which no checkpoint is chosen from."""
        raise NotImplementedError

    def begin(self) -> None:
        """Build the last phase from the earlier one."""

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit the predictor to `draw(n)`, which is n training samples at most, by source.

        Yield the choices made, once for each candidate. Source validation picks among them.
        """
        raise NotImplementedError

    def combine(self, members: list[Member], validate: Callable[[], float]) -> Json:
        """Build the predictor from other runs, if the settings are `Combining`.

        `validate()` scores it as it stands on source validation. Return the choices made.
        Batch norm's statistics are computed anew for each validation and at the end, unless frozen.
        """
        raise NotImplementedError

    def loose_state(self) -> Json:
        """What a checkpoint needs beyond the `state_dict`: optimisers and schedules of its own."""
        return {name: kept.state_dict() for name, kept in _optimizers_in(self)}

    def resume_loose_state(self, state: Json) -> None:
        for name, kept in _optimizers_in(self):
            if name in state:
                kept.load_state_dict(state[name])

    def before_validation(self) -> None:
        """Bring the predictor up to date, if it is not what the steps move."""

    def partners(self) -> nn.ModuleList:
        """A network for each source, to be saved beside the predictor. Figure 5 uses them."""
        return nn.ModuleList()


def refuse_old_hook(kind: type[Method]) -> None:
    """Raise UserError for a method whose first phase the loop would skip without a word."""
    if kind.code and hasattr(kind, "earlier_step"):
        raise UserError(
            f"{kind.code.file}: {kind.__name__} defines `earlier_step`, which is never called. "
            "Rename it to `pretrain_step`."
        )


def _optimizers_in(method: Method) -> Iterator[tuple[str, Optimizer | LRScheduler]]:
    for place, module in method.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, Optimizer | LRScheduler):
                yield f"{place}.{name}", value


def total(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(terms)).sum()


def by_source(loss: Callable[[M, int, Batch], Losses]) -> Callable[[M, list[Batch]], Losses]:
    """Sums a method's loss for one source over all of them.

    For a network per source: the loop can then make micro-batches that each need only one.
    """

    def summed(method: M, batches: list[Batch]) -> Losses:
        each = [loss(method, source, batch) for source, batch in enumerate(batches) if len(batch.y)]
        return {term: total(losses[term] for losses in each) for term in each[0]}

    vars(summed)["by_source"] = True
    return summed


def domain_loss(logits: Iterable[Tensor]) -> Tensor:
    """Cross-entropy for telling which source each batch is from, summed over them like Eq. 1."""
    return total(-scores.log_softmax(1)[:, source].mean() for source, scores in enumerate(logits))


def constant(module: nn.Module) -> Callable[[Tensor], Tensor]:
    """The paper's overbar: gradient flows through the module, but the module stays as it is."""
    state = {name: value.detach() for name, value in module.named_parameters()}
    state |= {name: value.clone() for name, value in module.named_buffers()}
    return lambda x: functional_call(module, state, (x,))
