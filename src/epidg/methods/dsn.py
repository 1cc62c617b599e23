"""DSN: Bousmalis et al. 2016, "Domain Separation Networks", with a private encoder per source.

How the PACS authors adapted it to several sources is not published. Our choices: the private
encoders and the decoder are small dense networks (see `Reconstructed` for what they rebuild), the
similarity loss is DANN's among the sources and starts after a warm-up, and the weights lie
within the paper's ranges.
"""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize

from epidg.methods.agg import agg_loss
from epidg.methods.dann import reverse
from epidg.methods.method import Batch, Losses, Method, Step, domain_loss, total
from epidg.methods.parts import Reconstructed, perceptron
from epidg.methods.settings import WarmingUp
from epidg.networks.factory import Factory


def scale_invariant_error(rebuilt: Tensor, x: Tensor) -> Tensor:
    """Return the paper's scale-invariant squared error of a reconstruction, as a batch mean.

    For a sample's error e of length q it is |e|^2 / q - (sum e)^2 / q^2, the variance of e.
    """
    return (rebuilt - x).var(dim=1, correction=0).mean()


def difference_loss(private: Tensor, shared: Tensor) -> Tensor:
    """Return a penalty that is zero when the private and the shared codes are orthogonal."""
    private, shared = (normalize(codes - codes.mean(0)) for codes in (private, shared))
    return (private.T @ shared).pow(2).mean()


class DSN(Method):
    """Splits each sample's code into a part that all sources share and a part private to one."""

    title = "DSN"

    class Settings(WarmingUp):
        sources_needed = 2

        alpha: NonNegativeFloat = 0.05  # the weight of reconstruction
        beta: NonNegativeFloat = 0.05  # the weight of the difference loss
        gamma: NonNegativeFloat = 0.25  # the weight of the similarity loss
        hidden: PositiveInt = 256  # the width of the added modules

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the predictor, a private encoder for each source, a decoder and a discriminator."""
        super().__init__(settings, factory)
        self.original = Reconstructed(factory)
        width, rebuilt = self.network.width, self.original.width
        self.private = nn.ModuleList(
            nn.Sequential(nn.Linear(rebuilt, width), nn.ReLU()) for _ in range(factory.sources)
        )
        self.decoder = perceptron(width, settings.hidden, rebuilt)
        self.discriminator = perceptron(width, settings.hidden, factory.sources)

    def step(self, step: Step) -> None:
        """Update all modules together, with the similarity loss once the warm-up is over."""
        warm = step.number >= self.settings.warmup_steps
        step.update(self, lambda batches: self.losses(batches, warm), step.batches())

    def losses(self, batches: list[Batch], warm: bool) -> Losses:
        """Return the cross-entropy and the weighted reconstruction and difference losses.

        `warm` says that the warm-up is over, which adds the adversarial similarity loss.
        """
        settings = self.settings
        shared = self.network.features_by_domain([x for x, _ in batches])
        originals = [self.original(x) for x, _ in batches]
        private = [encoder(x) for encoder, x in zip(self.private, originals, strict=True)]
        rebuilt = [self.decoder(c + p) for c, p in zip(shared, private, strict=True)]
        losses = {"agg": agg_loss(self.network, shared, batches)}
        reconstruction = total(map(scale_invariant_error, rebuilt, originals))
        losses["reconstruction"] = settings.alpha * reconstruction
        losses["difference"] = settings.beta * total(map(difference_loss, private, shared))
        if warm:
            confusion = domain_loss(self.discriminator(reverse(c, 1)) for c in shared)
            losses["similarity"] = settings.gamma * confusion
        return losses
