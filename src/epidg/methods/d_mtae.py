"""D-MTAE: Ghifary et al. 2015, "Domain Generalization for Object Recognition with Multi-task
Autoencoders".

One encoder learns to turn a noisy sample of any source into a clean one of the same class in every
source, through a decoder for each. It then starts a classifier with one hidden layer. Our choices:
the decoders are linear and take turns step by step, and the tuples are drawn anew at each step.
"""

import math
from functools import partial

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn
from torch.nn.functional import mse_loss

from epidg.methods.agg import AGG
from epidg.methods.method import Batch, Losses, Step, total
from epidg.methods.settings import Pretraining
from epidg.networks import Network
from epidg.networks.factory import Factory, seeded


class DMTAE(AGG):
    """Pretrains a multi-task denoising autoencoder, then trains its encoder as AGG does."""

    title = "D-MTAE"
    competitor = True
    needs_rows = True

    class Settings(Pretraining):  # type: ignore[no-redef,unused-ignore]
        hidden: PositiveInt = 2000  # The width of the autoencoder's hidden layer.
        # The share of the autoencoder's inputs that is set to zero.
        noise: float = Field(0.3, ge=0, lt=1)
        pretrain_lr: PositiveFloat = 3e-3  # The autoencoder's learning rate.

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build a classifier with one sigmoid hidden layer, which is also the encoder."""
        with seeded(factory.seed, "d-mtae"):
            layer = nn.Linear(math.prod(factory.shape), settings.hidden)
            encoder = nn.Sequential(nn.Flatten(), layer, nn.Sigmoid())
            return Network({"encoder": encoder}, settings.hidden, factory.classes)

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, and a linear decoder for each source."""
        super().__init__(settings, factory)
        width = math.prod(factory.shape)
        self.decoders = nn.ModuleList(
            nn.Linear(settings.hidden, width) for _ in range(factory.sources)
        )
        self.autoencoder = nn.ModuleList([self.network.extractor, self.decoders])

    def pretrain_step(self, step: Step) -> None:
        """Update the autoencoder with RMSprop for one source's decoder. The sources take turns."""
        losses = partial(self.task_losses, step.number % len(self.decoders))
        recipe = {"optimizer": "rmsprop", "lr": self.settings.pretrain_lr, "weight_decay": 3e-6}
        step.update(
            self.autoencoder, losses, step.aligned_batches(), per_sample=True, recipe=recipe
        )

    def task_losses(self, j: int, tuples: list[Batch]) -> Losses:
        """Return the error of reconstructing source j's samples from every source's noisy ones.

        `tuples` has a batch for each source, j included, with the same classes in the same order.
        """
        noisy = [x * (torch.rand_like(x) >= self.settings.noise) for x, _ in tuples]
        codes, clean = self.network.features_by_domain(noisy), tuples[j].x.flatten(1)
        return {"reconstruction": total(mse_loss(self.decoders[j](h), clean) for h in codes)}
