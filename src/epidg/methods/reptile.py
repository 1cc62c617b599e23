"""Reptile (Nichol et al. 2018) as the Episodic paper adapts it: its Algorithms 2 and 3.

Our choices: the inner steps use the study's optimiser and rate, with momentum kept from step to
step, and epsilon is 0.5. The paper gives neither step size.
"""

from functools import partial

import torch
from pydantic import Field
from torch.nn.functional import cross_entropy

from epidg.methods.method import Batch, Losses, Method, Step
from epidg.methods.settings import MethodSettings


class Reptile(Method):
    """Takes a step on each source in turn, and keeps only a share of the whole move."""

    title = "Reptile"

    class Settings(MethodSettings):
        heterogeneous = True

        # How far the weights move towards the end of the inner steps, as a share of the way.
        epsilon: float = Field(0.5, ge=0, le=1)

    def step(self, step: Step) -> None:
        """Update on each source in random order, then keep only `epsilon` of the weights' move."""
        # Where each source has its own head, that head keeps its inner step (Algorithm 3).
        shared = self.network.shared_parameters().values()
        start = [parameter.detach().clone() for parameter in shared]
        batches = step.batches()
        for source in step.random("order").permutation(len(batches)).tolist():
            losses = partial(self.losses, source)
            step.update(self.network, losses, [batches[source]], per_sample=True)
        with torch.no_grad():
            for parameter, before in zip(shared, start, strict=True):
                parameter.lerp_(before, 1 - self.settings.epsilon)

    def losses(self, source: int, batches: list[Batch]) -> Losses:
        """Return the cross-entropy of one source, whose batch is the only one in `batches`."""
        [(x, y)] = batches
        return {"agg": cross_entropy(self.network(x, source), y)}
