"""RSC: Huang et al. 2020, "Self-Challenging Improves Cross-Domain Generalization".

On the pooled features, as in DomainBed. The authors' code also mutes positions of the last map.
"""

import torch
from pydantic import Field
from torch import Tensor

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings


class RSC(Method):
    """Trains with each sample's most predictive features muted, so that others must be learnt."""

    title = "RSC"
    version = 2

    class Settings(MethodSettings):
        needs_linear_head = True

        features: float = Field(1 / 3, ge=0, lt=1)  # the share of a sample's features that is muted
        # The share of samples that is spared: those whose confidence would fall least. It is one
        # minus DomainBed's `rsc_b_drop_factor`.
        spared: float = Field(2 / 3, ge=0, le=1)

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy after the most predictive features have been set to zero."""
        z = torch.cat(list(self.network.features_by_domain([x for x, _ in batches])))
        muted = z * self.mask(z, torch.cat([y for _, y in batches]))
        by_source = torch.split(muted, [len(y) for _, y in batches])
        return {"agg": agg_loss(self.network, by_source, batches)}  # Eq. 4 and 5

    @torch.no_grad()
    def mask(self, z: Tensor, y: Tensor) -> Tensor:
        """Return a mask for the features `z`, with 0 for those that raise the true logit most.

        The samples whose confidence would fall least are spared, and keep all their features.
        """
        head = self.network.classifier()
        gradient = head.get_parameter("weight")[y]  # Eq. 1: of the true logit, for a linear head
        strongest = gradient.topk(round(self.settings.features * z.shape[1])).indices
        mask = torch.ones_like(z).scatter(1, strongest, 0)  # Eq. 2

        def confidence(features: Tensor) -> Tensor:
            """Return the probability that the classifier gives to each sample's true class."""
            probabilities: Tensor = head(features).float().softmax(1)
            return probabilities.gather(1, y[:, None])[:, 0]

        fall = confidence(z) - confidence(z * mask)
        spared = fall.argsort(stable=True)[: round(self.settings.spared * len(z))]
        return mask.index_fill_(0, spared, 1)
