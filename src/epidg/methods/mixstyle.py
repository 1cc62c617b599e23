"""MixStyle: Zhou et al. 2021, "Domain Generalization with MixStyle", with random shuffling."""

from typing import Self

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings, stages_with_maps
from epidg.networks import Network, NetworkSettings
from epidg.networks.factory import Factory
from epidg.sending import like, send
from epidg.settings import Names


class MixStyleSettings(MethodSettings):
    heterogeneous = True
    needs_pixels = True

    # The network's stages that a mixing layer follows. By default they are up to three, without the
    # last that has feature maps.
    after: Names = []
    chance: float = Field(0.5, ge=0, le=1)  # The probability that a layer mixes a batch.
    alpha: PositiveFloat = 0.1  # blends are drawn from Beta(alpha, alpha)

    def for_network(self, network: NetworkSettings) -> Self:
        """Return the settings with `after` checked, or filled in with the default stages."""
        stages = list(network.channels())[1:]
        after = stages_with_maps(self.after or stages[-4:-1] or stages, network)
        return self.model_copy(update={"after": after})


class MixStyle(Method):
    """Trains with layers that mix the feature statistics of images from all sources."""

    title = "MixStyle"
    Settings = MixStyleSettings

    @classmethod
    def predictor(cls, settings: MixStyleSettings, factory: Factory) -> Network:
        """Build the study's network with a mixing layer after each stage in `settings.after`."""
        network = factory.network()
        for stage in settings.after:
            network.insert(stage, f"mix_{stage}", Mixing(settings.chance, settings.alpha))
        return network

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches())

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy from one pass of all batches, so styles mix across sources."""
        together = self.network.features(torch.cat([x for x, _ in batches]))  # so styles can meet
        features = torch.split(together, [len(y) for _, y in batches])
        return {"agg": agg_loss(self.network, features, batches)}


class Mixing(nn.Module):
    """A layer that blends each image's channel means and deviations with another image's."""

    def __init__(self, chance: float, alpha: float) -> None:
        """Keep the probability of mixing a batch, and the Beta distribution's parameter."""
        super().__init__()
        self.chance, self.alpha = chance, alpha

    def forward(self, x: Tensor) -> Tensor:
        """In training, mix the batch's styles with probability `chance`. Otherwise return `x`."""
        if not self.training or torch.rand(()) >= self.chance:
            return x
        share = torch.distributions.Beta(self.alpha, self.alpha).sample((len(x), 1, 1, 1))
        return mixed(x, send(torch.randperm(len(x)), x.device), like(x, share))


def mixed(x: Tensor, partners: Tensor, share: Tensor) -> Tensor:
    """Restyle each feature map with a blend of its own and a partner's channel statistics.

    `partners` has each image's partner, and `share` the weight of its own mean and standard
    deviation. No gradient flows through those statistics.
    """
    variance, mean = torch.var_mean(x.detach(), (2, 3), correction=0, keepdim=True)
    spread = (variance + 1e-6).sqrt()
    gamma, beta = (style[partners].lerp(style, share.to(style)) for style in (spread, mean))
    return gamma * (x - mean) / spread + beta
