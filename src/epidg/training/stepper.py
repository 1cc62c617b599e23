"""The loop's side of a step: what a method calls for batches, gradients and optimiser steps."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor, nn

from epidg import seeds
from epidg.core.files import Json
from epidg.data.splits import Rows
from epidg.errors import UserError
from epidg.methods import METHODS, Batch, Gradients, Losses, Method
from epidg.training.devices import seed_draws
from epidg.training.optimizers import optimizer_for
from epidg.training.settings import TrainSettings
from epidg.training.source_batches import SourceBatches
from epidg.training.speed import dense
from epidg.training.speed.compiling import Compiler
from epidg.training.speed.folding import folded, pairs_in
from epidg.training.speed.microbatch import Pieces, pieces_of


class Diverged(UserError):
    """A loss or the network's output has become NaN or infinite."""

    def __init__(self, what: str, step: int) -> None:
        """Word the message, which says `what` diverged by which step, and how to cure it."""
        super().__init__(
            f"{what} was NaN or infinite by step {step}. "
            "Lower train.lr, or the method's loss weights."
        )


class Stepper:
    """Gives a method its batches, gradients and optimiser steps, for one phase of a run.

    It implements `methods.Step`.
    """

    def __init__(
        self,
        method: Method,
        preprocess: nn.Module,
        sources: list[Rows],
        settings: TrainSettings,
        seed: int,
        device: torch.device,
        precision: str = "float32",
        compiler: Compiler | None = None,
    ) -> None:
        """Set up the sources' batches. Each optimiser is made when it is first needed."""
        self.number, self.total, self.lr = 0, settings.steps, settings.lr
        self.reduction: str = settings.reduction
        self.logged: set[str] = set()  # the names of the curves that are logged, not optimised
        self.takes_whole_batches = False  # whether any update could not use micro-batches
        self._method, self._sources = method, sources
        self._batches = SourceBatches(sources, preprocess, settings, seed, device)
        self._settings, self._seed, self._device = settings, seed, device
        self._precision: Callable[[], AbstractContextManager[object]] = nullcontext
        if precision == "bfloat16":
            self._precision = partial(torch.autocast, device.type, torch.bfloat16)
        self._compiler = compiler or Compiler(method, device)
        # Watching every call for large layers would slow a network that has none.
        self._has_large_layer = dense.has_large_layer(method) and not method.is_domainbed
        self._can_fold = device.type == "cpu" and bool(pairs_in(method))
        self._names = {module: name for name, module in method.named_modules()}
        self._optimizers: dict[str, tuple[torch.optim.Optimizer, TrainSettings]] = {}
        self._resumed: Json = {}  # a checkpoint's optimiser states, until each is needed
        self._updates: Counter[str] = Counter()  # how often this step has updated each module
        # Each term's running sum stays on the device, because reading it would wait for the GPU.
        self._sums: dict[str, Tensor | float] = {}
        self._steps: dict[str, set[int]] = {}  # the steps in which each term occurred

    def run(self, number: int, earlier: bool = False) -> None:
        """Seed the random draws, and do the method's step `number`: of pretraining if `earlier`."""
        self.number, self.lr = number, self._settings.rate(number)
        self._updates.clear()
        seed_draws(self._device, seeds.derive(self._seed, "step", number))
        is_watched = self._has_large_layer and not self._compiler.on
        with dense.faster(self._device) if is_watched else nullcontext():
            if earlier:
                self._method.pretrain_step(self)
            else:
                self._method.step(self)

    def batches(self, stream: str = "main") -> list[Batch]:
        """Return this step's batch from each source: random, aligned or full, as the study says."""
        if self._settings.batches == "aligned":
            return self._batches.aligned(self.number, stream)
        if self._settings.batches == "full":
            return self._batches.full(self.number, stream)
        return self._batches.random(self.number, stream)

    def aligned_batches(self) -> list[Batch]:
        """Return one batch from each source, with the same class at the same position in all."""
        return self._batches.aligned(self.number, "aligned")

    def sample(self, limit: int) -> list[Batch]:
        """Return a batch of each source's training rows, about `limit` rows in all at most."""
        return self._batches.sample(self.number, limit)

    def random(self, stream: str) -> np.random.Generator:
        """Return a random generator that depends only on the seed, `stream` and this step."""
        return seeds.generator(self._seed, "method", stream, self.number)

    def restart(self, module: nn.Module) -> None:
        """Drop a module's optimiser, so that its next update starts without momentum or moments."""
        self._optimizers.pop(self._names[module], None)
        self._resumed.pop(self._names[module], None)

    def update(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
        recipe: Json | None = None,
    ) -> None:
        """Take one optimiser step on `module` to lower `loss(batches)`. See `Step.update`."""
        optimizer, settings = self._optimizer(self._names[module], module, recipe)
        self._differentiate(module, optimizer.param_groups[0]["params"], loss, batches, per_sample)
        self._descend(module, optimizer, settings)

    def gradients(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
    ) -> Gradients:
        """Return the gradient of `loss(batches)` for each parameter of `module`, with no step."""
        learning = {name: p for name, p in module.named_parameters() if p.requires_grad}
        self._differentiate(module, list(learning.values()), loss, batches, per_sample)
        gradients = {name: p.grad for name, p in learning.items() if p.grad is not None}
        module.zero_grad()
        return gradients

    def input_gradients(
        self, loss: Callable[[list[Batch]], Tensor], batches: list[Batch]
    ) -> list[Tensor]:
        """Return the gradient of `loss(batches)` for each batch's inputs. See `Step`."""
        tracked = [Batch(x.detach().requires_grad_(), y) for x, y in batches]
        pieces, by_piece = self._pieces(loss, tracked, per_sample=True), []
        with self._folding(pieces, []):
            for share, piece in pieces:
                with self._precision():
                    value = loss(piece)
                by_piece.append(torch.autograd.grad(share * value.float(), [x for x, _ in piece]))
        return [torch.cat(of_source) for of_source in zip(*by_piece, strict=True)]

    def apply(self, module: nn.Module, gradients: Gradients, recipe: Json | None = None) -> None:
        """Take one step of `module`'s optimiser with these gradients."""
        for name, gradient in gradients.items():
            parameter = module.get_parameter(name)
            # A fused step walks through raw memory, so both need the same layout.
            parameter.grad = torch.empty_like(parameter).copy_(gradient.detach())
        self._descend(module, *self._optimizer(self._names[module], module, recipe))

    def log(self, values: Mapping[str, Tensor | float]) -> None:
        """Add numbers to the run's curves, without optimising them."""
        for name, value in values.items():
            name = "step_" if name == "step" else name  # a curve's points have that key already
            self.logged.add(name)
            self._add_to_curve(
                name, value.detach().float() if isinstance(value, Tensor) else float(value)
            )

    def mean_losses(self) -> dict[str, float]:
        """Return each term's mean per step since the last call, and start the sums again.

        Raise Diverged if a loss is NaN or infinite. A number that was only logged is left out then.
        """
        means = {term: float(value) / len(self._steps[term]) for term, value in self._sums.items()}
        self._sums, self._steps = {}, {}
        bad = [term for term, value in means.items() if not np.isfinite(value)]
        if losses := [term for term in bad if term not in self.logged]:
            raise Diverged(f"The loss term '{losses[0]}'", self.number + 1)
        return {term: float(f"{value:.5g}") for term, value in means.items() if term not in bad}

    def state(self) -> Json:
        """Return the optimisers' states and the running sums of the losses, for a checkpoint."""
        optimizers = {
            name: {"state": optimizer.state_dict(), "settings": settings.model_dump()}
            for name, (optimizer, settings) in self._optimizers.items()
        }
        steps = {term: list(numbers) for term, numbers in self._steps.items()}
        return {"optimizers": self._resumed | optimizers, "sums": self._sums, "steps": steps}

    def resume(self, state: Json) -> None:
        """Continue from what `state` returned. An optimiser is restored when it is next needed."""
        self._resumed = state["optimizers"]
        self._sums = {
            term: value.to(self._device) if isinstance(value, Tensor) else value
            for term, value in state["sums"].items()
        }
        self._steps = {term: set(numbers) for term, numbers in state["steps"].items()}

    def _differentiate(
        self,
        module: nn.Module,
        parameters: list[Tensor],
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool,
    ) -> None:
        """Put the gradient of `loss(batches)` into the parameters' `grad`, and record the terms.

        It uses micro-batches if the loss is `per_sample` and the network allows them.
        """
        # Dropout in one module must not depend on what other modules drew before it.
        # The stream's name has one "+" for each update that the module has had in this step.
        stream = self._names[module] + "+" * self._updates[self._names[module]]
        seed_draws(self._device, seeds.derive(self._seed, "update", stream, self.number))
        pieces = self._pieces(loss, batches, per_sample)
        work = partial(self._backward, loss, pieces, parameters)
        for term, value in self._compiler.attempt(work, module.zero_grad):
            self._add_to_curve(term, value)

    def _pieces(self, loss: object, batches: list[Batch], per_sample: bool) -> Pieces:
        """Split the batches into micro-batches if the loss and the network allow that."""
        divisible = per_sample and self._method.network.per_sample
        divisible &= self._settings.batches != "full"  # pieces need batches of one size
        if batches and not divisible:
            self.takes_whole_batches = True
        return pieces_of(batches, self._settings.micro_batch if divisible else None, loss)

    def _folding(
        self, pieces: Pieces, parameters: list[Tensor]
    ) -> AbstractContextManager[list[Tensor]]:
        """Return a context in which frozen batch norms are folded into their convolutions.

        It yields the folded tensors that collect the gradients of `parameters` over all pieces.
        """
        if self._compiler.on or not self._can_fold:
            return nullcontext([])
        if len(pieces) > 1:  # Their losses need no second derivatives, so one folding serves all.
            return folded(pairs_in(self._method), parameters)
        # A user's method may look between a convolution and its batch norm. No stock method does.
        is_stock = type(self._method) in METHODS.values()
        return folded(pairs_in(self._method) if is_stock else [], [])

    def _descend(
        self, module: nn.Module, optimizer: torch.optim.Optimizer, settings: TrainSettings
    ) -> None:
        """Take one optimiser step at this step's learning rate, and clear the gradients."""
        self._updates[self._names[module]] += 1
        optimizer.param_groups[0]["lr"] = settings.rate(self.number)
        # Without the wrapper for hooks and the profiler, which takes as long as a small step.
        type(optimizer).step.__wrapped__(optimizer)  # type: ignore[attr-defined]
        for parameter in optimizer.param_groups[0]["params"]:
            parameter.grad = None  # `zero_grad` takes longer than a small layer's step

    def _add_to_curve(self, term: str, value: Tensor | float) -> None:
        """Add a value to a term's running sum, and note that the term occurred in this step."""
        self._sums[term] = self._sums.get(term, 0) + value
        self._steps.setdefault(term, set()).add(self.number)

    def _backward(
        self, loss: Callable[[list[Batch]], Losses], pieces: Pieces, parameters: list[Tensor]
    ) -> list[tuple[str, Tensor]]:
        """Run the forward and backward pass of each micro-batch, adding up the gradients.

        Return the name and the weighted value of each loss term in each micro-batch.
        """
        parts: list[tuple[str, Tensor]] = []
        scale = 1 / len(self._sources) if self._settings.reduction == "mean" else 1
        with self._folding(pieces, parameters) as filters:
            for share, piece in pieces:
                with self._precision():
                    terms = loss(piece)
                weight = scale * share
                values = [v.float() if weight == 1 else weight * v.float() for v in terms.values()]
                reduce(torch.add, values).backward(inputs=parameters + filters)
                parts += zip(terms, map(Tensor.detach, values), strict=True)
        return parts

    def _optimizer(
        self, name: str, module: nn.Module, recipe: Json | None
    ) -> tuple[torch.optim.Optimizer, TrainSettings]:
        """Return the optimiser of the module called `name` and its settings, made on first use.

        It is restored from the checkpoint if that has it. Otherwise `recipe` overrides the
        settings.
        """
        if name not in self._optimizers:
            resumed = self._resumed.pop(name, {})
            changes = resumed["settings"] if resumed else recipe or {}
            settings = TrainSettings.model_validate(self._settings.model_dump() | changes)
            self._optimizers[name] = optimizer_for(module, settings, resumed.get("state")), settings
        return self._optimizers[name]
