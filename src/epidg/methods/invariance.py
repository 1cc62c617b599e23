"""What IRM, V-REx and Fishr share: a penalty across the sources, whose weight jumps once."""

from collections.abc import Sequence
from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor

from epidg.methods.agg import risks
from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import MethodSettings


class InvarianceSettings(MethodSettings):
    """The weight of a penalty across the sources, and the step from which it applies."""

    sources_needed = 2

    weight: NonNegativeFloat  # the penalty's
    # The number of first steps in which the penalty's weight is 1. By default it is half of the
    # run.
    anneal_steps: NonNegativeInt | None = None
    # Divide the loss by a weight above 1. Without that SGD diverges, and with it SGD learns little
    # after the first steps, so prefer Adam.
    rescale: bool = True
    # The weight of the sum of all squared parameters. Unlike `train.weight_decay`, it is part of
    # the loss, and is rescaled with it.
    l2: NonNegativeFloat = 0.0
    reset_optimizer: bool = True  # start a fresh optimiser when the weight jumps

    def for_run(self, steps: int) -> Self:
        """Return the settings with `anneal_steps` set to half of the run, if it was left out."""
        anneal_steps = steps // 2 if self.anneal_steps is None else self.anneal_steps
        return self.model_copy(update={"anneal_steps": anneal_steps})


class Invariance(Method):
    """The base class of methods that add a penalty across the sources to the cross-entropy."""

    def penalty(self, logits: Sequence[Tensor], batches: list[Batch]) -> Tensor:
        """Return the unweighted penalty, from each source's logits. A subclass defines it."""
        raise NotImplementedError

    def logits_and_penalty(self, batches: list[Batch]) -> tuple[Sequence[Tensor], Tensor]:
        """Run the network, and return each source's logits and the unweighted penalty."""
        logits = self.network.logits_by_domain([x for x, _ in batches])
        return logits, self.penalty(logits, batches)

    def step(self, step: Step) -> None:
        """Update the network. The penalty's weight is 1 until `anneal_steps`, then `weight`."""
        weight = self.settings.weight if step.number >= self.settings.anneal_steps else 1.0
        if step.number == self.settings.anneal_steps and self.settings.reset_optimizer:
            step.restart(self.network)  # Adam's moments are those of another loss
        step.update(self.network, lambda batches: self.losses(batches, weight), step.batches())

    def losses(self, batches: list[Batch], weight: float) -> Losses:
        """Return the cross-entropy, the penalty times `weight`, and the L2 term if there is one.

        They are the papers' terms times the number of sources, since we sum the sources' risks.
        With `rescale`, all are divided by a weight above 1.
        """
        logits, penalty = self.logits_and_penalty(batches)
        scale = 1 / max(1, weight) if self.settings.rescale else 1
        losses = {
            "agg": scale * risks(logits, batches).sum(),
            "penalty": scale * weight * len(batches) * penalty,
        }
        if l2 := self.settings.l2:
            squares = total(parameter.square().sum() for parameter in self.network.parameters())
            losses["l2"] = scale * l2 * len(batches) * squares
        return losses
