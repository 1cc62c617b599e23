"""Mixup: Zhang et al. 2018, "mixup: Beyond Empirical Risk Minimization", between sources.

As in DomainBed, each source's batch is blended with another's. A lone source meets itself.
"""

import numpy as np
import torch
from pydantic import PositiveFloat
from torch.nn.functional import one_hot

from epidg.methods.agg import pooled_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings
from epidg.networks.factory import Factory


def repeated(batch: Batch, size: int) -> Batch:
    """Return the batch with its samples repeated in turn, until it has `size` of them."""
    if len(batch.y) == size:
        return batch
    rows = torch.arange(size, device=batch.y.device) % len(batch.y)
    return Batch(batch.x[rows], batch.y[rows])


class Mixup(Method):
    """Trains on blends of two sources' inputs and labels."""

    title = "Mixup"
    full_batch_version = 2  # version 1 left out the end of the larger source

    class Settings(MethodSettings):
        alpha: PositiveFloat = 0.2  # blends are drawn from Beta(alpha, alpha)

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and keep the number of classes for the one-hot labels."""
        super().__init__(settings, factory)
        self.classes = factory.classes[0]

    def step(self, step: Step) -> None:
        """Blend each source's batch with another's at random, and update the network on those."""
        random, batches = step.random("blend"), step.batches()
        order = random.permutation(len(batches))
        shares = random.beta(self.settings.alpha, self.settings.alpha, len(batches))
        blends = [
            self.blend(batches[i], batches[j], share)
            for i, j, share in zip(order, np.roll(order, 1), shares, strict=True)
        ]
        step.update(self.network, self.losses, blends, per_sample=True)

    def blend(self, a: Batch, b: Batch, share: float) -> Batch:
        """Return `share` times `a` plus the rest times `b`, for inputs and for one-hot labels.

        `b` is shifted by one sample, so that no sample meets itself if `b` is `a`.
        """
        size = max(len(a.y), len(b.y))  # full batches may differ
        a, b = repeated(a, size), repeated(b, size)
        first, second = (one_hot(y, self.classes).float() for y in (a.y, b.y))
        return Batch(b.x.roll(1, 0).lerp(a.x, share), second.roll(1, 0).lerp(first, share))

    def losses(self, blends: list[Batch]) -> Losses:
        """Return the cross-entropy against the blended labels, summed over the batches."""
        return {"agg": pooled_loss(self.network, blends)}
