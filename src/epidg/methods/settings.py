"""What a method's settings tell the planner and the loop."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.networks import NetworkSettings
from epidg.settings import Refused, Settings


class MethodSettings(Settings):
    """The base class of a method's settings, which also says what data the method needs."""

    sources_needed: ClassVar[int] = 1
    heterogeneous: ClassVar[bool] = False  # whether each source may have classes of its own
    needs_pixels: ClassVar[bool] = False  # it cannot work on features, given or cached
    needs_linear_head: ClassVar[bool] = False  # it reads or replaces each class's weights
    shows_defaults: ClassVar[bool] = False  # a table's notes also name the unchanged settings

    def for_run(self, steps: int) -> Self:
        """Return the settings with defaults filled in for a run of `steps` steps.

        A subclass raises Refused if they do not suit a run of that length.
        """
        return self

    def for_network(self, network: NetworkSettings) -> Self:
        """Return the settings with the defaults that depend on the network filled in.

        A subclass raises Refused if they do not suit that network.
        """
        return self

    @property
    def warmup_steps(self) -> int:
        """The number of first steps before the method is fully on. It is 0 by default.

        No checkpoint is chosen from these steps.
        """
        return 0

    @property
    def earlier_steps(self) -> int:
        """The number of pretraining steps before the run's own steps. It is 0 for most methods."""
        return 0

    @property
    def min_sources(self) -> int:
        """The smallest number of source domains that the method can train on."""
        return self.sources_needed

    @property
    def needs_shared_classes(self) -> bool:
        """Whether all source domains must have the same classes."""
        return not self.heterogeneous


def stages_with_maps(stages: list[str], network: NetworkSettings) -> list[str]:
    """Check the stage names in a method's setting `after`, and return them unchanged.

    Raise Refused unless they are stages of the network that output feature maps, each named once
    and in the network's order.
    """
    available = network.channels()
    if not stages:
        raise Refused("after", f"{network.name} has no feature maps. Use a convolutional one.")
    for stage in stages:
        if stage not in available:
            raise Refused("after", f"{network.name} has no '{stage}'. {suggest(stage, available)}")
    if stages != [stage for stage in available if stage in stages]:
        raise Refused("after", f"name each stage once, in this order: {', '.join(available)}.")
    return stages


class WarmingUp(MethodSettings):
    """Settings of a method whose extra loss terms are switched on after a warm-up."""

    # The number of first steps without the method's own terms. By default it is a sixth of the run,
    # like Epi-FCR's 500 of 3,001.
    warmup: NonNegativeInt | None = None

    def for_run(self, steps: int) -> Self:
        """Fill in the default warm-up, a sixth of the run. Refuse one that fills the run."""
        warmup = steps // 6 if self.warmup is None else self.warmup
        if warmup >= steps:
            raise Refused(
                "warmup",
                f"a warm-up of {warmup} steps fills the whole run of {steps}, so the method "
                f"would never come on. Lower it (to {steps // 6}, say), or raise train.steps.",
            )
        return self.model_copy(update={"warmup": warmup})

    @property
    def warmup_steps(self) -> int:
        """The number of first steps without the method's extra loss terms."""
        return self.warmup or 0


class Combining(MethodSettings):
    """Settings of a method that is built from the finished trials of another method's search."""

    # The method whose trials are combined: a column's label, or else a method's name.
    of: str = Field("erm", exclude=True)

    def usual_search(self, lr: float) -> Json:
        """Return the grid of trials to use if the study gives no search. By default it is empty.

        `lr` is the study's learning rate.
        """
        return {}


class Pretraining(MethodSettings):
    """Settings of a method that has a pretraining phase before its main phase."""

    # The number of steps of the method's first phase. By default it is `train.steps`.
    pretrain_steps: PositiveInt | None = None

    def for_run(self, steps: int) -> Self:
        """Return the settings with `pretrain_steps` set to `steps`, if it was left out."""
        return self.model_copy(update={"pretrain_steps": self.pretrain_steps or steps})

    @property
    def earlier_steps(self) -> int:
        """The number of pretraining steps."""
        return self.pretrain_steps or 0
