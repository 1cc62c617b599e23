"""CCSA: Motiian et al. 2017, "Unified Deep Supervised Domain Adaptation and Generalization".

Samples of different domains are pulled together if they share a class, and otherwise pushed a
margin apart. Our choices: every cross-domain pair in the batch counts, and features are scaled to
unit length for this loss, so that one margin suits every network.
"""

from itertools import combinations

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import normalize

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.parts import squared_distances
from epidg.methods.settings import MethodSettings


def pair_loss(a: Tensor, y_a: Tensor, b: Tensor, y_b: Tensor, margin: float) -> Tensor:
    """Return the mean contrastive loss over all pairs of a row of `a` and a row of `b`.

    A pair of the same class is pulled together. Other pairs are pushed `margin` apart.
    """
    squared = squared_distances(a, b)
    apart = (margin - squared.clamp(min=1e-8).sqrt()).clamp(min=0) ** 2  # finite gradient at 0
    return 0.5 * torch.where(y_a[:, None] == y_b, squared, apart).mean()


class CCSA(Method):
    """Trains with cross-entropy and a contrastive loss between the sources' features."""

    title = "CCSA"

    class Settings(MethodSettings):
        sources_needed = 2

        alpha: float = Field(0.25, ge=0, lt=1)  # The contrastive loss's share of the whole loss.
        # The distance that features of different classes are pushed apart to.
        margin: NonNegativeFloat = 1.0
        # Whether features are scaled to length 1 before they are compared.
        unit_length: bool = True

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the weighted cross-entropy, and the contrastive loss over all pairs of sources."""
        settings = self.settings
        features = self.network.features_by_domain([x for x, _ in batches])
        codes = [normalize(f) if settings.unit_length else f for f in features]
        pairs = [
            pair_loss(codes[i], batches[i].y, codes[j], batches[j].y, settings.margin)
            for i, j in combinations(range(len(batches)), 2)
        ]
        # Eq. 1 sums over the sources, so the mean over pairs is scaled to match it.
        return {
            "agg": (1 - settings.alpha) * agg_loss(self.network, features, batches),
            "alignment": settings.alpha * len(batches) * torch.stack(pairs).mean(),
        }
