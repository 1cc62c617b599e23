"""SAM: Foret et al. 2021, "Sharpness-Aware Minimization for Efficiently Improving Generalization".

The step takes the gradient at the worst point within `rho` of the weights. Weight decay is left to
the optimiser, where the authors' code has it in the loss.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from epidg.methods.agg import AGG, pooled_loss
from epidg.methods.method import Batch, Gradients, Losses, Step


class SAM(AGG):
    """Seeks flat minima, by stepping with the gradient at the worst point near the weights."""

    title = "SAM"
    competitor = True

    class Settings(AGG.Settings):
        # The radius of the neighbourhood in which the worst loss is sought.
        rho: NonNegativeFloat = 0.05

    def step(self, step: Step) -> None:
        """Make one sharpness-aware update of the network.

        The weights move a distance `rho` in the direction that raises the loss. The gradient at
        that point then updates the original weights.
        """
        network, batches = self.network, step.batches()
        gradient = step.gradients(network, self.losses, batches, per_sample=True)
        with moved(network, gradient, self.settings.rho / norm(gradient)):  # Eq. 2
            sharp = step.gradients(network, self.perturbed_losses, batches, per_sample=True)
        step.apply(network, sharp)

    def perturbed_losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy under the name "perturbed", so that it gets its own curve."""
        return {"perturbed": pooled_loss(self.network, batches)}


def norm(gradient: Gradients) -> Tensor:
    """Return the L2 norm of all gradients together, plus 1e-12 so that it is safe to divide by."""
    total: Tensor = torch.stack([part.norm() for part in gradient.values()]).norm()
    return total + 1e-12


@contextmanager
def moved(network: nn.Module, direction: Gradients, scale: Tensor) -> Iterator[None]:
    """Add `scale` times `direction` to the network's weights for the length of a `with` block.

    Afterwards the weights are exactly as before, and so are batch norm's statistics.
    """
    tensors = [*network.parameters(), *network.buffers()]
    with torch.no_grad():
        before = [tensor.clone() for tensor in tensors]
        for name, part in direction.items():
            network.get_parameter(name).add_(scale * part)
    yield
    with torch.no_grad():
        for tensor, old in zip(tensors, before, strict=True):
            tensor.copy_(old)
