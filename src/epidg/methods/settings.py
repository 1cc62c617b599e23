"""What a method's settings tell the planner and the loop."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.networks import NetworkSettings
from epidg.settings import Refused, Settings


class MethodSettings(Settings):
    sources_needed: ClassVar[int] = 1
    heterogeneous: ClassVar[bool] = False  # whether each source may have classes of its own
    needs_pixels: ClassVar[bool] = False  # it cannot work on features, given or cached
    needs_linear_head: ClassVar[bool] = False  # it reads or replaces each class's weights

    def for_run(self, steps: int) -> Self:
        """Fill in what depends on the length of the run, or raise Refused."""
        return self

    def for_network(self, network: NetworkSettings) -> Self:
        """Fill in what depends on the network, or raise Refused."""
        return self

    @property
    def warmup_steps(self) -> int:
        """No checkpoint is chosen from these first steps, before the method is fully on."""
        return 0

    @property
    def earlier_steps(self) -> int:
        """The length of a phase before the run's own steps, for a method that has one."""
        return 0

    @property
    def min_sources(self) -> int:
        return self.sources_needed

    @property
    def needs_shared_classes(self) -> bool:
        return not self.heterogeneous


def stages_with_maps(stages: list[str], network: NetworkSettings) -> list[str]:
    """Check a setting `after`, which says where a method's modules go."""
    places = network.channels()
    if not stages:
        raise Refused("after", f"{network.name} has no feature maps. Use a convolutional one.")
    for stage in stages:
        if stage not in places:
            raise Refused("after", f"{network.name} has no '{stage}'. {suggest(stage, places)}")
    if stages != [stage for stage in places if stage in stages]:
        raise Refused("after", f"name each stage once, in this order: {', '.join(places)}.")
    return stages


class WarmingUp(MethodSettings):
    """For methods whose own terms come on later."""

    # The number of first steps without the method's own terms. By default it is a sixth of the run,
    # like Epi-FCR's 500 of 3,001.
    warmup: NonNegativeInt | None = None

    def for_run(self, steps: int) -> Self:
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
        return self.warmup or 0


class Combining(MethodSettings):
    """For methods that are built from the finished trials of another method's search."""

    # The method whose trials are combined: a column's label, or else a method's name.
    of: str = Field("erm", exclude=True)

    def usual_search(self, lr: float) -> Json:
        """The grid of trials, if the study gives no search. `lr` is the study's."""
        return {}


class Pretraining(MethodSettings):
    """For methods with an earlier phase."""

    # The number of steps of the method's first phase. By default it is `train.steps`.
    pretrain_steps: PositiveInt | None = None

    def for_run(self, steps: int) -> Self:
        return self.model_copy(update={"pretrain_steps": self.pretrain_steps or steps})

    @property
    def earlier_steps(self) -> int:
        return self.pretrain_steps or 0
