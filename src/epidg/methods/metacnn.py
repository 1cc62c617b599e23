"""MetaCNN: Wan et al. 2022, "Meta Convolutional Neural Networks for Single Domain Generalization".

A network with BoMF blocks in it. Ours is a reconstruction from the paper's supplement.
"""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from epidg.core.files import Json
from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import MethodSettings, stages_with_maps
from epidg.networks import Network, NetworkSettings
from epidg.networks.bomf import BoMF
from epidg.networks.factory import Factory, seeded
from epidg.settings import Names, Refused, listed

# One value for all blocks, or one for each.
Sizes = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], BeforeValidator(listed)]
Switches = Annotated[list[bool], BeforeValidator(listed)]
BY_BLOCK = ("window", "stride", "atoms", "selected", "centre", "normalise")
WARMUP = 0.2  # the share of the run over which alpha2 rises


class MetaCNNSettings(MethodSettings):
    """Where the BoMF blocks go, their sizes, and the weights of the two losses."""

    heterogeneous = True
    needs_pixels = True

    # The network's stages that a block follows. By default they are the first two.
    after: Names = []
    # The side of a local feature's window. Give one value, or one for each block.
    window: Sizes = [1]
    stride: Sizes = [1]  # The distance between windows. Give one value, or one for each block.
    # The number of atoms in the dictionary. Give one value, or one for each block.
    atoms: Sizes = [128]
    # The number of atoms that each window selects. Give one value, or one for each block.
    selected: Sizes = [4, 8]
    # Whether to discard each window's mean. Give one value, or one for each block.
    centre: Switches = [False]
    # Whether to discard each window's contrast. Give one value, or one for each block.
    normalise: Switches = [False]
    sparsity: NonNegativeFloat = 0.1  # The weight of the lasso's penalty, lambda.
    iterations: PositiveInt = 5  # The number of ISTA's iterations.
    # The weight of the bias towards rarely used atoms: gamma in Eq. 2.
    usage_bias: float = Field(0.3, ge=0, lt=1)
    # Give Eq. 2 the codes as they are, like the supplement. Otherwise they are divided by their
    # largest, which all but switches the usage bias off.
    raw_codes: bool = False
    variable_support: bool = False  # drop the selected atoms that ISTA left at zero
    # The classification loss's weight. `cosine` takes it from 2 down to 0, and `constant` keeps it
    # at 2.
    alpha1: Literal["cosine", "constant"] = "cosine"
    # The reconstruction loss's weight. `warmup` raises it to 1 over a fifth of the run, `constant`
    # is 1, and `off` is 0.
    alpha2: Literal["warmup", "constant", "off"] = "warmup"
    # The number of first steps that fit the atoms alone. By default it is 200 for a pretrained
    # network, and else 0.
    pretrain_steps: NonNegativeInt | None = None

    def for_network(self, network: NetworkSettings) -> Self:
        """Check the blocks' settings, and fill in the defaults of `after` and `pretrain_steps`."""
        after = stages_with_maps(self.after or list(network.channels())[1:3], network)
        for key in BY_BLOCK:
            if key in self.model_fields_set and len(getattr(self, key)) not in (1, len(after)):
                raise Refused(key, f"give one value, or one for each block: {', '.join(after)}.")
        for block in map(self.block, range(len(after))):
            if block["selected"] > block["atoms"]:
                raise Refused("selected", "it is more than `atoms`. Lower it.")
            if block["stride"] > block["window"]:
                raise Refused("stride", "it is more than `window`, and would leave gaps. Lower it.")
        # A random dictionary would ruin pretrained features, so it is fitted to them first.
        fitting = 0 if network.weights == "none" else 200
        steps = fitting if self.pretrain_steps is None else self.pretrain_steps
        return self.model_copy(update={"after": after, "pretrain_steps": steps})

    def block(self, number: int) -> Json:
        """Return the window, stride, atoms and so on of one BoMF block, counted from 0."""
        values = {key: getattr(self, key) for key in BY_BLOCK}
        return {key: given[number % len(given)] for key, given in values.items()}

    @property
    def earlier_steps(self) -> int:
        """The number of pretraining steps, which fit only the atoms."""
        return self.pretrain_steps or 0

    def alphas(self, done: float) -> tuple[float, float]:
        """Return the weights of the classification and the reconstruction loss (Table 3).

        `done` is the share of the run that is done.
        """
        alpha1 = {"cosine": 1 + math.cos(math.pi * done), "constant": 2.0}
        alpha2 = {"warmup": min(1.0, done / WARMUP), "constant": 1.0, "off": 0.0}
        return alpha1[self.alpha1], alpha2[self.alpha2]


class MetaCNN(Method):
    """Trains a network with BoMF blocks, which rebuild feature maps from learnt atoms."""

    title = "MetaCNN"
    remark = "MetaCNN is our reconstruction from the paper's supplement, not the authors' code."
    competitor = False
    adds_blocks = True
    Settings = MetaCNNSettings
    settings: MetaCNNSettings

    def __init__(self, settings: MetaCNNSettings, factory: Factory) -> None:
        """Build the predictor, and list its BoMF blocks so that they can be pretrained alone."""
        super().__init__(settings, factory)
        self.blocks = nn.ModuleList(blocks_of(self.network))

    @classmethod
    def predictor(cls, settings: MetaCNNSettings, factory: Factory) -> Network:
        """Build the study's network with a BoMF block after each stage in `settings.after`."""
        network = factory.network()  # the same weights as the plain network starts from
        for number, stage in enumerate(settings.after):
            with seeded(factory.seed, f"block {number}"):
                block = BoMF(
                    factory.settings.channels()[stage],
                    sparsity=settings.sparsity,
                    iterations=settings.iterations,
                    usage_bias=settings.usage_bias,
                    variable_support=settings.variable_support,
                    raw_codes=settings.raw_codes,
                    **settings.block(number),
                )
            network.insert(stage, f"bomf{number + 1}", block)
        return network

    def step(self, step: Step) -> None:
        """Update the network once on the classification and reconstruction losses."""
        alpha1, alpha2 = self.settings.alphas(step.number / step.total)

        def losses(batches: list[Batch]) -> Losses:
            """Return both losses with this step's weights. Reconstruction is left out at 0."""
            classification, reconstruction = self.losses(batches)
            terms = {"agg": alpha1 * classification}
            if alpha2:
                terms["reconstruction"] = alpha2 * reconstruction
            return terms

        step.update(self.network, losses, step.batches())

    def pretrain_step(self, step: Step) -> None:
        """Update only the BoMF blocks' atoms, on the reconstruction loss, with Adam."""

        def losses(batches: list[Batch]) -> Losses:
            """Return the reconstruction loss alone."""
            return {"reconstruction": self.losses(batches)[1]}

        recipe = {"optimizer": "adam", "lr": 1e-2, "weight_decay": 0.0, "schedule": "cosine"}
        step.update(self.blocks, losses, step.batches(), recipe=recipe)

    def losses(self, batches: list[Batch]) -> tuple[Tensor, Tensor]:
        """Return the unweighted classification and reconstruction losses, summed over sources.

        The reconstruction loss stands in for Eq. 3, and its gradient reaches only the atoms.
        """
        classification, reconstruction = [], []
        for source, (x, y) in enumerate(batches):
            classification.append(cross_entropy(self.network(x, source), y))
            reconstruction += [block.reconstruction_loss for block in blocks_of(self.network)]
        return total(classification), total(reconstruction)


def blocks_of(network: Network) -> list[BoMF]:
    """Return the BoMF blocks among a network's stages, in order."""
    return [stage for stage in network.extractor if isinstance(stage, BoMF)]
