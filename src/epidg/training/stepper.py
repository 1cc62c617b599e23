"""The loop's side of a step: batches, random numbers, backward passes and optimisers."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, reduce

import numpy as np
import torch
from torch import Tensor, nn

from epidg import seeds
from epidg.core.files import Json
from epidg.data.batches import Aligned, Balanced, draw
from epidg.data.splits import Rows
from epidg.errors import UserError
from epidg.methods import Batch, Gradients, Losses, Method
from epidg.training.devices import seed_draws
from epidg.training.inputs.augment import augmented
from epidg.training.inputs.loader import Feed, fits
from epidg.training.optimizers import optimizer_for
from epidg.training.settings import TrainSettings
from epidg.training.speed.compiling import Compiler
from epidg.training.speed.folding import folded, pairs_in
from epidg.training.speed.microbatch import Pieces, pieces_of


class Diverged(UserError):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"{what} was NaN or infinite by step {step}. "
            "Lower train.lr, or the method's loss weights."
        )


class Stepper:
    """Implements `methods.Step`, for one phase of a run."""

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
        self.number, self.total, self.lr = 0, settings.steps, settings.lr
        self.reduction: str = settings.reduction
        self.logged: set[str] = set()  # the curves that are no terms of a loss
        self.takes_whole_batches = False  # whether any update has had no use for micro-batches
        self._method, self._sources = method, sources
        keep = fits(sum(len(rows) * rows.store.inputs[0].nbytes for rows in sources), device)
        self._feeds = [Feed(rows, preprocess, device, keep) for rows in sources]
        self._reads_ahead = not keep
        self._settings, self._seed, self._device = settings, seed, device
        self._precision: Callable[[], AbstractContextManager[object]] = nullcontext
        if precision == "bfloat16":
            self._precision = partial(torch.autocast, device.type, torch.bfloat16)
        self._compiler = compiler or Compiler(method, device)
        self._names = {module: name for name, module in method.named_modules()}
        self._optimizers: dict[str, tuple[torch.optim.Optimizer, TrainSettings]] = {}
        self._resumed: Json = {}  # optimisers that have not been needed again yet
        self._aligned: Aligned | None = None
        is_balanced = settings.balance == "classes"
        self._balanced = [Balanced(rows.labels) for rows in sources] if is_balanced else []
        self._full: list[Batch] = []
        self._updates: Counter[str] = Counter()  # of each module, in this step
        self._sums: dict[str, Tensor | float] = {}  # on the device: reading them would make it wait
        self._steps: dict[str, set[int]] = {}

    def run(self, number: int, earlier: bool = False) -> None:
        self.number, self.lr = number, self._settings.rate(number)
        self._updates.clear()
        seed_draws(self._device, seeds.derive(self._seed, "step", number))
        (self._method.pretrain_step if earlier else self._method.step)(self)

    def batches(self, stream: str = "main") -> list[Batch]:
        if self._settings.batches == "aligned":
            return self._aligned_batches(stream)
        if self._settings.batches == "full":
            return self._full_batches(stream)

        def positions(number: int, source: int) -> np.ndarray:
            return self._draw(source, self._settings.batch_per_domain, number, stream)

        return self._drawn(positions, stream)

    def aligned_batches(self) -> list[Batch]:
        return self._aligned_batches("aligned")

    def sample(self, limit: int) -> list[Batch]:
        """All training rows, or the same share of each source if they are more than `limit`."""
        share = min(1, limit / sum(map(len, self._sources)))
        sizes = [max(1, int(share * len(rows))) for rows in self._sources]
        chosen = [np.sort(self._draw(source, size, 0, "fit")) for source, size in enumerate(sizes)]
        return self._batches(chosen, "fit")

    def random(self, stream: str) -> np.random.Generator:
        return seeds.generator(self._seed, "method", stream, self.number)

    def restart(self, module: nn.Module) -> None:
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
        learning = {name: p for name, p in module.named_parameters() if p.requires_grad}
        self._differentiate(module, list(learning.values()), loss, batches, per_sample)
        found = {name: p.grad for name, p in learning.items() if p.grad is not None}
        module.zero_grad()
        return found

    def apply(self, module: nn.Module, gradients: Gradients, recipe: Json | None = None) -> None:
        for name, gradient in gradients.items():
            parameter = module.get_parameter(name)
            # A fused step walks through raw memory, so both must lie alike.
            parameter.grad = torch.empty_like(parameter).copy_(gradient.detach())
        self._descend(module, *self._optimizer(self._names[module], module, recipe))

    def log(self, values: Mapping[str, Tensor | float]) -> None:
        for name, value in values.items():
            name = "step_" if name == "step" else name  # a curve's points have that key already
            self.logged.add(name)
            self._add(name, value.detach().float() if isinstance(value, Tensor) else float(value))

    def mean_losses(self) -> dict[str, float]:
        """Each term's mean for a step, since the last call. A logged NaN is only a gap."""
        means = {term: float(value) / len(self._steps[term]) for term, value in self._sums.items()}
        self._sums, self._steps = {}, {}
        bad = [term for term, value in means.items() if not np.isfinite(value)]
        if losses := [term for term in bad if term not in self.logged]:
            raise Diverged(f"The loss '{losses[0]}'", self.number + 1)
        return {term: float(f"{value:.5g}") for term, value in means.items() if term not in bad}

    def state(self) -> Json:
        optimizers = {
            name: {"state": optimizer.state_dict(), "settings": settings.model_dump()}
            for name, (optimizer, settings) in self._optimizers.items()
        }
        steps = {term: list(numbers) for term, numbers in self._steps.items()}
        return {"optimizers": self._resumed | optimizers, "sums": self._sums, "steps": steps}

    def resume(self, state: Json) -> None:
        self._resumed = state["optimizers"]
        self._sums = {
            term: value.to(self._device) if isinstance(value, Tensor) else value
            for term, value in state["sums"].items()
        }
        self._steps = {term: set(numbers) for term, numbers in state["steps"].items()}

    def _draw(self, source: int, size: int, number: int, stream: str) -> np.ndarray:
        if self._balanced:
            return self._balanced[source].draw(size, number, self._seed, stream, source)
        return draw(len(self._sources[source]), size, number, self._seed, stream, source)

    def _full_batches(self, stream: str) -> list[Batch]:
        """Without augmentation, every step gets the same tensors: they must not be changed."""
        if self._settings.augment or not self._full:
            self._full = self._batches([np.arange(len(rows)) for rows in self._sources], stream)
        return list(self._full)

    def _aligned_batches(self, stream: str) -> list[Batch]:
        aligned = self._aligned = self._aligned or Aligned([rows.labels for rows in self._sources])
        size = self._settings.batch_per_domain
        tuples = cache(lambda number: aligned.draw(size, number, self._seed, stream))
        return self._drawn(lambda number, source: tuples(number)[source], stream)

    def _drawn(self, positions: Callable[[int, int], np.ndarray], stream: str) -> list[Batch]:
        """`positions` takes a step's number and a source."""
        chosen = [positions(self.number, source) for source in range(len(self._feeds))]
        batches = self._batches(chosen, stream)
        for source, feed in enumerate(self._feeds if self._reads_ahead else ()):
            feed.read_ahead(positions(self.number + 1, source))
        return batches

    def _batches(self, chosen: list[np.ndarray], stream: str) -> list[Batch]:
        def augment(source: int, x: Tensor) -> Tensor:
            random = seeds.generator(self._seed, "augment", stream, source, self.number)
            return augmented(x, self._settings.augment, random)

        return [
            Batch(*feed.take(at, partial(augment, source) if self._settings.augment else None))
            for source, (feed, at) in enumerate(zip(self._feeds, chosen, strict=True))
        ]

    def _differentiate(
        self,
        module: nn.Module,
        parameters: list[Tensor],
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool,
    ) -> None:
        # Dropout in one module must not depend on what other modules drew before it.
        stream = self._names[module] + "+" * self._updates[self._names[module]]
        seed_draws(self._device, seeds.derive(self._seed, "update", stream, self.number))
        divisible = per_sample and self._method.network.per_sample
        divisible &= self._settings.batches != "full"  # pieces need batches of one size
        self.takes_whole_batches |= bool(batches) and not divisible
        pieces = pieces_of(batches, self._settings.micro_batch if divisible else None, loss)
        work = partial(self._backward, loss, pieces, parameters)
        for term, value in self._compiler.attempt(work, module.zero_grad):
            self._add(term, value)

    def _descend(
        self, module: nn.Module, optimizer: torch.optim.Optimizer, settings: TrainSettings
    ) -> None:
        self._updates[self._names[module]] += 1
        optimizer.param_groups[0]["lr"] = settings.rate(self.number)
        # Without the wrapper for hooks and the profiler, which takes as long as a small step.
        type(optimizer).step.__wrapped__(optimizer)  # type: ignore[attr-defined]
        for parameter in optimizer.param_groups[0]["params"]:
            parameter.grad = None  # `zero_grad` takes longer than a small layer's step

    def _add(self, term: str, value: Tensor | float) -> None:
        self._sums[term] = self._sums.get(term, 0) + value
        self._steps.setdefault(term, set()).add(self.number)

    def _backward(
        self, loss: Callable[[list[Batch]], Losses], pieces: Pieces, parameters: list[Tensor]
    ) -> list[tuple[str, Tensor]]:
        """Leaves the gradients, and returns each piece's part of each term."""
        parts: list[tuple[str, Tensor]] = []
        scale = 1 / len(self._sources) if self._settings.reduction == "mean" else 1
        # Micro-batches mean that samples are independent, and that no loss has a gradient in it.
        folds = len(pieces) > 1 and self._device.type == "cpu" and not self._compiler.on
        with folded(pairs_in(self._method) if folds else [], parameters) as filters:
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
        if name not in self._optimizers:
            resumed = self._resumed.pop(name, {})
            changes = resumed["settings"] if resumed else recipe or {}
            settings = TrainSettings.model_validate(self._settings.model_dump() | changes)
            self._optimizers[name] = optimizer_for(module, settings, resumed.get("state")), settings
        return self._optimizers[name]
