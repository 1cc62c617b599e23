"""RandConv: Xu et al. 2021, "Robust and Generalizable Visual Representation Learning via Random
Convolutions". With `chained: true`, this is the mixing variant of the authors' digits script.
"""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.parts import OnPixels
from epidg.methods.settings import MethodSettings
from epidg.networks.factory import Factory
from epidg.networks.random_filters import rand_conv

VIEWS = 3


class RandConv(Method):
    """Trains on randomly filtered images, and makes three views of an image predict alike."""

    title = "RandConv"

    class Settings(MethodSettings):
        heterogeneous = True
        needs_pixels = True

        # The sizes that the random filters are drawn from.
        sizes: list[Annotated[int, Field(ge=1, le=99)]] = Field([1, 3, 5, 7], min_length=1)
        # Whether each image is blended with its filtered form. Otherwise half of the batches are
        # filtered outright, and half not at all.
        mix: bool = True
        consistency: NonNegativeFloat = 10.0  # the weight of agreement between three views
        # Make the second and third view from the first, as the authors' code does. Otherwise all
        # three are made from the image.
        chained: bool = False

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and the module that rescales its input for the random filters."""
        super().__init__(settings, factory)
        self.on_pixels = OnPixels(factory)

    def step(self, step: Step) -> None:
        """Make randomly filtered views of each source's batch, and update the network on them."""
        settings, random = self.settings, step.random("filters")

        def view(x: Tensor) -> Tensor:
            """Return the images after a new random filter. Without `mix`, skip it half the time."""
            if not settings.mix and random.random() < 0.5:
                return x
            filtered: Tensor = self.on_pixels(rand_conv, x, random, settings.sizes, settings.mix)
            return filtered

        views = []
        for x, y in step.batches():
            first = Batch(view(x), y)
            views.append(first)
            if settings.consistency:
                start = first.x if settings.chained else x
                views += [Batch(view(start), y) for _ in range(VIEWS - 1)]
        step.update(self.network, self.losses, views, per_sample=True)

    def losses(self, views: list[Batch]) -> Losses:
        """Return the cross-entropy of each source's first view, and the views' consistency loss.

        `views` has three batches in a row for each source, or one if `consistency` is 0.
        """
        count = VIEWS if self.settings.consistency else 1
        features = self.network.features_by_domain([x for x, _ in views])
        logits = [self.network.classifier(i // count)(f) for i, f in enumerate(features)]
        firsts = range(0, len(views), count)
        losses = {"agg": total(cross_entropy(logits[i], views[i].y) for i in firsts)}
        if count > 1:
            spread = total(disagreement(torch.stack(logits[i : i + count])) for i in firsts)
            losses["consistency"] = self.settings.consistency * spread
        return losses


def disagreement(logits: Tensor) -> Tensor:
    """Return the mean KL divergence of each view's prediction from the views' mean prediction.

    `logits` is views x samples x classes.
    """
    log_probabilities = logits.float().log_softmax(2)
    mean = log_probabilities.exp().mean(0).clamp(min=1e-7).log()
    return (
        kl_div(
            mean.expand_as(log_probabilities), log_probabilities, reduction="none", log_target=True
        )
        .sum(2)
        .mean()
    )
