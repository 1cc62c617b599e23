"""CrossGrad: Shankar et al. 2018, "Generalizing Across Domains via Cross-Gradient Training".

A label network and a domain network each train on inputs moved along the other's gradient. The
defaults and the clipping are those of Dassl's implementation.
"""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from epidg.methods.agg import pooled_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory

CLIP = 0.1


def perturbed(step: Step, network: Network, batches: list[Batch], epsilon: float) -> list[Tensor]:
    """Return each batch's inputs, moved in the direction that raises the network's loss.

    The move is `epsilon` times the clipped gradient of the mean loss.
    """
    grads = step.input_gradients(lambda b: pooled_loss(network, b) / len(b), batches)
    return [x + epsilon * g.clamp(-CLIP, CLIP) for (x, _), g in zip(batches, grads, strict=True)]


class CrossGrad(Method):
    """Trains a label network and a domain network, each on inputs perturbed by the other."""

    title = "CrossGrad"

    class Settings(MethodSettings):
        sources_needed = 2
        heterogeneous = True

        epsilon: NonNegativeFloat = 1.0  # the size of the perturbation
        alpha: float = Field(0.5, ge=0, le=1)  # the perturbed inputs' share of the loss

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and a second network that tells the source domains apart."""
        super().__init__(settings, factory)
        self.domain_network = factory.with_heads([factory.sources]).network("domain")

    def step(self, step: Step) -> None:
        """Update both networks, each also on inputs perturbed along the other's gradient."""
        labels = step.batches()
        domains = [Batch(x, torch.full_like(y, source)) for source, (x, y) in enumerate(labels)]
        x_d = perturbed(step, self.domain_network, domains, self.settings.epsilon)
        x_f = perturbed(step, self.network, labels, self.settings.epsilon)
        self._learn(step, "agg", self.network, labels, x_d)
        self._learn(step, "domain", self.domain_network, domains, x_f)

    def _learn(
        self, step: Step, name: str, network: Network, clean: list[Batch], moved: list[Tensor]
    ) -> None:
        """Update `network` on a weighted sum of its losses on clean and on perturbed inputs.

        `moved` holds the perturbed inputs, and `name` is the loss's name in the curves.
        """
        alpha, sources = self.settings.alpha, len(clean)

        def losses(both: list[Batch]) -> Losses:
            """Return the weighted loss of the clean batches, which come first, and the rest."""
            plain = pooled_loss(network, both[:sources])
            crossed = pooled_loss(network, both[sources:])
            return {name: (1 - alpha) * plain + alpha * crossed}

        crossed = [Batch(x, y) for x, (_, y) in zip(moved, clean, strict=True)]
        step.update(network, losses, clean + crossed, per_sample=True)
