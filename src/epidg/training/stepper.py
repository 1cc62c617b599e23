"""The loop's side of a step: batches, random numbers, backward passes and optimisers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from epidg import seeds
from epidg.data.batches import draw
from epidg.data.splits import Rows
from epidg.errors import UserError
from epidg.methods import Batch, Losses, Method
from epidg.training.devices import seed_draws
from epidg.training.settings import TrainSettings


class Diverged(UserError):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"{what} was NaN or infinite by step {step}. "
            "Lower train.lr, or the method's loss weights."
        )


class Stepper:
    """Implements `methods.Step`."""

    def __init__(
        self,
        method: Method,
        preprocess: nn.Module,
        sources: list[Rows],
        settings: TrainSettings,
        seed: int,
        device: torch.device,
        precision: str = "float32",
    ) -> None:
        self.number = 0
        self.total = settings.steps
        self._method, self._preprocess, self._sources = method, preprocess, sources
        self._settings, self._seed, self._device = settings, seed, device
        self._mixed = precision == "bfloat16"
        self._names = {module: name for name, module in method.named_modules()}
        self._optimizers: dict[str, torch.optim.Optimizer] = {}
        self._sums: dict[str, Tensor] = {}  # kept on the device: reading them would make it wait
        self._counts: dict[str, int] = {}

    def run(self, number: int) -> None:
        self.number = number
        seed_draws(self._device, seeds.derive(self._seed, "step", number))
        self._method.step(self)

    def batches(self, stream: str = "main") -> list[Batch]:
        size = self._settings.batch_per_domain
        return [
            self._batch(rows, draw(len(rows), size, self.number, self._seed, stream, source))
            for source, rows in enumerate(self._sources)
        ]

    def random(self, stream: str) -> np.random.Generator:
        return seeds.generator(self._seed, "method", stream, self.number)

    def update(
        self,
        module: nn.Module,
        loss: Callable[[list[Batch]], Losses],
        batches: list[Batch],
        per_sample: bool = False,
    ) -> None:
        name = self._names[module]
        optimizer = self._optimizer(name, module)
        parameters = optimizer.param_groups[0]["params"]
        # Dropout in one module must not depend on what other modules drew before it.
        seed_draws(self._device, seeds.derive(self._seed, "update", name, self.number))
        pieces = self._pieces(batches) if per_sample else [(1.0, batches)]
        for share, piece in pieces:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed):
                terms = loss(piece)
            values = share * torch.stack([value.float() for value in terms.values()])
            values.sum().backward(inputs=parameters)
            for term, value in zip(terms, values.detach(), strict=True):
                self._sums[term] = self._sums.get(term, 0) + value
        for term in terms:
            self._counts[term] = self._counts.get(term, 0) + 1
        optimizer.param_groups[0]["lr"] = self._settings.rate(self.number)
        optimizer.step()
        optimizer.zero_grad()

    def mean_losses(self) -> dict[str, float]:
        """Each term's mean since the last call."""
        means = {term: float(value) / self._counts[term] for term, value in self._sums.items()}
        self._sums, self._counts = {}, {}
        if bad := [term for term, value in means.items() if not np.isfinite(value)]:
            raise Diverged(f"The loss '{bad[0]}'", self.number + 1)
        return means

    def _batch(self, rows: Rows, chosen: np.ndarray) -> Batch:
        x = torch.from_numpy(rows.store.inputs[rows.index[chosen]]).to(self._device)
        return Batch(self._preprocess(x), torch.from_numpy(rows.labels[chosen]).to(self._device))

    def _pieces(self, batches: list[Batch]) -> list[tuple[float, list[Batch]]]:
        """Micro-batches, each with its share of the mean."""
        size = len(batches[0].y)
        piece = self._settings.micro_batch or size
        if piece >= size or not self._method.network.per_sample:
            return [(1.0, batches)]
        return [
            (
                min(piece, size - start) / size,
                [Batch(x[start : start + piece], y[start : start + piece]) for x, y in batches],
            )
            for start in range(0, size, piece)
        ]

    def _optimizer(self, name: str, module: nn.Module) -> torch.optim.Optimizer:
        if name not in self._optimizers:
            settings = self._settings
            parameters = [p for p in module.parameters() if p.requires_grad]
            kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
            extra = {"momentum": settings.momentum} if settings.optimizer == "sgd" else {}
            self._optimizers[name] = kind[settings.optimizer](
                parameters, lr=settings.lr, weight_decay=settings.weight_decay, **extra
            )
        return self._optimizers[name]
