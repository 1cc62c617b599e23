"""DANN: Ganin et al. 2016, "Domain-Adversarial Training of Neural Networks", among the sources.

Our choices: the discriminator tells all sources apart, it has one hidden layer, and lambda rises
to 0.1. The settings of the Episodic paper's own DANN runs are unpublished.
"""

import math

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step, domain_loss
from epidg.methods.parts import perceptron
from epidg.methods.settings import MethodSettings
from epidg.networks.factory import Factory


def reverse(x: Tensor, strength: float) -> Tensor:
    """Return `x` unchanged, but multiply its gradient by -strength: a gradient reversal layer."""
    return x.detach() - strength * (x - x.detach())


def ramp(progress: float) -> float:
    """Return the paper's schedule for the adversary's weight, which rises from 0 to nearly 1.

    `progress` is the share of the run that is done.
    """
    return 2 / (1 + math.exp(-10 * progress)) - 1


class DANN(Method):
    """Trains features from which a discriminator cannot tell the source domain."""

    title = "DANN"

    class Settings(MethodSettings):
        sources_needed = 2
        heterogeneous = True

        # The weight that the adversary's loss rises to over the run.
        lambda_max: NonNegativeFloat = 0.1
        hidden: PositiveInt = 256  # The width of the adversary's hidden layer.

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and a discriminator that guesses the source from its features."""
        super().__init__(settings, factory)
        self.discriminator = perceptron(self.network.width, settings.hidden, factory.sources)

    def step(self, step: Step) -> None:
        """Update the network and the discriminator together, with a rising adversarial weight."""
        strength = self.settings.lambda_max * ramp(step.number / step.total)
        step.update(self, lambda b: self.losses(b, strength), step.batches(), per_sample=True)

    def losses(self, batches: list[Batch], strength: float) -> Losses:
        """Return the cross-entropy and the discriminator's loss.

        The gradient of the second reaches the extractor reversed, and multiplied by `strength`.
        """
        features = self.network.features_by_domain([x for x, _ in batches])
        return {
            "agg": agg_loss(self.network, features, batches),
            "domain": domain_loss(self.discriminator(reverse(f, strength)) for f in features),
        }
