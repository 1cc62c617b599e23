"""MLDG: Li et al. 2018, "Learning to Generalize: Meta-Learning for Domain Generalization".

A step must also help a source that it did not look at. Our choices: the inner rate is the study's
own, and where each source has its own head, only the extractor is adapted.
"""

from collections.abc import Callable

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import MethodSettings

Weights = dict[str, Tensor]


def meta_test(
    f: Tensor, g: Callable[[Weights], Tensor], w: Weights, alpha: float, first_order: bool
) -> Tensor:
    """Return the meta-test loss `g` after one gradient step on the meta-train loss `f`.

    That is G(w - alpha grad F(w)). With `first_order`, the inner gradient counts as a constant.
    """
    grads = torch.autograd.grad(
        f, list(w.values()), retain_graph=True, create_graph=not first_order
    )
    return g({name: w[name] - alpha * grad for name, grad in zip(w, grads, strict=True)})


class MLDG(Method):
    """Meta-learns weights for which a step on some sources also helps a held-out source."""

    title = "MLDG"

    class Settings(MethodSettings):
        sources_needed = 2
        heterogeneous = True

        # The size of the inner step. By default it is `train.lr`.
        alpha: NonNegativeFloat | None = None
        beta: NonNegativeFloat = 1.0  # The weight of the held-out source's loss.
        first_order: bool = False  # Whether to leave out the second derivatives.

    def step(self, step: Step) -> None:
        """Hold out one source at random, and update on the meta-train and meta-test losses."""
        batches = step.batches()
        held_out = int(step.random("held out").integers(len(batches)))
        alpha = step.lr if self.settings.alpha is None else self.settings.alpha
        with sdpa_kernel(SDPBackend.MATH):  # fused attention has no second derivative
            step.update(self.network, lambda b: self.losses(b, held_out, alpha), batches)

    def losses(self, batches: list[Batch], held_out: int, alpha: float) -> Losses:
        """Return the loss on the other sources, and the held-out one's loss after a step on them.

        `alpha` is the size of that inner step.
        """
        network, (x, y) = self.network, batches[held_out]
        rest = [source for source in range(len(batches)) if source != held_out]
        features = network.features_by_domain([batches[source].x for source in rest])
        f = total(
            cross_entropy(network.classifier(source)(h), batches[source].y)
            for source, h in zip(rest, features, strict=True)
        )

        def g(adapted: Weights) -> Tensor:
            """Return the held-out source's cross-entropy, with these weights in the network."""
            return cross_entropy(functional_call(network, adapted, (x, held_out)), y)

        w = network.shared_parameters()
        loss = meta_test(f, g, w, alpha, self.settings.first_order) if w else g({})
        return {"meta_train": f, "meta_test": self.settings.beta * loss}
