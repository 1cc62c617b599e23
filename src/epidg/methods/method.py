"""The base class of all training methods, and what the training loop offers them."""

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
    """Inputs `x` and their labels `y`, usually from one source domain."""

    x: Tensor
    y: Tensor


Losses = dict[str, Tensor]  # terms by name, already weighted: their sum is minimised
Gradients = dict[str, Tensor]  # by the names of a module's parameters
M = TypeVar("M")


class Member(NamedTuple):
    """A finished run whose weights another run combines, for example by averaging them."""

    run: str
    merit: float  # its score on source validation; more is better
    weights: Callable[[], dict[str, Tensor]]  # reads its network's `state_dict`


class Step(Protocol):
    """What a method can ask of the training loop in one step: batches, randomness and updates."""

    number: int  # this step's number, counted from 0
    total: int  # the number of steps in this phase of the run
    lr: float  # the study's learning rate at this step
    reduction: str  # "sum" or "mean": how the loop combines the sources' losses

    def batches(self, stream: str = "main") -> list[Batch]:
        """Return one training batch from each source domain.

        Streams with different names draw independently. In the same stream and step, all methods
        get the same batches.
        """

    def aligned_batches(self) -> list[Batch]:
        """Return one batch from each source, with the same class at the same position in all."""

    def random(self, stream: str) -> np.random.Generator:
        """Return a random generator that depends only on the seed, `stream` and this step."""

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
        """Take one optimiser step on `module`'s parameters, to lower the sum of `loss(batches)`.

        Each module has an optimiser of its own, and no other parameter changes. `per_sample`
        declares that every term is a mean over samples that do not interact, so the batches may be
        split into micro-batches. `recipe` replaces some of the study's `train:` settings for this
        module's optimiser.
        """

    def gradients(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
    ) -> Gradients:
        """Return the gradient of `loss(batches)` for `module`'s parameters, and take no step.

        This is the first half of `update`. All calls between two optimiser steps of `module` use
        the same dropout masks.
        """

    def input_gradients(
        self, loss: Callable[[list[Batch]], Tensor], batches: list[Batch]
    ) -> list[Tensor]:
        """Return the gradient of `loss(batches)` for each batch's inputs, and take no step.

        The loss must be a mean over samples that do not interact, as with `per_sample`.
        """

    def apply(self, module: nn.Module, gradients: Gradients, recipe: Json | None = None) -> None:
        """Take one step of `module`'s optimiser with these gradients, as `update` does at its end.

        `recipe` replaces some of the study's `train:` settings for this module's optimiser.
        """

    def log(self, values: Mapping[str, Tensor | float]) -> None:
        """Add numbers to the run's curves, without optimising them."""


class Method(nn.Module):
    """The base class of a training method: its settings, its modules and one training step.

    A subclass defines `step`. The loop owns the batches, the optimisers and the checkpoints.
    """

    title: ClassVar[str]  # its name in tables, as its paper writes it
    remark: ClassVar[str] = ""  # a note under every table that shows it
    version: ClassVar[int] = 1  # raise it when the same settings would give other weights
    full_batch_version: ClassVar[int] = 1  # the same, if only `train.batches: full` is affected
    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    competitor: ClassVar[bool] = True  # its defaults were not tuned for the reproduced papers' data
    needs_rows: ClassVar[bool] = False  # it takes feature rows, so images need a frozen network
    fits_once: ClassVar[bool] = False  # it has `fit` or `combine` in place of `step`
    is_domainbed: ClassVar[bool] = False  # DomainBed's code, which is run without our speed-ups
    own_threshold: ClassVar[bool] = False  # fit no decision threshold if the metric is accuracy
    adds_blocks: ClassVar[bool] = False  # it is plain training with blocks added to the network
    recipe: ClassVar[Json] = {}  # `train:` settings that are part of the method
    code: ClassVar[Code | None] = None  # its file, if it is a project's own

    # The part that a baseline plays in a comparison. A subclass is another method, so it does not
    # inherit these.
    is_plain_training: ClassVar[bool] = False  # it pools the sources, as AGG and ERM do
    is_untrained: ClassVar[bool] = False  # it is the network as it was before training
    ignores_inputs: ClassVar[bool] = False  # it gives every sample the same answer
    is_linear_baseline: ClassVar[bool] = False  # a study's answer gives its score for comparison
    tunes_itself: ClassVar[bool] = False  # it needs no trials of a search to be treated fairly

    def __init_subclass__(cls) -> None:
        """Reset the flags of a baseline that the new subclass does not set itself."""
        super().__init_subclass__()
        for flag in (
            "is_plain_training",
            "is_untrained",
            "ignores_inputs",
            "is_linear_baseline",
            "tunes_itself",
        ):
            setattr(cls, flag, vars(cls).get(flag, False))

    def __init__(self, settings: Any, factory: Factory) -> None:
        """Keep the settings, and build the untrained predictor as `self.network`."""
        super().__init__()
        self.settings = settings
        self.network: Network = self.predictor(settings, factory)  # what is validated and scored

    @classmethod
    def predictor(cls, settings: Any, factory: Factory) -> Network:
        """Build the untrained network that will make the predictions.

        Loading a saved model calls this too, and then fills in the weights.
        """
        return factory.network()

    def step(self, step: Step) -> None:
        """Do one training step. Every method that learns by gradient descent overrides this."""
        raise NotImplementedError

    # Most methods override none of the following.

    def pretrain_step(self, step: Step) -> None:
        """Do one step of the pretraining phase, from which no checkpoint is chosen."""
        raise NotImplementedError

    def begin(self) -> None:
        """Set up the main phase when pretraining has ended. By default it does nothing."""

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit the predictor in one go, in place of training steps, and yield for each candidate.

        `draw(n)` gives at most n training samples, as one batch for each source. Each yielded dict
        holds the choices behind the predictor as it then stands, such as `{"c": 0.1}`. The loop
        keeps the candidate that scores best on source validation.
        """
        raise NotImplementedError

    def combine(self, members: list[Member], validate: Callable[[], float]) -> Json:
        """Build the predictor from other runs' weights, and return the choices that were made.

        It is called if the settings are `Combining`. `validate()` scores the predictor as it stands
        on source validation. Batch norm's statistics are computed anew for each validation and at
        the end, unless they are frozen.
        """
        raise NotImplementedError

    def extra_checkpoint_state(self) -> Json:
        """Return what a checkpoint needs beyond the `state_dict`.

        That is the state of any optimisers and schedulers that the method made itself.
        """
        return {name: optimizer.state_dict() for name, optimizer in _optimizers_in(self)}

    def load_extra_checkpoint_state(self, state: Json) -> None:
        """Restore what `extra_checkpoint_state` returned, when a run resumes."""
        for name, optimizer in _optimizers_in(self):
            if name in state:
                optimizer.load_state_dict(state[name])

    def before_validation(self) -> None:
        """Update the predictor before it is scored, if the steps train some other module."""

    def partners(self) -> nn.ModuleList:
        """Return the domain-specific networks that are saved beside the predictor, if any.

        Episodic training has one for each source. The Episodic paper's Figure 5 uses them.
        """
        return nn.ModuleList()


def refuse_old_hook(kind: type[Method]) -> None:
    """Raise UserError if a user's method defines `earlier_step`, which is never called."""
    if kind.code and hasattr(kind, "earlier_step"):
        raise UserError(
            f"{kind.code.file}: {kind.__name__} defines `earlier_step`, which is never called. "
            "Rename it to `pretrain_step`."
        )


def _optimizers_in(method: Method) -> Iterator[tuple[str, Optimizer | LRScheduler]]:
    """Yield each optimiser or scheduler that the method's modules hold, with its dotted name."""
    for place, module in method.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, Optimizer | LRScheduler):
                yield f"{place}.{name}", value


def total(terms: Iterable[Tensor]) -> Tensor:
    """Return the sum of scalar tensors, such as the sources' losses."""
    return torch.stack(list(terms)).sum()


def by_source(loss: Callable[[M, int, Batch], Losses]) -> Callable[[M, list[Batch]], Losses]:
    """Decorate `loss(self, source, batch)` so that it takes all batches and sums each term.

    Use it where each source has its own network. The loop then makes micro-batches that hold one
    source each, and so need only one of the networks.
    """

    def summed(method: M, batches: list[Batch]) -> Losses:
        """Return each loss term, summed over the sources whose batch is not empty."""
        per_source = []
        for source, batch in enumerate(batches):
            if len(batch.y):
                per_source.append(loss(method, source, batch))
        return {term: total(losses[term] for losses in per_source) for term in per_source[0]}

    vars(summed)["by_source"] = True
    return summed


def domain_loss(logits: Iterable[Tensor]) -> Tensor:
    """Return the cross-entropy of a domain classifier, summed over the sources.

    `logits` has one tensor for each source, whose right answer is that source's number.
    """
    return total(-scores.log_softmax(1)[:, source].mean() for source, scores in enumerate(logits))


def constant(module: nn.Module) -> Callable[[Tensor], Tensor]:
    """Return a function that calls `module` with its parameters and buffers held constant.

    Gradients flow through it to the input, but not into the module. The Episodic paper writes this
    with an overbar.
    """
    state = {name: value.detach() for name, value in module.named_parameters()}
    state |= {name: value.clone() for name, value in module.named_buffers()}
    return lambda x: functional_call(module, state, (x,))
