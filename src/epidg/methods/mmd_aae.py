"""MMD-AAE: H. Li et al. 2018, "Domain Generalization with Adversarial Feature Learning".

An autoencoder whose codes are aligned across sources by MMD, and to a Laplace prior by an
adversary. Its defaults are a public port's. Our choices: the encoder is the study's extractor
and then a linear layer, since a ReLU's output cannot follow the prior; the MMD is squared; and its
kernels scale with the median distance, or they would vanish on wide codes.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.parts import Reconstructed, perceptron, squared_distances
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


def gaussian_kernel(codes: Tensor) -> Tensor:
    """Return the kernel matrix of the codes, as the mean of three Gaussian kernels.

    Their variances are 1, 5 and 10 times the median squared distance between the codes.
    """
    squared = squared_distances(codes, codes)
    unit = squared.detach().median().clamp(min=1e-8)
    return torch.stack([torch.exp(-squared / (2 * s * unit)) for s in (1, 5, 10)]).mean(0)


def mmd(kernel: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return the mean squared maximum mean discrepancy (MMD) over all ordered pairs of domains.

    `kernel` is the kernel matrix of all samples, and `sizes` has each domain's number of them.
    """
    k = []  # k[a][b] is the mean kernel value between the samples of domains a and b
    for rows in kernel.split(list(sizes)):
        k.append([block.mean() for block in rows.split(list(sizes), 1)])
    pairs = combinations(range(len(sizes)), 2)
    return total(k[a][a] + k[b][b] - 2 * k[a][b] for a, b in pairs).mul(2 / len(sizes) ** 2)


def prior_like(codes: Tensor) -> Tensor:
    """Draw a tensor of the shape of `codes` from a Laplace distribution with variance 1."""
    draws = torch.empty(2, *codes.shape, device=codes.device).exponential_()
    return (draws[0] - draws[1]) / math.sqrt(2)


class MMDAAE(Method):
    """Trains an adversarial autoencoder whose codes are aligned across the sources by MMD."""

    title = "MMD-AAE"

    class Settings(MethodSettings):
        sources_needed = 2

        lambda_reconstruction: NonNegativeFloat = 0.1  # the weight of reconstruction
        lambda_mmd: NonNegativeFloat = 2.0  # the weight of the MMD
        lambda_prior: NonNegativeFloat = 0.1  # the weight of fooling the discriminator
        # The discriminator's learning rate. It uses Adam, since least squares can diverge under
        # SGD.
        discriminator_lr: PositiveFloat = 1e-4
        hidden: PositiveInt = 256  # the width of the added modules

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build the study's network with one more linear layer, which starts as the identity."""
        network = factory.network()
        code = nn.Linear(network.width, network.width)
        nn.init.eye_(code.weight)  # so that it starts as AGG's network
        nn.init.zeros_(code.bias)
        network.extractor.add_module("code", code)
        return network

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, a linear decoder, and a discriminator of codes from the prior."""
        super().__init__(settings, factory)
        self.original = Reconstructed(factory)
        self.decoder = nn.Linear(self.network.width, self.original.width)
        self.autoencoder = nn.ModuleList([self.network, self.decoder])
        self.discriminator = perceptron(self.network.width, settings.hidden, 1)

    def step(self, step: Step) -> None:
        """Update the predictor and the decoder, and then the discriminator."""
        step.update(self.autoencoder, self.losses, step.batches())
        recipe = {"optimizer": "adam", "lr": self.settings.discriminator_lr}
        step.update(self.discriminator, self.discriminator_losses, [], recipe=recipe)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy and the weighted reconstruction, MMD and adversarial losses.

        It also keeps the codes for the discriminator's update.
        """
        settings, inputs = self.settings, [x for x, _ in batches]
        by_domain = self.network.features_by_domain(inputs)
        codes = torch.cat(list(by_domain))
        self._codes = codes.detach()  # the discriminator's step needs no second pass
        rebuilt = mse_loss(self.decoder(codes), self.original(torch.cat(inputs)))
        discrepancy = mmd(gaussian_kernel(codes), [len(x) for x in inputs])
        fooling = (self.discriminator(codes) - 1).pow(2).mean()
        sources = len(batches)  # Eq. 1 sums over them, so these means are scaled to match it
        return {
            "agg": agg_loss(self.network, by_domain, batches),
            "reconstruction": sources * settings.lambda_reconstruction * rebuilt,
            "mmd": sources * settings.lambda_mmd * discrepancy,
            "prior": sources * settings.lambda_prior * fooling,
        }

    def discriminator_losses(self, _: list[Batch]) -> Losses:
        """Return the least-squares loss for telling the prior's draws from this step's codes."""
        real, fake = self.discriminator(prior_like(self._codes)), self.discriminator(self._codes)
        return {"discriminator": (real - 1).pow(2).mean() + fake.pow(2).mean()}
