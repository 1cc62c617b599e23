"""SAGM: Wang et al. 2023, "Sharpness-Aware Gradient Matching for Domain Generalization".

It minimises the loss, the loss at a perturbed point, and the gap between them. The perturbation is
SAM's, less `alpha` times the gradient. As in the authors' code, the two gradients are averaged.
"""

from pydantic import NonNegativeFloat

from epidg.methods.method import Step
from epidg.methods.sam import SAM, moved, norm


class SAGM(SAM):
    """SAM that also makes the gradients at the weights and at the perturbed point agree."""

    title = "SAGM"

    class Settings(SAM.Settings):
        alpha: NonNegativeFloat = 0.001  # the weight of gradient matching

    def step(self, step: Step) -> None:
        """Step with the mean of the gradients at the weights and at a perturbed point nearby."""
        network, batches = self.network, step.batches()
        gradient = step.gradients(network, self.losses, batches, per_sample=True)
        # The paper's alpha is for the gradient of the mean loss.
        alpha = self.settings.alpha / (len(batches) if step.reduction == "sum" else 1)
        with moved(network, gradient, self.settings.rho / norm(gradient) - alpha):
            sharp = step.gradients(network, self.perturbed_losses, batches, per_sample=True)
        step.apply(network, {name: (gradient[name] + sharp[name]) / 2 for name in gradient})
