"""Fusion: Mancini et al. 2018, "Best Sources Forward".

A shared trunk, a head for each source, and a branch that guesses which source a sample is like.
Our choices: that branch is one layer on the trunk, and training weights the heads by the true
domain, which makes them specialise.
"""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from epidg.methods.method import Batch, Losses, Method, Step, domain_loss, total
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory, seeded


class FusedHeads(nn.Module):
    """A linear classifier for each source, mixed by a branch that guesses a sample's source."""

    def __init__(self, width: int, classes: int, sources: int, alpha: float) -> None:
        """Build a linear classifier for each source, and a layer that guesses the source."""
        super().__init__()
        self.alpha, self.sources = alpha, sources
        self.heads = nn.Linear(width, sources * classes)
        self.branch = nn.Linear(width, sources)

    def weights(self, features: Tensor) -> Tensor:
        """Return the weight that each sample gives to each source's classifier.

        It is the predicted probability that the sample is from that source, blended with a share
        `alpha` of equal weights.
        """
        guess: Tensor = self.branch(features).softmax(1)
        return (1 - self.alpha) * guess + self.alpha / self.sources

    def mixed(self, features: Tensor, weights: Tensor) -> Tensor:
        """Return the sum of the heads' logits, weighted for each sample by `weights`."""
        scores: Tensor = self.heads(features).unflatten(1, (self.sources, -1))
        return (weights[:, :, None] * scores).sum(1)

    def forward(self, features: Tensor) -> Tensor:
        """Return the heads' logits, mixed by the branch's guess of each sample's source."""
        return self.mixed(features, self.weights(features))


class Fusion(Method):
    """Trains a classifier for each source on shared features, and mixes them to predict."""

    title = "Fusion"

    class Settings(MethodSettings):
        sources_needed = 2
        needs_linear_head = True

        alpha: float = Field(0.25, ge=0, le=1)  # the share of the plain mean of the heads
        lambda_domain: NonNegativeFloat = 0.5  # the weight of the domain branch's loss

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build the study's network with `FusedHeads` as its classifier."""
        network = factory.network()
        with seeded(factory.seed, "fusion"):
            network.heads[0] = FusedHeads(
                network.width, factory.classes[0], factory.sources, settings.alpha
            )
        return network

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches(), per_sample=True)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy of the heads, and the weighted loss of the domain branch.

        A sample uses its own source's head, or with probability `alpha` the mean of all heads.
        """
        heads, sources = self.network.classifier(), len(batches)
        assert isinstance(heads, FusedHeads)
        features = self.network.features_by_domain([x for x, _ in batches])
        terms = []
        for source, (f, (_, y)) in enumerate(zip(features, batches, strict=True)):
            true_source = torch.eye(sources, device=f.device)[source]
            uniform = torch.rand(len(y), 1, device=f.device) < heads.alpha
            weights = torch.where(uniform, 1 / sources, true_source)
            terms.append(cross_entropy(heads.mixed(f, weights), y))
        guesses = domain_loss(heads.branch(f) for f in features)
        return {"agg": total(terms), "domain": self.settings.lambda_domain * guesses}
