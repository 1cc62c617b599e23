"""CORAL: Sun and Saenko 2016, "Deep CORAL", between every pair of sources.

The penalty is DomainBed's, so that its weights carry over: the paper's Eq. 1 without the factor of
1/4, plus the distance between the means.
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings


class CORAL(Method):
    title = "CORAL"

    class Settings(MethodSettings):
        sources_needed = 2

        # The weight of the penalty on differing means and covariances.
        gamma: NonNegativeFloat = 1.0

    def step(self, step: Step) -> None:
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        features = self.network.features_by_domain([x for x, _ in batches])
        penalty = distance(*features)
        return {
            "agg": agg_loss(self.network, features, batches),
            "coral": len(batches) * self.settings.gamma * penalty,  # as AGG's term is a sum
        }


def distance(a: Tensor, b: Tensor, *others: Tensor) -> Tensor:
    """The mean over pairs of sources. A mean squared difference is twice the variance."""

    def covariance(x: Tensor) -> Tensor:
        centred = x - x.mean(0)
        return centred.T @ centred / max(1, len(x) - 1)

    def variance(x: Tensor) -> Tensor:
        """Over the sources, as a mean over the entries. `x.var(0)` is many times slower."""
        return (x - x.mean(0)).pow(2).mean() * len(x) / (len(x) - 1)

    with torch.autocast(a.device.type, enabled=False):
        features = [x.float() for x in (a, b, *others)]
        means = torch.stack([x.mean(0) for x in features])
        covariances = torch.stack([covariance(x) for x in features])
        return 2 * (variance(means) + variance(covariances))
