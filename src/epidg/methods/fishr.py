"""Fishr: Rame et al. 2022, "Fishr: Invariant Gradient Variances for Out-of-Distribution
Generalization". It matches the sources' variances of the last layer's per-sample gradients.

The defaults are those of the authors' DomainBed version. `colored_mnist` sets their other one.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import one_hot

from epidg.methods.invariance import Invariance, InvarianceSettings
from epidg.methods.method import Batch
from epidg.networks.factory import Factory


def gradient_variance(features: Tensor, errors: Tensor) -> Tensor:
    """Return the variance over samples of the gradient of a linear layer's weights and biases.

    `features` are the layer's inputs, and `errors` the loss's gradients at its outputs. A sample's
    gradient is the outer product of the two, so both moments are matrix products, and no sample's
    gradient need be stored.
    """
    mean = errors.T @ features / len(features)
    mean_square = errors.square().T @ features.square() / len(features)
    of_biases = errors.var(0, correction=0)
    return torch.cat([(mean_square - mean.square()).flatten(), of_biases])


class Fishr(Invariance):
    """Trains with a penalty on differences between the sources' gradient variances."""

    title = "Fishr"
    running: Tensor

    class Settings(InvarianceSettings):
        weight: NonNegativeFloat = 1000.0  # The weight of the penalty.
        rescale: bool = False
        ema: float = Field(0.95, ge=0, lt=1)  # the decay of the variances' moving average
        # How the squared distances are combined, over the sources and the parameters.
        distance: Literal["mean", "sum"] = "mean"

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and a zeroed moving average of each source's gradient variances."""
        super().__init__(settings, factory)
        size = sum(parameter.numel() for parameter in self.network.classifier().parameters())
        self.outputs = size // (self.network.width + 1)  # a logistic head has one for two classes
        self.register_buffer("running", torch.zeros(factory.sources, size))

    def logits_and_penalty(self, batches: list[Batch]) -> tuple[Sequence[Tensor], Tensor]:
        """Return each source's logits, and the Fishr penalty.

        The penalty is the squared distance of each source's smoothed gradient variances from their
        mean over the sources.
        """
        features = self.network.features_by_domain([x for x, _ in batches])
        logits = [self.network.classifier()(f) for f in features]
        variances = []
        with torch.autocast(logits[0].device.type, enabled=False):  # bfloat16 would cancel
            for f, z, (_, y) in zip(features, logits, batches, strict=True):
                errors = z.float().softmax(1) - one_hot(y, z.shape[1])  # d loss / d logits
                variances.append(gradient_variance(f.float(), errors[:, -self.outputs :]))
        v = self.smoothed(torch.stack(variances))
        squares = (v - v.mean(0)).square()
        return logits, squares.sum() if self.settings.distance == "sum" else squares.mean()

    def smoothed(self, variances: Tensor) -> Tensor:
        """Update the moving average of the variances, and return it divided by 1 - ema.

        The division keeps this batch's gradient from shrinking with the decay.
        """
        ema: float = self.settings.ema
        average = ema * self.running + (1 - ema) * variances
        self.running = average.detach()
        return average / (1 - ema)
