"""GroupDRO: Sagawa et al. 2020, "Distributionally Robust Neural Networks", Algorithm 1."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from epidg.methods.agg import risks
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings
from epidg.networks.factory import Factory


class GroupDRO(Method):
    """Trains on a weighted sum of the sources' losses, with more weight on the worst sources."""

    title = "GroupDRO"
    log_q: Tensor

    class Settings(MethodSettings):
        sources_needed = 2

        eta: NonNegativeFloat = 0.01  # the step size of the sources' weights

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and start with equal weights q for all sources."""
        super().__init__(settings, factory)
        self.register_buffer("log_q", torch.zeros(factory.sources))

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        """Shift the weights q towards sources with a high loss, and return the weighted loss."""
        losses = risks(self.network.logits_by_domain([x for x, _ in batches]), batches)
        # q <- q exp(eta loss), renormalised
        self.log_q = (self.log_q + self.settings.eta * losses.detach()).log_softmax(0)
        return {"agg": len(batches) * (self.log_q.exp() * losses).sum()}  # AGG's, if q is even
