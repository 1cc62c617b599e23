"""MetaReg: Balaji et al. 2018, "MetaReg: Towards Domain Generalization using Meta-Regularization".

First learn a weighted L1 penalty on the head that makes one source's head work on another source.
Then train a new network under it. Our choices: the penalty starts at zero and is never negative,
and its three inner steps reuse one batch, at the study's rate.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from epidg.methods.agg import pooled_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import Pretraining
from epidg.networks.factory import Factory


def penalty(phi: Tensor, weight: Tensor) -> Tensor:
    """Return the L1 norm of `weight`, with each entry weighted by `phi`."""
    return (phi * weight.abs()).sum()


def transfer_loss(
    phi: Tensor, head: nn.Linear, a: Batch, b: Batch, rate: float, steps: int
) -> Tensor:
    """Train a copy of `head` on batch `a` under the penalty, and return its loss on batch `b`.

    Both batches hold features. The copy takes `steps` gradient steps of size `rate`, and the result
    can be differentiated with respect to the penalty's weights `phi`.
    """
    weight, bias = head.weight.detach().requires_grad_(), head.bias.detach().requires_grad_()
    for _ in range(steps):
        inner = cross_entropy(linear(a.x, weight, bias), a.y) + penalty(phi, weight)
        grads = torch.autograd.grad(inner, (weight, bias), create_graph=True)
        weight, bias = weight - rate * grads[0], bias - rate * grads[1]
    return cross_entropy(linear(b.x, weight, bias), b.y)


class MetaReg(Method):
    """Meta-learns an L1 penalty on the classifier, and then trains a new network under it."""

    title = "MetaReg"
    version = 2

    class Settings(Pretraining):
        sources_needed = 2
        needs_linear_head = True

        # The learning rate of the inner steps. By default it is `train.lr`.
        inner_lr: NonNegativeFloat | None = None
        # The number of steps that are taken before the penalty is judged.
        inner_steps: PositiveInt = 3

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, a network with a head for each source, and a penalty of zero."""
        super().__init__(settings, factory)
        self.tasks = factory.with_heads([factory.classes[0]] * factory.sources).network()
        phi = torch.zeros(factory.classes[0], self.network.width)
        self.regulariser = nn.ParameterDict({"phi": nn.Parameter(phi)})

    def pretrain_step(self, step: Step) -> None:
        """Update the network that has a head for each source, and then the penalty's weights.

        The penalty learns to make one random source's head work on another source.
        """
        batches = step.batches()
        step.update(self.tasks, self.task_losses, batches, per_sample=True)
        a, b = step.random("pair").choice(len(batches), size=2, replace=False).tolist()
        rate = step.lr if self.settings.inner_lr is None else self.settings.inner_lr

        def losses(pair: list[Batch]) -> Losses:
            """Train a copy of one source's classifier with the penalty, and test it on another.

            `pair` has a batch of each. Return the loss on the second, from which the penalty
            learns.
            """
            with torch.no_grad():
                of_a, of_b = (Batch(self.tasks.features(x), y) for x, y in pair)
            head, phi = self.tasks.classifier(a), self.regulariser["phi"]
            assert isinstance(head, nn.Linear)
            return {"meta": transfer_loss(phi, head, of_a, of_b, rate, self.settings.inner_steps)}

        step.update(self.regulariser, losses, [batches[a], batches[b]])
        with torch.no_grad():  # a negative phi would reward large weights, without bound
            self.regulariser["phi"].clamp_(min=0)

    def task_losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy of the pretraining network, each source with its own head."""
        return {"tasks": pooled_loss(self.tasks, batches)}

    def step(self, step: Step) -> None:
        """Update the predictor once, under the penalty that pretraining has learnt."""
        step.update(self.network, self.losses, step.batches(), per_sample=True)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy, and the learnt L1 penalty on the classifier's weights."""
        weight = self.network.classifier().get_parameter("weight")
        return {
            "agg": pooled_loss(self.network, batches),
            "penalty": len(batches) * penalty(self.regulariser["phi"].detach(), weight),
        }
