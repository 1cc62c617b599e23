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
    """The default weights are those of the authors' PACS script."""

    terms: ClassVar[str] = "fcr"

    lambda_f: NonNegativeFloat = 2.0  # The weight of the feature extractor's episodic loss, Eq. 3.
    lambda_c: NonNegativeFloat = 0.05  # The weight of the classifier's episodic loss, Eq. 4.
    lambda_r: NonNegativeFloat = 0.1  # The weight of the random classifier's loss, Eq. 5.

    @model_validator(mode="after")
    def _only_its_own_terms(self) -> Self:
        for term in "fcr":
            if term not in self.terms and getattr(self, f"lambda_{term}"):
                raise Refused(f"lambda_{term}", "this variant has no such term. Use epi_fcr.")
        return self

    @property
    def warmup_steps(self) -> int:
        return (self.warmup or 0) if self.lambda_f or self.lambda_c or self.lambda_r else 0

    @property
    def min_sources(self) -> int:
        return 2 if self.needs_shared_classes else 1

    @property
    def needs_shared_classes(self) -> bool:
        return bool(self.lambda_f or self.lambda_c)


class EpiFCR(Method):
    title = "Epi-FCR"
    competitor = False
    Settings = EpisodicSettings
    settings: EpisodicSettings

    def __init__(self, settings: EpisodicSettings, factory: Factory) -> None:
        super().__init__(settings, factory)  # self.network is theta and psi
        partners = factory.sources if settings.lambda_f or settings.lambda_c else 0
        self.specific = nn.ModuleList(factory.network(f"specific {i}") for i in range(partners))
        with seeded(factory.seed, "random classifier"):
            heads = [nn.Linear(self.network.width, classes) for classes in factory.classes]
        self.random_heads = nn.ModuleList(heads).requires_grad_(False)  # psi_r never changes

    def step(self, step: Step) -> None:
        pair = None
        if self.specific:
            # Lines 5 to 8: each domain-specific model learns from its own domain.
            step.update(self.specific, self.specific_losses, step.batches("specific"), True)
            i, j = step.random("pair").choice(len(self.specific), size=2, replace=False)
            pair = int(i), int(j)
        # Lines 9 and 10: the shared model learns from all terms.
        warm = step.number >= self.settings.warmup_steps
        step.update(self.network, lambda b: self.losses(b, pair, warm), step.batches(), True)

    def partners(self) -> nn.ModuleList:
        return self.specific

    @by_source
    def specific_losses(self, i: int, batch: Batch) -> Losses:
        # Eq. 2
        return {"ds": cross_entropy(self.specific[i](batch.x), batch.y)}

    def losses(self, batches: list[Batch], pair: tuple[int, int] | None, warm: bool) -> Losses:
        """Eq. 6. Domain i's data meets a partner from domain j, which has never seen it."""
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
    title = "Epi-F"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "f"
        lambda_c: NonNegativeFloat = 0.0
        lambda_r: NonNegativeFloat = 0.0


class EpiC(EpiFCR):
    title = "Epi-C"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "c"
        lambda_f: NonNegativeFloat = 0.0
        lambda_r: NonNegativeFloat = 0.0


class EpiR(EpiFCR):
    title = "Epi-R"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "r"
        lambda_f: NonNegativeFloat = 0.0
        lambda_c: NonNegativeFloat = 0.0


class EpiFC(EpiFCR):
    title = "Epi-FC"

    class Settings(EpisodicSettings):
        terms: ClassVar[str] = "fc"
        lambda_r: NonNegativeFloat = 0.0
