"""AGG: one network trained on all sources together. Li et al. 2019, section 3.1."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import MethodSettings
from epidg.networks import Network


def agg_loss(network: Network, features: Sequence[Tensor], batches: list[Batch]) -> Tensor:
    """Eq. 1. Summed over domains, as in the authors' code: their learning rates assume it."""
    if _are_alike(network, batches):
        return _in_one_pass(network, torch.cat(list(features)), batches)
    return total(
        cross_entropy(network.classifier(i)(features[i]), y) for i, (_, y) in enumerate(batches)
    )


def pooled_loss(network: Network, batches: list[Batch]) -> Tensor:
    """Eq. 1, for a caller with no other use for the features."""
    inputs = [x for x, _ in batches]
    if _are_alike(network, batches) and network.takes_together(inputs):
        return _in_one_pass(network, network.features(torch.cat(inputs)), batches)
    return agg_loss(network, network.features_by_domain(inputs), batches)


def _are_alike(network: Network, batches: list[Batch]) -> bool:
    """With one head and batches of one size, the sum of their means is a multiple of one mean."""
    return len(network.heads) == 1 and len({y.shape[0] for _, y in batches}) == 1


def _in_one_pass(network: Network, features: Tensor, batches: list[Batch]) -> Tensor:
    labels = torch.cat([y for _, y in batches])
    return len(batches) * cross_entropy(network.classifier()(features), labels)


def risks(logits: Sequence[Tensor], batches: list[Batch]) -> Tensor:
    """Each source's term of Eq. 1."""
    return torch.stack([cross_entropy(z, y) for z, (_, y) in zip(logits, batches, strict=True)])


class AGG(Method):
    title = "AGG"
    competitor = False

    class Settings(MethodSettings):
        heterogeneous = True

    def step(self, step: Step) -> None:
        step.update(self.network, self.losses, step.batches(), per_sample=True)

    def losses(self, batches: list[Batch]) -> Losses:
        return {"agg": pooled_loss(self.network, batches)}


class ERM(AGG):
    title = "ERM"  # AGG's name in most other papers


class SWAD(AGG):
    """ERM with `train.average`, which works with any other method too."""

    title = "SWAD"
    competitor = True
    recipe = {"average": "swad"}
