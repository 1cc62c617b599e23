"""ERM, the Episodic paper's Algorithm 1 and a training loop, written plainly and without epidg.

They are what the tuned step is timed against, and what the tests compare its numbers with.
A model is `nn.Sequential(extractor, classifier)`, with its batch norm frozen.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Batches = Sequence[tuple[Tensor, Tensor]]  # inputs and labels, for each source


def sgd(parameters: Iterable[nn.Parameter], lr: float) -> torch.optim.SGD:
    return torch.optim.SGD(parameters, lr=lr, momentum=0.9, weight_decay=1e-4)


def descend(optimizer: torch.optim.Optimizer, losses: dict[str, Tensor]) -> dict[str, float]:
    optimizer.zero_grad()
    sum(losses.values()).backward()
    optimizer.step()
    return {name: loss.item() for name, loss in losses.items()}


class ERM:
    def __init__(self, model: nn.Sequential, lr: float = 1e-3) -> None:
        self.model, self.optimizer = model, sgd(model.parameters(), lr)

    def step(self, batches: Batches) -> dict[str, float]:
        x, y = (torch.cat(side) for side in zip(*batches, strict=True))
        # The mean over all samples, scaled to Eq. 1's sum over the sources.
        return descend(self.optimizer, {"agg": len(batches) * cross_entropy(self.model(x), y)})


class Algorithm1:
    def __init__(
        self,
        model: nn.Sequential,
        specific: Sequence[nn.Sequential],
        random_classifier: nn.Module,
        lr: float = 1e-3,
    ) -> None:
        self.model, self.specific, self.random_classifier = model, specific, random_classifier
        self.optimizer = sgd(model.parameters(), lr)
        self.own_optimizers = [sgd(own.parameters(), lr) for own in specific]

    def step(self, own_batches: Batches, batches: Batches, i: int, j: int) -> dict[str, float]:
        ds = 0.0
        for own, optimizer, (x, y) in zip(
            self.specific, self.own_optimizers, own_batches, strict=True
        ):
            ds += descend(optimizer, {"ds": cross_entropy(own(x), y)})["ds"]  # Eq. 2

        (theta, psi), (theta_j, psi_j) = self.model, self.specific[j]
        agg = epi_r = 0
        for x, y in batches:
            features = theta(x)
            agg += cross_entropy(psi(features), y)  # Eq. 1
            epi_r += cross_entropy(self.random_classifier(features), y)  # Eq. 5
        x_i, y_i = batches[i]
        epi_f = cross_entropy(psi_j(theta(x_i)), y_i)  # Eq. 3
        with torch.no_grad():
            partner_features = theta_j(x_i)
        epi_c = cross_entropy(psi(partner_features), y_i)  # Eq. 4
        losses = {"agg": agg, "epi_f": 2.0 * epi_f, "epi_c": 0.05 * epi_c, "epi_r": 0.1 * epi_r}
        return {"ds": ds} | descend(self.optimizer, losses)  # Eq. 6


class PlainStep:
    """What a method's `step` is given, with no tuning: whole batches and PyTorch's defaults."""

    def __init__(self, batches: Batches, settings: Any) -> None:
        self.number, self.total, self.lr = settings.steps // 2, settings.steps, settings.lr
        self.reduction = settings.reduction
        self._make_optimizer = torch.optim.Adam if settings.optimizer == "adam" else sgd
        self._batches, self._optimizers = batches, {}

    def batches(self, stream: str = "main") -> Batches:
        return list(self._batches)

    aligned_batches = batches

    def random(self, stream: str) -> np.random.Generator:
        return np.random.default_rng(0)

    def log(self, values: object) -> None:
        """Record nothing, as a bare loop has no curves."""

    def input_gradients(self, loss: Callable[..., Tensor], batches: Batches) -> Sequence[Tensor]:
        tracked = [batch._replace(x=batch.x.detach().requires_grad_()) for batch in batches]
        return torch.autograd.grad(loss(tracked), [x for x, _ in tracked])

    def update(
        self, module: nn.Module, loss: Callable[..., Any], batches: Batches, *_: Any, **__: Any
    ) -> None:
        parameters = [p for p in module.parameters() if p.requires_grad]
        if module not in self._optimizers:
            self._optimizers[module] = self._make_optimizer(parameters, self.lr)
        self._optimizers[module].zero_grad()
        sum(loss(batches).values()).backward(inputs=parameters)
        self._optimizers[module].step()
