"""Episodic training: Li et al. 2019, "Episodic Training for Domain Generalization", Algorithm 1.

Where the paper is silent we follow the authors' code: losses are summed over domains, one random
pair of domains serves a step, the domain-specific models draw batches of their own, and the
shared model starts with a warm-up on AGG's loss alone.
"""

from typing import ClassVar, Self, cast

from pydantic import NonNegativeFloat, model_validator
from torch import nn
from torch.nn.functional import cross_entropy

from epidg.methods.agg import agg_loss
from epidg.methods.method import Batch, Losses, Method, Step, by_source, constant, total
from epidg.methods.settings import WarmingUp
from epidg.networks import Network
from epidg.networks.factory import Factory, seeded
from epidg.settings import Refused


class EpisodicSettings(WarmingUp):
    """The weights of the three episodic losses. The defaults are the authors' for PACS."""

    terms: ClassVar[str] = "fcr"  # the letters of the losses that this variant has
    shows_defaults = True  # because the defaults were chosen for one dataset

    lambda_f: NonNegativeFloat = 2.0  # The weight of the feature extractor's episodic loss, Eq. 3.
    lambda_c: NonNegativeFloat = 0.05  # The weight of the classifier's episodic loss, Eq. 4.
    lambda_r: NonNegativeFloat = 0.1  # The weight of the random classifier's loss, Eq. 5.

    @model_validator(mode="after")
    def _only_its_own_terms(self) -> Self:
        """Refuse a weight for a loss that this variant lacks, such as `lambda_c` in Epi-F."""
        for term in "fcr":
            if term not in self.terms and getattr(self, f"lambda_{term}"):
                raise Refused(f"lambda_{term}", "this variant has no such term. Use epi_fcr.")
        return self

    @property
    def warmup_steps(self) -> int:
        """The number of first steps with AGG's loss alone, or 0 if all episodic weights are 0."""
        return (self.warmup or 0) if self.lambda_f or self.lambda_c or self.lambda_r else 0

    @property
    def min_sources(self) -> int:
        """Two sources if the Epi-F or Epi-C loss is on, since they pair domains, and else one."""
        return 2 if self.needs_shared_classes else 1

    @property
    def needs_shared_classes(self) -> bool:
        """Whether all sources must have the same classes, as the Epi-F and Epi-C losses need."""
        return bool(self.lambda_f or self.lambda_c)


class EpiFCR(Method):
    """Episodic training with all three losses: the extractor's, the classifier's and Epi-R's.

    The shared extractor and classifier must work with partners that were trained on another domain,
    and the extractor also with a random classifier that is never trained.
    """

    title = "Epi-FCR"
    competitor = False
    Settings = EpisodicSettings
    settings: EpisodicSettings

    def __init__(self, settings: EpisodicSettings, factory: Factory) -> None:
        """Build the shared network, a network for each source if needed, and the random heads."""
        super().__init__(settings, factory)  # self.network is theta and psi
        partners = factory.sources if settings.lambda_f or settings.lambda_c else 0
        self.specific = nn.ModuleList(factory.network(f"specific {i}") for i in range(partners))
        with seeded(factory.seed, "random classifier"):
            heads = [nn.Linear(self.network.width, classes) for classes in factory.classes]
        self.random_heads = nn.ModuleList(heads).requires_grad_(False)  # psi_r never changes

    def step(self, step: Step) -> None:
        """Update each domain-specific network, then the shared one with a random domain pair."""
        pair = None
        if self.specific:
            # Lines 5 to 8: each domain-specific model learns from its own domain.
            batches = step.batches("specific")
            step.update(self.specific, self.specific_losses, batches, per_sample=True)
            i, j = step.random("pair").choice(len(self.specific), size=2, replace=False)
            pair = int(i), int(j)
        # Lines 9 and 10: the shared model learns from all terms.
        warm = step.number >= self.settings.warmup_steps
        batches = step.batches()
        step.update(self.network, lambda b: self.losses(b, pair, warm), batches, per_sample=True)

    def partners(self) -> nn.ModuleList:
        """Return the domain-specific networks, one for each source."""
        return self.specific

    @by_source
    def specific_losses(self, i: int, batch: Batch) -> Losses:
        """Return the cross-entropy of source i's own network on that source's batch (Eq. 2)."""
        return {"ds": cross_entropy(self.specific[i](batch.x), batch.y)}

    def losses(self, batches: list[Batch], pair: tuple[int, int] | None, warm: bool) -> Losses:
        """Return the shared network's loss terms (Eq. 6): AGG's, and if `warm` the episodic ones.

        `warm` says that the warm-up is over. With `pair` (i, j), domain i's data goes through parts
        of the network of domain j, which has never seen it.
        """
        settings, shared = self.settings, self.network
        features = shared.features_by_domain([x for x, _ in batches])
        losses = {"agg": agg_loss(shared, features, batches)}
        if not warm:
            return losses
        if pair:
            i, j = pair
            (x_i, y_i), partner = batches[i], cast(Network, self.specific[j])
            if settings.lambda_f:
                # Eq. 3: the shared extractor must serve a stranger's classifier.
                logits = constant(partner.classifier())(features[i])
                losses["epi_f"] = settings.lambda_f * cross_entropy(logits, y_i)
            if settings.lambda_c:
                # Eq. 4: the shared classifier must serve a stranger's extractor.
                logits = shared.classifier()(constant(partner.extractor)(x_i))
                losses["epi_c"] = settings.lambda_c * cross_entropy(logits, y_i)
        if settings.lambda_r:
            # Eq. 5: the shared extractor must serve a classifier that was never trained.
            heads = self.random_heads
            losses["epi_r"] = settings.lambda_r * total(
                cross_entropy(heads[k % len(heads)](features[k]), y)
                for k, (_, y) in enumerate(batches)
            )
        return losses


# The ablations of the paper's Table 5 are the same method with terms switched off.


class EpiF(EpiFCR):
    """Episodic training with only the feature extractor's loss, Eq. 3."""

    title = "Epi-F"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "f"
        lambda_c: NonNegativeFloat = 0.0
        lambda_r: NonNegativeFloat = 0.0


class EpiC(EpiFCR):
    """Episodic training with only the classifier's loss, Eq. 4."""

    title = "Epi-C"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "c"
        lambda_f: NonNegativeFloat = 0.0
        lambda_r: NonNegativeFloat = 0.0


class EpiR(EpiFCR):
    """Episodic training with only the random classifier's loss, Eq. 5."""

    title = "Epi-R"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "r"
        lambda_f: NonNegativeFloat = 0.0
        lambda_c: NonNegativeFloat = 0.0


class EpiFC(EpiFCR):
    """Episodic training with the losses of Eq. 3 and 4, and no random classifier."""

    title = "Epi-FC"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "fc"
        lambda_r: NonNegativeFloat = 0.0
