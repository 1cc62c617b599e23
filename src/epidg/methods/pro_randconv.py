"""Pro-RandConv: Choi et al. 2023, "Progressive Random Convolutions for Single Domain
Generalization", Algorithm 1. The defaults are its digits settings.
"""

import torch
from pydantic import Field

from epidg.methods.agg import pooled_loss
from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.parts import OnPixels
from epidg.methods.settings import MethodSettings
from epidg.networks.factory import Factory
from epidg.networks.random_filters import pro_rand_conv


class ProRandConv(Method):
    """Trains on images and on copies that went repeatedly through a random convolution block."""

    title = "Pro-RandConv"

    class Settings(MethodSettings):
        heterogeneous = True
        needs_pixels = True

        repeats: int = Field(10, ge=1, le=100)  # the most times that the block is applied: L_max
        # The largest spread of the deformable convolution's offsets, in pixels.
        offset: float = Field(0.2, ge=0.01)

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and the module that rescales its input for the random filters."""
        super().__init__(settings, factory)
        self.on_pixels = OnPixels(factory)

    def step(self, step: Step) -> None:
        """Add a randomly filtered copy of each image to its batch, and update the network once."""
        settings, random = self.settings, step.random("filters")
        both = []  # line 15: the originals and their filtered copies together
        for x, y in step.batches():
            copies = self.on_pixels(pro_rand_conv, x, random, settings.repeats, settings.offset)
            both.append(Batch(torch.cat([x, copies]), y.repeat(2)))
        step.update(self.network, self.losses, both, per_sample=True)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy, summed over the sources."""
        return {"agg": pooled_loss(self.network, batches)}
