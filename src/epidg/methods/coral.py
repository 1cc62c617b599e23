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
    """Trains with a penalty on differences between the sources' feature means and covariances."""

    title = "CORAL"

    class Settings(MethodSettings):
        sources_needed = 2

        # The weight of the penalty on differing means and covariances.
        gamma: NonNegativeFloat = 1.0

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy and the weighted CORAL penalty."""
        features = self.network.features_by_domain([x for x, _ in batches])
        penalty = distance(*features)
        return {
            "agg": agg_loss(self.network, features, batches),
            "coral": len(batches) * self.settings.gamma * penalty,  # as AGG's term is a sum
        }


def distance(a: Tensor, b: Tensor, *others: Tensor) -> Tensor:
    """Return the CORAL penalty for two or more sources' features.

    It is the mean squared difference between two sources' means, plus that between their
    covariances, averaged over all pairs. That average is twice the variance over the sources, which
    is quicker to compute.
    """

    def covariance(x: Tensor) -> Tensor:
        """Return the sample covariance matrix of the rows of `x`."""
        centred = x - x.mean(0)
        return centred.T @ centred / max(1, len(x) - 1)

    def variance(x: Tensor) -> Tensor:
        """Return `x.var(0).mean()`, the mean variance over the sources, many times faster."""
        return (x - x.mean(0)).pow(2).mean() * len(x) / (len(x) - 1)

    with torch.autocast(a.device.type, enabled=False):
        features = [x.float() for x in (a, b, *others)]
        means = torch.stack([x.mean(0) for x in features])
        covariances = torch.stack([covariance(x) for x in features])
        return 2 * (variance(means) + variance(covariances))
